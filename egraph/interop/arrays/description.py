"""What every library says about an array, in one form."""

from collections.abc import Hashable
from typing import NamedTuple

from ...expr.extents import Extent, exact_quotient, is_literal, normalize, weighted_sum
from ...layout.layout import Layout, build_layout
from ...layout.shapes import Shape, coordinates, is_empty

HOST = "cpu"
UNIFIED = "unified memory"
"""Pinned or managed: the host and the GPUs reach it at the same addresses."""
GPU = "cuda"
"""ROCm too, as in PyTorch."""
NOWHERE = "meta"
"""A meta or fake tensor has a storage, but no memory."""
ADDRESSED = (HOST, UNIFIED, GPU)
"""The devices whose pointers are addresses. On any other, a pointer may be the handle of a buffer."""


class Memory(NamedTuple):
    """What an address counts from."""

    device: str
    number: int = 0
    buffer: Hashable = None
    """On a device that is not in `ADDRESSED`: what tells one buffer from another."""

    def shares_addresses(self, other: "Memory") -> bool | None:
        """True if the addresses can be compared, False if no bit is in both, and None if neither is known."""
        devices = self.device, other.device
        if self == other or (UNIFIED in devices and all(device in ADDRESSED for device in devices)):
            return True
        if any(device in (*ADDRESSED, NOWHERE) for device in devices):
            return False
        # Two libraries may have two names for one device.
        return False if self.device == other.device and self.number != other.number else None

    def __str__(self) -> str:
        return f"{self.device}:{self.number}" if self.number or self.device == GPU else self.device


class Description(NamedTuple):
    """An array's geometry. Strides and addresses are in bits."""

    shape: Shape
    strides: Shape
    bits: int
    memory: Memory | None
    """None if the library does not tell where the elements are."""
    address: Extent
    allocation: range | None = None
    """Where a view of this array can start, if that is known. An empty one may start just past the end."""
    starts_buffer: bool = False
    """Whether the first element is known to be the first of its allocation or its storage."""
    symbols: object = None
    """What gives the names of symbolic sizes their meaning."""
    owner: object = None
    """Keeps an export alive, so that its addresses are not reused while they are compared."""
    root: int | None = None
    """The identity of the array or the storage that this is a view of, if the library tells."""
    is_copy_on_write: bool = False
    """Whether its storage moves before a write, if another storage still has the same addresses."""

    def layout(self, start: Extent = 0) -> Layout:
        """The layout whose first element is at the bit `start`."""
        steps = [exact_quotient(step, self.bits) for step in (start, *self.strides)]
        unused = [is_empty(self.shape) or is_literal(extent, 1) for extent in (0, *self.shape)]
        if all(step is not None or is_unused for step, is_unused in zip(steps, unused, strict=True)):
            return build_layout("strided", self.shape, self.bits, [0 if x is None else x for x in steps])
        coords = coordinates(self.shape, (start, *self.strides))
        offset = weighted_sum(zip(coords, self.strides, strict=True), start)
        return build_layout("bit_offset", self.shape, self.bits, [offset], coords)

    def layout_from(self, base: "Description") -> Layout:
        return self.layout(normalize(self.address - base.address))
