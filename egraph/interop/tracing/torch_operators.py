"""ATen's operators on index maps. One that is not here is decomposed by PyTorch, or refused.

Each takes its arguments as the dispatcher gives them: in the schema's order, without trailing defaults.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ...errors import ArgumentError
from ...expr.extents import Extent, exact_quotient, is_literal, normalize, plain, product
from ...expr.nodes import brief
from ...layout.index_map import IndexMap
from ...layout.joining import concat
from ...layout.shapes import Shape, as_axis, as_extents, show
from ...simplifier.claims import all_of, at_most, equal, is_known, larger
from . import indexing, rearranging, torch_indexing
from .rearranging import check
from .sizes import wrap

_NO_END = (1 << 63) - 1
"""A slice's end where none was given."""
_MOST_UPSAMPLING = 16
"""PyTorch multiplies by the factor's reciprocal in floats, which for some larger factors rounds down."""


def _same(m: IndexMap, *, memory_format: object = None) -> IndexMap:
    return m


def _on_a_scalar_too(view: Callable[..., IndexMap]) -> Callable[..., IndexMap]:
    """Some operators take a tensor of rank 0 to have one axis."""
    return lambda m, *args: view(m, *args) if m.rank else view(m[None], *args).reshape(())


def _flatten(m: IndexMap, start_dim: int = 0, end_dim: int = -1) -> IndexMap:
    shape = m.shape or (1,)
    first, last = as_axis(start_dim, len(shape)), as_axis(end_dim, len(shape))
    check(first <= last, f"the first axis, {start_dim}, comes after the last, {end_dim}")
    return m.reshape((*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :]))


def _transpose_matrix(m: IndexMap) -> IndexMap:
    check(m.rank <= 2, f"it takes at most two axes, and the shape is {show(m.shape)}")
    return m.T


def _squeeze(m: IndexMap, dims: int | list[int] | None = None) -> IndexMap:
    return rearranging.squeeze(m, [dims] if isinstance(dims, int) else dims)


def _expand(m: IndexMap, size: Sequence[Extent], *, implicit: bool = False) -> IndexMap:
    added = len(size) - m.rank
    return m.broadcast_to(
        [m.shape[axis] if axis >= 0 and is_literal(new, -1) else new for axis, new in enumerate(size, -added)]
    )


def _zeros(
    m: IndexMap, size: Sequence[Extent] | None = None, *, dtype: object = None, **place: object
) -> IndexMap:
    own = torch.int64 if m.source == indexing.Indices.SOURCE else torch.float32
    check(dtype in (None, own), f"zeros of {dtype} cannot pad a tensor of {own}")
    return rearranging.zeros(m, m.shape if size is None else size)


def _fill(m: IndexMap, size: Sequence[Extent] | None, value: object, **options: object) -> IndexMap:
    check(value == 0, f"padding reads as 0, and this is filled with {value}")
    return _zeros(m, size, **options)


def where(branches: Sequence[Any], mask: Any) -> IndexMap:
    """One of the two branches may be a number."""
    check(isinstance(mask, np.ndarray) and mask.dtype == bool, "the mask must hold constant bools")
    like = next(branch for branch in branches if isinstance(branch, IndexMap))
    kinds = int if like.source == indexing.Indices.SOURCE else int | float
    check(all(isinstance(x, kinds | IndexMap) for x in branches), "beside a tensor, it takes a 0 of its type")
    return indexing.pick(mask, *[x if isinstance(x, IndexMap) else _fill(like, (), x) for x in branches])


def _slice(m: IndexMap, dim: int = 0, start: Any = None, end: Any = None, step: Extent = 1) -> IndexMap:
    return _index_along(m, dim, slice(start, None if is_literal(end, _NO_END) else end, step))


def _index_along(m: IndexMap, dim: int, item: object) -> IndexMap:
    return torch_indexing.subscript(m, (*[slice(None)] * as_axis(dim, m.rank), item))


def _narrow(m: IndexMap, dim: int, start: Extent, length: Extent) -> IndexMap:
    if is_known(at_most(start, -1)):
        start = normalize(start + m.shape[as_axis(dim, m.rank)])
    return rearranging.narrow(m, dim, start, length)


def _unfold(m: IndexMap, dimension: int, size: Extent, step: Extent) -> IndexMap:
    return m.unfold(dimension, size, step) if m.rank else m[None].unfold(dimension, size, step)[0]


def _tensor_split(m: IndexMap, cuts: Any, dim: int = 0) -> list[IndexMap]:
    cuts = cuts.tolist() if hasattr(cuts, "tolist") else cuts
    if isinstance(cuts, list):
        return rearranging.split_at(m, cuts, dim)
    check(isinstance(cuts, int), f"the number of pieces, {brief(cuts)}, must not depend on the sizes")
    return rearranging.split_evenly(m, cuts, dim)


def _cat(maps: Sequence[IndexMap], dim: int = 0) -> IndexMap:
    # A tensor of shape (0,) may stand beside those of any rank.
    kept = [m for m in maps if m.shape != (0,)]
    return concat(kept, dim) if kept else maps[0]


