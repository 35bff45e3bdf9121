"""What the page says went in, what came out, and why."""

import json

import pytest
from helpers.files import shared_path

import restride as rs
from restride.cli import main

HEADS = "((s*12+h)*64+d)//768%n*768 + ((s*12+h)*64+d)%768"


def small_dump(**header):
    nodes = {"x": {"op": "x", "eclass": "X", "cost": 2}, "f": {"op": "F", "eclass": "F", "children": ["x"]}}
    return {"nodes": nodes, "root_eclasses": ["F"], "restride": {"version": 1, **header}}


@pytest.mark.parametrize("writer", ["command", "EGraph"])
def test_the_page_opens_on_the_input_the_result_and_their_costs(tab, view, tmp_path, writer):
    path = tmp_path / "heads.json"
    expr = rs.parse(HEADS, vars={"n": (1, None), "s": "n", "h": 12, "d": 64})
    if writer == "command":
        ranges = ["--var=n=1:", "--var=s=n", "--var=h=12", "--var=d=64"]
        assert main(["simplify", HEADS, *ranges, "--dump", str(path)]) == 0
    else:
        egraph = rs.EGraph()
        egraph.add(expr)
        egraph.saturate()
        path.write_text(egraph.to_json())
    view(path)
    assert tab.texts(".end code") == [str(expr), str(rs.simplify(expr))]
    assert tab.texts(".end .cost") == ["cost 37", "cost 5"]
    assert tab.is_in_view(".end.result")
    (steps,) = json.loads(path.read_text())["restride"]["steps"]
    assert tab.is_in_view(".steps li")
    assert tab.texts(".rule, .before, .after") == [
        s[key] for s in steps for key in ("rule", "before", "after")
    ]
    assert tab.texts("#members .extracted .costs p") == ["cost 5", "operator alone 1"]


def test_steps_come_in_order_with_their_branches(tab, view):
    steps = [
        {"before": "a % 8", "after": "a", "rule": "first", "under": ["a < 8", "a >= 0"]},
        {"before": "b", "after": "c", "rule": "regrouping", "under": []},
    ]
    roots = [{"eclass": "X", "input": "x", "result": "x"}, {"eclass": "F", "input": "p", "result": "q"}]
    view(small_dump(roots=roots, steps=[[], steps], steps_left_out=[0, 3]))
    assert tab.texts("#stories p") == ["The file leaves out the last 3 steps, for length."]
    assert tab.texts(".steps li") == ["first only where a < 8 and a >= 0a % 8→ a", "regroupingb→ c"]
    tab.click("#members a")
    assert tab.texts("#stories p") == ["The input is unchanged."]


def test_a_strided_layout_says_what_its_cost_counts(tab, view):
    view(small_dump(roots=[{"eclass": "F", "result": str(rs.Layout.strided((4, 6), (12, 2), bits=8))}]))
    assert "pays only for its strides" in tab.texts("#stories p")[0]


def test_damaged_records_leave_the_rest_of_the_page(tab, view):
    root = {"eclass": "F", "input": "p", "result": 7, "input_cost": "dear", "cost": 10**400}
    step = {"before": "a", "after": "b", "rule": "r"}
    view(small_dump(roots=[3, {"eclass": []}, root], steps=[0, [], [{**step, "under": [1]}, None, step]]))
    assert (tab.texts(".end code"), tab.texts(".end .cost")) == (["p"], [""])
    assert tab.texts(".steps li") == [*["This step is damaged in the file."] * 2, "ra→ b"]
    view(small_dump(roots=[root], steps=[[step], [step]]))
    assert tab.texts("#stories p") == ["The file records no steps."]
    view(small_dump(roots={"F": root}, steps="none"))
    assert (tab.texts(".story"), tab.texts("#members code")) == ([], ["F(x)"])


@pytest.mark.parametrize("name", ["values", "program"])
def test_released_dumps_open(tab, view, name):
    view(shared_path("released", f"{name}.egraph.json"))
    assert tab.texts("#members .extracted .cost")


def test_a_member_costs_what_its_formula_does(tab, view):
    document = small_dump()
    document["nodes"] |= {
        "y": {"op": "y", "eclass": "Y", "cost": 0.25},
        "g": {"op": "G", "eclass": "X", "cost": 0.5, "children": ["y", "y"]},
        "loop": {"op": "Loop", "eclass": "F", "cost": 3, "children": ["f"]},
        "never": {"op": "never", "eclass": "F", "cost": None},
    }
    view(document)
    assert tab.texts("#members code") == ["F(G(y, y))", "Loop(F(G(y, y)))", "never"]
    assert tab.texts("#members .cost") == ["cost 2", "cost 5", "no finite cost"]
    assert tab.texts("#members .own")[:2] == ["operator alone 1", "operator alone 3"]
    tab.type("#search", "loop")
    assert tab.texts("#classes code") == ["Loop(F(G(y, y)))"]
