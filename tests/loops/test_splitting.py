"""`LoopNest.split` keeps every visit, and removes the divisions that it should."""

import itertools
import math

import pytest
from helpers.brute_force import variables_of
from helpers.nests import random_nest, sample_sizes, visits
from helpers.sizes import seeded_cases

import restride as rs
from restride.loops import reducing
from restride.loops.splitting import MOST_NEW_LOOPS

SIZES = {"B": (1, 99), "H": (1, 99), "W": (1, 99), "y": (0, 99), "z": (0, 99), "K": (7, 99)}


def make(index, loops, valid=None, assume=None):
    ranges = {**SIZES, **loops}
    names = {var.name: var for var in rs.parse(" + ".join(ranges), vars=ranges).variables}
    mask = valid and {"src": rs.parse(valid, vars=names)}
    indices = {"src": rs.parse(index, vars=names)}
    return rs.LoopNest([names[name] for name in loops], indices, valid=mask, assume=assume)


def split_faithfully(nest, seed=0):
    split = nest.split()
    points = sample_sizes(nest, seed, 3)
    assert points
    for point in points:
        assert visits(split, point) == visits(nest, point), (split, point)
    return split


def divides_a_loop(nest):
    divisions = variables_of(*nest.indices.values(), *nest.valid.values(), ops=("//", "%", ">>", "&"))
    return any(set(division.variables) & set(nest.loops) for division in divisions)


def digits(x, by):
    return f"({x}) // ({by}) * 1000 + ({x}) % ({by})"


@pytest.mark.parametrize(
    ("index", "loops", "count"),
    [
        ("t // 12 + t // 4 % 3 * 50 + t % 4 * 9", {"t": 60}, 3),
        ("t // (H * W) + t // W % H * 50 + t % W * 9", {"t": "B * H * W"}, 3),
        ("t // (y * z) + t // z % y * 50 + t % z * 9", {"t": "B * y * z"}, 3),
        (digits("t", "((K - 7) // 2 + 1) * ((K - 7) // 2 + 1)"), {"t": "((K-7)//2+1) * ((K-7)//2+1) * 3"}, 2),
        (
            "t // ((K - 2) * (K - 2)) + t // (K - 2) % (K - 2) * 9 + t % (K - 2) * 99",
            {"t": "(K-2)*(K-2)*2"},
            3,
        ),
        (digits("t", 8), {"t": 100}, 2),
        (digits("t", "B"), {"t": "z"}, 2),
        (digits("t", "y + z - z"), {"t": "y * 2"}, 2),
        ("t // 4 + t // 2 % 2 * 50 + t % 2 * 9", {"t": "K + z"}, 3),
        ("(t >> 3) * 100 + (t & 7)", {"t": (-5, 77)}, 2),
        (digits("t + 3", 8), {"t": 64}, 2),
        (digits("t + z", 4), {"t": "K * 3"}, 2),
        (digits("H * W - 1 - t", "W"), {"t": "H * W"}, 2),
        (digits("K - 1 - t", 4), {"t": "K"}, 2),
        (digits("i * 12 + j", 8), {"i": 10, "j": 12}, 2),
        (digits("i * W + j", 8), {"i": "H", "j": "W"}, 2),
        (digits("i * 4 + j", "W"), {"i": "cdiv(H * W, 4)", "j": "min(4, H * W - i * 4)"}, 2),
        (digits("j", 4), {"i": 9, "j": "i"}, None),
        ("(i * H + j) * W + k", {"i": "z", "j": "H", "u": 1, "k": "W"}, 1),
        ("i * 6 + j", {"i": (2, 5), "j": (-1, 5)}, 1),
    ],
)
def test_divisions_vanish(index, loops, count):
    split = split_faithfully(make(index, loops))
    assert not divides_a_loop(split)
    assert count in (None, len(split.loops))


def test_a_fact_makes_a_factor_exact():
    nest = make(digits("t", 3), {"t": "H * W"})
    assert nest.split().loops[-1].high.op == "min"
    split = split_faithfully(rs.LoopNest(nest.loops, nest.indices, assume="W % 3 == 0"))
    assert split.loops[-1].high == 3 and split == nest.split(assume="W % 3 == 0")


@pytest.mark.parametrize("mask", ["t // (H * W) >= 2", "t // W < H + 1", "t % (H * W) < W"])
def test_a_comparison_loses_the_low_digits_of_a_symbolic_split(mask):
    split = split_faithfully(make("t // (H * W) + t // W % H * 50 + t % W * 9", {"t": "B * H * W"}, mask))
    assert [split.loops[-1].low, str(split.loops[-1].high)] == [0, "W"]
    assert split.loops[-1] not in split.valid["src"].variables


def test_a_single_wrap_around_a_size_needs_no_division():
    nest = make("(t // 7 % H * 7 + t % 7 + 3) % (H * 7) * W + c", {"t": "B * H * 7", "c": "W"})
    fast = rs.simplify(nest.split())
    assert not divides_a_loop(fast)
    assert visits(fast, point := {"B": 2, "H": 3, "W": 2}) == visits(nest, point)


