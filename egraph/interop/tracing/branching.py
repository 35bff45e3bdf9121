"""Deciding a condition on sizes, which a trace needs to hold at all of them or at none."""

from ...expr.extents import plain
from ...expr.functions import eq, logical_not
from ...expr.nodes import Const, Expr, Var, brief, const, node
from ...expr.walk import describe_point, variables
from ...simplifier.claims import Claim, assumed
from ...simplifier.deciding import decide
from .context import refuse

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def settle(claim: Claim, operation: str = "a branch on a size") -> bool:
    """True if the claim holds at every size, and False if at none. Anything else ends the trace."""
    if isinstance(claim, bool | Const):
        return bool(claim)
    denial = node(_OPPOSITES[claim.op], *claim.args) if claim.op in _OPPOSITES else logical_not(claim)
    if (holds := decide(claim, assumed.get())).status == "proved":
        return True
    if (fails := decide(denial, assumed.get())).status == "proved":
        return False
    if holds.witness is None or fails.witness is None:
        finding = "is neither proved nor refuted for all sizes"
    else:
        finding = f"holds when {describe_point(fails.witness)} but not when {describe_point(holds.witness)}"
    refuse(
        operation,
        f'`{brief(claim, 200)}` {finding}. Say which it is, with assume="{brief(claim, 200)}" or '
        f'assume="{brief(denial, 200)}"{_suggest_multiple(claim)}',
    )


def find_only_value(extent: Expr) -> int | None:
    """The extent's value, if the ranges and the facts leave it just one."""
    point = decide(const(0), assumed.get(), over=variables([extent])).witness
    if point is None:
        return None
    value = extent.evaluate(point)
    return value if decide(eq(extent, value), assumed.get()).status == "proved" else None


def _suggest_multiple(claim: Expr) -> str:
    if claim.op in _OPPOSITES and (remainder := claim.args[0]).op == "%":
        size, divisor = remainder.args
        if isinstance(size, Var) and isinstance(plain(divisor), int):
            return f', or declare rs.size("{size.name}", multiple_of={divisor})'
    return ""
