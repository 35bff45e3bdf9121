"""`rs.trace`."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from ...errors import ArgumentError, ArgumentTypeError
from ...expr.nodes import Expr, quote
from ...layout.index_map import IndexMap
from ...layout.shapes import OneOrMany, as_extents, free_variables
from ...simplifier.arguments import Facts, check_satisfiable_facts
from .casts import keep_sizes_in
from .context import check_constants, refuse, tracing
from .sizes import PLAIN_SIZES, Size, unwrap


def trace(
    function: Callable[[Any], Any], shape: OneOrMany, *, library: str = "numpy", assume: Facts = ()
) -> Any:
    """The index map of a function that rearranges one array of this shape. It runs once, on no data.

    `library` is "numpy" or "torch". A tuple, list or dict of arrays gives the same of maps. The result holds
    at every size that the ranges and `assume` allow, and whatever cannot be traced raises `TraceError`.

    >>> import restride as rs
    >>> rs.trace(lambda x: x.reshape(-1, 2, 4).swapaxes(1, 2), (rs.size("n"), 8)).shape
    (n, 4, 2)
    """
    if not callable(function):
        raise ArgumentTypeError(f"trace takes a function of one array, got {quote(function)}")
    if library not in ("numpy", "torch"):
        raise ArgumentError(f'library is "numpy" or "torch", got {quote(library)}')
    tracer = import_module(f".{library}_tracing", __package__)
    extents = as_extents(shape, "the shape")
    named = _sizes_named_by(function)
    facts = check_satisfiable_facts(assume, free_variables(extents), named)
    if is_symbolic := bool(named) or any(isinstance(extent, Expr) for extent in extents):
        function = keep_sizes_in(function)
    with tracing(IndexMap.identity(extents), facts, is_symbolic=is_symbolic) as state, PLAIN_SIZES.applied():
        result = tracer.run(function, state.start)
        check_constants("the function's result")
        found: list[IndexMap] = []
        maps = _collect(result, tracer.map_of, found)
        if not found:
            refuse("the function's result", f"it holds no array, and is {quote(result)}")
    return maps


def _sizes_named_by(function: Callable[..., object]) -> dict[str, Expr]:
    """Those that the function closes over or reads as globals, which a fact in text may name too."""
    values: list[object] = []
    with contextlib.suppress(TypeError, ValueError):  # It is not written in Python, or a cell is empty.
        names = inspect.getclosurevars(function)
        values = [*names.globals.values(), *names.nonlocals.values()]
    return {var.name: var for value in values if isinstance(value, Expr) for var in value.variables}


def _collect(result: Any, map_of: Callable[[object], IndexMap | None], found: list[IndexMap]) -> Any:
    """The result with a map for each array. Sizes, text and None may come beside them."""
    if (index_map := map_of(result)) is not None:
        found.append(index_map)
        return index_map
    if isinstance(result, Mapping):
        return {key: _collect(value, map_of, found) for key, value in result.items()}
    if isinstance(result, tuple | list):
        parts = [_collect(value, map_of, found) for value in result]
        if hasattr(result, "_make"):
            return result._make(parts)
        return parts if isinstance(result, list) else tuple(parts)
    if result is None or isinstance(result, Size | Expr | int | str):
        return unwrap(result)
    refuse("the function's result", f"this {type(result).__name__} is no rearrangement of its argument")
