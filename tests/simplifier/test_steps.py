"""The steps of `explain`: each is true, and together they lead from the input to the result."""

import json
import pickle
import random

import pytest
from helpers.brute_force import all_points, brute_value, variables_of
from helpers.corpus import corpus, parsed_case
from helpers.expressions import random_expr, random_variables
from helpers.sizes import STEP

import restride as rs
from restride.api.explaining import identities
from restride.expr.walk import postorder, substitute

SPLIT = "((s*12+h)*64+d)//768%n*768 + ((s*12+h)*64+d)%768"
RANGES = {"n": (1, None), "s": "n", "h": 12, "d": 64}


def check_steps(why, points):
    for step in why.steps:
        assert step.before is not step.after
        assert step.rule in {*identities(), "regrouping", "several rules"}
        for point in points:
            if all(brute_value(condition, point) for condition in step.under):
                value = brute_value(step.before, point)
                assert value is not None and value == brute_value(step.after, point), (why.a, step, point)


def is_derivation(why):
    """Whether replacing each `before` throughout the term so far, which holds it, gives the result."""
    term = why.a
    for step in why.steps:
        if step.before not in set(postorder([term])):
            return False
        (term,) = substitute([term], {step.before: step.after})
    return term is why.b


def draw_points(rng, expr, facts, count):
    points, variables = [], variables_of(expr, *facts)
    for _ in range(count * 40):
        point = {}
        for var in variables:
            low = -40 if var.low is None else brute_value(var.low, point)
            high = low + 80 if var.high is None else brute_value(var.high, point)
            if low >= high:
                break
            point[var.name] = rng.choice([low, high - 1, *(rng.randrange(low, high) for _ in range(6))])
        else:
            if all(brute_value(fact, point) for fact in facts):
                points.append(point)
        if len(points) == count:
            break
    return points


def test_every_step_of_the_views_cases_is_true():
    rng, cases = random.Random(0), corpus("views")[:: 1 if STEP == 1 else 16]
    steps = derivations = untraced = 0
    for case in cases:
        expr, facts = parsed_case(case)
        why, points = rs.explain(expr, assume=facts), draw_points(rng, expr, facts, 20)
        assert points and why.b is rs.simplify(expr, assume=facts)
        check_steps(why, points)
        steps += len(why.steps)
        derivations += is_derivation(why)
        untraced += any(step.rule == "several rules" for step in why.steps)
    print(f"{len(cases)} cases, {steps} steps, {derivations} derivations, {untraced} with an untraced step")
    assert derivations >= 0.9 * len(cases) and untraced <= 0.05 * len(cases)


def test_no_step_gives_a_value_to_a_branch_that_has_none():
    expr = rs.parse(
        "where(a < 2, trem(b < 4, tdiv(c, 3) and 0), c | a | (c | a))", vars={"a": 4, "b": 1, "c": 1}
    )
    check_steps(rs.explain(expr), [{"a": 2, "b": 0, "c": 0}])


def test_every_step_of_random_expressions_is_true():
    cases = steps = conditional = untraced = 0
    for seed in range(1500 if STEP == 1 else 120):
        rng = random.Random(seed)
        variables = random_variables(rng)
        expr = random_expr(rng, variables)
        if seed % 2:
            expr = rs.where(
                rng.choice(variables) < rng.randrange(-2, 5), expr, random_expr(rng, variables, 2)
            )
        facts = [random_expr(rng, variables, 1) >= rng.randrange(-2, 3)] * (seed % 3 == 0)
        points = [p for p in all_points([expr], facts) if brute_value(expr, p) is not None]
        if points:
            why = rs.explain(expr, assume=facts)
            assert why.b is rs.simplify(expr, assume=facts) and bool(why.steps) == (why.b is not expr)
            check_steps(why, points)
            cases, steps = cases + 1, steps + len(why.steps)
            conditional += sum(bool(step.under) for step in why.steps)
            untraced += any(step.rule == "several rules" for step in why.steps)
    print(f"{cases} cases, {steps} steps, {conditional} in a branch, {untraced} with an untraced step")
    assert conditional > cases / 20 and untraced <= 0.05 * cases


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("x // 3 * 3 + x % 3", ["quotient-and-remainder"]),
        ("x // 3 // 5", ["div-of-div"]),
        ("(x*6 + y) % 3", ["mod-drops-multiple"]),
        ("x % 12 % 4", ["mod-drops-inner-mod"]),
        ("x + y - x", ["regrouping"]),
        ("x + y % 64 - y % 64", ["regrouping"]),
        ("x // 7", []),
    ],
)
def test_only_the_rules_that_did_it_are_named(text, rules):
    why = rs.explain(text, vars={"x": 1000, "y": 50})
    assert [step.rule for step in why.steps] == rules and is_derivation(why)
    assert [rule.name for rule in why.rules] == [rule for rule in rules if rule != "regrouping"]


