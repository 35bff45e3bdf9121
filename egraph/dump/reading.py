"""The classes of a dump as live expressions, index maps and layouts."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from ..backend import syntax
from ..errors import ArgumentError, RestrideError
from ..expr.extents import is_literal as is_number
from ..expr.extents import linear_parts, weighted_sum
from ..expr.functions import check_name
from ..expr.nodes import Const, Expr, Table, Var, as_expr, brief, const, node, variable
from ..expr.parsing import Ranges
from ..expr.walk import postorder, substitute
from ..extract import Graph
from ..layout.index_map import IndexMap, build_index_map
from ..layout.layout import Form, Layout, build_layout, offset_formula
from ..layout.masks import ALWAYS, as_mask, intersect
from ..layout.shapes import check_rank
from ..loops.nest import LoopNest
from .domains import VERSION, read_domain
from .nests import IndexLiteral, LoopLiteral, read_nest
from .terms import FORM_OF, INTEGER, READ_ONLY, Terms, is_known, is_literal
from .vocabulary import BOUNDS, OPERATOR_OF, constructors

Extents: TypeAlias = tuple[Expr, ...]
Readable: TypeAlias = Expr | IndexMap | Layout | LoopNest


class MapLiteral(NamedTuple):
    """An `IndexMapLit`, which names the shape of its result only through its coordinates, or one padded."""

    entries: Extents
    source: Extents
    valid: Expr = ALWAYS
    shape: Extents | None = None
    """That of a padded map, whose entries and mask are over its coordinates."""


class Meaning(NamedTuple):
    sort: str
    value: Any
    """An Expr, a Table, a Layout, a MapLiteral, a nest or a part of one, a tuple, a number or a str."""


class Unreadable(ArgumentError):
    """A node means nothing that restride knows."""


class Malformed(Unreadable):
    """A node breaks the rules of its own constructor."""


class DumpReader(Terms):
    """Reads any e-graph file. Only classes in the vocabulary of docs/reference/dumps.md have values.

    A coordinate outside a layout or an index map is a variable named after its axis and its shape, such as
    `c1_1024x768`, so that those of different shapes stay apart.
    """

    def __init__(self, graph: Graph, *, vars: Ranges | None = None) -> None:
        self.is_ours = "restride" in graph.extra
        self.variables, self.facts = read_domain(graph.extra.get("restride", {"version": VERSION}), vars)
        super().__init__(graph)
        self.undeclared: dict[str, Var] = {}
        """The variables that no `vars` lists. Each ranges over the bounds recorded for its class."""
        self._taken = set(self.variables)
        self._coords: dict[Extents, tuple[Var, ...]] = {}
        self._shape_of: dict[Expr, Extents] = {}
        self._loops: dict[tuple[str, Expr, Expr], Var] = {}
        self._meanings: dict[str, Meaning | str] | None = None

    def bounds(self, class_id: str) -> tuple[int | None, int | None]:
        """The inclusive bounds that the file records for a class. None is no bound."""
        return self._bounds.get(class_id, (None, None))

    def value(self, class_id: str) -> Readable | None:
        """The chosen member of a class as a value, or None if it is not one."""
        try:
            return self.required_value(class_id)
        except Unreadable:
            return None

    def required_value(self, class_id: str) -> Readable:
        sort, value = self.class_meaning(class_id)
        if isinstance(value, MapLiteral):
            shape = self.result_shape(value) or ()
            return build_index_map(shape, value.source, value.entries, self.coordinates(shape), value.valid)
        if not isinstance(value, Expr | Layout | LoopNest) or isinstance(value, Table):
            raise Unreadable(f"it is of the sort {sort}")
        return value

    def class_meaning(self, class_id: str) -> Meaning:
        if self._meanings is None:
            self._meanings = {}
            # Names come first, so that no coordinate takes one.
            for owner, node_id in sorted(self.chosen.items(), key=lambda item: self._is_compound(item[1])):
                try:
                    self._meanings[owner] = self.meaning(node_id)
                except Unreadable as error:
                    self._meanings[owner] = str(error)
        found = self._meanings.get(class_id, "a class has no finite term")
        if isinstance(found, str):
            raise Unreadable(found)
        return found

    def meaning(self, node_id: str) -> Meaning:
        """What a node means, given the chosen terms of its children."""
        op, children = self.graph.nodes[node_id].op, self.graph.child_classes(node_id)
        if not children and is_literal(op):
            return _literal(op)
        if not is_known(op):
            raise Unreadable(f"the operator {brief(op)} is not in restride's vocabulary")
        takes, gives = signatures()[op]
        parts = [self.class_meaning(child) for child in children]
        if [part.sort for part in parts] != takes:
            given = brief(", ".join(part.sort for part in parts))
            raise Malformed(f"{op} takes ({', '.join(takes)}), and is given ({given})")
        try:
            return Meaning(gives, self._build(op, [part.value for part in parts], node_id))
        except Unreadable:
            raise
        except RestrideError as error:  # Past a limit, or a shape that depends on its own coordinates.
            raise Unreadable(str(error)) from None

    def coordinates(self, shape: Extents) -> tuple[Var, ...]:
        """The variables that the `CoordVar`s of a shape stand for, outermost first."""
        if shape not in self._coords:
            is_static = len(shape) <= 8 and all(isinstance(extent, Const) for extent in shape)
            tag = "x".join(map(str, shape)) if is_static else f"shape{len(self._coords)}"
            self._coords[shape] = tuple(
                variable(self._fresh(f"c{len(shape) - 1 - place}_{tag}"), const(0), extent)
                for place, extent in enumerate(shape)
            )
            self._shape_of.update(dict.fromkeys(self._coords[shape], shape))
        return self._coords[shape]

    def shapes_read(self, exprs: Sequence[Expr]) -> list[Extents]:
        """The shapes whose coordinates occur in the expressions."""
        parts = postorder(exprs)
        return list(dict.fromkeys(self._shape_of[part] for part in parts if part in self._shape_of))

    def result_shape(self, literal: MapLiteral) -> Extents | None:
        shapes = self.shapes_read(literal.entries) if literal.shape is None else [literal.shape]
        if len(shapes) > 1:
            raise Unreadable("an index map reads the coordinates of several shapes")
        return shapes[0] if shapes else None

    def under(self, literal: MapLiteral, exprs: Sequence[Expr]) -> Extents:
        """The expressions with the map's entries in place of the coordinates of its source."""
        entries: dict[Expr, Expr] = dict(zip(self.coordinates(literal.source), literal.entries, strict=True))
        return tuple(substitute(exprs, entries))

    def _compose(self, inner: MapLiteral, outer: MapLiteral) -> MapLiteral:
        """The one map that views a tensor as `inner` does, and then views that as `outer` does."""
        shape = self.result_shape(inner)
        if shape is not None and shape != outer.source:
            raise (Malformed if _plainly_differ(shape, outer.source) else Unreadable)(
                f"the first map gives the shape {brief(shape)}, and the second reads {brief(outer.source)}"
            )
        *entries, valid = self.under(outer, [*inner.entries, inner.valid])
        shape = outer.shape if inner.shape is None else self.result_shape(outer)
        return MapLiteral(tuple(entries), inner.source, intersect([outer.valid, valid]), shape)

    def _pad(self, bare: Layout | MapLiteral, shape: Extents, mask: Expr) -> Layout | MapLiteral:
        """An equal class may spell the shape otherwise, so all is put over one set of coordinates."""
        own = tuple(map(as_expr, bare.shape)) if isinstance(bare, Layout) else self.result_shape(bare)
        if own is not None and _plainly_differ(own, shape):
            raise Malformed(f"a mask of the shape {brief(shape)} is over a value of the shape {brief(own)}")
        coords = self.coordinates(shape)
        if isinstance(bare, Layout):
            formula = offset_formula(bare)
            offset, valid = substitute(
                [*formula.exprs, bare.valid], dict(zip(bare.coords, coords, strict=True))
            )
            if (valid := intersect([valid, as_mask(mask)])) is ALWAYS:
                return bare
            form: Form = "bit_offset" if bare.form == "bit_offset" else "element_offset"
            return build_layout(form, shape, bare.bits, [offset], coords, valid)
        moved: dict[Expr, Expr] = dict(zip(self.coordinates(own or shape), coords, strict=True))
        *entries, valid = substitute([*bare.entries, bare.valid], moved)
        return MapLiteral(tuple(entries), bare.source, intersect([valid, as_mask(mask)]), shape)

    def _is_compound(self, node_id: str) -> bool:
        found = self.graph.nodes[node_id]
        return bool(found.children) and found.op not in ("IntVar", "TableVar")

    def _build(self, op: str, args: list[Any], node_id: str) -> object:
        if op in OPERATOR_OF:
            return node(OPERATOR_OF[op], *args)
        if op in FORM_OF:
            return self._layout(FORM_OF[op], args)
        if op.endswith("Cons"):
            check_rank(len(args[1]) + 1)
            return (args[0], *args[1])
        match op, args:
            case (("IntLit" | "BoolLit"), [number]):
                return const(number)
            case "IntVar", [name]:
                return self._variable(name, self.graph.nodes[node_id].eclass)
            case "TableVar", [name]:
                if not isinstance(table := self.variables.get(name), Table):
                    raise Unreadable(f'the table {brief(name)} is not in the file\'s "tables"')
                return table
            case (("PaddedLayout" | "PaddedIndexMap"), [bare, shape, mask]):
                return self._pad(bare, shape, mask)
            case "CoordVar", [shape, axis]:
                if not 0 <= axis < len(shape):
                    raise Malformed(f"the shape {brief(shape)} has no axis {axis}")
                return self.coordinates(shape)[~axis]
            case "ShapeLit", [shape] if any(isinstance(end, Const) and end.value < 0 for end in shape):
                raise Malformed(f"the shape {brief(shape)} has a negative extent")
            case "BitWidthLit", [bits] if bits < 1:
                raise Malformed(f"a width of {bits} bits holds no element")
            case "IndexMapLit", [entries, source]:
                if len(entries) != len(source):
                    raise Malformed(f"there are {len(entries)} entries for the source {brief(source)}")
                return MapLiteral(entries, source)
            case "LoopLit", [name, low, high]:
                if (name, low, high) not in self._loops:
                    self._loops[name, low, high] = variable(self._fresh(check_name(name)), low, high)
                return LoopLiteral(name, self._loops[name, low, high])
            case "LoopVar", [loop]:
                return loop.var
            case (("IndexLit" | "MaskedIndexLit"), _):
                return IndexLiteral(*args)
            case "LoopNestLit", _:
                return read_nest(*args)
            case "IndexMapCompose", [inner, outer]:
                return self._compose(inner, outer)
        return args[0] if args else ()  # A wrapper, or the end of a list.

    def _layout(self, form: Any, args: list[Any]) -> Layout:
        if form in ("row_major", "column_major"):
            return build_layout(form, *args)
        if form != "strided":
            offset, shape, bits = args
            return build_layout(form, shape, bits, [offset], self.coordinates(shape))
        shape, terms, bits = args
        if len(terms) != len(shape):
            raise Malformed(f"there are {len(terms)} terms for the shape {brief(shape)}")
        coords, offset = self.coordinates(shape), as_expr(weighted_sum((term, 1) for term in terms))
        parts = linear_parts(offset, coords)
        if parts is not None and is_number(parts[0], 0):
            return build_layout(form, shape, bits, [0, *parts[1]])
        return build_layout("element_offset", shape, bits, [offset], coords)

    def _variable(self, name: str, class_id: str) -> Expr:
        if isinstance(self.variables.get(name), Table):
            raise Malformed(f"{brief(name)} is a table, not a variable")
        if name in self.variables:
            return self.variables[name]
        if name not in self.undeclared:
            low, high = self.bounds(class_id)
            if low is not None and high is not None and low > high:
                raise Malformed(f"the bounds {low} and {high} of {brief(name)} leave it no value")
            ends = (None if end is None else const(end + step) for end, step in ((low, 0), (high, 1)))
            self.undeclared[name] = variable(self._fresh(name), next(ends), next(ends))
        return self.undeclared[name]

    def _fresh(self, name: str) -> str:
        """An unused name that the notation allows."""
        try:
            check_name(name)
        except ArgumentError:
            name = "v_" + re.sub(r"[^0-9A-Za-z]", "_", name)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def number(self, class_id: str) -> int | None:
        """The integer that a class of primitives holds."""
        op = self.graph.nodes[self.chosen[class_id]].op if class_id in self.chosen else ""
        return int(op) if INTEGER.fullmatch(op) else None

    @functools.cached_property
    def _bounds(self) -> dict[str, tuple[int | None, int | None]]:
        found: dict[str, tuple[int | None, int | None]] = {}
        for node_id, row in self.graph.nodes.items():
            if row.op in BOUNDS and len(row.children) == 1 and (end := self.number(row.eclass)) is not None:
                (class_id,) = self.graph.child_classes(node_id)
                low, high = found.get(class_id, (None, None))
                if row.op == BOUNDS[0]:
                    found[class_id] = end if low is None else max(low, end), high
                else:
                    found[class_id] = low, end if high is None else min(high, end)
        return found


@functools.cache
def signatures() -> dict[str, tuple[list[str], str]]:
    """The sorts that each constructor takes, and the sort that it gives."""
    tables = syntax.load("vocabulary").tables
    return READ_ONLY | {op: (tables[op].inputs, sort) for op, sort in constructors().items()}


def _plainly_differ(first: Extents, second: Extents) -> bool:
    is_static = all(isinstance(extent, Const) for extent in (*first, *second))
    return len(first) != len(second) or (is_static and first != second)


def _literal(op: str) -> Meaning:
    if op in ("true", "false"):
        return Meaning("bool", int(op == "true"))
    if INTEGER.fullmatch(op):
        return Meaning("i64", int(op))
    if not op.startswith('"'):
        if op.lstrip("-").isdigit():
            raise Unreadable(f"the integer {brief(op)} has too many digits")
        return Meaning("f64", float(op))
    with contextlib.suppress(ValueError):
        return Meaning("String", json.loads(op))
    return Meaning("String", op[1:-1])
