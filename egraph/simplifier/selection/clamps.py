"""A short search for a cheaper arrangement of min and max, where the way to it may first be dearer.

Python plans the way from guesses. egglog takes it a step at a time, and a step that no rule finds ends it.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence

from ...expr.cost import DEFAULT_COST, price_operator
from ..candidates.order import Guess, join_comparisons, rearrange_atom, rearrange_sum
from ..ring import CLAMPS, NOTATION, Atom, Poly, atoms_within
from ..rounds import Round
from ..scope import Scope
from ..steps.journal import Detour

_MOST_ATOMS = 32
_MOST_CLAMPS = 8
_PATIENCE_PER_CLAMP = 5
"""How many forms are looked into after the last gain, where the clamps have few other atoms beside them."""
_FEW_ATOMS = 7
_LEAST_PATIENCE = 2
_MOST_PATIENCE = 12
_MOST_LOSS = 2


def rearrange_clamps(scope: Scope, polys: Sequence[Poly]) -> list[Poly] | None:
    """Equal polynomials that seem cheaper, if any are found."""
    search = _Search(scope)
    found = [search.improve(poly) for poly in polys]
    return None if found == list(polys) else found


class _Search:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.ring, self.known = scope, scope.ring, scope.known
        self._guesses: dict[object, list[Guess]] = {}
        self._prices: dict[tuple[Poly, bool], dict[object, float]] = {}

    def improve(self, start: Poly) -> Poly:
        if self.scope.budget.stopped:
            return start
        atoms = atoms_within([start])
        clamps = sum([atom.op in CLAMPS or self._hides_clamp(atom) for atom in atoms])
        if len(atoms) > _MOST_ATOMS or not 0 < clamps <= _MOST_CLAMPS:
            return start
        poly, steps = start, []
        patience = (
            min(clamps * _PATIENCE_PER_CLAMP, _MOST_PATIENCE)
            if len(atoms) - clamps <= _FEW_ATOMS
            else _LEAST_PATIENCE
        )
        for guess in self._plan(start, patience):
            if not self._confirm(guess):
                break
            poly = self._replace(poly, guess, is_proved=True)
            steps.append((poly, guess.sides or (guess.old, guess.new)))
        if self.scope.journal is not None and steps:
            self.scope.journal.detours[poly] = Detour(start, steps)
        return poly

    def _hides_clamp(self, atom: Atom) -> bool:
        return atom.op in ("Both", "Either") and any(join_comparisons(self.ring, atom))

    def _plan(self, start: Poly, patience: int) -> list[Guess]:
        """The way to the cheapest form that a best-first search meets."""
        ways: dict[Poly, list[Guess]] = {start: []}
        best, lowest, left = start, self._price(start), patience
        queue = [(lowest, 0, start)]
        while queue and left and not self.scope.budget.is_spent():
            poly, left = heapq.heappop(queue)[2], left - 1
            for guess in self._find_guesses(poly):
                if (other := self._replace(poly, guess)) not in ways:
                    ways[other] = [*ways[poly], guess]
                    price = self._price(other)
                    if price < lowest:
                        best, lowest, left = other, price, patience
                    if price <= lowest + _MOST_LOSS:
                        heapq.heappush(queue, (price, len(ways), other))
        return ways[best]

    def _find_guesses(self, root: Poly) -> Iterator[Guess]:
        clamped, guesses = self.ring.clamped, self._guesses
        sums = {root: False}
        for atom in atoms_within([root]):
            if atom in clamped or atom.op in ("Both", "Either"):
                sums.update(dict.fromkeys(atom.args, atom.op in (*CLAMPS, "Div")))
                if atom not in guesses:
                    guesses[atom] = list(rearrange_atom(self.known, atom))
                yield from guesses[atom]
        for key in sums.items():
            if key not in guesses:
                guesses[key] = list(rearrange_sum(self.known, key[0], is_operand=key[1]))
            yield from guesses[key]

    def _replace(self, root: Poly, guess: Guess, *, is_proved: bool = False) -> Poly:
        """The root with the guess taken everywhere. Once it is proved, each new sum inherits its range."""
        ring, images = self.ring, dict[Poly, Poly]()

        depth = max([atom.depth for atom in guess.old.atoms])

        def visit(poly: Poly) -> Poly:
            if poly not in images:
                values: dict[Atom, Poly] = {}
                for atom in () if poly is guess.old else poly.atoms:
                    if atom.poly is guess.old:
                        values[atom] = guess.new
                    elif atom.depth > depth and (args := tuple(map(visit, atom.args))) != atom.args:
                        values[atom] = ring.apply(atom.op, *args)
                image = guess.new if poly is guess.old else ring.substitute(poly, values) if values else poly
                images[poly] = image
                if is_proved and image is not poly:
                    for old, new in [(poly, image), *[(atom.poly, value) for atom, value in values.items()]]:
                        self.known.narrow_sum(new, *self.known.range(old))
            return images[poly]

        return visit(root)

    def _confirm(self, guess: Guess) -> bool:
        ring, graph = self.ring, Round(self.known, self.scope.budget)
        guess.propose(graph)
        result = graph.saturate(only_proposed=True)
        a, b = guess.sides or (guess.old, guess.new)
        zeros = ring.add(a, b, -1), ring.add(b, a, -1)
        return any(a in members and b in members for members in result.classes) or any(
            ring.add(x, y, -1) in zeros for x, y in result.identities
        )

    def _price(self, poly: Poly) -> float:
        """An estimate, far quicker than writing the form out. Selection prices the winner in earnest."""
        self.ring.work += 1
        return sum(self._find_prices(poly, is_compared=False).values())

    def _find_prices(self, poly: Poly, *, is_compared: bool) -> dict[object, float]:
        """The price of each piece, so that a shared one is paid once."""
        if (prices := self._prices.get((poly, is_compared))) is not None:
            return prices
        prices = self._prices[poly, is_compared] = {}
        scaled: dict[int, tuple[int, ...]] = {}
        for monomial, c in poly.terms:
            if monomial != 1:
                scaled[abs(c)] = (*scaled.get(abs(c), ()), monomial)
                prices[monomial] = DEFAULT_COST.multiply * (len(self.ring.factored[monomial]) - 1)
        for group in scaled.items():
            prices[group] = 0 if group[0] == 1 else _price_by("*", group[0])
        if is_compared:
            is_two_sided = poly.constant or len({c > 0 for _, c in poly.terms}) == 2
            prices[poly, True] = len(poly.terms) - 1 - bool(is_two_sided)
        elif poly.atoms:
            prices[poly] = len(poly.terms) - any([c != -1 or m == 1 for m, c in poly.terms])
        for atom in poly.atoms:
            if atom.args:
                prices[atom] = _price_by(NOTATION.get(atom.op, "<"), atom.args[-1].value)
                for arg in atom.args:
                    prices.update(self._find_prices(arg, is_compared=atom.op in ("NonNeg", "Zero")))
        return prices


def _price_by(op: str, constant: int | None) -> float:
    return price_operator(DEFAULT_COST, op, None, constant)
