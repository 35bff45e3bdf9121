"""A cheap DAG without a solver: two starting points, each improved by switching one node at a time."""

import heapq
from collections.abc import Iterable

from .problem import Choice, ExtractionProblem
from .tree import cheapest_tree, settle

# Work is counted, not timed, so that every machine gives the same answer.
_SET_ELEMENTS = 3_000_000
_READS_PER_ELEMENT = 8
_STEPS = 1_000_000
_WALK_BEFORE_COMPONENTS = 300_000
_ROUNDS = 12
_PATIENCE = 2


def greedy_dag(problem: ExtractionProblem) -> Choice:
    """A choice whose DAG cost is never above that of the cheapest tree."""
    tree, _ = cheapest_tree(problem)
    if not problem.has_alternatives():
        return tree
    starts = [tree, _by_shared_cost(problem)]
    return min((_GreedySearch(problem, start).improve() for start in starts if start), key=problem.dag_cost)


def _by_shared_cost(problem: ExtractionProblem) -> Choice | None:
    """From the leaves up, take the node whose own DAG is cheapest. None if the sets outgrow their limit."""
    eclass, cost = problem.eclass, problem.cost
    missing = [len(needs) for needs in problem.needs]
    heap = sorted((cost[node], node) for node in problem.live() if not missing[node])
    choice: Choice = {}
    used: dict[int, set[int]] = {}
    totals: dict[int, int] = {}
    elements = 0
    while heap:
        total, node = heapq.heappop(heap)
        settled = eclass[node]
        if settled in choice:
            continue
        choice[settled], totals[settled] = node, total
        used[settled] = {node}.union(*(used[child] for child in problem.needs[node]))
        elements += len(used[settled])
        for parent in problem.parents[settled]:
            missing[parent] -= 1
            if not missing[parent] and eclass[parent] not in choice:
                *others, largest = sorted(problem.needs[parent], key=lambda child: len(used[child]))
                more = set[int]().union(*(used[child] - used[largest] for child in others))
                total = cost[parent] + totals[largest] + sum([cost[each] for each in more])
                heapq.heappush(heap, (total, parent))
                elements += sum([len(used[child]) for child in others]) // _READS_PER_ELEMENT
        if elements > _SET_ELEMENTS:
            return None
    return choice


class _GreedySearch:
    """Local search. `uses` counts the references to each class, so a switch costs only what it changes.

    `choice` covers the unused classes too, and has no cycle among them either.
    """

    def __init__(self, problem: ExtractionProblem, start: Choice) -> None:
        self.problem, self.choice = problem, dict(start)
        self.uses = [0] * len(problem.members)
        self.steps = _STEPS + 10 * len(problem.ids)
        self.walked = 0
        self.components: dict[int, set[int]] = {}
        self.cost = self._count(problem.roots, 1)

    def improve(self) -> Choice:
        problem, best, least, idle = self.problem, dict(self.choice), self.cost, 0
        for number in range(_ROUNDS):
            order = problem.order(self.choice, problem.roots)
            for eclass in order if number % 2 else reversed(order):
                for node in problem.members[eclass]:
                    if self.uses[eclass] and node != self.choice[eclass] and self.steps > 0:
                        # A switch that gains nothing may let the next one free a shared class.
                        self._try(eclass, node, sideways=idle > 0)
            if self.cost < least:
                best, least, idle = dict(self.choice), self.cost, 0
            else:
                idle += 1
            if idle > _PATIENCE or self.steps <= 0:
                break
            # Let the unused classes lean on what is already paid for.
            self.choice, _ = settle(problem, {c: node for c, node in self.choice.items() if self.uses[c]})
            self.steps -= len(problem.ids)
        return best

    def _try(self, eclass: int, node: int, *, sideways: bool) -> None:
        problem, old = self.problem, self.choice[eclass]
        change = problem.cost[node] - problem.cost[old]
        change += self._count(problem.needs[node], 1) + self._count(problem.needs[old], -1)
        is_wanted = change < 0 or (change == 0 and sideways)
        # Only a child that the old node lacks can close a cycle.
        if is_wanted and not self._reaches(set(problem.needs[node]).difference(problem.needs[old]), eclass):
            self.choice[eclass] = node
            self.cost += change
            return
        self._count(problem.needs[old], 1)
        self._count(problem.needs[node], -1)

    def _reaches(self, tops: Iterable[int], eclass: int) -> bool:
        """A cycle stays inside one component. They are worth finding once the walks have been long."""
        if not self.components and self.walked > _WALK_BEFORE_COMPONENTS:
            self.components = {each: part for part in map(set, self.problem.components()) for each in part}
        below = self.problem.order(self.choice, tops, self.components.get(eclass))
        self.walked += len(below)
        self.steps -= len(below)
        return eclass in below

    def _count(self, classes: Iterable[int], step: int) -> int:
        """Add a reference to each class, or take one away. Gives the change in cost."""
        uses, choice, cost, needs = self.uses, self.choice, self.problem.cost, self.problem.needs
        queue, total, turning = list(classes), 0, max(step, 0)
        for eclass in queue:
            uses[eclass] += step
            if uses[eclass] == turning:
                total += cost[choice[eclass]]
                queue += needs[choice[eclass]]
        self.steps -= 1 + len(queue)
        return step * total
