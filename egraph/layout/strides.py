"""Whether a layout has strides, where it starts, and whether it is dense."""

import contextlib
from collections.abc import Callable, Sequence

from ..errors import ContradictionError, LimitError, Undecided, UndefinedError
from ..expr.definedness import definedness
from ..expr.extents import Extent, exact_quotient, is_literal, linear_parts, normalize, weighted_sum
from ..expr.functions import eq, logical_and, logical_not, logical_or, where
from ..expr.nodes import Const, Expr, as_expr, brief, const
from ..expr.walk import evaluate, substitute, variables
from ..prover.entries import unknown_tables
from ..prover.problem import Point
from ..prover.sampling import sample_points
from ..prover.verdict import Verdict
from ..simplifier import arithmetic
from ..simplifier.arguments import Facts
from ..simplifier.claims import advise_narrowing, nonempty, simplify_extent
from ..simplifier.deciding import check_work, decide
from ..simplifier.domain import is_always_empty
from .formula import Formula
from .layout import FORMULA_FORMS, Layout, live_sizes, offset_formula
from .masks import ALWAYS
from .shapes import Shape
from .values import facts_about, valid_at

_TRIES = 6


def find_offset(layout: Layout) -> Extent | None:
    if is_always_empty(layout.shape):
        return 0
    facts = nonempty(layout.shape)
    if layout.valid is not ALWAYS and not _holds(valid_at(layout, [0] * layout.rank), facts, layout):
        return None
    return _in_elements(layout, _simplify(_near_origin(offset_formula(layout)), facts), facts)


def find_strided_form(layout: Layout, facts: Sequence[Expr] = ()) -> Shape | None:
    """`(offset, *strides)` in elements, or None if it is proved that there are none.

    An axis of extent 1 gets the stride 0, and an empty layout gets zeros throughout.
    """
    if is_always_empty(layout.shape, facts):
        return (0,) * (layout.rank + 1)
    formula = offset_formula(layout).apart_from(facts)
    facts = [*facts, *nonempty(layout.shape)]
    if formula.valid is not ALWAYS and not _holds(formula.valid, facts, layout):
        return None
    if _bends_somewhere(formula, facts):
        return None
    parts = _linear_by_rules(formula, facts)
    if parts is None:
        parts, claim = _only_candidate(formula, facts)
        if not _holds(claim, facts, layout):
            return None
    result = [_in_elements(layout, parts[0], facts)]
    for extent, step in zip(layout.shape, parts[1:], strict=True):
        result.append(0 if is_literal(extent, 1) else _in_elements(layout, step, [*facts, *_has_two(extent)]))
    whole = tuple(part for part in result if part is not None)
    return whole if len(whole) == len(result) else None


def is_strided(layout: Layout, facts: Sequence[Expr], work: int) -> Verdict:
    """Whether a non-empty layout is evenly spaced along each axis, in whole elements.

    A witness holds a coordinate that is not where the first one and its neighbours put it.
    """
    formula = offset_formula(layout).apart_from(facts)
    (offset,) = formula.exprs
    facts = [*facts, *nonempty(layout.shape)]
    claims = [eq(offset % layout.bits, 0)] if layout.form == "bit_offset" else []
    if _is_static(formula) and (coord := _bend(formula)) is not None:
        point = {var.name: i for var, i in zip(formula.coords, coord, strict=True)}
        return Verdict("refuted", point, "sampling")._shrinking(lambda: [bends(formula)], (), formula.coords)
    if _linear_by_rules(formula, facts) is None:
        claims.append(_only_candidate(formula, facts)[1])
    return decide(logical_and(1, *claims), facts, work=work, over=[*formula.free, *formula.coords])


def bends(formula: Formula) -> Expr:
    """Non-zero at a coordinate that is not where the first one and its neighbours put it."""
    (offset,) = formula.exprs
    first: dict[Expr, Expr] = dict.fromkeys(formula.coords, const(0))
    linear = start = substitute([offset], first)[0]
    for var in formula.coords:
        linear += where(var, var * (substitute([offset], first | {var: const(1)})[0] - start), 0)
    return logical_not(_strictly_equal(offset - linear, 0))


def _is_static(formula: Formula) -> bool:
    return not (formula.free or unknown_tables([*formula.exprs, *formula.coords]))


