"""NumPy arrays as layouts, and layouts as views of arrays."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.arrays import Wrapped, bit_offsets, byte_addresses, random_view
from numpy.lib.stride_tricks import as_strided

import restride as rs

RECORD = np.dtype([("tag", "u1"), ("value", "f4"), ("pair", "i2", (2,))])
PADDED = np.dtype([("tag", "u1"), ("value", "f8")], align=True)
DTYPES = ["?", "u1", "f2", ">i4", "c16", "g", "S3", "U5", "V7", "M8[s]", "O", RECORD, PADDED]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_view_has_numpys_addresses_and_can_be_applied_back(rng, dtype):
    for _ in range(25):
        base = np.zeros((3, 4, 5), dtype, order=rng.choice("CF"))
        if base.dtype.hasobject:  # These point to their contents, which a view must be able to reach.
            base[...] = np.arange(60).reshape(3, 4, 5).astype(str).astype(object) * 30
        view = random_view(rng, base)
        layout = rs.Layout.of(view, base=base)
        assert (layout.shape, layout.bits) == (view.shape, view.itemsize * 8)
        assert bit_offsets(layout) == [(byte - base.ctypes.data) * 8 for byte in byte_addresses(view)]
        assert bit_offsets(rs.Layout.of(view)) == [(b - view.ctypes.data) * 8 for b in byte_addresses(view)]
        again = layout.apply(base)
        assert (again.shape, again.dtype) == (view.shape, view.dtype)
        assert byte_addresses(again) == byte_addresses(view)
        assert np.array_equal(again, view)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_strings_of_any_length_have_the_width_of_their_handles():
    x = np.array(["a", "b" * 99, "c"], np.dtypes.StringDType())
    assert rs.Layout.of(x[::-2], base=x) == rs.Layout.strided((2,), (-2,), bits=x.itemsize * 8, offset=2)


def test_a_field_has_exact_bit_offsets(rng):
    base = np.zeros((3, 4), RECORD)
    for _ in range(40):
        view = random_view(rng, base[rng.choice(RECORD.names)])
        found = bit_offsets(rs.Layout.of(view, base=base))
        assert found == [(byte - base.ctypes.data) * 8 for byte in byte_addresses(view)]
    assert rs.Layout.of(base["value"]).strides is None
    assert rs.Layout.of(base["value"][:1, :1]).form == "strided"


def test_broadcasts_and_bases_that_start_later():
    x = np.zeros(8, "f4")
    assert rs.Layout.of(np.broadcast_to(x, (3, 8))) == rs.Layout.strided((3, 8), (0, 1), bits=32)
    assert rs.Layout.of(x, base=x[::-1]).offset == -7
    assert rs.Layout.of(x[2:], base=x.view("u1")).offset == 2


def test_overlap_is_that_of_the_real_bytes(rng):
    base, other = np.zeros(432, "u1"), np.zeros(432, "u1")

    def some_view():
        memory = base if rng.random() < 0.9 else other
        dtype = np.dtype(rng.choice(("u1", "i2", "f8", "S3", RECORD)))
        whole = np.ndarray((2, 4, 5), dtype, memory, rng.randrange(70))
        return random_view(rng, whole[rng.choice(RECORD.names)] if dtype == RECORD else whole)

    answers = []
    for _ in range(400):
        x, y = some_view(), some_view()
        verdict = rs.overlaps(x, y)
        first, second = ({b + k for b in byte_addresses(one) for k in range(one.itemsize)} for one in (x, y))
        assert bool(verdict) == np.shares_memory(x, y) == bool(first & second)
        answers.append(bool(verdict))
    assert 25 < sum(answers) < 360


def test_an_array_beside_a_layout_must_start_its_buffer():
    x = np.zeros(8, "f4")
    tail = rs.Layout.of(x[4:], base=x)
    assert tail.overlaps(x)
    assert not rs.overlaps(x[:4], tail)
    for ambiguous in (x[4:], as_strided(x[4:], (4,), (4,))):
        with pytest.raises(rs.ArgumentError, match="base=buffer"):
            tail.overlaps(ambiguous)


def test_every_question_takes_an_array():
    x = np.zeros((32, 8), "f2")
    rows = rs.Layout.row_major((32, 8), bits=16)
    assert rs.equivalent(x, rows) and rs.equivalent(rows.T, x.T) and rs.equivalent(x[0], x[1])
    assert not rs.equivalent(x, x.astype("f4"))
    assert rs.simplify(x) == rs.explain(x).b == rows
    with ThreadPoolExecutor(1) as pool:
        assert rs.simplify_many([x, x[::2]], executor=pool) == [rows, rs.simplify(rows[::2])]
    assert rs.explain(x, rows).verdict
    assert rs.fits(x, 9) and not rs.fits(x, 8)
    graph = rs.EGraph()
    graph.add(x.T)
    graph.saturate()
    assert graph.extract(x.T) == rs.Layout.column_major((8, 32), bits=16)
    rs.testing.assert_equivalent(x, rows)
    rs.testing.assert_not_equivalent(x, np.asfortranarray(x))
    with pytest.raises(AssertionError, match="the addresses differ"):
        rs.testing.assert_equivalent(x, x[::-1])
    assert rs.hardware.to_cute(x) == rs.hardware.to_cute(rows)
    assert rs.hardware.bank_conflicts(x[:, 0]).ways == 4
    assert rs.equivalent(*[rs.hardware.swizzle(one, 2, 3, 3, unit="elements") for one in (x, rows)])


def test_scalars_are_numbers_and_arrays_of_rank_0_are_layouts():
    assert not rs.equivalent(np.int64(3), np.int64(4))
    assert not rs.equivalent(np.array(3), 4)
    assert rs.equivalent(np.array(3, "i4"), rs.Layout.row_major((), bits=32))
    assert rs.simplify(np.array(3, "i4")) == rs.Layout.row_major((), bits=32)
    with pytest.raises(rs.ArgumentTypeError, match="cannot compare a layout"):
        rs.equivalent(np.zeros(3), 4)


@pytest.mark.parametrize(
    ("array", "base", "error", "cause"),
    [
        ([1, 2], None, rs.ArgumentTypeError, "got the list"),
        (np.ndarray, None, rs.ArgumentTypeError, "got the type"),
        (np.float32(1), None, rs.ArgumentTypeError, "is a copy"),
        (np.zeros(3), 0, rs.ArgumentTypeError, "base= takes"),
        (np.zeros(3), np.zeros(3), rs.ArgumentError, "separate allocations"),
        (np.zeros(3, []), None, rs.ArgumentError, "has no bytes"),
    ],
)
def test_what_has_no_layout_is_refused(array, base, error, cause):
    with pytest.raises(error, match=cause):
        rs.Layout.of(array, base=base)


def test_a_view_never_leaves_its_buffer(rng):
    around, inside = np.arange(40, dtype="i2"), 0
    buffer = around[8:32].reshape(4, 6)
    for _ in range(400):
        shape = [rng.randrange(4) for _ in range(rng.randrange(4))]
        strides = [rng.choice((rng.randint(-6, 9), 2**70)) if n < 2 else rng.randint(-6, 9) for n in shape]
        layout = rs.Layout.strided(shape, strides, bits=16, offset=rng.randint(-2, 26))
        places = [bit // 16 for bit in bit_offsets(layout)]
        if all(0 <= place < 24 for place in places):
            assert layout.apply(buffer).ravel().tolist() == [place + 8 for place in places]
            inside += 1
        else:
            with pytest.raises(rs.OutOfRangeError, match="the buffer has 24"):
                layout.apply(buffer)
    assert 100 < inside < 350


def test_a_view_writes_through_unless_its_buffer_is_read_only():
    buffer = np.zeros(6, "u1")
    layout = rs.Layout.from_offset((3,), lambda i: (4 * i + 2) // 2, bits=8)
    layout.apply(buffer)[:] = 7
    assert buffer.tolist() == [0, 7] * 3
    buffer.flags.writeable = False
    assert not layout.apply(buffer).flags.writeable


BYTES = rs.Layout.row_major((2, 3), bits=8)


@pytest.mark.parametrize(
    ("layout", "buffer", "cause"),
    [
        (BYTES.T.reshape(6), np.zeros(6, "u1"), "has no strides"),
        (rs.Layout.from_bit_offset((2,), lambda i: i * 8 + 4, bits=8), np.zeros(6, "u1"), "has no strides"),
        (BYTES, np.zeros(6, "f4"), "8 bits, and the buffer of 32"),
        (rs.Layout.row_major((rs.size("n", max=2),), bits=8), np.zeros(6, "u1"), "in place of n"),
        (BYTES[rs.var("i", 2)], np.zeros(6, "u1"), "in place of i"),
        (BYTES, np.zeros(12, "u1")[::2], "not contiguous"),
        (BYTES, np.zeros(6, "u1")[::-1], "not contiguous"),
        (BYTES, np.broadcast_to(np.uint8(0), (6,)), "not contiguous"),
        (BYTES, np.zeros(0, "u1"), "the buffer has 0"),
        (BYTES.broadcast_to((2**70, 2, 3)), np.zeros(6, "u1"), "NumPy cannot"),
        (BYTES, bytearray(6), "a NumPy array or a PyTorch tensor"),
    ],
)
def test_what_cannot_be_a_view_is_refused(layout, buffer, cause):
    with pytest.raises(rs.RestrideError, match=cause):
        layout.apply(buffer)


def test_looking_for_arrays_imports_no_library():
    code = """
