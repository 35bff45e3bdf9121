"""What the questions about layouts start from: their domain, and each as an offset over coordinates."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

from ...errors import ContradictionError, UndefinedError
from ...expr.extents import Extent, evaluate_extent, plain, weighted_sum
from ...expr.lookups import known_table
from ...expr.nodes import Expr, Var, as_expr, const, node, variable
from ...expr.operators import FLOORED
from ...expr.walk import evaluate, postorder, substitute, variables
from ...prover.entries import list_room, unknown_tables
from ...prover.problem import Point
from ...prover.sampling import sample_points
from ...prover.satisfiability import has_no_point
from ...prover.tables import list_points
from ...prover.verdict import Verdict
from ...simplifier.arguments import Facts
from ...simplifier.arithmetic import find_normal_forms
from ...simplifier.claims import at_most, nonempty
from ...simplifier.deciding import check_work
from ...simplifier.domain import Domain, is_always_empty
from ..index_map import IndexMap
from ..layout import Layout, live_sizes, offset_formula
from ..masks import ALWAYS
from ..shapes import Shape, free_variables, row_major_strides
from ..values import facts_about, formula_of, parts_of

_FEW_SIZES = 64
_SMALL_SIZE = 24
_SAMPLED_CONTENTS = 8
_SHORT_TABLE = 4096


def check_domain(
    free: Sequence[Var], subjects: Sequence[Layout | IndexMap], assume: Facts, work: int | None
) -> Domain:
    """Check `assume=` and `work=`. Facts say nothing about a value that has no sizes or unknown tables."""
    limit = check_work(work)
    facts = facts_about(assume, free, *subjects)
    extents = tuple(extent for subject in subjects for extent in subject.shape)
    is_empty = is_always_empty(extents, facts)
    parts = [part for subject in subjects for part in parts_of(subject)]
    if not (free or unknown_tables(parts)):
        return Domain((), (), limit, is_empty)
    tables = unknown_tables([*parts, *facts])
    facts += [*list_room(tables), *nonempty(extents)]
    return Domain(free_variables([*free, *facts]), facts, limit, is_empty, tables=tables)


class Placement(NamedTuple):
    """A layout as one expression. An element starts at the bit `offset * unit`."""

    shape: Shape
    coords: tuple[Var, ...]
    offset: Expr
    unit: int
    bits: int
    valid: Expr = ALWAYS
    """There is an element only where this holds."""
    entries: tuple[Expr, ...] = ()
    """For an index map, the coordinate of the source. The offset is its row-major number."""

    @property
    def masks(self) -> list[Expr]:
        """The facts that hold at each element."""
        return [] if self.valid is ALWAYS else [self.valid]

    @property
    def exprs(self) -> list[Expr]:
        return [self.valid, self.offset, *self.entries]

    def with_exprs(self, exprs: Sequence[Expr]) -> Placement:
        return self._replace(valid=exprs[0], offset=exprs[1], entries=tuple(exprs[2:]))

    def at(self, coord: Sequence[Extent]) -> Placement:
        """With these values in place of the coordinates."""
        return self.with_exprs(
            substitute(self.exprs, dict(zip(self.coords, map(as_expr, coord), strict=True)))
        )

    def floor_divisions(self, domain: Domain) -> Placement:
        """With `//` and `%` for C's and Triton's divisions, where no element has a negative operand."""
        if not any(expr.op in FLOORED for expr in postorder(self.exprs[1:])):
            return self
        domain, new = domain.assuming(self.masks), dict[Expr, Expr]()
        in_shape = set(postorder(map(as_expr, self.shape)))  # These must still match the coordinates' ranges.
        for expr in postorder(self.exprs[1:]):
            op, args = expr.op, [new[arg] for arg in expr.args]
            if (
                op in FLOORED
                and expr not in in_shape
                and all(domain.proves(at_most(0, plain(arg))) for arg in args)
            ):
                op = FLOORED[op]
            new[expr] = node(op, *args) if args else expr
        return self.with_exprs([self.valid, *(new[expr] for expr in self.exprs[1:])])

    def list_spellings(self, domain: Domain) -> Iterator[Placement]:
        """As it is written, and at symbolic sizes also its normal form, in which a select may be a `min`."""
        yield self
        if not domain.is_static and any(expr.op == "where" for expr in postorder(self.exprs[1:])):
            with contextlib.suppress(ContradictionError, UndefinedError):
                forms = find_normal_forms(self.exprs[1:], [*domain.facts, *self.masks])
                yield self.with_exprs([self.valid, *forms])

    def is_all_padding(self, domain: Domain) -> bool:
        """Whether it is proved that there is no element at any size."""
        facts = [*domain.facts, self.valid]
        return bool(self.masks) and has_no_point(facts, variables([*domain.sizes, *self.coords, *facts]))

    @property
    def address(self) -> Expr:
        return as_expr(weighted_sum([(plain(self.offset), self.unit)]))

    @property
    def extents(self) -> tuple[int, ...]:
        """The shape of a static layout."""
        return cast("tuple[int, ...]", self.shape)

    def offset_at(self, coord: Sequence[Extent]) -> Expr:
        return substitute([self.offset], dict(zip(self.coords, map(as_expr, coord), strict=True)))[0]

    def point(self, coord: Sequence[int]) -> Point:
        return {var.name: index for var, index in zip(self.coords, coord, strict=True)}

    def unravel(self, number: int) -> Point:
        """The coordinate of a static layout that has this row-major number."""
        coord = []
        for extent in self.extents[::-1]:
            number, index = divmod(number, extent)
            coord.append(index)
        return self.point(coord[::-1])

    def prime(self) -> Placement:
        """The same layout over the coordinates c0', c1' and so on, for a question about two points."""
        coords = tuple(variable(f"{var.name}'", var.low, var.high) for var in self.coords)
        return self.at(coords)._replace(coords=coords)

    def at_sizes(self, sizes: Sequence[Var], point: Point) -> Placement:
        """The static layout at sizes and whole tables that meet the facts. Coordinates keep their names."""
        shape = tuple(evaluate_extent(extent, point) for extent in self.shape)
        coords = tuple(
            variable(var.name, const(0), const(extent))
            for var, extent in zip(self.coords, shape, strict=True)
        )
        values: dict[Expr, Expr] = {var: const(point[var.name]) for var in sizes}
        for table in unknown_tables(self.exprs):
            values[table] = known_table(table.name, tuple(point[table.name].values()))
        values.update(zip(self.coords, coords, strict=True))
        return self.with_exprs(substitute(self.exprs, values))._replace(shape=shape, coords=coords)


def place_layouts(
    layouts: Sequence[Layout], assume: Facts, work: int | None
) -> tuple[Domain, list[Placement]]:
    """The layouts over coordinates that no size or fact can be taken for."""
    free = free_variables([var for layout in layouts for var in live_sizes(layout)])
    domain = check_domain(free, layouts, assume, work)
    placements = []
    for layout in layouts:
        apart = offset_formula(layout).apart_from(domain.sizes)
        placements.append(
            Placement(layout.shape, apart.coords, apart.exprs[0], layout._unit, layout.bits, apart.valid)
        )
    return _note_emptiness(domain, placements), [one.floor_divisions(domain) for one in placements]


def place_map(index_map: IndexMap, assume: Facts, work: int | None) -> tuple[Domain, Placement]:
    """An index map as the layout that it gives a row-major source of single bits."""
    formula = formula_of(index_map)
    domain = check_domain(formula.free, [index_map], assume, work)
    apart = formula.apart_from(domain.sizes)
    number = as_expr(weighted_sum(zip(apart.exprs, row_major_strides(index_map.source), strict=True)))
    placement = Placement(apart.shape, apart.coords, number, 1, 1, apart.valid, apart.exprs)
    return _note_emptiness(domain, [placement]), placement.floor_divisions(domain)


def _note_emptiness(domain: Domain, placements: Sequence[Placement]) -> Domain:
    return domain._replace(is_empty=domain.is_empty or any(one.is_all_padding(domain) for one in placements))


def decide_at_sizes(domain: Domain, shape: Shape, ask: Callable[[Point], Verdict]) -> Verdict | None:
    """Put a question at all sizes if they are few. Otherwise put it at some, which can only refute."""
    columns = None if domain.tables else list_points(domain.sizes, domain.facts, domain.sizes, _FEW_SIZES)
    names = [var.name for var in domain.sizes]
    every = [dict(zip(names, map(int, row), strict=True)) for row in zip(*columns or (), strict=True)]
    is_proved = columns is not None
    for sizes in (every if names else [{}]) if is_proved else _sample_sizes(domain, shape):
        verdict = ask(sizes)
        if verdict.witness is not None:
            return Verdict("refuted", sizes | verdict.witness, verdict.method)
        is_proved &= verdict.status == "proved"
    return Verdict("proved", None, "enumeration") if is_proved else None


def _sample_sizes(domain: Domain, shape: Shape) -> Iterator[Point]:
    """Small sizes first. With unknown tables only sizes at which they are short, and all their entries."""
    small = domain.assuming(var <= _SMALL_SIZE for var in domain.sizes)
    if not domain.tables:
        yield from itertools.chain(small.sample_sizes(shape), domain.sample_sizes(shape))
        return
    for point in sample_points(domain.sizes, small.facts, _SAMPLED_CONTENTS, domain.tables):
        lengths = {table.name: evaluate(table.length, point) for table in domain.tables}
        if all(0 < length <= _SHORT_TABLE for length in lengths.values()):
            yield point | {
                name: {k: point[name][k] for k in range(length)} for name, length in lengths.items()
            }
