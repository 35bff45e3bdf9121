"""From egglog's serialization to the dump: working tables dropped, ids made canonical, and nodes priced."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from ..expr.nodes import Expr, Table, Var
from ..extract.worklist import visit_bottom_up
from ..simplifier.outcome import RewriteStep
from .domains import write_domain
from .explaining import write_steps
from .prices import PricedNode, price_nodes
from .roots import RootRecord, write_masks
from .script import Script, Term
from .vocabulary import ROWS, constructors

_ESCAPE = re.compile(r"\\u\{([0-9a-f]+)\}")


class Serialized(NamedTuple):
    nodes: Mapping[str, Mapping[str, Any]]
    sorts: Mapping[str, str]
    """The sort of each class, by its id."""
    classes: Mapping[int, str]
    """The class id of each term of the script, by its number."""
    tables: Sequence[Table] = ()


def canonicalize(serialized: Mapping[str, Any], script: Script) -> Serialized:
    """The ids and the order depend only on what the e-graph holds, and not on how egglog came by it."""
    raw = serialized["nodes"]
    sort_of = {name: data["type"] for name, data in serialized["class_data"].items()}
    # Working constructors are lower case. Those of programs and kernels come after the vocabulary.
    others = sorted({op for entry in raw.values() if (op := entry["op"])[:1].isupper()} - set(constructors()))
    rank = {op: place for place, op in enumerate((*constructors(), *others, *ROWS))}
    strings = {f'"#{number}"': json.dumps(text, ensure_ascii=False) for text, number in script.texts.items()}
    terms: list[PricedNode] = []
    rows: list[PricedNode] = []
    primitives: list[PricedNode] = []
    numbered: dict[int, str] = {}
    for name, entry in raw.items():
        op = entry["op"]
        if name.startswith("primitive-"):
            # egglog prints a string as Rust source, in which a combining mark is an escape.
            text = strings.get(op) or _ESCAPE.sub(lambda match: chr(int(match[1], 16)), op)
            primitives.append(PricedNode(text, (), entry["eclass"], False))
        elif op in rank:
            children = tuple([raw[child]["eclass"] for child in entry["children"]])
            (rows if op in ROWS else terms).append(
                PricedNode(op, children, entry["eclass"], entry["subsumed"])
            )
        elif op.startswith("numbered-"):
            numbered[int(raw[entry["children"][0]]["op"])] = entry["eclass"]

    primitives.sort(key=lambda node: (sort_of[node.eclass], len(node.op), node.op))
    founded = _in_founding_order(primitives, terms, rank)
    place = {eclass: number for number, eclass in enumerate(dict.fromkeys(node.eclass for node in founded))}
    rows = sorted(
        (row for row in rows if row.children[0] in place), key=lambda r: (place[r.children[0]], r.op)
    )
    terms = founded[len(primitives) :]
    used = {child for node in terms for child in node.children} | {row.eclass for row in rows}
    kept = [*(node for node in primitives if node.eclass in used), *terms, *rows]

    class_ids: dict[str, str] = {}
    first: dict[str, str] = {}
    counts: Counter[str] = Counter()
    nodes: dict[str, Mapping[str, object]] = {}
    for node, cost in zip(kept, price_nodes(kept), strict=True):
        class_id = class_ids.setdefault(node.eclass, f"{sort_of[node.eclass]}-{len(class_ids)}")
        name = f"function-{counts[node.op]}-{node.op}" if node.op in rank else f"primitive-{class_id}"
        counts[node.op] += 1
        first.setdefault(node.eclass, name)
        nodes[name] = {
            "op": node.op,
            "children": [first[child] for child in node.children],
            "eclass": class_id,
            "cost": float(cost),
            "subsumed": node.subsumed,
        }
    sorts = {class_id: sort_of[eclass] for eclass, class_id in class_ids.items()}
    classes = {number: class_ids[eclass] for number, eclass in numbered.items()}
    return Serialized(nodes, sorts, classes, list(script.tables.values()))


def _in_founding_order(
    primitives: Sequence[PricedNode], terms: Sequence[PricedNode], rank: Mapping[str, int]
) -> list[PricedNode]:
    """Nodes by the depth of their shallowest term, then by operator and children.

    A node comes after a node of each of its children's classes. One that has no finite term without the
    working tables, as can happen when the rules are cut short, is left out.
    """
    nodes = [*primitives, *terms]
    place: dict[str, int] = {}
    order = []
    for at in visit_bottom_up(
        [node.eclass for node in nodes],
        [node.children for node in nodes],
        lambda at: (rank.get(nodes[at].op, -1), [place[child] for child in nodes[at].children]),
    ):
        place.setdefault(nodes[at].eclass, len(place))
        order.append(nodes[at])
    return order


def as_json(
    dump: Serialized,
    roots: Sequence[tuple[Term, str | None]],
    variables: Sequence[Var],
    facts: Sequence[Expr],
    results: Sequence[tuple[Any, ...]] = (),
    derivations: Sequence[Sequence[RewriteStep]] = (),
    added: Sequence[object] = (),
) -> str:
    """The text of a dump, with these roots and their results."""
    dump = _avoiding(dump, {name for _, name in roots})
    class_data = {class_id: {"type": sort} for class_id, sort in dump.sorts.items()}
    for term, name in dict.fromkeys(roots):
        if name is not None:
            data = class_data[dump.classes[term.number]]
            data["let"] = f"{data['let']}, {name}" if "let" in data else name
    return json.dumps(
        {
            "nodes": dump.nodes,
            "root_eclasses": [dump.classes[term.number] for term, _ in roots],
            "class_data": class_data,
            "restride": {
                **write_domain([*variables, *dump.tables], facts),
                "roots": [
                    RootRecord(name, dump.classes[term.number], *result)._asdict()
                    for (term, name), result in zip(roots, results or [()] * len(roots), strict=True)
                ],
                **write_masks(added),
                **write_steps(derivations or [()] * len(roots)),
            },
        }
    )


def _avoiding(dump: Serialized, names: Set[str | None]) -> Serialized:
    """The dump with another number for each class whose id is also a name, as readers try ids first."""
    numbers = itertools.count(len(dump.sorts))
    ids = {
        old: next(new for number in numbers if (new := f"{sort}-{number}") not in names)
        for old, sort in dump.sorts.items()
        if old in names
    }
    if not ids:
        return dump
    ids |= {f"primitive-{old}": f"primitive-{new}" for old, new in ids.items()}
    nodes = {
        ids.get(name, name): {
            **node,
            "children": [ids.get(child, child) for child in node["children"]],
            "eclass": ids.get(node["eclass"], node["eclass"]),
        }
        for name, node in dump.nodes.items()
    }
    sorts = {ids.get(old, old): sort for old, sort in dump.sorts.items()}
    classes = {number: ids.get(old, old) for number, old in dump.classes.items()}
    return Serialized(nodes, sorts, classes, dump.tables)
