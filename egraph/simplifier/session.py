"""The egglog instance that a thread uses for arithmetic.

Each round fills it, runs the rules, reads it and empties it, so that no question sees another's rows.
"""

import atexit
import os
import threading
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..backend import runtime
from ..backend.row_file import RowFile
from ..errors import InternalError
from .rulesets import constructors, phases, vocabulary

_ROUNDS_PER_SESSION = 1500  # egglog's union-find and its record of past runs only grow.
_local = threading.local()

_LOADS = {
    "Lit": "(union (Term e) (Lit a)) (set (lo (Term e)) a) (set (hi (Term e)) a)",
    "range": "(set (lo (Term e)) a) (set (hi (Term e)) b)",
    "lo": "(set (lo (Term e)) a)",
    "hi": "(set (hi (Term e)) a)",
    "gap": "(set (gap (Term e) (Term a)) b)",
}
_ARITIES = {"Term": 1, "Lit": 1, "gap": 2, "exceeds": 3, "identity": 2}
_NEVER_BOUNDED = frozenset({"gap", "exceeds", "identity", "Split", "Product", "Mad", "Sub", "Mul"})
"""A class of these tables has bounds only through a member in another table."""


def _loader(tag: str) -> str:
    """A rule that turns rows of integers into terms, which is several times faster than parsing terms."""
    operands = " ".join(f"(Term {name})" for name in "abc"[: constructors().get(tag, 0)])
    action = _LOADS.get(tag) or f"(union (Term e) ({tag} {operands}))"
    return f'((row "{tag}" e a b c)) ({action} (delete (row "{tag}" e a b c)))'


def _eraser(table: str) -> str:
    """A rule that empties a table, which is several times faster than egglog's push and pop."""
    row = f"({table} {' '.join('abc'[: _ARITIES.get(table) or constructors()[table]])})"
    bounds = "" if table in _NEVER_BOUNDED else " (delete (lo found)) (delete (hi found))"
    return f"((= found {row})) ((delete {row}){bounds})"


class _Schedule(NamedTuple):
    """The schedules for one kind of round."""

    steps: list[Any]
    erase: Any
    filled: list[str]
    """The tables that may have rows afterwards, besides Term and Lit."""


class Session:
    def __init__(self) -> None:
        self.process = os.getpid()
        self.rounds = 0
        self.egraph = runtime.new_egraph(seminaive=False)  # Every row is new, so semi-naive only adds plans.
        _sessions.add(self)
        self._run(f"{vocabulary()}\n(relation row (String i64 i64 i64 i64))")
        self._open_file()
        self._span = runtime.bindings().RustSpan("round", 0, 0)
        self._erase: tuple[Any, ...] = ()
        self._compiled: set[str] = set()
        self._schedules: dict[object, Any] = {}
        self._plans: dict[object, _Schedule] = {}

    def _open_file(self) -> None:
        self._file = RowFile()
        quoted = self._file.path.replace("\\", "\\\\").replace('"', '\\"')
        (self._input,) = self.egraph.parse_program(f'(input row "{quoted}")')

    def _run_on_rows(self, data: bytes, schedule: Any) -> Any:
        if self._file.is_lost():
            self._open_file()
        self._file.write(data)
        return runtime.run(self.egraph, self._input, schedule)[-1]

    def _run(self, text: str) -> None:
        runtime.run(self.egraph, *runtime.parse(self.egraph, text))

    def _schedule(self, bodies: dict[str, str], iterations: int) -> Any:
        """A schedule that runs these rules. Each is compiled when a round first needs it."""
        key = (tuple(bodies), iterations)
        if key not in self._schedules:
            name = f"combined-{len(self._schedules)}"
            for rule, body in bodies.items():
                if rule not in self._compiled:
                    self._compiled.add(rule)
                    self._run(f'(ruleset {rule}) (rule {body} :ruleset {rule} :name "{rule}")')
            self._run(f"(unstable-combined-ruleset {name} {' '.join(bodies)})")
            self._schedules[key] = self.egraph.parse_program(f"(run {name} {iterations})")[0].schedule
        return self._schedules[key]

    def _plan(self, tags: frozenset[str], rulesets: frozenset[str], iterations: int) -> _Schedule:
        stages = [(rules, count) for rules, count in phases(rulesets, tags, iterations) if rules]
        filled = tags.union(*[rule.makes for rules, _ in stages for rule in rules])
        tables = [name for name in (*constructors(), "gap", "exceeds", "identity") if name in filled]
        load = self._schedule({f"load-{tag}": _loader(tag) for tag in sorted(tags)}, 1)
        runs = [self._schedule({rule.name: rule.body for rule in rules}, count) for rules, count in stages]
        erase = self._schedule({f"erase-{table}": _eraser(table) for table in ["Term", "Lit", *tables]}, 1)
        return _Schedule([load, *runs], erase, tables)

    def saturate(
        self, rows: Iterable[str], tags: frozenset[str], rulesets: frozenset[str], iterations: int
    ) -> tuple[Any, list[str]]:
        """Replace the graph by these rows and run the rules. Gives egglog's output and `filled`."""
        rounds, self.rounds = self.rounds, _ROUNDS_PER_SESSION  # If it is interrupted, it is not used again.
        key = (tags, rulesets, iterations)
        plan = self._plans.get(key) or self._plans.setdefault(key, self._plan(*key))
        data = "".join(rows).encode()
        egglog = runtime.bindings()
        schedule = egglog.RunSchedule(egglog.Sequence(self._span, [*self._erase, *plan.steps]))
        try:
            output = self._run_on_rows(data, schedule)
        except InternalError:
            if not self._file.is_lost():
                raise
            output = self._run_on_rows(data, schedule)  # It went just before egglog opened it.
        self._erase, self.rounds = (plan.erase,), rounds + 1
        return output, plan.filled


def session() -> Session:
    current: Session | None = getattr(_local, "session", None)
    if current is None or current.rounds >= _ROUNDS_PER_SESSION or current.process != os.getpid():
        current = _local.session = Session()
    return current


def _abandon(sessions: Iterable[Session]) -> None:
    """Never free these. egglog 13.2 complains if that happens on another thread, and hangs after a fork."""
    for abandoned in sessions:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(abandoned.egraph))


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
_held_over_fork: list[Session] = []
atexit.register(
    lambda: _abandon([other for other in _sessions if other is not getattr(_local, "session", None)])
)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _held_over_fork.extend(_sessions),
        after_in_parent=_held_over_fork.clear,
        after_in_child=lambda: _abandon(_held_over_fork),
    )
