"""egglog 13.2 hangs in a forked worker, which therefore hands its work to a fresh process."""

import contextlib
import os
import pickle
import sys
from collections.abc import Callable
from subprocess import PIPE, Popen
from typing import Any, TypeVar

from ..errors import ForkError
from .runtime import FORK_CAUSE, FORK_MEND

Result = TypeVar("Result")

_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_idle_servers: dict[int, list[Popen[bytes]]] = {}
"""By the process that started them."""


def call(function: Callable[..., Result], *args: object) -> Result:
    """Call a function in a process where egglog works. The function and its arguments must pickle."""
    try:
        request = pickle.dumps((function, args))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise _cannot_send(error) from None
    answer: Result | Exception = _ask_server(request)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _cannot_send(error: Exception) -> ForkError:
    return ForkError(
        f"{FORK_CAUSE}, and these arguments cannot be sent to a fresh one ({error}). "
        f"A cost function must be importable from a module. {FORK_MEND}"
    )


def _ask_server(request: bytes) -> Any:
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
    try:
        function, args = pickle.loads(request)
    except (AttributeError, ImportError) as error:  # As for a function of the main script.
        return _cannot_send(error)
    try:
        return function(*args)
    except Exception as error:
        return error


def serve() -> None:
    """Answer calls from standard input until the worker that started this process ends."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while request := pickle.load(sys.stdin.buffer):
            replies.write(pickle.dumps(_answer(request)))
            replies.flush()
