"""Finding the CuTe layout that places every element as a given layout does.

A few addresses determine the only nested layout that can fit. That candidate is then proved or refuted.
"""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ...errors import ArgumentError, LimitError, Undecided, UndefinedError
from ...expr.definedness import definedness
from ...expr.functions import eq, logical_and
from ...expr.intervals import intervals
from ...expr.nodes import Const, Expr, brief
from ...prover.verdict import Verdict
from ...simplifier.deciding import decide
from ..formula import Formula
from ..layout import FORMULA_FORMS, Layout, offset_formula
from ..masks import ALWAYS
from ..values import list_unknowns
from .cute_reading import offset_in_modes
from .swizzle import MAX_SWIZZLED_BITS, Swizzle

MAX_NESTED_EXTENT = 2**40
"""The longest axis that is factored."""

_SEARCHED_BITS = 32
_PROBES = 24
_NO_SWIZZLE = Swizzle(0, 0, 0)

_Coord: TypeAlias = tuple[int, ...]


def write_cute(layout: Layout) -> str | None:
    formula = offset_formula(layout)
    shape = [extent for extent in layout.shape if isinstance(extent, int)]
    if free := list_unknowns(layout):
        names = ", ".join(free)
        raise ArgumentError(f"CuTe's text holds only integers: put a value in place of {names}")
    if layout.valid is not ALWAYS and not _verdict(formula.valid, layout):  # CuTe's layouts have no mask.
        return None
    if layout.form not in FORMULA_FORMS or layout.is_empty:
        steps = layout.strides or ()
        return _text(_NO_SWIZZLE, layout.offset, [[part] for part in zip(shape, steps, strict=True)])
    try:
        return _search(layout, formula, shape)
    except UndefinedError:  # CuTe gives every coordinate an address.
        return None


def _search(layout: Layout, formula: Formula, shape: Sequence[int]) -> str | None:
    unit = layout.bits // layout._unit
    (written,) = formula.exprs
    offset = written if unit == 1 else written // unit
    is_whole = logical_and(definedness(written), 1 if unit == 1 else eq(written % unit, 0))
    if not _verdict(is_whole, layout):
        return None

    @functools.cache
    def offset_at(coord: _Coord) -> int:
        return written.evaluate({var.name: k for var, k in zip(formula.coords, coord, strict=True)}) // unit

    divisors = [_divisors(extent) for extent in shape]
    rng = random.Random(0)
    probes = [tuple(rng.randrange(extent) for extent in shape) for _ in range(_PROBES)]
    for mix, unswizzled in _swizzles(offset):

        def inner(coord: _Coord, mix: Swizzle = mix) -> int:
            return mix(offset_at(coord))

        start = inner((0,) * len(shape))
        modes = [_only_mode(inner, axis, len(shape), divisors[axis]) for axis in range(len(shape))]
        if any(offset_in_modes(modes, coord, start) != inner(coord) for coord in probes):
            continue
        nested = offset_in_modes(modes, formula.coords, start)
        verdict = _verdict(eq(mix(offset) if unswizzled is None else unswizzled, nested), layout)
        if verdict:
            return _text(mix, start, modes)
        # The counterexample is likely to rule out the next candidates too.
        point = verdict._point or {}
        probes.insert(0, tuple(point.get(var.name, 0) for var in formula.coords))
    return None


def _verdict(claim: Expr, layout: Layout) -> Verdict:
    verdict = decide(claim)
    if verdict.status == "unknown":
        raise Undecided(f"cannot tell whether {brief(layout, 200)} has a CuTe form ({verdict.method})")
    return verdict


def _swizzles(offset: Expr) -> Iterator[tuple[Swizzle, Expr | None]]:
    """Each swizzle to try, with the offset before it where that is written out."""
    if (written := _outermost_swizzle(offset)) is not None:
        yield written, offset.args[0]
    yield _NO_SWIZZLE, offset
    low, high = intervals([offset])[offset]
    reach = int(high).bit_length() if low >= 0 and high < 2**_SEARCHED_BITS else _SEARCHED_BITS
    for sign, count in itertools.product((1, -1), range(1, reach // 2 + 1)):
        for shift in range(count, reach - count + 1):
            for base in range(reach - count - shift + 1):
                yield Swizzle(count, base, sign * shift), None


def _outermost_swizzle(offset: Expr) -> Swizzle | None:
    if offset.op != "^" or offset.args[1].op not in (">>", "<<"):
        return None
    field, distance = offset.args[1].args
    if field.op != "&" or not isinstance(mask := field.args[1], Const) or not isinstance(distance, Const):
        return None
    shift = distance.value if offset.args[1].op == ">>" else -distance.value
    count, lowest = mask.value.bit_count(), (mask.value & -mask.value).bit_length() - 1
    mix = Swizzle(count, lowest - max(shift, 0), shift)
    is_valid = mix.base >= 0 and count <= abs(shift) <= MAX_SWIZZLED_BITS - count - mix.base
    return mix if is_valid and mix(offset.args[0]) is offset else None


def _only_mode(
    offset: Callable[[_Coord], int], axis: int, rank: int, divisors: list[int]
) -> list[tuple[int, int]]:
    """The shortest mode that can fit an axis: each part ends at the first divisor that is out of step."""

    def distance(index: int) -> int:
        return offset((0,) * axis + (index,) + (0,) * (rank - axis - 1)) - start

    start, extent = offset((0,) * rank), divisors[-1]
    mode, done = [], 1
    while done < extent:
        stride = distance(done)
        ends = (end for end in divisors if end > done and end % done == 0)
        end = next(end for end in ends if end == extent or distance(end) != end // done * stride)
        mode.append((end // done, stride))
        done = end
    return mode or [(1, 0)]


def _divisors(extent: int) -> list[int]:
    if extent > MAX_NESTED_EXTENT:
        raise LimitError(f"an extent of {extent:,} is past the limit of 2**40 for finding a nested CuTe mode")
    found, rest, factor = {1}, extent, 2
    while rest > 1:
        if factor * factor > rest:
            factor = rest
        if rest % factor:
            factor += 1
        else:
            found |= {divisor * factor for divisor in found}
            rest //= factor
    return sorted(found)


def _text(mix: Swizzle, start: object, modes: Sequence[Sequence[tuple[object, object]]]) -> str:
    def side(which: int) -> str:
        parts = [",".join(str(part[which]) for part in mode) for mode in modes]
        if len(modes) == 1 and len(modes[0]) == 1:
            return parts[0]
        nested = (part if len(mode) == 1 else f"({part})" for part, mode in zip(parts, modes, strict=True))
        return f"({','.join(nested)})"

    plain = f"{side(0)}:{side(1)}"
    return f"{mix} o {start or '_0'} o {plain}" if mix.width or start else plain
