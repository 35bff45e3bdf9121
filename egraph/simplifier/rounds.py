"""One round trip to egglog: polynomials go in as rows, and what the rules found comes back as polynomials."""

from __future__ import annotations

import operator
from collections import Counter
from typing import Any, NamedTuple, TypeAlias

from ..expr.intervals import INF, Interval
from . import findings
from .inequalities import Inconsistent, Inequalities
from .outcome import Report
from .ring import SYMMETRIC, Atom, Poly, Ring
from .rulesets import need_literals
from .session import EClass, Request, RoundFindings
from .steps.journal import Journal

_LIMIT = 2**62
"""Larger literals and bounds stay in Python, and their terms are opaque to the rules."""

BUDGET = 400_000
"""The work that one question may spend at effort 1. A row sent to egglog, or a term made in Python, is 1.

Walking an expression is work too. What a spent budget does not stop must be linear in the input.
"""
_WORK_PER_ROUND = 60

_RULESETS = {
    **dict.fromkeys(("Div", "Mod"), ()),
    **dict.fromkeys(("TDiv", "TRem"), ("truncation", "division", "negatives")),
    **dict.fromkeys(("Min", "Max"), ("order",)),
    **dict.fromkeys(("NonNeg", "Zero", "Both", "Either", "Where"), ("logic", "arithmetic")),
    **dict.fromkeys(("And", "Or", "Xor", "Shl", "Shr"), ("bits", "division", "arithmetic")),
}
_BOTH_ORDERS = SYMMETRIC | {"Both", "Either"}
_INDEX = operator.attrgetter("index")

Row: TypeAlias = tuple[str, Poly, tuple[Poly, ...]]


class Budget:
    """The work that one question has done, and its limit."""

    def __init__(self, ring: Ring, limit: float, *, count_matches: bool) -> None:
        self.ring, self.limit = ring, limit
        self.nodes = 0
        self.iterations = 0
        self.matches: Counter[str] | None = Counter() if count_matches else None
        self.stopped = False
        self.journal: Journal | None = None
        """That of the scope at work, if steps were asked for."""

    def left(self) -> float:
        return self.limit - self.nodes - self.ring.work

    def is_spent(self) -> bool:
        self.stopped = self.stopped or self.left() < 0
        return self.stopped

    def include(self, other: Budget) -> None:
        """Count the work of a question that was asked on this one's behalf."""
        self.nodes += other.nodes
        self.ring.work += other.ring.work
        self.iterations += other.iterations
        self.stopped = self.stopped or other.stopped
        if self.matches is not None:
            self.matches.update(other.matches)

    def report(self) -> Report:
        matches = dict(sorted((self.matches or {}).items()))
        return Report(self.iterations, self.nodes, "budget" if self.stopped else "saturated", matches)


class RoundResult(NamedTuple):
    classes: list[list[Poly]]
    """The members of each class that has several."""
    ranges: dict[Atom, Interval]
    exceeds: list[tuple[Poly, Poly, int]]
    identities: list[tuple[Poly, Poly]]
    source: Any = None
    """With a journal, the rows, the request and its terms, with which to run it again."""


