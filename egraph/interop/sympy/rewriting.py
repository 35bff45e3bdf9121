"""Rewriting an expression into the operators that SymPy has, and evaluates rightly."""

import re

from ...expr.functions import where
from ...expr.intervals import intervals, may_be_undefined
from ...expr.nodes import Const, Expr, const, fold, node
from ...expr.operators import COMPARISONS, FLOORED, MAX_BITS, QUOTIENT_OF
from ...expr.walk import find_containing, postorder

_MOST_FIELDS = 4
_ZERO, _ONE = const(0), const(1)


def rewrite_for_sympy(root: Expr, *, keep_masks: bool) -> Expr:
    """The same without tdiv, trem, cdiv, ~, negative divisors, and most shifts and masks.

    Its `and` and `or` join conditions, of which the second is always defined.
    """
    ranges, order = intervals([root]), postorder([root])
    new: dict[Expr, Expr] = {}
    partial = find_containing(order, lambda expr: may_be_undefined(expr, ranges))
    conditions: set[Expr] = set()
    for expr in order:
        op, args = expr.op, [new[arg] for arg in expr.args]
        are_conditions = conditions.issuperset(args)
        if not args:
            made = expr
        elif op in ("and", "or") and not (are_conditions and expr.args[1] not in partial):
            made = where(args[0], args[1], 0) if op == "and" else where(args[0], *args)
        elif op in ("&", "|", "^") and are_conditions and expr not in partial:
            made = node({"&": "and", "|": "or", "^": "!="}[op], *args)
        elif op in ("&", "|", "^") and not keep_masks:
            made = _bitwise(op, *args)
        elif op in FLOORED:
            made = _truncate(op, *args, is_plain=min(ranges[arg][0] for arg in expr.args) >= 0)
        else:
            made = _rewrite(op, args)
        if made.op in COMPARISONS or made.op in ("and", "or", "not"):
            conditions.add(made)
        new[expr] = made
    return new[root]


def _rewrite(op: str, args: list[Expr]) -> Expr:
    a, b = args[0], args[-1]
    match op:
        case "~":
            return -a - 1
        case "<<" if isinstance(b, Const) and b.value < MAX_BITS:
            return a * (_ONE << b)
        case ">>" if isinstance(b, Const) and b.value < MAX_BITS:
            return a // (_ONE << b)
        case "cdiv" if isinstance(b, Const) and b.value > 0:
            return (a + (b - 1)) // b
        case "cdiv":
            return -_rewrite("//", [-a, b])
        case "//" if isinstance(b, Const) and b.value < 0:
            return -a // -b
        case "%" if isinstance(b, Const) and b.value < 0:
            return -(-a % -b)
    return node(op, *args)


def _truncate(op: str, a: Expr, b: Expr, *, is_plain: bool) -> Expr:
    if is_plain:
        return node(FLOORED[op], a, b)
    size = const(abs(b.value)) if isinstance(b, Const) else abs(b)
    magnitude = node(FLOORED[op], abs(a), size)
    is_positive = a >= 0 if op in QUOTIENT_OF else a * b >= 0
    return where(is_positive, magnitude, -magnitude)


def _bitwise(op: str, a: Expr, b: Expr) -> Expr:
    if isinstance(a, Const):
        a, b = b, a
    if not isinstance(b, Const):
        return node(op, a, b)
    fields = [run.span() for run in re.finditer("1+", f"{max(b.value, ~b.value):b}"[::-1])]
    if len(fields) > _MOST_FIELDS:
        return node(op, a, b)
    parts = [
        a // (1 << low) % (1 << high - low) * (1 << low) if low else a % (1 << high) for low, high in fields
    ]
    common = fold("+", parts or [_ZERO])
    if b.value < 0:
        common = a - common
    return common if op == "&" else a + b - (common if op == "|" else common * 2)
