"""An expression's value at every coordinate of a small shape, with NumPy."""

import math
from collections.abc import Sequence
from typing import Any

from ..expr.definedness import definedness
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Var, const, fold, node
from ..expr.walk import conjuncts, operands_and_bounds, postorder, variables
from .arrays import CELLS, EXACT_PENALTY, INT64, evaluate_arrays
from .entries import unknown_tables
from .magnitudes import UNBOUNDED, find_magnitudes
from .problem import add_definedness

_OPERATORS_PER_POINT = 64
"""A coordinate counts as one unit of work for each so many operators."""


def tabulate(
    root: Expr, coords: Sequence[Var], shape: Sequence[int], work: int, valid: Expr | None = None
) -> tuple[Any, Any] | None:
    """The values where the root is valid and defined, sorted, and the row-major numbers of their coordinates.

    None at once if the shape is too large for the work, or if a table's entries are unknown.
    """
    count = math.prod(shape)
    if count > work or unknown_tables([root] if valid is None else [root, valid]):
        return None
    has_value = definedness(root)
    if valid is not None and valid is not const(1):
        has_value = node("and", node("and", definedness(valid), valid), has_value)
    known = find_magnitudes(intervals([*coords, root, has_value]))
    largest = max(known.values(), default=0)
    price = (len(known) // _OPERATORS_PER_POINT + 1) * (1 if largest < INT64 else EXACT_PENALTY)
    if largest >= UNBOUNDED or count * price > work:
        return None
    import numpy as np

    kind = np.int64 if largest < INT64 else object
    block = max(64, CELLS // (len(known) + 1))
    results, numbers = [], []
    for start in range(0, count, block):
        rest = here = np.arange(start, min(start + block, count), dtype=np.int64)
        values: dict[Expr, Any] = {}
        for var, extent in zip(coords[::-1], shape[::-1], strict=True):
            rest, digit = np.divmod(rest, extent)
            values[var] = digit.astype(kind)
        evaluate_arrays(known, values, kind)
        defined = np.broadcast_to(values[has_value] != 0, here.shape)
        results.append(np.broadcast_to(values[root], here.shape)[defined])
        numbers.append(here[defined])
    table = np.concatenate(results)
    order = np.argsort(table, kind="stable")
    return table[order], np.concatenate(numbers)[order]


def list_points(
    names: Sequence[Var], facts: Sequence[Expr], roots: Sequence[Expr], work: int
) -> list[Any] | None:
    """For each root, its values at all points where the facts hold and the roots are defined.

    A range may depend on the variables before it. None if there are too many points for the work.
    """
    ends = [end for var in names for end in operands_and_bounds(var)]
    pending = conjuncts(add_definedness([*facts, *map(definedness, roots)], names))
    known = find_magnitudes(intervals([*names, *ends, *pending, *roots]))
    if len(ends) < 2 * len(names) or max(known.values(), default=0) >= INT64 or unknown_tables(known):
        return None
    import numpy as np

    most, count = work // (len(known) // _OPERATORS_PER_POINT + 1), 1
    columns: dict[Expr, Any] = {}

    def compute(exprs: Sequence[Expr]) -> list[Any]:
        order, results = postorder(exprs), [np.empty(count, np.int64) for _ in exprs]
        block = max(64, CELLS // (len(order) + 1))
        for start in range(0, count, block):
            values = {var: column[start : start + block] for var, column in columns.items()}
            evaluate_arrays(order, values, np.int64)
            for expr, result in zip(exprs, results, strict=True):
                result[start : start + block] = values[expr]
        return results

    for var in names:
        low, high = compute(operands_and_bounds(var))
        first = -(-low // var.multiple_of)
        lengths = np.maximum((high - 1) // var.multiple_of - first + 1, 0)
        if lengths.sum(dtype=float) > most:
            return None
        count = int(lengths.sum())
        columns = {other: column.repeat(lengths) for other, column in columns.items()}
        columns[var] = (
            np.arange(count) + (first + lengths - lengths.cumsum()).repeat(lengths)
        ) * var.multiple_of
        ready = [fact for fact in pending if columns.keys() >= set(variables([fact]))]
        pending = [fact for fact in pending if fact not in ready]
        (holds,) = compute([fold("and", [1, *ready])])
        columns = {other: column[holds != 0] for other, column in columns.items()}
        count = len(columns[var])
    return compute(roots)
