"""What the arithmetic engine is asked, and what it answers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..expr.cost import DEFAULT_COST, Cost
from ..expr.nodes import Expr, brief

REGROUPING = "regrouping"
UNTRACED = "several rules"
TABLE_FORMULA = "table formula"


class RewriteStep(NamedTuple):
    """A subterm, and an equal one that took its place."""

    before: Expr
    after: Expr
    rule: str
    """A rule's name, "regrouping" for Python's ring arithmetic, "table formula" for a known table that Python
    wrote as arithmetic, or "several rules" for a part not traced."""
    under: tuple[Expr, ...] = ()
    """The conditions of the branches that it is in. It need not hold elsewhere."""

    def __str__(self) -> str:
        under = f", where {' and '.join(f'({brief(c, 200)})' for c in self.under)}" if self.under else ""
        return f"{self.rule}: {brief(self.before, 300)}  ->  {brief(self.after, 300)}{under}"


class Options(NamedTuple):
    cost: Cost = DEFAULT_COST
    effort: float = 1
    """Scales every work budget."""
    index_bits: int | None = None
    report: bool = True
    """Count iterations and matches, which takes time in every round."""
    record: bool = False
    """Also fill in the outcome's `equalities` and `ranges`."""
    on_steps: Callable[[Sequence[RewriteStep]], object] | None = None
    """Is given the steps from each root to its result. Without it, nothing is noted for them."""
    for_machine: bool = True
    """Under the default cost, make the last choice by instructions. A proof prefers the normal form."""


class Report(NamedTuple):
    """What a saturation did."""

    iterations: int
    nodes: int
    stop_reason: Literal["saturated", "budget"]
    matches: Mapping[str, int]
    """How often each named rule matched."""


class Outcome(NamedTuple):
    exprs: tuple[Expr, ...]
    """The cheapest equal expressions found: together never dearer than the input."""
    report: Report
    equalities: tuple[tuple[Expr, Expr], ...] = ()
    """Pairs that were found equal on the domain of the question."""
    ranges: Mapping[Expr, tuple[int | None, int | None]] = {}
    """Inclusive bounds of the subexpressions of the input and of the result, on that domain."""


def sum_reports(reports: Sequence[Report]) -> Report:
    matches: Counter[str] = Counter()
    for report in reports:
        matches.update(report.matches)
    return Report(
        sum(report.iterations for report in reports),
        sum(report.nodes for report in reports),
        "budget" if any(report.stop_reason == "budget" for report in reports) else "saturated",
        dict(sorted((+matches).items())),
    )
