"""The small questions that shapes and views ask about extents. Ring arithmetic settles most of them."""

import contextlib
import contextvars
import functools
import math
from collections.abc import Callable, Iterator, Sequence

from ..errors import ContradictionError, RestrideError, Undecided
from ..expr.extents import Extent, is_plainly_nonnegative, normalize, plain
from ..expr.functions import eq, logical_and, maximum, minimum
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Var, brief, const, variable
from ..expr.walk import describe_point, postorder, substitute, variables
from . import arithmetic

Claim = bool | Expr
"""A bool once it is settled, otherwise a condition."""

_DEEPEST = 16
"""The e-graph sees only the outline of a deeper extent, so a view's work does not grow along a chain."""
_OUTLINE_DEPTH = 8

assumed: contextvars.ContextVar[tuple[Expr, ...]] = contextvars.ContextVar("assumed", default=())
"""Facts about the sizes that views may rely on: those of the trace in progress."""


@contextlib.contextmanager
def assuming(facts: Sequence[Expr]) -> Iterator[None]:
    token = assumed.set(tuple(facts))
    try:
        yield
    finally:
        assumed.reset(token)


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
    """Whether the claim is readily seen to hold. Use it only to choose between two correct results.

    The e-graph alone must prove it, so that no search decides how a result is written.
    """
    if isinstance(claim, bool):
        return claim
    outline, parts = _outline(claim)
    return _is_proved_once(outline) if parts else _is_proved(claim, assumed.get())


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
    from .deciding import decide  # Late, as static shapes never need the prover.

    condition = eq(0, 1) if claim is False else claim
    if condition.depth > _DEEPEST and is_known(condition):
        return
    try:
        verdict = decide(condition, (*facts, *assumed.get()))
        point = None if verdict else verdict.witness
    except Undecided:
        raise Undecided(
            f"cannot tell whether `{brief(condition)}` always holds, and otherwise {message()}. "
            f"To settle it, {advise_narrowing([condition, *facts])}"
        ) from None
    if point is not None:
        values = describe_point(point)
        raise error(f"{message()} (when {brief(values, 200)})" if values else message())


def advise_narrowing(roots: Sequence[Expr]) -> str:
    """How to make a question easier. It asks for a bound only on the variables that have none."""
    if endless := [var.name for var in variables(roots) if var.high is None]:
        return f"bound {brief(', '.join(endless))} with max="
    return "narrow the ranges, or ask at fixed sizes"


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


def _outline(root: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """The top of an expression, with a variable for each deep part below, and what those variables stand for.

    Each ranges over every value of its part, so what holds of the outline holds of the expression.
    """
    if root.depth <= _DEEPEST:
        return root, {}

    def is_cut(expr: Expr) -> bool:
        return _OUTLINE_DEPTH < expr.depth <= root.depth - _OUTLINE_DEPTH

    parts = list(filter(is_cut, postorder([root], lambda expr: () if is_cut(expr) else expr.args)))
    ranges = intervals(parts)
    names: dict[Expr, Expr] = {}
    for number, part in enumerate(parts):
        low, high = ranges[part]
        ends = [None if math.isinf(end) else const(int(end)) for end in (low, high + 1)]
        names[part] = variable(f"part{number}'", ends[0], ends[1])
    return substitute([root], names)[0], {name: part for part, name in names.items()}


def _is_proved(claim: Expr, facts: Sequence[Expr] = ()) -> bool:
    try:
        return bool(arithmetic.find_constant(claim, facts))
    except ContradictionError:
        return False


_is_proved_once = functools.lru_cache(maxsize=256)(_is_proved)  # A chain's outlines repeat.


def simplify_extent(value: Extent, facts: Sequence[Expr] = ()) -> Extent:
    return value if isinstance(value, int) else plain(arithmetic.simplify([value], facts).exprs[0])


def simplify_near_root(value: Extent) -> Extent:
    """`simplify_extent`, which leaves the deep parts of an extent as they are."""
    if isinstance(value, int):
        return value
    outline, parts = _outline(value)
    return plain(substitute(arithmetic.simplify([outline], ()).exprs, parts)[0])
