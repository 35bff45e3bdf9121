"""The cheapest way to write a layout or an index map."""

import itertools
from collections.abc import Sequence
from typing import cast

from ..errors import ContradictionError, Undecided
from ..expr.extents import Extent, is_literal, plain
from ..expr.functions import eq, logical_and
from ..expr.nodes import Const, Expr, as_expr
from ..simplifier.claims import nonempty
from ..simplifier.domain import Domain, is_always_empty
from ..simplifier.outcome import Options, Report, sum_reports
from .formula import bind
from .index_map import IndexMap, build_index_map
from .layout import Layout, build_layout, offset_formula
from .masks import ALWAYS, NEVER, as_mask
from .shapes import Shape, column_major_strides, row_major_strides
from .strides import find_strided_form, stride_claims
from .values import V, formula_of, with_mask


def simplify_value(value: V, facts: Sequence[Expr], options: Options) -> tuple[V, Report]:
    """An index map's entries are simplified together, so that they share work.

    A layout gets the most specific form that is proved to hold and whose `exprs` cost no more. Comparing
    strides here is a shortcut, which saves building an e-graph: `EGraph.extract` takes a form only if the
    rules of layouts.egg derive it.
    """
    reports: list[Report] = []
    domain = Domain(facts=facts, options=options, reports=reports)
    simplest = _simplify_unpadded(value, domain) if value.valid is ALWAYS else _simplify_padded(value, domain)
    return cast(V, simplest._built_from(value._sizes)), sum_reports(reports)


def _simplify_unpadded(value: IndexMap | Layout, domain: Domain) -> IndexMap | Layout:
    return _find_form(value, domain) if isinstance(value, Layout) else _simplify_entries(value, domain)


def _simplify_padded(value: IndexMap | Layout, domain: Domain) -> IndexMap | Layout:
    """The mask first, and then the offset or the entries with the mask as a fact."""
    formula = formula_of(value).apart_from(domain.facts)
    valid = _simplify_mask(formula.valid, value.shape, domain)
    if valid is ALWAYS:
        return _simplify_unpadded(with_mask(value), domain)
    extents = _everywhere((*value.shape, *(value.source if isinstance(value, IndexMap) else ())), domain)
    shape, source = extents[: value.rank], extents[value.rank :]
    inside, cost = domain.assuming([formula.valid]), domain.options.cost
    exprs = (0,) * len(formula.exprs) if valid is NEVER else _where_read(formula.exprs, shape, inside)
    # The two were simplified apart, which may have lost work that they shared.
    pairs = itertools.product((valid, formula.valid), (tuple(map(as_expr, exprs)), formula.exprs))
    valid, exprs = min(pairs, key=lambda pair: cost(pair[0], *pair[1]))
    if isinstance(value, IndexMap):
        return build_index_map(shape, source, exprs, formula.coords, valid)
    form, bits = value.form, value.bits
    if form == "bit_offset" and _proves(eq(exprs[0] % bits, 0), shape, inside):
        in_elements = _where_read([exprs[0] // bits], shape, inside)
        if cost(valid, as_expr(in_elements[0])) <= cost(formula.valid, *formula.exprs):
            form, exprs = "element_offset", in_elements
    return build_layout(form, shape, bits, exprs, formula.coords, valid)


def _simplify_mask(valid: Expr, shape: Shape, domain: Domain) -> Expr:
    """A constant if the rules or the prover show that it is one."""
    if is_always_empty(shape, domain.facts):
        return ALWAYS
    simpler = as_mask(as_expr(_where_read([valid], shape, domain)[0]))
    if _proves(simpler, shape, domain):
        return ALWAYS
    return NEVER if _proves(eq(simpler, 0), shape, domain) else simpler


def _everywhere(values: Sequence[Extent], domain: Domain) -> Shape:
    exprs = [as_expr(value) for value in values]
    is_static = all(isinstance(expr, Const) for expr in exprs)
    return tuple(map(plain, exprs if is_static else domain.simplify(exprs).exprs))


def _where_read(values: Sequence[Extent], shape: Shape, domain: Domain) -> Shape:
    """Simplify for the sizes at which the shape has a coordinate. If it never has, any value will do."""
    if not is_always_empty(shape, domain.facts):
        try:
            return _everywhere(values, domain.assuming(nonempty(shape)))
        except ContradictionError:
            filled = domain.assuming(as_expr(extent) >= 1 for extent in shape)
            if filled.decide(as_expr(0)).status != "proved":
                raise
    return (0,) * len(values)


def _proves(claim: Expr, shape: Shape, domain: Domain) -> bool:
    if isinstance(claim, Const):
        return claim.value != 0
    return domain.assuming(nonempty(shape)).decide(claim).status == "proved"


def _simplify_entries(index_map: IndexMap, domain: Domain) -> IndexMap:
    # The engine takes every range to be non-empty, so a question with coordinates would narrow the sizes.
    extents = _everywhere((*index_map.shape, *index_map.source), domain)
    shape, source = extents[: index_map.rank], extents[index_map.rank :]
    formula = bind(index_map.shape, index_map.coords, index_map.entries, (*index_map.source, *domain.facts))
    return build_index_map(shape, source, _where_read(formula.exprs, shape, domain), formula.coords)


def _find_form(layout: Layout, domain: Domain) -> Layout:
    shape, bits = _everywhere(layout.shape, domain), layout.bits
    if layout.form == "row_major" or is_always_empty(shape, domain.facts):
        return build_layout("row_major", shape, bits)
    if layout.form == "column_major":
        return _find_strided_form(shape, bits, (0, *column_major_strides(shape)), domain)
    if layout.form == "strided":
        return _find_strided_form(shape, bits, _where_read(layout.exprs, shape, domain), domain)

    formula = offset_formula(layout).apart_from(domain.facts)
    (offset,) = _where_read(formula.exprs, shape, domain)
    same_form = build_layout(layout.form, shape, bits, [offset], formula.coords)
    cost = domain.options.cost
    budget = cost(*layout.exprs)
    try:
        parts = find_strided_form(same_form, domain.facts)
    except Undecided:
        parts = None
    if parts is not None:
        strided = _find_strided_form(shape, bits, _where_read(parts, shape, domain), domain)
        if (cost(*strided.exprs) if strided.exprs else 0) <= budget:
            return strided
    if layout.form == "bit_offset" and _proves(eq(offset % bits, 0), shape, domain):
        in_elements = _where_read([offset // bits], shape, domain)
        if cost(as_expr(in_elements[0])) <= budget:
            return build_layout("element_offset", shape, bits, in_elements, formula.coords)
    return same_form


def _find_strided_form(shape: Shape, bits: int, parts: Shape, domain: Domain) -> Layout:
    """The layout with this `(offset, *strides)`: row-major if it is that, else column-major, else strided."""
    start, strides = parts[0], parts[1:]
    if _proves(eq(start, 0), shape, domain):
        for form in ("row_major", "column_major"):
            dense = row_major_strides(shape) if form == "row_major" else column_major_strides(shape)
            claims = stride_claims(shape, strides, dense).values()
            if not claims or _proves(logical_and(*claims), shape, domain):
                return build_layout(form, shape, bits)
    steps = [0 if is_literal(extent, 1) else stride for extent, stride in zip(shape, strides, strict=True)]
    return build_layout("strided", shape, bits, (start, *steps))
