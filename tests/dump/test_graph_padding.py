"""Padded and joined values in an e-graph and its dump, against evaluation and an independent reader."""

import json
import pickle

import pytest
from helpers.brute_force import all_points
from helpers.dumps import Reader
from helpers.graphs import check_graph, checked, elements, saturated
from helpers.sizes import seeded_cases, thinned
from helpers.view_chains import random_view

import restride as rs
from restride.cli import main
from restride.extract import loads

L, M = rs.Layout, rs.IndexMap
n, z = rs.size("n", max=3), rs.size("z", min=0, max=2)


def random_padded(rng):
    shape = [rng.randint(1, 3) for _ in range(rng.randint(1, 2))]
    value = rng.choice([M.identity(shape), L.row_major(shape, bits=8), L.column_major(shape, bits=4)])
    value = value.pad([(rng.randint(0, 1), rng.randint(1, 2)) for _ in shape])
    for _ in range(rng.randint(0, 3)):
        name, *arguments = random_view(rng, value.shape)
        made = getattr(value, name)(*arguments)
        if value.rank and rng.random() < 0.25:
            made = rs.concat([value, value.flip(0)], axis=-1)
        value = made if len(elements(made)) <= 60 else value
    return value


def test_random_padded_values_share_a_graph(rng):
    for _ in range(seeded_cases(6)):
        check_graph([random_padded(rng) for _ in range(2)])


def test_symbolic_padded_values():
    x = L.row_major((n, z), bits=8)
    values = [x.pad(((1, 0), (0, n))), x.pad(((0, z), (0, 0))).T, M.identity(n + z).tile((2,), pad=True)]
    check_graph(thinned([*values, rs.concat([x, x.flip(0)], axis=0)]), all_points([n, z]))


def masked(offset, valid):
    return L.from_offset(8, offset, bits=8, valid=valid)


def test_masks_keep_classes_apart_and_what_holds_under_one_stays_there():
    values = [
        masked(lambda c: c % 4, lambda c: c < 4),
        masked(lambda c: c, lambda c: 3 - c >= 0),
        masked(lambda c: c, lambda c: c < 5),
        masked(lambda c: c % 4, lambda c: c < 5),
        L.from_offset(8, lambda c: c % 4, bits=8),
        L.row_major(8, bits=8),
    ]
    first, *others = check_graph(values).roots
    assert first == others[0] and len(set(others)) == len(others)


def test_a_mask_that_the_facts_settle_goes_and_a_map_keeps_its_shape():
    values = [
        masked(lambda c: c, lambda c: c < n * 4),
        M.from_function(8, lambda c: (c // 8,), source=1, valid=lambda c: c < n * 4),
    ]
    graph = saturated(*values, assume=["n >= 2"])
    assert graph.extract(values[0]) == L.row_major(8, bits=8)
    assert graph.extract(values[1]) == M.from_function(8, lambda c: (0,), source=1)
    dump = rs.load(loads(graph.to_json()))
    assert (dump.roots, dump.check().status) == (tuple(map(graph.extract, values)), "proved")


def test_the_graph_pickles_and_prices_the_mask():
    value = masked(lambda c: c % 4, lambda c: c < 4)
    text = saturated(value).to_json()
    assert pickle.loads(pickle.dumps(saturated(value))).to_json() == text
    (record,) = rs.load(loads(text)).results
    assert (record.input, record.result) == (str(value), str(rs.simplify(value)))
    assert record.input_cost > record.cost == rs.CostModel()(value.valid)
    assert json.loads(text)["restride"]["steps"][0]


def test_a_users_rule_rewrites_the_mask_and_the_offset():
    cube = rs.rule("cube", "x*x*x % 3", "x % 3", where=["x >= 0", "x < 1000"])
    value = masked(lambda c: c * c * c % 3 + c, lambda c: c * c * c % 3 > 0)
    graph = saturated(value, rules=[cube])
    assert "c0 * c0" not in str(graph.extract(value))
    assert elements(graph.extract(value)) == elements(value)
    Reader(graph.to_json()).check({})


@pytest.mark.parametrize("start", [L.row_major(5, bits=8), M.identity(5)], ids=["layout", "map"])
def test_check_refutes_an_altered_mask(start):
    graph = rs.EGraph()
    graph.add(start.pad(((0, 2),)))
    document = json.loads(graph.to_json())  # Every class has one member, so only the input can disagree.
    (test,) = [node for node in document["nodes"].values() if node["op"] == "BoolLessThanInt"]
    test["op"] = "BoolLessEqualInt"
    (problem,) = checked(document).problems
    assert (problem.status, problem.witness, problem.values) == ("refuted", {"c0_7": 5}, (1, 0))


@pytest.mark.parametrize("part", ["masks", "values"])
@pytest.mark.parametrize("start", [L.row_major(5, bits=8), M.identity(5)], ids=["layout", "map"])
def test_check_refutes_a_false_union_of_padded_values(start, part):
    value = start.pad(((0, 2),))
    other = start.flip(0).pad(((0, 2),)) if part == "values" else start[:4].pad(((0, 3),))
    document = json.loads(saturated(value, other).to_json())
    first, second = document["root_eclasses"]
    document["restride"]["roots"] = []
    for node in document["nodes"].values():
        node["eclass"] = first if node["eclass"] == second else node["eclass"]
    found = checked(document)
    assert found.status == "refuted"
    assert ("the masks differ" in found.problems[0].message) == (part == "masks")


def test_the_commands_show_the_mask(tmp_path, capsys):
    graph = rs.EGraph()
    graph.add(masked(lambda c: c % 4, lambda c: c < 4), name="x")
    graph.add(M.identity(3).pad(((0, 1),)), name="m")
    graph.saturate()
    path, cut = tmp_path / "graph.json", tmp_path / "cut.json"
    path.write_text(graph.to_json())
    assert main(["check", str(path)]) == main(["extract", str(path), "-o", str(cut)]) == 0
    assert main(["inspect", str(path)]) == 0
    shown = capsys.readouterr().out
    assert "padded(row_major((8,), bits=8), valid=c0 < 4)" in shown
    assert "padded(index_map([c0], source=(3,)), shape=(4,), valid=c0 < 3)" in shown
    assert elements(rs.load(cut)["x"]) == elements(graph.extract("x"))
