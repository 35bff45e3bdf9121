"""One round trip to egglog: polynomials go in as rows, and what the rules found comes back as polynomials."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple, TypeAlias

from ..expr.intervals import INF, Interval
from .inequalities import Inconsistent, Inequalities
from .outcome import Report
from .ring import SYMMETRIC, Atom, Poly, Ring
from .rulesets import need_literals
from .session import Session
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
_RESULTS = frozenset({*_RULESETS, "Mad", "Sub", "Mul"})
_BOTH_ORDERS = SYMMETRIC | {"Both", "Either"}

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
    """With a journal, the rows and the arguments of `Session.saturate`, with which to run it again."""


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

    def split(self, whole: Poly, h: Poly, g: Poly, low: Poly) -> None:
        self.rows.append(("Split", whole, (h, g, low)))

    def product(self, whole: Poly, a: Poly, b: Poly) -> None:
        self.rows.append(("Product", whole, (a, b)))

    def gap(self, a: Poly, b: Poly, least: float) -> None:
        """State that a - b >= least."""
        if least >= 0:
            self.rows.append(("gap" if least < 1 else "strict-gap", a, (b,)))

    def use(self, ruleset: str) -> None:
        self.uses.append(ruleset)

    def _lines(self, *, literals: bool) -> tuple[list[str], set[str], bool]:
        """The rows as text, their tags, and whether some term may be negative."""
        lines, tags, named = [], set(), dict[Poly, None]()
        for tag, whole, operands in dict.fromkeys(self.rows):
            named[whole] = None
            first, last = operands[0], operands[-1]
            named[first] = named[last] = None
            if len(operands) == 3:
                named[operands[1]] = None
                lines.append(f"{tag}\t{whole.index}\t{first.index}\t{operands[1].index}\t{last.index}\n")
            elif tag in ("gap", "strict-gap"):
                lines.append(f"gap\t{whole.index}\t{first.index}\t{int(tag != 'gap')}\t0\n")
                tag = "gap"
            else:
                lines.append(f"{tag}\t{whole.index}\t{first.index}\t{last.index}\t0\n")
            tags.add(tag)
        negatives = False
        for poly in named:
            low, high = self.known.range(poly)
            negatives = negatives or (low < 0 and (low > -INF or high < INF))
            if low <= -_LIMIT:
                if high >= _LIMIT:
                    continue
                tag, low = "hi", max(high, -_LIMIT)
            elif high >= _LIMIT:
                tag, low, high = "lo", min(low, _LIMIT), 0
            else:
                tag = "Lit" if literals and low == high else "range"
            tags.add(tag)
            lines.append(f"{tag}\t{poly.index}\t{low}\t{0 if tag == 'hi' else high}\t0\n")
        return lines, tags, negatives

    def saturate(self, *, only_proposed: bool = False) -> RoundResult:
        """Run the candidates' rulesets, and unless `only_proposed` those of each operator too."""
        rulesets = self.rulesets.union(self.uses)
        if not only_proposed:
            rulesets.update(*[_RULESETS.get(op, ()) for op in {row[0] for row in self.rows}])
        lines, tags, negatives = self._lines(literals=need_literals(frozenset(rulesets)))
        if negatives and "division" in rulesets:
            rulesets.add("negatives")
        engine, budget = Session.current(), self.budget
        request = lines, frozenset(tags), frozenset(rulesets), self.iterations
        output, filled = engine.saturate(*request)
        if budget.matches is not None:
            budget.iterations += self.iterations
            for rule, count in output.report.num_matches_per_rule.items():
                if count and not rule.startswith(("load-", "erase-")):
                    budget.matches[rule] += count
        budget.nodes += len(lines)
        self.ring.work += _WORK_PER_ROUND
        result = RoundReader(self.ring, engine.egraph, filled).read()
        if budget.journal is not None:
            result = result._replace(source=(self.rows, request))
            budget.journal.note_round(result)
        return result


class RoundReader:
    """Turns an e-graph back into polynomials, in an order that does not depend on egglog's."""

    def __init__(self, ring: Ring, egraph: Any, filled: list[str]) -> None:
        self.ring, self.egraph = ring, egraph
        self.filled = filled
        self.tables = egraph.freeze().functions
        self.best: dict[Any, Poly] = {}
        self.members: dict[Any, list[Poly]] = {}
        self.atoms: dict[Atom, Any] = {}
        self.nodes: list[tuple[str, Any, Poly]] = []
        """Each operator, with its operands' classes and its polynomial."""

    def read(self) -> RoundResult:
        self._read_leaves()
        self._read_nodes()
        best, number = self.best, self.egraph.value_to_i64
        classes = [members for members in self.members.values() if len(members) > 1]
        for members in classes:
            members.sort(key=_order)
            if members[0].value is not None and members[1].value is not None:
                raise Inconsistent
        exceeds = [(best[a], best[b], number(k)) for a, b, k in self._inputs("exceeds")]
        identities = [(best[a], best[b]) for a, b in self._inputs("identity")]
        return RoundResult(
            sorted(classes, key=lambda members: [member.index for member in members]),
            {atom: self._range(eclass) for atom, eclass in self.atoms.items()},
            sorted(exceeds, key=lambda row: (row[0].index, row[1].index, row[2])),
            sorted(identities, key=lambda row: (row[0].index, row[1].index)),
        )

    def _inputs(self, table: str) -> list[Any]:
        return [row.inputs for row in self.tables[table].rows] if table in self.filled else []

    def _range(self, eclass: Any) -> Interval:
        egraph = self.egraph
        low, high = egraph.lookup_function("lo", [eclass]), egraph.lookup_function("hi", [eclass])
        return (
            -INF if low is None else egraph.value_to_i64(low),
            INF if high is None else egraph.value_to_i64(high),
        )

    def _add(self, eclass: Any, poly: Poly) -> None:
        members = self.members.get(eclass)
        if members is None:
            self.members[eclass], self.best[eclass] = [poly], poly
        elif poly not in members:
            members.append(poly)
            if _order(poly) < _order(self.best[eclass]):
                self.best[eclass] = poly

    def _read_leaves(self) -> None:
        number, ring = self.egraph.value_to_i64, self.ring
        for row in self.tables["Term"].rows:
            self._add(row.output, ring.polys[number(row.inputs[0])])
        literals = {number(row.inputs[0]): row.output for row in self.tables["Lit"].rows}
        for value in sorted(literals):
            self._add(literals[value], ring.const(value))

    def _read_nodes(self) -> None:
        ring, best = self.ring, self.best
        waiting = [
            (op, row.inputs, row.output)
            for op in self.filled
            if op in _RESULTS
            for row in self.tables[op].rows
        ]
        while waiting:
            ready, later = [], []
            for row in waiting:
                try:
                    args = [best[child] for child in row[1]]
                except KeyError:
                    later.append(row)
                else:
                    ready.append(((row[0], [arg.index for arg in args]), args, row))
            assert ready, "every class has a finite term"
            ready.sort(key=lambda row: row[0])
            for (op, _), args, (_, inputs, eclass) in ready:
                if op == "Mad":
                    poly = ring.mad(*args)
                elif op == "Sub":
                    poly = ring.add(args[0], args[1], -1)
                else:
                    poly = ring.apply(op, *args)
                    if (atom := poly.atom) is not None and atom.op == op:
                        self.atoms[atom] = eclass
                self._add(eclass, poly)
                self.nodes.append((op, inputs, poly))
            waiting = later


def _order(poly: Poly) -> tuple[int, bool, int]:
    return (poly.weight if poly.atoms else 0), bool(poly.atoms), poly.index
