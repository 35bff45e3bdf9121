"""Simplifying and proving with lookups, against every content of tiny tables."""

import contextlib
import random

import numpy as np
import pytest
from helpers.brute_force import all_points, brute_value
from helpers.expressions import ALL_OPERATORS, random_expr
from helpers.sizes import seeded_cases

import restride as rs
from restride.expr.nodes import node
from restride.expr.walk import substitute, variables
from restride.prover.enumeration import enumerate_points
from restride.prover.sampling import sample_points
from restride.prover.smt import solve
from restride.simplifier.deciding import decide

PAGES = rs.table("pages", 64, values=1000, injective=True)
ANY = rs.table("any", 64, values=1000)
ORDER = rs.table("order", [0, 2, 1, 3, 9, 7])
NAMES = {"pages": PAGES, "any": ANY, "order": ORDER, "t": 1024, "u": 1024, "i": 64, "j": 64, "k": (-8, 100)}
OPERATORS = [op for op in ALL_OPERATORS if op != "<<"] + ["where", "=="] * 3


def random_case(rng):
    """Two expressions and some facts, over tables so small that every content can be listed."""
    n = rs.size("n", min=rng.randrange(2), max=3)
    kinds = [
        lambda name: rs.table(name, rng.randint(1, 3), values=3, injective=rng.random() < 0.5),
        lambda name: rs.table(name, 2, values=(-1, 2)),
        lambda name: rs.table(name, n, values=2, injective=rng.random() < 0.5),
        lambda name: rs.table(name, 2, values=rng.choice([n, (n, 3)]), injective=rng.random() < 0.5),
        lambda name: rs.table(name, [rng.randint(-2, 5) for _ in range(rng.randint(1, 5))]),
        lambda name: rs.table(name, rng.sample(range(5), 4)),
    ]
    a, b = rng.choice(kinds)("a"), rng.choice(kinds[-2:] + kinds[1:2])("b")
    i = rs.var("i", *rng.choice([(0, 2), (0, 3), (-1, 4), (0, a.length)]))
    j = rs.var("j", rng.choice([2, 2, 3, a[i] + 2]))
    leaves = [i, j]
    for _ in range(4):
        table = rng.choice([a, a, b])
        index = rng.choice([i, j, 0, rng.choice(leaves), random_expr(rng, leaves, 1, operators=OPERATORS)])
        inside = rs.logical_and(index >= 0, index < table.length) if isinstance(index, rs.Expr) else 1
        forms = [table[index], table[index % table.length], rs.where(inside, table[index], 1)]
        leaves.append(rng.choice(forms))
    leaves += leaves[2:]
    first, second = (random_expr(rng, leaves, rng.randint(1, 3), operators=OPERATORS) for _ in range(2))
    comparison = node(rng.choice(["==", "!=", "<", ">="]), rng.choice(leaves), rng.choice(leaves))
    return first, second, [comparison] * (rng.random() < 0.3)


def is_part_of(witness, point):
    return all(
        all(0 <= k < len(point[name]) and point[name][k] == entry for k, entry in value.items())
        if isinstance(value, dict)
        else point[name] == value
        for name, value in witness.items()
    )


def cases(seed, count):
    for number in range(seeded_cases(count)):
        yield random_case(random.Random(f"{seed} {number}"))


def test_simplifying_keeps_every_value():
    changed = 0
    for expr, _, facts in cases("simplify", 90):
        values = [(point, brute_value(expr, point)) for point in all_points([expr], facts)]
        values = [(point, value) for point, value in values if value is not None]
        try:
            result, (low, high) = rs.simplify(expr, assume=facts), rs.bounds(expr, assume=facts)
        except (rs.UndefinedError, rs.ContradictionError):
            assert not values, (expr, facts)
            continue
        changed += result is not expr
        for point, value in values:
            assert brute_value(result, point) == value, (expr, facts, result, point)
            ends = [brute_value(end, point) if isinstance(end, rs.Expr) else end for end in (low, high)]
            assert (ends[0] is None or ends[0] <= value) and (ends[1] is None or value <= ends[1])
    assert changed > 8


def test_equivalence_agrees_with_every_content():
    statuses = set()
    for first, second, facts in cases("equivalent", 60):
        with contextlib.suppress(rs.UndefinedError, rs.ContradictionError):
            second = rs.simplify(first, assume=facts) if first.fingerprint % 2 else second
        points = all_points([first, second], facts)
        try:
            verdict = rs.equivalent(first, second, assume=facts)
        except rs.ContradictionError:
            assert not points
            continue
        statuses.add(verdict.status)
        differing = [point for point in points if brute_value(first, point) != brute_value(second, point)]
        assert verdict.status == ("refuted" if differing else "proved"), (first, second, facts)
        if differing:
            assert any(is_part_of(verdict.witness, point) for point in differing), (first, second, facts)
            assert value_at(first, verdict.witness) != value_at(second, verdict.witness)
    assert statuses == {"proved", "refuted"}


def value_at(expr, point):
    with contextlib.suppress(rs.UndefinedError):
        return expr.evaluate(point)


@pytest.mark.parametrize("search", [enumerate_points, solve])
def test_each_search_finds_a_point_exactly_if_there_is_one(search):
    outcomes = set()
    for first, second, facts in cases(search.__name__, 45):
        points = all_points([first, second], facts)
        conditions = [*facts, first > second]
        finding = search(conditions, variables(conditions), 4_000_000)
        passing = [point for point in points if brute_value(first > second, point)]
        outcomes.add(bool(passing))
        assert (finding.point is None) == (not passing), conditions
        assert not passing or any(is_part_of(finding.point, point) for point in passing), conditions
    assert outcomes == {True, False}


