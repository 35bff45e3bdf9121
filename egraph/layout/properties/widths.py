"""Whether index arithmetic can be done in integers of a given width."""

import itertools
from collections.abc import Mapping, Sequence

from ...expr.functions import logical_and, logical_not, where
from ...expr.intervals import intervals
from ...expr.nodes import Expr, Table, Var, const
from ...expr.operators import LAZY, branches
from ...expr.walk import postorder, substitute
from ...prover.entries import fill_entries, list_room, unknown_tables
from ...prover.problem import holds, in_range
from ...prover.sampling import list_corners
from ...prover.verdict import Verdict
from ...simplifier.domain import Domain

_MOST_CORNERS = 16


def decide_fit(
    roots: Sequence[Expr],
    bits: int,
    domain: Domain,
    coords: Sequence[Var] = (),
    literals: Mapping[Expr, Expr] = {},
) -> Verdict:
    """Whether the coordinates and all parts of the roots fit. `literals` is as `read_unfolded` gives it."""
    if domain.is_empty:
        return Verdict("proved", None, "arithmetic")
    claim = _all_fit([*coords, *roots], literals, 1 << (bits - 1))
    if claim is const(1):
        return Verdict("proved", None, "arithmetic")
    domain = domain.assuming(list_room(unknown_tables(roots)))
    everything = [*domain.sizes, *coords]
    refutes = [*in_range(*everything), *domain.facts, logical_not(claim)]
    for corner in itertools.islice(list_corners(everything), _MOST_CORNERS):
        if holds(refutes, corner := fill_entries(corner, refutes)):
            return Verdict("refuted", corner, "sampling")._shrinking(lambda: refutes, domain.sizes, coords)
    return domain.decide(claim, coords)


def _all_fit(roots: Sequence[Expr], literals: Mapping[Expr, Expr], limit: int) -> Expr:
    """The claim that each subexpression that is read lies in [-limit, limit), less what intervals settle."""
    order = postorder(roots)
    values = dict(zip(order, substitute(order, literals) if literals else order, strict=True))
    always, ranges = const(1), intervals(values.values())

    def both(claims: Sequence[Expr]) -> Expr:
        return logical_and(*[claim for claim in dict.fromkeys(claims) if claim is not always] or [always])

    fit: dict[Expr, Expr] = {}
    for expr, value in values.items():
        if isinstance(expr, Table):
            fit[expr] = always
            continue
        below = [fit[arg] for arg in expr.args]
        if expr.op in LAZY:
            then, otherwise = branches(expr.op, [always, *below[1:]])
            below[1:] = [then if then is otherwise else where(values[expr.args[0]], then, otherwise)]
        low, high = ranges[value]
        fit[expr] = both([*below, *[value >= -limit] * (low < -limit), *[value < limit] * (high >= limit)])
    return both([fit[root] for root in roots])
