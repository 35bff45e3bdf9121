"""The arithmetic rules as text, and which of them could match in a given round."""

import functools
import re
from typing import NamedTuple

from .. import rules

TOPICS = ("arithmetic", "division", "truncation", "order", "logic", "bits", "spelling")


class Rule(NamedTuple):
    name: str
    ruleset: str
    body: str
    """The query and the actions."""
    needs: frozenset[str]
    makes: frozenset[str]


_BOUNDING = frozenset({"division", "negatives", "offsets", "size-bounds"})
_COLLAPSING = frozenset({"small", "known-quotient"})
_WAIT_FOR_BOUNDS = frozenset({"arithmetic", "truncation", "order", "logic", "bits", "assumptions"})
_RULE = re.compile(r'(?ms)^\(rule (.*?\))\s+:ruleset (\S+) :name "([^"]+)"\)$')
_ACTIONS = re.compile(r"\((?=\((?:union|set|identity|exceeds) )")
_TABLE = re.compile(r"\(([A-Z]\w*|gap|exceeds|identity) ")


def vocabulary() -> str:
    """The declarations of the tables."""
    return rules.source("arithmetic").partition("\n(ruleset")[0]


@functools.cache
def constructors() -> dict[str, int]:
    """The number of operands of each constructor on terms."""
    return {
        name: len(sorts.split()) for name, sorts in re.findall(r"(?m)^  \((\w+)((?: E)+)\)", vocabulary())
    }


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    found = []
    for topic in TOPICS:
        for body, ruleset, name in _RULE.findall(rules.source(topic)):
            query, actions = _ACTIONS.split(body, maxsplit=1)
            needs, makes = (frozenset(_TABLE.findall(part)) for part in (query, actions))
            found.append(Rule(name, ruleset, body, needs, makes))
    return tuple(found)


def phases(
    rulesets: frozenset[str], present: frozenset[str], iterations: int
) -> list[tuple[list[Rule], int]]:
    """The rules to run and how often, given the tables that have rows at the start.

    Where no rewrite waits for a bound, the rewrites run first and the bounds just once, on what they leave.
    """
    candidates = [rule for rule in all_rules() if rule.ruleset in rulesets]
    if iterations == 1 or rulesets & _WAIT_FOR_BOUNDS:
        stages = [(candidates, iterations)]
    else:
        rewrites = [rule for rule in candidates if rule.ruleset not in _BOUNDING]
        last = [rule for rule in candidates if rule.ruleset in _BOUNDING or rule.ruleset in _COLLAPSING]
        stages = [(rewrites, iterations - 1), (last, 1)]
    found = []
    for stage, count in stages:
        able: list[Rule] = []
        for _ in range(count):
            able = [rule for rule in stage if rule.needs <= present]
            present = present.union(*[rule.makes for rule in able])
        found.append((able, count))
    return found


@functools.cache
def rulesets_with_literals() -> frozenset[str]:
    """The others see a constant only through its bounds, which saves loading it."""
    return frozenset(rule.ruleset for rule in all_rules() if "Lit" in rule.needs)
