"""Each view as a function from a shape to the coordinates that it reads. Only padding goes out of range."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, cast

from ..errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from ..expr.extents import (
    Extent,
    exact_quotient,
    is_literal,
    is_multiple,
    normalize,
    plain,
    product,
    weighted_sum,
)
from ..expr.functions import where
from ..expr.nodes import Expr, Var, brief, quote
from ..simplifier.claims import (
    all_of,
    at_most,
    equal,
    is_known,
    larger,
    require,
    simplify_near_root,
    smaller,
    within,
)
from .formula import Formula, bind
from .masks import NEVER, intersect
from .shapes import (
    MAX_RANK,
    Shape,
    as_axes,
    as_axis,
    as_extent,
    as_extents,
    as_shape,
    coordinates,
    is_empty,
    row_major_strides,
    show,
)


def _view(
    source: Shape,
    shape: Sequence[Extent],
    entries: Callable[[tuple[Var, ...]], Sequence[Extent]],
    arguments: Sequence[Extent] = (),
) -> Formula:
    """`arguments` lists whatever else `entries` uses, so that the coordinates avoid its names."""
    coords = coordinates(shape, (*source, *arguments))
    return bind(tuple(shape), coords, entries(coords), source)


def _replace(values: Sequence[Extent], axis: int, value: Extent) -> Shape:
    return (*values[:axis], value, *values[axis + 1 :])


def identity(shape: Shape) -> Formula:
    return _view(shape, shape, lambda coords: coords)


def permute(shape: Shape, axes: object) -> Formula:
    order = as_axes(axes, len(shape))
    if len(order) != len(shape):
        raise ArgumentError(f"the axes {show(order)} do not name all {len(shape)} axes of {show(shape)}")
    return _view(
        shape,
        [shape[axis] for axis in order],
        lambda coords: [coords[order.index(axis)] for axis in range(len(shape))],
    )


def resolve_shape(shape: Shape, wanted: object) -> Shape:
    """The shape that a reshape gives: its -1 is filled in, and it is proved to have as many elements."""
    given = as_extents(wanted, "the shape")

    def impossible(cause: str) -> str:
        return f"cannot reshape {show(shape)} to {show(given)}: {cause}"

    holes = [axis for axis, extent in enumerate(given) if is_literal(extent, -1)]
    if len(holes) > 1:
        raise ArgumentError(impossible("only one extent may be -1"))
    result = as_shape(_replace(given, holes[0], 1) if holes else given)
    total, known = product(shape), product(result)
    if not holes:
        cause = "{} elements are not {}"
        require(
            equal(total, known), ArgumentError, lambda: impossible(cause.format(brief(total), brief(known)))
        )
        return result
    missing = exact_quotient(total, known)
    if missing is None:
        require(at_most(1, known), ArgumentError, lambda: impossible("beside a 0, the -1 could be anything"))
        missing = whole_quotient(
            total, known, lambda: impossible(f"{brief(total)} elements are not a multiple of {brief(known)}")
        )
    return _replace(result, holes[0], missing)


def whole_quotient(total: Extent, part: Extent, message: Callable[[], str]) -> Extent:
    """`total // part` for a positive part, which must leave no remainder."""
    if (quotient := exact_quotient(total, part)) is not None:
        return quotient
    if not (isinstance(part, int) and is_multiple(total, part)):
        require(equal(total % part, 0), ArgumentError, message)
    return simplify_near_root(total // part)


def reshape(source: Shape, shape: Shape) -> Formula:
    """Keep the row-major order. The shapes must have as many elements as each other."""

    def entries(coords: tuple[Var, ...]) -> list[Extent]:
        result: list[Extent] = [0] * len(source)
        if is_empty(source) or is_empty(shape):
            return result
        for read, written in _axis_groups(source, shape):
            steps = row_major_strides(tuple(shape[axis] for axis in written))
            rest = weighted_sum(zip([coords[axis] for axis in written], steps, strict=True))
            for axis in read[:0:-1]:
                result[axis], rest = rest % source[axis], rest // source[axis]
            if read:
                result[read[0]] = rest
        return result

    return _view(source, shape, entries)


def _axis_groups(source: Shape, shape: Shape) -> list[tuple[list[int], list[int]]]:
    """Runs of axes with as many elements on both sides, which reshape apart from each other."""
    inside = row_major_strides(source), row_major_strides(shape)
    shared = set(inside[0]) & set(inside[1])
    groups: dict[Extent, tuple[list[int], list[int]]] = {}
    for side, extents in enumerate((source, shape)):
        cut: Extent = 1
        for axis in reversed(range(len(extents))):
            cut = inside[side][axis] if inside[side][axis] in shared else cut
            if not is_literal(extents[axis], 1):
                groups.setdefault(cut, ([], []))[side].insert(0, axis)
    return list(groups.values())


def subscript(source: Shape, key: object) -> Formula:
    """NumPy's basic indexing: integers, slices, None and `...`."""
    shape: list[Extent] = []
    reads: list[tuple[Extent, Extent, int | None]] = []  # start, step and the result's axis
    for item in _expand_key(key, source):
        if item is None:
            shape.append(1)
        elif isinstance(item, slice):
            start, step, length = _resolve_slice(item, source[len(reads)])
            reads.append((start, step, len(shape)))
            shape.append(length)
        else:
            reads.append((_resolve_index(item, source, len(reads)), 0, None))
    return _view(
        source,
        shape,
        lambda coords: [
            start if axis is None else weighted_sum([(coords[axis], step)], start)
            for start, step, axis in reads
        ],
        [part for read in reads for part in read[:2]],
    )


