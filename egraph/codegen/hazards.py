"""What the emitted code itself computes, and where that can go wrong.

Lowering is right where the input is read. These checks take the code as it stands, so they also hold where
the input is not read: in padding, or outside a loop that turns out to be empty.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence

from ..errors import LimitError, RestrideError
from ..expr.definedness import definedness
from ..expr.intervals import Interval, fits_width, intervals
from ..expr.nodes import Const, Expr, Var, brief, const, node
from ..expr.operators import FLOORED, LOOKUP, MAX_BITS, SHIFTS
from ..expr.walk import describe_point, evaluate, find_containing, postorder, variables
from ..prover.satisfiability import require_satisfiable
from ..simplifier.domain import Domain
from .targets import C32, Target
from .terms import CASTS, CodeNode, find_holding, order_nodes

_TRUNCATED = {floored: op for op, floored in FLOORED.items()}


def read_back(roots: Sequence[CodeNode], target: Target) -> dict[CodeNode, Expr]:
    """The value of each term of Python or C, if nothing overflows. Operands come first."""
    values: dict[CodeNode, Expr] = {}
    for term in order_nodes(roots):
        args = [values[arg] for arg in term.args]
        if not args:
            values[term] = const(int(term.op)) if term.source is None else term.source
        elif term.op == "widen" or term.op in CASTS:
            values[term] = args[0]
        else:
            values[term] = node(_TRUNCATED.get(term.op, term.op) if target.is_c else term.op, *args)
    return values


def find_hazards(
    roots: Sequence[CodeNode],
    target: Target,
    known: Mapping[Expr, Interval] = {},
    intended: Mapping[Expr, Interval] = {},
    is_strict: bool = False,
) -> set[CodeNode]:
    """The terms of Python or C that may not be evaluated just anywhere in their variables' ranges.

    `known` narrows those ranges. In 64 bits, keeping what depends on a variable with no bound from
    overflowing is the caller's duty, unless it has bounds where the code is `intended` to be read, or
    the check `is_strict`.
    """
    values = read_back(roots, target)
    ranges = intervals(values.values(), known)

    def is_endless(term: CodeNode) -> bool:
        value = values[term]
        return term.source is not None and any(map(math.isinf, intended.get(value, ranges[value])))

    excused = find_holding(values, is_endless) if target.bits == 64 and not is_strict else set()

    def may_fail(term: CodeNode) -> bool:
        if not term.args or term.op == LOOKUP:
            return term.op == LOOKUP
        bits = target.bits if term.is_wide else min(target.bits, 32)
        first, last = ranges[values[term.args[0]]], ranges[values[term.args[-1]]]
        if term.op == "narrow":  # It could make a divisor 0.
            return not fits_width(first, 32)
        if term.op in _TRUNCATED:
            bits = 32 if term.args[0].op == "narrow" else bits
            may_trap = bits and first[0] <= -(1 << bits - 1) and last[0] <= -1 <= last[1]
            return bool(may_trap) or last[0] <= 0 <= last[1]
        if term.op in SHIFTS and (last[0] < 0 or last[1] >= (bits or MAX_BITS)):
            return True
        if term.op == "<<" and bits and first[0] < 0 and term.args[0].op != "unsigned":
            return True
        grows = term.op in ("+", "-", "*", "neg", "<<") and not (term.is_wide and term in excused)
        return grows and bits > 0 and not fits_width(ranges[values[term]], bits)

    return find_holding(values, may_fail)


def require_32_bits(
    roots: Sequence[CodeNode], inputs: Sequence[Expr], facts: Sequence[Expr], loops: Sequence[Var] = ()
) -> None:
    """Refuse unless each variable of the C, and each value that it evaluates, is proved to fit.

    It was lowered from the `inputs`, and need only be right where they are defined and the `loops` run.
    """
    from ..layout.properties.widths import decide_fit

    values = read_back(roots, C32)
    exprs = [value for value in values.values() if isinstance(value, Var)] + [values[root] for root in roots]
    # The code cuts a long shift short, which is right only if the whole of it fits.
    shifting = find_containing(postorder(inputs), lambda expr: expr.op == "<<")
    exprs += [expr for expr in inputs if expr in shifting]
    if all(fits_width(ends, 32) for ends in intervals([*exprs, *values.values()]).values()):
        return
    exprs += loops
    known = [*facts, *[fact for fact in map(definedness, inputs) if fact is not const(1)]]
    require_satisfiable(known, exprs)
    verdict = decide_fit(exprs, 32, Domain(variables([*exprs, *known]), known))
    mend = "narrow the ranges, add a fact with assume=, or leave index_bits out"
    if verdict.status == "refuted":
        point = verdict.witness or {}
        raise LimitError(
            f"{_find_overflow(exprs, point)}, which overflows int32_t"
            f"{' at ' * bool(point)}{brief(describe_point(point), 200)}: {mend}"
        )
    if verdict.status == "unknown":
        raise LimitError(
            f"the code's values were neither proved to fit int32_t nor found to overflow it: {mend}"
        )
    for value in values.values():  # Constants fold, which hides them from the proof.
        if isinstance(value, Const) and not fits_width((value.value, value.value), 32):
            raise LimitError(f"the code holds {brief(value)}, which overflows int32_t: leave index_bits out")


def _find_overflow(roots: Sequence[Expr], point: Mapping[str, int]) -> str:
    """The first value that is too wide at the point, in words."""
    values: dict[Expr, int] = {}
    for root in roots:
        with contextlib.suppress(RestrideError):
            evaluate(root, point, values)
    for expr, value in values.items():
        if not fits_width((value, value), 32):
            subject = "the code holds" if isinstance(expr, Const) else f"`{brief(expr)}` is"
            return f"{subject} {brief(value)}"
    return "the code computes a value"
