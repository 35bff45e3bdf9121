"""The exact extremes of a weighted sum of the digits of coordinates, at any size.

A number below a bound agrees with it down to some digit, is less in that one, and is free in the rest. So the
best sum over the lowest digits, when they are free, bounded above, below or both, gives that over one more.
"""

import itertools
from collections.abc import Sequence

from ...expr.extents import Extent, exact_quotient, floor_quotient, is_literal, normalize, plain
from ...expr.functions import where
from ...expr.nodes import Expr
from ...simplifier.claims import Claim, at_most, equal, simplify_extent
from .sums import Digit, Range, Sum, Sums


def find_digit_extremes(total: Sum, sums: Sums) -> Range | None:
    """The least and the greatest value within the coordinates' ranges, if every atom is a digit of one."""
    fields: dict[Expr, list[tuple[Digit, Extent]]] = {}
    for atom, weight in total.terms:
        digit, scale = sums.digits.get(atom, (Digit(Sum(((atom, 1),), 0), 1, None), 1))
        if len(digit.base.terms) != 1:
            return None
        ((coord, step),) = digit.base.terms
        if coord.args or coord in sums.groups or not (isinstance(step, int) and abs(step) == 1):
            return None
        fields.setdefault(coord, []).append((digit, weight * scale))
    least = most = total.start
    for parts in fields.values():
        base = parts[-1][0].base
        if parts[0][0].base != base and parts[0][0][1:] == (1, None):  # The coordinate itself, beside digits.
            weight = parts[0][1] * base.terms[0][1]
            parts[0] = Digit(base, 1, None), weight
            least, most = least - weight * base.start, most - weight * base.start
        cut, ends = _cut_alike(parts), sums.range(base)
        if cut is None or ends is None or any(digit.base != base for digit, _ in parts):
            return None
        places, weights = cut
        most += _find_greatest(places, weights, ends, sums)
        least -= _find_greatest(places, [normalize(-weight) for weight in weights], ends, sums)
    return least, most


def _cut_alike(parts: Sequence[tuple[Digit, Extent]]) -> tuple[list[Extent], list[Extent]] | None:
    """The place values of one system that has all these digits' ends, and the weight of each place."""
    ends = {1: None} | {end: None for digit, _ in parts for end in digit[1:] if end is not None}
    places = sorted(ends, key=lambda end: sum(exact_quotient(end, other) is not None for other in ends))
    if any(exact_quotient(high, low) is None for low, high in itertools.pairwise(places)):
        return None
    weights: list[Extent] = [0] * len(places)
    for (_, low, high), weight in parts:
        for k in range(places.index(low), len(places) if high is None else places.index(high)):
            if (scale := exact_quotient(places[k], low)) is None:
                return None
            weights[k] = normalize(weights[k] + weight * scale)
    return places, weights


def _find_greatest(places: Sequence[Extent], weights: Sequence[Extent], ends: Range, sums: Sums) -> Extent:
    def select(claim: Claim, then: Extent, otherwise: Extent) -> Extent:
        if isinstance(claim, bool) or then == otherwise:
            return otherwise if claim is False else then
        return plain(where(claim, then, otherwise))

    def larger(a: Extent, b: Extent) -> Extent:
        return sums.larger(normalize(a), normalize(b))

    def widen(best: Extent, weight: Extent, first: Extent, last: Extent) -> Extent:
        """`best`, or a digit from `first` to `last`, if there is one, with the lower digits free."""
        other = weight * first + larger(0, weight) * (last - first)
        return select(at_most(first, last), larger(best, other + free), normalize(best))

    free: Extent = 0
    up_to = down_to = between = free
    for k, (place, weight) in enumerate(zip(places, weights, strict=True)):
        low, high = (floor_quotient(end, place) for end in ends)
        radix = exact_quotient(places[k + 1], place) if k + 1 < len(places) else None
        if radix is not None:
            low, high = (
                0 if exact_quotient(digit, radix) is not None else digit % radix for digit in (low, high)
            )
        if is_literal(ends[0], 0):
            between = widen(weight * high + between, weight, 0, high - 1)
        else:
            apart = widen(larger(weight * low + down_to, weight * high + up_to), weight, low + 1, high - 1)
            between = select(equal(low, high), weight * low + between, apart)
            if radix is not None:
                up_to = widen(weight * high + up_to, weight, 0, high - 1)
                down_to = widen(weight * low + down_to, weight, low + 1, radix - 1)
        between = simplify_extent(between, sums.domain.facts)
        if radix is not None:
            free = normalize(free + larger(0, weight * (radix - 1)))
    return between
