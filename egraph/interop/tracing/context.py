"""The trace in progress, and its refusals."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

from ...errors import ArgumentError, ArgumentTypeError, TraceError, Undecided
from ...expr.nodes import Expr
from ...layout.index_map import IndexMap
from ...simplifier.claims import assuming

LIBRARIES = frozenset({"restride", "numpy", "torch", "einops", *sys.stdlib_module_names})
NO_WRITES = "build the result by joining, padding or indexing"
_STANDARD_FILES = ("<", os.path.dirname(contextlib.__file__))


@dataclass(eq=False)
class Trace:
    """One run of a function."""

    start: IndexMap
    """The map of the argument, where constant zeros need to know its source."""
    is_symbolic: bool
    """Whether the shape or the function has a symbolic size."""
    zeros: list[object] = field(default_factory=list)
    """The real arrays of zeros that the function made. Any other is state, such as a new parameter."""
    constants: list[tuple[Any, bytes]] = field(default_factory=list)
    """The real arrays that traced ones were made from, and may be views of, with what they held then."""
    failure: TraceError | None = None
    """The first refusal, which ends the trace even if the function catches it."""
    probe: tuple[FrameType, int] | None = None
    """If that was for taking a size as an int, the frame and the instruction that did so."""


current: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)


@contextlib.contextmanager
def tracing(start: IndexMap, facts: Sequence[Expr], *, is_symbolic: bool) -> Iterator[Trace]:
    trace = Trace(start, is_symbolic)
    token = current.set(trace)
    try:
        with assuming(facts):
            yield trace
    except Exception as error:
        if trace.failure is None or error is trace.failure:
            raise
    finally:
        current.reset(token)
    if trace.failure is not None:
        raise trace.failure


def is_own_zeros(array: object) -> bool:
    return (trace := current.get()) is not None and any(array is made for made in trace.zeros)


def watch(array: Any) -> Any:
    """A NumPy array, which must stay as it is for the rest of the trace."""
    if (trace := current.get()) is not None:
        trace.constants.append((array, array.tobytes()))
    return array


def check_constants(operation: str) -> None:
    if (trace := current.get()) and any(array.tobytes() != held for array, held in trace.constants):
        refuse(operation, "it follows a write to a constant of which a traced array may be a view")


def package_of(frame: FrameType) -> str:
    package = str(frame.f_globals.get("__name__", "")).partition(".")[0]
    if package in sys.stdlib_module_names and not frame.f_code.co_filename.startswith(_STANDARD_FILES):
        return "__main__"  # A user's own trace.py or select.py.
    return package


def is_library(frame: FrameType) -> bool:
    return package_of(frame) in LIBRARIES


def find_asker(frame: FrameType) -> str:
    """The package on whose behalf a frame runs: the standard library only works for its callers."""
    while (package := package_of(frame)) in sys.stdlib_module_names and frame.f_back:
        frame = frame.f_back
    return package


def is_users(frame: FrameType) -> bool:
    return find_asker(frame) not in LIBRARIES


def make_error(operation: str, reason: str) -> TraceError:
    """An error that names the operation and the user's line. Unlike a refusal, it may be caught."""
    inner = frame = sys._getframe()
    while frame.f_back and is_library(frame):
        inner, frame = frame, frame.f_back
    called = inner.f_code.co_name
    if package_of(inner) != "restride" and not called.startswith("_") and called not in operation:
        operation += f" in {package_of(inner)}'s {called}"
    place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
    return TraceError(f"cannot trace {operation} at {place}: {reason}")


def refuse(operation: str, reason: str) -> NoReturn:
    """End the trace with an error that names the operation and the user's line."""
    error = make_error(operation, reason)
    if (trace := current.get()) is not None and trace.failure is None:
        trace.failure = error
    raise error from None


@contextlib.contextmanager
def performing(operation: str) -> Iterator[None]:
    """Whatever the views refuse in this block ends the trace, in the name of this operation."""
    check_constants(operation)
    try:
        yield
    except TraceError:
        raise
    except (ArgumentError, ArgumentTypeError, Undecided, IndexError, TypeError, ValueError) as error:
        advice = ". If no such size occurs, say so with assume=, min= or multiple_of="
        refuse(operation, f"{error}{advice if '(when ' in str(error) else ''}")
