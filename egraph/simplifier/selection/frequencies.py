"""Prices inside loops, where an operation is paid as often as the innermost loop that it depends on runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...expr.cost import DEFAULT_COST, Cost, CostModel, price_operator
from ...expr.nodes import Expr, Var, node
from ...expr.signs import interval_of
from ...expr.walk import postorder
from ..inequalities import Inequalities
from ..ring import Atom, Poly
from .grouping import Levels, Reach, regroup
from .prices import ListedPrices
from .writing import Item

_USUAL_TRIPS = 64
_MOST_RUNS = 2.0**200


class LoopCost:
    """A cost, weighted by how often each operation runs."""

    def __init__(self, cost: Cost, loops: Sequence[Var]) -> None:
        self.cost, self.levels = cost, Levels({var: level for level, var in enumerate(loops, 1)})
        self.runs = [1.0]
        """How often the operations of each level run."""
        for var in loops:
            self.runs.append(min(self.runs[-1] * _guess_trips(var), _MOST_RUNS))

    def __call__(self, *exprs: Expr) -> float:
        """The price that the expressions come to once their sums are grouped for the loops."""
        return min(map(self.price, {exprs, regroup(exprs, self.levels, Reach.MIXED_PRODUCTS)}))

    def price(self, exprs: Sequence[Expr]) -> float:
        """The price as written. Each level pays what it adds to the cost of those outside it."""
        levels = self.levels
        needed = dict.fromkeys(exprs, len(self.runs))  # The innermost level that uses each.
        for expr in postorder(exprs):
            for arg in expr.args:
                needed[arg] = max(needed.get(arg, 0), levels[expr])
        spans = [(expr, levels[expr], user) for expr, user in needed.items() if expr.args]
        total = paid = 0.0
        for level in sorted({own for _, own, _ in spans}):
            price = self.cost(*[expr for expr, own, user in spans if own <= level < user])
            price = price[0] if isinstance(price, tuple | list) else price
            if price != paid:  # Both may be infinite.
                total, paid = total + (price - paid) * self.runs[level], price
        return total


def _guess_trips(var: Var) -> float:
    """The number of trips if it is known, otherwise the nearest to `_USUAL_TRIPS` that the ranges allow."""
    assert var.low is not None and var.high is not None
    fewest, most = interval_of(node("-", var.high, var.low))
    return max(1, min(max(fewest, _USUAL_TRIPS * var.multiple_of), most, _MOST_RUNS) / var.multiple_of)


class LoopPrices(ListedPrices):
    """What the search pays under a `LoopCost`. A sum is priced as `regroup` will write it."""

    def __init__(self, known: Inequalities, cost: LoopCost) -> None:
        super().__init__(known, cost.cost if type(cost.cost) is CostModel else DEFAULT_COST)
        self._cost = cost
        self._levels: dict[Atom, int] = {}

    def of_operator(self, op: str, operands: Sequence[Item], *, paired: bool = False) -> float:
        atoms = [atom for item in operands for atom in (item.atoms if isinstance(item, Poly) else [item])]
        return super().of_operator(op, operands, paired=paired) * self._runs(atoms)

    def of_sum(self, poly: Poly) -> float:
        factored, total = self.known.ring.factored, 0.0
        runs = [self._runs(factored[monomial]) for monomial, _ in poly.terms]
        for (monomial, coefficient), count in zip(poly.terms, runs, strict=True):
            if len(factored[monomial]) > 1:
                total += count * self.model.multiply
            elif monomial != 1 and abs(coefficient) > 1:
                total += count * price_operator(self.model, "*", None, coefficient)
        return total + sum(sorted(runs)[1:]) * self.model.simple

    def _runs(self, atoms: Iterable[Atom]) -> float:
        return self._cost.runs[max(map(self._level, atoms), default=0)]

    def _level(self, root: Atom) -> int:
        levels, stack = self._levels, [root]
        while root not in levels:
            atom = stack[-1]
            inner = [each for arg in atom.args for each in arg.atoms]
            if missing := [each for each in inner if each not in levels]:
                stack += missing
            elif atom.args:
                levels[stack.pop()] = max([levels[each] for each in inner], default=0)
            else:
                levels[stack.pop()] = self._cost.levels[atom.expr]
        return levels[root]