def _near_origin(formula: Formula, axis: int | None = None) -> Extent:
    """The offset at the first coordinate, or one step from it along an axis."""
    return formula.at([int(other == axis) for other in range(len(formula.shape))])[0]


def _bends_somewhere(formula: Formula, facts: Sequence[Expr]) -> bool:
    """Whether a few tries, at a few values of the symbolic sizes, rule strides out."""
    if _is_static(formula):
        return _bend(formula) is not None
    (offset,) = formula.exprs
    if linear_parts(offset, formula.coords) is not None:
        return False
    names = variables([*formula.coords, *formula.free, *facts])
    for point in sample_points(names, facts, _TRIES, reading=[offset]):
        origin = {**point, **{var.name: 0 for var in formula.coords}}
        with contextlib.suppress(UndefinedError, LimitError):
            start = linear = evaluate(offset, origin)
            for var in formula.coords:
                if point[var.name]:
                    linear += point[var.name] * (evaluate(offset, {**origin, var.name: 1}) - start)
            if linear != evaluate(offset, point):
                return True
    return False


def _bend(formula: Formula) -> list[Extent] | None:
    """A coordinate of a static offset that rules strides out. A few tries spare a long chain the e-graph."""
    coord: list[Extent] = [0] * len(formula.shape)
    try:
        (start,) = formula.at(coord)
        steps = []
        for axis, extent in enumerate(formula.shape):
            coord = [int(other == axis and not is_literal(extent, 1)) for other in range(len(coord))]
            steps.append(formula.at(coord)[0] - start)
    except UndefinedError:  # Strides give every coordinate an address.
        return coord
    return _misplaced_probe(formula, start, steps)


