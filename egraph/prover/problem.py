"""What the searches share."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..errors import LimitError, UndefinedError
from ..expr.definedness import definedness
from ..expr.nodes import Expr, Var, const, node
from ..expr.walk import evaluate

Point: TypeAlias = dict[str, int]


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
