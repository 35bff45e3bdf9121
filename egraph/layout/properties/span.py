"""The first bit that a layout touches, and the one after its last."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...errors import ContradictionError, Undecided, UndefinedError
from ...expr.definedness import definedness
from ...expr.extents import Extent, normalize, plain, product
from ...expr.functions import logical_and, maximum, minimum
from ...expr.nodes import Expr, as_expr, brief
from ...expr.walk import evaluate
from ...prover.exhaustive import QUICK_ENUMERATION
from ...prover.tables import tabulate
from ...simplifier import arithmetic
from ...simplifier.arguments import Facts
from ...simplifier.claims import all_of, equal, simplify_extent, within
from ...simplifier.domain import Domain
from ..layout import Layout
from ..masks import ALWAYS, NEVER, choose, intersect
from .cases import split_cases
from .collisions import decide_injectivity
from .digits import find_digit_extremes
from .placement import Placement, place_layouts
from .solving import guess_coordinate
from .sums import Range, Sums


class Extremes(NamedTuple):
    low: Extent
    high: Extent
    exist: Expr = ALWAYS
    """The condition on the sizes under which there are elements."""


def find_span(layout: Layout, assume: Facts, work: int | None) -> tuple[Extent, Extent]:
    domain, (placement,) = place_layouts([layout], assume, work)
    try:
        if domain.is_empty:
            return 0, 0
        ends = find_extremes(placement, domain)
        if ends is None and domain.tables:
            names = ", ".join(table.name for table in domain.tables)
            raise Undecided(
                f"no one span of {brief(layout, 200)} was found for every content of {names}: "
                "give the entries, or ask rs.bounds about its bit_offset(coords)"
            )
        if ends is None:
            domain.give_up("the exact span", layout)
        if ends.exist is NEVER:
            if not placement.masks:
                raise UndefinedError(
                    f"no coordinate has an address: `{brief(placement.offset)}` is never defined"
                )
            return 0, 0
        first, last = (normalize(end * placement.unit) for end in ends[:2])
        domain = domain.assuming([] if ends.exist is ALWAYS else [ends.exist])
        return simplify_extent(first, domain.facts), simplify_extent(
            normalize(last + layout.bits), domain.facts
        )
    except ContradictionError:  # The layout is empty at every size.
        return 0, 0


def find_extremes(placement: Placement, domain: Domain) -> Extremes | None:
    """The least and the greatest offset of an element."""
    sums = Sums([placement.offset], placement.coords, domain, placement.masks)
    if sums.is_void:
        return Extremes(0, 0, NEVER)
    total, exist = sums.of[placement.offset], intersect(sums.room)
    ends = sums.range(total)
    if sums.is_linear and sums.is_box:  # Both ends are at corners.
        if ends is not None:
            return Extremes(*ends, exist)
        corners = [[weight * end for end in sums.ranges[var] or (0, 0)] for var, weight in total.terms]
        least, most = (sum(plain(side(*pair[::-1])) for pair in corners) for side in (minimum, maximum))
        return Extremes(total.start + least, total.start + most, exist)
    if domain.is_static and (found := _by_table(placement, min(domain.work, QUICK_ENUMERATION))):
        return found
    if len(cases := split_cases(placement)) != 1 and (found := _join(cases, domain)):
        return found
    bounds = filter(None, [ends]) if domain.is_static else _bounds(placement, sums)
    if reached := next((bound for bound in bounds if _are_reached(bound, placement, sums)), None):
        return Extremes(*reached, exist)
    if sums.is_box and is_defined(placement, domain) and (exact := find_digit_extremes(total, sums)):
        return Extremes(*exact, exist)
    if not domain.is_static or ends is None or not (isinstance(ends[0], int) and isinstance(ends[1], int)):
        return None
    if found := _by_table(placement, domain.work):
        return found
    domain = domain.assuming(placement.masks)
    low = _greatest(-placement.offset, -ends[1], -ends[0], domain)
    high = _greatest(placement.offset, ends[0], ends[1], domain)
    return None if low is None or high is None else Extremes(-low, high)


def is_defined(placement: Placement, domain: Domain) -> bool:
    has_value = definedness(placement.offset)
    return has_value is ALWAYS or domain.assuming(placement.masks).proves(has_value)


def _by_table(placement: Placement, work: int) -> Extremes | None:
    table = tabulate(placement.offset, placement.coords, placement.extents, work, placement.valid)
    if table is None:
        return None
    return Extremes(int(table[0][0]), int(table[0][-1])) if len(table[0]) else Extremes(0, 0, NEVER)


def _join(cases: Sequence[Placement], domain: Domain) -> Extremes | None:
    whole = Extremes(0, 0, NEVER)
    for case in cases:
        part = Extremes(0, 0, NEVER) if case.is_all_padding(domain) else find_extremes(case, domain)
        if part is None:
            return None
        exist = ALWAYS if domain.proves(part.exist) else part.exist
        low, high = (
            plain(choose(whole.exist, choose(exist, side(old, new), as_expr(old)), as_expr(new)))
            for side, old, new in zip((minimum, maximum), whole, part, strict=False)
        )
        whole = Extremes(low, high, choose(whole.exist, ALWAYS, exist))
    return whole


def _bounds(placement: Placement, sums: Sums) -> Iterator[Range]:
    """Proved bounds of a symbolic offset, which may not be tight."""
    offset = placement.offset
    if (ends := sums.range(sums.of[offset])) is not None:
        yield ends
    domain = sums.domain.assuming(placement.masks)
    with contextlib.suppress(ContradictionError):
        low, high = arithmetic.find_bounds(offset, domain.facts)
        if low is not None and high is not None:
            yield low, high
    first, last = (plain(placement.offset_at(corner)) for corner in _corners(placement, sums))
    for low, high in ((first, last), (last, first)):
        if domain.proves(logical_and(offset >= low, offset <= high)):
            yield low, high


def _corners(placement: Placement, sums: Sums) -> list[Sequence[Extent]]:
    return [[sums.range_of(var)[side] for var in placement.coords] for side in (0, 1)]


def _are_reached(ends: Range, placement: Placement, sums: Sums) -> bool:
    """Whether a coordinate lies at each bound, at every size."""
    domain, total = sums.domain, sums.of[placement.offset]

    def lies_at(coord: Sequence[Extent], end: Extent) -> bool:
        with contextlib.suppress(UndefinedError):
            there = all_of(
                *map(within, coord, placement.shape),
                *placement.at(coord).masks,
                equal(plain(placement.offset_at(coord)), end),
            )
            return domain.proves(there if isinstance(there, bool) else logical_and(definedness(there), there))
        return False

    # As many different offsets as the bounds have room for take every value between them.
    if (
        equal(ends[1] - ends[0] + 1, product(placement.shape)) is True
        and not placement.masks
        and is_defined(placement, domain)
        and decide_injectivity(placement, domain._replace(work=domain.work // 8)).status == "proved"
    ):
        return True
    return all(
        any(lies_at(corner, end) for corner in _corners(placement, sums))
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
