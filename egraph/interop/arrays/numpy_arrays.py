"""NumPy's arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...expr.nodes import brief
from .description import HOST, Description, Memory


def describe_array(array: Any) -> Description:
    if not array.itemsize:
        raise ArgumentError(
            f"the dtype {brief(array.dtype)} has no bytes, and an element needs at least a bit"
        )
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    start, address = (int(one.ctypes.data) * 8 for one in (root, array))
    allocation = range(start, start + root.nbytes * 8 + 1) if root.flags.owndata else None
    strides = tuple(stride * 8 for stride in array.strides)
    is_first = allocation is not None and address == start
    return Description(
        array.shape, strides, array.itemsize * 8, Memory(HOST), address, allocation, is_first, root=id(root)
    )


def view_array(buffer: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """A view of a dense buffer, inside which it must lie. The strides and the offset are in elements."""
    in_order = np.asarray(buffer).transpose(np.argsort(buffer.strides)[::-1])
    size = buffer.itemsize
    return np.ndarray(shape, buffer.dtype, in_order, offset * size, [stride * size for stride in strides])
