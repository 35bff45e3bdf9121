"""`restride check`."""

import argparse
import json
from collections.abc import Iterator

from ...dump.checking import Findings, Problem
from ...dump.loading import load
from ...expr.nodes import brief
from ...expr.walk import describe_point
from ...simplifier.deciding import DEFAULT_WORK
from ..files import read_graph
from ..status import VERDICT_STATUSES, Status
from .inspect import escape_controls

SUMMARY = "verify that the members of each class in a dump are equal, and that its bounds hold"


_PROBLEMS_SHOWN = 10
_OPERATORS_SHOWN = 6


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="e-graph JSON, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print machine-readable output")
    parser.add_argument(
        "--work", type=int, default=DEFAULT_WORK, metavar="N", help="steps per search (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> Status:
    found = load(read_graph(arguments.file)).check(work=arguments.work)
    if arguments.json:
        print(json.dumps({**found._asdict(), "problems": [problem._asdict() for problem in found.problems]}))
    else:
        print(*map(escape_controls, _lines(found)), sep="\n")
    return VERDICT_STATUSES[found.status]


def _lines(found: Findings) -> Iterator[str]:
    refuted = sum(problem.status == "refuted" for problem in found.problems)
    counts = {"false": refuted, "undecided": len(found.problems) - refuted}
    tally = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    yield f"{found.status}: {tally} claim(s)" if tally else found.status
    for problem in found.problems[:_PROBLEMS_SHOWN]:
        yield from _problem(problem)
    if len(found.problems) > _PROBLEMS_SHOWN:
        yield f"  and {len(found.problems) - _PROBLEMS_SHOWN:,} more: --json lists them all"
    if found.classes:
        sorts = ", ".join(f"{count:,} {sort}" for sort, count in found.classes.items())
        yield f"checked {found.equalities:,} equalities and {found.bounds:,} bounds; classes: {sorts}"
    if found.unchecked:
        named = [f"{brief(op, 40)} {count:,}" for op, count in found.unchecked.items()]
        listed = ", ".join([*named[:_OPERATORS_SHOWN], *["..."] * (len(named) > _OPERATORS_SHOWN)])
        yield f"not checked: {sum(found.unchecked.values()):,} nodes of {len(named):,} operators ({listed})"
    yield from (f"note: {note}" for note in found.notes)


def _problem(problem: Problem) -> Iterator[str]:
    yield f"  class {problem.eclass}: {'undecided: ' * (problem.status == 'unknown')}{problem.message}"
    if problem.witness is not None and problem.values:
        point = describe_point(problem.witness) or "any point"
        yield f"    counterexample: {point} gives {' against '.join(map(str, problem.values))}"
