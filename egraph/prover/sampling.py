"""Points of a domain: seeded ones that favour edges and small sizes, corners, and values in a range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..errors import LimitError, UndefinedError
from ..expr.nodes import Const, Expr, Table, Var, node
from ..expr.operators import COMPARISONS
from ..expr.walk import conjuncts, evaluate, operands_and_bounds, postorder
from .entries import Entries, has_legal_entries, list_room, unknown_tables
from .problem import Point, clamp_value, evaluate_ends, holds

if TYPE_CHECKING:
    from random import Random

_REACHES = (2, 3, 5, 9, 17, 40, 300, 5000, 2**17, 2**33)
"""How far from an edge a sample may lie. One reach serves a whole point, so that many points are small."""
_TRIES_PER_VARIABLE = 6
_NODES_IN_ALL_ATTEMPTS = 50_000
"""Large facts get fewer attempts."""


def sample_points(
    variables: Sequence[Var], facts: Sequence[Expr], attempts: int, reading: Sequence[Expr] = ()
) -> Iterator[Point]:
    """Up to `attempts` points at which the facts hold, starting near the origin. Always the same ones.

    The unknown tables of the ranges, the facts and `reading` choose their entries as they are read.
    """
    if attempts < 1:
        return
    # Most domains hold the point nearest the origin, and are spared the preparations below.
    unknown = unknown_tables([*variables, *facts, *reading])
    facts = [*facts, *list_room(unknown)]
    origin = _assign(variables, unknown, {}, None)
    if origin is not None and holds(facts, origin):
        yield origin
    from random import Random

    rng, checks = Random(0), _checks(variables, facts)
    if unknown or holds(checks.get(None, ()), {}):
        affordable = 1 + _NODES_IN_ALL_ATTEMPTS // (1 + len(variables) + len(postorder(facts)))
        for attempt in range(min(attempts - 1, affordable)):
            if (point := _assign(variables, unknown, checks, rng, near_origin=attempt == 0)) is not None:
                yield point


def list_corners(names: Sequence[Var]) -> Iterator[Point]:
    """Corners of static ranges: all variables at their greatest, then each one alone at its least."""
    ends = {
        var.name: (var.low.value, var.high.value - 1)
        for var in names
        if isinstance(var.low, Const) and isinstance(var.high, Const)
    }
    if len(ends) == len(names):
        top = {name: high for name, (_, high) in ends.items()}
        yield top
        yield from (top | {name: low} for name, (low, _) in ends.items())


def _checks(variables: Sequence[Var], facts: Sequence[Expr]) -> dict[Var | None, list[Expr]]:
    """Each fact, and that each range has room, filed under the last variable that it reads."""
    place = {var: number for number, var in enumerate(variables)}
    room = [node("<", var.low, var.high) for var in variables if var.low is not None and var.high is not None]
    conditions = list(dict.fromkeys([*conjuncts(facts), *room]))
    last: dict[Expr, int] = {}
    for expr in postorder(conditions, _operands_and_table_bounds):
        below = [last[part] for part in _operands_and_table_bounds(expr)]
        last[expr] = place[expr] if isinstance(expr, Var) else max([-1, *below])
    checks: dict[Var | None, list[Expr]] = {}
    for condition in conditions:
        checks.setdefault(variables[last[condition]] if last[condition] >= 0 else None, []).append(condition)
    return checks


def _operands_and_table_bounds(expr: Expr) -> Sequence[Expr]:
    return operands_and_bounds(expr) if type(expr) is Table else expr.args


def _assign(
    variables: Sequence[Var],
    unknown: Sequence[Table],
    checks: dict[Var | None, list[Expr]],
    rng: Random | None,
    near_origin: bool = True,
) -> Point | None:
    """One attempt: give each variable in turn a value that passes its checks."""
    point: Point = {}
    reach = rng.choice(_REACHES) if rng else 0

    def choose(low: int | None, high: int | None) -> int:
        return _random(low, high, reach, rng) if rng and not near_origin else 0

    for table in unknown:
        point[table.name] = Entries(table, point, choose)
    try:
        for var in variables:
            low, high = evaluate_ends(var, point)
            step = var.multiple_of
            value = _random(low, high, reach * step, rng) if rng and not near_origin else 0
            for _ in range(_TRIES_PER_VARIABLE):
                point[var.name] = value = clamp_value(value, low, high, step)
                if low is not None and value < low:
                    return None
                failed = next((check for check in checks.get(var, ()) if not holds([check], point)), None)
                if failed is None or rng is None:
                    break
                repaired = _repair(failed, var, point)
                value = _random(low, high, rng.choice(_REACHES), rng) if repaired is None else repaired
            else:
                return None
        # An entry may have been chosen at a size that was then given up.
        if unknown and not (holds(checks.get(None, ()), point) and has_legal_entries(point, unknown)):
            return None
    except (UndefinedError, LimitError):
        return None
    return point


def _random(low: int | None, high: int | None, reach: int, rng: Random) -> int:
    near = rng.randrange(reach)
    if low is None or high is None:
        edge = low + near if low is not None else high - 1 - near if high is not None else near
        return rng.choice((edge, edge, edge, rng.choice((near, -near))))
    if low >= high:
        return low
    near %= high - low
    inside = rng.randrange(low, high)
    return rng.choice((low, high - 1, low + near, high - 1 - near, inside, inside, inside))


def _repair(check: Expr, var: Var, point: Point) -> int | None:
    """A value of the variable that is likely to pass the comparison that it has just failed."""
    if check.op not in COMPARISONS:
        return None
    left, right = check.args
    value: int = point[var.name]
    try:
        gap = evaluate(right, point) - evaluate(left, point)
        if check.op == "==" and left.op == "%":
            return value + gap % evaluate(left.args[1], point)
        beside = {**point, var.name: value + 1}
        slope = gap - (evaluate(right, beside) - evaluate(left, beside))
    except (UndefinedError, LimitError):
        return None
    if not slope:
        return None
    crossing = value + gap // slope  # Where the sides would meet if both were linear.
    return next(
        (
            near
            for near in (crossing, crossing + 1, crossing - 1)
            if holds([check], {**point, var.name: near})
        ),
        None,
    )
