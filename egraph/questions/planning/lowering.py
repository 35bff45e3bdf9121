"""Programs as terms of the e-graph, and Python's answers to what the rules ask about them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ... import rules
from ...engine.document.script import Script, Term
from ...engine.document.writer import Writer
from ...errors import LimitError
from ...values import views
from ...values.checks import at_most, is_known
from ...values.dtypes import DTYPES, DType
from ...values.expr import Expr
from ...values.extents import Extent
from ...values.index_map import build_index_map
from ...values.layout import Layout, build_layout
from ...values.listing import FLOATS, INTEGERS, Listing, Operation, Port, accumulator
from ...values.shapes import Shape, coordinates
from ...values.walk import postorder
from .catalog import Catalog
from .kernels import kernel_rules
from .matrices import Matrices, matrices

LOGICAL = {
    "add": "LogicalAdd",
    "subtract": "LogicalSub",
    "multiply": "LogicalMul",
    "divide": "LogicalDiv",
    "maximum": "LogicalMax",
    "exp": "LogicalExp",
    "sqrt": "LogicalSqrt",
    "sum": "LogicalReduceSum",
    "max": "LogicalReduceMax",
    "cast": "LogicalCast",
    "view": "LogicalIndexMapApply",
    "matmul": "LogicalHelperMatrixMultiply",
}

MAX_OPERATIONS = 20_000
_BASE_ROUNDS = 24
_MOST_NODES_COMPOSED = 1000
"""Past this size a chain of views is not composed further, and a plan copies it somewhere."""


class Boundary(NamedTuple):
    """The terms of one program. All but the root are `LayoutTensor`s."""

    root: Term
    inputs: tuple[Term, ...]
    outputs: tuple[Term, ...]
    constants: Mapping[Term, Operation]


def _widens(dtype: DType, wide: DType) -> bool:
    return dtype in FLOATS and wide in FLOATS and wide.bits > dtype.bits


class Lowering:
    """The `Extension` of an e-graph that holds programs."""

    def __init__(self, script: Script, *, relax_rounding: bool = False) -> None:
        self.script, self.catalog = script, Catalog(script)
        self.rules = "\n".join(
            [*map(rules.source, ("programs", "views", "tensors", "kernels")), kernel_rules()]
        )
        self.rounds = _BASE_ROUNDS
        self.matrices: dict[int, Matrices] = {}
        """By layout, for those that BLAS can read."""
        self.dense: set[int] = set()
        """The layouts that fill a buffer from its start, and so may be those of temporaries."""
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
        self._sums: dict[Term, int] = {}
        self._matrix_sums: set[int] = set()
        self._buffers = 0
        self._sources: list[tuple[int, int]] = []
        self._is_relaxed = relax_rounding
        self._describe_types()
        if relax_rounding:
            script.state("relaxed")

    def add(self, listing: Listing) -> Boundary:
        if len(live := listing.live()) > MAX_OPERATIONS:
            raise LimitError(
                f"{len(live):,} operations are past the limit of {MAX_OPERATIONS:,}: plan it in parts"
            )
        terms: dict[int, Term] = {}
        links: dict[int, int] = {}
        constants = {}
        for place in live:
            operation = listing.operations[place]
            unrounded = self._unrounded(listing, operation, terms) if self._is_relaxed else None
            terms[place] = unrounded or self._logical(operation, [terms[at] for at in operation.operands])
            is_link = operation.name in ("view", "cast")
            links[place] = links[operation.operands[0]] + 1 if is_link else 0
            if operation.name == "constant":
                scalar = build_layout("row_major", (), operation.dtype.bits)
                constants[self._stored(terms[place], scalar)] = operation
        # A chain is composed a link each round, and layouts then go back along it and forward again.
        self.rounds = max(self.rounds, _BASE_ROUNDS + 3 * max(links.values()))
        inputs, _ = self._boundary("Input", "ReadOnly", listing.inputs, terms)
        outputs, root = self._boundary("Output", "ReadWrite", listing.outputs, terms)
        for port in listing.outputs:
            self.script.state("sought", terms[port.place], self._layout_term(port.layout))
        return Boundary(root, inputs, outputs, constants)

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
            if viewed in self.dense:
                self.dense.add(source)

    def _type(self, dtype: DType) -> Term:
        return self.script.term(dtype.name)

    def _describe_types(self) -> None:
        script = self.script
        for dtype in DTYPES:
            script.assign("bits-of", self._type(dtype), script.term("BitWidthLit", dtype.bits))
        for dtype in (*FLOATS, *INTEGERS):
            script.state("accumulates-in", self._type(dtype), self._type(accumulator(dtype)))
            script.state("is-float" if dtype in FLOATS else "is-integer", self._type(dtype))
        for dtype in FLOATS:
            for wide in FLOATS:
                if _widens(dtype, wide):
                    script.state("widens-to", self._type(dtype), self._type(wide))

    def _logical(self, operation: Operation, operands: list[Term]) -> Term:
        script, name, detail = self.script, operation.name, operation.detail
        shape, dtype = self.catalog.shape(operation.shape), self._type(operation.dtype)
        if name == "input":
            made = script.term("LogicalTensorInputLit", self._name(detail), shape, dtype)
        elif name == "constant" and isinstance(detail, Expr):
            made = script.term("LogicalSizeConstant", Writer(script)(detail), dtype)
        elif name == "constant":
            made = script.term("LogicalConstant", script.text(detail), dtype)
        elif name == "view":
            script.state("may-precede-cast", view := self.catalog.view(detail))
            made = script.term(LOGICAL[name], *operands, *self.catalog.view_terms[view])
        elif name == "cast":
            made = script.term(LOGICAL[name], *operands, dtype)
        elif name in ("sum", "max"):
            axis = len(operation.shape) - detail
            made = script.term(LOGICAL[name], *operands, axis)
            if name == "sum":
                script.state(
                    "written-sum", self._sums.setdefault(made, len(self._sums)), made, *operands, axis
                )
        elif name == "matmul" and accumulator(operation.dtype) != operation.dtype:
            made = script.term("LogicalCast", self._wide_product(operation, operands), dtype)
        else:
            made = script.term(LOGICAL[name], *operands)
        script.assign("shape-of", made, shape)
        script.assign("dtype-of", made, dtype)
        if name not in ("view", "cast"):
            script.state("starts-chain", made)
        return made

    def _wide_product(self, product: Operation, operands: Sequence[Term]) -> Term:
        wide = accumulator(product.dtype)
        widened = [self.script.term("LogicalCast", operand, self._type(wide)) for operand in operands]
        return self._logical(product._replace(dtype=wide), widened)

    def _unrounded(self, listing: Listing, cast: Operation, terms: Mapping[int, Term]) -> Term | None:
        """For a cast back to a wider float, the value before it was narrowed.

        This is no rule, as an equality holds both ways: the rounded value could stand in for the exact one.
        """
        if cast.name != "cast":
            return None
        links: list[Operation] = []
        while (before := listing.operations[(links[-1] if links else cast).operands[0]]).name == "view":
            links.append(before)
        operands = [terms[at] for at in before.operands]
        if not _widens(before.dtype, cast.dtype):
            return None
        if before.name == "cast" and listing.operations[before.operands[0]].dtype == cast.dtype:
            made = operands[0]
        elif before.name == "matmul" and accumulator(before.dtype) == cast.dtype:
            made = self._wide_product(before, operands)
        else:
            return None
        for link in reversed(links):
            made = self._logical(link._replace(dtype=cast.dtype), [made])
        return made

    def _name(self, name: str) -> Term:
        return self.script.term("LogicalIdLit", self.script.text(name))

    def _layout_term(self, layout: Layout) -> Term:
        number = self.catalog.layout(layout)
        if self.catalog.layouts[number].form in ("row_major", "column_major"):
            self.dense.add(number)
        return self.catalog.layout_terms[number]

    def _stored(self, logical: Term, layout: Layout) -> Term:
        made = self.script.term("LayoutTensorLit", logical, self._layout_term(layout))
        self.script.assign("views-deep", made, 0)
        return made

    def _boundary(
        self, side: str, access: str, ports: Sequence[Port], terms: Mapping[int, Term]
    ) -> tuple[tuple[Term, ...], Term]:
        script = self.script
        stored = tuple(self._stored(terms[port.place], port.layout) for port in ports)
        listed = script.term("BufferTensorNil")
        for place in reversed(range(len(ports))):
            buffer = script.term("BufferLit", self._buffers + place)
            script.assign("buffer-name-of", buffer, self._name(ports[place].name))
            script.assign("buffer-access-of", buffer, f"({access})")
            script.assign("buffer-freed-by", buffer, "(CallerFrees)")
            listed = script.term(
                "BufferTensorCons", script.term("BufferTensorLit", stored[place], buffer), listed
            )
        self._buffers += len(ports)
        return stored, script.term(f"Buffer{side}Lit", listed)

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
        self._layout_term(build_layout("row_major", self.catalog.shapes[shape], bits))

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
        terms, viewed = self.catalog.layout_terms, self.catalog.viewed_layout(layout, view)
        self.script.state("view-layout", terms[layout], view, terms[viewed])

    def _matrix_form(self, layout: int) -> None:
        term = self.catalog.layout_terms[layout]
        if (found := matrices(self.catalog.layouts[layout])) is not None:
            self.matrices[layout] = found
            for flag in "NT":
                if found.pitch(flag) is not None:
                    self.script.state("reads-as", term, f"(CublasLtOperation{flag})")
            if found.is_packed_column:
                self.script.state("is-packed-column", term)
