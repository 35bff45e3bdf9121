"""Whether two elements share a bit: two of one layout, or one of each of two."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...errors import ContradictionError, UndefinedError
from ...expr.extents import Extent, evaluate_extent, exact_quotient, normalize, weighted_sum
from ...expr.functions import eq, logical_and, logical_not, logical_or, ne
from ...expr.gf2 import BitMatrix, count_bits, find_bit_matrix, pack_bits, split_bits
from ...expr.nodes import Expr, as_expr, const, variable
from ...expr.walk import evaluate, postorder
from ...prover.diophantine import Diophantine, LinearTerm, OutOfWork
from ...prover.entries import fill_entries
from ...prover.exhaustive import QUICK_ENUMERATION
from ...prover.problem import Finding, Point, holds, in_range
from ...prover.sampling import sample_points
from ...prover.tables import list_points, tabulate
from ...prover.verdict import Status, Verdict
from ...simplifier.arguments import Facts
from ...simplifier.domain import Domain
from ..layout import Layout
from ..masks import ALWAYS
from .cases import split_cases
from .placement import Placement, place_layouts
from .solving import guess_coordinate, solve_for_coordinates
from .sums import Sum, Sums

_QUICK_SEARCH = 100_000
"""The work that the Diophantine search gets before Z3 has its turn."""
_WORK_PER_PROBED_NODE = 200
_MANY_SIZES = 200
"""Before giving up, the addresses are sorted at so many sampled sizes, if they are few there."""


def decide_overlap(a: Layout, b: Layout, assume: Facts, work: int | None) -> Verdict:
    domain, (first, second) = place_layouts([a, b], assume, work)
    if domain.is_empty:
        return Verdict("refuted", None, "arithmetic")
    return _Pair(first, second.prime(), domain, distinct=False).decide()


def is_injective(layout: Layout, assume: Facts, work: int | None) -> Verdict:
    domain, (placement,) = place_layouts([layout], assume, work)
    return decide_injectivity(placement, domain)


def decide_injectivity(placement: Placement, domain: Domain) -> Verdict:
    if domain.is_empty:
        return Verdict("proved", None, "arithmetic")
    return _Pair(placement, placement.prime(), domain, distinct=True).decide()


class _Pair(NamedTuple):
    """The search for an element of `a` and one of `b` with a bit in common. Every step may return None."""

    a: Placement
    b: Placement
    domain: Domain
    distinct: bool
    """Whether `b` is `a` again, so that the coordinates must differ."""

    def decide(self) -> Verdict:
        """Whether the layout is injective, or else whether the two overlap."""
        if (found := self.collision()) is None:
            return self.domain.unknown()
        status: Status = "proved" if (found.point is None) == self.distinct else "refuted"
        return Verdict(status, found.point, found.method)._shrinking(
            lambda: [*self.domain.facts, self.condition()], self.domain.sizes, self.a.coords + self.b.coords
        )

    def collision(self) -> Finding | None:
        work = self.domain.work
        if not self.domain.is_static:
            few = self.domain.sample_sizes(self.a.shape, self.b.shape)
            many = sample_points(self.domain.sizes, self.domain.facts, _MANY_SIZES if work else 0)
            found = (
                self.by_recovery()
                or self.without_masks()
                or self.at_sampled_sizes(few, lambda pair: pair.collision())
                or self.by_cases()
                or self.by_digits()
                or self.at_every_size(work // 8)
                or self.by_solver()
                or self.at_every_size(work)
                or self.at_sampled_sizes(many, lambda pair: pair.by_table(work // _MANY_SIZES))
            )
        else:
            found = (
                self.by_strides(min(work, _QUICK_SEARCH))
                or self.by_recovery()
                or self.by_table(min(work, QUICK_ENUMERATION))
                or self.by_elimination()
                or self.without_masks()
                or self.by_cases()
                or self.by_probes()
                or self.by_solver()
                or self.by_strides(work)
                or self.by_table(work)
            )
        if found is None or (point := found.point) is None:
            return found
        coords, condition = self.a.coords + self.b.coords, self.condition()
        if self.domain.tables:
            point = fill_entries(point, [*in_range(*coords), *self.domain.facts, condition])
        return Finding(self.domain.check_witness(point, coords, condition, found.method), found.method)

    def condition(self) -> Expr:
        a, b = self.a, self.b
        if a.entries:
            touch = logical_and(*map(eq, a.entries, b.entries))
        elif a.unit == b.unit == a.bits == b.bits:
            touch = eq(a.offset, b.offset)
        else:
            touch = logical_and(a.address < b.address + b.bits, b.address < a.address + a.bits)
        apart = [logical_or(0, *map(ne, a.coords, b.coords))] if self.distinct else []
        return logical_and(*self.masks, *apart, touch)

    @property
    def masks(self) -> list[Expr]:
        return self.a.masks + self.b.masks

    def without_masks(self) -> Finding | None:
        """What has no collision at any coordinate has none among its elements."""
        if not self.masks:
            return None
        whole = self._replace(a=self.a._replace(valid=ALWAYS), b=self.b._replace(valid=ALWAYS))
        found = whole.by_strides(min(self.domain.work, _QUICK_SEARCH)) if self.domain.is_static else None
        found = found or whole.by_recovery()
        return found if found is not None and found.point is None else None

    def by_cases(self) -> Finding | None:
        """Each part of a join against each other, and against itself."""
        first = split_cases(self.a)
        second = [case.prime() for case in first] if self.distinct else split_cases(self.b)
        if len(first) == len(second) == 1:
            return None
        pairs = [(i, j) for i in range(len(first)) for j in range(i * self.distinct, len(second))]
        domain = self.domain._replace(work=self.domain.work // max(1, min(len(pairs), 8)))
        found: Finding | None = Finding(None, "arithmetic")
        for i, j in pairs:
            found = _Pair(first[i], second[j], domain, self.distinct and i == j).collision()
            if found is None or found.point is not None:
                break
        return found

    def by_elimination(self) -> Finding | None:
        """Offsets that are XORs of the coordinates' bits give linear equations over GF(2)."""
        a, b = self.a, self.b
        if not a.unit == b.unit == a.bits == b.bits:
            return None
        if self.distinct:
            # Adding a number or multiplying by one changes no collision, and would hide the XORs.
            terms = Sums([a.offset], a.coords, self.domain).of[a.offset].terms
            common = math.gcd(*[weight if isinstance(weight, int) else 1 for _, weight in terms])
            bare = as_expr(weighted_sum((atom, weight // common) for atom, weight in terms))
            packed = pack_bits(a.entries, [*map(count_bits, a.entries)]) if a.entries else a.offset
            matrix = find_bit_matrix(packed, a.coords) or find_bit_matrix(bare, a.coords)
            if matrix is None:
                return None
            # The lowest bit of a step is set in one coordinate and the others in the other, or all in one.
            ends = [(part, step ^ part) for step in matrix.find_kernel() for part in (0, step & -step)]
        else:
            first, second = (find_bit_matrix(one.offset, one.coords) for one in (a, b))
            if first is None or second is None:
                return None
            both = BitMatrix(second.columns + first.columns, first.constant).solve(second.constant)
            ends = [] if both is None else [divmod(both, 1 << len(second.columns))]
        if not ends:
            return Finding(None, "elimination")
        conditions = [*in_range(*a.coords, *b.coords), self.condition()]
        points = (a.point(split_bits(x, a.coords)) | b.point(split_bits(y, b.coords)) for x, y in ends)
        return next((Finding(point, "elimination") for point in points if holds(conditions, point)), None)

    def by_solver(self) -> Finding | None:
        verdict = self.domain.decide(logical_not(self.condition()), self.a.coords + self.b.coords)
        return None if verdict.status == "unknown" else Finding(verdict._point, verdict.method)

    def by_strides(self, work: int) -> Finding | None:
        """Exact for linear offsets. Otherwise each atom is taken to range freely, which can only rule out."""
        a, b = self.a, self.b
        sums = Sums([a.offset, b.offset], a.coords + b.coords, self.domain, self.masks)
        if sums.is_void:
            return Finding(None, "arithmetic")
        is_exact = sums.is_linear and sums.is_box
        first, second = sums.of[a.offset], sums.of[b.offset]
        terms = _terms(sums, first, a.unit), _terms(sums, second, -b.unit)
        if terms[0] is None or terms[1] is None:
            return None
        if not (isinstance(first.start, int) and isinstance(second.start, int)):
            return None
        grain = math.gcd(a.unit, b.unit)  # The slack is a's address less b's, in a range where they touch.
        slack = LinearTerm(-grain, -((a.bits - 1) // grain), (b.bits - 1) // grain)
        search = Diophantine(work)
        try:
            if self.distinct:
                return self.linear_collision(sums, slack, search) if is_exact else None
            values = search.solve([*terms[0], *terms[1], slack], second.start * b.unit - first.start * a.unit)
        except OutOfWork:
            return None
        if values is None:
            return Finding(None, "arithmetic")
        chosen = dict(zip([atom for atom, _ in first.terms + second.terms], values, strict=False))
        point = {
            var.name: chosen.get(var, evaluate_extent(sums.range_of(var)[0], {}))
            for var in a.coords + b.coords
        }
        return Finding(point, "arithmetic") if is_exact else None

    def linear_collision(self, sums: Sums, slack: LinearTerm, search: Diophantine) -> Finding:
        """Look for the step between two coordinates. Its first non-zero entry may be taken to be positive."""
        a = self.a
        weights = dict(sums.of[a.offset].terms)
        axes = {
            var: LinearTerm(
                *(evaluate_extent(part, {}) for part in (weights.get(var, 0) * a.unit, *sums.range_of(var)))
            )
            for var in a.coords
        }
        order = sorted(axes, key=lambda var: -abs(axes[var].weight))
        moves = [
            LinearTerm(weight, low - high, high - low) for weight, low, high in map(axes.__getitem__, order)
        ]
        for first in reversed(range(len(order))):
            step = search.solve([moves[first]._replace(low=1), *moves[first + 1 :], slack], 0)
            if step is not None:
                by_axis = dict(zip(order[first:], step, strict=False))
                ends = [
                    [axes[var].low + max(sign * by_axis.get(var, 0), 0) for var in a.coords]
                    for sign in (-1, 1)
                ]
                return Finding(a.point(ends[0]) | self.b.point(ends[1]), "arithmetic")
        return Finding(None, "arithmetic")

    def by_recovery(self) -> Finding | None:
        """A layout is injective if the address of any of an element's bits gives its coordinate back."""
        if not self.distinct:
            return None
        for a in self.a.list_spellings(self.domain):
            roots, coords = a.entries or (a.offset,), a.coords
            if a.unit != a.bits and not self.domain.assuming(a.masks).proves(eq(a.offset % a.bits, 0)):
                coords += (variable("bit'", const(0), const(a.bits)),)
                roots = (a.offset + coords[-1],)
            sums = Sums(roots, coords, self.domain, a.masks)
            equations = [(sums.of[root], variable(f"offset{k}'", None, None)) for k, root in enumerate(roots)]
            if sums.is_void or solve_for_coordinates(sums, equations, a.coords, "proof") is not None:
                return Finding(None, "inversion")
        return None

    def by_probes(self) -> Finding | None:
        """Undo one layout at a few addresses of the other, guessing the digits that it has dropped."""
        condition = self.condition()
        if self.domain.work < _WORK_PER_PROBED_NODE * len(postorder([condition])):
            return None
        for a, b in ((self.a, self.b), (self.b, self.a))[: 2 - self.distinct]:
            sums = Sums([b.offset], b.coords, self.domain, b.masks)
            for sixths, filler in itertools.product((0, 6, 3), (0, 1)):
                point = a.point([(extent - 1) * sixths // 6 for extent in a.extents])
                with contextlib.suppress(UndefinedError):
                    offset = evaluate(a.address, point) // b.unit
                    coord = [
                        evaluate_extent(i, {})
                        for i in guess_coordinate(sums, sums.of[b.offset], offset, b.coords, filler)
                    ]
                    point |= b.point([index % extent for index, extent in zip(coord, b.extents, strict=True)])
                    if holds([condition], point):
                        return Finding(
                            {var.name: point[var.name] for var in self.a.coords + self.b.coords}, "sampling"
                        )
        return None

    def by_table(self, work: int) -> Finding | None:
        a, b = self.a, self.b
        first = tabulate(a.address, a.coords, a.extents, work, a.valid)
        second = (
            first
            if self.distinct or first is None
            else tabulate(b.address, b.coords, b.extents, work, b.valid)
        )
        if first is None or second is None:
            return None
        import numpy as np

        if max(a.bits, b.bits).bit_length() > 60:
            first = first[0].astype(object), first[1]
        # For each element of a, the first element of b that can reach it.
        starts = first[0]
        nearest = (
            np.arange(1, len(starts) + 1) if self.distinct else second[0].searchsorted(starts - b.bits + 1)
        )
        (places,) = np.nonzero(nearest < len(second[0]))
        hits = places[second[0][nearest[places]] < starts[places] + a.bits]
        if not len(hits):
            return Finding(None, "enumeration")
        numbers = int(first[1][hits[0]]), int(second[1][nearest[hits[0]]])
        return Finding(a.unravel(numbers[0]) | b.unravel(numbers[1]), "enumeration")

    def at_every_size(self, work: int) -> Finding | None:
        """Sort the addresses of all sizes at once, if the sizes are bounded."""
        if not self.distinct:
            return None
        a, sizes = self.a, self.domain.sizes
        names = [*sizes, *a.coords]
        columns = list_points(names, [*self.domain.facts, *a.masks], [*names, a.address], work)
        if columns is None:
            return None
        import numpy as np

        order = np.lexsort([columns[-1], *columns[: len(sizes)][::-1]])
        touch = np.diff(columns[-1][order]) < a.bits
        for column in columns[: len(sizes)]:
            touch &= np.diff(column[order]) == 0
        if not touch.any():
            return Finding(None, "enumeration")
        first, second = ([int(column[order[touch.argmax() + k]]) for column in columns[:-1]] for k in (0, 1))
        point = {var.name: value for var, value in zip(names, first, strict=True)}
        return Finding(point | self.b.point(second[len(sizes) :]), "enumeration")

    def at_sampled_sizes(
        self, points: Iterable[Point], search: Callable[["_Pair"], Finding | None]
    ) -> Finding | None:
        sizes = self.domain.sizes
        for point in () if self.domain.tables else points:
            with contextlib.suppress(UndefinedError):
                a, b = self.a.at_sizes(sizes, point), self.b.at_sizes(sizes, point)
                found = search(_Pair(a, b, self.domain.at_one_size(), self.distinct))
                if found is not None and found.point is not None:
                    return Finding(point | found.point, "sampling")
        return None

    def by_digits(self) -> Finding | None:
        """Equal addresses have equal quotients and remainders by a symbolic stride.

        The e-graph reduces these to rows and columns, which leaves Z3 no product of variables.
        """
        if self.distinct or self.a.entries:
            return None
        a, b, domain = self.a, self.b, self.domain.assuming(self.masks)
        coords, sides = a.coords + b.coords, [a.offset, b.offset]
        if not a.unit == b.unit == a.bits == b.bits:
            within = [variable(name, const(0), const(one.bits)) for name, one in (("bit'", a), ("bit''", b))]
            coords, sides = (*coords, *within), [a.address + within[0], b.address + within[1]]
        sums = Sums(sides, coords, self.domain)
        weights = [weight for side in sides for _, weight in sums.of[side].terms if isinstance(weight, Expr)]
        agreements = []
        for radix in dict.fromkeys(_radices(weights, sums)):
            digits = [digit for side in sides for digit in divmod(side, radix)]
            try:
                simpler = domain.simplify(digits).exprs
            except (ContradictionError, UndefinedError):
                return None
            agreements += [eq(simpler[0], simpler[2]), eq(simpler[1], simpler[3])]
        if agreements and domain._replace(work=domain.work * 8).proves(logical_not(logical_and(*agreements))):
            return Finding(None, "e-graph")
        return None


def _radices(weights: Sequence[Expr], sums: Sums) -> Iterator[Extent]:
    """The positive symbolic strides, and what they were before a slice's small step multiplied them."""
    for weight in weights:
        size = weight if sums.at_most(1, weight) else normalize(-weight)
        if sums.at_most(1, size):
            yield size
            yield from (part for step in (2, 3, 4) if (part := exact_quotient(size, step)) is not None)


def _terms(sums: Sums, total: Sum, scale: int) -> list[LinearTerm] | None:
    terms = []
    for atom, weight in total.terms:
        low, high = sums.ranges[atom] or (as_expr(0), as_expr(0))
        if not (isinstance(weight, int) and isinstance(low, int) and isinstance(high, int)):
            return None
        terms.append(LinearTerm(weight * scale, low, high))
    return terms
