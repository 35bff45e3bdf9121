"""Views against NumPy, with static and symbolic sizes."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from helpers.sizes import sampled
from helpers.view_chains import (
    ON_ARRAYS,
    addresses,
    concrete,
    random_chain,
    random_slice,
    random_start,
    symbolic_view,
)

import restride as rs
from restride.expr.walk import postorder
from restride.simplifier import arithmetic

n, m = rs.size("n"), rs.size("m")


def dense(*shape):
    return rs.Layout.row_major(shape, bits=1)


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def assert_places(layout, array, sizes=None):
    np.testing.assert_array_equal(addresses(layout, sizes), array, strict=True, err_msg=f"{layout} {sizes}")


def test_random_chains_place_elements_as_numpy_does(rng):
    forms = set()
    for _ in range(sampled(400)):
        layout, array = random_chain(rng, *random_start(rng), rng.randint(0, 7))
        assert_places(layout, array)
        if array.size:
            coord = tuple(rng.randrange(extent) for extent in array.shape)
            assert type(layout.bit_offset(coord)) is int and layout.bit_offset(coord) == array[coord]
        forms.add(layout.form)
    assert len(forms) == 5


def test_views_of_an_index_map_read_what_numpy_reads(rng):
    for _ in range(100):
        source = counting(4, 3, 2)
        index_map, array = random_chain(rng, rs.IndexMap.identity(source.shape), source, 4)
        assert (index_map.shape, index_map.source) == (array.shape, source.shape)
        assert all(source[index_map(coord)] == array[coord] for coord in np.ndindex(array.shape))
        assert_places(dense(4, 3, 2).apply(index_map), array)


def test_a_reshape_stays_strided_exactly_where_numpy_needs_no_copy(rng):
    outcomes = set()
    for _ in range(300):
        order, key = (
            rng.sample(range(3), 3),
            tuple(slice(None, None, rng.choice((1, 1, 2, -1))) for _ in "abc"),
        )
        array, layout = counting(4, 2, 6).transpose(order)[key], dense(4, 2, 6).permute(order)[key]
        shape = rng.choice([(-1,), (2, -1), (-1, 2), (array.shape[0], -1), (-1, 1, array.shape[2])])
        is_view = np.shares_memory(array.reshape(shape), array)
        assert (layout.reshape(shape).form == "strided") == is_view
        outcomes.add(is_view)
    assert outcomes == {True, False}


def test_every_small_slice_clamps_as_python_does():
    ends = (None, -5, -3, -1, 0, 1, 3, 5)
    for extent, *parts in itertools.product((0, 1, 3), ends, ends, (None, 2, -1, -3)):
        assert_places(dense(extent)[slice(*parts)], counting(extent)[slice(*parts)])


def test_slices_of_a_symbolic_extent_clamp_at_every_size(rng):
    for _ in range(sampled(60)):
        first, second = (random_slice(rng, 3, gentle=False) for _ in range(2))
        layout = dense(rs.size("n", min=0))[first][second]
        for size in range(9):
            assert_places(layout, counting(size)[first][second], {"n": size})


@pytest.mark.parametrize("step", [1, 2, -1, -2])
def test_symbolic_slice_bounds_of_either_sign(step):
    layout = dense(n)[rs.var("a", None, None) : rs.var("b", None, None) : step]
    for size, a, b in itertools.product((1, 4), range(-6, 7), range(-6, 7)):
        assert_places(layout, counting(size)[a:b:step], {"n": size, "a": a, "b": b})


def with_sizes(value, sizes):
    if isinstance(value, tuple):
        return tuple(with_sizes(part, sizes) for part in value)
    if isinstance(value, slice):
        return slice(*with_sizes((value.start, value.stop, value.step), sizes))
    return value.evaluate(sizes) if isinstance(value, rs.Expr) else value


def test_random_symbolic_chains_agree_with_numpy_at_each_size(rng):
    for _ in range(sampled(80)):
        shape = rng.choice([(n, 3), (2, n, m), (n + 1, 2 * m)])
        layout, chain = dense(*shape), []
        for _ in range(4):
            name, *arguments = symbolic_view(rng, layout.shape, m)
            layout = getattr(layout, name)(*arguments)
            chain.append((name, tuple(arguments)))
        for sizes in ({"n": 1, "m": 1}, {"n": 2, "m": 3}, {"n": 4, "m": 2}):
            array = counting(*concrete(shape, sizes))
            for name, arguments in chain:
                array = ON_ARRAYS[name](array, *with_sizes(arguments, sizes))
            assert_places(layout, array, sizes)


def test_common_symbolic_views_have_tidy_extents():
    blocks, tall, i = rs.size("k", multiple_of=16), rs.size("t", min=8), rs.var("i", 4)
    assert dense(n)[1:].shape == dense(n)[:-1].shape == (n - 1,)
    assert dense(n)[::-1].shape == dense(n)[:n].shape == (n,)
    assert dense(n)[::2].shape == ((n + 1) // 2,)
    assert dense(n)[1:][1:][1:].shape == (rs.maximum(n - 3, 0),)
    assert dense(2 * n)[::2].shape == (n,)
    assert dense(blocks)[::2].shape == (blocks // 2,)
    assert dense(tall)[:8].shape == dense(tall)[-8:].shape == (8,)
    assert dense(tall).unfold(0, 3).shape == (tall - 2, 3)
    assert dense(64)[i * 16 : (i + 1) * 16] == rs.Layout.strided((16,), (1,), bits=1, offset=i * 16)
    assert dense(n, 768).reshape((-1, 12, 64)).shape == (n, 12, 64)
    assert dense(n + 1, m).reshape((1 + n, -1)).shape == (1 + n, m)


def test_symbolic_splits_use_what_is_known_of_the_size():
    k = rs.size("k", multiple_of=4)
    for layout in (dense(k, 2).T.reshape((2, k // 4, 4)), dense(k, 2).T.reshape((2, -1, 4))):
        assert_places(layout, counting(8, 2).T.reshape((2, 2, 4)), {"k": 8})
    assert_places(dense(k, 6).tile((4, 3)), ON_ARRAYS["tile"](counting(8, 6), (4, 3)), {"k": 8})
    assert_places(dense(k).unfold(0, 4, 3), ON_ARRAYS["unfold"](counting(12), 0, 4, 3), {"k": 12})


def test_a_symbolic_index_of_either_sign():
    layout = dense(n, 2)[rs.var("i", -n, n)]
    for i in range(-3, 3):
        assert_places(layout, counting(3, 2)[i], {"n": 3, "i": i})


def shuffled(value, rounds):
    for _ in range(rounds):
        value = value.T.reshape((6, 10)).roll(1, 1).flip(0)
    return value


def test_a_chain_of_a_thousand_views_is_an_ordinary_value():
    layout, array = shuffled(dense(6, 10), 250), counting(6, 10)
    for _ in range(250):
        array = np.flip(np.roll(array.T.reshape((6, 10)), 1, 1), 0)
    assert layout.bit_offset((4, 7)) == array[4, 7]
    for twin in (shuffled(dense(6, 10), 250), pickle.loads(pickle.dumps(layout)), copy.deepcopy(layout)):
        assert twin == layout and hash(twin) == hash(layout)
    assert len(postorder(layout.exprs)) < 3_000
    assert len(repr(layout)) < 100_000


def test_building_a_chain_makes_no_expression_for_the_whole_of_it(monkeypatch):
    from restride.layout import formula

    walked = []
    for name in ("postorder", "substitute"):
        real = getattr(formula, name)

        def counted(roots, *rest, real=real):
            walked.append(len(postorder(roots)))
            return real(roots, *rest)

        monkeypatch.setattr(formula, name, counted)

    def work(rounds):
        walked.clear()
        hash(shuffled(dense(6, 10), rounds))
        return sum(walked)

    assert work(100) <= 11 * work(10)


@pytest.mark.parametrize(
    ("view", "error", "message"),
    [
        (lambda a: a.permute((0,)), ValueError, "all 2 axes"),
        (lambda a: a.permute((0, -2)), ValueError, "twice"),
        (lambda a: a.permute((0, 2)), IndexError, "axis 2 is out of range for rank 2"),
        (lambda a: a.permute((0, 1.0)), TypeError, "float"),
        (lambda a: a.flip(n), TypeError, "must be an integer"),
        (lambda a: a.reshape((5, 5)), ValueError, r"\(4, 6\) to \(5, 5\): 24 elements are not 25"),
        (lambda a: a.reshape((5, -1)), ValueError, "not a multiple of 5"),
        (lambda a: a.reshape((-1, -1)), ValueError, "only one"),
        (lambda a: a.reshape((-2, -12)), ValueError, "negative"),
        (lambda a: a[:0].reshape((0, -1)), ValueError, "anything"),
        (lambda a: a.reshape("24"), TypeError, "str"),
        (lambda a: a[4], IndexError, "index 4 is out of range for axis 0"),
        (lambda a: a[:, -7], IndexError, "index -7"),
        (lambda a: a[0, 0, 0], IndexError, "too many"),
        (lambda a: a[..., ...], IndexError, "only one"),
        (lambda a: a[[0, 1]], TypeError, "Lists and masks"),
        (lambda a: a[True], TypeError, "bool"),
        (lambda a: a[::0], ValueError, "step"),
        (lambda a: a[:: rs.var("s", -1, 2)], ValueError, "step"),
        (lambda a: a[0.5:], TypeError, "float"),
        (lambda a: a[rs.var("i", 5)], IndexError, "when i = 4"),
        (lambda a: a.broadcast_to((6,)), ValueError, "fewer axes"),
        (lambda a: a.broadcast_to((8, 6)), ValueError, "4 is neither 1 nor 8"),
        (lambda a: a.squeeze(0), ValueError, "not 1"),
        (lambda a: a.expand_dims(3), IndexError, "axis 3"),
        (lambda a: a.diagonal(0, 1, 1), ValueError, "twice"),
        (lambda a: a.unfold(0, 5), ValueError, "does not fit"),
        (lambda a: a.unfold(0, 2, 0), ValueError, "positive"),
        (lambda a: a.roll((1, 2, 3), (0, 1)), ValueError, "differ in number"),
        (lambda a: a.repeat(-1, 0), ValueError, "-1 times"),
        (lambda a: a.tile((3, 3)), ValueError, "multiple"),
        (lambda a: a.tile((2,)), ValueError, "ranks"),
        (lambda a: a.tile((0, 2)), ValueError, "positive"),
        (lambda a: a.apply(rs.IndexMap.identity((6, 4))), ValueError, r"reads the shape \(6, 4\)"),
        (lambda a: a.apply(rs.IndexMap.identity((4,))), ValueError, r"reads the shape \(4,\)"),
        (lambda a: a.apply(lambda i: i), TypeError, "IndexMap"),
        (lambda a: dense(n)[1], IndexError, "when n = 1"),
        (lambda a: dense(n).reshape((n // 4, 4)), ValueError, "when n = "),
        (lambda a: dense(n).reshape((-1, 4)), ValueError, "not a multiple of 4"),
        (lambda a: dense(n).broadcast_to((m,)), ValueError, "neither 1 nor m"),
        (lambda a: dense(n).unfold(0, 2), ValueError, "when n = 1"),
        (lambda a: dense(n)[: rs.size("n", max=4)], ValueError, "two ranges"),
    ],
)
def test_an_impossible_view_names_its_cause(view, error, message):
    with pytest.raises(error, match=message) as caught:
        view(dense(4, 6))
    assert isinstance(caught.value, rs.RestrideError)


def test_a_check_that_is_not_decided_raises(monkeypatch):
    monkeypatch.setattr("restride.simplifier.deciding.decide", lambda *_: rs.Verdict("unknown"))
    with pytest.raises(rs.Undecided, match="cannot reshape"):
        dense(n).reshape((m, 2))


NESTING_STEPS = {
    "halve and repeat": lambda v: v[1::2].repeat(2),
    "skip a stride": lambda v: v[3::2].repeat(3),
    "clamp": lambda v: v[:100].repeat(2)[1:],
    "backwards": lambda v: v[-2::-3].repeat(4),
}


@pytest.mark.parametrize("step", NESTING_STEPS.values(), ids=NESTING_STEPS)
def test_the_engine_sees_no_more_of_a_long_chain_than_of_a_short_one(step, monkeypatch):
    asked, constant = [], arithmetic.find_constant
    monkeypatch.setattr(
        arithmetic, "find_constant", lambda claim, *rest: asked.append(claim) or constant(claim, *rest)
    )
    layout = rs.Layout.row_major((rs.size("n"),), bits=8)
    for _ in range(10):
        layout = step(layout)
    asked.clear()
    for _ in range(15):
        layout = step(layout)
    assert sum(len(postorder([claim])) for claim in asked) <= 100


@pytest.mark.parametrize("step", NESTING_STEPS.values(), ids=NESTING_STEPS)
def test_nested_extents_match_numpy(step):
    layout = rs.Layout.row_major((rs.size("n"),), bits=1)
    arrays = {size: np.arange(size) for size in (1, 2, 3, 7, 12, 150)}
    for _ in range(8):
        layout, arrays = step(layout), {size: step(array) for size, array in arrays.items()}
    (coord,) = layout.coords
    offset = layout.bit_offset((coord,))
    for size, array in arrays.items():
        assert layout.shape[0].evaluate({"n": size}) == len(array)
        for k in range(0, len(array), len(array) // 9 + 1):
            assert offset.evaluate({"n": size, coord.name: k}) == array[k]


def test_a_slice_that_skips_less_than_its_step_needs_no_clamp():
    n = rs.size("n", min=0)
    layout = rs.Layout.row_major((n,), bits=8)
    assert layout[1::2].repeat(2)[1::2].repeat(2).shape == (n // 2 * 2,)
    for start in range(-4, 5):
        for step in (-3, -2, 2, 3):
            (length,) = layout[start::step].shape
            assert all(length.evaluate({"n": k}) == len(range(k)[start::step]) for k in range(9))


@pytest.mark.parametrize(
    "call",
    [
        lambda huge: rs.Layout.row_major((2**4000,) * 5, bits=8).reshape(3),
        lambda huge: rs.Layout.row_major((4,), bits=8).can_view((2**4000,) * 5),
        lambda huge: rs.Layout.row_major((4,), bits=8).rearrange("(a b) -> a b", a=huge),
        lambda huge: rs.Layout.row_major((4,), bits=8).is_dense(work=-huge),
        lambda huge: rs.simplify(1, effort=-huge),
        lambda huge: rs.simplify(1, index_bits=huge),
        lambda huge: rs.fits(1, huge),
        lambda huge: (1 << rs.size("n")).evaluate({"n": huge}),
        lambda huge: (rs.size("n") // 0).evaluate({"n": huge}),
        lambda huge: rs.Layout.row_major((4,), dtype=huge),
        lambda huge: rs.Layout.row_major((4,), bits=8)[[huge]],
    ],
)
def test_an_error_about_a_huge_integer_is_ours_and_short(call):
    with pytest.raises(rs.RestrideError, match="integer") as caught:
        call(10**6000)
    assert len(str(caught.value)) < 600
