"""Cutting loops into ranges keeps every visit, and takes masks and remainders out of the inner loop."""

import itertools
import math
import random

import pytest
from helpers.nests import random_nest, sample_sizes, visits
from helpers.sizes import seeded_cases

import restride as rs
from restride.expr.extents import linear_parts
from restride.expr.nodes import const, node
from restride.expr.walk import substitute
from restride.layout.masks import settle
from restride.loops import ranges, switches
from restride.loops.ranges import MAX_PIECES, cut_ranges

n, m, z = rs.size("n"), rs.size("m"), rs.size("z", min=0)
s = rs.var("s", None, None)


def piece_loops(nest):
    return [loop for loop in nest.loops if "_piece" in loop.name]


def count_pieces(nest):
    return math.prod(int(loop.high) for loop in piece_loops(nest))


def list_bodies(nest):
    """The indices and the masks of each piece, as they are once the loops over pieces are unrolled."""
    loops = piece_loops(nest)
    for places in itertools.product(*[range(loop.high) for loop in loops]):
        at = dict(zip(loops, map(const, places), strict=True))
        yield [settle(substitute(list(part.values()), at), ()) for part in (nest.indices, nest.valid)]


def is_plain(nest, indices, masks):
    inner = nest.loops[-1]
    is_affine = all(linear_parts(index, [inner]) for index in indices)
    return is_affine and not any(inner in mask.variables for mask in masks)


def assert_same_visits(nest, cut, seed=0, count=5):
    points = sample_sizes(nest, seed, count)
    assert points
    for point in points:
        assert visits(cut, point) == visits(nest, point), (nest, point)


def clamp(x, extent):
    return rs.minimum(rs.maximum(x, 0), extent - 1)


def inside(x, extent):
    return rs.logical_and(x >= 0, x < extent)


def over(extent, index, mask=None):
    k, i = rs.var("k", 3), rs.var("i", extent)
    return rs.LoopNest([k, i], {"src": index(k, i)}, valid=mask and {"src": mask(k, i)})


