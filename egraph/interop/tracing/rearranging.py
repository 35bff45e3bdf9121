"""Operations of the array libraries that are no single view, on index maps. Sizes here are extents."""

import itertools
from collections.abc import Callable, Sequence

from ...errors import ArgumentError
from ...expr.extents import Extent, is_literal, normalize, plain, product, weighted_sum
from ...expr.functions import maximum, minimum, where
from ...expr.nodes import Var, brief
from ...expr.walk import postorder
from ...layout.index_map import IndexMap, build_index_map
from ...layout.joining import concat
from ...layout.masks import NEVER
from ...layout.shapes import Shape, as_axis, as_extents, as_shape, coordinates, show
from ...layout.simplifying import simplify_value
from ...simplifier.claims import Claim, all_of, assumed, at_most, equal, is_known, larger, require
from ...simplifier.outcome import Options
from .branching import settle
from .sizes import as_multiple, wrap


def check(claim: Claim, message: str) -> None:
    """Raise unless the claim holds at every size."""
    require(claim, ArgumentError, lambda: message)


def read_at(
    m: IndexMap,
    shape: Sequence[Extent],
    entries: Callable[[tuple[Var, ...]], Sequence[Extent]],
    arguments: Sequence[Extent] = (),
) -> IndexMap:
    """The view that reads `m` at `entries(coords)`, which must be in range and may use `arguments`."""
    coords = coordinates(shape, (*m.shape, *arguments))
    return m.apply(build_index_map(shape, m.shape, entries(coords), coords))


def read_along(
    m: IndexMap, axis: int, extent: Extent, entry: Callable[[Var], Extent], arguments: Sequence[Extent] = ()
) -> IndexMap:
    """`read_at` for a view that changes one axis."""
    return read_at(
        m,
        replace(m.shape, axis, extent),
        lambda coords: replace(coords, axis, entry(coords[axis])),
        arguments,
    )


def replace(values: Sequence[Extent], axis: int, *new: Extent) -> Shape:
    return (*values[:axis], *new, *values[axis + 1 :])


def show_multiples(m: IndexMap) -> IndexMap:
    """The same map, with `as_multiple` of each extent."""
    shape = tuple(map(as_multiple, m.shape))
    return m if shape == m.shape else read_at(m, shape, lambda coords: coords)


def prepare_crop(m: IndexMap) -> IndexMap:
    """The map, simplified if an extent was rounded to whole windows.

    After a crop, the ranges no longer show the rules that a coordinate lies within those windows.
    """
    extents = [extent for extent in m.shape if not isinstance(extent, int)]
    products = [term for term in postorder(extents) if term.op == "*"]
    is_rounded = any(factor.op == "//" for term in products for factor in term.args)
    return simplify_value(m, assumed.get(), Options(report=False))[0] if is_rounded else m


def reshape(m: IndexMap, shape: object) -> IndexMap:
    """As the libraries do it: a -1 is refused where the other extents may leave it open."""
    wanted = as_extents(shape, "the shape")
    if any(is_literal(extent, -1) for extent in wanted):
        check(
            all_of(*[at_most(1, extent) for extent in wanted if not is_literal(extent, -1)]),
            f"cannot reshape {show(m.shape)} to {show(wanted)}: beside a 0, the -1 could be anything",
        )
    return m.reshape(wanted)


def flatten(m: IndexMap) -> IndexMap:
    return m.reshape((product(m.shape),))


def squeeze(m: IndexMap, axes: Sequence[int] | None = None) -> IndexMap:
    """Drop those of the axes, by default of all, whose extent is 1. That must not depend on the sizes."""
    tried = range(m.rank) if axes is None else [as_axis(axis, m.rank) for axis in axes]
    return m.squeeze([axis for axis in tried if settle(equal(m.shape[axis], 1), "squeeze")])


def broadcast_shapes(*shapes: Sequence[Extent]) -> Shape:
    result: list[Extent] = []
    for extents in itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1):
        first, *others = [extent for extent in extents if not is_known(equal(extent, 1))] or [1]
        check(
            all_of(*[equal(first, other) for other in others]),
            f"the shapes {', '.join(map(show, shapes))} do not broadcast together",
        )
        result.insert(0, first)
    return tuple(result)


