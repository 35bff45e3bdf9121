"""Dropping nodes that some cheapest DAG does without, by what *every* term of a class must contain.

Sets of classes are the bits of an int.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .problem import Choice, ExtractionProblem

_MAX_CLASSES = 30_000
"""The sets take memory that is quadratic in the classes."""
_MAX_SIBLINGS = 200
_ROUNDS = 10


class Pruned(NamedTuple):
    problem: ExtractionProblem
    choice: Choice
    """No dearer than the one given, and made of nodes that are left."""
    forced: set[int]
    """Classes that every DAG of the pruned problem holds."""


def prune(problem: ExtractionProblem, choice: Choice, deadline: float) -> Pruned:
    forced = set(problem.roots)
    for _ in range(_ROUNDS):
        choice = {eclass: choice[eclass] for eclass in problem.order(choice, problem.roots)}
        classes = [eclass for eclass, nodes in enumerate(problem.members) if nodes]
        if len(classes) > _MAX_CLASSES:
            break
        bit = {eclass: 1 << place for place, eclass in enumerate(classes)}
        must = _unavoidable(problem, bit, deadline)
        if must is None:
            break
        base = _union(must, problem.roots)
        forced = {eclass for eclass in classes if base & bit[eclass]}
        kept = _survivors(problem, choice, bit, must, deadline)
        if len(kept) == len(problem.live()):
            break
        problem = problem.keeping(sorted(kept)).trim()
    return Pruned(problem, {c: choice[c] for c in problem.order(choice, problem.roots)}, forced)


def _union(sets: dict[int, int], classes: Iterable[int]) -> int:
    union = 0
    for eclass in classes:
        union |= sets[eclass]
    return union


def _unavoidable(problem: ExtractionProblem, bit: dict[int, int], deadline: float) -> dict[int, int] | None:
    """For each class, the classes in all its terms. The sets only shrink, so half-done ones are of no use."""
    must: dict[int, int] = {}
    missing = [len(needs) for needs in problem.needs]
    queue = deque(node for node in problem.live() if not missing[node])
    waiting = set(queue)
    while queue:
        if time.monotonic() > deadline:
            return None
        node = queue.popleft()
        waiting.remove(node)
        eclass = problem.eclass[node]
        old = must.get(eclass, -1)
        must[eclass] = old & (bit[eclass] | _union(must, problem.needs[node]))
        if must[eclass] != old:
            for parent in problem.parents[eclass]:
                missing[parent] -= old == -1
                if not missing[parent] and parent not in waiting:
                    waiting.add(parent)
                    queue.append(parent)
    return must


def _survivors(
    problem: ExtractionProblem, choice: Choice, bit: dict[int, int], must: dict[int, int], deadline: float
) -> list[int]:
    """The nodes to keep. Where a chosen node goes, `choice` gets the one that is as good."""
    cost, ceiling = problem.cost, problem.dag_cost(choice)
    base, least = _union(must, problem.roots), _least_cost(problem, bit)
    by_cost = not problem.has_negative_cost()  # With negative costs, needing more can be a gain.
    kept: list[int] = []
    for eclass, own in bit.items():
        if len(problem.members[eclass]) == 1 or time.monotonic() > deadline:
            kept += problem.members[eclass]
            continue
        below = {node: _union(must, problem.needs[node]) for node in problem.members[eclass]}
        siblings: list[tuple[int, int]] = []
        for node in sorted(below, key=lambda node: (cost[node], below[node].bit_count())):
            if below[node] & own:
                continue
            if by_cost:
                if cost[node] + least((below[node] | base) & ~own) > ceiling:
                    continue
                # A sibling's children already lie below this node, so the swap adds no class and no cycle.
                better = next(
                    (r for r, needs in siblings[:_MAX_SIBLINGS] if needs & below[node] == needs), None
                )
                if better is not None:
                    if choice.get(eclass) == node:
                        choice[eclass] = better
                    continue
            siblings.append((node, _union(bit, problem.needs[node])))
        kept += [node for node, _ in siblings]
    return kept


def _least_cost(problem: ExtractionProblem, bit: dict[int, int]) -> Callable[[int], int]:
    """A function that gives the cost of a set of classes, each at its cheapest node."""
    by_cost: defaultdict[int, int] = defaultdict(int)
    for eclass, own in bit.items():
        by_cost[min([problem.cost[node] for node in problem.members[eclass]])] |= own
    # Many distinct costs are summed faster one binary digit at a time.
    digits = range(max(by_cost).bit_length())
    groups = list(by_cost.items())
    if len(digits) < len(groups):
        groups = [(1 << digit, _union(by_cost, (c for c in by_cost if c >> digit & 1))) for digit in digits]
    return lambda classes: sum([cost * (classes & group).bit_count() for cost, group in groups])
