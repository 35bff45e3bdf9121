"""einops patterns such as "b (h d) -> h b d": their grammar, and the views that they stand for."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..errors import ArgumentError, LimitError, ParseError
from ..expr.extents import Extent, exact_quotient, product, weighted_sum
from ..expr.nodes import Expr, Var, brief, quote
from ..expr.typography import hint
from ..simplifier.claims import at_most, equal, require, simplify_extent
from .formula import Formula, bind
from .shapes import Shape, as_extent, check_rank, coordinates, free_variables, row_major_strides
from .views import identity, whole_quotient

_ELLIPSIS = "..."
_TOKEN = re.compile(r"[()]|[^() ]+")
_MOST_DIGITS = 100

_Group: TypeAlias = tuple[str, ...]
"""The axes that make up one axis of a shape, outermost first. A number is an axis without a name."""
_Side: TypeAlias = list[_Group | None]
"""None is an ellipsis outside parentheses."""


class Rearrangement(NamedTuple):
    """A pattern's view, in steps."""

    apart: Formula
    """Has an axis for each name on the right. It is linear, so a strided layout stays strided."""
    shape: Shape
    """What those axes are then merged into."""
    renamed: Formula | None
    """Changes nothing but how that shape is written, so that `n // 4 * 4` is `n` again."""


def plan_rearrangement(
    source: Shape, pattern: str, sizes: Mapping[str, object], *, repeats: bool
) -> Rearrangement:
    """What a pattern does to a shape. With `repeats`, the right side may have axes that the left lacks."""
    left, right = _sides(pattern)
    _check_axes(_axes(left), _axes(right), sizes, repeats)
    hidden = _hidden_axes(left, len(source))
    read, written = _expand_ellipsis(left, hidden), _expand_ellipsis(right, hidden)
    extents = {name: _size(name, value) for name, value in sizes.items()}
    free_variables((*source, *extents.values()))  # Refuses one name with two ranges.
    for group, extent in zip(read, source, strict=True):
        extents |= _infer_size(group, extent, extents)

    def shape_of(axes: Sequence[str]) -> Shape:
        return tuple(int(axis) if axis.isdecimal() else extents[axis] for axis in axes)

    order = _axes(written)
    check_rank(max(len(order), len(written)))
    coords = coordinates(shape_of(order), source)
    index = dict(zip(order, coords, strict=True))
    entries = [
        weighted_sum(zip([index[axis] for axis in group], row_major_strides(shape_of(group)), strict=True))
        for group in read
    ]
    apart = bind(shape_of(order), coords, entries, source)
    shape = tuple(product(shape_of(group)) for group in written)
    plainer = tuple(map(_as_one_size, shape))
    return Rearrangement(apart, shape, None if plainer == shape else identity(plainer))


def _as_one_size(extent: Extent) -> Extent:
    if isinstance(extent, int) or extent.op != "*" or all(arg.op != "//" for arg in extent.args):
        return extent
    simpler = simplify_extent(extent)
    return simpler if isinstance(simpler, Var) else extent


def _sides(pattern: str) -> tuple[_Side, _Side]:
    texts = pattern.replace("…", _ELLIPSIS).split("->")
    if len(texts) != 2:
        raise ParseError(f"a pattern has one `->`, as in 'h w -> w h'{hint(''.join(texts))}")
    left, right = map(_side, texts)
    if any(group and _ELLIPSIS in group for group in left):
        raise ParseError("on the left, `...` may not be in parentheses, as its extents could not be told")
    return left, right


def _side(text: str) -> _Side:
    side: _Side = []
    group: list[str] | None = None
    for token in _TOKEN.findall(text):
        if token == "(":
            if group is not None:
                raise ParseError("parentheses do not nest: drop the inner pair")
            group = []
        elif token == ")":
            if group is None:
                raise ParseError("a `)` has no `(`")
            side.append(tuple(group))
            group = None
        elif group is not None:
            group += _name_axis(token)
        else:
            side.append(None if token == _ELLIPSIS else _name_axis(token))
    if group is not None:
        raise ParseError("a `(` has no `)`")
    return side


