"""Facts, selects, congruences and chains of bit operators: what is reached, and that it is right."""

import functools

import pytest
from helpers.brute_force import first_difference
from helpers.corpus import corpus, parsed_case
from helpers.expressions import COMPARISONS
from helpers.simplifying import checked, described
from helpers.sizes import sampled

import restride as rs
from benchmarks.tools import score
from restride.expr.definedness import definedness
from restride.expr.nodes import const, node
from restride.prover.enumeration import enumerate_points

SIGNED = {"x": (0, 19), "y": (-4, 5), "z": (-2, 3), "p": (1, 5), "s": 4}
A, B, C = rs.var("a", -5, 10), rs.var("b", -2, 4), rs.var("c", 3)


def price(expr):
    return score.cost(str(expr))


@pytest.mark.parametrize("case", corpus("misses"), ids=lambda case: case["id"])
def test_a_known_answer_is_reached_and_proved(case):
    expr, facts = parsed_case(case)
    result = rs.simplify(expr, assume=facts)
    assert score.refutation(case, str(result)) is None
    assert price(result) <= score.cost(case["simple"])
    facts.append(definedness(expr))  # A known answer, like ours, may be defined where the input is not.
    assert rs.equivalent(expr, rs.parse(case["simple"], vars=case["vars"]), assume=facts).status == "proved"


@pytest.mark.parametrize(
    ("text", "goal", "facts"),
    [
        ("(x + y + z) % 4", "z % 4", ["(x + y) % 8 == 0"]),
        ("cdiv(x, p)", "x // p", ["x % p == 0"]),
        ("(x + 1) // 2", "x // 2", ["x & 1 == 0"]),
        ("x % 4 == 1 and x % 2 == 0", "0", []),
        ("x % 6 == 0 or x % 3 == 0", "x % 3 == 0", []),
        ("(5*x + 1) % 8 != 3", "x % 8 != 2", []),
        ("x*p + p <= y*p", "x < y", []),
        ("where(x == 1, y, x*y)", "x*y", []),
        ("where(x < y, 0, x - y)", "max(x - y, 0)", []),
        ("where(x < y, z, p) + where(x >= y, p, z)", "where(x < y, z, p)*2", []),
        ("where(x < y, z % 5, x % 5)", "where(x < y, z, x) % 5", []),
        ("(x % 6*p) % 3", "x*p % 3", []),
        ("x < y or y < x", "x != y", []),
        ("x < y and z < p or x < y and p <= z", "x < y", []),
        ("~x ^ ~y", "x ^ y", []),
        ("x ^ y ^ z ^ x", "y ^ z", []),
        ("(x | y) & z & x", "x & z", []),
        ("(x & y) + (x | y)", "x + y", []),
        ("(y & 5) ^ (y & 3)", "y & 6", []),
        ("(x & ~y) | (~x & y)", "x ^ y", []),
        ("x // 7 + (x % 7 != 0)", "(x + 6) // 7", []),
        ("where(x % 8 == 0, 0, 8 - x % 8)", "-x % 8", []),
        ("where(trem(y, 4) < 0, trem(y, 4) + 4, trem(y, 4))", "y % 4", []),
        ("where(y < 0, 0, min(y, 3))", "max(min(y, 3), 0)", []),
        ("where(x % 4 == 0, x, (x // 4 + 1)*4)", "(x + 3) // 4*4", []),
        ("(x < y) ^ (x <= y)", "x == y", []),
        ("where(x < y, z, where(x == y, z, p))", "where(x <= y, z, p)", []),
        ("where(y < 2, y < 0, 0)", "y < 0", []),
        ("(x < y) + (x == y)", "x <= y", []),
        ("min(x, y) < max(x, y)", "x != y", []),
        ("min(x // p, x)", "x // p", []),
        ("x % y", "x - y", ["y <= x", "x < 2*y"]),
        ("min(x, y)", "x", ["x < z", "z < y"]),
    ],
)
def test_a_goal_is_reached(text, goal, facts):
    expr, *facts = (rs.parse(each, vars=SIGNED) for each in (text, *facts))
    assert price(checked(expr, facts)) <= score.cost(goal) < price(expr)


def linear(rng):
    terms = [rng.choice((1, 1, 1, -1, 2, 3, 4)) * var for var in rng.sample((A, B, C), rng.randint(1, 2))]
    return sum(terms[1:], terms[0]) + rng.choice((0, 0, 1, 2, 3, -1, 7))


def congruence(rng):
    d = rng.choice((2, 3, 4, 5, 6, 8, C + 1))
    other = rng.choice([const(rng.randint(0, 3)), const(0), d - const(1), linear(rng) % d])
    return node(rng.choice(("==", "==", "!=", "<", ">=")), linear(rng) % d, other)


def selects(rng):
    parts = [linear(rng), linear(rng), const(rng.randint(-2, 9))]
    condition = node(rng.choice(COMPARISONS), *rng.sample(parts, 2))
    conditions = [condition, condition, rs.logical_not(condition), congruence(rng), parts[0]]
    for _ in range(3):
        parts.append(rs.where(rng.choice(conditions), *rng.sample(parts, 2)))
    return node(rng.choice(("+", "-", "*", "min", "max", "<", "==")), parts[-1], rng.choice(parts[:-1]))


