"""Expressions to polynomials, from the inside out.

All operators whose operands are saturated go to egglog together, so the number of rounds follows the nesting
of the input and not its size.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from ..expr.intervals import EVERYTHING, INF, LARGEST, Interval, intervals, may_be_undefined
from ..expr.nodes import Const, Expr, Table, Var, const, node
from ..expr.operators import COMPARISONS, DIVISIONS, LAZY, LOOKUP, OPERATORS, QUOTIENT_OF, SHIFTS
from ..expr.walk import always_read, conjuncts, declarations, operands_and_bounds, postorder
from .agenda import normalize
from .context import assume
from .ring import Atom, Oversized, Poly, TableRanges
from .scope import Scope

BranchSimplifier: TypeAlias = Callable[[Expr, Expr], Expr]
"""Simplifies an expression as a question of its own, given a condition."""

_LINEAR = frozenset({"+", "-", "neg", "~"})
_LOGIC = frozenset({"and", "or", "not"})
_TALLEST_LAYER = 8
_MOST_SHALLOW_LAYERS = 5
_MOST_FACT_PASSES = 8
_OPAQUE_LITERAL = 2**128


def _is_linear(expr: Expr) -> bool:
    op = expr.op
    return op in _LINEAR or (op == "*" and (_is_small(expr.args[1]) or _is_small(expr.args[0])))


def _is_small(expr: Expr) -> bool:
    return type(expr) is Const and abs(expr.value) < _OPAQUE_LITERAL


class Normalizer:
    def __init__(self, scope: Scope, simplify_branch: BranchSimplifier) -> None:
        self.scope, self.ring = scope, scope.ring
        self.values: dict[Expr, Poly] = {}
        """The polynomial of each subexpression, apart from the inner nodes of sums."""
        self.multiples: dict[Atom, tuple[Poly, int]] = {}
        """A leaf q that stands for n // k where k divides n, with n and k."""
        self.choices: dict[Expr, Expr] = {}
        """What became of each choice that guards a division."""
        self.unguarded: set[Expr] = set()
        """Those results that guard nothing any more, and so are no leaves."""
        self.asked_of: dict[Expr, list[tuple[int, Expr]]] = {}
        """The places of its operands that were simplified, each with the condition assumed."""
        self._simplify_branch = simplify_branch

    def declare(self, roots: Sequence[Expr], facts: Sequence[Expr]) -> None:
        """Take in the ranges of all variables and tables, and the facts."""
        declared = declarations([*roots, *facts])
        ends = [end for var in declared for end in operands_and_bounds(var) if type(end) is not Const]
        sizes = {var for var in postorder(ends) if isinstance(var, Var | Table)} if ends else set()
        steps = _steps(facts) if facts else {}
        # Bounds are cancelled from the youngest atom to the oldest, so the sizes come first.
        for var in sorted(declared, key=lambda var: var not in sizes):
            if isinstance(var, Var):
                self._declare(var, var in sizes, steps.get(var, 1))
            else:
                self._declare_table(var)
        pending = self.lower(conjuncts(facts)) if facts else []
        while pending:  # The plainest facts come first, since they may simplify the others.
            depths = [max([atom.depth for atom in fact.atoms], default=0) for fact in pending]
            cut = min(depths) if len(set(depths)) <= _MOST_FACT_PASSES else max(depths)
            assume(self.scope, [fact for fact, depth in zip(pending, depths, strict=True) if depth <= cut])
            pending = [fact for fact, depth in zip(pending, depths, strict=True) if depth > cut]
            pending = normalize(self.scope, pending)

    def _declare(self, var: Var, is_size: bool, step: int) -> None:
        ring, scope, known = self.ring, self.scope, self.scope.known
        low, high = self._bound(var.low), self._bound(var.high)
        atom = ring.leaf(var, is_size=is_size)
        self.values[var] = atom.poly
        least = -INF if low is None else known.range(low)[0]
        known.narrow(atom, least, INF if high is None else known.range(high)[1] - 1)
        if low is not None and low.atoms:
            known.bound(atom, ring.add(atom.poly, low, -1))
        if high is not None and high.atoms:
            known.bound(atom, ring.shift(ring.add(high, atom.poly, -1), -1))
            ring.note_factor(high)
        if low is not None and high is not None and (low.atoms or high.atoms):
            self._assume_positive(ring.add(high, low, -1))
        step = math.lcm(step, var.multiple_of)
        least, most = known.ranges.get(atom, EVERYTHING)
        if least == most:
            scope.rewrite(atom, ring.const(int(least)))
            scope.note(atom.poly, scope.rewrites[atom], "range")
        elif 1 < step < _OPAQUE_LITERAL and atom not in known.bounds:
            part = ring.leaf(node("//", var, const(step)), is_size=is_size)
            self.multiples[part] = (atom.poly, step)
            scope.rewrite(atom, ring.scale(part.poly, step))

    def _declare_table(self, table: Table) -> None:
        length, low, high = map(self._bound, (table.length, table.low, table.high))
        assert length is not None
        leaf = self.values[table] = self.ring.leaf(table).poly
        self.ring.tables[leaf] = TableRanges(table, length, low, high)

    def _bound(self, end: Expr | None) -> Poly | None:
        if type(end) is Const and _is_small(end):
            return self.ring.const(end.value)
        return None if end is None else self.lower([end])[0]

    def _assume_positive(self, extent: Poly) -> None:
        """A variable has a value, so its range is not empty."""
        known = self.scope.known
        if known.range(extent)[0] >= 1:
            return
        known.assume(self.ring.shift(extent, -1))
        if len(extent.terms) == 1:
            self._assume_nonzero_factors(extent)
        self.scope.reconsider()

    def _assume_nonzero_factors(self, monomial: Poly) -> None:
        for atom in monomial.atoms:
            if self.scope.known.ranges.get(atom, EVERYTHING)[0] == 0:
                self.scope.known.narrow(atom, 1, INF)

    def lower(self, roots: Sequence[Expr]) -> list[Poly]:
        """The saturated polynomials of the roots."""
        values = self.values
        order = postorder(roots, lambda expr: () if expr in values else expr.args)
        if guarded := _find_guards(order, roots):
            order = postorder(roots, lambda expr: () if expr in values or expr in guarded else expr.args)
            choices = {expr: self._simplify_choice(expr) for expr in order if expr in guarded}
            self.choices.update(choices)
            ranges = intervals(list(choices.values()))  # In one walk, since they may share most of it.
            for expr, choice in choices.items():
                is_plain = _is_small(choice) or self._has_lost_guards(choice)
                values[expr] = self.lower([choice])[0] if is_plain else self._opaque(choice, ranges)
                if is_plain:
                    self.unguarded.add(choice)
        layers = self._layers(order)
        self.scope.cautious = self.scope.cautious or len(layers) > _MOST_SHALLOW_LAYERS
        for layer in layers:
            for expr in layer:
                values[expr] = self._value(expr) if _is_linear(expr) else self._apply(expr)
            # A link of a chain is saturated only if something else needs it.
            links = {expr.args[0] for expr in layer if expr.op in ("//", "%")} - self._shared
            due = [expr for expr in layer if expr not in links and not _is_linear(expr)]
            values.update(zip(due, normalize(self.scope, [values[expr] for expr in due]), strict=True))
        return normalize(self.scope, [self._value(root) for root in roots])

    def _has_lost_guards(self, choice: Expr) -> bool:
        """Whether simplifying its operands has left a choice nothing that may be undefined."""
        if self.scope.budget.is_spent():
            return False
        order = postorder([choice])
        self.ring.work += len(order)
        return not any(map(_may_be_partial, order))

    def _layers(self, order: list[Expr]) -> list[list[Expr]]:
        """The nodes that get a polynomial of their own, grouped by how many operators they wait for."""
        order = [expr for expr in order if expr.args and expr not in self.values]
        uses = Counter([arg for expr in order for arg in expr.args if arg.args])
        self._shared = {expr for expr, count in uses.items() if count > 1}
        places: dict[Expr, tuple[int, int]] = {}  # Its layer, and how many operators of that layer it is on.
        layers: list[list[Expr]] = [[]]
        for expr in order:
            level, height = max([places.get(arg, (0, 0)) for arg in expr.args if arg.args], default=(0, 0))
            is_linear = _is_linear(expr)
            if not is_linear:
                stays = height < _TALLEST_LAYER and self._may_share_layer(expr, places, level)
                level, height = (level, height + 1) if stays else (level + 1, 1)
            places[expr] = level, height
            if not is_linear or expr in self._shared:
                if level == len(layers):
                    layers.append([])
                layers[level].append(expr)
        return layers

    def _may_share_layer(self, expr: Expr, places: dict[Expr, tuple[int, int]], level: int) -> bool:
        """Whether the operator need not wait for its operands' ranges: products, logic and x // a % b."""
        first, last = expr.args[0], expr.args[-1]
        if expr.op in _LOGIC:
            return all([arg.op in _LOGIC or arg.op in COMPARISONS for arg in expr.args])
        is_link = expr.op in ("//", "%") and first.op == "//" and first in places
        return expr.op == "*" or (is_link and (not last.args or places.get(last, (0, 0))[0] < level))

    def _value(self, root: Expr) -> Poly:
        """Flatten a sum in one pass, down to the nodes that have polynomials."""
        values = self.values
        if root in values:
            return values[root]
        if type(root) is Const and _is_small(root):
            return self.ring.const(root.value)
        terms: dict[int, int] = {}
        stack = [(root, 1)]
        while stack:
            expr, scale = stack.pop()
            if type(expr) is Const:
                if _is_small(expr):
                    terms[1] = terms.get(1, 0) + expr.value * scale
                    continue
                values[expr] = self._opaque(expr, intervals([expr]))
            if expr in values:
                for monomial, coefficient in values[expr].terms:
                    terms[monomial] = terms.get(monomial, 0) + coefficient * scale
                continue
            op, first, last = expr.op, expr.args[0], expr.args[-1]
            if op == "*":
                factor, other = (last, first) if _is_small(last) else (first, last)
                assert isinstance(factor, Const)
                if not -LARGEST < scale < LARGEST:
                    raise Oversized
                stack.append((other, scale * factor.value))
            elif op in ("+", "-"):
                stack += [(first, scale), (last, scale if op == "+" else -scale)]
            else:
                terms[1] = terms.get(1, 0) - scale * (op == "~")
                stack.append((first, -scale))
        values[root] = poly = self.ring.poly(terms)
        return poly

    def _apply(self, expr: Expr) -> Poly:
        ring, op = self.ring, expr.op
        args = [self.scope.normal(self._value(arg)) for arg in expr.args]
        a, b = args[0], args[-1]
        if op in DIVISIONS and len(b.terms) == 1:
            self._assume_nonzero_factors(b)
        elif op == "*":
            ring.note_factor(a)
            ring.note_factor(b)
        return self._combine(expr, args)

    def read(self, expr: Expr, args: Sequence[Poly]) -> Poly:
        """One node's polynomial, given those of its operands, with nothing rewritten and nothing learned."""
        ring = self.ring
        if type(expr) is Const and _is_small(expr):
            return ring.const(expr.value)
        if not args:
            leaf = ring.leaf(expr).poly
            parts = [ring.scale(q.poly, k) for q, (whole, k) in self.multiples.items() if whole is leaf]
            return parts[0] if parts else leaf
        if expr.op in ("+", "-"):
            return ring.add(args[0], args[1], 1 if expr.op == "+" else -1)
        if expr.op in _LINEAR:
            return ring.shift(ring.scale(args[0], -1), -(expr.op == "~"))
        return self._combine(expr, args)

    def _combine(self, expr: Expr, args: Sequence[Poly]) -> Poly:
        ring, op, a, b = self.ring, expr.op, args[0], args[-1]
        match op:
            case "*":
                return ring.multiply(a, b)
            case "cdiv":
                return ring.scale(ring.apply("Div", ring.scale(a, -1), b), -1)
            case "<" | "<=" | ">" | ">=":
                difference = ring.add(b, a, -1) if op[0] == "<" else ring.add(a, b, -1)
                return ring.apply("NonNeg", ring.shift(difference, -(len(op) == 1)))
            case "==" | "!=":
                equal = ring.apply("Zero", ring.add(a, b, -1))
                return equal if op == "==" else ring.apply("Zero", equal)
            case "lookup":
                return ring.apply("Lookup", a, b)
            case "not":
                return ring.apply("Zero", a)
            case "and" if not self._is_flag(expr.args[1], b):
                return ring.apply("Where", a, b, ring.zero)
            case "or" if not (self._is_flag(expr.args[0], a) and self._is_flag(expr.args[1], b)):
                return ring.apply("Where", a, a, b)
        return ring.apply(OPERATORS[op].atom, *args)

    def _is_flag(self, expr: Expr, poly: Poly) -> bool:
        if expr.op in COMPARISONS or (
            poly.atom is not None and poly.atoms[0].op in ("Both", "Either", "Zero")
        ):
            return True
        low, high = self.scope.known.range(poly)
        return low >= 0 and high <= 1

    def _opaque(self, expr: Expr, ranges: Mapping[Expr, Interval]) -> Poly:
        """A leaf for a huge literal, or for a choice that guards a division or a lookup.

        That operation is undefined on part of the domain, so no rule may see it or lift it out of its
        branch.
        """
        atom = self.ring.leaf(expr)
        self.scope.known.narrow(atom, *ranges[expr])
        return atom.poly

    def _simplify_choice(self, expr: Expr) -> Expr:
        """A choice that guards a division, with each operand simplified as a question of its own."""
        asked = self.asked_of[expr] = []

        def simplify(place: int, fact: Expr) -> Expr:
            asked.append((place, fact))
            return self._simplify_branch(expr.args[place], fact)

        condition = simplify(0, const(1))
        if isinstance(condition, Const):
            taken = LAZY[expr.op][not condition.value]
            return simplify(taken, const(1)) if taken else condition
        facts = [
            fact
            for place, fact in zip(LAZY[expr.op], (condition, node("not", condition)), strict=True)
            if place
        ]
        return node(expr.op, condition, *map(simplify, range(1, len(expr.args)), facts))


