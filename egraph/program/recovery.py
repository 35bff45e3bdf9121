"""The tensor program that a dump holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..dump.reading import DumpReader, MapLiteral
from ..errors import ArgumentError, RestrideError
from ..expr.nodes import Expr, Var, brief, quote, variable
from ..expr.walk import substitute
from ..extract import Graph
from ..extract.worklist import visit_bottom_up
from ..layout.dtypes import as_dtype
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS
from .listing import FLOATS
from .planner.writing import LOGICAL
from .program import Program
from .tensor import Tensor

_BINARY = {
    "LogicalAdd": Tensor.__add__,
    "LogicalSub": Tensor.__sub__,
    "LogicalMul": Tensor.__mul__,
    "LogicalDiv": Tensor.__truediv__,
    "LogicalMax": Tensor.maximum,
    "LogicalHelperMatrixMultiply": Tensor.__matmul__,
}
_LEAVES = ("LogicalTensorInputLit", "LogicalConstant", "LogicalSizeConstant")
_HELPERS = ("LogicalHelperMatrixTranspose", "LogicalHelperBroadcastAxis")
_KNOWN = (*_LEAVES, *LOGICAL.values(), *_HELPERS)


def recover_program(graph: Graph) -> Program:
    """Each value is the member of its class that is fewest operations deep. Kernels are ignored."""
    return _ProgramReader(graph).program


def _with_multiples(reader: DumpReader) -> DumpReader:
    """A dump states a size's `multiple_of` as a fact. Reshapes need it to be part of the size again."""
    stated = (re.fullmatch(r"(\w+) % (\d+) == 0", str(fact)) for fact in reader.facts)
    multiples = {found[1]: int(found[2]) for found in stated if found}
    sizes = {
        name: variable(name, var.low, var.high, multiples[name])
        for name, var in reader.variables.items()
        if multiples.get(name) and isinstance(var, Var)
    }
    return DumpReader(reader.graph, vars=sizes) if sizes else reader


