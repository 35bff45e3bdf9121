"""The egglog instance that a thread uses for arithmetic.

Each round fills it, runs the rules, reads it and empties it, so that no question sees another's rows.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..backend import syntax
from ..backend.reuse import ReusedEngine
from ..backend.syntax import Rule
from ..expr.intervals import INF, Interval
from .rulesets import add_provenance, arities, phases

_LOADS = {
    "Lit": "(union (Term e) (Lit a)) (set (lo (Term e)) a) (set (hi (Term e)) a)",
    "range": "(set (lo (Term e)) a) (set (hi (Term e)) b)",
    "lo": "(set (lo (Term e)) a)",
    "hi": "(set (hi (Term e)) a)",
    "gap": "(set (gap (Term e) (Term a)) b)",
    "injective": "(injective (Term e))",
}
NUMBER_FIELDS = {**dict.fromkeys(("Lit", "range", "lo", "hi"), (2, 3)), "gap": (3,), "injective": ()}
"""Where the rows of `_LOADS` hold numbers. Any other field names a term, or is not used."""
_NEVER_BOUNDED = frozenset(
    {"gap", "injective", "exceeds", "identity", "Split", "Product", "Mad", "Sub", "Mul"}
)
"""A class of these tables has bounds only through a member in another table."""
_ONLY_GIVEN = frozenset({"gap", "injective", "Split", "Product"})
"""These tables tell Python nothing new."""

EClass: TypeAlias = Hashable


class Request(NamedTuple):
    """All that egglog is told about a round."""

    fields: tuple[str | int, ...]
    """The rows, end to end. Each is a tag and four integers."""
    tags: frozenset[str]
    rulesets: frozenset[str]
    iterations: int
    count_matches: bool


class RoundFindings(NamedTuple):
    """A saturated e-graph, copied out of egglog. Questions and threads share it, so never change one."""

    terms: Sequence[tuple[int, EClass]]
    literals: Sequence[tuple[int, EClass]]
    """In order."""
    nodes: Sequence[tuple[str, Sequence[EClass], EClass]]
    ranges: dict[EClass, Interval]
    """Of each class with an operator that is not ring arithmetic."""
    exceeds: Sequence[tuple[EClass, EClass, int]]
    identities: Sequence[Sequence[EClass]]
    matches: dict[str, int]
    why: Sequence[tuple[str, int, Sequence[EClass]]]
    """If it was traced, the rows that `add_provenance` describes."""


@functools.cache
def _loader(tag: str) -> Rule:
    """A rule that turns rows of integers into terms, which is several times faster than parsing terms."""
    operands = " ".join(f"(Term {name})" for name in "abc"[: arities().get(tag, 0)])
    row, action = f'(row "{tag}" e a b c)', _LOADS.get(tag) or f"(union (Term e) ({tag} {operands}))"
    return Rule(f"load-{tag}", "", "", [row], [action, f"(delete {row})"])


@functools.cache
def _eraser(table: str) -> Rule:
    """A rule that empties a table, which is several times faster than egglog's push and pop."""
    row = f"({table} {' '.join('abc'[: arities()[table]])})"
    bounds = [] if table in _NEVER_BOUNDED else ["(delete (lo found))", "(delete (hi found))"]
    return Rule(f"erase-{table}", "", "", [f"(= found {row})"], [f"(delete {row})", *bounds])


_WHY = "(why tag n a b c x y z)"
_ERASE_WHY = Rule("erase-why", "", "", [_WHY], [f"(delete {_WHY})"])


class Session(ReusedEngine):
    def __init__(self) -> None:
        super().__init__()
        self.load(command for command in syntax.load("arithmetic").commands if not isinstance(command, Rule))
        self._has_why = False
        self._plans: dict[object, tuple[Any, Any, list[str]]] = {}

    def saturate(self, request: Request, *, traced: bool = False) -> RoundFindings:
        """Replace the graph by these rows and run the rules. If `traced`, they also say what they did."""
        fields, tags, rulesets, iterations, count_matches = request
        key = (tags, rulesets, iterations, traced)
        if key not in self._plans:
            self._plans[key] = self._plan(*key)
        steps, erase, filled = self._plans[key]
        output = self.run_on_rows(fields, steps, erase)
        counts = output.report.num_matches_per_rule.items() if count_matches else ()
        matches = {rule: n for rule, n in counts if n and not rule.startswith(("load-", "erase-"))}
        return self._read(filled, matches)

    def _plan(
        self, tags: frozenset[str], rulesets: frozenset[str], iterations: int, traced: bool
    ) -> tuple[Any, Any, list[str]]:
        """The schedules that load and saturate, the one that erases, and the tables to read between them."""
        stages, present = phases(rulesets, tags, iterations)
        if traced:
            stages = [([add_provenance(rule) for rule in rules], count) for rules, count in stages]
            if not self._has_why:
                self._has_why = True
                self.run("(relation why (String i64 E E E E E E))")
        filled = [name for name in arities() if name in present]
        steps = [self.schedule([_loader(tag) for tag in sorted(tags)], 1)]
        steps += [self.schedule(rules, count) for rules, count in stages if rules]
        erase = self.schedule([_eraser(table) for table in ("Term", *filled)] + [_ERASE_WHY] * traced, 1)
        return tuple(steps), erase, [name for name in filled if name not in _ONLY_GIVEN] + ["why"] * traced

    def _read(self, filled: list[str], matches: dict[str, int]) -> RoundFindings:
        egraph = self.egraph
        tables, number, lookup = egraph.freeze().functions, egraph.value_to_i64, egraph.lookup_function
        terms = [(number(row.inputs[0]), row.output) for row in tables["Term"].rows]
        literals: list[tuple[int, Any]] = []
        nodes, ranges, exceeds, identities, why = [], {}, [], [], []
        for name in filled:
            rows = tables[name].rows
            if name == "Lit":
                literals = sorted([(number(row.inputs[0]), row.output) for row in rows])
            elif name == "exceeds":
                exceeds = [(a, b, number(k)) for a, b, k in [row.inputs for row in rows]]
            elif name == "identity":
                identities = [row.inputs for row in rows]
            elif name == "why":
                inputs = [row.inputs for row in rows]
                why = [(egraph.value_to_string(tag), number(n), classes) for tag, n, *classes in inputs]
            else:
                for row in rows:
                    eclass = row.output
                    nodes.append((name, row.inputs, eclass))
                    if name not in _NEVER_BOUNDED and eclass not in ranges:
                        low, high = lookup("lo", [eclass]), lookup("hi", [eclass])
                        ranges[eclass] = (
                            -INF if low is None else number(low),
                            INF if high is None else number(high),
                        )
        return RoundFindings(terms, literals, nodes, ranges, exceeds, identities, matches, why)
