"""Keeping a result's intermediates within the integer width that the input's fit.

Whether the input fits cannot be decided cheaply, so it is taken to, until a point shows that it does not.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

from ...errors import RestrideError
from ...expr.intervals import INF, Interval, intervals
from ...expr.nodes import Const, Expr, Var, const
from ...expr.walk import always_read, evaluate, postorder, variables
from ..normalizing import Normalizer
from ..ring import Atom, Poly
from .writing import Draft, Item

_WIDTHS = (32, 64)
_GROWING = frozenset({"+", "-", "*", "neg", "<<", "//", "tdiv", "cdiv"})
"""Any other operator's value fits wherever its operands do."""
_NO_LARGER = frozenset({"Same", "Div", "Mod", "TDiv", "TRem", "Min", "Max", "<", "<=", ">=", "==", "!="})
_FAR = 2**80
_WORK_PER_ITEM = 8
_MOST_REPAIRS = 128
_MOST_COMPARISONS = 24


class WidthGuard:
    def __init__(
        self, lowering: Normalizer, roots: Sequence[Expr], facts: Sequence[Expr], index_bits: int | None
    ) -> None:
        self.lowering, self.known = lowering, lowering.scope.known
        self.roots, self.facts, self.index_bits = roots, facts, index_bits
        self._fitting: dict[Expr, bool] = {}
        self.earlier: WidthGuard | None = None
        """The guard of the user's own input, if these roots are a result of it."""

    def overflows(self, draft: Draft) -> int:
        """How many intermediates are not proved to fit."""
        narrowest = 2 ** (min(_WIDTHS[0], self.index_bits or _WIDTHS[0]) - 1)
        if self._magnitude(draft) < narrowest or self._limit == INF:
            return 0
        ranges = self._ranges(draft)  # More than the draft's items, if a leaf hides a guarded choice.
        self.known.ring.work += max(_WORK_PER_ITEM * len(draft.written), len(ranges))
        wide = [
            expr
            for expr, (low, high) in ranges.items()
            if (low < -narrowest or high >= narrowest) and self._may_grow(expr)
        ]
        if not wide:
            return 0
        computed = set(postorder(draft.exprs)).difference(self._read, draft.exprs)
        wide = [expr for expr in wide if expr in computed]
        if unchecked := [expr for expr in wide if expr not in self._fitting]:
            polys = self._polys(draft)
            self._fitting.update({expr: self._fits(expr, ranges, polys) for expr in unchecked})
        return sum([not self._fitting[expr] for expr in wide])

    def admits(self, exprs: Sequence[Expr]) -> bool:
        """Whether every intermediate is proved to fit, of equal expressions that are no draft."""
        if self._limit == INF:
            return True
        self.lowering.lower(exprs)
        scope, order = self.lowering.scope, postorder(exprs)
        polys = {e: scope.apply_rewrites(self.lowering.values[e]) for e in order if e in self.lowering.values}
        ranges = intervals(exprs, {expr: self.known.range(poly) for expr, poly in polys.items()})
        new = [
            expr for expr in order if expr not in self._read and expr not in exprs and self._may_grow(expr)
        ]
        return all(self._fits(expr, ranges, polys) for expr in new)

    def _may_grow(self, expr: Expr) -> bool:
        return expr.op in _GROWING or expr.op == "const" or bool(expr.args and self._wide_variables)

    def _magnitude(self, draft: Draft) -> float:
        """A quick bound on all intermediates: however a sum is grouped, no part exceeds its terms' sizes."""
        ring, ranges = self.known.ring, self.known.ranges
        sizes: dict[Item, float] = {}
        for item, (op, operands, total) in draft.plans.items():
            size: float = 0
            if total is not None:
                for monomial, coefficient in total.terms:
                    size += math.prod(
                        [sizes[atom] for atom in ring.factored[monomial]], start=abs(coefficient)
                    )
            elif isinstance(item, Atom) and item in ranges:
                size = max(-ranges[item][0], ranges[item][1], 1)
            else:
                size = max([sizes[operand] for operand in operands]) + 1 if op in _NO_LARGER else INF
            if size > _FAR or (op == "Leaf" and draft.written[item].args):
                return INF
            sizes[item] = size
        return max(sizes.values(), default=0)

    def _ranges(self, draft: Draft) -> dict[Expr, Interval]:
        known = {}
        for item, expr in draft.written.items():
            if isinstance(item, Poly):
                known[expr] = self.known.interval(item)
            elif item in self.known.ranges:
                known[expr] = self.known.ranges[item]
        return intervals(draft.exprs, known)

    def _fits(self, expr: Expr, ranges: dict[Expr, Interval], polys: dict[Expr, Poly]) -> bool:
        low, high = ranges[expr]
        limit = self._limit
        if -limit <= low and high < limit:
            return True
        if (
            expr.op in ("//", "tdiv", "cdiv") and not self._wide_variables
        ):  # Only the least integer over -1 outgrows its operands.
            return (
                ranges[expr.args[1]][0] >= 0
                or ranges[expr.args[1]][1] < -1
                or ranges[expr.args[0]][0] > -limit
            )
        if expr not in polys:
            return False
        poly, negated = polys[expr], self.known.ring.scale(polys[expr], -1)
        if poly in self._intermediates:
            return True
        tight = self.known.range(poly)
        return (min(high, tight[1]) < limit or self._is_dominated(poly)) and (
            max(low, tight[0]) >= -limit or self._is_dominated(negated)
        )

    def _is_dominated(self, poly: Poly) -> bool:
        """Whether something that the input computes is at least as large."""
        return any(self.known.gap(other, poly) >= 0 for other in self._ceilings)

    def _polys(self, draft: Draft) -> dict[Expr, Poly]:
        ring = self.known.ring
        polys: dict[Expr, Poly] = {}
        for item, expr in draft.written.items():
            if not isinstance(item, Atom):
                polys[expr] = item
            elif item.op != "Same":
                polys.setdefault(expr, self.lowering.scope.apply_rewrites(item.poly))
        for expr in postorder(draft.exprs, lambda expr: expr.args):
            args = [polys[arg] for arg in expr.args if arg in polys]
            if isinstance(expr, Const) and abs(expr.value) < _FAR:
                polys[expr] = ring.const(expr.value)
            elif expr.op in ("+", "-", "*", "neg") and len(args) == len(expr.args):
                if expr.op == "*":
                    polys[expr] = ring.multiply(*args)
                else:
                    start = ring.zero if expr.op == "neg" else args[0]
                    polys[expr] = ring.add(start, args[-1], 1 if expr.op == "+" else -1)
        return polys

    @functools.cached_property
    def _read(self) -> set[Expr]:
        return set(always_read(self.roots))

    @functools.cached_property
    def _wide_variables(self) -> set[Expr]:
        """A bounded variable may be wider than everything that the input computes from it."""
        ranges = intervals(variables(self.roots))
        return {
            expr
            for expr, (low, high) in ranges.items()
            if isinstance(expr, Var) and self.index_bits is None and self._limit <= max(-low - 1, high) < INF
        }

    @functools.cached_property
    def _intermediates(self) -> dict[Poly, None]:
        scope = self.lowering.scope
        return {
            scope.apply_rewrites(poly): None
            for expr, poly in self.lowering.values.items()
            if expr in self._read and expr not in self._wide_variables
        }

    @functools.cached_property
    def _ceilings(self) -> list[Poly]:
        """The input's largest intermediates, and the last value of each index that it reads."""
        ring, values = self.known.ring, self.lowering.values
        ceilings = [poly for poly in self._intermediates if self.known.interval(poly)[1] >= self._limit]
        lasts = []
        if not self.facts:
            for var in [var for var in variables(self.roots) if var not in self._wide_variables]:
                if (
                    var in self._read
                    and var.low is const(0)
                    and var.high in values
                    and not ring.leaf(var).is_size
                ):
                    lasts.append(ring.shift(self.lowering.scope.apply_rewrites(values[var.high]), -1))
        return [*lasts, *ceilings[::-1]][:_MOST_COMPARISONS]

    @functools.cached_property
    def _limit(self) -> float:
        if self.earlier is not None:
            return self.earlier._limit
        reach = 0
        for toward in ((1, 1), (1, -1), (-1, -1)):
            if reach < 2 ** (_WIDTHS[-1] - 1):
                reach = max(reach, self._reach(toward))
        limits = [2 ** (width - 1) for width in _WIDTHS if reach < 2 ** (width - 1)]
        if self.index_bits is not None:
            limits.append(2 ** (self.index_bits - 1))
        return min(limits, default=INF)

    def _reach(self, toward: tuple[int, int]) -> int:
        """The size of the input's largest intermediate at one corner: sizes, then indices, high or low."""
        values: dict[Expr, int] = {}
        with contextlib.suppress(RestrideError):
            point = self._corner(toward)
            if point is not None:
                for root in self.roots:
                    evaluate(root, point, values)
                counted = [
                    v for e, v in values.items() if e.args or (isinstance(e, Var) and abs(v) > _FAR // 2)
                ]
                return max([value if value >= 0 else -value - 1 for value in counted], default=0)
        return 0

    def _corner(self, toward: tuple[int, int]) -> dict[str, Any] | None:
        from ...prover.entries import Entries, list_room, unknown_tables  # Late, to keep start-up short.
        from ...prover.problem import Point, evaluate_ends

        point: Point = {}
        unknown = unknown_tables([*self.roots, *self.facts])
        for table in unknown:
            point[table.name] = Entries(table, point, lambda low, high: toward[1] * _FAR)
        facts = [*self.facts, *list_room(unknown)]
        waiting = [(fact, {var.name for var in variables([fact])}) for fact in facts]
        for var in variables([*self.roots, *self.facts]):
            low, high = evaluate_ends(var, point)
            low = min(high or 0, 0) - _FAR if low is None else low
            values = range(low, max(low, 0) + _FAR if high is None else high)
            values = values[-low % var.multiple_of :: var.multiple_of]
            due = [fact for fact, names in waiting if var.name in names and names <= {*point, var.name}]
            direction = toward[not self.known.ring.leaf(var).is_size]
            for point[var.name] in values[::-direction][:_MOST_REPAIRS]:
                read: dict[Expr, int] = {}
                if all(evaluate(fact, point, read) for fact in due):
                    break
                self.known.ring.work += len(read)
                if self.lowering.scope.budget.is_spent():
                    return None
            else:
                return None
        return point