import sys, restride as rs
rs.simplify(rs.Layout.row_major((2, 3), bits=8))
try:
    rs.Layout.of([])
except TypeError:
    print(*sorted({"numpy", "torch", "sympy"} & set(sys.modules)), "refused")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["refused"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [np.asarray, Wrapped])
def test_comparing_arrays_in_separate_buffers_warns(wrap):
    w = np.arange(9).reshape(3, 3)
    copy = w.T.copy()
    with pytest.warns(UserWarning, match=r"strides.*never their values.*Layout\.of") as caught:
        rs.testing.assert_equivalent(wrap(copy), wrap(w))
        rs.testing.assert_not_equivalent(wrap(copy), wrap(w.T))
        assert rs.equivalent(wrap(copy), w)
    assert [warning.filename for warning in caught] == [__file__] * 3
    rs.testing.assert_equivalent(rs.Layout.of(copy), wrap(w))
    rs.testing.assert_equivalent(wrap(w[0]), w[2])
    rs.testing.assert_not_equivalent(wrap(w), wrap(w.T))
    rs.testing.assert_equivalent(wrap(copy[:0]), wrap(w[:0]))


@pytest.mark.parametrize("name", ["int4", "uint4", "float4_e2m1fn", "float6_e2m3fn"])
def test_a_narrow_type_takes_a_byte_in_an_array(name):
    x = np.zeros((2, 4), getattr(pytest.importorskip("ml_dtypes"), name))
    with pytest.raises(rs.ArgumentError, match=r"one element a byte.*bits=8"):
        rs.Layout.row_major(x.shape, dtype=x.dtype).apply(x)
    assert rs.Layout.row_major(x.shape, bits=8).T.apply(x).strides == x.T.strides