lengths = rs.table("lengths", 3, values=50)
PLAIN = {
    "roll": (over(20, lambda k, i: (i + 3) % 20), 2),
    "roll by a mask": (over(32, lambda k, i: i + k & 31), 2),
    "symbolic roll": (over(n, lambda k, i: (i + s) % n), 2),
    "roll of nothing": (over(z, lambda k, i: (i + s) % z), 2),
    "flipped roll": (over(n, lambda k, i: (s - i) % n), 2),
    "skew": (over(n, lambda k, i: k * n + (i + k * m) % n), 2),
    "shift from a table": (over(n, lambda k, i: (i + lengths[k]) % n), 2),
    "short quotient": (over(8, lambda k, i: (i + 3) // 8 * 100 + i), 2),
    "shifted windows": (over(21, lambda k, i: ((i + 9) // 21 + k) % n * 99 + (i + 9) % 21), 2),
    "rounding up": (over(24, lambda k, i: rs.cdiv(i + k, 24)), 2),
    "truncating": (over(24, lambda k, i: rs.trem(i + k, 24) + rs.tdiv(i + k, 24)), 2),
    "padding": (over(n, lambda k, i: i + k - 1, lambda k, i: inside(i + k - 1, n)), 3),
    "stride 2": (over(n, lambda k, i: i * 2 + k - 1, lambda k, i: inside(i * 2 + k - 1, m)), 3),
    "ragged tile": (over(16, lambda k, i: k * 16 + i, lambda k, i: k * 16 + i < n), 2),
    "ragged rows": (over(n, lambda k, i: k * n + i, lambda k, i: i < lengths[k]), 2),
    "diagonal": (over(n, lambda k, i: i, lambda k, i: rs.ne(i, k)), 3),
    "edge": (over(n, lambda k, i: clamp(i + k - 1, n)), 3),
    "reflection": (over(20, lambda k, i: 19 - abs(19 - abs(i + k - 1))), 3),
    "concat": (over(n + m + z, lambda k, i: rs.where(i < n, i * 2, rs.where(i < n + m, i + 99, -i))), 3),
    "padded roll": (over(n + 2, lambda k, i: (i + s) % n, lambda k, i: inside(i - 1, n)), 4),
}


@pytest.mark.parametrize("name", PLAIN)
def test_the_inner_loop_is_affine_and_unmasked_in_every_piece(name):
    nest, pieces = PLAIN[name]
    assert not is_plain(nest, nest.indices.values(), nest.valid.values())
    cut = cut_ranges(nest)
    assert count_pieces(cut) == pieces
    assert all(is_plain(cut, *body) for body in list_bodies(cut))
    assert_same_visits(nest, cut)


def test_cuts_of_two_indices_in_no_known_order():
    i, t = rs.var("i", n), rs.var("t", None, None)
    nest = rs.LoopNest([i], {"src": (i + s) % n, "dst": (i + t) % n})
    cut = cut_ranges(nest)
    assert all(is_plain(cut, *body) for body in list_bodies(cut))
    for size, first, second in itertools.product([1, 4], range(-1, 4), range(-1, 4)):
        point = {"n": size, "s": first, "t": second}
        assert visits(cut, point) == visits(nest, point)


def test_short_inner_loops_stay_whole_and_the_interior_has_no_mask():
    y, x, ky, kx = rs.var("y", n), rs.var("x", m), rs.var("ky", 3), rs.var("kx", 3)
    row, column = y + ky - 1, x + kx - 1
    mask = rs.logical_and(inside(row, n), inside(column, m))
    nest = rs.LoopNest([y, x, ky, kx], {"src": row * m + column}, valid={"src": mask})
    cut = cut_ranges(nest)
    assert [loop.name for loop in cut.loops] == ["y_piece", "y", "x_piece", "x", "ky", "kx"]
    assert [masks == [1] for _, masks in list_bodies(cut)] == [place == 4 for place in range(9)]
    assert_same_visits(nest, cut)


def test_a_mask_of_outer_loops_becomes_constant_too():
    y, x, c = rs.var("y", n + 2), rs.var("x", m + 2), rs.var("c", 20)
    mask = rs.logical_and(inside(y - 1, n), inside(x - 1, m))
    nest = rs.LoopNest([y, x, c], {"src": ((y - 1) * m + x - 1) * 20 + c}, valid={"src": mask})
    cut = cut_ranges(nest)
    assert [masks for _, masks in list_bodies(cut)] == [[int(place == 4)] for place in range(9)]
    assert_same_visits(nest, cut)


def flatten(value):
    return rs.LoopNest.over({"src": value.reshape((math.prod(value.shape),))})


def image(*shape):
    return rs.IndexMap.identity(shape)


WITH_DIGITS = {
    "padded": lambda: flatten(image(n, m).pad(((1, 1), (2, 2)))),
    "rolled": lambda: flatten(image(4, n).roll(3, 1)),
    "joined": lambda: flatten(rs.concat([image(3, 20)[:, 8:], image(3, 20)[:, :13]], axis=1)),
    "shifted windows": lambda: flatten(image(2, n * 12).roll(-5, 1).reshape((2, n, 12)).permute(1, 0, 2)),
}


@pytest.mark.parametrize("name", WITH_DIGITS)
def test_a_flat_loop_is_split_into_digits_and_then_cut(name):
    nest = WITH_DIGITS[name]()
    fast = rs.simplify(nest.split())
    assert count_pieces(fast) > 1
    assert all(is_plain(fast, *body) for body in list_bodies(fast))
    assert_same_visits(nest, fast)


def test_a_cut_is_not_computed_where_it_may_be_undefined():
    k, i = rs.var("k", 3), rs.var("i", n)
    nest = rs.LoopNest([k, i], {"src": (i + 12 // k) % n}, valid={"src": k > 0})
    assert_same_visits(nest, cut_ranges(nest))


def test_an_empty_loop_does_not_compute_what_its_body_would():
    i = rs.var("i", z)
    nest = rs.LoopNest([i], {"src": rs.minimum(i, 1200 // z)}, assume=[i < z])
    assert visits(cut_ranges(nest), {"z": 0}) == []


def test_a_wrong_proposal_is_not_taken(monkeypatch):
    find_cut = switches.Ramp.find_cut

    def one_late(*args, **kwargs):
        return None if (cut := find_cut(*args, **kwargs)) is None else cut + 1

    monkeypatch.setattr(switches.Ramp, "find_cut", one_late)
    for name in ("roll", "symbolic roll", "ragged rows"):
        assert cut_ranges(PLAIN[name][0]) is PLAIN[name][0]


def test_what_does_not_pay_asks_no_question(monkeypatch):
    monkeypatch.setattr(ranges, "find_constant", None)
    monkeypatch.setattr(ranges.Domain, "proves", None)
    i, c, t = rs.var("i", n), rs.var("c", 96), rs.var("t", n * m)
    for nest in (
        over(n, lambda k, i: i * 7 + k),
        over(3, lambda k, i: (i + k) % 3),
        over(99, lambda k, i: i % 2),
        over(n, lambda k, i: i * i % n),
        rs.LoopNest([t], {"src": t // n}),
        rs.LoopNest([i, c], {"src": (i + 3) % n * 96 + c}),
    ):
        assert cut_ranges(nest) is nest


def test_the_pieces_are_limited():
    index = i = rs.var("i", 200)
    for edge in range(190, 0, -10):
        index = rs.where(i < edge, i * edge, index)
    nest = rs.LoopNest([i], {"src": index})
    cut = cut_ranges(nest)
    assert count_pieces(cut) == count_pieces(cut_ranges(cut)) == MAX_PIECES
    assert_same_visits(nest, cut)


def test_the_loop_over_pieces_takes_an_unused_name():
    i, taken = rs.var("i", 20), rs.size("i_piece")
    cut = cut_ranges(rs.LoopNest([i], {"src": (i + 3) % 20 + taken}))
    assert [loop.name for loop in cut.loops] == ["i_piece_", "i"]


def random_switching_nest(seed):
    rng = random.Random(seed)
    outer = rs.var("k", rng.choice([2, 3, z]))
    low = rng.choice([0, 0, 0, -2, outer])
    extent = rng.choice([const(10), const(13), n, n, z, n + m, n - 2, n * 2])
    loops = [outer, rs.var("i", low, extent + low if rng.random() < 0.8 else extent)]
    loops += [rs.var("c", *rng.choice([(2,), (3,), (-1, 2), (rs.minimum(z, 2),)]))] * (rng.random() < 0.35)
    shifts = rs.table("shifts", outer.high, values=(-4, 9))

    def position():
        shift = rng.choice([0, 1, -3, s, m, outer, -outer, shifts[outer]])
        step, inner_step = rng.choice([1, 1, 1, -1, 2, -2, m]), rng.choice([0, 1, -1])
        return loops[1] * step + shift + sum(loops[2:]) * inner_step

    def compare(x):
        return node(
            rng.choice(["<", "<=", ">", ">=", "==", "!="]), x, rng.choice([const(0), const(4), m, extent])
        )

    def switch(x):
        period = rng.choice([8, 16, n, rs.maximum(extent, 1)])
        options = [x % period, x // period, rs.cdiv(x, period), rs.trem(x, period), x >> 3, x & 7, abs(x)]
        options += [clamp(x, extent), rs.where(compare(x), x, position()), x % -period]
        return rng.choice(options)

    def index():
        return rng.choice([switch(position()), switch(switch(position())), switch(position()) * 5 + outer])

    indices, valid = {name: index() for name in ["src", "dst"][: rng.randint(1, 2)]}, {}
    if rng.random() < 0.5:
        x = position()
        valid["src"] = rng.choice([compare(x), rs.logical_or(compare(x), compare(position()))])
        if rng.random() < 0.4:  # Undefined in the padding.
            valid["src"], indices["src"] = inside(x, n), rs.table("rows", n, values=9)[x] + indices["src"]
    return rs.LoopNest(loops, indices, valid=valid)


@pytest.mark.parametrize(("make", "least_share"), [(random_switching_nest, 0.4), (random_nest, 0.05)])
def test_random_nests_keep_their_visits(make, least_share):
    seeds, changed = range(seeded_cases(45)), 0
    for seed in seeds:
        nest = make(seed)
        cut = cut_ranges(nest)
        assert count_pieces(cut) <= MAX_PIECES
        if cut is not nest:
            changed += 1
            assert_same_visits(nest, cut, seed)
            if seed % 7 == 3:
                assert_same_visits(nest, rs.simplify(cut), seed)
    assert changed >= least_share * len(seeds)
