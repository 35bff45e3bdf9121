"""The properties of static layouts, against brute force, NumPy and PyTorch."""

import itertools
import math
import random

import numpy as np
import pytest
from helpers.corpus import corpus
from helpers.sizes import seeded_cases
from helpers.view_chains import (
    brute_dense,
    brute_strides,
    random_chain,
    random_factors,
    random_start,
    strided_array,
)

import restride as rs
from restride import Layout
from restride.prover.diophantine import Diophantine, LinearTerm, OutOfWork

CASES = seeded_cases(100)


def random_strided(rng):
    shape = [rng.choice((1, 2, 2, 3, 4, 5, 7)) for _ in range(rng.randint(0, 4))]
    strides = [rng.choice((rng.randint(-4, 8), rng.randint(-40, 60))) for _ in shape]
    bits, offset = rng.choice((1, 4, 6, 8, 16)), rng.randint(-10, 40)
    layout = Layout.strided(shape, strides, bits=bits, offset=offset)
    return layout, strided_array(shape, strides, offset) * bits


def random_layout(rng):
    if rng.random() < 0.4:
        return random_strided(rng)
    return random_chain(rng, *random_start(rng), rng.randint(1, 6))


def bits_of(array, bits):
    return (array.reshape(-1, 1) + np.arange(bits)).ravel().tolist()


def coordinate(layout, witness, suffix=""):
    return tuple(witness[var.name + suffix] for var in layout.coords)


def touch(first, first_bits, second, second_bits):
    return -first_bits < first - second < second_bits


def brute_vectors(array, bits, axis):
    rows = np.moveaxis(array, axis, -1)
    extent = rows.shape[-1]
    length = max(
        n for n in range(1, extent + 1) if extent % n == 0 and (np.diff(rows.reshape(-1, n)) == bits).all()
    )
    return length, math.gcd(*rows[..., ::length].ravel().tolist())


def check_collisions(layout, array, other, other_array):
    covered = bits_of(array, layout.bits)
    verdict = layout.is_injective()
    assert bool(verdict) == (len(set(covered)) == len(covered))
    if not verdict:
        first, second = (coordinate(layout, verdict.witness, suffix) for suffix in ("", "'"))
        assert first != second
        assert touch(array[first], layout.bits, array[second], layout.bits)
    verdict = layout.overlaps(other)
    assert bool(verdict) == (not set(covered).isdisjoint(bits_of(other_array, other.bits)))
    if verdict:
        first, second = coordinate(layout, verdict.witness), coordinate(other, verdict.witness, "'")
        assert touch(array[first], layout.bits, other_array[second], other.bits)
    assert layout.span() == ((min(covered), max(covered) + 1) if covered else (0, 0))


def check_density(layout, array):
    bits = layout.bits
    assert bool(layout.is_row_major()) == brute_dense(array, bits, "C")
    assert bool(layout.is_column_major()) == brute_dense(array, bits, "F")
    orders = [
        p for p in itertools.permutations(range(array.ndim)) if brute_dense(array.transpose(p), bits, "C")
    ]
    assert bool(layout.is_dense()) == bool(orders)
    assert layout.dense_order() in (orders or [None])


def check_reshape(rng, layout, array):
    wanted = random_factors(rng, array.size)
    verdict = layout.can_view(wanted)
    assert bool(verdict) == (brute_strides(array.reshape(wanted), layout.bits) is not None)
    strides = brute_strides(array, layout.bits)
    if strides is not None:
        pairs = layout.blocking_axes(wanted)
        assert bool(pairs) != bool(verdict)
        assert all(strides[outer] != strides[inner] * array.shape[inner] for outer, inner in pairs)


@pytest.mark.parametrize("part", range(4))
def test_random_layouts_have_the_properties_that_brute_force_finds(part):
    for seed in range(part, CASES, 4):
        rng = random.Random(seed)
        (layout, array), (other, other_array) = random_layout(rng), random_layout(rng)
        check_collisions(layout, array, other, other_array)
        check_density(layout, array)
        if array.size:
            check_reshape(rng, layout, array)
        if array.size and array.ndim:
            axis = rng.randrange(-array.ndim, array.ndim)
            found = layout.vector_length(axis), layout.alignment(axis)
            assert found == brute_vectors(array, layout.bits, axis), (seed, layout)