def broadcast(maps: Sequence[IndexMap]) -> list[IndexMap]:
    shape = broadcast_shapes(*[m.shape for m in maps])
    return [m.broadcast_to(shape) for m in maps]


def narrow(m: IndexMap, axis: int, start: Extent, length: Extent) -> IndexMap:
    along = as_axis(axis, m.rank)
    check(
        all_of(at_most(0, start), at_most(0, length), at_most(start + length, m.shape[along])),
        f"{brief(length)} elements from {brief(start)} do not fit in axis {along} of {show(m.shape)}",
    )
    return read_along(
        prepare_crop(m), along, length, lambda coord: weighted_sum([(coord, 1)], start), [start]
    )


def split(m: IndexMap, lengths: Sequence[Extent], axis: int) -> list[IndexMap]:
    """Consecutive pieces, whose lengths add up to the axis's."""
    *starts, total = map(normalize, itertools.accumulate(lengths, initial=0))
    extent = m.shape[as_axis(axis, m.rank)]
    check(equal(total, extent), f"the lengths {show(lengths)} do not add up to {brief(extent)}")
    return [narrow(m, axis, start, length) for start, length in zip(starts, lengths, strict=True)]


def split_at(m: IndexMap, cuts: Sequence[Extent], axis: int) -> list[IndexMap]:
    """The slices between these indices, as in `numpy.split`."""
    before = (slice(None),) * as_axis(axis, m.rank)
    return [m[(*before, slice(*ends))] for ends in itertools.pairwise([None, *cuts, None])]


