"""Boxes of points, and what a list of checks comes to inside one.

The checks are those of `guarded`: each is defined wherever all before it hold. Folding keeps that true.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ..expr.intervals import Interval
from ..expr.nodes import Const, Expr, Var, const, node
from ..expr.operators import COMPARISONS, FLOORED, LAZY, MEANING, branches
from ..expr.walk import conjuncts, postorder

Box: TypeAlias = dict[Var, Interval]
"""The least and the greatest value of each variable. A finite end is a multiple of its `multiple_of`."""


def align(var: Var, low: float, high: float) -> Interval:
    step = var.multiple_of
    return low if math.isinf(low) else low + -low % step, high if math.isinf(high) else high - high % step


def length(var: Var, box: Box) -> float:
    """How many values the variable has."""
    low, high = box[var]
    return math.inf if math.isinf(high - low) else (high - low) // var.multiple_of + 1


def bisect(box: Box, var: Var) -> tuple[Box, Box]:
    low, high = box[var]
    middle = low + length(var, box) // 2 * var.multiple_of
    return {**box, var: (low, middle - var.multiple_of)}, {**box, var: (middle, high)}


def fold_checks(checks: Sequence[Expr], ranges: Mapping[Expr, Interval]) -> list[Expr]:
    """The checks without the choices that these ranges settle, and without the checks that they prove."""
    new: dict[Expr, Expr] = {}
    for expr in postorder(checks):
        low, high = ranges[expr]
        if low == high and expr.op != "table":
            new[expr] = const(int(low))
        elif expr.args:
            new[expr] = _fold(expr.op, [new[arg] for arg in expr.args], [ranges[arg] for arg in expr.args])
        else:
            new[expr] = expr
    parts = conjuncts([new[check] for check in checks])
    return [part for part in parts if not (isinstance(part, Const) and part.value)]


def _fold(op: str, args: Sequence[Expr], ranges: Sequence[Interval]) -> Expr:
    first, last = args[0], args[-1]
    (a_low, a_high), (b_low, b_high) = ranges[0], ranges[-1]
    is_apart = a_high < b_low or b_high < a_low
    if op in ("==", "!="):
        if is_apart or first is last:
            return const(int(is_apart == (op == "!=")))
    elif op in COMPARISONS:
        if (truth := MEANING[op](a_low, b_high)) == MEANING[op](a_high, b_low):
            return const(int(truth))
    elif op in LAZY and (isinstance(first, Const) or a_low > 0 or a_high < 0):
        return branches(op, args)[first is const(0)]
    elif op in ("min", "max") and (a_high <= b_low or b_high <= a_low):
        return first if (a_high <= b_low) == (op == "min") else last
    elif op in FLOORED and b_low > 0 and (a_low >= 0 or a_high <= 0):
        return node(FLOORED[op], first, last) if a_low >= 0 else -node(FLOORED[op], -first, last)
    elif op == "%" and b_low == b_high > 0 and a_high - a_low < b_low and a_low // b_low == a_high // b_low:
        return first - int(a_low - a_low % b_low)
    elif op == "*" and const(0) in args:
        return const(0)
    return node(op, *args)
