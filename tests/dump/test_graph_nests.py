"""Loop nests in an e-graph and its dump."""

import json
import pickle

import pytest
from helpers.nests import random_nest, sample_sizes, visits
from helpers.sizes import FULL

import restride as rs
from restride.extract import loads

n = rs.size("n")
i, j = rs.var("i", n), rs.var("j", 8)
MASKED = rs.LoopNest([i, j], {"src": i * 8 + j % 4, "dst": (i * 8 + j) // 8}, valid={"src": j < 4})


def saturated(*values, **options):
    graph = rs.EGraph(**options)
    for value in values:
        graph.add(value)
    graph.saturate()
    return graph


def load(text):
    return rs.load(loads(text))


@pytest.mark.parametrize("seed", range(1, 8 if FULL else 2))
def test_a_nest_and_its_split_are_read_back_whole(seed):
    nest = random_nest(seed)
    graph = saturated(nest, split := nest.split())
    dump = load(graph.to_json())
    for point in sample_sizes(nest, seed, 2):
        for other in (*dump.roots, graph.extract(nest), graph.extract(split)):
            assert visits(other, point) == visits(nest, point)
    assert [loop.name for loop in dump.roots[1].loops] == [loop.name for loop in split.loops]
    assert dump.check().status == "proved"


def test_what_holds_under_a_mask_or_a_nests_fact_is_no_general_union():
    assumed = rs.LoopNest([j], {"a": j % 6}, assume=[j < 6])
    graph = saturated(MASKED, assumed)
    assert rs.equivalent(graph.extract(MASKED).indices["src"], i * 8 + j)
    assert graph.extract(assumed).indices["a"] is j
    nodes = json.loads(graph.to_json())["nodes"].values()
    loops = {node["eclass"] for node in nodes if node["op"] == "LoopVar"}
    assert {node["op"] for node in nodes if node["eclass"] in loops} >= {"LoopVar", "IntFloorDiv"}
    assert not any(node["op"] == "IntFloorRem" and node["eclass"] in loops for node in nodes)
    assert load(graph.to_json()).check().status == "proved"


def test_a_graphs_facts_are_about_sizes_and_never_loops():
    nest = rs.LoopNest([i, j], {"a": i % 4 + j % 4})
    graph = saturated(nest, rs.var("i", 3), assume=["n <= 4", j < 4])
    assert rs.equivalent(graph.extract(nest).indices["a"], i + j % 4)
    assert load(graph.to_json()).check().status == "proved"
    assert pickle.loads(pickle.dumps(graph)).to_json() == graph.to_json()
    assert json.loads(load(graph.to_json()).to_egraph().to_json())["restride"]["version"] == 1


def test_check_refutes_a_union_of_unequal_nests():
    dump = json.loads(saturated(MASKED, rs.LoopNest([i, j], MASKED.indices)).to_json())
    for node in dump["nodes"].values():
        if node["op"] == "LoopNestLit":
            node["eclass"] = dump["root_eclasses"][0]
    del dump["root_eclasses"][1]
    found = load(json.dumps(dump)).check()
    assert found.status == "refuted" and "the masks of src differ" in found.problems[0].message


def test_empty_loops_undefined_indices_users_rules_and_other_costs():
    z, k = rs.size("z", min=0), rs.var("k", 1)
    nests = [
        rs.LoopNest.over({"a": rs.Layout.row_major((0, 3), bits=8)}),
        rs.LoopNest([k, j], {"a": j * z // z + k + n * n * n % 3}),
        rs.LoopNest([], {"a": 3}),
    ]
    graph = saturated(*nests, rules=[rs.rule("cube", "x*x*x % 3", "x % 3", trusted=True)])
    assert graph.extract(nests[1], cost=rs.CostModel(multiply=9)).loops == (k, j)
    dump = load(graph.to_json())
    assert dump.check().status == "proved"
    for nest, read in zip(nests, dump.roots, strict=True):
        assert visits(read, {"z": 2, "n": 5}) == visits(nest, {"z": 2, "n": 5})
