"""`Expr.subs`: substitution that also reaches the ranges of the variables and tables that stay."""

from collections.abc import Mapping
from typing import Any

from ..errors import ArgumentError, ArgumentTypeError
from .functions import check_range
from .lookups import table, unknown_table
from .nodes import Const, Expr, Table, Var, as_expr, node, quote, variable
from .walk import operands_and_bounds, postorder, substitute, variables


def replace_variables(root: Expr, mapping: Mapping[Any, Any]) -> Expr:
    if not isinstance(mapping, Mapping):
        raise ArgumentTypeError(f"subs takes a mapping, such as {{i: 3}}; got {quote(mapping)}")
    for key in mapping:
        if not isinstance(key, str | Var | Table):
            raise ArgumentTypeError(f"subs replaces variables and tables, or their names; got {quote(key)}")
    variables([root, *[key for key in mapping if isinstance(key, Expr)]])  # Refuses a name's second meaning.
    named = {key if isinstance(key, str) else key.name: value for key, value in mapping.items()}
    if len(named) < len(mapping):
        raise ArgumentError("subs was given a variable and also its name: give each once")

    new: dict[Any, Any] = {None: None}
    # A variable that stays, with a new range, is the same variable where a replacement mentions it.
    moved: dict[Expr, Expr] = {}
    for _ in range(2):
        for expr in postorder([root], operands_and_bounds):
            if not isinstance(expr, Var | Table):
                new[expr] = node(expr.op, *[new[arg] for arg in expr.args]) if expr.args else expr
            elif expr.name in named:
                (new[expr],) = substitute([_read_replacement(expr, named[expr.name])], moved)
            elif all(new[end] is end for end in operands_and_bounds(expr)):
                new[expr] = expr
            else:
                new[expr] = moved[expr] = _with_bounds(expr, new)
        if not moved:
            break
    result: Expr = new[root]
    variables([result])
    return result


def _read_replacement(old: Var | Table, value: Any) -> Expr:
    if isinstance(old, Var):
        return as_expr(value)
    if isinstance(value, Table):
        return value
    if isinstance(value, Expr) or not hasattr(value, "__len__"):
        raise ArgumentTypeError(f"{old.name} is replaced by a table or its entries, got {quote(value)}")
    low, high = (end if isinstance(end, Const) else None for end in (old.low, old.high))
    filled = table(old.name, value, values=(low, high), injective=old.injective and old.entries is None)
    if isinstance(old.length, Const) and filled.length is not old.length:
        raise ArgumentError(f"{old.name} has {old.length} entries, got {filled.length}")
    return filled


def _with_bounds(old: Var | Table, new: Mapping[Any, Any]) -> Expr:
    low, high = new[old.low], new[old.high]
    if isinstance(old, Table):
        return unknown_table(old.name, new[old.length], low, high, old.injective)
    check_range(old.name, low, high)
    return variable(old.name, low, high, old.multiple_of)
