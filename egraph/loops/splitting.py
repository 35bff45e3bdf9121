"""`LoopNest.split`: rounds that merge and split loops, after each of which the rules reduce the indices."""

import itertools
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
from ..expr.functions import maximum, minimum
from ..expr.nodes import Expr, Var, as_expr, const, variable
from ..expr.walk import names_in, postorder, substitute
from .factors import Split, choose_period, choose_splits, read_inequality
from .merging import merge_loops
from .nest import LoopNest, build_nest, parts_of_nest, range_of, replace_loops, taken_names
from .ranges import cut_ranges
from .reducing import Sizes, extent_of, reduce_exprs, reduce_nest

MOST_NEW_LOOPS = 16
_MOST_ROUNDS = 24
_MOST_PERIODS = 4


class _Names:
    """Names for new loops. Each has the name of a given loop as its stem."""

    def __init__(self, nest: LoopNest) -> None:
        self.taken = taken_names(nest)
        self.stems: dict[str, str] = {}

    def derive(self, loop: Var) -> str:
        name = f"{len(self.stems)}'"  # No user's variable has a prime.
        self.stems[name] = self.stems.get(loop.name, loop.name)
        return name

    def settle(self, nest: LoopNest) -> LoopNest:
        """Number the loops of each stem, outermost first. One that is a first loop again gets its name."""
        for depth in range(len(nest.loops)):
            loop = nest.loops[depth]
            if stem := self.stems.get(loop.name):
                same = {first.name for first, value in nest.original.items() if value is loop}
                numbered = (name for k in itertools.count() if (name := f"{stem}_{k}") not in self.taken)
                name = min(same - names_in(parts_of_nest(nest)).keys(), default=next(numbered))
                self.taken.add(name)
                renamed = variable(name, loop.low, loop.high)
                nest = replace_loops(nest, depth, [renamed], {loop: renamed})
        return nest


def split_nest(nest: LoopNest) -> LoopNest:
    if any(isinstance(extent := extent_of(loop), int) and extent <= 0 for loop in nest.loops):
        return nest
    names, sizes, most = _Names(nest), Sizes(nest), len(nest.loops) + MOST_NEW_LOOPS
    seen: set[tuple[object, ...]] = set()
    nest = reduce_nest(_drop_unit_loops(nest))
    for _ in range(_MOST_ROUNDS):
        merged = _merge_all(nest, names, sizes)
        nest = nest if merged is nest else reduce_nest(merged)
        splits = choose_splits(nest, sizes)[: most - len(nest.loops)]
        # A split that removed nothing is merged again, and would be chosen again.
        state = (*map(extent_of, nest.loops), *[split.factor for split in splits])
        if not splits or state in seen:
            break
        seen.add(state)
        nest = _split_all(nest, splits, names, sizes)
    for _ in range(min(_MOST_PERIODS, most - len(nest.loops))):
        if not (splits := choose_period(nest, sizes)):
            break
        nest = _split_all(nest, splits, names, sizes)
    nest = _drop_low_digits(nest)
    original = dict(zip(nest.original, reduce_exprs([*nest.original.values()], nest.facts), strict=True))
    return cut_ranges(names.settle(build_nest(nest.loops, nest.indices, nest.valid, original, nest.facts)))


def _merge_all(nest: LoopNest, names: _Names, sizes: Sizes) -> LoopNest:
    for depth in reversed(range(len(nest.loops) - 1)):
        nest = merge_loops(nest, depth, names.derive(nest.loops[depth]), sizes) or nest
    return nest


def _drop_unit_loops(nest: LoopNest) -> LoopNest:
    for depth in reversed(range(len(nest.loops))):
        if is_literal(extent_of(loop := nest.loops[depth]), 1):
            nest = replace_loops(nest, depth, [], {loop: range_of(loop)[0]})
    return nest


def _split_all(nest: LoopNest, splits: Sequence[Split], names: _Names, sizes: Sizes) -> LoopNest:
    # The innermost goes first, since a split renews the loops inside it.
    for split in sorted(splits, key=lambda split: -nest.loops.index(split.loop)):
        nest = _split_loop(nest, split, names, sizes)
    return reduce_nest(_drop_unit_loops(nest))


def _split_loop(nest: LoopNest, split: Split, names: _Names, sizes: Sizes) -> LoopNest:
    loop, factor, count, shift = split
    end = normalize(extent_of(loop) + shift)
    if count is None:
        padded = normalize(end + factor - 1)
        would_overflow = sizes.fits_32_bits(end) and not sizes.fits_32_bits(padded)
        count = normalize(end - 1) // factor + 1 if would_overflow else padded // factor
    outer = variable(names.derive(loop), const(0), as_expr(count))
    low: Extent = 0
    high: Extent = factor
    if split.quotient is None:
        low = 0 if is_literal(shift, 0) else maximum(0, shift - outer * factor)
        is_whole = isinstance(end, int) and isinstance(factor, int) and end % factor == 0
        high = factor if is_whole else minimum(factor, end - outer * factor)
    inner = variable(names.derive(loop), as_expr(low), as_expr(high))
    value: Expr = as_expr(weighted_sum([(outer, factor), (inner, 1)], normalize(plain(loop.low) - shift)))
    return replace_loops(nest, nest.loops.index(loop), [outer, inner], {loop: value})


def _drop_low_digits(nest: LoopNest) -> LoopNest:
    """Have the rules take `j < n` out of `i*n + j >= 3*n`, as they do unasked only where n is a number."""
    digits = [
        loop for loop in reversed(nest.loops) if loop.low is const(0) and isinstance(extent_of(loop), Expr)
    ]
    moved: dict[Expr, Expr] = {}
    for expr in postorder([*nest.indices.values(), *nest.valid.values()]) if digits else ():
        if (gap := read_inequality(expr)) is not None:
            if (unit := _find_unit(gap, digits)) is not None:
                moved[expr] = gap // unit >= 0
            elif (unit := _find_unit(-1 - gap, digits)) is not None:
                moved[expr] = (-1 - gap) // unit < 0
    if not moved:
        return nest
    indices, valid = (
        dict(zip(named, substitute([*named.values()], moved), strict=True))
        for named in (nest.indices, nest.valid)
    )
    return reduce_nest(build_nest(nest.loops, indices, valid, nest.original, nest.facts))


def _find_unit(total: Expr, loops: Sequence[Var]) -> Extent | None:
    """The product of the extents of the loops that are the sum's lowest digits. At a visit it is positive."""
    extents = []
    for loop in loops:
        parts = linear_parts(total, [loop])
        if parts and is_literal(parts[1][0], 1):
            if (rest := exact_quotient(parts[0], extent_of(loop))) is None:
                break
            total = as_expr(rest)
            extents.append(extent_of(loop))
    return product(extents) if extents else None
