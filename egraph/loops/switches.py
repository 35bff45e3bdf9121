"""Switches: operators that are affine in a loop variable on each of a few stretches of its range.

A comparison, a `min` and a `max` switch where a sum changes sign, and a quotient and a remainder where it
passes a multiple of the divisor. This module proposes the stretches, and proves nothing.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..errors import LimitError, UndefinedError
from ..expr.extents import Extent, linear_parts, normalize, weighted_sum
from ..expr.functions import maximum
from ..expr.nodes import Const, Expr, Table, Var, as_expr, const, node
from ..expr.operators import COMPARISONS, DIVISIONS, FLOORED, MEANING
from ..expr.signs import interval_of
from ..expr.walk import declarations, evaluate, postorder
from .nest import LoopNest, parts_of_nest

SWITCHES = COMPARISONS | DIVISIONS | {"min", "max", ">>", "&"}

_MOST_WRAPS = 3
_TYPICAL_SIZE = 120


class Stretch(NamedTuple):
    """The switch is `value` for `start <= loop < stop`, if the claims hold there. None is no bound."""

    start: Expr | None
    stop: Expr | None
    claims: tuple[Expr, ...]
    value: Expr


class Ramp(NamedTuple):
    """A sum that is `base + step * loop`, plus from 0 to `spread` by the short loops inside that one."""

    base: Extent
    step: Extent
    spread: Extent
    is_rising: bool

    def find_cut(self, threshold: Extent | None, *, is_lower: bool) -> Expr | None:
        """Where the loop starts or stops to keep the sum at least (`is_lower`), or below, a threshold."""
        if threshold is None:
            return None
        gap = threshold - self.base - (0 if is_lower else self.spread)
        step = normalize(self.step if self.is_rising else -self.step)
        ahead = normalize((gap - 1 if self.is_rising else -gap) + step)
        return as_expr(ahead if step == 1 else ahead // step)

    def between(self, total: Expr, low: Extent | None, high: Extent | None, value: Extent) -> Stretch:
        """The stretch on which `low <= total < high`."""
        ends = self.find_cut(low, is_lower=True), self.find_cut(high, is_lower=False)
        claims = [node(op, total, as_expr(end)) for op, end in ((">=", low), ("<", high)) if end is not None]
        return Stretch(*(ends if self.is_rising else ends[::-1]), tuple(claims), as_expr(value))


class TypicalPoint:
    """Large sizes, and the middle of every loop. It only guides the choice of cuts."""

    def __init__(self, nest: LoopNest) -> None:
        self.point: dict[str, Any] = {}
        for place, named in enumerate(declarations(parts_of_nest(nest))):
            low, high = self.evaluate(named.low), self.evaluate(named.high)
            value = (low or 0) + _TYPICAL_SIZE + place
            if high is not None:
                is_size = isinstance(named, Var) and named not in nest.loops
                value = min(value, high - 1) if is_size or low is None else (low + high) // 2
            if isinstance(named, Table):
                self.point[named.name] = defaultdict(value.__int__)
            else:
                self.point[named.name] = value // named.multiple_of * named.multiple_of

    def evaluate(self, value: Extent | None) -> int | None:
        if not isinstance(value, Expr):
            return value
        with contextlib.suppress(UndefinedError, LimitError):
            return evaluate(value, self.point)
        return None

    def count(self, start: Expr | None, stop: Expr | None) -> int:
        """The length of a range."""
        first, last = self.evaluate(start), self.evaluate(stop)
        return 0 if first is None or last is None else max(last - first, 0)


def propose_stretches(
    switch: Expr,
    loops: Sequence[Var],
    ends: tuple[Expr, Expr],
    typical: TypicalPoint,
    tidy: Callable[[Expr], Expr],
) -> list[Stretch]:
    """The stretches of the first of `loops` between `ends`, in order, or none.

    The other loops are the short ones inside it that the switch reads. Only they leave gaps.
    `tidy` takes an expression of the outer loops, and gives it back, or a constant that equals it.
    """
    (loop, *inside), (a, b) = loops, switch.args
    if switch.op in COMPARISONS or switch.op in ("min", "max"):
        if (ramp := _read_ramp(gap := a - b, loop, inside)) is None:
            return []
        stretches = [ramp.between(gap, *each) for each in _list_signs(switch)]
        return stretches if ramp.is_rising else stretches[::-1]
    if (division := _read_division(switch)) is None:
        return []
    x, divisor, is_quotient = division
    if (ramp := _read_ramp(x, loop, inside)) is None or set(loops).intersection(postorder([divisor])):
        return []
    step, spread, period = (typical.evaluate(each) or 0 for each in (ramp.step, ramp.spread, divisor))
    span = abs(step) * (typical.count(*ends) - 1) + spread
    if span > _MOST_WRAPS * period or period <= 2 * abs(step) + spread:
        return []
    start = as_expr(normalize(ramp.base + ramp.step * ends[0] + (0 if ramp.is_rising else ramp.spread)))
    first = tidy(start // divisor)
    # With a remainder, the rules see that what is left of the start is less than the divisor.
    passed = first * divisor if isinstance(first, Const) else start - start % divisor
    stretches, wraps = [], max(-(-span // period), 1)
    for wrap in range(wraps + 1):
        turn = wrap if ramp.is_rising else -wrap
        low = normalize(passed + turn * divisor)
        value = normalize(first + turn if is_quotient else x - low)
        stretches.append(ramp.between(x, low, normalize(low + divisor), value))
    if not inside:
        stretches[0] = stretches[0]._replace(start=None)
        stretches[-1] = stretches[-1]._replace(stop=None)
    return stretches


def _list_signs(switch: Expr) -> list[tuple[int | None, int | None, Extent]]:
    """Half-open ranges of the operands' difference, each with the value there."""
    if switch.op in ("min", "max"):
        below, above = switch.args if switch.op == "min" else switch.args[::-1]
        return [(None, 0, below), (0, None, above)]
    less, equal, more = (int(MEANING[switch.op](sign, 0)) for sign in (-1, 0, 1))
    if less == more:
        return [(None, 0, less), (0, 1, equal), (1, None, more)]
    edge = int(equal == less)
    return [(None, edge, less), (edge, None, more)]


