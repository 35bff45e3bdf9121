"""The parts of an expression, an index map or a layout, whichever it is."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar, cast

from ..expr.extents import Extent
from ..expr.nodes import Expr, Var, as_expr
from ..expr.walk import tables, variables
from ..prover.entries import unknown_tables
from ..simplifier.arguments import Facts, check_satisfiable_facts, list_facts
from .formula import Formula, bind
from .index_map import IndexMap, build_index_map
from .layout import Form, Layout, build_layout, live_sizes, offset_formula
from .masks import ALWAYS
from .shapes import free_variables

Value: TypeAlias = Expr | IndexMap | Layout
V = TypeVar("V", bound=IndexMap | Layout)


def exprs_of(value: Value) -> Sequence[Expr]:
    """What a value is written with, apart from its extents and its mask."""
    if isinstance(value, Expr):
        return [value]
    return value.exprs if isinstance(value, Layout) else value.entries


def masks_of(value: Value) -> list[Expr]:
    """The mask of a padded value, and nothing for any other: the facts that hold at each element."""
    return [] if isinstance(value, Expr) or value.valid is ALWAYS else [value.valid]


def valid_at(value: Value, coord: Sequence[Extent]) -> Expr:
    """The mask at a coordinate, which must be in range."""
    return ALWAYS if isinstance(value, Expr) or value._formula is None else value._formula.valid_at(coord)


def with_mask(value: V, valid: Extent = 1) -> V:
    """The same offset or entries under another mask over `value.coords`, or under none, unchecked."""
    if as_expr(valid) is value.valid:
        return value
    made: IndexMap | Layout
    if isinstance(value, Layout):
        form: Form = "bit_offset" if value.form == "bit_offset" else "element_offset"
        made = build_layout(form, value.shape, value.bits, offset_formula(value).exprs, value.coords, valid)
    else:
        made = build_index_map(value.shape, value.source, value.entries, value.coords, valid)
    return cast(V, made._built_from(value._sizes))


def extents_of(value: Value) -> list[Expr]:
    """Those of its shape, and then those of an index map's source."""
    shape = () if isinstance(value, Expr) else value.shape
    return [*map(as_expr, (*shape, *(value.source if isinstance(value, IndexMap) else ())))]


def body_of(value: Value) -> list[Expr]:
    """All that is computed for an element: its expressions, and last its mask if it has one."""
    return [*exprs_of(value), *masks_of(value)]


def parts_of(value: Value) -> list[Expr]:
    """Its extents, its expressions, and its mask if it has one."""
    return [*extents_of(value), *body_of(value)]


def formula_of(value: IndexMap | Layout) -> Formula:
    """The entries or the offset, over the coordinates."""
    if isinstance(value, Layout):
        return offset_formula(value)
    return bind(value.shape, value.coords, value.entries, value.source, value.valid)


def sizes_of(value: Value) -> list[Var]:
    """The variables that a value is written with, other than its coordinates."""
    if isinstance(value, Expr):
        return variables([value])
    coords = set(value.coords)
    return [var for var in variables(parts_of(value)) if var not in coords]


def list_unknowns(layout: Layout) -> list[str]:
    """The names of the sizes and of the unknown tables that a layout's addresses depend on."""
    return [var.name for var in live_sizes(layout)] + [
        table.name for table in unknown_tables(parts_of(layout))
    ]


def named_sizes(*values: object) -> dict[str, Expr]:
    """By name, every size that the layouts and index maps among these were built from."""
    return {var.name: var for value in values if isinstance(value, Layout | IndexMap) for var in value._sizes}


def facts_about(assume: Facts, extents: Sequence[Extent], *values: object) -> list[Expr]:
    """An `assume=` argument as conditions. Text may name the extents' and the values' sizes and tables."""
    names = named_sizes(*values)
    if facts := list_facts(assume):
        parts = [part for value in values if isinstance(value, Layout | IndexMap) for part in parts_of(value)]
        names |= {table.name: table for table in tables(parts)}
    return list(check_satisfiable_facts(facts, free_variables(extents), names))
