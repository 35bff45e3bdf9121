"""The layout or the index map that a CuTe layout stands for."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from ...errors import ArgumentError, ArgumentTypeError, OutOfRangeError, warn
from ...expr.extents import Extent, is_literal, is_plainly_nonnegative, normalize, product, weighted_sum
from ...expr.intervals import intervals
from ...expr.nodes import as_expr, brief, quote
from ...simplifier.claims import at_most, larger, nonempty, require, within
from ..dtypes import width
from ..index_map import IndexMap, build_index_map
from ..layout import Layout, build_layout, offset_formula
from ..shapes import OneOrMany, Shape, as_shape, check_rank, is_empty, named_coordinates, show
from .cute_stages import (
    Leaf,
    Mixing,
    Nested,
    Offset,
    Path,
    Pointer,
    Scaled,
    Stage,
    is_cute_object,
    read_object,
    read_tuples,
)
from .cute_text import read_text
from .swizzle import Unit, apply_swizzle

Mode: TypeAlias = Sequence[tuple[Extent, Extent]]
"""The (extent, stride) pairs that one axis is split into, the fastest first."""

_Point: TypeAlias = dict[Path, Extent]
"""An integer, under the empty path, or a nested coordinate. What is missing is 0."""


def from_cute(
    shape: object,
    stride: object = None,
    *,
    bits: int | None = None,
    dtype: object = None,
    unit: Literal["bytes", "elements"] | None = None,
    source: "OneOrMany | None" = None,
    dynamic: object = None,
) -> Any:
    """A CuTe layout: a nested shape and stride, the text that CuTe prints, or a Python port's object.

    Each top-level mode becomes an axis. Within a mode, and without a stride, the first entry varies fastest.
    `unit` is what the text's swizzles count: "elements" by default, and "bytes" for text from the Python DSL.

    >>> from_cute("S<3,4,3> o 0 o 512:1", dtype="f16", unit="bytes")
    Layout.from_offset((512,), lambda c0: c0 ^ ((c0 & 448) >> 3), bits=16)
    >>> from_cute(((2, 4),), ((4, 1),), bits=16)
    Layout.from_offset((8,), lambda c0: c0 % 2 * 4 + c0 // 2, bits=16)

    Each `?` is a size of its own, unless `dynamic` gives their values, in order or by name.

    >>> from_cute("(?,?{div=8}):(?,_1)", bits=16, dynamic={"shape0": 4})
    Layout.strided((4, shape1), (stride0, 1), bits=16)

    Basis strides give an index map. So does a layout of column-major positions in the shape `source`, such
    as a thread-value layout in its tile.

    >>> from_cute("(4,8):(1@1,1@0)")
    IndexMap.from_function((4, 8), lambda c1, c0: (c0, c1), source=(8, 4))
    >>> from_cute("(8,2):(2,1)", source=(4, 4))(3, 1)
    (3, 1)
    """
    if unit is not None and not (isinstance(unit, str) and unit in ("bytes", "elements")):
        error = ArgumentError if isinstance(unit, str) else ArgumentTypeError
        raise error(f'unit is "bytes" or "elements", got {quote(unit)}')
    stages = _read_stages(shape, stride, dynamic)
    layouts = [place for place, stage in enumerate(stages) if isinstance(stage, Nested)]
    if not isinstance(stages[-1], Nested):  # The inverse of a swizzled layout starts with the swizzle.
        if not layouts:
            raise ArgumentError("a swizzle has no shape: compose it with a layout")
        stages.append(read_tuples(product(_shape_of(stages[: layouts[-1] + 1])), 1))
    outer, inner = stages[: layouts[0]], stages[layouts[0] :]
    if source is None and not any(term.basis for stage in (*outer, inner[0]) for term in _terms_of(stage)):
        return _build_layout(outer, inner, bits, dtype, unit)
    if unit == "bytes" and any(isinstance(stage, Mixing) for stage in outer):
        raise ArgumentError("an index map has no bytes to swizzle: pass no unit, or no source")
    return _build_map(stages, None if source is None else as_shape(source, "the source"))


def map_if_cute(value: object, tile: Shape) -> object:
    """CuTe's text or object as a map into the tile, like a thread-value layout. Other values stay."""
    return from_cute(value, source=tile) if isinstance(value, str) or is_cute_object(value) else value


def layout_of_modes(modes: Sequence[Mode], bits: int) -> Layout:
    shape = tuple(product(extent for extent, _ in mode) for mode in modes)
    if all(len(mode) == 1 for mode in modes):
        return Layout.strided(shape, [mode[0][1] for mode in modes], bits=bits)
    if is_empty(shape):
        return Layout.row_major(shape, bits=bits)
    return Layout.from_offset(shape, lambda *coord: offset_in_modes(modes, coord, 0), bits=bits)


def offset_in_modes(modes: Sequence[Mode], coord: Sequence[Extent], start: Extent) -> Extent:
    terms: list[tuple[Extent, Extent]] = []
    for mode, index in zip(modes, coord, strict=True):
        parts = [part for part in mode if not is_literal(part[0], 1)]
        digits = _split_index(index, [extent for extent, _ in parts])
        terms += zip(digits, (stride for _, stride in parts), strict=True)
    return weighted_sum(terms, start)


def _read_stages(layout: object, stride: object, dynamic: object) -> list[Stage]:
    # The DSL's `inner` and `outer` are the other way round from tensor-layouts', and its text is plain.
    if type(layout).__module__.startswith("cutlass.cute"):
        layout = str(layout)
    if stride is not None and (isinstance(layout, str) or is_cute_object(layout)):
        raise ArgumentTypeError("a CuTe layout holds its own stride: pass it alone, with bits= or dtype=")
    if isinstance(layout, str):
        return read_text(layout, dynamic)
    if dynamic is not None:
        raise ArgumentTypeError(
            "dynamic= gives the values of the `?` in text: put sizes in the tuples instead"
        )
    return read_object(layout) if is_cute_object(layout) else [read_tuples(layout, stride)]


def _shape_of(stages: Sequence[Stage]) -> Shape:
    assert isinstance(stages[-1], Nested)
    return stages[-1].shape


def _terms_of(stage: Stage) -> Sequence[Scaled]:
    if isinstance(stage, Nested):
        return [leaf.stride for leaf in stage.leaves]
    return stage.terms if isinstance(stage, Offset) else ()


def _build_layout(
    outer: Sequence[Stage], inner: Sequence[Stage], bits: int | None, dtype: object, unit: Unit | None
) -> Layout:
    """`outer` acts on addresses, and `inner` starts with the layout that gives them."""
    pointers = [stage.bits for stage in outer if isinstance(stage, Pointer)]
    if bits is None and dtype is None and not pointers:
        raise ArgumentTypeError(
            "a layout needs the width of its elements: pass bits=16 or dtype='f16'. "
            "For a thread-value layout, write tile.apply(tv) or from_cute(tv, source=tile.shape)"
        )
    bits = width(pointers[0] if bits is None and dtype is None else bits, dtype)
    if wrong := [named for named in pointers if named != bits]:
        raise ArgumentError(f"the text is for elements of {wrong[0]} bits, not {bits}: pass no width")

    shape, first = _shape_of(inner), inner[0]
    if len(inner) == 1 and isinstance(first, Nested):
        modes = [first.select((axis,)) for axis in range(first.rank)]
        layout = layout_of_modes(
            [[(leaf.extent, leaf.stride.value) for leaf in mode] for mode in modes], bits
        )
    else:
        layout = Layout.from_offset(shape, lambda *coord: _evaluate(inner, coord).get((), 0), bits=bits)

    known, doubtful = unit, ""
    for stage in reversed(outer):
        if isinstance(stage, Mixing):
            if unit == "elements" and known == "bytes":
                raise ArgumentError("a swizzle of a pointer counts bytes, not elements: pass no unit")
            layout = apply_swizzle(layout, *stage.swizzle, unit=known or "elements")
            if known is None and bits != 8:
                doubtful = stage.doubtful or doubtful
            known = unit
        elif isinstance(stage, Pointer):
            known = "bytes"
        for term in _terms_of(stage):
            layout = _shift(layout, term.value)
    if doubtful:
        warn(
            f"`{brief(doubtful)}` is read as a swizzle of elements, but CuTe's Python DSL prints swizzles of "
            'bytes that way: pass unit="bytes" or unit="elements"'
        )
    return layout


def _shift(layout: Layout, elements: Extent) -> Layout:
    if is_literal(elements, 0):
        return layout
    if layout.form == "strided":
        start, *strides = layout.exprs
        return build_layout("strided", layout.shape, layout.bits, (start + elements, *strides))
    formula = offset_formula(layout).apart_from([as_expr(elements)])
    if layout.form == "bit_offset":
        moved = formula.exprs[0] + elements * layout.bits
        return build_layout("bit_offset", layout.shape, layout.bits, [moved], formula.coords)
    return build_layout(
        "element_offset", layout.shape, layout.bits, [formula.exprs[0] + elements], formula.coords
    )


def _build_map(stages: Sequence[Stage], source: Shape | None) -> IndexMap:
    shape = _shape_of(stages)
    coords = named_coordinates(shape, "c", "'")
    point = _evaluate(stages, coords)
    if source is not None and not any(point):
        index, count, tile = point.get((), 0), product(source), show(source)
        require(
            is_empty(shape) or within(index, count),
            OutOfRangeError,
            lambda: f"the layout reaches outside the {brief(count)} positions of {tile}",
            nonempty(shape),
        )
        digits = [0] * len(source) if is_empty(shape) else _split_index(index, source)
        return build_index_map(shape, source, digits, coords)

    axes = _list_axes(point)
    if source is None:
        source = tuple(_find_extent(stages, axis, point.get(axis, 0)) for axis in axes)
        terms = [term for stage in stages for term in _terms_of(stage)]
        if all(is_plainly_nonnegative(term.value) for term in terms):
            return build_index_map(shape, source, [point.get(axis, 0) for axis in axes], coords)
    if all(len(axis) == 1 for axis in axes):
        axes += [(axis,) for axis in range(len(axes), len(source))]
    if len(axes) != len(source):
        raise ArgumentError(
            f"the layout's coordinates have {len(axes)} entries, and the source is {show(source)}"
        )

    def read(*coord: Extent) -> list[Extent]:
        found = _evaluate(stages, coord)
        return [found.get(axis, 0) for axis in axes]

    return IndexMap.from_function(shape, read, source=source)


def _list_axes(point: _Point) -> list[Path]:
    """The leaves of the least nested tuple that has all of these places."""
    inside = {path[:length] for path in point for length in range(len(path))}
    axes: set[Path] = set()
    for path in point:
        axes |= {(*path[:depth], k) for depth, last in enumerate(path) for k in range(last + 1)} - inside
        check_rank(len(axes))
    return sorted(axes)


def _find_extent(stages: Sequence[Stage], axis: Path, entry: Extent) -> Extent:
    """An extent that holds an entry of the coordinate: the least one, unless layouts are composed."""
    *outer, last = stages
    if isinstance(last, Nested) and all(isinstance(stage, Offset) for stage in outer):
        start = sum(term.value for stage in outer for term in _terms_of(stage) if term.basis == axis)
        leaves = [leaf for leaf in last.leaves if leaf.stride.basis == axis]
        reach = sum((leaf.extent - 1) * larger(leaf.stride.value, 0) for leaf in leaves)
        return larger(normalize(start + reach + 1), 0)
    if (high := intervals([as_expr(entry)])[as_expr(entry)][1]) == float("inf"):
        raise ArgumentError(f"no bound was found for the entry `{brief(entry)}`: pass source=")
    return int(high) + 1


def _evaluate(stages: Sequence[Stage], coord: Sequence[Extent]) -> _Point:
    *outer, last = stages
    assert isinstance(last, Nested)
    shape, terms = last.shape, [Scaled(0, leaf.stride.basis) for leaf in last.leaves]
    if is_empty(shape):
        coord = ()
    for axis, index in enumerate(coord):
        terms += _apply_leaves(
            [leaf for leaf in last.select((axis,)) if not is_literal(leaf.extent, 1)], index
        )
    point = _add_terms(terms)
    for stage in reversed(outer):
        if isinstance(stage, Offset):
            point = _add_terms([*(Scaled(value, path) for path, value in point.items()), *stage.terms])
        elif isinstance(stage, Nested):
            point = _apply_layout(stage, point, shape)
        elif isinstance(stage, Mixing) and not any(point):
            point = {(): stage.swizzle(point.get((), 0))}
        else:
            raise ArgumentError("a pointer or a swizzle is applied to an address, and not to a coordinate")
    return point


def _apply_layout(layout: Nested, point: _Point, shape: Shape) -> _Point:
    """CuTe wraps no index around: past the end of a mode, its last extent goes on, even if that is 1."""
    if is_empty(layout.shape):
        raise ArgumentError("a layout that is applied to another must not be empty")
    terms = [Scaled(0, leaf.stride.basis) for leaf in layout.leaves]
    for path, index in point.items():
        if not (leaves := layout.select(path)) and not is_literal(index, 0):
            raise ArgumentError(
                f"the layout of shape {show(layout.shape)} has no mode for `{Scaled(1, path)}`"
            )
        if len(leaves) > 1 and not is_empty(shape):
            require(
                at_most(0, index),
                OutOfRangeError,
                lambda: "a layout is read at a negative index, which C++ and Python split differently",
                nonempty(shape),
            )
        terms += _apply_leaves(leaves, index)
    return _add_terms(terms)


def _apply_leaves(leaves: Sequence[Leaf], index: Extent) -> list[Scaled]:
    digits = _split_index(index, [leaf.extent for leaf in leaves])
    return [
        Scaled(weighted_sum([(digit, leaf.stride.value)]), leaf.stride.basis)
        for digit, leaf in zip(digits, leaves, strict=True)
    ]


def _split_index(index: Extent, extents: Sequence[Extent]) -> list[Extent]:
    """Its digits, the fastest first. The last is not reduced."""
    digits: list[Extent] = []
    for extent in extents[:-1]:
        digits.append(0 if is_literal(extent, 1) else index % extent)
        index = index if is_literal(extent, 1) else index // extent
    return [*digits, index] if extents else []


def _add_terms(terms: Iterable[Scaled]) -> _Point:
    point: _Point = {}
    for value, basis in terms:
        point[basis] = weighted_sum([(point.get(basis, 0), 1)], value)
    for inside in {path[:length] for path in point for length in range(len(path))}:
        if not is_literal(point.pop(inside, 0), 0):  # A zero is also the zero of every tuple.
            raise ArgumentError(
                f"`{Scaled(1, inside)}` is mixed with a basis inside it: a number cannot be added to a tuple"
            )
    return point
