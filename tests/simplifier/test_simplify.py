"""Random expressions against brute force: values, costs, definedness, widths and bounds."""

import pytest
from helpers.brute_force import all_points, brute_value
from helpers.expressions import (
    ALL_OPERATORS,
    ARITHMETIC,
    BITS,
    CHOICES,
    COMPARISONS,
    ROUNDING,
    random_expr,
    random_variables,
)
from helpers.simplifying import checked, cost, defined_points, described, width
from helpers.sizes import sampled

import restride as rs
from restride.expr.nodes import const, node

KINDS = {
    "floor": ARITHMETIC,
    "rounding": ARITHMETIC + ROUNDING,
    "bits": ("+", "*", "//", "%", *BITS),
    "choices": ("+", "-", "//", *COMPARISONS, *CHOICES, *CHOICES),
    "all": ALL_OPERATORS,
}


def random_facts(rng, variables):
    def fact():
        side = rng.choice([*variables, random_expr(rng, variables, 2, operators=ARITHMETIC)])
        if rng.random() < 0.25:
            return rs.eq(side % rng.randint(2, 4), rng.randint(0, 1))
        return node(rng.choice(COMPARISONS), side, rng.choice([*variables, *map(const, range(5))]))

    return [fact() for _ in range(rng.randint(1, 2))]


def cheaper(expr, facts=(), **options):
    result = checked(expr, facts, **options)
    return result is not None and cost(result) < cost(expr)


@pytest.mark.parametrize("kind", KINDS)
def test_results_are_equal_defined_and_never_dearer(rng, kind):
    exprs = [
        random_expr(rng, random_variables(rng), rng.randint(2, 4), operators=KINDS[kind])
        for _ in range(sampled(70))
    ]
    assert sum(map(cheaper, exprs)) > sampled(35)


def test_results_hold_wherever_the_facts_do(rng):
    helped = 0
    for _ in range(sampled(80)):
        variables = random_variables(rng, 2)
        expr, facts = random_expr(rng, variables), random_facts(rng, variables)
        result, without = checked(expr, facts), checked(expr)
        helped += result is not None and without is not None and cost(result) < cost(without)
    assert helped > sampled(5)


def test_a_guarded_division_stays_guarded(rng):
    for _ in range(sampled(80)):
        variables = [rs.var("a", -3, 4), rs.var("b", rng.randint(-2, 0), 5)]
        top, bottom, other = (random_expr(rng, variables, depth, operators=ARITHMETIC) for depth in (2, 1, 1))
        top = rng.choice([top, top * bottom, top * bottom + other])
        division = node(rng.choice(("//", "%", *ROUNDING)), top, bottom)
        guarded = [
            rs.where(rs.ne(bottom, 0), division, other),
            rs.where(rs.eq(bottom, 0), other, division + other),
            rs.where(bottom > 0, division, 0) + rs.where(bottom < 0, division, 0),
            rs.logical_and(bottom, division),
            rs.logical_or(bottom <= 0, division < other),
            rs.where(bottom >= 0, 1 << bottom, other),
        ]
        checked(rng.choice(guarded) + rng.choice([0, bottom, top]))


