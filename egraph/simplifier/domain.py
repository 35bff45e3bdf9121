"""What a question ranges over, and the work that answering it may take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn

from ..errors import InternalError, Undecided
from ..expr.extents import Extent, is_literal
from ..expr.nodes import Expr, Table, Var, brief
from ..expr.walk import variables
from ..prover.problem import Point, holds, in_range
from ..prover.sampling import sample_points
from ..prover.satisfiability import has_no_point
from ..prover.verdict import Verdict
from . import arithmetic
from .claims import Claim, advise_narrowing, nonempty
from .deciding import DEFAULT_WORK, decide
from .outcome import Options, Outcome, Report

_SAMPLED_SIZES = 8


class Domain(NamedTuple):
    """Variables, facts about them, and limits on work. It decides, proves, simplifies and samples."""

    sizes: Sequence[Var] = ()
    """The variables that a witness names, other than coordinates."""
    facts: Sequence[Expr] = ()
    work: int = DEFAULT_WORK
    is_empty: bool = False
    """Whether the question is about a shape that is empty wherever the user's facts hold."""
    options: Options = Options()
    reports: list[Report] | None = None
    """If this is a list, each simplification adds its report."""
    tables: Sequence[Table] = ()
    """Those whose entries are unknown, in a question about a layout or an index map."""

    @property
    def is_static(self) -> bool:
        """Whether only the coordinates vary."""
        return not (self.sizes or self.tables)

    def assuming(self, facts: Iterable[Expr]) -> Domain:
        return self._replace(facts=(*self.facts, *facts))

    def simplify(self, roots: Sequence[Expr], options: Options | None = None) -> Outcome:
        outcome = arithmetic.simplify(roots, self.facts, options or self.options)
        if self.reports is not None:
            self.reports.append(outcome.report)
        return outcome

    def decide(self, claim: Expr, coords: Sequence[Expr] = ()) -> Verdict:
        """A witness names every size and every one of `coords`, or the entries of tables that one reads."""
        return decide(claim, self.facts, work=self.work, over=[*self.sizes, *coords])

    def proves(self, claim: Claim) -> bool:
        """Whether a claim about the sizes is proved with a small share of the work."""
        if isinstance(claim, bool):
            return claim
        return decide(claim, self.facts, work=self.work // 32).status == "proved"

    def sample_sizes(self, *shapes: Sequence[Extent]) -> Iterator[Point]:
        """A few different sizes, first the least at which no symbolic axis is a unit axis."""
        long_axes = [extent > 1 for shape in shapes for extent in shape if isinstance(extent, Expr)]
        seen: list[Point] = []
        for facts in ([*self.facts, *long_axes], self.facts):
            for point in sample_points(self.sizes, facts, _SAMPLED_SIZES // 2):
                if point not in seen:
                    seen.append(point)
                    yield point

    def at_one_size(self) -> Domain:
        return Domain(work=self.work // _SAMPLED_SIZES)

    def check_witness(self, point: Point, coords: Sequence[Var], condition: Expr, method: str) -> Point:
        """The witness, once evaluation shows that it is in the domain and meets the condition."""
        if not holds([*in_range(*self.sizes, *coords), *self.facts, condition], point):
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
            f"allow more work, or {advise_narrowing(self.sizes)}"
        )


def is_always_empty(shape: Sequence[Extent], facts: Sequence[Expr] = ()) -> bool:
    """Whether it is proved that the shape has no coordinate at any size that the facts allow."""
    if any(is_literal(extent, 0) for extent in shape):
        return True
    filled = nonempty(shape)
    return bool(filled) and has_no_point([*facts, *filled], variables([*facts, *filled]))
