"""Running a script and the rules in egglog."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from ..backend import syntax
from ..backend.runtime import Engine, with_engine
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
    serialized, report = with_engine(lambda engine: _run(engine, script, limit, extension))
    dump = canonicalize(json.loads(serialized), script)
    return dump, report._replace(nodes=len(dump.nodes))


def _run(engine: Engine, script: Script, limit: int, extension: Extension | None) -> tuple[str, Report]:
    for topic in _TOPICS:
        engine.load(syntax.load(topic).commands)
    if extension is not None:
        engine.load(syntax.read(extension.rules).commands)
    reports: list[Report] = []
    done, is_finished = 0, False
    for rounds_left in reversed(range(extension.rounds + 1 if extension else 1)):
        engine.load(itertools.islice(script.commands, done, None))
        done = len(script.commands)
        if not limit:
            break
        iterations, is_saturated, matches = engine.iterate("document", limit)
        reports.append(Report(iterations, 0, "saturated" if is_saturated else "budget", matches))
        if extension is not None:
            if not rounds_left:
                break
            extension.answer({table: engine.read_rows(table) for table in extension.questions})
        is_finished = is_saturated and len(script.commands) == done
        if is_finished:
            break
    report = sum_reports(reports)._replace(stop_reason="saturated" if is_finished else "budget")
    return engine.to_json(), report
