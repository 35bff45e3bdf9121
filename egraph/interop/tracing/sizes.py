"""Symbolic sizes as a traced function sees them: numbers whose every answer holds at all sizes."""

from __future__ import annotations

import collections
import math
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from ...expr.extents import Extent, exact_quotient, floor_quotient, is_literal, normalize, plain, product
from ...expr.functions import ne, tdiv
from ...expr.nodes import Const, Expr, as_expr, brief, node
from ...expr.walk import postorder
from ...simplifier.claims import all_of, assumed, at_most, equal, is_known, larger, simplify_extent, smaller
from .branching import find_only_value, settle
from .context import current, find_asker, is_users, make_error, package_of, refuse
from .patching import Patches

_MOST_FACTORS = 64
_FINEST_FRACTION = 1 << 16
"""A float with a larger denominator, such as 0.1, is taken to be rounded."""


def wrap(extent: Extent) -> Any:
    """An extent for the traced function: an int, or a `Size`."""
    extent = plain(extent)
    return extent if isinstance(extent, int) else Size(extent)


def unwrap(value: Any) -> Any:
    """The value with an expression for each `Size`, also inside tuples, lists and slices."""
    if isinstance(value, Size):
        return value._extent
    if isinstance(value, slice):
        return slice(unwrap(value.start), unwrap(value.stop), unwrap(value.step))
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(unwrap, value))
    return value


def _read_integer(value: object) -> Extent | None:
    if isinstance(value, Size | Expr):
        return plain(value)
    return int(value) if isinstance(value, numbers.Integral) else None


def _tidy(extent: Extent) -> Extent:
    """The simplified extent if that is shorter, so that shapes stay as the function wrote them."""
    if isinstance(extent, int):
        return extent
    simpler = normalize(simplify_extent(extent, assumed.get()))
    if isinstance(simpler, int):
        return simpler
    return min(extent, simpler, key=lambda form: len(postorder([as_expr(form)])))


