"""The first bit that a layout touches, and the one after its last."""

import contextlib
from collections.abc import Iterator, Sequence

from ...errors import ContradictionError, UndefinedError
from ...expr.definedness import definedness
from ...expr.extents import Extent, normalize, plain, product
from ...expr.functions import logical_and, maximum, minimum
from ...expr.nodes import Expr, brief, const
from ...expr.walk import evaluate
from ...prover.exhaustive import QUICK_ENUMERATION
from ...prover.tables import tabulate
from ...simplifier import arithmetic
from ...simplifier.arguments import Facts
from ...simplifier.claims import all_of, equal, simplify_extent, within
from ...simplifier.domain import Domain
from ..layout import Layout
from .collisions import decide_injectivity
from .placement import Placement, place_layouts
from .solving import guess_coordinate
from .sums import Range, Sums


def find_span(layout: Layout, assume: Facts, work: int | None) -> tuple[Extent, Extent]:
    domain, (placement,) = place_layouts([layout], assume, work)
    try:
        if domain.is_empty:
            return 0, 0
        ends = _extremes(placement, domain)
        if ends is None:
            domain.give_up("the exact span", layout)
        first, last = (normalize(end * placement.unit) for end in ends)
        return simplify_extent(first, domain.facts), simplify_extent(
            normalize(last + layout.bits), domain.facts
        )
    except ContradictionError:  # The layout is empty at every size.
        return 0, 0


def _extremes(placement: Placement, domain: Domain) -> Range | None:
    sums = Sums([placement.offset], placement.coords, domain)
    total = sums.of[placement.offset]
    ends = sums.range(total)
    if sums.is_linear:  # Both ends are at corners.
        if ends is not None:
            return ends
        reaches = [weight * (sums.ranges[var] or (0, 0))[1] for var, weight in total.terms]
        least, most = (sum(plain(side(reach, 0)) for reach in reaches) for side in (minimum, maximum))
        return total.start + least, total.start + most
    if domain.sizes:
        return next((ends for ends in _bounds(placement, sums) if _are_reached(ends, placement, sums)), None)
    if table := tabulate(
        placement.offset, placement.coords, placement.extents, min(domain.work, QUICK_ENUMERATION)
    ):
        if not len(table[0]):
            raise UndefinedError(
                f"no coordinate has an address: `{brief(placement.offset)}` is never defined"
            )
        return int(table[0][0]), int(table[0][-1])
    if ends is None or not (isinstance(ends[0], int) and isinstance(ends[1], int)):
        return None
    if _are_reached(ends, placement, sums):
        return ends
    if table := tabulate(placement.offset, placement.coords, placement.extents, domain.work):
        return (int(table[0][0]), int(table[0][-1])) if len(table[0]) else None
    low = _greatest(-placement.offset, -ends[1], -ends[0], domain)
    high = _greatest(placement.offset, ends[0], ends[1], domain)
    return None if low is None or high is None else (-low, high)


def _bounds(placement: Placement, sums: Sums) -> Iterator[Range]:
    """Proved bounds of a symbolic offset, which may not be tight."""
    offset = placement.offset
    if (ends := sums.range(sums.of[offset])) is not None:
        yield ends
    low, high = arithmetic.find_bounds(offset, sums.domain.facts)
    if low is not None and high is not None:
        yield low, high
    first, last = (plain(placement.offset_at(corner)) for corner in _corners(placement))
    for low, high in ((first, last), (last, first)):
        if sums.domain.proves(logical_and(offset >= low, offset <= high)):
            yield low, high


def _corners(placement: Placement) -> list[Sequence[Extent]]:
    return [[0] * len(placement.shape), [normalize(extent - 1) for extent in placement.shape]]


def _are_reached(ends: Range, placement: Placement, sums: Sums) -> bool:
    """Whether a coordinate lies at each bound, at every size."""
    domain, total = sums.domain, sums.of[placement.offset]

    def lies_at(coord: Sequence[Extent], end: Extent) -> bool:
        with contextlib.suppress(UndefinedError):
            there = all_of(
                *map(within, coord, placement.shape), equal(plain(placement.offset_at(coord)), end)
            )
            return domain.proves(there if isinstance(there, bool) else logical_and(definedness(there), there))
        return False

    # As many different offsets as the bounds have room for take every value between them.
    if (
        equal(ends[1] - ends[0] + 1, product(placement.shape)) is True
        and definedness(placement.offset) is const(1)
        and decide_injectivity(placement, domain._replace(work=domain.work // 8)).status == "proved"
    ):
        return True
    return all(
        any(lies_at(corner, end) for corner in _corners(placement))
        or lies_at(guess_coordinate(sums, total, end, placement.coords, 0), end)
        for end in ends
    )


def _greatest(value: Expr, low: int, high: int, domain: Domain) -> int | None:
    """The greatest value of a static expression that lies within these bounds, by bisection."""
    seen, aim = None, high
    while seen is None or seen < high:
        verdict = domain.decide(value < aim)
        if verdict.status == "unknown" or (verdict and aim <= low):
            return None
        if verdict._point is None:
            high = aim - 1
        else:
            low = seen = evaluate(value, verdict._point)
        aim = low if seen is None else (low + high + 1) // 2
    return seen
