"""The `--dump` option."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..expr.nodes import Expr
from ..layout.layout import Layout
from .files import write_text

if TYPE_CHECKING:
    from ..dump.rule import UserRule
    from ..loops.nest import LoopNest


def write_dump(
    path: str,
    name: str,
    value: "Expr | Layout | LoopNest",
    facts: Sequence[Expr],
    *,
    result: "Expr | LoopNest | None" = None,
    effort: float = 1,
    rules: Sequence["UserRule"] = (),
    index_bits: int | None = None,
) -> None:
    """Write the saturated e-graph of a value. The class of the `result` that was printed gets that name."""
    from ..dump.graph import EGraph

    egraph = EGraph(assume=facts, rules=rules, index_bits=index_bits)
    egraph.add(value, name=name)
    egraph.saturate(effort=effort)
    if result is not None and not _is_same(egraph.extract(name), result):
        egraph.add(result, name="result")
        egraph.saturate(effort=effort)
        result = None
    dump = json.loads(egraph.to_json())
    if result is not None:
        dump["class_data"][dump["root_eclasses"][0]]["let"] += ", result"
    write_text(path, json.dumps(dump))


def _is_same(a: object, b: object) -> bool:
    return a is b if isinstance(a, Expr) else a == b
