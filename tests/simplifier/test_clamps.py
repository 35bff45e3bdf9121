"""min and max: what is redundant goes, and every result and step agrees with brute force."""

import random

import pytest
from helpers.brute_force import brute_value
from helpers.simplifying import checked, cost, defined_points
from helpers.sizes import STEP

import restride as rs
from restride.api.explaining import identities

ANY = dict.fromkeys("xyzw", (None, None))


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("min(z, max(y, min(x*2 + 1, z)))", "min(z, max(y, x*2 + 1))"),
        ("max(max(x, y)*4 - 3, x*4)", "max(y*4 - 3, x*4)"),
        ("min(10, max(min(x, 40), 0)//2)", "min(max(x, 0)//2, 10)"),
        ("min(min(x + y, z), x + w)", "min(min(y, w) + x, z)"),
        ("min(max(min(x, 14), -10), max(min(y, 14), -10))", "max(min(min(x, y), 14), -10)"),
        ("min(x + 1, y) - min(x, y - 1)", "1"),
        ("min(x + 2, y) + max(x, y - 2)", "x + y"),
        ("min(x*32 + 32, y) - min(x*32, y)", "max(min(y - x*32, 32), 0)"),
        ("max(x//6 + 5, y//6)", "max(x + 30, y)//6"),
        ("min(x*6 + 2, y)//6", "min(x, y//6)"),
        ("min((x + 3)//4*4, min(x, y))", "min(x, y)"),
        ("max(min(x, 11), 2) == 7", "x == 7"),
        ("min(x, y) < min(x, z)", "y < min(x, z)"),
        ("min(x + 2, y) <= min(x, y) + 2", "1"),
        ("max(x, -x) >= 0", "1"),
        ("max(min(x, y), min(min(x, z), w))", "min(x, max(y, min(z, w)))"),
        ("x < y and x < z", "x < min(y, z)"),
        ("where(x < 5, x, 5)", "min(x, 5)"),
    ],
)
def test_clamps_reach_the_known_form_by_named_steps(text, simple):
    expr, known = rs.parse(text, vars=ANY), rs.parse(simple, vars=ANY)
    why = rs.explain(expr)
    assert cost(why.b) <= cost(known)
    assert rs.equivalent(why.b, known).status == "proved"
    assert {step.rule for step in why.steps} <= {*identities(), "regrouping"}


def draw_clamps(rng, leaves, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(leaves) + rng.choice([0, 0, rng.randrange(-4, 5)])
    a, b, k = draw_clamps(rng, leaves, depth - 1), draw_clamps(rng, leaves, depth - 1), rng.randrange(-3, 6)
    clamp = rng.choice([rs.minimum, rs.maximum])
    forms = [clamp(a, b)] * 5 + [clamp(a, k)] * 2 + [a + b, a - b, a - b, a * k, a // (k or 2)]
    return rng.choice(
        [*forms, rng.choice([a * b, a % (k or 2), rs.where(a < k, a, b), rs.where(a < b + k % 3, a, b)])]
    )


def test_random_clamps_and_their_steps_agree_with_brute_force():
    cases = gains = untraced = 0
    for seed in range(2000 if STEP == 1 else 80):
        rng = random.Random(seed)
        x, y = rs.var("x", rng.randrange(-7, 1), 7), rs.var("y", rng.randrange(-5, 2), 6)
        leaves = [x, y, rs.var("z", y - 1, y + 2)][: rng.choice([1, 2, 2, 2, 3])]
        a, b, c = [draw_clamps(rng, leaves, depth) for depth in (rng.choice([2, 3]), 2, 1)]
        expr = rng.choice([a, a, a, a - b, a < b, rs.eq(b, c), rs.eq(b, 1), rs.where(c < x, a, b)])
        if seed % 8 == 0:
            expr = rng.choice([rs.logical_and, rs.logical_or])(x < b, x <= c)
        facts = [draw_clamps(rng, leaves, 1) >= rng.choice([0, y])] * (seed % 3 == 0)
        result, points = checked(expr, facts), defined_points(expr, facts)
        if result is None or not points:
            continue
        why = rs.explain(expr, assume=facts)
        assert why.b is result
        for step in why.steps:
            for point in points[::3]:
                if all(brute_value(condition, point) for condition in step.under):
                    assert brute_value(step.before, point) == brute_value(step.after, point), (expr, step)
        cases, gains = cases + 1, gains + (cost(result) < cost(expr))
        untraced += any(step.rule == "several rules" for step in why.steps)
    print(f"{cases} cases, {gains} cheaper, {untraced} with an untraced step")
    assert gains >= 0.6 * cases and untraced <= 0.1 * cases


def test_a_divisor_whose_clamps_cancel_is_refused():
    with pytest.raises(rs.UndefinedError):
        rs.simplify(rs.parse("z // (min(x + 1, y) - min(x, y - 1) - 1)", vars=ANY))
