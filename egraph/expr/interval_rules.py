"""The range of one operator's value, wherever it is defined, from the ranges of its operands."""

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

Interval: TypeAlias = tuple[float, float]
"""Inclusive ends. Each is an exact int, or an infinite float for no bound."""

INF = math.inf
EVERYTHING: Interval = (-INF, INF)

LARGEST = 2**256
"""No finite bound or coefficient is larger, so that mixing them with infinite floats cannot overflow."""
_SMALLEST = -LARGEST


def clamp(low: float, high: float) -> Interval:
    """Huge ends are given up, since Python cannot multiply a huge int by an infinite float."""
    if _SMALLEST < low <= high < LARGEST:
        return low, high
    return (min(low, LARGEST) if low > -LARGEST else -INF), (max(high, -LARGEST) if high < LARGEST else INF)


def times(a: Interval, b: Interval) -> Interval:
    if a[0] >= 0 and b[0] >= 0 and a[1] and b[1]:
        return clamp(a[0] * b[0], a[1] * b[1])
    corners = [x * y if x and y else 0 for x in a for y in b]
    return clamp(min(corners), max(corners))


def rising(meaning: Callable[[float, float], float], a: Interval, b: Interval) -> Interval:
    return meaning(a[0], b[0]), meaning(a[1], b[1])


def flag(*_: Interval) -> Interval:
    return 0, 1


def choice(*operands: Interval) -> Interval:
    """The value is one of the last two operands."""
    a, b = operands[-2:]
    return min(a[0], b[0]), max(a[1], b[1])


def quotient(divide: Callable[..., int], a: Interval, b: Interval) -> Interval:
    if b[0] < 0 or b[1] < 1:
        reach = max(-a[0], a[1])
        return -reach, reach
    # An infinite divisor acts like any that exceeds the dividend.
    divisors = (max(b[0], 1), min(b[1], 2 * LARGEST))
    corners = [x if math.isinf(x) else divide(x, d) for x in a for d in divisors]
    return min(corners), max(corners)


def modulo(a: Interval, b: Interval) -> Interval:
    return min(b[0] + 1, 0), min(max(b[1] - 1, 0), a[1] if a[0] >= 0 else INF)


def remainder(a: Interval, b: Interval) -> Interval:
    """It has the dividend's sign."""
    reach = max(-b[0], b[1], 1) - 1
    return max(min(a[0], 0), -reach), min(max(a[1], 0), reach)


def shift_left(a: Interval, b: Interval) -> Interval:
    return times(a, (1, 2 ** int(max(b[1], 0)) if b[1] < 256 else INF))


def shift_right(a: Interval, b: Interval) -> Interval:
    return quotient(operator.floordiv, a, (2 ** int(min(max(b[0], 0), 256)), INF))


def mask(a: Interval, b: Interval) -> Interval:
    return (0, min(high for low, high in (a, b) if low >= 0)) if max(a[0], b[0]) >= 0 else bitwise(a, b)


def bitwise(a: Interval, b: Interval) -> Interval:
    reach = max(a[1], b[1], -a[0] - 1, -b[0] - 1)
    top = INF if math.isinf(reach) else 1 << int(reach).bit_length()
    return (0 if min(a[0], b[0]) >= 0 else -top), top - 1