def test_the_corpus_layouts():
    def built(spec):
        return Layout.strided(spec["shape"], spec["strides"], bits=spec["bits"], offset=spec["offset"])

    for case in corpus("layouts"):
        a = built(case["a"])
        for name, argument in case.get("views", ()):
            a = a[tuple(slice(*ends) for ends in argument)] if name == "slice" else getattr(a, name)(argument)
        found = {
            "row_major": a.is_row_major(),
            "column_major": a.is_column_major(),
            "injective": a.is_injective(),
            "strided": a.can_view(a.shape),
        }
        if "b" in case:
            b = built(case["b"])
            found |= {"overlaps": rs.overlaps(a, b), "equivalent": rs.equivalent(a, b)}
        assert {name: bool(verdict) for name, verdict in found.items()} == case["expect"], case["id"]


def random_views_of_a_buffer(count):
    """Strided layouts with the same views of a real array, and a shape of the same size."""
    rng = random.Random(1)
    while count:
        shape = [rng.choice((1, 2, 3, 4, 6)) for _ in range(rng.randint(1, 4))]
        buffer = np.zeros(shape, np.int16)
        layout, array = random_chain(rng, Layout.row_major(shape, bits=16), buffer, rng.randint(1, 3))
        if array.size and array.ndim and np.shares_memory(array, buffer):
            count -= 1
            yield layout, array, random_factors(rng, array.size)


def test_contiguity_and_views_agree_with_numpy():
    for layout, array, wanted in random_views_of_a_buffer(2 * CASES):
        assert bool(layout.is_row_major()) == array.flags.c_contiguous
        assert bool(layout.is_column_major()) == array.flags.f_contiguous
        assert bool(layout.can_view(wanted)) == np.shares_memory(array.reshape(wanted), array)


