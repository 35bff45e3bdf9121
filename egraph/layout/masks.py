"""Masks, which are 1 where a coordinate has an element and 0 in padding."""

from collections.abc import Iterable, Sequence

from ..expr.extents import Extent, is_plainly_nonnegative, linear_parts, plain
from ..expr.functions import logical_and, ne
from ..expr.intervals import Interval, intervals
from ..expr.nodes import Const, Expr, Var, const, node
from ..expr.operators import COMPARISONS, LAZY, MEANING, branches
from ..expr.walk import conjuncts, postorder

ALWAYS, NEVER = const(1), const(0)
_ORDERS = ("<", "<=", ">", ">=")


def as_mask(condition: Expr) -> Expr:
    """1 where the condition is not 0."""
    low, high = (0, 1) if condition.op in COMPARISONS else intervals([condition])[condition]
    return condition if low >= 0 and high <= 1 else ne(condition, 0)


def intersect(masks: Iterable[Expr]) -> Expr:
    """1 where none is 0. Each is read only where those before it hold, and need not be defined elsewhere."""
    parts = [part for part in map(as_mask, conjuncts(list(masks))) if part is not ALWAYS]
    if any(part is NEVER for part in parts):
        return NEVER
    return logical_and(*parts) if parts else ALWAYS


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    """`where` on a condition that is 0 or 1, without the operator if it is not needed."""
    if then is otherwise or isinstance(condition, Const):
        return otherwise if condition is NEVER else then
    return condition if then is ALWAYS and otherwise is NEVER else node("where", condition, then, otherwise)


def settle(roots: Sequence[Expr], coords: Sequence[Var]) -> list[Expr]:
    """The roots without the comparisons that the ranges plainly decide, and the branches those rule out.

    Every view of a padded value runs this, so it uses no e-graph.
    """
    ranges, new = intervals(roots), dict[Expr, Expr]()
    is_static = all(expr in coords for expr in ranges if isinstance(expr, Var))
    for expr in postorder(roots):
        args = [new[arg] for arg in expr.args]
        made = node(expr.op, *args) if args else expr
        if (
            made.op in COMPARISONS
            and (known := _compare_ranges(made.op, *map(ranges.__getitem__, expr.args))) is not None
        ):
            made = known
        elif made.op in _ORDERS and not is_static:
            made = _compare_at_ends(made, coords)
        elif made.op in LAZY and isinstance(args[0], Const):
            made = branches(made.op, args)[args[0] is NEVER]
        elif made.op == "where" and args[1] is args[2]:
            made = args[1]
        elif made.op == "and" and args[1] is NEVER:
            made = NEVER
        elif made.op == "and" and args[1] is ALWAYS and ranges[expr.args[0]] == (0, 1):
            made = args[0]
        new[expr] = made
    return [new[root] for root in roots]


def _compare_ranges(op: str, a: Interval, b: Interval) -> Expr | None:
    """A comparison is decided if it comes out alike at both extremes, and the sides cannot meet between."""
    first, last = MEANING[op](a[0], b[1]), MEANING[op](a[1], b[0])
    may_meet = op not in _ORDERS and a[0] < b[1] and b[0] < a[1]
    return const(int(first)) if first == last and not may_meet else None


def _compare_at_ends(comparison: Expr, coords: Sequence[Var]) -> Expr:
    """A linear comparison is decided if it comes out alike at the corners of the shape."""
    low, high = comparison.args if comparison.op in ("<", "<=") else comparison.args[::-1]
    gap = high - low - int(comparison.op in ("<", ">"))
    if (parts := linear_parts(gap, coords)) is None:
        return comparison
    least: Extent = parts[0]
    most: Extent = parts[0]
    for var, weight in zip(coords, parts[1], strict=True):
        reach = weight * (plain(var.high) - 1)
        if is_plainly_nonnegative(weight):
            most += reach
        elif is_plainly_nonnegative(-weight):
            least += reach
        else:
            return comparison
    if is_plainly_nonnegative(least):
        return ALWAYS
    return NEVER if is_plainly_nonnegative(-1 - most) else comparison
