"""Formulas for known tables, and index maps from arrays, against NumPy."""

import pickle
import random

import numpy as np
import pytest
from helpers.sizes import FULL, sampled

import restride as rs
from restride.simplifier import formulas


def compute(expr, point):
    """By Python's own reading of the printed formula."""
    return eval(str(expr), {"where": np.where, "min": np.minimum, "max": np.maximum}, point)


def recover(positions, source=None):
    """The simplified map, once it is seen to have no table and to give the positions back."""
    positions = np.asarray(positions)
    source = source or (int(positions.max()) + 1,)
    found = rs.simplify(rs.IndexMap.from_array(positions, source=source))
    assert not any(entry.tables for entry in found.entries), found
    point = {var.name: axis for var, axis in zip(found.coords, np.indices(positions.shape), strict=True)}
    entries = [np.broadcast_to(compute(entry, point), positions.shape) for entry in found.entries]
    assert (np.ravel_multi_index(entries, source) == positions).all(), found
    return found


def numbers(*shape):
    return np.arange(np.prod(shape)).reshape(shape)


def swizzle(offset, bits, base, shift):
    return offset ^ (offset >> shift & ((1 << bits) - 1 << base))


def marlin(i):
    """Marlin's order of the 1,024 weights of four 16 x 16 tiles: by thread, tile, and nibble of a word."""
    thread, tile, nibble = i // 32, i // 8 % 4, i % 8
    item = nibble % 4 * 2 + nibble // 4
    row = thread % 4 * 2 + item % 2 + item // 2 % 2 * 8
    return tile * 256 + row * 16 + thread // 4 + item // 4 * 8


def reverse_bits(i, width):
    return sum((i >> bit & 1) << width - 1 - bit for bit in range(width))


