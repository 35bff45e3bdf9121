"""Padded and joined values, against NumPy on arrays of addresses that hold GAP in padding."""

import math
import pickle
import random

import numpy as np
import pytest
from helpers.sizes import seeded_cases
from helpers.view_chains import MOST_ELEMENTS, ON_ARRAYS, concrete, random_start, random_view, symbolic_view

import restride as rs
from restride import IndexMap, Layout

GAP = -(10**9)
n, m, p = rs.size("n", min=0), rs.size("m"), rs.size("p", min=0)


def contents(value, sizes=None):
    """The bit address of each coordinate, or its row-major position in the source."""
    shape = concrete(value.shape, sizes)
    found = np.full(shape, GAP)
    for coord in np.ndindex(shape):
        point = {**(sizes or {}), **{var.name: i for var, i in zip(value.coords, coord, strict=True)}}
        is_valid = value.valid.evaluate(point)
        assert is_valid in (0, 1)
        if is_valid and isinstance(value, IndexMap):
            found[coord] = np.ravel_multi_index(concrete(value.entries, point), concrete(value.source, sizes))
        elif is_valid and value.form in ("element_offset", "bit_offset"):
            found[coord] = value.exprs[0].evaluate(point) * (1 if value.form == "bit_offset" else value.bits)
        elif is_valid:
            start, *strides = concrete((value.offset, *value.strides), sizes)
            found[coord] = (start + np.dot(strides, coord)) * value.bits
    return found


def check(value, array, sizes=None):
    found = contents(value, sizes)
    assert found.shape == array.shape and (found == array).all(), (value, sizes)


def padded(array, widths):
    return np.pad(array, widths, constant_values=GAP)


def tiled(array, block):
    ragged = [(0, -extent % part) for extent, part in zip(array.shape, block, strict=True)]
    return ON_ARRAYS["tile"](padded(array, ragged), block)


def random_step(rng, value, array):
    kind, rank = rng.random(), array.ndim
    if rank and kind < 0.25:
        widths = [(rng.choice((0, 0, 1, 2)), rng.choice((0, 0, 1, 3))) for _ in range(rank)]
        return value.pad(widths), padded(array, widths)
    if rank and kind < 0.32:
        block = [rng.randint(1, 3) for _ in range(rank)]
        return value.tile(block, pad=True), tiled(array, block)
    if rank and kind < 0.45:
        axis, values, arrays = rng.randrange(rank), [], []
        for _ in range(rng.randint(1, 4)):
            key = (*[slice(None)] * axis, slice(rng.randint(0, 2), None, rng.choice((1, 2, -1))))
            widths = [(rng.randint(0, 1), 0) if other == axis else (0, 0) for other in range(rank)]
            flipped = rng.randrange(rank)
            values.append(value.flip(flipped)[key].pad(widths))
            arrays.append(padded(np.flip(array, flipped)[key], widths))
        return rs.concat(values, axis - rng.choice((0, rank))), np.concatenate(arrays, axis)
    name, *arguments = random_view(rng, array.shape)
    return getattr(value, name)(*arguments), np.asarray(ON_ARRAYS[name](array, *arguments))


def random_chain(rng, value, array, steps, most=MOST_ELEMENTS):
    for _ in range(steps):
        viewed = random_step(rng, value, array)
        if viewed[1].size <= most and viewed[1].ndim <= 5 and (viewed[1].size or rng.random() < 0.3):
            value, array = viewed
    return value, array


def random_value(rng, steps, most=MOST_ELEMENTS):
    value, array = random_start(rng)
    if rng.random() < 0.4:
        value, array = IndexMap.identity(array.shape), np.arange(array.size).reshape(array.shape)
    return random_chain(rng, value, array, steps, most)


def test_chains_agree_with_numpy():
    with_padding = 0
    for seed in range(seeded_cases(210)):
        value, array = random_value(random.Random(seed), 6, 150)
        check(value, array)
        assert pickle.loads(pickle.dumps(value)) == value
        with_padding += (array == GAP).any()
    assert with_padding > seeded_cases(210) // 4


def test_padded_maps_apply_to_padded_values():
    for seed in range(seeded_cases(90)):
        rng = random.Random(seed)
        value, array = random_value(rng, 3, 100)
        count = np.arange(array.size).reshape(array.shape)
        index_map, read = random_chain(rng, IndexMap.identity(array.shape), count, 3, 150)
        check(value.apply(index_map), np.append(array.ravel(), GAP)[np.where(read == GAP, -1, read)])


