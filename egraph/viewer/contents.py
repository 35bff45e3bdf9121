"""Everything that a picture of an e-graph shows, as plain data. Classes are referred to by position."""

import json
import math
from collections.abc import Sequence
from typing import Any, TypedDict

from ..dump.reading import DumpReader
from ..errors import RestrideError
from ..expr.nodes import brief
from ..extract import Graph, term_nodes
from ..layout.layout import Layout
from .choices import Method, choose_nodes, price_terms
from .formulas import Outliner
from .grid import draw_grid
from .stories import read_stories

MOST_GRIDS = 200
"""A grid takes up to 60 kB of the page."""
_LONGEST_TEXT = 400


class Contents(TypedDict):
    classes: list[dict[str, Any]]
    nodes: list[dict[str, Any]]
    roots: list[int]
    notes: list[str]


def collect_contents(
    graph: Graph, *, roots: Sequence[str] | None = None, method: Method = "tree"
) -> Contents:
    """`roots` are class ids or names, and replace the file's."""
    tops = list(graph.roots) if roots is None else [graph.find_class(root) for root in roots]
    notes = []
    if absent := [root for root in dict.fromkeys(tops) if root not in graph.classes]:
        notes.append(f"The file lists roots that have no node: {brief(', '.join(absent), _LONGEST_TEXT)}.")
    if not graph.nodes:
        notes.append("This e-graph has no nodes.")
    terms = term_nodes(graph)
    choices = choose_nodes(graph, terms, tops, method)
    reader = DumpReader(graph)
    # Operands are spelled as they are extracted, so that a member's cost is that of the formula shown.
    outliner = Outliner(graph, choices | {c: node for c, node in reader.chosen.items() if c not in choices})
    position, costs = outliner.position, price_terms(graph, choices)
    classes = {eclass: _class(graph, reader, eclass, terms) for eclass in position}
    for eclass, fields in classes.items():
        fields["label"] = outliner.label(eclass)
    for eclass, stories in read_stories(graph).items():
        classes[eclass]["stories"] = stories
    exact: dict[str, list[str]] = {}
    for name, eclass in graph.names.items():
        exact.setdefault(eclass, []).append(name)
    for eclass, names in exact.items():
        if ", ".join(names) == graph.class_data[eclass]["let"]:  # A name may hold the separator.
            classes[eclass]["names"] = names

    layouts = [eclass for eclass, fields in classes.items() if fields.get("sort") == "Layout"]
    first = {*tops, *graph.names.values()}
    for eclass in sorted(layouts, key=lambda eclass: eclass not in first)[:MOST_GRIDS]:
        if picture := _grid(reader, eclass):
            classes[eclass]["picture"] = picture
    if len(layouts) > MOST_GRIDS:
        notes.append(
            f"Only {MOST_GRIDS} of {len(layouts):,} layouts have a grid, roots and named ones first."
        )

    nodes = []
    for name, node in graph.nodes.items():
        formula = outliner.outline(name)
        optional = _drop_empty(
            total=name in costs and _write_cost(costs[name]),
            children=[position[child] for child in graph.child_classes(name)],
            formula=formula != [node.op] and formula,
            subsumed=node.subsumed,
            scaffolding=name not in terms or "scaffolding" in classes[node.eclass],
            extracted=choices.get(node.eclass) == name,
        )
        cost = "infinite" if node.cost is None else _write_cost(node.cost)
        nodes.append({"id": name, "op": node.op, "eclass": position[node.eclass], "cost": cost, **optional})
    return {
        "classes": list(classes.values()),
        "nodes": nodes,
        "roots": [position[root] for root in tops if root in position],
        "notes": notes,
    }


def _write_cost(cost: float) -> str:
    return f"{cost:.12g}" if math.isfinite(cost) else "too large to count"


def _drop_empty(**fields: object) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _class(graph: Graph, reader: DumpReader, eclass: str, terms: frozenset[str]) -> dict[str, Any]:
    data = graph.class_data.get(eclass, {})
    sort, names = data.get("type") or "", data.get("let")
    facts = [
        brief(f"{key}: {value if isinstance(value, str) else json.dumps(value)}", _LONGEST_TEXT)
        for key, value in data.items()
        if key not in ("type", "let")
    ]
    low, high = reader.bounds(eclass)
    if (low, high) != (None, None):
        facts.insert(
            0, f"bounds: {'-∞' if low is None else low} to {'∞' if high is None else high}, inclusive"
        )
    optional = _drop_empty(
        sort=sort,
        names=names and names.split(", "),
        facts=facts,
        scaffolding=_is_scaffolding(graph, eclass, sort, terms),
    )
    return {"id": eclass, **optional}


def _is_scaffolding(graph: Graph, eclass: str, sort: str, terms: frozenset[str]) -> bool:
    """Whether a class is a relation's, or holds only table rows, or is the state of a fold in a table."""
    rows = [graph.nodes[name].op for name in graph.classes[eclass] if name not in terms]
    is_state = sort.endswith("State") and any(op.endswith("-state-of") for op in rows)
    return sort.startswith("@") or len(rows) == len(graph.classes[eclass]) or is_state


def _grid(reader: DumpReader, eclass: str) -> str | None:
    try:
        value = reader.value(eclass)
        return draw_grid(value, reader.facts) if isinstance(value, Layout) else None
    except RestrideError:  # A broken layout is a reason to look at a file, so the rest is still shown.
        return None