def _misplaced_probe(formula: Formula, start: Extent, steps: Sequence[Extent]) -> list[Extent] | None:
    """One of three coordinates of a static offset, if it is not where these strides would put it."""
    for sixths in (6, 3, 4):
        coord = [(extent - 1) * sixths // 6 for extent in formula.shape]
        try:
            if formula.at(coord)[0] != weighted_sum(zip(coord, steps, strict=True), start):
                return coord
        except UndefinedError:
            return coord
    return None


def _linear_by_rules(formula: Formula, facts: Sequence[Expr]) -> Shape | None:
    (offset,) = formula.exprs
    if (as_written := linear_parts(offset, formula.coords)) is not None:
        return as_written[0], *as_written[1]
    try:
        found = arithmetic.find_affine(offset, formula.coords, facts)
    except ContradictionError:  # The layout is empty at every size.
        return (0,) * (len(formula.shape) + 1)
    return None if found is None else tuple(normalize(part) for part in (found[0], *found[1]))


def _only_candidate(formula: Formula, facts: Sequence[Expr]) -> tuple[Shape, Expr]:
    """The start and the steps to its neighbours, which fit if any strides do, and the claim that they fit."""
    (offset,) = formula.exprs
    origin = _near_origin(formula)
    start, steps = _simplify(origin, facts), []
    for axis, extent in enumerate(formula.shape):
        step: Extent = 0
        if not is_literal(extent, 1):
            step = _simplify(_near_origin(formula, axis) - origin, [*facts, *_has_two(extent)])
        if isinstance(extent, Expr) and decide(definedness(as_expr(step)), facts).status != "proved":
            step = where(extent > 1, step, 0)
        steps.append(step)
    linear = as_expr(weighted_sum(zip(formula.coords, steps, strict=True), start))
    # `decide` skips the points where its claim is undefined, and only the offset may cause such a point.
    agrees, has_offset = _strictly_equal(linear, offset), definedness(offset)
    return (start, *steps), agrees if isinstance(has_offset, Const) else where(has_offset, agrees, 1)


def _strictly_equal(a: Expr, b: Extent) -> Expr:
    """`a == b`, and false where `a` is undefined."""
    has_value = definedness(a)
    return eq(a, b) if isinstance(has_value, Const) and has_value.value else logical_and(has_value, eq(a, b))


def _in_elements(layout: Layout, value: Extent, facts: Sequence[Expr]) -> Extent | None:
    """A distance in the layout's own unit as whole elements, or None if it is not always that."""
    if layout.form != "bit_offset":
        return value
    if (quotient := exact_quotient(value, layout.bits)) is not None:
        return quotient
    if _holds(eq(value % layout.bits, 0), facts, layout):
        return _simplify(value // layout.bits, facts)
    return None


def _has_two(extent: Extent) -> list[Expr]:
    return [extent > 1] if isinstance(extent, Expr) else []


def _simplify(value: Extent, facts: Sequence[Expr]) -> Extent:
    try:
        return simplify_extent(normalize(value), facts)
    except ContradictionError:  # No coordinate ever reads the value.
        return 0


def _holds(claim: Expr, facts: Sequence[Expr], layout: Layout) -> bool:
    verdict = decide(claim, facts)
    if verdict.status == "unknown":
        raise Undecided(
            f"cannot tell whether {brief(layout, 200)} has strides and an offset in whole elements "
            f"({verdict.method}): {advise_narrowing([claim, *facts])}"
        )
    return verdict.status == "proved"


def has_strides(layout: Layout, strides: Shape, assume: Facts, work: int | None) -> Verdict:
    """Whether the layout has these strides, from any start. A witness holds a misplaced coordinate."""
    work = check_work(work)
    facts = facts_about(assume, live_sizes(layout), layout)
    if is_always_empty(layout.shape, facts):
        return Verdict("proved", None, "arithmetic")
    return decide_strides(layout, strides, facts, work)


def decide_strides(
    layout: Layout,
    strides: Shape,
    facts: Sequence[Expr],
    work: int,
    accept: Callable[[Point], bool] = lambda point: True,
) -> Verdict:
    """`has_strides` for a layout with no extent of 0, under facts that have been checked.

    The witness shrinks only to points that are accepted.
    """
    formula = offset_formula(layout).apart_from(facts)

    def misplaced() -> list[Expr]:
        (offset,) = formula.exprs
        (start,) = substitute([offset], dict.fromkeys(formula.coords, const(0)))
        steps = [stride * (layout.bits // layout._unit) for stride in strides]
        expected = weighted_sum(zip(formula.coords, steps, strict=True), start)
        return [*facts, logical_not(_strictly_equal(offset - expected, 0))]

    verdict = _compare_strides(layout, formula, strides, facts, work)
    return verdict._shrinking(misplaced, formula.free, formula.coords, accept)


def _compare_strides(
    layout: Layout, formula: Formula, strides: Shape, facts: Sequence[Expr], work: int
) -> Verdict:
    # These leave out the sizes at which the layout is empty, and put every variable into the witness.
    facts = [*facts, *nonempty(layout.shape), *(eq(var, var) for var in formula.free)]
    origin = {var.name: 0 for var in formula.coords}
    if layout.form in FORMULA_FORMS:
        steps = [normalize(stride * (layout.bits // layout._unit)) for stride in strides]
        try:
            start = _near_origin(formula)
        except UndefinedError:
            return Verdict("refuted", origin, "arithmetic")
        if _is_static(formula) and (coord := _misplaced_probe(formula, start, steps)) is not None:
            return Verdict("refuted", dict(zip(origin, coord, strict=True)), "sampling")
        expected = weighted_sum(zip(formula.coords, steps, strict=True), start)
        verdict = decide(_strictly_equal(formula.exprs[0], expected), facts, work=work)
        point = verdict._point
        return verdict if point is None else Verdict("refuted", origin | point, verdict.method)

    assert layout.strides is not None
    claims = stride_claims(layout.shape, layout.strides, strides)
    if not claims:
        return Verdict("proved", None, "arithmetic")
    verdict = Verdict("refuted", {}, "arithmetic")
    if facts or not _is_static(formula):
        verdict = decide(logical_and(*claims.values()), facts, work=work)
    if (point := verdict._point) is None:
        return verdict
    axis = next(axis for axis, claim in claims.items() if not evaluate(claim, point))
    return Verdict("refuted", origin | {formula.coords[axis].name: 1} | point, verdict.method)


def stride_claims(shape: Shape, actual: Shape, wanted: Shape) -> dict[int, Expr]:
    """By axis, what is left to prove for two sets of strides to place a non-empty shape alike."""
    gaps = [normalize(have - want) for have, want in zip(actual, wanted, strict=True)]
    return {
        axis: logical_or(eq(gap, 0), eq(extent, 1))
        for axis, (extent, gap) in enumerate(zip(shape, gaps, strict=True))
        if not is_literal(extent, 1) and not is_literal(gap, 0)
    }
