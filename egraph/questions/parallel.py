"""Many questions on any `concurrent.futures` executor."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..engine import backend
from ..errors import ArgumentTypeError, ForkError
from ..values.expr import brief

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from subprocess import Popen

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 8
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None
) -> Iterator[Result]:
    """`map`, in order. With an executor that crosses processes, the function and the items must pickle."""
    if executor is None:
        yield from map(function, items)
        return
    if not hasattr(executor, "submit"):
        raise ArgumentTypeError(f"executor is a concurrent.futures executor; got {brief(repr(executor))}")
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
        for future in futures:
            future.cancel()


def _run_chunk(
    function: Callable[[Item], Result], chunk: list[Item], stop: Sequence[bool] = ()
) -> list[Result]:
    if backend.is_usable():
        return [function(item) for item in chunk if not stop]
    import os
    import pickle

    if _server(os.getpid()).poll() is not None:  # Ctrl-C at a terminal reaches it too.
        _server.cache_clear()
    server = _server(os.getpid())
    assert server.stdin is not None and server.stdout is not None
    request = pickle.dumps(pickle.dumps((function, chunk)))
    try:
        server.stdin.write(request)
        server.stdin.flush()
        answer: list[Result] | Exception = pickle.load(server.stdout)
    except EOFError:
        raise ForkError("the process that runs egglog for this forked worker has ended") from None
    except BaseException:  # Its answer would be taken for the next chunk's.
        server.kill()
        server.wait()
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer


@functools.cache
def _server(_owner: int) -> Popen[bytes]:
    """egglog 13.2 hangs in a forked worker, which therefore hands its work to a fresh process."""
    from subprocess import PIPE, Popen

    return Popen([sys.executable, "-c", _SERVE, *sys.path], stdin=PIPE, stdout=PIPE)


def serve() -> None:
    """Answer chunks from standard input until the worker that started this process ends."""
    import contextlib
    import pickle

    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while request := pickle.load(sys.stdin.buffer):
            answer: object
            try:
                answer = _run_chunk(*pickle.loads(request))
            except Exception as error:
                answer = error
            replies.write(pickle.dumps(answer))
            replies.flush()
