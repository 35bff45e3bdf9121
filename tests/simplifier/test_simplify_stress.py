"""Inputs that break a naive engine: huge numbers, huge terms, symbolic bounds, budgets and limits."""

import functools
import gc
import math
import operator
import sys

import pytest
from helpers.brute_force import brute_value
from helpers.simplifying import checked, cost, described, transposes, width
from helpers.sizes import thinned

import restride as rs
from restride.api.simplifying import simplify_with_report
from restride.expr.nodes import MAX_DEPTH, _interned
from restride.expr.operators import MAX_BITS
from restride.expr.parsing import MAX_TEXT
from restride.expr.walk import MAX_NODES, variables
from restride.simplifier import findings
from restride.simplifier.rounds import BUDGET


def agrees_at_samples(rng, expr, result):
    """For expressions too deep for the recursive oracle, or domains too large to try."""
    for _ in range(3):
        point = {}
        for var in variables([expr]):
            low = var.low.evaluate(point)
            point[var.name] = rng.randrange(low, low + 50 if var.high is None else var.high.evaluate(point))
        if result.evaluate(point) != expr.evaluate(point):
            return False
    return cost(result) <= cost(expr)


def test_a_cheaper_form_that_overflows_is_not_chosen():
    expr = rs.parse("t % 768 * 4096 + t // 768", vars={"t": 3145728})
    result, last = rs.simplify(expr), {"t": 3145727}
    assert brute_value(result, last) == brute_value(expr, last)
    assert width(result, [last]) <= 32


@pytest.mark.parametrize("text", ["cdiv(j, -1)", "cdiv(j, -3)", "cdiv(j, d)", "cdiv(j*d, d)"])
def test_a_ceiling_by_a_negative_divisor(text):
    assert checked(rs.parse(text, vars={"j": (-9, 10), "d": (-4, 3)})) is not None


