"""What a dump says of each value that was added: what went in, what came out, and both costs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..expr.cost import DEFAULT_COST
from ..extract import Graph
from ..extract.graph import stated_roots
from ..layout.values import Value, exprs_of


class RootRecord(NamedTuple):
    """One entry of a dump's "roots". The first release wrote only the name and the class."""

    name: str | None
    eclass: str
    input: str | None = None
    result: str | None = None
    input_cost: float | None = None
    cost: float | None = None


def describe_result(value: Value, result: Value) -> tuple[str, str, float, float]:
    """The last four fields of a record."""
    return str(value), str(result), DEFAULT_COST(*exprs_of(value)), DEFAULT_COST(*exprs_of(result))


def read_records(graph: Graph) -> tuple[RootRecord, ...]:
    """A field that is absent, or of another type, is None."""

    def read(root: Mapping[str, Any]) -> RootRecord:
        name, *texts = (root[k] if type(root.get(k)) is str else None for k in ("name", "input", "result"))
        costs = [root[k] if type(root.get(k)) in (int, float) else None for k in ("input_cost", "cost")]
        return RootRecord._make([name, root["eclass"], *texts, *costs])

    return tuple(map(read, stated_roots(graph.extra.get("restride"))))
