"""Asking Z3, within a count of its steps.

On polynomials of high degree Z3's numbers grow without end, and it counts an operation on them as one step.
So such a problem gets fewer steps. Z3 promises nothing here, so a nonlinear problem also has a deadline,
several times what its steps should take. That is only a safety net, which turns a runaway into "unknown", and
it is the one limit in seconds that equivalence has; docs/reference/verdicts.md states it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..expr.intervals import intervals
from ..expr.nodes import Const, Expr, Var
from ..expr.operators import COMPARISONS, DIVISIONS
from ..expr.walk import tables
from ..extract.interrupts import run_interruptibly
from .ackermann import search_contents
from .entries import fill_entries
from .magnitudes import find_magnitudes
from .problem import Finding, add_definedness, holds, in_range

if TYPE_CHECKING:
    from .encodings import Encoding

_WORK_PER_NODE = 50
"""Building a term is work too."""
_MAX_LIMIT = 2**32 - 2
_TAME_DEGREE = 3
_MOST_FACTORS = 4096
"""Z3 writes nested products out, and multiplies their literals, before it counts any step."""
_HIGH_DEGREE = 12
_MOST_MONOMIALS = 100_000
"""While Z3 multiplies out sums of a high degree, it heeds neither its steps nor its deadline."""
_GRACE_MS = 5000
_SLOWEST_STEPS_PER_MS = 200


def solve(conditions: Sequence[Expr], variables: Sequence[Var], work: int) -> Finding | None:
    """Z3's answer, or None if it has none within the work."""
    if read := tables([*conditions, *variables]):
        finding = search_contents(solve, conditions, variables, work, read)
        return finding if finding and _is_genuine(finding, conditions, variables) else None
    checks = add_definedness(conditions, variables)
    known = find_magnitudes(intervals([*variables, *checks]))
    if work <= _WORK_PER_NODE * len(known) or _greatest(known, _factors) > _MOST_FACTORS:
        return None
    from .encodings import MAX_WIDTH, BitVectors, Integers

    kinds: list[type[Encoding]] = [Integers]
    if max(known.values(), default=0).bit_length() <= MAX_WIDTH:
        kinds.insert(0 if any(map(_mixes_bits, known)) else 1, BitVectors)
    for kind in kinds:
        steps, limits = work // len(kinds), {}
        if kind is Integers and (degree := _greatest(known, _degree)) > 1:
            if degree > _HIGH_DEGREE and _greatest(known, _monomials) > _MOST_MONOMIALS:
                continue
            steps //= max(1, degree - _TAME_DEGREE)
            limits["timeout"] = min(_GRACE_MS + steps // _SLOWEST_STEPS_PER_MS, _MAX_LIMIT)
        limits["rlimit"] = min(max(steps, 1), _MAX_LIMIT)  # Z3 reads a limit of 0 as none.
        finding = _run_z3(kind, known, checks, variables, limits)
        if finding and _is_genuine(finding, conditions, variables):
            return finding
    return None


def _is_genuine(finding: Finding, conditions: Sequence[Expr], variables: Sequence[Var]) -> bool:
    stated = [*in_range(*variables), *conditions]
    return finding.point is None or holds(stated, fill_entries(finding.point, stated))


def _run_z3(
    kind: type[Encoding],
    known: Mapping[Expr, int],
    checks: Sequence[Expr],
    variables: Sequence[Var],
    limits: Mapping[str, int],
) -> Finding | None:
    """One run of Z3. Its point may be spurious."""
    import z3

    contexts: list[z3.Context] = []

    # Every Z3 object lives and dies in here: ctypes and `__del__` would swallow a KeyboardInterrupt.
    def check() -> Finding | None:
        contexts.append(z3.Context())
        try:
            encoding = kind(known, contexts[0])
            solver = encoding.solver()
            solver.set(ctrl_c=False, **limits)  # Z3's own handler is global, and would answer "unknown".
            solver.add(*encoding.lemmas, *map(encoding.truth, checks))
            answer = solver.check()
            if answer != z3.sat:
                return Finding(None, "z3") if answer == z3.unsat else None
            model = solver.model()
            return Finding({var.name: encoding.value(model, var) for var in variables}, "z3")
        finally:
            contexts.clear()

    def cancel() -> None:
        for context in contexts[:]:
            with suppress(z3.Z3Exception):  # It reports the error of the call that it stopped.
                context.interrupt()

    return run_interruptibly(check, cancel)


def _greatest(order: Iterable[Expr], measure: Callable[[Expr, list[int]], int]) -> int:
    """The most that a measure reaches, up to a cap. It is given a node and its values at the operands."""
    counts: dict[Expr, int] = {}
    for expr in order:
        counts[expr] = min(measure(expr, [counts[arg] for arg in expr.args]), _MAX_LIMIT)
    return max(counts.values(), default=0)


def _factors(expr: Expr, below: list[int]) -> int:
    """The factors in a product, if nested products are written out. A literal has one for each word."""
    if isinstance(expr, Const):
        return 1 + expr.value.bit_length() // 64
    return sum(below) if expr.op in ("*", "<<") else 1 if _is_opaque(expr) else max(below, default=1)


def _monomials(expr: Expr, below: list[int]) -> int:
    """The terms in a polynomial, if products of sums are multiplied out and nothing is collected."""
    if expr.op in ("+", "-", "*"):
        return math.prod(below) if expr.op == "*" else sum(below)
    return 1 if _is_opaque(expr) else max(below, default=1)


def _degree(expr: Expr, below: list[int]) -> int:
    """Roughly the degree of the polynomial that Z3 will meet."""
    if (expr.op in DIVISIONS or expr.op == ">>") and below[1]:
        return max(below[0], below[1] + 1)  # A quotient is multiplied by its divisor.
    return sum(below) if expr.op in ("*", "<<") else max(below, default=int(isinstance(expr, Var)))


def _is_opaque(expr: Expr) -> bool:
    """Whether Z3 keeps this as one factor. It may see through other operators, and through powers of two."""
    if expr.op in DIVISIONS:
        divisor = expr.args[1]
        return not (isinstance(divisor, Const) and divisor.value.bit_count() == 1)
    return expr.op in COMPARISONS


def _mixes_bits(expr: Expr) -> bool:
    """Whether integers would need a term for each bit of this operator."""
    if expr.op in ("<<", ">>"):
        return not isinstance(expr.args[1], Const)
    return expr.op in ("&", "|", "^") and not any(isinstance(arg, Const) for arg in expr.args)
