"""The cheapest way to write a layout or an index map."""

from collections import Counter
from collections.abc import Sequence

from ..errors import ContradictionError, Undecided
from ..expr.extents import Extent, is_literal, plain
from ..expr.functions import eq, logical_and
from ..expr.nodes import Const, Expr, as_expr
from ..simplifier import arithmetic
from ..simplifier.claims import nonempty
from ..simplifier.conditions import is_always_empty
from ..simplifier.deciding import decide
from ..simplifier.outcome import Options, Report
from .formula import bind
from .index_map import IndexMap, build_index_map
from .layout import Layout, build_layout, offset_formula
from .shapes import Shape, column_major_strides, row_major_strides
from .strides import find_strided_form, stride_claims


class _Simplifier:
    """Asks the engine several questions under one set of facts, and adds up their reports."""

    def __init__(self, facts: Sequence[Expr], options: Options) -> None:
        self.facts = facts
        self.options = options
        self.reports: list[Report] = []

    def everywhere(self, values: Sequence[Extent], also: Sequence[Expr] = ()) -> Shape:
        exprs = [as_expr(value) for value in values]
        if all(isinstance(expr, Const) for expr in exprs):
            return tuple(map(plain, exprs))
        outcome = arithmetic.simplify(exprs, [*self.facts, *also], self.options)
        self.reports.append(outcome.report)
        return tuple(map(plain, outcome.exprs))

    def where_read(self, values: Sequence[Extent], shape: Shape) -> Shape:
        """Simplify for the sizes at which the shape has a coordinate. If it never has, any value will do."""
        if is_always_empty(shape, self.facts):
            return (0,) * len(values)
        try:
            return self.everywhere(values, nonempty(shape))
        except ContradictionError:
            if (
                decide(as_expr(0), [*self.facts, *(as_expr(extent) >= 1 for extent in shape)]).status
                != "proved"
            ):
                raise
            return (0,) * len(values)

    def proves(self, claim: Expr, shape: Shape) -> bool:
        if isinstance(claim, Const):
            return claim.value != 0
        return decide(claim, [*self.facts, *nonempty(shape)]).status == "proved"

    def cost(self, values: Sequence[Extent]) -> float:
        return self.options.cost(*map(as_expr, values)) if values else 0

    def report(self) -> Report:
        matches: Counter[str] = Counter()
        for report in self.reports:
            matches.update(report.matches)
        stopped = any(report.stop_reason == "budget" for report in self.reports)
        return Report(
            sum(report.iterations for report in self.reports),
            sum(report.nodes for report in self.reports),
            "budget" if stopped else "saturated",
            dict(matches),
        )


def simplify_index_map(
    index_map: IndexMap, facts: Sequence[Expr], options: Options
) -> tuple[IndexMap, Report]:
    """The map with its entries simplified together, so that they share work."""
    simplifier = _Simplifier(facts, options)
    # The engine takes every range to be non-empty, so a question with coordinates would narrow the sizes.
    extents = simplifier.everywhere((*index_map.shape, *index_map.source))
    shape, source = extents[: index_map.rank], extents[index_map.rank :]
    formula = bind(index_map.shape, index_map.coords, index_map.entries, (*index_map.source, *facts))
    entries = simplifier.where_read(formula.exprs, shape)
    simplest = build_index_map(shape, source, entries, formula.coords)
    return simplest._built_from(index_map._sizes), simplifier.report()


def simplify_layout(layout: Layout, facts: Sequence[Expr], options: Options) -> tuple[Layout, Report]:
    """The layout in the most specific form that is proved to hold and whose `exprs` cost no more."""
    simplifier = _Simplifier(facts, options)
    return _find_form(layout, simplifier)._built_from(layout._sizes), simplifier.report()


def _find_form(layout: Layout, simplifier: _Simplifier) -> Layout:
    shape, bits = simplifier.everywhere(layout.shape), layout.bits
    if layout.form == "row_major" or is_always_empty(shape, simplifier.facts):
        return build_layout("row_major", shape, bits)
    if layout.form == "column_major":
        return _find_strided_form(shape, bits, (0, *column_major_strides(shape)), simplifier)
    if layout.form == "strided":
        return _find_strided_form(shape, bits, simplifier.where_read(layout.exprs, shape), simplifier)

    formula = offset_formula(layout).apart_from(simplifier.facts)
    (offset,) = simplifier.where_read(formula.exprs, shape)
    same_form = build_layout(layout.form, shape, bits, [offset], formula.coords)
    budget = simplifier.cost(layout.exprs)
    try:
        parts = find_strided_form(same_form, simplifier.facts)
    except Undecided:
        parts = None
    if parts is not None:
        strided = _find_strided_form(shape, bits, simplifier.where_read(parts, shape), simplifier)
        if simplifier.cost(strided.exprs) <= budget:
            return strided
    if layout.form == "bit_offset" and simplifier.proves(eq(offset % bits, 0), shape):
        in_elements = simplifier.where_read([offset // bits], shape)
        if simplifier.cost(in_elements) <= budget:
            return build_layout("element_offset", shape, bits, in_elements, formula.coords)
    return same_form


def _find_strided_form(shape: Shape, bits: int, parts: Shape, simplifier: _Simplifier) -> Layout:
    """The layout with this `(offset, *strides)`: row-major if it is that, else column-major, else strided."""
    start, strides = parts[0], parts[1:]
    if simplifier.proves(eq(start, 0), shape):
        for form in ("row_major", "column_major"):
            dense = row_major_strides(shape) if form == "row_major" else column_major_strides(shape)
            claims = stride_claims(shape, strides, dense).values()
            if not claims or simplifier.proves(logical_and(*claims), shape):
                return build_layout(form, shape, bits)
    steps = [0 if is_literal(extent, 1) else stride for extent, stride in zip(shape, strides, strict=True)]
    return build_layout("strided", shape, bits, (start, *steps))
