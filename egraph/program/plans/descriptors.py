"""cuBLASLt descriptors, from the layouts of a matrix product's operands."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ...expr.extents import Extent, is_literal, is_multiple, product
from ...layout.dtypes import DType
from ...simplifier.claims import at_most, equal, is_known, larger
from ..listing import accumulator
from .matrices import Axis, Matrices, may_fit

CUDA_TYPES = {"f16": "CUDA_R_16F", "bf16": "CUDA_R_16BF", "f32": "CUDA_R_32F", "f64": "CUDA_R_64F"}
DEFAULT, BIAS = "CUBLASLT_EPILOGUE_DEFAULT", "CUBLASLT_EPILOGUE_BIAS"
_ASSUMED_ALIGNMENT = 256
_MAX_BATCH = 2**16 - 1
"""cuBLASLt's manual states no limit, but XLA and TensorFlow keep to this one."""
_LEAST_EVEN_BATCH = 2**12


class Loop(NamedTuple):
    """A batch axis, and how many elements each matrix moves along it."""

    extent: Extent
    stride_a: Extent
    stride_b: Extent
    stride_d: Extent


class Descriptor(NamedTuple):
    """D = op(A) @ op(B), plus a bias for each row, on column-major matrices. alpha is 1 and beta is 0.

    Offsets, strides and leading dimensions count elements. The call is made once at each point of `loops`.
    """

    trans_a: str
    trans_b: str
    m: Extent
    n: Extent
    k: Extent
    lda: Extent
    ldb: Extent
    ldd: Extent
    batch_count: Extent
    stride_a: Extent
    stride_b: Extent
    stride_d: Extent
    offset_a: Extent
    offset_b: Extent
    offset_d: Extent
    offset_bias: Extent
    type_a: str
    type_b: str
    type_d: str
    compute_type: str
    scale_type: str
    epilogue: str
    alignment: int
    """In bytes, of every pointer of every call, if the buffers are aligned to 256."""
    loops: tuple[Loop, ...]

    @property
    def launches(self) -> Extent:
        return product(loop.extent for loop in self.loops)

    @property
    def arithmetic(self) -> Extent:
        return product((2, self.m, self.n, self.k, self.batch_count, self.launches))


