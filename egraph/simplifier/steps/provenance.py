"""Which rule made each finding of a round.

A round that a step needs is run again, with every rule extended to write down what it matched and made.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..ring import Poly, Ring
from ..rounds import RoundReader, RoundResult
from ..session import Session


class Hop(NamedTuple):
    old: Poly
    new: Poly
    rule: str


class _Edge(NamedTuple):
    to: Poly
    rule: str
    """Empty between two nodes that are equal because their operands are."""
    inner: tuple[str, ...]
    """The operators that the rule looks for inside the operands."""


class Provenance:
    def __init__(self, ring: Ring, result: RoundResult) -> None:
        rows, request, terms = result.source
        reader = RoundReader(ring, terms, Session.current().saturate(request, traced=True))
        reader.read()
        self.identities: dict[tuple[Poly, Poly], str] = {}
        self._bounds: list[tuple[Poly, str, int, str]] = []
        self._edges: dict[Poly, list[_Edge]] = {}
        self._class = {poly: eclass for eclass, members in reader.members.items() for poly in members}
        self._best = {poly: reader.best[eclass] for poly, eclass in self._class.items()}
        self._parts: dict[Poly, list[Poly]] = {}
        nodes: dict[tuple[Any, ...], list[Poly]] = {}
        for op, whole, operands in rows:
            if not op.endswith("gap"):
                self._parts.setdefault(whole, []).extend(operands)
                nodes.setdefault((op, *map(self._class.get, operands)), []).append(whole)
        for op, inputs, poly in reader.nodes:
            nodes.setdefault((op, *inputs), []).append(poly)
        for first, *others in nodes.values():
            for other in others:
                self._link(first, other, "", ())

        def find(shape: str, operands: Sequence[Any]) -> list[Poly]:
            op, count = shape.split("/")
            return nodes.get((op, *operands[: int(count)]), [])

        unions = []
        for tag, number, classes in reader.found.why:
            rule, kind, left, right, *inner = tag.split()
            if kind == "identity":
                pair = reader.best[classes[0]], reader.best[classes[3]]
                self.identities[pair] = min(rule, self.identities.get(pair, rule))
                continue
            for old in find(left, classes):
                if kind != "union":
                    self._bounds.append((old, kind, number, rule))
                    continue
                made = (
                    [self._named(old, classes[3], right)]
                    if right.endswith("/0")
                    else find(right, classes[3:])
                )
                unions += [(old, new, rule, tuple(inner)) for new in made]
        for union in sorted(unions, key=lambda u: (u[1].weight, u[2], u[0].index, u[1].index)):
            self._link(*union)

    def _link(self, old: Poly, new: Poly, rule: str, inner: tuple[str, ...]) -> None:
        if old is not new:
            self._edges.setdefault(old, []).append(_Edge(new, rule, inner))
            self._edges.setdefault(new, []).append(_Edge(old, rule, inner))

    def _named(self, old: Poly, eclass: Any, shape: str) -> Poly:
        """What a rule's variable or literal stood for: the nearest part of `old` that is in that class."""
        parts = [old] if shape != "Lit/0" else []
        for part in parts:
            if part is not old and self._class.get(part) == eclass:
                return part
            parts += [inner for inner in self._parts.get(part, ()) if inner not in parts]
        return self._best[old]

    def bounding_rule(self, poly: Poly, value: int) -> str | None:
        """A rule that bounded the polynomial at this value, from the side that is seldom known at once."""
        side = "lo" if value > 0 else "hi"
        found = [(kind != side, rule) for p, kind, v, rule in self._bounds if p is poly and v == value]
        return min(found)[1] if found else None

    def find_hops(self, old: Poly, new: Poly, depth: int = 0) -> list[Hop] | None:
        """A shortest way between two members of a class. Some hops may be about their operands."""
        if old is not new and new.value is not None and not (old.atom and old.atom.args):
            return [Hop(old, new, "single-value")]
        ways: dict[Poly, list[tuple[Poly, _Edge]]] = {old: []}
        reached = [old]
        for poly in reached:
            for edge in self._edges.get(poly, ()):
                if edge.to not in ways:
                    ways[edge.to] = [*ways[poly], (poly, edge)]
                    reached.append(edge.to)
        last = []
        if new not in ways:
            if new.value is None:
                return None
            lighter = [poly for poly in reached if poly.weight <= old.weight]
            bounded = [Hop(p, new, rule) for p in lighter if (rule := self.bounding_rule(p, new.value))]
            last = bounded[:1] or [Hop(old, new, "single-value")]
            new = last[0].old
        hops: list[Hop] = []
        for poly, edge in ways[new]:
            for operand in poly.atom.args if poly.atom and depth < 4 else ():
                if operand.atom.op not in edge.inner if operand.atom else not edge.rule:
                    hops += self.find_hops(operand, self._best.get(operand, operand), depth + 1) or ()
            hops.append(Hop(poly, edge.to, edge.rule))
        return hops + last
