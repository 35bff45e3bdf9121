"""Where each element of a tensor lies in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, cast, overload

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.extents import Extent, is_literal, linear_parts, normalize, plain, product, weighted_sum
from ..expr.nodes import Expr, ExprLike, Var, as_expr
from ..simplifier.arguments import Facts
from ..simplifier.claims import equal
from . import views
from .dtypes import width
from .formula import Formula, bind, trace_function, trace_mask
from .masks import ALWAYS
from .questions import Properties
from .shapes import (
    OneOrMany,
    Shape,
    as_coordinate,
    as_extent,
    as_extents,
    as_shape,
    column_major_strides,
    coordinates,
    free_variables,
    is_empty,
    latest_by_name,
    row_major_strides,
    show,
)
from .viewable import Viewable

if TYPE_CHECKING:
    from ..interop.arrays import Array
    from .index_map import IndexMap

Form: TypeAlias = Literal["row_major", "column_major", "strided", "element_offset", "bit_offset"]
FORMULA_FORMS = ("element_offset", "bit_offset")
"""The forms that hold an expression over the coordinates."""


class Layout(Viewable, Properties):
    """A shape, a width in bits, and the address of each coordinate in one implied buffer.

    `==` compares how two layouts are written. `equivalent` asks whether they place every element alike.

    >>> a = Layout.row_major((4, 6), dtype="f16")
    >>> v = a.T[::2]
    >>> v.shape, v.strides, v.bit_offset((1, 2))
    ((3, 4), (2, 6), 224)
    """

    __slots__ = ("_bits", "_form", "_formula", "_shape", "_sizes", "_start", "_strides")
    _form: Form
    _shape: Shape
    _bits: int
    _formula: Formula | None
    """The offset, in the two forms that have an expression. The other three have `_start` and `_strides`."""
    _start: Extent
    _strides: Shape
    _sizes: tuple[Var, ...]
    """What a fact in text may name: every size that this was built from, also those that views dropped."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentTypeError(
            "make a layout with Layout.row_major, column_major, strided, from_offset, from_bit_offset or of"
        )

    @staticmethod
    def row_major(shape: OneOrMany, *, bits: int | None = None, dtype: object = None) -> Layout:
        """Dense from offset 0, with the last axis innermost.

        >>> Layout.row_major((2, 3), bits=16).strides
        (3, 1)
        """
        return build_layout("row_major", as_shape(shape), width(bits, dtype))

    @staticmethod
    def column_major(shape: OneOrMany, *, bits: int | None = None, dtype: object = None) -> Layout:
        """Dense from offset 0, with the first axis innermost.

        >>> Layout.column_major((2, 3), bits=16).strides
        (1, 2)
        """
        return build_layout("column_major", as_shape(shape), width(bits, dtype))

    @staticmethod
    def strided(
        shape: OneOrMany,
        strides: OneOrMany,
        *,
        bits: int | None = None,
        dtype: object = None,
        offset: ExprLike = 0,
    ) -> Layout:
        """At `offset + sum(coordinate * stride)`, counted in elements. Any of them may be negative.

        >>> Layout.strided((2, 3), (-8, 1), bits=4, offset=8).bit_offset((1, 2))
        8
        """
        extents, steps = as_shape(shape), as_extents(strides, "the strides")
        if len(steps) != len(extents):
            raise ArgumentError(
                f"the shape {show(extents)} has rank {len(extents)}, but the strides {show(steps)} have "
                f"{len(steps)}: give one stride for each axis"
            )
        return build_layout("strided", extents, width(bits, dtype), (as_extent(offset, "the offset"), *steps))

    @staticmethod
    def from_offset(
        shape: OneOrMany,
        function: Callable[..., ExprLike],
        *,
        bits: int | None = None,
        dtype: object = None,
        valid: Callable[..., ExprLike] | None = None,
    ) -> Layout:
        """At the offset in elements that `function` computes. It is called once, on a variable per axis.

        `valid` is called in the same way. The coordinates at which it gives 0 are padding.

        >>> Layout.from_offset((8, 8), lambda r, k: r * 8 + (k ^ r), bits=16).bit_offset((1, 1))
        128
        """
        return _from_function("element_offset", as_shape(shape), width(bits, dtype), function, valid)

    @staticmethod
    def from_bit_offset(
        shape: OneOrMany,
        function: Callable[..., ExprLike],
        *,
        bits: int | None = None,
        dtype: object = None,
        valid: Callable[..., ExprLike] | None = None,
    ) -> Layout:
        """At the offset in bits that `function` computes, which need not be a multiple of the width.

        >>> Layout.from_bit_offset((4, 5), lambda r, k: r * 32 + k * 6, bits=6).bit_offset((1, 1))
        38
        """
        return _from_function("bit_offset", as_shape(shape), width(bits, dtype), function, valid)

    @staticmethod
    def of(array: Array, /, *, base: Array | None = None) -> Layout:
        """The layout of a NumPy array, a PyTorch tensor or any DLPack exporter. Its width is the item size.

        Offsets count from the first element of `base`, by default the array's own.

        >>> import numpy as np
        >>> x = np.zeros((4, 6), np.float32)
        >>> Layout.of(x[1:, ::-2], base=x)
        Layout.strided((3, 3), (6, -2), bits=32, offset=11)
        """
        from ..interop.arrays.reading import read_layout

        return read_layout(array, base)

    @property
    def shape(self) -> Shape:
        """The extents, outermost first: ints, or expressions where they are symbolic."""
        return self._shape

    @property
    def bits(self) -> int:
        """The width of an element."""
        return self._bits

    @property
    def form(self) -> Form:
        """How the layout is written. `simplify` finds the most specific form that it has."""
        return self._form

    @property
    def _unit(self) -> int:
        """The bits that one step of the form's offset stands for."""
        return 1 if self._form == "bit_offset" else self._bits

    @property
    def is_empty(self) -> bool:
        """Whether an extent is the integer 0. A symbolic extent does not count, even if it may be 0."""
        return is_empty(self._shape)

    @property
    def coords(self) -> tuple[Var, ...]:
        """The variables for the coordinates, outermost first. The last is c0."""
        if self._formula is None:
            return coordinates(self._shape, (self._start, *self._strides))
        return self._formula.coords

    @property
    def exprs(self) -> tuple[Expr, ...]:
        """What defines the form: nothing if contiguous, `(offset, *strides)`, or one offset over `coords`."""
        if self._formula is not None:
            return self._formula.exprs
        return tuple(map(as_expr, (self._start, *self._strides))) if self._form == "strided" else ()

    @property
    def valid(self) -> Expr:
        """The mask over `coords`: 1 where there is an element, and 0 in padding.

        >>> Layout.row_major((4,), bits=8).pad((0, 2)).valid
        c0 < 4
        """
        return ALWAYS if self._formula is None else self._formula.valid

    @property
    def strides(self) -> Shape | None:
        """The strides in elements, or None if it is proved that `Layout.strided` cannot write this layout.

        Strides cannot write padding. Raises `Undecided` if neither is found within the work limit.

        >>> merged = Layout.column_major((4, 6), bits=8).reshape((24,))
        >>> merged.strides, merged[1::6].strides
        (None, (1,))
        """
        if self._formula is None:
            return self._strides
        from .strides import find_strided_form

        parts = find_strided_form(self)
        return None if parts is None else parts[1:]

    @property
    def offset(self) -> Extent | None:
        """Where the first coordinate lies, in elements, or None if that is not a whole number of them.

        It is None too if that coordinate is padding, at any size.

        >>> Layout.row_major((4, 6), bits=8)[1:, 2:].offset
        8
        """
        if self._formula is None:
            return self._start
        from .strides import find_offset

        return find_offset(self)

    def bit_offset(self, coord: OneOrMany, *, assume: Facts = ()) -> Extent:
        """The address of a coordinate's first bit: an int, or an expression if anything is symbolic.

        A coordinate that is plainly padding is out of range. An expression holds only where `valid` is 1.

        >>> import restride as rs
        >>> Layout.row_major((4, 6), bits=8).bit_offset((rs.var("i", 4), 2))
        i * 48 + 16
        """
        indices = as_extents(coord, "the coordinate")
        facts: Sequence[Expr] = ()
        if not (isinstance(assume, tuple | list) and not assume):
            from .values import facts_about

            facts = facts_about(assume, (*self._shape, *indices), self)
        indices = as_coordinate(indices, self._shape, facts)
        if self._formula is not None:
            self._formula.check_element(indices)
        return address(self, indices)

    def reinterpret(self, *, bits: int | None = None, dtype: object = None, axis: int = -1) -> Layout:
        """The same bits in the same order along `axis`, cut into elements of another width.

        It is refused unless each new element is one run of the layout's own bits, and no bit is left over.
        A new element may be padding, but not in part.

        >>> Layout.row_major((4, 16), dtype="f16")[:, 8:].reinterpret(dtype="f32")
        Layout.strided((4, 4), (8, 1), bits=32, offset=4)
        """
        from .reinterpret import reinterpret

        return reinterpret(self, width(bits, dtype), axis)._built_from(self._sizes)

    @overload
    def apply(self, index_map: IndexMap | str) -> Self: ...
    @overload
    def apply(self, index_map: Array) -> Any: ...

    def apply(self, index_map: IndexMap | str | Array) -> Any:
        """Given an index map, the view that reads through it. Given a buffer, its view with this layout.

        A thread-value layout of CuTe, as text or an object, stands for its map into this shape.
        A buffer is a contiguous NumPy array or PyTorch tensor, and offsets count from its first element.
        The layout must be strided, and lie inside it. Nothing is copied.

        >>> import numpy as np
        >>> Layout.row_major((2, 3), bits=8).T[::-1].apply(np.arange(6, dtype=np.uint8)).tolist()
        [[2, 5], [1, 4], [0, 3]]
        """
        from ..interop.arrays import is_array

        if not is_array(index_map):
            return super().apply(cast("IndexMap | str", index_map))
        from ..interop.arrays.applying import view_buffer

        return view_buffer(self, index_map)

    def _view(self, step: Formula) -> Self:
        if self.valid is not ALWAYS or step.valid is not ALWAYS:
            formula = offset_formula(self).after(step)
            made = layout_of_formula(formula, self._bits, in_bits=self._form == "bit_offset")
            return made._built_from((*self._sizes, *step.free))  # type: ignore[return-value]
        if self._formula is None and (strided := _strided_view(self, step)) is not None:
            return strided._built_from((*self._sizes, *step.free))  # type: ignore[return-value]
        form: Form = "bit_offset" if self._form == "bit_offset" else "element_offset"
        formula = offset_formula(self).after(step)
        sizes = latest_by_name((*self._sizes, *step.free, *formula.free))
        return _make(form, step.shape, self._bits, sizes, formula=formula)  # type: ignore[return-value]

    def _reshape(self, shape: Shape) -> Self:
        if self._form == "row_major":
            return build_layout("row_major", shape, self._bits)._built_from(self._sizes)  # type: ignore[return-value]
        if shape == self._shape:
            return self
        merged = self if self._formula is not None else _coalesce(self)
        return merged._view(views.reshape(merged.shape, shape))._built_from(self._sizes)  # type: ignore[return-value]

    def _built_from(self, sizes: Iterable[Var]) -> Self:
        if len(known := latest_by_name((*sizes, *self._sizes))) == len(self._sizes):
            return self
        parts = self._form, self._shape, self._bits, known
        return _make(*parts, formula=self._formula, start=self._start, strides=self._strides)  # type: ignore[return-value]

    def _key(self) -> tuple[Any, ...]:
        coords = None if self._formula is None else self._formula.coords
        key = self._form, self._shape, self._bits, self.exprs, coords
        return key if self.valid is ALWAYS else (*key, self.valid)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Layout) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return build_layout, self._key(), self._sizes or None

    def __setstate__(self, sizes: tuple[Var, ...]) -> None:
        object.__setattr__(self, "_sizes", sizes)

    def _repr_svg_(self) -> str | None:
        from ..viewer.grid import draw_grid

        return draw_grid(self)

    def __repr__(self) -> str:
        if self._formula is not None:
            name = "from_bit_offset" if self._form == "bit_offset" else "from_offset"
            function, mask = self._formula.as_lambda(self.exprs[0]), self._formula.as_keyword()
            return f"Layout.{name}({self._shape}, {function}, bits={self._bits}{mask})"
        if self._form != "strided":
            return f"Layout.{self._form}({self._shape}, bits={self._bits})"
        start = "" if is_literal(self._start, 0) else f", offset={self._start}"
        return f"Layout.strided({self._shape}, {self._strides}, bits={self._bits}{start})"


