"""Swizzles, blocked and packed formats and bank conflicts, against arrays that are built the long way."""

import math
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers.sizes import sampled
from helpers.view_chains import addresses, random_chain, random_start

import restride as rs
from restride import hardware as hw


def test_the_module_loads_on_first_use():
    code = (
        "import sys, restride as rs; print('restride.hardware' in sys.modules, rs.hardware.gptq((8, 1)).bits)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "4"]
    assert all(getattr(hw, name).__doc__ for name in hw.__all__)


def swizzled_bits(bit, count, base, shift, unit_bits):
    """Where each bit goes, one address bit at a time."""
    index, inside = np.divmod(bit, unit_bits)
    for k in range(count):
        source, target = (base + shift + k, base + k) if shift > 0 else (base + k, base - shift + k)
        index = index ^ ((index >> source & 1) << target)
    return index * unit_bits + inside


def test_a_swizzle_moves_whole_elements_or_is_refused(rng):
    refused = 0
    for _ in range(200):
        layout, array = random_chain(rng, *random_start(rng), 1)
        count, base, unit = rng.randint(0, 2), rng.randint(0, 2), rng.choice(["bits", "bytes", "elements"])
        shift = rng.choice((1, -1)) * (count + rng.randint(0, 2))
        unit_bits = {"bits": 1, "bytes": 8, "elements": layout.bits}[unit]
        moved = swizzled_bits(array[..., None] + np.arange(layout.bits), count, base, shift, unit_bits)
        if (np.diff(moved) == 1).all():
            swizzled = hw.swizzle(layout, count, base, shift, unit=unit)
            viewed, expected = random_chain(rng, swizzled, moved[..., 0], 2)
            assert np.array_equal(addresses(viewed), expected), (layout, count, base, shift, unit)
        else:
            refused += 1
            with pytest.raises(rs.ArgumentError, match="would split an element"):
                hw.swizzle(layout, count, base, shift, unit=unit)
    assert 20 < refused < 150


def test_the_three_units_name_one_swizzle():
    tile = rs.Layout.row_major((rs.size("n"), 64), dtype="f16")
    by_bytes = hw.swizzle(tile, 3, 4, 3, unit="bytes")
    assert by_bytes == hw.swizzle(tile, 3, 3, 3, unit="elements") == hw.swizzle(tile, 3, 7, 3, unit="bits")
    assert by_bytes != hw.swizzle(tile, 3, 4, 3, unit="elements")
    assert hw.swizzle(by_bytes[:1], 3, 4, 3, unit="bytes").is_row_major()


def test_a_swizzle_of_symbolic_size_must_suit_every_size():
    n = rs.size("bit")
    padded = hw.packed((n, 16), dtype="f6e2m3", row_alignment_bits=128)
    expected = swizzled_bits(addresses(padded, {"bit": 20}), 3, 4, 3, 8)
    assert np.array_equal(addresses(hw.swizzle(padded, 3, 4, 3, unit="bytes"), {"bit": 20}), expected)
    with pytest.raises(rs.ArgumentError, match="would split"):
        hw.swizzle(hw.packed((n, 16), dtype="f6e2m3"), 3, 4, 3, unit="bytes")


def reordered(shape, tag, logical):
    """Pad, cut and transpose an array of element numbers, as a reorder does. Padding holds -1."""
    outer = re.match(r"\D+", tag)[0].lower()
    blocks = [(letter, int(size)) for size, letter in re.findall(r"(\d+)(\D)", tag)]
    whole = [math.prod(size for name, size in blocks if name == letter) for letter in logical]
    numbers = np.arange(math.prod(shape)).reshape(shape)
    array = np.pad(numbers, [(0, -n % w) for n, w in zip(shape, whole, strict=True)], constant_values=-1)
    names, extents = [], []
    for letter, n, w in zip(logical, array.shape, whole, strict=True):
        own = [k for k, (name, _) in enumerate(blocks) if name == letter]
        names += [letter, *own]
        extents += [n // w, *(blocks[k][1] for k in own)]
    return array.reshape(extents).transpose([names.index(k) for k in [*outer, *range(len(blocks))]]).ravel()


@pytest.mark.parametrize(
    ("tag", "logical", "shape"),
    [
        ("nChw16c", "nchw", (2, 32, 2, 3)),
        ("nChw16c", "nchw", (2, 17, 2, 3)),
        ("nChw16c", "nchw", (2, 3, 1, 3)),
        ("NCHW4c", "nchw", (2, 6, 2, 3)),
        ("nhwc", "nchw", (2, 5, 2, 3)),
        ("nCdhw8c", "ncdhw", (1, 9, 2, 2, 3)),
        ("OIhw8i8o", "oihw", (9, 17, 2, 1)),
        ("OIhw4i16o4i", "oihw", (17, 21, 1, 2)),
        ("gOhwi8o", "goihw", (2, 9, 3, 2, 2)),
        ("hwio", "oihw", (2, 3, 4, 5)),
        ("aCBd4b2c", "abcd", (2, 5, 3, 2)),
        ("Km4k", "mk", (3, 6)),
    ],
)
def test_blocked_formats_match_a_reorder(tag, logical, shape):
    layout = hw.blocked(shape, tag, dtype="f32", axes=logical if logical == "mk" else None)
    stored = reordered(shape, tag, logical)
    assert np.array_equal(stored[addresses(layout) // 32].ravel(), np.arange(math.prod(shape)))


@pytest.mark.parametrize(
    ("build", "step"),
    [
        (lambda m, n: hw.blocked((2, m, n, 2), "nChw8c", bits=8), 1),
        (lambda m, n: hw.blocked((m, n, 1, 2), "OIhw2i4o2i", bits=8), 1),
        (lambda m, n: hw.blocked((2, m, n, 2), "nChw8c", bits=8), 8),
        (lambda m, n: hw.packed((2, n, m), bits=6, row_alignment_bits=32), 1),
        (lambda m, n: hw.gptq((m, n)), 8),
        (lambda m, n: hw.awq((n, m)), 8),
    ],
)
def test_symbolic_formats_agree_with_static_ones(build, step):
    symbolic = build(rs.size("m", multiple_of=step), rs.size("n"))
    for m, n in [(step, 1), (3 * step, 5), (9 * step, 2)]:
        assert np.array_equal(addresses(symbolic, {"m": m, "n": n}), addresses(build(m, n)))


def test_empty_formats():
    assert hw.blocked((2, 0, 3, 3), "nChw16c", bits=8).shape == (2, 0, 3, 3)
    assert (hw.gptq((0, 4)).shape, hw.awq((4, 0)).shape) == ((0, 4), (4, 0))


def read(layout, buffer):
    """The value of each element in a buffer whose bits count up from the low end of each byte."""
    stream = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
    return stream[addresses(layout)[..., None] + np.arange(layout.bits)] @ (1 << np.arange(layout.bits))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gptq_reads_words_packed_down_the_inputs(bits):
    weights = np.random.default_rng(bits).integers(1 << bits, size=(32, 5))
    per_word = 32 // bits
    words = sum(weights[k::per_word] << (bits * k) for k in range(per_word)).astype("<u4")
    layout = hw.gptq(weights.shape, bits=bits)
    assert np.array_equal(read(layout, words.tobytes()), weights)
    assert layout.reinterpret(bits=32, axis=0).strides == (5, 1)


def test_awq_reads_words_packed_in_interleaved_order():
    weights = np.random.default_rng(0).integers(16, size=(3, 24))
    words = sum(weights[:, k::8] << (4 * place) for place, k in enumerate([0, 2, 4, 6, 1, 3, 5, 7]))
    assert np.array_equal(read(hw.awq(weights.shape), words.astype("<u4").tobytes()), weights)


@pytest.mark.parametrize(("columns", "row_bytes"), [(8, 6), (5, 4), (5, 16), (1, 1)])
def test_fp6_crosses_byte_boundaries(columns, row_bytes):
    codes = np.random.default_rng(0).integers(64, size=(2, 3, columns))
    rows = [sum(int(code) << (6 * k) for k, code in enumerate(row)) for row in codes.reshape(-1, columns)]
    buffer = b"".join(row.to_bytes(row_bytes, "little") for row in rows)
    layout = hw.packed(codes.shape, dtype="f6e3m2", row_alignment_bits=128 if row_bytes == 16 else 8)
    assert np.array_equal(read(layout, buffer), codes)


def lanes(stride, vector=1, bits=32, threads=32, offset=0):
    return rs.Layout.strided((threads, vector), (stride, 1), bits=bits, offset=offset)


@pytest.mark.parametrize("stride", range(-2, 35))
def test_a_stride_of_words_conflicts_by_its_common_factor_with_the_banks(stride):
    assert hw.bank_conflicts(lanes(stride)[:, 0]).phases == (math.gcd(stride, 32) if stride else 1,)


@pytest.mark.parametrize(
    ("access", "phases"),
    [
        (lanes(4, 4), (1, 1, 1, 1)),
        (lanes(2, 2), (1, 1)),
        (lanes(1, bits=64), (1, 1)),
        (lanes(2, bits=64), (2, 2)),
        (lanes(0, 4), (1, 1, 1, 1)),
        (lanes(8, 4), (2, 2, 2, 2)),
        (lanes(32, 4), (8, 8, 8, 8)),
        (lanes(36, 4), (1, 1, 1, 1)),
        (lanes(1, bits=8), (1,)),
        (lanes(1, bits=4), (1,)),
        (lanes(64, bits=16), (32,)),
        (lanes(32, 32, bits=4), (1, 1, 1, 1)),
        (lanes(32, threads=40), (32, 8)),
        (lanes(32, threads=2).repeat(16, axis=0), (2,)),
        (lanes(1, threads=0), ()),
        (hw.awq((32, 8)), (1,)),
    ],
)
def test_conflicts_are_counted_by_phase(access, phases):
    found = hw.bank_conflicts(access)
    assert (found.phases, found.ways) == (phases, max(phases, default=1))
    assert bool(found) == (found.ways > 1)
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(("count", "ways"), [(0, 8), (1, 4), (2, 2), (3, 1)])
def test_each_swizzled_bit_halves_the_conflicts_of_a_column(count, ways):
    tile = hw.swizzle(rs.Layout.row_major((32, 64), dtype="f16"), count, 4, 3, unit="bytes")
    assert hw.bank_conflicts(tile[:, 16:24]).phases == (ways,) * 4


def test_conflicts_match_a_bank_that_serves_one_word_a_pass(rng):
    for _ in range(sampled(60)):
        size, a, b, m = rng.choice((1, 2, 4, 8, 16)), rng.randrange(9), rng.randrange(70), rng.randint(1, 300)
        slot = [(t * t * a + t * b) % m for t in range(32)]
        access = rs.Layout.from_offset(
            (32, size), lambda t, v, a=a, b=b, m=m, size=size: (t * t * a + t * b) % m * size + v, bits=8
        )
        passes = []
        for phase in np.split(np.array(slot), {8: 2, 16: 4}.get(size, 1)):
            waiting, count = [k * size + byte for k in phase for byte in range(size)], 0
            while waiting:
                served = {byte // 4 % 32: byte // 4 for byte in waiting}
                waiting, count = [byte for byte in waiting if byte // 4 not in served.values()], count + 1
            passes.append(count)
        assert hw.bank_conflicts(access).phases == tuple(passes)


TILE = rs.Layout.row_major((8, 64), bits=16)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: hw.swizzle(TILE, 3, 3, 2, unit="bytes"), ValueError, "overlap"),
        (lambda: hw.swizzle(TILE, 1, -1, 2, unit="bytes"), ValueError, "at least 0"),
        (lambda: hw.swizzle(TILE, 1, 10**9, 2, unit="bytes"), rs.LimitError, "64 address bits"),
        (lambda: hw.swizzle(TILE, 1.0, 1, 2, unit="bytes"), TypeError, "count must be an integer"),
        (lambda: hw.swizzle(TILE, 1, 1, 2, unit="words"), ValueError, "unit is"),
        (lambda: hw.swizzle((8, 64), 1, 1, 2, unit="bits"), TypeError, "expected a Layout"),
        (lambda: hw.blocked((1, 2, 3), "nChw16c", bits=8), ValueError, "has 4 axes"),
        (lambda: hw.blocked((1, 2, 3, 4), "nChw", bits=8), rs.ParseError, "capitals"),
        (lambda: hw.blocked((1, 2, 3, 4), "nChw8x", bits=8), rs.ParseError, "capitals"),
        (lambda: hw.blocked((1, 2, 3, 4), "nChw0c", bits=8), rs.ParseError, "cannot read"),
        (lambda: hw.blocked((1, 2, 3), "nCc8c", bits=8), rs.ParseError, "twice"),
        (lambda: hw.blocked((1, 2), "Km4k", bits=8), ValueError, "axes="),
        (lambda: hw.blocked((1, 2), "Km4k", axes="mm", bits=8), ValueError, "each letter"),
        (lambda: hw.blocked((1, 2), None, bits=8), TypeError, "tag is text"),
        (lambda: hw.packed((1, 2), bits=6, row_alignment_bits=0), ValueError, "at least 1"),
        (lambda: hw.gptq((12, 8)), ValueError, "multiple of 8"),
        (lambda: hw.gptq((32, 8), bits=3), ValueError, "splits elements"),
        (lambda: hw.awq((8, rs.size("n"))), ValueError, "when n = "),
        (lambda: hw.awq((8,)), ValueError, "in_features"),
        (lambda: hw.bank_conflicts(lanes(33, 4)), ValueError, "thread 1 is misaligned"),
        (lambda: hw.bank_conflicts(lanes(2, 2, offset=1)), ValueError, "thread 0 is misaligned"),
        (lambda: hw.bank_conflicts(lanes(rs.size("n"))), ValueError, "in place of n"),
        (lambda: hw.bank_conflicts(lanes(1)[None]), ValueError, "axis 0 is the thread"),
        (lambda: hw.bank_conflicts(lanes(1, threads=2**40)), rs.LimitError, "1,024"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rs.RestrideError)
