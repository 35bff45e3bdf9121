"""The switch that has Inductor's code generation call restride.

Inductor runs each loop body through `sizevars.SimplifyIndexing` when it writes a kernel. Fusion and loop
order are settled by then, so they are those that it would have chosen anyway.
"""

import contextlib
import contextvars
import dataclasses
import functools
import importlib
import importlib.metadata
import logging
import threading
from collections.abc import Iterator
from typing import Any

from ..backend import runtime
from ..errors import ForkError, RestrideError

SUPPORTED_VERSIONS = ("2.13", "2.14")


@dataclasses.dataclass
class IndexCounts:
    """What became of the indices in the kernels. One is counted each time that Inductor writes it.

    >>> IndexCounts()
    IndexCounts(rewritten=0, kept=0, unsupported=0)
    """

    rewritten: int = 0
    kept: int = 0
    """No cheaper form was found that is proved safe."""
    unsupported: int = 0
    """restride could not read it. Inductor's own form is used."""


_open: contextvars.ContextVar[tuple[IndexCounts, ...]] = contextvars.ContextVar("open", default=())
"""The blocks that this thread is in. PyTorch's configuration, and so the cache's key, is as local."""


class _Patch:
    lock = threading.Lock()
    users = 0
    original: Any = None


@contextlib.contextmanager
def inductor(*, allow_untested: bool = False) -> Iterator[IndexCounts]:
    """Have `torch.compile` simplify its kernels' indices with restride, for what compiles inside the block.

    A model compiles when it is first called. With `allow_untested`, any version of PyTorch is tried.

    >>> with inductor() as counts:  # doctest: +SKIP
    ...     y = torch.compile(model)(x)
    """
    torch = _import_torch(allow_untested)
    handler = importlib.import_module("torch._inductor.sizevars").SimplifyIndexing
    counts = IndexCounts()
    with contextlib.ExitStack() as undo:
        if not _open.get():
            # Both of the caches of compiled graphs have this tag in their keys.
            config = torch.compiler.config
            tag = f"{config.cache_key_tag}+restride-{importlib.metadata.version('restride')}"
            undo.enter_context(config.patch(cache_key_tag=tag))
        undo.enter_context(_patch(handler))
        undo.callback(_open.reset, _open.set((*_open.get(), counts)))
        yield counts


def _import_torch(allow_untested: bool) -> Any:
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        raise RestrideError("restride.experimental.inductor needs the package torch: install it") from None
    if ".".join(torch.__version__.split(".")[:2]) not in SUPPORTED_VERSIONS and not allow_untested:
        raise RestrideError(
            f"restride.experimental.inductor rests on PyTorch's internals, and supports PyTorch "
            f"{' and '.join(SUPPORTED_VERSIONS)} but not {torch.__version__}: install one of those, "
            "or pass allow_untested=True and check the outputs"
        )
    try:
        mode = importlib.import_module("torch._inductor.compile_fx").fx_compile_mode
        _ = importlib.import_module("torch._inductor.sizevars").SimplifyIndexing
        _ = importlib.import_module("torch.compiler.config").cache_key_tag
        importlib.import_module(".inductor_indices", __package__)
    except (ImportError, AttributeError) as error:
        raise RestrideError(
            f"PyTorch {torch.__version__} lacks an internal that restride needs: {error}"
        ) from None
    if mode.name == "SUBPROCESS":
        raise RestrideError(
            "Inductor would write its kernels in another process: unset TORCHINDUCTOR_FX_COMPILE_MODE"
        )
    if not runtime.is_usable():
        raise ForkError(
            "egglog 13.2 hangs in a process forked after it was loaded: start this one with 'spawn'"
        )
    return torch


@contextlib.contextmanager
def _patch(handler: Any) -> Iterator[None]:
    """All threads share the class, so the first to come patches it and the last to leave restores it."""
    with _Patch.lock:
        if not _Patch.users:
            _Patch.original = handler.__init__
            handler.__init__ = _with_restride(_Patch.original)
        _Patch.users += 1
    try:
        yield
    finally:
        with _Patch.lock:
            _Patch.users -= 1
            if not _Patch.users:
                handler.__init__ = _Patch.original


def _with_restride(original: Any) -> Any:
    from .inductor_indices import improve_index

    @functools.wraps(original)
    def initialise(self: Any, inner: Any, var_ranges: Any) -> None:
        original(self, inner, var_ranges)
        own, blocks = self._simplify, _open.get()

        def simplify(index: Any) -> Any:
            index = own(index)
            try:
                better = improve_index(index, var_ranges)
            except Exception:  # SymPy and PyTorch raise all kinds, and none is worth a failed compilation.
                logging.getLogger(__package__).debug("left %s to Inductor", index, exc_info=True)
                better, outcome = index, "unsupported"
            else:
                outcome = "kept" if better is index else "rewritten"
            for counts in blocks:
                setattr(counts, outcome, getattr(counts, outcome) + 1)
            return better

        if blocks:
            self._simplify = simplify

    return initialise
