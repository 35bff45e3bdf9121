"""The model of an egraph-serialize document, checked as it is built."""

import json
import math
from collections.abc import Collection, Container, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from .errors import GraphError, GraphTypeError, show

_KEYS = ("nodes", "root_eclasses", "class_data")


class Node(NamedTuple):
    """One operator applied to classes.

    >>> Node("neg", ("x.0",), "y").cost
    1.0
    """

    op: str
    children: tuple[str, ...]
    """Node ids, each standing for that node's whole class."""
    eclass: str
    cost: float | None = 1.0
    """Of this node without its children. None means that it cannot be used."""
    subsumed: bool = False


class Graph:
    """An e-graph, from parsed JSON. It keeps that document, so writing loses nothing: do not change it after.

    >>> graph = Graph({"nodes": {"x": {"op": "x", "eclass": "a"},
    ...                          "n": {"op": "neg", "eclass": "b", "children": ["x"]}}})
    >>> graph.classes["b"], graph.child_classes("n")
    (('n',), ('a',))
    """

    __slots__ = ("_class_data", "_classes", "_document", "_names", "_nodes", "_roots")

    def __init__(self, document: Mapping[str, Any]) -> None:
        if not isinstance(document, Mapping) or "nodes" not in document:
            found = f"the keys {show(list(document))}" if isinstance(document, Mapping) else show(document)
            raise GraphError(
                f'an e-graph is a JSON object with a "nodes" key, but this has {found}. '
                "Give a file in the egraph-serialize format, such as egglog's --to-json writes"
            )
        self._document = document
        self._nodes = _nodes(document["nodes"])
        members: dict[str, list[str]] = {}
        for name, node in self._nodes.items():
            members.setdefault(node.eclass, []).append(name)
        self._classes = {eclass: tuple(names) for eclass, names in members.items()}
        self._roots = _roots(document.get("root_eclasses", []))
        self._class_data = _class_data(document.get("class_data", {}))
        self._names = _names(self._class_data, _stated_names(document), members)

    @property
    def nodes(self) -> Mapping[str, Node]:
        """By id, in file order."""
        return MappingProxyType(self._nodes)

    @property
    def classes(self) -> Mapping[str, tuple[str, ...]]:
        """The node ids of each class, in file order."""
        return MappingProxyType(self._classes)

    @property
    def roots(self) -> tuple[str, ...]:
        """Class ids as the file lists them. They may repeat, and some tools list classes that are absent."""
        return self._roots

    @property
    def class_data(self) -> Mapping[str, Mapping[str, Any]]:
        """What the file says about each class, such as its "type" and "let". A class may have no entry."""
        return MappingProxyType(self._class_data)

    @property
    def names(self) -> Mapping[str, str]:
        """The class id of each `let` name, or of each name exactly as restride's "roots" list has it."""
        return MappingProxyType(self._names)

    @property
    def extra(self) -> Mapping[str, Any]:
        """The top-level keys that the format does not define."""
        return MappingProxyType({key: value for key, value in self._document.items() if key not in _KEYS})

    def child_classes(self, node_id: str) -> tuple[str, ...]:
        """The classes of a node's children, in order and with repeats.

        >>> Graph({"nodes": {"x": {"op": "f", "eclass": "a", "children": ["x", "x"]}}}).child_classes("x")
        ('a', 'a')
        """
        nodes = self._nodes
        if not isinstance(node_id, str) or node_id not in nodes:
            raise GraphError(f"there is no node {show(node_id)}: give one of the ids in Graph.nodes")
        return tuple([nodes[child].eclass for child in nodes[node_id].children])

    def find_class(self, id_or_name: str) -> str:
        """The id of the class that has this id or, failing that, this `let` name.

        >>> graph = Graph({"nodes": {"x": {"op": "x", "eclass": "a"}}, "class_data": {"a": {"let": "top"}}})
        >>> graph.find_class("top")
        'a'
        """
        if not isinstance(id_or_name, str):
            raise GraphTypeError(f"a class id or name is a string, got {show(id_or_name)}")
        if id_or_name in self._classes:
            return id_or_name
        for name in (id_or_name, f"${id_or_name}"):  # egglog spells its globals with a dollar sign.
            if name in self._names:
                return self._names[name]
        for eclass, data in self._class_data.items():  # Without a "roots" list, a name may have been split.
            if data.get("let") == id_or_name and eclass in self._classes:
                return eclass
        if id_or_name in self._nodes:
            hint = f"That is a node; its class is {show(self._nodes[id_or_name].eclass)}"
        else:
            import difflib

            close = difflib.get_close_matches(id_or_name[:200], [*self._names, *self._classes][:5000], n=1)
            hint = (
                f"Did you mean {show(close[0])}?"
                if close
                else f"Give a class id or name; {list_choices(self)}"
            )
        raise GraphError(f"there is no class with the id or name {show(id_or_name)}. {hint}")

    def to_json(self) -> str:
        """The document as text, on one line.

        >>> Graph({"nodes": {}}).to_json()
        '{"nodes": {}}'
        """
        return json.dumps(self._document)

    def __eq__(self, other: object) -> bool:
        return self._document == other._document if isinstance(other, Graph) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (dict(self._document),)

    def __hash__(self) -> int:
        return hash((len(self._nodes), self._roots))

    def __repr__(self) -> str:
        return f"<Graph of {len(self._nodes):,} nodes in {len(self._classes):,} classes>"


