"""`rs.equivalent` of loop nests, against running them."""

import random

import numpy as np
import pytest
from helpers.corpus import corpus
from helpers.nests import random_nest, sample_sizes, visits
from helpers.sizes import FULL, thinned

import restride as rs
from restride.loops import equivalence
from restride.loops.nest import build_nest, replace_loops
from restride.loops.pairing import Within
from restride.loops.positions import find_positions
from restride.simplifier.domain import Domain
from restride.testing import assert_equivalent, assert_not_equivalent

n, m, z = rs.size("n"), rs.size("m"), rs.size("z", min=0)


@pytest.fixture
def _no_first_walk(monkeypatch):
    """The walk would refute a small mutant before any proof could go wrong on it."""
    monkeypatch.setattr(equivalence, "_FIRST_SIZES", 0)


def index(t):
    return {"src": t % 4 * 100 + t // 4}


def tiled(extent, tile, *, count=None, tail=None, original=True):
    t, o = rs.var("t", extent), rs.var("o", rs.cdiv(extent, tile) if count is None else count)
    i = rs.var("i", rs.minimum(tile, extent - o * tile) if tail is None else tail)
    return rs.LoopNest([o, i], index(o * tile + i), original={t: o * tile + i} if original else None)


def flat(extent):
    t = rs.var("t", extent)
    return rs.LoopNest([t], index(t))


def pieces(cuts):
    t, p = rs.var("t", z), rs.var("p", 3)
    ends = [(rs.where(p < 1, a, rs.where(p < 2, b, c))) for a, b, c in (cuts[0::2], cuts[1::2])]
    k = rs.var("k", *ends)
    return rs.LoopNest([p, k], index(k), original={t: k})


@pytest.mark.parametrize("original", [True, False])
@pytest.mark.parametrize("extent, tile", thinned([(n - 3, 4), (10**9 + 1, 8), (z, 4), (z, m), (n * m, m)]))
def test_tiles_with_a_tail_are_proved_in_either_order(extent, tile, original):
    a, b = flat(extent), tiled(extent, tile, original=original)
    assert rs.equivalent(a, b) and rs.equivalent(b, a)


def test_two_splits_of_one_nest_are_proved():
    low, high = rs.minimum(1, z), rs.maximum(z - 1, rs.minimum(1, z))
    cut = pieces([0, low, low, high, high, z])
    for a, b in [(tiled(z, 4), tiled(z, 6)), (flat(z), cut), *[(cut, tiled(z, 4))] * FULL]:
        assert rs.equivalent(a, b)


@pytest.mark.parametrize(
    "wrong",
    thinned(
        [
            tiled(z, 4, count=z // 4),  # It drops the tail.
            tiled(z, 4, tail=4),
            tiled(z, 4, count=rs.minimum(rs.cdiv(z, 4), 10**6)),
            pieces([0, 1, 1, z - 1, z - 1, z]),  # Wrong below two elements.
            pieces(
                [0, z // 2, z // 2 + 1, z, z // 2, rs.minimum(z // 2 + 1, z)]
            ),  # All points, out of order.
        ]
    ),
)
@pytest.mark.usefixtures("_no_first_walk")
def test_a_wrong_split_is_refuted_whatever_its_original_says(wrong):
    assert_not_equivalent(flat(z), wrong)
    assert_not_equivalent(wrong, flat(z))


def test_a_cut_loop_loses_its_divisions_over_its_whole_range():
    def im2row(x):
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(x, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2)
        )
        return windows[:, ::2, ::2].reshape(-1, 9)

    nest = rs.LoopNest.over({"src": rs.trace(im2row, (z + 1, n, m))})
    assert rs.equivalent(nest, nest.split(), work=200_000)


def test_a_triangle_is_paired_group_by_group():
    t, o, i = rs.var("t", n * 4), rs.var("o", n), rs.var("i", 4)
    u, v = rs.var("u", t + 1), rs.var("v", o * 4 + i + 1)
    a = rs.LoopNest([t, u], {"src": t // 4 + u})
    assert rs.equivalent(a, rs.LoopNest([o, i, v], {"src": o + v}))
    assert not rs.equivalent(a, rs.LoopNest([o, i, w := rs.var("v", o * 4 + 1)], {"src": o + w}))


def test_what_has_no_pairing_is_enumerated_or_unknown():
    def compare(extent):
        i = rs.var("i", extent)
        t = rs.var("t", extent * (extent + 1) // 2)
        return rs.equivalent(
            rs.LoopNest([i, rs.var("j", i + 1)], {"a": 7}), rs.LoopNest([t], {"a": 7}), work=50_000
        )

    assert (compare(20).status, compare(20).method, compare(n).status) == ("proved", "enumeration", "unknown")


def test_messages_show_both_visits():
    i, j = rs.var("i", n), rs.var("j", 3)
    nest = rs.LoopNest([i, j], {"src": i + j}, valid={"src": j >= 1})
    for other, message in [
        (rs.LoopNest([j, i], nest.indices, valid=nest.valid), "another order.*a is at i = 0, j = 1, "),
        (rs.LoopNest([i, j], {"src": i * 2 + j}, valid=nest.valid), "n = 2.*src is 2.*src is 3$"),
        (rs.LoopNest([i, j], nest.indices), "masks of src.*src is padding.*src is 0$"),
        (rs.LoopNest([i], {"src": i}, valid={"src": 0}), "n = 1.*a makes 3 visit.*b makes 1 visit"),
        (rs.LoopNest([i, j], {"dst": 0}), r"a has \['src'\]"),
    ]:
        with pytest.raises(AssertionError, match=f"(?s){message}"):
            assert_equivalent(nest, other)
    assert_equivalent(nest, rs.LoopNest([i, j], {"src": i + rs.maximum(j, 1)}, valid={"src": j > 0}))
    with pytest.raises(rs.ArgumentTypeError, match="a loop nest"):
        rs.equivalent(nest, i)
    with pytest.raises(rs.ArgumentError, match="j is a loop in one nest and a size"):
        rs.equivalent(nest, rs.LoopNest([i], nest.indices))


def test_a_fact_counts_if_it_is_given_or_both_nests_keep_it():
    a, b = flat(n), tiled(n, 4, count=n // 4, tail=4)
    kept = [rs.LoopNest(x.loops, x.indices, original=x.original, assume="n % 4 == 0") for x in (a, b)]
    assert rs.equivalent(a, b, assume="n % 4 == 0") and rs.equivalent(*kept)
    assert rs.equivalent(a, kept[1]).witness == {"n": 1}
    short = rs.LoopNest(a.loops, {"src": "t * 100"})
    assert rs.equivalent(short, tiled(n, 4), assume="t < 4") and not rs.equivalent(short, a, assume="t < 5")
    assert not rs.equivalent(a, b, assume="t < 4")  # A fact about a loop says nothing of its length.


def test_a_fact_about_a_loop_may_bring_its_own_size_or_table():
    i, pages = rs.var("i", 8), rs.table("pages", 8, values=4)
    a, b = rs.LoopNest([i], {"src": i}), rs.LoopNest([i], {"src": i % 4})
    assert rs.equivalent(a, b, assume=[i < rs.var("k", 5)]) and rs.equivalent(a, b, assume=[i <= pages[i]])
    witness = rs.equivalent(a, b, assume=[i < rs.var("k", 6)]).witness
    assert witness == {"k": 5, "i": 4}
    witness = rs.equivalent(a, b, assume=[i <= pages[i] + 1]).witness
    assert witness["i"] == 4 and witness["pages"][4] == 3


def test_only_a_loop_may_have_a_name_that_means_two_things():
    i = rs.var("i", 8)
    a = rs.LoopNest([i], {"src": i + n})
    with pytest.raises(rs.ArgumentError, match="n has two meanings"):
        rs.equivalent(a, rs.LoopNest([i], {"src": rs.table("n", 8, values=9)[i]}))
    with pytest.raises(rs.ArgumentError, match="i is a loop in one nest and a size"):
        rs.equivalent(a, a, assume=[rs.var("i", 3) < 2])


def test_an_end_that_only_one_side_defines_refutes():
    assert rs.equivalent(flat(n * z // z), flat(n)).witness["z"] == 0
    assert rs.equivalent(flat(n // z * 4), tiled(n // z * 4, 4, count=n // z, tail=4))


def test_a_guess_that_is_undefined_leaves_the_count_defined():
    once, d = rs.var("once", rs.minimum(z, 1)), rs.var("d", -5, None)
    never = rs.var("never", n // z, rs.minimum(once, 1))
    loops = [once, never, rs.var("k", (n + 3) // rs.minimum(d, once + 2))]
    found = find_positions(loops, Within(Domain([n, z, d], work=20_000), (), []))
    assert found.visits.evaluate({"n": 1, "z": 2, "d": 0}) == 0


def mutate(nest, rng):
    loops, indices, valid = list(nest.loops), dict(nest.indices), dict(nest.valid)
    if not loops:
        return build_nest(loops, {name: value + 1 for name, value in indices.items()}, valid, nest.original)
    at, name, kind = rng.randrange(len(loops)), rng.choice(list(indices)), rng.randrange(5)
    loop = loops[at]
    if kind == 0:
        indices[name] += loop % 3 // 2
    elif kind == 1:
        valid[name] = rs.logical_and(valid.get(name, 1), rs.ne(loop, rng.randrange(4)))
    elif kind == 2 and at and loops[at - 1] not in (*loop.low.variables, *loop.high.variables):
        loops[at - 1 : at + 1] = loop, loops[at - 1]
    else:
        new = rs.var(loop.name, loop.low, rs.minimum(loop.high, loop.low + rng.randint(1, 4)))
        return replace_loops(nest, at, [new], {loop: new})
    return build_nest(loops, indices, valid, nest.original, nest.facts)


@pytest.mark.parametrize("seed", range(1, 16 if FULL else 3))
@pytest.mark.usefixtures("_no_first_walk")
def test_splits_are_proved_and_mutants_judged_as_running_them_does(seed):
    nest = random_nest(seed)
    fast = nest.split()
    assert rs.equivalent(nest, fast)
    mutant = mutate(fast, random.Random(seed))
    verdict = rs.equivalent(mutant, nest)
    if verdict:
        assert all(visits(nest, point) == visits(mutant, point) for point in sample_sizes(nest, seed))
    else:
        point = sample_sizes(nest, seed)[0]
        for name, value in verdict.witness.items():
            if isinstance(value, dict):
                value = [value.get(k, entry) for k, entry in enumerate(point[name])]
            point[name] = value
        assert visits(nest, point) != visits(mutant, point)


@pytest.mark.parametrize("case", corpus("views", "dynamic")[:: 61 if FULL else 200], ids=lambda c: c["id"])
def test_splits_of_the_corpus_are_proved(case):
    names = {name: rs.parse(name, vars=case["vars"]) for name in case["vars"]}
    loops = [names[name] for name, spec in case["vars"].items() if not isinstance(spec, list)]
    nest = rs.LoopNest(loops, {"src": rs.parse(case["expr"], vars=names)}, assume=case.get("assume"))
    assert rs.equivalent(nest, nest.split())


def test_a_refutation_names_the_fact_that_only_one_nest_keeps():
    t = rs.var("t", n)
    nest = rs.LoopNest([t], index(t))
    with pytest.raises(AssertionError, match="b assumes `n % 4 == 0`, which is false here"):
        assert_equivalent(nest, fast := nest.split(assume="n % 4 == 0"))
    assert_equivalent(nest, fast, assume=fast.facts)