def _roll(m: IndexMap, shifts: Sequence[Extent], dims: Sequence[int] = ()) -> IndexMap:
    check(len(shifts) == max(len(dims), 1), f"the shifts {show(shifts)} do not match the axes {show(dims)}")
    return m.roll(shifts, dims or None)


def _rot90(m: IndexMap, k: int = 1, dims: Sequence[int] = (0, 1)) -> IndexMap:
    rows, columns = dims
    turns = [m, m.flip(columns), m.flip((rows, columns)), m.flip(rows)]
    return turns[k % 4].swapaxes(rows, columns) if k % 2 else turns[k % 4]


def _repeat(m: IndexMap, repeats: Sequence[Extent]) -> IndexMap:
    check(len(repeats) >= m.rank, f"the repeats {show(repeats)} are fewer than the axes of {show(m.shape)}")
    return rearranging.tile(m, repeats)


def _repeat_interleave(
    m: IndexMap, repeats: Any, dim: int | None = None, *, output_size: Any = None
) -> IndexMap:
    m, dim = (rearranging.flatten(m), 0) if dim is None else (m, dim)
    check(not isinstance(repeats, indexing.Indices), "a tensor of counts must not depend on the sizes")
    result = indexing.repeat(m, repeats, dim)
    if output_size is not None:
        check(equal(result.shape[dim], output_size), f"the result's shape is {show(result.shape)}")
    return result


def _with_elements(m: IndexMap, rank: int) -> IndexMap:
    """The map, if none of its last so many axes can be empty. PyTorch's image operators need that."""
    check(
        all_of(*[at_most(1, extent) for extent in m.shape[-rank:]]),
        f"PyTorch takes no 0 in the last {rank} axes of {show(m.shape)}",
    )
    return m


def _as_pairs(*values: Any) -> list[Shape]:
    given = [as_extents(value, "the arguments") for value in values]
    check(all(len(pair) in (1, 2) for pair in given), "each argument is one size or two")
    return [pair * 2 if len(pair) == 1 else pair for pair in given]


