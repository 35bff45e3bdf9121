"""The estimate of instructions, and the last choice that the simplifier makes with it."""

import pytest
from helpers.brute_force import first_difference
from helpers.expressions import random_expr, random_variables
from helpers.simplifying import checked

import restride as rs
from benchmarks.tools import sass
from restride.expr.instructions import estimate_instructions
from restride.expr.walk import substitute
from restride.simplifier.pruning import prune

RANGES = {"a": 10**7, "b": 10**7, "c": 10**7, "h": 5000, "t": 32, "x": [None, None]}
COMPILED = {
    "a + b + c": 1,
    "a * 3 + b * 5 + 7": 3,
    "a // 4 + b": 1,
    "a // 4 % 8 * 4": 1,
    "a ^ b ^ c": 1,
    "where(a & 2 == 0, 0, 8)": 2,
    "a < 5 and b < 7": 3,
    "min(a, b, c)": 1,
    "a // 3": 2,
    "a // 7 + a % 7": 6,
    "h % 3": 9,
    "x // 3": 4,
    "x % 3": 8,
    "a // (b + 1)": 19,
}
MOVED_BITS = " ^ ".join(f"where(t & {1 << k} == 0, 0, {8 << k})" for k in range(4))


def test_the_recorded_counts_are_near_a_real_compilers():
    pytest.importorskip("triton")
    if lacking := sass.lacking():
        pytest.skip(f"it needs {lacking}")
    (counts,) = sass.count_all([({"id": "a", "vars": RANGES}, list(COMPILED))])
    assert {text for text, count in COMPILED.items() if abs(counts[text] - count) > 2} == set()


@pytest.mark.parametrize(("text", "count"), COMPILED.items())
def test_estimates(text, count):
    assert estimate_instructions([rs.parse(text, vars=RANGES)]) == count


def test_facts_tell_the_sign():
    difference, fact = (rs.parse(text, vars=RANGES) for text in ("(a - b) % 3", "b <= a"))
    assert estimate_instructions([difference], [fact]) < estimate_instructions([difference]) - 3


@pytest.mark.parametrize(
    "text", [MOVED_BITS, f"({MOVED_BITS}) % 1000 * 1", "x - (x + t) // 5 * 5", "(x + t) // 3 * 3 - x * 1"]
)
def test_a_result_is_not_clearly_longer_than_its_input_and_every_way_to_it_agrees(text):
    expr = rs.parse(text, vars={"t": 32, "x": RANGES["x"]})
    result = rs.simplify(expr)
    assert estimate_instructions([result]) <= estimate_instructions(prune([expr])) + 1
    assert rs.CostModel()(result) <= rs.CostModel()(*prune([expr]))
    graph = rs.EGraph()
    root = graph.add(expr)
    graph.saturate()
    assert graph.extract(root) is result
    reached = expr
    for step in rs.explain(expr).steps:
        (reached,) = substitute([reached], {step.before: step.after})
    assert reached is result


def test_another_cost_decides_by_price_alone():
    expr, other = rs.parse(MOVED_BITS, vars={"t": 32}), rs.CostModel(divide=21)
    assert other(rs.simplify(expr, cost=other)) < other(rs.simplify(expr))


def test_a_lone_remainder_is_written_as_one():
    x = rs.var("x", None, None)
    assert rs.simplify(x - x // 3 * 3) is x % 3
    assert rs.simplify(rs.tdiv(x, 3) * 3 - x) is -rs.trem(x, 3)


def test_pruning_keeps_values_at_each_step(rng):
    changed = 0
    for _ in range(300):
        expr, steps = random_expr(rng, random_variables(rng), 3), []
        (pruned,) = prune([expr], steps)
        assert first_difference(expr, pruned) is None, expr
        assert all(first_difference(step.before, step.after) is None for step in steps), expr
        assert bool(steps) == (pruned is not expr)
        changed += pruned is not expr
    assert changed > 50


def test_a_dividend_that_is_not_negative_stays_so():
    r, k = rs.var("r", 28), rs.var("k", 28)
    expr = (r * 28 + k) % 29
    assert estimate_instructions([checked(expr)]) <= estimate_instructions([expr])
