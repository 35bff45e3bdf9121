"""restride and its peers, each in a process of its own that answers one case at a time.

Apart, none pays for another's heap or threads, or for the CPU timer that the peers' driver arms.
"""

import functools
import gc
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any, NamedTuple

from .cases import Case
from .harness import Missing, fresh_process
from .tools import peers

PEERS = {"tinygrad": "tinygrad", "tvm": "apache-tvm", "inductor": "torch", "isl": "islpy"}
"""The package that provides each peer."""
TITLES = {"restride": "restride", "tinygrad": "tinygrad", "tvm": "TVM", "inductor": "Inductor", "isl": "isl"}


class Answer(NamedTuple):
    text: str | None
    ms: float = 0
    why: str = ""
    """Why there is no text."""


def _ask_restride(case: Case) -> Answer:
    import restride as rs

    start = time.process_time()  # Not the thread's time: egglog has threads of its own.
    try:
        result = rs.simplify(case["expr"], vars=case["vars"], assume=case.get("assume", ()))
    except Exception as error:
        return Answer(None, why=repr(error))
    ms = (time.process_time() - start) * 1000
    return Answer(str(result), ms)


def _ask_peer(peer: peers.Peer, caches: Sequence[Any], case: Case) -> Answer:
    row = peers.answer(peer, case, caches)
    return Answer(row["expr"], row.get("ms", 0), row.get("why", ""))


_ask: Callable[[Case], Answer] = _ask_restride


def _prepare(name: str, warm_up: Sequence[Case]) -> None:
    global _ask
    caches: list[Any] = []
    if name in PEERS:
        sys.setrecursionlimit(20_000)  # The peers and their driver recurse on deep expressions.
        peer = peers.PEERS[name]()
        _ask = functools.partial(_ask_peer, peer, caches)
    for case in warm_up:
        _ask(case)
    if name in PEERS:
        caches += peer.find_caches()  # Some exist only after the warm-up's imports.
    gc.collect()
    gc.freeze()


def _answer(case: Case) -> Answer:
    gc.collect()
    return _ask(case)


class Contender:
    def __init__(self, name: str, warm_up: Sequence[Case]) -> None:
        self.name, self._warm_up = name, warm_up
        self._start()

    def _start(self) -> None:
        self._worker = fresh_process()
        try:
            self._worker.submit(_prepare, self.name, self._warm_up).result()
        except Exception as error:
            self.close()
            package = PEERS.get(self.name, self.name)
            raise Missing(f"{TITLES[self.name]} needs the package {package}: {error!r}") from None

    def answer(self, case: Case) -> Answer:
        try:
            return self._worker.submit(_answer, case).result()
        except BrokenExecutor:
            self.close()
            self._start()
            return Answer(None, why="its process crashed")

    def close(self) -> None:
        self._worker.shutdown()
