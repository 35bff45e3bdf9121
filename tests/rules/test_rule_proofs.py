"""Every arithmetic rule is proved from its text. docs/soundness.md says exactly what that shows."""

import collections
import itertools
import math
import operator
import re
from pathlib import Path

import pytest
import z3
from egglog import bindings
from helpers.files import ROOT
from helpers.proofs import quotients
from helpers.proofs.meaning import I64_MAX, I64_MIN, claim, i64_arithmetic_in_actions
from helpers.proofs.reading import bound_variables, calls, read, variables, without_each_guard
from helpers.proofs.solving import NARROW, WIDE, find_match, is_proved, outcome, width
from helpers.proofs.systems import Integers, Vectors
from helpers.sizes import thinned

from restride import rules
from restride.backend import syntax
from restride.simplifier import rulesets

# These speak of layouts and lists, and are compared with brute force in test_graph_layouts.py.
FILES_CHECKED_ELSEWHERE = {"layouts"}
# These speak of tensors. test_program_rules.py evaluates every member of every class with NumPy.
FILES_CHECKED_ELSEWHERE |= {"programs", "views", "tensors", "kernels"}
RULES_CHECKED_ELSEWHERE = {
    "found-equal-index-maps",
    "found-equal-layouts",
    "found-equal-nests",
    "length-of-nil",
    "length-of-cons",
    "rank-of-shape",
    "extent-of-axis",
}
# Guards that only limit when a rule fires. The rule is proved without each of them.
LIMITING_GUARDS = {
    "div-magnitude": ["(< (lo d) 0)"],
    "mod-raises-operand": ["(> d 0)"],
    "mod-lowers-operand": ["(> d 0)"],
    "mod-of-known-quotient": ["(= k (Lit c))"],
    "or-high": ["(>= (lo a) 0)", "(>= (lo b) 0)"],
    "xor-high": ["(>= (lo a) 0)", "(>= (lo b) 0)"],  # Either may go, but not both.
    "digit-as-mask": ["(> c 1)"],
    "round-down-as-mask": ["(> c 1)"],
    "where-same": ["(= e (Where c a b))"],
    **{
        f"where-joins-{name}": ["(!= a b)"]
        for name in ("conditions", "alternatives", "exception", "fallback")
    },
    # These four matter for what the prover does not model: undefined terms, empty axes and growth.
    "term-coordinate-zero": ["(coordinate-free stride)"],
    "interval-coordinate-upper": ["(> most (bigint 0))"],
    "interval-product": ["(<= (max (bits least) (bits most)) (bigint 4096))"],
    "interval-product-lower": ["(<= (bits least) (bigint 4096))"],
}

TOPICS = sorted(path.stem for path in Path(rules.__file__).parent.glob("*.egg"))
PROGRAMS = {topic: read(rules.source(topic)) for topic in TOPICS}
TABLES = {
    name: table
    for topic in TOPICS
    for name, table in PROGRAMS[topic].tables.items()
    if topic not in FILES_CHECKED_ELSEWHERE
}
PROVED = [
    rule
    for topic in TOPICS
    for rule in PROGRAMS[topic].rules
    if topic not in FILES_CHECKED_ELSEWHERE and rule.name not in RULES_CHECKED_ELSEWHERE
]
EDGES = [I64_MIN, -(2**62), -7, -1, 0, 1, 2, 3, 62, 63, 64, 2**62, I64_MAX]


def each(some_rules):
    return pytest.mark.parametrize("rule", [pytest.param(rule, id=rule.name) for rule in some_rules])


def rule_of(query, actions):
    return read(f"(rule ({query}) ({actions}))").rules[0]


# ---- The rules


@each(thinned(PROVED))
def test_rule_is_proved(rule):
    if not is_proved(rule, TABLES):
        values = find_match(rule, TABLES, actions_hold=False)
        pytest.fail(f"{rule.name} is false at {values}" if values else f"{rule.name} has no proof")
    # A proof is empty if the rule cannot match. For a rule that panics, that is just what was to be shown.
    assert (find_match(rule, TABLES, actions_hold=True) is None) == (("panic",) in rule.actions)


@each(thinned([rule for rule in PROVED if any(without_each_guard(rule, TABLES))]))
def test_rule_is_refuted_without_any_one_guard(rule):
    for guard, weakened in without_each_guard(rule, TABLES):
        if guard in LIMITING_GUARDS.get(rule.name, ()):
            assert is_proved(weakened, TABLES), f"{guard} does more than limit the rule"
        else:
            values = find_match(weakened, TABLES, actions_hold=False)
            assert values is not None, f"{guard} seems needless: drop it, or add it to LIMITING_GUARDS"


