"""Indexing an index map by arrays that do not depend on its elements."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...errors import ArgumentTypeError, OutOfRangeError
from ...expr.extents import Extent, normalize, plain, weighted_sum
from ...expr.functions import where
from ...expr.lookups import table
from ...expr.nodes import Expr, Var, as_expr
from ...layout.index_map import IndexMap, build_index_map
from ...layout.masks import choose
from ...layout.shapes import Shape, as_axis, coordinates, row_major_strides, show
from ...simplifier.claims import all_of, at_most, equal, is_known, nonempty, require
from ...simplifier.formulas import replace_tables
from .rearranging import broadcast_shapes, check, prepare_crop, read_at, replace, stack


@dataclass(frozen=True)
class Indices:
    """An array of integers that depends on the sizes. It is a map's one entry, so views apply to it."""

    SOURCE: ClassVar[Shape] = (-1,)
    """No array has this shape, so it marks such a map."""

    map: IndexMap

    @staticmethod
    def build(shape: Shape, coords: Sequence[Var], value: Extent) -> "Indices":
        return Indices(build_index_map(shape, Indices.SOURCE, [value], coords))

    @staticmethod
    def of(values: Any) -> "Indices":
        """From an extent or a constant array."""
        if isinstance(values, Indices):
            return values
        if not isinstance(values, np.ndarray):
            return Indices.build((), (), plain(values))
        if values.dtype == object and values.size and values.ndim:  # Such as `np.arange(3) * w`.
            return Indices(stack([Indices.of(part).map for part in values], 0))
        check(values.dtype.kind == "i", f"indices must be signed integers, not {values.dtype}")
        coords = coordinates(values.shape)
        return Indices.build(values.shape, coords, look_up(values.astype(np.int64), coords))

    @property
    def shape(self) -> Shape:
        return self.map.shape

    @property
    def ndim(self) -> int:
        return self.map.rank

    def at(self, coords: Sequence[Var]) -> Expr:
        """The element, as in `look_up`. Padding holds 0."""
        pairs = zip(coords[len(coords) - self.ndim :], self.shape, strict=True)
        own = [0 if is_known(equal(extent, 1)) else coord for coord, extent in pairs]
        formula = self.map._formula
        return choose(formula.valid_at(own), as_expr(formula.at(own)[0]), as_expr(0))

    def check_range(self, low: Extent, high: Extent | None, message: str) -> None:
        if 0 not in self.shape:
            value = self.at(self.map.coords)
            claim = all_of(at_most(low, value), high is None or at_most(value + 1, high))
            require(claim, OutOfRangeError, lambda: message, nonempty(self.shape))


def sizes_in(*arrays: Any) -> list[Var]:
    return [size for array in arrays if isinstance(array, Indices) for size in array.map._formula.free]


def look_up(values: Any, coords: Sequence[Var]) -> Extent:
    """An integer array's element, as an expression. The array is broadcast against the coordinates."""
    if not values.size:
        return 0
    coords = coords[len(coords) - values.ndim :]
    terms: list[tuple[Extent, Extent]] = []
    for axis, coord in enumerate(
        coords
    ):  # An axis that only adds a multiple of its coordinate needs no table.
        steps = np.diff(values, axis=axis)
        if steps.size and (steps == steps.flat[0]).all():
            terms.append((coord, int(steps.flat[0])))
            values = values.take([0], axis)
    if values.size == 1:
        return weighted_sum(terms, values.item())
    long_axes = [axis for axis, extent in enumerate(values.shape) if extent > 1]
    return weighted_sum([*terms, (_tabulate(values.squeeze(), [coords[axis] for axis in long_axes]), 1)])


def _tabulate(values: Any, coords: Sequence[Var]) -> Extent:
    entries = values.ravel().tolist()
    # Named by its content, so that two traces share a name only where they share the table.
    name = f"index_{hashlib.sha256(repr(entries).encode()).hexdigest()[:12]}"
    lookup = table(name, entries)[weighted_sum(zip(coords, row_major_strides(values.shape), strict=True))]
    return replace_tables(lookup)[0]


def _read_index(values: Any, coords: Sequence[Var], shape: Shape, axis: int) -> Extent:
    """`look_up` for indices into an axis, which are checked and may count from its end."""
    if isinstance(values, Indices):
        values.check_range(
            -shape[axis], shape[axis], f"an index is out of range for axis {axis} of {show(shape)}"
        )
        place = values.at(coords)
        return place if is_known(at_most(0, place)) else where(place < 0, place + shape[axis], place)
    if not values.size:
        return 0
    extent, least, most = shape[axis], int(values.min()), int(values.max())
    require(
        all_of(at_most(-least, extent), at_most(most + 1, extent)),
        OutOfRangeError,
        lambda: f"the indices from {least} to {most} are out of range for axis {axis} of {show(shape)}",
    )
    values = values.astype(np.int64)
    if isinstance(extent, int) and extent < 1 << 63:
        return look_up(values % extent, coords)
    entry = look_up(values, coords)
    if least >= 0:
        return entry
    return normalize(entry + extent) if most < 0 else where(entry < 0, entry + extent, entry)


