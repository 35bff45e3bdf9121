"""One interface to the three extractors."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real

from .collector import pause_collector
from .errors import GraphError, GraphTypeError, show
from .graph import Graph, as_cost, list_choices, stated_roots
from .greedy import greedy_dag
from .optimal import optimal_dag
from .problem import HUGE, pose_problem
from .terms import term_nodes
from .tree import cheapest_tree

METHODS = ("tree", "greedy", "optimal")
TIME_LIMIT = 20.0

_HOW_TO_ROOT = "Name classes by id or let name with --root, or roots=[...] in Python"


@dataclass(frozen=True, slots=True)
class Extraction:
    """One node for each class that the roots reach, with no cycle.

    >>> graph = Graph({"nodes": {"x": {"op": "x", "eclass": "a"},
    ...                          "sq": {"op": "*", "eclass": "b", "children": ["x", "x"]}}})
    >>> found = extract(graph, roots=["b"])
    >>> found.choices, found.tree_cost, found.dag_cost
    ({'a': 'x', 'b': 'sq'}, 3.0, 2.0)
    """

    choices: Mapping[str, str] = field(repr=False, hash=False)
    """Class id to node id. Each class comes after its children."""
    roots: tuple[str, ...]
    method: str
    tree_cost: float
    """With a class paid for at each use. Infinite if it is past the range of a float."""
    dag_cost: float
    """With each class paid for once."""
    bound: float
    """No choice costs less: as a tree for the method "tree", and otherwise as a DAG."""
    proved: bool
    """Whether this choice is known to be a cheapest one, by the same measure."""
    _source: Graph = field(repr=False, compare=False)
    _costs: Mapping[str, float | None] = field(repr=False, compare=False)

    def to_graph(self) -> Graph:
        """The chosen nodes as an e-graph, with the input's ids and the costs that were used.

        >>> nodes = {"x": {"op": "x", "eclass": "a", "cost": 2}, "y": {"op": "y", "eclass": "a"}}
        >>> list(extract(Graph({"nodes": nodes}), roots=["a"]).to_graph().nodes)
        ['y']
        """
        graph, choices, nodes = self._source, self.choices, {}
        for eclass, name in choices.items():
            node = graph.nodes[name]
            nodes[name] = {
                "op": node.op,
                "children": [choices[child] for child in graph.child_classes(name)],
                "eclass": eclass,
                "cost": self._costs.get(node.op, node.cost),
                "subsumed": False,
            }
        data = graph.class_data
        class_data = {eclass: dict(sorted(data[eclass].items())) for eclass in choices if eclass in data}
        # Our own key gives the variables their ranges. What other keys say may not be true of a part.
        ours = {"restride": graph.extra["restride"]} if "restride" in graph.extra else {}
        if stated := stated_roots(ours.get("restride")):
            kept = [root for root in stated if root["eclass"] in choices]
            ours = {"restride": {**ours["restride"], "roots": kept}}
        return Graph({"nodes": nodes, "root_eclasses": list(self.roots), "class_data": class_data, **ours})


def extract(
    graph: Graph,
    *,
    roots: Iterable[str] | str | None = None,
    method: str = "tree",
    time_limit: float | None = TIME_LIMIT,
    costs: Mapping[str, float | None] | None = None,
    only: Iterable[str] | None = None,
) -> Extraction:
    """Choose a cheap term for the roots: class ids or `let` names, by default the file's.

    "tree" minimises the tree cost. "greedy" looks for a low DAG cost, and "optimal" for the lowest, for
    `time_limit` seconds. `costs` replaces the cost of operators, and None there forbids one. `only` lists the
    ids of the nodes that may be chosen, by default `term_nodes(graph)`. Subsumed nodes are never chosen.

    >>> graph = Graph({"root_eclasses": ["b"], "nodes": {
    ...     "x": {"op": "x", "eclass": "a", "cost": 5},
    ...     "sum": {"op": "+", "eclass": "b", "children": ["x", "x"]},
    ...     "twice": {"op": "double", "eclass": "b", "children": ["x"], "cost": 3}}})
    >>> extract(graph).choices["b"], extract(graph, method="optimal").choices["b"]
    ('twice', 'sum')
    """
    if not isinstance(graph, Graph):
        raise GraphTypeError(f"extract takes a Graph, as read and loads give, got {show(graph)}")
    if method not in METHODS:
        raise GraphError(f'the method is "tree", "greedy" or "optimal", got {show(method)}')
    seconds, tops, prices = _seconds(time_limit), _roots(graph, roots), _prices(costs)
    usable = _usable(graph, term_nodes(graph) if only is None else _list_allowed(graph, only), prices)
    with pause_collector():
        problem = pose_problem(graph, tops, usable)
    for name, root in zip(tops, problem.roots, strict=True):
        if not problem.members[root]:
            raise _no_term(graph, name, usable, prices, is_limited=only is not None)

    if method == "tree":
        choice, bound = cheapest_tree(problem)
    elif method == "greedy":
        choice = greedy_dag(problem)
        bound = problem.floor() if problem.has_alternatives() else problem.dag_cost(choice)
    else:
        choice, bound = optimal_dag(problem, seconds)

    nodes = graph.nodes
    names = [problem.ids[choice[eclass]] for eclass in problem.order(choice, problem.roots)]
    tree_cost, dag_cost = problem.tree_cost(choice), problem.dag_cost(choice)
    return Extraction(
        choices={nodes[name].eclass: name for name in names},
        roots=tops,
        method=method,
        tree_cost=_as_float(tree_cost, problem.scale),
        dag_cost=_as_float(dag_cost, problem.scale),
        bound=-math.inf if bound is None else _as_float(bound, problem.scale),
        proved=bound == (tree_cost if method == "tree" else dag_cost) and abs(bound) < HUGE,
        _source=graph,
        _costs=prices,
    )


def _as_float(cost: int, scale: int) -> float:
    try:
        return cost / scale
    except OverflowError:
        return math.inf if cost > 0 else -math.inf


def _seconds(limit: object) -> float:
    if limit is None:
        return math.inf
    if isinstance(limit, bool) or not isinstance(limit, Real):
        raise GraphTypeError(f"the time limit is a number of seconds, or None for none, got {show(limit)}")
    if limit < 0 or limit != limit:
        raise GraphError(f"the time limit is a number of seconds, at least 0, got {show(limit)}")
    return float(limit) if limit < 1e9 else math.inf


def _roots(graph: Graph, roots: Iterable[str] | str | None) -> tuple[str, ...]:
    if roots is None:
        for root in graph.roots:
            if root not in graph.classes:
                raise GraphError(
                    f'"root_eclasses" lists the class {show(root)}, which has no node. '
                    f"{_HOW_TO_ROOT}, in place of the file's roots; {list_choices(graph)}"
                )
        # Ours list a class for each value that was added to it, and equal values are computed once.
        tops = tuple(dict.fromkeys(graph.roots)) if "restride" in graph.extra else graph.roots
    elif isinstance(roots, Iterable):
        # A set has no order of its own, and the result must not depend on the hash seed.
        listed = sorted(roots, key=str) if isinstance(roots, set | frozenset) else roots
        tops = tuple(map(graph.find_class, [listed] if isinstance(listed, str) else listed))
    else:
        raise GraphTypeError(f"roots is a list of class ids or let names, got {show(roots)}")
    if not tops:
        cause = '"root_eclasses" is empty or absent' if roots is None else "the list of roots is empty"
        raise GraphError(f"there are no roots to extract: {cause}. {_HOW_TO_ROOT}; {list_choices(graph)}")
    return tops


def _prices(costs: Mapping[str, float | None] | None) -> dict[str, float | None]:
    if costs is None:
        return {}
    if not isinstance(costs, Mapping) or not all(isinstance(op, str) for op in costs):
        raise GraphTypeError(f'costs maps operators to numbers, as in {{"*": 4}}, got {show(costs)}')
    prices = {}
    for op, cost in costs.items():
        try:
            prices[op] = as_cost(cost)
        except (TypeError, ValueError, OverflowError) as error:
            raise (GraphTypeError if isinstance(error, TypeError) else GraphError)(
                f"the cost of {show(op)} must be a finite number, or None to forbid it, got {show(cost)}"
            ) from None
    return prices


def _list_allowed(graph: Graph, only: Iterable[str]) -> list[str]:
    if isinstance(only, str) or not isinstance(only, Iterable):
        raise GraphTypeError(f"only is a collection of node ids, got {show(only)}")
    names, nodes = list(only), graph.nodes
    unknown = [show(name) for name in names if not isinstance(name, str) or name not in nodes]
    if unknown:
        raise GraphError(f"only lists {min(unknown)}, which is no node id. To forbid an operator, use costs")
    return names


def _usable(graph: Graph, allowed: Iterable[str], prices: Mapping[str, float | None]) -> dict[str, float]:
    usable, allowed = {}, frozenset(allowed)
    for name, node in graph.nodes.items():
        cost = prices.get(node.op, node.cost)
        if cost is not None and node.cost is not None and not node.subsumed and name in allowed:
            usable[name] = cost
    return usable


def _no_term(
    graph: Graph,
    root: str,
    usable: Mapping[str, float],
    prices: Mapping[str, float | None],
    *,
    is_limited: bool,
) -> GraphError:
    """Follow classes that have no term down to one with no usable node, or round a cycle."""
    classes = sorted(graph.classes)
    everything = pose_problem(graph, classes, usable)
    founded = {eclass for eclass, nodes in zip(classes, everything.members, strict=True) if nodes}
    queue, seen = [root], {root}
    for eclass in queue:
        names = sorted(name for name in graph.classes[eclass] if name in usable)
        if not names:
            node = graph.nodes[name := min(graph.classes[eclass])]
            if node.cost is None:
                why = "has a null cost, as in a truncated dump. Write the dump again without limits"
            elif node.subsumed:
                why = "is subsumed. Choose another root"
            elif prices.get(node.op, 0) is None:
                why = f"has the forbidden operator {show(node.op)}. Give that a cost"
            else:
                why = "is not in only. Add it" if is_limited else "is a table row. Choose another root"
            where = "it" if eclass == root else f"it needs the class {show(eclass)}, which"
            return GraphError(
                f"the root {show(root)} has no term: {where} has no usable node. The node {show(name)} {why}"
            )
        fresh = sorted({child for name in names for child in graph.child_classes(name)} - seen - founded)
        seen.update(fresh)
        queue += fresh
    return GraphError(
        f"the root {show(root)} has no finite term: each of its nodes leads into a cycle. "
        "Choose another root, or add a node that ends the cycle"
    )