def test_a_nest_that_fits_32_bits_still_does_when_split():
    n, d = rs.var("n", 0, 2**31), rs.var("d", 1, 2**31)
    t, i, j = rs.var("t", n), rs.var("i", 2**16), rs.var("j", 2**15)
    for by in (7, d):
        fast = rs.simplify(rs.LoopNest([t], {"a": t // by, "b": t % by}).split())
        assert "int32_t" in rs.emit(fast, "c", index_bits=32) and not fast.indices["a"].args
        assert [fast.loops[0].high.evaluate({"n": size, "d": 7}) for size in (0, 1, 7, 8)] == [0, 1, 1, 2]
    assert rs.LoopNest([i, j], {"a": i * 2**15 + j}).split().loops == (i, j)


def test_a_divisor_may_be_zero_under_a_mask():
    split = split_faithfully(make(digits("t", "y"), {"t": "K"}, valid="y > 0"))
    assert not divides_a_loop(split)


def test_extents_that_are_both_negative_keep_their_visits():
    flat = make(digits("t", "W - 3"), {"t": "(H - 3) * (W - 3)"})
    nested = make("i * (W - 3) + j", {"i": "H - 3", "j": "W - 3"})
    for nest, count in ((flat, 4), (nested, 0)):
        assert len(split := visits(nest.split(), {"H": 1, "W": 1})) == count
        assert split == visits(nest, {"H": 1, "W": 1})


def test_loops_merge_only_if_every_index_lines_up():
    i, j = rs.var("i", 4), rs.var("j", 6)
    assert len(rs.LoopNest([i, j], {"a": i * 6 + j, "b": i * 12 + j * 2}).split().loops) == 1
    assert rs.LoopNest([i, j], {"a": i * 6 + j, "b": i * 7 + j}).split().loops == (i, j)
    assert rs.LoopNest([i, j], {"short_and_leaping": i * 192 + j * 32}).split().loops == (i, j)
    k = rs.var("k", 4)
    assert rs.LoopNest([i, j, k], {"around_a_short_run": i * 192 + j * 32 + k}).split().loops == (i, j, k)


def test_what_cannot_be_removed_leaves_the_innermost_loop():
    split = split_faithfully(make(digits("i * 96 + j", 64) + " + i * 7", {"i": 5, "j": 96}))
    innermost = split.loops[-1]
    assert innermost.high == 32
    assert all(innermost not in e.variables for e in variables_of(split.indices["src"], ops=("//", "%")))


def test_new_names_avoid_the_users_and_splits_compose():
    t, t_0 = rs.var("t", 24), rs.size("t_0", max=3)
    once = rs.LoopNest([t], {"t_1": t // 4 * t_0 + t % 4 * 100}).split()
    assert [loop.name for loop in once.loops] == ["t_2", "t_3"]
    more = rs.LoopNest(once.loops, {"a": once.loops[0] % 2 * 9 + once.loops[1]}, original=once.original)
    twice = split_faithfully(more)
    assert len(twice.loops) == 3 and (t + 1).subs(twice.original).variables == tuple(
        sorted(twice.loops, key=str)
    )


def test_the_loops_and_the_work_are_bounded(monkeypatch):
    t, asked = rs.var("t", 2**40), []
    reduce = reducing.arithmetic.find_normal_forms
    monkeypatch.setattr(reducing.arithmetic, "find_normal_forms", lambda *a: asked.append(a) or reduce(*a))
    reversed_bits = sum((t >> k & 1) << (19 - k) for k in range(20))
    split = rs.LoopNest([t], {"src": reversed_bits}).split()
    assert len(split.loops) == 1 + MOST_NEW_LOOPS and len(asked) < 40
    point = {loop.name: (0xA5A5A >> k) % int(loop.high) for k, loop in enumerate(split.loops)}
    assert split.indices["src"].evaluate(point) == reversed_bits.evaluate(
        {"t": split.original[t].evaluate(point)}
    )


@pytest.mark.parametrize("seed", range(seeded_cases(48)))
def test_random_nests_keep_their_visits(seed):
    nests = map(random_nest, itertools.count(seed, 1000))
    split_faithfully(next(nest for nest in nests if is_small(nest, seed)), seed)


def is_small(nest, seed):
    """Whether brute force is quick at each of the sizes."""
    for point in sample_sizes(nest, seed, 3):
        ends = {**point, **{loop.name: 8 for loop in nest.loops}}
        if math.prod(max(1, (loop.high - loop.low).evaluate(ends)) for loop in nest.loops) > 600:
            return False
    return True


def test_a_fact_about_a_dropped_loop_does_not_become_one_about_sizes():
    z, once = rs.size("z", min=0), rs.var("once", 1)
    i = rs.var("i", rs.minimum(z, 1))
    nest = rs.LoopNest([once, i], {"src": i})
    for split in (nest.split(assume=once < z), rs.simplify(nest.split(), assume=once < z)):
        assert [len(visits(rs.simplify(split), {"z": size})) for size in (0, 1, 2)] == [0, 1, 1]
