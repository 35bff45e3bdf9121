"""Solving `sum(weight * x) == target` over bounded integers.

The problem is NP-hard. The search cuts the terms, sorted by weight, into a heavy and a light part wherever
the light part's sum has the fewest possible values, and solves the parts apart. The strides of a dense
layout's slices leave a few values at each axis, however long the axes are.
"""

import itertools
import math
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeAlias

_WORK_PER_TERM = 10
"""Weighing the cut at one term takes about as long as so many of Z3's steps."""

_Part: TypeAlias = tuple[int, int, int]
"""A run of the sorted terms, by its start and stop, and the sum that it must reach."""
_Values: TypeAlias = list[int] | None


class LinearTerm(NamedTuple):
    """`weight * x`, for `low <= x <= high`."""

    weight: int
    low: int
    high: int


class OutOfWork(Exception):
    """The search was neither finished nor lucky."""


class Diophantine:
    """Solves any number of equations within one work limit."""

    def __init__(self, work: int) -> None:
        self.work = work

    def solve(self, terms: Sequence[LinearTerm], target: int) -> _Values:
        """A value for each term, or None if there are none. Raises `OutOfWork`.

        >>> Diophantine(1000).solve([LinearTerm(6, 0, 2), LinearTerm(-4, 0, 9)], 2)
        [1, 1]
        """
        if any(term.low > term.high for term in terms):
            return None
        # Count each term from its least value, and pool those of one weight.
        values = [term.low if term.weight >= 0 else term.high for term in terms]
        target -= sum(term.weight * value for term, value in zip(terms, values, strict=True))
        room: dict[int, int] = {}
        for weight, low, high in terms:
            if weight and low < high:
                room[abs(weight)] = room.get(abs(weight), 0) + high - low
        weights = sorted(room, reverse=True)
        counts = self._counts(weights, [room[weight] for weight in weights], target)
        if counts is None:
            return None
        left = dict(zip(weights, counts, strict=True))
        for place, (weight, low, high) in enumerate(terms):
            if taken := min(left.get(abs(weight), 0), high - low):
                left[abs(weight)] -= taken
                values[place] += taken if weight > 0 else -taken
        return values

    def _counts(self, weights: Sequence[int], most: Sequence[int], target: int) -> _Values:
        reach = [0, *itertools.accumulate(weight * top for weight, top in zip(weights, most, strict=True))]
        if not 0 <= target <= reach[-1]:
            return None
        if not weights:
            return []

        def search(start: int, stop: int, total: int) -> Generator[_Part, _Values, _Values]:
            self.work -= _WORK_PER_TERM * (stop - start)
            if self.work < 0:
                raise OutOfWork
            if total == 0:
                return [0] * (stop - start)
            if stop - start == 1:
                return None if total % weights[start] else [total // weights[start]]
            cut, sums = _narrowest_cut(weights, reach, start, stop, total)
            for light in sums:
                self.work -= _WORK_PER_TERM
                if (first := (yield start, cut, total - light)) and (second := (yield cut, stop, light)):
                    return first + second
            return None

        # An explicit stack, as a layout may have more axes than Python has frames.
        solved: dict[_Part, _Values] = {}
        whole = (0, len(weights), target)
        stack = [(whole, search(*whole))]
        answer: _Values = None
        while stack:
            try:
                part = stack[-1][1].send(answer)
            except StopIteration as finished:
                answer = solved[stack.pop()[0]] = finished.value
            else:
                answer = solved.get(part)
                if part not in solved or self.work < 0:
                    answer = None
                    stack.append((part, search(*part)))
        return answer


def _narrowest_cut(
    weights: Sequence[int], reach: Sequence[int], start: int, stop: int, total: int
) -> tuple[int, range]:
    """Where to cut, and the sums of the light part that both parts' ranges and common divisors allow."""
    heavy = itertools.accumulate(weights[start : stop - 1], math.gcd)
    light = list(itertools.accumulate(weights[stop - 1 : start : -1], math.gcd))[::-1]
    cuts = []
    for cut, above, below in zip(range(start + 1, stop), heavy, light, strict=True):
        common = math.gcd(above, below)
        if total % common:
            return cut, range(0)
        step = above // common * below
        solution = total // common * pow(below // common, -1, above // common) * below
        low, high = max(0, total - reach[cut] + reach[start]), min(total, reach[stop] - reach[cut])
        first = low + (solution - low) % step
        cuts.append(((high - first) // step, abs(2 * cut - start - stop), cut, range(first, high + 1, step)))
    return min(cuts)[2:]
