"""The properties of padded and joined values, against brute force on NumPy's arrays."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from helpers.brute_force import brute_value
from helpers.sizes import sampled, seeded_cases, thinned
from helpers.view_chains import concrete, random_chain, random_factors, random_start

import restride as rs
from restride import IndexMap, Layout
from restride import hardware as hw
from restride.layout.properties import collisions, contiguity, span

HOLE = -(2**40)
n, m = rs.size("n"), rs.size("m")


def random_padded(rng, value, array):
    """The value and the array after the same pads, joins and views."""
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(("pad", "pad", "tile", "join")) if array.ndim and array.size <= 40 else None
        if kind == "pad":
            widths = [(rng.choice((0, 0, 1, 2)), rng.choice((0, 1))) for _ in array.shape]
            value, array = value.pad(widths), np.pad(array, widths, constant_values=HOLE)
        elif kind == "tile" and array.ndim <= 2:
            block = [rng.randint(1, 3) for _ in array.shape]
            array = np.pad(
                array, [(0, -a % b) for a, b in zip(array.shape, block, strict=True)], constant_values=HOLE
            )
            pairs = [part for a, b in zip(array.shape, block, strict=True) for part in (a // b, b)]
            order = [*range(0, len(pairs), 2), *range(1, len(pairs), 2)]
            value, array = value.tile(block, pad=True), array.reshape(pairs).transpose(order)
        elif kind == "join":
            axis = rng.randrange(array.ndim)
            cut = rng.randint(0, array.shape[axis])
            parts = [slice(cut, None), slice(rng.choice((cut, cut, cut + 1, max(cut - 1, 0))))]
            keys = [(*[slice(None)] * axis, part) for part in rng.sample(parts, 2)]
            value = rs.concat([value[key] for key in keys], axis=axis)
            array = np.concatenate([array[key] for key in keys], axis)
        value, array = random_chain(rng, value, array, rng.choice((0, 0, 1, 2)))
    return value, array


def random_layout(rng):
    if rng.random() < 0.5:
        return random_padded(rng, *random_start(rng))
    shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
    return random_padded(rng, Layout.row_major(shape, bits=8), np.arange(math.prod(shape)).reshape(shape) * 8)


def read_all(value, sizes):
    """Each bit address, or each number in the source, at these sizes."""
    if isinstance(value, Layout):
        exprs, weights = value.exprs, [1 if value.form == "bit_offset" else value.bits]
        if value.form not in ("element_offset", "bit_offset"):
            exprs = [
                sum(c * s for c, s in zip(value.coords, value.strides, strict=True)) + value.offset + n * 0
            ]
    else:
        source = concrete(value.source, sizes)
        exprs, weights = value.entries, [math.prod(source[axis + 1 :]) for axis in range(len(source))]
    array = np.full(concrete(value.shape, sizes), HOLE)
    for coord in np.ndindex(array.shape):
        point = {"n": 0} | sizes | {var.name: k for var, k in zip(value.coords, coord, strict=True)}
        if brute_value(value.valid, point):
            array[coord] = sum(brute_value(e, point) * w for e, w in zip(exprs, weights, strict=True))
    return array


def covered(array, bits):
    return (array[array != HOLE].reshape(-1, 1) + np.arange(bits)).ravel().tolist()


def is_contiguous(array, bits):
    return bool((np.diff(array[array != HOLE]) == bits).all())


def has_strides(array, bits):
    """The elements' equations have an integer solution just if their addresses add nothing to the lattice."""
    import z3

    solver, unknowns = z3.Solver(), z3.IntVector("s", array.ndim + 1)
    for coord in np.argwhere(array != HOLE).tolist():
        solver.add(
            sum(k * s for k, s in zip([1, *coord], unknowns, strict=True)) * bits == int(array[tuple(coord)])
        )
    return solver.check() == z3.sat


def cuts_into_runs(rows, length, bits):
    runs = rows.reshape(-1, length)
    return ((runs == HOLE).all(1) | ((runs != HOLE).all(1) & (np.diff(runs) == bits).all(1))).all()


def check_collisions(layout, array, other, other_array):
    mine = covered(array, layout.bits)
    verdict = layout.is_injective()
    assert bool(verdict) == (len(set(mine)) == len(mine))
    if not verdict:
        ends = [array[tuple(verdict.witness[var.name + mark] for var in layout.coords)] for mark in ("", "'")]
        assert HOLE not in ends
        assert abs(ends[0] - ends[1]) < layout.bits
    assert bool(layout.overlaps(other)) == (not set(mine).isdisjoint(covered(other_array, other.bits)))
    assert layout.span() == ((min(mine), max(mine) + 1) if mine else (0, 0))


