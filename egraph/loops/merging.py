"""Merging adjacent loops whose strides line up."""

from collections.abc import Sequence

from ..expr.extents import (
    Extent,
    exact_quotient,
    is_literal,
    linear_parts,
    normalize,
    plain,
    product,
    weighted_sum,
)
from ..expr.functions import minimum
from ..expr.intervals import fits_width
from ..expr.nodes import Expr, Var, as_expr, const, variable
from ..expr.operators import COMPARISONS
from ..expr.signs import interval_of
from ..expr.walk import postorder, substitute
from .factors import UNROLLED
from .nest import LoopNest, build_nest, range_of, replace_loops
from .reducing import Sizes, extent_of

_LEAP = 16
"""A stride that puts each element of 4 bytes in a cache line of its own."""
_VECTOR = 8
"""The elements of 4 bytes in a vector of AVX2."""


def merge_loops(nest: LoopNest, depth: int, name: str, sizes: Sizes) -> LoopNest | None:
    """One loop for those at `depth` and inside it, if the nest reads only `outer * extent + inner`."""
    outer, inner = nest.loops[depth : depth + 2]
    if (tile := _read_tile(outer, inner)) is None:
        return None
    (extent, limit), count = tile, extent_of(outer)
    ends = [end for loop in nest.loops[depth + 2 :] for end in range_of(loop)]
    read = [*nest.indices.values(), *nest.valid.values(), *ends]
    drifts = _find_drifts([*read, *nest.original.values()], outer, inner, extent)
    if not all(is_literal(drifts.get(expr, 1), 0) for expr in read):
        return None
    if _is_better_unrolled(nest, depth + 1, extent):
        return None
    # The inner range is now computed even if the outer loop is empty, and two negative extents give no visit.
    if not sizes.is_defined(*range_of(inner)) or not (sizes.at_least(extent, 0) or sizes.at_least(count, 0)):
        return None
    total = product([count, extent])
    # A nest that plainly fits 32 bits must not get a counter that does not.
    computed = postorder([*read, *range_of(outer), *range_of(inner)])
    is_narrow = all(fits_width(interval_of(expr), 32) for expr in computed)
    if is_narrow and not sizes.fits_32_bits(total if limit is None else limit):
        return None
    merged = variable(
        name, const(0), as_expr(total if limit is None else sizes.reduce(minimum(total, limit)))
    )

    def place(of_outer: Extent, of_inner: Extent) -> dict[Var, Expr]:
        pairs = (outer, of_outer), (inner, of_inner)
        return {loop: as_expr(weighted_sum([(value, 1)], plain(loop.low))) for loop, value in pairs}

    # What has no drift is the same if the inner loop runs on and the outer one stands still.
    still = replace_loops(nest, depth, [merged], place(0, merged))
    exact = replace_loops(nest, depth, [merged], place(merged // extent, merged % extent))
    inside: dict[Expr, Expr] = dict(zip(exact.loops, still.loops, strict=True))
    original = {
        first: still.original[first]
        if is_literal(drifts.get(value, 1), 0)
        else substitute([exact.original[first]], inside)[0]
        for first, value in nest.original.items()
    }
    return build_nest(still.loops, still.indices, still.valid, original, substitute(exact.facts, inside))


def _is_better_unrolled(nest: LoopNest, depth: int, extent: Extent) -> bool:
    """Whether the loop is short, and an index leaps in it. A long one is vectorised at a loss.

    That happens to the innermost loop, and to one around less than a vector, which is unrolled first.
    """
    inside = product([extent_of(loop) for loop in nest.loops[depth + 1 :]])
    if not isinstance(extent, int) or extent > UNROLLED or not isinstance(inside, int) or inside >= _VECTOR:
        return False
    parts = [linear_parts(index, [nest.loops[depth]]) for index in nest.indices.values()]
    strides = [part[1][0] for part in parts if part is not None]
    is_affine = len(strides) == len(parts) and not nest.valid
    return is_affine and any(isinstance(stride, int) and abs(stride) >= _LEAP for stride in strides)


def _read_tile(outer: Var, inner: Var) -> tuple[Extent, Extent | None] | None:
    """The inner extent if `outer` does not change it, or `b` and `n` if it is `min(b, n - outer * b)`."""
    low, high = range_of(inner)
    if outer not in postorder([low, high]):
        return extent_of(inner), None
    if high.op == "min" and low is outer.low is const(0):
        for whole, left in (high.args, high.args[::-1]):
            parts = linear_parts(left + outer * whole, [outer])
            if parts is not None and is_literal(parts[1][0], 0) and outer not in postorder([whole]):
                return normalize(plain(whole)), parts[0]
    return None


def _find_drifts(roots: Sequence[Expr], outer: Var, inner: Var, extent: Extent) -> dict[Expr, Extent]:
    """What each subexpression gains, if that is known, when `outer` gains 1 and `inner` loses its extent."""
    drifts: dict[Expr, Extent] = {}
    for expr in postorder(roots):
        if not expr.args:
            drifts[expr] = 1 if expr is outer else normalize(-extent) if expr is inner else 0
        elif all(arg in drifts for arg in expr.args):
            drift = _drift_of(expr, [drifts[arg] for arg in expr.args])
            if drift is not None:
                drifts[expr] = normalize(drift)
    return drifts


def _drift_of(expr: Expr, drifts: Sequence[Extent]) -> Extent | None:
    is_still = [is_literal(drift, 0) for drift in drifts]
    if all(is_still):
        return 0
    op, first, last = expr.op, drifts[0], drifts[-1]
    if op in ("+", "-", "neg"):
        return first + last if op == "+" else first - last if op == "-" else -first
    if op == "*" and any(is_still):
        return expr.args[0] * last if is_still[0] else first * expr.args[1]
    if op in ("//", "%") and is_still[1]:
        quotient = exact_quotient(first, plain(expr.args[1]))
        return quotient if op == "//" or quotient is None else 0
    if (op in ("min", "max") or op in COMPARISONS) and first == last:
        return 0 if op in COMPARISONS else first
    return last if op == "where" and is_still[0] and drifts[1] == last else None
