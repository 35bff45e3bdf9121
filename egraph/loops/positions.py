"""Counting the visits of some adjacent loops, and a visit's place among them, as expressions."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ..expr.definedness import definedness
from ..expr.extents import weighted_sum
from ..expr.functions import eq, logical_and, logical_or, maximum, minimum, where
from ..expr.intervals import intervals
from ..expr.nodes import Const, Expr, Var, as_expr, const, node, variable
from ..expr.operators import LAZY, branches
from ..expr.walk import postorder, substitute
from ..layout.masks import ALWAYS, NEVER
from .nest import range_of

Guess: TypeAlias = Callable[[Expr], Expr]

_MOST_UNROLLED = 12


class Reasoner(Protocol):
    """It knows the loops outside, and takes the given ones to be running too."""

    def proves(self, claim: Expr, loops: Sequence[Var]) -> bool:
        """Whether the claim is proved to be defined and true."""

    def shorten(self, expr: Expr) -> Expr:
        """An expression with the same value and the same domain, wherever its variables are in range."""


class Level(NamedTuple):
    loop: Var
    before: Expr
    """The visits at the loop's earlier values."""
    guess: Guess
    """The loop's value at a position. Nothing proves that it is."""
    step: Expr | None = None
    """The visits at each value, if they do not vary."""


class Positions(NamedTuple):
    visits: Expr
    """All the visits, at one point of the loops outside. It is defined just where the loops' ends are."""
    levels: Sequence[Level] = ()

    @property
    def position(self) -> Expr:
        """How many visits come before the one at the loops' values."""
        return as_expr(weighted_sum((level.before, 1) for level in self.levels))

    @property
    def is_rectangular(self) -> bool:
        """Then a position is a number whose digits are the loops' values, and `guess_point` is right."""
        loops = [level.loop for level in self.levels]
        return set(loops).isdisjoint(postorder([end for loop in loops for end in range_of(loop)]))

    def guess_point(self, position: Expr) -> dict[Expr, Expr]:
        point: dict[Expr, Expr] = {}
        for level in self.levels:
            (point[level.loop],) = substitute([level.guess(position)], point)
            before, step = substitute([level.before, level.step if level.step is not None else ALWAYS], point)
            position = _minus(position, before) if level.step is None else position % step
        return point


def find_positions(loops: Sequence[Var], reasoner: Reasoner, key: Expr | None = None) -> Positions | None:
    """None if some loop's inner visits vary in a way that has no sum here, as in a large triangle.

    `key` is a guess at the position.
    """
    found, left = Positions(const(1)), list(loops)
    while left:
        outermost = _sum_pieces(left, found.visits, reasoner, key) or _sum(left, found.visits, reasoner, key)
        if outermost is None:
            return None
        found = Positions(reasoner.shorten(outermost.visits), [*outermost.levels, *found.levels])
        for _ in outermost.levels:
            loop = left.pop()
            key = None if key is None else _at(key, loop, range_of(loop)[0])
    return found


def list_pieces(piece: Var, loop: Var) -> list[Expr]:
    """The values of a short loop with literal ends, if the next loop's range reads it."""
    first, stop = range_of(piece)
    if isinstance(first, Const) and isinstance(stop, Const) and piece in postorder(range_of(loop)):
        return (
            [*map(const, range(first.value, stop.value))]
            if stop.value - first.value <= _MOST_UNROLLED
            else []
        )
    return []


def fold_at(exprs: Sequence[Expr], values: Mapping[Expr, Expr]) -> list[Expr]:
    """`substitute`, less the branches that a literal then rules out. What was undefined stays so."""
    made = dict(values)
    for expr in postorder(exprs):
        if args := [made.get(arg, arg) for arg in expr.args]:
            is_settled = expr.op in LAZY and isinstance(args[0], Const)
            made[expr] = branches(expr.op, args)[args[0] is NEVER] if is_settled else node(expr.op, *args)
    return [made.get(expr, expr) for expr in exprs]


def _minus(a: Expr, b: Expr) -> Expr:
    return a if b is const(0) else a - b


def _times(a: Expr, b: Expr) -> Expr:
    return a if b is const(1) else a * b


def _at(expr: Expr, loop: Var, value: Expr) -> Expr:
    return substitute([expr], {loop: value})[0]


