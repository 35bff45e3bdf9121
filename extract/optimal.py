"""The cheapest DAG, as an integer program."""

import math
import time
from collections import defaultdict
from fractions import Fraction

from .greedy import greedy_dag
from .problem import Choice, ExtractionProblem
from .pruning import prune
from .solver import IntegerProgram

_COST_RANGE = 1 << 30
"""The largest cost that the solver is given. It takes much larger ones for infinite."""
_RESOLUTION = 1e-4
"""A smaller cost than this may vanish in the solver's tolerances, and then its proof does not count."""


def optimal_dag(problem: ExtractionProblem, seconds: float) -> tuple[Choice, int]:
    """A choice no dearer than the greedy one, and a lower bound, which equals its cost if it is proved."""
    deadline = time.monotonic() + seconds
    choice, forced = greedy_dag(problem), set(problem.roots)
    if problem.has_alternatives():
        problem, choice, forced = prune(problem, choice, deadline)
    cost = problem.dag_cost(choice)
    if not problem.has_alternatives():
        return choice, cost
    floor = problem._replace(roots=sorted(forced)).floor()
    if floor == cost or time.monotonic() > deadline:
        return choice, floor

    # What a forced class costs at the least is paid anyway, and might drown the differences that matter.
    paid = {eclass: min(problem.cost[node] for node in problem.members[eclass]) for eclass in forced}
    prices = {node: problem.cost[node] - paid.get(problem.eclass[node], 0) for node in problem.live()}
    sizes = [abs(price) for price in prices.values() if price]
    grain = math.gcd(*sizes)
    unit = grain if max(sizes) <= grain * _COST_RANGE else max(min(sizes), max(sizes) // _COST_RANGE)

    program = IntegerProgram()
    taken = {
        node: program.variable(choice.get(problem.eclass[node]) == node, cost=price / unit)
        for node, price in prices.items()
    }
    _require_a_term(program, problem, taken, choice, forced)
    _forbid_cycles(program, problem, taken, choice)
    solution = program.solve(deadline)

    found = {problem.eclass[node]: node for node, column in taken.items() if column in solution.ones}
    is_valid = problem.is_term(found)  # The solver works within tolerances, so its answer is checked.
    if is_valid and problem.dag_cost(found) < cost:
        choice, cost = found, problem.dag_cost(found)
    if is_valid and solution.is_optimal and min(sizes) / unit > _RESOLUTION:
        return choice, cost
    if math.isfinite(solution.bound):
        safe = Fraction(solution.bound - 1e-6 * (1 + abs(solution.bound))) * unit
        floor = max(floor, sum(paid.values()) + math.ceil(safe / grain) * grain)
    return choice, min(floor, cost)


def _require_a_term(
    program: IntegerProgram,
    problem: ExtractionProblem,
    taken: dict[int, int],
    choice: Choice,
    forced: set[int],
) -> None:
    """A used class has one node, whose children are used."""
    classes = [eclass for eclass, nodes in enumerate(problem.members) if nodes]
    used = {eclass: program.variable(eclass in choice, low=eclass in forced) for eclass in classes}
    is_tempting = problem.has_negative_cost()
    for eclass in classes:
        program.require({used[eclass]: -1} | {taken[node]: 1 for node in problem.members[eclass]}, 0, 0)
        for child, nodes in _users(problem, eclass).items():
            if child not in forced:
                program.require({used[child]: 1} | {taken[node]: -1 for node in nodes}, 0)
    # A negative cost must not be collected from a class that nothing refers to.
    for eclass in sorted(set(classes) - set(problem.roots)) if is_tempting else ():
        program.require({used[eclass]: -1} | {taken[node]: 1 for node in problem.parents[eclass]}, 0)


def _forbid_cycles(
    program: IntegerProgram, problem: ExtractionProblem, taken: dict[int, int], choice: Choice
) -> None:
    """Within each strongly connected component, a class has a higher level than its chosen children."""
    place = {eclass: number for number, eclass in enumerate(problem.order(choice, problem.roots))}
    for component in sorted(each for each in problem.components() if len(each) > 1):
        size = len(component)
        ranked = sorted(component, key=lambda eclass: place.get(eclass, -1))
        level = {c: program.variable(rank, high=size - 1, whole=False) for rank, c in enumerate(ranked)}
        users = {eclass: _users(problem, eclass) for eclass in component}
        for eclass in component:
            for child, nodes in users[eclass].items():
                if child in level:
                    terms = {level[eclass]: 1, level[child]: -1} | {taken[node]: -size for node in nodes}
                    program.require(terms, 1 - size)
                    # The levels forbid a cycle of two as well, but hardly at all in the relaxation.
                    if eclass < child and eclass in users[child]:
                        program.require({taken[node]: 1 for node in nodes + users[child][eclass]}, 0, 1)


def _users(problem: ExtractionProblem, eclass: int) -> dict[int, list[int]]:
    """The nodes of a class that have each child."""
    users = defaultdict(list)
    for node in problem.members[eclass]:
        for child in problem.needs[node]:
            users[child].append(node)
    return users
