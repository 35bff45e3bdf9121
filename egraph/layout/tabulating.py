"""A layout's or an index map's value at every coordinate, and in every iteration of its loops, with NumPy."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentError, LimitError, UndefinedError
from ..expr.definedness import definedness, describe_hazards
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Var, as_expr, brief
from ..expr.walk import postorder, variables
from ..prover.arrays import CELLS, INT64, evaluate_arrays
from ..prover.entries import unknown_tables
from ..prover.magnitudes import UNBOUNDED, find_magnitudes
from ..prover.problem import clamp_value, evaluate_ends
from .index_map import IndexMap
from .layout import Layout
from .values import formula_of

MAX_POINTS = 1 << 22
"""The most coordinates times iterations."""


class Tabulation(NamedTuple):
    iterations: list[dict[str, int]]
    """The values of the loop indices. Without any, there is one empty iteration."""
    places: Any
    """Of the shape `(iterations, *shape)`: addresses in bits, or row-major positions in a map's source."""
    valid: Any
    """Where there is an element. Elsewhere the place is 0."""


def tabulate(value: Layout | IndexMap, purpose: str, *, has_loops: bool = True) -> Tabulation:
    """Every bounded variable outside the shape is a loop index. `purpose` starts the error for any other."""
    formula, place = formula_of(value), write_place(value)
    extents = [*map(as_expr, (*value.shape, *(value.source if isinstance(value, IndexMap) else ())))]
    free = [var for var in variables([*extents, place, formula.valid]) if var not in formula.coords]
    sizes, ranges = variables(extents), intervals(free)
    unknown = [
        var.name for var in free if not has_loops or var in sizes or math.inf in map(abs, ranges[var])
    ] + [table.name for table in unknown_tables([*extents, place, formula.valid])]
    if unknown:
        advice = "; a loop index needs a bounded range, and no part in the shape" * has_loops
        raise ArgumentError(f"{purpose}: put a value in place of {', '.join(unknown)}{advice}")
    shape = [extent.evaluate({}) for extent in extents[: value.rank]]
    iterations = _list_iterations(free, math.prod(shape))
    whole = (len(iterations), *shape)
    if not math.prod(whole):
        return Tabulation(iterations, np.zeros(whole, np.int64), np.zeros(whole, bool))
    number, *coord = np.indices(whole, sparse=True)
    columns = dict(zip(formula.coords, coord, strict=True))
    for var in free:
        columns[var] = np.array([point[var.name] for point in iterations], object)[number]
    roots = [place, formula.valid, definedness(place), definedness(formula.valid)]
    places, mask, has_place, has_mask = evaluate_columns(roots, columns, whole)
    if ((has_mask == 0) | ((mask != 0) & (has_place == 0))).any():
        raise UndefinedError(f"{brief(value, 200)} {describe_hazards(roots[:2])}")
    return Tabulation(iterations, np.where(mask != 0, places, 0), mask != 0)


def write_place(value: Layout | IndexMap) -> Expr:
    """Over the coordinates: the address in bits, or the row-major position in the source."""
    if isinstance(value, Layout):
        return formula_of(value).exprs[0] * value._unit
    place = as_expr(0)
    for entry, extent in zip(value.entries, value.source, strict=True):
        place = place * extent + entry
    return place


def evaluate_columns(roots: Sequence[Expr], columns: Mapping[Var, Any], shape: Sequence[int]) -> list[Any]:
    """An array of this shape for each root, given one that broadcasts to it for each variable."""
    order, largest = postorder(roots), max(find_magnitudes(intervals(roots)).values())
    kind = np.int64 if largest < INT64 else object
    spread = {
        var: np.broadcast_to(column.astype(kind), shape) for var, column in columns.items() if var in order
    }
    results = [np.empty(math.prod(shape), kind) for _ in roots]
    block = max(64, CELLS // len(order))
    for start in range(0, math.prod(shape), block):
        values: dict[Expr, Any] = {var: column.flat[start : start + block] for var, column in spread.items()}
        with np.errstate(all="ignore"):  # Only a value that is undefined can overflow.
            evaluate_arrays(order, values, kind, is_unbounded=largest >= UNBOUNDED)
        for root, result in zip(roots, results, strict=True):
            result[start : start + block] = values[root]
    return [result.reshape(shape) for result in results]


def _list_iterations(loops: Sequence[Var], size: int) -> list[dict[str, int]]:
    """A range may depend on the variables before it."""
    points: list[dict[str, int]] = [{}]
    _check_size(1, size)
    for var in loops:
        ranges, count = [], 0
        for point in points:
            low, high = evaluate_ends(var, point)
            assert low is not None and high is not None
            first, step = clamp_value(low, low, None, var.multiple_of), var.multiple_of
            count += max(0, -((first - high) // step))
            _check_size(count, max(size, 32))  # An iteration costs as much as a warp's coordinates.
            ranges.append(range(first, high, step))
        points = [{**point, var.name: k} for point, each in zip(points, ranges, strict=True) for k in each]
    return points


def _check_size(iterations: int, size: int) -> None:
    if iterations * size > MAX_POINTS:
        raise LimitError(
            f"the coordinates of all iterations are past the limit of {MAX_POINTS:,}: "
            "ask about fewer values, or narrow the range of a loop index"
        )
