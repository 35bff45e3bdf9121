"""What a dump says of each value that was added: what went in, what came out, and both costs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import ArgumentError
from ..expr.cost import DEFAULT_COST
from ..expr.nodes import Expr, Var, const, quote
from ..expr.parsing import read
from ..extract import Graph
from ..extract.graph import stated_roots
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.values import Value, body_of, masks_of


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
    return str(value), str(result), DEFAULT_COST(*body_of(value)), DEFAULT_COST(*body_of(result))


def write_masks(values: Sequence[object]) -> dict[str, Any]:
    """The "masks" of a dump, if a root is padded. A mask that no equality reads could change unnoticed."""
    masks = [
        {"coords": [coord.name for coord in value.coords], "valid": str(value.valid)}
        if isinstance(value, Layout | IndexMap) and masks_of(value)
        else None
        for value in values
    ]
    return {"masks": masks} if any(masks) else {}


def read_mask(entry: object, coords: Sequence[Var], names: Mapping[str, Expr]) -> Expr:
    """An entry of "masks", over these coordinates."""
    match entry:
        case None:
            return const(1)
        case {"coords": [*own], "valid": str(text)} if len(own) == len(coords):
            return read(text, {**names, **dict(zip(map(str, own), coords, strict=True))})
    raise ArgumentError(f'a mask has {len(coords)} "coords" and the text "valid", and is {quote(entry)}')


def read_records(graph: Graph) -> tuple[RootRecord, ...]:
    """A field that is absent, or of another type, is None."""

    def read_one(root: Mapping[str, Any]) -> RootRecord:
        name, *texts = (root[k] if type(root.get(k)) is str else None for k in ("name", "input", "result"))
        costs = [root[k] if type(root.get(k)) in (int, float) else None for k in ("input_cost", "cost")]
        return RootRecord._make([name, root["eclass"], *texts, *costs])

    return tuple(map(read_one, stated_roots(graph.extra.get("restride"))))
