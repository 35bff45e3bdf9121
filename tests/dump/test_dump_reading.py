"""Loading, `restride inspect`, `restride check` as a command, and explanations."""

import gzip
import json
import re
from pathlib import Path

import pytest
from helpers.brute_force import brute_value
from helpers.documents import C0, C1, X, altered, document, dumped
from helpers.expressions import random_expr
from helpers.files import ROOT, shared_path
from helpers.sizes import sampled

import restride as rs
from restride.api.explaining import identities
from restride.cli import main
from restride.dump.reading import DumpReader
from restride.extract import Graph, loads

STORED = ROOT / "tests" / "data" / "version_1.egraph.json"
"""Written by restride 0.1.0. Every later release must open it, so it is never written again."""


@pytest.fixture
def run(capsys):
    def command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return command


def saved(tmp_path, data):
    path = tmp_path / "dump.json"
    path.write_text(json.dumps(data), "utf-8")
    return path


def test_a_stored_dump_of_version_1_opens():
    dump = rs.load(STORED)
    assert [str(fact) for fact in dump.assume] == ["i >= 2", "n % 16 == 0"]
    assert dump.roots == (
        dump.vars["i"],
        rs.Layout.column_major((6, 4), bits=16),
        rs.IndexMap.identity((2, 3)).T,
    )
    assert dump["transposed"] == dump.roots[1]
    assert dump.check().status == "proved"


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": 2, "vars": "anything"}, "version 2.*upgrade restride"),
        ({"version": "1"}, "needs a"),
        (None, "needs a"),
        ({"version": 1, "vars": []}, "maps names"),
        ({"version": 1, "assume": ["q < 1"]}, "unknown name q"),
    ],
)
def test_a_bad_header_is_refused(header, message, run, tmp_path):
    for command in ("check", "inspect"):
        status, text = run(command, saved(tmp_path, document(X, restride=header)))
        assert status == 2
        assert re.search(message, text)


def test_a_loaded_dump_saturates_again():
    egraph = rs.load(STORED).to_egraph()
    egraph.saturate()
    again = rs.load(loads(egraph.to_json()))
    assert (again.roots, again["row"], again.assume) == (
        rs.load(STORED).roots,
        again.vars["i"],
        rs.load(STORED).assume,
    )


def test_loaded_values_equal_what_was_added():
    n = rs.size("n", multiple_of=4)
    values = [
        rs.Layout.row_major((n, 8), bits=16)[:, 1::2],
        rs.Layout.strided((n, 3), (7, n), bits=8),
        rs.Layout.from_bit_offset((4, 5), lambda r, k: r * 32 + k * 6, bits=6),
        rs.IndexMap.identity((n, 12)).reshape((n, 3, 4)),
        rs.var("i", n) % 4 - 2**70,
    ]
    for loaded, value in zip(rs.load(Graph(dumped(*values)), vars=[n]).roots, values, strict=True):
        assert rs.equivalent(loaded, value).status == "proved"


def test_the_reference_dump_loads_and_saturates_again():
    dump = rs.load(shared_path("reference", "linear_layer.egraph.json"))
    assert dump["nat0_layout"] == rs.Layout.row_major((1024, 768), bits=16)
    assert len(dump.values) == 103 + 19 + 8
    with pytest.raises(rs.ArgumentError, match="v0 is no expression"):
        dump["v0"]
    egraph = dump.to_egraph()
    egraph.saturate()
    assert egraph.extract("nat0_layout") == dump["nat0_layout"]
    assert rs.load(loads(egraph.to_json())).check().status == "proved"


def test_a_foreign_name_becomes_one_of_the_notation():
    dump = rs.load(Graph(document(("IntAdd", ("IntVar", '"a\\") (b"'), ("IntVar", '"min"')))))
    assert str(dump["it"]) == "v_a____b + v_min"
    assert dump.to_egraph().saturate().stop_reason == "saturated"


def test_formulas_parse_back_to_the_same_values(rng):
    names = [rs.var("i", 1, 9), rs.var("j", -5, 5)]
    compared = 0
    for _ in range(sampled(60)):
        expr, egraph = random_expr(rng, names), rs.EGraph()
        egraph.add(expr)
        graph = loads(egraph.to_json())
        text = DumpReader(graph).class_formula(graph.roots[0])
        point = {"i": rng.randrange(1, 9), "j": rng.randrange(-5, 5)}
        try:
            want = expr.evaluate(point)
        except rs.UndefinedError:
            continue
        compared += 1
        assert brute_value(rs.parse(text, vars=names), point) == want, text
    assert compared > sampled(30)


@pytest.mark.parametrize("op", ["IntAdd", "f"])
def test_a_deep_shared_chain_has_short_formulas(op):
    nodes = {"0": {"op": "IntVar", "children": ["x"], "eclass": "0"}, "x": {"op": '"x"', "eclass": "x"}}
    nodes |= {str(k): {"op": op, "children": [str(k - 1)] * 2, "eclass": str(k)} for k in range(1, 25_000)}
    reader = DumpReader(Graph({"nodes": nodes}))
    assert len(reader.formula("24999")) <= 400
    assert reader.value("24999") is None


def test_inspect_summarises(run):
    status, text = run("inspect", STORED, "--json")
    found, data = json.loads(text), json.loads(STORED.read_text("utf-8"))
    assert (status, found["truncation"], found["roots"]) == (0, [], data["root_eclasses"])
    assert sum(sort["nodes"] for sort in found["sorts"].values()) == found["nodes"] == len(data["nodes"])
    assert found["sorts"]["Layout"]["operators"]["LeftMajorContiguousElementLayoutLit"] == 1
    assert re.search(r"transposed +Layout-\d+ +column_major\(\(6, 4\), bits=16\)", run("inspect", STORED)[1])
    assert re.search(r"BigInt .*\n  \(literals\) +\d+\n", run("inspect", STORED)[1])