def test_samples_are_parts_of_legal_contents():
    count = 0
    for first, second, facts in cases("sampling", 60):
        points = all_points([first, second], facts)
        for sample in sample_points(variables([first, second, *facts]), facts, 4, [first, second]):
            value_at(first, sample)
            count += 1
            assert any(is_part_of(sample, point) for point in points), (first, facts, sample)
    assert count > 20


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(pages[t//16]*16 + t%16) // 16", "pages[t // 16]"),
        ("(pages[t//16]*16 + t%16) % 16", "t % 16"),
        ("any[(i*16 + t%16) // 16] - any[i]", "0"),
        ("any[any[i % 64] % 64 + 0] % 1000", "any[any[i] % 64]"),
        ("pages[i] == pages[j]", "i == j"),
        ("pages[i] != pages[3]", "i != 3"),
        ("any[i] == any[j]", "any[i] == any[j]"),
        ("any[i] == pages[j]", "any[i] == pages[j]"),
        ("where(i == j, any[i] - any[j], 0)", "0"),
        ("order[i // 64 + 4]", "9"),
        ("order[i % 4] // 4", "0"),
        ("order[i % 6] == 9", "i % 6 == 4"),
        ("where(k >= 0 and k < 64, any[k % 64], 0)", "where(k >= 0 and k < 64, any[k % 64], 0)"),
        ("where(k >= 0 and k < 64, any[k] // 1000 + any[k], 0)", "where(k >= 0 and k < 64, any[k], 0)"),
    ],
)
def test_what_simplifies(text, expected):
    result, wanted = rs.simplify(text, vars=NAMES), rs.parse(expected, vars=NAMES)
    assert result.fingerprint == wanted.fingerprint, result


def test_symbolic_values_bound_a_lookup():
    n, d = rs.size("n"), rs.size("d")
    rows, i, k = rs.table("rows", n, values=d), rs.var("i", n), rs.var("k", n)
    assert rs.simplify((k * d + rows[i]) // d) is k
    assert rs.bounds(rows[i]) == (0, d - 1)


def test_a_lookup_that_is_never_in_range_is_refused():
    for text in ("order[i + 6]", "pages[-1 - i]", "order[i // 64 + 6]"):
        with pytest.raises(rs.UndefinedError, match="outside a table"):
            rs.simplify(text, vars=NAMES)


def test_explain_names_the_rule_and_replays():
    term = start = rs.parse(
        "(pages[(i*2) // 2] == pages[j]) + order[i // 64 + 1] + any[i] // 1000", vars=NAMES
    )
    steps = rs.explain(start).steps
    for step in steps:
        (term,) = substitute([term], {step.before: step.after})
    assert term is rs.simplify(start)
    assert "equal-entries-of-injective-table" in [step.rule for step in steps]


@pytest.mark.parametrize("injective", [True, False])
def test_a_paged_cache_is_injective_exactly_when_its_table_is(injective):
    n, d = rs.size("n"), rs.size("d")
    pages = rs.table("pages", n, values=rs.size("blocks"), injective=injective)
    t, u, k, m = rs.var("t", n * 16), rs.var("u", n * 16), rs.var("k", d), rs.var("m", d)
    address = (pages[t // 16] * 16 + t % 16) * d + k
    collides = rs.eq(address, address.subs({t: u, k: m}))
    verdict = rs.equivalent(collides, rs.logical_and(rs.eq(t, u), rs.eq(k, m)))
    assert verdict.status == ("proved" if injective else "refuted")
    assert injective or collides.evaluate(verdict.witness)


def test_an_injective_table_needs_a_value_for_each_entry():
    n = rs.size("n")
    table = rs.table("table", n, values=5, injective=True)
    assert decide(n + table[0] * 0 <= 5).status == "proved"
    assert decide(n + table[0] * 0 <= 4).witness["n"] == 5
    three = rs.table("three", 3, values=3, injective=True)
    assert rs.equivalent(three[0] + three[1] + three[2], 3)
    with pytest.raises(rs.ContradictionError):
        rs.equivalent(table[0], 7, assume=[n > 5])


def test_lookups_stand_in_bounds_and_facts():
    starts, row = rs.table("starts", 9, values=100), rs.var("row", 8)
    k = rs.var("k", starts[row], starts[row + 1])
    assert rs.equivalent(k < starts[row + 1], 1)
    assert rs.simplify(starts[row] % 8, assume=["starts[row] < 8"]) is starts[row]
    witness = rs.equivalent(k, starts[row]).witness
    assert starts[row].evaluate(witness) < witness["k"] < starts[row + 1].evaluate(witness)


def test_a_failed_assertion_prints_the_entries():
    i = rs.var("i", 63)
    with pytest.raises(AssertionError, match=r"i = 0, pages\[0\] = [01], pages\[1\] = [01]"):
        rs.testing.assert_equivalent(PAGES[i], PAGES[i + 1])


def test_a_long_known_table_is_enumerated():
    entries = np.arange(1 << 17) ^ 5
    i = rs.var("i", len(entries))
    assert rs.equivalent(rs.table("long", entries)[i], i ^ 5)
    entries[99_999] = 0
    assert rs.equivalent(rs.table("long", entries)[i], i ^ 5).witness == {"i": 99_999}


def test_entries_count_toward_the_width():
    wide, i = rs.table("wide", 8, values=1 << 31), rs.var("i", 8)
    assert rs.fits(wide[i]) and rs.fits("wide[i] - 1", vars=[wide, i])
    assert rs.fits(wide[i] + 1).witness == {"i": 0, "wide": {0: (1 << 31) - 1}}