def _steps(facts: Sequence[Expr]) -> dict[Expr, int]:
    """What facts of the form `n % k == 0` say that each variable is a multiple of."""
    steps: dict[Expr, int] = {}
    zero = const(0)
    for fact in conjuncts(facts):
        if (fact.op == "==" and zero in fact.args) or fact.op == "not":
            rest = fact.args[-1] if fact.args[0] is zero else fact.args[0]
            if rest.op in QUOTIENT_OF and isinstance(k := rest.args[1], Const) and k.value:
                steps[rest.args[0]] = math.lcm(steps.get(rest.args[0], 1), k.value)
    return steps


def _may_be_partial(expr: Expr) -> bool:
    is_partial = expr.op in DIVISIONS or expr.op in SHIFTS
    return expr.op == LOOKUP or (is_partial and not (type(k := expr.args[1]) is Const and k.value > 0))


def _find_guards(order: list[Expr], roots: Sequence[Expr]) -> set[Expr]:
    """The choices that decide whether something undefined is read."""
    if not any(expr.op in LAZY for expr in order):
        return set()
    order = postorder(roots)
    partial = list(filter(_may_be_partial, order))
    if not partial:
        return set()
    ranges: dict[Expr, Interval] = intervals([expr.args[1] for expr in partial])
    risky = {expr for expr in partial if may_be_undefined(expr, ranges)}.difference(always_read(roots))
    guarded = set()
    for expr in order:
        if any(arg in risky for arg in expr.args):
            risky.add(expr)
            if expr.op in LAZY:
                guarded.add(expr)
    return guarded