def test_a_step_inside_a_branch_says_so():
    why = rs.explain("where(x < 8, x % 8, y)", vars={"x": 50, "y": 9})
    assert [str(step) for step in why.steps] == ["mod-picks-low-digit: x % 8  ->  x, where (x < 8)"]
    guarded = rs.explain("where(y > 0, x*y // y, 7)", vars={"x": 50, "y": 9})
    assert guarded.steps[0].under and guarded.steps[0].rule in identities()


def test_the_steps_follow_the_cost():
    options = {"vars": {"x": 1000}, "cost": lambda *roots: sum(str(e).count("%") * 99 + 1 for e in roots)}
    why = rs.explain("x % 7", **options)
    assert why.b is rs.simplify("x % 7", **options) is not rs.simplify("x % 7", vars={"x": 1000})
    assert is_derivation(why)


def test_two_sides_are_brought_together():
    why = rs.explain("(i*8 + j) // 8", "i % 4", vars={"i": 4, "j": 8})
    assert [str(step.after) for step in why.steps] == ["i", "i"]
    searched = rs.explain("x*x*x % 3", "x % 3", vars={"x": 20})
    assert not searched.steps and "a search settled it" in str(searched)


def test_a_layout_has_the_steps_of_its_offset():
    layout = rs.Layout.from_offset((4, 6), lambda r, k: (r * 6 + k) // 6 * 6 + k, bits=8)
    for why in (rs.explain(layout), rs.explain(layout, rs.Layout.row_major((4, 6), bits=8))):
        assert [rule.name for rule in why.rules] == ["div-picks-high-digit"]


def test_an_explanation_is_still_four_fields_and_pickles_with_its_steps():
    why = rs.explain(SPLIT, vars=RANGES)
    assert tuple(why) == (why.a, why.b, why.verdict, why.rules) and is_derivation(why)
    assert pickle.loads(pickle.dumps(why)).steps == why.steps


def dumped(*values):
    egraph = rs.EGraph()
    for value in values:
        egraph.add(value)
    egraph.saturate()
    return json.loads(egraph.to_json())["restride"]


def test_a_dump_has_the_steps_of_each_root():
    expr = rs.parse(SPLIT, vars=RANGES)
    expected = [
        {"before": str(step.before), "after": str(step.after), "rule": step.rule, "under": []}
        for step in rs.explain(expr).steps
    ]
    assert dumped(expr, rs.var("k", 3), expr)["steps"] == [expected, [], expected]


def test_the_steps_in_a_dump_are_bounded():
    x = sum(rs.var(f"{'y' * 900}{k}", 8) % 8 for k in range(40))
    info = dumped(x)
    assert len(json.dumps(info["steps"])) < 60_000
    assert info["steps_left_out"] == [len(rs.explain(x).steps) - len(info["steps"][0])]


def test_a_huge_term_has_one_step():
    why = rs.explain(sum(rs.var(f"v{k}", 8) % 8 for k in range(800)))
    assert [step.rule for step in why.steps] == ["several rules"] and is_derivation(why)
