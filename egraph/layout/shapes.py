"""Shapes, their axes and their coordinates."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import TypeAlias

from ..errors import ArgumentError, ArgumentTypeError, LimitError, OutOfRangeError
from ..expr.extents import Extent, is_literal, plain, product
from ..expr.foreign import is_symbolic
from ..expr.nodes import Expr, ExprLike, Var, as_expr, brief, const, quote, variable
from ..expr.walk import variables
from ..simplifier.claims import at_most, require, within

MAX_RANK = 1024
"""The most axes of a shape."""

Shape: TypeAlias = tuple[Extent, ...]
OneOrMany: TypeAlias = "ExprLike | Iterable[ExprLike]"


def show(values: Sequence[object]) -> str:
    """A shape or a coordinate, for an error message."""
    return brief(tuple(values), 200)


def as_extent(value: object, role: str) -> Extent:
    try:
        return plain(value)
    except ArgumentTypeError as error:
        if is_symbolic(value):
            raise ArgumentTypeError(f"in {role}: {error}") from None
        got = f"the {type(value).__name__} {quote(value)}"
        if isinstance(value, str) and value.isidentifier():
            got += f"; a symbolic size is rs.size({quote(value)})"
        raise ArgumentTypeError(f"{role} must be an integer or an expression, got {got}") from None


def as_extents(values: object, role: str) -> Shape:
    """Integers or expressions, one for each axis. A single one stands for a tuple of one."""
    if isinstance(values, str | bytes | Set | Mapping):
        raise ArgumentTypeError(f"{role} must be a tuple, got the {type(values).__name__} {quote(values)}")
    if not isinstance(values, Iterable) or getattr(values, "ndim", None) == 0:
        values = (values,)
    extents: list[Extent] = []
    for value in values:
        extents.append(as_extent(value, f"each entry of {role}"))
        check_rank(len(extents))
    return tuple(extents)


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise LimitError(f"a shape has more than {MAX_RANK:,} axes, which is past the limit")


def as_shape(values: object, role: str = "the shape") -> Shape:
    shape = as_extents(values, role)
    free_variables(shape)
    for extent in shape:
        require(at_most(0, extent), ArgumentError, lambda: f"{role} {show(shape)} has a negative extent")
    return shape


def as_axis(value: object, rank: int) -> int:
    """An axis counted from the first. A negative one counts from the last."""
    axis = as_extent(value, "an axis")
    if not isinstance(axis, int):
        raise ArgumentTypeError(f"an axis must be an integer, got `{brief(axis)}`")
    if not -rank <= axis < rank:
        raise OutOfRangeError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def as_axes(values: object, rank: int) -> tuple[int, ...]:
    """Distinct axes, counted from the first."""
    given = as_extents(values, "the axes")
    axes = tuple(as_axis(value, rank) for value in given)
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"the axes {show(given)} name one axis twice")
    return axes


def as_coordinate(values: object, shape: Shape, facts: Sequence[Expr] = ()) -> Shape:
    """A coordinate inside the shape. An integer on a symbolic axis speaks of the sizes that have it."""
    coord = as_extents(values, "the coordinate")
    if len(coord) != len(shape):
        raise OutOfRangeError(
            f"the coordinate {show(coord)} has rank {len(coord)}, "
            f"but the shape {show(shape)} has rank {len(shape)}"
        )
    for index, extent in zip(coord, shape, strict=True):
        claim = within(index, extent)
        if isinstance(index, int) and facts and isinstance(claim, Expr):
            from ..prover.satisfiability import has_no_point

            claim = not has_no_point([*facts, claim], variables([*facts, claim]))
        if claim is False or not isinstance(index, int):
            require(
                claim,
                OutOfRangeError,
                lambda: f"the coordinate {show(coord)} is out of range for the shape {show(shape)}",
                facts,
            )
    return coord


def is_empty(shape: Shape) -> bool:
    """Whether an extent is the literal 0."""
    return any(is_literal(extent, 0) for extent in shape)


def free_variables(values: Iterable[Extent]) -> list[Var]:
    symbolic = [value for value in values if isinstance(value, Expr)]
    return variables(symbolic) if symbolic else []


def latest_by_name(sizes: Iterable[Var]) -> tuple[Var, ...]:
    """One variable for each name. A name that dropped out of a value may come back with another range."""
    return tuple({var.name: var for var in sizes}.values())


def coordinates(shape: Sequence[Extent], avoid: Iterable[Extent] = ()) -> tuple[Var, ...]:
    """A variable for each axis, outermost first, that ranges over its extent.

    The last is c0, the one before it c1, and so on. If the shape or `avoid` has a variable of such a name,
    they are c_0, c_1 and so on, with as many underscores as it takes.
    """
    taken = {var.name for var in free_variables((*shape, *avoid))}
    prefix = "c"
    while taken and any(f"{prefix}{axis}" in taken for axis in range(len(shape))):
        prefix += "_"
    return named_coordinates(shape, prefix)


def named_coordinates(shape: Sequence[Extent], prefix: str, suffix: str = "") -> tuple[Var, ...]:
    last, zero = len(shape) - 1, const(0)
    return tuple(
        variable(f"{prefix}{last - axis}{suffix}", zero, as_expr(extent)) for axis, extent in enumerate(shape)
    )


def row_major_strides(shape: Shape) -> Shape:
    """Each axis's product of the later extents."""
    strides: list[Extent] = [1] if shape else []
    for extent in shape[:0:-1]:
        strides.append(product((strides[-1], extent)))
    return tuple(strides[::-1])


def column_major_strides(shape: Shape) -> Shape:
    return row_major_strides(shape[::-1])[::-1]


def find_reach(start: int, shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The lowest and the highest offset of a strided shape that is not empty."""
    reaches = [stride * (extent - 1) for extent, stride in zip(shape, strides, strict=True)]
    return start + sum(min(reach, 0) for reach in reaches), start + sum(max(reach, 0) for reach in reaches)
