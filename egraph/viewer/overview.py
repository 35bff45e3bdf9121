"""A still picture of the classes nearest the roots, for places where no script runs."""

from typing import Any, NamedTuple

from ..expr.nodes import brief
from . import svg
from .contents import Contents

_MOST_COLUMNS, _MOST_BOXES, _MOST_LINES = 5, 8, 6
_CHARACTERS, _WIDTH, _LINE, _GAP_X, _GAP_Y = 24, 178, 17, 40, 10
_TERM = "#17753a"

_Node = dict[str, Any]


class _Box(NamedTuple):
    x: int
    y: int
    lines: list[_Node]
    left_out: int

    @property
    def height(self) -> int:
        return (1 + len(self.lines) + bool(self.left_out)) * _LINE + 5


def draw_overview(shown: Contents) -> str:
    """Classes as boxes, in columns by distance from the roots, with the extracted terms in green."""
    members: dict[int, list[_Node]] = {}
    for node in sorted(shown["nodes"], key=lambda node: "extracted" not in node):
        if "scaffolding" not in node:
            members.setdefault(node["eclass"], []).append(node)
    term = _find_reachable([root for root in shown["roots"] if root in members], members)
    boxes = _arrange(shown["roots"], members, term)
    edges, parts = [], []
    for eclass, box in boxes.items():
        fields = shown["classes"][eclass]
        label = ", ".join(fields.get("names", [fields["id"]]))
        parts.append(_rectangle(box.x, box.y, _WIDTH, box.height, "#f5f6f8", "#cfd5dc"))
        parts.append(svg.draw_text(box.x + 8, box.y + 14, brief(label, _CHARACTERS), 'font-weight="bold"'))
        for line, node in enumerate(box.lines, 1):
            top, is_chosen = box.y + line * _LINE, eclass in term and "extracted" in node
            if is_chosen:
                parts.append(_rectangle(box.x + 3, top + 2, _WIDTH - 6, _LINE - 1, "#d9f4e0", _TERM))
            pieces = node.get("formula", [node["op"]])
            formula = "".join(p if isinstance(p, str) else shown["classes"][p]["label"] for p in pieces)
            parts.append(svg.draw_text(box.x + 8, top + 14, brief(formula, _CHARACTERS)))
            children = [boxes[child] for child in dict.fromkeys(node.get("children", ())) if child in boxes]
            edges += [_edge(box.x + _WIDTH, top + 10, child, is_chosen) for child in children]
        if box.left_out:
            more = f"and {box.left_out} more"
            parts.append(svg.draw_text(box.x + 8, box.y + box.height - 8, more, f'fill="{svg.QUIET}"'))
    width = max((box.x + _WIDTH + _GAP_X // 2 for box in boxes.values()), default=0)
    height = max((box.y + box.height for box in boxes.values()), default=0)
    caption = f"{len(boxes):,} of {len(members):,} classes; green is the cheapest tree"
    return svg.draw_picture(width, height, [*edges, *parts], [caption if members else "an empty e-graph"])


def _find_reachable(roots: list[int], members: dict[int, list[_Node]]) -> set[int]:
    reached, stack = set(), list(roots)
    while stack:
        eclass = stack.pop()
        if eclass not in reached and "extracted" in members[eclass][0]:
            reached.add(eclass)
            stack += members[eclass][0].get("children", ())
    return reached


def _arrange(roots: list[int], members: dict[int, list[_Node]], term: set[int]) -> dict[int, _Box]:
    boxes: dict[int, _Box] = {}
    wanted = roots
    for column in range(_MOST_COLUMNS):
        fresh = [eclass for eclass in dict.fromkeys(wanted) if eclass in members and eclass not in boxes]
        wanted, y = [], _GAP_Y
        for eclass in sorted(fresh, key=lambda eclass: eclass not in term)[:_MOST_BOXES]:
            lines = members[eclass][:_MOST_LINES]
            boxes[eclass] = _Box(8 + column * (_WIDTH + _GAP_X), y, lines, len(members[eclass]) - len(lines))
            y += boxes[eclass].height + _GAP_Y
            wanted += [child for node in lines for child in node.get("children", ())]
    return boxes


def _rectangle(x: int, y: int, width: int, height: int, fill: str, stroke: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="4" fill="{fill}" stroke="{stroke}"/>'


def _edge(x: int, y: int, to: _Box, is_chosen: bool) -> str:
    side = -1 if to.x > x else 1
    end_x, end_y, bend = to.x + _WIDTH * (side > 0), to.y + 10, _GAP_X // 2
    curve = f"M{x} {y}C{x + bend} {y} {end_x + side * bend} {end_y} {end_x} {end_y}"
    arrow = f"m{side * 5} -3l{-side * 5} 3l{side * 5} 3"
    stroke = f'stroke="{_TERM}" stroke-width="2"' if is_chosen else 'stroke="#aab2bc"'
    return f'<path d="{curve}{arrow}" fill="none" {stroke}/>'
