"""Whether a value is ever negative, for prices. Nothing that is proved rests on this.

Intervals overstate: they miss that `i - j` is never negative for `j < i + 1`. So where they allow a negative
value, a point must show one. A value that is never negative is then never taken for one that is.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import LimitError
from .interval_rules import INF, Interval, clamp
from .nodes import Const, Expr, Table, Var
from .operators import DIVISIONS, LOOKUP, MEANING, OPERATORS, SHIFTS, is_defined
from .walk import operands_and_bounds, postorder, table_of

_DEEPEST_SAMPLED = 64
_LARGEST_SAMPLED = 512
_CORNER_BITS = 4
_INNER_POINTS = 12
_FAR = 1 << 20
_GOLDEN = (math.sqrt(5) - 1) / 2


def interval_of(root: Expr) -> Interval:
    """What `intervals` gives for the root. Each node keeps its own, since prices ask again and again."""
    stack = [root]
    while (found := getattr(root, "_interval", None)) is None:
        expr = stack[-1]
        ranges: list[Any] = [getattr(part, "_interval", None) for part in operands_and_bounds(expr)]
        if None in ranges:
            stack += [part for part in operands_and_bounds(expr) if not hasattr(part, "_interval")]
            continue
        if expr.op == LOOKUP:
            low, high = ranges[0]
        elif expr.args:
            low, high = OPERATORS[expr.op].interval(*ranges)
        elif isinstance(expr, (Var, Table)):
            low = -INF if expr.low is None else ranges[0][0]
            high = INF if expr.high is None else ranges[-1][1] - 1
        else:
            assert isinstance(expr, Const)
            low = high = expr.value
        object.__setattr__(stack.pop(), "_interval", clamp(low, high))
    return found  # type: ignore[no-any-return]


def is_ever_negative(expr: Expr, facts: Sequence[Expr] = ()) -> bool:
    """Whether a point is found, within the variables' ranges and the facts, where the value is negative."""
    low, high = interval_of(expr)
    if low >= 0 or high < 0:
        return low < 0
    if expr.depth > _DEEPEST_SAMPLED:
        return False
    if facts:
        return _find_negative(expr, facts)
    if (found := getattr(expr, "_is_ever_negative", None)) is None:
        object.__setattr__(expr, "_is_ever_negative", found := _find_negative(expr, ()))
    return found


def _find_negative(root: Expr, facts: Sequence[Expr]) -> bool:
    order = postorder([root, *facts], operands_and_bounds)
    if len(order) > _LARGEST_SAMPLED:
        return False
    count = sum([type(expr) is Var for expr in order])
    corners = 1 << min(count, _CORNER_BITS)
    size = corners + _INNER_POINTS
    # A column has the node's value at each point, or None where it has no value.
    columns: dict[Expr | None, list[Any]] = {None: [INF] * size}
    place = 0
    for expr in order:
        if isinstance(expr, Const):
            columns[expr] = [expr.value] * size
        elif isinstance(expr, Var):
            shares = [point >> place % _CORNER_BITS & 1 for point in range(corners)]
            inner = [
                point * (point + place) * (place + 1) * _GOLDEN % 1 for point in range(1, _INNER_POINTS + 1)
            ]
            ends = zip(columns[expr.low], columns[expr.high], shares + inner, strict=True)
            columns[expr] = [_pick(low, high, expr.multiple_of, share) for low, high, share in ends]
            place += 1
        elif isinstance(expr, Table):
            columns[expr] = [expr] * size
        elif expr.op == LOOKUP:
            table, index = table_of(expr), columns[expr.args[1]]
            rows = zip(index, *[columns[end] for end in (table.length, table.low, table.high)], strict=True)
            columns[expr] = [_pick_entry(table, point, *row) for point, row in enumerate(rows)]
        else:
            columns[expr] = _apply(expr.op, [columns[arg] for arg in expr.args])
    needed = [[value is not None for value in columns[var]] for var in order if type(var) is Var]
    points = zip(columns[root], *needed, *[columns[fact] for fact in facts], strict=True)
    return any(value is not None and value < 0 and all(holds) for value, *holds in points)


def _pick(low: Any, high: Any, step: int, share: float) -> int | None:
    """The multiple of `step` that is this share of the way through a range. INF stands for an open end."""
    if low is None or high is None:
        return None
    if low is INF:
        low = min(high, 0) - _FAR
    if high is INF:
        high = max(low, 0) + _FAR
    first, last = -(-low // step), (high - 1) // step
    return None if first > last else int(first + (last - first) * int(share * _FAR) // _FAR) * step


def _pick_entry(table: Table, point: int, index: Any, length: Any, low: Any, high: Any) -> int | None:
    """At each point an unknown table counts up through its values, from their start or from further on."""
    if index is None or length is None or not 0 <= index < length:
        return None
    if table.entries is not None:
        return int(table.entries[index])
    first, last = _pick(low, high, 1, 0), _pick(low, high, 1, 1)
    if first is None or last is None:
        return None
    count = last - first + 1
    return int(first + (index + count * (point % 3) // 3) % count)


def _apply(op: str, columns: Sequence[list[Any]]) -> list[Any]:
    meaning: Callable[..., Any] = MEANING[op]
    is_partial = op in DIVISIONS or op in SHIFTS

    def apply(*operands: Any) -> Any:
        if None not in operands and (not is_partial or is_defined(op, operands[-1])):
            with contextlib.suppress(LimitError):
                return meaning(*operands)
        return None

    if not any([None in column for column in columns]):
        with contextlib.suppress(ArithmeticError, ValueError, LimitError):
            return list(map(meaning, *columns))
    return list(map(apply, *columns))