def test_simplifying_keeps_the_elements_and_settles_the_mask():
    for seed in range(seeded_cases(60)):
        value, array = random_value(random.Random(seed), 4, 100)
        simple = rs.simplify(value)
        check(simple, array)
        assert (simple.valid == 1) == (array != GAP).all()
        assert (simple.valid == 0) == (array.size > 0 and (array == GAP).all())
        assert rs.equivalent(value, simple).status == "proved"
        if isinstance(value, Layout) and (array == GAP).any():
            assert value.strides is None
            assert array.flat[0] != GAP or value.offset is None


def test_equivalence_agrees_with_brute_force():
    seen = set()
    for seed in range(seeded_cases(120)):
        rng = random.Random(seed)
        a, first = random_value(rng, 4, 60)
        if not first.ndim:
            continue
        axis, shift = rng.randrange(first.ndim), rng.randint(0, 2)
        b, second = rng.choice(
            [(a.flip(axis), np.flip(first, axis)), (a.roll(shift, axis), np.roll(first, shift, axis))]
        )
        verdict = rs.equivalent(a, b)
        assert verdict.status == ("proved" if (first == second).all() else "refuted")
        if verdict.status == "refuted":
            coord = tuple(verdict.witness[var.name] for var in a.coords)
            assert first[coord] != second[coord]
        seen.add(verdict.status)
    assert len(seen) == 2


def at_sizes(argument, sizes):
    if isinstance(argument, slice):
        return slice(*at_sizes((argument.start, argument.stop, argument.step), sizes))
    if isinstance(argument, tuple):
        return tuple(at_sizes(item, sizes) for item in argument)
    return argument.evaluate(sizes) if isinstance(argument, rs.Expr) else argument


def symbolic_step(rng, value):
    """The next value, and a function that does the same to an array at some sizes."""
    kind, axis = rng.random(), rng.randrange(value.rank)
    if kind < 0.3:
        widths = tuple((rng.choice((0, 0, 1, p)), rng.choice((0, 0, 1, p))) for _ in value.shape)
        return value.pad(widths), lambda array, sizes: padded(array, at_sizes(widths, sizes))
    if kind < 0.4 and value.rank < 3:
        block = tuple(rng.choice((1, 2, m)) for _ in value.shape)
        return value.tile(block, pad=True), lambda array, sizes: tiled(array, at_sizes(block, sizes))
    if kind < 0.55:
        key = (*[slice(None)] * axis, slice(rng.choice((1, p)), rng.choice((None, -1))))
        joined = rs.concat([value[key], value.flip(axis)], axis)
        return joined, lambda array, sizes: np.concatenate(
            [array[at_sizes(key, sizes)], np.flip(array, axis)], axis
        )
    name, *arguments = symbolic_view(rng, value.shape, m)
    viewed = getattr(value, name)(*arguments)
    return viewed, lambda array, sizes: ON_ARRAYS[name](array, *at_sizes(tuple(arguments), sizes))


@pytest.mark.parametrize("simplified", [False, True])
def test_symbolic_chains_agree_with_numpy_at_each_size(simplified):
    for seed in range(seeded_cases(18 if simplified else 60)):
        rng = random.Random(seed)
        value, steps = rng.choice((Layout.row_major((n, m), bits=1), IndexMap.identity((n, m)))), []
        for _ in range(2 if simplified else 3):
            value, step = symbolic_step(rng, value)
            steps.append(step)
        value = rs.simplify(value) if simplified else value
        for values in ((0, 1, 1), (1, 1, 0), (0, 2, 0), (1, 2, 2), (3, 2, 1)):
            sizes = dict(zip("nmp", values, strict=True))
            array = np.arange(values[0] * values[1]).reshape(values[:2])
            for step in steps:
                array = step(array, sizes)
            if array.size <= MOST_ELEMENTS:
                check(value, array, sizes)


@pytest.mark.parametrize(
    "widths",
    [1, (2,), (1, 2), [(1, 2)], [[1], [2]], ((0, 1), (2, 0)), np.array([[0, 1], [2, 0]]), np.int64(1)],
)
def test_widths_are_numpys(widths):
    array = np.arange(6).reshape(2, 3)
    check(IndexMap.identity((2, 3)).pad(widths), padded(array, widths))
    check(np.pad(Layout.row_major((2, 3), bits=1), widths), padded(array, widths))


def test_widths_by_axis():
    x = IndexMap.identity((2, 3, 4))
    assert x.pad({0: 1, -1: (0, 2)}) == x.pad(((1, 1), (0, 0), (0, 2)))