def check_density(layout, array):
    assert bool(layout.is_row_major()) == is_contiguous(array, layout.bits)
    assert bool(layout.is_column_major()) == is_contiguous(array.T, layout.bits)
    orders = [
        p for p in itertools.permutations(range(array.ndim)) if is_contiguous(array.transpose(p), layout.bits)
    ]
    assert layout.dense_order() in (orders or [None])


@pytest.mark.parametrize("part", range(3))
def test_random_layouts_have_the_properties_that_brute_force_finds(part):
    for seed in range(part, seeded_cases(27), 3):
        rng = random.Random(seed)
        (layout, array), (other, other_array) = random_layout(rng), random_layout(rng)
        check_collisions(layout, array, other, other_array)
        check_density(layout, array)
        if array.size:
            wanted = random_factors(rng, array.size)
            assert bool(layout.can_view(wanted)) == has_strides(array.reshape(wanted), layout.bits), seed
        if array.ndim:
            axis = rng.randrange(array.ndim)
            rows, expected = np.moveaxis(array, axis, -1), (1, 0)
            if (array != HOLE).any():
                extent = rows.shape[-1]
                length = max(
                    k
                    for k in range(1, extent + 1)
                    if extent % k == 0 and cuts_into_runs(rows, k, layout.bits)
                )
                starts = rows[..., ::length]
                expected = length, math.gcd(*starts[starts != HOLE].tolist())
            assert (layout.vector_length(axis), layout.alignment(axis)) == expected, seed


def test_the_methods_for_huge_layouts_agree_with_brute_force(monkeypatch):
    for module in (collisions, contiguity, span):
        monkeypatch.setattr(module, "QUICK_ENUMERATION", 0)
    for seed in range(seeded_cases(18)):
        rng = random.Random(-seed)
        (layout, array), (other, other_array) = random_layout(rng), random_layout(rng)
        check_collisions(layout, array, other, other_array)
        check_density(layout, array)


def check_map(index_map, arrays):
    """`arrays` has the sizes and what is read there."""
    reads = [(a[a != HOLE].tolist(), math.prod(concrete(index_map.source, sizes))) for sizes, a in arrays]
    is_injective = all(len(set(read)) == len(read) for read, _ in reads)
    is_bijective = all(sorted(read) == list(range(count)) for read, count in reads)
    assert (bool(index_map.is_injective()), bool(index_map.is_bijective())) == (is_injective, is_bijective)
    for invert, exists in ((index_map.left_inverse, is_injective), (index_map.inverse, is_bijective)):
        if not exists:
            with pytest.raises(rs.ArgumentError, match=r"has no (left )?inverse"):
                invert()
            continue
        back = invert()
        for sizes, array in arrays:
            readers = {read: number for number, read in enumerate(array.ravel().tolist())}
            found = read_all(back, sizes).ravel().tolist()
            assert found == [readers.get(k, HOLE) for k in range(len(found))]


def test_random_maps_are_inverted_exactly_when_they_can_be():
    for seed in range(seeded_cases(27)):
        rng = random.Random(seed)
        shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 2))]
        index_map, array = random_padded(
            rng, IndexMap.identity(shape), np.arange(math.prod(shape)).reshape(shape)
        )
        check_map(index_map, [({}, array)])


