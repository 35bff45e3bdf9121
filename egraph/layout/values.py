"""The parts of an expression, an index map or a layout, whichever it is."""

from collections.abc import Sequence
from typing import TypeAlias

from ..expr.extents import Extent
from ..expr.nodes import Expr, Var, as_expr
from ..expr.walk import variables
from ..simplifier.arguments import Facts, check_satisfiable_facts
from .formula import Formula, bind
from .index_map import IndexMap
from .layout import Layout, offset_formula
from .shapes import free_variables

Value: TypeAlias = Expr | IndexMap | Layout


def exprs_of(value: Value) -> Sequence[Expr]:
    """What a value is written with, apart from its extents."""
    if isinstance(value, Expr):
        return [value]
    return value.exprs if isinstance(value, Layout) else value.entries


def parts_of(value: IndexMap | Layout) -> list[Expr]:
    """Its extents and its expressions."""
    source = value.source if isinstance(value, IndexMap) else ()
    return [*map(as_expr, (*value.shape, *source)), *exprs_of(value)]


def formula_of(value: IndexMap | Layout) -> Formula:
    """The entries or the offset, over the coordinates."""
    if isinstance(value, Layout):
        return offset_formula(value)
    return bind(value.shape, value.coords, value.entries, value.source)


def sizes_of(value: Value) -> list[Var]:
    """The variables that a value is written with, other than its coordinates."""
    if isinstance(value, Expr):
        return variables([value])
    coords = set(value.coords)
    return [var for var in variables(parts_of(value)) if var not in coords]


def named_sizes(*values: object) -> dict[str, Expr]:
    """By name, every size that the layouts and index maps among these were built from."""
    return {var.name: var for value in values if isinstance(value, Layout | IndexMap) for var in value._sizes}


def facts_about(assume: Facts, extents: Sequence[Extent], *values: object) -> list[Expr]:
    """An `assume=` argument as conditions. Text may name the variables of the extents and of the values."""
    return list(check_satisfiable_facts(assume, free_variables(extents), named_sizes(*values)))
