"""Reads a dump as another tool would: from docs/reference/dumps.md alone, with no code of restride's."""

import collections
import itertools
import json
import operator

FORMS = {
    "RightMajorContiguousElementLayoutLit": "row",
    "LeftMajorContiguousElementLayoutLit": "column",
    "StridedElementLayoutLit": "strided",
    "ElementOffsetExpressionLayoutLit": "element",
    "BitOffsetExpressionLayoutLit": "bit",
}


def _truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_STRICT = {
    "IntAdd": operator.add,
    "IntMul": operator.mul,
    "IntFloorDiv": operator.floordiv,
    "IntFloorRem": operator.mod,
    "IntTruncDiv": _truncated,
    "IntTruncRem": lambda a, b: a - b * _truncated(a, b),
    "IntCeilDiv": lambda a, b: -(-a // b),
    "IntMin": min,
    "IntMax": max,
    "IntAnd": operator.and_,
    "IntOr": operator.or_,
    "IntXor": operator.xor,
    "IntShl": operator.lshift,
    "IntShr": operator.rshift,
    "IntCastFromBool": int,
    "BoolLessThanInt": operator.lt,
    "BoolLessEqualInt": operator.le,
    "BoolEqualInt": operator.eq,
    "BoolNotEqualInt": operator.ne,
}


class _Missed(Exception):
    """An index is outside its table."""


def _or_missed(function, *arguments):
    try:
        return function(*arguments)
    except _Missed:
        return "missed"


def _at(point, coord):
    return {**point, **dict(enumerate(reversed(coord)))}


class Reader:
    def __init__(self, text):
        self.data = json.loads(text)
        self.nodes = self.data["nodes"]
        self.roots = self.data["root_eclasses"]
        self.members = collections.defaultdict(list)
        self.bounds = collections.defaultdict(lambda: [None, None])
        for node in self.nodes.values():
            if node["op"] in ("lower-bound-of", "upper-bound-of"):
                value = int(self.nodes[f"primitive-{node['eclass']}"]["op"])
                self.bounds[self.children(node)[0]][node["op"].startswith("upper")] = value
            elif not node["op"][0].islower():
                self.members[node["eclass"]].append(node)
        self.best = {}
        while len(self.best) < len(self.members):  # A shallowest member of each class.
            found = {
                eclass: node
                for eclass, nodes in self.members.items()
                if eclass not in self.best
                for node in nodes
                if all(child in self.best for child in self.children(node))
            }
            if not found:
                break
            self.best.update(found)

    def children(self, node):
        return [self.nodes[child]["eclass"] for child in node["children"]]

    def of_sort(self, sort):
        return [eclass for eclass, data in self.data["class_data"].items() if data["type"] == sort]

    def forms(self, eclass):
        return {FORMS[node["op"]] for node in self.members[eclass]}

    def primitive(self, eclass):
        return json.loads(self.best[eclass]["op"])

    def items(self, eclass):
        """The classes in a list, or in a shape's list."""
        children = self.children(self.best[eclass])
        if self.best[eclass]["op"] == "ShapeLit":
            return self.items(children[0])
        return [children[0], *self.items(children[1])] if children else []

    def holds(self, eclass, term):
        """Whether the class holds a term, written as nested (op, *children) and primitives."""
        if not isinstance(term, tuple):
            return self.primitive(eclass) == term
        return any(
            node["op"] == term[0] and all(map(self.holds, self.children(node), term[1:]))
            for node in self.members[eclass]
        )

    def value(self, eclass, point):
        return self.node_value(self.best[eclass], point)

    def node_value(self, node, point):
        """`point` maps the names of variables, and the axes of coordinates, to values."""
        op, children = node["op"], self.children(node)
        if op == "IntLit":
            return self.primitive(children[0])
        if op in ("IntVar", "CoordVar"):
            return point[self.primitive(children[-1])]
        if op == "IntLookup":
            name = self.primitive(self.children(self.best[children[0]])[0])
            entries = self.data["restride"]["tables"][name].get("entries") or point[name]
            if not 0 <= (index := self.value(children[1], point)) < len(entries):
                raise _Missed
            return entries[index]
        first = self.value(children[0], point)
        if op == "IntSelect":
            return self.value(children[1 if first else 2], point)
        if op == "IntLogicalAnd":
            return first and self.value(children[1], point)
        if op == "IntLogicalOr":
            return first or self.value(children[1], point)
        return _STRICT[op](first, *(self.value(child, point) for child in children[1:]))

    def extents(self, shape, point):
        return tuple(self.value(extent, point) for extent in self.items(shape))

    def layout(self, node, point):
        """A layout's (shape, width, function from a coordinate to its bit offset)."""
        form, children = FORMS.get(node["op"]), self.children(node)
        if node["op"] == "PaddedLayout":
            shape, bits, bare = self.layout(self.best[children[0]], point)
            return shape, bits, lambda c: bare(c) if self.value(children[2], _at(point, c)) else "padding"
        shape = self.extents(children[1 if form in ("element", "bit") else 0], point)
        bits = self.primitive(self.children(self.best[children[-1]])[0])

        def offset(coord):
            inside = _at(point, coord)
            if form in ("element", "bit"):
                return self.value(children[0], inside) * (1 if form == "bit" else bits)
            if form == "strided":
                return sum(self.value(term, inside) for term in self.items(children[1])) * bits
            total = 0
            for index, extent in list(zip(coord, shape, strict=True))[:: 1 if form == "row" else -1]:
                total = total * extent + index
            return total * bits

        return shape, bits, offset

    def addresses(self, node, point):
        shape, bits, offset = self.layout(node, point)
        return shape, bits, [_or_missed(offset, coord) for coord in itertools.product(*map(range, shape))]

    def reads(self, node, point, coord):
        """The coordinate of the source that an index map reads."""
        children = self.children(node)
        if node["op"] == "IndexMapLit":
            return tuple(self.value(entry, _at(point, coord)) for entry in self.items(children[0]))
        is_valid = self.value(children[2], _at(point, coord))
        return self.reads(self.best[children[0]], point, coord) if is_valid else "padding"

    def check(self, point):
        """Assert that at these values of the variables each class's members agree, and its bounds hold.

        They must also miss a table at the same points. An unknown table's entries are part of the point.
        """
        for eclass in self.of_sort("IndexMap"):
            shapes = [self.children(node)[1] for node in self.members[eclass] if node["op"] != "IndexMapLit"]
            for coord in itertools.product(*map(range, self.extents(shapes[0], point))) if shapes else ():
                assert len({_or_missed(self.reads, node, point, coord) for node in self.members[eclass]}) == 1
        for eclass in self.of_sort("Layout"):
            first, *others = (self.addresses(node, point) for node in self.members[eclass])
            assert all(other == first for other in others), (eclass, point)
        for eclass in self.of_sort("IntExpr"):
            low, high = self.bounds[eclass]
            for node in self.members[eclass]:
                for inside in self._with_coordinates([node, self.best[eclass]], point):
                    try:
                        have = _or_missed(self.node_value, node, inside)
                        want = _or_missed(self.value, eclass, inside)
                    except (ZeroDivisionError, ValueError):
                        continue
                    assert have == want, (eclass, node, inside)
                    if have == "missed":
                        continue
                    assert (low is None or low <= have) and (high is None or have <= high), (eclass, inside)

    def _with_coordinates(self, nodes, point):
        """The point, extended by each value of the coordinates that these nodes read."""
        extents, pending = {}, list(nodes)
        while pending:
            node = pending.pop()
            children = self.children(node)
            if node["op"] == "CoordVar":
                axis, shape = self.primitive(children[1]), self.extents(children[0], point)
                extents[axis] = min(extents.get(axis, shape[~axis]), shape[~axis])
            else:
                pending += [self.best[child] for child in children]
        for values in itertools.product(*map(range, extents.values())):
            yield {**point, **dict(zip(extents, values, strict=True))}

    def tree_cost(self, eclass):
        """The least sum of costs over a tree of the class."""
        costs = {}
        while True:
            before = dict(costs)
            for owner, nodes in self.members.items():
                for node in nodes:
                    total = node["cost"] + sum(
                        costs.get(child, float("inf")) for child in self.children(node)
                    )
                    costs[owner] = min(total, costs.get(owner, total))
            if costs == before:
                return costs[eclass]
