"""SymPy terms to expressions.

SymPy divides exactly, so a term is read as a fraction, which `floor` or a comparison makes whole again.
PyTorch's classes are known by module and name, so that nothing here imports it.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import sympy

from ...errors import ArgumentTypeError, LimitError
from ...expr.functions import eq, ne, where
from ...expr.nodes import Const, Expr, as_expr, const, fold, is_condition, node
from ...expr.operators import MAX_BITS, check_bits
from ...simplifier.claims import is_known
from .symbols import Symbols, args_of, name_of, show_term, terms_of

TORCH_FUNCTIONS = "torch.utils._sympy.functions"

_WORK_FOR_DIVISIBILITY = 100_000
_ZERO, _ONE = const(0), const(1)
_UNDEFINED = node("//", _ONE, _ZERO)
_RELATIONS = {
    "Equality": "==",
    "Unequality": "!=",
    "StrictLessThan": "<",
    "LessThan": "<=",
    "StrictGreaterThan": ">",
    "GreaterThan": ">=",
}
_ROUNDINGS = {"floor": "//", "ceiling": "cdiv", "FloorToInt": "//", "CeilToInt": "cdiv", "TruncToInt": "tdiv"}
_ON_INTEGERS = {
    "LShift": "<<",
    "RShift": ">>",
    "BitwiseFn_bitwise_and": "&",
    "BitwiseFn_bitwise_or": "|",
    "BitwiseFn_bitwise_xor": "^",
    "BitAnd": "&",
    "BitOr": "|",
    "BitXor": "^",
}


class _Fraction(NamedTuple):
    """`top / (scale * bottom)`. The scale is positive, and the bottom has either sign."""

    top: Expr
    scale: int = 1
    bottom: Expr = _ONE

    @property
    def divisor(self) -> Expr:
        return _times(self.bottom, const(self.scale))


class SymPyReader:
    """Reads the terms of one question, which share their symbols."""

    def __init__(self, terms: Iterable[Any], ranges: Any = None, known: Iterable[Expr] = ()) -> None:
        self.symbols = Symbols(terms, ranges, known, self.read)
        self.forget()

    def forget(self) -> None:
        self._terms: list[Any] = []  # Holding them keeps their ids apart.
        self._values: dict[int, _Fraction] = {}
        self._dividing: set[int] = set()

    def read(self, root: Any, stand_in: Callable[[Any], Expr | None] | None = None) -> Expr:
        """The expression for an integer term, or for a condition, which is 0 or 1.

        `stand_in` sees each subterm that is new, and may give another expression to use for it.
        """
        for term in terms_of(root, lambda term: id(term) in self._values):
            if id(term) not in self._values and not isinstance(term, sympy.Tuple):
                self._terms.append(term)
                self._values[id(term)] = self._value(term)
                if stand_in is not None and (other := stand_in(term)) is not None:
                    self._values[id(term)] = _Fraction(other)
        if id(root) not in self._values:
            raise _unsupported(root)
        return self._whole(root)

    def _whole(self, term: Any) -> Expr:
        value = self._values[id(term)]
        if value.divisor is _ONE:
            return value.top
        # SymPy drops the floor around half an even number. Its is_integer is wrong for other divisors.
        is_half_of_even = value.divisor is const(2) and term.is_integer
        if not (is_half_of_even or _divides(value.divisor, value.top)):
            raise ArgumentTypeError(
                f"`{show_term(term)}` is not known to be an integer: / is exact in SymPy, "
                "so use //, sympy.floor or sympy.ceiling"
            )
        return value.top // value.divisor

    def _truth(self, term: Any) -> Expr:
        value = self._values[id(term)].top
        is_logic = isinstance(term, sympy.logic.boolalg.Boolean) and not isinstance(term, sympy.Symbol)
        return value if is_logic else ne(value, 0)

    def _value(self, term: Any) -> _Fraction:
        if isinstance(term, sympy.Symbol):
            return _Fraction(as_expr(self.symbols.variable(name_of(term))))
        if isinstance(term, sympy.Rational):
            return _Fraction(const(int(term.p)), int(term.q))
        if term is sympy.true or term is sympy.false:
            return _Fraction(const(int(bool(term))))
        if term is sympy.nan or term is sympy.zoo:
            return _Fraction(_UNDEFINED)
        kind = kind_of(term)
        if kind == "Piecewise":
            return self._piecewise(term)
        if any(id(arg) not in self._values for arg in args_of(term)):
            raise _unsupported(term)
        args = [self._values[id(arg)] for arg in args_of(term)]
        if _may_be_undefined(kind, term) or any(id(arg) in self._dividing for arg in args_of(term)):
            self._dividing.add(id(term))
        if (whole := self._integer_function(kind, term, args)) is not None:
            return _Fraction(whole)
        match kind:
            case "Add":
                tops, common = _on_one_bottom(args)
                return common._replace(top=_sum(tops))
            case "Mul":
                return _product(args)
            case "Pow" | "PowByNatural":
                return _power(args[0], self._whole(term.args[1]), term)
            case "Mod" | "PythonMod":
                (a, b), common = _on_one_bottom(args)
                return common._replace(top=a % b)
            case "Min" | "Max":
                tops, common = _on_one_bottom([_positive_bottom(arg) for arg in args])
                return common._replace(top=fold(kind.lower(), _constants_last(tops)))
            case "Abs":
                value = _positive_bottom(args[0])
                return value._replace(top=abs(value.top))
            case "frac":
                return args[0]._replace(top=args[0].top % args[0].divisor)
            case "Where" | "ITE":
                return _choose(self._truth(term.args[0]), args[1], args[2])
            case "Identity" | "UnevaluatedExpr":
                return args[0]
        raise _unsupported(term)

    def _integer_function(self, kind: str, term: Any, args: Sequence[_Fraction]) -> Expr | None:
        if kind in _RELATIONS:
            return node(_RELATIONS[kind], *_on_one_bottom([_positive_bottom(arg) for arg in args])[0])
        if kind in _ROUNDINGS:
            top, divisor = args[0].top, args[0].divisor
            return top if divisor is _ONE else node(_ROUNDINGS[kind], top, divisor)
        if kind in _ON_INTEGERS:
            return fold(_ON_INTEGERS[kind], map(self._whole, term.args))
        match kind:
            case "Indexed" if len(args) == 1:
                return self.symbols.table(term.base)[self._whole(term.indices[0])]
            case "FloorDiv" | "CleanDiv":
                return node("//", *_on_one_bottom(args)[0])
            case "ModularIndexing":
                base, divisor, modulus = map(self._whole, term.args)
                return (base if divisor is _ONE else base // divisor) % modulus
            case "sign":
                top = _positive_bottom(args[0]).top
                return (top > 0) - (top < 0)
            case "And" | "Or":  # SymPy's have no order, and in ours a guard must precede its division.
                ordered = sorted(args_of(term), key=lambda arg: id(arg) in self._dividing)
                return fold(kind.lower(), map(self._truth, ordered))
            case "Xor":
                return fold("!=", map(self._truth, args_of(term)))
            case "Not":
                return node("not", self._truth(term.args[0]))
            case "Implies":
                return node("or", node("not", self._truth(term.args[0])), self._truth(term.args[1]))
            case "Equivalent":
                first, *rest = map(self._truth, term.args)
                return fold("and", [eq(first, other) for other in rest])
        return None

    def _piecewise(self, term: Any) -> _Fraction:
        result = _Fraction(_UNDEFINED)
        for pair in reversed(term.args):
            value, condition = pair.args
            if id(value) in self._dividing or id(condition) in self._dividing:
                self._dividing.add(id(term))
            result = _choose(self._truth(condition), self._values[id(value)], result)
        return result


def kind_of(term: Any) -> str:
    """The name of a class of SymPy, of PyTorch or of ours. A user's Function("Mod") has none."""
    module = type(term).__module__ or ""
    is_known = module.startswith(("sympy.", f"{__package__}.")) or module == TORCH_FUNCTIONS
    return type(term).__name__ if is_known and not isinstance(term, sympy.core.function.AppliedUndef) else ""


