"""What the rows of a dump's tables should hold, worked out from their keys."""

from collections.abc import Iterator, Sequence

from ..expr.nodes import Expr, brief
from ..layout.dtypes import DTYPES
from ..layout.layout import Layout
from .reading import DumpReader, Malformed, MapLiteral, Meaning, Unreadable

_WIDTHS = {dtype.name: dtype.bits for dtype in DTYPES}
_ACCESSORS = {
    "logical-of": {"LayoutTensorLit": 0},
    "layout-of": {"LayoutTensorLit": 1},
    "layout-tensor-of": {"BufferTensorLit": 0},
    "buffer-id-of": {"BufferTensorLit": 1},
    "input-layout-tensor-list-of": {"LayoutTensorOpLit": 0},
    "output-layout-tensor-list-of": {"LayoutTensorOpLit": 1},
    "shape-of": {"LogicalTensorInputLit": 1, "LogicalIndexMapApply": 2},
    "dtype-of": {
        "LogicalTensorInputLit": 2,
        "LogicalCast": 1,
        "LogicalConstant": 1,
        "LogicalSizeConstant": 1,
    },
}
"""For each table, which child of which constructor it gives."""
_ELEMENTWISE = tuple(f"Logical{name}" for name in ("Add", "Sub", "Mul", "Div", "Max", "Exp", "Sqrt"))
_REDUCTIONS = ("LogicalReduceSum", "LogicalReduceMax")
_INHERITED = {
    "shape-of": (*_ELEMENTWISE, "LogicalCast"),
    "dtype-of": (*_ELEMENTWISE, *_REDUCTIONS, "LogicalIndexMapApply"),
}
"""For each table, the constructors whose row is that of their first operand."""


class Tables:
    def __init__(self, reader: DumpReader) -> None:
        self.reader, self.graph = reader, reader.graph
        self._recorded = {
            (row.op, self.graph.child_classes(name)[0]): row.eclass
            for name, row in reversed(list(self.graph.nodes.items()))  # Of two rows, the first counts.
            if row.op in _INHERITED and len(row.children) == 1
        }

    def list_expected(self, node_id: str) -> Iterator[Meaning | str]:
        """What a row's class must equal: values, and classes by their ids. Nothing if that is not known.

        Raises Malformed where the keys allow no row at all.
        """
        table, keys = self.graph.nodes[node_id].op, self.graph.child_classes(node_id)
        match table, keys:
            case "bits-of", [dtype]:
                yield from (Meaning("BitWidth", _WIDTHS[op]) for op, _ in self._terms(dtype) if op in _WIDTHS)
            case (("rank-of" | "expr-list-length-of"), [items]):
                yield Meaning("i64", len(self._items(items)))
            case "expr-list-nth-from-end", [items, axis]:
                exprs = self._items(items)
                yield Meaning("IntExpr", exprs[self._place(axis, exprs)])
            case "expr-list-remove-axis-from-end", [items, axis]:
                yield Meaning("IntExprList", self._without(items, axis))
            case "expr-list-scale-of", [factor, items]:
                scale = self.expr(factor)
                yield Meaning("IntExprList", tuple(item * scale for item in self._items(items)))
            case "int-subst-of", [expr, index_map]:
                literal = self.reader.class_meaning(index_map).value
                if not isinstance(literal, MapLiteral):
                    raise Malformed("its second key is no index map")
                yield Meaning("IntExpr", *self.reader.under(literal, [self.expr(expr)]))
            case "layout-tensor-list-length-of", [cell]:
                yield Meaning("i64", len(self._list_stored(cell)))
            case "layout-tensor-list-nth-from-end", [cell, axis]:
                stored = self._list_stored(cell)
                yield stored[self._place(axis, stored)]
            case _, [key] if table in _ACCESSORS:
                yield from self._access(table, key)

    def layouts(self, stored: str) -> list[Layout]:
        """The layouts that the members of a class of stored tensors name."""
        found = (self.reader.value(str(child)) for child in self._access("layout-of", stored))
        return [layout for layout in found if isinstance(layout, Layout)]

    def _access(self, table: str, key: str) -> Iterator[Meaning | str]:
        for op, children in self._terms(key):
            if (place := _ACCESSORS[table].get(op, len(children))) < len(children):
                yield children[place]
            elif children and (operands := self._recorded.get((table, children[0]))):
                if op in _INHERITED[table]:
                    yield operands
                elif op in _REDUCTIONS and len(children) == 2:
                    yield Meaning("Shape", self._without(operands, children[1]))

    def _terms(self, class_id: str) -> list[tuple[str, tuple[str, ...]]]:
        names = self.reader.members(class_id)
        return [(self.graph.nodes[name].op, self.graph.child_classes(name)) for name in names]

    def expr(self, class_id: str) -> Expr:
        sort, value = self.reader.class_meaning(class_id)
        if not isinstance(value, Expr):
            raise Malformed(f"a key of the sort {sort} stands for an integer")
        return value

    def _items(self, class_id: str) -> tuple[Expr, ...]:
        sort, value = self.reader.class_meaning(class_id)
        if type(value) is not tuple:
            raise Malformed(f"a key of the sort {sort} stands for a list")
        return value

    def _place(self, axis: str, items: Sequence[object]) -> int:
        number = self.reader.number(axis)
        if number is None or not 0 <= number < len(items):
            shown = brief(self.reader.class_formula(axis))
            raise Malformed(f"a list of {len(items)} has no place {shown} from its end")
        return len(items) - 1 - number

    def _without(self, class_id: str, axis: str) -> tuple[Expr, ...]:
        items = self._items(class_id)
        place = self._place(axis, items)
        return items[:place] + items[place + 1 :]

    def _list_stored(self, cell: str) -> list[str]:
        """The classes in a list of stored tensors."""
        items: list[str] = []
        while name := self.reader.chosen.get(cell):
            match self.graph.nodes[name].op, self.graph.child_classes(name):
                case "LayoutTensorNil", []:
                    return items
                case "LayoutTensorCons", [item, cell]:
                    items.append(item)
                case _:
                    break
        raise Unreadable("the list has no end")
