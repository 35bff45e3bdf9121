"""`rs.simplify` of a loop nest."""

import pytest
from helpers.nests import random_nest, sample_sizes, visits
from helpers.sizes import seeded_cases

import restride as rs
from restride.expr.walk import postorder
from restride.simplifier import arithmetic
from restride.simplifier.selection.frequencies import LoopCost

n, z = rs.size("n", max=64), rs.size("z", min=0, max=64)
o, p, i = rs.var("o", 5), rs.var("p", 6), rs.var("i", 9)


def price(nest):
    """Each operator's price, times the runs of the innermost loop that it reads."""
    ends = [end for loop in nest.loops for end in (loop.low, loop.high)]
    order = postorder([*ends, *nest.valid.values(), *nest.indices.values()])
    depth = {
        part: max([k for k, loop in enumerate(nest.loops, 1) if loop in part.variables], default=0)
        for part in order
    }
    paid = [
        rs.CostModel()(*[part for part in order if part.args and depth[part] <= k])
        for k in range(len(nest.loops) + 1)
    ]
    return [now - before for before, now in zip([0, *paid], paid, strict=False)]


def checked(nest, **options):
    fast = rs.simplify(nest, **options)
    assert [loop.name for loop in fast.loops] == [loop.name for loop in nest.loops]
    assert (list(fast.valid), list(fast.original)) == (list(nest.valid), list(nest.original))
    assert rs.LoopNest(fast.loops, fast.indices, valid=fast.valid, original=fast.original).loops == fast.loops
    if "assume" not in options:
        for point in sample_sizes(nest, 0, 3):
            assert visits(fast, point) == visits(nest, point), (nest, fast, point)
    if "cost" not in options:
        runs = LoopCost(rs.CostModel(), nest.loops).runs
        before, after = (sum(a * b for a, b in zip(runs, price(each), strict=True)) for each in (nest, fast))
        assert after <= before, (nest, fast)
    return fast


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (o * 77 + p * 5 + i * 77, "o * 77 + p * 5 + i * 77"),
        ((i + o) * 77 + p * 5, "o * 77 + p * 5 + i * 77"),
        ((o * 7 + i) * 4, "o * 28 + i * 4"),
        ((o * n + p + i + 1) * 3, "o * (n * 3) + 3 + p * 3 + i * 3"),
        (i * n + o + i * 2, "o + i * (n + 2)"),
        (9 - i - o * 3, "9 - o * 3 - i"),
        ((o * 9 + i) // 9 + (p * 9 + i) % 9 * 3, "o + i * 3"),
        (rs.where(o < 3, p * 5 + i * 2, p * 7 + i * 2 + 4), "where(o < 3, p * 5, p * 7 + 4) + i * 2"),
        (rs.minimum(rs.minimum(i, o + 4), p * 3), "min(min(o + 4, p * 3), i)"),
    ],
    ids=str,
)
def test_the_outer_part_of_an_index_hoists(index, expected):
    assert str(checked(rs.LoopNest([o, p, i], {"src": index})).indices["src"]) == expected


def test_a_mask_has_its_outer_conditions_first():
    mask = "i + p - 1 >= 0 and i + p - 1 < 9 and o >= 1 and o < 5"
    fast = checked(rs.LoopNest([o, p, i], {"src": (i + p - 1) % 9}, valid={"src": mask}))
    assert str(fast.valid["src"]) == "o >= 1 and p - 1 + i >= 0 and p - 1 + i < 9"
    assert str(fast.indices["src"]) == "p - 1 + i"


def test_a_comparison_hoists_its_outer_terms():
    fast = checked(rs.LoopNest([o, p, i], {"src": i}, valid={"src": i + p * 2 + o < 12}))
    assert str(fast.valid["src"]) == "i < 12 - o - p * 2"


def test_a_condition_stays_behind_its_guard():
    row = rs.table("row", 3, values=2)
    checked(rs.LoopNest([o, i], {"src": i}, valid={"src": rs.logical_and(i + o < 3, row[o] > 0)}))


