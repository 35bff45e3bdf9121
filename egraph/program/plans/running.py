"""Executing a plan's steps on flat buffers."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...errors import ArgumentError, ArgumentTypeError, LimitError
from ...expr.extents import evaluate_extent
from ...expr.nodes import Expr, brief, quote
from ...layout.dtypes import as_dtype
from ...layout.shapes import show
from ..listing import FLOATS, accumulator
from ..program import check_constant
from .descriptors import BIAS, CUDA_TYPES, Descriptor
from .kernels import get_kernel
from .matrices import INT32_MAX
from .memory import FlatBuffer, convert, numpy_type
from .plan import Buffer, Plan, Step
from .sizes import check_range, solve_sizes

_SHORT_NAMES = {cuda: name for name, cuda in CUDA_TYPES.items()}


def execute(plan: Plan, inputs: Mapping[str, Any], sizes: object) -> dict[str, Any]:
    arrays = _check_arrays(plan, inputs)
    shapes = [(buffer.holds.layout.shape, array.shape) for buffer, array in arrays.items() if buffer.holds]
    point = solve_sizes(sizes, plan.sizes, shapes)
    for var in plan.sizes:
        check_range(var, point)
    memories = [FlatBuffer(point) for _ in plan.buffers]
    with np.errstate(all="ignore"):  # A GPU gives infinities and NaNs without a word too.
        for buffer, memory in zip(plan.buffers, memories, strict=True):
            _prepare(buffer, memory, arrays.get(buffer), point)
        for number, step in enumerate(plan.steps):
            if step.kind != "view":
                if (size := plan.buffers[step.output.buffer].size) is not None:
                    memories[step.output.buffer].allocate(step.output, evaluate_extent(size, point))
                try:
                    _execute(step, memories, point)
                except ValueError as error:  # A stored plan may have been edited.
                    kind = type(error) if isinstance(error, ArgumentError) else ArgumentError
                    raise kind(f"step {number} of the plan cannot run: {error}") from error
            for freed in step.frees:
                memories[freed].spoil()
    return {
        buffer.name: np.array(memory.read(buffer.holds), order="C")
        for buffer, memory in zip(plan.buffers, memories, strict=True)
        if buffer.role == "output" and buffer.holds
    }


def _check_arrays(plan: Plan, inputs: Mapping[str, Any]) -> dict[Buffer, Any]:
    wanted = {buffer.name: buffer for buffer in plan.buffers if buffer.role == "input"}
    if not isinstance(inputs, Mapping):
        raise ArgumentTypeError(f"inputs maps the names {show(list(wanted))} to arrays, got {quote(inputs)}")
    if set(inputs) != set(wanted):
        raise ArgumentError(
            f"the plan's inputs are {show(list(wanted))}, and it was given {show(list(inputs))}"
        )
    return {buffer: _as_array(inputs[name], buffer) for name, buffer in wanted.items()}


def _as_array(value: Any, buffer: Buffer) -> Any:
    assert buffer.holds is not None
    kind, declared = numpy_type(buffer.holds.dtype), buffer.holds.layout.shape
    subject = f"the input {quote(buffer.name)} is {buffer.holds.dtype} {show(declared)}"
    try:
        array = np.asarray(value, None if hasattr(value, "dtype") else kind)
        if array.dtype.kind in "iub" and not np.array_equal(array, value):
            raise ValueError("it holds numbers that the type does not have")
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise ArgumentTypeError(f"{subject}, and NumPy cannot read what was given: {error}") from None
    given = f"{subject}, and was given {array.dtype.name} {array.shape}"
    if array.ndim != len(declared):
        raise ArgumentError(given)
    if array.dtype.newbyteorder("=") == kind:
        return array.astype(kind, copy=False)
    # NumPy has no bf16 and the like, so these may come in a wider type.
    if kind.type.__module__ != "numpy" and array.dtype.kind in "fiu":
        with np.errstate(all="ignore"):
            narrowed = convert(array, kind)
        if np.array_equal(convert(narrowed, array.dtype), array, equal_nan=True):
            return narrowed
        given += f", with values that {buffer.holds.dtype} does not have"
    raise ArgumentError(f"{given}: convert it with astype({kind.type.__module__}.{kind.name})")


def _prepare(buffer: Buffer, memory: FlatBuffer, array: Any, point: Mapping[str, int]) -> None:
    if (stored := buffer.holds) is None:
        return
    subject = f"the input {quote(buffer.name)}"
    shape = tuple(evaluate_extent(extent, point) for extent in stored.layout.shape)
    if array is not None and array.shape != shape:
        symbolic = "" if shape == stored.layout.shape else f" = {shape}"
        raise ArgumentError(
            f"{subject} has the shape {show(stored.layout.shape)}{symbolic}, and was given {array.shape}"
        )
    memory.allocate(stored)
    if buffer.role == "output":
        return
    if (value := buffer.value) is not None:
        dtype = as_dtype(stored.dtype)
        text = str(check_constant(evaluate_extent(value, point), dtype) if isinstance(value, Expr) else value)
        array = np.array(float(text) if dtype in FLOATS else int(text))
    memory.write(stored, array)
    if buffer.role == "input" and stored.layout.form != "row_major":
        kept = memory.read(stored)
        if not ((kept == array) | ((kept != kept) & (array != array))).all():
            raise ArgumentError(
                f"{subject} has different values where its layout, {brief(stored.layout, 200)}, shares memory"
            )
    memory.protect()


def _execute(step: Step, memories: list[FlatBuffer], point: Mapping[str, int]) -> None:
    if step.descriptor is not None:
        _multiply(step.descriptor, [memories[tensor.buffer] for tensor in (*step.inputs, step.output)], point)
        return
    kernel = get_kernel(step.kernel)
    assert kernel.compute is not None
    operands = []
    for tensor in step.inputs:
        if step.index_map is not None:
            tensor = tensor._replace(layout=tensor.layout._view(step.index_map._formula))
        array = memories[tensor.buffer].read(tensor)
        if step.kind == "reduce":
            array = array.astype(numpy_type(accumulator(as_dtype(tensor.dtype)).name), copy=False)
        operands.append(array)
    result = kernel.compute(np, *operands, *(() if step.axis is None else (step.axis,)))
    memories[step.output.buffer].write(step.output, np.asarray(result))


def _multiply(call: Descriptor, memories: list[FlatBuffer], point: Mapping[str, int]) -> None:
    """What column-major BLAS does with the descriptor and the buffers' addresses. No layout is consulted."""
    m, n, k, lda, ldb, ldd, batch, *rest = (evaluate_extent(field, point) for field in call[2:16])
    strides, offsets, offset_bias = rest[:3], rest[3:6], rest[6]
    loops = [[evaluate_extent(field, point) for field in loop] for loop in call.loops]
    if max(m, n, k, lda, ldb, ldd, batch) > INT32_MAX:
        raise LimitError(f"a matrix product with m={m}, n={n}, k={k} is past cuBLASLt's 32-bit dimensions")
    if not (m and n and batch):
        return
    types = [numpy_type(_SHORT_NAMES[name]) for name in (call.type_a, call.type_b, call.type_d)]
    wide = numpy_type(_SHORT_NAMES[call.scale_type])

    def operand(which: int, start: int, flag: str, rows: int, columns: int, ld: int) -> Any:
        rows, columns = (rows, columns) if flag == "N" else (columns, rows)
        if ld < rows and columns:
            raise ArgumentError(f"the plan has a leading dimension of {ld} for {rows} rows")
        memory = memories[-1 if which == 2 else which]
        stored = memory.strided(types[which], start, (batch, rows, columns), (strides[which], 1, ld))
        return stored if flag == "N" else stored.swapaxes(1, 2)

    for at in itertools.product(*(range(loop[0]) for loop in loops)):
        a, b, d = (
            offsets[which] + sum(index * loop[which + 1] for index, loop in zip(at, loops, strict=True))
            for which in range(3)
        )
        left, right = operand(0, a, call.trans_a, m, k, lda), operand(1, b, call.trans_b, k, n, ldb)
        result = left.astype(wide, copy=False) @ right.astype(wide, copy=False)
        if call.epilogue == BIAS:
            result += memories[2].strided(types[2], offset_bias, (m, 1), (1, 0)).astype(wide)
        operand(2, d, "N", m, n, ldd)[...] = result
