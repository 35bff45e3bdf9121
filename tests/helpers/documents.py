"""Dumps as JSON documents: written by hand, written by restride, and altered."""

import json

import restride as rs

SHAPE = ("ShapeLit", ("IntExprCons", 4, ("IntExprCons", 6, ("IntExprNil",))))
X = ("IntVar", '"x"')
C1, C0 = ("CoordVar", SHAPE, "1"), ("CoordVar", SHAPE, "0")


def document(*members, bounds=(), **extra):
    """A dump whose class "it" holds these terms. An int is an IntLit, and a str a primitive."""
    nodes = {}

    def write(term, eclass):
        term = ("IntLit", str(term)) if isinstance(term, int) else term
        op, *children = (term,) if isinstance(term, str) else term
        name = f"primitive-{op}" if isinstance(term, str) else f"function-{term}"
        if name not in nodes:
            owner = eclass or ("it" if term in listed else f"class-{term}")
            nodes[name] = {"op": op, "children": [write(child, None) for child in children], "eclass": owner}
        return name

    listed = [("IntLit", str(term)) if isinstance(term, int) else term for term in members]
    first, *_ = [write(term, "it") for term in listed]
    for table, bound in zip(("lower-bound-of", "upper-bound-of"), bounds, strict=False):
        eclass = nodes[write(str(bound), None)]["eclass"]
        nodes[f"function-{table}"] = {"op": table, "children": [first], "eclass": eclass}
    return {"nodes": nodes, **extra}


def dumped(*values, assume=()):
    egraph = rs.EGraph(assume=assume)
    for value in values:
        egraph.add(value)
    egraph.saturate()
    return json.loads(egraph.to_json())


def altered(data, name, op):
    return {**data, "nodes": {**data["nodes"], name: {**data["nodes"][name], "op": op}}}
