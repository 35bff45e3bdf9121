"""An expression's value at every coordinate of a small static shape, with NumPy."""

import math
from collections.abc import Sequence
from typing import Any

from ..expr.definedness import definedness
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Var
from .arrays import CELLS, EXACT_PENALTY, INT64, evaluate_arrays
from .entries import unknown_tables
from .magnitudes import UNBOUNDED, find_magnitudes

_OPERATORS_PER_POINT = 64
"""A coordinate counts as one unit of work for each so many operators."""


def tabulate(root: Expr, coords: Sequence[Var], shape: Sequence[int], work: int) -> tuple[Any, Any] | None:
    """The values where the root is defined, sorted, and the row-major numbers of their coordinates.

    None at once if the shape is too large for the work, or if a table's entries are unknown.
    """
    count = math.prod(shape)
    if count > work or unknown_tables([root]):
        return None
    has_value = definedness(root)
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
