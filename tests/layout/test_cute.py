"""CuTe layouts in both directions, against brute force and the tensor-layouts package."""

import itertools
import math

import numpy as np
import pytest
from helpers.sizes import sampled
from helpers.view_chains import addresses, random_chain, random_start

import restride as rs
from restride.hardware import awq, blocked, from_cute, swizzle, to_cute


def random_nested(rng, depth=2):
    if depth == 0 or rng.random() < 0.35:
        return rng.choice((1, 2, 2, 3, 4)), rng.randint(-3, 40)
    return tuple(zip(*(random_nested(rng, depth - 1) for _ in range(rng.choice((1, 2, 2)))), strict=True))


def random_cute(rng):
    shape, stride = zip(*(random_nested(rng, 2 - axis) for axis in range(rng.randint(1, 2))), strict=True)
    count = rng.choice((0, 1, 2))
    return shape, stride, (count, rng.randint(0, 2), rng.choice((1, -1)) * (count + rng.randint(0, 2)))


def test_layouts_agree_with_tensor_layouts(rng):
    cute = pytest.importorskip("tensor_layouts")
    for _ in range(sampled(100)):
        shape, stride, mix = random_cute(rng)
        theirs, ours, offset = cute.Layout(shape, stride), from_cute(shape, stride, bits=1), rng.randint(0, 9)
        expected = np.reshape([theirs(*coord) for coord in np.ndindex(ours.shape)], ours.shape)
        assert ours.shape == tuple(cute.size(mode) for mode in shape)
        assert np.array_equal(addresses(ours), expected)
        assert np.array_equal(addresses(from_cute(str(theirs), bits=1)), expected)
        swizzled = from_cute("Sw<{},{},{}> o {} o {}".format(*mix, offset, theirs), bits=1)
        composed = cute.ComposedLayout(cute.Swizzle(*mix), theirs, offset=offset)
        assert addresses(swizzled).ravel().tolist() == [composed(coord) for coord in np.ndindex(ours.shape)]
        compact = [cute.Layout(shape)(*coord) for coord in np.ndindex(ours.shape)]
        assert addresses(from_cute(shape, bits=1)).ravel().tolist() == compact


def test_every_cute_layout_is_printed_back(rng):
    for _ in range(sampled(80)):
        shape, stride, mix = random_cute(rng)
        layout = swizzle(from_cute(shape, stride, bits=8), *mix, unit="elements").T
        again = from_cute(to_cute(layout), bits=8)
        assert np.array_equal(addresses(again), addresses(layout))


