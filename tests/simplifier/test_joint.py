"""Several expressions simplified together."""

import random

import pytest
from helpers.brute_force import first_difference, variables_of
from helpers.corpus import corpus, parsed_case
from helpers.expressions import random_expr, random_variables
from helpers.simplifying import cost, defined_points, width
from helpers.sizes import sampled, seeded_cases

import restride as rs
from restride.expr.cost import count_operations
from restride.simplifier.selection.grouping import Levels, Reach, regroup

i, j, k = rs.var("i", 90), rs.var("j", 9), rs.var("k", 9)


def checked_together(exprs, facts=(), **options):
    results = rs.simplify(exprs, assume=facts, **options)
    for expr, result in zip(exprs, results, strict=True):
        assert set(variables_of(result)) <= set(variables_of(expr, *facts)), (exprs, results)
        assert first_difference(expr, result, facts) is None, (exprs, results)
    assert_not_dearer(exprs, results, facts, **options)
    return results


def assert_not_dearer(exprs, results, facts=(), **options):
    apart = rs.simplify_many(exprs, assume=facts, **options)
    prices = [options["cost"]] if "cost" in options else [cost, count_operations]
    assert all(price(*results) <= price(*exprs) for price in prices), (exprs, results)
    if all(price(*apart) <= price(*exprs) for price in prices):
        assert all(price(*results) <= price(*apart) for price in prices), (exprs, results)


def test_the_result_is_the_same_kind_of_container():
    ranges = {"x": 8}
    x = rs.var("x", 8)
    assert rs.simplify(["x % 8", 3, x // 8], vars=ranges) == [x, 3, 0]
    assert rs.simplify(("x % 8", "x % 8"), vars=ranges) == (x, x)
    assert rs.simplify({"row": x // 4, "column": "x % 4"}, assume="x < 4") == {"row": 0, "column": x}
    assert (rs.simplify([]), rs.simplify(()), rs.simplify({})) == ([], (), {})


@pytest.mark.parametrize("other", [rs.Layout.row_major((2, 3), bits=8), [i], None, 1.5])
def test_only_expressions_are_simplified_together(other):
    with pytest.raises(rs.ArgumentTypeError, match="only expressions and texts"):
        rs.simplify([i, other])


def test_a_name_has_one_range_in_the_whole_list():
    with pytest.raises(rs.ArgumentError, match="two ranges"):
        rs.simplify([rs.var("x", 4), rs.var("x", 5)])


def test_partial_sums_are_shared():
    results = checked_together([k + i * 77 + j * 5, j * 5 + k * 200 + i * 77, i * 77 + 3 + j * 5])
    assert cost(*results) == cost(i * 77 + j * 5) + 1 + 3 + 1


def test_quotients_and_remainders_are_shared():
    exprs = [i // 7 * 100 + i % 7, (i + 7) // 7 + i % 7 * 5, (i + 14) % 7]
    results = checked_together(exprs)
    assert cost(*results) <= cost(i // 7 * 100 + i % 7, i // 7 + 1 + i % 7 * 5)


def test_one_expression_is_not_assumed_defined_for_another():
    d, n = rs.var("d", 4), rs.size("n", min=0, max=4)
    below_n, row = rs.var("t", n), rs.table("row", 2, values=3)
    checked_together([j // d, rs.maximum(d, 1), j % d, rs.eq(d, 0)])
    checked_together([below_n + 1, rs.maximum(n, 1), n > 0, below_n % 8])
    checked_together([row[d], d // 2, row[d] + d % 2])
    checked_together([rs.where(d > 0, j // d, 0), j // d, rs.where(d > 0, j % d, 7)])
    assert rs.simplify([1 << d - 2, 1 << 1 - d])[0].evaluate({"d": 3}) == 2  # Never both defined.


def test_a_wide_expression_does_not_widen_its_neighbour():
    a, b = rs.var("a", 2**30, 2**30 + 3), rs.var("b", 2**30, 2**30 + 3)
    narrow = (a - b) * 77 + j
    results = rs.simplify([narrow, a * 77 + j, b * 77])
    assert width(results[0], defined_points(narrow)) <= 32


def test_the_cost_in_force_decides():
    t = rs.var("t", 256)
    exprs = [t // 8 % 4 * 8, t // 8 + 0]
    assert "&" not in str(checked_together(exprs, cost=rs.CostModel(bit_operation=10)))
    checked_together(exprs, cost=lambda *each: sum(len(str(expr)) for expr in each))


def test_the_count_leaves_out_only_the_corrections():
    assert count_operations((i - 1) // 7, (i - 1) % 7, rs.cdiv(j, -3), j * 3) == 1 + 6 + 3 + 7 + 2


@pytest.mark.parametrize("seed", range(seeded_cases(60)))
def test_random_lists_agree_with_brute_force(seed):
    rng = random.Random(seed)
    variables = random_variables(rng)
    common = [random_expr(rng, variables, 2) for _ in range(2)]
    exprs = [random_expr(rng, [*variables, *common], 2) for _ in range(rng.randint(2, 4))]
    facts = [random_expr(rng, variables, 1) > 0] if rng.random() < 0.2 else []
    checked_together(
        [expr for expr in exprs if defined_points(expr, facts)],
        facts if defined_points(exprs[0], facts) else (),
    )


@pytest.mark.parametrize("seed", range(seeded_cases(90)))
def test_regrouping_keeps_values_and_definedness(seed):
    rng = random.Random(seed)
    variables = random_variables(rng)
    operators = (
        "+",
        "+",
        "-",
        "*",
        "*",
        "neg",
        "//",
        "<",
        ">=",
        "==",
        "min",
        "^",
        "where",
        "and",
        "and",
        "or",
    )
    exprs = [random_expr(rng, variables, 4, operators=operators) for _ in range(2)]
    levels = {var: rng.randrange(3) for var in variables}
    for expr, result in zip(exprs, regroup(exprs, Levels(levels), rng.choice(list(Reach))), strict=True):
        assert first_difference(expr, result) is None, (expr, result)


@pytest.mark.parametrize(
    "case", random.Random(0).sample(corpus("views"), sampled(9)), ids=lambda case: case["id"]
)
def test_the_four_addresses_of_a_kernel_are_never_dearer(case):
    index, facts = parsed_case(case)
    last = index.variables[-1]
    step = rs.var(last.name, max(last.high.value // 4, 1))
    exprs = [index.subs({last: step * 4 + lane}) for lane in range(4)]
    results = rs.simplify(exprs, assume=facts)
    assert_not_dearer(exprs, results, facts)
    rng = random.Random(0)
    for _ in range(20):
        point = {var.name: rng.randrange(var.high.value) for var in exprs[0].variables}
        assert [each.evaluate(point) for each in results] == [each.evaluate(point) for each in exprs]
