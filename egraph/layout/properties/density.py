"""Whether some order of a layout's axes is row-major."""

from collections.abc import Iterable

from ...errors import UndefinedError
from ...expr.extents import evaluate_extent
from ...expr.nodes import as_expr
from ...expr.walk import evaluate
from ...prover.entries import fill_entries
from ...prover.problem import Point
from ...prover.verdict import Verdict
from ...simplifier.arguments import Facts
from ...simplifier.domain import Domain
from ..layout import FORMULA_FORMS, Layout
from ..masks import ALWAYS
from ..shapes import Shape, row_major_strides
from ..strides import decide_strides, has_strides
from .cases import decide_cropped
from .contiguity import Order, decide_contiguity
from .placement import Placement, place_layouts


def decide_order(layout: Layout, order: Order, assume: Facts, work: int | None) -> Verdict:
    """Whether the elements follow each other without gaps, in row-major order of these axes."""
    if layout.valid is ALWAYS:
        return has_strides(layout, _dense_strides(layout.shape, order), assume, work)
    domain, (placement,) = place_layouts([layout], assume, work)
    if domain.is_empty:
        return Verdict("proved", None, "arithmetic")

    def of_box(box: Layout, domain: Domain) -> Verdict:
        return decide_strides(box, _dense_strides(box.shape, order), domain.facts, domain.work)

    verdict = decide_cropped(placement, domain, of_box)
    return decide_contiguity(placement, domain, order)[0] if verdict is None else verdict


def _dense_strides(shape: Shape, order: Order) -> Shape:
    in_order = row_major_strides(tuple(shape[axis] for axis in order))
    return tuple(in_order[place] for place in sorted(range(len(order)), key=order.__getitem__))


def decide_density(layout: Layout, assume: Facts, work: int | None) -> tuple[Verdict, Order]:
    """The verdict, and the order that it is about.

    At one size, only the order of the steps from the first coordinate to its neighbours can be dense. A
    witness holds sizes, and a coordinate that is misplaced in that order.
    """
    domain, (placement,) = place_layouts([layout], assume, work)
    order = tuple(range(layout.rank))
    if domain.is_empty:
        return Verdict("proved", None, "arithmetic"), order
    if placement.masks:

        def of_box(box: Layout, domain: Domain) -> Verdict:
            nonlocal order
            verdict, order = decide_density(box, domain.facts, domain.work)
            return verdict

        verdict = decide_cropped(placement, domain, of_box)
        return decide_contiguity(placement, domain, None) if verdict is None else (verdict, order)
    sizes = next(domain.sample_sizes(layout.shape), None) if not domain.is_static else {}
    tried = []

    def is_only_candidate(sizes: Point) -> bool:
        only = _order_of_steps(layout, placement, sizes)
        return _long_axes(layout.shape, sizes, order) == _long_axes(layout.shape, sizes, only)

    while True:
        if sizes is not None:
            order = _order_of_steps(layout, placement, sizes)
        if order in tried:  # Each of several orders is dense at some sizes, and none at all of them.
            return Verdict("unknown", None, "the dense order depends on the sizes"), order
        tried.append(order)
        verdict = decide_strides(
            layout, _dense_strides(layout.shape, order), domain.facts, domain.work, is_only_candidate
        )
        sizes = verdict._point
        if sizes is None or domain.is_static or is_only_candidate(sizes):
            return verdict, order


def _long_axes(shape: Shape, sizes: Point, order: Iterable[int]) -> list[int]:
    return [axis for axis in order if evaluate_extent(shape[axis], sizes) > 1]


def _order_of_steps(layout: Layout, placement: Placement, sizes: Point) -> tuple[int, ...]:
    """The axes by falling step at these sizes. Unit axes keep their places."""
    axes = tuple(range(layout.rank))
    neighbours = [placement.offset_at([int(other == axis) for other in axes]) for axis in axes]
    sizes = fill_entries(sizes, [*map(as_expr, layout.shape), *layout.exprs[1:], *neighbours])
    moving = _long_axes(layout.shape, sizes, axes)
    strides = None if layout.form in FORMULA_FORMS else layout.strides
    try:
        steps = {
            axis: evaluate_extent(strides[axis], sizes) if strides else evaluate(neighbours[axis], sizes)
            for axis in moving
        }
    except UndefinedError:  # No order is dense.
        return axes
    falling = iter(sorted(moving, key=lambda axis: -steps[axis]))
    return tuple(next(falling) if axis in steps else axis for axis in axes)
