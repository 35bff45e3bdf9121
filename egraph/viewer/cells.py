"""A grid of coloured cells with its axes and legend, as SVG."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from . import svg

Index = tuple[int, ...]

_MOST_NUMBERS = 2048
_WIDEST_WITH_NUMBERS = 2400
_MARGIN, _LINE = 8, 20


class Cell(NamedTuple):
    fill: str | None
    """None for padding."""
    text: str = ""


class Side(NamedTuple):
    name: str
    indices: Sequence[Index]
    has_gaps: bool = True
    """Whether there is a gap wherever the last index is not just one more."""


class Legend(NamedTuple):
    name: str
    swatches: Sequence[Cell]
    """Each text stands below its swatch's left edge."""


class Grid(NamedTuple):
    rows: Side
    columns: Side
    cells: Sequence[Cell]
    """Row by row. The last row may be short."""


def write_number(value: int) -> str:
    return str(value) if value.bit_length() <= 64 else f"{'-' * (value < 0)}~2^{value.bit_length() - 1}"


def draw_cells(
    grid: Grid, legends: Sequence[Legend], captions: list[str], title: str, numbers: bool | None
) -> str:
    rows, columns, cells = grid
    row_labels, column_labels = (
        [",".join(map(write_number, at)) for at in side.indices] for side in (rows, columns)
    )
    width = round(max(map(len, [*(cell.text for cell in cells), *column_labels, "00"])) * svg.CHARACTER) + 8
    if numbers is None:
        is_narrow = len(column_labels) <= 16 or width * len(column_labels) <= _WIDEST_WITH_NUMBERS
        numbers = is_narrow and len(cells) <= _MOST_NUMBERS
    height, seam = _LINE, 1
    if not numbers:
        width = height = max(4, min(7, 1100 // len(column_labels)))
        height, seam = (12 if len(row_labels) <= 32 else height), 0
    top = _LINE * bool(title)
    left = round(max(map(len, row_labels)) * svg.CHARACTER) + _MARGIN + 4
    xs, ys = _place(columns, left, width), _place(rows, top + 2 * _LINE, height)

    across = _MARGIN + round((len(rows.name) + 3) * svg.CHARACTER) * bool(rows.name)
    parts = [svg.draw_text(_MARGIN, 18, title, 'font-size="13" font-weight="bold"')] if title else []
    for x, name in ((_MARGIN, rows.name), (across, columns.name)):
        parts += [svg.draw_text(x, top + 16, name, 'class="axis"')] if name else []
    parts.append(f'<g text-anchor="end" fill="{svg.QUIET}">')
    if numbers:
        ticks = [(x + width - 5, label, "") for x, label in zip(xs, column_labels, strict=True)]
    else:
        room = max(40, max(map(len, column_labels)) * svg.CHARACTER + 8)
        ticks = [(x, label, 'text-anchor="start"') for x, label in _thin_out(xs, column_labels, room)]
    parts += [svg.draw_text(x, top + 34, label, anchor) for x, label, anchor in ticks]
    parts += [
        svg.draw_text(left - 4, y + height // 2 + 4, label)
        for y, label in _thin_out(ys, row_labels, 12 if height >= 12 else 32)
    ]
    parts.append('</g><g class="cells" text-anchor="end">')
    placed = [(x, y, cell) for (y, x), cell in zip(itertools.product(ys, xs), cells, strict=False)]
    parts += _fill(placed, width - seam, height - (height >= 12))
    if numbers:
        for x, y, cell in placed:
            if cell.fill is None:
                box = f"M{x + 0.5} {y + 0.5}h{width - 2}v{height - 2}H{x + 0.5}z"
                parts.append(f'<path d="{box}" fill="none" stroke="#aab2bc" stroke-dasharray="2"/>')
            elif cell.text:
                parts.append(svg.draw_text(x + width - 5, y + 14, cell.text))
    parts.append("</g>")

    right = max(xs[-1] + width, across + len(columns.name) * svg.CHARACTER, _MARGIN + len(title) * 8)
    bottom = ys[-1] + height
    for legend in legends:
        end, drawn = _draw_legend(legend, bottom + 10)
        right, bottom, parts = max(right, end), bottom + 34, parts + drawn
    return svg.draw_picture(right + _MARGIN, bottom, parts, captions)


def _place(side: Side, start: int, step: int) -> list[int]:
    """Where each row or column begins."""
    places, gap = [start], min(8, step // 2) * side.has_gaps
    for before, index in itertools.pairwise(side.indices):
        places.append(places[-1] + step + gap * (index != (*before[:-1], before[-1] + 1)))
    return places


def _thin_out(places: Sequence[int], labels: Sequence[str], room: float) -> list[tuple[int, str]]:
    """Every label, or every second, fourth and so on, to leave each this much room."""
    every = 1
    while every < len(places) and places[every] - places[0] < room:
        every *= 2
    return list(zip(places[::every], labels[::every], strict=True))


def _fill(placed: Sequence[tuple[int, int, Cell]], width: int, height: int) -> list[str]:
    """One path of thick strokes for each colour, in which cells that touch are one stroke."""
    strokes: dict[str, list[list[int]]] = {}
    for x, y, cell in placed:
        if cell.fill is not None:
            own = strokes.setdefault(cell.fill, [])
            if own and own[-1][1] == y and own[-1][0] + own[-1][2] == x:
                own[-1][2] += width
            else:
                own.append([x, y, width])
    return [
        f'<path stroke="{fill}" stroke-width="{height}" shape-rendering="crispEdges" d="'
        + "".join(f"M{x} {y + height / 2:g}h{length}" for x, y, length in own)
        + '"/>'
        for fill, own in strokes.items()
    ]


def _draw_legend(legend: Legend, top: int) -> tuple[float, list[str]]:
    left = _MARGIN + round((len(legend.name) + 1) * svg.CHARACTER)
    step = max(6, min(24, 352 // len(legend.swatches)))
    parts, right = [svg.draw_text(_MARGIN, top + 9, legend.name, f'fill="{svg.QUIET}"')], 0.0
    for x, (fill, text) in zip(itertools.count(left, step), legend.swatches):
        parts.append(f'<rect x="{x}" y="{top}" width="{step}" height="10" fill="{fill}"/>')
        parts += [svg.draw_text(x, top + 22, text, f'fill="{svg.QUIET}"')] if text else []
        right = max(right, x + step, x + len(text) * svg.CHARACTER)
    return right, parts
