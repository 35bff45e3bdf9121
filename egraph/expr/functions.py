"""Variables, and the operators of the notation that Python cannot spell."""

import keyword
import operator
import unicodedata
from types import EllipsisType

from ..errors import ArgumentError, ArgumentTypeError, ContradictionError
from .nodes import Const, Expr, ExprLike, Var, as_expr, brief, const, fold, node, quote, variable
from .operators import FUNCTIONS
from .typography import hint


def check_name(name: object) -> str:
    if not isinstance(name, str):
        raise ArgumentTypeError(f"a variable's name is a string, got {quote(name)}")
    parts = name.split(".")  # A member, such as threadIdx.x, is one name.
    if not all(map(str.isidentifier, parts)) or unicodedata.normalize("NFKC", name) != name:
        raise ArgumentError(
            f"{quote(name)} cannot name a variable: use letters, digits and underscores{hint(name)}"
        )
    if any(map(keyword.iskeyword, parts)) or name in FUNCTIONS:
        raise ArgumentError(f"{name!r} cannot name a variable: the notation reserves it")
    return name


def var(name: str, start: "ExprLike | None", stop: "ExprLike | EllipsisType | None" = ...) -> Var:
    """A variable over a half-open range, like `range`. None is no bound; a bound may use other variables.

    >>> i, k = var("i", 8), var("k", -8, None)
    >>> i.low, i.high, k.high
    (0, 8, None)
    """
    check_name(name)
    ends = (0, start) if isinstance(stop, EllipsisType) else (start, stop)
    low, high = (None if end is None else as_expr(end) for end in ends)
    check_range(name, low, high)
    return variable(name, low, high)


def check_range(name: str, low: Expr | None, high: Expr | None) -> None:
    if isinstance(low, Const) and isinstance(high, Const) and low.value >= high.value:
        raise ContradictionError(f"the range of {name} is empty: no integer has {low} <= {name} < {high}")


def size(name: str, *, min: int = 1, max: int | None = None, multiple_of: int = 1) -> Var:
    """A symbolic size, with inclusive limits.

    >>> n = size("n", max=4096, multiple_of=16)
    >>> n.low, n.high
    (1, 4097)
    """
    check_name(name)
    least, step = _integer(min, "min"), _integer(multiple_of, "multiple_of")
    if least < 0 or step < 1:
        raise ArgumentError(f"the size {name} needs min >= 0 and multiple_of >= 1, got {least} and {step}")
    most = None if max is None else _integer(max, "max")
    if most is not None and most // step * step < least:
        wanted = "integer" if step == 1 else f"multiple of {step}"
        raise ContradictionError(f"the range of {name} is empty: no {wanted} has {least} <= {name} <= {most}")
    return variable(name, const(least), None if most is None else const(most + 1), step)


def _integer(value: object, role: str) -> int:
    expr = as_expr(value)
    if not isinstance(expr, Const):
        raise ArgumentTypeError(f"{role} must be an integer, got `{brief(expr)}`; state it with assume=")
    return operator.index(expr)


def where(condition: ExprLike, then: ExprLike, otherwise: ExprLike) -> Expr:
    """`then` where the condition is not 0, else `otherwise`. Only the chosen branch is read.

    >>> where(var("i", 8) < 3, 1, -1)
    where(i < 3, 1, -1)
    """
    return node("where", as_expr(condition), as_expr(then), as_expr(otherwise))


def eq(a: ExprLike, b: ExprLike) -> Expr:
    """1 where the values are equal, else 0. (Python's `==` compares structure.)

    >>> eq(var("i", 8), 3)
    i == 3
    """
    return fold("==", (a, b))


def ne(a: ExprLike, b: ExprLike) -> Expr:
    """1 where the values differ, else 0.

    >>> ne(var("i", 8), 3)
    i != 3
    """
    return fold("!=", (a, b))


def minimum(first: ExprLike, *rest: ExprLike) -> Expr:
    """The least operand.

    >>> minimum(var("i", 8), 3)
    min(i, 3)
    """
    return fold("min", (first, *rest))


def maximum(first: ExprLike, *rest: ExprLike) -> Expr:
    """The greatest operand.

    >>> maximum(var("i", 8), 3)
    max(i, 3)
    """
    return fold("max", (first, *rest))


def tdiv(a: ExprLike, b: ExprLike) -> Expr:
    """The quotient rounded toward zero, as in C.

    >>> tdiv(-7, 2)
    -3
    """
    return fold("tdiv", (a, b))


def trem(a: ExprLike, b: ExprLike) -> Expr:
    """The remainder of `tdiv`, which has the sign of `a`.

    >>> trem(-7, 2)
    -1
    """
    return fold("trem", (a, b))


def cdiv(a: ExprLike, b: ExprLike) -> Expr:
    """The quotient rounded up.

    >>> cdiv(7, 2)
    4
    """
    return fold("cdiv", (a, b))


def logical_and(first: ExprLike, *rest: ExprLike) -> Expr:
    """Python's `and`: the first operand that is 0, else the last.

    >>> logical_and(var("i", 8) > 1, var("j", 8) < 3)
    i > 1 and j < 3
    """
    return fold("and", (first, *rest))


def logical_or(first: ExprLike, *rest: ExprLike) -> Expr:
    """Python's `or`: the first operand that is not 0, else the last.

    >>> logical_or(var("i", 8) > 1, var("j", 8) < 3)
    i > 1 or j < 3
    """
    return fold("or", (first, *rest))


def logical_not(condition: ExprLike) -> Expr:
    """1 where the operand is 0, else 0.

    >>> logical_not(var("i", 8) > 1)
    not i > 1
    """
    return node("not", as_expr(condition))
