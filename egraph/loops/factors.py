"""Choosing the factors that loops are split by.

A split is right whatever its factor, so a poor choice here leaves a division, and cannot change a visit.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..expr.extents import (
    Extent,
    common_factor,
    exact_quotient,
    is_literal,
    linear_parts,
    normalize,
    plain,
)
from ..expr.functions import maximum
from ..expr.intervals import intervals
from ..expr.nodes import Const, Expr, Var, as_expr
from ..expr.walk import find_containing, postorder
from .nest import LoopNest, range_of
from .reducing import Sizes, extent_of

UNROLLED = 16
"""The longest loop that a C compiler unrolls whole, which folds the divisions of its variable."""
_HOT = 32
"""A division is cheap enough if at least so many visits share its result."""
_MOST_DIVISIONS = 64
"""A round looks only at so many, the innermost first."""
_LEAST_RAGGED = 8
"""The least factor that pays for bounds that are computed anew in each outer iteration."""


class Split(NamedTuple):
    """`loop - loop.low + shift` becomes `outer * factor + inner`."""

    loop: Var
    factor: Extent
    quotient: Extent | None
    """The extent over the factor. It is None if there is a head or a tail."""
    shift: Extent = 0


class _Division(NamedTuple):
    """A division `(weight * k + rest) // divisor`, seen from the loop whose iterations `k` counts."""

    loop: Var
    weight: Extent
    rest: Extent
    divisor: Extent
    is_written: bool
    """False for one that a comparison or a bit operator only suggests."""
    shared_by: float
    """How many visits in a row have one value of it."""


def choose_splits(nest: LoopNest, sizes: Sizes) -> list[Split]:
    """Exact splits, each of another loop, or else one with a head or a tail."""
    digits = list(_find_digits(nest))
    wanted: dict[Var, list[Split]] = defaultdict(list)
    for digit in digits:
        if split := _split_exactly(digit, sizes):
            wanted[digit.loop].append(split)
    if wanted:
        return [_choose_factor(splits) for splits in wanted.values()]
    return _take_first(digits, nest, lambda digit: _split_with_ends(digit, nest, sizes))


def choose_period(nest: LoopNest, sizes: Sizes) -> list[Split]:
    """At most one split that removes no division, but leaves it to a short loop. Merging would undo it."""
    return _take_first(_find_digits(nest), nest, lambda digit: _split_by_period(digit, sizes))


def _take_first(
    digits: Iterable[_Division], nest: LoopNest, plan: Callable[[_Division], Split | None]
) -> list[Split]:
    """The split for the innermost loop and the least divisor that has one."""
    written = [digit for digit in digits if digit.is_written]
    written.sort(key=lambda digit: (-nest.loops.index(digit.loop), _magnitude(digit.divisor)))
    return list(itertools.islice(filter(None, map(plan, written)), 1))


def _find_digits(nest: LoopNest) -> Iterator[_Division]:
    ends = [end for loop in nest.loops for end in range_of(loop)]
    order = postorder([*nest.indices.values(), *nest.valid.values(), *ends])
    depths = {loop: depth for depth, loop in enumerate(nest.loops)}
    varying = find_containing(order, depths.__contains__)
    counts = [_magnitude(extent_of(loop)) for loop in nest.loops]
    dividing = [expr for expr in order if expr in varying and _list_divisions(expr)]
    for expr in sorted(dividing, key=lambda expr: expr.depth)[:_MOST_DIVISIONS]:
        for dividend, divisor in _list_divisions(expr):
            loops = [part for part in postorder([dividend]) if isinstance(part, Var) and part in depths]
            shared_by = math.prod(counts[max([depths[loop] for loop in loops], default=0) + 1 :])
            for loop in loops:
                parts = linear_parts(dividend, [loop])
                if parts is None or not _is_outside(divisor, loop, nest):
                    continue
                weight, rest = parts[1][0], normalize(parts[0] + parts[1][0] * plain(loop.low))
                if _is_negative(weight):  # x // d steps where (-1 - x) // d does.
                    weight, rest = normalize(-weight), normalize(-1 - rest)
                if divisor is not None:
                    yield _Division(loop, weight, rest, divisor, expr.op in ("//", "%"), shared_by)
                elif is_literal(normalize(2 * rest + extent_of(loop)), 0):
                    # The rules write a quotient that is 0 or 1 as a comparison.
                    yield _Division(loop, weight, 0, normalize(-rest), False, shared_by)


def read_inequality(expr: Expr) -> Expr | None:
    """The x with which it is `x >= 0`, if it is an inequality."""
    if expr.op not in ("<", "<=", ">", ">="):
        return None
    low, high = expr.args if expr.op[0] == "<" else expr.args[::-1]
    return high - low - int(len(expr.op) == 1)


def _list_divisions(expr: Expr) -> list[tuple[Expr, Extent | None]]:
    """Dividends and divisors that the operator has or suggests. None stands for a test of `dividend >= 0`."""
    if expr.op in ("//", "%"):
        return [(expr.args[0], plain(expr.args[1]))]
    if (gap := read_inequality(expr)) is not None:
        return [(gap, None)]
    if expr.op in ("&", "|", "^"):
        for value, bits in (expr.args, expr.args[::-1]):
            if isinstance(bits, Const):
                edges = bits.value ^ bits.value << 1
                return [(value, 1 << k) for k in range(1, edges.bit_length()) if edges >> k & 1]
    return []


def _split_exactly(digit: _Division, sizes: Sizes) -> Split | None:
    """By the greatest factor of both the divisor and the extent, if the dividend's digits line up with it."""
    if not is_literal(digit.weight, 1):
        return None
    extent, divisor = extent_of(digit.loop), digit.divisor
    for factor in dict.fromkeys(_list_factors(divisor, extent, digit.rest)):
        is_aligned = not is_literal(factor, 1) and exact_quotient(digit.rest, factor) is not None
        if is_aligned and (split := _split_by(digit.loop, factor, sizes)):
            return split
    return None