def test_a_condition_is_a_fact_only_in_its_branch():
    x = rs.var("x", 32)
    assert cost(checked(rs.where(x < 7, x % 7, 0))) == 2
    checked(rs.where(x < 7, x % 7, 0) + x % 7)
    checked(rs.where(rs.eq(x, 3), x // 3, x // 3 + 1) * (x // 3))


@pytest.mark.parametrize("bits", [32, 64])
def test_intermediates_fit_where_the_inputs_do(rng, bits):
    """Few points with large values, so that the whole domain can be tried."""
    near_the_limit = 0
    for _ in range(sampled(120)):
        scale = 2 ** (bits - 1) // rng.choice((1, 2, 3, 5, 8, 13, 40))
        x, y = rs.var("x", scale - 7, scale), rs.var("y", -scale, 4 - scale)
        k, c = rs.var("k", rng.randint(-1, 0), 3), rng.choice((3, 6, 7, 12))
        parts = [x, y, x + y, x // c, x % c * (scale // c), y // c * c, k * (scale // 3), k]
        expr = random_expr(rng, parts, 2, operators=("+", "+", "-", "-", "*", "//", "%", "cdiv", "min", "<"))
        result, points = checked(expr), defined_points(expr)
        if points and (needed := width(expr, points)) <= bits:
            assert width(result, points) <= bits, f"{described(expr)} became {result}"
            near_the_limit += needed >= bits - 3 and result is not expr
    assert near_the_limit > sampled(15)


@pytest.mark.parametrize("bits", [32, 64])
def test_a_transpose_of_a_huge_matrix_keeps_its_width(rng, bits):
    for _ in range(15):
        columns = rng.choice((3, 12, 768, 1000, 4099))
        rows = 2 ** (bits - 1) // columns // rng.choice((1, 2, 50))
        t = rs.var("t", rows * columns)
        expr = t % columns * rows + t // columns
        result = rs.simplify(expr)
        points = [{"t": value} for value in (0, columns - 1, (rows - 1) * columns, rows * columns - 1)]
        assert [brute_value(result, p) for p in points] == [brute_value(expr, p) for p in points]
        assert width(result, points) <= bits, f"{described(expr)} became {result}"


@pytest.mark.parametrize(
    "text",
    [
        "t % n * m + t // n",
        "t % 768 * m + t // 768",
        "t % 12 * 5 + t // 12",
        "t // n * n + t % n",
        "t // m % 3 * n + t // m // 3 + t % m",
        "(t // 3 + n) // 5",
        "t // n - t % n * m",
        "n * (t // n - m) + m * (n - 1)",
        "cdiv(t, n)",
        "t // n < m - 2",
        "t // 7 < n",
    ],
)
def test_index_bits_holds_for_every_size_at_which_the_input_fits(text):
    expr = rs.parse(text, vars={"n": (1, None), "m": (1, None), "t": "n*m"})
    result = rs.simplify(expr, index_bits=32)
    sizes = (1, 2, 7, 768, 46_340, 2**20, 2**30, 2**31 - 1)
    shapes = [(n, m) for n in sizes for m in sizes if n * m < 2**31]
    points = [{"n": n, "m": m, "t": t} for n, m in shapes for t in (0, n - 1, n * m // 2, n * m - 1)]
    fitting = [point for point in points if width(expr, [point]) <= 32]
    assert len(fitting) > 50
    for point in fitting:
        assert brute_value(result, point) == brute_value(expr, point)
        assert width(result, [point]) <= 32, f"{result} at {point}"


def test_index_bits_still_simplifies():
    names = {"n": (1, None), "m": (1, None), "i": "m", "j": "n"}
    assert str(rs.simplify("(i*n + j) // n + (i*n + j) % n", vars=names, index_bits=32)) in ("i + j", "j + i")


@pytest.mark.parametrize("with_facts", [False, True])
def test_bounds_hold_at_every_point(rng, with_facts):
    reached = 0
    for _ in range(sampled(100)):
        variables = random_variables(rng)
        expr, facts = random_expr(rng, variables), random_facts(rng, variables) if with_facts else []
        if not (points := defined_points(expr, facts)):
            continue
        ends = rs.bounds(expr, assume=facts)
        for sign, end in zip((1, -1), ends, strict=True):
            if end is not None:
                limits = [end if isinstance(end, int) else brute_value(end, point) for point in points]
                assert None not in limits, f"{described(expr, facts)} has the undefined bound {end}"
                slack = min(sign * (brute_value(expr, p) - at) for p, at in zip(points, limits, strict=True))
                assert slack >= 0, f"{described(expr, facts)} leaves {ends}"
                reached += slack == 0
    assert reached > sampled(80)


def test_bounds_of_a_strided_offset_are_exact(rng):
    for _ in range(20):
        expr = sum(var * rng.randint(-9, 9) for var in random_variables(rng, dependent=False))
        values = [brute_value(expr, point) for point in all_points([expr])]
        low, high = rs.bounds(expr)
        assert (low, high) == (min(values), max(values)), described(expr)


def test_bounds_on_unbounded_variables():
    n, x = rs.size("n"), rs.var("x", None, None)
    low, high = rs.bounds(rs.var("i", n) * 768 + rs.var("j", 768))
    assert (low, [brute_value(high, {"n": size}) for size in (1, 10)]) == (0, [767, 7679])
    assert [rs.bounds(expr) for expr in (x, x % 5, rs.maximum(x, 2))] == [(None, None), (0, 4), (2, None)]
    assert rs.bounds(x, assume=[x < 9]) == (None, 8)


@pytest.mark.parametrize(
    "model",
    [
        rs.CostModel(multiply=30),
        rs.CostModel(bit_operation=9, simple=0.5),
        rs.CostModel(by_power_of_two=8, divide_by_constant=1, remainder_beside_quotient=1),
        lambda *exprs: sum(len(str(expr)) for expr in exprs),
    ],
    ids=["dear-multiply", "dear-bits", "cheap-division", "text-length"],
)
def test_results_are_never_dearer_by_a_custom_cost(rng, model):
    exprs = [random_expr(rng, random_variables(rng, 2)) for _ in range(30)]
    results = [(expr, checked(expr, cost=model)) for expr in exprs]
    assert sum(result is not None and model(result) < model(expr) for expr, result in results) > 10


@pytest.mark.parametrize("text", ["x % 7", "x - x // 7 * 7"])
def test_the_cost_model_chooses_the_form(text):
    def shuns_remainders(*exprs):
        return cost(*exprs) + 100 * sum(str(expr).count("%") for expr in exprs)

    expr = rs.parse(text, vars={"x": 100})
    assert str(checked(expr)) == "x % 7"
    assert "%" not in str(checked(expr, cost=shuns_remainders))


@pytest.mark.parametrize(
    "options",
    [{"cost": 3}, {"cost": rs.CostModel}, {"effort": -1}, {"effort": "high"}, {"index_bits": 0}],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(rs.RestrideError, match=next(iter(options))):
        rs.simplify("1", **options)


def test_a_fact_about_a_size_narrows_the_variables_that_it_bounds():
    n = rs.size("n")
    j, k = rs.var("j", n), rs.var("k", -n, 0)
    assert [rs.simplify(j % 8, assume=[n <= most]) for most in (8, 9)] == [j, j % 8]
    assert [rs.simplify(k // 8, assume=[n <= most]) for most in (8, 9)] == [rs.parse("-1"), k // 8]
