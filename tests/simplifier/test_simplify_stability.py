"""The same input gives the same text, and that text is as cheap as it gets."""

import json

from helpers.corpus import corpus, parsed_case
from helpers.simplifying import cost, run_python
from helpers.sizes import thinned
from helpers.stability import CASES, text_of

import restride as rs


def test_neither_the_hash_seed_nor_what_ran_before_matters():
    code = """
import json, random, sys
from helpers.stability import text_of
order = random.Random(sys.argv[1]).sample(range(32), 32)
print(json.dumps([text for _, text in sorted((seed, text_of(seed)) for seed in order)]))
"""
    here = [text_of(seed) for seed in range(32)]
    for seed in thinned(("1", "2")):
        assert json.loads(run_python(code, seed, PYTHONHASHSEED=seed)) == here


def test_the_order_of_declarations_does_not_matter(rng):
    for text, names in CASES:
        orders = [dict(rng.sample(list(names.items()), len(names))) for _ in range(4)]
        assert len({str(rs.simplify(text, vars=order)) for order in orders}) == 1


def sample():
    return thinned(corpus("views", "dynamic", "inductor", "tinygrad")[::20])


def test_the_order_of_declarations_does_not_matter_in_the_corpus():
    for case in sample()[::2]:
        orders = (case["vars"], dict(reversed(case["vars"].items())))
        texts = {str(rs.simplify(case["expr"], vars=order, assume=case.get("assume"))) for order in orders}
        assert len(texts) == 1, case["id"]


def costs_once_and_twice(cases, effort):
    for case in cases:
        expr, facts = parsed_case(case)
        once = rs.simplify(expr, assume=facts, effort=effort)
        yield case["id"], cost(once), cost(rs.simplify(once, assume=facts, effort=effort))


def test_simplifying_again_gains_next_to_nothing():
    _, once, twice = zip(*costs_once_and_twice(sample(), effort=1), strict=True)
    assert sum(twice) >= 0.998 * sum(once)


def test_above_the_default_effort_simplifying_again_finds_nothing_cheaper():
    cheaper = [row for row in costs_once_and_twice(sample(), effort=2) if row[2] < row[1]]
    assert cheaper == []
