"""Random chains of rearrangements for `rs.trace`, and running them on real arrays as the oracle.

A step is `make(rng, shape)`, which gives the text of an expression in `x`. It may be invalid for the shape:
the library itself then raises, and the step is drawn again. Extents are read from `x.shape` in that text, so
that one chain also runs at other sizes.
"""

import itertools
import math

import numpy as np

import restride as rs

MOST_ELEMENTS = 200


def numbered(shape):
    """Each element holds its row-major position, from 1. Padding is then 0."""
    return np.arange(1, math.prod(shape) + 1).reshape(shape)


def read_through(m, sizes=None):
    """What the map makes of `numbered(source)`, one coordinate at a time."""
    sizes = sizes or {}
    shape, source = ([x if isinstance(x, int) else x.evaluate(sizes) for x in s] for s in (m.shape, m.source))
    given, result = numbered(source), np.zeros(shape, int)
    for coord in itertools.product(*map(range, shape)):
        point = {**sizes, **{var.name: index for var, index in zip(m.coords, coord, strict=True)}}
        if m.valid.evaluate(point):
            read = tuple(entry.evaluate(point) for entry in m.entries)
            assert all(index >= 0 for index in read)
            result[coord] = given[read]
    return result


def check_against_running(m, function, sizes=None, make_array=lambda array: array):
    sizes = sizes or {}
    source = [x if isinstance(x, int) else x.evaluate(sizes) for x in m.source]
    expected = np.asarray(function(make_array(numbered(source))))
    np.testing.assert_array_equal(read_through(m, sizes), expected.astype(int), strict=True)


def as_function(texts, names):
    """The function that applies these expressions in turn. Its `__doc__` is its text."""
    text = "def chain(x):\n" + "".join(f"    x = {step}\n" for step in texts) + "    return x"
    scope = {**names, "__name__": "chain"}
    exec(text, scope)
    scope["chain"].__doc__ = text
    return scope["chain"]


def random_chain(rng, shapes, steps, names, make_array=lambda array: array, length=4):
    """A function of `length` steps that runs on each of the shapes."""
    arrays, texts = [make_array(numbered(shape)) for shape in shapes], []
    while len(texts) < length:
        try:
            text = rng.choice(steps)(rng, tuple(arrays[0].shape))
            results = [eval(text, {**names, "x": array}) for array in arrays]
        except (ValueError, IndexError, TypeError, RuntimeError, ZeroDivisionError):
            continue
        if all(1 <= result.ndim <= 5 and math.prod(result.shape) <= MOST_ELEMENTS for result in results):
            arrays = results
            texts.append(text)
    return as_function(texts, names)


def axis(rng, shape):
    return rng.randrange(-len(shape), len(shape))


def two_axes(rng, shape):
    return tuple(rng.sample(range(len(shape)), 2))


def order(rng, shape):
    return tuple(rng.sample(range(len(shape)), len(shape)))


def indices(rng, extent, shape):
    return np.reshape([rng.randrange(-extent, extent) for _ in range(math.prod(shape))], shape).tolist()


def basic_item(rng, extent):
    def end():
        return rng.choice(["", "", rng.randint(-extent - 1, extent + 1)])

    return rng.choice([":", f"{end()}:{end()}:{rng.choice([1, 1, 2, -1, -2])}", "0", "-1"])


def key(rng, shape, advanced):
    items = [basic_item(rng, extent) for extent in shape]
    count = rng.randint(1, 3)
    for place in rng.sample(range(len(shape)), min(len(shape), rng.randint(1, 2)) * advanced):
        mask = [rng.random() < 0.7 for _ in range(shape[place])]
        arrays = [indices(rng, shape[place], block) for block in ((count,), (2, 1), (1, count))]
        items[place] = str(rng.choice([*arrays, mask]))
    if rng.random() < 0.3:
        start = rng.randint(0, len(items))
        items[start : start + rng.randint(0, 1)] = ["..."]
    if rng.random() < 0.3:
        items.insert(rng.randint(0, len(items)), rng.choice(["None", "None", "True"][: 2 + advanced]))
    return f"x[{', '.join(items)}]"


def _pad(rng, shape):
    widths = [(rng.choice([0, 0, 1, 2, 7]), rng.choice([0, 0, 1, 2])) for _ in shape]
    return f"np.pad(x, {widths}, {rng.choice(['constant', 'edge', 'wrap', 'reflect', 'symmetric'])!r})"