@pytest.mark.parametrize("names", [[f"n{k}" for k in range(16)], ["n"] * 70], ids=["product", "power"])
def test_a_product_of_many_sizes(names):
    extent = functools.reduce(operator.mul, map(rs.size, names))
    i, j = rs.var("i", 8), rs.var("j", extent)
    assert (rs.simplify((i * extent + j) // extent), rs.simplify((i * extent + j) % extent)) == (i, j)


@pytest.mark.parametrize("big", [2**62, 2**63 - 1, 2**63, -(2**63), 2**64 + 1, 3**200])
def test_constants_beyond_64_bits(big):
    i, j, far = rs.var("i", -2, 3), rs.var("j", 8), rs.var("far", big - 2, big + 2)
    for expr in ((i * big + j) // big, (i * big + j) % 7, far // 3 - far % big, far * far > big, far & i):
        assert checked(expr) is not None
    assert cost(checked((i * 8 + j) // 8 + big)) == 1


def test_a_product_of_sums_is_not_multiplied_out(rng):
    expr = math.prod((rs.size(f"n{k}") + 1 for k in range(24)), start=rs.var("i", 8))
    result, report = simplify_with_report(expr)
    assert agrees_at_samples(rng, expr, result)
    assert report.nodes < BUDGET


def test_a_sum_of_2000_terms_under_a_division(rng):
    expr = sum(rs.var(f"x{k}", 16) * (k + 1) for k in range(2000)) // 12
    result, report = simplify_with_report(expr)
    assert agrees_at_samples(rng, expr, result)
    assert report.nodes < BUDGET


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("(i*(n + 1) + j) // (1 + n)", {"n": (1, None), "i": 8, "j": "n + 1"}, "i"),
        ("j % (n + 1)", {"n": (1, None), "j": "1 + n"}, "j"),
        ("(i*(n // 4) + j) % (n // 4)", {"n": (4, None), "i": 8, "j": "n // 4"}, "j"),
        ("i // n", {"n": (1, None), "i": ("n", "2*n")}, "1"),
        ("i % 16", {"n": (1, 9), "i": "n"}, "i"),
        ("min(i, n)", {"n": (1, None), "i": "n"}, "i"),
        ("i % n", {"n": (0, None), "i": "n"}, "i"),
    ],
)
def test_symbolic_bounds(text, names, expected):
    assert str(rs.simplify(text, vars=names)) == expected


def test_nothing_is_kept_of_a_query():
    def objects_after(numbers):
        for k in numbers:
            rs.simplify(f"(i*{k} + j{k}) // {k} + i % {k + 1}", vars={"i": 9 * k, f"j{k}": k})
        findings.forget()  # The one memory between questions, whose bound test_findings.py checks.
        gc.collect()
        return len(gc.get_objects()) - len(_interned)  # That table drops its dead entries in bulk.

    before = objects_after(range(100, 150))
    assert objects_after(range(200, 400)) - before < 100


def test_the_table_of_expressions_drops_its_dead():
    x, before = rs.var("x", 8), len(_interned)
    for k in range(3 * before + 10_000):
        x + k
    assert len(_interned) <= 3 * before + 5000


def test_a_spent_budget_gives_the_best_so_far_and_says_so():
    expr = transposes(12)
    efforts = (0, 0.002, 1)
    results, reports = zip(*(simplify_with_report(expr, effort=effort) for effort in efforts), strict=True)
    assert [report.stop_reason for report in reports] == ["budget", "budget", "saturated"]
    assert reports[0].nodes < reports[1].nodes < reports[2].nodes
    assert cost(results[2]) < cost(results[0]) <= cost(expr)
    assert [checked(expr, effort=effort) for effort in efforts] == list(results), described(expr)


def test_an_egraph_reports_a_spent_budget():
    def stop_reason(effort):
        graph = rs.EGraph()
        graph.add(transposes(4))
        return graph.saturate(effort=effort).stop_reason

    assert (stop_reason(0.0001), stop_reason(1)) == ("budget", "saturated")


def chained(step, length):
    x, expr = rs.var("x", 1000), rs.var("y", 1000)
    for k in range(length):
        expr = step(expr, x, k)
    return expr


def count_calls(function, most):
    """The result and the number of Python calls: a measure of work that owes nothing to the engine's own."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1
        if calls > most:
            pytest.fail("the work is far past the budget", pytrace=False)

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        return function(), calls
    finally:
        sys.settrace(earlier)


GUARDED = {
    "where": lambda e, x, k: rs.where(e > k, x // e, e + 1),
    "and": lambda e, x, k: rs.logical_and(e > k, x // e) + e,
    "or": lambda e, x, k: rs.logical_or(rs.eq(e, k), x % (e - k)) + 1,
    "shift": lambda e, x, k: rs.where(e > k, x >> (e - k), e + 1),
}


@pytest.mark.parametrize("kind", thinned(GUARDED))
def test_nested_guards_stay_within_the_budget(rng, kind):
    expr, effort = chained(GUARDED[kind], 40), 0.5
    rs.simplify(chained(GUARDED[kind], 1))  # Imports and compiling rules are not the question's work.
    (result, report), _ = count_calls(lambda: simplify_with_report(expr, effort=effort), 5 * BUDGET * effort)
    assert report.stop_reason == "budget"
    assert agrees_at_samples(rng, expr, result)


def test_past_the_budget_guards_that_share_a_term_take_linear_work():
    def work(count):
        x, shared = rs.var("x", 1000), chained(lambda e, x, k: (e * 5 + x) % 1009, count)
        expr = sum(rs.where(x > k, shared // x, k) for k in range(count))
        return count_calls(lambda: rs.simplify(expr, effort=0), math.inf)[1]

    assert work(200) < 5 * work(50)


STEPS = {
    "sum": lambda e, x, k: e + x,
    "division": lambda e, x, k: (e * 5 + x) // 3 % 1009,
    "where": lambda e, x, k: rs.where(x > k, e, k),
    "condition": lambda e, x, k: rs.where(e > 5, x, k),
    "logic": lambda e, x, k: rs.logical_and(rs.ne(x, k), e),
    "minimum": lambda e, x, k: rs.minimum(e + 1, x * k),
    "bits": lambda e, x, k: (e ^ x) + k,
    "product": lambda e, x, k: e * x % 1009,
}


@pytest.mark.parametrize("kind", thinned(STEPS))
def test_nesting_beyond_pythons_recursion_limit(rng, kind):
    expr = x = rs.var("x", 5000)
    for k in range(sys.getrecursionlimit() + 100):
        expr = STEPS[kind](expr, x, k)
    assert agrees_at_samples(rng, expr, rs.simplify(expr, effort=0.02))


def test_bounds_that_depend_on_each_other_beyond_the_recursion_limit():
    var = rs.var("v0", 8)
    for k in range(sys.getrecursionlimit() + 100):
        var = rs.var(f"v{k + 1}", var + 1)
    assert rs.simplify(var % 8) in (var, var % 8)


def test_nesting_is_answered_at_the_limit_and_refused_past_it():
    x = rs.var("x", 8)
    deepest = "-" * (MAX_DEPTH - MAX_DEPTH % 2) + "x"
    assert rs.simplify(deepest, vars={"x": x}) == x
    with pytest.raises(rs.LimitError, match=f"{MAX_DEPTH:,}"):
        rs.simplify(f"--{deepest}", vars={"x": x})


def test_an_oversized_input_is_refused():
    x = rs.var("x", 8)
    wide = sum(sum(x * k for k in range(start, start + 1000)) for start in range(0, MAX_NODES // 3, 1000))
    for value, limit in ((wide, MAX_NODES), ("x" + " " * MAX_TEXT, MAX_TEXT), ("9" * MAX_BITS, MAX_BITS)):
        with pytest.raises(rs.LimitError, match=f"{limit:,}"):
            rs.simplify(value, vars={"x": x})


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        ("(i//4096 - 1)//3", {"i": 2**40}),
        ("(i%21 - j)%7", {"i": 2**33, "j": 5}),
        ("where(i == j, 1, 2)*1", {"i": 2**32, "j": 4}),
        ("i%4096//2 + j*0", {"i": 2**40, "j": 4}),
    ],
)
def test_a_wide_variable_does_not_excuse_a_wide_intermediate(text, ranges):
    pending, point = [rs.simplify(text, vars=ranges)], {"i": ranges["i"] - 1, "j": 0}
    for part in pending:
        pending += part.args
        assert not part.args or -(2**31) <= part.evaluate(point) < 2**31


def test_equal_branches_do_not_join_their_condition_with_itself():
    i = rs.var("i", 10)
    value = rs.where(i < 6, rs.where(i < 3, i + 1, 5 - i), rs.where(i < 8, i - 7, i - 7))
    fact = rs.where(i < 6, rs.where(i < 3, i >= 1, 1), rs.where(i < 8, i >= 7, i >= 9))
    result, report = simplify_with_report(value, assume=[fact])
    assert sum(report.matches.values()) < 1000
    assert all(result.evaluate({"i": k}) == value.evaluate({"i": k}) for k in (1, 2, 3, 4, 5, 7, 9))
