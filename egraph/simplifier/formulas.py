"""Finding the formula behind a known table: nested strides, XORs of bits, or strides around XORs.

The digits of the index that only add a stride are peeled off first. What is left is a smaller table, the
*core*, which other recognizers try. They only guess: a formula is used once it has given every entry.
"""

import math
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..expr.cost import DEFAULT_COST
from ..expr.extents import plain, weighted_sum
from ..expr.gf2 import BitMatrix
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Table, Var, as_expr, const, fold, node, variable
from ..expr.operators import LOOKUP
from ..expr.walk import postorder, substitute, table_of
from ..prover.arrays import INT64, evaluate_arrays
from ..prover.magnitudes import find_magnitudes
from .outcome import TABLE_FORMULA, RewriteStep

_Values: TypeAlias = Any
"""One row of int64."""

_LARGEST_ENTRY = 1 << 60
_BLOCK = 1 << 15
_found: "weakref.WeakKeyDictionary[Table, Expr | None]" = weakref.WeakKeyDictionary()


def index_of(table: Table) -> Var:
    return variable("index'", const(0), table.length)


def find_formula(table: Table) -> Expr | None:
    """An expression in `index_of(table)` that gives each known entry, and is defined at every integer.

    >>> import restride as rs
    >>> find_formula(rs.table("order", [0, 2, 4, 6, 1, 3, 5, 7]))
    index' % 4 * 2 + index' // 4
    """
    if table.entries is None or max(map(abs, intervals([table])[table])) >= _LARGEST_ENTRY:
        return None
    if table not in _found:
        values, index = np.array(table.entries, np.int64), index_of(table)
        formula = _recognize(values, index)
        _found[table] = formula if formula is not None and _gives(formula, index, values) else None
    return _found[table]


def replace_tables(root: Expr) -> tuple[Expr, list[RewriteStep]]:
    """The root with a formula for each lookup that has one, and a step for each, innermost first.

    The two are equal wherever the root is defined. A formula also has a value outside its table.
    """
    new: dict[Expr, Expr] = {}
    steps = []
    for expr in postorder([root]):
        new[expr] = made = node(expr.op, *[new[arg] for arg in expr.args]) if expr.args else expr
        if made.op == LOOKUP and (formula := find_formula(table := table_of(made))) is not None:
            (new[expr],) = substitute([formula], {index_of(table): made.args[1]})
            steps.append(RewriteStep(made, new[expr], TABLE_FORMULA))
    return new[root], steps


def _gives(formula: Expr, index: Var, values: _Values) -> bool:
    known = find_magnitudes(intervals([formula]))
    if (largest := max(*known.values(), len(values))) >= INT64:
        return False
    kind = np.int32 if largest < 1 << 30 else np.int64
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        computed: dict[Expr, Any] = {index: np.arange(start, start + len(block), dtype=kind)}
        evaluate_arrays(known, computed, kind)
        if (computed[formula] != block).any():
            return False
    return True


def _recognize(values: _Values, index: Expr) -> Expr | None:
    """A swizzle is cheaper with its low bits in the core, and a ragged table may have digits by chance."""
    count = len(values)
    first = _find_run(values[:, None]) if count > 1 else None
    found = []
    for lowest in dict.fromkeys((1, first[0] + 1 if first else 1, count)):
        terms, core, core_index = _peel_digits(values, index, lowest)
        if (rest := _recognize_core(core, core_index)) is not None:
            found.append(as_expr(weighted_sum(terms, plain(rest))))
        if len(core) in (1, count):
            break
    return min(found, key=DEFAULT_COST.__call__, default=None)


def _recognize_core(values: _Values, index: Expr) -> Expr | None:
    if len(values) == 1:
        return const(int(values[0]))
    for recognizer in (_as_ragged_strides, _as_rolled_fields, _as_xors, _as_strided_xors, _as_two_parts):
        if (formula := recognizer(values, index)) is not None:
            return formula
    return None


def _add(terms: Sequence[tuple[Expr, int]], start: int = 0) -> Expr:
    return as_expr(weighted_sum(terms, start))


def _digit(index: Expr, place: int, radix: int, count: int) -> Expr:
    """Of an index below `count`."""
    high = index // place if place > 1 else index
    return high % radix if place * radix < count else high