def test_a_mask_is_a_fact_for_its_own_index_alone():
    fast = checked(rs.LoopNest([i], {"src": i % 5, "dst": i % 5 + i // 5 * 8}, valid={"src": i < 5}))
    assert fast.indices["src"] is i


def test_the_ranges_settle_a_mask():
    masks = {"a": o * 9 + i < 45, "b": i + o > 12, "c": rs.ne(i * i % 4, 3)}
    fast = checked(rs.LoopNest([o, i], dict.fromkeys(masks, i // 7), valid=masks))
    assert (fast.valid, fast.indices["b"]) == ({"a": 1, "b": 0, "c": 1}, 0)


def test_only_the_loops_outside_are_known_to_run():
    outer, middle, inner = rs.var("a", rs.maximum(z, 1)), rs.var("b", z), rs.var("c", rs.maximum(z, 1))
    fast = checked(rs.LoopNest([outer, middle, inner], {"src": rs.maximum(z, 1) + outer}))
    assert [str(loop.high) for loop in fast.loops] == ["max(z, 1)", "z", "z"]
    assert str(fast.indices["src"]) == "z + a"


def test_a_bound_may_depend_on_an_outer_loop():
    block = rs.var("block", rs.cdiv(n, 4))
    lane = rs.var("lane", rs.minimum(4, n - block * 4) + block // 16)
    t = block * 4 + lane
    nest = rs.LoopNest(
        [block, lane], {"src": t % 4 * n + t // 4}, valid={"src": t < n}, original={rs.var("t", n): t}
    )
    fast = checked(nest)
    assert (str(fast.indices["src"]), fast.valid["src"]) == ("block + lane * n", 1)
    assert "16" not in str(fast.loops[1].high)


def test_the_facts_are_kept_and_those_about_loops_leave_the_bounds_alone():
    a = rs.var("a", 8)
    b = rs.var("b", rs.maximum(4 - a, 0))
    fast = checked(rs.LoopNest([a, b], {"src": a % 4 + n % 8}), assume=["a < 4", "n % 8 == 0"])
    assert (fast.indices["src"], fast.loops, len(fast.facts)) == (a, (a, b), 2)


def test_a_loop_of_one_trip_leaves_the_index():
    once = rs.var("once", 1)
    assert checked(rs.LoopNest([once, i], {"src": i + once})).indices["src"] is i


def test_nests_without_a_point_or_a_loop():
    never = rs.var("never", -n)
    assert (
        visits(checked(rs.LoopNest([never, i], {"src": never // 3 + i % 2}, valid={"src": i > 2})), {"n": 1})
        == []
    )
    assert checked(rs.LoopNest([], {"src": n * 4 // 4})).indices["src"] is n


def test_regrouping_makes_no_wider_intermediate():
    a, b = rs.var("a", 2**30, 2**30 + 2), rs.var("b", 2**30, 2**30 + 2)
    fast = checked(rs.LoopNest([a, b], {"src": (b - a + 1) * 77}))
    assert rs.fits(fast.indices["src"], bits=32)


def test_a_cost_function_is_weighted_too():
    nest = rs.LoopNest([o, p, i], {"src": (i + o) * 77 + p * 10 // 2})
    fast = checked(nest, cost=lambda *exprs: sum(bool(part.args) for part in postorder(exprs)))
    assert price(fast)[3] == rs.CostModel()(i * 77 + o)


def test_an_affine_nest_asks_the_e_graph_nothing(monkeypatch):
    monkeypatch.setattr(arithmetic, "_Simplification", None)
    checked(rs.LoopNest([o, p, i], {"src": (i + o) * 77 + p * n, "dst": (o * 6 + p) * 9 + i}))


@pytest.mark.parametrize("seed", range(seeded_cases(45)))
def test_random_nests_visit_the_same_addresses(seed):
    checked(random_nest(seed))
