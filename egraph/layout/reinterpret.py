"""The same bits, cut into elements of another width."""

import math

from ..errors import ArgumentError
from ..expr.extents import Extent, exact_quotient, is_literal, is_multiple, normalize, plain, weighted_sum
from ..expr.functions import eq, logical_or, where
from ..simplifier.claims import equal, nonempty, require
from .layout import FORMULA_FORMS, Layout, address, build_layout, offset_formula
from .masks import ALWAYS
from .shapes import Shape, as_axis, is_empty, show
from .values import masks_of, valid_at


def reinterpret(layout: Layout, bits: int, axis: object) -> Layout:
    """Join the elements along an axis into one string of bits, and cut that every `bits`."""
    if layout.rank == 0:
        if bits == layout.bits:
            return layout
        raise ArgumentError(
            f"a layout of rank 0 has no axis to take the change from {layout.bits} to {bits} bits: "
            "add one with [None]"
        )
    along = as_axis(axis, layout.rank)
    if bits == layout.bits:
        return layout
    common = math.gcd(layout.bits, bits)
    group, pieces = bits // common, layout.bits // common  # `group` old elements make `pieces` new ones.
    shape = _with(layout.shape, along, normalize(_whole_groups(layout, along, group, bits) * pieces))
    if is_empty(shape):
        return build_layout("row_major", shape, bits)
    if (layout.form, along) in (("row_major", layout.rank - 1), ("column_major", 0)):
        return build_layout(layout.form, shape, bits)
    if group > 1:
        _require_whole_padding(layout, along, group, bits)
        _require_adjacent(layout, along, group, bits)
    if (strided := _reinterpret_strides(layout, along, shape, bits)) is not None:
        return strided

    in_elements = group == 1 and layout.form != "bit_offset"
    formula = offset_formula(layout)

    def locate(coord: Shape) -> tuple[Shape, Extent]:
        """The old element in which a new one starts, and the piece of it."""
        position = weighted_sum([(coord[along], group)])
        old, inside = (position, 0) if pieces == 1 else (position // pieces, position % pieces)
        return _with(coord, along, old), inside

    def offset(*coord: Extent) -> Extent:
        source, inside = locate(coord)
        if in_elements:
            return weighted_sum([(formula.at(source)[0], pieces), (inside, 1)])
        return weighted_sum([(address(layout, source), 1), (inside, common)])

    valid = None if formula.valid is ALWAYS else lambda *coord: formula.valid_at(locate(coord)[0])
    return (Layout.from_offset if in_elements else Layout.from_bit_offset)(
        shape, offset, bits=bits, valid=valid
    )


def _with(values: Shape, axis: int, value: Extent) -> Shape:
    return (*values[:axis], value, *values[axis + 1 :])


def _whole_groups(layout: Layout, axis: int, group: int, bits: int) -> Extent:
    extent = layout.shape[axis]
    if (quotient := exact_quotient(extent, group)) is not None:
        return quotient
    require(
        is_multiple(extent, group) or equal(extent % group, 0),
        ArgumentError,
        lambda: (
            f"axis {axis} of {show(layout.shape)} has elements of {layout.bits} bits that do not fill whole "
            f"elements of {bits} bits: make its extent a multiple of {group}"
        ),
    )
    return extent // group


def _require_whole_padding(layout: Layout, axis: int, group: int, bits: int) -> None:
    """Two neighbours that share a new element must both exist, or both be padding."""
    if layout.valid is ALWAYS:
        return
    index = layout.coords[axis]
    before = valid_at(layout, _with(layout.coords, axis, index - 1))
    require(
        where(index % group, eq(layout.valid, before), 1),
        ArgumentError,
        lambda: (
            f"an element of {bits} bits would be part padding: on axis {axis} of {show(layout.shape)}, "
            f"let the padding start and end at multiples of {group}"
        ),
        nonempty(layout.shape),
    )


def _require_adjacent(layout: Layout, axis: int, group: int, bits: int) -> None:
    """Two neighbours that share a new element must follow each other in memory."""
    coords = layout.coords
    index = coords[axis]
    if layout.form not in FORMULA_FORMS and layout.strides is not None:
        if is_literal(layout.strides[axis], 1):
            return
        claim = logical_or(eq(index % group, 0), eq(layout.strides[axis], 1))
    else:
        before = address(layout, _with(coords, axis, index - 1))
        claim = where(index % group, eq(address(layout, coords), before + layout.bits), 1)
    require(
        claim,
        ArgumentError,
        lambda: (
            f"an element of {bits} bits needs neighbours on axis {axis} of {show(layout.shape)} that "
            "follow each other in memory, and these do not: pass the contiguous axis as axis=, or copy first"
        ),
        # The claim may not mention every coordinate, and says nothing of sizes at which there is none.
        [*nonempty(layout.shape), *masks_of(layout)],
    )


def _reinterpret_strides(layout: Layout, axis: int, shape: Shape, bits: int) -> Layout | None:
    """The result with strides, if the axis is contiguous and every other step is whole new elements."""
    if layout.form in FORMULA_FORMS:
        return None
    start, strides = layout.offset, layout.strides
    assert start is not None
    assert strides is not None
    if not (is_literal(strides[axis], 1) or is_literal(layout.shape[axis], 1)):
        return None
    steps = [0 if is_literal(extent, 1) else step for extent, step in zip(shape, strides, strict=True)]
    steps[axis] = 0
    scaled = [_rescale(value, layout.bits, bits) for value in (start, *steps)]
    parts = tuple(part for part in scaled if part is not None)
    if len(parts) < len(scaled):
        return None
    return build_layout("strided", shape, bits, _with(parts, axis + 1, 1))


def _rescale(elements: Extent, old: int, new: int) -> Extent | None:
    if (quotient := exact_quotient(elements * old, new)) is not None:
        return quotient
    return plain(normalize(elements * old) // new) if is_multiple(elements * old, new) else None