def list_choices(graph: Graph) -> str:
    """What a user who must name a class can choose from."""
    if graph.names:
        examples = ", ".join(map(show, sorted(graph.names)[:3]))
        return f"this e-graph binds {len(graph.names):,} names, for example {examples}"
    if graph.classes:
        return f"this e-graph binds no names, and its last class is {show(list(graph.classes)[-1])}"
    return "this e-graph has no nodes at all"


def stated_roots(header: object) -> list[Mapping[str, Any]]:
    """The entries of "roots" under a dump's "restride" key."""
    roots = header.get("roots") if isinstance(header, Mapping) else None
    listed = roots if isinstance(roots, list) else []
    return [root for root in listed if isinstance(root, Mapping) and isinstance(root.get("eclass"), str)]


def _stated_names(document: Mapping[str, Any]) -> dict[str, dict[str, None]]:
    stated: dict[str, dict[str, None]] = {}
    for root in stated_roots(document.get("restride")):
        if isinstance(name := root.get("name"), str):
            stated.setdefault(root["eclass"], {})[name] = None
    return stated


def _names(
    class_data: Mapping[str, Mapping[str, Any]],
    stated: Mapping[str, Collection[str]],
    classes: Container[str],
) -> dict[str, str]:
    """A "let" joins names by ", ", which a name may also hold, so splitting it is the last resort."""
    pieces: dict[str, str] = {}
    whole: dict[str, str] = {}
    for eclass, data in class_data.items():
        if (let := data.get("let")) is None or eclass not in classes:
            continue
        if eclass in stated and ", ".join(stated[eclass]) == let:  # Otherwise the "let" has been edited.
            whole.update(dict.fromkeys(stated[eclass], eclass))
        elif let:
            pieces.update((name.strip(), eclass) for name in let.split(", "))
            if let in pieces:
                whole.setdefault(let, eclass)
    return pieces | whole


def _nodes(entries: Any) -> dict[str, Node]:
    if not isinstance(entries, dict):
        raise GraphError(f'"nodes" must be an object from node id to node, got {show(entries)}')
    return {name: _node(name, entry, entries) for name, entry in entries.items()}


def _node(name: str, entry: Any, entries: dict[str, Any]) -> Node:
    if not (isinstance(entry, dict) and isinstance(name, str)):
        raise GraphError(f'node {show(name)} must be an object with "op" and "eclass", got {show(entry)}')
    op, eclass = entry.get("op"), entry.get("eclass")
    children, subsumed = entry.get("children", []), entry.get("subsumed", False)
    if not isinstance(op, str):
        raise _bad_field(name, entry, "op", "a string")
    if not isinstance(eclass, str):
        raise _bad_field(name, entry, "eclass", "a string")
    if not isinstance(subsumed, bool):
        raise _bad_field(name, entry, "subsumed", "true or false")
    if not isinstance(children, list):
        raise _bad_field(name, entry, "children", "a list of node ids")
    for child in children:
        if not isinstance(child, str):
            raise _bad_field(name, entry, "children", "a list of node ids, which are strings")
        if child not in entries:
            raise _dangling(name, child, entries)
    try:
        cost = as_cost(entry.get("cost", 1.0))
    except (TypeError, ValueError, OverflowError):
        raise _bad_field(name, entry, "cost", "a finite number, or null for an unusable node") from None
    return Node(op, tuple(children), eclass, cost, subsumed)


def as_cost(value: Any) -> float | None:
    """A finite float, or None for no cost or an infinite one. Raises Python's own errors for the rest."""
    if value is None or value == math.inf:
        return None
    if isinstance(value, bool) or not math.isfinite(value):
        raise ValueError(value)
    return float(value)


def _bad_field(name: str, entry: dict[str, Any], key: str, wanted: str) -> GraphError:
    if key not in entry:
        return GraphError(f'node {show(name)} has no "{key}": add it, as {wanted}')
    return GraphError(f'the "{key}" of node {show(name)} must be {wanted}, got {show(entry[key])}')


def _dangling(name: str, child: str, entries: dict[str, Any]) -> GraphError:
    members = (k for k, entry in entries.items() if isinstance(entry, dict) and entry.get("eclass") == child)
    member = next(members, None)
    mend = (
        "Add that node, or write the file again without a limit on its size"
        if member is None
        else f"That is a class id, and children are node ids: name one of its nodes, such as {show(member)}"
    )
    return GraphError(f'node {show(name)} has the child {show(child)}, which is not in "nodes". {mend}')


def _roots(roots: Any) -> tuple[str, ...]:
    if not (isinstance(roots, list) and all(isinstance(root, str) for root in roots)):
        raise GraphError(f'"root_eclasses" must be a list of class ids, which are strings, got {show(roots)}')
    return tuple(roots)


def _class_data(entries: Any) -> dict[str, Mapping[str, Any]]:
    if not isinstance(entries, dict):
        raise GraphError(f'"class_data" must be an object from class id to object, got {show(entries)}')
    for eclass, data in entries.items():
        if not isinstance(data, dict) or not all(
            isinstance(data.get(k), str | None) for k in ("type", "let")
        ):
            raise GraphError(
                f'the "class_data" of {show(eclass)} must be an object whose "type" and "let" are strings, '
                f"got {show(data)}"
            )
    return entries