def _take(rng, shape):
    along = axis(rng, shape)
    block = [rng.choice([1, extent]) for extent in shape]
    block[along] = rng.randint(1, 3)
    mode = rng.choice(["raise", "wrap", "clip"])
    return rng.choice(
        [
            f"np.take(x, {indices(rng, shape[along], (2, 2))}, {along}, mode={mode!r})",
            f"np.take_along_axis(x, np.array({indices(rng, shape[along], block)}), {along})",
            f"np.delete(x, {rng.choice([0, -1, [0, 1], slice(None, None, 2)])}, {along})",
            f"x.repeat({[rng.randint(0, 2) for _ in range(shape[along])]}, {along})",
            f"x.compress({[rng.random() < 0.7 for _ in range(shape[along])]}, {along})",
        ]
    )


def _einsum(rng, shape):
    given = [rng.choice("aBcDeFgH"[min(extent, 3) * 2 :][:2]) for extent in shape]
    wanted = rng.sample(sorted(set(given)), len(set(given)))
    return f"np.einsum('{''.join(given)}->{''.join(wanted)}', x)"


NUMPY_STEPS = [
    lambda rng, s: key(rng, s, False),
    lambda rng, s: key(rng, s, True),
    lambda rng, s: key(rng, s, True),
    _pad,
    _pad,
    _take,
    _einsum,
    lambda rng, s: f"x.transpose{order(rng, s)}",
    lambda rng, s: f"np.{rng.choice(['swapaxes', 'moveaxis', 'rollaxis'])}(x, *{two_axes(rng, s)})",
    lambda rng, s: (
        f"x.reshape({rng.choice(['2, -1', '-1, 3', 'x.shape[::-1]'])}, order={rng.choice('CF')!r})"
    ),
    lambda rng, s: f"x.{rng.choice(['ravel', 'flatten', 'copy'])}({rng.choice('CF')!r})",
    lambda rng, s: f"np.{rng.choice(['flip', 'expand_dims', 'squeeze'])}(x, {axis(rng, s)})",
    lambda rng, s: f"np.{rng.choice(['squeeze', 'atleast_2d', 'atleast_3d', 'fliplr', 'flipud'])}(x)",
    lambda rng, s: f"np.{rng.choice(['ascontiguousarray', 'array', 'fft.fftshift', 'fft.ifftshift'])}(x)",
    lambda rng, s: f"np.rot90(x, {rng.randint(-1, 3)}, {two_axes(rng, s)})",
    lambda rng, s: f"np.roll(x, {rng.randint(-5, 5)}, {rng.choice([axis(rng, s), None])})",
    lambda rng, s: f"np.repeat(x, {rng.randint(1, 3)}, {rng.choice([axis(rng, s), None])})",
    lambda rng, s: f"np.tile(x, {[rng.randint(1, 2) for _ in range(rng.randint(1, 3))]})",
    lambda rng, s: f"np.resize(x, (2, {rng.randint(1, 9)}))",
    lambda rng, s: "np.broadcast_to(x, (2, *x.shape))",
    lambda rng, s: f"x.diagonal({rng.randint(-1, 1)}, *{two_axes(rng, s)})",
    lambda rng, s: f"np.{rng.choice(['tril', 'triu', 'diag'])}(x, {rng.randint(-2, 2)})",
    lambda rng, s: f"np.lib.stride_tricks.sliding_window_view(x, {rng.randint(1, 3)}, {axis(rng, s)})",
    lambda rng, s: (
        f"np.{rng.choice(['split', 'array_split'])}(x, {rng.choice([2, 3, [1], [1, -1]])}, {axis(rng, s)})"
        f"[{rng.choice([0, 1, -1])}]"
    ),
    lambda rng, s: f"np.hsplit(x, [1])[{rng.randint(0, 1)}]",
    lambda rng, s: f"np.{rng.choice(['concatenate', 'stack'])}([x, np.flip(x)], {axis(rng, s)})",
    lambda rng, s: f"np.{rng.choice(['hstack', 'vstack', 'dstack', 'column_stack', 'array'])}([x[::-1], x])",
    lambda rng, s: f"np.append(x, np.zeros(x.shape, {rng.choice(['int', 'x.dtype'])}), {axis(rng, s)})",
    lambda rng, s: (
        f"np.where({[rng.random() < 0.5 for _ in range(s[-1])]}, x, {rng.choice(['0', 'x[::-1]'])})"
    ),
    lambda rng, s: "np.block([[x, np.zeros_like(x)], [x[::-1], x]])",
]


def sizes_and_shapes(rng):
    """A symbolic shape, and values for its sizes. The first are generic, and 1 is among the others."""
    n, k = rs.size("n"), rs.size("k")
    shape = rng.choice([(n, 3), (2, n), (n, k), (n * 2, 2, k), (n + 2,), (k, n * 3)])
    points = [{"n": 2, "k": 3}, {"n": 1, "k": 1}, {"n": 1, "k": 2}, {"n": 4, "k": 1}]
    return shape, points, [[x if isinstance(x, int) else x.evaluate(p) for x in shape] for p in points]