def test_inspect_shows_a_class(run, tmp_path):
    offset = ("IntAdd", ("IntMul", C1, 6), C0)
    path = saved(
        tmp_path, document(("IntAdd", C0, ("IntMul", C1, 6)), offset, ("IntMul", offset, 1), bounds=(0, 23))
    )
    found = json.loads(run("inspect", path, "--class", "it", "--json")[1])
    assert [member["formula"] for member in found["members"]] == ["c1*6 + c0", "c0 + c1*6", "(c1*6 + c0)*1"]
    assert [use["op"] for use in found["references"]] == ["IntMul", "lower-bound-of", "upper-bound-of"]
    text = run("inspect", path, "--class", "it")[1]
    assert "bounds: 0 to 23" in text
    assert "shape (4, 6)" in text
    assert run("inspect", path, "--class", "absent")[0] == 2


@pytest.mark.parametrize("shape", [(), (1024,), (4, 6)])
def test_a_shape_is_shown_as_a_python_tuple(shape):
    egraph = rs.EGraph()
    egraph.add(rs.Layout.row_major(shape, bits=8))
    graph = loads(egraph.to_json())
    reader = DumpReader(graph)
    assert [reader.formula(name) for name, node in graph.nodes.items() if node.op == "ShapeLit"] == [
        str(shape)
    ]


def test_inspect_ignores_the_order_of_the_nodes(run, tmp_path):
    data = json.loads(STORED.read_text("utf-8"))
    backwards = saved(tmp_path, {**data, "nodes": dict(reversed(data["nodes"].items()))})
    for options in [(), *(("--class", root) for root in data["root_eclasses"])]:
        assert run("inspect", backwards, *options) == run("inspect", STORED, *options)


def test_inspect_reports_truncation_and_keeps_names_as_text(run, tmp_path):
    nodes = {
        "dummy-a": {"op": "[...]", "eclass": "a", "cost": None},
        "loop": {"op": "f\x1b[2J\n", "children": ["loop"], "eclass": "b"},
    }
    text = run("inspect", saved(tmp_path, {"nodes": nodes, "root_eclasses": ["gone"]}))[1]
    assert [line.split()[-1] for line in text.splitlines() if line.startswith("truncation")] == [
        "a",
        "gone",
        "b",
    ]
    assert "f\\x1b[2J\\n" in text


@pytest.mark.parametrize("name", ["egg__integ_part1", "eggcc-bril__two_fns.bril", "lean-egg__Eta_11"])
def test_other_tools_files(name, run):
    path = shared_path("extraction-gym", f"{name}.json")
    nodes = json.loads(path.read_text("utf-8"))["nodes"]
    assert f"{len(nodes):,} nodes" in run("inspect", path)[1]
    last = list(nodes)[-1]
    assert last in run("inspect", path, "--class", nodes[last]["eclass"])[1]
    status, text = run("check", path)
    assert (status, "nothing was checked" in text) == (3, True)


def test_check_as_a_command(run, tmp_path):
    packed = tmp_path / "dump.gz"
    packed.write_bytes(gzip.compress(STORED.read_bytes()))
    assert run("check", packed) == run("check", STORED)
    assert run("check", STORED)[0] == 0
    wrong = saved(tmp_path, altered(document(X, ("IntAdd", X, 0)), "primitive-0", "3"))
    status, text = run("check", wrong)
    assert (status, "counterexample: x = 0 gives 0 against 3" in text) == (1, True)
    assert json.loads(run("check", wrong, "--json")[1])["problems"][0]["witness"] == {"x": 0}
    assert run("check", tmp_path / "absent")[0] == run("check", STORED, "--work", "-1")[0] == 2


def test_explain_names_the_rules(run):
    ranges = {"i": 4, "j": 8}
    why = rs.explain("(i*8 + j) // 8", vars=ranges)
    assert (str(why.b), [rule.name for rule in why.rules]) == ("i", ["div-picks-high-digit"])
    assert rs.explain("i", "(i*8 + j) // 8", vars=ranges).rules == why.rules
    status, text = run("simplify", "(i*8 + j) // 8", "--var", "i=4", "--var", "j=8", "--explain")
    assert (status, text.splitlines()) == (0, ["i", *str(why).splitlines()[1:]])
    assert why.rules[0].identity in text
    assert "proof" not in text
    listed = json.loads(run("simplify", "i % 8", "--var", "i=4", "--explain", "--json")[1])["rules"]
    assert all(rule["identity"] for rule in listed) and listed


def test_explain_layouts_and_unequal_terms():
    rows = rs.Layout.row_major((4, 6), bits=8)
    why = rs.explain(rs.Layout.strided((4, 6), (6, 1), bits=8), rows)
    assert why.verdict and not why.rules
    unequal = rs.explain("i % 8", "i", vars={"i": 9})
    assert (unequal.rules, str(unequal)) == ((), "i % 8 differs from i, at {'i': 8}")


def test_every_rule_has_an_identity_to_show():
    text = "".join(path.read_text("utf-8") for path in Path(rs.rules.__file__).parent.glob("*.egg"))
    names = re.findall(r':name "([^"]+)"', text)
    assert len(names) > 100
    assert [name for name in names if not identities().get(name)] == []
