"""`explain`: the named rules that matched on the way from one term to an equal one."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from .. import rules
from ..backend import syntax
from ..dump.columns import align_columns
from ..dump.graph import EGraph
from ..errors import UndefinedError
from ..expr.nodes import Expr, brief
from ..expr.parsing import Ranges
from ..layout.equivalence import decide_equivalence
from ..layout.values import Value
from ..prover.verdict import Verdict
from ..simplifier.arguments import Facts
from .questions import read_pair
from .reading import ValueLike
from .simplifying import simplify_with_report

_WIDTH = 600


class RuleMatch(NamedTuple):
    name: str
    matches: int
    identity: str
    """What the rule says, in plain algebra."""


class Explanation(NamedTuple):
    """The rules that matched. Some may not have been needed, so this is a guide and no derivation."""

    a: Value
    b: Value
    verdict: Verdict
    rules: tuple[RuleMatch, ...]
    """In order of name, and empty unless the terms are equal."""

    def __str__(self) -> str:
        a, b = brief(self.a, _WIDTH), brief(self.b, _WIDTH)
        if self.verdict.status == "refuted":
            return f"{a} differs from {b}, at {self.verdict.witness}"
        if self.verdict.status == "unknown":
            return f"whether {a} equals {b} is unknown: {self.verdict.method}"
        lines = [f"{a} equals {b}", *describe_matches(self.rules)]
        if self.verdict.method in ("enumeration", "z3"):
            lines.append(f"the rules alone did not join them: {self.verdict.method} settled it")
        return "\n".join(lines)


def explain(
    a: ValueLike,
    b: ValueLike | None = None,
    *,
    vars: Ranges | None = None,
    assume: Facts = (),
    work: int | None = None,
) -> Explanation:
    """Why `a` equals `b`, by default its own simplification. The other arguments are those of `equivalent`.

    >>> why = explain("i % 8", "i", vars={"i": 8})
    >>> why.verdict.status, bool(why.rules)
    ('proved', True)
    """
    # Without `b` nothing is searched, and `work` goes unread.
    first, second, domain = read_pair(a, a if b is None else b, vars, assume, None if b is None else work)
    facts = domain.facts
    matches: Counter[str] = Counter()
    if b is None:
        second, report = simplify_with_report(first, assume=facts)
        verdict = Verdict("proved", None, "e-graph")
        matches.update(report.matches)
    else:
        verdict = decide_equivalence(first, second, domain)
    if verdict.status != "proved" or first == second:
        return Explanation(first, second, verdict, ())
    if not (isinstance(first, Expr) and isinstance(second, Expr)):
        egraph = EGraph(assume=facts)  # Only there do the rules between the forms of a layout run.
        for side in (first, second):
            egraph.add(side)
        matches = Counter(egraph.saturate().matches)
    elif b is not None:
        with contextlib.suppress(UndefinedError):
            (x, one), (y, other) = (simplify_with_report(side, assume=facts) for side in (first, second))
            matches = Counter(one.matches) + Counter(other.matches)
            if x is not y:
                matches.update(simplify_with_report(x - y, assume=facts)[1].matches)
    return Explanation(first, second, verdict, list_matches(matches))


def list_matches(matches: Mapping[str, int]) -> tuple[RuleMatch, ...]:
    known = identities()
    return tuple(
        RuleMatch(name, count, known.get(name, "")) for name, count in sorted(matches.items()) if count
    )


def describe_matches(found: tuple[RuleMatch, ...]) -> list[str]:
    if not found:
        return ["no named rule matched: sums and products are regrouped, and constants folded, without rules"]
    rows = [(f"  {rule.name}", f"{rule.matches}x", rule.identity) for rule in found]
    return ["rules that matched on the way, needed or not:", *align_columns(rows, "<", ">4", "<0")]


@functools.cache
def identities() -> dict[str, str]:
    """The comment above each rule, by the rule's name."""
    return {rule.name: rule.comment for topic in rules.topics() for rule in syntax.load(topic).rules}
