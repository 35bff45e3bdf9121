"""DLPack exporters. Capsules for other devices are packed here by hand, and point to no memory."""

import ctypes
import struct
import sys

import numpy as np
import pytest
from helpers.arrays import Wrapped, bit_offsets, random_view

import restride as rs

CPU, CUDA, PINNED, OPENCL, MANAGED = 1, 2, 3, 4, 13
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Old(Wrapped):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Described:
    """An exporter of any description, in the byte order of dlpack.h."""

    def __init__(
        self, shape, strides=None, *, device=(CUDA, 0), data=4096, skip=0, bits=16, lanes=1, flags=0, major=1
    ):
        self.lists = [None if one is None else np.array(one, "i8") for one in (shape, strides)]
        pointers = [0 if one is None else one.ctypes.data for one in self.lists]
        tensor = struct.pack("PiiiBBHPPQ", data, *device, len(shape), 4, bits, lanes, *pointers, skip)
        self.memory = ctypes.create_string_buffer(struct.pack("IIPPQ", major, 1, 0, 0, flags) + tensor)

    def __dlpack__(self, **options):
        return new_capsule(ctypes.addressof(self.memory), b"dltensor_versioned", None)


@pytest.mark.parametrize("exporter", [Wrapped, Old, lambda array: array.__dlpack__()])
def test_an_export_has_the_layout_and_the_addresses_of_its_array(rng, exporter):
    for dtype in ("?", "f2", "c16") * 15:
        base = np.zeros((3, 4, 5), dtype)
        x, y = random_view(rng, base), random_view(rng, base)
        found, expected = rs.Layout.of(exporter(x), base=exporter(base)), rs.Layout.of(x, base=base)
        assert (found.shape, found.bits, bit_offsets(found)) == (
            x.shape,
            expected.bits,
            bit_offsets(expected),
        )
        assert bool(rs.overlaps(exporter(x), y)) == np.shares_memory(x, y)
        assert rs.equivalent(exporter(x), x)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs versioned capsules")
def test_a_read_only_array_is_exported():
    assert rs.Layout.of(Wrapped(np.broadcast_to(np.zeros(3), (2, 3)))).strides == (0, 1)


@pytest.mark.parametrize("exporter", [Wrapped, Old])
def test_each_export_is_released_once(exporter):
    x = np.zeros(4)
    before = sys.getrefcount(x)
    for _ in range(5):
        rs.overlaps(exporter(x), exporter(x))
    assert sys.getrefcount(x) == before


def test_a_capsule_can_be_consumed_afterwards_and_is_then_refused():
    class Held(Wrapped):
        def __dlpack__(self, **options):
            return self.array

    capsule = np.arange(3).__dlpack__()
    assert rs.Layout.of(capsule).shape == (3,)
    assert np.from_dlpack(Held(capsule)).tolist() == [0, 1, 2]
    with pytest.raises(rs.ArgumentError, match="consumed"):
        rs.Layout.of(capsule)


def test_any_device_and_any_width_is_read():
    assert rs.Layout.of(Described((2, 3))) == rs.Layout.strided((2, 3), (3, 1), bits=16)
    assert rs.Layout.of(Described((2,), (-5,), skip=20), base=Described((16,))).offset == 10
    assert rs.Layout.of(Described((0, 3), data=0), base=Described((16,))).shape == (0, 3)
    widths = [{"bits": 4}, {"bits": 4, "lanes": 2}, {"bits": 6, "flags": 4}, {"bits": 32, "lanes": 4}]
    assert [rs.Layout.of(Described((8,), **width)).bits for width in widths] == [4, 8, 8, 128]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ({}, {"data": 4102}, "proved"),
        ({}, {"data": 4100, "skip": 4}, "refuted"),
        ({}, {"device": (CUDA, 1)}, "refuted"),
        ({}, {"device": (CPU, 0)}, "refuted"),
        ({}, {"device": (MANAGED, 0)}, "proved"),
        ({"device": (CPU, 0)}, {"device": (PINNED, 0)}, "proved"),
        ({}, {"device": (OPENCL, 0)}, "refuted"),
        ({"device": (OPENCL, 0)}, {"device": (OPENCL, 0), "skip": 6}, "proved"),
        ({"device": (OPENCL, 0)}, {"device": (OPENCL, 0), "skip": 8}, "refuted"),
        ({"device": (OPENCL, 0)}, {"device": (OPENCL, 1)}, "refuted"),
        ({"device": (OPENCL, 0)}, {"device": (OPENCL, 0), "data": 8192}, "unknown"),
        ({}, {"data": 0}, "unknown"),
    ],
)
def test_overlap_across_devices(first, second, status):
    x, y = Described((4,), **first), Described((4,), **second)
    assert rs.overlaps(x, y).status == rs.overlaps(y, x).status == status


@pytest.mark.parametrize(
    ("array", "base", "cause"),
    [
        (Described((4,), major=2), None, "version 2.1"),
        (Described((4,), flags=2), None, "exported a copy"),
        (Described((4,), bits=0), None, "malformed"),
        (Described((-4,)), None, "negative extent"),
        (Described((4,)), np.zeros(4), "on cuda:0 and base= on cpu"),
        (Described((4,)), Described((4,), data=0), "does not tell where"),
        (Wrapped(np.zeros(4, "S3")), None, "refused to export"),
        (type("Broken", (), {"__dlpack__": lambda self: 3})(), None, "must return a capsule"),
    ],
)
def test_a_bad_export_is_refused(array, base, cause):
    with pytest.raises(rs.RestrideError, match=cause):
        rs.Layout.of(array, base=base)
