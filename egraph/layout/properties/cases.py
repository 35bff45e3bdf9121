"""Taking a joined or padded layout apart, into ones that the quick solvers can read."""

from collections.abc import Callable, Sequence

from ...expr.definedness import definedness
from ...expr.extents import Extent, evaluate_extent, normalize
from ...expr.functions import eq
from ...expr.nodes import Expr, as_expr, is_condition
from ...expr.walk import always_read, conjuncts, find_containing, postorder, substitute
from ...prover.verdict import Verdict
from ...simplifier.domain import Domain
from ..formula import bind
from ..layout import Layout, layout_of_formula
from ..masks import ALWAYS, NEVER, intersect, settle
from .placement import Placement
from .sums import Sums, negate

_MOST_CASES = 32


def split_cases(placement: Placement) -> list[Placement]:
    """A placement for each branch of its `where`s, or itself if they are many. They share no element."""
    cases, pending = [], [placement]
    while pending:
        case = pending.pop()
        if (condition := _find_choice(case)) is None:
            cases.append(case)
            continue
        for truth, mask in ((NEVER, negate(condition)), (ALWAYS, condition)):
            valid, *exprs = settle(substitute(case.exprs, {condition: truth}), case.coords)
            if valid is not NEVER:
                pending.append(case.with_exprs([intersect([mask, valid]), *exprs]))
        if len(cases) + len(pending) > _MOST_CASES:
            return [placement]
    return cases


def _find_choice(placement: Placement) -> Expr | None:
    """The condition of an outermost `where` that every element reads."""
    read = always_read([*conjuncts(placement.masks), *placement.exprs[1:]])
    conditions = [expr.args[0] for expr in read[::-1] if expr.op == "where" and is_condition(expr.args[0])]
    coords = set(placement.coords)
    varying = find_containing(postorder(conditions), lambda expr: expr in coords)
    return next((condition for condition in conditions if condition in varying), None)


def is_element(placement: Placement, coord: Sequence[Extent], values: Sequence[Expr]) -> Expr:
    """The condition that there is an element at the coordinate, with these entries or this offset."""
    there = placement.at(coord)
    inside = [
        part
        for index, extent in zip(map(as_expr, coord), placement.shape, strict=True)
        for part in (index >= 0, index < extent)
    ]
    found = intersect([*inside, there.valid, *map(eq, there.entries or [there.offset], values)])
    return intersect([definedness(found), found])


def decide_cropped(
    placement: Placement, domain: Domain, ask: Callable[[Layout, Domain], Verdict]
) -> Verdict | None:
    """If the elements fill a box of coordinates, the verdict on the layout that is that box."""
    sums = Sums([], placement.coords, domain, placement.masks)
    if not sums.is_box:
        return None
    if sums.is_void:
        return Verdict("proved", None, "arithmetic")
    lows = [sums.range_of(var)[0] for var in placement.coords]
    shape = tuple(normalize(sums.range_of(var)[1] - sums.range_of(var)[0] + 1) for var in placement.coords)
    offset = placement.offset_at([var + low for var, low in zip(placement.coords, lows, strict=True)])
    formula = bind(shape, placement.coords, [offset], domain.sizes)
    # A fact that names each size keeps the coordinates' names, and puts every size into the witness.
    named = sums.domain.assuming(eq(var, var) for var in domain.sizes)
    verdict = ask(layout_of_formula(formula, placement.bits, in_bits=placement.unit != placement.bits), named)
    if (point := verdict.witness) is None:
        return verdict
    for var, low in zip(placement.coords, lows, strict=True):
        point[var.name] = point.get(var.name, 0) + evaluate_extent(low, point)
    return Verdict("refuted", point, verdict.method)
