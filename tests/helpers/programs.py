"""Random tensor programs, each built beside NumPy's results for it."""

import math
from typing import NamedTuple

import ml_dtypes
import numpy as np

import restride as rs
from helpers.view_chains import ON_ARRAYS, addresses, random_chain, random_view

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64, "i32": np.int32}
TOLERANCES = {"f16": 4e-3, "bf16": 3e-2, "f32": 1e-5, "f64": 1e-12, "i32": 0}
EXTENTS = (1, 2, 2, 3, 3, 4, 6)


class Case(NamedTuple):
    program: rs.Program
    inputs: dict
    expected: dict
    tolerance: float

    def check(self, plan):
        found = plan.run(self.inputs)
        assert list(found) == list(self.expected)
        for name, array in self.expected.items():
            assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype), name
            have, want = found[name].astype(np.float64), array.astype(np.float64)
            scale = np.abs(want).max(initial=1)
            np.testing.assert_allclose(
                have, want, rtol=0, atol=self.tolerance * scale, err_msg=f"{name}\n{plan}"
            )


def wide(array):
    return array.astype(np.float32) if array.itemsize == 2 else array


def odd_layout(rng, shape, bits, *, injective):
    """Dense, pitched, stepped, reversed, swizzled, padded in bits, or with axes that share memory."""
    style = rng.choice(("row", "row", "column", "strided", "strided", "strided", "swizzled", "bits"))
    if style in ("row", "column"):
        return getattr(rs.Layout, f"{style}_major")(shape, bits=bits)
    strides, step = [0] * len(shape), rng.choice((1, 1, 1, 2))
    for axis in rng.sample(range(len(shape)), len(shape)):
        strides[axis] = step * rng.choice((1, 1, 1, 1, -1, 1 if injective else 0))
        step = step * max(shape[axis], 1) + rng.choice((0, 0, 1, 5))
    start = rng.choice((0, 0, 3, -2))
    if style == "strided":
        return rs.Layout.strided(shape, strides, bits=bits, offset=start)

    def linear(*coord):
        return sum(index * stride for index, stride in zip(coord, strides, strict=True)) + start

    if style == "swizzled":
        return rs.Layout.from_offset(shape, lambda *c: linear(*c) ^ 1, bits=bits)
    return rs.Layout.from_bit_offset(shape, lambda *c: linear(*c) * (bits + 8) + 3, bits=bits)