def as_multiple(extent: Extent) -> Extent:
    """An extent that was rounded, such as `h + -h % 7`, as the product that it is: `(h + 6) // 7 * 7`.

    Views match extents as polynomials, so only then do they see that it splits into windows.
    """
    if isinstance(extent, int):
        return extent
    for term in postorder([extent], lambda part: part.args if part.op in ("+", "-", "neg") else ()):
        if (
            term.op == "%"
            and term is not extent
            and is_known(at_most(1, step := plain(term.args[1])))
            and is_literal(simplify_extent(extent % step, assumed.get()), 0)
        ):
            return product((_tidy(extent // step), step))
    return extent


def _check_divisor(divisor: Extent) -> None:
    if at_most(1, divisor) is not True and not settle(ne(divisor, 0), "a division by a size"):
        raise ZeroDivisionError("division by zero")


def _floor_divide(a: Extent, b: Extent) -> Extent:
    _check_divisor(b)
    if (whole := exact_quotient(a, b)) is not None:
        return whole
    return _tidy(floor_quotient(a, b) if at_most(1, b) is True else a // b)


def _remainder(a: Extent, b: Extent) -> Extent:
    _check_divisor(b)
    return 0 if exact_quotient(a, b) is not None else _tidy(a % b)


def _shift(op: str, a: Extent, count: Extent) -> Extent:
    if not settle(at_most(0, count), "a shift by a size"):
        raise ValueError("negative shift count")
    if not isinstance(count, int):
        return node(op, as_expr(a), count)
    return product((a, 1 << count)) if op == "<<" else _floor_divide(a, 1 << count)


def _power(base: Extent, exponent: Extent) -> Extent:
    if isinstance(exponent, int) and 0 <= exponent <= _MOST_FACTORS:
        return product([base] * exponent)
    if isinstance(base, int) and base == 2 and is_known(at_most(0, exponent)):
        return 1 << exponent
    refuse(f"`{brief(base)} ** {brief(exponent)}`", "an exponent must be a small integer, at least 0")


_ON_INTEGERS: dict[str, Callable[[Extent, Extent], Extent]] = {
    "add": lambda a, b: as_multiple(normalize(a + b)),
    "sub": lambda a, b: as_multiple(normalize(a - b)),
    "mul": lambda a, b: product((a, b)),
    "floordiv": _floor_divide,
    "mod": _remainder,
    "pow": _power,
    "and": lambda a, b: _tidy(a & b),
    "or": lambda a, b: _tidy(a | b),
    "xor": lambda a, b: _tidy(a ^ b),
    "lshift": lambda a, b: _shift("<<", a, b),
    "rshift": lambda a, b: _shift(">>", a, b),
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UFUNCS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "floor_divide": "floordiv"},
    **{"remainder": "mod", "power": "pow", "minimum": "min", "maximum": "max", "equal": "eq"},
    **{"not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"},
}


def _compare(name: str, a: Extent, b: Extent) -> bool:
    if isinstance(gap := normalize(a - b), int):
        return bool(getattr(operator, name)(gap, 0))
    if (above := at_most(1, gap) is True) or at_most(gap, -1) is True:
        return bool(getattr(operator, name)(1 if above else -1, 0))
    return settle(node(_COMPARISONS[name], as_expr(a), as_expr(b)))


def _calculate(name: str, left: object, right: object) -> Any:
    a, b = _read_integer(left), _read_integer(right)
    if a is None or b is None or name == "truediv":
        return _calculate_fractions(name, left, right)
    if name in _COMPARISONS:
        return _compare(name, a, b)
    return wrap({**_ON_INTEGERS, "min": smaller, "max": larger}[name](a, b))


def _calculate_fractions(name: str, left: object, right: object) -> Any:
    if not all(isinstance(value, _Symbolic | Expr | numbers.Number) for value in (left, right)):
        return NotImplemented
    (a, b), (c, d) = (_read_fraction(value, name in _COMPARISONS) for value in (left, right))
    ad, cb = product((a, d)), product((c, b))
    if name in _COMPARISONS:
        return _compare(name, ad, cb)
    if name in ("add", "sub"):
        return Ratio(_ON_INTEGERS[name](ad, cb), product((b, d)))
    if name == "mul":
        return Ratio(product((a, c)), product((b, d)))
    if name == "mod":
        return Ratio(_remainder(ad, cb), product((b, d)))
    if name == "floordiv":
        return Ratio(_floor_divide(ad, cb), 1)
    if name == "pow" and (b, c, d) == (1, 1, 2) and (root := _find_root(a)) is not None:
        return Ratio(root, 1)
    if name == "truediv":
        _check_divisor(cb)
        sign = 1 if _compare("gt", cb, 0) else -1
        return Ratio(product((sign, ad)), product((sign, cb)))
    refuse(
        f"`{name}` of {left} and {right}",
        "only + - * / // % and the root of a square take a size and a float",
    )


def _find_root(square: Extent) -> Extent | None:
    """The side of a square such as `4 * h * h`, as in `int(tokens ** 0.5)`."""
    factors = collections.Counter(_list_factors(as_expr(square)))
    number = math.prod(factor.value for factor in factors.elements() if isinstance(factor, Const))
    halves = [
        _power(factor, count // 2) for factor, count in factors.items() if not isinstance(factor, Const)
    ]
    root = product((math.isqrt(abs(number)), *halves))
    return root if is_known(all_of(at_most(0, root), equal(product((root, root)), square))) else None


def _list_factors(expr: Expr) -> list[Expr]:
    return [factor for arg in expr.args for factor in _list_factors(arg)] if expr.op == "*" else [expr]


def _read_fraction(value: Any, may_be_rounded: bool) -> tuple[Extent, Extent]:
    """A numerator and a positive denominator. Floats that were rounded would not compute as these do."""
    if (whole := _read_integer(value)) is not None:
        return whole, 1
    if isinstance(value, Ratio):
        top, bottom = value.numerator, value.denominator
        if may_be_rounded or (isinstance(bottom, int) and bottom.bit_count() == 1):
            return top, bottom
        if settle(equal(_remainder(top, bottom), 0), f"arithmetic on the float `{value}`"):
            return _floor_divide(top, bottom), 1
    elif isinstance(value, float) and (value * _FINEST_FRACTION).is_integer():
        return value.as_integer_ratio()
    refuse(f"arithmetic on a size and `{value}`", "the result depends on how floats are rounded: use //")


class _Symbolic:
    """The operators of a `Size` and of a `Ratio`."""

    __slots__ = ()
    stands_for: ClassVar[type]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance(size, int)` takes the branch that it would at run time. restride is not deceived."""
        return type(self) if package_of(sys._getframe(1)) in ("restride", "torch") else self.stands_for

    def __bool__(self) -> bool:
        return bool(_calculate("ne", self, 0))

    def __hash__(self) -> int:
        problem = f"`{self}` as a key of a dict, a set or a cache", "it may equal another key at some sizes"
        if not is_users(sys._getframe(1)):  # einops, for one, then goes without its cache.
            raise make_error(*problem)
        refuse(*problem)

    def __pos__(self) -> Any:
        return self

    def __neg__(self) -> Any:
        return _calculate("sub", 0, self)

    def __divmod__(self, other: object) -> Any:
        return _calculate("floordiv", self, other), _calculate("mod", self, other)

    def __rdivmod__(self, other: object) -> Any:
        return _calculate("floordiv", other, self), _calculate("mod", other, self)

    def __float__(self) -> NoReturn:
        refuse(
            f"`{self}` as a Python float",
            "a function of floats needs one value, and this size has many. Use ** 0.5, or make it static",
        )

    def __format__(self, spec: str) -> str:
        return str(self)

    def __deepcopy__(self, memo: object) -> Any:
        return self

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Any:
        import numpy as np

        name = function.__name__
        result: Any = NotImplemented
        if method == "__call__" and not named:
            if name in ("ceil", "floor", "trunc"):
                rounded = getattr(self, f"__{name}__")()
                result = Ratio(plain(rounded), 1) if isinstance(self, Ratio) else rounded
            elif name == "sqrt":
                result = _calculate("pow", self, 0.5)
            elif name in _UFUNCS and any(isinstance(value, np.ndarray) for value in operands):
                result = np.frompyfunc(getattr(operator, _UFUNCS[name], function), 2, 1)(
                    *(np.array(value, object) for value in operands)
                )
            elif name in _UFUNCS:
                result = _calculate(_UFUNCS[name], *operands)
        if result is NotImplemented:
            refuse(f"numpy.{name}", f"it does not take the symbolic size `{self}`")
        return result


def _define_operator(name: str) -> None:
    setattr(_Symbolic, f"__{name}__", lambda self, other: _calculate(name, self, other))
    if name not in _COMPARISONS:
        setattr(_Symbolic, f"__r{name}__", lambda self, other: _calculate(name, other, self))


for _name in (*_ON_INTEGERS, *_COMPARISONS, "truediv"):
    _define_operator(_name)


class Size(_Symbolic):
    """An integer that depends on the sizes. A comparison gives the bool for all of them, or refuses."""

    __slots__ = ("_extent",)
    stands_for = int

    def __init__(self, extent: Expr) -> None:
        self._extent = extent

    def __repr__(self) -> str:
        return str(self._extent)

    def __index__(self) -> int:
        if (value := find_only_value(self._extent)) is not None:
            return value
        if (trace := current.get()) and trace.failure is None:
            trace.probe = (caller := sys._getframe(1)), caller.f_lasti
        refuse(
            f"`{self}` as a Python int",
            "int(), range(), len(), a new array and their like need one value, and this size has many. "
            "Leave int() out, use x.shape[0] for len(x), or make the size static",
        )

    def __abs__(self) -> Any:
        return wrap(larger(self._extent, normalize(-self._extent)))

    def __invert__(self) -> Any:
        return wrap(normalize(-1 - self._extent))

    def __round__(self) -> Size:
        return self

    __ceil__ = __floor__ = __trunc__ = item = __round__


class Ratio(_Symbolic):
    """The float nearest to a fraction, such as `h / 7`. Below 2 ** 53, both round to one integer."""

    __slots__ = ("denominator", "numerator")
    stands_for = float

    def __init__(self, numerator: Extent, denominator: Extent) -> None:
        whole = exact_quotient(numerator, denominator)
        self.numerator, self.denominator = (numerator, denominator) if whole is None else (whole, 1)

    def __repr__(self) -> str:
        return str(self.numerator) if self.denominator == 1 else f"({self.numerator}) / ({self.denominator})"

    def __floor__(self) -> Any:
        return wrap(_floor_divide(self.numerator, self.denominator))

    def __ceil__(self) -> Any:
        return wrap(_floor_divide(normalize(self.numerator + self.denominator - 1), self.denominator))

    def __trunc__(self) -> Any:
        if is_known(at_most(0, self.numerator)):
            return self.__floor__()
        return wrap(_tidy(plain(tdiv(self.numerator, self.denominator))))

    def __round__(self) -> Any:
        if not self.is_integer():
            refuse(f"round({self})", "use math.floor, math.ceil or //")
        return self.__floor__()

    def __int__(self) -> int:
        return operator.index(self.__trunc__())

    def is_integer(self) -> bool:
        return _compare("eq", _remainder(self.numerator, self.denominator), 0)


def _as_size_in_a_trace(method: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def replacement(self: Expr, *others: object) -> Any:
        caller = sys._getframe(1)
        if current.get() is None or find_asker(caller) in _HOLD_STRUCTURES:
            return original(self, *others)
        if method == "__bool__":
            return settle(self if self.op in _COMPARISONS.values() else ne(self, 0))
        if method == "__hash__" and is_users(caller):
            refuse(f"`{self}` as a key of a dict, a set or a cache", "it may equal another key at some sizes")
        return getattr(Size(self), method)(*others)

    return replacement


_HOLD_STRUCTURES = ("restride", "sympy")
_OPERATORS = (
    *(f"{side}{name}" for side in ("", "r") for name in (*_ON_INTEGERS, "truediv", "divmod")),
    *(*_COMPARISONS, "bool", "hash", "neg", "abs"),
)

PLAIN_SIZES = Patches(
    [(Const, "__eq__"), *[(Expr, f"__{name}__") for name in _OPERATORS]], _as_size_in_a_trace
)
"""A function may close over an `rs.size`, whose `==` compares structure and would take a wrong branch.

While these are applied, an expression in the hands of a traced function behaves as a `Size`. They are not
part of `Expr` for good, as the simplifier needs the speed of the built-in `==` and `hash`.
"""