def _may_be_undefined(kind: str, term: Any) -> bool:
    if kind == "Pow":
        return not (term.args[1].is_Integer and term.args[1].p >= 0)
    divides = kind in ("Mod", "PythonMod", "FloorDiv", "CleanDiv", "ModularIndexing")
    return kind == "Indexed" or (divides and not all(arg.is_Integer for arg in term.args[1:]))


def _unsupported(term: Any) -> ArgumentTypeError:
    if isinstance(term, sympy.Float):
        return ArgumentTypeError(f"{term} is a float; only integers and sympy.Rational are allowed")
    return ArgumentTypeError(
        f"`{show_term(term)}` is not integer arithmetic that restride reads: "
        f"put an integer symbol in place of the {type(term).__name__}"
    )


def _divides(divisor: Expr, top: Expr) -> bool:
    from ...simplifier.deciding import decide

    return decide(eq(top % divisor, 0), work=_WORK_FOR_DIVISIBILITY).status == "proved"


def _times(a: Expr, b: Expr) -> Expr:
    if isinstance(a, Const):
        a, b = b, a
    if a is _ONE or b is _ONE:
        return a if b is _ONE else b
    if isinstance(b, Const) and a.op == "*" and isinstance(a.args[1], Const):
        return _times(a.args[0], a.args[1] * b)
    return -a if b is const(-1) else a * b


