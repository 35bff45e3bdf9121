"""A layout or an index map as a grid: the last axis runs across, and the others run down."""

import colorsys
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import ArgumentError, LimitError, RestrideError
from ..expr.definedness import definedness
from ..expr.functions import where
from ..expr.nodes import Expr, as_expr, brief
from ..expr.walk import evaluate, postorder, variables
from ..layout.hardware.banks import WORD_BITS, count_threads
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.tabulating import evaluate_columns, tabulate, write_place
from ..layout.values import extents_of
from ..prover.entries import unknown_tables
from ..prover.problem import Point
from . import svg
from .cells import Cell, Grid, Index, Legend, Side, draw_cells, write_number
from .examples import describe_example, evaluate_if_defined, find_example

MAX_CELLS, MAX_SIDE = 1 << 17, 1024
_LARGEST_OFFSET = 5_000
"""In nodes. Each cell evaluates the whole offset."""
_FEW_CELLS, _SAMPLED_SIDE = 1024, 16
"""A picture that nobody asked for is whole up to so many cells, and otherwise has so many on a side."""
_WRAP = 64
_UNTOUCHED = "#eceff2"
_HUES = (0.6, 0.08, 0.33, 0.98, 0.76, 0.15, 0.49, 0.88)
"""Neighbours differ much."""


class Style(NamedTuple):
    color: str = "address"
    banks: int = 32
    title: str = ""
    numbers: bool | None = None


def draw_grid(layout: Layout, facts: Sequence[Expr] = ()) -> str | None:
    """For a notebook or a page: a sample of a large layout, and None where `draw_tile` would refuse."""
    try:
        return draw_tile(layout, facts, Style(numbers=True), may_skip=True)
    except RestrideError:
        return None


def draw_tile(
    tile: Layout | IndexMap,
    facts: Sequence[Expr],
    style: Style,
    access: IndexMap | None = None,
    *,
    may_skip: bool = False,
) -> str:
    place, extents = write_place(tile), extents_of(tile)
    if len(postorder([place, tile.valid])) > _LARGEST_OFFSET:
        raise LimitError(f"the formula is past the limit of {_LARGEST_OFFSET:,} nodes for a picture")
    parts = [*extents, place, tile.valid]
    sizes = find_example(
        [var for var in variables(parts) if var not in tile.coords], unknown_tables(parts), facts
    )
    if sizes is None:
        raise ArgumentError("no example of the sizes was found to draw: put values in their place")
    shape = [evaluate(as_expr(extent), sizes) for extent in tile.shape]
    about = f"{tile.bits}-bit elements" if isinstance(tile, Layout) else f"source {brief(tile.source)}"
    first = f"shape {brief(tile.shape)}" + f", {about}" * (style.color != "thread")
    if any(extent <= 0 for extent in shape):
        return svg.draw_picture(0, 0, [], [first, *describe_example(sizes), "no elements"])

    rows, columns, indices = _arrange(shape, may_skip)
    places = _read_places(tile, place, sizes, indices)
    threads: dict[int, list[int]] = {}
    if access is not None:
        threads = _list_threads(access)
    if style.color == "thread":
        cells, legends, note = _color_threads([threads.get(k) for k in range(len(indices))])
    else:
        color = _color_banks if style.color == "bank" else _color_addresses
        cells, legends, note = color([places.get(index) for index in indices], tile, style.banks)
        if access is not None:
            cells = [cell if k in threads else cell._replace(fill=_UNTOUCHED) for k, cell in enumerate(cells)]
            note += "; grey is not accessed"
    cells = [cell if index in places else Cell(None) for index, cell in zip(indices, cells, strict=True)]
    note += "; padding is empty" * (len(places) < len(indices))
    note += "; some indices are skipped" * (len(indices) < math.prod(shape))
    captions = [first, *describe_example(sizes), note]
    return draw_cells(Grid(rows, columns, cells), legends, captions, style.title, style.numbers)


