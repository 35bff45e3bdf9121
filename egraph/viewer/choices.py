"""The node to highlight in each class, and what each node's whole term then costs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, TypeAlias

from ..extract import Graph, extract
from ..extract.worklist import visit_bottom_up

Method: TypeAlias = Literal["tree", "greedy", "optimal"]


def choose_nodes(
    graph: Graph, terms: Collection[str], roots: Sequence[str], method: Method
) -> dict[str, str]:
    """What `method` extracts from the roots, and the cheapest tree of every other class that has one.

    Children come first.
    """
    finite = _classes_with_a_term(graph, terms)
    choices = dict(extract(graph, roots=list(finite)).choices) if finite else {}
    if tops := [root for root in roots if root in finite]:
        # These choices never lead to a class outside them, so the mixture has no cycle either.
        choices.update(extract(graph, roots=tops, method=method).choices)
    ids = list(choices.values())
    classes = list(choices)
    return {classes[at]: ids[at] for at in visit_bottom_up(classes, list(map(graph.child_classes, ids)))}


def price_terms(graph: Graph, choices: Mapping[str, str]) -> dict[str, float]:
    """The tree cost of each node over its operands' choices, where it and they have a cost."""
    costs: dict[str, float] = {}
    for name in (*choices.values(), *graph.nodes):
        own, operands = graph.nodes[name].cost, graph.child_classes(name)
        if own is not None and all(operand in choices for operand in operands):
            costs[name] = own + sum(costs[choices[operand]] for operand in operands)
    return costs


def _classes_with_a_term(graph: Graph, terms: Collection[str]) -> dict[str, None]:
    nodes = graph.nodes
    usable = [
        name for name, node in nodes.items() if name in terms and node.cost is not None and not node.subsumed
    ]
    classes = [nodes[name].eclass for name in usable]
    return {classes[at]: None for at in visit_bottom_up(classes, list(map(graph.child_classes, usable)))}