def _constants_last(parts: Iterable[Expr]) -> list[Expr]:
    return sorted(parts, key=lambda part: isinstance(part, Const))


def _sum(parts: Sequence[Expr]) -> Expr:
    """SymPy has no subtraction, and its negative coefficients would be priced as products."""
    negated = [_negate(part) for part in parts]
    added = _constants_last(part for part, minus in zip(parts, negated, strict=True) if minus is None)
    taken = _constants_last(minus for minus in negated if minus is not None)
    return fold("-", [fold("+", added), *taken]) if added else fold("-", [-taken[0], *taken[1:]])


def _negate(part: Expr) -> Expr | None:
    if part.op == "neg":
        return part.args[0]
    last = part.args[1] if part.op == "*" else part
    if isinstance(last, Const) and last.value < 0:
        return -part if last is part else _times(part.args[0], -last)
    return None


def _product(factors: Sequence[_Fraction]) -> _Fraction:
    top = functools.reduce(_times, _constants_last(factor.top for factor in factors))
    bottom = functools.reduce(_times, [factor.bottom for factor in factors])
    return _Fraction(top, check_bits(math.prod(factor.scale for factor in factors)), bottom)


def _power(base: _Fraction, exponent: Expr, term: Any) -> _Fraction:
    if not isinstance(exponent, Const):
        two = base.top
        if not (isinstance(two, Const) and base.divisor is _ONE and two.value > 1 == two.value.bit_count()):
            raise ArgumentTypeError(
                f"`{show_term(term)}` has a symbolic exponent, which needs a base of 2, 4, 8..."
            )
        count = _times(exponent, const(two.value.bit_length() - 1))
        if kind_of(term) == "PowByNatural" or is_condition(count) or is_known(count >= 0):
            return _Fraction(_ONE << count)
        if count.op == "neg" and is_known(count <= 0):
            return _Fraction(_ONE, 1, _ONE << count.args[0])
        return _Fraction(_ONE << node("max", count, _ZERO), 1, _ONE << node("max", -count, _ZERO))
    if abs(exponent.value) > MAX_BITS:
        raise LimitError(f"the exponent of `{show_term(term)}` is past the limit of {MAX_BITS:,}")
    if exponent.value < 0:
        base = _Fraction(base.divisor, 1, base.top)
    result = _Fraction(_ONE)
    for bit in f"{abs(exponent.value):b}":
        result = _product([result, result, base] if bit == "1" else [result, result])
    return result


def _on_one_bottom(parts: Sequence[_Fraction]) -> tuple[list[Expr], _Fraction]:
    """The tops over a common denominator, and 1 over that denominator."""
    scale = check_bits(math.lcm(*[part.scale for part in parts]))
    bottoms = list(dict.fromkeys(part.bottom for part in parts))
    product: Callable[[Iterable[Expr]], Expr] = functools.partial(functools.reduce, _times)
    tops = [
        product([part.top, *(b for b in bottoms if b is not part.bottom), const(scale // part.scale)])
        for part in parts
    ]
    return tops, _Fraction(_ONE, scale, product(bottoms))


def _positive_bottom(value: _Fraction) -> _Fraction:
    if value.bottom is _ONE or is_known(value.bottom > 0):
        return value
    # The division keeps the value undefined where the bottom is 0.
    return _Fraction(value.top * (abs(value.bottom) // value.bottom), value.scale, abs(value.bottom))


def _choose(condition: Expr, a: _Fraction, b: _Fraction) -> _Fraction:
    if isinstance(condition, Const):
        return a if condition.value else b
    (top_a, top_b), common = _on_one_bottom([a._replace(bottom=_ONE), b._replace(bottom=_ONE)])
    bottom = _ONE if a.bottom is b.bottom is _ONE else where(condition, a.bottom, b.bottom)
    return _Fraction(where(condition, top_a, top_b), common.scale, bottom)
