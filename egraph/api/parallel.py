"""Many questions on any `concurrent.futures` executor."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..backend import runtime
from ..errors import ArgumentTypeError
from ..expr.nodes import quote

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 8


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None,
    *,
    cancel: bool = True,
) -> Iterator[Result]:
    """`map`, in order. With an executor that crosses processes, the function and the items must pickle.

    Unless `cancel` is false, an early end cancels the work that has not started.
    """
    if executor is None:
        for item in items:
            yield from _run_chunk(function, [item])
        return
    if not hasattr(executor, "submit"):
        raise ArgumentTypeError(f"executor is a concurrent.futures executor; got {quote(executor)}")
    stream = iter(items)
    chunks = iter(lambda: list(itertools.islice(stream, _CHUNK)), [])
    futures = []
    stop: list[bool] = []  # Threads see it fill. Unlike an Event, it also pickles.
    try:
        for chunk in chunks:
            futures.append(executor.submit(_run_chunk, function, chunk, stop))
        for future in futures:
            yield from future.result()
    finally:
        stop.append(True)
        for future in futures if cancel else ():
            future.cancel()


def _run_chunk(
    function: Callable[[Item], Result], chunk: list[Item], stop: Sequence[bool] = ()
) -> list[Result]:
    if runtime.is_usable():
        return [function(item) for item in chunk if not stop]
    from ..backend import server

    return server.call(_run_chunk, function, chunk)
