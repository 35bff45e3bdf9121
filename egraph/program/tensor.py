"""The values of a program, and the operations on them. Each checks its operands as it is written."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.extents import Extent, product
from ..expr.nodes import Expr, brief, quote
from ..layout import views
from ..layout.dtypes import as_dtype
from ..layout.formula import Formula
from ..layout.index_map import build_index_map
from ..layout.masks import ALWAYS
from ..layout.shapes import OneOrMany, Shape, as_axes, show
from ..layout.viewable import Viewable
from ..simplifier.claims import at_most, equal, is_known, require
from .listing import FLOATS, INTEGERS, Operation

if TYPE_CHECKING:
    from .program import Program

Operand: TypeAlias = "Tensor | float | Expr"

_NEED_FLOATS = ("divide", "exp", "sqrt")


class Tensor(Viewable):
    """A value of a `Program`: a shape and an element type, but no layout yet. It takes a layout's views.

    Operators broadcast as in NumPy, but never convert: both tensors have one type, and a number takes it.

    >>> import restride as rs
    >>> x = rs.Program().input("x", (8, 4), "f32")
    >>> (x @ x.T / 2).exp().sum(-1)
    <Tensor f32 (8,)>
    """

    __slots__ = ("_place", "_program")
    # So that `numpy.float32(2) * tensor` comes here.
    __array_ufunc__ = None  # type: ignore[assignment]
    _program: Program
    _place: int

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentTypeError("make a tensor with a Program's input or constant")

    @property
    def _operation(self) -> Operation:
        return self._program._operations[self._place]

    @property
    def shape(self) -> Shape:
        """The extents, outermost first: ints, or expressions where they are symbolic."""
        return self._operation.shape

    @property
    def dtype(self) -> str:
        """The short name of the element type, such as "f16"."""
        return self._operation.dtype.spellings[0]

    def cast(self, dtype: object) -> Tensor:
        """Each element converted to another type, as NumPy's `astype` does.

        >>> import restride as rs
        >>> rs.Program().input("x", (8,), "f16").cast("f32")
        <Tensor f32 (8,)>
        """
        wanted = as_dtype(dtype)
        if wanted == self._operation.dtype:
            return self
        return self._program._append(Operation("cast", (self._place,), self.shape, wanted))

    def exp(self) -> Tensor:
        """e to the power of each element.

        >>> import restride as rs
        >>> rs.Program().input("x", (8,), "f32").exp()
        <Tensor f32 (8,)>
        """
        return _compute("exp", [self], self.shape)

    def sqrt(self) -> Tensor:
        """The square root of each element.

        >>> import restride as rs
        >>> rs.Program().input("x", (8,), "f32").sqrt()
        <Tensor f32 (8,)>
        """
        return _compute("sqrt", [self], self.shape)

    def maximum(self, other: Operand) -> Tensor:
        """The greater of each pair of elements, or NaN if either is.

        >>> import restride as rs
        >>> rs.Program().input("x", (8,), "f32").maximum(0)
        <Tensor f32 (8,)>
        """
        return _elementwise("maximum", self, self._operand(other))

    def sum(self, axis: OneOrMany | None = None, *, keepdims: bool = False) -> Tensor:
        """The sum along these axes, or all. f16 and bf16 accumulate in f32 and round once. Integers wrap.

        >>> import restride as rs
        >>> rs.Program().input("x", (8, 4), "f16").sum(-1, keepdims=True)
        <Tensor f16 (8, 1)>
        """
        return self._reduce("sum", axis, keepdims)

    def max(self, axis: OneOrMany | None = None, *, keepdims: bool = False) -> Tensor:
        """The greatest element along these axes, or all. None of them may be empty.

        >>> import restride as rs
        >>> rs.Program().input("x", (8, 4), "f16").max(0)
        <Tensor f16 (4,)>
        """
        if isinstance(axis, Tensor | float):
            raise ArgumentTypeError("max reduces along axes: for the greater of two operands, use maximum")
        return self._reduce("max", axis, keepdims)

    def __add__(self, other: Operand) -> Tensor:
        return _elementwise("add", self, self._operand(other))

    def __radd__(self, other: Operand) -> Tensor:
        return _elementwise("add", self._operand(other), self)

    def __sub__(self, other: Operand) -> Tensor:
        return _elementwise("subtract", self, self._operand(other))

    def __rsub__(self, other: Operand) -> Tensor:
        return _elementwise("subtract", self._operand(other), self)

    def __mul__(self, other: Operand) -> Tensor:
        return _elementwise("multiply", self, self._operand(other))

    def __rmul__(self, other: Operand) -> Tensor:
        return _elementwise("multiply", self._operand(other), self)

    def __truediv__(self, other: Operand) -> Tensor:
        return _elementwise("divide", self, self._operand(other))

    def __rtruediv__(self, other: Operand) -> Tensor:
        return _elementwise("divide", self._operand(other), self)

    def __neg__(self) -> Tensor:
        return self * -1 if self._operation.dtype in FLOATS else 0 - self  # 0 - 0.0 would lose the sign.

    def __matmul__(self, other: Tensor) -> Tensor:
        return _matrix_product(self, self._operand(other))

    def __rmatmul__(self, other: Tensor) -> Tensor:
        return _matrix_product(self._operand(other), self)

    def __bool__(self) -> NoReturn:
        raise ArgumentTypeError("a tensor of a program has no value until its plan runs")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tensor):
            return NotImplemented
        return self._program is other._program and self._place == other._place

    def __hash__(self) -> int:
        return hash((id(self._program), self._place))

    def __reduce__(self) -> tuple[Any, ...]:
        return tensor_at, (self._program, self._place)

    def __repr__(self) -> str:
        return f"<Tensor {_describe(self)}>"

    def _view(self, step: Formula, *, is_implicit: bool = False) -> Self:
        if step.valid is not ALWAYS and (step := step.settled(self.shape)).valid is not ALWAYS:
            raise ArgumentError(
                f"a program's tensors take no padding, and this view of {self!r} has elements only where "
                f"`{brief(step.valid)}`: pad the array before it goes in, and give the input the padded shape"
            )
        index_map = build_index_map(step.shape, self.shape, step.exprs, step.coords)
        view = Operation("view", (self._place,), step.shape, self._operation.dtype, index_map, is_implicit)
        return self._program._append(view)  # type: ignore[return-value]

    def _view_implicitly(self, step: Formula) -> Tensor:
        return self._view(step, is_implicit=True)

    def _stretch(self, shape: Shape) -> Tensor:
        if self.shape == shape:
            return self
        added = range(len(shape) - self.rank)
        padded = self._view_implicitly(views.expand_dims(self.shape, added)) if added and self.rank else self
        return (
            padded
            if padded.shape == shape
            else padded._view_implicitly(views.broadcast_to(padded.shape, shape))
        )

    def _operand(self, other: object) -> Tensor:
        if isinstance(other, Tensor):
            if other._program is not self._program:
                raise ArgumentError(f"{self!r} and {other!r} belong to different programs")
            return other
        if isinstance(other, numbers.Real | Expr):
            return self._program.constant(other, self.dtype)  # type: ignore[arg-type]
        raise ArgumentTypeError(
            f"an operand is a tensor of the same program or a number, got the {type(other).__name__} "
            f"{quote(other)}. An array goes in through the program's input"
        )

    def _reduce(self, name: str, axis: OneOrMany | None, keepdims: bool) -> Tensor:
        axes = range(self.rank) if axis is None else sorted(as_axes(axis, self.rank))
        kept = [each for each in range(self.rank) if each not in axes]
        shape, count = tuple(self.shape[each] for each in kept), product(self.shape[each] for each in axes)
        if name == "max":
            require(
                at_most(1, count),
                ArgumentError,
                lambda: f"cannot take the max along the axes {show(axes)} of {self!r}: there is no element",
            )
        if len(axes) == 1:
            result = _compute(name, [self], shape, axes[0])
        else:  # The axes become one, so that the result rounds once.
            ordered = self._view_implicitly(views.permute(self.shape, [*kept, *axes]))
            merged = ordered._view_implicitly(views.reshape(ordered.shape, (*shape, count)))
            result = _compute(name, [merged], shape, len(shape))
        return result._view_implicitly(views.expand_dims(shape, axes)) if keepdims else result


def tensor_at(program: Program, place: int) -> Tensor:
    made = object.__new__(Tensor)
    object.__setattr__(made, "_program", program)
    object.__setattr__(made, "_place", place)
    return made


def _describe(*tensors: Tensor) -> str:
    return " and ".join(f"{tensor.dtype} {show(tensor.shape)}" for tensor in tensors)


def _check_types(name: str, operands: Sequence[Tensor]) -> None:
    dtype = operands[0]._operation.dtype
    if operands[-1]._operation.dtype != dtype:
        raise ArgumentError(f"cannot {name} {_describe(*operands)}: the dtypes differ, so cast one of them")
    allowed = FLOATS if name in _NEED_FLOATS else (*FLOATS, *INTEGERS)
    if dtype not in allowed:
        listed = ", ".join(each.spellings[0] for each in allowed)
        raise ArgumentError(f"cannot {name} {_describe(*operands)}: the dtype must be one of {listed}")


def _compute(name: str, operands: Sequence[Tensor], shape: Shape, axis: int | None = None) -> Tensor:
    _check_types(name, operands)
    first, places = operands[0], tuple(operand._place for operand in operands)
    return first._program._append(Operation(name, places, shape, first._operation.dtype, axis))


def _common_shape(first: Shape, second: Shape, subject: str) -> Shape:
    def common(a: Extent, b: Extent) -> Extent:
        if equal(a, b) is True or is_known(equal(b, 1)):
            return a
        if is_known(equal(a, 1)):
            return b
        cause = f"the extents {brief(a)} and {brief(b)} do not broadcast"
        require(equal(a, b), ArgumentError, lambda: f"cannot {subject}: {cause}")
        return a

    rank = max(len(first), len(second))
    return tuple(map(common, *((1,) * (rank - len(shape)) + shape for shape in (first, second))))


def _elementwise(name: str, a: Tensor, b: Tensor) -> Tensor:
    _check_types(name, [a, b])
    shape = _common_shape(a.shape, b.shape, f"{name} {_describe(a, b)}")
    return _compute(name, [a._stretch(shape), b._stretch(shape)], shape)


def _matrix_product(a: Tensor, b: Tensor) -> Tensor:
    _check_types("matmul", [a, b])
    subject = f"matmul {_describe(a, b)}"
    if not (a.rank and b.rank):
        raise ArgumentError(f"cannot {subject}: each operand needs an axis. Use * for a scalar")
    left = a if a.rank > 1 else a._view_implicitly(views.expand_dims(a.shape, 0))
    right = b if b.rank > 1 else b._view_implicitly(views.expand_dims(b.shape, 1))
    (rows, inner), (other, columns) = left.shape[-2:], right.shape[-2:]
    require(
        equal(inner, other),
        ArgumentError,
        lambda: f"cannot {subject}: the inner extents {brief(inner)} and {brief(other)} differ",
    )
    batch = _common_shape(left.shape[:-2], right.shape[:-2], subject)
    operands = left._stretch((*batch, rows, inner)), right._stretch((*batch, inner, columns))
    result = _compute("matmul", operands, (*batch, rows, columns))
    added = [axis for axis, operand in ((-2, a), (-1, b)) if operand.rank == 1]
    return result._view_implicitly(views.squeeze(result.shape, added)) if added else result
