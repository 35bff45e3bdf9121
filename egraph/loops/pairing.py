"""Pairing the visits of two loop nests, one group of adjacent loops at a time.

For each point of the loops outside, both groups must make equally many visits, and a guessed map must take
each visit of one to the visit of the other that has its position. Such a map is onto and keeps the order.
The guess is `original`, or comes from the position itself.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import ContradictionError
from ..expr.definedness import definedness
from ..expr.functions import eq
from ..expr.nodes import Const, Expr, Var
from ..expr.walk import substitute, variables
from ..layout.equivalence import decide_agreement
from ..layout.masks import ALWAYS
from ..prover.problem import in_range
from ..prover.verdict import Verdict
from ..simplifier.domain import Domain
from .nest import LoopNest, copy_loops, range_of
from .positions import Positions, find_positions


class Within(NamedTuple):
    """Claims about a guess, wherever the `outer` loops are running."""

    domain: Domain
    outer: Sequence[Var]
    proofs: list[Verdict]

    def proves(self, claim: Expr, loops: Sequence[Var] = ()) -> bool:
        claims = [each for each in dict.fromkeys((definedness(claim), claim)) if each is not ALWAYS]
        return self._keep(self.domain.decide(each, [*self.outer, *loops]) for each in claims)

    def agree(self, a: Expr, b: Expr) -> bool:
        if isinstance(a, Const) and isinstance(b, Const):
            return a is b
        return self._keep(decide_agreement(a, b, self.domain, self.outer))

    def shorten(self, expr: Expr) -> Expr:
        if expr.args and ((defined := definedness(expr)) is ALWAYS or self.domain.proves(defined)):
            with contextlib.suppress(ContradictionError):
                return self.domain.simplify([expr]).exprs[0]
        return expr

    def _keep(self, verdicts: Iterator[Verdict]) -> bool:
        for verdict in verdicts:
            if verdict.status != "proved":
                return False
            self.proofs.append(verdict)
        return True


def pair_loops(
    first: LoopNest, other: LoopNest, original: Mapping[Var, Expr] | None, within: Within
) -> dict[Expr, Expr] | None:
    """The loops of `first` at the position of each visit of `other`, if that is proved."""
    paired: dict[Expr, Expr] = {}
    done = 0
    while len(paired) < len(first.loops) or done < len(other.loops):
        group = _pair_next(first.loops[len(paired) :], paired, other.loops, done, original, within)
        if group is None:
            return None
        paired |= group[0]
        done += group[1]
    return paired


def _pair_next(
    left: Sequence[Var],
    paired: Mapping[Expr, Expr],
    loops: Sequence[Var],
    done: int,
    original: Mapping[Var, Expr] | None,
    within: Within,
) -> tuple[dict[Expr, Expr], int] | None:
    """The values of the fewest of `left` that go with some of `loops` after `done`, and how many do."""
    outer, right = loops[:done], loops[done:]
    copies = copy_loops(left, "'", paired)
    fresh = list(copies.values())
    is_same = bool(left and right) and range_of(fresh[0]) == range_of(right[0])
    if is_same and (original is None or original[left[0]] is right[0]):
        return {left[0]: right[0]}, 1
    reasoner = within._replace(outer=outer)
    find = functools.cache(lambda group, key=None: find_positions(group, reasoner, key))
    cuts = itertools.product(range(len(left) + 1), range(len(right) + 1))
    # Loops that run once go with nothing, which is tried last.
    for ours, theirs in sorted(cuts, key=lambda cut: (0 in cut, sum(cut))):
        guess: dict[Expr, Expr] | None = None
        if original is not None:
            guess = {copies[loop]: original[loop] for loop in left[:ours]}
            if not set(right[theirs:]).isdisjoint(variables(guess.values())):
                continue
        if not ours + theirs or (a := find(tuple(fresh[:ours]))) is None:
            continue
        key = None if guess is None else reasoner.shorten(substitute([a.position], guess)[0])
        if (b := find(tuple(right[:theirs]), key)) is None or not reasoner.agree(a.visits, b.visits):
            continue
        if (values := pair_group(a, b, reasoner, guess)) is not None:
            return {loop: values[copies[loop]] for loop in left[:ours]}, theirs
    return None


def pair_group(
    a: Positions, b: Positions, reasoner: Within, guess: dict[Expr, Expr] | None
) -> dict[Expr, Expr] | None:
    """The guess, if it takes each visit of `b` to the visit of `a` that has the same position."""
    values = a.guess_point(b.position) if guess is None else guess
    if guess is None and a.is_rectangular:
        return values
    # The leading digit of a position is in range if the others are.
    bounded = [level.loop for level in a.levels[a.is_rectangular :]]
    *inside, position = substitute([*in_range(*bounded), a.position], values)
    running = [level.loop for level in b.levels]
    is_proved = all(reasoner.proves(claim, running) for claim in (eq(position, b.position), *inside))
    return values if is_proved else None
