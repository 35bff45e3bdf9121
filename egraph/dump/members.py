"""Cheap expressions for integer classes of a serialized e-graph, by the extractors of `restride.extract`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..expr.cost import DEFAULT_COST, Cost, CostModel, price_operator
from ..expr.nodes import Const, Expr, Table, Var, const, node
from ..expr.operators import OPERATORS, QUOTIENT_OF
from ..extract import Graph
from ..extract.greedy import greedy_dag
from ..extract.problem import ExtractionProblem, pose_problem
from ..extract.tree import cheapest_tree
from .prices import PricedNode, find_signed
from .serializing import Serialized
from .vocabulary import OPERATOR_OF

_MOST_TOPS = 16
_DEAREST = 1e18


class Member(NamedTuple):
    op: str
    children: tuple[str, ...]
    """Classes."""


class _Option(NamedTuple):
    """One way to compute a class: a leaf, or an operator of the notation."""

    eclass: str
    op: Expr | str
    operands: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()
    """The quotient that makes this remainder cheap."""


class Members:
    """The members of each class of one serialized e-graph."""

    def __init__(self, dump: Serialized) -> None:
        self.dump = dump
        self._members: dict[str, list[Member]] = {}
        self._class_of: dict[Member, str] = {}
        for entry in dump.nodes.values():
            member = Member(entry["op"], tuple([dump.nodes[child]["eclass"] for child in entry["children"]]))
            self._members.setdefault(entry["eclass"], []).append(member)
            self._class_of[member] = entry["eclass"]
        self._literals = {
            eclass: int(self._primitive(member.children[0]))
            for member, eclass in self._class_of.items()
            if member.op == "IntLit"
        }

    def operands(self, eclass: str, op: str) -> list[tuple[str, ...]]:
        """The children of each member that has this constructor."""
        return [member.children for member in self._members[eclass] if member.op == op]

    def literal(self, eclass: str) -> int | None:
        return self._literals.get(eclass)

    def items(self, eclass: str) -> list[str]:
        """The classes in a list."""
        found = []
        while cell := self._members[eclass][0].children:
            found.append(cell[0])
            eclass = cell[1]
        return found

    def leaves(
        self, sizes: Sequence[Var | Table], shapes: Mapping[str, Sequence[Var]] = {}
    ) -> dict[str, Expr]:
        """By class: these variables and tables, and each shape's coordinates, given outermost first."""
        ops = {"var": "IntVar", "table": "TableVar"}
        wanted = [(self._find(ops[leaf.op], self._find(f'"{leaf.name}"')), leaf) for leaf in sizes]
        for shape, coords in shapes.items():
            wanted += [(self.coordinate(shape, axis), coord) for axis, coord in enumerate(reversed(coords))]
        return {eclass: var for eclass, var in reversed(wanted) if eclass}

    def coordinate(self, shape: str, axis: int) -> str:
        """The class of a `CoordVar`, or "" if there is none."""
        return self._find("CoordVar", shape, self._numbers.get(str(axis), ""))

    def cheapest(
        self, classes: Sequence[str], leaves: Mapping[str, Expr], cost: Cost = DEFAULT_COST
    ) -> tuple[Expr, ...] | None:
        """An expression for each class, over literals and `leaves` alone, or None if one has none.

        It claims only what the classes claim: a member may be undefined where another is not.
        """
        return min(self.candidates(classes, leaves, cost), key=lambda exprs: cost(*exprs), default=None)

    def candidates(
        self, classes: Sequence[str], leaves: Mapping[str, Expr], cost: Cost = DEFAULT_COST
    ) -> list[tuple[Expr, ...]]:
        """The cheapest DAG found, the cheapest tree, and then other members of the classes themselves.

        A cost function has no price for one operator, so the default model guides the search in its place.
        """
        if all(eclass in leaves or eclass in self._literals for eclass in classes):
            return [tuple(self._leaf(eclass, leaves) for eclass in classes)]
        options = self._reach(classes, leaves)
        problem = self._pose(options, classes, cost if type(cost) is CostModel else DEFAULT_COST)
        if not all(problem.members[root] for root in problem.roots):
            return []
        best = greedy_dag(problem)
        tree, _ = cheapest_tree(problem)
        tops = [(root, top) for root in problem.roots for top in problem.members[root]][:_MOST_TOPS]
        choices = [best, tree, *({**tree, **best, root: top} for root, top in tops)]
        return list(dict.fromkeys(_build(problem, options, c) for c in choices if problem.is_term(c)))

    def _primitive(self, eclass: str) -> str:
        return next(member.op for member in self._members[eclass] if not member.children)

    def _find(self, op: str, *children: str) -> str:
        return self._class_of.get(Member(op, children), "")

    @functools.cached_property
    def _numbers(self) -> dict[str, str]:
        """An i64 and a BigInt are written alike."""
        return {self._primitive(eclass): eclass for eclass, sort in self.dump.sorts.items() if sort == "i64"}

    @functools.cached_property
    def _signed(self) -> set[str]:
        nodes = self.dump.nodes
        return find_signed(
            [
                PricedNode(n["op"], tuple([nodes[c]["eclass"] for c in n["children"]]), n["eclass"], False)
                for n in nodes.values()
            ]
        )

    def _leaf(self, eclass: str, leaves: Mapping[str, Expr]) -> Expr:
        return const(self._literals[eclass]) if eclass in self._literals else leaves[eclass]

    def _reach(self, classes: Sequence[str], leaves: Mapping[str, Expr]) -> list[_Option]:
        """Nothing is cheaper than a leaf, so the search stops at one, and so stays near its own root."""
        options: list[_Option] = []
        queue = list(dict.fromkeys(classes))
        seen = set(queue)
        for eclass in queue:
            is_leaf = eclass in leaves or eclass in self._literals
            for option in [_Option(eclass, self._leaf(eclass, leaves))] if is_leaf else self._options(eclass):
                options.append(option)
                fresh = [c for c in dict.fromkeys((*option.operands, *option.beside)) if c not in seen]
                seen.update(fresh)
                queue += fresh
        return options

    def _options(self, eclass: str) -> Iterator[_Option]:
        """The members in the notation, which has a subtraction and a negation where a dump has `* -1`."""
        members = self._members[eclass]
        tests = [test for (c,) in self.operands(eclass, "IntCastFromBool") for test in self._members[c]]
        for constructor, children in (*members, *tests):
            op = OPERATOR_OF.get(constructor)
            if op == "*" and self.literal(children[1]) == -1:
                yield _Option(eclass, "neg", children[:1])
            elif op is not None:
                yield _Option(eclass, op, children)
            if op == "+":
                for a, b in (children, children[::-1]):
                    for negated, factor in self.operands(b, "IntMul") if b not in self._literals else ():
                        if self.literal(factor) == -1:
                            yield _Option(eclass, "-", (a, negated))
            elif op in QUOTIENT_OF:
                quotient = Member(OPERATORS[QUOTIENT_OF[op]].constructor, children)
                if quotient in self._class_of:
                    yield _Option(eclass, op, children, (self._class_of[quotient],))

    def _pose(self, options: Sequence[_Option], roots: Sequence[str], model: CostModel) -> ExtractionProblem:
        def price(option: _Option) -> float:
            if not isinstance(option.op, str):
                return 0
            if option.beside:
                return model.remainder_beside_quotient
            ends = self.literal(option.operands[0]), self.literal(option.operands[-1])
            return price_operator(
                model, option.op, *ends, signed=not self._signed.isdisjoint(option.operands)
            )

        # A child names a node, so each class gets one that has no cost and cannot be chosen.
        needs = [(*option.operands, *option.beside) for option in options]
        classes = {*roots, *[option.eclass for option in options], *[c for need in needs for c in need]}
        nodes: dict[str, object] = {eclass: {"op": "", "eclass": eclass} for eclass in classes}
        for number, (option, need) in enumerate(zip(options, needs, strict=True)):
            nodes[str(number)] = {"op": "", "eclass": option.eclass, "children": list(need)}
        costs = {str(number): float(min(max(price(o), 0), _DEAREST)) for number, o in enumerate(options)}
        return pose_problem(Graph({"nodes": nodes}), roots, costs)


def _build(
    problem: ExtractionProblem, options: Sequence[_Option], choice: Mapping[int, int]
) -> tuple[Expr, ...]:
    exprs: dict[int, Expr] = {}
    for eclass in problem.order(choice, problem.roots):
        _, op, operands, _ = options[int(problem.ids[choice[eclass]])]
        args = [exprs[child] for child in problem.children[choice[eclass]][: len(operands)]]
        if op == "+" and isinstance(args[1], Const) and args[1].value < 0:
            op, args[1] = "-", const(-args[1].value)
        exprs[eclass] = node(op, *args) if isinstance(op, str) else op
    return tuple(exprs[root] for root in problem.roots)
