"""Tracing Swin's window partition and its reverse, and proving that one undoes the other."""

import importlib.util
import statistics
import time
from typing import Any

from .harness import Figure, Missing, Result, Settings, Table, fresh_process, progress

_RUNS = 5
_SIZES = {
    "2 x 14 x 14 x 8": (2, 2, 2, 8, 7),
    "4,096 x 7,168 x 7,168 x 1,024": (4096, 1024, 1024, 1024, 7),
    "Any batch, grid and channels": ("b", "gh", "gw", "c", 7),
    "Any window too": ("b", "gh", "gw", "c", "ws"),
}
"""The batch, the rows and columns of windows, the channels, and the side of a window."""


def _partition(x: Any, side: Any) -> Any:
    batch, height, width, channels = x.shape
    blocks = x.view(batch, height // side, side, width // side, side, channels)
    return blocks.transpose(2, 3).contiguous().view(-1, side, side, channels)


def _reverse(windows: Any, side: Any, height: Any, width: Any) -> Any:
    channels = windows.shape[-1]
    blocks = windows.view(-1, height // side, width // side, side, side, channels)
    return blocks.transpose(2, 3).contiguous().view(-1, height, width, channels)


def _measure(sizes: tuple[int | str, ...]) -> tuple[float, float, bool]:
    """Milliseconds to import restride and trace, and to prove; and whether that succeeded."""
    importlib.import_module("torch")
    start = time.perf_counter()
    import restride as rs

    batch, rows, columns, channels, side = (rs.size(n) if isinstance(n, str) else n for n in sizes)
    shape = (batch, rows * side, columns * side, channels)
    there_and_back = rs.trace(
        lambda x: _reverse(_partition(x, side), side, *shape[1:3]), shape, library="torch"
    )
    traced = time.perf_counter()
    is_proved = bool(rs.equivalent(there_and_back, rs.IndexMap.identity(shape)))
    return (traced - start) * 1000, (time.perf_counter() - traced) * 1000, is_proved


def run(settings: Settings) -> Result:
    if importlib.util.find_spec("torch") is None:
        raise Missing("torch is not installed")
    rows, totals, wrong = [], [], []
    for name, sizes in progress(_SIZES.items(), "tracing"):
        runs = []
        for _ in range(max(1, _RUNS // settings.every)):
            with fresh_process() as process:
                runs.append(process.submit(_measure, sizes).result())
        tracing, proving, proved = zip(*runs, strict=True)
        totals.append(statistics.median(map(sum, zip(tracing, proving, strict=True))))
        rows.append([name, *(round(ms) for ms in (*map(statistics.median, (tracing, proving)), totals[-1]))])
        if not all(proved):
            wrong.append(f"the round trip was refuted: {name}")
    slowest = max(totals)
    return Result(
        [
            Figure(
                "Slowest traced and proved round trip", f"{slowest:.0f} ms", "below 1,000 ms", slowest < 1000
            )
        ],
        [Table(["Sizes", "Import and trace, ms", "Prove, ms", "Both, ms"], rows)],
        wrong=wrong,
    )