def _sum(loops: Sequence[Var], inner: Expr, reasoner: Reasoner, key: Expr | None) -> Positions | None:
    """The last loop, around `inner` visits at each value."""
    loop = loops[-1]
    low, high = range_of(loop)
    length = _minus(high, low)
    if loop not in postorder([inner]):
        # The ends of the inner loops need no value where this one is empty.
        is_total = definedness(inner) is ALWAYS
        count = _times(maximum(length, 0), inner) if is_total else where(low < high, length * inner, 0)
        step = const(1) if inner is const(0) else inner
        before = _times(_minus(loop, low), inner)
        return Positions(count, [Level(loop, before, lambda k: low + k // step, step)])
    if not reasoner.proves(definedness(inner), loops):
        return None
    # Each guess at the sum is 0 at the first value, if defined. Every step must add the inner visits.
    for before, guess in _guess_sums(loop, inner, key):
        step_adds = logical_or(loop + 1 >= high, eq(_at(before, loop, loop + 1), before + inner))
        if reasoner.proves(definedness(before), loops) and reasoner.proves(step_adds, loops):
            count = where(low < high, _at(before + inner, loop, high - 1), 0)
            return Positions(count, [Level(loop, before, guess)])
    most = intervals([length])[length][1]
    return _unroll(loop, inner, int(most)) if 0 < most <= _MOST_UNROLLED else None


def _guess_sums(loop: Var, inner: Expr, key: Expr | None) -> Iterator[tuple[Expr, Guess]]:
    """What the key says; whole tiles and then a tail; and the same after a head."""
    low, high = range_of(loop)
    if key is not None:
        yield key - _at(key, loop, low), lambda k: low
    # A tail is written `min(whole, what is left)`.
    clamps = [expr for expr in postorder([inner]) if expr.op == "min" and loop in postorder([expr])]
    wholes = {clamp: arg for clamp in clamps for arg in clamp.args if loop not in postorder([arg])}
    if loop not in postorder(full := substitute([inner], wholes)):
        yield _minus(loop, low) * full[0], lambda k: low + k // maximum(full[0], 1)
    head = _at(inner, loop, low)
    yield _minus(loop, low) * head, lambda k: minimum(low + k // maximum(head, 1), high - 1)
    tile = _at(inner, loop, low + 1)
    yield (
        where(loop > low, head + (loop - low - 1) * tile, 0),
        lambda k: where(k < head, low, minimum(low + 1 + (k - head) // maximum(tile, 1), high - 1)),
    )


def _unroll(loop: Var, inner: Expr, most: int) -> Positions:
    low, high = range_of(loop)
    values = [low + k for k in range(most)]

    def sum_below(end: Expr) -> Expr:
        return sum((where(value < end, _at(inner, loop, value), 0) for value in values), const(0))

    def guess(k: Expr) -> Expr:
        return sum((logical_and(value < high, k >= sum_below(value)) for value in values[1:]), low)

    return Positions(sum_below(high), [Level(loop, sum_below(loop), guess)])


def _sum_pieces(loops: Sequence[Var], inner: Expr, reasoner: Reasoner, key: Expr | None) -> Positions | None:
    """The last two loops as one, if the first only picks the stretches of a range that the second runs."""
    if len(loops) < 2:
        return None
    *outer, piece, loop = loops
    if not (values := list_pieces(piece, loop)) or piece in postorder([inner]):
        return None
    lows, highs = ([fold_at([end], {piece: value})[0] for value in values] for end in range_of(loop))
    first, start, end = values[0], lows[0], highs[-1]
    claims = [eq(high, low) for high, low in zip(highs, lows[1:], strict=False) if high is not low]
    claims += [low <= high for low, high in zip(lows, highs, strict=True)]
    if not all(reasoner.proves(claim, outer) for claim in claims):
        # A range that is empty may have its ends anywhere.
        if not reasoner.proves(logical_and(*map(definedness, range_of(loop))), loops[:-1]):
            return None
        lengths = [maximum(high - low, 0) for low, high in zip(lows, highs, strict=True)]
        *starts, end = itertools.accumulate(lengths, initial=start)
        claims = [logical_or(a >= b, eq(a, at)) for a, b, at in zip(lows, highs, starts, strict=True)]
        if not all(reasoner.proves(claim, outer) for claim in claims):
            return None
        lows, end = starts, reasoner.shorten(end)
    whole = variable(f"{loop.name}*", start, end)
    key = None if key is None else _at(_at(key, piece, first), loop, whole)
    if (found := _sum([*outer, whole], _at(inner, loop, whole), reasoner, key)) is None:
        return None
    (level,) = found.levels
    levels = [
        Level(piece, const(0), lambda k: sum((level.guess(k) >= low for low in lows[1:]), first)),
        Level(loop, _at(level.before, whole, loop), level.guess),
    ]
    return Positions(found.visits, levels)
