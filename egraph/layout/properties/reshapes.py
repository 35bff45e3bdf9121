"""Whether a reshape has strides, and which axes of the source prevent it.

Two neighbouring axes are *joined* if the outer stride is the inner stride times the inner extent. A reshape
of a strided layout has strides exactly if the new shape has a boundary wherever two axes are not joined.
"""

import contextlib
import itertools
import math
from collections.abc import Sequence

from ...errors import ArgumentError, UndefinedError
from ...expr.definedness import definedness
from ...expr.extents import evaluate_extent, is_literal, linear_parts, product, weighted_sum
from ...expr.functions import eq, logical_and, ne
from ...expr.nodes import as_expr, brief
from ...expr.walk import evaluate
from ...prover.entries import fill_entries
from ...prover.problem import Point
from ...prover.verdict import Verdict
from ...simplifier import arithmetic
from ...simplifier.arguments import Facts
from ...simplifier.claims import equal
from ...simplifier.domain import Domain
from ..layout import FORMULA_FORMS, Layout, offset_formula
from ..masks import ALWAYS
from ..shapes import OneOrMany, Shape, row_major_strides
from ..strides import bends, find_strided_form, is_strided
from .cases import decide_cropped
from .placement import Placement, decide_at_sizes, place_layouts


def find_blocking_axes(
    layout: Layout, shape: OneOrMany, assume: Facts, work: int | None
) -> tuple[tuple[int, int], ...]:
    view = layout.reshape(shape)
    verdict, domain = decide_view(layout, view, assume, work)
    if verdict:
        return ()
    sizes = (verdict._point if domain.is_static else verdict.witness) or {}
    if layout.valid is ALWAYS:
        parts = find_strided_form(layout, domain.facts)
    elif domain.tables:
        parts = _read_strides(layout)
    else:
        (placement,) = place_layouts([layout], domain.facts, work)[1]
        own, parts = _fit_strides(placement.at_sizes(domain.sizes, sizes), Domain(work=domain.work))
        parts = parts if own else None
    if parts is None:
        raise ArgumentError(
            f"{brief(layout, 200)} has no strides even before the reshape, so none of its axes is the cause"
        )
    sizes = fill_entries(sizes, [*map(as_expr, (*layout.shape, *parts, *view.shape)), *domain.facts])
    return tuple(_breaks(*(_at(values, sizes) for values in (layout.shape, parts[1:], view.shape))))


def decide_view(layout: Layout, view: Layout, assume: Facts, work: int | None) -> tuple[Verdict, Domain]:
    domain, (_, placement) = place_layouts([layout, view], assume, work)
    if domain.is_empty or view.form in ("row_major", "strided"):
        return Verdict("proved", None, "arithmetic"), domain
    if placement.masks:
        return _decide_padded_view(layout, placement, domain), domain
    if layout.form not in FORMULA_FORMS:
        strides = layout.strides or ()
        if not _breaks(layout.shape, strides, view.shape):
            return Verdict("proved", None, "arithmetic"), domain
        for sizes in () if domain.tables else domain.sample_sizes(layout.shape) if domain.sizes else [{}]:
            with contextlib.suppress(UndefinedError):
                shape = _at(layout.shape, sizes)
                if breaks := _breaks(shape, _at(strides, sizes), _at(view.shape, sizes)):
                    # The first element after the innermost break is where evenly spaced ones go wrong.
                    there = placement.at_sizes(domain.sizes, sizes)
                    point = there.unravel(math.prod(shape[breaks[-1][1] :]))
                    _check_bend(there, point, domain.at_one_size())
                    return _refute(layout, view, sizes | point, domain), domain
    return is_strided(view, domain.facts, domain.work), domain


def _refute(layout: Layout, view: Layout, point: Point, domain: Domain) -> Verdict:
    """No axis shrinks to a unit axis, which would hide that it blocks the reshape."""
    formula = offset_formula(view).apart_from(domain.sizes)
    long_axes = [as_expr(extent) > 1 for extent in layout.shape if evaluate_extent(extent, point) > 1]
    return Verdict("refuted", point, "arithmetic")._shrinking(
        lambda: [*domain.facts, *long_axes, bends(formula)], domain.sizes, formula.coords
    )