@pytest.mark.parametrize(
    ("widths", "cause"),
    [
        (-1, "negative"),
        ((0, m - 2), "negative.*m = 1"),
        ((1, 2, 3), "a pair for each of its 2 axes"),
        ([(1, 1)] * 3, "a pair for each"),
        ((), "a pair for each"),
        (1.5, "integer"),
        ("1", "tuple"),
        (((1, 1), 2), "integer"),
    ],
)
def test_bad_widths(widths, cause):
    with pytest.raises((rs.ArgumentError, rs.ArgumentTypeError), match=cause):
        IndexMap.identity((2, 3)).pad(widths)


@pytest.mark.parametrize("extent", [5, n, m, n // 2, m * p])
@pytest.mark.parametrize("width", [2, p])
def test_cropping_takes_the_mask_away(extent, width):
    x = Layout.strided((extent, 3), (7, -1), bits=8, offset=2)
    assert x.pad(width)[width : width + extent, width : width + 3] == x
    assert x.pad(width)[:width].valid == 0
    assert x.pad(1)[-1].valid == 0
    assert x.valid == 1


def test_simplifying_settles_a_mask_under_facts():
    x = Layout.row_major((m,), bits=8)
    assert x.tile((4,), pad=True).valid != 1
    assert rs.simplify(x.tile((4,), pad=True), assume=["m % 4 == 0"]).form == "row_major"
    assert rs.simplify(x.pad((p, 0)), assume=["p == 0"]).form == "row_major"
    assert Layout.row_major((m * 4,), bits=8).tile((4,), pad=True).form == "strided"
    block = rs.size("block")
    back = x.tile((block,), pad=True).reshape(-1)[:m]
    assert rs.equivalent(back, x).status == "proved"
    assert rs.simplify(back).valid == 1


def test_the_mask_is_a_fact_for_the_address():
    x = Layout.from_offset((16,), lambda i: i % 8, bits=8, valid=lambda i: i < 8)
    assert str(rs.simplify(x).exprs[0]) == "c0"
    assert rs.equivalent(x, Layout.row_major((8,), bits=8).pad((0, 8))).status == "proved"
    assert rs.equivalent(x, Layout.from_offset((16,), lambda i: i % 8, bits=8)).witness["c0"] >= 8


def test_what_is_undefined_in_padding_does_not_count():
    inner = Layout.from_offset((3,), lambda i: 12 // (i + 1), bits=1, valid=lambda i: 6 // (i + 1) > 2)
    x, array = inner.pad(1), np.array([GAP, 12, 6, GAP, GAP])
    for value in (x, rs.simplify(x), rs.concat([x[:2], x[2:]]), x.flip().flip()):
        check(value, array)
    expected = Layout.strided((2,), (-6,), bits=1, offset=12).pad((1, 2))
    assert rs.equivalent(x, expected).status == "proved"
    assert x[0].valid == 0
    check(rs.concat([inner, inner]), np.array([12, 6, GAP] * 2))


def test_a_mask_from_a_function():
    shifted = IndexMap.from_function((5,), lambda i: (i - 1,), source=(4,), valid=lambda i: i)
    check(shifted, np.array([GAP, 0, 1, 2, 3]))
    with pytest.raises(rs.OutOfRangeError, match="c0 = 0"):
        IndexMap.from_function((5,), lambda i: (i - 1,), source=(4,), valid=lambda i: i < 4)
    with pytest.raises(rs.UndefinedError, match="mask"):
        Layout.from_offset((5,), lambda i: i, bits=8, valid=lambda i: 4 // i)
    with pytest.raises(rs.ArgumentTypeError, match=r"rs\.eq"):
        Layout.from_offset((5,), lambda i: i, bits=8, valid=lambda i: i == 2)


def test_the_mask_is_part_of_the_value():
    x = Layout.row_major((m, 3), bits=8)
    odd = IndexMap.from_function((4,), lambda i: (i,), source=(4,), valid=lambda i: rs.eq(i % 2, 1))
    for value in (x.pad(p), x.pad(1).reshape(-1), x.tile((2, 2), pad=True), x.pad(1)[0], odd, odd.pad(1)):
        again = eval(repr(value), {**{name: getattr(rs, name) for name in rs.__all__}, "m": m, "p": p})
        assert again == value and hash(again) == hash(value)
    assert odd != IndexMap.identity((4,)) and odd.entries == IndexMap.identity((4,)).entries


def test_a_size_may_have_a_coordinates_name():
    c0 = rs.size("c0", max=3)
    x = IndexMap.identity((3,)).pad((c0, 1))
    check(rs.concat([IndexMap.identity((3,)), x]), np.array([0, 1, 2, GAP, GAP, 0, 1, 2, GAP]), {"c0": 2})


def test_padding_has_no_address():
    x, index_map = Layout.row_major((m,), bits=8).pad(1), IndexMap.identity((3,)).pad(1)
    assert x.bit_offset((1,)) == 0 and index_map(3) == (2,)
    for read in (lambda: x.bit_offset((0,)), lambda: x.bit_offset((m + 1,)), lambda: index_map(4)):
        with pytest.raises(rs.OutOfRangeError, match="is padding"):
            read()
    with pytest.raises(rs.ArgumentError, match="padding"):
        Layout.row_major((3,), bits=8).pad((0, 1)).apply(np.zeros(8, np.uint8))


def test_reinterpreting_keeps_whole_elements():
    x = Layout.row_major((2, 4), bits=8)
    for bits, width in ((16, 1), (4, 4)):
        expected = padded(np.arange(64 // bits).reshape(2, -1) * bits, ((1, 0), (width, width)))
        check(x.pad(((1, 0), (2, 2))).reinterpret(bits=bits), expected)
    with pytest.raises(rs.ArgumentError, match="part padding"):
        x.pad(1).reinterpret(bits=16)


def test_joining_forms_and_numpys_functions():
    x, odd = Layout.row_major((2,), bits=8), Layout.from_bit_offset((2,), lambda i: i * 9 + 3, bits=8)
    check(rs.concat(iter([x, x[:0], odd])), np.array([0, 8, 3, 12]))
    check(np.concatenate([odd, x]), np.array([3, 12, 0, 8]))
    check(np.stack([odd, x], axis=-1), np.array([[3, 0], [12, 8]]))
    assert rs.concat([x[:0], x[:0]]).shape == (0,)


def test_many_parts_stay_shallow():
    x, order = Layout.row_major((300, 1), bits=1), random.Random(0).sample(range(300), 300)
    joined = rs.concat([x[row] for row in order])
    check(joined, np.array(order))
    assert joined.exprs[0].depth <= math.ceil(math.log2(300)) + 2


def test_bad_joins():
    x, index_map = Layout.row_major((2, 3), bits=8), IndexMap.identity((2, 3))
    for values, cause in [
        ([], "at least one"),
        (x, "takes a list"),
        ([x, 3], "item 1 is the int"),
        ([x, index_map], "a layout and an index map"),
        ([x, x[0]], "differ in rank"),
        ([x, x.T], "only on axis 0"),
        ([x, Layout.row_major((2, m), bits=8)], "only on axis 0.*when m ="),
        ([x, Layout.row_major((2, 3), bits=4)], "8 and 4 bits"),
        ([index_map, IndexMap.identity((4, 3))], "sources"),
        ([x[0, 0]], "rank 0"),
    ]:
        with pytest.raises((rs.ArgumentError, rs.ArgumentTypeError), match=cause):
            rs.concat(values)


def test_programs_refuse_padding():
    program = rs.Program()
    x, gapped = program.input("x", (6,), "f32"), Layout.row_major((4,), bits=32).pad(1)
    assert x.tile((3,), pad=True).shape == (2, 3)
    for attempt in (
        lambda: x.pad(1),
        lambda: x.tile((4,), pad=True),
        lambda: x.apply(IndexMap.identity((6,)).pad(1)),
        lambda: program.input("y", (6,), "f32", layout=gapped),
        lambda: program.output("z", x, layout=gapped),
    ):
        with pytest.raises(rs.ArgumentError, match="take no padding"):
            attempt()


@pytest.mark.parametrize("pages", [rs.table("pages", [0, 2, 1, 3]), rs.table("pages", 4, values=10)])
def test_a_lookup_in_padding_is_never_read(pages):
    x = Layout.from_offset((4,), lambda i: pages[i], bits=1)
    assert x.pad(1).bit_offset((2,)) == pages[1]
    assert x.pad(1)[0].valid == 0 and x.pad(1).strides is None
    assert rs.simplify(rs.concat([x, x])[5]).offset == pages[1]
    assert rs.equivalent(rs.simplify(x.pad(1)), x.flip().pad(1).flip()).status == "proved"
    assert rs.equivalent(x.pad(1), x.flip().pad(1)).status == "refuted"