def _list_factors(divisor: Extent, extent: Extent, rest: Extent) -> Iterator[Extent]:
    yield divisor
    shared = common_factor([divisor, extent, rest])
    if isinstance(divisor, Expr):  # As `n - 2` in `3 * n - 6`.
        primitive = exact_quotient(divisor, common_factor([divisor]))
        yield shared if primitive is None else normalize(shared * primitive)
    yield shared


def _split_by(loop: Var, factor: Extent, sizes: Sizes) -> Split | None:
    count = sizes.divide(extent_of(loop), factor)
    if count is None or is_literal(count, 1) or is_literal(count, 0):
        return None
    # Two negative factors would lose the visits of their product.
    if sizes.at_least(factor, 0) or (isinstance(factor, Expr) and sizes.at_least(count, 0)):
        return Split(loop, factor, count)
    return None


def _choose_factor(splits: Sequence[Split]) -> Split:
    """The one that divides most of the others, which then split the outer loop."""

    def rank(split: Split) -> tuple[int, float]:
        served = sum(exact_quotient(other.factor, split.factor) is not None for other in splits)
        return -served, _magnitude(split.factor)

    return min(splits, key=rank)


def _split_with_ends(digit: _Division, nest: LoopNest, sizes: Sizes) -> Split | None:
    """By the divisor, with a first and a last iteration that may be short."""
    loop, rest, divisor, extent = digit.loop, digit.rest, digit.divisor, extent_of(digit.loop)
    if not is_literal(digit.weight, 1) or not _is_outside(rest, loop, nest):
        return None
    if not sizes.at_least(divisor, 0) or not sizes.is_defined(divisor, rest):
        return None
    is_aligned = exact_quotient(rest, divisor) is not None
    if not sizes.at_least(divisor, 1):  # The bounds are computed even where nothing divides by it.
        divisor = plain(maximum(divisor, 1))
    if sizes.at_least(divisor, extent if is_aligned else extent - 1):
        return None  # At most one wrap-around, which is for ranges.
    if is_aligned:
        return Split(loop, divisor, None)
    if not _is_outside(rest, nest.loops[0], nest):  # The division only moves into the bounds.
        is_long = _magnitude(divisor) >= _LEAST_RAGGED and _magnitude(extent) >= 2 * _magnitude(divisor)
        if digit.shared_by >= _HOT or not is_long or _magnitude(extent) <= UNROLLED:
            return None
    return Split(loop, divisor, None, sizes.reduce(plain(rest % divisor)))


def _split_by_period(digit: _Division, sizes: Sizes) -> Split | None:
    """By the iterations after which the remainder repeats. A smaller division stays, in the inner loop."""
    period = exact_quotient(digit.divisor, common_factor([digit.divisor, digit.weight]))
    if digit.shared_by >= _HOT or period is None or is_literal(period, 1):
        return None
    is_wrap = exact_quotient(digit.divisor, digit.weight) is not None
    return _split_by(digit.loop, period, sizes) if is_wrap or _magnitude(period) <= UNROLLED else None


def _is_outside(value: Extent | None, loop: Var, nest: LoopNest) -> bool:
    """Whether the value is known before the loop starts."""
    inside = set(nest.loops[nest.loops.index(loop) :])
    return not isinstance(value, Expr) or inside.isdisjoint(postorder([value]))


def _is_negative(value: Extent) -> bool:
    return value < 0 if isinstance(value, int) else intervals([value])[value][1] < 0


def _magnitude(value: Extent) -> float:
    """The greatest value, as far as intervals show."""
    return value if isinstance(value, int) else intervals([as_expr(value)])[value][1]
