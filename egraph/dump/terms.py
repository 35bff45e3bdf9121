"""One small term for each class of any e-graph file, and its nodes as readable formulas."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from ..expr.nodes import brief
from ..expr.operators import BITWISE, FUNCTIONS
from ..expr.printing import binds_looser
from ..extract import Graph, term_nodes
from ..extract.worklist import visit_bottom_up
from .vocabulary import FORMS, OPERATOR_OF, PADDED, constructors

INTEGER = re.compile(r"-?[0-9]{1,1300}")
FLOAT = re.compile(r"-?([0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?|inf)|NaN")
READ_ONLY = {"BoolLit": (["bool"], "BoolExpr"), "IndexMapCompose": (["IndexMap", "IndexMap"], "IndexMap")}
"""The constructors that restride reads and never writes, with the sorts that they take and give."""
FORM_OF = {constructor: form for form, constructor in FORMS.items()}

_FIXED, _VARYING, _LAYOUT, _FOREIGN = range(4)
"""Kinds of term, from the most to the least wanted: without coordinates, with them, and so on."""
_LARGEST = 10**9
_NODES_SHOWN = 60
_FOREIGN_NODES_SHOWN = 24
_ITEMS_SHOWN = 12
_ALWAYS_SHOWN = 8
"""The size of a shape of three numbers."""
_WIDTH = 400
_ATOM = ""
"""In place of the outermost operator, for text that never needs parentheses."""
_WRAPPERS = ("IntLit", "BitWidthLit", "BoolLit", "IntCastFromBool", "ShapeLit")
_NEST_FORMS = {
    "LoopLit": "{} in range({}, {})",
    "IndexLit": "{} = {}",
    "MaskedIndexLit": "{} = {} if {}",
    "LoopNestLit": "nest({}, {})",
}


def is_known(op: str) -> bool:
    """Whether restride knows the meaning of a constructor."""
    return op in constructors() or op in READ_ONLY


def is_literal(op: str) -> bool:
    return op in ("true", "false") or bool(FLOAT.fullmatch(op)) or (op[:1] == '"' == op[-1:])


class Speller(ABC):
    """Writes a node in our notation. A subclass says how much of each operand fits in a budget."""

    graph: Graph
    chosen: dict[str, str]

    @abstractmethod
    def _class_text(self, class_id: str, budget: int) -> tuple[str, str]:
        """The text, and its outermost operator."""

    def _share_budget(self, classes: Sequence[str], budget: int) -> list[tuple[str, str]]:
        return [self._class_text(class_id, budget) for class_id in classes]

    def name_operator(self, node_id: str) -> str:
        op = self.graph.nodes[node_id].op
        return OPERATOR_OF.get(op, op)

    def _text(self, node_id: str, budget: int) -> tuple[str, str]:
        """The text, and its outermost operator."""
        op, children = self.graph.nodes[node_id].op, self.graph.child_classes(node_id)
        if _is_cell(op, children):
            return self._write_list(node_id, budget), _ATOM
        if op in FORM_OF and len(children) in (2, 3):  # A layout's size does not count its parts.
            shown = [self._class_text(child, budget // 2)[0] for child in children]
            return f"{FORM_OF[op]}({', '.join(shown[:-1])}, bits={shown[-1]})", _ATOM
        if op in PADDED and len(children) == 3:
            bare, shape, mask = (self._class_text(child, budget * 2 // 3)[0] for child in children)
            return f"padded({bare}, {f'shape={shape}, ' * (op == PADDED[1])}valid={mask})", _ATOM
        if op == "CoordVar" and len(children) == 2:
            return f"c{self._class_text(children[1], budget - 1)[0]}", _ATOM
        if op == "LoopVar" and len(children) == 1 and (loop := self.chosen.get(children[0])):
            for name in self.graph.child_classes(loop)[:1]:
                return self._class_text(name, budget)[0].strip('"'), _ATOM
        if op in _NEST_FORMS and len(children) == _NEST_FORMS[op].count("{}") + 3 * (op == "LoopNestLit"):
            shown = [self._class_text(child, budget)[0].strip('"') for child in children[:3]]
            return _NEST_FORMS[op].format(*shown), _ATOM
        parts = self._share_budget(children[:_ITEMS_SHOWN], budget - 1)
        texts = [text for text, _ in parts] + ["..."] * (len(children) > _ITEMS_SHOWN)
        if op == "ShapeLit" and len(parts) == 1 and texts[0].startswith("["):
            cell = self.chosen.get(children[0])
            comma = "," * (cell is not None and self._is_last_cell(cell))
            return f"({texts[0][1:].removesuffix(']')}{comma})", _ATOM
        if op in _WRAPPERS and len(parts) == 1:
            return parts[0]
        if op == "IntLookup" and len(parts) == 2:
            return f"{texts[0]}[{texts[1]}]", _ATOM
        if op in ("IntVar", "TableVar") and len(parts) == 1:
            return texts[0].strip('"'), _ATOM
        if op == "IndexMapLit" and len(parts) == 2:
            return f"index_map({texts[0]}, source={texts[1]})", _ATOM
        name = self.name_operator(node_id)
        if op in OPERATOR_OF and name not in FUNCTIONS and len(parts) == 2:
            return _infix(name, parts), name
        return brief(name, 80) + (f"({', '.join(texts)})" if texts else ""), _ATOM

    def _is_last_cell(self, node_id: str) -> bool:
        children = self.graph.child_classes(node_id)
        rest = self.chosen.get(children[1]) if len(children) == 2 else None
        return rest is not None and self.graph.nodes[rest].op.endswith("Nil")

    def _write_list(self, node_id: str, budget: int) -> str:
        items: list[str] = []
        cell: str | None = node_id
        while cell is not None and len(items) < _ITEMS_SHOWN and self.graph.nodes[cell].children:
            item, rest = self.graph.child_classes(cell)
            items.append(item)
            cell = self.chosen.get(rest)
            if cell is not None and not _is_cell(self.graph.nodes[cell].op, self.graph.nodes[cell].children):
                cell = None
        is_whole = cell is not None and not self.graph.nodes[cell].children
        texts = [text for text, _ in self._share_budget(items, budget - 1)]
        return f"[{', '.join(texts if is_whole else [*texts, '...'])}]"


class Terms(Speller):
    """A class's chosen member leads only to classes that were chosen earlier, so cycles do no harm."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.term_nodes = frozenset(term_nodes(graph))
        self.chosen: dict[str, str] = {}
        """A member of each class that has a finite term, children first."""
        self._keys: dict[str, tuple[int, int]] = {}
        self._choose()
        self._cached_class_text = functools.cache(self._uncached_class_text)

    def members(self, class_id: str) -> list[str]:
        """The nodes of a class that are not rows of a table."""
        return self.in_order(self.term_nodes.intersection(self.graph.classes[class_id]))

    def in_order(self, node_ids: Iterable[str]) -> list[str]:
        """By operator and then by id, shorter first, so that the order of a file's keys does not matter."""
        nodes = self.graph.nodes
        return sorted(node_ids, key=lambda node_id: (nodes[node_id].op, len(node_id), node_id))

    def formula(self, node_id: str) -> str:
        """A node over its children's chosen terms, in at most 400 characters. `<id>` is a class left out."""
        budget = _NODES_SHOWN if is_known(self.graph.nodes[node_id].op) else _FOREIGN_NODES_SHOWN
        return brief(self._text(node_id, budget)[0], _WIDTH)

    def class_formula(self, class_id: str) -> str:
        return self.formula(self.chosen.get(class_id) or self.in_order(self.graph.classes[class_id])[0])

    def _choose(self) -> None:
        ids = self.in_order(self.term_nodes)
        classes = [self.graph.nodes[node_id].eclass for node_id in ids]
        below = [self.graph.child_classes(node_id) for node_id in ids]
        ranks: dict[int, tuple[int, int, bool, int]] = {}
        for at in visit_bottom_up(
            classes, below, lambda at: ranks.setdefault(at, self._rank(ids[at], below[at])), by_depth=False
        ):
            if classes[at] not in self.chosen:
                self.chosen[classes[at]], self._keys[classes[at]] = ids[at], ranks[at][:2]

    def _rank(self, node_id: str, children: Sequence[str]) -> tuple[int, int, bool, int]:
        node = self.graph.nodes[node_id]
        keys = [self._keys[child] for child in children]
        kind = max((key[0] for key in keys), default=_FIXED)
        size = min(1 + sum(key[1] for key in keys), _LARGEST)
        if not is_known(node.op) and (children or not is_literal(node.op)):
            kind = _FOREIGN
        elif node.op == "IntLit":
            size = 1
        elif node.op in ("CoordVar", "LoopVar"):
            kind, size = max(kind, _VARYING), 2
        elif node.op in FORM_OF:  # The most specific form comes first.
            kind, size = max(kind, _LAYOUT), 4 + list(FORM_OF).index(node.op)
        elif node.op in PADDED and len(children) == 3:  # After those without a mask, and the shortest first.
            parts = [*self.graph.child_classes(self.chosen[children[0]]), children[2]]
            whole = len(FORM_OF) + 4 + keys[0][1] + sum(self._keys[part][1] for part in parts)
            kind, size = max(kind, _LAYOUT), min(whole, _LARGEST)
        # With the larger operand on the left, `c1*768 + c0` wins over its other spellings.
        return kind, size, node.subsumed, -keys[0][1] if keys else 0

    def _class_text(self, class_id: str, budget: int) -> tuple[str, str]:
        return self._cached_class_text(class_id, budget)

    def _uncached_class_text(self, class_id: str, budget: int) -> tuple[str, str]:
        kind, size = self._keys.get(class_id, (_FOREIGN, _LARGEST))
        is_small = size <= (_ALWAYS_SHOWN if kind == _FIXED else 2)
        if class_id not in self.chosen or (budget < 1 and not is_small):
            return f"<{brief(class_id, 40)}>", _ATOM
        text, op = self._text(self.chosen[class_id], budget)
        return brief(text, _WIDTH), op

    def _share_budget(self, classes: Sequence[str], budget: int) -> list[tuple[str, str]]:
        """The text of each class. The small ones are shown whole, and the large share what is left."""
        sizes = [self._keys.get(class_id, (0, 1))[1] for class_id in classes]
        shares, left = [0] * len(classes), max(budget, 0)
        for done, place in enumerate(sorted(range(len(classes)), key=sizes.__getitem__)):
            shares[place] = left // (len(classes) - done)
            left -= min(shares[place], sizes[place])
        return [self._class_text(class_id, share) for class_id, share in zip(classes, shares, strict=True)]


def _is_cell(op: str, children: Sequence[str]) -> bool:
    return (op.endswith("Cons") and len(children) == 2) or (op.endswith("Nil") and not children)


def _infix(op: str, parts: Sequence[tuple[str, str]]) -> str:
    """Bit operators and their operands always get parentheses, as few readers know their order."""
    texts = []
    for place, (text, inner) in enumerate(parts):
        is_enclosed = inner != _ATOM and (op in BITWISE or inner in BITWISE or binds_looser(inner, op, place))
        texts.append(f"({text})" if is_enclosed else text)
    return ("*" if op == "*" else f" {op} ").join(texts)