def _divisors(count: int) -> list[int]:
    low = [divisor for divisor in range(1, math.isqrt(count) + 1) if count % divisor == 0]
    return sorted({*low, *(count // divisor for divisor in low)})


def _peel_digits(values: _Values, index: Expr, lowest: int) -> tuple[list[tuple[Expr, int]], _Values, Expr]:
    """The terms of the digits that add the same wherever the others stand, the core, and its index.

    No digit is taken from a place below `lowest`.
    """
    count, terms = len(values), list[tuple[Expr, int]]()
    kept: list[tuple[Expr, int]] = []
    done = below = 1  # The place after the last peeled digit, and how much of the core lies under that.
    for place in _divisors(count)[:-1]:
        if place % done or place < lowest:
            continue
        rows = values.reshape(-1, below * place // done)
        if (found := _find_run(rows) or _find_roll(rows)) is None:
            continue
        radix, stride, shift = found
        if place > done:
            kept.append((_digit(index, done, place // done, count), below))
        digit = _digit(index, place, radix, count)
        digit = (digit + shift) % radix if shift else digit
        terms.append((digit, stride))
        values = rows[-shift % radix :: radix].ravel()
        done, below = place * radix, rows.shape[1]
    if done < count:
        kept.append((_digit(index, done, count // done, count), below))
    return terms, values, _add(kept)


def _find_run(rows: _Values) -> tuple[int, int, int] | None:
    """The longest digit of the row number that is linear: its radix, its stride, and no shift."""
    radix, stride = len(rows), int(rows[1, 0] - rows[0, 0])
    for part in (rows[:64, :8], rows):  # Most places fail in the corner.
        (breaks,) = (part[1:] - part[:-1] != stride).any(axis=1).nonzero()
        if (radix := int(np.gcd.reduce(breaks + 1, initial=radix))) == 1:
            return None
    # Two steps of a roll look like a run of their own.
    roll = _find_roll(rows)
    return roll if roll is not None and roll[0] > radix else (radix, stride, 0)


def _find_roll(rows: _Values) -> tuple[int, int, int] | None:
    """A digit that adds `(digit + shift) % radix * stride`: its radix, stride and shift."""
    steps = np.diff(rows[:, 0])
    (others,) = (steps != steps[0]).nonzero()
    if not len(others):
        return None
    for wrap, usual in ((int(others[0]), 0), (0, 1)):
        stride, jump = int(steps[usual]), int(steps[wrap])
        radix = 1 - jump // stride if stride and jump % stride == 0 else 0
        if radix > max(2, wrap + 1) and len(rows) % radix == 0:
            shift = radix - 1 - wrap
            added = (np.arange(radix) + shift) % radix * stride
            rest = rows.reshape(-1, radix, rows.shape[1]) - added[:, None]
            if (rest == rest[:, :1]).all():
                return radix, stride, shift
    return None


def _as_ragged_strides(values: _Values, index: Expr) -> Expr | None:
    """Nested strides that stop part of the way through their last digit."""
    count, place, terms = len(values), 1, []
    while len(values) > 1:
        steps = np.diff(values)
        (breaks,) = (steps != steps[0]).nonzero()
        radix = int(np.gcd.reduce(breaks + 1)) if len(breaks) else len(values)
        # One entry after a run is no evidence of a stride: any would fit.
        if radix == 1 or (place == 1 and len(values) == radix + 1):
            return None
        terms.append((_digit(index, place, radix, count), int(steps[0])))
        values, place = values[::radix], place * radix
    return _add(terms, int(values[0]))


def _as_rolled_fields(values: _Values, index: Expr) -> Expr | None:
    """Each digit of the entries is a rolled axis that the index walks by strides, as in shifted windows."""
    start = int(values.min())
    unit = int(np.gcd.reduce(values - start))
    rest, terms = (values - start) // unit, []
    if (count := int(rest.max()) + 1) > len(values):  # A roll shows only if its whole axis is read.
        return None
    while count > 1:
        heads = [rest[:length] for length in (64, 1 << 13, 1 << 17) if length < len(rest)]  # Most fail early.
        for extent in _divisors(count)[:0:-1]:
            is_likely = all(_find_wrapping_digits(head % extent, extent) is not None for head in heads)
            if is_likely and (field := _as_rolled_axis(rest % extent, extent, index)) is not None:
                break
        else:
            return None
        terms.append((field, unit))
        rest, count, unit = rest // extent, count // extent, unit * extent
    return _add(terms[::-1], start) if any(field.op == "%" for field, _ in terms) else None


def _as_rolled_axis(values: _Values, extent: int, index: Expr) -> Expr | None:
    """Strides that wrap around the extent at most once."""
    if (digits := _find_wrapping_digits(values, extent)) is None:
        return None
    reaches = [stride * (radix - 1) for _, radix, stride in digits]
    if sum(map(abs, reaches)) >= extent:
        return None
    back = -sum(reach for reach in reaches if reach < 0)
    least = (int(values[0]) - back) % extent
    terms = [(_digit(index, place, radix, len(values)), stride) for place, radix, stride in digits if stride]
    total = _add(terms[::-1], least + back)
    return total % extent if least + sum(map(abs, reaches)) >= extent else total


def _find_wrapping_digits(values: _Values, extent: int) -> list[tuple[int, int, int]] | None:
    """The place, radix and stride of each digit of the index, if they give the values modulo the extent."""
    digits, place = [], 1
    while len(values) > 1:
        steps = np.diff(values) % extent
        (breaks,) = (steps != steps[0]).nonzero()
        radix, stride = int(np.gcd.reduce(breaks + 1)) if len(breaks) else len(values), int(steps[0])
        if radix == 1:
            return None
        if stride and radix % (period := extent // math.gcd(stride, extent)) == 0:
            radix = period
        digits.append((place, radix, stride - extent if 2 * stride > extent else stride))
        values, place = values[::radix], place * radix
    return digits


def _as_xors(values: _Values, index: Expr) -> Expr | None:
    """Each bit of the index XORs in a constant."""
    width = (len(values) - 1).bit_length()
    if len(values) < 4 or len(values) == (1 << width - 1) + 1:  # The last column would fit any entry.
        return None
    for start in dict.fromkeys((min(int(values.min()), 0), int(values.min()))):
        rest = values - start
        columns = [int(rest[1 << bit] ^ rest[0]) for bit in range(width)]
        image = rest[:1]
        for column in columns:
            image = np.concatenate([image, image ^ column])
        if (image[: len(rest)] == rest).all():
            return _add([(_multiply_bits(index, columns, int(rest[0])), 1)], start)
    return None


def _as_strided_xors(values: _Values, index: Expr) -> Expr | None:
    """A stride for each of a few XORs of the index's bits, as when a swizzled tile lies in a wider matrix.

    Those strides are the coefficients of the Walsh-Hadamard transform.
    """
    count, width = len(values), len(values).bit_length() - 1
    if count != 1 << width or int(abs(values).max()) * count >= INT64:
        return None
    spectrum = values
    for _ in range(width):
        even, odd = spectrum[::2], spectrum[1::2]
        spectrum = np.concatenate([even + odd, even - odd])
    masks = spectrum[1:].nonzero()[0] + 1
    if len(masks) > _LARGEST_ENTRY.bit_length() or (spectrum[masks] % (count // 2)).any():
        return None
    # Strides that differ by a power of two are the bits of one field, and so are computed together.
    start, fields = int(values[0]), list[tuple[int, dict[int, tuple[int, bool]]]]()
    for mask in map(int, masks):
        stride = -int(spectrum[mask]) // (count // 2)
        start += min(stride, 0)  # A bit times -s is its complement times s, less s.
        bit = stride & -stride
        scale = abs(stride) // bit
        if (field := next((bits for s, bits in fields if s == scale and bit not in bits), None)) is None:
            fields.append((scale, field := {}))
        field[bit] = mask, stride < 0
    if len(masks) > width and len(fields) > 1:  # Enough strides would fit any table.
        return None
    terms = []
    for scale, field in fields:
        columns = [sum(bit for bit, (mask, _) in field.items() if mask >> k & 1) for k in range(width)]
        flipped = sum(bit for bit, (_, is_negative) in field.items() if is_negative)
        terms.append((_multiply_bits(index, columns, flipped), scale))
    return _add(terms, start)


def _as_two_parts(values: _Values, index: Expr) -> Expr | None:
    """A function of the high digits plus one of the low digits, as for two ragged axes."""
    for place in _divisors(len(values))[1:-1]:
        rows = values.reshape(-1, place)
        if all((part - part[:, :1] == part[0] - part[0, 0]).all() for part in (rows[:8, :64], rows)):
            low = _recognize(rows[0] - rows[0, 0], index % place)
            high = None if low is None else _recognize(rows[:, 0], index // place)
            return None if low is None or high is None else high + low
    return None


def _multiply_bits(index: Expr, columns: Sequence[int], start: int) -> Expr:
    """The XOR of `start` and of the column of each bit that is set, in the cheaper of two spellings."""
    count = 1 << len(columns)
    by_column = [_digit(index, 1 << k, 2, count) * column for k, column in enumerate(columns) if column]
    ending = [start] if start or not by_column else []
    by_distance = BitMatrix(tuple(columns), start).write(index)
    return min(by_distance, fold("^", [*by_column, *ending]), key=DEFAULT_COST.__call__)
