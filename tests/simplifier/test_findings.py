"""Remembering egglog's findings saves trips, and changes nothing else."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.corpus import corpus, parsed_case

import restride as rs
from restride.api.simplifying import simplify_with_report
from restride.simplifier import findings, rulesets, session

SHAPES = (
    "(x - {a}) % {b} + y // {c}",
    "where(x < {a} and y >= {b}, x, {c})",
    "min(x, {a}) + max(y - {b}, -{c})",
    "where(x < {a}, -{b}, {c}) + (y == {a})",
    "x % {a} + y % {b}",
)


@pytest.fixture
def trips(monkeypatch):
    """The requests that reach egglog, starting with nothing remembered."""
    sent, saturate = [], session.Session.saturate

    def count(self, request, **options):
        sent.append(request)
        return saturate(self, request, **options)

    monkeypatch.setattr(session.Session, "saturate", count)
    findings.forget()
    return sent


def questions():
    rng = random.Random(0)
    for _ in range(40):
        a, b, c, low, size = (rng.choice([1, 2, 3, 7, 8, 100, 2**40]) for _ in range(5))
        names = {"x": (rng.choice([0, -low, low]), low + size), "y": rng.choice([size, (-size, None)])}
        yield rs.parse(rng.choice(SHAPES).format(a=a, b=b, c=c), vars=names), ()
    yield from map(parsed_case, corpus("inductor", "tinygrad", "swizzle")[::25])


def observe(question, effort=1):
    expr, facts = question
    steps = []
    return *simplify_with_report(expr, assume=facts, effort=effort, steps=steps), steps


@pytest.mark.parametrize("effort", [1, 0.0004])
def test_results_reports_and_steps_are_the_same_cold_warm_and_off(effort, trips, monkeypatch):
    asked, cold = list(questions()), []
    for question in asked:
        findings.forget()
        cold.append(observe(question, effort))
    before = len(trips)
    warm = [observe(question, effort) for question in asked[::-1]][::-1]
    assert len(trips) - before < before
    monkeypatch.setattr(findings, "_MOST_FIELDS", 0)
    assert cold == warm == [observe(question, effort) for question in asked]
    assert any(report.stop_reason == "budget" for _, report, _ in cold) == (effort < 1)


def test_no_rule_matches_a_row_of_an_earlier_round():
    def count(*rows):
        fields, tags = sum(rows, ()), frozenset(row[0] for row in rows)
        request = session.Request(fields, tags, frozenset({"logic"}), 1, True)
        return engine.saturate(request).matches.get("where-same", 0)

    engine = session.Session()
    assert count(("Where", 0, 1, 2, 2)) == 1
    assert count(("Where", 0, 1, 2, 3)) == 0


def test_other_names_need_no_trip(trips):
    assert str(rs.simplify("(i*8 + j) // 8", vars={"i": 5, "j": 8})) == "i"
    before = len(trips)
    assert str(rs.simplify("(a*8 + b) // 8", vars={"a": 5, "b": 8})) == "a"
    assert len(trips) == before > 0
    findings.forget()
    rs.simplify("(a*8 + b) // 8", vars={"a": 5, "b": 8})
    assert len(trips) == 2 * before


def test_numbers_in_the_same_order_need_no_trip_where_the_rules_only_compare(trips):
    assert str(rs.simplify("i % 8", vars={"i": 5})) == "i"
    assert rs.bounds("i % 80", vars={"i": 50}) == (0, 49)
    before = len(trips)
    assert rs.bounds("i % 900", vars={"i": 700}) == (0, 699)
    assert len(trips) == before
    assert rs.bounds("i // 8", vars={"i": 50}) == (0, 6)
    assert rs.bounds("i // 9", vars={"i": 500}) == (0, 55)


def test_rules_that_calculate_see_the_real_numbers():
    tags = frozenset({"Div", "Mod", "Split", "gap", "range"})
    assert rulesets.find_largest_literal(frozenset({"small"}), tags, 1) is not None
    assert rulesets.find_largest_literal(frozenset({"small", "division"}), tags, 1) is None


def test_every_kind_of_row_says_where_its_numbers_are():
    assert session.NUMBER_FIELDS.keys() == session._LOADS.keys()


def test_a_large_round_is_not_kept(trips):
    wide = sum(rs.var(f"x{k}", 100 + k) // (3 + k) for k in range(40))
    rs.simplify(wide)
    large = [request for request in trips if len(request.fields) > findings._MOST_FIELDS]
    trips.clear()
    rs.simplify(wide)
    assert trips == large != []


def test_the_oldest_findings_are_dropped(trips):
    def saturate(term):
        request = findings.Request(("range", term, 0, 1, 0), frozenset({"range"}), frozenset(), 1, False)
        findings.saturate(request)
        return len(trips)

    most = findings._MOST_REQUESTS
    assert [saturate(term) for term in range(most + 1)][-1] == most + 1
    assert (saturate(most), saturate(0)) == (most + 1, most + 2)


def test_threads_share_findings_while_one_forgets():
    asked = list(questions())[:24]
    expected = [observe(question) for question in asked]

    def ask(place):
        if place % 20 == 19:
            findings.forget()
        return observe(asked[place % len(asked)])

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ask, range(2 * len(asked)))) == expected * 2
