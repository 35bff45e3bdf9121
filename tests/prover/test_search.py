"""Each search method on its own, against brute force."""

from collections import Counter

import pytest
from helpers.brute_force import all_points, brute_value
from helpers.expressions import ALL_OPERATORS, random_expr, random_variables
from helpers.sizes import sampled, thinned

import restride as rs
from restride.expr.definedness import definedness
from restride.expr.intervals import intervals
from restride.expr.nodes import node
from restride.expr.operators import OPERATORS
from restride.expr.walk import postorder, variables
from restride.prover import encodings, enumeration
from restride.prover.enumeration import enumerate_points
from restride.prover.magnitudes import find_magnitudes
from restride.prover.periods import cut_to_period
from restride.prover.sampling import sample_points
from restride.prover.smt import solve

WORK = 2_000_000


def random_problem(rng):
    names = random_variables(rng)
    conditions = [rs.eq(random_expr(rng, names), rng.randint(-2, 3)), random_expr(rng, names, 2)]
    return conditions, variables(conditions), all_points([], conditions)


def test_definedness_is_total_and_exact(rng):
    undefined = 0
    for _ in range(sampled(300)):
        expr = random_expr(rng, random_variables(rng, 2))
        flag = definedness(expr)
        for point in all_points([expr]):
            undefined += (is_undefined := brute_value(expr, point) is None)
            assert brute_value(flag, point) == int(not is_undefined), (expr, point)
    assert undefined > sampled(100)


def test_magnitudes_bound_every_subexpression(rng):
    for _ in range(sampled(200)):
        expr = random_expr(rng, random_variables(rng, 2))
        points = all_points([expr])[::3]
        for part, most in find_magnitudes(intervals([expr])).items():
            assert all(abs(brute_value(part, point) or 0) <= most for point in points), part


def test_samples_are_in_the_domain_and_rarely_miss_it(rng):
    missed = 0
    for _ in range(sampled(200)):
        conditions, names, expected = random_problem(rng)
        found = list(sample_points(names, conditions, 20))
        assert all(point in expected for point in found), conditions
        missed += bool(expected and not found)
    assert missed < sampled(10)


@pytest.mark.parametrize(("search", "rounds"), [(enumerate_points, 300), (solve, 60)])
def test_a_complete_search_agrees_with_brute_force(search, rounds, rng):
    outcomes = set()
    for _ in range(rounds):
        conditions, names, expected = random_problem(rng)
        point = search(conditions, names, WORK).point
        assert point in expected if expected else point is None, conditions
        outcomes.add(point is None)
    assert outcomes == {True, False}


def test_enumeration_is_exact_past_int64(rng):
    for _ in range(sampled(100)):
        names = random_variables(rng, 2)
        expr = random_expr(
            rng, [names[0] * (2**63 + 1), names[1]], operators=[op for op in ALL_OPERATORS if op != "<<"]
        )
        points = all_points([expr])
        value = brute_value(expr, rng.choice(points)) if points else None
        conditions = [rs.eq(expr, value or 0)]
        expected = all_points([], conditions)
        point = enumerate_points(conditions, variables(conditions), WORK).point
        assert point in expected if expected else point is None, conditions


def test_enumeration_gives_up_on_a_large_domain_that_does_not_repeat():
    for i in (rs.var("i", 2**40), rs.size("i")):
        assert enumerate_points([rs.eq(i * i % (i + 1), 11)], [i], 200_000) is None


def test_shrinking_and_halving_lose_no_point(rng, monkeypatch):
    monkeypatch.setattr(enumeration, "_FEW_POINTS", 3)
    outcomes = set()
    for _ in range(sampled(250)):
        conditions, names, expected = random_problem(rng)
        point = enumerate_points(conditions, names, 100 * WORK).point
        assert point in expected if expected else point is None, conditions
        outcomes.add(point is None)
    assert outcomes == {True, False}


