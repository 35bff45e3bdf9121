"""Random views, each as a function that does the same to a layout, an index map or a NumPy array."""

import math

import numpy as np

import restride as rs

MOST_ELEMENTS = 400


def addresses(layout, sizes=None):
    """The bit address of every coordinate, as an array."""
    shape = concrete(layout.shape, sizes)
    offset = layout.bit_offset(layout.coords) if math.prod(shape) else 0
    names = [var.name for var in layout.coords]
    points = ({**(sizes or {}), **dict(zip(names, coord, strict=True))} for coord in np.ndindex(shape))
    return np.array([concrete([offset], point)[0] for point in points], dtype=np.int64).reshape(shape)


def concrete(values, sizes):
    return tuple(value if isinstance(value, int) else value.evaluate(sizes) for value in values)


def strided_array(shape, strides, offset=0):
    grids = np.indices(shape, dtype=np.int64)
    return np.asarray(sum((grid * stride for grid, stride in zip(grids, strides, strict=True)), offset))


def random_start(rng):
    """A layout of any form, with the bit address of each of its coordinates."""
    shape = tuple(rng.choice((1, 2, 2, 3, 4, 4, 6)) for _ in range(rng.choice((0, 1, 2, 2, 3, 3))))
    bits, strides, offset = rng.choice((1, 4, 6, 16)), [rng.randint(-6, 12) for _ in shape], rng.randint(0, 9)
    count, linear = np.arange(math.prod(shape)), strided_array(shape, strides, offset)

    def weighted(*coord):
        return sum(index * stride for index, stride in zip(coord, strides, strict=True)) + offset

    layout, array = rng.choice(
        [
            (rs.Layout.row_major(shape, bits=bits), count.reshape(shape) * bits),
            (rs.Layout.column_major(shape, bits=bits), count.reshape(shape, order="F") * bits),
            (rs.Layout.strided(shape, strides, bits=bits, offset=offset), linear * bits),
            (rs.Layout.from_offset(shape, lambda *c: weighted(*c) ^ 1, bits=bits), (linear ^ 1) * bits),
            (rs.Layout.from_bit_offset(shape, lambda *c: weighted(*c) * 2, bits=bits), linear * 2),
        ]
    )
    return layout, np.asarray(array)


def random_factors(rng, count):
    factors = []
    for _ in range(rng.randint(0, 3)):
        factors.append(rng.choice([d for d in range(1, (count or 3) + 1) if count % d == 0]))
        count //= factors[-1]
    factors.append(rng.choice((count, count, -1)))
    rng.shuffle(factors)
    return tuple(factors)


def random_slice(rng, extent, *, gentle=True):
    if gentle and rng.random() < 0.8:  # Most wild slices are empty, and would end the chain's interest.
        return slice(rng.choice((None, 0, min(1, extent - 1))), None, rng.choice((None, 1, 2, -1, -2, 3)))
    start, stop = (rng.choice((None, rng.randint(-extent - 2, extent + 2))) for _ in range(2))
    return slice(start, stop, rng.choice((None, 1, 2, 3, -1, -2)))


def _key(rng, shape):
    items = [rng.randrange(-n, n) if n and rng.random() < 0.15 else random_slice(rng, n) for n in shape]
    cut = rng.randint(0, len(items))
    items[cut : rng.randint(cut, len(items))] = [...]
    if rng.random() < 0.2:
        items.insert(rng.randint(0, len(items)), None)
    return tuple(items)


