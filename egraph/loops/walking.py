"""Running two loop nests side by side, and saying what differs at a witness."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import LimitError, UndefinedError
from ..expr.nodes import Expr, Var
from ..expr.walk import describe_point, evaluate, postorder
from ..layout.equivalence import value_at
from ..layout.masks import ALWAYS
from ..prover.problem import Point, holds
from ..prover.sampling import sample_points
from ..prover.verdict import Verdict
from ..simplifier.domain import Domain
from .nest import LoopNest, parts_of_nest, range_of

SAMPLED_SIZES = 24
_NEAR_SIZES = 12


class Comparison(NamedTuple):
    verdict: Verdict
    reason: str = ""
    """What differs, in a refutation."""
    details: Sequence[str] = ()
    """Lines that show the witness, and what each side gives there."""


class TwoNests(NamedTuple):
    nests: tuple[LoopNest, LoopNest]
    given: tuple[list[Expr], list[Expr]]
    """The facts of `assume=` that hold at visits, over the loops of each nest."""
    where_defined: bool

    @property
    def firsts(self) -> list[Var]:
        """The first loops, whose values count too if both nests stand for the same ones."""
        a, b = self.nests
        return list(a.original) if set(a.original) == set(b.original) else []

    def list_outputs(self, nest: LoopNest) -> list[Expr]:
        """Each first loop and then each index, after its mask."""
        pairs = [(ALWAYS, nest.original[first]) for first in self.firsts]
        pairs += [(nest.valid.get(name, ALWAYS), nest.indices[name]) for name in self.nests[0].indices]
        return [part for pair in pairs for part in pair]

    def refute_at(self, sizes: Point, visits: Sequence[Point], method: str) -> Comparison | None:
        """What differs between a visit of each nest, if anything does."""
        points = [sizes | visit for visit in visits]
        a, b = (self._read_visit(nest, point) for nest, point in zip(self.nests, points, strict=True))
        skipped = {name for name in a if self.where_defined and "undefined" in a[name] + b[name]}
        if (name := next((name for name in a if a[name] != b[name] and name not in skipped), None)) is None:
            return None
        reason = f"the values of {name} differ"
        if name not in self.nests[0].indices:
            reason = "the points come in another order"
        elif "is padding" in (a[name], b[name]):
            reason = f"the masks of {name} differ"
        lines = _describe_sizes(sizes)
        for side, visit, read in zip("ab", visits, (a, b), strict=True):
            lines.append(
                f"{side} is at {describe_point(visit) or 'its one visit'}, where {name} {read[name]}"
            )
        primed = {k + "'" * (visits[0].get(k, v) != v): v for k, v in visits[1].items()}
        return Comparison(Verdict("refuted", _as_plain(sizes) | visits[0] | primed, method), reason, lines)

    def _read_visit(self, nest: LoopNest, point: Point) -> dict[str, str]:
        def read(mask: Expr, value: Expr) -> str:
            if (is_valid := value_at(mask, point)) != 1:
                return "is padding" if is_valid == 0 else "has an undefined mask"
            return "is undefined" if (found := value_at(value, point)) is None else f"is {found}"

        names = [*(f"the loop {first.name}" for first in self.firsts), *self.nests[0].indices]
        outputs = self.list_outputs(nest)
        return dict(zip(names, map(read, outputs[::2], outputs[1::2]), strict=True))

    def walk(self, domain: Domain, count: int, work: int) -> Comparison | None:
        """Run both nests side by side at some small sizes. Without sizes that is a proof too."""
        parts = [part for nest in self.nests for part in parts_of_nest(nest)]
        points = _sample_small_sizes(domain)
        for sizes in points[:count]:
            steps = work // (min(count, len(points)) * (1 + len(postorder(parts))))
            with contextlib.suppress(UndefinedError, LimitError):
                walks = [_walk(nest.loops, sizes, steps) for nest in self.nests]
                for done, visits in enumerate(itertools.zip_longest(*walks)):
                    if None in visits:
                        counts = [
                            done if at is None else _count_on(walk, done + 1)
                            for at, walk in zip(visits, walks, strict=True)
                        ]
                        return refute_counts(sizes, counts)
                    if self._is_assumed(sizes, visits) and (
                        found := self.refute_at(sizes, visits, "enumeration")
                    ):
                        return found
                if domain.is_static:
                    return Comparison(Verdict("proved", None, "enumeration"))
        return None

    def _is_assumed(self, sizes: Point, visits: Sequence[Point]) -> bool:
        points = [sizes | visit for visit in visits]
        return all(map(holds, self.given, points)) and any(map(holds, (n.facts for n in self.nests), points))


def _sample_small_sizes(domain: Domain) -> list[Point]:
    """Different points, the nearest to the origin first."""
    points = list(sample_points(domain.sizes, domain.facts, SAMPLED_SIZES, domain.tables))
    if points:
        least = points[0]
        near = [size <= least[size.name] + size.multiple_of for size in domain.sizes]
        points += sample_points(domain.sizes, [*domain.facts, *near], _NEAR_SIZES, domain.tables)
    # A table's entries are drawn as they are read, so two draws at one size differ.
    draws = itertools.cycle((0, 1) if domain.tables else (0,))
    distinct = {(*(point[size.name] for size in domain.sizes), next(draws)): point for point in points}
    return [distinct[key] for key in sorted(distinct, key=lambda key: sum(map(abs, key)))]


def _walk(loops: Sequence[Var], sizes: Point, steps: int) -> Iterator[Point]:
    """The visits in order. A turn of any loop is a step."""
    budget = itertools.count(steps, -1)

    def enter(point: Point) -> Iterator[Point]:
        if next(budget) < 0:
            raise LimitError("the loops run too long")
        if len(point) == len(loops):
            yield point
            return
        loop = loops[len(point)]
        for value in range(*(evaluate(end, sizes | point) for end in range_of(loop))):
            yield from enter(point | {loop.name: value})

    return enter({})


def _count_on(walk: Iterator[Point], done: int) -> int | str:
    try:
        for _ in walk:
            done += 1
    except (UndefinedError, LimitError):
        return f"at least {done}"
    return done


def _as_plain(point: Point) -> Point:
    return {name: dict(value) if isinstance(value, Mapping) else value for name, value in point.items()}


def _describe_sizes(sizes: Point) -> list[str]:
    return [f"with {text}"] if (text := describe_point(sizes)) else []


def refute_counts(sizes: Point, counts: Sequence[int | str | None]) -> Comparison:
    lines = [
        f"{side} has a loop with an undefined end" if count is None else f"{side} makes {count} visit(s)"
        for side, count in zip("ab", counts, strict=True)
    ]
    verdict = Verdict("refuted", _as_plain(sizes), "visits")
    return Comparison(verdict, "the numbers of visits differ", [*_describe_sizes(sizes), *lines])