def build_layout(
    form: Form,
    shape: Iterable[Extent],
    bits: int,
    exprs: Sequence[Extent] = (),
    coords: Sequence[Var] | None = None,
    valid: Extent = 1,
) -> Layout:
    """The layout with this `form` and these `exprs`, unchecked.

    An offset expression and its mask are over `coords`, by default `coordinates(shape)`.
    """
    extents = tuple(map(plain, shape))
    if form in FORMULA_FORMS:
        formula = bind(extents, coordinates(extents) if coords is None else coords, exprs, valid=valid)
        return _make(form, extents, bits, formula.free, formula=formula)
    assert as_expr(valid) is ALWAYS, "only a formula has a mask"
    if form == "strided":
        start, *strides = map(plain, exprs)
        sizes = free_variables((*extents, start, *strides))  # Refuses one name with two ranges.
        return _make(form, extents, bits, sizes, start=start, strides=tuple(strides))
    dense = row_major_strides if form == "row_major" else column_major_strides
    return _make(form, extents, bits, free_variables(extents), strides=dense(extents))


def layout_of_formula(formula: Formula, bits: int, *, in_bits: bool) -> Layout:
    """The layout with this offset, which is strided if it is plainly linear and has no padding."""
    if formula.valid is ALWAYS and not in_bits and (parts := linear_parts(formula.exprs[0], formula.coords)):
        return build_layout("strided", formula.shape, bits, (parts[0], *parts[1]))
    form: Form = "bit_offset" if in_bits else "element_offset"
    return _make(form, formula.shape, bits, formula.free, formula=formula)


