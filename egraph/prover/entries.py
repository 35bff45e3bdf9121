"""The entries of unknown tables at a point. A point holds only those that are read, by index.

Any such part of a table that is legal can be completed, wherever `list_room` holds.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ..errors import LimitError, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import logical_or
from ..expr.nodes import Const, Expr, Table, const
from ..expr.operators import LOOKUP
from ..expr.signs import interval_of
from ..expr.walk import declarations, evaluate, operands_and_bounds, postorder, table_of, tables
from .problem import Point, clamp_value, evaluate_ends, holds

Chooser: TypeAlias = Callable[[int | None, int | None], int]
"""Gives a value, if it can in this half-open range."""


class Entries(dict[int, int]):
    """A table whose entries are chosen as they are first read, within its range at the point."""

    def __init__(self, table: Table, point: Point, choose: Chooser = lambda low, high: 0) -> None:
        given = point.get(table.name, {})
        super().__init__(given if isinstance(given, Mapping) else enumerate(given))
        self.table, self.point, self.choose = table, point, choose

    def __missing__(self, index: int) -> int:
        low, high = evaluate_ends(self.table, self.point)
        wanted = clamp_value(self.choose(low, high), low, high, 1)
        taken = set(self.values()) if self.table.injective else ()
        for distance in range(len(taken) + 1):
            for value in (wanted + distance, wanted - distance):
                if value not in taken and _is_within(value, low, high):
                    self[index] = value
                    return value
        raise UndefinedError(f"no value is left for {self.table.name}[{index}]")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _is_within(value: int, low: int | None, high: int | None) -> bool:
    return (low is None or low <= value) and (high is None or value < high)


def unknown_tables(roots: Iterable[Expr]) -> list[Table]:
    return [table for table in tables(roots) if table.entries is None]


def list_room(unknown: Iterable[Table]) -> list[Expr]:
    """The facts that let the tables exist: each is empty, or has a value, or if injective one per entry."""
    facts: list[Expr] = []
    for table in unknown:
        facts += map(definedness, operands_and_bounds(table))
        if table.low is not None and table.high is not None:
            count = table.high if table.low is const(0) else table.high - table.low
            needed = table.length if table.injective else const(1)
            if interval_of(needed)[1] > interval_of(count)[0]:
                is_filled = interval_of(table.length)[0] > 0
                facts.append(needed <= count if is_filled else logical_or(table.length <= 0, needed <= count))
    return [fact for fact in facts if not (isinstance(fact, Const) and fact.value)]


def draw_entries(point: Point, unknown: Sequence[Table]) -> Point:
    """A copy of the point, in which any entry that these tables lack is chosen near 0 when it is read."""
    drawing = dict(point)
    for table in unknown:
        drawing[table.name] = Entries(table, drawing)
    return drawing


def fill_entries(point: Point, exprs: Sequence[Expr]) -> Point:
    """The point with just the entries that these and their ranges read. Any it lacks is chosen near 0."""
    unknown = unknown_tables(exprs)
    if not unknown:
        return point
    drawing = draw_entries(point, unknown)
    values: dict[Expr, int] = {}
    for expr in [*[end for leaf in declarations(exprs) for end in operands_and_bounds(leaf)], *exprs]:
        with contextlib.suppress(UndefinedError, LimitError):
            evaluate(expr, drawing, values)
    read: dict[Expr, dict[int, int]] = {table: {} for table in unknown}
    for expr, value in values.items():
        if expr.op == LOOKUP and table_of(expr) in read:
            read[table_of(expr)][values[expr.args[1]]] = value
    entries = {table.name: dict(sorted(read[table].items())) for table in unknown}
    return {name: value for name, value in point.items() if name not in entries} | entries


def carry_entries(old: Point, new: Point, exprs: Sequence[Expr]) -> Point:
    """The new values of the variables, with each lookup reading about what it did, wherever it now points."""
    unknown = unknown_tables(exprs)
    before = draw_entries(old, unknown)
    after = draw_entries(new | {table.name: {} for table in unknown}, unknown)
    for expr in postorder(exprs, operands_and_bounds):
        if expr.op == LOOKUP and (table := table_of(expr)).entries is None:
            with contextlib.suppress(UndefinedError, LimitError):
                after[table.name].choose = functools.partial(_choose, evaluate(expr, before))
                evaluate(expr, after)
    return draw_entries(after, unknown)


def _choose(value: int, low: int | None, high: int | None) -> int:
    return value


def has_legal_entries(point: Point, unknown: Sequence[Table]) -> bool:
    """Whether some content of each table, within its stated range, has the entries that the point gives."""
    if not holds(list_room(unknown), point):
        return False
    for table in unknown:
        if table.entries is None and (entries := point.get(table.name)):
            length, (low, high) = evaluate(table.length, point), evaluate_ends(table, point)
            if not all(0 <= k < length and _is_within(value, low, high) for k, value in entries.items()):
                return False
            if table.injective and len(set(entries.values())) < len(entries):
                return False
    return True
