"""Plain interval arithmetic on expressions as they are written.

It never simplifies. It guards: against a divisor that may be zero, and an intermediate that may overflow.
"""

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from .nodes import Const, Expr, Var
from .operators import COMPARISONS, DIVISIONS, MEANING, SHIFTS
from .walk import operands_and_bounds, postorder

Interval: TypeAlias = tuple[float, float]
"""Inclusive ends. Each is an exact int, or an infinite float for no bound."""

INF = math.inf
EVERYTHING: Interval = (-INF, INF)

LARGEST = 2**256
"""No finite bound or coefficient is larger, so that mixing them with infinite floats cannot overflow."""


def clamp(low: float, high: float) -> Interval:
    """Huge ends are given up, since Python cannot multiply a huge int by an infinite float."""
    return (min(low, LARGEST) if low > -LARGEST else -INF), (max(high, -LARGEST) if high < LARGEST else INF)


def times(a: Interval, b: Interval) -> Interval:
    if a[0] >= 0 and b[0] >= 0 and a[1] and b[1]:
        return clamp(a[0] * b[0], a[1] * b[1])
    corners = [x * y if x and y else 0 for x in a for y in b]
    return clamp(min(corners), max(corners))


def intervals(roots: Iterable[Expr], known: Mapping[Expr, Interval] | None = None) -> dict[Expr, Interval]:
    """The range of every subexpression wherever it is defined, narrowed by what is `known`."""
    found: dict[Expr, Interval] = {}
    low: float
    high: float
    for expr in postorder(roots, operands_and_bounds):
        if isinstance(expr, Const):
            low, high = expr.value, expr.value
        elif isinstance(expr, Var):
            low = -INF if expr.low is None else found[expr.low][0]
            high = INF if expr.high is None else found[expr.high][1] - 1
        else:
            low, high = _apply(expr.op, *[found[arg] for arg in expr.args])
        if known and expr in known:
            low, high = max(low, known[expr][0]), min(high, known[expr][1])
        found[expr] = clamp(low, high)
    return found


def may_be_undefined(expr: Expr, ranges: Mapping[Expr, Interval]) -> bool:
    """Whether the outermost operator may divide by zero or shift by a negative count."""
    if expr.op in DIVISIONS:
        low, high = ranges[expr.args[1]]
        return low <= 0 <= high
    return expr.op in SHIFTS and ranges[expr.args[1]][0] < 0


def _apply(op: str, a: Interval, b: Interval = EVERYTHING, c: Interval = EVERYTHING) -> Interval:
    match op:
        case "+":
            return a[0] + b[0], a[1] + b[1]
        case "-":
            return a[0] - b[1], a[1] - b[0]
        case "*":
            return times(a, b)
        case "neg":
            return -a[1], -a[0]
        case "~":
            return -a[1] - 1, -a[0] - 1
        case "//" | "tdiv" | "cdiv":
            return _quotient(op, a, b)
        case "%":
            return min(b[0] + 1, 0), min(max(b[1] - 1, 0), a[1] if a[0] >= 0 else INF)
        case "trem":
            reach = max(-b[0], b[1], 1) - 1
            return max(min(a[0], 0), -reach), min(max(a[1], 0), reach)
        case "min" | "max":
            return MEANING[op](a[0], b[0]), MEANING[op](a[1], b[1])
        case "where":
            return min(b[0], c[0]), max(b[1], c[1])
        case "and" | "or":
            return min(a[0], b[0]), max(a[1], b[1])
        case "<<":
            return times(a, (1, 2 ** int(max(b[1], 0)) if b[1] < 256 else INF))
        case ">>":
            return _quotient("//", a, (2 ** int(min(max(b[0], 0), 256)), INF))
        case "&" | "|" | "^":
            return _bitwise(op, a, b)
    assert op == "not" or op in COMPARISONS
    return 0, 1


def _quotient(op: str, a: Interval, b: Interval) -> Interval:
    if b[0] < 0 or b[1] < 1:
        reach = max(-a[0], a[1])
        return -reach, reach
    # An infinite divisor acts like any that exceeds the dividend.
    divisors = (max(b[0], 1), min(b[1], 2 * LARGEST))
    corners = [x if math.isinf(x) else MEANING[op](x, d) for x in a for d in divisors]
    return min(corners), max(corners)


def _bitwise(op: str, a: Interval, b: Interval) -> Interval:
    if op == "&" and max(a[0], b[0]) >= 0:
        return 0, min(high for low, high in (a, b) if low >= 0)
    reach = max(a[1], b[1], -a[0] - 1, -b[0] - 1)
    top = INF if math.isinf(reach) else 1 << int(reach).bit_length()
    return (0 if min(a[0], b[0]) >= 0 else -top), top - 1