def _read_strides(layout: Layout) -> Shape | None:
    """The start and the strides of a padded layout, if its offset is written with them."""
    parts = None if layout.form == "bit_offset" else linear_parts(layout.exprs[0], layout.coords)
    return None if parts is None else (parts[0], *parts[1])


def _decide_padded_view(layout: Layout, view: Placement, domain: Domain) -> Verdict:
    """Whether some strides place the elements, whatever they do with the padding."""
    if (parts := _read_strides(layout)) and not _breaks(layout.shape, parts[1:], view.shape):
        return Verdict("proved", None, "arithmetic")
    verdict = decide_cropped(view, domain, lambda box, domain: is_strided(box, domain.facts, domain.work))
    if verdict is not None:
        return verdict
    if domain.is_static:
        return _fit_strides(view, domain)[0]

    def at_one_size(sizes: Point) -> Verdict:
        return _fit_strides(view.at_sizes(domain.sizes, sizes), domain.at_one_size())[0]

    if (verdict := decide_at_sizes(domain, view.shape, at_one_size)) is not None:
        return verdict
    if view.unit == view.bits and arithmetic.find_affine(
        view.offset, view.coords, [*domain.facts, view.valid]
    ):
        return Verdict("proved", None, "e-graph")
    return domain.unknown()


def _fit_strides(view: Placement, domain: Domain) -> tuple[Verdict, Shape | None]:
    """Whether a start and strides place the elements of a static layout, and the last that were tried.

    Those that fit the elements seen so far are `best` plus the integer combinations of `free`. Each
    counterexample leaves one fewer in `free`, or shows that there are none.
    """
    width, domain = len(view.shape) + 1, domain.assuming(view.masks)
    best, free = [0] * width, [[int(i == j) for i in range(width)] for j in range(width)]
    has_address = definedness(view.offset)
    while True:
        linear = weighted_sum(zip((1, *view.coords), best, strict=True)) * (view.bits // view.unit)
        verdict = domain.decide(logical_and(has_address, eq(view.offset, linear)), view.coords)
        if (point := verdict.witness) is None or not evaluate(has_address, point):
            return verdict, tuple(best)
        row = [1, *(point[var.name] for var in view.coords)]

        def effect(change: Sequence[int], row: Sequence[int] = row) -> int:
            return sum(a * b for a, b in zip(change, row, strict=True)) * view.bits

        pivot, idle = [0] * width, []
        for change in free:  # Euclid's algorithm leaves only one of them with an effect here.
            while effect(change):
                times = effect(pivot) // effect(change)
                pivot, change = change, [a - times * b for a, b in zip(pivot, change, strict=True)]
            idle += [change] * any(change)
        missing = evaluate(view.address, point) - effect(best)
        if not effect(pivot) or missing % effect(pivot):
            return verdict, tuple(best)
        best, free = [a + missing // effect(pivot) * b for a, b in zip(best, pivot, strict=True)], idle


def _at(values: Shape, sizes: Point) -> tuple[int, ...]:
    return tuple(evaluate_extent(value, sizes) for value in values)


def _breaks(shape: Shape, strides: Shape, wanted: Shape) -> list[tuple[int, int]]:
    """The neighbouring axes that are seen neither to be joined nor to be kept apart by the new shape."""
    inside, boundaries = row_major_strides(shape), {*row_major_strides(wanted), product(wanted)}
    axes: Sequence[int] = [axis for axis, extent in enumerate(shape) if not is_literal(extent, 1)]
    return [
        (outer, inner)
        for outer, inner in itertools.pairwise(axes)
        if inside[outer] not in boundaries
        and equal(strides[outer], strides[inner] * shape[inner]) is not True
    ]


def _check_bend(view: Placement, point: Point, domain: Domain) -> None:
    axes = range(len(view.shape))
    start = view.offset_at([0 for _ in axes])
    steps = [
        (view.coords[axis], view.offset_at([int(other == axis) for other in axes]) - start)
        for axis in axes
        if point[view.coords[axis].name]
    ]
    domain.check_witness(point, view.coords, ne(view.offset, weighted_sum(steps, start)), "arithmetic")
