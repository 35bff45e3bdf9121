"""An e-graph as the extractors see it: numbered, with exact costs, and cut down to what the roots reach."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from .graph import Graph

Choice = dict[int, int]
"""The chosen node of each class. It has no cycle, and it has the children of every node in it."""

_HUGE_BITS = 4096
HUGE = 1 << _HUGE_BITS
"""Tree costs can double at each level, so they stop growing here, far past the largest float."""


class ExtractionProblem(NamedTuple):
    """Classes and nodes are numbered in the order of their ids, so that the smaller number wins a tie."""

    ids: list[str]
    eclass: list[int]
    cost: list[int]
    """In units of 1 / scale. Integers do not round, so no sum depends on its order or on the platform."""
    children: list[tuple[int, ...]]
    needs: list[tuple[int, ...]]
    """The children without repeats."""
    members: list[list[int]]
    parents: list[list[int]]
    """The nodes that need each class."""
    roots: list[int]
    scale: int

    def order(
        self, choice: Mapping[int, int], tops: Iterable[int], within: Set[int] | None = None
    ) -> list[int]:
        """The classes that a choice reaches from these, each after its children. It stays `within` a set."""
        needs, seen, order = self.needs, set(), []
        stack = list(tops)[::-1]
        while stack:
            eclass = stack.pop()
            if eclass < 0:
                order.append(~eclass)
            elif eclass not in seen and (within is None or eclass in within):
                seen.add(eclass)
                stack.append(~eclass)
                stack += needs[choice[eclass]]
        return order

    def is_term(self, nodes: Mapping[int, int]) -> bool:
        """Whether what the roots reach through these nodes is complete and has no cycle."""
        try:
            place = {eclass: number for number, eclass in enumerate(self.order(nodes, self.roots))}
        except KeyError:
            return False
        return all(place[child] < place[eclass] for eclass in place for child in self.needs[nodes[eclass]])

    def dag_cost(self, choice: Choice) -> int:
        return sum(self.cost[choice[eclass]] for eclass in self.order(choice, self.roots))

    def total(self, node: int, costs: Mapping[int, int]) -> int:
        """The tree cost of a node, given that of its children."""
        total = self.cost[node] + sum([costs[child] for child in self.children[node]])
        return total if total.bit_length() <= _HUGE_BITS else HUGE if total > 0 else -HUGE

    def tree_cost(self, choice: Choice) -> int:
        costs: dict[int, int] = {}
        for eclass in self.order(choice, self.roots):
            costs[eclass] = self.total(choice[eclass], costs)
        return sum(costs[root] for root in self.roots)

    def floor(self) -> int:
        """A cheap lower bound on the DAG cost: the roots, and whatever has a negative cost."""
        roots = set(self.roots)
        least = (
            (c, min([self.cost[node] for node in nodes])) for c, nodes in enumerate(self.members) if nodes
        )
        return sum(cost for eclass, cost in least if cost < 0 or eclass in roots)

    def has_negative_cost(self) -> bool:
        return any(self.cost[node] < 0 for nodes in self.members for node in nodes)

    def has_alternatives(self) -> bool:
        return any(len(nodes) > 1 for nodes in self.members)

    def components(self) -> list[list[int]]:
        """The strongly connected sets of classes, each after those that it needs."""
        import networkx as nx

        links = nx.DiGraph()
        links.add_nodes_from(eclass for eclass, nodes in enumerate(self.members) if nodes)
        links.add_edges_from((c, self.eclass[node]) for node in self.live() for c in self.needs[node])
        merged = nx.condensation(links)
        return [sorted(merged.nodes[each]["members"]) for each in nx.topological_sort(merged)]

    def keeping(self, nodes: Iterable[int]) -> "ExtractionProblem":
        """The same numbering, with only these nodes in `members` and `parents`. Give them in order."""
        members: list[list[int]] = [[] for _ in self.members]
        parents: list[list[int]] = [[] for _ in self.members]
        for node in nodes:
            members[self.eclass[node]].append(node)
            for child in self.needs[node]:
                parents[child].append(node)
        return self._replace(members=members, parents=parents)

    def live(self) -> list[int]:
        """The nodes that are in some class's members, in order."""
        return sorted(node for nodes in self.members for node in nodes)

    def trim(self) -> "ExtractionProblem":
        """Without the nodes that have no finite term, or that no root reaches."""
        missing = [len(needs) for needs in self.needs]
        ready = [node for node in self.live() if not missing[node]]
        founded = set()
        for node in ready:
            if self.eclass[node] not in founded:
                founded.add(self.eclass[node])
                for parent in self.parents[self.eclass[node]]:
                    missing[parent] -= 1
                    if not missing[parent]:
                        ready.append(parent)
        reached = set(self.roots)
        queue, kept = list(reached), []
        for eclass in queue:
            for node in self.members[eclass]:
                if not missing[node]:
                    kept.append(node)
                    queue += [child for child in self.needs[node] if child not in reached]
                    reached.update(self.needs[node])
        return self.keeping(sorted(kept))


def pose_problem(graph: Graph, roots: Sequence[str], costs: Mapping[str, float]) -> ExtractionProblem:
    """The problem of choosing among the nodes that have an entry in `costs`."""
    number = {eclass: place for place, eclass in enumerate(sorted(graph.classes))}
    class_of = {name: number[node.eclass] for name, node in graph.nodes.items()}
    nodes = graph.nodes
    ids = sorted(costs)
    children = [tuple([class_of[child] for child in nodes[name].children]) for name in ids]
    needs = [each if len(each) < 2 else tuple(dict.fromkeys(each)) for each in children]
    eclass = [class_of[name] for name in ids]
    ratios = {cost: cost.as_integer_ratio() for cost in set(costs.values())}
    scale = max((below for _, below in ratios.values()), default=1)  # All are powers of two.
    scaled = {cost: above * (scale // below) for cost, (above, below) in ratios.items()}
    empty: list[list[int]] = [[]] * len(number)
    tops = [number[root] for root in roots]
    whole = ExtractionProblem(
        ids, eclass, [scaled[costs[n]] for n in ids], children, needs, empty, empty, tops, scale
    )
    return whole.keeping(node for node in range(len(ids)) if eclass[node] not in needs[node]).trim()