def offset_formula(layout: Layout) -> Formula:
    """The offset over the coordinates: in bits for the form "bit_offset", otherwise in elements."""
    if layout._formula is not None:
        return layout._formula
    coords = layout.coords
    return bind(layout.shape, coords, [_strided_offset(layout, coords, 1)], layout.exprs)


def live_sizes(layout: Layout) -> Sequence[Var]:
    """The sizes in the shape, the offset and the mask. A view's formula also lists those that dropped out."""
    formula = offset_formula(layout)
    return (
        bind(formula.shape, formula.coords, formula.exprs, valid=formula.valid).free if formula.free else ()
    )


def address(layout: Layout, coord: Sequence[Extent]) -> Extent:
    """`layout.bit_offset(coord)` for a coordinate that is known to be in range."""
    if layout._formula is None:
        return _strided_offset(layout, coord, layout.bits)
    (offset,) = layout._formula.at(coord)
    return offset if layout.form == "bit_offset" else weighted_sum([(offset, layout.bits)])


def _make(
    form: Form,
    shape: Shape,
    bits: int,
    sizes: Sequence[Var],
    *,
    formula: Formula | None = None,
    start: Extent = 0,
    strides: Shape = (),
) -> Layout:
    made = object.__new__(Layout)
    values = bits, form, formula, shape, tuple(sizes), start, strides
    for slot, value in zip(Layout.__slots__, values, strict=True):
        object.__setattr__(made, slot, value)
    return made


