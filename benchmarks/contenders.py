"""restride and its peers, each in a process of its own that answers one case at a time.

Apart, none pays for another's heap or threads, or for the CPU timer that the peers' driver arms.
"""

import contextlib
import functools
import gc
import importlib.metadata
import importlib.util
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, NamedTuple

from .cases import Case
from .harness import Missing, Settings, fresh_process, progress
from .tools import peers

PEERS = {"tinygrad": "tinygrad", "tvm": "apache-tvm", "inductor": "torch", "isl": "islpy"}
"""The package that provides each peer."""
TITLES = {"restride": "restride", "tinygrad": "tinygrad", "tvm": "TVM", "inductor": "Inductor", "isl": "isl"}
OTHER = "other"
"""The name of another version of restride."""
_WARM_UP_CASES = 12


class Answer(NamedTuple):
    text: str | None
    ms: float = 0
    why: str = ""
    """Why there is no text."""


def _import_checkout(checkout: Path) -> None:
    """Make `restride` mean the source in this folder, in place of the installed one."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))
    folders = project["tool"]["setuptools"]["package-dir"]

    class Finder:
        @staticmethod
        def find_spec(name: str, *_: object) -> Any:
            if name not in folders:
                return None
            return importlib.util.spec_from_file_location(name, checkout / folders[name] / "__init__.py")

    sys.meta_path.insert(0, Finder)
    assert Path(importlib.import_module("restride").__file__ or "").is_relative_to(checkout)


def _forget_findings() -> None:
    if findings := sys.modules.get("restride.simplifier.findings"):  # Early versions remember nothing.
        findings.forget()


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


def _prepare(name: str, warm_up: Sequence[Case], keep_caches: bool, checkout: Path | None) -> None:
    global _ask
    caches: list[Any] = []
    if checkout is not None:
        _import_checkout(checkout)
    if name in PEERS:
        sys.setrecursionlimit(20_000)  # The peers and their driver recurse on deep expressions.
        peer = peers.PEERS[name]()
        _ask = functools.partial(_ask_peer, peer, caches)
    for case in warm_up:
        _ask(case)
    if name in PEERS:
        caches += peer.find_caches()  # Some exist only after the warm-up's imports.
    _forget_findings()
    while keep_caches and caches:
        caches.pop().cache_clear()
    gc.collect()
    gc.freeze()


def _answer(case: Case, keep_caches: bool) -> Answer:
    if not keep_caches:
        _forget_findings()
    gc.collect()
    return _ask(case)


class Contender:
    def __init__(
        self, name: str, warm_up: Sequence[Case], *, keep_caches: bool = False, checkout: Path | None = None
    ) -> None:
        self.name, self._warm_up, self._keep_caches, self._checkout = name, warm_up, keep_caches, checkout
        self._start()

    def _start(self) -> None:
        self._worker = fresh_process()
        try:
            self._worker.submit(
                _prepare, self.name, self._warm_up, self._keep_caches, self._checkout
            ).result()
        except Exception as error:
            self.close()
            if self._checkout is not None:
                raise Missing(f"--against names no restride that can be imported: {error!r}") from None
            package = PEERS.get(self.name, self.name)
            raise Missing(f"{TITLES[self.name]} needs the package {package}: {error!r}") from None

    def answer(self, case: Case) -> Answer:
        try:
            return self._worker.submit(_answer, case, self._keep_caches).result()
        except BrokenExecutor:
            self.close()
            self._start()
            return Answer(None, why="its process crashed")

    def close(self) -> None:
        self._worker.shutdown()


def choose_warm_up(cases: Sequence[Case]) -> list[Case]:
    by_length = sorted(cases, key=lambda case: len(case["expr"]))
    return [by_length[k * len(by_length) // (2 * _WARM_UP_CASES)] for k in range(_WARM_UP_CASES)]


def start_contenders(
    stack: contextlib.ExitStack, settings: Settings, warm_up: Sequence[Case], *, keep_caches: bool = False
) -> tuple[list[Contender], list[str]]:
    """restride, the version that `--against` names and the peers that are installed, and notes on them."""

    def start(name: str, checkout: Path | None = None) -> Contender:
        contender = Contender(name, warm_up, keep_caches=keep_caches, checkout=checkout)
        return stack.enter_context(contextlib.closing(contender))

    contenders, notes = [start("restride")], []
    if settings.against is not None:
        contenders.append(start(OTHER, _find_checkout(stack, settings.against)))
    for name in dict.fromkeys(settings.peers):
        try:
            contenders.append(start(name))
            notes.append(f"{PEERS[name]} {_version(PEERS[name])}.")
        except Missing as error:
            notes.append(f"Not timed: {error}.")
    return contenders, notes


def _find_checkout(stack: contextlib.ExitStack, source: str) -> Path:
    """The folder of that name, or else a temporary one with that git revision of this repository."""
    if Path(source).is_dir():
        return Path(source).resolve()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    command = ["git", "archive", f"--output={folder / 'source.zip'}", "--end-of-options", source]
    try:
        subprocess.run(command, cwd=Path(__file__).parent.parent, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        raise Missing(f"--against takes a folder or a git revision, and {source} is neither") from None
    with zipfile.ZipFile(folder / "source.zip") as archive:
        archive.extractall(folder)
    return folder


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "of unknown version"


def interleave(contenders: Sequence[Contender], cases: Sequence[Case]) -> Iterator[dict[str, Answer]]:
    """All answer a case before any sees the next, so a drift in the speed of the machine hits all alike."""
    for number, case in enumerate(progress(cases, "timing")):
        first = number % len(contenders)
        yield {each.name: each.answer(case) for each in [*contenders[first:], *contenders[:first]]}
