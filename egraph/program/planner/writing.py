"""Programs as terms of the e-graph, as they were written."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...dump.script import Term
from ...dump.writing import TermWriter
from ...errors import LimitError
from ...expr.nodes import Expr
from ...layout.dtypes import DTYPES, DType
from ...layout.layout import Layout, build_layout
from ..listing import FLOATS, INTEGERS, Listing, Operation, Port, accumulator
from .catalog import Catalog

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


class Boundary(NamedTuple):
    """The terms of one program. All but the root are `LayoutTensor`s."""

    root: Term
    inputs: tuple[Term, ...]
    outputs: tuple[Term, ...]
    constants: Mapping[Term, Operation]


def _widens(dtype: DType, wide: DType) -> bool:
    return dtype in FLOATS and wide in FLOATS and wide.bits > dtype.bits


class ProgramWriter:
    def __init__(self, catalog: Catalog, *, relax_rounding: bool) -> None:
        self.script, self.catalog = catalog.script, catalog
        self.longest_chain = 0
        """Of views and casts."""
        self._sums: dict[Term, int] = {}
        self._buffers = 0
        self._is_relaxed = relax_rounding
        self._describe_types()
        if relax_rounding:
            self.script.state("relaxed")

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
            unrounded = self._find_unrounded(listing, operation, terms) if self._is_relaxed else None
            terms[place] = unrounded or self._logical(operation, [terms[at] for at in operation.operands])
            is_link = operation.name in ("view", "cast")
            links[place] = links[operation.operands[0]] + 1 if is_link else 0
            if operation.name == "constant":
                scalar = build_layout("row_major", (), operation.dtype.bits)
                constants[self._store(terms[place], scalar)] = operation
        self.longest_chain = max(self.longest_chain, *links.values())
        inputs, _ = self._boundary("Input", "ReadOnly", listing.inputs, terms)
        outputs, root = self._boundary("Output", "ReadWrite", listing.outputs, terms)
        for port in listing.outputs:
            self.script.state("sought", terms[port.place], self._layout_term(port.layout))
        return Boundary(root, inputs, outputs, constants)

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
            made = script.term("LogicalSizeConstant", TermWriter(script)(detail), dtype)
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

    def _find_unrounded(self, listing: Listing, cast: Operation, terms: Mapping[int, Term]) -> Term | None:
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
        return self.catalog.layout_terms[self.catalog.layout(layout)]

    def _store(self, logical: Term, layout: Layout) -> Term:
        made = self.script.term("LayoutTensorLit", logical, self._layout_term(layout))
        self.script.assign("views-deep", made, 0)
        return made

    def _boundary(
        self, side: str, access: str, ports: Sequence[Port], terms: Mapping[int, Term]
    ) -> tuple[tuple[Term, ...], Term]:
        script = self.script
        stored = tuple(self._store(terms[port.place], port.layout) for port in ports)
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