def _im2col(m: IndexMap, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> IndexMap:
    check(m.rank in (3, 4), f"it takes 3 or 4 axes, and the shape is {show(m.shape)}")
    return rearranging.im2col(_with_elements(m, 3), *_as_pairs(kernel_size, dilation, padding, stride))


def _col2im(
    m: IndexMap, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> IndexMap:
    check(m.rank in (2, 3), f"it takes 2 or 3 axes, and the shape is {show(m.shape)}")
    size, kernel, *rest = _as_pairs(output_size, kernel_size, dilation, padding, stride)
    check(
        all_of(*map(equal, [x for pair in rest for x in pair], (1, 1, 0, 0, *kernel))),
        "it adds up windows that overlap, so the stride must be the kernel, with no dilation or padding",
    )
    (i, j), (h, w) = kernel, (plain(wrap(a) // wrap(b)) for a, b in zip(size, kernel, strict=True))
    m = _with_elements(m, 2).rearrange("... (c i j) (h w) -> ... c (h i) (w j)", i=i, j=j, h=h, w=w)
    return _pad(m, [0, normalize(size[1] - w * j), 0, normalize(size[0] - h * i)])


def _shuffle(m: IndexMap, pattern: str, factor: Extent) -> IndexMap:
    check(at_most(1, factor), f"the factor {brief(factor)} must be positive")
    return m.rearrange(pattern, **{name: factor for name in ("i", "j") if name in pattern})


def _pad(m: IndexMap, pad: Sequence[Extent], mode: str = "constant", value: object = None) -> IndexMap:
    """A negative width crops: before padding with zeros or round a circle, and after the other kinds."""
    check(value is None or value == 0, f"padding reads as 0, and this is filled with {value}")
    check(len(pad) % 2 == 0 and len(pad) <= 2 * m.rank, f"the widths {show(pad)} do not fit {show(m.shape)}")
    widths = [*[(0, 0)] * (m.rank - len(pad) // 2), *zip(pad[-2::-2], pad[::-2], strict=True)]
    added = [(larger(before, 0), larger(after, 0)) for before, after in widths]
    if mode == "constant":
        return rearranging.pad(_crop(m, widths), added)
    if mode not in ("circular", "reflect", "replicate"):
        raise ArgumentError(f"there is no mode {mode!r}")
    check(m.rank - len(pad) // 2 in (1, 2), f"{mode} padding leaves one or two leading axes as they are")
    if mode != "circular":
        image = _with_elements(m, len(pad) // 2 + 1).shape[m.rank - len(pad) // 2 :]
        check(
            at_most(1, normalize(sum((*image, *pad)))),
            f"the widths {show(pad)} leave nothing of {show(image)}",
        )
    if mode == "replicate":
        return _crop(rearranging.pad(m, added, "edge"), widths)
    m = _crop(m, widths) if mode == "circular" else m
    for extent, pair in list(zip(m.shape, added, strict=True))[m.rank - len(pad) // 2 :]:
        most = normalize(extent - (mode == "reflect") * 1)
        check(
            all_of(*[at_most(width, most) for width in pair]),
            f"{mode} padding of an extent {brief(extent)} is at most {brief(most)} wide, got {show(pair)}",
        )
    if mode == "circular":
        return rearranging.pad(m, added, "wrap")
    return _crop(rearranging.pad(m, added, "reflect"), widths)


def _crop(m: IndexMap, widths: Sequence[tuple[Extent, Extent]]) -> IndexMap:
    for axis, pair in enumerate(widths):
        before, after = (larger(normalize(-width), 0) for width in pair)
        if not (is_literal(before, 0) and is_literal(after, 0)):
            m = rearranging.narrow(m, axis, before, normalize(m.shape[axis] - before - after))
    return m


def _upsample(m: IndexMap, size: Sequence[Extent] | None, factors: Sequence[float] | None) -> IndexMap:
    for axis, extent in enumerate(_with_elements(m, m.rank - 1).shape[2:]):
        factor: Any = factors[axis] if factors else size and exact_quotient(size[axis], extent)
        check(
            isinstance(factor, int | float) and factor in range(1, _MOST_UPSAMPLING + 1),
            f"only a constant whole factor of at most {_MOST_UPSAMPLING} repeats each element alike",
        )
        m = m.repeat(int(factor), axis + 2)
    return m


OPERATORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["alias", "clone", "contiguous", "detach"], _same),
    **dict.fromkeys(["view.default", "reshape", "_unsafe_view"], rearranging.reshape),
    "flatten.using_ints": _flatten,
    "ravel": rearranging.flatten,
    "permute": lambda m, dims: m.permute(dims),
    "transpose": _on_a_scalar_too(IndexMap.swapaxes),
    "t": _transpose_matrix,
    "squeeze": _on_a_scalar_too(_squeeze),
    "unsqueeze": IndexMap.expand_dims,
    "expand": _expand,
    "slice": _slice,
    "select": _index_along,
    "narrow.default": _narrow,
    "diagonal": lambda m, offset=0, dim1=0, dim2=1: m.diagonal(offset, dim1, dim2),
    "unfold": _unfold,
    "unbind": lambda m, dim=0: rearranging.unstack(m, dim),
    "split.Tensor": lambda m, size, dim=0: rearranging.split_every(m, size, dim),
    "split_with_sizes": lambda m, sizes, dim=0: rearranging.split(m, sizes, dim),
    "chunk": lambda m, chunks, dim=0: rearranging.chunk(m, chunks, dim),
    "broadcast_tensors": rearranging.broadcast,
    **dict.fromkeys(["new_zeros", "zeros_like"], _zeros),
    "new_full": _fill,
    "full_like": lambda m, value, **options: _fill(m, None, value, **options),
    "masked_fill.Scalar": lambda m, mask, value: where([value, m], mask),
    "tensor_split": _tensor_split,
    "cat": _cat,
    "stack": lambda maps, dim=0: rearranging.stack(maps, dim),
    "flip": _on_a_scalar_too(IndexMap.flip),
    "roll": _roll,
    "rot90": _rot90,
    "repeat": _repeat,
    **dict.fromkeys(["repeat_interleave.self_int", "repeat_interleave.self_Tensor"], _repeat_interleave),
    "im2col": _im2col,
    "col2im": _col2im,
    "pixel_shuffle": lambda m, upscale_factor: _shuffle(
        m, "... (c i j) h w -> ... c (h i) (w j)", upscale_factor
    ),
    # PyTorch gives an empty tensor back in the shape that it had.
    "pixel_unshuffle": lambda m, downscale_factor: _shuffle(
        _with_elements(m, m.rank), "... c (h i) (w j) -> ... (c i j) h w", downscale_factor
    ),
    **dict.fromkeys(
        ["channel_shuffle", "native_channel_shuffle"],
        lambda m, groups: _shuffle(m, "b (i c) h ... -> b (c i) h ...", groups),
    ),
    "pad": _pad,
    "constant_pad_nd": lambda m, pad, value=0: _pad(m, pad, "constant", value),
    "tril": lambda m, diagonal=0: rearranging.keep_triangle(m, diagonal, upper=False),
    "triu": lambda m, diagonal=0: rearranging.keep_triangle(m, diagonal, upper=True),
    **{
        f"{kind}upsample_nearest{exact}{rank}d.vec": _upsample
        for kind, exact in (("", ""), ("_", "_exact"))
        for rank in (1, 2, 3)
    },
    "index": lambda m, indices: torch_indexing.subscript(
        m, tuple(slice(None) if item is None else item for item in indices)
    ),
    "index_select": _on_a_scalar_too(torch_indexing.index_select),
    "gather": torch_indexing.gather,
    "take_along_dim": torch_indexing.take_along,
    "take": lambda m, index: indexing.take(rearranging.flatten(m), index, 0),
    "embedding": lambda m, index, *for_gradients: torch_indexing.embed(m, index),
}
"""By name, with the overload where only that one is meant."""