def test_a_period_keeps_the_rarest_and_the_extreme_values(rng, monkeypatch):
    monkeypatch.setattr(enumeration, "_TINY_SHARE", 2**30)
    shortened = 0
    for _ in range(sampled(250)):
        low = rng.choice((-70, -30, 0, 11))
        x = rng.choice((rs.var("x", low, low + 60), rs.size("x", max=120, multiple_of=2)))
        expr = random_expr(rng, [x, x, rs.var("y", -1, 2)], 3)
        names = variables([expr, x])
        values = Counter(brute_value(expr, point) for point in all_points([expr, x]))
        if defined := [value for value in values if value is not None]:
            rarest = min(defined, key=values.get)
            for condition in (rs.eq(expr, rarest), expr >= max(defined), expr <= min(defined)):
                assert brute_value(condition, enumerate_points([condition], names, WORK).point), condition
            box = {var: (var.low.value + var.multiple_of // 2, var.high.value - 1) for var in names}
            shortened += cut_to_period(x, box, [expr], postorder([expr]), intervals([expr, x])) != box[x]
    assert shortened > sampled(30)


@pytest.mark.parametrize(
    ("condition", "ranges", "point"),
    [
        ("(t + 5) // 7 - (t // 7) != (t % 7 >= 2)", {"t": [None, None]}, None),
        ("(t ^ (t >> 3 & 56)) - t != (t % 512 ^ t % 512 // 64 * 8) - t % 512", {"t": 2**60}, None),
        ("min(t // 3, 70001) != where(t < 210003, t // 3, 70001)", {"t": 2**40}, None),
        ("t // w * w + t % w != t", {"w": [1, 17], "t": 2**40}, None),
        ("t % 6 == 5 and t % 4 == 2", {"n": [1, None], "t": "n * 1000"}, None),
        ("t % 1000 == 999 and t // 1000 == 777777", {"t": 2**40}, {"t": 777777999}),
    ],
)
def test_enumeration_covers_a_huge_domain_that_repeats(condition, ranges, point):
    conditions = [rs.parse(condition, vars=ranges)]
    assert enumerate_points(conditions, variables(conditions), WORK) == (point, "enumeration")


def test_enumeration_does_not_compute_integers_past_the_limit():
    k = rs.var("k", 4)
    assert enumerate_points([rs.eq((1 << k * 500) % 7, 4)], [k], WORK).point == {"k": 1}
    assert enumerate_points([rs.eq((1 << k * 2**40) % 7, 3)], [k], WORK) is None


def test_enumeration_skips_a_variable_that_nothing_reads():
    i, j, n = rs.var("i", 2**40), rs.var("j", 4), rs.size("n", multiple_of=16)
    assert enumerate_points([j > 2], [i, j, n], 1000).point == {"i": 0, "j": 3, "n": 16}


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("kind", [encodings.Integers, encodings.BitVectors])
def test_an_encoding_gives_each_operator_its_value(kind, op):
    import z3

    a, b = rs.var("a", -8, 9), rs.var("b", -4, 5)
    operands = {"neg": [(a,)], "~": [(a,)], "not": [(a,)], "where": [(a, b, a), (a < 0, b, b > 0)]}.get(
        op, [(a, b), (a < 0, b > 0), *((a, rs.parse(text)) for text in ("4", "5", "-4", "-6", "1"))]
    )
    exprs = [node(op, *args) for args in operands]
    encoding = kind(find_magnitudes(intervals([a, b, *exprs])))
    for point in thinned(all_points([a, b])[::4]):
        solver = encoding.solver()
        solver.add(encoding.terms[a] == point["a"], encoding.terms[b] == point["b"])
        assert solver.check() == z3.sat
        model = solver.model()
        for expr in exprs:
            if (expected := brute_value(expr, point)) is not None:
                term = encoding.terms[expr]
                actual = z3.is_true(model.eval(term)) if z3.is_bool(term) else encoding.value(model, expr)
                assert actual == expected, (expr, point)


@pytest.mark.parametrize("op", ["&", "|", "^", "<<", ">>"])
def test_what_is_said_of_unbounded_bit_operators_is_true(op):
    import z3

    a, b = rs.var("a", None, None), rs.var("b", None, None)
    expr = node(op, a, b)
    encoding = encodings.Integers(find_magnitudes(intervals([expr])))
    solver = encoding.solver()
    solver.add(*encoding.lemmas)
    for x in range(-5, 6):
        for y in range(-5, 6):
            if (value := brute_value(expr, {"a": x, "b": y})) is not None:
                pinned = [encoding.terms[part] == v for part, v in ((a, x), (b, y), (expr, value))]
                assert solver.check(*pinned) == z3.sat, (x, y)


@pytest.mark.parametrize(
    "step", [lambda e: e * e, lambda e: (e + 1) * (e - 2), lambda e: e * e >> 0, lambda e: e * e // 1]
)
@pytest.mark.parametrize("x", [rs.var("x", 1000), rs.var("x", -1, 2), rs.var("x", None, None)])
def test_z3_is_not_given_a_product_that_it_would_write_out(step, x, monkeypatch):
    monkeypatch.setattr(encodings.Encoding, "__init__", lambda *_: pytest.fail("Z3 was asked"))
    e = x
    for _ in range(32):
        e = step(e)
    assert solve([rs.ne(e, x)], [x], 10**12) is None


def test_z3_is_not_given_sums_that_it_would_multiply_out(monkeypatch):
    monkeypatch.setattr(encodings.Encoding, "__init__", lambda *_: pytest.fail("Z3 was asked"))
    x, y, n = rs.var("x", 1000), rs.var("y", 1000), rs.size("n")
    e = x
    for _ in range(6):
        e = (e + n) * (e + y)
    assert solve([rs.eq(e, x + y + 2)], [x, y, n], WORK) is None


def test_a_variable_squared_32_times_is_not_called_equal_to_itself():
    e = x = rs.var("x", 1000)
    for _ in range(32):
        e = e * e
    assert rs.equivalent(e, x).status != "proved"
