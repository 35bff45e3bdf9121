"""The running price of a result while extraction changes one piece of it at a time.

Each atom and sum is paid once for as long as anything uses it, so a change costs time only for what it
touches. Sums are priced from their coefficients, which is exact but for products that two sums happen to
share.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ring import Atom, Poly
from .prices import QUOTIENTS, ListedPrices
from .writing import Item, PolyWriter, Spelling

_CYCLE_REACH = 4
_STEPS_PER_WORK = 4


class RunningCost:
    def __init__(self, writer: PolyWriter, prices: ListedPrices, roots: Sequence[Poly]) -> None:
        self.writer, self.prices = writer, prices
        self.total: float = 0
        self.choices: dict[Item, Poly] = {}
        self.live: dict[Item, Spelling] = {}
        self._uses: dict[Item, int] = {}
        self._halves: dict[object, int] = {}
        self._sum_prices: dict[Poly, float] = {}
        self._operator_prices: dict[tuple[Spelling, bool], float] = {}
        self._move(list(roots), 1)

    def choose(self, item: Item, choice: Poly | None) -> None:
        """Write the item as `choice`, or with None as itself."""
        if choice is None:
            self.choices.pop(item, None)
        else:
            self.choices[item] = choice
        old = self.live.get(item)
        if old is not None:
            new = self.live[item] = self.writer.plan(item, choice)
            self._pay(old, -1)
            self._pay(new, 1)
            self._move(list(new.operands), 1)
            self._move(list(old.operands), -1)

    def _move(self, stack: list[Item], step: int) -> None:
        uses, live, steps = self._uses, self.live, 0
        while stack:
            steps += 1
            item = stack.pop()
            count = uses[item] = uses.get(item, 0) + step
            if count == 0:
                plan = live.pop(item)
            elif count == 1 == step:
                plan = live[item] = self.writer.plan(item, self.choices.get(item))
            else:
                continue
            if plan.operands:
                self._pay(plan, step)
                stack += plan.operands
        self.writer.ring.work += steps // _STEPS_PER_WORK

    def _pay(self, plan: Spelling, sign: int) -> None:
        op, operands, total = plan
        if total is not None:
            price = self._sum_prices.get(total)
            if price is None:
                price = self._sum_prices[total] = self.prices.of_sum(total)
        else:
            paired = False
            if op in QUOTIENTS:
                key = (QUOTIENTS[op], operands)
                halves = self._halves[key] = self._halves.get(key, 0) + sign
                paired = halves - (sign > 0) == 1
            price = self._operator_prices.get((plan, paired))
            if price is None:
                price = self.prices.of_operator(op, operands, paired=paired)
                self._operator_prices[plan, paired] = price
        self.total += sign * price

    def is_circular(self, item: Item) -> bool:
        """Whether the item now needs itself. Equal forms are about equally deep, so the search stays near."""
        floor = _depth(item) - _CYCLE_REACH
        seen: set[Item] = set()
        stack = list(self.live[item].operands) if item in self.live else []
        while stack:
            other = stack.pop()
            if other is item:
                return True
            if other not in seen and _depth(other) >= floor:
                seen.add(other)
                stack += self.live[other].operands
        return False


def _depth(item: Item) -> int:
    return item.depth if isinstance(item, Atom) else max([atom.depth for atom in item.atoms], default=0)
