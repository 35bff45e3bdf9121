"""Traced functions, compiled from restride's C, beside NumPy and eager PyTorch running them."""

import ctypes
import importlib
import importlib.util
import shutil
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import restride as rs

from .harness import Figure, Missing, Result, Settings, Table, progress
from .tools import loops

_RUNS = 30
_KNOWN, _ANY = "restride", "restride, any size"


def _permute(x: Any, *order: int) -> Any:
    return x.permute(order) if _is_tensor(x) else x.transpose(order)


def _is_tensor(x: Any) -> bool:
    return type(x).__module__.startswith("torch")


def swin_partition(x: Any) -> Any:
    batch, height, width, channels = x.shape
    blocks = x.reshape(batch, height // 7, 7, width // 7, 7, channels)
    return _permute(blocks, 0, 1, 3, 2, 4, 5).reshape(-1, 7, 7, channels)


def pixel_shuffle(x: Any) -> Any:
    if _is_tensor(x):
        return importlib.import_module("torch").pixel_shuffle(x, 2)
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels // 4, 2, 2, height, width)
    return _permute(blocks, 0, 1, 4, 2, 5, 3).reshape(batch, channels // 4, height * 2, width * 2)


def padded_im2col(x: Any) -> Any:
    if _is_tensor(x):
        return importlib.import_module("torch.nn.functional").unfold(x, 3, padding=1)
    batch, channels, height, width = x.shape
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return _permute(windows, 0, 1, 4, 5, 2, 3).reshape(batch, channels * 9, height * width)


def nchw16c(x: Any) -> Any:
    batch, channels, height, width = x.shape
    return _permute(x.reshape(batch, channels // 16, 16, height, width), 0, 1, 3, 4, 2)


KERNELS: dict[str, tuple[Callable[[Any], Any], Callable[..., tuple[Any, ...]], tuple[int, int, int]]] = {
    "Swin partition": (swin_partition, lambda b, h, w: (b, h * 7, w * 7, 96), (4, 8, 8)),
    "Pixel shuffle": (pixel_shuffle, lambda b, h, w: (b, 64, h, w), (4, 64, 64)),
    "Padded im2col": (padded_im2col, lambda b, h, w: (b, 32, h, w), (1, 56, 56)),
    "NCHW to NCHW16c": (nchw16c, lambda b, h, w: (b, 64, h, w), (4, 56, 56)),
}
"""Each function, its input's shape for a batch, a height and a width, and the three that are timed."""


def compile_traced(function: Callable[[Any], Any], shape: Sequence[Any]) -> Any:
    """A C function of the result, the input, and the sizes `b`, `h` and `w`."""
    traced = rs.trace(function, tuple(shape))
    nest = rs.simplify(rs.LoopNest.over({"src": traced}).split())
    body = f"*out++ = {'src_valid ? in[src] : 0' if nest.valid else 'in[src]'};"
    parameters = "float *restrict out, const float *restrict in, int64_t b, int64_t h, int64_t w"
    return loops.compile_c(f"void run({parameters}) {{\n{rs.emit(nest, 'c', body=body)}\n}}\n").run


def list_contenders(name: str, sizes: Sequence[int], torch: Any = None) -> dict[str, Callable[[], Any]]:
    function, shape_of, _ = KERNELS[name]
    x = np.random.default_rng(0).random(shape_of(*sizes), dtype=np.float32)
    shape = function(x).shape

    def call(kernel: Any) -> Any:
        out = np.empty(shape, np.float32)
        kernel(ctypes.c_void_p(out.ctypes.data), ctypes.c_void_p(x.ctypes.data), *map(ctypes.c_int64, sizes))
        return out

    known = compile_traced(function, x.shape)
    free = compile_traced(function, shape_of(*(rs.size(size, max=4096) for size in "bhw")))
    contenders = {
        _KNOWN: lambda: call(known),
        _ANY: lambda: call(free),
        "NumPy": lambda: np.ascontiguousarray(function(x)),
    }
    if torch is not None:
        tensor = torch.from_numpy(x)
        contenders["PyTorch"] = lambda: function(tensor).contiguous()
    return contenders


def _take_turns(contenders: Mapping[str, Callable[[], Any]], runs: int) -> dict[str, float]:
    names = list(contenders)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(runs):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            start = time.perf_counter()
            contenders[name]()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in seconds.items()}


def run(settings: Settings) -> Result:
    if shutil.which("gcc") is None:
        raise Missing("compiling kernels needs gcc on PATH")
    torch, notes = None, [f"{loops.version()}, NumPy {np.__version__}."]
    if "inductor" in settings.peers and importlib.util.find_spec("torch") is not None:
        torch = importlib.import_module("torch")
        torch.set_num_threads(1)
    notes.append("Without PyTorch." if torch is None else f"torch {torch.__version__}.")
    lines, wrong, times = [], [], []
    for name, (_, shape_of, sizes) in progress(KERNELS.items(), "kernels"):
        contenders = list_contenders(name, sizes, torch)
        expected = contenders["NumPy"]()
        wrong += [
            f"{name}: {who} differs from NumPy"
            for who, contender in contenders.items()
            if not np.array_equal(np.asarray(contender()), expected)
        ]
        times.append(_take_turns(contenders, max(1, _RUNS // settings.every)))
        shape = " x ".join(map(str, shape_of(*sizes)))
        lines.append([name, shape, *(round(taken * 1e6) for taken in times[-1].values())])
    figures = [
        Figure(
            f"Run time against {other}, geometric mean: {ours}",
            f"{statistics.geometric_mean(row[ours] / row[other] for row in times):.2f}",
        )
        for other in list(times[0])[2:]
        for ours in (_KNOWN, _ANY)
    ]
    return Result(figures, [Table(["Microseconds", "Input", *times[0]], lines)], notes, wrong)
