"""A layout as BLAS sees it: a batch of pitched matrices."""

import contextlib
import itertools
from typing import NamedTuple

from ...errors import Undecided
from ...values.checks import at_most, equal, is_known
from ...values.expr import Const
from ...values.extents import Extent, is_literal
from ...values.layout import Layout
from ...values.walk import postorder
from ..strides import strided_form

INT32_MAX = 2**31 - 1


class Axis(NamedTuple):
    extent: Extent
    stride: Extent

    def steps_by(self, stride: Extent) -> bool:
        return is_literal(self.extent, 1) or equal(self.stride, stride) is True


class Matrices(NamedTuple):
    offset: Extent
    batch: tuple[tuple[Axis, ...], ...]
    """Each batch axis as digits, outermost first. Repeated heads have two: `h // g`, and `h % g` with stride 0."""
    rows: Axis
    columns: Axis

    def pitch(self, flag: str) -> Extent | None:
        """The leading dimension with which the flag "N" or "T" reads this, if there is one."""
        inner, outer = (self.rows, self.columns) if flag == "N" else (self.columns, self.rows)
        pitch = inner.extent if is_literal(outer.extent, 1) else outer.stride
        is_pitched = inner.steps_by(1) and is_known(at_most(inner.extent, pitch))
        return pitch if is_pitched and all(map(may_fit, (inner.extent, outer.extent, pitch))) else None

    @property
    def is_packed_column(self) -> bool:
        others = (*itertools.chain(*self.batch), self.columns)
        return self.rows.steps_by(1) and all(axis.steps_by(0) for axis in others)


def may_fit(dimension: Extent) -> bool:
    """cuBLASLt's dimensions have 32 bits. A symbolic one is checked when the plan runs."""
    return not isinstance(dimension, int) or dimension <= INT32_MAX


def matrices(layout: Layout) -> Matrices | None:
    """None if the layout is empty, or no strides are found for it, even with its batch axes split."""
    if layout.is_empty:
        return None
    digits = [(extent,) for extent in layout.shape]
    parts = _strides(layout)
    if parts is None and (split := _digits(layout)) != digits:
        digits = split
        parts = _strides(layout._reshaped(tuple(itertools.chain(*split))))
    if parts is None:
        return None
    strides = iter(parts[1:])
    *batch, (rows,), (columns,) = [tuple(Axis(extent, next(strides)) for extent in axis) for axis in digits]
    return Matrices(parts[0], tuple(batch), rows, columns)


def _strides(layout: Layout) -> tuple[Extent, ...] | None:
    with contextlib.suppress(Undecided):
        return strided_form(layout)
    return None


def _digits(layout: Layout) -> list[tuple[Extent, ...]]:
    """The shape, with each batch axis cut where the offset divides its coordinate by a constant."""
    nodes = postorder(layout.exprs)
    digits: list[tuple[Extent, ...]] = [(extent,) for extent in layout.shape]
    for axis, (coord, extent) in enumerate(zip(layout.coords[:-2], layout.shape, strict=False)):
        places, cuts = {coord: 1}, set()
        for expr in nodes:  # `places` holds the coordinate's quotients, and what each was divided by.
            if len(expr.args) == 2 and expr.args[0] in places and isinstance(expr.args[1], Const):
                below, by = places[expr.args[0]], expr.args[1].value
                if expr.op in ("//", "%", "&") and by > 0:
                    cuts.add(below * (1 << by.bit_length() if expr.op == "&" else by))
                    if expr.op == "&":
                        cuts.add(below * (by & -by))
                    places[expr] = below * by if expr.op == "//" else below  # type: ignore[index]
        if isinstance(extent, int):
            chain = [1, *sorted(cut for cut in cuts if 1 < cut < extent), extent]
            if all(outer % inner == 0 for inner, outer in itertools.pairwise(chain)):
                digits[axis] = tuple(outer // inner for inner, outer in itertools.pairwise(chain))[::-1]
    return digits
