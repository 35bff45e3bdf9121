"""The door to egglog: loading it quickly, hiding the differences between 13.2 and 14, and guarding forks.

On 13.2 an egglog e-graph must be made, used and dropped on one thread.
"""

import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, TypeVar

from ..errors import ForkError, InternalError, RestrideError
from .syntax import Form, Rule, write

Result = TypeVar("Result")

I64_LIMIT = 2**63 - 1
"""egglog reads a larger literal as a float, so constants are checked before they are sent."""

FORK_CAUSE = "egglog 13.2 hangs in a process forked after it was loaded"
FORK_MEND = "Start workers with multiprocessing.get_context('spawn'), or move to Python 3.12 or later"

_MOST_ROWS = 10**9
_EXTENSION = "egglog.bindings"
_loading = threading.Lock()


class _Process:
    egglog: ModuleType | None = None
    """The compiled module, if it was loaded here and not by the user."""
    inherited_egglog = False


def _after_fork() -> None:
    global _loading
    _loading = threading.Lock()
    _Process.inherited_egglog = _EXTENSION in sys.modules or _Process.egglog is not None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class _Handover:
    """Gives the compiled module to a later `import egglog`, since it can be initialised only once.

    It cannot wait in `sys.modules`: Python sets `egglog.bindings` only when it has had to find the module.
    """

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, origin=self.module.__file__) if name == _EXTENSION else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.module

    def exec_module(self, module: ModuleType) -> None:
        """It has been run."""


@functools.cache
def bindings() -> Any:
    """egglog's compiled module alone: the Python package around it takes 20 times as long to import."""
    with _loading:
        if module := _Process.egglog or sys.modules.get(_EXTENSION):
            return module
        package = importlib.util.find_spec("egglog")
        folders = list(package.submodule_search_locations or ()) if package else []
        spec = PathFinder.find_spec(_EXTENSION, folders)
        if spec is None or spec.loader is None:
            raise RestrideError("restride needs the package egglog, which is not installed")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        _Process.egglog = module
        sys.meta_path.insert(0, _Handover(module))
        if "egglog" not in sys.modules:
            sys.modules.pop(_EXTENSION, None)  # Some extensions enter themselves.
        return module


def _is_13() -> bool:
    return not hasattr(bindings().EGraph, "no_decomp")


def is_usable() -> bool:
    """False in a fork of a process that loaded egglog 13.2, which would wait for a thread that is gone."""
    return not (_Process.inherited_egglog and _is_13())


class Engine:
    """One egglog e-graph. Input is checked before it gets here, so whatever egglog rejects is our fault."""

    def __init__(self, *, seminaive: bool = True) -> None:
        if not is_usable():
            raise ForkError(f"{FORK_CAUSE}. {FORK_MEND}. rs.simplify_many works here too")
        self.egraph = bindings().EGraph(seminaive=seminaive, **({} if _is_13() else {"no_decomp": True}))

    def load(self, commands: Iterable[Form | Rule]) -> None:
        """Run commands one by one: 13.2's parser is quadratic in the length of a text."""
        for command in commands:
            self.run(write(command))

    def run(self, text: str) -> list[Any]:
        return self.run_parsed(*self.egraph.parse_program(text))

    def run_parsed(self, *commands: Any) -> list[Any]:
        try:
            outputs: list[Any] = self.egraph.run_program(*commands)
        except BaseException as error:
            if type(error).__name__ in ("EggSmolError", "PanicException"):  # A panic is no Exception.
                raise InternalError(f"egglog failed, which is a fault in restride: {error}") from None
            raise
        return outputs

    def iterate(self, ruleset: str, limit: int) -> tuple[int, bool, dict[str, int]]:
        """Run a ruleset. Gives the iterations taken, whether it saturated, and each rule's matches."""
        report = self.run(f"(run {ruleset} {limit})")[0].report  # `repeat`, as text, would never stop early.
        iterations = report.iterations
        return len(iterations), not iterations[-1].rule_set_report.changed, report.num_matches_per_rule

    def read_rows(self, table: str) -> list[tuple[int, ...]]:
        """The rows of a relation on integers, in order."""
        (output,) = self.run(f"(print-function {table} {_MOST_ROWS})")
        terms = output.termdag
        return sorted(tuple(map(int, terms.to_string(row)[:-1].split()[1:])) for row, _ in output.terms)

    def to_json(self) -> str:
        return str(self.egraph.serialize([]).to_json())


def with_engine(work: Callable[[Engine], Result]) -> Result:
    """Do some work on an e-graph that lives only during this call."""
    try:
        return work(Engine())
    except InternalError as error:
        fault = str(error)
    raise InternalError(fault)  # Without the old traceback, which could carry the e-graph to another thread.
