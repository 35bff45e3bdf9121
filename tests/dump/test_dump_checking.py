"""`check` passes sound dumps, and finds what is wrong with the others."""

import json

import numpy as np
import pytest
from helpers.corpus import corpus, parsed_case
from helpers.documents import C0, C1, SHAPE, X, altered, document, dumped
from helpers.dumps import Reader
from helpers.expressions import random_expr, random_variables
from helpers.files import shared_path
from helpers.sizes import sampled
from helpers.view_chains import random_chain, random_start

import restride as rs
from restride.extract import Graph
from restride.program.recovery import recover_program

OTHER_SHAPE = ("ShapeLit", ("IntExprCons", 6, ("IntExprCons", 6, ("IntExprNil",))))
BITS = ("BitWidthLit", "16")


def check(data, **options):
    return rs.load(Graph(data)).check(**options)


def assert_passes(*values, assume=()):
    found = check(dumped(*values, assume=assume))
    assert (found.status, found.problems, found.unchecked) == ("proved", (), {}), values


def reference():
    return json.loads(shared_path("reference", "linear_layer.egraph.json").read_text("utf-8"))


def test_the_reference_dump_passes():
    found = check(reference())
    assert (found.status, found.bounds) == ("proved", 206)
    assert (found.classes["IntExpr"], found.classes["Layout"]) == (103, 19)
    assert "LogicalAdd" in found.unchecked


@pytest.mark.parametrize("literal", [1024, 768, 0, 1, 2, 3, 16, 19, 1025, 12288, 805306368])
def test_the_reference_dump_fails_with_an_altered_literal(literal):
    found = check(altered(reference(), f"primitive-i64-{literal}", str(literal + 1)))
    assert found.status == "refuted"
    assert literal in (3, 19) or found.problems[0].witness is not None  # Those are a rank and a width.


@pytest.mark.parametrize(
    "members",
    [
        [X, ("IntAdd", X, 0), ("IntMul", 1, ("IntAdd", X, 0))],
        [C1, ("IntTruncDiv", ("IntAdd", ("IntMul", C1, 6), C0), 6)],
        [1, ("IntCastFromBool", ("BoolLit", "true")), ("IntTruncDiv", X, X)],
        [
            ("RightMajorContiguousElementLayoutLit", SHAPE, BITS),
            ("BitOffsetExpressionLayoutLit", ("IntAdd", ("IntMul", C0, 16), ("IntMul", 96, C1)), SHAPE, BITS),
        ],
    ],
)
def test_equal_members_pass(members):
    found = check(document(*members))
    assert (found.status, found.equalities) == ("proved", len(members) - 1)


def test_a_counterexample_is_real():
    (problem,) = check(document(("IntFloorDiv", X, 2), ("IntTruncDiv", X, 2))).problems
    x = problem.witness["x"]
    assert (problem.eclass, problem.values) == ("it", (x // 2, int(x / 2)))
    assert x // 2 != int(x / 2)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([C0, ("CoordVar", OTHER_SHAPE, "0")], "values differ"),
        ([X, ("IntAdd", X, 1)], "values differ"),
        ([0, ("IntFloorRem", X, 0)], "never has a value"),
        ([("CoordVar", SHAPE, "2")], "no axis 2"),
        ([("IntAdd", X)], "IntAdd takes"),
        ([X, BITS], "sorts"),
        ([SHAPE, OTHER_SHAPE], "items differ"),
        (
            [(f"{side}MajorContiguousElementLayoutLit", SHAPE, BITS) for side in ("Left", "Right")],
            "offsets differ",
        ),
        (
            [("RightMajorContiguousElementLayoutLit", shape, BITS) for shape in (SHAPE, OTHER_SHAPE)],
            "extents differ",
        ),
        (
            [("RightMajorContiguousElementLayoutLit", SHAPE, bits) for bits in (BITS, ("BitWidthLit", "8"))],
            "widths",
        ),
        (
            [
                ("IndexMapLit", ("IntExprCons", C1, ("IntExprCons", last, ("IntExprNil",))), SHAPE)
                for last in (C0, C1)
            ],
            "entries differ",
        ),
    ],
)
def test_unequal_members_are_refuted(members, cause):
    found = check(document(*members))
    assert found.status == "refuted"
    assert cause in found.problems[0].message


