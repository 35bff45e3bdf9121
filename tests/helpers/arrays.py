"""Random views of real arrays, and where NumPy itself finds their bytes."""

import itertools

import numpy as np


def random_view(rng, array, *, steps=(1, 1, 2, 3, -1, -2)):
    """A view of a NumPy array or, with positive steps, of a tensor."""
    for _ in range(rng.randrange(1, 4)):
        if array.ndim > 1 and rng.random() < 0.4:
            array = array.swapaxes(*rng.sample(range(array.ndim), 2))
        key = [
            rng.randrange(n)
            if n and rng.random() < 0.15
            else slice(rng.choice((None, None, rng.randint(0, n))), None, rng.choice(steps))
            for n in array.shape
        ]
        key.insert(rng.randint(0, len(key)), None if rng.random() < 0.2 else ...)
        array = array[tuple(key) if ... in key else (*key, ...)]
    return array


def coords(shape):
    return itertools.product(*map(range, shape))


def byte_addresses(array):
    return [np.asarray(array)[(*coord, ...)].ctypes.data for coord in coords(array.shape)]


def bit_offsets(layout):
    return [layout.bit_offset(coord) for coord in coords(layout.shape)]


class Wrapped:
    """An array that shows nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)