class _ProgramReader:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.reader, self.program = graph, _with_multiples(DumpReader(graph)), Program()
        self.by_op: defaultdict[str, list[str]] = defaultdict(list)
        for name in self.reader.in_order(graph.nodes):
            self.by_op[graph.nodes[name].op].append(name)
        self.names = {
            graph.child_classes(row)[:1]: graph.nodes[row].eclass for row in self.by_op["buffer-name-of"]
        }
        self.tensors: dict[str, Tensor] = {}
        outputs = list(self._ports("BufferOutputLit"))
        for logical, layout, _ in self._ports("BufferInputLit"):
            name, shape, dtype = self._parts(logical, "LogicalTensorInputLit", 3)
            self.tensors[logical] = self.program.input(
                self._name(name), self._value(shape, tuple), self._dtype(dtype), layout=layout
            )
        chosen = self._shallowest()
        needed = {logical for logical, _, _ in outputs}
        if lost := sorted(needed - {*chosen, *self.tensors}):
            unknown = sorted(op for op in self.by_op if re.match("Logical(?!IdLit)", op) and op not in _KNOWN)
            cause = f"it may need {brief(', '.join(unknown), 200)}, which restride lacks" if unknown else None
            raise ArgumentError(f"the output {lost[0]} is not computed: {cause or 'no inputs lead to it'}")
        for logical in reversed(chosen):
            if logical in needed:
                needed.update(self._operands(chosen[logical]))
        for logical, name in chosen.items():
            if logical in needed:
                try:
                    self.tensors[logical] = self._tensor(name)
                except RestrideError as error:
                    raise type(error)(f"in the node {brief(name)}: {error}") from None
        for number, (logical, layout, buffer) in enumerate(outputs):
            named = self.names.get((buffer,))
            let = next((name for name, eclass in graph.names.items() if eclass == logical), None)
            name = self._name(named) if named else let if let and len(outputs) == 1 else f"out{number}"
            self.program.output(name, self.tensors[logical], layout=layout)

    def _parts(self, eclass: str, op: str, count: int) -> tuple[str, ...]:
        for name in self.reader.members(eclass):
            if self.graph.nodes[name].op == op and len(parts := self.graph.child_classes(name)) == count:
                return parts
        raise ArgumentError(
            f"the class {brief(eclass)} should hold a {op} with {count} children, and does not"
        )

    def _ports(self, op: str) -> Iterator[tuple[str, Layout, str]]:
        found = self.by_op[op]
        if len(found) != 1:
            raise ArgumentError(
                f"a dump of one program has one {op}, and this file has {len(found)}. "
                "Write one by adding a Program to an rs.EGraph"
            )
        (cell,) = self._parts(self.graph.nodes[found[0]].eclass, op, 1)
        for _ in self.graph.classes:  # This ends a list that goes round in a circle.
            if any(self.graph.nodes[name].op == "BufferTensorNil" for name in self.graph.classes[cell]):
                return
            item, cell = self._parts(cell, "BufferTensorCons", 2)
            stored, buffer = self._parts(item, "BufferTensorLit", 2)
            logical, layout = self._parts(stored, "LayoutTensorLit", 2)
            yield logical, self._value(layout, Layout), buffer
        raise ArgumentError(f"the list of {op} has no end")

    def _value(self, eclass: str, kind: Any) -> Any:
        meaning = self.reader.class_meaning(eclass)
        if not isinstance(meaning.value, kind):
            raise ArgumentError(
                f"the class {brief(eclass)} is out of place: it is of the sort {meaning.sort}"
            )
        return meaning.value

    def _name(self, eclass: str) -> str:
        return str(self._value(self._parts(eclass, "LogicalIdLit", 1)[0], str))

    def _dtype(self, eclass: str) -> str:
        return next((self.graph.nodes[name].op for name in self.reader.members(eclass)), eclass)

    def _recorded_dtype(self, name: str) -> str:
        """The type of a constant that names none: its row of `dtype-of`, or else Luminal's F32."""
        key = (self.graph.nodes[name].eclass,)
        rows = (row for row in self.by_op["dtype-of"] if self.graph.child_classes(row) == key)
        return next((self._dtype(self.graph.nodes[row].eclass) for row in rows), "F32")

    def _operands(self, name: str) -> Sequence[str]:
        op = self.graph.nodes[name].op
        return self.graph.child_classes(name)[: 0 if op in _LEAVES else 2 if op in _BINARY else 1]

    def _shallowest(self) -> dict[str, str]:
        """A member of each class that the inputs lead to, after those of its operands."""
        names = [name for op in _KNOWN[1:] for name in self.by_op[op]]
        classes = [*self.tensors, *(self.graph.nodes[name].eclass for name in names)]
        operands = [*(() for _ in self.tensors), *map(self._operands, names)]
        chosen = {self.graph.nodes[name].eclass: name for name in names if not self._operands(name)}
        for at in visit_bottom_up(classes, operands):
            if classes[at] not in self.tensors:
                chosen.setdefault(classes[at], names[at - len(self.tensors)])
        return chosen

    def _tensor(self, name: str) -> Tensor:
        operands = [self.tensors[operand] for operand in self._operands(name)]
        op, rest = self.graph.nodes[name].op, self.graph.child_classes(name)[len(operands) :]
        match op, operands, rest:
            case "LogicalConstant", [], [text, dtype]:
                return self._constant(self._value(text, str), self._dtype(dtype))
            case "LogicalConstant", [], [number]:
                value = self._value(number, int | float)
                return self._constant(repr(value), self._recorded_dtype(name))
            case "LogicalSizeConstant", [], [size, dtype]:
                return self.program.constant(self._value(size, Expr), self._dtype(dtype))
            case _, [a, b], []:
                return _BINARY[op](a, b)
            case "LogicalExp", [a], []:
                return a.exp()
            case "LogicalSqrt", [a], []:
                return a.sqrt()
            case "LogicalCast", [a], [dtype]:
                return a.cast(self._dtype(dtype))
            case "LogicalReduceSum", [a], [axis]:
                return a.sum(~self._value(axis, int))
            case "LogicalReduceMax", [a], [axis]:
                return a.max(~self._value(axis, int))
            case "LogicalIndexMapApply", [a], [literal, shape]:
                return a.apply(self._index_map(self._value(literal, MapLiteral), self._value(shape, tuple)))
            case "LogicalHelperMatrixTranspose", [a], []:
                return a.swapaxes(-1, -2)
            case "LogicalHelperBroadcastAxis", [a], [axis, extent]:
                padded = a.expand_dims(at := ~self._value(axis, int))
                extents = list(padded.shape)
                extents[at] = self._value(extent, Expr)
                return padded.broadcast_to(extents)
        raise ArgumentError(f"{op} has the wrong number of children")

    def _constant(self, text: str, dtype: str) -> Tensor:
        try:
            value = float(text) if as_dtype(dtype) in FLOATS else int(text.removesuffix(".0"))
        except ValueError:
            raise ArgumentError(f"{quote(text)} is no constant of the type {brief(dtype)}") from None
        return self.program.constant(value, dtype)

    def _index_map(self, literal: MapLiteral, shape: tuple[Expr, ...]) -> IndexMap:
        if literal.valid is not ALWAYS:
            raise ArgumentError(
                "a program's tensors take no padding, and an index map of this one has a mask"
            )
        if set(self.reader.shapes_read(literal.entries)) - {shape}:
            raise ArgumentError(f"the index map reads the coordinates of another shape than {brief(shape)}")
        own = self.reader.coordinates(shape)
        return IndexMap.from_function(
            shape,
            lambda *coords: substitute(literal.entries, dict(zip(own, coords, strict=True))),
            source=literal.source,
        )
