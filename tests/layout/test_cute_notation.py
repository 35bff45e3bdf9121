"""CuTe's dynamic numbers, basis strides, compositions and objects, against brute force and tensor-layouts."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.sizes import sampled
from helpers.view_chains import addresses

import restride as rs
from restride.hardware import from_cute, swizzle, to_cute


def random_tree(rng, depth=2):
    """A shape and a stride."""
    if depth == 0 or (depth < 2 and rng.random() < 0.6):
        return rng.choice((1, 2, 2, 3, 4)), rng.randint(0, 9)
    return tuple(zip(*(random_tree(rng, depth - 1) for _ in range(rng.choice((1, 2, 2)))), strict=True))


def write(tree, leaf=str):
    return f"({','.join(write(part, leaf) for part in tree)})" if isinstance(tree, tuple) else leaf(tree)


def entries_of(index_map):
    return [index_map(coord) for coord in np.ndindex(index_map.shape)]


def test_each_question_mark_is_a_size_of_its_own():
    x = from_cute('!cute.layout<"(?,4,?{div=8}):(?{i64 div=16},?{i64},1)">', bits=16)
    assert x.shape == (rs.size("shape0"), 4, rs.size("shape1", multiple_of=8))
    assert x.strides == (rs.size("stride0", min=0, multiple_of=16), rs.size("stride1", min=0), 1)
    assert from_cute("4:?", bits=8).is_injective().witness["stride0"] == 0


def test_question_marks_take_the_users_sizes():
    m, n = rs.size("m"), rs.size("n", multiple_of=8)
    rows = from_cute("(?,?{div=8}):(?{div=8},1)", bits=16, dynamic=(m, n, n))
    split = from_cute("(?,(8,?)):(?,(1,8))", bits=16, dynamic={"shape0": m, "shape1": n // 8, "stride0": n})
    assert rs.equivalent(rows, rs.Layout.row_major((m, n), bits=16)) and rs.equivalent(rows, split)
    assert not rs.equivalent(rows, from_cute("(?,?):(?,1)", bits=16, dynamic={"shape0": m, "shape1": n}))
    assert from_cute("4:?", bits=8, dynamic=-3).strides == (-3,)
    for dynamic, message in [
        ((m, m), "shape0 is a multiple of 8, and `m` is not"),
        ((12, 1), "multiple of 8"),
        ((n,), "has 1 values.*shape0, stride0"),
        ({"stride1": 1}, "names 'stride1'"),
    ]:
        with pytest.raises(rs.ArgumentError, match=message):
            from_cute("?{div=8}:?", bits=8, dynamic=dynamic)


def test_dynamic_text_agrees_with_static_text_and_is_printed_back(rng):
    for _ in range(sampled(40)):
        shape, stride = random_tree(rng)
        values = {}

        def hide(number, role, values=values):
            if rng.random() < 0.6:
                return str(number)
            values[f"{role}{sum(name.startswith(role) for name in values)}"] = number
            return rng.choice(("?", "?{i64}", "?{div=2}" if number % 2 == 0 else "?"))

        front = rng.choice(("", "", "Sw<1,0,2> o 3 o "))
        text = (
            f"{front}{write(shape, lambda n: hide(n, 'shape'))}:{write(stride, lambda n: hide(n, 'stride'))}"
        )
        expected = addresses(from_cute(f"{front}{write(shape)}:{write(stride)}", bits=8))
        layout = from_cute(text, bits=8)
        assert np.array_equal(addresses(layout, values), expected), text
        assert np.array_equal(addresses(from_cute(text, bits=8, dynamic=values)), expected), text
        again = to_cute(layout)
        if again.count("?") == text.count("?"):  # The stride of an extent of 1 drops out.
            assert np.array_equal(addresses(from_cute(again, bits=8), values), expected), (text, again)


@pytest.mark.parametrize(
    "text",
    [
        "(?,?{div=8}):(?{div=8},1)",
        "((128,?),(?,4)):((1,128),(?,512))",
        "Sw<3,3,3> o ?{div=8} o (?,64):(64,1)",
        "(?,?):(1@1,1@0)",
        "((32,4),?):((1@0,?{div=2}@1),32@0)",
        "(3,?,0) o (4,5):(-1@0,2@1)",
        "(0,0) o 4:1@0",
    ],
)
def test_new_notation_survives_a_round_trip(text):
    assert to_cute(from_cute(text, bits=16)) == text


def test_text_that_would_lose_something_is_not_written():
    m, n = rs.size("m"), rs.size("n")
    assert to_cute(rs.Layout.row_major((4 * m, 64), bits=16)) == "(?{div=4},64):(64,1)"
    for layout in (rs.Layout.row_major((m, n), bits=8), rs.Layout.row_major((m + 1,), bits=8)):
        with pytest.raises(rs.ArgumentError, match="size of its own"):
            to_cute(layout)
    with pytest.raises(rs.ArgumentError, match="size of its own"):  # It is linear at small sizes only.
        to_cute(rs.Layout.from_offset((m,), lambda i: i % 1000, bits=8))
    assert to_cute(rs.IndexMap.from_function(4, lambda i: (i, i), source=(4, 4))) is None
    assert to_cute(rs.IndexMap.identity(4).pad(1)) is None


def test_basis_strides_agree_with_one_layout_for_each_entry(rng):
    for _ in range(sampled(40)):
        (shape, stride), start, axes = random_tree(rng), [rng.randint(0, 3) for _ in range(3)], []

        def place(number, axes=axes):
            axes.append(rng.randrange(3))
            return f"_{number}@{axes[-1]}"

        m = from_cute(f"ArithTuple{write(tuple(start))} o {write(shape)}:{write(stride, place)}")
        for k in range(3):
            own = iter(axes)
            steps = write(stride, lambda n, own=own, k=k: str(n * (next(own) == k)))
            expected = addresses(from_cute(f"{write(shape)}:{steps}", bits=1)).ravel() + start[k]
            assert [entry[k] for entry in entries_of(m)] == expected.tolist()
            assert m.source[k] == expected.max() + 1
        assert entries_of(from_cute(to_cute(m), source=m.source)) == entries_of(m)


def test_nested_bases_are_printed_innermost_first():
    assert from_cute("(2,3,4):(1@1@0,1@0@1,1@0@0)")(1, 2, 3) == (3, 1, 2)
    assert from_cute("(0,(5,6)) o 4:2@1@1")(3) == (0, 5, 12)
    assert from_cute("((2,3),4):((1,2),6) o (3,2,4):(1@1@0,1@0@0,1@1)", bits=1).bit_offset((2, 1, 3)) == 23
    assert from_cute("(6,2):(1,30) o (2,1) o (2,3):(1@1,2@0)", bits=1).bit_offset((1, 1)) == 4 + 60
    assert from_cute("(9,9):(1@1,1@0) o (1,0) o (2,3):(1@0,1@1)")(1, 2) == (2, 2)


@pytest.mark.filterwarnings("error")
def test_wrappers_and_pointers():
    plain = rs.Layout.strided((8, 64), (64, 1), bits=16)
    mixed = swizzle(plain, 3, 4, 3, unit="bytes")
    for text, expected in [
        ('!cute.layout<"{}">', plain),
        ('<"{}">', plain),
        ('!cute.memref<bf16, gmem, align<16>, "{}">', plain),
        ("tensor<ptr<f16, generic> o {}>", plain),
        ("gmem_ptr[16b](0x7f0000000042) o {}", plain),
        ('!cute.composed_layout<"Sw<3,3,3> o 0 o {}">', mixed),
        ('!cute.memref<f16, smem, align<1024>, S<3,4,3>, "{}">', mixed),
        ("tensor<ptr<f16, smem, align<1024>, S<3,4,3>> o\n {}>", mixed),
        ("Sw<3,4,3>_smem_ptr[16b](0x7f0000000400) o {}", mixed),
        ("SW_3_3_3 o 0 o {}", mixed),
    ]:
        assert from_cute(text.format("(8,64):(64,1)"), bits=16) == expected, text
    assert from_cute('!cute.memref<tf32, rmem, "4:1">').bits == 32
    for text in ('!cute.coord_tensor<"(0,1)", "(2,3):(1@1,1@0)">', "tensor<(0,1) o (2,3):(1@1,1@0)>"):
        assert from_cute(text)(1, 2) == (2, 2)


def test_a_swizzled_pointer_may_start_inside_the_swizzles_period():
    moved = from_cute("Sw<3,3,3> o 64 o 512:1", bits=16)
    assert from_cute("Sw<3,4,3>_smem_ptr[16b](0x480) o 512:1") == moved
    text = '!cute.memref<f16, smem, align<128>, S<3,4,3>, "512:1">'
    assert from_cute(text, dynamic={"offset0": 64}) == moved
    assert rs.equivalent(from_cute(text), moved).witness["offset0"] % 64 == 0


def test_compositions_agree_with_tensor_layouts(rng):
    cute = pytest.importorskip("tensor_layouts")
    for _ in range(sampled(90)):
        theirs = cute.Layout(*random_tree(rng))
        for _ in range(rng.randint(1, 3)):
            outer = cute.Layout(*random_tree(rng)) if rng.random() < 0.7 else cute.Swizzle(1, 1, 2)
            theirs = cute.ComposedLayout(outer, theirs, offset=rng.choice((0, 5)))
        ours = from_cute(theirs, bits=1)
        assert addresses(ours).ravel().tolist() == [theirs(coord) for coord in np.ndindex(ours.shape)]
        assert from_cute(str(theirs), bits=1) == ours


def test_the_last_extent_goes_on_even_if_it_is_1():
    assert addresses(from_cute("(4,1):(1,100) o 6:1", bits=1)).tolist() == [0, 1, 2, 3, 100, 101]
    assert addresses(from_cute("4:2 o 1 o 3:3", bits=1)).tolist() == [2, 8, 14]


def test_pycutes_objects_are_known_by_their_attributes():
    layout = SimpleNamespace(shape=(8, 64), stride=(64, 1))
    mixed = SimpleNamespace(layoutB=SimpleNamespace(bits=3, base=3, shift=3), offset=8, layoutA=layout)
    assert from_cute(mixed, bits=16) == from_cute("Sw<3,3,3> o 8 o (8,64):(64,1)", bits=16)
    with pytest.raises(rs.ArgumentTypeError, match=r"pass its \.layout"):
        from_cute(SimpleNamespace(shape=4, stride=1, offset=2), bits=16)


def flat(layout):
    """The layout as CuTe reads it at one integer."""
    return from_cute(layout, bits=1).T.reshape(-1)


def test_the_algebra_of_tensor_layouts_is_verified():
    cute = pytest.importorskip("tensor_layouts")
    layouts = [cute.Layout((8, 6), (6, 1)), cute.Layout(((2, 4), 6), ((1, 12), 2))]
    for a, b in itertools.product(layouts, [cute.Layout(4, 2), cute.Layout((2, 2), (4, 1))]):
        assert rs.equivalent(flat(cute.compose(a, b)), flat(f"{a} o {b}"))
        both = cute.Layout(b, cute.complement(b, 48))
        assert from_cute(both, source=48).is_bijective()
        assert rs.equivalent(flat(cute.logical_divide(a, b)), flat(f"{a} o {both}"))
        assert rs.equivalent(flat(f"{a} o {cute.right_inverse(a)}"), flat("48:1"))
        assert not rs.equivalent(flat(f"{a} o {a}"), flat("48:1"))
    mixed = cute.ComposedLayout(cute.Swizzle(2, 0, 2), cute.Layout((4, 4), (4, 1)))
    assert rs.equivalent(flat(cute.ComposedLayout(mixed, cute.right_inverse(mixed))), flat("16:1"))


def test_a_division_is_verified_at_symbolic_sizes():
    m, n, ld = rs.size("m"), rs.size("n"), rs.size("ld")
    composed = from_cute("(?,?):(?,1) o (8,(?,?)):(1,(8,?))", bits=8, dynamic=(8 * m, n, ld, m, n, 8 * m))
    assert rs.equivalent(composed, from_cute((8, (m, n)), (ld, (8 * ld, 1)), bits=8))
    assert not rs.equivalent(composed, from_cute((8, (m, n)), (ld, (4 * ld, 1)), bits=8))


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("cute::Layout<Shape <Shape < _4,_8>,_2>, Stride<Stride<Int<32>,_1>,_16>>", "((4,8),2):((32,1),16)"),
        ("((8,4),3):((E<0,1>,cute::E<0,0>{}),16*E<1>)", "((8,4),3):((1@1@0,1@0@0),16@1)"),
        ("ArithTuple(_0,_0) o (_4,_8):(_1@0,_1@1):", "(4,8):(1@0,1@1)"),
        ('!memref_gmem_f16_ = !cute.memref<f16, gmem, align<16>, "(4096):(1)">', "4096:1"),
    ],
)
def test_other_spellings(written, printed):
    assert from_cute(written, bits=16) == from_cute(printed, bits=16)


def test_a_thread_value_layout_applies_to_a_tile():
    tile, tv = rs.Layout.row_major((16, 8), dtype="f32"), "((4,8),(2,2)):((32,1),(16,8))"
    owned = tile.apply(from_cute(tv, source=tile.shape))
    # The accumulator of mma.m16n8k16, as the PTX manual gives its rows and columns.
    expected = [[(t // 4 + v // 2 * 8) * 8 + t % 4 * 2 + v % 2 for v in range(4)] for t in range(32)]
    assert (addresses(owned) // 32).tolist() == expected
    assert (
        tile.apply(tv)
        == tile.apply(SimpleNamespace(shape=((4, 8), (2, 2)), stride=((32, 1), (16, 8))))
        == owned
    )
    as_map = from_cute(tv, source=tile.shape)
    assert rs.hardware.find_swizzle(tile, [tv]) == rs.hardware.find_swizzle(tile, [as_map])
    assert rs.draw(tile, color="thread", access=tv) == rs.draw(tile, color="thread", access=as_map)
    for slip in (lambda: tile.apply(from_cute(tv)), lambda: tile.apply(from_cute(tv, bits=32))):
        with pytest.raises(rs.ArgumentTypeError, match=r"from_cute\(tv, source=tile.shape\)"):
            slip()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("(4,4):(1,1@0)", {}, "cannot be added to a tuple"),
        ("(4,4):(1@0,1@0@0)", {}, "cannot be added to a tuple"),
        ("(0,0) o 4:1", {}, "cannot be added to a tuple"),
        ("Sw<1,1,1> o 4:1@0", {}, "not to a coordinate"),
        ("(4,4):(1,4) o 4:1@2", {}, "no mode for `1@2`"),
        ("(4,4):(4,1) o -1 o 4:1", {}, "negative index"),
        ("(0,4):(4,1) o 4:1", {}, "must not be empty"),
        ("4:1/2@0", {}, "fraction"),
        ("4@0:1", {}, "out of place"),
        ("?{div=0}:1", {}, "out of place"),
        ("4:-1@0", {}, "out of range"),
        ("4:1@0", {"source": (3,)}, "out of range"),
        ("4:1@1", {"source": (4,)}, "have 2 entries"),
        ("17:1", {"source": (4, 4)}, "outside the 16 positions"),
        ("Sw<1,1,1> o 16:1", {"source": 16, "unit": "bytes"}, "no bytes"),
    ],
)
def test_meaningless_layouts_are_refused(text, options, message):
    with pytest.raises(rs.RestrideError, match=message):
        from_cute(text, bits=8, **options)
