"""NumPy's functions on index maps, under NumPy's names for their arguments. Sizes here are extents."""

import string
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...errors import ArgumentError
from ...expr.extents import Extent, plain, product
from ...layout.index_map import IndexMap
from ...layout.joining import concat
from ...layout.shapes import as_axis, as_extents, show
from ...simplifier.claims import all_of, at_most, equal, is_known
from . import indexing, rearranging
from .branching import settle
from .context import is_own_zeros, watch
from .index_arithmetic import INT64_ONLY
from .rearranging import check, flatten
from .sizes import wrap

F = TypeVar("F", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {
    "copy": lambda a, order="K", subok=False: a,
    "transpose": lambda a, axes=None: a.T if axes is None else a.permute(axes),
    "swapaxes": lambda a, axis1, axis2: a.swapaxes(axis1, axis2),
    "expand_dims": lambda a, axis: a.expand_dims(axis),
    "squeeze": lambda a, axis=None: rearranging.squeeze(a) if axis is None else a.squeeze(axis),
    "broadcast_to": lambda array, shape, subok=False: array.broadcast_to(shape),
    "append": lambda arr, values, axis=None: concatenate([arr, values], axis),
    "diagonal": lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
    "roll": lambda a, shift, axis=None: a.roll(shift, axis),
    "tile": lambda A, reps: rearranging.tile(A, as_extents(reps, "reps")),
    "unstack": lambda x, axis=0: tuple(rearranging.unstack(x, axis)),
    "tril": lambda m, k=0: rearranging.keep_triangle(_square_if_flat(m), k, upper=False),
    "triu": lambda m, k=0: rearranging.keep_triangle(_square_if_flat(m), k, upper=True),
}


def _operation(function: F) -> F:
    OPERATIONS[function.__name__] = function
    return function


class OwnType:
    """The dtype of a traced array, of which nothing is known."""


def check_uncast(m: IndexMap, dtype: Any) -> None:
    if dtype is not None and m.source == indexing.Indices.SOURCE:
        check(not isinstance(dtype, OwnType) and np.dtype(dtype) == np.int64, INT64_ONLY)
    elif dtype is not None and not isinstance(dtype, OwnType):
        raise ArgumentError(f"a cast to {getattr(dtype, '__name__', dtype)} may change the elements")


def _check_no_out(out: object) -> None:
    check(out is None, "out= is a write")


def _square_if_flat(m: IndexMap) -> IndexMap:
    return m.broadcast_to(m.shape * 2) if m.rank == 1 else m


def _along(a: IndexMap, axis: int | None) -> tuple[IndexMap, int]:
    """With no axis, NumPy works on the flat array."""
    return (flatten(a), 0) if axis is None else (a, as_axis(axis, a.rank))


@_operation
def reshape(
    a: IndexMap,
    shape: object = None,
    order: str | None = "C",
    *,
    newshape: object = None,
    copy: object = None,
) -> IndexMap:
    check(order in ("C", "F", "c", "f", None), f"order={order!r} depends on how the array lies in memory")
    check(copy is None or bool(copy), "copy=False depends on how the array lies in memory")
    wanted = as_extents(newshape if shape is None else shape, "the shape")
    return rearranging.reshape(a.T, wanted[::-1]).T if order in ("F", "f") else rearranging.reshape(a, wanted)


@_operation
def ravel(a: IndexMap, order: str | None = "C") -> IndexMap:
    return reshape(a, product(a.shape), order)


@_operation
def astype(
    x: IndexMap,
    dtype: object,
    order: str = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> IndexMap:
    check_uncast(x, np.float64 if dtype is None else dtype)
    return x


@_operation
def zeros_like(a: IndexMap, dtype: object = None, *, shape: object = None) -> IndexMap:
    if a.source == indexing.Indices.SOURCE:
        check_uncast(a, dtype)
    return rearranging.zeros(a, a.shape if shape is None else as_extents(shape, "the shape"))


def _read_parts(arrays: Any) -> list[IndexMap]:
    """Arrays to join, of which one is traced. Zeros that the function made beside it are padding."""
    if isinstance(arrays, IndexMap):
        return rearranging.unstack(arrays, 0)
    like = next((part for part in arrays if isinstance(part, IndexMap)), None)
    if like is None:
        raise ArgumentError("it takes a list of arrays")

    def read(constant: object) -> IndexMap:
        array = np.asarray(constant)
        is_own = not isinstance(constant, np.ndarray) or is_own_zeros(
            array if array.base is None else array.base
        )
        check(
            is_own and array.dtype.kind in "biufc" and not array.any(),
            "it reads a second array, and only a 0 or the function's own np.zeros can join the traced one",
        )
        return rearranging.zeros(like, array.shape)

    return [part if isinstance(part, IndexMap) else read(part) for part in arrays]


@_operation
def concatenate(
    arrays: Any, axis: int | None = 0, out: object = None, *, dtype: object = None, casting: object = None
) -> IndexMap:
    _check_no_out(out)
    parts = _read_parts(arrays)
    check_uncast(parts[0], dtype)
    return concat(map(flatten, parts)) if axis is None else concat(parts, axis)


@_operation
def stack(arrays: Any, axis: int = 0, out: object = None, **casts: Any) -> IndexMap:
    return concatenate([part.expand_dims(axis) for part in _read_parts(arrays)], axis, out, **casts)


@_operation
def block(arrays: Any) -> IndexMap:
    leaves: list[Any] = []
    depths: set[int] = set()

    def number(nest: Any, depth: int) -> Any:
        check(not isinstance(nest, tuple), "only lists arrange blocks")
        if isinstance(nest, list):
            return [number(inner, depth + 1) for inner in nest]
        leaves.append(nest)
        depths.add(depth)
        return len(leaves) - 1

    plan, parts = number(arrays, 0), _read_parts(leaves)
    check(len(depths) == 1, "the lists are nested to different depths")
    rank = max(*depths, *[part.rank for part in parts])

    def join(nest: Any, axis: int) -> IndexMap:
        if isinstance(nest, list):
            return concat([join(inner, axis + 1) for inner in nest], axis)
        return parts[nest].expand_dims(range(rank - parts[nest].rank))  # type: ignore[no-any-return]

    return join(plan, -min(depths))


@_operation
def where(condition: object, x: object, y: object, /) -> IndexMap:
    check(not isinstance(condition, IndexMap), "its condition needs the elements' values")
    return indexing.pick(indexing.as_indices(condition), *_read_parts([x, y]))


@_operation
def broadcast_arrays(*args: object, subok: bool = False) -> tuple[IndexMap, ...]:
    views = [watch(part) if isinstance(part, np.ndarray) else part for part in args]
    return tuple(rearranging.broadcast(_read_parts(views)))


@_operation
def insert(arr: IndexMap, obj: object, values: object, axis: int | None = None) -> IndexMap:
    check(isinstance(arr, IndexMap) and not _is_many(obj), "it takes the traced array and one position")
    m, along = _along(arr, axis)
    new = _read_parts([m, values])[1]
    new = new.expand_dims(range(m.rank - new.rank))
    new = new.permute(*range(1, along + 1), 0, *range(along + 1, new.rank))
    extent, place = wrap(m.shape[along]), wrap(plain(obj))
    place = place + extent if place < 0 else place
    before, after = rearranging.split(m, [plain(place), plain(extent - place)], along)
    return concat(
        [before, new.broadcast_to(rearranging.replace(m.shape, along, new.shape[along])), after], along
    )


def _is_many(value: object) -> bool:
    return isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) > 0


@_operation
def array_split(ary: IndexMap, indices_or_sections: Any, axis: int = 0) -> list[IndexMap]:
    if _is_many(indices_or_sections):
        return rearranging.split_at(ary, as_extents(indices_or_sections, "the indices"), axis)
    return rearranging.split_evenly(ary, int(wrap(indices_or_sections)), axis)


@_operation
def split(ary: IndexMap, indices_or_sections: Any, axis: int = 0) -> list[IndexMap]:
    if not _is_many(indices_or_sections) and (count := int(wrap(indices_or_sections))) > 0:
        rest = plain(wrap(ary.shape[as_axis(axis, ary.rank)]) % count)
        check(settle(equal(rest, 0), "numpy.split"), f"{count} equal pieces leave a remainder")
    return array_split(ary, indices_or_sections, axis)


@_operation
def repeat(a: IndexMap, repeats: Any, axis: int | None = None) -> IndexMap:
    m, along = _along(a, axis)
    return indexing.repeat(m, repeats, along)


@_operation
def resize(a: IndexMap, new_shape: object) -> IndexMap:
    shape, flat = as_extents(new_shape, "the shape"), flatten(a)
    if settle(equal(flat.shape[0], 0), "numpy.resize"):
        return rearranging.zeros(a, shape)
    return rearranging.read_along(flat, 0, product(shape), lambda coord: coord % flat.shape[0]).reshape(shape)


@_operation
def diag(v: IndexMap, k: Extent = 0) -> IndexMap:
    check(v.rank in (1, 2), "it takes one or two axes")
    if v.rank == 2:
        return v.diagonal(k)
    shift = plain(abs(wrap(k)))
    square = _square_if_flat(v.pad([(shift, 0) if wrap(k) >= 0 else (0, shift)]))
    return rearranging.keep_triangle(rearranging.keep_triangle(square, k, upper=True), k, upper=False)


@_operation
def sliding_window_view(
    x: IndexMap, window_shape: object, axis: object = None, *, subok: bool = False, writeable: bool = False
) -> IndexMap:
    windows = as_extents(window_shape, "the window's shape")
    axes = range(x.rank) if axis is None else [as_axis(one, x.rank) for one in as_extents(axis, "the axes")]
    check(
        len(windows) == len(axes), f"the window {show(windows)} needs one extent for each of {len(axes)} axes"
    )
    for along, window in zip(axes, windows, strict=True):
        x = x.unfold(along, window)
    return x


@_operation
def pad(array: IndexMap, pad_width: Any, mode: Any = "constant", **options: Any) -> IndexMap:
    if mode == "constant":
        check(not np.any(options.pop("constant_values", 0)), "padding reads nothing, so its value must be 0")
    elif mode in ("reflect", "symmetric"):
        check(
            options.pop("reflect_type", "even") == "even", "an odd reflection is arithmetic on the elements"
        )
    else:
        check(mode in ("edge", "wrap"), f"mode={mode!r} does more than copy elements")
    check(not options, f"mode={mode!r} takes no {', '.join(options)}")
    widths = np.zeros((array.rank, 2), object)
    if isinstance(pad_width, dict):
        for axis, width in pad_width.items():
            widths[as_axis(axis, array.rank)] = np.array(width, object)
    else:
        widths[...] = np.array(pad_width, object)
    pairs = [(plain(before), plain(after)) for before, after in widths]
    if mode in ("reflect", "symmetric") and np.__version__.startswith("1."):
        for extent, pair in zip(array.shape, pairs, strict=True):
            check(
                is_known(equal(*pair)) or all_of(*[at_most(width, extent) for width in pair]),
                f"before NumPy 2, a reflection by {show(pair)} of a shorter axis is not periodic",
            )
    return rearranging.pad(array, pairs, mode)


@_operation
def take(
    a: IndexMap, indices: Any, axis: int | None = None, out: object = None, mode: str = "raise"
) -> IndexMap:
    _check_no_out(out)
    m, along = _along(a, axis)
    if isinstance(indices, indexing.Indices):
        check(mode == "raise", f"mode={mode!r} takes constant indices")
        return indexing.take(m, indices, along)
    if mode == "raise" and not _is_many(indices):
        return m[(*[slice(None)] * along, indices)]
    chosen = indexing.as_indices(indices).astype(np.int64, casting="same_kind")
    if mode != "raise":
        check(mode in ("wrap", "clip"), f"mode={mode!r} is unknown")
        check((extent := int(wrap(m.shape[along]))) > 0, "the axis is empty")
        chosen = np.asarray(chosen % extent if mode == "wrap" else chosen.clip(0, extent - 1))
    return indexing.take(m, chosen, along)


@_operation
def take_along_axis(arr: IndexMap, indices: Any, axis: int | None = -1) -> IndexMap:
    m, along = _along(arr, axis)
    if isinstance(indices, indexing.Indices):
        return indexing.gather(m, indices, along)
    chosen = indexing.as_indices(indices)
    check(chosen.dtype != bool, "the indices must be integers")
    return indexing.gather(m, chosen, along)


@_operation
def compress(condition: Any, a: IndexMap, axis: int | None = None, out: object = None) -> IndexMap:
    (kept,) = indexing.as_indices(condition).nonzero()
    return take(a, kept, axis, out)


@_operation
def delete(arr: IndexMap, obj: Any, axis: int | None = None) -> IndexMap:
    m, along = _along(arr, axis)
    extent = m.shape[along]
    if isinstance(obj, slice) or _is_many(obj):
        return indexing.take(m, np.delete(np.arange(int(wrap(extent))), obj), along)
    place = plain(wrap(obj) + (wrap(extent) if wrap(obj) < 0 else 0))
    before, _, after = rearranging.split(m, [place, 1, plain(wrap(extent) - wrap(place) - 1)], along)
    return concat([before, after], along)


@_operation
def einsum(subscripts: object, *operands: IndexMap, optimize: object = False) -> IndexMap:
    check(isinstance(subscripts, str), "give the subscripts as text")
    check(len(operands) == 1, "a product of arrays is arithmetic on the elements")
    (m,), (given, arrow, wanted) = operands, str(subscripts).replace(" ", "").partition("->")
    once = sorted(letter for letter in given if letter != "." and given.count(letter) == 1)
    spare = m.rank - len(given.replace("...", "")) if "..." in given else 0
    names = _name_axes(given, spare)
    order = _name_axes(wanted if arrow else "..." + "".join(once), spare)
    check(spare >= 0 and len(names) == m.rank, f"{subscripts!r} does not fit the shape {show(m.shape)}")
    check(set(names) <= set(order), f"{subscripts!r} sums elements")
    check(len(order) == len(set(names)), f"the result of {subscripts!r} must name each axis once")
    extents = dict(zip(names, m.shape, strict=True))
    for name, extent in zip(names, m.shape, strict=True):
        check(equal(extent, extents[name]), f"the axes named {name} differ in extent")
    return rearranging.read_at(
        m, [extents[name] for name in order], lambda coords: [coords[order.index(name)] for name in names]
    )


def _name_axes(letters: str, spare: int) -> Sequence[object]:
    before, dots, after = letters.partition("...")
    check(set(before + after) <= set(string.ascii_letters), f"{letters!r} must be letters and one `...`")
    return [*before, *(range(spare) if dots else ()), *after]
