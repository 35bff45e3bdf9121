"""Many questions on any `concurrent.futures` executor."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..backend import runtime
from ..errors import ArgumentTypeError, ForkError
from ..expr.nodes import quote

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from subprocess import Popen

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 8
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_idle_servers: dict[int, list[Popen[bytes]]] = {}
"""By the process that started them."""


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
    import pickle

    try:
        request = pickle.dumps((function, chunk))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise _cannot_send(error) from None
    answer: list[Result] | Exception = _ask_server(request)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _cannot_send(error: Exception) -> ForkError:
    return ForkError(
        f"{runtime.FORK_CAUSE}, and these arguments cannot be sent to a fresh one ({error}). "
        f"A cost function must be importable from a module. {runtime.FORK_MEND}"
    )


def _ask_server(request: bytes) -> Any:
    """egglog 13.2 hangs in a forked worker, which therefore hands its work to a fresh process."""
    import pickle
    from subprocess import PIPE, Popen

    # A server is taken out while it works, so no other thread, and no later call, can get this answer.
    idle = _idle_servers.setdefault(os.getpid(), [])
    try:
        while (server := idle.pop()).poll() is not None:  # Ctrl-C at a terminal reaches it too.
            server.communicate()
    except IndexError:
        server = Popen([sys.executable, "-c", _SERVE, *sys.path], stdin=PIPE, stdout=PIPE)
    assert server.stdin is not None and server.stdout is not None
    try:
        server.stdin.write(pickle.dumps(request))
        server.stdin.flush()
        answer = pickle.load(server.stdout)
    except BaseException as error:
        server.kill()
        server.communicate()
        if isinstance(error, EOFError | BrokenPipeError):
            raise ForkError("the process that runs egglog for this forked worker has ended") from None
        raise
    idle.append(server)
    return answer


def _answer(request: bytes) -> object:
    import pickle

    try:
        function, chunk = pickle.loads(request)
    except (AttributeError, ImportError) as error:  # As for a function of the main script.
        return _cannot_send(error)
    try:
        return _run_chunk(function, chunk)
    except Exception as error:
        return error


def serve() -> None:
    """Answer chunks from standard input until the worker that started this process ends."""
    import contextlib
    import pickle

    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while request := pickle.load(sys.stdin.buffer):
            replies.write(pickle.dumps(_answer(request)))
            replies.flush()
