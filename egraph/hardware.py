"""Layouts that hardware and kernel libraries prescribe, and shared-memory bank conflicts.

>>> from_cute((4, 8), (8, 1), bits=16).strides
(8, 1)
"""

from .errors import ArgumentTypeError
from .expr.nodes import quote
from .interop.arrays import Array, layout_if_array
from .layout.hardware.banks import BankConflicts, count_conflicts
from .layout.hardware.cute_reading import from_cute
from .layout.hardware.cute_writing import write_cute
from .layout.hardware.storage_formats import awq, blocked, gptq, packed
from .layout.hardware.swizzle import Unit, apply_swizzle
from .layout.layout import Layout

__all__ = [
    "BankConflicts",
    "awq",
    "bank_conflicts",
    "blocked",
    "from_cute",
    "gptq",
    "packed",
    "swizzle",
    "to_cute",
]


def bank_conflicts(access: Layout | Array) -> BankConflicts:
    """The conflicts of one load or store, whose layout has the shape `(threads,)` or `(threads, vector)`.

    A warp is served in phases of 32 threads, or of 16 or 8 if each accesses 8 or 16 bytes. Padding
    takes no part.

    >>> bank_conflicts(Layout.row_major((32, 8), dtype="f16"))
    BankConflicts(phases=(1, 1, 1, 1))
    >>> bank_conflicts(Layout.row_major((32, 32), dtype="f32")[:, 0]).ways
    32
    """
    return count_conflicts(_as_layout(access))


def to_cute(layout: Layout | Array) -> str | None:
    """The layout as CuTe prints it, with one mode for each axis and at most one swizzle, or None.

    >>> to_cute(Layout.column_major((4, 6), bits=16).reshape((24,)))
    '((6,4)):((4,1))'
    >>> print(to_cute(Layout.row_major((5,), bits=16).roll(2)))
    None
    """
    return write_cute(_as_layout(layout))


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
            f"expected a Layout or an array, got the {type(value).__name__} {quote(value)}"
        )
    return layout
