"""The `--dump` option."""

from collections.abc import Mapping, Sequence

from ..expr.nodes import Expr
from ..layout.layout import Layout
from .files import write_text


def write_dump(path: str, values: Mapping[str, Expr | Layout], facts: Sequence[Expr]) -> None:
    """Write the saturated e-graph of these named values."""
    from ..dump.graph import EGraph

    egraph = EGraph(assume=facts)
    for name, value in values.items():
        egraph.add(value, name=name)
    egraph.saturate()
    write_text(path, egraph.to_json())