def _from_function(
    form: Form, shape: Shape, bits: int, function: Callable[..., object], valid: Callable[..., object] | None
) -> Layout:
    coords, offset = trace_function(shape, function)
    formula = bind(
        shape, coords, [as_extent(offset, "the function's result")], valid=trace_mask(shape, valid)
    )
    sizes = formula.free
    return _make(form, shape, bits, sizes, formula=formula if valid is None else formula.settled())


def _strided_offset(layout: Layout, coord: Sequence[Extent], unit: int) -> Extent:
    start, varying = layout._start, []
    for index, extent, stride in zip(coord, layout.shape, layout._strides, strict=True):
        if isinstance(index, int):
            start += index * stride
        elif not is_literal(extent, 1):
            varying.append((index, normalize(stride * unit)))
    return weighted_sum(varying, normalize(start * unit))


def _strided_view(layout: Layout, step: Formula) -> Layout | None:
    """The view of a strided layout, if the step is linear on every axis whose stride matters."""
    start = layout._start
    strides: list[Extent] = [0] * len(step.shape)
    for entry, extent, stride in zip(step.exprs, layout.shape, layout._strides, strict=True):
        parts = None if is_literal(stride, 0) else linear_parts(entry, step.coords)
        if parts is not None:
            start += parts[0] * stride
            for axis, weight in enumerate(parts[1]):
                if not is_literal(weight, 0):
                    strides[axis] += weight * stride
        elif not (is_literal(stride, 0) or is_literal(extent, 1) or is_empty(step.shape)):
            return None
    return build_layout("strided", step.shape, layout.bits, [normalize(value) for value in (start, *strides)])


def _coalesce(layout: Layout) -> Layout:
    """The same strided layout in row-major order, without unit axes and with evenly spaced axes merged."""
    shape: list[Extent] = []
    strides: list[Extent] = []
    for extent, stride in zip(layout.shape, layout._strides, strict=True):
        if is_literal(extent, 1):
            continue
        if strides and equal(strides[-1], extent * stride) is True:
            shape[-1], strides[-1] = product((shape[-1], extent)), stride
        else:
            shape.append(extent)
            strides.append(stride)
    return build_layout("strided", shape, layout.bits, (layout._start, *strides))
