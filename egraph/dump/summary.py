"""What an e-graph file holds, as plain data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..expr.nodes import Expr
from ..layout.index_map import IndexMap
from .reading import DumpReader
from .roots import read_records
from .vocabulary import BOUNDS

UNTYPED = "(no sort)"
RELATIONS = "(relations)"

_ROW_LIMITS = (40,)
"""egglog's default for the rows of one function in a picture of an e-graph."""


def summarize(reader: DumpReader) -> dict[str, Any]:
    graph = reader.graph
    classes: Counter[str] = Counter()
    operators: defaultdict[str, Counter[str]] = defaultdict(Counter)
    tables: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for class_id, members in graph.classes.items():
        sort = sort_of(reader, class_id)
        classes[sort] += 1
        for name in members:
            (operators if name in reader.term_nodes else tables)[sort][graph.nodes[name].op] += 1
    sorts = {
        sort: {
            "classes": count,
            "nodes": operators[sort].total() + tables[sort].total(),
            "operators": _by_count(operators[sort]),
            "tables": _by_count(tables[sort]),
        }
        for sort, count in sorted(_by_count(classes).items(), key=lambda item: item[0] == RELATIONS)
    }
    return {
        "nodes": len(graph.nodes),
        "classes": len(graph.classes),
        "table_rows": len(graph.nodes) - len(reader.term_nodes),
        "subsumed": sum(node.subsumed for node in graph.nodes.values()),
        "roots": list(graph.roots),
        "results": [record._asdict() for record in read_records(graph)],
        "restride": graph.extra.get("restride"),
        "sorts": sorts,
        "names": {
            name: {"class": class_id, "formula": reader.class_formula(class_id)}
            for name, class_id in sorted(graph.names.items())
        },
        "truncation": _truncation(reader),
    }


def describe_class(reader: DumpReader, class_id: str) -> dict[str, Any]:
    graph = reader.graph
    inside = frozenset(graph.classes[class_id])

    def entry(name: str) -> dict[str, Any]:
        node = graph.nodes[name]
        return {
            "node": name,
            "op": node.op,
            "formula": reader.formula(name),
            "children": list(graph.child_classes(name)),
            "cost": node.cost,
            "subsumed": node.subsumed,
        }

    def reference(name: str) -> dict[str, Any]:
        node = graph.nodes[name]
        found = {**entry(name), "class": node.eclass}
        found["operands"] = [place for place, child in enumerate(node.children) if child in inside]
        if name not in reader.term_nodes and sort_of(reader, node.eclass) != RELATIONS:
            found["value"] = reader.class_formula(node.eclass)
        return found

    users = [name for name, node in graph.nodes.items() if not inside.isdisjoint(node.children)]
    value = reader.value(class_id)
    members = sorted(reader.members(class_id), key=lambda name: name != reader.chosen.get(class_id))
    return {
        "class": class_id,
        "sort": graph.class_data.get(class_id, {}).get("type"),
        "names": sorted(name for name, owner in graph.names.items() if owner == class_id),
        "root": class_id in graph.roots,
        "value": None if value is None else str(value),
        "coordinates_of": [[str(extent) for extent in shape] for shape in _shapes(reader, value)],
        "bounds": list(reader.bounds(class_id)),
        "members": [entry(name) for name in members],
        "table_rows": [entry(name) for name in reader.in_order(inside - reader.term_nodes)],
        "references": [reference(name) for name in reader.in_order(users)],
    }


def _shapes(reader: DumpReader, value: object) -> list[Sequence[object]]:
    """The shapes whose axes c0, c1 and so on are, where the formulas do not show them."""
    if isinstance(value, Expr):
        return [*reader.shapes_read([value])]
    return [value.shape] if isinstance(value, IndexMap) and value.shape else []


def sort_of(reader: DumpReader, class_id: str) -> str:
    sort: str = reader.graph.class_data.get(class_id, {}).get("type") or UNTYPED
    return RELATIONS if sort.startswith("@") else sort


def _by_count(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _truncation(reader: DumpReader) -> list[str]:
    """Signs that the writer left something out. A class that lost only some of its nodes leaves none."""
    graph = reader.graph
    cut = [node.eclass for node in graph.nodes.values() if node.op == "[...]"]
    absent = [root for root in dict.fromkeys(graph.roots) if root not in graph.classes]
    termless = [c for c in graph.classes if c not in reader.chosen and sort_of(reader, c) != RELATIONS]
    split = [class_id for class_id in graph.classes if class_id.startswith("split-")]
    rows = Counter(node.op for name, node in graph.nodes.items() if name.startswith("function-"))
    most = max(rows.values(), default=0)
    capped = [op for op, count in rows.items() if count == most and op not in BOUNDS]
    signs = (
        (cut, "class(es) hold the placeholder [...] for nodes that were cut"),
        (absent, "root(s) have no node"),
        (termless, "class(es) have no finite term"),
        (split, "class(es) were split for drawing"),
        (capped if most in _ROW_LIMITS else [], f"operator(s) stop at {most} rows, egglog's usual limit"),
    )
    return [f"{len(found):,} {text}, such as {min(found)}" for found, text in signs if found]
