"""`explain`: the steps from one term to an equal one."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .. import rules
from ..backend import syntax
from ..dump.columns import align_columns
from ..dump.rule import UserRule
from ..errors import ContradictionError, UndefinedError
from ..expr.cost import Cost
from ..expr.nodes import Expr, as_expr, brief, const, node
from ..expr.parsing import Ranges
from ..expr.walk import substitute
from ..layout.equivalence import decide_equivalence, read_at
from ..layout.layout import Layout
from ..layout.masks import ALWAYS
from ..layout.shapes import coordinates
from ..layout.values import Value, formula_of, valid_at
from ..prover.verdict import Verdict
from ..simplifier.arguments import Facts, check_options
from ..simplifier.claims import nonempty
from ..simplifier.domain import Domain, is_always_empty
from ..simplifier.outcome import REGROUPING, TABLE_FORMULA, UNTRACED, RewriteStep
from .questions import read_pair
from .reading import ValueLike, read_dialect
from .reasons import simplify_side
from .simplifying import simplify_with_report

_WIDTH = 600


class RuleMatch(NamedTuple):
    name: str
    matches: int
    """How many steps it made."""
    identity: str
    """What the rule says, in plain algebra."""


class _Fields(NamedTuple):
    a: Value
    b: Value
    verdict: Verdict
    rules: tuple[RuleMatch, ...]
    """Those that the steps use, in order of name."""


class Explanation(_Fields):
    """Why two terms are equal. As a tuple it is `(a, b, verdict, rules)`."""

    _steps: tuple[RewriteStep, ...] = ()
    _facts: tuple[Expr, ...] = ()

    @property
    def steps(self) -> tuple[RewriteStep, ...]:
        """In the order taken, and empty unless the terms are equal.

        >>> (step,) = explain("i % 8", vars={"i": 8}).steps
        >>> step.before, step.after, step.rule, step.under
        (i % 8, i, 'mod-picks-low-digit', ())
        """
        return self._steps

    def __str__(self) -> str:
        if self.verdict.status == "refuted":
            domain = Domain(facts=self._facts)
            a, b = (brief(simplify_side(side, domain), _WIDTH) for side in (self.a, self.b))
            return f"{a} differs from {b}, at {self.verdict.witness}"
        a, b = brief(self.a, _WIDTH), brief(self.b, _WIDTH)
        if self.verdict.status == "unknown":
            return f"whether {a} equals {b} is unknown: {self.verdict.method}"
        lines = [f"{a} equals {b}", *describe_steps(self.steps, self.rules)]
        if self.verdict.method in ("enumeration", "z3"):
            lines.append(f"a search settled it: {self.verdict.method}")
        elif not (self.steps or self.rules or self.a == self.b):
            lines.append(f"no step was needed: {self.verdict.method} settled it")
        return "\n".join(lines)


def explain(
    a: ValueLike,
    b: ValueLike | None = None,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    work: int | None = None,
    cost: Cost | None = None,
) -> Explanation:
    """Why `a` equals `b`, by default its own simplification under `cost`.

    The other arguments are those of `equivalent`.

    >>> for step in explain("(i*8 + j) // 8 % 4", vars={"i": 4, "j": 8}).steps:
    ...     print(step)
    div-picks-high-digit: (i * 8 + j) // 8  ->  i
    mod-picks-low-digit: i % 4  ->  i
    """
    options = check_options(cost)
    (a, b), assume = read_dialect([a, b], vars, assume, dialect)
    # Without `b` nothing is searched, and `work` goes unread.
    first, second, domain = read_pair(a, a if b is None else b, vars, assume, None if b is None else work)
    steps: list[RewriteStep] = []
    if b is None:
        second, _ = simplify_with_report(first, assume=domain.facts, cost=cost, steps=steps)
        verdict = Verdict("proved", None, "e-graph")
    else:
        verdict = decide_equivalence(first, second, domain)
        if verdict.status == "proved" and first != second:
            steps = _join_values(first, second, domain._replace(options=options))
    explanation = Explanation(first, second, verdict, list_rules(steps))
    explanation._steps, explanation._facts = tuple(steps), tuple(domain.facts)
    return explanation


def _join_values(a: Value, b: Value, domain: Domain) -> list[RewriteStep]:
    """The steps that join two expressions, or the masks of two values and then what those guard."""
    if isinstance(a, Expr) or isinstance(b, Expr):
        return _join(as_expr(a), as_expr(b), domain)
    if is_always_empty(a.shape, domain.facts):
        return []
    coords = coordinates(a.shape, domain.sizes)
    sides = [read_at(side, coords) for side in (a, b)]
    if isinstance(a, Layout) and isinstance(b, Layout) and "bit_offset" not in (a.form, b.form):
        formulas = [formula_of(side) for side in (a, b)]
        sides = [substitute(f.exprs, dict(zip(f.coords, coords, strict=True))) for f in formulas]
    filled = domain.assuming(nonempty(a.shape))
    first, second = valid_at(a, coords), valid_at(b, coords)
    inside = filled.assuming(dict.fromkeys(mask for mask in (first, second) if mask is not ALWAYS))
    under = tuple(inside.facts[len(filled.facts) :])
    steps = [step for x, y in zip(*sides, strict=True) for step in _join(x, y, inside)]
    masked = [step._replace(under=(*under, *step.under)) for step in steps]
    return [*_join(first, second, filled), *masked] if under else steps


def _join(a: Expr, b: Expr, domain: Domain) -> list[RewriteStep]:
    """Each side's steps until they meet, or else those of their difference. Empty if the rules fall short."""

    def simplify(root: Expr) -> tuple[Expr, list[RewriteStep]]:
        steps: list[RewriteStep] = []
        return domain.simplify([root], domain.options._replace(on_steps=steps.extend)).exprs[0], steps

    def subtract(x: Expr, y: Expr) -> list[RewriteStep] | None:
        if x is y:
            return []
        difference, steps = simplify(node("-", x, y))
        if difference is not const(0):
            return None
        return steps if any(step.rule != REGROUPING for step in steps) else [RewriteStep(x, y, REGROUPING)]

    with contextlib.suppress(UndefinedError, ContradictionError):
        direct = subtract(a, b)
        if direct is not None and all(step.rule == REGROUPING for step in direct):
            return direct
        (x, first), (y, second) = simplify(a), simplify(b)
        if x is b or y is a:
            return first if x is b else second
        if (last := subtract(x, y)) is not None:
            return [*first, *second, *last]
        return direct or []
    return []


def list_rules(steps: Sequence[RewriteStep], own: Sequence[UserRule] = ()) -> tuple[RuleMatch, ...]:
    said = identities() | {rule.name: str(rule) for rule in own}
    counts = Counter(step.rule for step in steps if step.rule not in (REGROUPING, TABLE_FORMULA, UNTRACED))
    return tuple(RuleMatch(name, count, said.get(name, "")) for name, count in sorted(counts.items()))


def describe_steps(steps: Sequence[RewriteStep], used: Sequence[RuleMatch]) -> list[str]:
    lines = [f"  {number}. {step}" for number, step in enumerate(steps, 1)]
    rows = [(f"  {rule.name}", f"{rule.matches}x", rule.identity) for rule in used]
    return [*lines, "rules used:", *align_columns(rows, "<", ">4", "<0")] if rows else lines


@functools.cache
def identities() -> dict[str, str]:
    """The comment above each rule, by the rule's name."""
    return {rule.name: rule.comment for topic in rules.topics() for rule in syntax.load(topic).rules}
