"""One spelling for the expressions that the rules prove equal on a domain.

An answer holds only where the question's roots are defined and its ranges are not empty. It may become a
union of two terms, which every other value then shares, only if that is everywhere: see `is_whole`.
"""

import zlib
from collections.abc import Hashable, Sequence
from typing import Any

from ..errors import LimitError, UndefinedError
from ..expr.nodes import Const, Expr, Table, Var, const, node
from ..expr.operators import DIVISIONS, LOOKUP, SHIFTS
from ..expr.walk import evaluate, operands_and_bounds, postorder, table_of, tables, variables
from ..prover.problem import evaluate_ends
from ..simplifier import arithmetic
from ..simplifier.domain import Domain

_MOST_CONDITIONS = 64
_MOST_LOOKALIKES = 4
_POINTS = 6
_ROUND_SIZE = 2**10 * 3 * 5
"""Sample sizes are multiples of this, so that they meet most facts about divisibility."""


class Canonicalizer:
    def __init__(self, domain: Domain) -> None:
        self.domain, self.facts = domain, domain.facts
        self._holds: dict[Expr, bool] = {}
        self._canonical: dict[Expr, Expr] = {}
        self._seen: dict[Hashable, list[Expr]] = {}

    def proves(self, claim: Expr) -> bool:
        if claim not in self._holds:
            value = claim.value if isinstance(claim, Const) else arithmetic.find_constant(claim, self.facts)
            self._holds[claim] = value == 1
        return self._holds[claim]

    def is_whole(self, roots: Sequence[Expr]) -> bool:
        """Whether it is proved that every subexpression always has a value and no range is ever empty."""
        # Each is a question of its own, since a joint one would assume what it asks.
        needed = conditions(roots)
        return len(needed) <= _MOST_CONDITIONS and all(map(self.proves, needed))

    def canonical(self, expr: Expr) -> Expr:
        """One spelling for all the equal extents and strides that this domain is shown."""
        if expr not in self._canonical:
            is_settled = isinstance(expr, Const) or not self.is_whole([expr])
            self._canonical[expr] = expr if is_settled else self.twin(*self.domain.simplify([expr]).exprs)
        return self._canonical[expr]

    def twin(self, expr: Expr, scope: Hashable = ()) -> Expr:
        """An earlier expression of this scope that is proved equal, or else this one. It must be whole.

        Values at sample points pick the few candidates, so the work is linear in the expressions seen.
        """
        if isinstance(expr, Const):
            return expr
        lookalikes = self._seen.setdefault((scope, _samples(expr)), [])
        if expr in lookalikes:
            return expr
        for lookalike in lookalikes[:_MOST_LOOKALIKES]:
            if arithmetic.find_constant(expr - lookalike, self.facts) == 0:
                return lookalike
        lookalikes.append(expr)
        return expr


def conditions(roots: Sequence[Expr]) -> list[Expr]:
    """What a question about the roots assumes, leaving out what is plain to see."""
    needed: list[Expr] = []
    for expr in postorder(roots, operands_and_bounds):
        if isinstance(expr, Var | Table) and expr.low is not None and expr.high is not None:
            needed.append(expr.low < expr.high)
        elif expr.op in DIVISIONS:
            needed.append(node("!=", expr.args[1], const(0)))
        elif expr.op in SHIFTS:
            needed.append(expr.args[1] >= 0)
        elif expr.op == LOOKUP:
            needed += [expr.args[1] >= 0, expr.args[1] < table_of(expr).length]
    return [claim for claim in dict.fromkeys(needed) if claim is not const(1)]


def _samples(expr: Expr) -> tuple[int | None, ...]:
    """The values at a few points, where a variable's value depends only on its name and its range."""
    names = variables([expr])
    unknown = [table for table in tables([expr]) if table.entries is None]
    values: list[int | None] = []
    for number in range(_POINTS):
        point: dict[str, Any] = {table.name: _SampleEntries(table.name) for table in unknown}
        try:
            for var in names:
                low, high = evaluate_ends(var, point)
                noise = hash((zlib.crc32(var.name.encode()), number)) >> 16
                point[var.name] = _inside(low, high, var.multiple_of, noise)
            values.append(evaluate(expr, point))
        except (UndefinedError, LimitError):
            values.append(None)
    return tuple(values)


class _SampleEntries(dict[int, int]):
    """Samples only pick candidates, so these need not be in their table's range."""

    def __init__(self, name: str) -> None:
        self._seed = zlib.crc32(name.encode())

    def __missing__(self, index: int) -> int:
        return hash((self._seed, index)) % 7


def _inside(low: int | None, high: int | None, step: int, noise: int) -> int:
    if high is None:
        value = max(low or 0, (noise % 97 + 1) * _ROUND_SIZE)
    else:
        value = high - 1 - noise % (_ROUND_SIZE if low is None else max(high - low, 1))
    value -= value % step
    return value + step if low is not None and value < low else value
