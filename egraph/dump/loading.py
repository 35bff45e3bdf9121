"""`load`: a dump as live values."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import Any

from ..errors import ArgumentError
from ..expr.nodes import Expr, brief
from ..expr.numpy_functions import NotAnArray
from ..expr.parsing import Ranges
from ..extract import Graph, read
from .checking import Findings, check_dump
from .graph import EGraph
from .reading import DumpReader, Readable, Unreadable
from .roots import RootRecord, read_records


class Dump(NotAnArray):
    """The expressions, maps, layouts and nests of an e-graph file. `dump[id_or_name]` is one of them."""

    def __init__(self, reader: DumpReader) -> None:
        self._reader = reader
        self._graph = reader.graph

    @property
    def vars(self) -> Mapping[str, Expr]:
        """The declared variables and tables, by name."""
        return dict(self._reader.variables)

    @property
    def assume(self) -> tuple[Expr, ...]:
        """The facts under which the members of each class are equal."""
        return self._reader.facts

    def __getitem__(self, id_or_name: str) -> Readable:
        try:
            return self._reader.required_value(self._graph.find_class(id_or_name))
        except Unreadable as error:
            raise ArgumentError(
                f"the class {brief(id_or_name)} is no expression, index map or layout: {error}"
            ) from None

    @property
    def roots(self) -> tuple[Readable, ...]:
        """The value of each entry of "root_eclasses"."""
        return tuple(self[root] for root in self._graph.roots)

    @property
    def results(self) -> tuple[RootRecord, ...]:
        """For each `add`: its `name`, `eclass`, `input` and `result` as text, `input_cost` and `cost`.

        >>> import restride as rs
        >>> from restride.extract import loads
        >>> g = rs.EGraph()
        >>> _ = g.add(rs.var("i", 7) % 7), g.saturate()
        >>> load(loads(g.to_json())).results[0][2:]
        ('i % 7', 'i', 6, 0)
        """
        return read_records(self._graph)

    @property
    def values(self) -> dict[str, Readable]:
        """The value of every class that has one, by class id."""
        found = ((class_id, self._reader.value(class_id)) for class_id in self._graph.classes)
        return {class_id: value for class_id, value in found if value is not None}

    def to_egraph(self) -> EGraph:
        """A new e-graph with the dump's facts, and its roots and named values.

        If no root is a value, it gets every value, named by its class id. The file's equalities are not
        taken on trust: `saturate` finds them anew.
        """
        values, names = self.values, self._graph.names
        egraph = EGraph(assume=self.assume)
        if not any(root in values for root in self._graph.roots):
            names = {**names, **{class_id: class_id for class_id in values}}
        unused: dict[str, list[str]] = {}
        for name, class_id in names.items():
            unused.setdefault(class_id, []).append(name)
        for root in self._graph.roots:
            if root in values:
                egraph.add(values[root], name=unused[root].pop(0) if unused.get(root) else None)
        for class_id, left in unused.items():
            for name in left if class_id in values else ():
                egraph.add(values[class_id], name=name)
        return egraph

    def check(self, *, work: int | None = None) -> Findings:
        """Verify the file's equalities and bounds, as `restride check` does. `work` limits each search."""
        return check_dump(self._reader, work)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(load, vars=self._reader.variables), (self._graph,)

    def __repr__(self) -> str:
        return f"<Dump of {len(self._graph.nodes):,} nodes in {len(self._graph.classes):,} classes>"


def load(source: str | os.PathLike[str] | Graph, *, vars: Ranges | None = None) -> Dump:
    """Open an e-graph file, or a `restride.extract.Graph`. `vars` adds to or replaces the file's ranges.

    >>> import restride as rs
    >>> from restride.extract import loads
    >>> g = rs.EGraph()
    >>> root = g.add(rs.Layout.strided((4, 6), (1, 4), bits=8), name="w")
    >>> _ = g.saturate()
    >>> dump = load(loads(g.to_json()))
    >>> dump["w"], dump.check().status
    (Layout.column_major((4, 6), bits=8), 'proved')
    """
    return Dump(DumpReader(source if isinstance(source, Graph) else read(source), vars=vars))