SYMBOLIC = [
    lambda x: x.pad(((1, 2), (0, 1))),
    lambda x: x.tile((2, 3), pad=True),
    lambda x: x.pad(1).reshape(-1),
    lambda x: x.T.pad(1)[::-2],
    lambda x: x.pad(((1, 1), (0, 0))).unfold(0, 3),
    lambda x: rs.concat([x[:, x.shape[1] // 2 :], x[:, : x.shape[1] // 2].pad(((0, 0), (1, 0)))], axis=1),
    lambda x: x.pad(((2, 0), (0, 0)))[: x.shape[0]],
    lambda x: rs.concat([x, x[1:]]).pad(1),
]


@pytest.mark.parametrize("view", thinned(SYMBOLIC))
def test_symbolic_answers_hold_at_each_size(view):
    shape = rs.size("n", max=4), rs.size("m", max=3)
    points = [{"n": a, "m": b} for a in range(1, 5) for b in range(1, 4)]
    layout, index_map = view(Layout.row_major(shape, bits=8)), view(IndexMap.identity(shape))
    arrays = [(sizes, read_all(layout, sizes)) for sizes in points]
    assert bool(layout.is_row_major()) == all(is_contiguous(array, 8) for _, array in arrays)
    assert bool(layout.is_injective()) == all(len(set(bits := covered(a, 1))) == len(bits) for _, a in arrays)
    ends = layout.span()
    for sizes, array in arrays:
        if bits := covered(array, 8):
            assert concrete(ends, sizes) == (min(bits), max(bits) + 1)
    check_map(index_map, [(sizes, read_all(index_map, sizes)) for sizes in points])


@pytest.mark.parametrize("shape", thinned([(n, m), (10**9 + 7, 10**6 + 3)]))
def test_huge_and_unbounded_padded_layouts_are_answered(shape):
    x, work = Layout.row_major(shape, bits=8), 400_000
    half = shape[1] // 2
    rotated = rs.concat([x[:, half:], x[:, :half]], axis=1)
    for layout in (x.pad(1), x.tile((4, 8), pad=True), x.pad(((2, 1), (0, 3))).T.reshape(-1), rotated.pad(1)):
        assert layout.is_injective(work=work).method != "enumeration"
        assert layout.is_injective(work=work)
        first, last = layout.span(work=work)
        assert rs.equivalent(first, 0)
        assert rs.equivalent(last, shape[0] * shape[1] * 8)
    assert x.pad(1).is_row_major(work=work)
    assert x.T.pad(2).dense_order(work=work) == (1, 0)
    assert not x[:, :half].pad(3).overlaps(x[:, half:].pad(3), work=work)
    assert not x.pad(1).can_view(-1, work=work)


def test_a_layout_of_padding_alone_is_as_an_empty_one():
    squares = Layout.from_offset((n, 4), lambda i, j: 0, bits=8, valid=lambda i, j: rs.eq(j * j, 2))
    for layout in (
        Layout.row_major((3, 4), bits=8).pad(2)[:2],
        Layout.row_major((0, 4), bits=8).pad(1),
        squares,
    ):
        assert (
            layout.is_injective() and layout.is_dense() and layout.is_column_major() and layout.can_view(-1)
        )
        assert not layout.overlaps(layout)
        assert (layout.span(), layout.vector_length(), layout.alignment()) == ((0, 0), 1, 0)


def test_an_address_in_padding_means_nothing():
    x = Layout.from_offset(4, lambda i: (i - 1) * i // i, bits=8, valid=lambda i: i > 0)
    assert x.is_row_major() and x.is_injective() and x.can_view(4)
    assert x.span() == (0, 24)
    far = Layout.row_major((2, 2**30), bits=8)
    assert rs.fits(far.pad(((0, 9), (0, 0))))
    assert not rs.fits(far.pad(((0, 0), (0, 2**30 + 1))))
    assert Layout.row_major((3, 4, 5), bits=8).pad(((1, 1), (0, 0), (0, 1))).blocking_axes(-1) == ((1, 2),)


def test_masked_threads_take_no_part_in_bank_conflicts(rng):
    for _ in range(sampled(12)):
        threads, vector, step = rng.randint(1, 40), rng.choice((1, 2, 4)), rng.choice((1, 2, 8, 9))
        used = rng.randint(1, vector)
        access = Layout.strided((threads, used), (step * vector, 1), bits=32).pad(
            ((9, 7), (0, vector - used))
        )
        words = read_all(access, {})
        phases = [
            set(words[k : k + 32 // vector].ravel().tolist()) - {HOLE}
            for k in range(0, len(words), 32 // vector)
        ]
        expected = [max(Counter(bit // 32 % 32 for bit in phase).values(), default=0) for phase in phases]
        found = hw.bank_conflicts(access)
        assert list(found.phases) == expected
        assert found.conflicts == sum(expected) - np.count_nonzero(expected)


def test_swizzles_keep_the_mask_and_cute_cannot_write_one():
    x = Layout.row_major((7, 64), bits=16)
    for unit in ("bytes", "elements"):
        swizzled = hw.swizzle(x.pad(1), 3, 4, 3, unit=unit)
        assert rs.equivalent(swizzled, hw.swizzle(x, 3, 4, 3, unit=unit).pad(1))
    assert hw.to_cute(x.pad(1)) is None
    assert hw.to_cute(Layout.from_offset(8, lambda i: i, bits=8, valid=lambda i: rs.ne(i * i, 2))) == "8:1"


def test_ragged_blocks_of_a_symbolic_size():
    blocks = Layout.row_major((n,), bits=8).tile(m, pad=True)
    assert blocks.is_injective() and blocks.flip(0).is_injective()
    assert blocks.span()[1].evaluate({"n": 7, "m": 3}) == 56


def test_the_span_of_digits_in_a_symbolic_radix():
    spread = Layout.from_offset((n,), lambda i: i + i // m * 5, bits=8)
    assert spread.span()[1].evaluate({"n": 7, "m": 3}) == (6 + 2 * 5 + 1) * 8
