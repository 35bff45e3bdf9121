"""The range of each subexpression, and refusing what 64 bits cannot hold."""

import math
from collections.abc import Mapping, Sequence

from ..errors import LimitError
from ..expr.definedness import definedness
from ..expr.intervals import Interval, fits_width, intervals, may_be_undefined
from ..expr.nodes import Const, Expr, Table, Var, brief
from ..expr.operators import DIVISIONS, SHIFTS
from ..expr.walk import always_read, describe_point, find_containing, postorder, variables
from ..prover.satisfiability import require_satisfiable
from ..simplifier import arithmetic
from ..simplifier.domain import Domain
from .targets import Target

_MOST_NODES_TO_STUDY = 5_000


def outgrows(interval: Interval, bits: int) -> bool:
    """Whether a bound is past the width. An end that has no bound is the caller's to keep in range."""
    return any([not math.isinf(end) and not fits_width((end, end), bits) for end in interval])


def find_ranges(roots: Sequence[Expr], facts: Sequence[Expr]) -> dict[Expr, Interval]:
    """Ranges that hold wherever the subexpression is defined, whichever branches are taken."""
    rough, order = intervals(roots), postorder(roots)
    if len(order) > _MOST_NODES_TO_STUDY or not (facts or any(_leaves_doubt(expr, rough) for expr in order)):
        return rough
    return _study(roots, roots, facts, rough)


def find_needed_ranges(roots: Sequence[Expr], facts: Sequence[Expr], bits: int) -> dict[Expr, Interval]:
    """`find_ranges`, studying only what may be negative in a division, be undefined or outgrow the bits."""
    rough, order = intervals(roots), postorder(roots)
    parts = [arg for expr in order if _has_doubtful_operand(expr, rough) for arg in expr.args]
    if bits:
        parts += [expr for expr in order if expr.args and outgrows(rough[expr], bits)]
    if bits == 32 and facts:
        parts += [expr for expr in order if expr.args and not fits_width(rough[expr], bits)]
    return _study(parts, roots, facts, rough) if parts and len(order) <= _MOST_NODES_TO_STUDY else rough


def _study(
    parts: Sequence[Expr], roots: Sequence[Expr], facts: Sequence[Expr], rough: Mapping[Expr, Interval]
) -> dict[Expr, Interval]:
    # The engine takes whatever it is given to be defined, so it gets nothing that needs a guard.
    order, read = postorder(parts), set(always_read(roots))
    partial = find_containing(order, lambda expr: expr not in read and may_be_undefined(expr, rough))
    total = [*parts, *(arg for expr in order if expr in partial for arg in expr.args)]
    total = [expr for expr in total if expr not in partial and not isinstance(expr, Table)]
    return intervals(roots, arithmetic.find_ranges(total, facts))


def _leaves_doubt(expr: Expr, ranges: Mapping[Expr, Interval]) -> bool:
    return _has_doubtful_operand(expr, ranges) or outgrows(ranges[expr], 32)


def _has_doubtful_operand(expr: Expr, ranges: Mapping[Expr, Interval]) -> bool:
    if expr.op not in DIVISIONS and expr.op not in SHIFTS:
        return False
    is_long_shift = expr.op in SHIFTS and ranges[expr.args[1]][1] > 31
    return is_long_shift or min(ranges[arg][0] for arg in expr.args) < 0 or may_be_undefined(expr, ranges)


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
        if isinstance(expr, Const):  # It may be too large to have a range.
            low = high = expr.value
        if (isinstance(expr, Const) or expr in read) and (low >= 1 << 63 or high < -(1 << 63)):
            raise refusal(f"`{brief(expr)}` never fits one")
        if isinstance(expr, Table) and outgrows((low, high), 64):
            raise refusal(f"an entry of {expr.name} may not fit one")
    endless = {leaf for leaf in order if isinstance(leaf, Var | Table) and any(map(math.isinf, ranges[leaf]))}
    unbounded = find_containing(order, lambda expr: expr in endless)
    bounded = [expr for expr in order if expr not in unbounded]
    too_wide = find_containing(bounded, lambda expr: not fits_width(ranges[expr], 64))
    outermost = postorder(roots, lambda expr: expr.args if expr in unbounded else ())
    for expr in [expr for expr in outermost if expr in too_wide and expr in read]:
        from ..layout.properties.widths import decide_fit

        known = [*facts, definedness(expr)]
        require_satisfiable(known, [expr])
        verdict = decide_fit([expr], 64, Domain(variables([expr, *known]), known))
        if verdict.status == "refuted":
            point = describe_point(verdict.witness or {})
            raise refusal(f"a value in `{brief(expr)}` overflows them at {brief(point, 200)}")
        if verdict.status == "unknown":
            raise refusal(f"the values in `{brief(expr)}` are not proved to fit them")
