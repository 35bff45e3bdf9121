"""What a benchmark is given, what it returns, and how it measures."""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


class Missing(Exception):
    """A benchmark cannot run here. The message says what to supply."""


class Settings(NamedTuple):
    shared: Path
    """The folder of outside files, which need not exist."""
    peers: Sequence[str]
    every: int
    """Do one part in this many of the work."""
    against: str | None = None
    """A checkout or a git revision of restride, for `stream` to compare with."""
    seed: int = 0
    """For the chains that `loops` makes."""


class Figure(NamedTuple):
    """One row of the table of targets."""

    name: str
    measured: str
    target: str = ""
    met: bool | None = None


def at_most(name: str, value: float, limit: float, form: str = "{:.3f}") -> Figure:
    return Figure(name, form.format(value), f"at most {form.format(limit)}", value <= limit)


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Result(NamedTuple):
    figures: Sequence[Figure]
    details: Sequence[Table] = ()
    notes: Sequence[str] = ()
    wrong: Sequence[str] = ()
    """Each wrong answer. Any makes the command fail."""
    draw: Callable[[Any], None] | None = None
    """Draws on a matplotlib figure."""


def progress(items: Iterable[Item], label: str) -> Iterable[Item]:
    """The items, with a progress bar if standard error is a terminal."""
    return tqdm(items, desc=label, leave=False, disable=None)


def fresh_process() -> ProcessPoolExecutor:
    """One worker, which has none of this process's modules, caches or heap."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def megabytes(*, peak: bool) -> float:
    """This process's resident memory. Without /proc only the peak is known, and stands for both."""
    try:
        status = Path("/proc/self/status").read_text()
    except OSError:
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / 1e6
