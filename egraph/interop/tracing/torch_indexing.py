"""PyTorch's indexing, which differs from NumPy's: integers select first, and take no part in the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...expr.nodes import Expr, brief
from ...layout.index_map import IndexMap
from ...layout.shapes import as_axis, show
from ...simplifier.claims import at_most
from . import indexing
from .indexing import Indices
from .rearranging import check, flatten, narrow

_LONGEST_KEY = 32
"""PyTorch reads a shorter list that holds more than integers as a tuple."""


def subscript(m: IndexMap, key: object) -> IndexMap:
    """`m[key]`, where a tensor in the key has become an array or `Indices`."""
    if isinstance(key, list) and len(key) < _LONGEST_KEY and any(map(_is_more_than_an_integer, key)):
        key = tuple(key)
    items = [_read_item(item) for item in (key if isinstance(key, tuple) else [key])]
    if gaps := [place for place, item in enumerate(items) if item is ...]:
        # One that stands for no axis does not part two arrays, as it does in NumPy.
        items[gaps[0] : gaps[0] + 1] = [slice(None)] * (m.rank - sum(map(indexing.count_axes, items)))
    if any(isinstance(item, np.ndarray | Indices) for item in items):
        integers: list[object] = []
        for item in items:
            integers += [item] if isinstance(item, int | Expr) else [slice(None)] * indexing.count_axes(item)
        m, items = m[tuple(integers)], [item for item in items if not isinstance(item, int | Expr)]
    return indexing.subscript(m, tuple(items))


def _is_more_than_an_integer(item: object) -> bool:
    return item is None or item is ... or isinstance(item, Sequence | slice | np.ndarray | Indices)


def _read_item(item: object) -> object:
    if isinstance(item, slice) and item.step is not None:
        check(at_most(1, item.step), f"a slice's step must be positive, got {brief(item.step)}")
    return indexing.read_item(item.astype(bool) if getattr(item, "dtype", None) == np.uint8 else item)  # type: ignore[attr-defined]


def _from_the_start(index: Any) -> Any:
    """The index, for an operator that takes no negative one."""
    if isinstance(index, Indices):
        index.check_range(0, None, "an index is negative")
    else:
        check(index.dtype.kind == "i" and not (index < 0).any(), "an index is negative, or no integer")
    return index


def index_select(m: IndexMap, dim: int, index: Any) -> IndexMap:
    check(len(index.shape) <= 1, f"the index must have one axis, and has the shape {show(index.shape)}")
    result = indexing.take(m, _from_the_start(index), dim)
    return result if index.shape else result.expand_dims(as_axis(dim, m.rank))


def take_along(m: IndexMap, index: Any, dim: int | None = None) -> IndexMap:
    return indexing.gather(m, index, dim) if dim is not None else flatten(indexing.take(flatten(m), index, 0))


def embed(m: IndexMap, index: Any) -> IndexMap:
    check(m.rank == 2, f"the weights must have two axes, and have the shape {show(m.shape)}")
    return indexing.take(m, _from_the_start(index), 0)


def gather(m: IndexMap, dim: int, index: Any, *, sparse_grad: bool = False) -> IndexMap:
    """Nothing broadcasts: on the other axes, a shorter index reads the first elements."""
    check(len(index.shape) == m.rank, f"the index needs {m.rank} axes, and has the shape {show(index.shape)}")
    along = as_axis(dim, m.rank)
    for axis, extent in enumerate(index.shape):
        m = m if axis == along else narrow(m, axis, 0, extent)
    return indexing.gather(m, _from_the_start(index), along)
