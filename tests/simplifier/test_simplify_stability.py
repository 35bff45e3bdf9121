"""The same input gives the same text, and that text is as cheap as it gets."""

import json
import random

from helpers.simplifying import cost, run_python, transposes
from helpers.support import corpus, parsed_case, random_expr, random_variables

import restride as rs

CASES = [
    (
        "(i*n + j) // n * m + (i*n + j) % n + k*i + j*k",
        {"n": (1, None), "m": (1, None), "i": "m", "j": "n", "k": 9},
    ),
    ("a*6 + b*6 + c*6 + (a + b + c) // 3 + (c + b + a) % 3", {"a": 8, "b": 8, "c": 8}),
    ("min(a, b, c) + max(c, b) - where(a < b and b < c, a*c, b*c)", {"a": 8, "b": 8, "c": 8}),
    ("(a ^ b ^ c) & 7 | (b ^ a) & 56", {"a": 64, "b": 64, "c": 64}),
    (
        "(x*p*q + y*q + z) // q % p + x*q*p + z*p",
        {"p": (1, None), "q": (1, None), "x": 5, "y": "p", "z": "q"},
    ),
]


def text_of(seed):
    rng = random.Random(seed)
    try:
        if seed < len(CASES):
            return str(rs.simplify(CASES[seed][0], vars=CASES[seed][1]))
        if seed % 10 == 0:  # Even the point at which a budget runs out is the same.
            return str(rs.simplify(transposes(seed // 10 + 2), effort=0.004))
        return str(rs.simplify(random_expr(rng, random_variables(rng, 4), 4)))
    except (rs.UndefinedError, rs.ContradictionError) as error:
        return str(error)


def test_neither_the_hash_seed_nor_what_ran_before_matters():
    code = """
import json, random, sys
from test_simplify_stability import text_of
order = random.Random(sys.argv[1]).sample(range(32), 32)
print(json.dumps([text for _, text in sorted((seed, text_of(seed)) for seed in order)]))
"""
    here = [text_of(seed) for seed in range(32)]
    for seed in ("1", "2"):
        assert json.loads(run_python(code, seed, PYTHONHASHSEED=seed)) == here


def test_the_order_of_declarations_does_not_matter(rng):
    for text, names in CASES:
        orders = [dict(rng.sample(list(names.items()), len(names))) for _ in range(4)]
        assert len({str(rs.simplify(text, vars=order)) for order in orders}) == 1


def sample():
    return corpus("views", "dynamic", "inductor", "tinygrad")[::20]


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
