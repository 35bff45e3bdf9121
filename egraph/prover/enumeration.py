"""Accounting for every point of a domain.

A box of points is first shrunk: intervals settle some choices, and one period stands for a variable's range.
If few points are left, each is tried. Otherwise the box is halved, which settles more.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import LimitError
from ..expr.intervals import EVERYTHING, Interval, intervals
from ..expr.nodes import Const, Expr, Var
from ..expr.operators import DIVISIONS, SHIFTS
from ..expr.walk import postorder
from .ackermann import search_contents
from .arrays import EXACT_PENALTY, INT64, find_first_point
from .boxes import Box, align, bisect, fold_checks, length
from .entries import unknown_tables
from .magnitudes import find_magnitudes
from .periods import cut_to_period
from .problem import Finding, Point, add_definedness

_EVALUATIONS_PER_STEP = 1024
"""One unit of work is one operator at so many points."""
_STEPS_PER_SHRUNK_NODE = 4
_FEW_POINTS = 1 << 17
"""Trying this many takes several times as long as shrinking a box, so halving in vain costs little."""
_TINY_SHARE = 64
"""A box with so many times fewer points is tried sooner than it is shrunk."""
_MOST_PASSES = 12
_PATIENCE = 8
"""The search ends early when it is on course to need this many times its work."""


class _Subproblem(NamedTuple):
    box: Box
    checks: Sequence[Expr]
    share: float
    """How much of the whole search it is taken to be."""


def enumerate_points(
    conditions: Sequence[Expr], variables: Sequence[Var], work: int, within: Box | None = None
) -> Finding | None:
    """A point that meets the conditions or a proof that none does, or None if that needs more work."""
    if unknown := unknown_tables([*conditions, *variables]):
        return search_contents(
            functools.partial(enumerate_points, within=within), conditions, variables, work, unknown
        )
    try:
        return _Enumeration(variables, work).run(add_definedness(conditions, variables), within or {})
    except LimitError:  # An integer is too wide to compute.
        return None


class _Enumeration:
    def __init__(self, variables: Sequence[Var], work: int) -> None:
        self.variables, self.work, self.spent = variables, work, 0

    def run(self, checks: Sequence[Expr], within: Box) -> Finding | None:
        ends = {var.name: interval for var, interval in within.items()}  # An expansion remakes variables.
        whole = {var: ends.get(var.name, EVERYTHING) for var in self.variables}
        pending, done = [_Subproblem(whole, checks, 1)], 0.0
        while pending:
            if self.spent >= self.work or self.spent * _PATIENCE / (1 + done * _PATIENCE**2) > self.work:
                return None
            part = pending.pop()
            if (shrunk := self.shrink(part.box, part.checks)) is not None:
                box, checks = shrunk
                if (count := _count(box)) == math.inf:
                    return None
                if count > _FEW_POINTS:
                    lower, upper = bisect(box, _best_to_halve(box, checks))
                    pending += [_Subproblem(half, checks, part.share / 2) for half in (upper, lower)]
                    continue
                order = postorder(checks)
                known = find_magnitudes(intervals([*box, *checks], _known(box)))
                largest = max([known[expr] for expr in (*box, *order)], default=0)
                evaluations = int(count) * len(order) * (1 if largest < INT64 else EXACT_PENALTY)
                self.spent += evaluations // _EVALUATIONS_PER_STEP
                if self.spent > self.work:
                    return None
                if (point := self.try_points(box, checks, order, largest)) is not None:
                    return Finding(point, "enumeration")
            done += part.share
        return Finding(None, "enumeration")

    def shrink(self, box: Box, checks: Sequence[Expr]) -> tuple[Box, Sequence[Expr]] | None:
        """A part of the problem that has a point if the whole has one, or None if it is seen to have none."""
        for _ in range(_MOST_PASSES):
            before = box, checks
            ranges = intervals([*box, *checks], _known(box))
            self.spent += _STEPS_PER_SHRUNK_NODE * len(ranges)
            box = {var: align(var, *ranges[var]) for var in box}
            if any(low > high for low, high in box.values()):
                return None
            checks = fold_checks(checks, ranges)
            if any(isinstance(check, Const) for check in checks):
                return None
            if _count(box) * _TINY_SHARE <= _FEW_POINTS:
                break
            if checks == before[1]:  # Only then do the ranges cover the checks' subexpressions.
                order = postorder(checks)
                for var in box:
                    if length(var, box) > 1 and self.spent < self.work:
                        self.spent += len(order)
                        box[var] = cut_to_period(var, box, checks, order, ranges)
            if (box, checks) == before or self.spent >= self.work:
                break
        return box, checks

    def try_points(
        self, box: Box, checks: Sequence[Expr], order: Sequence[Expr], largest: int
    ) -> Point | None:
        axes = {var: range(int(low), int(high) + 1, var.multiple_of) for var, (low, high) in box.items()}
        found = (
            find_first_point(checks, order, axes, largest) if checks else {v.name: axes[v][0] for v in axes}
        )
        return None if found is None else {var.name: found[var.name] for var in self.variables}


def _count(box: Box) -> float:
    lengths = [length(var, box) for var in box]
    return math.inf if math.inf in lengths else math.prod(lengths)


def _known(box: Box) -> dict[Expr, Interval]:
    return dict(box.items())


def _best_to_halve(box: Box, checks: Sequence[Expr]) -> Var:
    """The shortest variable of a divisor or a product, which stop others from repeating. Else the longest."""
    factors: list[Expr] = []
    for expr in postorder(checks):
        if expr.op in DIVISIONS or expr.op in SHIFTS:
            factors.append(expr.args[1])
        elif expr.op == "*" and not any(isinstance(arg, Const) for arg in expr.args):
            factors += expr.args
    obstacles = [var for var in postorder(factors) if isinstance(var, Var) and length(var, box) > 1]
    if obstacles:
        return min(obstacles, key=lambda var: length(var, box))
    return max(box, key=lambda var: length(var, box))
