"""A layout's addresses as a grid: the last axis runs across, and the others run down."""

import colorsys
import itertools
import math
from collections.abc import Mapping, Sequence

from ..errors import RestrideError
from ..expr.nodes import Expr, as_expr, brief
from ..expr.walk import evaluate, postorder, variables
from ..layout.layout import Layout, offset_formula
from ..prover.entries import unknown_tables
from . import svg
from .examples import describe_example, evaluate_if_defined, find_example

_MOST_CELLS_A_SIDE = 16
_LARGEST_OFFSET = 5_000
"""In nodes. Each cell evaluates the whole offset."""
_CELL_HEIGHT, _GAP, _MARGIN = 20, 8, 8

Index = tuple[int, ...]


def draw_grid(layout: Layout, facts: Sequence[Expr] = ()) -> str | None:
    """The picture as SVG, or None if the offset is too large or no example of its sizes is found."""
    formula = offset_formula(layout)
    (offset,), extents = formula.exprs, [as_expr(extent) for extent in layout.shape]
    parts = [*extents, offset, formula.valid]
    if len(postorder([offset, formula.valid])) > _LARGEST_OFFSET:
        return None
    try:
        free = [var for var in variables(parts) if var not in formula.coords]
        sizes = find_example(free, unknown_tables(parts), facts)
        if sizes is None:
            return None
        shape = [evaluate(extent, sizes) for extent in extents]
    except RestrideError:
        return None
    captions = [f"shape {brief(layout.shape)}, {layout.bits}-bit elements"]
    if any(extent <= 0 for extent in shape):
        return svg.draw_picture(0, 0, [], [*captions, *describe_example(sizes), "no elements"])

    names = [coord.name for coord in formula.coords]
    rows, columns = _sample_indices(shape[:-1]), _sample_indices(shape[-1:])
    points = {
        row + column: {**sizes, **dict(zip(names, row + column, strict=True))}
        for row in rows
        for column in columns
    }
    cells = {
        index: evaluate_if_defined(offset, point)
        for index, point in points.items()
        if evaluate_if_defined(formula.valid, point) != 0
    }
    unit = "elements"
    if layout.form == "bit_offset":
        if any(cell and cell % layout.bits for cell in cells.values()):
            unit = "bits"
        else:
            cells = {index: cell and cell // layout.bits for index, cell in cells.items()}
    captions += [*describe_example(sizes), f"offsets in {unit}; darker is higher"]
    if len(cells) < len(points):
        captions[-1] += "; padding is empty"
    if len(rows) * len(columns) < math.prod(shape):
        captions[-1] += "; some indices are skipped"
    return _draw_cells(rows, columns, cells, captions)


def _sample_indices(shape: Sequence[int]) -> list[Index]:
    """The indices along one side of the grid: of each axis the first few, and the last."""
    counts = [min(extent, _MOST_CELLS_A_SIDE) for extent in shape]
    while math.prod(counts) > _MOST_CELLS_A_SIDE:
        counts[counts.index(max(counts))] -= 1
    axes = [
        [*range(count - 1), extent - 1] if count > 1 else [0]
        for count, extent in zip(counts, shape, strict=True)
    ]
    return list(itertools.product(*axes))


def _places(indices: Sequence[Index], start: float, step: float) -> list[float]:
    """Where each row or column begins. There is a gap unless its last index is just one more."""
    places = [start]
    for before, index in itertools.pairwise(indices):
        places.append(places[-1] + step + _GAP * (index != (*before[:-1], before[-1] + 1)))
    return places


def _draw_cells(
    rows: list[Index], columns: list[Index], cells: Mapping[Index, int | None], captions: list[str]
) -> str:
    """`cells` lacks the padding, and holds None where an offset is undefined."""
    addresses = sorted({cell for cell in cells.values() if cell is not None})
    # By rank, as a large stride would otherwise leave all neighbours one colour.
    colours = {cell: _colour(rank / max(len(addresses) - 1, 1)) for rank, cell in enumerate(addresses)}
    row_labels, column_labels = ([",".join(map(_number, at)) for at in side] for side in (rows, columns))
    longest = max(map(len, [*map(_number, addresses), *column_labels, "00"]))
    width = round(longest * svg.CHARACTER) + 8
    rank = len(rows[0]) + len(columns[0])
    down, across = _name_axes(range(rank - 1), rank, "↓"), _name_axes(range(rank)[-1:], rank, "→")
    left = round(max(map(len, [down, *row_labels])) * svg.CHARACTER) + _MARGIN + 4
    xs, ys = _places(columns, left, width), _places(rows, 2 * _CELL_HEIGHT, _CELL_HEIGHT)

    parts = [f'<g text-anchor="end" fill="{svg.QUIET}">']
    parts += [svg.draw_text(x + width - 5, 34, label) for x, label in zip(xs, column_labels, strict=True)]
    parts += [svg.draw_text(left - 4, y + 14, label) for y, label in zip(ys, row_labels, strict=True)]
    parts.append('</g><g class="cells" text-anchor="end">')
    for y, row in zip(ys, rows, strict=True):
        for x, column in zip(xs, columns, strict=True):
            if row + column not in cells:
                box = f"M{x + 0.5} {y + 0.5}h{width - 2}v{_CELL_HEIGHT - 2}H{x + 0.5}z"
                parts.append(f'<path d="{box}" fill="none" stroke="#aab2bc" stroke-dasharray="2"/>')
                continue
            cell = cells[row + column]
            fill, label = ("#eee", "?") if cell is None else (colours[cell], _number(cell))
            parts.append(f'<path d="M{x} {y}h{width - 1}v{_CELL_HEIGHT - 1}H{x}z" fill="{fill}"/>')
            parts.append(svg.draw_text(x + width - 5, y + 14, label))
    parts.append("</g>")
    for x, y, name in ((_MARGIN, 34, down), (left + 4, 16, across)):
        parts += [svg.draw_text(x, y, name, 'class="axis"')] if name else []
    right = max(xs[-1] + width, left + 4 + len(across) * svg.CHARACTER)
    return svg.draw_picture(right + _MARGIN, ys[-1] + _CELL_HEIGHT, parts, captions)


def _name_axes(axes: range, rank: int, arrow: str) -> str:
    """By number, and by the coordinate that a dump's formulas use, which counts from the last axis."""
    if not axes:
        return ""
    first, last = axes[0], axes[-1]
    if first == last:
        return f"axis {first} (c{rank - 1 - first}) {arrow}"
    return f"axes {first}-{last} (c{rank - 1 - first}-c{rank - 1 - last}) {arrow}"


def _number(value: int) -> str:
    return str(value) if value.bit_length() <= 64 else f"{'-' * (value < 0)}~2^{value.bit_length() - 1}"


def _colour(share: float) -> str:
    """From pale yellow to a blue on which black can still be read."""
    channels = colorsys.hls_to_rgb(0.15 + 0.47 * share, 0.92 - 0.25 * share, 0.7)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