def test_contiguity_and_views_agree_with_pytorch():
    torch = pytest.importorskip("torch")
    for layout, array, wanted in random_views_of_a_buffer(max(200, 2 * CASES)):
        if min(array.strides) >= 0:  # PyTorch has no negative strides.
            tensor = torch.empty_strided(array.shape, [step // array.itemsize for step in array.strides])
            assert bool(layout.is_row_major()) == tensor.is_contiguous()
            assert bool(layout.is_dense()) == torch.ops.aten.is_non_overlapping_and_dense(tensor)
            assert bool(layout.can_view(wanted)) == (tensor.reshape(wanted).data_ptr() == tensor.data_ptr())


def test_bounded_equations_against_enumeration(rng):
    for _ in range(400):
        lows = [rng.randint(-3, 2) for _ in range(rng.randint(0, 5))]
        terms = [LinearTerm(rng.randint(-30, 30), low, low + rng.randint(-1, 9) // 2) for low in lows]
        target = rng.randint(-40, 40)
        solutions = [
            list(values)
            for values in itertools.product(*(range(low, high + 1) for _, low, high in terms))
            if sum(term.weight * value for term, value in zip(terms, values, strict=True)) == target
        ]
        assert Diophantine(10**6).solve(terms, target) in (solutions or [None])


def test_slices_of_one_buffer_need_the_same_little_work_at_any_size():
    for side in (2**5, 2**20, 2**60):
        x, half = Layout.row_major((4, side, side), dtype="f16"), side // 2
        for a, b, expected in [
            (x[:, :, :half], x[:, :, half:].T, False),
            (x[:, ::2, :half], x[:, 1::3, half:], False),
            (x[:, ::6, ::5], x[:, 3::4, ::3], False),
            (x[:, ::7, ::-5], x[1:, 3::4, 1::3], True),
            (x[:, : half + 1, : half + 1], x[3, half:, half:].broadcast_to((9, half, half)), True),
        ]:
            verdict = a.overlaps(b, work=3000)
            assert (bool(verdict), verdict.method) == (expected, "arithmetic")
            assert a.is_injective(work=3000).method == "arithmetic"


def test_a_hard_instance_is_unknown_within_little_work():
    rng = random.Random(5)
    strides = [rng.randrange(2**40, 2**41) for _ in range(30)]
    hard = Layout.strided([2] * 30, strides, bits=8)
    assert hard.is_injective(work=20_000).status == "unknown"
    assert (
        hard.overlaps(Layout.strided((), (), bits=8, offset=sum(strides) // 2), work=20_000).status
        == "unknown"
    )
    with pytest.raises(OutOfWork):
        Diophantine(1000).solve([LinearTerm(stride, 0, 1) for stride in strides], sum(strides) // 2)


def test_a_huge_chain_is_undone_view_by_view():
    chain = Layout.row_major((3 * 2**12, 5 * 2**12, 7 * 2**12), bits=16)
    for _ in range(8):
        chain = chain.permute((2, 0, 1)).roll(11, 1).reshape(chain.shape).flip(0)
    part = chain[1::3, :-5].T.reshape(-1)[::7]
    assert part.is_injective(work=0) == rs.Verdict("proved", None, "inversion")
    assert chain.span() == (0, 105 * 2**40)
    for doubled in (chain.repeat(3, 1), chain.broadcast_to((2, *chain.shape))):
        verdict = doubled.T.reshape((-1, 35)).T.reshape(-1).is_injective()
        assert (verdict.status, verdict.method) == ("refuted", "sampling")
    assert chain[7:].overlaps(chain[:8].T.reshape(-1)[-1:]).method == "sampling"


def test_huge_layouts_without_strides():
    side = 2**20
    swizzled = Layout.from_offset((side, side), lambda r, k: r * side + (k ^ r % 8 * 8), bits=16)
    assert swizzled.is_injective()
    assert not swizzled.is_dense()
    assert not swizzled[:, :64].overlaps(swizzled[:, 64:])
    assert swizzled[:, :8].overlaps(Layout.strided((2,), (1,), bits=4, offset=4 * (5 * side + 40)))
    assert (swizzled.vector_length(), swizzled.alignment()) == (8, 128)
    assert swizzled[3:, 5:9].span() == (16 * (3 * side + 16), 16 * ((side - 1) * side + 64))
    assert not Layout.from_bit_offset(
        (side, side), lambda r, k: r * (6 * side - 1) + k * 6, bits=6
    ).is_injective()


def test_a_coordinate_without_an_address_shares_no_bit():
    partial = Layout.from_offset((4,), lambda i: 6 // (i - 1), bits=8)
    assert partial.is_injective()
    assert not partial.is_dense()
    assert partial.span() == (-48, 56)


def test_many_axes():
    wide = Layout.row_major([2] * 200, bits=8)
    assert wide.T.is_injective()
    assert not wide[..., 0].overlaps(wide[..., 1])


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda x: x.overlaps((4, 6)), TypeError, "two layouts"),
        (lambda x: x.is_injective(work=-1), ValueError, "at least 0"),
        (lambda x: x.is_row_major(work=1.5), TypeError, "an integer"),
        (lambda x: x.span(assume=[True]), TypeError, "rs.eq"),
        (lambda x: x.can_view((5, 5)), ValueError, "cannot reshape"),
        (lambda x: x.vector_length(2), IndexError, "axis 2"),
        (lambda x: x.roll(1, 0).blocking_axes(-1), ValueError, "no strides even before"),
        (lambda x: rs.fits(x, 0), ValueError, "width from 1"),
        (lambda x: rs.fits(x, "32"), TypeError, "an integer"),
    ],
)
def test_bad_arguments(ask, error, message):
    with pytest.raises(error, match=message) as caught:
        ask(Layout.row_major((4, 6), bits=8))
    assert isinstance(caught.value, rs.RestrideError)
