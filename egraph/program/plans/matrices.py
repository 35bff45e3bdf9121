"""A layout as BLAS sees it: a batch of pitched matrices."""

import contextlib
import itertools
from typing import NamedTuple

from ...errors import Undecided
from ...expr.extents import Extent, is_literal, is_multiple, plain, product
from ...layout.layout import Layout, address, build_layout
from ...layout.strides import find_strided_form
from ...simplifier.claims import at_most, equal, is_known

INT32_MAX = 2**31 - 1
_LONGEST_SPLIT = 2**16
_BIAS_ALIGNMENT = 16
"""In bytes. cuBLASLt cannot be told of a bias that is aligned to less, and its kernels can then fault."""


class Axis(NamedTuple):
    extent: Extent
    stride: Extent

    def steps_by(self, stride: Extent) -> bool:
        return is_literal(self.extent, 1) or equal(self.stride, stride) is True


class Matrices(NamedTuple):
    offset: Extent
    batch: tuple[tuple[Axis, ...], ...]
    """Each batch axis as digits, outermost first. Repeated heads have two: `h // g` and `h % g`."""
    rows: Axis
    columns: Axis

    def pitch(self, flag: str) -> Extent | None:
        """The leading dimension with which the flag "N" or "T" reads this, if there is one."""
        inner, outer = (self.rows, self.columns) if flag == "N" else (self.columns, self.rows)
        pitch = inner.extent if is_literal(outer.extent, 1) else outer.stride
        is_pitched = inner.steps_by(1) and is_known(at_most(inner.extent, pitch))
        return pitch if is_pitched and all(map(may_fit, (inner.extent, outer.extent, pitch))) else None

    def is_bias(self, bits: int) -> bool:
        """One packed column, which every call of a loop reads at the same aligned address."""
        others = (*itertools.chain(*self.batch), self.columns)
        is_aligned = is_multiple(product((self.offset, bits)), _BIAS_ALIGNMENT * 8)
        return is_aligned and self.rows.steps_by(1) and all(axis.steps_by(0) for axis in others)


def may_fit(dimension: Extent) -> bool:
    """cuBLASLt's dimensions have 32 bits. A symbolic one is checked when the plan runs."""
    return not isinstance(dimension, int) or dimension <= INT32_MAX


def find_matrices(layout: Layout) -> Matrices | None:
    """None if the layout is empty, or no strides are found for it, even with its batch axes split."""
    if layout.is_empty:
        return None
    digits: list[tuple[Extent, ...]] = [(extent,) for extent in layout.shape]
    strided = with_strides(layout)
    if strided is None and (split := [_digits(layout, axis) for axis in range(layout.rank)]) != digits:
        digits, strided = split, with_strides(layout._reshape(tuple(itertools.chain(*split))))
    if strided is None:
        return None
    start, *strides = map(plain, strided.exprs)
    *batch, (rows,), (columns,) = [tuple(Axis(extent, strides.pop(0)) for extent in axis) for axis in digits]
    return Matrices(start, tuple(batch), rows, columns)


def with_strides(layout: Layout) -> Layout | None:
    """The layout in the form "strided", if that is found."""
    with contextlib.suppress(Undecided):
        if (parts := find_strided_form(layout)) is not None:
            return build_layout("strided", layout.shape, layout.bits, parts)
    return None


def _digits(layout: Layout, axis: int) -> tuple[Extent, ...]:
    """A guess at how a batch axis splits into evenly spaced ones, from the addresses along it."""
    extent = layout.shape[axis]
    if axis >= layout.rank - 2 or not isinstance(extent, int) or not 1 < extent <= _LONGEST_SPLIT:
        return (extent,)

    def at(index: int) -> Extent:
        return address(layout, [index * (other == axis) for other in range(layout.rank)])

    digits, place, start = [], 1, at(0)
    for cut in (cut for cut in range(2, extent) if extent % cut == 0):
        if cut % place == 0 and equal(at(cut) - start, (at(place) - start) * (cut // place)) is not True:
            digits.append(cut // place)
            place = cut
    return (extent // place, *reversed(digits))
