"""Triton's linear layouts: index maps in which each bit XORs in one coordinate of the source."""

import functools
import itertools
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import ArgumentError, ArgumentTypeError, LimitError, OutOfRangeError, Undecided
from ...expr.extents import Extent, evaluate_extent, product
from ...expr.functions import eq
from ...expr.gf2 import BitMatrix, count_bits, find_bit_matrix
from ...expr.nodes import Expr, Var, brief, fold, quote
from ...expr.walk import evaluate, names_in
from ...simplifier.deciding import decide
from ..index_map import IndexMap, build_index_map
from ..masks import ALWAYS
from ..shapes import OneOrMany, as_extents, as_shape, coordinates, show
from .swizzle import as_integer

MAX_BASES = 256
"""The most bits of all axes together, and of one entry."""

_TOO_LARGE = f"a linear layout of more than {MAX_BASES} bits is past the limit"
_GLUON_AXES = ("offset_bases", "reg_bases", "lane_bases", "warp_bases", "block_bases")


def from_bases(bases: Any, *, source: "OneOrMany | None" = None) -> IndexMap:
    """A linear layout. For each axis, `bases` lists the coordinate of `source` that each bit XORs in.

    The lowest bit comes first. The source is by default the least powers of two that hold the bases.
    Triton's `LinearLayout` and Gluon's linear layouts are read too.

    >>> m = from_bases([[[0, 1], [0, 2]], [[1, 0], [2, 1], [0, 4]]], source=(4, 8))
    >>> m.shape, m(1, 2)
    ((4, 8), (2, 0))
    """
    own: Any
    if hasattr(bases, "out_dims"):
        bases, own = [axis for _, axis in bases.bases], [extent for _, extent in bases.out_dims]
    elif hasattr(bases, "block_bases"):
        own = getattr(bases, "shape", None) if hasattr(bases, "reg_bases") else None
        bases = [getattr(bases, name) for name in _GLUON_AXES if hasattr(bases, name)]
    else:
        bases, own = bases.values() if isinstance(bases, Mapping) else bases, None
    axes = [[_check_basis(basis) for basis in _as_list(axis)] for axis in _as_list(bases)]
    every = [basis for axis in axes for basis in axis]
    if max([len(every), *(entry.bit_length() for basis in every for entry in basis)]) > MAX_BASES:
        raise LimitError(_TOO_LARGE)
    reach = [functools.reduce(operator.or_, column) for column in itertools.zip_longest(*every, fillvalue=0)]
    if source is None:
        source = [1 << top.bit_length() for top in reach] if own is None else own
    read, shape = as_shape(source, "the source"), as_shape([1 << len(axis) for axis in axes])
    for basis in every:
        if len(basis) != len(read):
            raise ArgumentError(f"the basis {show(basis)} needs one entry for each axis of {show(read)}")

    def find_entries(*coords: Var) -> list[Extent]:
        return [
            _write_entry([[basis[k] for basis in axis] for axis in axes], coords) for k in range(len(read))
        ]

    if every and all(
        isinstance(extent, int) and top < extent for top, extent in zip(reach, read, strict=True)
    ):
        return build_index_map(shape, read, find_entries(*coordinates(shape, read)))
    return IndexMap.from_function(shape, find_entries, source=read)


def to_bases(index_map: IndexMap) -> list[list[list[int]]] | None:
    """The lists from which `from_bases` makes an equivalent map, or None if it is proved that there are none.

    >>> to_bases(IndexMap.identity((2, 4)).T.reshape(8))
    [[[1, 0], [0, 1], [0, 2]]]
    >>> print(to_bases(IndexMap.identity(8).roll(1)))
    None
    """
    if not isinstance(index_map, IndexMap):
        raise ArgumentTypeError(
            f"expected an IndexMap, got {quote(index_map)}: make one with rs.IndexMap.from_function"
        )
    coords, entries = index_map.coords, index_map.entries
    named = names_in([*coords, *entries, index_map.valid]).items()
    if free := [name for name, value in named if value not in coords and not getattr(value, "entries", None)]:
        raise ArgumentError(f"a linear layout holds only integers: put a value in place of {', '.join(free)}")
    if not all(isinstance(extent, int) and extent.bit_count() == 1 for extent in index_map.shape):
        return None
    if evaluate_extent(product(index_map.shape), {}) > 1 << MAX_BASES:
        raise LimitError(_TOO_LARGE)
    if index_map.valid is not ALWAYS and not _holds(index_map.valid, index_map):
        return None

    # The values at the powers of two are the only bases that can fit.
    origin = {var.name: 0 for var in coords}
    bases = [
        [[evaluate(entry, origin | {var.name: 1 << k}) for entry in entries] for k in range(count_bits(var))]
        for var in coords
    ]
    if any(evaluate(entry, origin) for entry in entries):
        return None
    for k, entry in enumerate(entries):
        if find_bit_matrix(entry, coords) is None:
            linear = _write_entry([[basis[k] for basis in axis] for axis in bases], coords)
            if not _holds(eq(entry, linear), index_map):
                return None
    return bases


def _write_entry(columns: list[list[int]], coords: Iterable[Var]) -> Extent:
    parts = [BitMatrix(tuple(own)).write(var) for own, var in zip(columns, coords, strict=True) if any(own)]
    return fold("^", parts) if parts else 0


def _holds(claim: Expr, index_map: IndexMap) -> bool:
    verdict = decide(claim)
    if verdict.status == "unknown":
        raise Undecided(f"cannot tell whether {brief(index_map, 200)} is linear over bits ({verdict.method})")
    return bool(verdict)


def _as_list(values: object) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ArgumentTypeError(
            f"the bases are a list for each axis, of a coordinate for each bit, as in [[[0, 1], [1, 0]]]: "
            f"got {quote(values)} in place of a list"
        )
    return list(values)


def _check_basis(basis: object) -> list[int]:
    entries = [as_integer(entry, "each entry of a basis") for entry in as_extents(_as_list(basis), "a basis")]
    if min(entries, default=0) < 0:
        raise OutOfRangeError(f"the basis {show(entries)} has a negative entry")
    return entries
