"""The tensor and kernel rules of an e-graph, and Python's answers to what they ask."""

from collections.abc import Callable, Mapping, Sequence

from ... import rules
from ...dump.script import Script
from ...expr.extents import Extent
from ...expr.walk import postorder
from ...layout import views
from ...layout.index_map import build_index_map
from ...layout.layout import build_layout
from ...layout.shapes import Shape, coordinates
from ...simplifier.claims import at_most, is_known
from ..listing import Listing
from ..plans.kernels import write_kernel_rules
from ..plans.matrices import Matrices, find_matrices
from .catalog import Catalog
from .writing import Boundary, ProgramWriter

_BASE_ROUNDS = 24
_MOST_NODES_COMPOSED = 1000
"""Past this size a chain of views is not composed further, and a plan copies it somewhere."""


class TensorRules:
    """The `Extension` of an e-graph that holds programs."""

    def __init__(self, script: Script, *, relax_rounding: bool = False) -> None:
        self.script, self.catalog = script, Catalog(script)
        self.rules = "\n".join(
            [*map(rules.source, ("programs", "views", "tensors", "kernels")), write_kernel_rules()]
        )
        self.rounds = _BASE_ROUNDS
        self.matrices: dict[int, Matrices] = {}
        """By layout, for those that BLAS can read."""
        self._handlers: dict[str, Callable[..., None]] = {
            "wants-transpose": self._transpose,
            "wants-product-views": self._product_views,
            "wants-factors": self._factors,
            "wants-composition": self._composition,
            "wants-row-major": self._row_major,
            "wants-inverse": self._inverse,
            "wants-source-layout": self._source_layout,
            "wants-view-layout": self._view_layout,
            "wants-matrix-form": self._matrix_form,
        }
        self.questions: Sequence[str] = tuple(self._handlers)
        self._answered: set[tuple[str, tuple[int, ...]]] = set()
        self._matrix_sums: set[int] = set()
        self._sources: list[tuple[int, int]] = []
        self._writer = ProgramWriter(self.catalog, relax_rounding=relax_rounding)

    def add(self, listing: Listing) -> Boundary:
        boundary = self._writer.add(listing)
        # A chain is composed a link each round, and layouts then go back along it and forward again.
        self.rounds = _BASE_ROUNDS + 3 * self._writer.longest_chain
        return boundary

    def answer(self, asked: Mapping[str, Sequence[tuple[int, ...]]]) -> None:
        for number, shape, _, i, j in asked["wants-factors"]:
            if j >= 0 and self._has_elements_along(shape, (i, j)):
                self._matrix_sums.add(number)
        for question, handler in self._handlers.items():
            for row in asked[question]:
                if (question, row) not in self._answered:
                    self._answered.add((question, row))
                    handler(*row)
        for viewed, source in self._sources:  # A layout may be found dense after its source was found.
            if viewed in self.catalog.dense:
                self.catalog.dense.add(source)

    def _transpose(self, shape: int) -> None:
        source = self.catalog.shapes[shape]
        self.catalog.step(source, views.permute(source, [*range(len(source) - 2), -1, -2]))

    def _product_views(self, left: int, right: int) -> None:
        a, b = self.catalog.shapes[left], self.catalog.shapes[right]
        (rows, inner), columns = a[-2:], b[-1]
        for batch, kept, axes in ((a[:-2], rows, (2, 0)), (b[:-2], columns, (1, 0))):
            outer = reversed(range(3, 3 + len(batch)))
            self._axis_view((*batch, rows, columns, inner), (*batch, kept, inner), [*outer, *axes])

    def _axis_view(self, shape: Sequence[Extent], source: Shape, axes: Sequence[int | None]) -> int:
        """The view whose entries are these coordinates, counted from the last. None is 0."""
        coords = coordinates(shape, source)
        entries = [0 if axis is None else coords[~axis] for axis in axes]
        return self.catalog.view(build_index_map(shape, source, entries, coords))

    def _has_elements_along(self, shape: int, axes: Sequence[int]) -> bool:
        return all(is_known(at_most(1, self.catalog.shapes[shape][~axis])) for axis in axes if axis >= 0)

    def _factors(self, number: int, shape: int, k: int, i: int, j: int) -> None:
        if (j < 0 and number in self._matrix_sums) or not self._has_elements_along(shape, (i, j)):
            return
        whole = self.catalog.shapes[shape]
        axes = range(len(whole))[::-1]
        batch = [axis for axis in axes if axis not in (i, j, k)]

        def extents(order: Sequence[int]) -> Shape:
            return tuple(1 if axis < 0 else whole[~axis] for axis in order)

        def view(result: Sequence[int], source: Sequence[int]) -> int:
            places = [result[::-1].index(axis) if axis in result else None for axis in source]
            return self._axis_view(extents(result), extents(source), places)

        back = view([axis for axis in axes if axis != k], [*batch, i, j])
        self.script.state(
            "factors", number, i, j, view([*batch, i, k], axes), view([*batch, k, j], axes), back
        )

    def _composition(self, inner: int, outer: int) -> None:
        if len(postorder(self.catalog.views[inner].entries)) <= _MOST_NODES_COMPOSED:
            self.script.state("composes-to", inner, outer, self.catalog.composition(inner, outer))

    def _row_major(self, shape: int, bits: int) -> None:
        self.catalog.layout(build_layout("row_major", self.catalog.shapes[shape], bits))

    def _inverse(self, view: int) -> None:
        if self.catalog.inverse(view) is not None:
            self.script.state("has-inverse", view)
        elif not self.catalog.is_composed(view):
            self.script.state("has-no-inverse", view)

    def _source_layout(self, layout: int, view: int) -> None:
        terms, source = self.catalog.layout_terms, self.catalog.source_layout(layout, view)
        self._sources.append((layout, source))
        self.script.state("source-layout", terms[layout], view, terms[source])
        self.script.state("view-layout", terms[source], view, terms[layout])
        self._answered.add(("wants-view-layout", (source, view)))

    def _view_layout(self, layout: int, view: int) -> None:
        terms, viewed = self.catalog.layout_terms, self.catalog.view_layout(layout, view)
        self.script.state("view-layout", terms[layout], view, terms[viewed])

    def _matrix_form(self, layout: int) -> None:
        term = self.catalog.layout_terms[layout]
        if (found := find_matrices(self.catalog.layouts[layout])) is not None:
            self.matrices[layout] = found
            for flag in "NT":
                if found.pitch(flag) is not None:
                    self.script.state("reads-as", term, f"(CublasLtOperation{flag})")
            if found.is_bias(self.catalog.layouts[layout].bits):
                self.script.state("is-packed-column", term)
