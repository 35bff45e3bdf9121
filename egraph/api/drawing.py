"""`rs.draw`."""

from typing import Literal

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.nodes import quote
from ..interop.arrays import Array, layout_if_array
from ..layout.hardware.banks import check_hardware
from ..layout.hardware.cute_reading import map_if_cute
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.values import facts_about, sizes_of
from ..simplifier.arguments import Facts
from ..viewer.grid import Style, draw_access, draw_tile
from ..viewer.svg import Picture


def draw(
    tile: Layout | IndexMap | Array,
    *,
    color: Literal["address", "bank", "thread"] = "address",
    access: IndexMap | str | None = None,
    banks: int = 32,
    title: str = "",
    numbers: bool | None = None,
    assume: Facts = (),
) -> Picture:
    """A whole tile as SVG text, which a notebook shows and `.save(path)` writes.

    `access` maps `(threads, ..., values)` into the tile, and what it does not touch is faint. Without one,
    `color="thread"` takes the tile itself as an access. By default, cells have `numbers` if there is room.

    >>> import restride as rs
    >>> draw(Layout.row_major((8, 64), dtype="f16"), color="bank")
    '<svg ...</svg>'
    >>> pairs = IndexMap.from_function((32, 2), lambda t, v: (t // 4, t % 4 * 2 + v), source=(8, 8))
    >>> draw(Layout.row_major((8, 8), dtype="f16"), color="thread", access=pairs)
    '<svg ...</svg>'
    """
    value = layout_if_array(tile)
    if not isinstance(value, Layout | IndexMap):
        raise ArgumentTypeError(f"expected a Layout, an IndexMap or an array to draw, got {quote(tile)}")
    if not isinstance(color, str) or color not in ("address", "bank", "thread"):
        error = ArgumentError if isinstance(color, str) else ArgumentTypeError
        raise error(f'color is "address", "bank" or "thread", got {quote(color)}')
    if not isinstance(title, str):
        raise ArgumentTypeError(f"title is text, got {quote(title)}")
    if not isinstance(numbers, bool | None):
        raise ArgumentTypeError(f"numbers is True, False or None, got {quote(numbers)}")
    if color == "bank" and isinstance(value, IndexMap):
        raise ArgumentError("an index map has no addresses, and so no banks: draw `layout.apply(index_map)`")
    style = Style(color, check_hardware(banks, 32)[0], title, numbers)
    facts = facts_about(assume, sizes_of(value), value)
    touched = map_if_cute(access, value.shape)
    if not isinstance(touched, IndexMap | None):
        raise ArgumentTypeError(f"access is an IndexMap into the tile, got {quote(access)}")
    if touched is not None:
        value.apply(touched)  # It checks the source.
    elif color == "thread":
        if isinstance(value, Layout):
            return Picture(draw_access(value, style))
        value, touched = IndexMap.identity(value.source), value
    return Picture(draw_tile(value, facts, style, touched))
