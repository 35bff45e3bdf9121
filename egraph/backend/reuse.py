"""An egglog instance that a thread keeps, fills with rows of integers, and empties again for each run."""

import atexit
import os
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, Self

from ..errors import InternalError
from .row_file import RowFile
from .runtime import Engine, bindings
from .syntax import Rule

_MOST_RUNS = 1500  # egglog's record of past runs only grows, by about 8 KB for each.
_ROW = "%s\t%d\t%d\t%d\t%d\n"
_local = threading.local()


class ReusedEngine(Engine):
    """Rows arrive in the relation `row`, as a tag and four integers."""

    def __init__(self) -> None:
        super().__init__(seminaive=False)  # Every row is new, so semi-naive only adds plans.
        _engines.add(self)
        self._process, self._runs = os.getpid(), 0
        self.run("(relation row (String i64 i64 i64 i64))")
        self._open_file()
        self._span = bindings().RustSpan("round", 0, 0)
        self._erase: tuple[Any, ...] = ()
        self._compiled: set[str] = set()
        self._schedules: dict[object, Any] = {}
        self._commands: dict[tuple[int, ...], Any] = {}
        """By the identities of their schedules, which `_schedules` keeps alive."""

    @classmethod
    def current(cls) -> Self:
        """This thread's instance. One that is worn, interrupted or from before a fork is replaced."""
        engine: Self | None = getattr(_local, "engine", None)
        if engine is None or engine._runs >= _MOST_RUNS or engine._process != os.getpid():
            engine = _local.engine = cls()
        return engine

    def schedule(self, rules: Sequence[Rule], iterations: int) -> Any:
        """A schedule that runs just these rules. Each is compiled, as its own ruleset, when first needed."""
        names = tuple([rule.name for rule in rules])
        if (names, iterations) not in self._schedules:
            runs, self._runs = self._runs, _MOST_RUNS
            for rule in rules:
                if rule.name not in self._compiled:
                    self._compiled.add(rule.name)
                    self.run(f"(ruleset {rule.name}) {rule._replace(ruleset=rule.name)}")
            egglog, combined = bindings(), f"combined-{len(self._schedules)}"
            self.run_parsed(egglog.UnstableCombinedRuleset(self._span, combined, list(names)))
            run = egglog.Run(self._span, egglog.RunConfig(combined))
            self._schedules[names, iterations] = (
                egglog.Repeat(self._span, iterations, run) if iterations > 1 else run
            )
            self._runs = runs
        return self._schedules[names, iterations]

    def run_on_rows(self, fields: tuple[str | int, ...], steps: Sequence[Any], erase: Any) -> Any:
        """Run schedules on these rows alone, and give egglog's output. `erase` runs before the next rows."""
        runs, self._runs = self._runs, _MOST_RUNS  # If it is interrupted, it is not used again.
        data, key = (_ROW * (len(fields) // 5) % fields).encode(), (*map(id, self._erase), *map(id, steps))
        schedule = self._commands.get(key)
        if schedule is None:  # Making one takes as long as running several rules.
            egglog = bindings()
            schedule = egglog.RunSchedule(egglog.Sequence(self._span, [*self._erase, *steps]))
            self._commands[key] = schedule
        try:
            output = self._send(data, schedule)
        except InternalError:
            if not self._file.is_lost():
                raise
            output = self._send(data, schedule)  # It went just before egglog opened it.
        self._erase, self._runs = (erase,), runs + 1
        return output

    def _open_file(self) -> None:
        self._file = RowFile()
        quoted = self._file.path.replace("\\", "\\\\").replace('"', '\\"')
        (self._input,) = self.egraph.parse_program(f'(input row "{quoted}")')

    def _send(self, data: bytes, schedule: Any) -> Any:
        if self._file.is_lost():
            self._open_file()
        self._file.write(data)
        return self.run_parsed(self._input, schedule)[-1]


def _abandon(engines: Iterable[Engine]) -> None:
    """Never free these. egglog 13.2 complains if that happens on another thread, and hangs after a fork."""
    for engine in engines:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine.egraph))


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_held_over_fork: list[Engine] = []
atexit.register(lambda: _abandon([each for each in _engines if each is not getattr(_local, "engine", None)]))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _held_over_fork.extend(_engines),
        after_in_parent=_held_over_fork.clear,
        after_in_child=lambda: _abandon(_held_over_fork),
    )
