"""What an expression costs to compute."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..errors import ArgumentError, ArgumentTypeError
from .nodes import Const, Expr, ExprLike, Table, as_expr, brief, fingerprint_with, quote
from .operators import LOOKUP, OPERATORS, QUOTIENT_OF
from .signs import is_ever_negative

ROUNDED = frozenset({"//", "%", "cdiv"})
"""Hardware rounds toward zero, so these need a correction where an operand is negative."""
_CORRECTION_STEPS = 3


class CostModel(NamedTuple):
    """A price for each kind of operator, summed over the DAG: a repeated subexpression is paid once.

    The defaults approximate instruction counts on a GPU. Hardware rounds toward zero, so `//`, `%` and
    `cdiv` cost three `simple` operators more where an operand can be negative, unless they are a shift
    or a mask.

    >>> import restride as rs
    >>> i = rs.var("i", 100)
    >>> CostModel()(i // 7 + i % 7), CostModel(divide_by_constant=30)(i // 7)
    (10, 30)
    >>> CostModel()((i - 1) // 7), CostModel()((i - 1) // 8), CostModel()(i // -8)
    (10, 2, 4)
    """

    simple: float = 1
    """Add, subtract, negate, compare, logic, min, max and where."""
    bit_operation: float = 1
    by_power_of_two: float = 1
    """Multiply, divide or remainder by a power of two."""
    multiply: float = 2
    divide_by_constant: float = 6
    divide: float = 20
    remainder_beside_quotient: float = 3
    """The most that a remainder costs when its quotient is computed too."""
    lookup: float = 8
    """Read an entry of a table."""
    known_table_bit: float = 12
    """More for each bit of the index, if the entries are known and so must be stored with the code."""

    def price(self, expr: Expr) -> float:
        """The price of the outermost operator alone.

        >>> import restride as rs
        >>> CostModel().price(rs.var("i", 64) * 3 // 5)
        6
        """
        _check_model(self)
        if not expr.args:
            return 0
        a, b = expr.args[0], expr.args[-1]
        if type(a) is Table and a.entries:
            return self.lookup + self.known_table_bit * (len(a.entries) - 1).bit_length()
        first, last = a.value if type(a) is Const else None, b.value if type(b) is Const else None
        signed = expr.op in ROUNDED and not is_shift(last) and (is_ever_negative(a) or is_ever_negative(b))
        return price_operator(self, expr.op, first, last, signed=signed)

    def __call__(self, *exprs: ExprLike) -> float:
        _check_model(self)
        paid: set[int] = set()
        remainders = []
        total: float = 0
        stack = [as_expr(expr) for expr in exprs]
        while stack:
            expr = stack.pop()
            if expr.args and expr.fingerprint not in paid:
                paid.add(expr.fingerprint)
                stack += expr.args
                if expr.op == "+":
                    total += self.simple
                elif expr.op in QUOTIENT_OF:
                    remainders.append(expr)
                else:
                    total += self.price(expr)
        for expr in remainders:
            price = self.price(expr)
            if (
                price > self.remainder_beside_quotient
                and fingerprint_with(QUOTIENT_OF[expr.op], expr) in paid
            ):
                price = self.remainder_beside_quotient
            total += price
        return total


def is_shift(divisor: int | None) -> bool:
    """Whether a floor division by this is a shift and its remainder a mask, whatever the dividend's sign."""
    return divisor is not None and divisor > 0 and divisor.bit_count() == 1


def price_operator(
    model: CostModel, op: str, first: int | None, last: int | None, *, signed: bool = False
) -> float:
    """The one price of an operator, given its first and last operands where those are literals.

    `signed` says that an operand can be negative. A negative literal divisor says so itself.
    """
    if op == LOOKUP:
        return model.lookup
    kind = OPERATORS[op].kind
    if kind == "multiply":
        shifts = (last and last.bit_count() == 1) or (first and first.bit_count() == 1)
        return model.by_power_of_two if shifts else model.multiply
    if kind == "divide":
        general = model.divide if last is None else model.divide_by_constant
        price = model.by_power_of_two if last and last.bit_count() == 1 else general
        if (signed or (last or 0) < 0) and op in ROUNDED and not is_shift(last):
            price += _CORRECTION_STEPS * model.simple
        return price + model.simple if op == "cdiv" else price
    return model.bit_operation if kind in ("bits", "shift") else model.simple


DEFAULT_COST = CostModel()


class _OperationCount(CostModel):
    def price(self, expr: Expr) -> float:
        if expr.op not in ROUNDED:
            return DEFAULT_COST.price(expr)
        divisor = expr.args[1]
        return price_operator(self, expr.op, None, abs(divisor.value) if type(divisor) is Const else None)


count_operations = _OperationCount()
"""The default prices of the operators that are written, without the corrections for negative operands."""

Cost: TypeAlias = Callable[..., float] | CostModel
"""Takes one or more expressions that are computed together, and gives their price. Lower is better."""


def check_cost(cost: Cost | None) -> Cost:
    """What `cost=` was given, as a cost whose every price can be compared."""
    if cost is None:
        return DEFAULT_COST
    if not callable(cost) or isinstance(cost, type):
        raise ArgumentTypeError(
            f"cost is a function from expressions to a number, like rs.CostModel(); got {quote(cost)}"
        )
    if type(cost) is CostModel:
        _check_model(cost)
        return cost
    return functools.partial(_check_call, cost)


def _check_call(cost: Cost, *exprs: Expr) -> float:
    price = cost(*exprs)
    # A tuple is compared in order, so its later numbers break ties.
    if error := next(filter(None, map(_fault, price if isinstance(price, tuple | list) else [price])), None):
        shown = brief(", ".join(map(brief, exprs)))
        raise error(f"the cost function must return a number, but gave {quote(price)} for `{shown}`")
    return price


def _check_model(model: CostModel) -> None:
    if model is not DEFAULT_COST:
        for field, price in zip(model._fields, model, strict=True):
            if type(price) is not int and (error := _fault(price)):
                raise error(
                    f"the price `{field}` of a CostModel must be a number, got {quote(price)}: "
                    f"leave it out for the default of {getattr(DEFAULT_COST, field)}"
                )


def _fault(price: float) -> type[Exception] | None:
    """The kind of error for a price that cannot be ordered among numbers."""
    try:
        return ArgumentError if math.isnan(price) else None
    except OverflowError:
        return None
    except (TypeError, ValueError):
        return ArgumentTypeError
