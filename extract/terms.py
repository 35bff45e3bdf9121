"""Telling terms from the rows of egglog's tables, which a dump writes in the same way."""

from .errors import GraphTypeError, show
from .graph import Graph

# Constructors that mark a dump of the layout vocabulary, with their sorts.
_MARKS = {
    "IntLit": "IntExpr",
    "CoordVar": "IntExpr",
    "IntExprNil": "IntExprList",
    "ShapeLit": "Shape",
    "BitWidthLit": "BitWidth",
}


def term_nodes(graph: Graph) -> frozenset[str]:
    """The ids of the nodes that are terms, subsumed or not, and not table rows.

    In any egglog dump, the rows are the members of a relation's class and whatever shares a class with a
    primitive. In the layout vocabulary, so is every other operator that does not begin with a capital.

    >>> from restride.extract import Graph
    >>> sorted(term_nodes(Graph({"nodes": {
    ...     "primitive-i64-0": {"op": "0", "eclass": "i64-0"},
    ...     "function-0-size": {"op": "size", "eclass": "i64-0"}}})))
    ['primitive-i64-0']
    """
    if not isinstance(graph, Graph):
        raise GraphTypeError(f"expected a Graph, as read and loads give, got {show(graph)}")
    nodes = graph.nodes
    sorts = {eclass: data.get("type") or "" for eclass, data in graph.class_data.items()}
    primitive = {node.eclass for name, node in nodes.items() if name.startswith("primitive-")}
    ours = "restride" in graph.extra or any(
        node.op in _MARKS and _MARKS[node.op] == sorts.get(node.eclass) for node in nodes.values()
    )

    def is_row(name: str, op: str, eclass: str) -> bool:
        if name.startswith(("primitive-", "dummy-")):
            return False
        if name.startswith("function-") and (eclass in primitive or sorts.get(eclass, "").startswith("@")):
            return True
        # Files that are not straight from egglog have other ids, and there a literal is known by its looks.
        return ours and op[:1].islower() and (name.startswith("function-") or bool(nodes[name].children))

    return frozenset(name for name, node in nodes.items() if not is_row(name, node.op, node.eclass))
