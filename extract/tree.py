"""The cheapest tree: Knuth's generalisation of Dijkstra's algorithm, corrected for negative costs."""

import heapq
import itertools
from collections.abc import Mapping

from .problem import HUGE, Choice, ExtractionProblem

_STEPS = 2_000_000
"""How long to go on improving inside cycles that hold negative costs, where the problem is NP-hard."""


def cheapest_tree(problem: ExtractionProblem) -> tuple[Choice, int | None]:
    """A choice for every class, and the least tree cost if the choice is proved to have it."""
    choice, best = settle(problem, {})
    if problem.has_negative_cost():
        _correct(problem, choice, best)
        # If no node undercuts its class, then by induction no term does.
        undercut = any(problem.total(node, best) < best[problem.eclass[node]] for node in problem.live())
        if any(abs(cost) == HUGE for cost in best.values()):
            return choice, None
        if undercut:
            return _by_trying_all(problem, choice)
    return choice, sum(best[root] for root in problem.roots)


def settle(problem: ExtractionProblem, paid: Mapping[int, int]) -> tuple[Choice, dict[int, int]]:
    """Choose for each class in order of tree cost, then height, then node. The choices in `paid` are free."""
    eclass, parents = problem.eclass, problem.parents
    missing = [len(needs) for needs in problem.needs]
    heap = [(0, 0, node) for node in paid.values()]
    heap += [(problem.cost[n], 0, n) for n in problem.live() if not missing[n] and eclass[n] not in paid]
    heapq.heapify(heap)
    choice: Choice = {}
    best: dict[int, int] = {}
    heights: dict[int, int] = {}
    while heap:
        total, height, node = heapq.heappop(heap)
        settled = eclass[node]
        if settled in choice:
            continue
        choice[settled], best[settled], heights[settled] = node, total, height
        for parent in parents[settled]:
            missing[parent] -= 1
            if not missing[parent] and eclass[parent] not in choice and eclass[parent] not in paid:
                height = 1 + max([heights[child] for child in problem.needs[parent]])
                heapq.heappush(heap, (problem.total(parent, best), height, parent))
    return choice, best


def _correct(problem: ExtractionProblem, choice: Choice, best: dict[int, int]) -> None:
    """Lower costs from the leaves up, as Bellman and Ford do, by switches that close no cycle."""
    place = {eclass: number for number, eclass in enumerate(choice)}
    for component in problem.components():
        component.sort(key=place.__getitem__)
        inside, changed, steps = set(component), True, 0
        # Each component gets a share of its own, so that the result does not depend on their order.
        allowed = _STEPS * len(component) // len(choice) + 20 * len(component)
        while changed:
            changed = False
            for eclass in component:
                offers = sorted((problem.total(node, best), node) for node in problem.members[eclass])
                steps += len(offers)
                for total, node in offers:
                    if total >= best[eclass]:
                        break
                    if node != choice[eclass]:
                        if steps > allowed and len(component) > 1:
                            continue
                        below = _below(problem, choice, node, inside)
                        steps += len(below)
                        if eclass in below:
                            continue
                    choice[eclass], best[eclass], changed = node, total, True
            if steps > allowed:
                break


def _by_trying_all(problem: ExtractionProblem, choice: Choice) -> tuple[Choice, int | None]:
    """The cheapest acyclic choice if there are few enough choices, and otherwise the one given."""
    classes, steps = sorted(choice), sum(len(problem.children[node]) + 1 for node in problem.live())
    for eclass in classes:
        steps *= len(problem.members[eclass])
        if steps > _STEPS:
            return choice, None
    least = problem.tree_cost(choice)
    for nodes in itertools.product(*(problem.members[eclass] for eclass in classes)):
        trial = dict(zip(classes, nodes, strict=True))
        if problem.is_term(trial) and (cost := problem.tree_cost(trial)) < least:
            choice, least = choice | {c: trial[c] for c in problem.order(trial, problem.roots)}, cost
    return choice, least


def _below(problem: ExtractionProblem, choice: Choice, node: int, inside: set[int]) -> set[int]:
    seen: set[int] = set()
    queue = [node]
    for each in queue:
        fresh = [child for child in problem.needs[each] if child in inside and child not in seen]
        seen.update(fresh)
        queue += [choice[child] for child in fresh]
    return seen
