"""PyTorch's tensors: real, meta and fake. Nothing here compares a `SymInt`, which would add a guard."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...errors import ArgumentError
from ...expr.extents import is_literal, plain, product
from ...simplifier.claims import larger
from .description import ADDRESSED, HOST, NOWHERE, Description, Memory

_PACKED = ("torch.quint4x2", "torch.quint2x4")


class _Storage(NamedTuple):
    memory: Memory | None = None
    start: int = 0
    allocation: range | None = None
    identity: int | None = None
    is_copy_on_write: bool = False


def describe_tensor(tensor: Any) -> Description:
    _check_strided(tensor)
    bits, rank = tensor.element_size() * 8, tensor.dim()
    numbers = [*tensor.shape, *tensor.stride(), tensor.storage_offset()]
    *extents, offset = map(plain, numbers)
    # What keeps an extent from being negative may be a guard, and guards are not read.
    shape = tuple(larger(extent, 0) for extent in extents[:rank])
    strides = tuple(product((stride, bits)) for stride in extents[rank:])
    storage = _storage(tensor)
    symbols = next((number.node.shape_env for number in numbers if not isinstance(number, int)), None)
    address = product((offset, bits)) + storage.start
    return Description(
        shape,
        strides,
        bits,
        storage.memory,
        address,
        storage.allocation,
        is_literal(offset, 0),
        symbols,
        root=storage.identity,
        is_copy_on_write=storage.is_copy_on_write,
    )


def _check_strided(tensor: Any) -> None:
    torch = sys.modules["torch"]
    if tensor.is_nested:
        raise ArgumentError("a nested tensor has no one shape: pass its values(), or a part from unbind()")
    if tensor.layout != torch.strided:
        raise ArgumentError(
            f"a tensor in {tensor.layout} has no strides: pass its values() or its to_dense()"
        )
    if torch.nn.parameter.is_lazy(tensor):
        raise ArgumentError("an uninitialized parameter has no shape yet: run its module once")
    if str(tensor.dtype) in _PACKED:
        raise ArgumentError(
            f"{tensor.dtype} packs several elements into a byte, which its strides do not tell: "
            "describe it with rs.hardware.packed"
        )


def _storage(tensor: Any) -> _Storage:
    internals = sys.modules["torch"]._C
    try:
        storage = tensor.untyped_storage()
        if storage.device.type == NOWHERE:
            return _Storage(Memory(NOWHERE, 0, storage._cdata))
        device, index = storage.device.type, storage.device.index or 0
        if device not in ADDRESSED:
            return _Storage(Memory(device, index, ("storage", storage._cdata)))
        # `data_ptr` is a pointer to write through, so it would make a copy-on-write storage copy itself.
        is_lazy = hasattr(internals, "_data_address") and internals._is_cow_tensor(tensor)
        start = (internals._data_address(tensor) if is_lazy else storage.data_ptr()) * 8
    except RuntimeError:  # Under vmap, and in a subclass that wraps other tensors.
        return _Storage()
    if not start:
        return _Storage()
    # A storage that cannot be resized may be one part of another library's allocation.
    allocation = range(start, start + storage.nbytes() * 8 + 1) if storage.resizable() else None
    return _Storage(
        Memory(device, 0 if device == HOST else index), start, allocation, storage._cdata, is_lazy
    )


def view_tensor(buffer: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """A view of a dense buffer, inside which it must lie. The strides and the offset are in elements."""
    return buffer.as_strided(shape, strides, buffer.storage_offset() + offset)
