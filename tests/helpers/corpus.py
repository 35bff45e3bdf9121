"""The cases of the corpus, and its scorer."""

import functools
import importlib.util
import json
import sys

import restride as rs
from helpers.files import shared_path

FAMILIES = ("views", "dynamic", "inductor", "tinygrad", "suites", "swizzle")


def corpus(*families):
    """The cases of these families, by default the six that are benchmarks."""
    texts = [shared_path("corpus", f"{name}.jsonl").read_text("utf-8") for name in families or FAMILIES]
    return [json.loads(line) for text in texts for line in text.splitlines() if line.strip()]


def parsed_case(case):
    """A corpus case as (expression, facts)."""
    expr, *facts = (rs.parse(text, vars=case["vars"]) for text in (case["expr"], *case.get("assume", ())))
    return expr, facts


@functools.cache
def scorer():
    """The corpus's own checker and pricer, as a module."""
    spec = importlib.util.spec_from_file_location("score", shared_path("tools", "score.py"))
    module = importlib.util.module_from_spec(spec)
    limit = sys.getrecursionlimit()
    spec.loader.exec_module(module)
    sys.setrecursionlimit(limit)  # It raises the limit, which would hide recursion in restride.
    return module
