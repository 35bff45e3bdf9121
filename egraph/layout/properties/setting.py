"""What the questions share: the facts and the work limit, and a layout as an offset over coordinates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn, cast

from ...errors import InternalError, Undecided
from ...expr.extents import Extent, plain, weighted_sum
from ...expr.nodes import Expr, Var, as_expr, brief, const, variable
from ...expr.walk import evaluate, substitute
from ...prover.problem import Point, holds, in_range
from ...prover.sampling import sample_points
from ...prover.verdict import Verdict
from ...simplifier.arguments import Facts
from ...simplifier.claims import Claim, nonempty
from ...simplifier.conditions import facts_about, is_always_empty
from ...simplifier.deciding import check_work, decide
from ..index_map import IndexMap
from ..layout import Layout, live_sizes, offset_formula
from ..shapes import Shape, free_variables

_SAMPLED_SIZES = 8


class Setting(NamedTuple):
    """The sizes that a question ranges over. The facts leave out those at which a shape is empty."""

    sizes: Sequence[Var]
    facts: Sequence[Expr]
    work: int
    is_empty: bool = False
    """Whether that leaves no size: a shape is empty wherever the user's facts hold."""

    def decide(self, claim: Expr, coords: Sequence[Var] = ()) -> Verdict:
        """A witness names every size and every one of `coords`."""
        return decide(claim, self.facts, work=self.work, over=[*self.sizes, *coords])

    def proves(self, claim: Claim) -> bool:
        """Whether a claim about the sizes is proved with a small share of the work."""
        if isinstance(claim, bool):
            return claim
        return decide(claim, self.facts, work=self.work // 32).status == "proved"

    def sampled(self, *shapes: Shape) -> Iterator[Point]:
        """A few different sizes, first the least at which no symbolic axis is a unit axis."""
        long_axes = [extent > 1 for shape in shapes for extent in shape if isinstance(extent, Expr)]
        seen: list[Point] = []
        for facts in ([*self.facts, *long_axes], self.facts):
            for point in sample_points(self.sizes, facts, _SAMPLED_SIZES // 2):
                if point not in seen:
                    seen.append(point)
                    yield point

    def at_one_size(self) -> Setting:
        return Setting((), (), self.work // _SAMPLED_SIZES)

    def checked(self, point: Point, coords: Sequence[Var], condition: Expr, method: str) -> Point:
        """The witness, once evaluation shows that it is in the domain and meets the condition."""
        ranges = [part for var in (*self.sizes, *coords) for part in in_range(var)]
        if not holds([*ranges, *self.facts, condition], point):
            raise InternalError(
                f"{method} gave {brief(point)}, at which `{brief(condition)}` does not hold: "
                "this is a fault in restride"
            )
        return point

    def unknown(self) -> Verdict:
        return Verdict("unknown", None, f"no answer within work={self.work}")

    def give_up(self, what: str, value: object) -> NoReturn:
        raise Undecided(
            f"cannot find {what} of {brief(value, 200)} within work={self.work}: "
            "allow more work, or bound the sizes with max="
        )


def setting_for(
    free: Sequence[Var], subjects: Sequence[Layout | IndexMap], assume: Facts, work: int | None
) -> Setting:
    """Check `assume=` and `work=`. Facts say nothing about a value that has no sizes."""
    limit = check_work(work)
    facts = facts_about(assume, free, *subjects)
    extents = tuple(extent for subject in subjects for extent in subject.shape)
    is_empty = is_always_empty(extents, facts)
    if not free:
        return Setting((), (), limit, is_empty)
    facts += nonempty(extents)
    return Setting(free_variables([*free, *facts]), facts, limit, is_empty)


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
        shape = tuple(evaluate(as_expr(extent), point) for extent in self.shape)
        coords = tuple(
            variable(var.name, const(0), const(extent))
            for var, extent in zip(self.coords, shape, strict=True)
        )
        values: dict[Expr, Expr] = {var: const(point[var.name]) for var in sizes}
        values.update(zip(self.coords, coords, strict=True))
        return self._replace(shape=shape, coords=coords, offset=substitute([self.offset], values)[0])


def place_layouts(
    layouts: Sequence[Layout], assume: Facts, work: int | None
) -> tuple[Setting, list[Placement]]:
    """The layouts over coordinates that no size or fact can be taken for."""
    free = free_variables([var for layout in layouts for var in live_sizes(layout)])
    setting = setting_for(free, layouts, assume, work)
    placements = []
    for layout in layouts:
        apart = offset_formula(layout).apart_from(setting.sizes)
        unit = 1 if layout.form == "bit_offset" else layout.bits
        placements.append(Placement(layout.shape, apart.coords, apart.exprs[0], unit, layout.bits))
    return setting, placements
