"""Reading a public function's values, `vars=` and `assume=`: SymPy, arrays and text become our own values."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ..expr.foreign import is_sympy
from ..expr.nodes import Expr, ExprLike
from ..expr.parsing import Ranges, as_expression, declare
from ..simplifier.arguments import Facts, SymPy, list_facts

if TYPE_CHECKING:
    from ..interop.arrays import Array
    from ..layout.index_map import IndexMap
    from ..layout.layout import Layout
    from ..layout.values import Value

ValueLike: TypeAlias = "Layout | Array | IndexMap | ExprLike | SymPy | str"


def read_arguments(
    values: Sequence[Any], ranges: Any, assume: Facts
) -> tuple[Sequence[Any], dict[str, Expr], Facts]:
    """The values, the declared variables by name, and the facts, with the SymPy terms among them read."""
    if "sympy" in sys.modules:
        assume = list_facts(assume)
        entries = [part for item in ranges.items() for part in item] if isinstance(ranges, Mapping) else []
        ends = [end for part in entries for end in (part if isinstance(part, list | tuple) else [part])]
        # Facts alone wait for `check_facts`, which knows the sizes of a layout.
        if any(map(is_sympy, [*values, *ends])):
            from ..interop.sympy.asking import convert_terms

            read, ranges = convert_terms([*values, *assume], ranges)
            values, assume = read[: len(values)], read[len(values) :]
    return values, declare(ranges), assume


def read_value(
    value: ValueLike, ranges: Ranges | None, assume: Facts
) -> tuple[Value, dict[str, Expr], Facts]:
    """`read_arguments` for a question about one value of any kind."""
    (given,), names, assume = read_arguments([value], ranges, assume)
    if isinstance(given, Expr | str):  # Index arithmetic alone starts up without the layouts.
        return as_expression(given, names), names, assume
    from ..interop.arrays import layout_if_array

    return as_value(layout_if_array(given), names), names, assume


def as_value(value: Layout | IndexMap | ExprLike | str, names: Mapping[str, Expr]) -> Value:
    from ..layout.index_map import IndexMap
    from ..layout.layout import Layout

    return value if isinstance(value, Layout | IndexMap) else as_expression(value, names)
