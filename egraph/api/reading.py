"""Reading a public function's values, `vars=` and `assume=`: SymPy, arrays and text become our own values."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import ParseError
from ..expr.foreign import is_sympy
from ..expr.nodes import Expr, ExprLike
from ..expr.parsing import Ranges, as_expression, check_text, declare
from ..expr.walk import names_in
from ..simplifier.arguments import Facts, SymPy, check_facts, list_facts

if TYPE_CHECKING:
    from ..interop.arrays import Array
    from ..layout.index_map import IndexMap
    from ..layout.layout import Layout
    from ..layout.values import Value

ValueLike: TypeAlias = "Layout | Array | IndexMap | ExprLike | SymPy | str"


def parse(text: str, *, vars: Ranges | None = None, dialect: str | None = None, assume: Facts = ()) -> Expr:
    """Read an expression. Text is never run as code.

    `vars` maps each name to a range: `n` for `[0, n)`, or a pair `(start, stop)`. A bound is an integer,
    None, an expression, or text over the other names. `vars` may also hold the variables themselves,
    and tables, which JSON writes as `{"entries": [0, 2, 1]}` or `{"length": 64, "values": 99}`.

    With the `dialect` "c", "triton", "python" or "numpy", the text means what it does in that language. An
    unsigned value or a narrowing cast is refused unless the ranges and `assume` prove that it does not wrap.

    >>> parse("t = i*8 + j; t//3 + t%3", vars={"i": 4, "j": 8})
    (i * 8 + j) // 3 + (i * 8 + j) % 3
    >>> parse("t > 3 ? threadIdx.x / 8 : t % 5", vars={"t": 8, "threadIdx.x": 128}, dialect="c")
    where(t > 3, tdiv(threadIdx.x, 8), trem(t, 5))
    """
    names = declare(vars)
    (value,), _ = read_dialect([check_text(text)], names, assume, dialect)
    return as_expression(value, names)


def read_in_dialect(text: str, names: Mapping[str, Expr], dialect: str | None, facts: Sequence[Expr]) -> Expr:
    """Text as an expression that is proved to have its value wherever the facts hold."""
    if dialect is None:
        return as_expression(text, names)
    from ..expr.definedness import definedness  # Late, as the notation itself needs none of these.
    from ..expr.dialects import get_dialect
    from ..expr.functions import where
    from ..expr.translating import translate
    from ..simplifier.claims import require

    expr, provisos, _ = translate(text, names, get_dialect(dialect))
    for claim, otherwise in provisos:
        require(where(definedness(claim), claim, 1), ParseError, otherwise.__str__, facts)
    return expr


def read_dialect(
    values: Sequence[Any], ranges: Any, assume: Facts, dialect: str | None, *, with_coords: bool = False
) -> tuple[Sequence[Any], Facts]:
    """The values and the facts, with their text read in the dialect, also inside a list or a dict."""
    if dialect is None:
        return values, assume
    from ..expr.dialects import get_dialect

    get_dialect(dialect)
    built = [part for value in values for part in _list_parts(value) if not isinstance(part, str)]
    converted, names, assume = read_arguments(built, ranges, assume)
    listed = list_facts(assume)
    names = names | _find_names([*converted, *listed], with_coords)
    facts = list(check_facts([fact for fact in listed if not isinstance(fact, str)], (), names))
    for fact in listed:
        if isinstance(fact, str):  # It may rely on those before it.
            facts.append(read_in_dialect(fact, names, dialect, facts))

    def read(value: Any) -> Any:
        return read_in_dialect(value, names, dialect, facts) if isinstance(value, str) else value

    def read_parts(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: read(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(read, value))
        return read(value)

    return list(map(read_parts, values)), facts


def _list_parts(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return value if isinstance(value, list | tuple) else [value]


def _find_names(values: Sequence[Any], with_coords: bool) -> dict[str, Expr]:
    """What text may name beside these values."""
    names = names_in([value for value in values if isinstance(value, Expr)])
    if others := [value for value in values if not isinstance(value, Expr | str)]:
        from ..layout.index_map import IndexMap
        from ..layout.layout import Layout
        from ..layout.values import named_sizes, parts_of
        from ..loops.nest import LoopNest, parts_of_nest

        for value in others:
            if isinstance(value, LoopNest):
                names |= names_in([*value.original, *parts_of_nest(value)])
            elif isinstance(value, Layout | IndexMap):
                names |= named_sizes(value) | names_in([*parts_of(value), *value.coords])
                for coord in () if with_coords else value.coords:
                    del names[coord.name]
    return names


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
