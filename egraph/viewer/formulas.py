"""Formulas short enough to read: an operand is spelled whole, or is a link to its class."""

import re
from collections.abc import Mapping

from ..dump.terms import FORM_OF, Speller, is_known
from ..expr.nodes import brief
from ..extract import Graph

_WIDTH, _FOREIGN_WIDTH, _NARROWEST = 160, 80, 32
"""In characters. Infix arithmetic can be read at a greater length than nested calls."""
_LINK_WIDTH = 16
_MARK = "\0"
"""Stands on both sides of a link's class while the formula is still one string."""


class Outliner(Speller):
    """`chosen` has the member that spells each class, children first. A budget counts characters."""

    def __init__(self, graph: Graph, chosen: Mapping[str, str]) -> None:
        self.graph, self.chosen = graph, dict(chosen)
        self.position = {eclass: index for index, eclass in enumerate(graph.classes)}
        self._whole: dict[str, tuple[str, str]] = {}
        for eclass, node_id in chosen.items():
            text, op = self._text(node_id, 2 * _WIDTH)
            if _MARK not in text and len(text) <= _WIDTH:
                self._whole[eclass] = text, op

    def outline(self, node_id: str) -> list[str | int]:
        """Pieces of text, and between them the positions of the classes that are too large to spell."""
        width = _WIDTH if is_known(self.graph.nodes[node_id].op) else _FOREIGN_WIDTH
        for budget in (2 * width, width // 2, _NARROWEST):
            pieces = self._text(node_id, budget)[0].split(_MARK)
            if sum(map(len, pieces[::2])) + _LINK_WIDTH * (len(pieces) // 2) <= width:
                break
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces) if piece]

    def label(self, eclass: str) -> str:
        """What a link to the class reads: its term if that is short, or else its operator and id."""
        if eclass in self._whole and len(self._whole[eclass][0]) <= _NARROWEST:
            return self._whole[eclass][0]
        node_id = self.chosen.get(eclass, self.graph.classes[eclass][0])
        op = self.graph.nodes[node_id].op
        name = FORM_OF.get(op, op) if is_known(op) else self.name_operator(node_id)
        return f"{brief(name, 40)} #{brief(eclass, 40)}"

    def name_operator(self, node_id: str) -> str:
        name = super().name_operator(node_id)
        # Rust's debug form of an egg node repeats the operands' ids, as in `Add([3; 4])`.
        found = re.fullmatch(r"(\w+)\(\[?([0-9;, ]+)\]?\)", name)
        if found and tuple(re.findall("[0-9]+", found[2])) == self.graph.child_classes(node_id):
            return found[1]
        return name.replace(_MARK, "\\x00")

    def _class_text(self, class_id: str, budget: int) -> tuple[str, str]:
        whole = self._whole.get(class_id)
        if whole and len(whole[0]) <= budget:
            return whole
        return f"{_MARK}{self.position[class_id]}{_MARK}", ""
