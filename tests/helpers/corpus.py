"""The cases of the corpus."""

import pytest

import restride as rs
from benchmarks.cases import FAMILIES, OUTSIDE, read_family
from helpers.files import SHARED


def corpus(*families):
    """The cases of these families. By default those of the benchmarks, with the outside one if it is here."""
    # That one comes last, so every nth case of the others is the same with and without it.
    names = families or sorted(FAMILIES, key=lambda name: name == OUTSIDE)
    cases = [case for name in names for case in read_family(name, SHARED)]
    if names == (OUTSIDE,) and not cases:
        pytest.skip(f"needs ../shared/corpus/{OUTSIDE}.jsonl, which is not part of the repository")
    return cases


def parsed_case(case):
    """A corpus case as (expression, facts)."""
    expr, *facts = (rs.parse(text, vars=case["vars"]) for text in (case["expr"], *case.get("assume", ())))
    return expr, facts
