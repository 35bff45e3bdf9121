"""What the searches share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..errors import LimitError, UndefinedError
from ..expr.definedness import definedness
from ..expr.nodes import Const, Expr, Table, Var, const, node
from ..expr.walk import evaluate

Point: TypeAlias = dict[str, Any]
"""Each variable's value, and for each unknown table a mapping from some indices to their entries."""


class Finding(NamedTuple):
    """The end of a search that did not give up."""

    point: Point | None
    """None when it is proved that there is none."""
    method: str


def holds(conditions: Sequence[Expr], point: Point) -> bool:
    """Whether each condition is seen to be defined and non-zero at the point."""
    values: dict[Expr, int] = {}
    try:
        return all(evaluate(condition, point, values) for condition in conditions)
    except (UndefinedError, LimitError):
        return False


def in_range(*variables: Var) -> list[Expr]:
    """The variables' ranges, as conditions."""
    conditions = []
    for var in variables:
        conditions += [] if var.low is None else [node("<=", var.low, var)]
        conditions += [] if var.high is None else [node("<", var, var.high)]
        if var.multiple_of != 1:
            conditions.append(node("==", node("%", var, const(var.multiple_of)), const(0)))
    return conditions


def add_definedness(conditions: Sequence[Expr], variables: Sequence[Var]) -> list[Expr]:
    """The ranges and the conditions, each after its definedness.

    Whether all of these hold does not depend on the value given to an undefined operation, so a search may
    evaluate every operand, and give such an operation any value.
    """
    stated = [*in_range(*variables), *conditions]
    pairs = [part for condition in stated for part in (definedness(condition), condition)]
    return [part for part in dict.fromkeys(pairs) if part is not const(1)]


def evaluate_ends(var: Var | Table, point: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """The half-open range of a variable or of a table's entries, at values for those in its bounds."""
    return _end(var.low, point), _end(var.high, point)


def _end(bound: Expr | None, point: Mapping[str, Any]) -> int | None:
    return None if bound is None else bound.value if isinstance(bound, Const) else evaluate(bound, point)


def clamp_value(value: int, low: int | None, high: int | None, step: int) -> int:
    """A multiple of the step near the value: in range, or below `low` if the range holds none."""
    value = value if low is None else max(value, low)
    value += -value % step
    return value if high is None else min(value, (high - 1) // step * step)