class Round:
    """Collects the rows of one e-graph, then saturates it."""

    def __init__(self, known: Inequalities, budget: Budget, *, cautious: bool = False) -> None:
        self.known, self.ring, self.budget = known, known.ring, budget
        self.cautious = cautious
        self.rows: list[Row] = []
        self.uses: list[str] = []
        """The rulesets that the candidates are meant for, in order. Each may make terms for the next."""
        self.rulesets: set[str] = set()
        """Further rulesets, which only bound terms."""
        self.iterations = 1
        self.expected: dict[Atom, Poly] = {}
        """What some quotients are likely to become. It is never trusted: it only lets work start early."""

    def atom(self, atom: Atom) -> None:
        self.rows.append((atom.op, atom.poly, atom.args))
        if atom.op in _BOTH_ORDERS:
            self.rows.append((atom.op, atom.poly, atom.args[::-1]))

    def regroup(self, atom: Atom, *operands: Poly) -> None:
        """State that the atom is also its operator on these operands."""
        self.rows.append((atom.op, atom.poly, operands))
        if atom.op in _BOTH_ORDERS:
            self.rows.append((atom.op, atom.poly, operands[::-1]))

    def split(self, whole: Poly, h: Poly, g: Poly, low: Poly) -> None:
        self.rows.append(("Split", whole, (h, g, low)))

    def product(self, whole: Poly, a: Poly, b: Poly) -> None:
        self.rows.append(("Product", whole, (a, b)))

    def gap(self, a: Poly, b: Poly, least: float) -> None:
        """State that a - b >= least."""
        if least >= 0:
            self.rows.append(("gap" if least < 1 else "strict-gap", a, (b,)))

    def injective(self, table: Poly) -> None:
        self.rows.append(("injective", table, (table,)))

    def use(self, ruleset: str) -> None:
        self.uses.append(ruleset)

    def _write(self, *, literals: bool) -> tuple[list[str | int], list[Poly], bool]:
        """The rows' fields, the terms in the order of their numbers, and whether some may be negative."""
        fields: list[str | int] = []
        numbers: dict[Poly, int] = {}
        number = numbers.setdefault
        for tag, whole, operands in dict.fromkeys(self.rows):
            e, first = number(whole, len(numbers)), number(operands[0], len(numbers))
            last = number(operands[-1], len(numbers))
            if len(operands) == 3:
                fields += (tag, e, first, number(operands[1], len(numbers)), last)
            elif tag in ("gap", "strict-gap"):
                fields += ("gap", e, first, int(tag != "gap"), 0)
            else:
                fields += (tag, e, first, last, 0)
        negatives, find_range = False, self.known.range
        for poly, e in numbers.items():
            low, high = find_range(poly)
            negatives = negatives or (low < 0 and (low > -INF or high < INF))
            if low <= -_LIMIT:
                if high < _LIMIT:
                    fields += ("hi", e, int(max(high, -_LIMIT)), 0, 0)
            elif high >= _LIMIT:
                fields += ("lo", e, int(min(low, _LIMIT)), 0, 0)
            else:
                fields += ("Lit" if literals and low == high else "range", e, int(low), int(high), 0)
        return fields, list(numbers), negatives

    def saturate(self, *, only_proposed: bool = False) -> RoundResult:
        """Run the candidates' rulesets, and unless `only_proposed` those of each operator too."""
        rulesets = self.rulesets.union(self.uses)
        if not only_proposed:
            rulesets.update(*[_RULESETS.get(op, ()) for op in {row[0] for row in self.rows}])
        fields, terms, negatives = self._write(literals=need_literals(frozenset(rulesets)))
        if negatives and "division" in rulesets:
            rulesets.add("negatives")
        budget = self.budget
        tags: Any = frozenset(fields[::5])
        request = Request(
            tuple(fields), tags, frozenset(rulesets), self.iterations, budget.matches is not None
        )
        found = findings.saturate(request)
        if budget.matches is not None:
            budget.iterations += self.iterations
            budget.matches.update(found.matches)
        budget.nodes += len(fields) // 5
        self.ring.work += _WORK_PER_ROUND
        result = RoundReader(self.ring, terms, found).read()
        if budget.journal is not None:
            result = result._replace(source=(self.rows, request, terms))
            budget.journal.note_round(result)
        return result


class RoundReader:
    """Turns an e-graph back into polynomials, in an order that does not depend on egglog's."""

    def __init__(self, ring: Ring, terms: list[Poly], found: RoundFindings) -> None:
        self.ring, self.terms, self.found = ring, terms, found
        self.best: dict[EClass, Poly] = {}
        self.members: dict[EClass, list[Poly]] = {}
        self.ranges: dict[Atom, Interval] = {}
        self.nodes: list[tuple[str, Any, Poly]] = []
        """Each operator, with its operands' classes and its polynomial."""

    def read(self) -> RoundResult:
        best, found = self.best, self.found
        for number, eclass in found.terms:
            self._add(eclass, self.terms[number])
        for value, eclass in found.literals:
            self._add(eclass, self.ring.const(value))
        self._read_nodes()
        classes = [members for members in self.members.values() if len(members) > 1]
        for members in classes:
            members.sort(key=_order)
            if members[0].value is not None and members[1].value is not None:
                raise Inconsistent
        exceeds = [(best[a], best[b], k) for a, b, k in found.exceeds]
        identities = [(best[a], best[b]) for a, b in found.identities]
        classes.sort(key=lambda members: [member.index for member in members])
        exceeds.sort(key=lambda row: (row[0].index, row[1].index, row[2]))
        identities.sort(key=lambda row: (row[0].index, row[1].index))
        return RoundResult(classes, self.ranges, exceeds, identities)

    def _add(self, eclass: EClass, poly: Poly) -> None:
        members = self.members.get(eclass)
        if members is None:
            self.members[eclass], self.best[eclass] = [poly], poly
        elif poly not in members:
            members.append(poly)
            if _order(poly) < _order(self.best[eclass]):
                self.best[eclass] = poly

    def _read_nodes(self) -> None:
        ring, best, waiting = self.ring, self.best, self.found.nodes
        while waiting:
            ready, later = [], []
            for row in waiting:
                try:
                    args = [best[child] for child in row[1]]
                except KeyError:
                    later.append(row)
                else:
                    ready.append(((row[0], *map(_INDEX, args)), args, row))
            assert ready, "every class has a finite term"
            ready.sort(key=operator.itemgetter(0))
            for _, args, (op, inputs, eclass) in ready:
                if op == "Mad":
                    poly = ring.mad(*args)
                elif op == "Sub":
                    poly = ring.add(args[0], args[1], -1)
                else:
                    poly = ring.apply(op, *args)
                    if (atom := poly.atom) is not None and atom.op == op:
                        self.ranges[atom] = self.found.ranges[eclass]
                self._add(eclass, poly)
                self.nodes.append((op, inputs, poly))
            waiting = later


def _order(poly: Poly) -> tuple[int, bool, int]:
    return (poly.weight if poly.atoms else 0), bool(poly.atoms), poly.index