def as_indices(values: object) -> Any:
    """A constant array of integers or of bools."""
    array = np.asarray(values)
    if not array.size and not isinstance(values, np.ndarray):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise ArgumentTypeError(
            f"an array of indices must hold constant integers or bools, not {array.dtype}"
        )
    return array


def subscript(m: IndexMap, key: object) -> IndexMap:
    """NumPy's indexing: `m[key]`, where the key may also hold lists and arrays of integers or bools."""
    items = [read_item(item) for item in (key if isinstance(key, tuple) else [key])]
    if any(isinstance(item, slice) and isinstance(item.stop, Expr) for item in items):
        m = prepare_crop(m)
    if not any(isinstance(item, np.ndarray | Indices) for item in items):
        return m[tuple(items)]
    # Beside an array, an integer counts as one in deciding where the arrays' axes go.
    places = [
        place for place, item in enumerate(items) if isinstance(item, np.ndarray | Indices | int | Expr)
    ]
    is_adjacent = places[-1] - places[0] == len(places) - 1
    spare = m.rank - sum(map(count_axes, items))
    basic: list[object] = []
    arrays: dict[int, Any] = {}  # By axis of `m[basic]`.
    masks: dict[int, int] = {}
    axis = start = 0
    for place, item in enumerate(items):
        start = axis if place == places[0] and is_adjacent else start
        if not isinstance(item, np.ndarray | Indices):
            basic.append(item)
            axis += spare if item is ... else item is None or isinstance(item, slice)
            continue
        parts: Sequence[Any] = [item]
        if isinstance(item, np.ndarray) and item.dtype == bool:
            masks.update(enumerate(item.shape, axis))
            parts = np.atleast_1d(item).nonzero()
        for indices in parts:
            basic.append(slice(None) if item.ndim else None)
            arrays[axis] = indices
            axis += 1
    m = m[tuple(basic)]
    check(
        all_of(*[equal(m.shape[axis], extent) for axis, extent in masks.items()]),
        f"a mask's extents {show(list(masks.values()))} do not match its axes of {show(m.shape)}",
    )
    return _index_axes(m, arrays, start)


def read_item(item: object) -> object:
    if isinstance(item, Indices):
        return item if item.shape else item.at(())
    if not isinstance(item, bool | np.generic | np.ndarray | list | tuple | range):
        return item
    array = as_indices(item)
    return array if array.ndim or array.dtype == bool else array.item()


def count_axes(item: object) -> int:
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return item.ndim
    return item is not None and item is not ...


def _index_axes(m: IndexMap, arrays: dict[int, Any], start: int) -> IndexMap:
    """Index some axes by arrays, whose common shape goes at axis `start` of the result."""
    block = broadcast_shapes(*[array.shape for array in arrays.values()])
    kept = [extent for axis, extent in enumerate(m.shape) if axis not in arrays]
    stop = start + len(block)

    def entries(coords: tuple[Var, ...]) -> list[Extent]:
        others = iter(coords[:start] + coords[stop:])
        return [
            _read_index(arrays[axis], coords[start:stop], m.shape, axis) if axis in arrays else next(others)
            for axis in range(m.rank)
        ]

    return read_at(m, [*kept[:start], *block, *kept[start:]], entries, sizes_in(*arrays.values()))


def take(m: IndexMap, indices: Any, axis: int) -> IndexMap:
    """Replace an axis by those of an integer array, as in `numpy.take`."""
    along = as_axis(axis, m.rank)
    return _index_axes(m, {along: indices}, along)


def gather(m: IndexMap, indices: Any, axis: int) -> IndexMap:
    """As `numpy.take_along_axis`: the other axes of the map and of the integer array broadcast."""
    along = as_axis(axis, m.rank)
    check(indices.ndim == m.rank, f"the indices need {m.rank} axes, and have {indices.ndim}")
    shape = broadcast_shapes(replace(m.shape, along, 1), indices.shape)
    m = m.broadcast_to(replace(shape, along, m.shape[along]))
    return read_at(
        m,
        shape,
        lambda coords: replace(coords, along, _read_index(indices, coords, m.shape, along)),
        sizes_in(indices),
    )


def pick(mask: Any, chosen: IndexMap, other: IndexMap) -> IndexMap:
    """As `numpy.where`, with a constant condition."""
    shape = broadcast_shapes(mask.shape, chosen.shape, other.shape)
    both = stack([other.broadcast_to(shape), chosen.broadcast_to(shape)], 0)
    return gather(both, np.array(mask != 0, np.int64, ndmin=both.rank), 0)[0]


def repeat(m: IndexMap, counts: Any, axis: int) -> IndexMap:
    """Repeat each element in place, by one extent or by an array with a count for each."""
    if not isinstance(counts, list | tuple | np.ndarray):
        return m.repeat(counts, axis)
    if np.size(counts) == 1:
        return m.repeat(np.ravel(counts)[0], axis)
    counts, extent = as_indices(counts), m.shape[as_axis(axis, m.rank)]
    check(equal(extent, len(counts)), f"there are {len(counts)} counts for axis {axis} of {show(m.shape)}")
    return take(m, np.arange(len(counts)).repeat(counts), axis)