@each(thinned(rule for rule in PROVED if width(rule) == NARROW))
def test_bit_rule_holds_at_values_wider_than_its_proof(rule, rng):
    matches = 0
    for _ in range(20_000):
        values = wide_values(rng)
        result = outcome(rule, TABLES, values.__getitem__)
        assert result is not False, f"{rule.name} is false at {dict(values)}"
        matches += result is True and max(map(abs, values.values())) >= 2**NARROW
        if matches == 40:
            break
    assert matches >= 10


def wide_values(rng):
    """Values on demand, near powers of two. A bound is that of its variable or, less often, anything."""

    class Values(dict):
        def __missing__(self, name):
            bounded = re.fullmatch(r"\((?:lo|hi) (\w+)\)", name)
            power = 2 ** rng.choice([rng.randrange(64), rng.randrange(64), 62, 63, 100])
            choices = [power, power, power - 1, -power, rng.randrange(power), rng.randrange(2)]
            self[name] = self[bounded[1]] if bounded and rng.random() < 0.9 else rng.choice(choices)
            return self[name]

    return Values()


def log2_may_panic(rule):
    """egglog may evaluate a call before any guard, so its argument must be positive without them."""
    sorts = bound_variables(rule.query, TABLES)
    for call in calls(*rule.query, *rule.actions):
        if call[0] == "log2":
            unknowns = [("Lit", name) for name in sorted(variables(call[1])) if sorts[name] == "i64"]
            bare = rule._replace(
                query=(*unknowns, ("=", "argument", call[1])), actions=((">", "argument", 0),)
            )
            if not is_proved(bare, TABLES):
                return True
    return False


def test_no_rule_can_make_egglog_fail():
    assert [rule.name for rule in PROVED if log2_may_panic(rule)] == []
    assert [rule.name for rule in PROVED if i64_arithmetic_in_actions(rule, TABLES)] == []


def test_merging_two_bounds_keeps_one_of_them():
    merges = {table.merge for table in TABLES.values()}
    assert merges == {None, ("min", "old", "new"), ("max", "old", "new")}


# ---- Nothing is left out


def test_the_engine_loads_exactly_the_rules_that_are_proved():
    arithmetic = set(TOPICS) - {"document", *FILES_CHECKED_ELSEWHERE}
    written = [rule for topic in arithmetic for rule in PROGRAMS[topic].rules]
    names = {rule.ruleset for rule in written}
    loaded = [read(str(rule)).rules[0] for name in names for rule in rulesets.find_rules(frozenset({name}))]
    assert collections.Counter(loaded) == collections.Counter(written)
    assert set(loaded) <= set(PROVED)


@pytest.mark.parametrize("topic", TOPICS)
def test_our_reader_agrees_with_egglogs(topic):
    ours = [read(syntax.write(command)) for command in syntax.load(topic).commands]
    assert tuple(rule for program in ours for rule in program.rules) == PROGRAMS[topic].rules
    assert {name: tuple(table.inputs) for name, table in syntax.load(topic).tables.items()} == {
        name: table.inputs for name, table in PROGRAMS[topic].tables.items()
    }


def test_every_rule_has_its_own_name_and_a_comment():
    names = [rule.name for program in PROGRAMS.values() for rule in program.rules]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []
    for topic, program in PROGRAMS.items():
        commented = [rule.name for rule in syntax.load(topic).rules if rule.comment[:1] not in ("", "-")]
        assert commented == [rule.name for rule in program.rules]


def test_the_lists_of_exceptions_name_only_what_exists():
    assert set(TOPICS) >= FILES_CHECKED_ELSEWHERE
    assert {rule.name for rule in PROGRAMS["document"].rules} >= RULES_CHECKED_ELSEWHERE
    guards = {(rule.name, guard) for rule in PROVED for guard, _ in without_each_guard(rule, TABLES)}
    assert {(name, guard) for name, listed in LIMITING_GUARDS.items() for guard in listed} <= guards


def test_the_manual_names_the_rules_that_are_proved_on_narrow_vectors():
    page = (ROOT / "docs" / "soundness.md").read_text("utf-8")
    assert f"| {WIDE} bits |" in page
    (row,) = [line for line in page.splitlines() if f"| {NARROW} bits |" in line]
    listed = re.findall(r"`([a-z]+(?:-[a-z]+)+)`", row)
    assert sorted(listed) == sorted(rule.name for rule in PROVED if width(rule) == NARROW)


# ---- The prover