def _read_division(switch: Expr) -> tuple[Expr, Expr, bool] | None:
    """(x, d, is_quotient) with d > 0, if the switch is `x // d` or `x % d` wherever it is defined."""
    op, (x, d) = switch.op, switch.args
    if op in (">>", "&"):
        if not isinstance(d, Const) or (d.value & d.value + 1 if op == "&" else not 0 <= d.value < 64):
            return None
        op, d = ("%", const(d.value + 1)) if op == "&" else ("//", const(1 << d.value))
    if interval_of(d)[0] < 0 or interval_of(d)[1] < 1 or (op in FLOORED and interval_of(x)[0] < 0):
        return None
    if interval_of(d)[0] == 0:  # A cut is computed even where the loop is empty, and divides by nothing.
        d = maximum(d, 1)
    return x + d - 1 if op == "cdiv" else x, d, op not in ("%", "trem")


def _read_ramp(total: Expr, loop: Var, inside: Sequence[Var]) -> Ramp | None:
    if (parts := linear_parts(total, [loop, *inside])) is None:
        return None
    base, (step, *weights) = parts
    low, high = interval_of(as_expr(step))
    if low <= 0 <= high:
        return None
    least, spread = [], []
    for var, weight in zip(inside, weights, strict=True):
        first, last = map(int, interval_of(var))
        if interval_of(as_expr(weight))[1] <= 0:
            first, last = last, first
        least.append((weight, first))
        spread.append((weight, last - first))
    return Ramp(weighted_sum(least, base), step, weighted_sum(spread), low > 0)
