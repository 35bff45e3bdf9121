"""Does a claim hold on its whole domain? A proof, a counterexample, or "unknown"."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    ContradictionError,
    InternalError,
    LimitError,
    UndefinedError,
)
from ..expr.definedness import definedness
from ..expr.intervals import intervals
from ..expr.nodes import Const, Expr, Table, Var, brief, const, node, quote, variable
from ..expr.operators import DIVISIONS
from ..expr.walk import declarations, evaluate, operands_and_bounds, postorder
from ..prover.entries import fill_entries, has_legal_entries, list_room
from ..prover.enumeration import enumerate_points
from ..prover.exhaustive import QUICK_ENUMERATION, search
from ..prover.problem import Finding, Point, holds, in_range
from ..prover.sampling import sample_points
from ..prover.verdict import Verdict
from . import arithmetic

DEFAULT_WORK = 4_000_000
"""The most steps that Z3 takes, and that enumeration takes, for one claim."""

_SAMPLES = 40
_WORK_PER_SAMPLED_NODE = 10
_MOST_SIMPLIFICATIONS = 3
_LARGE_CLAIM = 400
"""Past so many subexpressions the e-graph takes seconds, so points are tried before it."""
_SMALL_CLAIM = 64
"""A claim that stays larger than this is too dear to simplify a second way."""


def check_work(work: int | None) -> int:
    """A `work=` argument, checked even where the answer needs no search."""
    if work is None:
        return DEFAULT_WORK
    if not isinstance(work, int) or isinstance(work, bool):
        raise ArgumentTypeError(f"work is a count of steps, so an integer; got {quote(work)}")
    if work < 0:
        raise ArgumentError(f"work is a count of steps, so at least 0; got {brief(work)}")
    return work


def decide(
    claim: Expr, facts: Sequence[Expr] = (), *, work: int = DEFAULT_WORK, over: Sequence[Expr] = ()
) -> Verdict:
    """Whether the claim is non-zero at every point of the ranges where the facts hold and it is defined.

    A refutation's witness gives every variable a value. `over` lists further variables of the domain, which
    nothing need read, or expressions: the witness also gives the entries of unknown tables that those, the
    claim, the facts and the ranges read. An empty domain proves any claim.

    >>> import restride as rs
    >>> i = rs.var("i", 1000)
    >>> decide(i * i >= i).status, decide(rs.ne(i * i, 49)).witness
    ('proved', {'i': 7})
    """
    check_work(work)
    declared = declarations([claim, *facts, *over])
    names = [var for var in declared if isinstance(var, Var)]
    unknown = [table for table in declared if isinstance(table, Table) and table.entries is None]
    facts = [*facts, *list_room(unknown)]
    try:
        finding = _find_counterexample(claim, facts, names, work)
    except ContradictionError:  # The engine found the domain empty.
        finding = Finding(None, "e-graph")
    if finding is None:
        return Verdict("unknown", None, f"no answer within work={work}")
    if finding.point is None:
        return Verdict("proved", None, finding.method)
    conditions = [*in_range(*names), *facts, node("not", claim)]
    point = fill_entries(finding.point, [*conditions, *over]) if unknown else finding.point
    if not (holds(conditions, point) and has_legal_entries(point, unknown)):
        if _is_past_limits(conditions, point):
            return Verdict("unknown", None, "the values are too large to check a counterexample")
        raise InternalError(
            f"{finding.method} gave {brief(point)}, which does not refute `{brief(claim)}`: "
            "this is a fault in restride"
        )
    return Verdict("refuted", point, finding.method)._shrinking(lambda: conditions, [*names, *over])


def _is_past_limits(conditions: Sequence[Expr], point: Point) -> bool:
    """Bounds can refute at a point whose values are too large to compute."""
    try:
        all(evaluate(condition, point) for condition in conditions)
    except (LimitError, UndefinedError) as error:
        return isinstance(error, LimitError)
    return False


def _find_counterexample(
    claim: Expr, facts: Sequence[Expr], names: Sequence[Var], work: int
) -> Finding | None:
    denial = node("not", claim)
    if _size(claim) <= _LARGE_CLAIM:
        finding = _by_rules(claim, facts) or _by_points(denial, facts, names, work, QUICK_ENUMERATION)
    else:
        finding = _by_points(denial, facts, names, work, work) or _by_rules(claim, facts)
    if finding:
        return finding
    # The simpler claim may read fewer variables, and may be defined at more points.
    simpler = _simplify_claim(claim, facts)
    if isinstance(simpler, Const) and simpler.value:
        return Finding(None, "e-graph")
    finding = search([*facts, definedness(claim), node("not", simpler)], names, work)
    if finding is None and simpler is not claim:  # A cheaper form may have a longer period.
        finding = enumerate_points([*facts, denial], names, work)
    return finding or _by_fresh_extents(claim, facts, names, work)


def _by_fresh_extents(claim: Expr, facts: Sequence[Expr], names: Sequence[Var], work: int) -> Finding | None:
    """A claim about a grid of `cdiv(m, 128)` tiles holds if it does for any number of tiles."""
    ranges = intervals(names)
    rounded = [expr for expr, (least, most) in ranges.items() if expr.op in DIVISIONS and least <= most]
    order = postorder([*names, claim, *facts], operands_and_bounds)
    if not rounded or any(isinstance(expr, Table) for expr in order):
        return None
    new: dict[Expr | None, Any] = {None: None}
    for expr in order:
        if expr in rounded:
            least, most = ranges[expr]
            low, high = (None if math.isinf(end) else const(int(end)) for end in (least, most + 1))
            new[expr] = variable(f"extent{rounded.index(expr)}'", low, high)
        elif isinstance(expr, Var):
            new[expr] = variable(expr.name, new[expr.low], new[expr.high], expr.multiple_of)
        else:
            new[expr] = node(expr.op, *[new[arg] for arg in expr.args]) if expr.args else expr
    verdict = decide(new[claim], [new[fact] for fact in facts], work=work)
    return Finding(None, verdict.method) if verdict.status == "proved" else None


def _by_rules(claim: Expr, facts: Sequence[Expr]) -> Finding | None:
    with suppress(UndefinedError):  # A claim that is defined nowhere is left to the searches.
        if claim.value if isinstance(claim, Const) else arithmetic.find_constant(claim, facts):
            return Finding(None, "e-graph")
    return None


def _by_points(
    denial: Expr, facts: Sequence[Expr], names: Sequence[Var], work: int, most_enumerated: int
) -> Finding | None:
    affordable = -(-work // (_WORK_PER_SAMPLED_NODE * _size(denial)))
    for point in sample_points(names, facts, min(affordable, _SAMPLES), [denial]):
        if holds([denial], point):
            return Finding(point, "sampling")
    return enumerate_points([*facts, denial], names, min(work, most_enumerated))


def _simplify_claim(claim: Expr, facts: Sequence[Expr]) -> Expr:
    """The smallest form that is found.

    Which rules fire depends on what else is in the question. So the sides of an equation are first simplified
    alone, which takes them most of the way to one form, and the equation as it was written is a second try.
    """
    forms = [claim]
    with suppress(UndefinedError):
        if claim.op == "==":
            sides = [arithmetic.simplify([side], facts).exprs[0] for side in claim.args]
            forms.append(_shrink(node("==", *sides), facts))
        if len(forms) == 1 or 1 < _size(forms[-1]) <= _SMALL_CLAIM:
            forms.append(_shrink(claim, facts))
    return min(forms[::-1], key=_size)


def _shrink(claim: Expr, facts: Sequence[Expr]) -> Expr:
    """Two terms that the rules left apart are often written alike, and then cancel in the next pass."""
    for _ in range(_MOST_SIMPLIFICATIONS):
        before, (claim,) = claim, arithmetic.simplify([claim], facts).exprs
        if isinstance(claim, Const) or _size(claim) * 4 > _size(before) * 3:
            break
    return claim


def _size(expr: Expr) -> int:
    return len(postorder([expr]))
