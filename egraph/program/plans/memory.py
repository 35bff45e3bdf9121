"""One flat buffer of a running plan, read and written through layouts."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import ArgumentError, LimitError
from ...expr.extents import evaluate_extent
from ...expr.intervals import intervals
from ...expr.nodes import Expr, Var, brief, const
from ...expr.walk import substitute
from ...layout.dtypes import as_dtype
from ...layout.layout import FORMULA_FORMS, Layout, build_layout
from ...layout.shapes import find_reach
from ...layout.values import sizes_of
from ...prover.arrays import INT64, evaluate_arrays
from ...prover.magnitudes import find_magnitudes
from .plan import Stored

MAX_BYTES = 2**34
_SPOILED = 0xFF
"""Every float type reads these bytes as NaN, so a read of what was never written shows in the result."""


@functools.cache
def numpy_type(name: str) -> Any:
    """An element that is narrower than a byte takes a whole one here."""
    spellings = as_dtype(name).spellings
    full = "bool" if spellings[0].startswith("bool") else spellings[1]
    if hasattr(np, full) or full == "bool":
        return np.dtype(full)
    import ml_dtypes

    if not hasattr(ml_dtypes, full):
        raise ArgumentError(f"a plan with {spellings[0]} cannot run, as NumPy has no such type")
    return np.dtype(getattr(ml_dtypes, full))


def convert(array: Any, kind: Any) -> Any:
    """`astype`, also between two small types that have no direct conversion."""
    try:
        return array.astype(kind, copy=False)
    except (TypeError, ValueError):
        return array.astype(np.float64).astype(kind)


class FlatBuffer:
    """It starts at the lowest address that its tensor uses, which may be negative."""

    def __init__(self, point: Mapping[str, int]) -> None:
        self._point = point
        self._bytes: Any = np.empty(0, np.uint8)
        self._origin = 0

    def allocate(self, tensor: Stored, planned_bytes: int | None = None) -> None:
        """Make room for a tensor, in the same memory if that will do. A temporary must fit as planned."""
        layout, low, high = self._concrete(tensor.layout), 0, -1
        if layout.is_empty:
            pass
        elif layout.form in FORMULA_FORMS:
            slots = _slots(layout)
            low, high = int(slots.min()), int(slots.max())
        else:
            low, high = find_reach(*_strided(layout))
        if planned_bytes is not None and (low < 0 or (high + 1) * layout.bits > planned_bytes * 8):
            raise _outside()
        size = (high - low + 1) * numpy_type(tensor.dtype).itemsize
        if size > MAX_BYTES:
            raise LimitError(f"{brief(layout, 200)} spans {size:,} bytes, past the limit of {MAX_BYTES:,}")
        self._origin = low
        if size > len(self._bytes):
            self._bytes = np.full(size, _SPOILED, np.uint8)

    def spoil(self) -> None:
        self._bytes.fill(_SPOILED)

    def protect(self) -> None:
        self._bytes.flags.writeable = False

    def strided(self, kind: Any, start: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        if 0 in shape:
            return np.empty(shape, kind)
        steps = [stride * kind.itemsize * (extent > 1) for extent, stride in zip(shape, strides, strict=True)]
        try:  # NumPy checks that this stays inside the buffer.
            return np.ndarray(shape, kind, self._bytes, (start - self._origin) * kind.itemsize, steps)
        except (TypeError, ValueError, OverflowError):
            raise _outside() from None

    def read(self, tensor: Stored) -> Any:
        array, index = self._address(tensor)
        return array[index]

    def write(self, tensor: Stored, values: Any) -> None:
        array, index = self._address(tensor)
        array[index] = convert(values, array.dtype)

    def _address(self, tensor: Stored) -> tuple[Any, Any]:
        layout, kind = self._concrete(tensor.layout), numpy_type(tensor.dtype)
        if layout.is_empty:
            return np.empty(_ints(layout.shape), kind), ...
        if layout.form not in FORMULA_FORMS:
            return self.strided(kind, *_strided(layout)), ...
        flat = self.strided(kind, self._origin, [len(self._bytes) // kind.itemsize], [1])
        slots = _slots(layout) - self._origin
        if slots.min() < 0 or slots.max() >= len(flat):
            raise _outside()
        return flat, np.broadcast_to(np.asarray(slots, np.int64), _ints(layout.shape))

    def _concrete(self, layout: Layout) -> Layout:
        if not self._point:
            return layout
        shape = [evaluate_extent(extent, self._point) for extent in layout.shape]
        if 0 in shape:
            return build_layout("row_major", shape, layout.bits)
        values: dict[Expr, Expr] = {var: const(self._point[var.name]) for var in sizes_of(layout)}
        if layout.form == "strided":
            return build_layout(
                "strided", shape, layout.bits, [evaluate_extent(e, self._point) for e in layout.exprs]
            )
        return build_layout(layout.form, shape, layout.bits, substitute(layout.exprs, values), layout.coords)


def _outside() -> ArgumentError:
    return ArgumentError("a tensor reaches outside its buffer")


def _ints(extents: Any) -> tuple[int, ...]:
    return tuple(map(int, extents))


def _strided(layout: Layout) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    return _ints([layout.offset])[0], _ints(layout.shape), _ints(layout.strides)


def _slots(layout: Layout) -> Any:
    """The element that each coordinate starts in. Elements that share no bit start in different ones."""
    shape, (offset,) = _ints(layout.shape), layout.exprs
    if math.prod(shape) * 8 > MAX_BYTES:
        raise LimitError(f"the addresses of {brief(layout, 200)} are past the limit of {MAX_BYTES:,} bytes")
    known = find_magnitudes(intervals([offset]))
    kind = np.int64 if max(known.values()) < INT64 else object
    grid = dict(zip(layout.coords, np.indices(shape, sparse=True), strict=True))
    values: dict[Expr, Any] = {expr: grid[expr].astype(kind) for expr in known if isinstance(expr, Var)}
    evaluate_arrays(known, values, kind)
    slots = values[offset] // layout.bits if layout.form == "bit_offset" else values[offset]
    return slots if slots.ndim == len(shape) else slots.reshape([1] * len(shape))  # It is a constant.
