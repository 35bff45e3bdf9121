"""Whether index arithmetic can be done in integers of a given width."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from ...errors import ArgumentError, ArgumentTypeError
from ...expr.functions import logical_and, logical_not, where
from ...expr.intervals import intervals
from ...expr.nodes import Const, Expr, ExprLike, Var, brief, const, quote
from ...expr.parsing import Ranges, as_expression, declare, read_unfolded
from ...expr.walk import postorder, substitute, variables
from ...interop.arrays import Array, layout_if_array
from ...prover.problem import Point, holds, in_range
from ...prover.satisfiability import require_satisfiable
from ...prover.verdict import Verdict
from ...simplifier.arguments import Facts, SymPy, check_facts, without_sympy
from ...simplifier.deciding import check_work
from ...simplifier.domain import Domain
from ..formula import bind
from ..index_map import IndexMap
from ..layout import Layout
from .placement import check_domain, place_layouts

_WIDEST = 256
_MOST_CORNERS = 16


def fits(
    value: Layout | Array | IndexMap | ExprLike | SymPy | str,
    bits: int = 32,
    *,
    vars: Ranges | None = None,
    assume: Facts = (),
    work: int | None = None,
) -> Verdict:
    """Whether every value that is computed on the way, as written, fits a signed integer of this width.

    For a layout these are its coordinates and the parts of its offset, in the unit of its form.

    >>> fits("i * j // 4", vars={"i": 2**16, "j": 2**16}).witness
    {'i': 65535, 'j': 65535}
    >>> fits("i // 4 * j", vars={"i": 2**16, "j": 2**16}).status
    'proved'
    """
    if isinstance(bits, bool) or not hasattr(bits, "__index__"):
        raise ArgumentTypeError(f"bits is a width, so an integer such as 32; got {quote(bits)}")
    if not 1 <= bits <= _WIDEST:
        raise ArgumentError(f"bits is a width from 1 to {_WIDEST}, such as 32; got {brief(bits)}")
    (given,), vars, assume = without_sympy([value], vars, assume)
    names, value = declare(vars), value if isinstance(value, str) else layout_if_array(given)
    literals: dict[Expr, Expr] = {}
    coords: Sequence[Var] = ()
    if isinstance(value, Layout):
        domain, (placement,) = place_layouts([value], assume, work)
        coords, roots = placement.coords, [placement.offset]
    elif isinstance(value, IndexMap):
        formula = bind(value.shape, value.coords, value.entries, value.source)
        domain = check_domain(formula.free, [value], assume, work)
        formula = formula.apart_from(domain.sizes)
        coords, roots = formula.coords, list(formula.exprs)
    else:
        roots = [as_expression(value, names)]
        if facts := check_facts(assume, roots, names):
            require_satisfiable(facts, roots)
        domain = Domain(variables([*roots, *facts]), facts, check_work(work))
        if isinstance(value, str):
            roots[0], literals = read_unfolded(value, names)
    if domain.is_empty:
        return Verdict("proved", None, "arithmetic")
    claim = _all_fit([*coords, *roots], literals, 1 << (int(bits) - 1))
    if claim is const(1):
        return Verdict("proved", None, "arithmetic")
    everything = [*domain.sizes, *coords]
    refutes = [*(part for var in everything for part in in_range(var)), *domain.facts, logical_not(claim)]
    for corner in itertools.islice(_corners(everything), _MOST_CORNERS):
        if holds(refutes, corner):
            return Verdict("refuted", corner, "sampling")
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
        below = [fit[arg] for arg in expr.args]
        if expr.op in ("and", "or"):
            below.insert(2 if expr.op == "and" else 1, always)
        if len(below) == 3 and below[1] is not below[2]:
            below[1:] = [where(values[expr.args[0]], *below[1:])]
        low, high = ranges[value]
        fit[expr] = both([*below, *[value >= -limit] * (low < -limit), *[value < limit] * (high >= limit)])
    return both([fit[root] for root in roots])


def _corners(names: Sequence[Var]) -> Iterator[Point]:
    """Corners of static ranges: all variables at their greatest, then each one alone at its least."""
    ends = {
        var.name: (var.low.value, var.high.value - 1)
        for var in names
        if isinstance(var.low, Const) and isinstance(var.high, Const)
    }
    if len(ends) == len(names):
        top = {name: high for name, (_, high) in ends.items()}
        yield top
        yield from (top | {name: low} for name, (low, _) in ends.items())
