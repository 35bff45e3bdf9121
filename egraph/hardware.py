"""Layouts that hardware and kernel libraries prescribe, and shared-memory bank conflicts.

>>> from_cute((4, 8), (8, 1), bits=16).strides
(8, 1)
"""

from collections.abc import Sequence

from .errors import ArgumentTypeError
from .expr.nodes import quote
from .interop.arrays import Array, layout_if_array
from .layout.hardware.banks import BankConflicts, check_hardware, count_conflicts
from .layout.hardware.cute_reading import from_cute, map_if_cute
from .layout.hardware.cute_writing import write_cute
from .layout.hardware.linear import from_bases, to_bases
from .layout.hardware.storage_formats import awq, blocked, gptq, packed
from .layout.hardware.swizzle import Unit, apply_swizzle
from .layout.index_map import IndexMap
from .layout.layout import Layout

__all__ = [
    "BankConflicts",
    "awq",
    "bank_conflicts",
    "blocked",
    "find_swizzle",
    "from_bases",
    "from_cute",
    "gptq",
    "packed",
    "swizzle",
    "to_bases",
    "to_cute",
]


def bank_conflicts(access: Layout | Array, *, banks: int = 32, warp_size: int = 32) -> BankConflicts:
    """The conflicts of a load or store, whose layout has the shape `(threads,)` or `(threads, ..., values)`.

    The last axis is cut into the widest vectors that are whole, one for each instruction. A bounded variable
    is a loop index, and the worst iteration is described. Padding takes no part.

    >>> bank_conflicts(Layout.row_major((32, 8), dtype="f16"))
    BankConflicts(phases=(1, 1, 1, 1))
    >>> found = bank_conflicts(Layout.row_major((32, 2), dtype="f32")[:, 0])
    >>> found.ways, found.collisions[0]
    (2, Collision(instruction=0, bank=0, threads=(0, 16)))
    """
    return count_conflicts(_as_layout(access), *check_hardware(banks, warp_size))


def find_swizzle(
    tile: Layout | Array, accesses: Sequence[IndexMap | str], *, banks: int = 32, warp_size: int = 32
) -> Layout:
    """The tile laid out for the fewest bank conflicts that are found, over all accesses together.

    An access is an index map from `(threads, ..., values)` into the tile, or CuTe's thread-value layout.
    Its vectors stay whole. Ties go to the tile as it is, then a CuTe swizzle, then other XORs of bits, then
    the least padding.

    >>> tile = Layout.row_major((32, 32), dtype="f32")
    >>> rows = IndexMap.identity((32, 32))[..., None]  # Each thread takes a row, an element at a time.
    >>> to_cute(find_swizzle(tile, [rows, rows.swapaxes(0, 1)]))
    'Sw<5,0,5> o _0 o (32,32):(32,1)'
    """
    from .layout.hardware.swizzle_search import search_layouts

    layout, listed = _as_layout(tile), accesses if isinstance(accesses, list | tuple) else [None]
    maps = [read for each in listed if isinstance(read := map_if_cute(each, layout.shape), IndexMap)]
    if len(maps) < len(listed):
        raise ArgumentTypeError(
            f"accesses is a list of index maps into the tile, got {quote(accesses)}: "
            "make each with rs.IndexMap.from_function((threads, values), ..., source=tile.shape)"
        )
    return search_layouts(layout, maps, *check_hardware(banks, warp_size))


def to_cute(layout: Layout | IndexMap | Array) -> str | None:
    """The layout as CuTe prints it, with one mode for each axis and at most one swizzle, or None.

    An index map has basis strides, and a symbolic size is a `?`.

    >>> to_cute(IndexMap.identity((4, 8)).T)
    '(8,4):(1@1,1@0)'
    >>> to_cute(Layout.column_major((4, 6), bits=16).reshape((24,)))
    '((6,4)):((4,1))'
    >>> print(to_cute(Layout.row_major((5,), bits=16).roll(2)))
    None
    """
    return write_cute(layout if isinstance(layout, IndexMap) else _as_layout(layout))


def swizzle(layout: Layout | Array, count: int, base: int, shift: int, *, unit: Unit) -> Layout:
    """The layout with CuTe's `Swizzle<count, base, shift>` applied to its addresses, counted in `unit`.

    The `count` bits from bit `base + shift` are XORed into those from bit `base`. With a negative shift,
    those from `base` are XORed into those from `base - shift`. A swizzle that splits an element is refused.

    >>> swizzle(Layout.row_major((512,), dtype="f16"), 3, 4, 3, unit="bytes")
    Layout.from_offset((512,), lambda c0: c0 ^ ((c0 & 448) >> 3), bits=16)
    """
    return apply_swizzle(_as_layout(layout), count, base, shift, unit=unit)


def _as_layout(value: object) -> Layout:
    layout = layout_if_array(value)
    if not isinstance(layout, Layout):
        raise ArgumentTypeError(
            f"expected a Layout or an array, got the {type(value).__name__} {quote(value)}: "
            "for an access write tile.apply(access), and read a CuTe layout with from_cute"
        )
    return layout