def build_descriptor(
    flags: Sequence[str], operands: Sequence[Matrices], d: Matrices, source: DType, result: DType
) -> Descriptor | None:
    """For the operands A, B and perhaps a bias. None if their batch axes are cut at clashing places."""
    a, b, *bias = operands
    if (loops := _common_loops(a, b, d)) is None:
        return None
    loops = _merge_loops(loops)
    for loop in loops:  # A batch that shares A is one wider product, if B and D run on evenly.
        if (
            is_literal(loop.stride_a, 0)
            and (wide_b := _widen(b, flags[1], loop.extent, loop.stride_b))
            and (wide_d := _widen(d, "N", loop.extent, loop.stride_d))
        ):
            b, d = wide_b, wide_d
            loops.remove(loop)
            break
    batch = max(filter(_may_be_batch, loops), key=_length, default=Loop(1, 0, 0, 0))
    if batch in loops:
        loops.remove(batch)
    if not is_known(at_most(batch.extent, _MAX_BATCH)):
        calls, step, count = _split(batch.extent)
        loops.append(Loop(calls, *(product((step, stride)) for stride in batch[1:])))
        batch = batch._replace(extent=count)
    lda, ldb, ldd = a.pitch(flags[0]), b.pitch(flags[1]), d.pitch("N")
    assert lda is not None and ldb is not None and ldd is not None
    offset_bias = bias[0].offset if bias else 0
    moves = [(a.offset, source), (b.offset, source), (d.offset, result), (offset_bias, result)]
    moves += [
        move for loop in (*loops, batch) for move in zip(loop[1:], (source, source, result), strict=True)
    ]
    wide = accumulator(source)
    return Descriptor(
        *(flags[0], flags[1], a.rows.extent, b.columns.extent, a.columns.extent, lda, ldb, ldd),
        *batch,
        *(a.offset, b.offset, d.offset, offset_bias),
        type_a=CUDA_TYPES[source.spellings[0]],
        type_b=CUDA_TYPES[source.spellings[0]],
        type_d=CUDA_TYPES[result.spellings[0]],
        compute_type=f"CUBLAS_COMPUTE_{wide.bits}F",
        scale_type=CUDA_TYPES[wide.spellings[0]],
        epilogue=BIAS if bias else DEFAULT,
        alignment=min(_alignment(distance, dtype.bits // 8) for distance, dtype in moves),
        loops=tuple(loops),
    )


def _common_loops(*operands: Matrices) -> list[Loop] | None:
    loops = []
    for axis in zip(*(operand.batch for operand in operands), strict=True):
        if all(len(digits) == 1 for digits in axis):
            loops.append(Loop(axis[0][0].extent, *(digits[0].stride for digits in axis)))
            continue
        places = [_places(digits) for digits in axis]
        cuts = sorted(set(itertools.chain(*places)))
        for inner, outer in itertools.pairwise(cuts):
            if outer % inner:
                return None
            below = [max(place for place in each if place <= inner) for each in places]
            strides = [product((each[at], inner // at)) for each, at in zip(places, below, strict=True)]
            loops.append(Loop(outer // inner, *strides))
    return [loop for loop in loops if not is_literal(loop.extent, 1)]


def _places(digits: Sequence[Axis]) -> dict[int, Extent]:
    """The stride of each digit of a static axis, by its place value. The axis's extent is a place too."""
    found, place = {}, 1
    for extent, stride in reversed(digits):
        assert isinstance(extent, int)
        found[place], place = stride, place * extent
    return {place: 0} | found


def _merge_loops(loops: list[Loop]) -> list[Loop]:
    for outer, inner in itertools.permutations(loops, 2):
        pairs = zip(outer[1:], inner[1:], strict=True)
        extent = product((outer.extent, inner.extent))
        if may_fit(extent) and all(equal(far, product((near, inner.extent))) is True for far, near in pairs):
            rest = [loop for loop in loops if loop is not outer and loop is not inner]
            return _merge_loops([*rest, inner._replace(extent=extent)])
    return loops


def _widen(matrices: Matrices, flag: str, count: Extent, stride: Extent) -> Matrices | None:
    """With `count` matrices side by side, if one's columns lead evenly on to the next one's."""
    extent, step = matrices.columns
    if is_literal(extent, 1):
        step = stride
    elif equal(stride, product((extent, step))) is not True:
        return None
    wider = matrices._replace(columns=Axis(product((count, extent)), step))
    return None if wider.pitch(flag) is None else wider


def _split(total: Extent) -> tuple[Extent, Extent, Extent]:
    """A long batch as calls: their number, the matrices from one's start to the next's, and those in each.

    All calls have one count. Where no large count divides the total, each call runs a little into the next,
    which writes the same matrices again: beta is 0, and D is no operand.
    """
    if isinstance(total, int):
        for count in range(_MAX_BATCH, _LEAST_EVEN_BATCH - 1, -1):
            if total % count == 0:
                return total // count, count, count
    # With total = calls * half + r and r < half, the count is half + r // calls + r % calls <= half + r.
    half = (_MAX_BATCH + 1) // 2
    calls = larger(total // half, 1)
    return calls, total // calls, total // calls + total % calls


def _may_be_batch(loop: Loop) -> bool:
    return all(is_known(at_most(0, stride)) for stride in loop[1:])


def _length(loop: Loop) -> float:
    return loop.extent if isinstance(loop.extent, int) else math.inf


def _alignment(elements: Extent, item_bytes: int) -> int:
    alignment = _ASSUMED_ALIGNMENT
    while alignment > item_bytes and not is_multiple(elements, alignment // item_bytes):
        alignment //= 2
    return alignment
