"""How wide a machine integer each subexpression needs.

Plain intervals use no fact, no branch's condition and no relation between variables, so they also hold at the
points outside the domain that a search visits before it discards them.
"""

from collections.abc import Mapping

from ..expr.intervals import Interval
from ..expr.nodes import Expr
from ..expr.operators import MAX_BITS

UNBOUNDED = 1 << MAX_BITS


def find_magnitudes(ranges: Mapping[Expr, Interval]) -> dict[Expr, int]:
    """A bound on each expression's absolute value, or UNBOUNDED."""
    return {expr: int(min(max(abs(low), abs(high)), UNBOUNDED)) for expr, (low, high) in ranges.items()}