def split_evenly(m: IndexMap, count: int, axis: int) -> list[IndexMap]:
    """So many pieces, of which the first may be one longer, as in `numpy.array_split`."""
    check(count >= 1, f"cannot split an axis into {count} pieces")
    extent = wrap(m.shape[as_axis(axis, m.rank)])
    lengths = [plain((extent + (count - 1 - piece)) // count) for piece in range(count)]
    return split(m, lengths, axis)


def split_every(m: IndexMap, length: Extent, axis: int) -> list[IndexMap]:
    """Pieces of this length and a last one that may be shorter, as in `torch.split`."""
    extent = m.shape[as_axis(axis, m.rank)]
    if is_known(equal(extent, 0)):
        return [m]
    check(at_most(1, length), f"cannot split an axis into pieces of {brief(length)}")
    count = plain((wrap(extent) + wrap(length) - 1) // wrap(length))
    if not isinstance(count, int):  # The number of pieces must be the same at every size.
        count = next((few for few in range(1, 65) if not _may_exceed(extent, product((few, length)))), 0)
        check(count > 0, f"the number of pieces of {brief(length)} in {brief(extent)} depends on the sizes")
    return split(m, [*[length] * (count - 1), normalize(extent - (count - 1) * length)], axis)


def _may_exceed(a: Extent, b: Extent) -> bool:
    return not settle(at_most(a, b), "a split whose number of pieces depends on a size")


def chunk(m: IndexMap, count: int, axis: int) -> list[IndexMap]:
    """At most so many pieces of one length, but for the last, as in `torch.chunk`."""
    check(count >= 1, f"cannot split an axis into {count} pieces")
    extent = m.shape[as_axis(axis, m.rank)]
    length = plain((wrap(extent) + count - 1) // count)
    if is_known(equal(product((length, count)), extent)):
        return split(m, [length] * count, axis)
    return split_every(m, length, axis)


def unstack(m: IndexMap, axis: int) -> list[IndexMap]:
    along = as_axis(axis, m.rank)
    return [m[(*[slice(None)] * along, index)] for index in range(wrap(m.shape[along]))]


def stack(maps: Sequence[IndexMap], axis: int) -> IndexMap:
    return concat([m.expand_dims(axis) for m in maps], axis)


def zeros(like: IndexMap, shape: Sequence[Extent]) -> IndexMap:
    """A map of the same source that is all padding."""
    return build_index_map(as_shape(shape), like.source, [0] * len(like.source), None, NEVER)


def tile(m: IndexMap, times: Sequence[Extent]) -> IndexMap:
    """Whole copies side by side, as in `numpy.tile`."""
    counts = (*[1] * (m.rank - len(times)), *as_shape(times, "the number of copies"))
    m = m.expand_dims(range(len(counts) - m.rank))
    return read_at(
        m,
        [product(pair) for pair in zip(m.shape, counts, strict=True)],
        lambda coords: [
            coord if is_literal(count, 1) or is_literal(extent, 0) else coord % extent
            for coord, extent, count in zip(coords, m.shape, counts, strict=True)
        ],
    )


def pad(m: IndexMap, widths: Sequence[tuple[Extent, Extent]], mode: str = "constant") -> IndexMap:
    """As `numpy.pad` with zeros, "edge", "wrap", "reflect" or "symmetric", and a pair for each axis."""
    if mode == "constant":
        return m.pad(widths) if widths else m
    for axis, (before, after) in enumerate(widths):
        as_shape((before, after), "the padding")
        if not (is_literal(before, 0) and is_literal(after, 0)):
            m = _extend(m, axis, before, after, mode)
    return m


def _extend(m: IndexMap, axis: int, before: Extent, after: Extent, mode: str) -> IndexMap:
    extent = m.shape[axis]
    check(at_most(1, extent), f"cannot extend the empty axis {axis} of {show(m.shape)}")

    def entry(coord: Var) -> Extent:
        place = weighted_sum([(coord, 1)], normalize(-before))
        if mode == "edge":
            return minimum(maximum(place, 0), normalize(extent - 1))
        if mode == "wrap":
            return place % extent
        doubled = int(mode == "symmetric")  # Whether a mirror repeats the element at the edge.
        reach = normalize(extent - 1 + doubled)
        if is_known(all_of(at_most(before, reach), at_most(after, reach))):
            place = maximum(place, normalize(-doubled - place))
        else:
            place %= larger(normalize(2 * reach), 1)
        return minimum(place, normalize(2 * reach - doubled) - place)

    return read_along(m, axis, normalize(extent + before + after), entry, [before])


def keep_triangle(m: IndexMap, diagonal: Extent, *, upper: bool) -> IndexMap:
    """Padding below or above this diagonal of the last two axes, as in `triu` and `tril`."""
    check(m.rank >= 2, f"a triangle needs two axes, and the shape is {show(m.shape)}")
    padded = m.pad([*[(0, 0)] * (m.rank - 1), (0, 1)])

    def entries(coords: tuple[Var, ...]) -> Shape:
        edge, column = weighted_sum([(coords[-2], 1)], diagonal), coords[-1]
        return (*coords[:-1], where(column >= edge if upper else column <= edge, column, m.shape[-1]))

    return read_at(padded, m.shape, entries, [diagonal])


def im2col(
    m: IndexMap,
    kernel: Sequence[Extent],
    dilation: Sequence[Extent],
    padding: Sequence[Extent],
    stride: Sequence[Extent],
) -> IndexMap:
    """(..., C, H, W) to (..., C * kh * kw, windows), as in `torch.nn.functional.unfold`."""
    first = m.rank - len(kernel)
    check(first >= 1, f"the shape {show(m.shape)} has no axis for channels")
    check(
        all_of(*[at_most(1, x) for x in (*kernel, *dilation)]), "a kernel and its dilation must be positive"
    )
    m = pad(m, [*[(0, 0)] * first, *[(width, width) for width in padding]])
    for axis, (size, gap, step) in enumerate(zip(kernel, dilation, stride, strict=True), first):
        windows = m.unfold(axis, normalize((size - 1) * gap + 1), step)
        m = read_along(windows, m.rank, size, lambda coord, gap=gap: weighted_sum([(coord, gap)]), [gap])  # type: ignore[misc]
    last = first + len(kernel)
    m = m.permute(*range(first), *range(last, m.rank), *range(first, last))
    return m.reshape((*m.shape[: first - 1], product(m.shape[first - 1 : last]), product(m.shape[last:])))
