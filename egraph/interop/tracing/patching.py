"""Replacing attributes for as long as any thread is tracing."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any


class Patches:
    """Each replacement is made from the original, to which it must pass every call that is not a trace's."""

    def __init__(self, places: Sequence[tuple[Any, str]], replace: Callable[[str, Any], Any]) -> None:
        self._places, self._replace = places, replace
        self._lock = threading.Lock()
        self._users = 0
        self._own: list[Any] = []

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._own = [vars(owner).get(name) for owner, name in self._places]
                made = [self._replace(name, getattr(owner, name, None)) for owner, name in self._places]
                for (owner, name), replacement in zip(self._places, made, strict=True):
                    setattr(owner, name, replacement)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore()

    def _restore(self) -> None:
        for (owner, name), original in zip(self._places, self._own, strict=True):
            if original is None:  # It was inherited, or absent.
                delattr(owner, name)
            else:
                setattr(owner, name, original)