def bit_chain(rng):
    parts = [A, B, ~A, A & 4, A & 8, A & 3, B & 3, A >> 1, B >> 1, A & B, A | B, A ^ B, const(5), const(-3)]
    op = rng.choice("&|^")
    chain = functools.reduce(functools.partial(node, op), rng.choices(parts, k=rng.randint(2, 4)))
    return rng.choice([chain, chain, rs.eq(chain, rng.choice(parts)), chain - rng.choice(parts)])


def division(rng):
    x, d = linear(rng), rng.choice((2, 3, 4, 6, 8, C + 1, A + B))
    one = node(rng.choice(("//", "%", "cdiv", "trem", "tdiv", "<")), x + linear(rng), d + const(0))
    return rng.choice([one, one, one - x // d])


def connective(rng):
    tests = [congruence(rng), congruence(rng), linear(rng) > A, linear(rng) > A, rs.eq(A, 2 * B)]
    return node(rng.choice(("and", "or")), *rng.sample(tests, 2))


def rounding(rng):
    x, d = linear(rng), const(0) + rng.choice((2, 3, 4, 8, -4, C + 1, B))
    quotient, remainder = (node(op, x, d) for op in rng.choice((("//", "%"), ("tdiv", "trem"))))
    test = node(rng.choice(COMPARISONS), remainder, const(rng.choice((0, 0, 0, 1, 2, -1))))
    branches = rng.choice(
        [
            (quotient, quotient + 1),
            (remainder, remainder + d),
            (const(0), d - remainder),
            (x, quotient * d + d),
        ]
    )
    clamp = node(rng.choice(("min", "max")), linear(rng) * d, x)
    return rng.choice(
        [
            quotient + rng.choice((1, -1)) * test,
            rs.where(test, *rng.sample(branches, 2)),
            node(rng.choice(("min", "<=", "%")), rng.choice((quotient, remainder)), rng.choice((x, d))),
            node("tdiv", clamp, d),
        ]
    )


def order(rng):
    x, y, z = linear(rng), linear(rng), linear(rng)
    first, second = (node(rng.choice(COMPARISONS), x, y + rng.choice((0, 0, 1))) for _ in range(2))
    third, op = node(rng.choice(COMPARISONS), y, z), rng.choice(("min", "max"))
    branches = [node(op, x, z), node(op, y, z), x // 2, y // 2, y, second, third, const(0), const(1)]
    start = rng.randrange(len(branches) - 1)
    return rng.choice(
        [
            node(rng.choice(("+", "-", "*", "^", "==", "<", "min")), first, second),
            rs.where(first, *rng.sample(branches[start : start + 3], 2)),
            rs.where(first, rs.where(third, node(op, x, z), x % y), z),
            node(rng.choice(COMPARISONS), node("min", x, y), node("max", x, y)),
        ]
    )


@pytest.mark.parametrize("make", [congruence, selects, bit_chain, division, connective, rounding, order])
def test_results_and_their_steps_hold_at_every_point(rng, make):
    gains = 0
    for _ in range(sampled(24)):
        expr = make(rng)
        facts = [rs.eq(linear(rng) % rng.choice((2, 4, 6, 8, C + 1)), rng.choice((0, 0, 1)))]
        facts = facts if make is division or rng.random() < 0.3 else []
        if (result := checked(expr, facts)) is not None:
            gains += price(result) < price(expr)
            for step in rs.explain(expr, assume=facts).steps:
                point = first_difference(step.before, step.after, [*facts, *step.under])
                assert point is None, f"{step} of {described(expr, facts)} is false at {point}"
    assert gains > sampled(4)


def test_a_stronger_fact_gives_no_dearer_result(rng):
    names = {"n": (1, None), "m": (0, None), "i": 4}
    for _ in range(sampled(40)):
        k, times, subject = rng.choice((2, 3, 4, 5, 8)), rng.choice((2, 3, 4)), rng.choice(("n", "(n + m)"))
        r = rng.choice((0, 0, rng.randrange(k)))
        weak = f"{subject} % {k} == {r}"
        strong = rng.choice(
            [
                [f"{subject} % {k * times} == {r + k * rng.choice((0, rng.randrange(times)))}"],
                [weak, f"n >= {rng.randint(2, 40)}"],
                [weak, "n < 4096"],
                [weak, f"m % {times} == 0"],
            ]
        )
        form = rng.choice(
            ("cdiv({s}, {k})", "({s} + {c}) // {k}", "({s} + i) % {k}", "cdiv({s}, {k})*{k} + i")
        )
        expr = rs.parse(form.format(s=subject, k=k, c=rng.randrange(2 * k)), vars=names)
        before, after = (
            rs.simplify(expr, assume=[rs.parse(fact, vars=names) for fact in facts])
            for facts in ([weak], strong)
        )
        assert price(after) <= price(before), f"{expr} is {before} with {weak}, and {after} with {strong}"


def test_a_polynomial_repeats_under_a_constant_modulus():
    x, y = (rs.parse(name, vars={name: (None, None)}) for name in "xy")
    assert rs.equivalent(x * x * x % 3, x % 3).status == "proved"
    assert rs.equivalent((x + y) * (x + y) & 1, (x + y) % 2).status == "proved"
    # This is 0 on the first period of x, but not on that of x // 5000.
    assert enumerate_points([x // 5000 * x * x % 3], [x], 10**6).point is not None