@pytest.mark.parametrize(("bounds", "at"), [((0, 23), None), ((-5, 99), None), ((1, 23), 0), ((0, 22), 23)])
def test_bounds(bounds, at):
    found = check(document(("IntAdd", ("IntMul", C1, 6), C0), bounds=bounds))
    points = [problem.witness["c1_4x6"] * 6 + problem.witness["c0_4x6"] for problem in found.problems]
    assert (found.bounds, points) == (2, [] if at is None else [at])


def test_the_declared_ranges_and_facts_are_used():
    def status(**declared):
        return check(document(X, ("IntFloorRem", X, 8), restride={"version": 1, **declared})).status

    assert status(vars={"x": 8}) == status(vars={"x": 99}, assume=["x < 8"]) == "proved"
    assert status(vars={"x": 9}) == status(vars={"x": 99}, assume=["x < 9"]) == "refuted"
    with pytest.raises(rs.ContradictionError):
        status(vars={"x": 9}, assume=["x > 9"])


def test_an_undeclared_variable_ranges_over_its_bounds():
    found = check(document(X, ("IntFloorRem", X, 8), bounds=(0, 7)))
    assert found.status == "proved"
    assert "on trust" in found.notes[0]


def test_what_is_not_decided_is_unknown():
    square = ("IntMul", X, X)
    hard = document(0, ("IntFloorRem", ("IntMul", square, ("IntAdd", square, -1)), 12))
    assert check(hard, work=0).status == "unknown"
    found = check(document(X, ("IntMystery", X)))
    assert (found.status, found.unchecked) == ("unknown", {"IntMystery": 1})
    assert check(document(("Apple",), ("Pear",))).status == "unknown"
    endless = {"nodes": {"a": {"op": "IntAdd", "children": ["a", "a"], "eclass": "it"}}}
    assert check(endless).status == "unknown"


