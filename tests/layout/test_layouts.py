"""Layouts, index maps and dtypes as values."""

import json
import pickle

import numpy as np
import pytest
from helpers.files import shared_path
from helpers.view_chains import addresses

import restride as rs
from restride.layout.dtypes import DTYPES, as_dtype

n = rs.size("n")
Layout, IndexMap = rs.Layout, rs.IndexMap


def five_forms(rows):
    shape = (rows, 3)
    return [
        Layout.row_major(shape, bits=6),
        Layout.column_major(shape[::-1], bits=6).T,
        Layout.strided(shape, (3, 1), dtype="f6e2m3"),
        Layout.from_offset(shape, lambda r, k: r * 3 + k, bits=6),
        Layout.from_bit_offset(shape, lambda r, k: r * 18 + k * 6, bits=6),
    ]


@pytest.mark.parametrize("rows", [4, n])
def test_each_form_places_elements_alike(rows):
    for layout in five_forms(rows):
        assert addresses(layout, {"n": 4}).tolist() == (np.arange(12).reshape(4, 3) * 6).tolist()
        assert (layout.shape, layout.bits, layout.strides, layout.offset) == ((rows, 3), 6, (3, 1), 0)
        assert layout.bit_offset((2, 1)) == 42


@pytest.mark.parametrize("rows", [0, 4, n])
def test_values_are_immutable_hashable_picklable_and_print_as_code(rows):
    def build():
        transposed = IndexMap.from_function((3, rows), lambda a, b: (b, a), source=(rows, 3))
        return [*five_forms(rows), Layout.column_major((rows, 3), bits=6), transposed, transposed[1:]]

    values = build()
    assert len(set(values)) == len(values) - 1  # The transposed column-major layout is the strided one.
    for value, twin in zip(values, build(), strict=True):
        assert value == twin and hash(value) == hash(twin)
        assert pickle.loads(pickle.dumps(value)) == value
        assert eval(repr(value), {"Layout": Layout, "IndexMap": IndexMap, "n": n}) == value
        with pytest.raises(AttributeError):
            value.shape = ()
        with pytest.raises(TypeError):
            iter(value)


def test_rank_zero():
    scalar = Layout.strided((), (), bits=8, offset=3)
    assert (scalar.bit_offset(()), scalar.strides, scalar.broadcast_to((2,)).strides) == (24, (), (0,))
    assert Layout.from_offset((), lambda: 3, bits=8).offset == 3


def test_numpy_integers_are_taken_as_ints():
    layout = Layout.strided(np.array([2, 3]), np.array([2**62, 1]), bits=np.int8(64), offset=np.array(1))
    assert layout.bit_offset(np.array([1, 2])) == (2**62 + 3) * 64
    assert all(type(value) is int for value in (*layout.shape, *layout.strides, layout.bits, layout.offset))


def test_a_size_may_be_named_like_a_coordinate():
    c0 = rs.size("c0")
    layout = Layout.row_major((c0, 3), bits=1).T.reshape(-1)
    assert [var.name for var in layout.coords] == ["c_0"]
    assert addresses(layout, {"c0": 2}).tolist() == [0, 3, 1, 4, 2, 5]
    assert layout.is_row_major().witness["c0"] > 1


def test_an_outer_variable_is_not_captured_by_a_coordinate_just_like_it():
    outer = rs.var("c0", 4)
    shifted = Layout.from_offset((4,), lambda i: i * 10 + outer, bits=1)
    assert addresses(shifted.flip(), {"c0": 3}).tolist() == [33, 23, 13, 3]
    assert pickle.loads(pickle.dumps(shifted)) == shifted
    row = Layout.from_offset((4, 4), lambda r, k: r * 4 + (k ^ r), bits=1)[outer]
    assert addresses(row.roll(1, 0), {"c0": 1}).tolist() == [6, 5, 4, 7]
    index_map = IndexMap.from_function((4,), lambda i: (outer, i), source=(4, 4))
    assert index_map(2) == (outer, 2)


def test_a_variable_that_drops_out_leaves_no_trace_in_the_names():
    layout = Layout.from_offset((4, 4), lambda r, k: k ^ 1, bits=1)
    assert layout[rs.var("c0", 4)] == layout[0]


def test_a_function_may_build_a_layout_from_its_own_coordinates():
    def offset(i):
        return Layout.from_offset((4,), lambda j: i * 10 + j, bits=1).bit_offset((3 - i,))

    assert addresses(Layout.from_offset((4,), offset, bits=1)).tolist() == [3, 12, 21, 30]


def test_a_fact_is_never_about_a_coordinate():
    layout = Layout.from_offset((4,), lambda i: i % 2, bits=1)
    assert layout.is_row_major(assume=[rs.var("c0", 4) < 2]).status == "refuted"


def test_a_symbolic_coordinate_must_be_proved_in_range():
    layout, i = Layout.row_major((n, 2), bits=8), rs.var("i", 8)
    with pytest.raises(IndexError, match="when i = "):
        layout.bit_offset((i, 0))
    assert layout.bit_offset((i, 1), assume=["i < n"]) == i * 16 + 8


def test_index_maps_compose():
    heads = IndexMap.from_function((12, n, 64), lambda h, s, d: (s, h * 64 + d), source=(n, 768))
    last = IndexMap.from_function((64, 12), lambda d, h: (h, n - 1, d), source=(12, n, 64))
    both = heads.apply(last)
    assert (both.shape, both.source, both(3, 2)) == ((64, 12), (n, 768), (n - 1, 131))


