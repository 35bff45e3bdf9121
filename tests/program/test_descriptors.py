"""cuBLASLt descriptors, against known answers and a real column-major BLAS."""

import ctypes
import dataclasses
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from helpers.plans import moving, numbers, planned, result
from helpers.sizes import thinned
from helpers.view_chains import addresses

import restride as rs


def strided(shape, strides, offset=0):
    return rs.Layout.strided(shape, strides, bits=32, offset=offset)


def row(*shape):
    return rs.Layout.row_major(shape, bits=32)


def product_of(a, b, out=None):
    return planned(lambda x, y: x @ y, a.shape, b.shape, layouts=(a, b), out=out)


HEADS = row(2, 5, 3, 4).permute(0, 2, 1, 3)
CASES = {
    "row-major": (row(5, 3), row(3, 4), None, {"trans_a": "N", "trans_b": "N", "m": 4, "n": 5, "ldb": 3}),
    "column-major": (row(3, 5).T, row(4, 3).T, row(4, 5).T, {"m": 5, "n": 4, "lda": 5, "ldb": 3, "ldd": 5}),
    "transposed weights": (row(5, 3), row(4, 3).T, None, {"trans_a": "T", "trans_b": "N", "lda": 3}),
    "row-pitched": (
        strided((5, 3), (8, 1), 2),
        strided((3, 4), (16, 1)),
        strided((5, 4), (7, 1), 1),
        {"lda": 16, "ldb": 8, "ldd": 7, "offset_b": 2, "offset_d": 1, "alignment": 4},
    ),
    "single column": (row(5, 3), row(3, 7)[:, 2:3], strided((5, 1), (9, 1)), {"m": 1, "lda": 7, "ldd": 9}),
    "single row": (row(3, 7)[:, 2:3].T, row(3, 4), None, {"k": 3}),
    "outer product": (strided((5, 1), (2, 77)), strided((1, 4), (-3, 1)), None, {"k": 1}),
    "batched": (row(2, 3, 5, 4), row(2, 3, 4, 6), None, {"batch_count": 6, "stride_d": 30, "loops": []}),
    "shared weights": (row(6, 5, 3), row(3, 4), None, {"batch_count": 1, "n": 30}),
    "one token each": (row(6, 1, 3), row(3, 4), None, {"batch_count": 1, "n": 6}),
    "shared and pitched": (row(6, 8, 3)[:, :5], row(3, 4), None, {"batch_count": 6, "stride_a": 0}),
    "heads": (HEADS, HEADS.swapaxes(2, 3), None, {"batch_count": 3, "lda": 12, "stride_a": 4}),
    "grouped keys": (row(6, 9, 8), row(2, 8, 9).repeat(3, 0), None, {"batch_count": 2, "n": 27, "loops": []}),
    "reversed batch": (row(2, 9, 8)[::-1], row(2, 8, 9), None, {"batch_count": 1}),
}


def sgemm():
    """The Fortran entry of the OpenBLAS that NumPy's wheels carry."""
    for path in Path(np.__file__).parent.parent.glob("numpy.libs/*openblas*"):
        for name in ("scipy_sgemm_64_", "sgemm_64_"):
            if found := getattr(ctypes.CDLL(str(path)), name, None):
                return found
    pytest.skip("this NumPy has no OpenBLAS of its own")


@pytest.mark.parametrize("name", CASES)
def test_operands_are_read_in_place(name):
    *layouts, fields = CASES[name]
    plan = product_of(*layouts)
    assert moving(plan) == ["matmul"]
    (call,) = [step["descriptor"] for step in json.loads(plan.to_json())["steps"] if step["kind"] == "matmul"]
    assert {name: call[name] for name in fields} == fields


