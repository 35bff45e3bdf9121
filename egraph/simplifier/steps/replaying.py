"""From a question's journal to steps on its own expression.

The term is rewritten a subterm at a time. A subterm takes a move when its polynomial is one that the question
replaced, earliest move first, so a finding about anything else is never listed.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...expr.nodes import Expr, const, node
from ...expr.walk import postorder, substitute
from ..equations import Equations
from ..normalizing import Normalizer
from ..outcome import REGROUPING, UNTRACED, RewriteStep
from ..ring import Atom, Oversized, Poly, atoms_within
from ..rounds import RoundResult
from ..selection.writing import Choices, Draft, PolyWriter
from .journal import Branch, Journal, Move
from .provenance import Hop, Provenance

_MOST_WORK = 150_000
"""Subterms visited and terms made for one question. What is left after that is one step."""
_MOST_SUMS_TRIED = 60
_MOST_MEMBERS = 12


class Guarded(NamedTuple):
    """An operand of a choice that guards a division, which was a question of its own."""

    result: Expr
    steps: Callable[[], list[list[RewriteStep]]]


class _Place(NamedTuple):
    journal: Journal
    under: tuple[Expr, ...]


class Replay:
    def __init__(self, lowering: Normalizer, guarded: Mapping[tuple[Expr, Expr], Guarded]) -> None:
        self.lowering, self.guarded, self.ring = lowering, guarded, lowering.ring
        self.writer = PolyWriter(lowering.scope.known, lowering.multiples)
        self.steps: list[RewriteStep] = []
        self.work = 0
        self._opaque = set(lowering.choices.values()) - lowering.unguarded
        self._polys: dict[Expr, Poly] = {}
        self._aliases: dict[Poly, Poly] = {}
        """Some atoms are written as another would be. This leads from the one read to the one meant."""
        self._replaced: set[Poly] = set()
        self._kept: set[Poly] = set()
        """Atoms of the result, to be left as they are."""
        self._split: set[Move] = set()
        """The splits into cases so far. Each leaves its term in both branches, so it is taken once."""
        self._provenance: dict[int, Provenance] = {}
        self._equations: dict[Journal, tuple[Equations, dict[Poly, tuple[RoundResult, Poly, Poly]]]] = {}

    def derive(self, root: Expr, goal: Poly, result: Expr, draft: Draft) -> list[RewriteStep]:
        """The steps from a root, by way of its normal form and the spellings chosen, to its result."""
        journal = self.lowering.scope.journal
        assert journal is not None
        if root is result:
            return []
        choices = {item: new for item, new in draft.choices.items() if item in draft.written}
        self.steps, place = [], _Place(journal, ())
        self._kept, self._replaced, self._split = set(), set(), set()
        self._aliases.clear()
        self._polys.clear()
        try:
            start = self._open_guards(root)
            opening = list(self.steps)
            normal, rearranged = journal.detours.get(goal, (goal, []))
            term = self._normalize(start, normal, place, result)
            for form, sides in rearranged:
                if self._lower(term) is not self._lower(result):
                    hops = self._bridge(*sides, place)
                    term = self._step(
                        term, term, self._write(form), hops[0].rule if hops else UNTRACED, place
                    )
            if self._lower(term) is not self._lower(result):
                term = self._respell(term, choices, place, result)
            self._step(term, term, result, REGROUPING, place)
            # Extraction may have undone a rewrite. If so, try for a shorter way that never makes it.
            self._kept = self._replaced & {atom.poly for atom in atoms_within([self._lower(result)])}
            if self._kept and self.work < _MOST_WORK:
                longer, self.steps, self._split = self.steps, opening, set()
                term = self._normalize(start, self._lower(result), place)
                self._step(term, term, result, REGROUPING, place)
                return min(longer, self.steps, key=lambda s: (sum(x.rule == UNTRACED for x in s), len(s)))
        except (Oversized, ZeroDivisionError):  # Reading a term can make what the question never made.
            return [RewriteStep(root, result, UNTRACED)]
        return self.steps

    def _step(self, term: Expr, before: Expr, after: Expr, rule: str, place: _Place) -> Expr:
        if before is after:
            return term
        last = self.steps[-1] if self.steps else None
        if last and last.after is before and last.under == place.under and rule == last.rule == REGROUPING:
            self.steps[-1:] = [last._replace(after=after)] * (last.before is not after)
        else:
            self.steps.append(RewriteStep(before, after, rule, place.under))
        return self._replace(term, before, after)

    def _replace(self, term: Expr, before: Expr, after: Expr) -> Expr:
        return substitute([term], {**{leaf: leaf for leaf in self._opaque}, before: after})[0]

    def _subterms(self, term: Expr) -> list[Expr]:
        order = postorder([term], lambda expr: () if expr in self._opaque else expr.args)
        self.work += len(order)
        return order

    def _lower(self, term: Expr) -> Poly:
        """The polynomial of a term as it stands, by ring arithmetic alone."""
        polys = self._polys
        for expr in postorder([term], lambda e: () if e in polys or e in self._opaque else e.args):
            if expr not in polys:
                operands = [] if expr in self._opaque else [polys[arg] for arg in expr.args]
                poly = self.lowering.read(expr, operands)
                polys[expr] = self._aliases.get(poly, poly)
                self.work += len(poly.terms)
                if self.work > 2 * _MOST_WORK:  # Each partial sum of a long sum is a polynomial.
                    raise Oversized
        return polys[term]

    def _write(self, poly: Poly) -> Expr:
        draft = self.writer.write([poly], {})
        assert draft is not None
        for item, expr in draft.written.items():
            if isinstance(item, Atom) and (read := self._lower(expr)) is not item.poly and read.atom:
                self._aliases = {a: item.poly if b is read else b for a, b in self._aliases.items()}
                self._aliases[read] = item.poly
                self._polys.clear()
        return draft.exprs[0]

    def _open_guards(self, root: Expr) -> Expr:
        choices = self.lowering.choices
        found = [e for e in postorder([root], lambda e: () if e in choices else e.args) if e in choices]
        for expr in found:
            operands = list(expr.args)
            for place, condition in self.lowering.asked_of[expr]:
                if (inner := self.guarded.get((expr.args[place], condition))) is not None:
                    under = () if condition is const(1) else (condition,)
                    self.steps += [step._replace(under=(*under, *step.under)) for step in inner.steps()[0]]
                    operands[place] = inner.result
            if (reached := node(expr.op, *operands)) is not choices[expr]:
                self.steps.append(RewriteStep(reached, choices[expr], REGROUPING))
        return substitute([root], {expr: choices[expr] for expr in found})[0]

    def _normalize(self, term: Expr, goal: Poly, place: _Place, result: Expr | None = None) -> Expr:
        taken: set[tuple[Poly, Poly, Poly]] = set()
        while (whole := self._lower(term)) is not goal:
            if result is not None and whole is self._lower(result):
                break
            options = [o for o in self._find_moves(term, place) if (whole, o[1], o[2].new) not in taken]
            if not options or self.work > _MOST_WORK:
                if result is not None and self.work > _MOST_WORK:
                    return self._step(term, term, result, UNTRACED, place)
                return self._close(term, goal, place)
            before, old, move = min(options, key=lambda option: option[2].time)
            self._replaced.add(old)
            taken.add((whole, old, move.new))
            term = self._replace(term, before, self._take(before, old, move, place))
        return term

    def _find_moves(self, term: Expr, place: _Place) -> Iterator[tuple[Expr, Poly, Move]]:
        """The moves open to subterms that have not cancelled, outermost first."""
        live, journals = set(atoms_within([self._lower(term)])), place.journal.chain()
        for expr in reversed(self._subterms(term)):
            self._lower(expr)
            poly = self._polys[expr]
            if live.issuperset(poly.atoms):
                for old in _find_parts(expr, poly):
                    for journal in () if old in self._kept else journals:
                        for move in journal.moves.get(old, ()):
                            if move.cause != "cases" or move not in self._split:
                                yield expr, old, move

    def _take(self, before: Expr, old: Poly, move: Move, place: _Place) -> Expr:
        new, cause = move.new, move.cause
        if cause == "branches" and self._lower(before) is old:
            for journal in place.journal.chain():
                for branch in journal.branches.get(old.atoms[0], ()):
                    before = self._enter(before, branch, place)
            return self._close(before, new, place, is_regrouped=True)
        hops: list[Hop] | None = None
        if not isinstance(cause, str):
            hops = self._trace(cause).find_hops(old, new)
        elif cause == "equations":
            hops = self._bridge(old, new, place)
        elif cause == "fact":
            hops = [Hop(old, new, REGROUPING)]
        elif cause == "cases":
            self._split.add(move)
            hops = [Hop(old, new, "where-same")]
        elif cause == "range":
            rounds = [r for j in place.journal.chain() for r in j.rounds[::-1] if old.atom in r.ranges]
            rule = self._trace(rounds[0]).bounding_rule(old, new.constant) if rounds else None
            hops = [Hop(old, new, rule or "single-value")]
        return self._follow(before, old, hops or [Hop(old, new, UNTRACED)], place)

    def _follow(self, term: Expr, old: Poly, hops: Sequence[Hop], place: _Place) -> Expr:
        """Take hops from `old`, which is the term's polynomial or is hidden in it."""
        whole, unseen = self._lower(term), UNTRACED
        for hop in hops:
            if hop.old is old:
                whole, old = self._put(whole, old, hop.new), hop.new
                is_done = not hop.rule and self._lower(term) is whole
                if not is_done:
                    term = self._step(term, term, self._write(whole), hop.rule or unseen, place)
            elif inner := [expr for expr in self._subterms(term) if self._lower(expr) is hop.old]:
                if hop.rule:
                    term = self._step(term, inner[-1], self._write(hop.new), hop.rule, place)
            else:  # It is about a part that is no subterm, so it shows only in the whole.
                unseen = hop.rule or unseen
        return term

    def _put(self, whole: Poly, old: Poly, new: Poly) -> Poly:
        """The polynomial with one of its `_find_parts` replaced."""
        if whole is old:
            return new
        values = {}
        for atom in whole.atoms:
            if atom.poly is old:
                values[atom] = new
            elif atom.args and old in (atom.args[0], *_find_tested(atom.args[0])):
                values[atom] = self.ring.apply(atom.op, self._put(atom.args[0], old, new), *atom.args[1:])
        return self.ring.substitute(whole, values)

    def _enter(self, term: Expr, branch: Branch, place: _Place) -> Expr:
        """Simplify one operand of a choice under its conditions."""
        conditions = [self._write(condition) for condition in branch.conditions]
        under = [condition if branch.holds else node("not", condition) for condition in conditions]
        inside = _Place(branch.journal, (*place.under, *under))

        def visit(expr: Expr) -> Expr:
            operands = list(expr.args)
            is_where = expr.op == "where"
            for k in (2 - branch.holds,) if is_where else reversed(range(len(operands))):
                if self._lower(operands[k]) is branch.old:
                    operands[k] = self._normalize(operands[k], branch.new, inside)
                elif not is_where and operands[k].op == expr.op:
                    operands[k] = visit(operands[k])
                if operands[k] is not expr.args[k]:
                    return node(expr.op, *operands)
            return expr

        atom = self._lower(term).atom
        if atom is not None and (atom.op == "Where") != (term.op == "where"):
            term = self._step(term, term, self._write(atom.poly), REGROUPING, place)
        if term.op in ("where", "and", "or") and (after := visit(term)) is not term:
            return after
        self._normalize(self._write(branch.old), branch.new, inside)
        return term

    def _close(self, term: Expr, goal: Poly, place: _Place, *, is_regrouped: bool = False) -> Expr:
        """Reach a polynomial to which no move leads from here."""
        old = self._lower(term)
        if old is goal:
            return term
        hops = [Hop(old, goal, REGROUPING)] if is_regrouped else self._bridge(old, goal, place)
        return self._follow(term, old, hops or [Hop(old, goal, UNTRACED)], place)

    def _respell(self, term: Expr, choices: Choices, place: _Place, result: Expr) -> Expr:
        """Take the spellings that extraction chose, from the outside in."""
        chosen = {item.poly if isinstance(item, Atom) else item: new for item, new in choices.items()}
        while chosen and self.work <= _MOST_WORK and self._lower(term) is not self._lower(result):
            options = [
                (expr, old)
                for expr in reversed(self._subterms(term))
                for old in _find_parts(expr, self._lower(expr))
                if old in chosen
            ]
            if not options:
                break
            before, old = options[0]
            new = chosen.pop(old)
            hops = self._bridge(old, new, place) or [Hop(old, new, UNTRACED)]
            term = self._replace(term, before, self._follow(before, old, hops, place))
        if chosen and self._lower(term) is not self._lower(result):
            return self._step(term, term, result, UNTRACED, place)
        return term

    def _trace(self, result: RoundResult) -> Provenance:
        if id(result) not in self._provenance:
            self._provenance[id(result)] = Provenance(self.ring, result)
        return self._provenance[id(result)]

    def _bridge(self, old: Poly, new: Poly, place: _Place) -> list[Hop] | None:
        """Hops that each add a multiple of one equation, found by cancelling the difference."""
        equations, origins = self._gather_equations(place.journal)
        start = self.ring.add(old, new, -1)
        ways: dict[Poly, list[tuple[Poly, Poly]]] = {start: []}
        queue = [(0, start.index, start)]
        for _ in range(_MOST_SUMS_TRIED):
            if not queue or self.ring.zero in ways:
                break
            rest = heapq.heappop(queue)[2]
            for zero, change in equations.eliminations(rest):
                self.work += 1
                if (left := equations.apply_change(rest, change)) not in ways:
                    ways[left] = [*ways[rest], (zero, left)]
                    heapq.heappush(queue, (len(left.terms) + len(ways[left]), left.index, left))
        if self.ring.zero not in ways:
            return None
        hops = []
        for zero, left in ways[self.ring.zero]:
            result, a, b = origins[zero]
            provenance = self._trace(result)
            rule = provenance.identities.get((a, b))
            if rule is None:
                rule = next(
                    (hop.rule for hop in (provenance.find_hops(a, b) or ())[::-1] if hop.rule), UNTRACED
                )
            hops.append(Hop(old, old := self.ring.add(new, left), rule))
        return hops

    def _gather_equations(
        self, journal: Journal
    ) -> tuple[Equations, dict[Poly, tuple[RoundResult, Poly, Poly]]]:
        """Every equation that a round gave, also as it was rewritten since, each with its origin."""
        if journal in self._equations:
            return self._equations[journal]
        ring, journals = self.ring, journal.chain()
        origins: dict[Poly, tuple[RoundResult, Poly, Poly]] = {}

        def find_images(poly: Poly) -> list[Poly]:
            return [image for each in journals for image in each.images.get(poly, ())]

        for result in [result for each in journals[::-1] for result in each.rounds]:
            classes = [members[:_MOST_MEMBERS] for members in result.classes]
            pairs = [(a, b) for members in classes for b, a in itertools.combinations(members, 2)]
            for a, b in (*result.identities, *pairs):
                origins.setdefault(ring.add(a, b, -1), (result, a, b))
        for origin in list(origins.values()):
            for old, new in (origin[1:], origin[:0:-1]):
                for image in find_images(new):
                    origins.setdefault(ring.add(old, image, -1), origin)
        zeros = list(origins)
        for zero in zeros:
            for image in (*find_images(zero), *find_images(ring.scale(zero, -1))):
                if image not in origins:
                    origins[image] = origins[zero]
                    zeros.append(image)
        equations = Equations(ring)
        for zero in zeros:
            for atom in zero.atoms:
                if atom.args:
                    equations.about[atom] = (*equations.about.get(atom, ()), zero)
        self.work += len(zeros)
        self._equations[journal] = equations, origins
        return equations, origins


def _find_parts(expr: Expr, poly: Poly) -> list[Poly]:
    """A term's polynomial, and those inside it that no subterm has: cdiv(x, d) is -(-x // d)."""
    if expr.op not in ("cdiv", "var") or len(poly.atoms) != 1:
        return [poly, *_find_tested(poly)]
    return [poly, poly.atoms[0].poly, *poly.atoms[0].args[:1]]


def _find_tested(poly: Poly) -> list[Poly]:
    """What a comparison tests, such as the difference of its sides, which need be no subterm of it."""
    atom = poly.atom
    return [atom.args[0], *_find_tested(atom.args[0])] if atom and atom.op in ("NonNeg", "Zero") else []
