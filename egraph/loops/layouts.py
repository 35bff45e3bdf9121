"""The loop nest that visits layouts of one shape together."""

from collections.abc import Mapping

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.extents import normalize, weighted_sum
from ..expr.functions import check_name, eq
from ..expr.nodes import Expr, as_expr, brief, quote, variable
from ..expr.walk import names_in, substitute
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS
from ..layout.shapes import coordinates, row_major_strides, show
from ..layout.values import extents_of, facts_about, formula_of, parts_of
from ..simplifier.arguments import Facts
from ..simplifier.claims import require
from .nest import LoopNest


def nest_over(values: Mapping[str, Layout | IndexMap], assume: Facts) -> LoopNest:
    if not values:
        raise ArgumentError("over needs at least one layout, whose shape gives the loops")
    for name, value in values.items():
        if not isinstance(value, Layout | IndexMap):
            raise ArgumentTypeError(f"{quote(name)} must be a layout or an index map, got {quote(value)}")
    facts = facts_about(assume, [e for value in values.values() for e in extents_of(value)], *values.values())
    first, shape = next((name, value.shape) for name, value in values.items())
    taken = {*map(check_name, values), *names_in(facts)}
    for value in values.values():
        taken |= names_in(parts_of(value)).keys() - {coord.name for coord in value.coords}
    taken -= names_in([*map(as_expr, shape)]).keys()
    loops = coordinates(shape, [variable(name, None, None) for name in taken])
    indices, valid = {}, {}
    for name, value in values.items():
        _check_shapes(first, values[first], name, value, facts)
        formula = formula_of(value)
        *entries, mask = substitute(
            [*formula.exprs, formula.valid], dict(zip(formula.coords, loops, strict=True))
        )
        if mask is not ALWAYS:
            valid[name] = mask
        if isinstance(value, IndexMap):
            indices[name] = as_expr(weighted_sum(zip(entries, row_major_strides(value.source), strict=True)))
        elif value.form == "bit_offset":
            indices[name] = _in_elements(name, entries[0], value.bits, [*facts, mask])
        else:
            indices[name] = entries[0]
    return LoopNest(loops, indices, valid=valid, assume=facts)


def _check_shapes(
    first: str, a: Layout | IndexMap, name: str, b: Layout | IndexMap, facts: list[Expr]
) -> None:
    def describe() -> str:
        return f"the shapes must agree, but {first} has {show(a.shape)} and {name} has {show(b.shape)}"

    require(len(a.shape) == len(b.shape), ArgumentError, describe)
    for x, y in zip(a.shape, b.shape, strict=True):
        gap = normalize(x - y)
        require(gap == 0 if isinstance(gap, int) else eq(x, y), ArgumentError, describe, facts)


def _in_elements(name: str, offset: Expr, bits: int, facts: list[Expr]) -> Expr:
    require(
        eq(offset % bits, 0),
        ArgumentError,
        lambda: (
            f"the bit offset `{brief(offset)}` of {name} must be a whole number of its {bits}-bit elements"
        ),
        facts,
    )
    return offset // bits