FORMATS = {
    "awq": ((8,), lambda i: i % 4 * 2 + i // 4),
    "marlin": ((1024,), marlin),
    "nchw16c": ((2, 3, 5, 7, 16), lambda n, o, h, w, c: ((n * 48 + o * 16 + c) * 5 + h) * 7 + w),
    "nvfp4 scales": (
        (384, 12),
        lambda m, k: (m // 128 * 3 + k // 4) * 512 + m % 32 * 16 + m // 32 % 4 * 4 + k % 4,
    ),
    "swizzle": ((8, 64), lambda r, k: swizzle(r * 64 + k, 3, 3, 3)),
    "repeated swizzle": ((3, 40, 64), lambda s, r, k: s * 3000 + 7 + swizzle(r * 64 + k, 3, 3, 3)),
    "swizzle in a wide matrix": ((24, 192), lambda r, k: r * 200 + (k ^ r % 8 * 8)),
    "swizzle on 12 rows": ((12, 64), lambda r, k: r * 64 + (k ^ r % 8 * 8)),
    "bit reversal": ((256,), lambda i: reverse_bits(i, 8)),
    "morton": ((16, 16), lambda y, x: sum((y >> k & 1) * 2 + (x >> k & 1) << 2 * k for k in range(4))),
    "gray": ((1024,), lambda i: i ^ i >> 1),
    "rolls": ((7, 10), lambda y, x: (y + 3) % 7 * 10 + (x + 9) % 10),
    "ragged tiles": ((7, 11), lambda y, x: y // 3 * 36 + y % 3 * 4 + x // 4 * 12 + x % 4),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_packing_format_is_recovered_and_proved(name):
    shape, function = FORMATS[name]
    positions = function(*np.indices(shape))
    source = (int(positions.max()) + 1,)
    written = rs.IndexMap.from_function(shape, function, source=source)
    assert rs.CostModel()(*recover(positions).entries) <= 2 * rs.CostModel()(*written.entries)
    assert rs.equivalent(rs.IndexMap.from_array(positions, source=source), written)
    positions.flat[-2] = 0
    witness = rs.equivalent(rs.IndexMap.from_array(positions, source=source), written).witness
    assert np.ravel_multi_index([witness[var.name] for var in written.coords], shape) == positions.size - 2


def test_entries_come_out_as_the_coordinates_of_the_source():
    blocked = numbers(2, 48, 5, 7).reshape(2, 3, 16, 5, 7).transpose(0, 1, 3, 4, 2)
    assert str(recover(blocked, (2, 48, 5, 7)).entries) == "(c4, c3 * 16 + c0, c2, c1)"


def test_a_swizzle_comes_out_as_it_is_written():
    assert str(recover(swizzle(numbers(512), 3, 3, 3)).entries) == "(c0 ^ ((c0 & 448) >> 3),)"


def random_table(rng):
    """Digits with strides, some rolled, around a random matrix of bits that may be split in two."""
    radices = [rng.choice([2, 3, 4, 5, 6, 7]) for _ in range(rng.randint(1, 3))]
    bits = [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
    axes = [(radix, False) for radix in radices] + [(1 << width, True) for width in bits]
    rng.shuffle(axes)
    total, mixed = rng.randint(-50, 50), 0
    for digit, (radix, is_xor) in zip(np.indices([radix for radix, _ in axes]), axes, strict=True):
        if is_xor:
            for bit in range(radix.bit_length() - 1):
                mixed ^= (digit >> bit & 1) * rng.randrange(1 << sum(bits))
        else:
            total += (digit + rng.choice([0, 0, 0, rng.randrange(radix)])) % radix * rng.randint(-40, 40)
    return (total + (mixed ^ rng.randrange(1 << sum(bits))) * rng.choice([1, 1, 3, -8])).ravel()


def test_random_strides_and_xors_are_recovered():
    rng = random.Random(0)
    for number in range(sampled(450)):
        values = random_table(rng)
        table = rs.table("t", values)
        assert formulas.find_formula(table) is not None, values.tolist()
        if number % 20 == 0:
            found = rs.simplify(table[rs.var("i", len(values))])
            assert not found.tables and (compute(found, {"i": np.arange(len(values))}) == values).all()


def test_ragged_strides_are_recovered():
    rng = random.Random(1)
    for _ in range(sampled(300)):
        a, b = rng.randint(2, 6), rng.randint(2, 6)
        i = np.arange(rng.randint(a + 2, 100))
        values = i % a * rng.randint(-9, 9) + i // a % b * rng.randint(10, 99) + i // (a * b) * 1000
        assert formulas.find_formula(rs.table("t", values)) is not None, values.tolist()


def test_shifted_windows_are_recovered():
    def windows(shape, size, shift):
        batch, height, width, channels = shape
        rolled = np.roll(numbers(*shape), shift, (1, 2))
        return rolled.reshape(batch, height // size, size, width // size, size, channels).swapaxes(2, 3)

    found = recover(windows((3, 8, 16, 5), 4, (-2, -2)), (3, 8, 16, 5))
    assert str(found.entries) == "(c5, (c4 * 4 + c2 + 2) % 8, (c3 * 4 + c1 + 2) % 16, c0)"
    rng = random.Random(2)
    for _ in range(sampled(200)):
        size = rng.randint(2, 5)
        shape = (rng.randint(1, 2), size * rng.randint(1, 4), size * rng.randint(1, 4), rng.randint(1, 3))
        values = np.flip(windows(shape, size, (rng.randint(-4, 4), rng.randint(-4, 4))), rng.randrange(6))
        assert formulas.find_formula(rs.table("t", values.ravel())) is not None, values.tolist()


def test_a_table_without_a_formula_stays():
    rng, i = np.random.default_rng(0), rs.var("i", 64)
    almost = np.arange(64) ^ 5
    almost[37] = 0
    for values in (rng.permutation(64), np.arange(64) ** 2, almost, [2**70 * k for k in range(64)]):
        lookup = rs.table("t", values)[i]
        assert rs.simplify(lookup) is lookup


def test_a_wrong_guess_is_not_used(monkeypatch):
    monkeypatch.setattr(formulas, "_recognize", lambda values, index: index)
    assert formulas.find_formula(rs.table("wrong", [*range(99_999), 0])) is None


def test_an_index_out_of_range_is_still_undefined():
    order, i = rs.table("order", [0, 2, 4, 6, 1, 3, 5, 7]), rs.var("i", 12)
    found = rs.simplify(order[i - 2])
    assert not found.tables and [found.evaluate({"i": k + 2}) for k in range(8)] == list(order.entries)
    assert rs.equivalent(order[i - 2], found).witness == {"i": 0}
    assert rs.equivalent(order[i - 2], found, assume=[i >= 2, i < 10])


def test_a_formula_is_explained_and_is_never_dearer():
    order, i = rs.table("order", [0, 3, 1, 4, 2, 5]), rs.var("i", 6)
    first = rs.explain(order[order[i]] + 1).steps[0]
    assert (first.before, first.rule) == (order[i], "table formula")
    assert rs.simplify(order[i], cost=rs.CostModel(lookup=1, known_table_bit=0)) is order[i]


def test_a_formula_overflows_no_width_that_the_lookup_fits():
    i = rs.var("i", 4)
    lookup = rs.table("t", [-(2**31), -(2**30), 0, 2**30])[i]
    assert rs.fits(lookup, 32) and rs.fits(rs.simplify(lookup), 32)


@pytest.mark.skipif(not FULL, reason="a million entries")
def test_a_million_entries():
    recover(numbers(10, 100, 8, 125).transpose(2, 0, 3, 1).reshape(1000, 1000), (1000, 1000))
    recover(swizzle(numbers(1024, 1024), 3, 4, 6), (1024, 1024))


@pytest.mark.parametrize("shape", [(), (1, 1), (0,), (2, 0, 3)])
def test_any_rank_and_empty_arrays(shape):
    found = rs.IndexMap.from_array(np.full(shape, 4.0), source=(2, 1, 3))
    assert (found.shape, found.source) == (shape, (2, 1, 3))
    assert 0 in shape or found((0,) * len(shape)) == (1, 0, 1)
    assert rs.IndexMap.from_array(np.zeros(shape, np.uint8), source=()).entries == ()


def test_maps_of_different_arrays_meet_in_one_question():
    first, second = (rs.IndexMap.from_array(row, source=5) for row in ([3, 0, 4, 1, 2], [1, 3, 4, 0, 2]))
    assert rs.equivalent(first.apply(second), rs.IndexMap.identity(5))
    assert pickle.loads(pickle.dumps(first)) == first != second


def test_padding_is_asked_for():
    found = rs.IndexMap.from_array(np.pad(numbers(2, 3), 1, constant_values=-1), source=(2, 3), padding=-1)
    assert rs.equivalent(found, rs.IndexMap.identity((2, 3)).pad(((1, 1), (1, 1))))
    assert not any(expr.tables for expr in (*rs.simplify(found).entries, found.valid))
    holed = rs.IndexMap.from_array([-1, 1, -1, 0], source=2, padding=-1)
    assert [holed.valid.evaluate({"c0": k}) for k in range(4)] == [0, 1, 0, 1]
    with pytest.raises(rs.ArgumentError, match="padding=0 is also a position"):
        rs.IndexMap.from_array([0, 1], source=2, padding=0)


@pytest.mark.parametrize(
    "positions, error, message",
    [
        (
            [[0, 1], [2, 5000]],
            rs.OutOfRangeError,
            r"5000 at \(1, 1\) is out of range for the source \(50, 100\)",
        ),
        ([0, -1], rs.OutOfRangeError, "pass it as padding="),
        ([0, 0.5], rs.ArgumentError, r"0.5 at \(1,\) is not a whole number"),
        ([np.nan], rs.ArgumentError, "not a whole number"),
        (np.arange(4000).astype(np.float16), rs.ArgumentError, "may have been rounded"),
        ([[0], [1, 2]], rs.ArgumentError, "rectangular"),
        ([True], rs.ArgumentTypeError, "must be integers"),
        ("01", rs.ArgumentTypeError, "must be integers"),
    ],
)
def test_bad_positions_are_refused(positions, error, message):
    with pytest.raises(error, match=message):
        rs.IndexMap.from_array(positions, source=(50, 100))


def test_tensors():
    torch = pytest.importorskip("torch")
    image = torch.arange(24.0, requires_grad=True).reshape(1, 4, 2, 3)
    shuffled = torch.nn.functional.pixel_shuffle(image, 2)
    found = rs.IndexMap.from_array(shuffled, source=image.shape)
    assert found == rs.IndexMap.from_array(shuffled.long().tolist(), source=(1, 4, 2, 3))
    with pytest.raises(rs.ArgumentError, match="only up to 256"):
        rs.IndexMap.from_array(torch.arange(300).bfloat16(), source=400)
