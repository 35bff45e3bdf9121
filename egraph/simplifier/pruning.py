"""The input as it was written, without the operators that do nothing on their operands' ranges."""

import contextlib
from collections.abc import Sequence

from ..errors import LimitError
from ..expr.intervals import may_be_undefined
from ..expr.nodes import Const, Expr, const, node
from ..expr.operators import LAZY, QUOTIENT_OF, branches
from ..expr.signs import interval_of
from ..expr.walk import always_read, find_containing, postorder
from .outcome import REGROUPING, RewriteStep

_NEUTRAL = {"+": 0, "*": 1, "|": 0, "^": 0}
_NEUTRAL_ON_THE_RIGHT = {**_NEUTRAL, "-": 0, "//": 1, "tdiv": 1, "cdiv": 1, "<<": 0, ">>": 0}


def prune(roots: Sequence[Expr], steps: list[RewriteStep] | None = None) -> tuple[Expr, ...]:
    """Equal expressions that compute nothing new, so they are defined and fit wherever the roots do."""
    pruned: dict[Expr, Expr] = {}
    order = postorder(roots)
    guarded = _find_guarded(order, roots)
    for expr in order:
        new = expr
        if expr.args:
            args = tuple([pruned[arg] for arg in expr.args])
            if args != expr.args:
                with contextlib.suppress(LimitError):  # Constants too wide to fold, in a branch never read.
                    new = node(expr.op, *args)
            if new.args and expr not in guarded and (found := _find_value(new)) is not None:
                if steps is not None:
                    steps.append(RewriteStep(new, *found))
                new = found[0]
        pruned[expr] = new
    return tuple([pruned[root] for root in roots])


def _find_guarded(order: list[Expr], roots: Sequence[Expr]) -> set[Expr]:
    """What may have no value outside its branch. A step about it would not be true on the whole domain."""
    if not any([expr.op in LAZY for expr in order]):
        return set()
    ranges = {expr: interval_of(expr) for expr in order}
    partial = find_containing(order, lambda expr: may_be_undefined(expr, ranges))
    return partial.difference(always_read(roots))


def _find_value(expr: Expr) -> tuple[Expr, str] | None:
    """The constant or the operand that the expression equals, and the rule that says so."""
    op, a, b = expr.op, expr.args[0], expr.args[-1]
    if type(b) is Const and _NEUTRAL_ON_THE_RIGHT.get(op) == b.value:
        return a, REGROUPING
    if type(a) is Const and _NEUTRAL.get(op) == a.value:
        return b, REGROUPING
    if op in LAZY and type(a) is Const:
        return branches(op, expr.args)[a.value == 0], REGROUPING
    low, high = interval_of(expr)
    if low == high and type(low) is int:
        return const(low), "single-value"
    if op in QUOTIENT_OF:
        if interval_of(a)[0] >= 0 and interval_of(a)[1] < interval_of(b)[0]:
            return a, "mod-picks-low-digit" if op == "%" else "trem-small"
    elif op in ("min", "max"):
        for less, more in ((a, b), (b, a)):
            if interval_of(less)[1] <= interval_of(more)[0]:
                return less if op == "min" else more, f"{op}-decided"
    return None