def _tiled(array, block):
    pairs = [part for n, b in zip(array.shape, block, strict=True) for part in (n // b, b)]
    return array.reshape(pairs).transpose([*range(0, len(pairs), 2), *range(1, len(pairs), 2)])


def _unfolded(array, axis, size, step):
    windows = np.lib.stride_tricks.sliding_window_view(array, size, axis)
    return windows[(slice(None),) * (axis % array.ndim) + (slice(None, None, step),)]


ON_ARRAYS = {
    "permute": np.transpose,
    "swapaxes": np.swapaxes,
    "reshape": np.reshape,
    "__getitem__": lambda array, key: array[key],
    "flip": np.flip,
    "broadcast_to": np.broadcast_to,
    "squeeze": np.squeeze,
    "expand_dims": np.expand_dims,
    "diagonal": np.diagonal,
    "unfold": _unfolded,
    "roll": np.roll,
    "repeat": np.repeat,
    "tile": _tiled,
}


def random_view(rng, shape):
    """The name and the arguments of a view that suits the shape."""
    rank = len(shape)
    order = rng.sample(range(rank), rank)
    axes = [axis - rng.choice((0, rank)) for axis in order]
    choices = [
        *[("permute", tuple(axes))] * 3,
        *[("reshape", random_factors(rng, math.prod(shape)))] * 4,
        *[("__getitem__", _key(rng, shape))] * 3,
        ("flip", rng.choice((None, tuple(axes[:2])))),
        ("broadcast_to", (*[2] * rng.randint(0, 1), *[rng.randint(1, 3) if n == 1 else n for n in shape])),
        ("squeeze", rng.choice((None, tuple(axis for axis in axes[:2] if shape[axis] == 1)))),
        ("expand_dims", rng.randint(-rank - 1, rank)),
        ("tile", tuple(rng.choice([d for d in (1, 2, 3) if n % d == 0]) for n in shape)),
    ]
    if rank >= 1:
        axis = rng.choice((axes[0], axes[0], None))
        choices += [
            ("unfold", axes[0], rng.randint(min(1, shape[axes[0]]), shape[axes[0]]), rng.randint(1, 3)),
            ("roll", rng.randint(-9, 9), axis),
            ("repeat", rng.choice((0, 1, 2, 2, 2, 3, 3, 3)), axis),
        ]
    if rank >= 2:
        choices += [
            ("diagonal", rng.randint(-2, 2), *axes[:2]),
            ("swapaxes", *axes[:2]),
            ("roll", (1, -2), tuple(axes[:2])),
        ]
    return rng.choice(choices)


def symbolic_view(rng, shape, m):
    """A view that suits the shape at every size, as a name and arguments that may be symbolic."""
    order = rng.sample(range(len(shape)), len(shape))
    axis, cut = order[0], rng.randrange(len(shape))
    choices = [
        ("permute", tuple(order)),
        ("reshape", tuple(shape[axis] for axis in order)),
        ("reshape", (*shape[:cut], np.prod(shape[cut:], dtype=object))),
        (
            "__getitem__",
            (*[slice(None)] * axis, slice(rng.choice((None, 1)), None, rng.choice((1, 2, -1, m)))),
        ),
        ("flip", axis),
        ("roll", rng.choice((1, -2, m)), axis),
        ("repeat", rng.choice((2, m)), axis),
        ("broadcast_to", (m, *shape)),
    ]
    if len(shape) > 1:
        choices.append(("diagonal", rng.choice((0, 1, -1, m - 2)), *order[:2]))
    return rng.choice(choices)


def random_chain(rng, value, array, steps):
    """The value and the array after the same random views."""
    for _ in range(steps):
        name, *arguments = random_view(rng, array.shape)
        viewed = np.asarray(ON_ARRAYS[name](array, *arguments))
        if viewed.size <= MOST_ELEMENTS and viewed.ndim <= 6 and (viewed.size or rng.random() < 0.2):
            value, array = getattr(value, name)(*arguments), viewed
    return value, array


def brute_strides(array, bits):
    """The strides in elements of a non-empty array of bit addresses, 0 on unit axes, or None."""
    start = array.flat[0]
    steps = [array.take(1, axis).flat[0] - start if n > 1 else 0 for axis, n in enumerate(array.shape)]
    fits = np.array_equal(array, strided_array(array.shape, steps, start))
    return tuple(int(step) // bits for step in steps) if fits and not (array % bits).any() else None


def brute_dense(array, bits, order):
    return bool((np.diff(array.ravel(order)) == bits).all())
