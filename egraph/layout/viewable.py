"""The view methods, for everything that has a shape and can be read through an index map."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, overload

from ..errors import ArgumentError, ArgumentTypeError, RestrideError
from ..expr.extents import product
from ..expr.nodes import Expr, ExprLike, Var, brief, quote
from ..expr.numpy_functions import NotAnArray
from ..simplifier.claims import all_of, equal, require
from . import views
from .formula import Formula
from .shapes import OneOrMany, Shape, as_axis, free_variables, show

if TYPE_CHECKING:
    from .index_map import IndexMap


class Viewable(NotAnArray):
    """An immutable value with NumPy's views. A subclass supplies `shape` and `_viewed`."""

    __slots__ = ()
    __iter__ = None  # Python would otherwise iterate by indexing.
    _numpy_methods: ClassVar[Mapping[str, Callable[..., Any]]] = {
        "shape": lambda a: a.shape,
        "ndim": lambda a: a.rank,
        "size": lambda a: product(a.shape),
        "transpose": lambda a, axes=None: a.T if axes is None else a.permute(axes),
        "swapaxes": lambda a, axis1, axis2: a.swapaxes(axis1, axis2),
        "reshape": lambda a, shape: a.reshape(shape),
        "flip": lambda m, axis=None: m.flip(axis),
        "roll": lambda a, shift, axis=None: a.roll(shift, axis),
        "squeeze": lambda a, axis=None: a.squeeze(axis),
        "expand_dims": lambda a, axis: a.expand_dims(axis),
        "broadcast_to": lambda array, shape: array.broadcast_to(shape),
        "diagonal": lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
        "repeat": lambda a, repeats, axis=None: a.repeat(repeats, axis),
        "pad": lambda array, pad_width: array.pad(pad_width),
        "concatenate": lambda arrays, axis=0: _concat(arrays, axis),
        "stack": lambda arrays, axis=0: _concat(
            [a.expand_dims(axis) if isinstance(a, Viewable) else a for a in arrays], axis
        ),
    }

    @property
    def shape(self) -> Shape:
        """The extents, outermost first: ints, or expressions where they are symbolic."""
        raise NotImplementedError

    def _view(self, step: Formula) -> Self:
        """The value of shape `step.shape` that reads this one at `step.exprs`, under `step.valid`."""
        raise NotImplementedError

    def _reshape(self, shape: Shape) -> Self:
        return self._view(views.reshape(self.shape, shape))

    def _built_from(self, sizes: Iterable[Var]) -> Self:
        """An equal value, about which a fact in text may also name these sizes."""
        return self

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable")

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def apply(self, index_map: IndexMap | str) -> Self:
        """The view that reads this value through an index map, whose source is this shape.

        A thread-value layout of CuTe, as text or an object, stands for its map into this shape.

        >>> import restride as rs
        >>> odd = rs.IndexMap.from_function((4,), lambda i: (2 * i + 1,), source=(8,))
        >>> rs.Layout.row_major((8,), bits=8).apply(odd)
        Layout.strided((4,), (2,), bits=8, offset=1)
        """
        from .index_map import IndexMap

        if not isinstance(index_map, IndexMap):
            from .hardware.cute_reading import map_if_cute

            if isinstance(read := map_if_cute(index_map, self.shape), IndexMap):
                return self.apply(read)
            raise ArgumentTypeError(
                f"expected an IndexMap, got {quote(index_map)}: make one with rs.IndexMap.from_function, or "
                "pass a thread-value layout as CuTe's text or object, or from_cute(tv, source=tile.shape). "
                "A buffer, for a layout to view, is a NumPy array or a PyTorch tensor"
            )
        source = index_map.source
        require(
            len(source) == self.rank and all_of(*map(equal, source, self.shape)),
            ArgumentError,
            lambda: f"the index map reads the shape {show(source)}, but is applied to {show(self.shape)}",
        )
        return self._view(index_map._formula)._built_from(index_map._sizes)

    def permute(self, *axes: OneOrMany) -> Self:
        """Reorder the axes: axis k of the result is `axes[k]`.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 3, 4), bits=8).permute((2, 0, 1))
        Layout.strided((4, 2, 3), (1, 12, 4), bits=8)
        """
        return self._view(views.permute(self.shape, _unpack(axes)))

    @property
    def T(self) -> Self:
        """All axes in reverse order.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 3), bits=8).T
        Layout.strided((3, 2), (1, 3), bits=8)
        """
        return self.permute(range(self.rank)[::-1])

    def swapaxes(self, axis1: ExprLike, axis2: ExprLike) -> Self:
        """Exchange two axes.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 3, 4), bits=8).swapaxes(-1, -2).shape
        (2, 4, 3)
        """
        order = list(range(self.rank))
        a, b = as_axis(axis1, self.rank), as_axis(axis2, self.rank)
        order[a], order[b] = b, a
        return self.permute(order)

    def reshape(self, *shape: OneOrMany) -> Self:
        """The same elements in row-major order, under another shape. One extent may be -1. It never copies.

        >>> import restride as rs
        >>> rs.Layout.column_major((2, 3), bits=8).reshape((-1,))
        Layout.from_offset((6,), lambda c0: c0 // 3 + c0 % 3 * 2, bits=8)
        """
        return self._reshape(views.resolve_shape(self.shape, _unpack(shape)))

    def __getitem__(self, key: object) -> Self:
        """Index with integers, expressions, slices, None and `...`. Slices clamp; an index must be in range.

        >>> import restride as rs
        >>> rs.Layout.row_major((rs.size("n"), 8), bits=8)[1:, -1]
        Layout.strided((n - 1,), (8,), bits=8, offset=15)
        """
        view = self._view(views.subscript(self.shape, key))
        slices = [item for item in (key if isinstance(key, tuple) else [key]) if isinstance(item, slice)]
        ends = [end for item in slices for end in (item.start, item.stop, item.step) if isinstance(end, Expr)]
        return view._built_from(var for end in ends for var in free_variables([end]))

    def flip(self, axes: OneOrMany | None = None) -> Self:
        """Reverse these axes, or all of them.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 3), bits=8).flip((0,))
        Layout.strided((2, 3), (-3, 1), bits=8, offset=3)
        """
        return self._view(views.flip(self.shape, axes))

    def broadcast_to(self, *shape: OneOrMany) -> Self:
        """Add leading axes and stretch axes of extent 1.

        >>> import restride as rs
        >>> rs.Layout.row_major((3, 1), bits=8).broadcast_to((2, 3, 4))
        Layout.strided((2, 3, 4), (0, 1, 0), bits=8)
        """
        return self._view(views.broadcast_to(self.shape, _unpack(shape)))

    def squeeze(self, axis: OneOrMany | None = None) -> Self:
        """Drop these axes of extent 1, or every axis whose extent is the integer 1.

        >>> import restride as rs
        >>> rs.Layout.row_major((1, 3, 1), bits=8).squeeze().shape
        (3,)
        """
        return self._view(views.squeeze(self.shape, axis))

    def expand_dims(self, axis: OneOrMany) -> Self:
        """Insert axes of extent 1 at these places of the result.

        >>> import restride as rs
        >>> rs.Layout.row_major((3,), bits=8).expand_dims((0, -1)).shape
        (1, 3, 1)
        """
        return self._view(views.expand_dims(self.shape, axis))

    def diagonal(self, offset: ExprLike = 0, axis1: ExprLike = 0, axis2: ExprLike = 1) -> Self:
        """Replace two axes by a last one along their diagonal, or the one `offset` above it.

        >>> import restride as rs
        >>> rs.Layout.row_major((4, 4), bits=8).diagonal(1)
        Layout.strided((3,), (5,), bits=8, offset=1)
        """
        return self._view(views.diagonal(self.shape, offset, axis1, axis2))

    def unfold(self, axis: ExprLike, size: ExprLike, step: ExprLike = 1) -> Self:
        """Sliding windows, as in PyTorch: `axis` counts the windows, and a new last axis runs along one.

        >>> import restride as rs
        >>> rs.Layout.row_major((7,), bits=8).unfold(0, 3, 2)
        Layout.strided((3, 3), (2, 1), bits=8)
        """
        return self._view(views.unfold(self.shape, axis, size, step))

    def roll(self, shift: OneOrMany, axis: OneOrMany | None = None) -> Self:
        """Shift elements toward higher indices, wrapping round. With no axis, in row-major order.

        >>> import restride as rs
        >>> rs.Layout.row_major((8,), bits=8).roll(3, 0)
        Layout.from_offset((8,), lambda c0: (c0 + 5) % 8, bits=8)
        """
        if axis is None:
            return self.reshape(-1).roll(shift, 0)._reshape(self.shape)
        return self._view(views.roll(self.shape, shift, axis))

    @overload
    def repeat(self, pattern: str, /, **sizes: ExprLike) -> Self: ...
    @overload
    def repeat(self, /, repeats: ExprLike, axis: ExprLike | None = None) -> Self: ...

    def repeat(self, /, *args: Any, **named: Any) -> Self:
        """`repeat(pattern, **sizes)` is `rearrange` with new axes on the right, as in einops.

        `repeat(repeats, axis=None)` repeats each element in place, as `numpy.repeat` does. With no axis,
        the result is flat.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 64), bits=8).repeat("h d -> h g d", g=4)
        Layout.strided((2, 4, 64), (64, 0, 1), bits=8)
        >>> rs.Layout.row_major((2, 64), bits=8).repeat(4, 0)
        Layout.from_offset((8, 64), lambda c1, c0: c1 // 4 * 64 + c0, bits=8)
        """
        if len(args) == 1 and isinstance(args[0], str):
            return self._rearrange("repeat", args[0], named)
        given = dict(zip(("repeats", "axis"), args, strict=False), **named)
        if len(given) != len(args) + len(named) or given.keys() - {"axis"} != {"repeats"}:
            raise ArgumentTypeError("call repeat(pattern, **sizes) or repeat(repeats, axis=None)")
        if given.get("axis") is None:
            return self.reshape(-1).repeat(repeats=given["repeats"], axis=0)
        return self._view(views.repeat(self.shape, given["repeats"], given["axis"]))

    def rearrange(self, pattern: str, /, **sizes: ExprLike) -> Self:
        """Split, reorder and merge axes by an einops pattern. The sizes may be symbolic.

        >>> import restride as rs
        >>> rs.Layout.row_major((rs.size("n"), 768), bits=16).rearrange("s (h d) -> h s d", h=12)
        Layout.strided((12, n, 64), (64, 768, 1), bits=16)
        """
        if not isinstance(pattern, str):
            raise ArgumentTypeError(f"a pattern is text such as 'h w -> w h', got {quote(pattern)}")
        return self._rearrange("rearrange", pattern, sizes)

    def _rearrange(self, verb: str, pattern: str, sizes: Mapping[str, object]) -> Self:
        from .patterns import plan_rearrangement

        try:
            apart, shape, renamed = plan_rearrangement(self.shape, pattern, sizes, repeats=verb == "repeat")
        except RestrideError as error:
            given = brief("".join(f", {name}={brief(size)}" for name, size in sizes.items()), 200)
            call = f"{verb}({quote(pattern, 200)}{given})"
            raise type(error)(f"{call} on the shape {show(self.shape)}: {error}") from None
        view = self._view(apart)
        merged = view if shape == apart.shape else view._reshape(shape)
        return merged if renamed is None else merged._view(renamed)

    def tile(self, *block: OneOrMany, pad: bool = False) -> Self:
        """Cut into blocks of this shape: the first axes choose a block, and the last ones an element of it.

        With `pad`, an extent need not be a multiple of the block's, and the last block is padded.

        >>> import restride as rs
        >>> rs.Layout.row_major((4, 6), bits=8).tile((2, 3))
        Layout.strided((2, 2, 2, 3), (12, 3, 6, 1), bits=8)
        >>> rs.Layout.row_major((10,), bits=8).tile((4,), pad=True).valid
        c1 * 4 + c0 < 10
        """
        return self._view(views.tile(self.shape, _unpack(block), pad=pad))

    def pad(self, widths: ExprLike | Iterable[OneOrMany] | Mapping[int, OneOrMany]) -> Self:
        """Add coordinates that have no element before and after each axis. The widths are as in `numpy.pad`.

        >>> import restride as rs
        >>> x = rs.Layout.row_major((2, 3), bits=8).pad(((0, 0), (1, 2)))
        >>> x.shape, x.valid
        ((2, 6), c0 >= 1 and c0 < 4)
        """
        return self._view(views.pad(self.shape, widths))


def _concat(values: Any, axis: ExprLike) -> object:
    from .joining import concat

    return concat(values, axis)


def _unpack(arguments: tuple[object, ...]) -> object:
    """`f(2, 3)` means `f((2, 3))`."""
    return arguments[0] if len(arguments) == 1 else arguments
