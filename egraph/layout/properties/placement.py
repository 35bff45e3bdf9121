"""What the questions about layouts start from: their domain, and each as an offset over coordinates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from ...expr.extents import Extent, evaluate_extent, plain, weighted_sum
from ...expr.nodes import Expr, Var, as_expr, const, variable
from ...expr.walk import substitute
from ...prover.problem import Point
from ...simplifier.arguments import Facts
from ...simplifier.claims import nonempty
from ...simplifier.deciding import check_work
from ...simplifier.domain import Domain, is_always_empty
from ..index_map import IndexMap
from ..layout import Layout, live_sizes, offset_formula
from ..shapes import Shape, free_variables
from ..values import facts_about


def check_domain(
    free: Sequence[Var], subjects: Sequence[Layout | IndexMap], assume: Facts, work: int | None
) -> Domain:
    """Check `assume=` and `work=`. Facts say nothing about a value that has no sizes."""
    limit = check_work(work)
    facts = facts_about(assume, free, *subjects)
    extents = tuple(extent for subject in subjects for extent in subject.shape)
    is_empty = is_always_empty(extents, facts)
    if not free:
        return Domain((), (), limit, is_empty)
    facts += nonempty(extents)
    return Domain(free_variables([*free, *facts]), facts, limit, is_empty)


class Placement(NamedTuple):
    """A layout as one expression. An element starts at the bit `offset * unit`."""

    shape: Shape
    coords: tuple[Var, ...]
    offset: Expr
    unit: int
    bits: int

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
        return self._replace(coords=coords, offset=self.offset_at(coords))

    def at_sizes(self, sizes: Sequence[Var], point: Mapping[str, int]) -> Placement:
        """The static layout at sizes that satisfy the facts. Its coordinates keep their names."""
        shape = tuple(evaluate_extent(extent, point) for extent in self.shape)
        coords = tuple(
            variable(var.name, const(0), const(extent))
            for var, extent in zip(self.coords, shape, strict=True)
        )
        values: dict[Expr, Expr] = {var: const(point[var.name]) for var in sizes}
        values.update(zip(self.coords, coords, strict=True))
        return self._replace(shape=shape, coords=coords, offset=substitute([self.offset], values)[0])


def place_layouts(
    layouts: Sequence[Layout], assume: Facts, work: int | None
) -> tuple[Domain, list[Placement]]:
    """The layouts over coordinates that no size or fact can be taken for."""
    free = free_variables([var for layout in layouts for var in live_sizes(layout)])
    domain = check_domain(free, layouts, assume, work)
    placements = []
    for layout in layouts:
        apart = offset_formula(layout).apart_from(domain.sizes)
        placements.append(Placement(layout.shape, apart.coords, apart.exprs[0], layout._unit, layout.bits))
    return domain, placements
