"""Plain interval arithmetic on expressions as they are written.

It never simplifies. It guards: against a divisor that may be zero, and an intermediate that may overflow.
"""

from collections.abc import Iterable, Mapping

from .interval_rules import EVERYTHING, INF, LARGEST, Interval, clamp, times
from .nodes import Const, Expr, Table, Var
from .operators import DIVISIONS, LOOKUP, OPERATORS, SHIFTS
from .walk import operands_and_bounds, postorder, table_of

__all__ = ["EVERYTHING", "INF", "LARGEST", "Interval", "clamp", "intervals", "may_be_undefined", "times"]


def intervals(roots: Iterable[Expr], known: Mapping[Expr, Interval] | None = None) -> dict[Expr, Interval]:
    """The range of every subexpression wherever it is defined, narrowed by what is `known`."""
    found: dict[Expr, Interval] = {}
    low: float
    high: float
    for expr in postorder(roots, operands_and_bounds):
        if isinstance(expr, Const):
            low, high = expr.value, expr.value
        elif expr.op == LOOKUP:
            low, high = found[expr.args[0]]
        elif isinstance(expr, (Var, Table)):
            low = -INF if expr.low is None else found[expr.low][0]
            high = INF if expr.high is None else found[expr.high][1] - 1
        else:
            low, high = OPERATORS[expr.op].interval(*[found[arg] for arg in expr.args])
        if known and expr in known:
            low, high = max(low, known[expr][0]), min(high, known[expr][1])
        found[expr] = clamp(low, high)
    return found


def fits_width(interval: Interval, bits: int) -> bool:
    """Whether a signed integer of this width holds both ends."""
    return -(1 << bits - 1) <= interval[0] and interval[1] < 1 << bits - 1


def may_be_undefined(expr: Expr, ranges: Mapping[Expr, Interval]) -> bool:
    """Whether the outermost operator may divide by zero, shift by a negative count or miss its table."""
    if expr.op == LOOKUP:
        length = table_of(expr).length
        low, high = ranges[index := expr.args[1]]
        if isinstance(index, Var) and index.high is length:
            return low < 0
        return low < 0 or high >= (ranges.get(length) or intervals([length])[length])[0]
    if expr.op in DIVISIONS:
        low, high = ranges[expr.args[1]]
        return low <= 0 <= high
    return expr.op in SHIFTS and ranges[expr.args[1]][0] < 0