def factorings(n):
    return [[k, *rest] for k in range(2, n + 1) if n % k == 0 for rest in factorings(n // k)] or [[]]


def has_nested_strides(array):
    for split in itertools.product(*map(factorings, array.shape)):
        cut = array.reshape([extent for axis in split for extent in axis])
        if all(np.ptp(np.diff(cut, axis=axis)) == 0 for axis in range(cut.ndim)):
            return True
    return False


def test_views_are_printed_wherever_a_form_exists(rng):
    missing = 0
    for _ in range(sampled(120)):
        layout, array = random_chain(rng, *random_start(rng), 3)
        if (text := to_cute(layout)) is None:
            missing += 1
            assert (array % layout.bits).any() or not has_nested_strides(array), layout
        else:
            assert np.array_equal(addresses(from_cute(text, bits=layout.bits)), array), (layout, text)
    assert sampled(10) < missing < sampled(80)


@pytest.mark.parametrize(
    "text",
    [
        "8:2",
        "():()",
        "(0,4):(4,1)",
        "(4,(2,3)):(2,(1,8))",
        "Sw<3,3,3> o _0 o (8,64):(64,1)",
        "Sw<2,0,-3> o 5 o (8,(2,4)):(1,(64,8))",
        "Sw<0,0,0> o -8 o (4,2):(-2,1)",
        f"(({2**20},{2**20}),3):((3,{2**30}),1)",
    ],
)
def test_text_survives_a_round_trip(text):
    assert to_cute(from_cute(text, bits=16)) == text


def test_the_spellings_of_one_swizzled_tile():
    tile = swizzle(rs.Layout.row_major((8, 64), bits=16), 3, 3, 3, unit="elements")
    assert from_cute("Sw<3,3,3> o _0 o (_8,_64):(_64,_1)", dtype="f16") == tile
    assert from_cute(" S<3, 3, 3> o 0 o (8, 64) : (64, 1)\n", dtype="f16", unit="elements") == tile
    assert from_cute("Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)") == tile
    assert from_cute("Sw<3,4,3> o smem_ptr[16b] o (8,64):(64,1)", bits=16) == tile
    assert from_cute("_4:_-1", bits=8).strides == (-1,)


def test_a_swizzle_is_found_however_it_is_written():
    by_hand = rs.Layout.from_offset((128, 64), lambda r, c: r * 64 + (c // 8 ^ r % 8) * 8 + c % 8, bits=16)
    assert to_cute(by_hand) == to_cute(rs.simplify(by_hand)) == "Sw<3,3,3> o _0 o (128,64):(64,1)"
    upward = rs.Layout.from_offset((4, 4), lambda r, c: (r ^ c) * 4 + c, bits=16)
    assert to_cute(upward) == "Sw<2,0,-2> o _0 o (4,4):(4,1)"


def test_one_stray_element_rules_a_form_out():
    assert to_cute(rs.Layout.from_offset((10**6,), lambda i: i + rs.eq(i, 777_777), bits=8)) is None
    assert to_cute(rs.Layout.from_offset((4,), lambda i: i + 0 // (i - 3), bits=8)) is None


def test_storage_formats_in_cute_form():
    assert to_cute(blocked((2, 32, 3, 3), "nChw16c", bits=32)) == "(2,(16,2),3,3):(288,(1,144),48,16)"
    assert to_cute(blocked((2, 20, 3, 3), "nChw16c", bits=32)) is None
    assert to_cute(awq((4, 16))) == "(4,(2,4,2)):(16,(4,1,8))"


def test_symbolic_modes():
    m, n = rs.size("m"), rs.size("n")
    symbolic = from_cute(((m, 2), n), ((2, 1), 2 * m), bits=8)
    static = from_cute(((3, 2), 5), ((2, 1), 6), bits=8)
    assert np.array_equal(addresses(symbolic, {"m": 3, "n": 5}), addresses(static))
    with pytest.raises(rs.ArgumentError, match="in place of m, n"):
        to_cute(symbolic)


def test_deep_nesting_does_not_recurse():
    side = "(" * 3000 + "4" + ")" * 3000
    assert math.prod(from_cute(f"{side}:{side}", bits=8).shape) == 4
    endless = []
    endless.append(endless)
    with pytest.raises(rs.LimitError):
        from_cute(endless, bits=8)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "(4,8)",
        "(4,8):",
        "(4,8:(1,4)",
        "4,8:1,4",
        "(4 8):(1 4)",
        "(,4):(,1)",
        "4:1:1",
        "(n,8):(8,1)",
        "4):1)",
        "Sw<3,3> o 4:1",
        "o 4:1",
        "(4)(8):(1)(4)",
        "4.0:1",
        "9" * 5000 + ":1",
    ],
    ids=lambda text: text[:20],
)
def test_malformed_text_is_refused(text):
    with pytest.raises(rs.ParseError, match="cannot read"):
        from_cute(text, bits=8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("(4,(2,2)):(1,4)",), r"\(4,\(2,2\)\) and the stride \(1,4\) are nested differently"),
        (((4,), 1), "nested differently"),
        (("((-2,-2)):((1,2))",), "negative extent"),
        (("Sw<3,4,3> o smem_ptr[16b](unset) o 8:1",), "elements of 16 bits, not 8"),
        (("Sw<3,4,1> o _0 o 8:1",), "overlap"),
        (("4:1", 1), "its own stride"),
        (((4, "8"), (1, 4)), "must be an integer"),
    ],
)
def test_impossible_layouts_are_refused(arguments, message):
    with pytest.raises(rs.RestrideError, match=message):
        from_cute(*arguments, bits=8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bits", [4, 8, 16, 32, 64])
def test_the_python_dsl_swizzles_bytes(bits):
    text, plain = "S<3,4,3> o 32 o (8,64):(64,1)", (np.arange(512).reshape(8, 64) + 32) * bits
    expected = plain ^ ((plain // 8 >> 7 & 7) << 4) * 8
    layout = from_cute(text, bits=bits, unit="bytes")
    assert np.array_equal(addresses(layout), expected)
    assert np.array_equal(addresses(from_cute(to_cute(layout), bits=bits)), expected)


def test_the_dsls_spelling_warns_where_the_unit_matters():
    text = "S<3,4,3> o 0 o (8,64):(64,1)"
    with pytest.warns(UserWarning, match='unit="bytes"') as caught:
        assert from_cute(text, bits=16) == from_cute(text, bits=16, unit="elements")
        from_cute(text, bits=8)
        from_cute("Sw<3,4,3> o _0 o 512:1", bits=16)
        from_cute("S<0,4,3> o 0 o 512:1", bits=16)
        from_cute("S<3,4,3> o smem_ptr[16b] o 512:1")
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(rs.ArgumentError, match="unit is"):
        from_cute("8:1", bits=16, unit="words")
    with pytest.raises(rs.ArgumentError, match="counts bytes"):
        from_cute("Sw<3,4,3> o smem_ptr[16b] o 512:1", unit="elements")
