"""`rs.EGraph` and its JSON."""

import concurrent.futures
import hashlib
import json
import os
import subprocess
import sys

import pytest
from helpers.brute_force import all_points, brute_value, first_difference
from helpers.dumps import Reader
from helpers.expressions import random_expr, random_variables
from helpers.files import ROOT
from helpers.sizes import sampled

import restride as rs
from restride.dump.vocabulary import constructors
from restride.expr.nodes import const, node
from restride.expr.operators import MEANING
from restride.simplifier import arithmetic

i, j, k = rs.var("i", 4), rs.var("j", 8), rs.var("k", -3, 4)
I, J = ("IntVar", "i"), ("IntVar", "j")  # noqa: E741


def graph_of(*values, assume=(), saturate=True):
    graph = rs.EGraph(assume=assume)
    for value in values:
        graph.add(value)
    if saturate:
        graph.saturate()
    return graph


def dump_of(*values, **options):
    return Reader(graph_of(*values, **options).to_json())


def test_the_input_and_the_extracted_term_are_in_the_class_of_the_root():
    graph = rs.EGraph()
    root = graph.add((i * 8 + j) // 8, name="row")
    report = graph.saturate()
    dump = Reader(graph.to_json())
    (eclass,) = dump.roots
    assert graph.extract(root) is graph.extract("row") is graph.extract(root.value) is i
    assert dump.holds(eclass, ("IntFloorDiv", ("IntAdd", ("IntMul", I, ("IntLit", 8)), J), ("IntLit", 8)))
    assert dump.holds(eclass, I)
    assert dump.data["class_data"][eclass] == {"type": "IntExpr", "let": "row"}
    assert dump.bounds[eclass] == [0, 3]
    assert all(None not in dump.bounds[eclass] for eclass in dump.of_sort("IntExpr"))
    assert (report.nodes, report.stop_reason) == (len(dump.nodes), "saturated")


def test_the_dump_is_well_formed_and_holds_no_working_table():
    heads = rs.IndexMap.from_function((2, rs.size("n"), 4), lambda h, s, d: (h * 4 + d,), source=(8,))
    dump = dump_of(rs.where(i < j, i - j, k % 3), rs.Layout.row_major((4, 6), bits=8).T, heads)
    assert list(dump.data) == ["nodes", "root_eclasses", "class_data", "restride"]
    sorts = {eclass: data["type"] for eclass, data in dump.data["class_data"].items()}
    assert [sorts[root] for root in dump.roots] == ["IntExpr", "Layout", "IndexMap"]
    assert set(sorts) == {entry["eclass"] for entry in dump.nodes.values()} == set(dump.best)
    earlier = set()
    for name, entry in dump.nodes.items():
        assert list(entry) == ["op", "children", "eclass", "cost", "subsumed"]
        assert earlier.issuperset(entry["children"])
        if not name.startswith("primitive-"):
            known = {**constructors(), "lower-bound-of": "BigInt", "upper-bound-of": "BigInt"}
            assert known[entry["op"]] == sorts[entry["eclass"]]
        earlier.add(name)


@pytest.mark.parametrize("op", MEANING)
def test_every_operator_is_written_with_its_meaning_and_its_price(op):
    arity = {"neg": 1, "~": 1, "not": 1, "where": 3}.get(op, 2)
    for operands in ((k, j, i), (k, const(4), i), (k, const(3), i), (const(3), k, i)):
        expr = node(op, *operands[:arity])
        dump = dump_of(expr, saturate=False)
        assert dump.tree_cost(dump.roots[0]) == rs.CostModel()(expr)
        for point in all_points([expr]):
            if (value := brute_value(expr, point)) is not None:
                assert dump.value(dump.roots[0], point) == value


def test_random_dumps_hold_only_true_equalities_and_bounds(rng):
    for _ in range(sampled(20)):
        names = random_variables(rng, 2)
        exprs = [random_expr(rng, names) for _ in range(2)]
        points = [p for p in all_points([*names, *exprs]) if None not in [brute_value(e, p) for e in exprs]]
        if not points:
            continue
        graph = graph_of(*exprs)
        dump = Reader(graph.to_json())
        for point in rng.sample(points, min(len(points), 8)):
            dump.check(point)
            assert [dump.value(root, point) for root in dump.roots] == [brute_value(e, point) for e in exprs]
        for expr in exprs:
            assert first_difference(expr, graph.extract(expr)) is None
            assert rs.CostModel()(graph.extract(expr)) <= rs.CostModel()(expr)


def test_what_one_value_assumes_does_not_leak_into_another():
    z = rs.size("z", min=0, max=3)
    clamped = rs.minimum(z, 1)
    graph = graph_of(i * z // z + clamped, rs.var("below", z) + clamped, z * z // z, clamped, z)
    dump = Reader(graph.to_json())
    assert first_difference(clamped, graph.extract(clamped)) is None
    assert [dump.bounds[root] for root in dump.roots[-2:]] == [[0, 1], [0, 3]]
    assert dump.value(dump.roots[-2], {"z": 0}) == 0


def test_equal_values_share_a_class_and_its_names():
    graph = rs.EGraph()
    for name, value in {"a": i * 8 + j, "b": j + 4 * (i + i), "c": i * 8 - j}.items():
        graph.add(value, name=name)
    graph.saturate()
    dump = Reader(graph.to_json())
    assert [dump.data["class_data"][root]["let"] for root in dump.roots] == ["a, b", "a, b", "c"]


def test_an_index_map_holds_its_entries_as_written_and_as_extracted():
    undone = rs.IndexMap.from_function(
        (4, 6), lambda r, c: ((r * 6 + c) // 6, (r * 6 + c) % 6), source=(4, 6)
    )
    graph = graph_of(undone, rs.IndexMap.identity((4, 6)))
    dump = Reader(graph.to_json())
    assert graph.extract(undone) == rs.IndexMap.identity((4, 6))
    assert dump.roots[0] == dump.roots[1]
    outer, _ = dump.items(dump.children(dump.best[dump.roots[0]])[0])
    assert {"CoordVar", "IntFloorDiv"} <= {entry["op"] for entry in dump.members[outer]}
    assert dump.holds(outer, ("CoordVar", ("ShapeLit",), 1))
    dump.check({})


def test_the_dump_states_its_variables_and_facts():
    n = rs.size("n", multiple_of=16)
    graph = graph_of(rs.var("a", n) + k, rs.Layout.row_major((n, 4), bits=8), assume=["a < 9", j > 2])
    dump = json.loads(graph.to_json())
    stated = dump["restride"]
    assert stated == {
        "version": 1,
        "vars": {"n": [1, None], "a": "n", "j": 8, "k": [-3, 4]},
        "assume": ["a < 9", "j > 2", "n % 16 == 0"],
        "multiples": {"n": 16},
        "roots": stated["roots"],
        "steps": [[], []],
    }
    assert [root["eclass"] for root in stated["roots"]] == dump["root_eclasses"]
    assert list(stated["vars"]).index("n") < list(stated["vars"]).index("a")


def test_facts_hold_for_every_value():
    graph = graph_of(j // 4, j % 4, assume=["j < 4"])
    assert (graph.extract(j // 4), graph.extract(j % 4)) == (0, j)


def test_a_variable_named_like_a_coordinate_is_not_one():
    layout = rs.Layout.from_offset((8,), lambda c: c % 4, bits=8)
    graph = graph_of(layout, assume=[rs.var("c0", 8) < 4])
    assert graph.extract(layout).bit_offset((5,)) == 8
    Reader(graph.to_json()).check({"c0": 1})


@pytest.mark.parametrize("value", [2**63 - 1, 2**63, -(2**63), 3**200, -(7**90)])
def test_constants_past_i64(value):
    dump = dump_of(i + value, value)
    assert dump.value(dump.roots[0], {"i": 2}) == value + 2
    assert dump.bounds[dump.roots[0]] == [value, value + 3]
    assert dump.tree_cost(dump.roots[1]) == 0


@pytest.mark.parametrize("name", ["", "a b", '") (panic "x', "\\n\n", "名前", "\ud800"])
def test_any_text_is_a_name(name):
    graph = rs.EGraph()
    graph.add(rs.var("größe", 4) + rs.var("हिंदी", 4), name=name)
    graph.saturate()
    dump = Reader(graph.to_json().encode("utf-8"))
    assert dump.data["class_data"][dump.roots[0]]["let"] == name
    assert dump.value(dump.roots[0], {"größe": 1, "हिंदी": 2}) == 3


def test_before_saturation_the_graph_holds_the_values_as_written():
    assert json.loads(rs.EGraph().to_json())["nodes"] == {}
    assert rs.EGraph().saturate().nodes == 0
    graph = graph_of(j // 8, rs.Layout.row_major((4,), bits=8), saturate=False)
    dump = Reader(graph.to_json())
    assert [len(dump.members[root]) for root in dump.roots] == [1, 1]
    assert graph.extract(j // 8) is j // 8
    graph.saturate()
    late = graph.add(i // 4)
    assert (graph.extract(j // 8), graph.extract(late)) == (0, i // 4)
    assert len(json.loads(graph.to_json())["root_eclasses"]) == 3


def test_the_report_covers_both_kinds_of_rule_and_the_budget():
    layout = rs.Layout.column_major((4, 6), bits=8).reshape((3, 8)).reshape((4, 6))
    graph = graph_of(layout, saturate=False)
    assert graph.saturate(effort=0.02).stop_reason == "budget"
    Reader(graph.to_json()).check({})
    report = graph.saturate()
    assert report.matches["strided-to-column-major"] > 0
    assert set(arithmetic.simplify(layout.exprs).report.matches) & set(report.matches)
    assert graph.saturate() == report


def test_another_cost_model_gives_another_result_in_the_same_class():
    expr = rs.var("x", 100) % 8 + (i * 8 + j) // 8
    graph = graph_of(expr)

    def prefers_the_input(*exprs):
        return 0 if exprs == (expr,) else 1

    assert graph.extract(expr) is not expr
    assert graph.extract(expr, cost=prefers_the_input) is expr


def test_a_failed_add_leaves_the_graph_as_it_was():
    graph = rs.EGraph(assume=[k > 0])
    graph.add(i + j, name="sum")
    before = graph.to_json()
    failures = [
        (rs.var("fresh", 3) + rs.var("i", 5), None, ValueError, "the name i has two ranges"),
        (rs.Layout.row_major((rs.size("k"),), bits=8), None, ValueError, "the name k has two ranges"),
        (rs.Layout.row_major((77,), bits=2**63), None, rs.LimitError, "width"),
        (i * 3, "sum", ValueError, "is taken"),
        (i * 3, 7, TypeError, "name is a string"),
        ("i + 1", None, TypeError, "rs.parse"),
        (1.5, None, TypeError, "float"),
        (True, None, TypeError, "rs.eq"),
    ]
    for value, name, kind, message in failures:
        with pytest.raises(kind, match=message) as caught:
            graph.add(value, name=name)
        assert isinstance(caught.value, rs.RestrideError)
    graph.add(i + j, name="sum")
    after = json.loads(graph.to_json())
    after["root_eclasses"].pop()
    after["restride"]["roots"].pop()
    after["restride"]["steps"].pop()
    assert after == json.loads(before)


def test_bad_questions_are_refused():
    graph = graph_of(i + 1)
    with pytest.raises(rs.ArgumentError, match="not in this e-graph"):
        graph.extract(rs.EGraph().add(i + 2))
    with pytest.raises(rs.ArgumentError, match="no root is named 'x'"):
        graph.extract("x")
    with pytest.raises(rs.ArgumentError, match="effort"):
        graph.saturate(effort=-1)
    with pytest.raises(rs.ArgumentTypeError, match=r"rs\.eq"):
        rs.EGraph(assume=[i == 1])
    with pytest.raises(rs.ContradictionError):
        graph_of(i + 1, assume=["i > 9"])
    with pytest.raises(rs.ParseError, match="unknown name q"):
        graph_of(i + 1, assume=["q > 0"])


def test_an_unsound_engine_is_caught(monkeypatch):
    simplified = arithmetic.simplify

    def unsound(*args):
        return simplified(*args)._replace(equalities=((const(1), const(2)),))

    monkeypatch.setattr(arithmetic, "simplify", unsound)
    with pytest.raises(rs.InternalError):
        graph_of(i + 1)


def test_a_dag_that_is_huge_as_a_tree_is_dumped_once_per_node():
    expr = j
    for step in range(1100):
        expr = rs.maximum(expr, step) ^ expr
    assert len(json.loads(graph_of(expr, saturate=False).to_json())["nodes"]) < 5 * 1100


def test_a_graph_moves_between_threads(capfd):
    graph = graph_of(j // 8, saturate=False)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(graph.saturate).result()
        graph.add(i)
        assert pool.submit(graph.to_json).result() == graph.to_json()
    assert capfd.readouterr().err == ""


SAMPLE = """
import hashlib, restride as rs
n = rs.size("n", multiple_of=4)
values = [rs.Layout.column_major((n, 6), bits=8).reshape((-1, 4)), (rs.var("i", n) * 8 + rs.var("j", 8)) // 4]
graph = rs.EGraph()
for number, value in enumerate(values):
    graph.add(value, name=f"v{number}")
graph.saturate()
print(hashlib.sha256(graph.to_json().encode()).hexdigest())
"""


def test_the_bytes_depend_on_neither_hash_seed_nor_history():
    n = rs.size("n", multiple_of=4)
    graph = rs.EGraph()
    graph.add(rs.Layout.column_major((n, 6), bits=8).reshape((-1, 4)), name="v0")
    graph.saturate()
    graph.add((rs.var("i", n) * 8 + rs.var("j", 8)) // 4, name="v1")
    graph.to_json()
    graph.saturate()
    for seed in ("1", "2"):
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", SAMPLE], env=environment, text=True)
        assert printed.strip() == hashlib.sha256(graph.to_json().encode()).hexdigest()


def test_the_manual_lists_every_constructor():
    manual = (ROOT / "docs" / "reference" / "dumps.md").read_text("utf-8")
    assert [name for name in constructors() if f"`{name}" not in manual] == []
