"""Comparisons of extents. Ring arithmetic settles most; the rest are questions for the layer above."""

from collections.abc import Callable, Sequence

from ..errors import RestrideError, Undecided
from ..expr.extents import Extent, is_plainly_nonnegative, normalize, plain
from ..expr.functions import eq, logical_and, maximum, minimum
from ..expr.nodes import Expr, Var, brief

Claim = bool | Expr
"""A bool once it is settled, otherwise a condition."""


def at_most(a: Extent, b: Extent) -> Claim:
    gap = normalize(b - a)
    if isinstance(gap, int):
        return gap >= 0
    return is_plainly_nonnegative(gap) or (not is_plainly_nonnegative(-1 - gap) and a <= b)


def equal(a: Extent, b: Extent) -> Claim:
    gap = 0 if a is b else normalize(b - a)
    return gap == 0 if isinstance(gap, int) else eq(a, b)


def all_of(*claims: Claim) -> Claim:
    if any(claim is False for claim in claims):
        return False
    conditions = [claim for claim in claims if isinstance(claim, Expr)]
    return logical_and(*conditions) if conditions else True


def within(index: Extent, extent: Extent) -> Claim:
    if isinstance(index, Var) and index.high is not None and equal(plain(index.high), extent) is True:
        return at_most(0, index)
    return all_of(at_most(0, index), at_most(index + 1, extent))


def is_known(claim: Claim) -> bool:
    """Whether the claim is readily seen to hold. Use it only to choose between two correct results."""
    if isinstance(claim, bool):
        return claim
    from .conditions import follows_from_rules

    return follows_from_rules(claim)


def require(
    claim: Claim, error: type[RestrideError], message: Callable[[], str], facts: Sequence[Expr] = ()
) -> None:
    """Return only if the claim is proved for every value of its variables.

    A counterexample raises `error`, and a claim that is neither proved nor refuted raises `Undecided`.
    """
    if claim is True:
        return
    if claim is False and not facts:
        raise error(message())
    from .conditions import find_counterexample

    condition = eq(0, 1) if claim is False else claim
    try:
        point = find_counterexample(condition, facts)
    except Undecided:
        raise Undecided(
            f"cannot tell whether `{brief(condition)}` always holds, and otherwise {message()}. "
            "Narrow the variables' ranges, or state them with min=, max= and multiple_of="
        ) from None
    if point is not None:
        values = ", ".join(f"{name} = {value}" for name, value in point.items())
        raise error(f"{message()} (when {brief(values, 200)})" if values else message())


def smaller(a: Extent, b: Extent) -> Extent:
    """`min(a, b)`, without the operator where one side is known to win."""
    a_wins = _order(a, b)
    return plain(minimum(a, b)) if a_wins is None else a if a_wins else b


def larger(a: Extent, b: Extent) -> Extent:
    a_wins = _order(b, a)
    return plain(maximum(a, b)) if a_wins is None else a if a_wins else b


def _order(a: Extent, b: Extent) -> bool | None:
    forward, backward = at_most(a, b), at_most(b, a)
    if forward is True or backward is True:
        return forward is True
    return True if is_known(forward) else False if is_known(backward) else None


def nonempty(shape: Sequence[Extent]) -> list[Expr]:
    """The facts that hold wherever the shape, which has no literal 0, has a coordinate."""
    return [extent >= 1 for extent in shape if isinstance(extent, Expr) and at_most(1, extent) is not True]