def _expand_key(key: object, shape: Shape) -> list[object]:
    """The key with a full slice for each axis that it leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    gaps = [place for place, item in enumerate(items) if item is ...]
    if len(gaps) > 1:
        raise OutOfRangeError("an index may hold only one `...`")
    used = sum(item is not None and item is not ... for item in items)
    if used > len(shape):
        raise OutOfRangeError(f"too many indices: {used} for the shape {show(shape)}, of rank {len(shape)}")
    gap = gaps[0] if gaps else len(items)
    return [*items[:gap], *[slice(None)] * (len(shape) - used), *items[gap + 1 :]]


def _resolve_index(item: object, shape: Shape, axis: int) -> Extent:
    try:
        index = plain(item)
    except ArgumentTypeError:
        raise ArgumentTypeError(
            f"an index is an integer, an expression, a slice, None or `...`; got the {type(item).__name__} "
            f"{quote(item)}. Lists and masks do not give views"
        ) from None
    extent = shape[axis]
    require(
        within(index, extent) is True or all_of(at_most(-extent, index), at_most(index + 1, extent)),
        OutOfRangeError,
        lambda: f"index {brief(index)} is out of range for axis {axis} of {show(shape)}",
    )
    return _from_the_start(index, extent)


def _from_the_start(index: Extent, extent: Extent) -> Extent:
    if is_known(at_most(0, index)):
        return index
    wrapped = normalize(index + extent)
    return wrapped if is_known(at_most(index, -1)) else where(index < 0, wrapped, index)


def _resolve_slice(item: slice, extent: Extent) -> tuple[Extent, Extent, Extent]:
    """The first index, the step and the length."""
    step = 1 if item.step is None else as_extent(item.step, "a slice's step")
    start, stop = (
        None if end is None else _from_the_start(as_extent(end, "a slice's bound"), extent)
        for end in (item.start, item.stop)
    )
    # Each end is clamped on one side only: past the other, the slice is empty and its start is never read.
    if is_known(at_most(step, -1)):
        first = normalize(extent - 1) if start is None else smaller(start, normalize(extent - 1))
        span, pace = normalize(first - (-1 if stop is None else larger(stop, -1))), normalize(-step)
    else:
        require(
            at_most(1, step),
            ArgumentError,
            lambda: f"a slice's step must not be zero or change sign, got {brief(step)}",
        )
        first = 0 if start is None else larger(start, 0)
        span, pace = normalize((extent if stop is None else smaller(stop, extent)) - first), step
    skipped = normalize(extent - span)
    if is_literal(skipped, 0):
        span = extent
    elif not (isinstance(skipped, int) and isinstance(pace, int) and 0 < skipped < pace):
        span = _at_least_zero(span)  # A span above -pace needs no clamp: it rounds up to 0.
    length = _divide_up(span, pace)
    if isinstance(length, int) and length <= 1:
        return first if length else 0, 1, length
    return first, step, length


def _at_least_zero(span: Extent) -> Extent:
    # max(max(x, 0) - k, 0) = max(x - k, 0) for k >= 0, so repeated trimming does not nest.
    if isinstance(span, Expr) and span.op == "-":
        clamped, trimmed = span.args
        if clamped.op == "max" and is_literal(plain(clamped.args[1]), 0) and at_most(0, trimmed) is True:
            span = normalize(clamped.args[0] - trimmed)
    return larger(span, 0)


def _divide_up(span: Extent, pace: Extent) -> Extent:
    if is_literal(pace, 1):
        return span
    padded = normalize(span + pace - 1)
    for dividend in (span, padded):
        if (quotient := exact_quotient(dividend, pace)) is not None:
            return quotient
    return (span if isinstance(pace, int) and is_multiple(span, pace) else padded) // pace


def flip(shape: Shape, axes: object) -> Formula:
    flipped = range(len(shape)) if axes is None else as_axes(axes, len(shape))
    return subscript(
        shape, tuple(slice(None, None, -1 if axis in flipped else 1) for axis in range(len(shape)))
    )


def broadcast_to(source: Shape, wanted: object) -> Formula:
    shape = as_shape(wanted)
    added = len(shape) - len(source)

    def impossible(cause: str) -> str:
        return f"cannot broadcast {show(source)} to {show(shape)}: {cause}"

    def is_kept(old: Extent, new: Extent) -> bool:
        same = equal(old, new)
        if same is not True and is_known(equal(old, 1)):
            return False
        require(
            same, ArgumentError, lambda: impossible(f"the extent {brief(old)} is neither 1 nor {brief(new)}")
        )
        return True

    if added < 0:
        raise ArgumentError(impossible("the result has fewer axes"))
    kept = [is_kept(old, new) for old, new in zip(source, shape[added:], strict=True)]
    return _view(
        source, shape, lambda coords: [coords[added + axis] if keep else 0 for axis, keep in enumerate(kept)]
    )


def squeeze(shape: Shape, axes: object) -> Formula:
    if axes is None:
        axes = [axis for axis, extent in enumerate(shape) if is_literal(extent, 1)]
    dropped = as_axes(axes, len(shape))
    require(
        all_of(*[equal(shape[axis], 1) for axis in dropped]),
        ArgumentError,
        lambda: f"cannot squeeze the axes {show(dropped)} of {show(shape)}: an extent is not 1",
    )
    return subscript(shape, tuple(0 if axis in dropped else slice(None) for axis in range(len(shape))))


def expand_dims(shape: Shape, axes: object) -> Formula:
    given = as_extents(axes, "the axes")
    rank = len(shape) + len(given)
    added = as_axes(given, rank)
    return subscript(shape, tuple(None if axis in added else slice(None) for axis in range(rank)))


def diagonal(source: Shape, offset: object, axis1: object, axis2: object) -> Formula:
    rows, columns = as_axes((axis1, axis2), len(source))
    above = as_extent(offset, "the diagonal's offset")
    starts = {rows: larger(normalize(-above), 0), columns: larger(above, 0)}
    length = larger(smaller(*[normalize(source[axis] - start) for axis, start in starts.items()]), 0)
    others = [axis for axis in range(len(source)) if axis not in starts]
    return _view(
        source,
        [*[source[axis] for axis in others], length],
        lambda coords: [
            weighted_sum([(coords[-1], 1)], starts[axis]) if axis in starts else coords[others.index(axis)]
            for axis in range(len(source))
        ],
        [above],
    )


def unfold(source: Shape, axis: object, size: object, step: object) -> Formula:
    along = as_axis(axis, len(source))
    window, pace = as_extent(size, "a window's size"), as_extent(step, "a window's step")
    require(at_most(1, pace), ArgumentError, lambda: f"a window's step must be positive, got {brief(pace)}")
    require(
        all_of(at_most(0, window), at_most(window, source[along])),
        ArgumentError,
        lambda: f"a window of {brief(window)} does not fit in axis {along} of {show(source)}",
    )
    count = _divide_up(normalize(source[along] - window + 1), pace)
    return _view(
        source,
        [*_replace(source, along, count), window],
        lambda coords: _replace(coords[:-1], along, weighted_sum([(coords[along], pace), (coords[-1], 1)])),
        [pace],
    )


def roll(shape: Shape, shift: object, axis: object) -> Formula:
    shifts = as_extents(shift, "the shifts")
    axes = [as_axis(value, len(shape)) for value in as_extents(axis, "the axes")]
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    elif len(shifts) != len(axes):
        raise ArgumentError(f"the shifts {show(shifts)} and the axes {show(axes)} differ in number")
    back: list[Extent] = [0] * len(shape)
    for along, amount in zip(axes, shifts, strict=True):
        back[along] = normalize(back[along] - amount)

    def rolled(coord: Var, amount: Extent, extent: Extent) -> Extent:
        if isinstance(amount, int) and isinstance(extent, int):
            amount %= max(extent, 1)
        if is_literal(amount, 0) or is_literal(extent, 0):
            return coord
        return weighted_sum([(coord, 1)], amount) % extent

    return _view(shape, shape, lambda coords: list(map(rolled, coords, back, shape)), back)


def repeat(source: Shape, repeats: object, axis: object) -> Formula:
    along, times = as_axis(axis, len(source)), as_extent(repeats, "the number of repeats")
    require(at_most(0, times), ArgumentError, lambda: f"cannot repeat an element {brief(times)} times")
    undivided = isinstance(times, int) and times <= 1
    return _view(
        source,
        _replace(source, along, product((source[along], times))),
        lambda coords: coords if undivided else _replace(coords, along, coords[along] // times),
        [times],
    )


def pad(source: Shape, widths: object) -> Formula:
    pairs = _pad_widths(widths, source)
    shape = tuple(
        extent if is_literal(before, 0) and is_literal(after, 0) else normalize(before + extent + after)
        for extent, (before, after) in zip(source, pairs, strict=True)
    )
    coords = coordinates(shape, (*source, *(width for pair in pairs for width in pair)))
    entries, inside = [], [NEVER] if is_empty(source) else []
    for coord, extent, (before, after) in zip(coords, source, pairs, strict=True):
        entries.append(coord if is_literal(before, 0) else coord - before)
        inside += [] if is_literal(before, 0) else [coord >= before]
        inside += [] if is_literal(after, 0) else [coord < normalize(before + extent)]
    return bind(shape, coords, entries, source, intersect(inside))


def _pad_widths(widths: object, shape: Shape) -> list[tuple[Extent, Extent]]:
    """A pair for each axis. As in NumPy, the widths broadcast to that, or are a dict by axis."""

    def is_many(value: object) -> bool:
        is_ordered = isinstance(value, Iterable) and not isinstance(value, str | bytes | Set | Mapping)
        return is_ordered and getattr(value, "ndim", None) != 0

    rows: list[Any] = [widths]
    if isinstance(widths, Mapping):
        by_axis = dict(zip(as_axes(list(widths), len(shape)), widths.values(), strict=True))
        rows = [by_axis.get(axis, 0) for axis in range(len(shape))]
    elif is_many(widths):
        items = list(itertools.islice(cast(Iterable[object], widths), MAX_RANK + 1))
        rows = items if all(map(is_many, items)) else [items]
    pairs = [as_extents(row, "the widths") for row in rows]
    if len(pairs) not in (1, len(shape)) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ArgumentError(
            f"cannot pad {show(shape)} by {quote(widths)}: give one width, one pair (before, after), "
            f"or a pair for each of its {len(shape)} axes"
        )
    for width in dict.fromkeys(width for pair in pairs for width in pair):
        require(
            at_most(0, width),
            ArgumentError,
            lambda: f"cannot pad {show(shape)} by {quote(widths)}: a width is negative. To crop, use a slice",
        )
    return [(pair[0], pair[-1]) for pair in (pairs * len(shape) if len(pairs) == 1 else pairs)]


def tile(source: Shape, block: object, *, pad: bool = False) -> Formula:
    inner = as_extents(block, "the block")

    def impossible(cause: str) -> str:
        return f"cannot tile {show(source)} into blocks of {show(inner)}: {cause}"

    if len(inner) != len(source):
        raise ArgumentError(impossible("the ranks differ"))
    positive = all_of(*[at_most(1, extent) for extent in inner])
    require(positive, ArgumentError, lambda: impossible("a block's extents must be positive"))
    ragged = "each extent must be a multiple of the block's, unless pad=True"
    grid = [
        _divide_up(extent, part) if pad else whole_quotient(extent, part, lambda: impossible(ragged))
        for extent, part in zip(source, inner, strict=True)
    ]
    blocks = _view(
        source,
        [*grid, *inner],
        lambda coords: [
            weighted_sum([(coords[axis], part), (coords[len(inner) + axis], 1)])
            for axis, part in enumerate(inner)
        ],
    )
    if not pad:
        return blocks
    inside = [
        entry < extent
        for entry, extent, part in zip(blocks.exprs, source, inner, strict=True)
        if not is_known((isinstance(part, int) and is_multiple(extent, part)) or equal(extent % part, 0))
    ]
    return bind(blocks.shape, blocks.coords, blocks.exprs, source, intersect(inside))