def draw_access(access: Layout, style: Style) -> str:
    """The memory that an access touches, with a row for each pass through the banks."""
    threads = _list_threads(access)
    captions = [f"an access of shape {brief(access.shape)}, {access.bits}-bit elements"]
    if not threads:
        return svg.draw_picture(0, 0, [], [*captions, "no elements"])
    line = style.banks * WORD_BITS
    step = math.gcd(access.bits, WORD_BITS, *threads)
    lines = sorted({(bit + k) // line for bit in threads for k in (0, access.bits - 1)})
    _check_size(len(lines), line // step)
    _check_size(1, access.bits // step)
    owners: dict[int, set[int]] = {}
    for bit, k in itertools.product(threads, range(0, access.bits, step)):
        owners.setdefault(bit + k, set()).update(threads[bit])
    bits = range(0, line, step)
    cells, legends, note = _color_threads(
        [sorted(owners.get(k * line + bit, ())) for k in lines for bit in bits]
    )
    rows = Side("byte ↓", [(k * line // 8,) for k in lines], has_gaps=False)
    columns = Side("bank →", [(bit // WORD_BITS,) for bit in bits], has_gaps=False)
    return draw_cells(Grid(rows, columns, cells), legends, [*captions, note], style.title, style.numbers)


def _arrange(shape: Sequence[int], may_skip: bool) -> tuple[Side, Side, list[Index]]:
    """The two sides, and the coordinate of each cell."""
    rank, size = len(shape), math.prod(shape)
    split = max(rank - 1, 0)
    if may_skip and (size > _FEW_CELLS or max(math.prod(shape[:split]), *shape[split:], 1) > _WRAP):
        down, across = _sample_indices(shape[:split]), _sample_indices(shape[split:])
    elif rank == 1 and size > _WRAP:
        length = _WRAP if size <= _WRAP * 256 else 256
        _check_size(-(-size // length), length)
        rows = Side("axis 0 (c0): row ↓", [(k,) for k in range(0, size, length)], has_gaps=False)
        return rows, Side("plus column →", [(k,) for k in range(length)]), [(k,) for k in range(size)]
    else:
        # A grid that would be tall and thin takes more axes across.
        while split > 1 and math.prod(shape[:split]) > 128 and math.prod(shape[split - 1 :]) ** 2 <= 2 * size:
            split -= 1
        _check_size(math.prod(shape[:split]), math.prod(shape[split:]))
        down, across = (list(itertools.product(*map(range, side))) for side in (shape[:split], shape[split:]))
    rows = Side(_name_axes(range(split), rank, "↓"), down)
    columns = Side(_name_axes(range(split, rank), rank, "→"), across)
    return rows, columns, [row + column for row in down for column in across]


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or max(rows, columns) > MAX_SIDE:
        raise LimitError(
            f"{write_number(rows)} by {write_number(columns)} cells are past the limit of {MAX_CELLS:,} in a "
            f"picture, and {MAX_SIDE:,} on a side: draw a slice or a reshape"
        )


def _sample_indices(shape: Sequence[int]) -> list[Index]:
    """The indices along one side of the grid: of each axis the first few, and the last."""
    counts = [min(extent, _SAMPLED_SIDE) for extent in shape]
    while math.prod(counts) > _SAMPLED_SIDE:
        counts[counts.index(max(counts))] -= 1
    axes = [
        [*range(count - 1), extent - 1] if count > 1 else [0]
        for count, extent in zip(counts, shape, strict=True)
    ]
    return list(itertools.product(*axes))


def _name_axes(axes: range, rank: int, arrow: str) -> str:
    """By number, and by the coordinate that a dump's formulas use, which counts from the last axis."""
    if not axes:
        return ""
    first, last = axes[0], axes[-1]
    if first == last:
        return f"axis {first} (c{rank - 1 - first}) {arrow}"
    return f"axes {first}-{last} (c{rank - 1 - first}-c{rank - 1 - last}) {arrow}"


def _read_places(
    tile: Layout | IndexMap, place: Expr, sizes: Point, indices: Sequence[Index]
) -> dict[Index, int | None]:
    """Padding is left out, and None is undefined."""
    if len(indices) <= _FEW_CELLS or unknown_tables(
        [place, tile.valid]
    ):  # Entries are chosen as they are read.
        names = [coord.name for coord in tile.coords]
        points = ((index, {**sizes, **dict(zip(names, index, strict=True))}) for index in indices)
        return {
            index: evaluate_if_defined(place, point)
            for index, point in points
            if evaluate_if_defined(tile.valid, point) != 0
        }
    import numpy as np

    roots = [place, definedness(place), where(definedness(tile.valid), tile.valid, 1)]
    columns = dict(zip(tile.coords, np.array(indices).T, strict=True))
    columns |= {var: np.array(sizes[var.name], object) for var in variables(roots) if var not in columns}
    results = (array.tolist() for array in evaluate_columns(roots, columns, [len(indices)]))
    return {
        index: value if is_defined else None
        for index, value, is_defined, is_valid in zip(indices, *results, strict=True)
        if is_valid
    }


def _list_threads(access: Layout | IndexMap) -> dict[int, list[int]]:
    """For each place, the threads that touch it in any iteration, in order."""
    import numpy as np

    count_threads(access)
    _, places, valid = tabulate(access, "threads are drawn at integer coordinates")
    found: dict[int, list[int]] = {}
    for thread in np.flatnonzero(valid.any((0, *range(2, valid.ndim)))).tolist():
        for place in np.unique(places[:, thread][valid[:, thread]]).tolist():
            found.setdefault(place, []).append(thread)
        if len(found) > MAX_CELLS:
            raise LimitError(
                f"the access is past the limit of {MAX_CELLS:,} cells in a picture: draw a slice"
            )
    return found


_Coloring = tuple[list[Cell], list[Legend], str]
"""The cells, the legends, and a caption."""


def _color_addresses(places: Sequence[int | None], tile: Layout | IndexMap, banks: int) -> _Coloring:
    addresses = sorted({place for place in places if place is not None})
    unit, name, note = 1, "position", "row-major positions in the source"
    if isinstance(tile, Layout):
        is_whole = not any(place % tile.bits for place in addresses)
        unit, name, note = (
            (tile.bits, "offset", "offsets in elements") if is_whole else (1, "bit", "offsets in bits")
        )
    # By rank, as a large stride would otherwise leave all neighbours one colour.
    last, is_fine = max(len(addresses) - 1, 1), len(addresses) <= _SAMPLED_SIDE**2

    def paint(rank: int, shade: int) -> str:
        """One scale cannot tell neighbours apart among many, so shades then repeat within the hues."""
        if is_fine:  # From pale yellow to a blue on which black can still be read.
            return _mix(0.15 + 0.47 * rank / last, 0.92 - 0.25 * rank / last)
        return _mix(0.8 * (rank * 32 // (last + 1)) / 32, 0.94 - 0.04 * shade)

    cells: Mapping[int | None, Cell] = {
        place: Cell(paint(rank, rank // 8 % 8), write_number(place // unit))
        for rank, place in enumerate(addresses)
    }
    count = min(len(addresses), 16 if is_fine else 32)
    ranks = [k * last // max(count - 1, 1) for k in range(count)]
    ends = {rank: write_number(addresses[rank] // unit) for rank in ranks[:1] + ranks[-1:]}
    legends = [Legend(name, [Cell(paint(rank, 4), ends.get(rank, "")) for rank in ranks])] * bool(count)
    note += "; darker is higher" if is_fine else "; the shade darkens every 8, and repeats after 64"
    return [cells.get(place, Cell(_UNTOUCHED, "?")) for place in places], legends, note


def _color_banks(places: Sequence[int | None], tile: Layout | IndexMap, banks: int) -> _Coloring:
    """The four banks of a 16-byte vector share a hue."""
    hues = banks // 4
    cells = [Cell(_paint(k // 4, hues, 0.74 - 0.035 * (k % 4)), str(k)) for k in range(banks)]
    legend = Legend("bank", [cell._replace(text=cell.text * (k % 4 == 0)) for k, cell in enumerate(cells)])
    drawn = [Cell(_UNTOUCHED, "?") if bit is None else cells[bit // WORD_BITS % banks] for bit in places]
    return drawn, [legend], f"{banks} banks of 4 bytes; one hue is 16 bytes"


def _color_threads(owners: Sequence[Sequence[int] | None]) -> _Coloring:
    """The eight threads of a phase of 16-byte vectors share a shade."""
    fills = [_paint(lane % 8, 8, 0.86 - 0.08 * (lane // 8)) for lane in range(32)]
    count = 1 + max((each[0] for each in owners if each), default=0)
    swatches = [Cell(fill, str(lane) * (lane % 4 == 0)) for lane, fill in enumerate(fills[:count])]
    cells = [
        Cell(fills[each[0] % 32], f"{each[0]}{'+' * (len(each) > 1)}") if each else Cell(_UNTOUCHED)
        for each in owners
    ]
    note = "the first thread to access each cell" + "; + marks more" * any(
        len(each or ()) > 1 for each in owners
    )
    note += "; grey is not accessed" * (not all(owners))
    return cells, [Legend("thread % 32" if count > 32 else "thread", swatches)], note


def _paint(hue: int, hues: int, lightness: float) -> str:
    # Further rounds of the hues lie between those of the first.
    return _mix(_HUES[hue % 8] + 0.1 * (hue // 8) / max(hues // 8, 1), lightness)


@functools.lru_cache(maxsize=1024)
def _mix(hue: float, lightness: float) -> str:
    return "#" + "".join(
        f"{round(255 * channel):02x}" for channel in colorsys.hls_to_rgb(hue, lightness, 0.7)
    )
