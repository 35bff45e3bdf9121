"""What splitting asks the simplifier: the normal form of a nest, and facts about its extents."""

import contextlib
from collections.abc import Mapping, Sequence

from ..errors import ContradictionError, UndefinedError
from ..expr.extents import Extent, exact_quotient, is_literal, is_plainly_nonnegative, normalize, plain
from ..expr.intervals import INF, intervals, may_be_undefined
from ..expr.nodes import Const, Expr, Var, as_expr, const, variable
from ..expr.operators import DIVISIONS
from ..expr.signs import interval_of
from ..expr.walk import find_containing, postorder, substitute, tables, variables
from ..layout.masks import ALWAYS, NEVER, as_mask
from ..simplifier import arithmetic
from ..simplifier.inequalities import Inconsistent
from .nest import LoopNest, build_nest, range_of, replace_loops, substitute_nest, with_range

_RING = ("+", "-", "*", "neg")
_NO_POINT = Inconsistent, ContradictionError, UndefinedError


def extent_of(loop: Var) -> Extent:
    """The number of iterations, unless it is negative."""
    low, high = range_of(loop)
    return normalize(high - low)


def size_facts(nest: LoopNest) -> list[Expr]:
    """The facts that mention no loop, and so hold even if there is no visit."""
    return [fact for fact in nest.facts if set(nest.loops).isdisjoint(variables([fact]))]


def reduce_exprs(roots: Sequence[Expr], facts: Sequence[Expr]) -> list[Expr]:
    """The normal forms. Roots that no visit reads stay as they are."""
    if any(root.args for root in roots):
        with contextlib.suppress(*_NO_POINT):
            if any(table.entries for table in tables(roots)):  # Their formulas may have divisions.
                roots = arithmetic.simplify(roots, facts).exprs
            return arithmetic.find_normal_forms(roots, facts)
    return list(roots)


def reduce_nest(nest: LoopNest) -> LoopNest:
    """The nest with its masks in normal form, each index under its mask, and ranges that divide a loop."""
    nest = _reduce_parts(nest)
    if shifted := _shift_sizes(nest):
        # The rules see that `n*n - 4*n + 4` is positive for `n >= 3` only once `n` is written as `e + 3`.
        there = {atom: size + least for atom, (size, least) in shifted.items()}
        back = {size: atom - least for atom, (size, least) in shifted.items()}
        nest = _reduce_parts(_replace_sizes(_reduce_parts(_replace_sizes(nest, there)), back))
    return nest


def find_divisions(nest: LoopNest, roots: Sequence[Expr]) -> list[Expr]:
    """Those that vary with a loop."""
    order = postorder(roots)
    varying = find_containing(order, set(nest.loops).__contains__)
    return [expr for expr in order if expr.op in DIVISIONS and expr in varying]


def _shift_sizes(nest: LoopNest) -> dict[Expr, tuple[Expr, int]]:
    """For each atom of a divisor that multiplies and subtracts: a size from 0, and its own least value."""
    divisions = find_divisions(nest, [*nest.indices.values(), *nest.valid.values()])
    atoms: dict[Expr, None] = {}
    sizes = Sizes(nest)
    for divisor in [as_expr(normalize(division.args[1])) for division in divisions]:
        parts = postorder([divisor], lambda expr: expr.args if expr.op in _RING else ())
        is_product = any(part.op == "*" and not isinstance(part.args[1], Const) for part in parts)
        if is_product and divisor.op == "-" and sizes.is_defined(divisor):
            atoms.update({part: None for part in parts if part.op not in _RING and part.op != "const"})
    atoms = {atom: None for atom in atoms if set(nest.loops).isdisjoint(variables([atom]))}
    ranges = intervals(atoms)
    if atoms and sizes.facts:
        with contextlib.suppress(*_NO_POINT):
            ranges = intervals(atoms, arithmetic.find_ranges([*atoms], sizes.facts))
    return {
        atom: (variable(f"size {k}", const(0), None if high == INF else const(int(high - low) + 1)), int(low))
        for k, (atom, (low, high)) in enumerate((atom, ranges[atom]) for atom in atoms)
        if 0 < low <= high
    }


