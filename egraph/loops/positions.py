"""Counting the visits of some adjacent loops, and a visit's place among them, as expressions."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ..expr.definedness import definedness
from ..expr.extents import weighted_sum
from ..expr.functions import eq, logical_and, logical_or, maximum, minimum, where
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Var, as_expr, const
from ..expr.walk import postorder, substitute
from .nest import range_of

Prover: TypeAlias = Callable[[Expr, Sequence[Var]], bool]
"""Whether a claim is proved to be defined and true wherever these loops, and those outside, are running."""

_MOST_UNROLLED = 12


class Level(NamedTuple):
    """One loop, with those inside it."""

    loop: Var
    count: Expr
    """Their visits, at one point of the loops outside. It is defined just where all their ends are."""
    before: Expr
    """The visits at the loop's earlier values."""
    guess: Callable[[Expr], Expr]
    """The loop's value at a position. Nothing proves that it is."""


class Positions(NamedTuple):
    levels: Sequence[Level]

    @property
    def count(self) -> Expr:
        return self.levels[0].count if self.levels else const(1)

    @property
    def position(self) -> Expr:
        """How many visits come before the one at the loops' values."""
        return as_expr(weighted_sum((level.before, 1) for level in self.levels))

    def guess_point(self, position: Expr) -> dict[Expr, Expr]:
        point: dict[Expr, Expr] = {}
        for level in self.levels:
            (point[level.loop],) = substitute([level.guess(position)], point)
            position = position - substitute([level.before], point)[0]
        return point


def find_positions(loops: Sequence[Var], proves: Prover) -> Positions | None:
    """None if some loop's inner visits vary in a way that has no sum here, as in a large triangle."""
    levels: list[Level] = []
    for depth, loop in reversed(list(enumerate(loops))):
        inner = Positions(levels).count
        if loop not in postorder([inner]):
            level: Level | None = _sum_constant(loop, inner)
        else:
            level = _sum_varying(loop, inner, lambda claim: proves(claim, loops[: depth + 1]))  # noqa: B023
        if level is None:
            return None
        levels.insert(0, level)
    return Positions(levels)


def _minus(a: Expr, b: Expr) -> Expr:
    return a if b is const(0) else a - b


def _times(a: Expr, b: Expr) -> Expr:
    return a if b is const(1) else a * b


def _sum_constant(loop: Var, inner: Expr) -> Level:
    low, high = range_of(loop)
    length = _minus(high, low)
    # The ends of the inner loops need no value where this one is empty.
    is_total = definedness(inner) is const(1)
    count = _times(maximum(length, 0), inner) if is_total else where(low < high, length * inner, 0)
    step = const(1) if inner is const(0) else inner
    return Level(loop, count, _times(_minus(loop, low), inner), lambda position: low + position // step)


def _sum_varying(loop: Var, inner: Expr, proves: Callable[[Expr], bool]) -> Level | None:
    """Each guess at the sum is 0 at the first value. It is right if every step adds the inner visits."""
    low, high = range_of(loop)

    def at(expr: Expr, value: Expr) -> Expr:
        return substitute([expr], {loop: value})[0]

    if not proves(definedness(inner)):
        return None
    for before, guess in _guess_sums(loop, lambda k: at(inner, low + k)):
        if proves(logical_or(loop + 1 >= high, eq(at(before, loop + 1), before + inner))):
            return Level(loop, where(low < high, at(before + inner, high - 1), 0), before, guess)
    length = _minus(high, low)
    if (most := intervals([length])[length][1]) > _MOST_UNROLLED:
        return None
    values = [low + k for k in range(int(most))]

    def sum_below(end: Expr) -> Expr:
        return sum((where(value < end, at(inner, value), 0) for value in values), const(0))

    def guess_unrolled(position: Expr) -> Expr:
        return sum((logical_and(value < high, position >= sum_below(value)) for value in values[1:]), low)

    return Level(loop, sum_below(high), sum_below(loop), guess_unrolled) if values else None


def _guess_sums(loop: Var, visits: Callable[[int], Expr]) -> Iterator[tuple[Expr, Callable[[Expr], Expr]]]:
    """Whole tiles and then a tail; and the same after a head."""
    low, high = range_of(loop)
    head = visits(0)
    yield _minus(loop, low) * head, lambda position: minimum(low + position // maximum(head, 1), high - 1)
    tile = visits(1)
    yield (
        where(loop > low, head + (loop - low - 1) * tile, 0),
        lambda position: where(
            position < head, low, minimum(low + 1 + (position - head) // maximum(tile, 1), high - 1)
        ),
    )
