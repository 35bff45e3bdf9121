"""The description in a DLPack capsule, for any device and any dtype.

The capsule is read and not consumed, so its exporter's own destructor releases it.
"""

import contextlib
import ctypes
from typing import Any

from ...errors import ArgumentError, ArgumentTypeError
from ...expr.nodes import brief, quote
from ...layout.shapes import as_shape, check_rank, row_major_strides
from . import is_capsule
from .description import ADDRESSED, GPU, HOST, UNIFIED, Description, Memory

_VERSION = (1, 1)
_IS_COPIED, _IS_PADDED = 2, 4
_DEVICES = {1: HOST, 2: GPU, 3: UNIFIED, 10: GPU, 11: UNIFIED, 13: UNIFIED}


class _DLTensor(ctypes.Structure):
    """`DLTensor`, with which a capsule without a version starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


# Prototypes of our own, as the attributes of `ctypes.pythonapi` are shared with every other library.
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def describe_export(exporter: Any) -> Description:
    capsule = exporter if is_capsule(exporter) else _export(exporter)
    tensor, flags = _open(capsule)
    if flags & _IS_COPIED and capsule is not exporter:
        raise ArgumentError(
            f"the {type(exporter).__name__} exported a copy, which tells nothing of its layout"
        )
    rank, bits = tensor.ndim, tensor.bits * tensor.lanes
    check_rank(rank)
    if rank < 0 or not bits or (rank and not tensor.shape):
        raise ArgumentError(f"the DLPack capsule is malformed: it has no shape or no width (rank {rank})")
    if flags & _IS_PADDED:
        bits += -bits % 8
    shape = as_shape([tensor.shape[axis] for axis in range(rank)])
    strides = [tensor.strides[axis] for axis in range(rank)] if tensor.strides else row_major_strides(shape)
    memory, start = _memory(tensor)
    address = (start + tensor.byte_offset) * 8
    return Description(
        shape, tuple(stride * bits for stride in strides), bits, memory, address, owner=capsule
    )


def _export(exporter: Any) -> object:
    try:
        for options in ({"max_version": _VERSION, "copy": False}, {"max_version": _VERSION}):
            with contextlib.suppress(TypeError, NotImplementedError):  # An older exporter takes fewer.
                return exporter.__dlpack__(**options)
        return exporter.__dlpack__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"the {type(exporter).__name__} refused to export itself through DLPack without a copy "
            f"({brief(error, 200)}): describe it with Layout.strided"
        ) from error


def _open(capsule: object) -> tuple[_DLTensor, int]:
    """The tensor and its flags, which are valid while the capsule lives."""
    if not is_capsule(capsule):
        raise ArgumentTypeError(f"__dlpack__ must return a capsule, and gave {quote(capsule)}")
    name = _name_of(capsule)
    if name == b"dltensor":
        return _DLTensor.from_address(_pointer_of(capsule, name)), 0
    if name != b"dltensor_versioned":
        raise ArgumentError(
            f"a capsule named {name!r} is consumed, or is not DLPack's: pass the array itself"
        )
    managed = _Versioned.from_address(_pointer_of(capsule, name))
    if managed.major != _VERSION[0]:
        raise ArgumentError(
            f"the capsule has DLPack version {managed.major}.{managed.minor}, and only {_VERSION[0]}.x is "
            "known: describe the array with Layout.strided"
        )
    return managed.tensor, managed.flags


def _memory(tensor: _DLTensor) -> tuple[Memory | None, int]:
    """The memory, and the byte in it that `byte_offset` counts from."""
    device = _DEVICES.get(tensor.device_type, f"DLPack device type {tensor.device_type}")
    if not tensor.data:
        return None, 0
    if device not in ADDRESSED:
        return Memory(device, tensor.device_id, tensor.data), 0
    return Memory(device, tensor.device_id if device == GPU else 0), tensor.data
