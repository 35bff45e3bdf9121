"""Where copies of the body pay: for the pieces of a range, before a tail, and in strided loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..expr.extents import linear_parts
from ..expr.intervals import intervals
from ..expr.nodes import Const, Expr, Var, const, node, variable
from ..expr.operators import COMPARISONS, LAZY
from ..expr.walk import find_containing, postorder, substitute
from ..layout.masks import settle
from ..loops.factors import UNROLLED
from ..loops.nest import range_of
from ..loops.ranges import MAX_PIECES
from .outputs import Output

MAX_COPIES = 27
"""The most copies of the body that unrolling makes."""

_STRIPS = (8, 12, 10, 9, 7, 6)
_LONGEST_BLOCK = 128
_ZERO, _ONE = const(0), const(1)


class Run(NamedTuple):
    """Loops that hold only each other, around either the body or further runs."""

    loops: Sequence[Var]
    outputs: Sequence[Output]
    facts: Sequence[Expr]
    """What is known at the visits."""
    inner: Sequence[Run] = ()


def unroll(run: Run, copies: int = MAX_COPIES) -> Run:
    """The innermost loop always stays, so `continue` keeps its meaning. Inner loops get the copies first."""
    chosen: set[str] = set()
    for depth in reversed(range(len(run.loops) - 1)):
        if 0 < (count := _count_pieces(run, depth)) <= min(copies, MAX_PIECES):
            chosen.add(run.loops[depth].name)
            copies //= count
    return _unroll_chosen(run, chosen) if chosen else run


def is_plainly_empty(loop: Var) -> bool:
    low, high = range_of(loop)
    ranges = intervals([low, high])
    return low is high or ranges[high][1] <= ranges[low][0]


def find_full_end(loop: Var) -> int | None:
    """The B of a short loop that ends at `min(B, rest)`. Compilers do far better with a constant end."""
    low, high = range_of(loop)
    ends = postorder([high], lambda expr: expr.args if expr.op in ("min", "max") else ())
    limits = [arg.value for end in ends if end.op == "min" for arg in end.args if isinstance(arg, Const)]
    end = intervals([high])[high][1]
    return (
        int(end)
        if isinstance(low, Const) and end in limits and 1 < end - low.value <= _LONGEST_BLOCK
        else None
    )


def choose_strip(run: Run) -> int | None:
    """The steps to unroll of a strided innermost loop, which GCC leaves scalar or vectorises at a loss."""
    loop = run.loops[-1]
    low, high = range_of(loop)
    length = high.value - low.value if isinstance(low, Const) and isinstance(high, Const) else 0
    if length <= UNROLLED:
        return None
    parts = [linear_parts(output.whole, [loop]) for output in run.outputs]
    strides = [abs(part[1][0]) for part in parts if part is not None and isinstance(part[1][0], int)]
    # A shorter stride is vectorised well. With a longer one, or one that crowds a set, the cache decides.
    gains = any(4 < stride <= 128 and (stride % 32 or stride * length <= 1 << 14) for stride in strides)
    return next((steps for steps in _STRIPS if length % steps == 0), None) if gains and all(parts) else None


def _count_pieces(run: Run, depth: int) -> int:
    """The length of a constant loop that bounds or choices inside it depend on, or else 0."""
    loop, bounds = run.loops[depth], [end for inner in run.loops[depth + 1 :] for end in range_of(inner)]
    low, high = range_of(loop)
    if not (isinstance(low, Const) and isinstance(high, Const)):
        return 0
    order = postorder([*bounds, *[part for output in run.outputs for part in output[:2]]])
    reading = find_containing(order, lambda expr: expr is loop)
    others = find_containing(order, lambda expr: isinstance(expr, Var) and expr is not loop)
    tests = [expr for expr in order if expr.op in COMPARISONS]
    tests += [expr.args[0] for expr in order if expr.op in LAZY]
    decides = not reading.isdisjoint(bounds) or any(test in reading and test not in others for test in tests)
    return high.value - low.value if decides else 0


def _unroll_chosen(run: Run, chosen: set[str]) -> Run:
    for depth, loop in enumerate(run.loops):
        low, high = range_of(loop)
        if loop.name in chosen and isinstance(low, Const) and isinstance(high, Const):
            rest = run._replace(loops=run.loops[depth + 1 :])
            pieces = [_fix(rest, {loop: const(value)}) for value in range(low.value, high.value)]
            pieces = [piece for piece in pieces if not any(map(is_plainly_empty, piece.loops))] or pieces[:1]
            return Run(run.loops[:depth], (), (), [_unroll_chosen(piece, chosen) for piece in pieces])
    return run


def _fix(run: Run, values: Mapping[Expr, Expr]) -> Run:
    """The run with values in place of variables from outside it."""
    moved, loops = dict(values), []
    for loop in run.loops:
        low, high = _fold(substitute(range_of(loop), moved))
        loops.append(variable(loop.name, low, high))
        moved[loop] = loops[-1]
    folded = [_fold(substitute(output[:2], moved)) for output in run.outputs]
    outputs = [
        Output(expr, valid, old.is_mask) for (expr, valid), old in zip(folded, run.outputs, strict=True)
    ]
    return Run(loops, outputs, substitute(run.facts, moved))


def _fold(roots: Sequence[Expr]) -> list[Expr]:
    """Without the choices that are decided, and the zeros and ones that those leave."""
    roots = settle(roots, ())
    new: dict[Expr, Expr] = {}
    for expr in postorder(roots):
        args = [new[arg] for arg in expr.args]
        unit = {"+": _ZERO, "-": _ZERO, "*": _ONE}.get(expr.op)
        if expr.op == "*" and (args[0] is _ZERO or args[1] is _ZERO):
            new[expr] = _ZERO
        elif unit is not None and (args[1] is unit or (args[0] is unit and expr.op != "-")):
            new[expr] = args[0] if args[1] is unit else args[1]
        else:
            new[expr] = node(expr.op, *args) if args else expr
    return [new[root] for root in roots]
