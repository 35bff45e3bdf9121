"""Example values for the sizes and the unknown tables of a picture."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from ..errors import UndefinedError
from ..expr.nodes import Expr, Table, Var, as_expr, brief
from ..expr.walk import describe_point, evaluate, variables
from ..prover.entries import Entries, list_room, unknown_tables
from ..prover.problem import Point, clamp_value, evaluate_ends
from ..simplifier.deciding import decide

_EXAMPLE_SIZE = 4
_SEARCH_WORK = 100_000


def find_example(free: Sequence[Var], unknown: Sequence[Table], facts: Sequence[Expr]) -> Point | None:
    """Values within the ranges and the facts: near `_EXAMPLE_SIZE` if they allow it.

    A table's entries are chosen as they are read.
    """
    wanted: list[Var | Table] = [*free, *unknown]
    if not wanted:
        return {}
    facts = [*facts, *list_room(unknown_tables([*wanted, *facts]))]
    point = _complete([*wanted, *facts], {})
    if point is None or not all(evaluate_if_defined(fact, point) for fact in facts):
        roomy = [var >= 2 for var in free]
        searches = (decide(as_expr(0), [*facts, *more], over=free, work=_SEARCH_WORK) for more in (roomy, []))
        found = next((verdict._point for verdict in searches if verdict._point), None)
        point = None if found is None else _complete([*wanted, *facts], found)
    return None if point is None else {leaf.name: point[leaf.name] for leaf in wanted}


def describe_example(point: Point) -> list[str]:
    """A caption, if there is anything to say. Of a table it gives the entries that were read."""
    ordered = {
        name: dict(sorted(value.items())) if isinstance(value, dict) else value
        for name, value in sorted(point.items(), key=lambda item: (isinstance(item[1], dict), item[0]))
    }
    return [brief(f"for example with {text}")] if (text := describe_point(ordered)) else []


def evaluate_if_defined(expr: Expr, point: Point) -> int | None:
    try:
        return evaluate(expr, point)
    except UndefinedError:
        return None


def _complete(roots: Sequence[Expr], given: Point) -> Point | None:
    """The given values, and a choice for each other name. None if a range turns out to be empty."""
    point = dict(given)
    for table in unknown_tables(roots):
        point[table.name] = Entries(table, point, functools.partial(_count_up, itertools.count()))
    for var in variables(roots):
        low, high = evaluate_ends(var, point)
        near = _EXAMPLE_SIZE if high is None else min(_EXAMPLE_SIZE, high - 1)
        value = point.setdefault(var.name, clamp_value(near, low, None, var.multiple_of))
        if high is not None and value >= high:
            return None
    return point


def _count_up(counter: Iterator[int], low: int | None, high: int | None) -> int:
    """Entries that differ show more of a layout than equal ones."""
    count = next(counter)
    return (low or 0) + (count if low is None or high is None else count % max(high - low, 1))
