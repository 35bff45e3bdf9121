"""Index arithmetic repeats itself, so one period of a variable can stand for its whole range.

An expression has the drift (period, gain) in x if adding `period` to x, inside the box, adds `gain` to its
value and does not change whether it is defined.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..expr.intervals import Interval
from ..expr.nodes import Const, Expr, Var
from ..expr.operators import COMPARISONS
from ..expr.walk import postorder
from .boxes import Box, align

_LARGEST = 2**128
_LONGEST_SHIFT = 128
_RING = frozenset({"+", "-", "*", "neg", "~"})


class _Drift(NamedTuple):
    period: int
    gain: int


_STILL = _Drift(1, 0)


def cut_to_period(
    var: Var, box: Box, checks: Sequence[Expr], order: Sequence[Expr], ranges: Mapping[Expr, Interval]
) -> Interval:
    """A part of the variable's range that has a point passing the checks if the whole range has one.

    `order` is the checks' postorder. If stepping down by a period never spoils a point that passes, the
    lowest such point is in the first period. Likewise upward.
    """
    low, high = box[var]
    drifts = _drifts(var, order, ranges)
    period, may_fall, may_rise = var.multiple_of, True, True
    for check in checks:
        is_inequality = check.op in ("<", "<=", ">", ">=")
        parts = _together([drifts.get(part, _STILL) for part in (check.args if is_inequality else [check])])
        if parts is None or (parts[1][0] and not is_inequality):
            return low, high
        period = math.lcm(period, parts[0])
        if is_inequality:
            slack = (parts[1][0] - parts[1][1]) * (1 if check.op[0] == ">" else -1)
            may_fall, may_rise = may_fall and slack <= 0, may_rise and slack >= 0
    if period > _LARGEST:
        return low, high
    reach = period - var.multiple_of
    if may_fall and may_rise:  # Any period will do, and one near 0 gives the plainest witness.
        start = max(low, min(0, high - reach))
        return start, min(high, start + reach)
    if may_fall and low > -math.inf:
        return low, min(high, low + reach)
    if may_rise and high < math.inf:
        return max(low, high - reach), high
    if may_rise:  # Past the other variables, an unbounded size often no longer limits them.
        ends = [abs(end) for other in box if other is not var for end in box[other] if not math.isinf(end)]
        return align(var, max(low, max(ends, default=0) + 1), high)
    return low, high


def _drifts(var: Var, order: Sequence[Expr], ranges: Mapping[Expr, Interval]) -> dict[Expr, _Drift | None]:
    """The drift of each expression that reads the variable, or None where none is known."""
    drifts: dict[Expr, _Drift | None] = {var: _Drift(var.multiple_of, var.multiple_of)}
    for expr in order:
        if any([arg in drifts for arg in expr.args]):
            parts = _together([drifts.get(arg, _STILL) for arg in expr.args])
            drift = None if parts is None else _apply(expr, *parts, ranges)
            drift = drift or _repeat_modulo(expr, drifts)
            drifts[expr] = drift if drift and max(drift.period, abs(drift.gain)) <= _LARGEST else None
    return drifts


def _repeat_modulo(expr: Expr, drifts: Mapping[Expr, _Drift | None]) -> _Drift | None:
    """Sums and products keep congruences, so a polynomial's remainder repeats once those of its parts do."""
    if expr.op not in ("%", "&") or not isinstance(last := expr.args[1], Const) or last.value <= 0:
        return None
    modulus = last.value if expr.op == "%" else 1 << last.value.bit_length()

    def is_polynomial(part: Expr) -> bool:
        return part.op in _RING and drifts.get(part, _STILL) is None

    period = 1
    for part in postorder(expr.args[:1], lambda part: part.args if is_polynomial(part) else ()):
        if not is_polynomial(part):
            if (drift := drifts.get(part, _STILL)) is None:
                return None
            period = math.lcm(period, _in_multiples(*drift, modulus).period)
    return _Drift(period, 0)


def _together(drifts: Sequence[_Drift | None]) -> tuple[int, list[int]] | None:
    """A common period, and the gain of each over it."""
    known = [drift for drift in drifts if drift is not None]
    if len(known) < len(drifts):
        return None
    period = math.lcm(*[drift.period for drift in known])
    return period, [drift.gain * (period // drift.period) for drift in known]


def _apply(expr: Expr, period: int, gains: Sequence[int], ranges: Mapping[Expr, Interval]) -> _Drift | None:
    op, first, last = expr.op, expr.args[0], expr.args[-1]
    a, b = gains[0], gains[-1]
    literal = last.value if isinstance(last, Const) else None
    if not any(gains):
        return _Drift(period, 0)
    match op:
        case "+" | "-":
            return _Drift(period, a + b if op == "+" else a - b)
        case "neg" | "~":
            return _Drift(period, -a)
        case "*" if literal is not None:
            return _Drift(period, a * literal)
        case "*" if isinstance(first, Const):
            return _Drift(period, b * first.value)
        case "//" | "cdiv" | "%" if literal:
            period, gain = _in_multiples(period, a, literal)
            return _Drift(period, 0 if op == "%" else gain // literal)
        case "<<" if literal is not None and 0 <= literal <= _LONGEST_SHIFT:
            return _Drift(period, a << literal)
        case ">>" if literal is not None and 0 <= literal <= _LONGEST_SHIFT:
            period, gain = _in_multiples(period, a, 1 << literal)
            return _Drift(period, gain >> literal)
        case "&" | "|" | "^" if not (a and b):
            return _bitwise(op, period, a or b, ranges[last if a else first])
        case "min" | "max" if a == b:
            return _Drift(period, a)
        case "where" if a == 0 and gains[1] == b:
            return _Drift(period, b)
    return _Drift(period, 0) if op in COMPARISONS and a == b else None


def _in_multiples(period: int, gain: int, unit: int) -> _Drift:
    """The shortest drift whose gain is a multiple of the unit."""
    times = abs(unit) // math.gcd(gain, unit)
    return _Drift(period * times, gain * times)


def _bitwise(op: str, period: int, gain: int, mask: Interval) -> _Drift | None:
    """A gain above the bits of the operand that stands still meets only that operand's sign."""
    low, high = mask
    if low < 0 <= high or math.isinf(high - low):
        return None
    period, gain = _in_multiples(period, gain, 1 << int(max(high, -low - 1)).bit_length())
    factors = {"&": 0, "|": 1, "^": 1} if low >= 0 else {"&": 1, "|": 0, "^": -1}
    return _Drift(period, gain * factors[op])