def test_an_index_map_is_checked_only_where_it_has_coordinates():
    maybe_empty = rs.size("k", min=0)
    assert IndexMap.from_function((maybe_empty,), lambda i: (0,), source=(maybe_empty,)).entries == (0,)
    assert IndexMap.from_function((0,), lambda i: (7,), source=(2,)).entries == (7,)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Layout((2,), 8), TypeError, "Layout.row_major"),
        (lambda: IndexMap((2,)), TypeError, "from_function"),
        (lambda: Layout.row_major((2,)), TypeError, "bits=16 or dtype="),
        (lambda: Layout.row_major((2,), bits=0), ValueError, "at least 1"),
        (lambda: Layout.row_major((2,), bits=8.0), TypeError, "8.0"),
        (lambda: Layout.row_major((2,), bits=True), TypeError, "True"),
        (lambda: Layout.row_major((2,), bits=8, dtype="f16"), ValueError, "disagrees"),
        (lambda: Layout.row_major((2,), dtype="f17"), ValueError, "'f17'.*bf16"),
        (lambda: Layout.row_major((2,), dtype="float"), ValueError, "different widths"),
        (lambda: Layout.row_major((2,), dtype=16), TypeError, "bits="),
        (lambda: Layout.row_major((2, -1), bits=8), ValueError, "negative"),
        (lambda: Layout.row_major((n - 2,), bits=8), ValueError, "negative.*when n = 1"),
        (lambda: Layout.row_major((2.0,), bits=8), TypeError, "float 2.0"),
        (lambda: Layout.row_major({2, 3}, bits=8), TypeError, "set"),
        (lambda: Layout.row_major(None, bits=8), TypeError, "None"),
        (lambda: Layout.row_major((1,) * 2000, bits=8), ValueError, "limit"),
        (lambda: Layout.row_major((n, rs.size("n", max=3)), bits=8), ValueError, "two ranges"),
        (lambda: Layout.strided((2, 3), (1,), bits=8), ValueError, "one stride for each axis"),
        (lambda: Layout.strided((2,), (1,), bits=8, offset=0.5), TypeError, "offset"),
        (lambda: Layout.from_offset((2, 3), lambda i: i, bits=8), TypeError, "take 2 coordinates"),
        (lambda: Layout.from_offset((2,), lambda i: (i,), bits=8), TypeError, "tuple"),
        (lambda: Layout.from_offset((2,), lambda i: i / 2, bits=8), TypeError, "use //"),
        (lambda: Layout.from_offset((2,), "i", bits=8), TypeError, "function"),
        (lambda: Layout.from_offset((2,), lambda i: rs.var("j", i), bits=8), TypeError, "depend"),
        (lambda: Layout.row_major((2, 3), bits=8).bit_offset((1,)), ValueError, "rank"),
        (lambda: Layout.row_major((2, 3), bits=8).bit_offset((1, 3)), IndexError, "out of range"),
        (lambda: Layout.row_major((n,), bits=8).bit_offset((-1,)), IndexError, "out of range"),
        (lambda: Layout.row_major((n,), bits=8).is_row_major(assume=[n < 1]), ValueError, "contradicts"),
        (lambda: Layout.row_major((n,), bits=8).is_row_major(assume=[n == 1]), TypeError, "rs.eq"),
        (lambda: IndexMap.from_function((4,), lambda i: (i + 1,), source=(4,)), IndexError, "when c0 = 3"),
        (lambda: IndexMap.from_function((n,), lambda i: (i - 1,), source=(n,)), IndexError, "c0 = 0"),
        (lambda: IndexMap.from_function((n,), lambda i: (i,), source=(4096,)), IndexError, "out of range"),
        (lambda: IndexMap.from_function((4,), lambda i: (3 // i,), source=(4,)), ValueError, "by zero"),
        (lambda: IndexMap.from_function((4,), lambda i: (i,), source=(4, 4)), ValueError, "gave 1"),
    ],
)
def test_bad_input_names_its_cause(build, error, message):
    with pytest.raises(error, match=message) as caught:
        build()
    assert isinstance(caught.value, rs.RestrideError)


def test_a_mistake_inside_the_function_is_left_as_it_is():
    with pytest.raises(TypeError, match="has no len") as caught:
        Layout.from_offset((2,), lambda i: len(i), bits=8)
    assert not isinstance(caught.value, rs.RestrideError)


def test_dtypes_have_the_widths_of_the_reference():
    nodes = json.loads(shared_path("reference", "linear_layer.egraph.json").read_text("utf-8"))["nodes"]
    rows = [node for node in nodes.values() if node["op"] == "bits-of"]
    widths = {node["eclass"]: node["children"][0] for node in nodes.values() if node["op"] == "BitWidthLit"}
    names = {node["eclass"]: node["op"] for node in nodes.values() if not node["children"]}
    expected = {names[nodes[r["children"][0]]["eclass"]]: int(nodes[widths[r["eclass"]]]["op"]) for r in rows}
    assert {dtype.name: dtype.bits for dtype in DTYPES} == {**expected, "UInt64": 64}


def test_only_the_capital_gives_the_one_bit_bool():
    assert [as_dtype(name).bits for name in ("Bool", "bool", bool, np.bool_)] == [1, 8, 8, 8]
    assert all(as_dtype(dtype.name) is dtype for dtype in DTYPES)


@pytest.mark.parametrize(
    "name", ["bool", "int8", "uint8", "int16", "uint16", "int32", "int64", "float16", "double"]
)
def test_numpy_dtypes(name):
    dtype = np.dtype(name)
    assert {as_dtype(spelling).bits for spelling in (name, dtype, dtype.type)} == {dtype.itemsize * 8}


def test_torch_dtypes():
    torch = pytest.importorskip("torch")
    for name in ("bool", "half", "bfloat16", "float", "int", "long", "float8_e4m3fn", "float8_e5m2fnuz"):
        dtype = getattr(torch, name)
        assert as_dtype(dtype).bits == as_dtype(str(dtype)).bits == dtype.itemsize * 8
