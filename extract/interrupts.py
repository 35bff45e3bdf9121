"""Keeping Ctrl-C alive during a long native call.

Python handles a signal only on the main thread and between bytecodes, so the call is made on another thread.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_MOST_CANCELS = 10
"""A call that has not stopped after so many requests is left to end in the background."""


def run_interruptibly(call: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """The result of `call`, which must release the GIL. If a signal's handler raises, `cancel` stops it."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    results: list[Result] = []
    errors: list[BaseException] = []
    ended = threading.Event()

    def run() -> None:
        try:
            results.append(call())
        except BaseException as error:
            errors.append(error)
        finally:
            ended.set()

    thread = threading.Thread(target=run, name="restride-solver", daemon=True)
    try:
        thread.start()
        while not ended.wait(_POLL_SECONDS):  # An untimed wait is deaf on Windows.
            pass
    except BaseException:
        for _ in range(_MOST_CANCELS):  # A solver forgets a request that comes before it starts.
            cancel()
            if ended.wait(_POLL_SECONDS):
                break
        raise
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]