@pytest.mark.parametrize("name", thinned(CASES))
def test_real_blas_agrees(name):
    a, b, out, _ = CASES[name]
    plan, gemm = product_of(a, b, out), sgemm()
    flat = [numbers(500), numbers(500), np.full(1000, np.nan, "f4")]
    x, y = (buffer[addresses(layout) // 32] for buffer, layout in zip(flat, (a, b), strict=False))
    (step,) = [step for step in plan.steps if step.kind == "matmul"]
    call, buffers = step.descriptor, [flat[tensor.buffer] for tensor in (*step.inputs, step.output)]
    loops = [(call.batch_count, call.stride_a, call.stride_b, call.stride_d), *call.loops]
    for at in itertools.product(*(range(loop[0]) for loop in loops)):
        starts = (
            np.array([call.offset_a, call.offset_b, call.offset_d]) + np.array(at) @ np.array(loops)[:, 1:]
        )
        assert not (starts * 4 % call.alignment).any()
        pa, pb, pd = (
            ctypes.c_void_p(each[start:].ctypes.data) for each, start in zip(buffers, starts, strict=True)
        )
        m, n, k, lda, ldb, ldd = (ctypes.byref(ctypes.c_int64(value)) for value in call[2:8])
        one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
        gemm(call.trans_a.encode(), call.trans_b.encode(), m, n, k, one, pa, lda, pb, ldb, zero, pd, ldd)
    assert np.array_equal(flat[2][addresses(out or row(*(x @ y).shape)) // 32], x @ y)
    assert np.count_nonzero(~np.isnan(flat[2])) == (x @ y).size
    assert np.array_equal(result(plan, x, y), x @ y)


@pytest.mark.parametrize("strides", [(128, 2), (-64, 1), (32, 1), (1, 0)])
def test_what_blas_cannot_read_is_copied(strides):
    assert sorted(moving(product_of(strided((64, 64), strides), row(64, 64))))[0] in ("copy", "materialize")


@pytest.mark.parametrize(
    ("dtype", "wide", "types"),
    [
        ("f16", "f16", ("CUDA_R_16F", "CUDA_R_16F", "CUBLAS_COMPUTE_32F")),
        ("bf16", "f32", ("CUDA_R_16BF", "CUDA_R_32F", "CUBLAS_COMPUTE_32F")),
        ("f64", "f64", ("CUDA_R_64F", "CUDA_R_64F", "CUBLAS_COMPUTE_64F")),
        ("f32", "f64", ("CUDA_R_64F", "CUDA_R_64F", "CUBLAS_COMPUTE_64F")),
    ],
)
def test_types_are_those_that_cublaslt_takes(dtype, wide, types):
    plan = planned(lambda a: a.cast(wide) @ a.cast(wide), (64, 64), dtype=dtype)
    (call,) = [step.descriptor for step in plan.steps if step.descriptor]
    assert (call.type_a, call.type_d, call.compute_type) == types


@pytest.mark.parametrize(("shape", "dtype"), [((4, 4), "i32"), ((2, 2, 2**31), "f32"), ((2, 3, 0), "f32")])
def test_other_products_are_multiplied_and_summed(shape, dtype):
    assert moving(planned(lambda a: a @ a.swapaxes(-1, -2), shape, dtype=dtype)) == ["elementwise", "reduce"]


def test_a_run_follows_the_descriptor_and_not_the_layouts():
    plan, x = product_of(row(3, 3), row(3, 3)), numbers((3, 3))

    def changed(**fields):
        steps = [s._replace(descriptor=s.descriptor and s.descriptor._replace(**fields)) for s in plan.steps]
        return dataclasses.replace(plan, steps=tuple(steps))

    assert np.array_equal(result(changed(trans_a="T"), x, x), x @ x.T)
    with pytest.raises(rs.ArgumentError, match="outside its buffer"):
        result(changed(lda=4), x, x)
    with pytest.raises(rs.ArgumentError, match="leading dimension"):
        result(changed(ldd=2), x, x)


def calls_of(plan):
    return [step.descriptor for step in plan.steps if step.descriptor]


def matrices_written(call, **sizes):
    """Where each matrix of each call starts in A, B and D."""
    loops = [(call.batch_count, call.stride_a, call.stride_b, call.stride_d), *call.loops]
    starts = np.zeros((1, 3), int)
    for loop in loops:
        extent, *strides = (x if isinstance(x, int) else x.evaluate(sizes) for x in loop)
        assert loop is not loops[0] or extent < 2**16
        starts = (starts[:, None] + np.arange(extent)[:, None] * strides).reshape(-1, 3)
    return starts


@pytest.mark.parametrize(
    ("batch", "launches"),
    [((8192, 16), 4), ((65535,), 1), ((65536,), 2), ((65537,), 2), ((131071,), 3), ((3, 100003), 9)],
)
def test_a_long_batch_is_cut_into_a_few_calls(batch, launches):
    plan = planned(lambda a, b: a @ b, (*batch, 2, 3), (*batch, 3, 2))
    (call,) = calls_of(plan)
    assert call.batch_count < 2**16 and plan.launches == launches
    a, b = numbers((*batch, 2, 3)), numbers((*batch, 3, 2))
    assert np.array_equal(result(plan, a, b), a @ b)


def test_a_symbolic_batch_is_short_at_every_size():
    n, small = rs.size("n"), rs.var("small", 1, 4096)
    plan = planned(lambda a, b: a @ b, (n, 2, 3), (n, 3, 4))
    (call,) = calls_of(rs.Plan.from_json(plan.to_json()))
    for size in (1, 7, 32768, 65535, 65536, 65537, 98303, 131071):
        starts = matrices_written(call, n=size)
        assert (starts == starts[:, 2:] // 8 * [12, 6, 8]).all()
        assert np.array_equal(np.unique(starts[:, 2]), np.arange(size) * 8) and len(starts) < size + 9
        assert (plan.launches.evaluate({"n": size}) == 1) == (size < 2**16)
    (call,) = calls_of(planned(lambda a, b: a @ b, (small, 2, 3), (small, 3, 4)))
    assert (call.batch_count, call.loops) == (small, ())


@pytest.mark.parametrize(("dtype", "size"), [("f16", 2), ("f32", 4), ("f64", 8)])
@pytest.mark.parametrize("start", thinned([1, 2, 4, 8]))
def test_a_bias_is_aligned_to_16_bytes(dtype, size, start):
    def layer(a, b, c):  # The reversed batch is a loop.
        return a[::-1] @ b + c[start:]

    shapes = (2, 32, 8), (2, 8, 16), (16 + start,)
    plan = planned(layer, *shapes, dtype=dtype, relax_rounding=True)
    (call,) = calls_of(plan)
    assert call.offset_bias * size % 16 == 0
    if start * size % 16 == 0:
        assert moving(plan) == ["matmul"] and call.offset_bias == start
    arrays = [numbers(shape).astype(f"f{size}") for shape in shapes]
    assert np.array_equal(result(plan, *arrays), layer(*arrays))
