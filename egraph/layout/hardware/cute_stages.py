"""What a CuTe layout is made of, from tuples and from other packages' objects.

`A o offset o B` is a list of stages, of which the last acts first.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from ...errors import ArgumentError, ArgumentTypeError, LimitError
from ...expr.extents import Extent, product
from ...expr.nodes import brief, quote
from ..shapes import MAX_RANK, Shape, as_extent, as_shape, check_rank
from .swizzle import Swizzle, as_integer, check_swizzle

Path: TypeAlias = tuple[int, ...]
"""A place in nested tuples, outermost first. That of a plain integer is empty."""

MAX_TOKENS = 8 * MAX_RANK


class Scaled(NamedTuple):
    """A number, at a place in a coordinate if it has a basis. `Scaled(4, (1, 0))` is CuTe's `4@0@1`."""

    value: Extent
    basis: Path = ()

    def __str__(self) -> str:
        return "@".join(map(str, (self.value, *self.basis[::-1])))


Token: TypeAlias = "str | Scaled"
"""A parenthesis or a leaf. Nesting is kept flat, so that no depth recurses."""


class Leaf(NamedTuple):
    path: Path
    extent: Extent
    stride: Scaled


class Nested(NamedTuple):
    """`shape:stride`."""

    rank: int
    leaves: Sequence[Leaf]

    def select(self, path: Path) -> list[Leaf]:
        return [leaf for leaf in self.leaves if leaf.path[: len(path)] == path]

    @property
    def shape(self) -> Shape:
        return tuple(product(leaf.extent for leaf in self.select((axis,))) for axis in range(self.rank))


class Offset(NamedTuple):
    terms: Sequence[Scaled]


class Mixing(NamedTuple):
    swizzle: Swizzle
    doubtful: str = ""
    """Its text, if that is a spelling which the Python DSL uses for swizzles of bytes."""


class Pointer(NamedTuple):
    """The swizzle to its left counts bytes."""

    bits: int


Stage: TypeAlias = Nested | Offset | Mixing | Pointer


def read_tuples(shape: object, stride: object) -> Nested:
    return pair_sides(
        _flatten(shape, "the shape"), None if stride is None else _flatten(stride, "the stride")
    )


def is_cute_object(value: object) -> bool:
    has_stride = hasattr(value, "shape") and not callable(getattr(value, "stride", len))
    return has_stride or hasattr(value, "layoutA") or hasattr(value, "inner")


def read_object(layout: object) -> list[Stage]:
    """A layout of pycute or of tensor-layouts, which are known by their attributes."""
    stages: list[Stage] = []
    pending: list[Any] = [layout]
    while pending:
        item = pending.pop()
        if isinstance(item, Offset):
            stages.append(item)
        elif hasattr(item, "layoutA"):
            pending += [item.layoutA, Offset([Scaled(as_extent(item.offset, "the offset"))]), item.layoutB]
        elif hasattr(item, "inner"):
            pending += [item.inner, Offset([Scaled(as_extent(item.offset, "the offset"))]), item.outer]
        elif hasattr(item, "shift"):
            fields = (as_integer(getattr(item, name), name) for name in ("bits", "base", "shift"))
            stages.append(Mixing(check_swizzle(*fields)))
        elif is_cute_object(item) and not (hasattr(item, "offset") or getattr(item, "swizzle", None)):
            stages.append(read_tuples(item.shape, item.stride))
        else:
            raise ArgumentTypeError(
                f"the {type(item).__name__} {quote(item)} is neither a plain CuTe layout nor a swizzle: "
                "of a tensor, pass its .layout"
            )
        check_length(stages + pending)
    return stages


def pair_sides(shape: list[Token], stride: list[Token] | None) -> Nested:
    rank, places = list_places(shape if len(shape) > 1 else ["(", *shape, ")"])
    extents = as_shape([term.value for _, term in places])
    if stride is None:
        strides = [Scaled(product(extents[:place])) for place in range(len(extents))]
    elif _skeleton(shape) == _skeleton(stride):
        strides = [token for token in stride if isinstance(token, Scaled)]
    else:
        raise ArgumentError(
            f"the shape {_text(shape)} and the stride {_text(stride)} are nested differently: "
            "give one stride for each extent"
        )
    check_rank(rank)
    return Nested(rank, [*map(Leaf, (path for path, _ in places), extents, strides)])


def list_places(tokens: list[Token]) -> tuple[int, list[tuple[Path, Scaled]]]:
    """The length of the outermost tuple, and each leaf with its place."""
    path, places, length = [0], [], 0
    for token in tokens:
        if token == "(":
            path.append(0)
            continue
        if isinstance(token, Scaled):
            places.append((tuple(path[1:]), token))
        else:
            length = path.pop()
        path[-1] += 1
    return length, places


def check_length(items: Sequence[object]) -> None:
    if len(items) > MAX_TOKENS:
        raise LimitError(f"a CuTe layout of more than {MAX_TOKENS:,} numbers and brackets is past the limit")


def _skeleton(tokens: list[Token]) -> list[str]:
    return [token if isinstance(token, str) else "" for token in tokens]


def _text(tokens: list[Token]) -> str:
    return brief(",".join(map(str, tokens)).replace("(,", "(").replace(",)", ")"))


def _flatten(nested: object, role: str) -> list[Token]:
    close = object()
    tokens: list[Token] = []
    pending = [nested]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list):
            tokens.append("(")
            pending += [close, *reversed(item)]
        else:
            tokens.append(")" if item is close else Scaled(as_extent(item, f"each entry of {role}")))
        check_length(tokens)
    return tokens
