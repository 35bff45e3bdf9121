"""The index map of an array that holds, for each element, its row-major position in a source."""

import hashlib
import sys
from typing import Any

import numpy as np

from ..errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from ..expr.extents import Extent, is_literal, product, weighted_sum
from ..expr.lookups import known_table
from ..expr.nodes import as_expr, quote
from ..simplifier.claims import at_most, require
from .index_map import IndexMap, build_index_map
from .shapes import OneOrMany, as_shape, coordinates, row_major_strides, show

_LARGEST = 1 << 62


def map_positions(positions: Any, source: OneOrMany, padding: int | None) -> IndexMap:
    read = as_shape(source, "the source")
    array, exact_below = _read_array(positions)
    is_padding = np.zeros(array.shape, bool)
    if padding is not None:
        if isinstance(padding, bool) or not hasattr(padding, "__index__"):
            raise ArgumentTypeError(f"padding is the integer that marks it, such as -1; got {quote(padding)}")
        require(
            padding < 0 or at_most(product(read), int(padding)),
            ArgumentError,
            lambda: f"padding={padding} is also a position in the source {show(read)}: use -1",
        )
        is_padding = array == padding
    if is_padding.all():
        return build_index_map(array.shape, read, [0] * len(read), valid=int(array.size == 0))

    numbers = _check_positions(np.where(is_padding, 0, array), exact_below, read)
    if is_padding.any():
        ends = [(int(axis.min()), int(axis.max()) + 1) for axis in np.nonzero(~is_padding)]
        box = tuple(slice(*end) for end in ends)
        if not is_padding[box].any():  # Without its border, the table may have a formula.
            widths = [(start, extent - stop) for (start, stop), extent in zip(ends, array.shape, strict=True)]
            return map_positions(numbers[box], read, None).pad(widths)
    entries = np.where(is_padding, -1, numbers).astype("<i8").ravel()
    # Equal names mean equal entries, so any number of these maps can meet in one question.
    name = f"positions_{hashlib.blake2b(entries.tobytes(), digest_size=8).hexdigest()}"
    coords = coordinates(array.shape, read)
    flat = weighted_sum(zip(coords, row_major_strides(array.shape), strict=True))
    position = known_table(name, tuple(entries.tolist()))[as_expr(flat)]
    digits: list[Extent] = []
    for extent, stride in zip(read, row_major_strides(read), strict=True):
        high = position if is_literal(stride, 1) else position // stride
        digits.append(0 if is_literal(extent, 1) else high % extent if digits else high)
    return build_index_map(array.shape, read, digits, coords, position >= 0 if is_padding.any() else 1)


def _read_array(positions: Any) -> tuple[Any, float]:
    """The numbers, and the first integer whose successor their type would have rounded."""
    torch, epsilon = sys.modules.get("torch"), 0.0
    try:
        if torch is not None and isinstance(positions, torch.Tensor):
            if positions.is_floating_point():  # NumPy has no bfloat16.
                epsilon, positions = torch.finfo(positions.dtype).eps, positions.double()
            positions = positions.numpy(force=True)
        array = np.asarray(positions)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ArgumentError(f"the positions are not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "iuf" or np.ma.is_masked(positions):
        raise ArgumentTypeError(
            f"the positions must be integers of at most 64 bits, or whole floats; got {quote(positions)}"
        )
    if array.dtype.kind == "f":
        epsilon = epsilon or float(np.finfo(array.dtype).eps)
    return array, 2 / epsilon if epsilon else np.inf


def _check_positions(array: Any, exact_below: float, source: tuple[Extent, ...]) -> Any:
    def describe(number: int) -> str:
        coord = tuple(map(int, np.unravel_index(number, array.shape)))
        return f"the position {array.flat[number].item()} at {show(coord)}"

    if array.dtype.kind == "f" and (is_bad := ~np.isfinite(array) | (array != np.floor(array))).any():
        raise ArgumentError(
            f"{describe(is_bad.argmax())} is not a whole number: were the elements changed, not just moved?"
        )
    if array.min() < 0:
        raise OutOfRangeError(
            f"{describe(array.argmin())} is negative: if it marks padding, pass it as padding="
        )
    most = int(array.max())
    require(
        most < _LARGEST and at_most(most + 1, product(source)),
        OutOfRangeError,
        lambda: f"{describe(array.argmax())} is out of range for the source {show(source)}",
    )
    if most >= exact_below:
        raise ArgumentError(
            f"{describe(array.argmax())} may have been rounded, since these floats hold every integer only "
            f"up to {int(exact_below):,}: use a wider type"
        )
    return array.astype(np.int64)
