"""The egglog rules do the reasoning, and what they find is right by the corpus's own scorer."""

import threading

import pytest
from helpers.corpus import corpus, parsed_case
from helpers.simplifying import checked, cost
from helpers.sizes import thinned

import restride as rs
from benchmarks.cases import FAMILIES
from benchmarks.tools import score
from restride.backend import reuse, syntax
from restride.simplifier import arithmetic, findings, rulesets

NAMES = {"n": (1, 9), "i": 6, "j": 8, "k": "n", "x": 64}
GOALS = {
    "(i*8 + j) // 8": "i",
    "(i*8 + j) % 8": "j",
    "(i*n + k) // n": "i",
    "(i*n + n - 1 - k) // n": "i",
    "x // 3 // 5": "x // 15",
    "x % 12 % 3": "x % 3",
    "x // 7 * 7 + x % 7": "x",
    "tdiv(i*8 + j, 8)": "i",
    "min(k, n)": "k",
    "where(j < 8, i, x)": "i",
    "x ^ j ^ j": "x",
    "(i << 3 | j) >> 3": "i",
}


@pytest.fixture
def use_rules(monkeypatch):
    """Replaces the rules for the rest of a test, in a session that no other test sees."""

    def forget():
        findings.forget()
        for cached in (rulesets.need_literals, rulesets.phases, rulesets.find_largest_literal):
            cached.cache_clear()

    def use(find):
        monkeypatch.setattr(rulesets, "find_rules", find)
        monkeypatch.setattr(reuse, "_local", threading.local())
        forget()

    yield use
    forget()


@pytest.mark.parametrize(("text", "goal"), GOALS.items())
def test_a_goal_is_reached_only_with_the_rules(use_rules, text, goal):
    expr, goal = rs.parse(text, vars=NAMES), rs.parse(goal, vars=NAMES)
    assert checked(expr) == goal
    use_rules(lambda names: [])
    assert cost(checked(expr)) > cost(goal)


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("(i*7 + j) // 7", "i"),
        ("(i*n + k + 1) // n", "i"),
        ("x % 12 % 5", "x % 5"),
        ("tdiv(x - 1, 8)", "(x - 1) // 8"),
        ("i*4 | j", "i*4 + j"),
        ("min(k + 2, n)", "k + 2"),
    ],
)
def test_a_false_goal_stays_unproved(text, goal):
    difference = rs.parse(f"({text}) - ({goal})", vars=NAMES)
    assert arithmetic.find_constant(difference) is None
    assert checked(difference) != 0


def test_a_true_goal_is_proved():
    assert arithmetic.find_constant(rs.parse("(i*8 + j) // 8 - i", vars=NAMES)) == 0


@pytest.mark.parametrize(
    "actions", ["(union e (Lit 1)) (union e (Lit 2))", "(union (Lit 1) (Lit 2))", "(union d (Lit 5))"]
)
def test_uniting_two_constants_gives_no_answer(use_rules, actions):
    unsound = syntax.read(f'(rule ((= e (Div x d))) ({actions}) :ruleset division :name "unsound")')
    find = rulesets.find_rules
    use_rules(lambda names: find(names) + [rule for rule in unsound.rules if rule.ruleset in names])
    with pytest.raises(rs.InternalError, match="united two different values"):
        rs.simplify("x // 7", vars=NAMES)
    assert str(rs.simplify("min(k, n)", vars=NAMES)) == "k"  # The next question finds no trace of it.


def answer(case):
    expr, facts = parsed_case(case)
    return str(rs.simplify(expr, assume=facts))


def test_no_trap_is_fallen_into():
    for case in corpus("traps"):
        assert score.refutation(case, answer(case)) is None, case["id"]
        assert "wrong" not in case or score.refutation(case, case["wrong"]), "the scorer would not notice"


def test_the_simple_form_of_every_trap_is_reached_or_beaten():
    def price(text, case):
        return rs.CostModel()(parsed_case({**case, "expr": text})[0])

    cases = [case for case in corpus("traps") if "simple" in case]
    assert cases
    assert [case["id"] for case in cases if price(answer(case), case) > price(case["simple"], case)] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sample_of_the_corpus_is_right_and_as_cheap_as_the_best_peer(family):
    cases = corpus(family)
    cases = thinned(cases[:: len(cases) // 15])
    ours = 0
    for case in cases:
        text = answer(case)
        assert score.refutation(case, text) is None, case["id"]
        assert score.cost(text) <= score.cost(case["expr"]), case["id"]
        ours += score.cost(text)
    assert ours <= sum(map(score.best_peer, cases))
