"""The searches that can show that there is no point, cheapest first."""

from collections.abc import Sequence

from ..expr.nodes import Expr, Var
from .enumeration import enumerate_points
from .problem import Finding
from .smt import solve

QUICK_ENUMERATION = 1 << 17
"""Up to this much work, enumeration takes about as long as importing and starting Z3."""
_QUICK_SOLVING = 100_000


def search(conditions: Sequence[Expr], variables: Sequence[Var], work: int) -> Finding | None:
    """A point that meets the conditions or a proof that none does, or None. Each method may spend `work`.

    Either method can be a thousand times faster than the other, so both get a short turn first.
    """
    return (
        (enumerate_points(conditions, variables, QUICK_ENUMERATION) if work > QUICK_ENUMERATION else None)
        or (solve(conditions, variables, _QUICK_SOLVING) if work > 2 * _QUICK_SOLVING else None)
        or enumerate_points(conditions, variables, work)
        or solve(conditions, variables, work)
    )
