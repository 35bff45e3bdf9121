"""Extraction: a local search for the cheapest way to write the result, priced as a whole DAG.

egglog's own extraction prices trees, and so cannot see that a quotient is free once it has been computed.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...expr.cost import DEFAULT_COST, Cost, CostModel
from ...expr.walk import postorder
from ..ring import Atom, Poly
from ..rounds import Budget
from .frequencies import LoopCost, LoopPrices
from .prices import ListedPrices, MachinePrices
from .pricing import RunningCost
from .spellings import Spellings, is_power_of_two
from .writing import Draft, Item, PolyWriter

_WORK_PER_MOVE = 4
_READS_PER_WORK = 4
_OVERFLOW_PRICE = 10**6


class LocalSearch:
    def __init__(
        self,
        writer: PolyWriter,
        roots: Sequence[Poly],
        spellings: Spellings,
        budget: Budget,
        cost: Cost,
        overflows: Callable[[Draft], int] | None = None,
    ) -> None:
        """`overflows` counts the intermediates that are too wide, which the search then avoids first."""
        self.writer, self.roots, self.spellings, self.budget = writer, roots, spellings, budget
        self.cost, self.overflows = cost, overflows
        self.running: RunningCost
        self.has_moves = bool(spellings.atoms or spellings.sums.about)
        self.price = math.inf
        self.tried: dict[tuple[Item, Poly | None], None] = {}
        """Each spelling that was priced, with the atom or the sum that it equals."""
        self._settled: set[Item] = set()
        """The items that no move improves, as long as the choices stay as they are."""

    def run(self, ceiling: float = math.inf) -> list[Draft]:
        """The best choices that were found, written in each style that differs.

        The default prices stand for the machine's, which the search then follows. It goes by the list
        itself only if that gives nothing within the ceiling.
        """
        known, cost, drafts = self.writer.known, self.cost, []
        if isinstance(cost, LoopCost):
            return self._search(LoopPrices(known, cost))
        if type(cost) is CostModel and cost == DEFAULT_COST:
            drafts = self._search(MachinePrices(known, self.roots))
            if any(cost(*draft.exprs) <= ceiling for draft in drafts):
                return drafts
        return drafts + self._search(ListedPrices(known, cost if type(cost) is CostModel else DEFAULT_COST))

    def _search(self, prices: ListedPrices) -> list[Draft]:
        self.running = RunningCost(self.writer, prices, self.roots if self.has_moves else ())
        self.price = math.inf
        self._settled.clear()
        self.writer.fuses = isinstance(prices, MachinePrices)
        if self.has_moves:
            self.price = self._price()
            for atom, choice in self._likely_spellings():
                before = self.price
                step = choice.atoms[0]
                saves_much = step.op == "NonNeg" or (atom.args[1].atoms and not step.args[1].atoms)
                if saves_much and self.overflows is None:
                    self.price = math.inf
                if not self._take_best(atom, [choice], or_equal=True):
                    self.price = before
                elif self.price > before or step.op == "NonNeg":
                    # It may pay only once the remainder is written with it.
                    self._improve(self._sums())
            while self._improve([*self._atoms(), *self._sums()]) or self._drop_remainders():
                pass
        write, choices = self.writer.write, self.running.choices
        drafts = [write(self.roots, choices) or write(self.roots, {})]
        if self.writer.met_products:
            drafts.append(write(self.roots, choices, factor_sizes=False))
        return [draft for draft in drafts if draft is not None]

    def _price(self) -> float:
        """The price of the current choices. Writing them out is slow, so it is avoided where possible."""
        is_estimated = type(self.cost.cost if isinstance(self.cost, LoopCost) else self.cost) is CostModel
        if is_estimated and (self.overflows is None or self.running.total > self.price):
            return self.running.total
        draft = self.writer.write(self.roots, self.running.choices)
        if draft is None:
            return math.inf
        if not is_estimated:  # A user's cost function also walks the expressions inside opaque leaves.
            self.writer.ring.work += len(postorder(draft.exprs)) // _READS_PER_WORK
        price = self.running.total if is_estimated else self.cost(*draft.exprs)
        return price if self.overflows is None else price + _OVERFLOW_PRICE * self.overflows(draft)

    def _take_best(self, item: Item, moves: Iterable[Poly | None], *, or_equal: bool = False) -> bool:
        running = self.running
        best = start = current = running.choices.get(item)
        for current in itertools.takewhile(lambda _: not self.budget.is_spent(), moves):
            self.writer.ring.work += _WORK_PER_MOVE
            running.choose(item, current)
            self.tried[item, current] = None
            price = self._price()
            if (price < self.price or (or_equal and price == self.price)) and not running.is_circular(item):
                best, self.price = current, price
        if best is not current:
            running.choose(item, best)
        if best is not start:
            self._settled.clear()
        return best is not start

    def _likely_spellings(self) -> Iterator[tuple[Atom, Poly]]:
        """Each quotient in its locally cheapest spelling, even where that pays only after a later move."""
        live, price_of = self.running.live, self.running.prices.of_operator
        for atom, others in self.spellings.atoms.items():  # First a remainder that needs no quotient at all.
            yield from [(atom, other.poly) for other in others if (atom.op, other.op) == ("Mod", "Min")]
        for atom, others in self.spellings.atoms.items():
            if atom.op == "Div":
                steps = [
                    other for other in others if other.op == "NonNeg" or _steps_from(other, atom) in live
                ]
                prices = [(price_of(o.op, o.args), o.args[-1].terms[::-1], o.prime) for o in steps]
                price = price_of(atom.op, atom.args)
                if steps and min(prices)[0] <= price > price_of(atom.op, atom.args, paired=True):
                    yield atom, steps[prices.index(min(prices))].poly

    def _drop_remainders(self) -> bool:
        """Take a remainder out of all its sums at once, since it is paid while any of them uses it."""
        running, equations, improved = self.running, self.spellings.sums, False
        users: dict[Atom, list[Poly]] = {}
        for poly in self._sums():
            for atom in running.choices.get(poly, poly).atoms:
                if atom.op == "Mod" and not is_power_of_two(atom.args[1]):
                    users.setdefault(atom, []).append(poly)
        for atom, sums in users.items():
            for zero in equations.about.get(atom, ()) if len(sums) > 1 else ():
                if atom not in running.live or self.budget.is_spent():
                    break
                before = {poly: running.choices.get(poly) for poly in sums}
                for poly, choice in before.items():
                    self.writer.ring.work += _WORK_PER_MOVE
                    if (other := equations.eliminate(choice or poly, atom, zero)) is not None:
                        running.choose(poly, None if other is poly else other)
                price = self._price()
                if price < self.price and not any(map(running.is_circular, sums)):
                    self.price, improved = price, True
                    self._settled.clear()
                    break
                for poly, choice in reversed(before.items()):
                    running.choose(poly, choice)
        return improved

    def _atoms(self) -> list[Item]:
        return [item for item in self.running.live if item in self.spellings.atoms]

    def _sums(self) -> list[Poly]:
        about = self.spellings.sums.about.keys()
        return [
            item for item in self.running.live if isinstance(item, Poly) and not about.isdisjoint(item.atoms)
        ]

    def _improve(self, items: Iterable[Item]) -> bool:
        live, improved = self.running.live, False
        for item in items:
            while item in live and item not in self._settled and not self.budget.is_spent():
                if self._take_best(item, self._moves(item)):
                    improved = True
                else:
                    self._settled.add(item)
        return improved

    def _moves(self, item: Item) -> Iterator[Poly | None]:
        current = self.running.choices.get(item)
        if isinstance(item, Atom):
            others = [None, *[atom.poly for atom in self.spellings.atoms[item]]]
            yield from [other for other in others if other is not current]
        else:
            equations = self.spellings.sums
            for _, change in equations.eliminations(current or item):
                other = equations.apply_change(current or item, change)
                yield None if other is item else other


def _steps_from(step: Atom, atom: Atom) -> Atom | None:
    """x // a, if `step` is (x // a) // b and the atom is x // (a*b)."""
    base = step.args[0].atom
    is_step = step.op == "Div" and base is not None and base.op == "Div" and base.args[0] is atom.args[0]
    return base if is_step else None
