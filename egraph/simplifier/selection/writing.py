"""Polynomials back to expressions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ...expr.nodes import Expr, const, is_condition, node
from ..inequalities import Inequalities
from ..ring import NOTATION, SYMMETRIC, Atom, Poly
from .sums import SumWriter, rank

Item: TypeAlias = Atom | Poly
Choices: TypeAlias = Mapping[Item, Poly]
"""For some atoms and sums, an equal polynomial to write in their place."""


class Draft(NamedTuple):
    exprs: list[Expr]
    written: dict[Item, Expr]
    """Every atom and sum that the expressions hold, operands first."""
    plans: dict[Item, Spelling]
    choices: Choices


class Spelling(NamedTuple):
    op: str
    operands: tuple[Item, ...]
    total: Poly | None = None
    """The sum to write, if it is one."""


class PolyWriter:
    def __init__(self, known: Inequalities, multiples: Mapping[Atom, tuple[Poly, int]]) -> None:
        self.known, self.ring, self.multiples = known, known.ring, multiples
        self.met_products = False
        """Whether some sum has had terms with a size in common, so that `factor_sizes` matters."""
        self.fuses = False
        """Whether a multiplication is free beside an addition, so that sums are best left flat."""
        self._operands: dict[int, list[Poly]] = {}
        self._shaped: dict[Poly, Poly] = {}
        self._plans: dict[object, Spelling] = {}
        self._sums: dict[object, Expr] = {}

    def share(self, roots: Sequence[Poly], atoms: Sequence[Atom]) -> list[Poly]:
        """Note the sums that are computed anyway, so that other sums can be written in terms of them."""
        operands: list[Item] = list(roots) if len(roots) > 1 else []
        for atom in atoms:
            is_comparison = atom.op in ("NonNeg", "Zero")
            operands += self.plan(atom, None).operands if is_comparison else atom.args
        shared = [poly for poly in dict.fromkeys(operands) if isinstance(poly, Poly) and len(poly.terms) > 1]
        for poly in shared:
            self._operands.setdefault(poly.terms[-1][0], []).append(poly)
        self._shaped.clear()
        self._plans.clear()
        return shared

    def shape(self, poly: Poly) -> Poly:
        """The polynomial as it will be written: with shared sums as atoms, and n // 8 for 2 * (n // 16)."""
        found = self._shaped.get(poly)
        if found is None:
            found = self._with_shared(poly) if len(poly.terms) > 1 and self._operands else poly
            if self.multiples:
                found = self._with_multiples(found)
            self._shaped[poly] = found
        return found

    def _with_shared(self, poly: Poly) -> Poly:
        ring, whole = self.ring, poly
        held = dict(poly.terms)
        candidates = [shared for monomial in held for shared in self._operands.get(monomial, ())]
        for shared in sorted(candidates, key=lambda shared: -len(shared.terms)):
            if (len(shared.terms), shared.index) >= (len(whole.terms), whole.index):
                continue  # An order, so that two sums are never written in terms of each other.
            monomial, coefficient = shared.terms[-1]
            times = held.get(monomial, 0) // coefficient
            varying = [term for term in shared.terms if term[0] != 1]
            if not times or any(held.get(m) != c * times for m, c in varying):
                continue
            if len(varying) > 1 or held.get(1) == shared.constant * times:
                poly = ring.add(ring.add(poly, shared, -times), ring.opaque("Same", shared).poly, times)
                held = dict(poly.terms)
        return poly

    def _with_multiples(self, poly: Poly) -> Poly:
        terms: dict[int, int] = {}
        for monomial, coefficient in poly.terms:
            for atom in self.ring.factored[monomial]:
                if atom in self.multiples and (times := math.gcd(coefficient, self.multiples[atom][1])) > 1:
                    whole, step = self.multiples[atom]
                    part = self.ring.apply("Div", whole, self.ring.const(step // times))
                    self.known.narrow_sum(part, *self.known.range(self.ring.scale(atom.poly, times)))
                    monomial, coefficient = monomial // atom.prime * part.terms[0][0], coefficient // times
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return self.ring.poly(terms)

    def write(self, roots: Sequence[Poly], choices: Choices, *, factor_sizes: bool = True) -> Draft | None:
        """None if the choices go round in a circle."""
        written: dict[Item, Expr] = {}
        started: dict[Item, Spelling] = {}
        stack: list[Item] = list(roots)
        while stack:
            item = stack[-1]
            if item in written:
                stack.pop()
                continue
            plan = started.get(item)
            if plan is None:
                plan = started[item] = self.plan(item, choices.get(item))
                if missing := [operand for operand in plan.operands if operand not in written]:
                    if any([operand in started for operand in missing]):
                        return None
                    stack += missing
                    continue
            written[item] = self._finish(item, plan, written, factor_sizes)
            stack.pop()
        self.ring.work += len(written)
        return Draft(
            [written[root] for root in roots], written, {item: started[item] for item in written}, choices
        )

    def plan(self, item: Item, choice: Poly | None) -> Spelling:
        key = item if choice is None else (item, choice)
        plan = self._plans.get(key)
        if plan is None:
            if isinstance(item, Poly):
                shaped = self.shape(choice or item)
                plan = Spelling("sum", shaped.atoms, shaped)
            else:
                plan = self._plan_atom(item) if choice is None else Spelling("Same", (choice,))
            self._plans[key] = plan
        return plan

    def _plan_atom(self, atom: Atom) -> Spelling:
        if atom.op not in ("NonNeg", "Zero"):
            return Spelling(atom.op, atom.args)
        (operand,) = atom.args
        if atom.op == "NonNeg":
            is_equation = self.known.interval(operand)[1] == 0 and any(a.op == "Mod" for a in operand.atoms)
            return self._plan_comparison("==" if is_equation else ">=", operand)
        if (inner := operand.atom) is not None and inner.op in ("Both", "Either"):
            return Spelling("not", (operand,))
        if inner is not None and inner.op == "Zero":
            return self._plan_comparison("!=", inner.args[0])
        return self._plan_comparison("==", operand)

    def _plan_comparison(self, op: str, difference: Poly) -> Spelling:
        """`difference op 0`, with each term on the side where it is positive."""
        ring, difference = self.ring, self.shape(difference)
        constant = difference.constant
        left = ring.sorted_terms(tuple([(m, c) for m, c in difference.terms if m != 1 and c > 0]))
        right = ring.sorted_terms(tuple([(m, -c) for m, c in difference.terms if m != 1 and c < 0]))
        if shared := {c for _, c in left.terms if c > 1}.intersection([c for _, c in right.terms]):
            # One product then serves both. It leaves a side that has other terms, if there is one.
            side = left if any([c not in shared for _, c in left.terms]) else right
            moved = ring.sorted_terms(tuple([term for term in side.terms if term[1] in shared]))
            left, right = ring.add(left, moved, -1), ring.add(right, moved, -1)
        if not right.terms:
            return Spelling(op, (left, ring.const(-constant)))
        if op != ">=":
            return Spelling(op, (right, ring.shift(left, constant)))
        if constant == 0 and left.terms:
            return Spelling("<=", (right, left))
        return Spelling("<", (right, ring.shift(left, constant + 1)))

    def _finish(self, item: Item, plan: Spelling, written: dict[Item, Expr], factor_sizes: bool) -> Expr:
        op = plan.op
        operands = [written[operand] for operand in plan.operands]
        if isinstance(item, Poly):
            poly = plan.total
            assert poly is not None
            if poly.value is not None:
                return const(poly.value)
            if poly is poly.atoms[0].poly:
                return operands[0]
            key = (poly, self.fuses, *map(id, operands))
            expr = self._sums.get(key if key in self._sums else (key, factor_sizes))
            if expr is None:
                writer = SumWriter(self.ring, written, factor_sizes=factor_sizes, fuses=self.fuses)
                expr = writer.write(poly)
                self._sums[(key, factor_sizes) if writer.met_products else key] = expr
                self.met_products = self.met_products or writer.met_products
            return expr
        if op == "Leaf":
            return item.expr
        if op == "Same":
            return operands[0]
        if op in SYMMETRIC and operands[0].args and operands[1].args:
            operands.sort(key=lambda operand: (-operand.depth, rank(operand)))
        if op in ("Both", "Either"):  # `and` and `or` give an operand, which must then be 0 or 1.
            for place in (1,) if op == "Both" else (0, 1):
                low, high = self.known.range(item.args[place])
                if (low < 0 or high > 1) and not is_condition(operands[place]):
                    operands[place] = node("!=", operands[place], const(0))
        return node(NOTATION.get(op, op), *operands)