class _Builder:
    """`values` holds pairs of a tensor and the array that it should equal."""

    def __init__(self, rng):
        self.rng, self.program, self.inputs, self.values = rng, rs.Program(), {}, []

    def input(self, shape, dtype):
        rng, name = self.rng, f"x{len(self.inputs)}"
        layout = odd_layout(rng, shape, np.dtype(TYPES[dtype]).itemsize * 8, injective=False)
        slots, places = np.unique(addresses(layout), return_inverse=True)
        numbers = np.array([rng.randint(-8, 8) for _ in slots]) / (1 if dtype == "i32" else 4)
        self.inputs[name] = np.asarray(numbers[places.ravel()].reshape(shape)).astype(TYPES[dtype])
        return self.program.input(name, shape, dtype, layout=layout), self.inputs[name]

    def operand(self, shape, dtype):
        """A value of this shape: an earlier one, or a new input, perhaps behind views."""
        rng = self.rng
        same = [pair for pair in self.values if pair[0].dtype == dtype and pair[1].size == math.prod(shape)]
        if same and rng.random() < 0.5:
            return tuple(value.reshape(shape) for value in rng.choice(same))
        order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else range(len(shape))
        narrow = dtype == "f32" and rng.random() < 0.2
        tensor, array = self.input(tuple(shape[axis] for axis in order), "f16" if narrow else dtype)
        back = tuple(int(axis) for axis in np.argsort(order))
        return tensor.cast(dtype).permute(back), array.astype(TYPES[dtype]).transpose(back)

    def views(self, tensor, array):
        return random_chain(self.rng, tensor, array, self.rng.randint(1, 3))

    def undone(self, tensor, array):
        order = self.rng.sample(range(array.ndim), array.ndim)
        there = tensor.permute(order).reshape((array.size,)).reshape([array.shape[axis] for axis in order])
        return there.permute([order.index(axis) for axis in range(array.ndim)]), array

    def cast(self, tensor, array):
        dtype = self.rng.choice(("f16", "bf16", "f32", "f32", "f64"))
        return tensor.cast(dtype), array.astype(TYPES[dtype])

    def binary(self, tensor, array):
        rng = self.rng
        shape = tuple(rng.choice((n, n, n, 1)) for n in array.shape[rng.randint(0, array.ndim) :])
        b, y = self.operand(shape, tensor.dtype) if rng.random() < 0.8 else (2, array.dtype.type(2))
        name = rng.choice(("add", "add", "multiply", "subtract", "reversed", "maximum", "divide"))
        if name == "divide" and tensor.dtype != "i32":
            return tensor / (b * b + 1), array / (y * y + y.dtype.type(1))
        if name == "maximum":
            return tensor.maximum(b), np.maximum(array, y)
        if name == "reversed":
            return b - tensor, y - array
        if name == "subtract":
            return tensor - b, array - y
        return (tensor * b, array * y) if name == "multiply" else (tensor + b, array + y)

    def unary(self, tensor, array):
        zero, one = array.dtype.type(0), array.dtype.type(1)
        if tensor.dtype == "i32":
            return -tensor, -array
        if self.rng.random() < 0.5:
            return (-tensor.maximum(0)).exp(), np.exp(-np.maximum(array, zero))
        return (tensor.maximum(0) + 1).sqrt(), np.sqrt(np.maximum(array, zero) + one)

    def reduction(self, tensor, array):
        rng = self.rng
        axes = tuple(rng.sample(range(array.ndim), min(array.ndim, rng.choice((1, 1, 1, 2)))))
        name, keep = rng.choice(("sum", "max")) if array.size else "sum", rng.random() < 0.5
        result = getattr(wide(array), name)(axes, keepdims=keep)
        return getattr(tensor, name)(axes, keepdims=keep), result.astype(array.dtype)

    def product(self, tensor, array):
        rng = self.rng
        if not array.ndim:
            return tensor, array
        batch = [rng.choice((n, n, 1)) for n in array.shape[rng.choice((0, 0, 1, 9)) : -2]]
        batch = batch if len(batch) == max(array.ndim - 2, 0) or not batch else batch[len(batch) :]
        shape = (*batch, array.shape[-1], rng.choice(EXTENTS)) if rng.random() < 0.85 else array.shape[-1:]
        b, y = self.operand(shape, tensor.dtype)
        pair = tensor @ b, np.asarray(wide(array) @ wide(y)).astype(array.dtype)
        if pair[1].ndim and rng.random() < 0.3:
            bias = self.operand(rng.choice((pair[1].shape[-1:], (*pair[1].shape[-2:-1], 1))), tensor.dtype)
            return pair[0] + bias[0], pair[1] + bias[1]
        return pair

    def spelled_product(self, tensor, array):
        """Broadcast, multiply and sum, with the axes in any order."""
        rng = self.rng
        if not 1 <= array.ndim <= 3:
            return tensor, array
        shape = [*array.shape, rng.choice(EXTENTS)]
        shape[rng.randrange(array.ndim)] = 1
        b, y = self.operand(tuple(shape), tensor.dtype)
        order, axis = rng.sample(range(len(shape)), len(shape)), rng.randrange(len(shape))
        products = (array[..., None] * y).transpose(order)
        result = (tensor[..., None].permute(order) * b.permute(order)).sum(axis)
        return result, wide(products).sum(axis).astype(array.dtype)


def random_case(rng, steps=5):
    built = _Builder(rng)
    shape = tuple(rng.choice(EXTENTS) for _ in range(rng.choice((1, 2, 2, 2, 3, 3, 4))))
    built.values.append(built.input(shape, rng.choice(("f16", "f32", "f32", "f32", "f64", "bf16", "i32"))))
    kinds = ["views"] * 3 + ["product"] * 3 + ["binary"] * 2
    kinds += ["undone", "cast", "unary", "reduction", "spelled_product"]
    for _ in range(rng.randint(1, steps)):
        pair = built.values[-1] if rng.random() < 0.8 else rng.choice(built.values)
        tensor, array = getattr(built, rng.choice(kinds))(*pair)
        array = np.asarray(array)
        if array.size <= 600 and np.abs(array.astype(np.float64)).max(initial=0) < 200:
            built.values.append((tensor, array))
    expected = {}
    for tensor, array in [built.values[-1], *rng.choices(built.values, k=rng.choice((0, 0, 1, 2)))]:
        if rng.random() < 0.3:
            name, *arguments = random_view(rng, array.shape)
            tensor, array = getattr(tensor, name)(*arguments), np.asarray(ON_ARRAYS[name](array, *arguments))
        layout = (
            odd_layout(rng, array.shape, array.itemsize * 8, injective=True) if rng.random() < 0.5 else None
        )
        built.program.output(name := f"y{len(expected)}", tensor, layout=layout)
        expected[name] = array
    tolerance = max(TOLERANCES[tensor.dtype] for tensor, _ in built.values)
    return Case(built.program, built.inputs, expected, tolerance)