@pytest.mark.parametrize(
    ("query", "actions"),
    [
        ("(= e (Div (Div x a) b))", "(union e (Div x (Mul a b)))"),
        ("(= e (TDiv (Split h d l) d))", "(union e (Mad h (Lit 1) (TDiv l d)))"),
        ("(= e (Product x d))", "(identity (Mod e d) (Mod e d))"),
        ("(= e (Sub x k))", "(identity (Shr x k) (Shr x k))"),
        ("(= e (Mod x d)) (>= (lo d) 0)", "(exceeds d e 2)"),
        ("(= e (Div x (Lit 2))) (= v (/ (lo x) 2))", "(set (lo e) v)"),
        ("(= e (Shl x (Lit k))) (= p (<< 1 k))", "(union e (Mul x (Lit p)))"),
        ("(= e (Or a b)) (= v (max (hi a) (hi b)))", "(set (hi e) v)"),
        ("(= e (And x (Lit c))) (> c 0) (= b (+ c 1))", "(union e (Mod x (Lit b)))"),
    ],
)
def test_a_false_rule_is_refuted_and_not_proved(query, actions):
    rule = rule_of(query, actions)
    assert find_match(rule, TABLES, actions_hold=False)
    assert not is_proved(rule, TABLES)


def test_a_rule_that_is_false_only_for_huge_values_is_not_proved():
    assert not is_proved(rule_of("(= e (Min x (Lit 4611686018427387904)))", "(union e x)"), TABLES)


def test_a_rule_that_cannot_match_is_noticed():
    assert not find_match(
        rule_of("(> (lo x) 0) (< (hi x) 0)", "(union x (Lit 7))"), TABLES, actions_hold=True
    )


def test_what_could_make_egglog_fail_is_noticed():
    assert log2_may_panic(rule_of("(= a (hi x)) (> a 0) (= v (log2 a))", "(set (hi x) a)"))
    assert i64_arithmetic_in_actions(rule_of("(= a (hi x))", "(set (hi x) (+ a 1))"), TABLES) == ["(+ a 1)"]


@pytest.mark.parametrize("source", ["(birewrite (Sub a a) a)", "(rule ((= e (Term k))) ((union e (Lit k))))"])
def test_what_has_no_meaning_is_refused(source):
    with pytest.raises(NotImplementedError):
        is_proved(read(source).rules[0], TABLES)


def test_the_lemmas_hold():
    t, d, factor = z3.Ints("t d factor")
    for lemma in (quotients.about_multiple(t, d), quotients.scaled(t == d, factor)):
        assert z3.SimpleSolver().check(z3.Not(lemma)) == z3.unsat


@pytest.mark.parametrize(
    "call", [f"({op} a b)" for op in [*"+-*/%&|^", "<<", "min", "max"]] + ["(log2 (max a 1))"]
)
def test_primitives_mean_what_they_do_in_egglog(call):
    pairs = list(itertools.product(EDGES, EDGES))
    egraph = bindings.EGraph()
    program = f"""(relation operands (i64 i64)) (relation edge (i64))
        (function result (i64 i64) i64 :no-merge)
        {" ".join(f"(edge {value})" for value in EDGES)} (rule ((edge a) (edge b)) ((operands a b)))
        (rule ((operands a b) (= v {call})) ((set (result a b) v))) (run 2) (print-function result 1000)"""
    printed = str(egraph.run_program(*egraph.parse_program(program))[-1])
    found = {
        (int(a), int(b)): int(v) for a, b, v in re.findall(r"\(result (\S+) (\S+)\) -> (-?\d+)", printed)
    }
    for a, b in pairs:
        # Where egglog skips the match, so must the prover's model of it.
        rule = rule_of(f"(Lit a) (Lit b) (= v {call})", "(union (Lit v) (Lit found))")
        values = {"a": a, "b": b, "found": found.get((a, b), 0)}
        assert outcome(rule, TABLES, values.get) is ((a, b) in found or None), values


MEANINGS = {
    "Div": operator.floordiv,
    "Mod": operator.mod,
    "TDiv": lambda a, b: math.trunc(a / b),
    "TRem": lambda a, b: int(math.fmod(a, b)),
    "Shl": operator.lshift,
    "Shr": operator.rshift,
}


@pytest.mark.parametrize("head", MEANINGS)
@pytest.mark.parametrize("system", [Integers, lambda: Vectors(4)], ids=["integers", "vectors"])
def test_an_encoding_admits_the_true_result_and_no_other(head, system):
    for a, b in itertools.product([-8, 0, 7], [0, 2] if head.startswith("Sh") else [-8, -1, 3]):
        numbers = system()
        query = f"(= e ({head} (Lit a) (Lit b))) (= {a} a) (= {b} b)"
        stated = claim(rule_of(query, f"(union e (Lit {MEANINGS[head](a, b)}))"), TABLES, numbers)
        solver = z3.SimpleSolver(ctx=numbers.context)
        solver.add(*numbers.definitions, *numbers.tables, *stated.hypotheses)
        assert (solver.check(), solver.check(z3.Not(numbers.all(stated.goals)))) == (z3.sat, z3.unsat)
