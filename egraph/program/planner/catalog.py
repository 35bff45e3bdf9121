"""The numbered shapes, views and layouts of an e-graph. Equal ones mostly get one spelling and one number."""

import contextlib
from collections.abc import Sequence

from ...dump.canonical import Canonicalizer
from ...dump.script import Script, Term
from ...dump.writing import TermWriter, write_value
from ...errors import ArgumentError, Undecided
from ...expr.extents import Extent, is_literal, normalize, plain, product
from ...expr.nodes import Expr, as_expr, const
from ...expr.walk import postorder
from ...layout import views
from ...layout.formula import Formula
from ...layout.index_map import IndexMap, build_index_map
from ...layout.layout import FORMULA_FORMS, Layout, build_layout
from ...layout.shapes import Shape, coordinates, is_empty
from ...layout.simplifying import simplify_value
from ...simplifier.claims import equal
from ...simplifier.domain import Domain
from ...simplifier.outcome import Options
from ..plans.matrices import may_fit, with_strides

_OPTIONS = Options(report=False)
_MOST_NODES_SIMPLIFIED = 100
"""A chain of views that has grown past this is composed without simplifying, which would take long."""
_INVERSE_WORK = 20_000


class Catalog:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.shapes: list[Shape] = []
        self.views: list[IndexMap] = []
        self.layouts: list[Layout] = []
        self.layout_terms: list[Term] = []
        self.dense: set[int] = set()
        """The layouts that are known to fill a buffer from its start, and so may be those of temporaries."""
        self.view_terms: list[tuple[Term, Term]] = []
        """The map and the shape of the result."""
        self._numbers: dict[IndexMap | Layout, int] = {}
        self._shape_terms: dict[Shape, Term] = {}
        self._composed: set[int] = set()
        self._inverses: dict[int, IndexMap | None] = {}
        self._spellings = Canonicalizer(Domain())
        self._write = TermWriter(script)

    def shape(self, shape: Sequence[Extent]) -> Term:
        extents = self._canonical(shape)
        if extents not in self._shape_terms:
            self._shape_terms[extents] = term = self._write.shape(extents)
            self.script.assign("shape-number", term, len(self.shapes))
            if is_empty(extents) or not all(map(may_fit, extents[-2:])):
                self.script.state("is-beyond-blas", term)
            self.shapes.append(extents)
        return self._shape_terms[extents]

    def step(self, source: Shape, step: Formula) -> int:
        return self.view(build_index_map(step.shape, source, step.exprs, step.coords))

    def view(self, index_map: IndexMap, *, is_simple: bool = False) -> int:
        if index_map not in self._numbers:
            best = index_map
            if not (is_simple or moves_axes(best) or _is_large(best.entries)):
                best, _ = simplify_value(best, (), _OPTIONS)
            shape, source = self._canonical(index_map.shape), self._canonical(index_map.source)
            units = {coord for coord, extent in zip(best.coords, shape, strict=True) if is_literal(extent, 1)}
            entries = [const(0) if entry in units else entry for entry in best.entries]
            best = build_index_map(shape, source, entries, best.coords)
            self._numbers[index_map] = self._numbers[best] if best in self._numbers else self._new_view(best)
        return self._numbers[index_map]

    def composition(self, inner: int, outer: int) -> int:
        first, then = self.views[inner], self.views[outer]
        known = len(self.views)
        number = self.view(first._view(then._formula), is_simple=moves_axes(first) or moves_axes(then))
        if number >= known:
            self._composed.add(number)
        return number

    def is_composed(self, view: int) -> bool:
        return view in self._composed

    def is_bijection(self, view: int) -> bool:
        """Whether that was found on the way. It asks no new question."""
        return self._inverses.get(view) is not None

    def inverse(self, view: int) -> IndexMap | None:
        """None unless the view is proved a bijection. A composed view is undone link by link instead."""
        if view not in self._inverses:
            index_map = self.views[view]
            is_tried = moves_axes(index_map) or not self.is_composed(view)
            self._inverses[view] = self._inverse(view) if is_tried else None
        return self._inverses[view]

    def layout(self, layout: Layout, *, is_simple: bool = False) -> int:
        if layout not in self._numbers:
            best = layout if is_simple and layout.form in FORMULA_FORMS else simplify_stored_layout(layout)
            exprs = self._canonical(best.exprs) if best.form == "strided" else best.exprs
            best = build_layout(best.form, self._canonical(layout.shape), best.bits, exprs, best.coords)
            if best not in self._numbers:
                self._numbers[best] = len(self.layouts)
                self.layout_terms.append(write_value(self.script, best))
                self.script.assign("layout-number", self.layout_terms[-1], len(self.layouts))
                if best.form in ("row_major", "column_major"):
                    self.dense.add(len(self.layouts))
                self.layouts.append(best)
            self._numbers[layout] = self._numbers[best]
        return self._numbers[layout]

    def view_layout(self, layout: int, view: int) -> int:
        """Most of these are never chosen, so they are simplified only as far as finding strides."""
        viewed = self.layouts[layout]._view(self.views[view]._formula)
        if viewed.form in FORMULA_FORMS and not _is_large(viewed.exprs):
            viewed = with_strides(viewed) or viewed
        return self.layout(viewed, is_simple=True)

    def source_layout(self, layout: int, view: int) -> int:
        inverse = self.inverse(view)
        assert inverse is not None
        # Simplifying again after moving axes could respell an offset, and a transpose might never cancel.
        return self.layout(self.layouts[layout]._view(inverse._formula), is_simple=moves_axes(inverse))

    def _canonical(self, extents: Sequence[Extent]) -> Shape:
        return tuple(
            extent
            if isinstance(extent, int)
            else plain(self._spellings.canonical(as_expr(normalize(extent))))
            for extent in extents
        )

    def _new_view(self, index_map: IndexMap) -> int:
        self._numbers[index_map] = number = len(self.views)
        term, source, result = (
            write_value(self.script, index_map),
            self.shape(index_map.source),
            self.shape(index_map.shape),
        )
        self.views.append(index_map)
        self.view_terms.append((term, result))
        self.script.state("is-view", number, term, source, result)
        read = set(postorder(index_map.entries))
        axes = enumerate(zip(index_map.coords[::-1], index_map.shape[::-1], strict=True))
        ignored = [axis for axis, (coord, extent) in axes if coord not in read and not is_literal(extent, 1)]
        for axis in ignored:
            self.script.state("ignores-axis", number, axis)
        if not ignored:
            self.script.state("may-precede-cast", number)
        return number

    def _inverse(self, view: int) -> IndexMap | None:
        index_map = self.views[view]
        shape, source = index_map.shape, index_map.source
        if equal(product(shape), product(source)) is not True or is_literal(product(shape), 0):
            return None
        if moves_axes(index_map):
            coords = coordinates(source, shape)
            read = dict(zip(index_map.entries, coords, strict=True))
            pairs = zip(index_map.coords, shape, strict=True)
            if not all(coord in read or is_literal(extent, 1) for coord, extent in pairs):
                return None
            return build_index_map(source, shape, [read.get(coord, 0) for coord in index_map.coords], coords)
        reshape = views.reshape(source, shape)
        if self._numbers.get(build_index_map(shape, source, reshape.exprs, reshape.coords)) == view:
            back = views.reshape(shape, source)
            return build_index_map(source, shape, back.exprs, back.coords)
        with contextlib.suppress(ArgumentError, Undecided):
            return index_map.inverse(work=_INVERSE_WORK)
        return None


def simplify_stored_layout(layout: Layout) -> Layout:
    is_settled = layout.form == "row_major" or _is_large(layout.exprs)
    return layout if is_settled else simplify_value(layout, (), _OPTIONS)[0]


def moves_axes(index_map: IndexMap) -> bool:
    """Whether it only reorders whole axes, drops axes of extent 1 and adds broadcast ones."""
    extents: dict[Expr, Extent] = dict(zip(index_map.coords, index_map.shape, strict=True))
    for entry, extent in zip(index_map.entries, index_map.source, strict=True):
        if (1 if entry is const(0) else extents.pop(entry, None)) != extent:
            return False
    return True


def _is_large(exprs: Sequence[Expr]) -> bool:
    return len(postorder(exprs)) > _MOST_NODES_SIMPLIFIED
