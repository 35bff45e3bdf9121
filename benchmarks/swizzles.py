"""How long `find_swizzle` takes on the tiles of attention kernels and on a transpose, and what it finds."""

import statistics
import time
from collections.abc import Iterator

import restride as rs
from restride import hardware as hw

from .harness import Result, Settings, Table, at_most, progress

ROWS, THREADS = 128, 128
_RUNS = 5


def attention_tile(head: int, dtype: str = "f16", rows: int = ROWS) -> tuple[rs.Layout, list[rs.IndexMap]]:
    """Threads store 16 bytes each in row-major order, and a warp loads 16 rows with `ldmatrix.x4`."""
    tile = rs.Layout.row_major((rows, head), dtype=dtype)
    vector = 128 // tile.bits
    chunks = head // vector
    store = rs.IndexMap.identity(tile.shape).reshape((-1, min(THREADS, rows), vector)).swapaxes(0, 1)
    m, k = rs.var("m", rows // 16), rs.var("k", chunks // 2)
    load = rs.IndexMap.from_function(
        (32, vector), lambda t, v: (m * 16 + t % 16, (k * 2 + t // 16) * vector + v), source=tile.shape
    )
    return tile, [store, load]


def transpose_tile(side: int) -> tuple[rs.Layout, list[rs.IndexMap]]:
    k = rs.var("k", side)
    whole = rs.IndexMap.identity((side, side))
    return rs.Layout.row_major((side, side), dtype="f32"), [whole[k], whole[:, k]]


def _cases() -> Iterator[tuple[str, rs.Layout, list[rs.IndexMap]]]:
    for head in (32, 64, 80, 96, 128, 160, 192, 256):
        yield f"f16, head size {head}", *attention_tile(head)
    for dtype, head in (("i8", 64), ("i8", 128), ("f32", 64), ("f32", 128)):
        yield f"{dtype}, head size {head}", *attention_tile(head, dtype)
    for side in (32, 64):
        yield f"f32 transpose, {side} by {side}", *transpose_tile(side)


def run(settings: Settings) -> Result:
    rows, times, wrong = [], [], []
    for name, tile, accesses in progress(list(_cases())[:: settings.every], "tiles"):
        seconds = []
        for _ in range(_RUNS):
            start = time.perf_counter()
            found = hw.find_swizzle(tile, accesses)
            seconds.append(time.perf_counter() - start)
        before, after = (
            max(hw.bank_conflicts(x.apply(each)).ways for each in accesses) for x in (tile, found)
        )
        times.append(statistics.median(seconds))
        rows.append([name, before, after, f"`{hw.to_cute(found) or found}`", f"{times[-1] * 1000:.0f}"])
        if after > 1 or not found.is_injective():
            wrong.append(f"{name}: {found} has conflicts, or is not injective")
    return Result(
        [at_most("Seconds to find a conflict-free swizzle: the worst", max(times), 1)],
        [Table(["Tile", "Ways before", "Ways after", "Found", "ms"], rows)],
        wrong=wrong,
    )
