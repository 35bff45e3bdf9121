"""Expressions, index maps and layouts as terms of the vocabulary."""

from collections.abc import Sequence

from ..backend.runtime import I64_LIMIT
from ..errors import LimitError
from ..expr.definedness import definedness
from ..expr.extents import Extent
from ..expr.nodes import Const, Expr, Table, Var, as_expr, const, node
from ..expr.walk import operands_and_bounds, postorder, tables
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS
from ..layout.values import Value
from .script import Script, Term
from .vocabulary import CONSTRUCTOR_OF, FORMS

_UNARY = {"neg": ("*", -1), "~": ("^", -1), "not": ("==", 0)}


class TermWriter:
    """Writes expressions. Under a shape, the variables given to `bind` are its `CoordVar`s."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self._terms: dict[Expr, Term] = {}
        self._varying: set[Expr] = set()

    def shape(self, extents: Sequence[Extent]) -> Term:
        return self.script.term("ShapeLit", self.script.make_list([self(extent) for extent in extents]))

    def bind(self, coords: Sequence[Var], shape: Term) -> None:
        for axis, coord in enumerate(reversed(coords)):
            self._terms[coord] = self.script.term("CoordVar", shape, axis)
        self._varying.update(coords)

    def has_coordinate(self, expr: Expr) -> bool:
        self(expr)
        return expr in self._varying

    def __call__(self, value: Extent) -> Term:
        root = value if isinstance(value, Table) else as_expr(value)
        for expr in postorder([root], self._unwritten_parts):
            if expr not in self._terms:
                if not self._varying.isdisjoint(expr.args):
                    self._varying.add(expr)
                self._terms[expr] = self._write(expr)
        return self._terms[root]

    def _unwritten_parts(self, expr: Expr) -> Sequence[Expr]:
        # Constants wait until they are needed: `x - 3` is written with -3 and without 3.
        parts = () if expr in self._terms else operands_and_bounds(expr)
        return [part for part in parts if not isinstance(part, Const)]

    def _write(self, expr: Expr) -> Term:
        if isinstance(expr, Const):
            return self.script.literal(expr.value)
        if isinstance(expr, Var):
            return self._variable(expr)
        if isinstance(expr, Table):
            # Its lookups get no bounds here: one that may miss the table must never join a total class.
            return self.script.table(expr)
        op, args = _respell(expr)
        if op == "-":
            return self.script.term("IntAdd", self(args[0]), self(node("neg", args[1])))
        made = self.script.term(CONSTRUCTOR_OF[op], *map(self, args))
        if op == "*" and not args[0].args and args[0] in self._varying and self._is_stride(args[1]):
            self.script.state("coordinate-free", self(args[1]))
        return self.script.term("IntCastFromBool", made) if made.sort == "BoolExpr" else made

    def _is_stride(self, expr: Expr) -> bool:
        """The rules drop the stride of an axis of extent 1, so it may not be a lookup that can miss."""
        return expr not in self._varying and (not tables([expr]) or definedness(expr) is const(1))

    def _variable(self, var: Var) -> Term:
        made = self.script.term("IntVar", f'"{var.name}"')  # An identifier holds no quote or backslash.
        low, high = var.low, var.high
        self.script.bound(
            made,
            low.value if isinstance(low, Const) else None,
            high.value - 1 if isinstance(high, Const) else None,
        )
        for relation, end in (("starts-at", low), ("stops-at", high)):
            if end is not None and not isinstance(end, Const):
                self.script.state(relation, made, self(end))
        return made


def _respell(expr: Expr) -> tuple[str, Sequence[Expr]]:
    """The outermost operator as one that has a constructor, or as a subtraction."""
    op, args = expr.op, expr.args
    if op in (">", ">="):
        op, args = op.replace(">", "<"), args[::-1]
    first, last = args[0], args[-1]
    if op in _UNARY:
        binary, operand = _UNARY[op]
        return binary, (first, const(operand))
    if op == "<=" and isinstance(last, Const) and abs(last.value) < I64_LIMIT:
        return "<", (first, last + 1)
    if op == "<=" and isinstance(first, Const) and abs(first.value) < I64_LIMIT:
        return "<", (first - 1, last)
    return op, args


class LayoutWriter(TermWriter):
    """Writes the layouts that have the shape and the width of one layout."""

    def __init__(self, script: Script, layout: Layout) -> None:
        super().__init__(script)
        self.layout = layout
        self.coords = layout.coords
        self._shape = self.shape(layout.shape)
        if layout.bits > I64_LIMIT:
            raise LimitError(
                f"a width of {layout.bits:,} bits is past the limit of {I64_LIMIT:,} in an e-graph"
            )
        self._width = script.term("BitWidthLit", layout.bits)
        self.bind(self.coords, self._shape)

    def as_written(self) -> Term:
        unpadded = self._without_mask()
        if self.layout.valid is ALWAYS:
            return unpadded
        return self.script.term("PaddedLayout", unpadded, self._shape, self(self.layout.valid))

    def _without_mask(self) -> Term:
        form, exprs = self.layout.form, self.layout.exprs
        if form in ("row_major", "column_major"):
            return self.script.term(FORMS[form], self._shape, self._width)
        if form != "strided":
            return self.at(form, self(exprs[0]))
        if exprs[0] is not const(0):
            return self.at("element_offset", self(self.offset()))
        terms = [self(coord * stride) for coord, stride in zip(self.coords, exprs[1:], strict=True)]
        listed = self.script.make_list(terms, "IntAffineExpr")
        return self.script.term(FORMS[form], self._shape, listed, self._width)

    def at(self, form: str, offset: Term) -> Term:
        """The layout with this offset, in one of the two forms that have one."""
        return self.script.term(FORMS[form], offset, self._shape, self._width)

    def in_bits(self, element_offset: Extent) -> Term:
        return self.script.term("IntMul", self(element_offset), self(self.layout.bits))

    def offset(self) -> Expr:
        """The offset as the rules spell it. It counts elements, unless the form counts bits."""
        form, exprs = self.layout.form, self.layout.exprs
        if form in ("row_major", "column_major"):
            return strided_sum(self.coords, const(0), dense_strides(self.layout.shape, form))
        return strided_sum(self.coords, exprs[0], exprs[1:]) if form == "strided" else exprs[0]


def strided_sum(coords: Sequence[Var], start: Expr, strides: Sequence[Expr]) -> Expr:
    """`(c2*s2 + (c1*s1 + c0*s0)) + start`: the one spelling of a strided offset that the rules read."""
    terms = [coord * stride for coord, stride in zip(coords, strides, strict=True)]
    if not terms:
        return start
    total = terms.pop()
    while terms:
        total = terms.pop() + total
    return total if start is const(0) else total + start


def dense_strides(shape: Sequence[Extent], form: str) -> list[Expr]:
    """The strides of a contiguous form, multiplied in the order in which the rules multiply them."""
    strides = [const(1)] if shape else []
    for extent in shape[:0:-1] if form == "row_major" else shape[:-1]:
        strides.append(as_expr(extent) if strides[-1] is const(1) else strides[-1] * extent)
    return strides[::-1] if form == "row_major" else strides


class IndexMapWriter(TermWriter):
    """Writes an index map, and other expressions over its coordinates."""

    def __init__(self, script: Script, index_map: IndexMap) -> None:
        super().__init__(script)
        self.index_map = index_map
        self._shape = self.shape(index_map.shape)
        self.bind(index_map.coords, self._shape)

    def as_written(self, *, keeps_shape: bool = False) -> Term:
        """With `keeps_shape`, a map that reads no coordinate gets the mask 1, to name its shape."""
        entries = self.script.make_list([self(entry) for entry in self.index_map.entries])
        unpadded = self.script.term("IndexMapLit", entries, self.shape(self.index_map.source))
        loses_shape = keeps_shape and not any(map(self.has_coordinate, self.index_map.entries))
        if self.index_map.valid is ALWAYS and not loses_shape:
            return unpadded
        return self.script.term("PaddedIndexMap", unpadded, self._shape, self(self.index_map.valid))


def write_value(script: Script, value: Value, *, keeps_shape: bool = False) -> Term:
    if isinstance(value, Layout):
        return LayoutWriter(script, value).as_written()
    if isinstance(value, IndexMap):
        return IndexMapWriter(script, value).as_written(keeps_shape=keeps_shape)
    return TermWriter(script)(value)
