"""The range of each subexpression, and refusing what 64 bits cannot hold."""

import math
from collections.abc import Mapping, Sequence

from ..errors import LimitError
from ..expr.definedness import definedness
from ..expr.intervals import Interval, intervals, may_be_undefined
from ..expr.nodes import Const, Expr, brief
from ..expr.operators import DIVISIONS, SHIFTS
from ..expr.walk import always_read, postorder, variables
from ..prover.satisfiability import require_satisfiable
from ..simplifier import arithmetic
from ..simplifier.domain import Domain
from .targets import Target

_MOST_NODES_TO_STUDY = 5_000


def within(interval: Interval, bits: int) -> bool:
    return -(1 << bits - 1) <= interval[0] and interval[1] < 1 << bits - 1


def outgrows(interval: Interval, bits: int) -> bool:
    """Whether a bound is past the width. An end that has no bound is the caller's to keep in range."""
    return any([not math.isinf(end) and not within((end, end), bits) for end in interval])


def find_ranges(roots: Sequence[Expr], facts: Sequence[Expr]) -> dict[Expr, Interval]:
    """Ranges that hold wherever the subexpression is defined, whichever branches are taken."""
    rough, order = intervals(roots), postorder(roots)
    if len(order) > _MOST_NODES_TO_STUDY or not (facts or any(_leaves_doubt(expr, rough) for expr in order)):
        return rough
    # The engine takes whatever it is given to be defined, so it gets nothing that needs a guard.
    read, partial, total = set(always_read(roots)), set(), list(roots)
    for expr in order:
        if any(arg in partial for arg in expr.args) or (expr not in read and may_be_undefined(expr, rough)):
            partial.add(expr)
            total += expr.args
    return intervals(roots, arithmetic.find_ranges([expr for expr in total if expr not in partial], facts))


def _leaves_doubt(expr: Expr, ranges: Mapping[Expr, Interval]) -> bool:
    if expr.op in DIVISIONS or expr.op in SHIFTS:
        is_long_shift = expr.op in SHIFTS and ranges[expr.args[1]][1] > 31
        if is_long_shift or min(ranges[arg][0] for arg in expr.args) < 0 or may_be_undefined(expr, ranges):
            return True
    return outgrows(ranges[expr], 32)


def require_64_bits(
    roots: Sequence[Expr], facts: Sequence[Expr], ranges: Mapping[Expr, Interval], target: Target
) -> None:
    """Refuse unless all that is read, and that depends on bounded variables alone, is proved to fit."""

    def refusal(cause: str) -> LimitError:
        return LimitError(
            f"{target.title} has signed 64-bit integers, and {cause}: narrow the ranges, or emit python"
        )

    order, read = postorder(roots), set(always_read(roots))
    for expr in order:
        low, high = ranges[expr]
        if (isinstance(expr, Const) or expr in read) and (low >= 1 << 63 or high < -(1 << 63)):
            raise refusal(f"`{brief(expr)}` never fits one")
        if isinstance(expr, Const) and expr.value.bit_length() > 64:  # Too large to have a range.
            raise refusal(f"`{brief(expr)}` never fits one")
    unbounded: set[Expr] = {var for var in variables(roots) if any(map(math.isinf, ranges[var]))}
    too_wide: set[Expr] = set()
    for expr in order:
        if any(arg in unbounded for arg in expr.args):
            unbounded.add(expr)
        elif expr not in unbounded and (not within(ranges[expr], 64) or not too_wide.isdisjoint(expr.args)):
            too_wide.add(expr)
    outermost = postorder(roots, lambda expr: expr.args if expr in unbounded else ())
    for expr in [expr for expr in outermost if expr in too_wide and expr in read]:
        from ..layout.properties.widths import decide_fit

        known = [*facts, definedness(expr)]
        require_satisfiable(known, [expr])
        verdict = decide_fit([expr], 64, Domain(variables([expr, *known]), known))
        if verdict.status == "refuted":
            point = ", ".join(f"{name} = {value}" for name, value in (verdict.witness or {}).items())
            raise refusal(f"a value in `{brief(expr)}` overflows them at {brief(point, 200)}")
        if verdict.status == "unknown":
            raise refusal(f"the values in `{brief(expr)}` are not proved to fit them")