def test_our_expressions_pass():
    n, m = rs.size("n", multiple_of=16), rs.size("m", min=0)
    i, j, k, t = rs.var("i", n), rs.var("j", 768), rs.var("k", -4, 4), rs.var("t", m)
    assert_passes((i * 768 + j) // 768 % n, n // 16 * 16, j % 64, j * 2**70 // 2**70, assume=["j < 50"])
    assert_passes(k // k, k // k + rs.eq(k, 0), k * k // k, rs.where(rs.ne(k, 0), j * k // k, j), 1 << k)
    assert_passes(t // m + (m > 0), rs.minimum(t, m), rs.maximum(m, 1))


def test_our_layouts_and_index_maps_pass():
    n, m = rs.size("n"), rs.size("m", min=0)
    assert_passes(
        rs.Layout.row_major((n, 1, 8), bits=16),
        rs.Layout.column_major((m, n), bits=8).reshape((m * n,)),
        rs.Layout.strided((m, 4), (-8, 1), bits=4, offset=8),
        rs.Layout.strided((0, 4), (3, 5), bits=4),
        rs.Layout.from_offset((8, 8), lambda r, k: r * 8 + (k ^ r), bits=16),
        rs.Layout.from_offset((m, m), lambda r, k: (r * m + k) // m, bits=16),
        rs.Layout.from_bit_offset((4, 5), lambda r, k: r * 32 + k * 6, bits=6),
        rs.IndexMap.identity((n, 12)).reshape((n, 3, 4)).T,
        rs.IndexMap.identity((m, 6)).reshape((m * 6,)).reshape((m, 6)),
    )


def test_random_dumps_pass(rng):
    for _ in range(sampled(25)):
        names = random_variables(rng)
        try:
            data = dumped(random_expr(rng, names), random_expr(rng, names))
        except (rs.UndefinedError, rs.ContradictionError):
            continue
        assert check(data).problems == ()
    for _ in range(sampled(10)):
        layout, array = random_start(rng)
        assert_passes(random_chain(rng, layout, array, 3)[0])


def test_corpus_dumps_pass(rng):
    for case in rng.sample([case for case in corpus() if len(case["expr"]) < 200], sampled(12)):
        expr, facts = parsed_case(case)
        assert_passes(expr, assume=facts)


def test_altering_our_own_dump_is_noticed_whenever_brute_force_notices():
    data = dumped(
        rs.Layout.column_major((4, 6), bits=8).reshape((2, 12)).T, rs.Layout.row_major((3, 5), bits=8)
    )
    noticed = 0
    for name, node in data["nodes"].items():
        if name.startswith("primitive-"):
            changed = altered(data, name, str(int(node["op"]) - 1))
            try:
                Reader(json.dumps(changed)).check({})
            except (AssertionError, LookupError, ZeroDivisionError):
                noticed += 1
                assert check(changed).status == "refuted", name
    assert noticed > 10


def test_every_tightened_bound_that_brute_force_rejects_is_refuted():
    data = dumped(rs.Layout.column_major((4, 6), bits=8).reshape((3, 8)))
    rejected = 0
    for name, row in data["nodes"].items():
        if row["op"] == "upper-bound-of":
            bound = int(data["nodes"][f"primitive-{row['eclass']}"]["op"]) - 1
            moved = {
                name: {**row, "eclass": "new"},
                "primitive-new": {"op": str(bound), "children": [], "eclass": "new"},
            }
            changed = {**data, "nodes": {**data["nodes"], **moved}}
            try:
                Reader(json.dumps(changed)).check({})
            except AssertionError:
                rejected += 1
                assert check(changed).status == "refuted", name
            else:
                assert check(changed).status == "proved", name
    assert rejected > 10


def with_row(table, keys, recorded):
    """A dump whose class "it" holds one term and one row of a table."""
    data = document(recorded, ("Keys", *keys))
    nodes = data["nodes"]
    row = nodes.pop(f"function-{('Keys', *keys)}")
    nodes["function-row"] = {**row, "op": table}
    return {"nodes": nodes, "restride": {"version": 1}}


def listed(*items):
    return ("IntExprCons", items[0], listed(*items[1:])) if items else ("IntExprNil",)


TALL = ("ShapeLit", listed(6, 4))
FLAT = ("ShapeLit", listed(24))
T1, T0, F0 = ("CoordVar", TALL, "1"), ("CoordVar", TALL, "0"), ("CoordVar", FLAT, "0")
TRANSPOSE = ("IndexMapLit", listed(T0, T1), SHAPE)
FLATTEN = ("IndexMapLit", listed(("IntTruncDiv", F0, 4), ("IntTruncRem", F0, 4)), TALL)
BOTH = ("IndexMapCompose", TRANSPOSE, FLATTEN)
OFFSET = ("IntAdd", ("IntMul", C1, 6), C0)


@pytest.mark.parametrize(
    ("table", "keys", "true", "false"),
    [
        ("bits-of", [("UInt64",)], ("BitWidthLit", "64"), ("BitWidthLit", "32")),
        ("expr-list-nth-from-end", [listed(4, 6), "0"], ("IntAdd", 4, 2), 4),
        ("expr-list-nth-from-end", [listed(X, 6), "1"], ("IntMul", X, 1), ("IntMul", X, X)),
        ("int-subst-of", [OFFSET, TRANSPOSE], ("IntAdd", T1, ("IntMul", 6, T0)), OFFSET),
        ("int-subst-of", [C1, BOTH], ("IntFloorRem", F0, 4), ("IntFloorDiv", F0, 4)),
    ],
)
def test_rows_are_checked(table, keys, true, false):
    found = check(with_row(table, keys, true))
    assert (found.status, table in found.unchecked) == ("proved", False)
    assert check(with_row(table, keys, false)).status == "refuted"


@pytest.mark.parametrize("place", ["2", "-1"])
def test_a_place_outside_the_list_is_refuted(place):
    assert check(with_row("expr-list-nth-from-end", [listed(4, 6), place], 6)).status == "refuted"


def test_every_moved_row_of_the_reference_dump_is_refuted(rng):
    data = reference()
    tables = {
        *("int-subst-of", "bits-of", "rank-of", "shape-of", "dtype-of", "layout-of", "logical-of"),
        *("expr-list-nth-from-end", "expr-list-scale-of", "expr-list-remove-axis-from-end"),
        *("layout-tensor-list-nth-from-end", "layout-tensor-list-length-of", "buffer-id-of"),
        *("layout-tensor-of", "input-layout-tensor-list-of", "output-layout-tensor-list-of"),
    }
    assert tables.isdisjoint(check(data).unchecked)
    nodes = data["nodes"]
    rows = {table: [name for name, node in nodes.items() if node["op"] == table] for table in sorted(tables)}
    moved = set()
    for name in [name for names in rows.values() for name in names[:60]]:
        others = sorted(
            {nodes[other]["eclass"] for other in rows[nodes[name]["op"]]} - {nodes[name]["eclass"]}
        )
        # A copy, since other nodes name a row as their child.
        nodes[f"{name}-moved"] = {**nodes[name], "eclass": rng.choice(others)}
        moved.add(f"{name}-moved")
    assert {p.nodes[0] for p in check(data).problems if p.status == "refuted"} >= moved


@pytest.mark.parametrize(("divisor", "status"), [(2, "proved"), (4, "refuted")])
def test_an_exact_division_is_checked(divisor, status):
    assert (
        check(with_row("provably-exact-division-expression", [("IntMul", OFFSET, 2), divisor], 0)).status
        == status
    )


@pytest.mark.parametrize(("stride", "status"), [(6, "proved"), (5, "refuted")])
def test_injectivity_is_checked(stride, status):
    layout = ("ElementOffsetExpressionLayoutLit", ("IntAdd", ("IntMul", C1, stride), C0), SHAPE, BITS)
    found = check(with_row("injectivity-of", [("LayoutTensorLit", ("Tensor",), layout)], ("Injective",)))
    assert (found.status, "injectivity-of" in found.unchecked) == (status, False)


def test_a_composite_map_is_one_view_after_the_other():
    composite = rs.load(Graph(document(BOTH)))["it"]
    array = np.arange(24).reshape(4, 6)
    assert composite.source == array.shape
    assert [array[composite(k)] for k in range(24)] == list(array.T.reshape(24))
    entries = [("IntFloorRem", F0, 4), ("IntFloorDiv", F0, 4)]
    assert check(document(BOTH, ("IndexMapLit", listed(*entries), SHAPE))).status == "proved"
    assert check(document(BOTH, ("IndexMapLit", listed(*entries[::-1]), SHAPE))).status == "refuted"
    assert check(document(("IndexMapCompose", FLATTEN, TRANSPOSE))).status == "refuted"


@pytest.mark.parametrize(
    ("dtype", "number"), [("f32", "0.5"), ("f32", "-1e-7"), ("f16", "2.0"), ("i32", "3.0")]
)
def test_a_constant_with_one_child_is_read(dtype, number):
    program = rs.Program()
    program.output("y", program.input("x", (3,), dtype) + (3 if dtype == "i32" else float(number)))
    data = dumped(program)
    expected = recover_program(Graph(data))._listing()
    nodes = data["nodes"]
    nodes["primitive-f64-0"] = {"op": number, "eclass": "f64-0"}
    for node in nodes.values():
        if node["op"] == "LogicalConstant":
            node["children"] = ["primitive-f64-0"]
    if dtype == "f32":  # It needs no row.
        nodes = {name: node for name, node in nodes.items() if node["op"] != "dtype-of"}
    graph = Graph({**data, "nodes": nodes})
    assert recover_program(graph)._listing() == expected
    assert rs.load(graph).check().status == "proved"
