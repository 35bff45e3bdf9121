"""The node to highlight in each class."""

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from ..extract import Graph, extract

Method: TypeAlias = Literal["tree", "greedy", "optimal"]


def choose_nodes(
    graph: Graph, terms: Collection[str], roots: Sequence[str], method: Method
) -> dict[str, str]:
    """What `method` extracts from the roots, and the cheapest tree of every other class that has one."""
    finite = _classes_with_a_term(graph, terms)
    choices = dict(extract(graph, roots=list(finite)).choices) if finite else {}
    if tops := [root for root in roots if root in finite]:
        # These choices never lead to a class outside them, so the mixture has no cycle either.
        choices.update(extract(graph, roots=tops, method=method).choices)
    return choices


def _classes_with_a_term(graph: Graph, terms: Collection[str]) -> dict[str, None]:
    nodes = graph.nodes
    usable = [
        name for name, node in nodes.items() if name in terms and node.cost is not None and not node.subsumed
    ]
    missing = {name: len(nodes[name].children) for name in usable}
    users: dict[str, list[str]] = {}
    for name in usable:
        for child in graph.child_classes(name):
            users.setdefault(child, []).append(name)
    found: dict[str, None] = {}
    ready = [name for name in usable if not missing[name]]
    while ready:
        eclass = nodes[ready.pop()].eclass
        found[eclass] = None
        for user in users.pop(eclass, ()):
            missing[user] -= 1
            if not missing[user]:
                ready.append(user)
    return found