def _replace_sizes(nest: LoopNest, values: Mapping[Expr, Expr]) -> LoopNest:
    moved, loops = dict(values), []
    for loop in nest.loops:
        ends = substitute(range_of(loop), moved)
        loops.append(with_range(loop, [as_expr(normalize(end)) for end in ends]))
        moved[loop] = loops[-1]
    return substitute_nest(nest, loops, moved)


def _reduce_parts(nest: LoopNest) -> LoopNest:
    for depth in range(len(nest.loops)):
        loop = nest.loops[depth]
        if find_divisions(nest, ends := range_of(loop)):
            reduced = with_range(loop, reduce_exprs(ends, size_facts(nest)))
            nest = replace_loops(nest, depth, [reduced], {loop: reduced})
    masks = list(dict.fromkeys(nest.valid.values()))
    reduced_masks = dict(zip(masks, map(as_mask, reduce_exprs(masks, nest.facts)), strict=True))
    valid = {name: reduced_masks[mask] for name, mask in nest.valid.items()}
    indices = dict(nest.indices)
    for mask in dict.fromkeys([ALWAYS, *valid.values()]):
        names = [name for name in indices if valid.get(name, ALWAYS) is mask]
        roots = [NEVER if mask is NEVER else indices[name] for name in names]
        facts = nest.facts if mask is ALWAYS else [*nest.facts, mask]
        indices.update(zip(names, reduce_exprs(roots, facts), strict=True))
    return build_nest(nest.loops, indices, valid, nest.original, nest.facts)


class Sizes:
    """Questions about extents and divisors, which are asked again in every round of splitting."""

    def __init__(self, nest: LoopNest) -> None:
        self.facts = size_facts(nest)
        self._reduced: dict[Expr, Extent] = {}

    def reduce(self, value: Extent) -> Extent:
        if isinstance(value, int):
            return value
        if value not in self._reduced:
            self._reduced[value] = plain(reduce_exprs([value], self.facts)[0])
        return self._reduced[value]

    def at_least(self, value: Extent, least: Extent) -> bool:
        """Whether it is proved wherever both are defined."""
        gap = as_expr(normalize(value - least))
        if is_plainly_nonnegative(gap) or (ends := intervals([gap])[gap])[0] >= 0:
            return True
        return ends[1] >= 0 and not self._is_plain(gap) and is_literal(self.reduce(gap >= 0), 1)

    def fits_32_bits(self, value: Extent) -> bool:
        """Whether it is proved to be below 2**31."""
        is_hopeless = not self.facts and interval_of(as_expr(value))[1] == INF
        return not is_hopeless and self.at_least(2**31 - 1, value)

    def divide(self, value: Extent, by: Extent) -> Extent | None:
        """The quotient, if it is proved exact."""
        quotient = exact_quotient(value, by)
        if quotient is not None or self._is_plain(value, by):
            return quotient
        if (quotient := exact_quotient(self.reduce(value), by)) is not None:
            return quotient
        if self.at_least(by, 1) and self.is_defined(by) and is_literal(self.reduce(plain(value % by)), 0):
            return self.reduce(plain(value // by))
        return None

    def is_defined(self, *values: Extent) -> bool:
        """Whether the ranges show that these can be computed, whatever mask or empty loop guarded them."""
        roots = [*map(as_expr, values)]
        ranges = intervals(roots)
        return not any(may_be_undefined(expr, ranges) for expr in postorder(roots))

    def _is_plain(self, *values: Extent) -> bool:
        """Whether these are polynomials in sizes of which the rules know no more than Python does."""
        parts = postorder(map(as_expr, values))
        if all(expr.op == "const" for expr in parts):
            return True
        return not self.facts and all(
            expr.multiple_of == 1 if isinstance(expr, Var) else expr.op in ("const", *_RING) for expr in parts
        )
