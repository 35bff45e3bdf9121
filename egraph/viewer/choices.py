"""The node to highlight in each class."""

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from ..extract import Graph, extract
from ..extract.worklist import visit_bottom_up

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
    classes = [nodes[name].eclass for name in usable]
    return {classes[at]: None for at in visit_bottom_up(classes, list(map(graph.child_classes, usable)))}
