"""Every name comes back from a dump, and what is read from one can be pickled."""

import json
import pickle

import pytest

import restride as rs
from restride.cli import main
from restride.extract import Graph, extract, loads
from restride.program.recovery import recover_program
from restride.viewer.contents import collect_contents

i = rs.var("i", 8)
AWKWARD = ["q, k", "k", "q", "", " ", " k", "k ", ", ", "a,b", '"', '"#0"', "\\", "a\nb", "$k", "-x", "é"]
NAMES = [*AWKWARD, *(f"{sort}-{number}" for sort in ("IntExpr", "i64") for number in range(0, 200, 9))]
VALUES = {name: i + number // 2 * 3 + 1 for number, name in enumerate(NAMES)}  # Two names to a class.


@pytest.fixture(scope="module")
def text():
    egraph = rs.EGraph()
    egraph.add(i)
    for name, value in VALUES.items():
        egraph.add(value, name=name)
    return egraph.to_json()


def offsets(find):
    return {name: rs.bounds(find(name))[0] for name in NAMES}


def test_every_name_comes_back(text):
    graph, expected = loads(text), offsets(VALUES.get)
    dump = rs.load(graph)
    assert set(graph.names) == set(NAMES)
    assert set(graph.classes).isdisjoint(NAMES)
    assert dump.check().status == "proved"
    assert offsets(dump.__getitem__) == offsets(dump.to_egraph().extract) == expected
    assert offsets(lambda name: rs.load(extract(graph, roots=[name]).to_graph())[name]) == expected
    shown = {
        name: eclass["id"]
        for eclass in collect_contents(graph)["classes"]
        for name in eclass.get("names", ())
    }
    assert shown == dict(zip(NAMES, graph.roots[1:], strict=True))


def test_the_command_finds_every_name(text, tmp_path, capsys):
    (path := tmp_path / "graph.json").write_text(text)
    for name, eclass in zip(AWKWARD, loads(text).roots[1:], strict=False):
        assert main(["inspect", str(path), f"--class={name}", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["class"] == eclass


@pytest.mark.parametrize("order", [1, -1])
def test_a_dump_without_the_roots_list_prefers_a_whole_let(order):
    egraph = rs.EGraph()
    egraph.add(i + 2, name="q, k")
    egraph.add(i + 1, name="k")
    data = json.loads(egraph.to_json())
    del data["restride"]["roots"]
    data["class_data"] = dict(list(data["class_data"].items())[::order])
    dump = rs.load(Graph(data))
    assert (str(dump["k"]), str(dump["q, k"])) == ("i + 1", "i + 2")


def test_the_names_of_inputs_and_outputs_come_back():
    program, egraph = rs.Program(), rs.EGraph()
    for name in AWKWARD:
        program.output(name, program.input(name, (2,), "f32").exp())
    egraph.add(program, name="a, b")
    graph = loads(egraph.to_json())
    assert dict(graph.names) == {"a, b": graph.roots[0]}
    listing = recover_program(graph)._listing()
    assert [port.name for port in listing.inputs] == [port.name for port in listing.outputs] == AWKWARD


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_dump_can_be_pickled(text, protocol):
    dump = rs.load(graph := loads(text), vars={"i": 4})
    originals = (graph, dump.vars, dump.check(), extract(graph))
    again, *others = pickle.loads(pickle.dumps((dump, *originals), protocol))
    assert tuple(others) == originals
    assert again["k"] is dump["k"]
    assert tuple(rs.bounds(again["k"])) == (1, 4)
