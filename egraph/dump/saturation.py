"""Running a script and the rules in egglog."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ..backend import runtime
from ..errors import InternalError
from ..simplifier.outcome import Report, sum_reports
from .script import Script
from .serializing import Serialized, canonicalize

_TOPICS = ("vocabulary", "document", "layouts")
_BASE_ITERATIONS = 100
_ITERATIONS_PER_AXIS = 8
_MOST_ITERATIONS = 10**9


class Extension(Protocol):
    """More rules, which may ask Python questions. Each is a row of integers in a table."""

    rules: str
    questions: Sequence[str]
    rounds: int
    """The most times that questions are answered."""

    def answer(self, asked: Mapping[str, Sequence[tuple[int, ...]]]) -> None:
        """Write the answers into the script. `asked` holds every row so far, in order."""


def saturate(script: Script, effort: float, extension: Extension | None = None) -> tuple[Serialized, Report]:
    """The e-graph of the script after the rules have run. With an effort of 0 no rule runs."""
    limit = math.ceil(min(effort * (_BASE_ITERATIONS + _ITERATIONS_PER_AXIS * script.rank), _MOST_ITERATIONS))
    try:
        serialized, report = _run(script, limit, extension)
    except InternalError as error:
        fault = str(error)
    else:
        dump = canonicalize(json.loads(serialized), script.texts)
        return dump, report._replace(nodes=len(dump.nodes))
    raise InternalError(fault)  # Without the old traceback, which could carry egglog to another thread.


def _run(script: Script, limit: int, extension: Extension | None) -> tuple[str, Report]:
    """The e-graph lives only during this call, as egglog 13.2 ties it to one thread."""
    egraph = runtime.new_egraph(*_TOPICS)
    if extension is not None:
        runtime.run(egraph, *runtime.parse(egraph, extension.rules))
    reports: list[Report] = []
    done, is_finished = 0, False
    for rounds_left in reversed(range(extension.rounds + 1 if extension else 1)):
        for command in itertools.islice(script.commands, done, None):
            runtime.run(egraph, *egraph.parse_program(command))
        done = len(script.commands)
        if not limit:
            break
        reports.append(_iterate(egraph, limit))
        if extension is not None:
            if not rounds_left:
                break
            extension.answer({table: _rows(egraph, table) for table in extension.questions})
        is_finished = reports[-1].stop_reason == "saturated" and len(script.commands) == done
        if is_finished:
            break
    report = sum_reports(reports)._replace(stop_reason="saturated" if is_finished else "budget")
    return egraph.serialize([]).to_json(), report


def _iterate(egraph: Any, limit: int) -> Report:
    (output,) = runtime.run(egraph, *egraph.parse_program(f"(run document {limit})"))
    report = output.report
    iterations = report.iterations
    is_cut_short = iterations[-1].rule_set_report.changed
    return Report(len(iterations), 0, "budget" if is_cut_short else "saturated", report.num_matches_per_rule)


def _rows(egraph: Any, table: str) -> list[tuple[int, ...]]:
    (output,) = runtime.run(egraph, *egraph.parse_program(f"(print-function {table} {_MOST_ITERATIONS})"))
    terms = output.termdag
    return sorted(tuple(map(int, terms.to_string(row)[:-1].split()[1:])) for row, _ in output.terms)
