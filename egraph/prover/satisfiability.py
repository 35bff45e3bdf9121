"""Refusing a question whose ranges and facts leave no point to ask about."""

from collections.abc import Sequence

from ..errors import ContradictionError
from ..expr.nodes import Const, Expr, Var, brief
from ..expr.walk import describe_range, operands_and_bounds, variables
from .entries import list_room, unknown_tables
from .sampling import sample_points

_ATTEMPTS = 64
_WORK = 200_000
_MOST_FACTS_TO_SIFT = 12


def require_satisfiable(facts: Sequence[Expr], roots: Sequence[Expr]) -> None:
    """Raise ContradictionError if it is proved that no point is in all the ranges and meets all the facts.

    >>> import restride as rs
    >>> i = rs.var("i", 8)
    >>> require_satisfiable([i > 2, i > 9], [i])
    Traceback (most recent call last):
    restride.errors.ContradictionError: the fact `i > 9` contradicts 0 <= i < 8: drop it, or widen a range
    """
    names = variables([*roots, *facts])
    facts = [*facts, *list_room(unknown_tables([*roots, *facts]))]
    if not has_no_point(facts, names):
        return
    needed = list(dict.fromkeys(facts))
    if len(needed) <= _MOST_FACTS_TO_SIFT:  # Name only the facts that take part.
        for fact in tuple(needed):
            if has_no_point(others := [other for other in needed if other is not fact], names):
                needed = others
    raise ContradictionError(_explanation(needed, names))


def has_no_point(facts: Sequence[Expr], names: Sequence[Var]) -> bool:
    """Whether it is proved, with little work, that no point meets the facts."""
    if next(sample_points(names, facts, _ATTEMPTS), None) is not None:
        return False
    from .exhaustive import search

    finding = search(facts, names, _WORK)
    return finding is not None and finding.point is None


def _explanation(facts: Sequence[Expr], names: Sequence[Var]) -> str:
    dependent = [var for var in names if not all(isinstance(end, Const) for end in operands_and_bounds(var))]
    ranges = brief(", ".join(map(describe_range, variables([*facts, *dependent]) or names)), 400)
    if not facts:
        return f"the ranges contradict each other, so one is always empty: no point has {ranges}"
    listed = brief(", ".join(f"`{brief(fact)}`" for fact in facts), 400)
    if len(facts) == 1:
        return f"the fact {listed} contradicts {ranges or 'itself'}: drop it, or widen a range"
    return f"the facts {listed} contradict each other where {ranges}: drop one, or widen a range"