def _name_axis(token: str) -> _Group:
    """The axis that a token names. `1` names none, like `()`."""
    if token.isdecimal():
        if len(token) > _MOST_DIGITS:
            raise LimitError(f"a number has more than {_MOST_DIGITS} digits, which is past the limit")
        if int(token) == 0:
            raise ParseError("an axis that is written as a number is at least 1: name it, and pass its size")
        return () if int(token) == 1 else (token,)
    is_name = token.isidentifier() and token.replace("_", "").isalnum() and token == token.strip("_")
    if not (is_name or token == _ELLIPSIS):
        raise ParseError(
            f"{quote(token)} is not an axis: write a number, `...`, or a name with no underscore at "
            f"either end, and part them with spaces{hint(token)}"
        )
    return (token,)


def _axes(side: Sequence[_Group | None]) -> list[str]:
    return [axis for group in side for axis in ((_ELLIPSIS,) if group is None else group)]


def _check_axes(left: list[str], right: list[str], sizes: Mapping[str, object], repeats: bool) -> None:
    for axes, where in ((left, "left"), (right, "right")):
        seen = set()
        for axis in axes:
            if axis.isdecimal() and not (repeats and where == "right"):
                raise ParseError(
                    f"only the right side of `repeat` takes a number other than 1: name the {brief(axis)}, "
                    "and pass its size"
                )
            if axis in seen and not axis.isdecimal():
                raise ParseError(f"`{brief(axis)}` is twice on the {where}")
            seen.add(axis)
    old, new = set(left), set(right)
    for axis in left:
        if axis not in new:
            raise ParseError(f"`{brief(axis)}` is only on the left, and a view drops no axis: index it first")
    for axis in right:
        if axis in old or axis.isdecimal():
            continue
        if axis == _ELLIPSIS:
            raise ParseError("`...` is only on the right")
        if not repeats:
            raise ParseError(f"`{brief(axis)}` is only on the right: `repeat` adds axes")
        if axis not in sizes:
            raise ArgumentError(f"the new axis `{brief(axis)}` needs a size: pass {brief(axis)}=")
    for name in sizes:
        if name not in new or not name.isidentifier():
            raise ArgumentError(f"a size is given for `{brief(name)}`, which names no axis of the pattern")


def _hidden_axes(left: _Side, rank: int) -> _Group:
    """Names for the axes that `...` stands for."""
    named = len(left) - (None in left)
    if named > rank or (named < rank and None not in left):
        least = "at least " if None in left else ""
        raise ArgumentError(f"the left side is for rank {least}{named}, but the rank is {rank}")
    return tuple(f"{_ELLIPSIS}{axis}" for axis in range(rank - named))


def _expand_ellipsis(side: _Side, hidden: _Group) -> list[_Group]:
    groups: list[_Group] = []
    for group in side:
        if group is None:
            groups += [(axis,) for axis in hidden]
        else:
            groups.append(tuple(part for axis in group for part in (hidden if axis == _ELLIPSIS else [axis])))
    return groups


def _size(name: str, value: object) -> Extent:
    size = as_extent(value, f"the size of `{brief(name)}`")
    require(at_most(0, size), ArgumentError, lambda: f"the size {brief(name)}={brief(size)} is negative")
    return size


def _infer_size(group: _Group, extent: Extent, known: Mapping[str, Extent]) -> dict[str, Extent]:
    """The size that one group leaves open, if any. The group is proved to make up its extent."""
    check_rank(len(group))
    missing = [axis for axis in group if axis not in known]
    given = product(known[axis] for axis in group if axis in known)
    text = brief(group[0] if len(group) == 1 else f"({' '.join(group)})")
    if len(missing) > 1:
        raise ArgumentError(f"`{text}` leaves {len(missing)} sizes open: pass all of them but one")
    if not missing:
        require(
            equal(given, extent),
            ArgumentError,
            lambda: f"`{text}` has the size {brief(given)}, but its axis has {brief(extent)}",
        )
        return {}
    if (size := exact_quotient(extent, given)) is None:
        require(
            at_most(1, given),
            ArgumentError,
            lambda: f"beside a size of 0, `{brief(missing[0])}` could be anything: pass it too",
        )
        size = whole_quotient(
            extent, given, lambda: f"the extent {brief(extent)} of `{text}` is no multiple of {brief(given)}"
        )
    elif isinstance(size, Expr) and at_most(1, given) is not True:  # 0 over 0 could be negative.
        _size(missing[0], size)
    return {missing[0]: size}
