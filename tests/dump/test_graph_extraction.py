"""`EGraph.extract` reads the saturated graph, and gives only what may stand for the root."""

import json
import pickle

import numpy as np
import pytest
from helpers.brute_force import all_points, brute_value, variables_of
from helpers.expressions import random_expr
from helpers.simplifying import intermediates
from helpers.sizes import sampled
from helpers.view_chains import addresses, random_chain, random_start

import restride as rs
from restride import rules
from restride.cli import main
from restride.dump.members import Members
from restride.dump.writing import write_value
from restride.extract import extract, loads, read
from restride.simplifier import arithmetic

L = rs.Layout
i, j, k, z = rs.var("i", 4), rs.var("j", 8), rs.var("k", -2, 3), rs.size("z", min=0, max=2)
below = rs.var("below", z)
SLOW_MULTIPLY = rs.CostModel(multiply=40, by_power_of_two=9, divide=1, divide_by_constant=1)


def most_operators(*exprs):
    return -rs.CostModel()(*exprs)


def saturated(*values, unite=(), assume=()):
    """`unite` states equalities that the simplifier does not find, as a user's rule would."""
    graph = rs.EGraph(assume=assume)
    for value in values:
        graph.add(value)
    for pair in unite:
        graph._script.unite(*(write_value(graph._script, side) for side in pair))
    graph.saturate()
    return graph


def test_what_only_the_graph_knows_is_extracted():
    x = rs.var("x", 1000)
    inner = x * x * x % 3
    offset = L.from_offset((4,), lambda c: c * c * c % 3 + 1, bits=8)
    cheap = L.from_offset((4,), lambda c: c % 3 + 1, bits=8)
    graph = saturated(inner + j, offset, unite=[(inner, x % 3), (offset, cheap)])
    assert rs.CostModel()(rs.simplify(inner + j)) > rs.CostModel()(graph.extract(inner + j)) == 7
    assert graph.extract(offset) == cheap != rs.simplify(offset)


def test_a_member_that_may_have_no_value_or_reads_another_variable_is_passed_over():
    x = rs.var("x", 1, 1000)
    root = x * x * x % 3 + k
    partial = x % 3 + k * k // k
    graph = saturated(root, j, unite=[(root, partial), (root, x % 3 + k + j // 8)])
    for cost in (None, SLOW_MULTIPLY, most_operators):
        found = graph.extract(root, cost=cost)
        assert set(variables_of(found)) == {x, k}
        assert brute_value(found, {"x": 5, "k": 0}) == 2


def test_a_member_that_would_overflow_is_passed_over():
    for stop, fits in ((2**10, True), (2**30, False)):
        a, b = rs.var("a", stop), rs.var("b", stop)
        root = a // 3 + b // 3 + (a % 3 + b % 3) // 3
        root, cheap = root % 7 * 5 % 7, (a + b) // 3 * 12 % 7
        found = saturated(root, unite=[(root, cheap)]).extract(root)
        assert (rs.CostModel()(found) <= rs.CostModel()(cheap)) == fits
        assert max(intermediates(found, {"a": stop - 1, "b": stop - 1})) < 2**31


def test_a_union_through_a_root_that_may_have_no_value_is_not_believed():
    clamped = rs.minimum(z, 1)
    partial = clamped * z // z
    graph = saturated(partial, clamped, unite=[(partial, clamped), (partial, rs.parse("1"))])
    assert graph.extract(partial) == 1
    assert graph.extract(clamped) is clamped


def test_random_roots_get_their_own_values_whatever_the_others_assume(rng):
    for _ in range(sampled(12)):
        shared = [random_expr(rng, [i, k, z], 2) for _ in range(2)]
        guards = [k // k, z // z, below * 0 + 1, rs.minimum(z, 1), (1 << k) >> k]
        roots = [*shared, *(rng.choice(shared) * rng.choice(guards) for _ in range(2)), rng.choice(guards)]
        roots = [e for e in roots if any(brute_value(e, p) is not None for p in all_points([e]))]
        graph = saturated(*roots)
        for cost in (rng.choice((SLOW_MULTIPLY, most_operators)), rs.CostModel()):
            for root in roots:
                found = graph.extract(root, cost=cost)
                assert set(variables_of(found)) <= set(variables_of(root))
                assert cost(found) <= cost(rs.simplify(root, cost=cost))
                for point in all_points([root]):
                    assert brute_value(root, point) in (None, brute_value(found, point)), (root, found)


def test_layouts_get_the_form_that_simplify_gives(rng):
    chains = [random_chain(rng, *random_start(rng), 3) for _ in range(sampled(24))]
    graph = saturated(*(layout for layout, *_ in chains))
    for layout, *_ in chains:
        found, simplified = graph.extract(layout), rs.simplify(layout)
        assert found.form == simplified.form, layout
        assert rs.CostModel()(*found.exprs) <= rs.CostModel()(*simplified.exprs)
        assert np.array_equal(addresses(found), addresses(layout))


def test_values_that_may_be_empty_keep_their_own_coordinates():
    one = rs.minimum(z, 1)
    values = [
        L.from_offset((z,), lambda c: c * 0 + one, bits=8),
        L.from_offset((z, 2), lambda r, c: (r * 2 + c) % (2 * z) * one, bits=8),
        L.from_offset((2,), lambda c: c * one, bits=8),
        rs.IndexMap.from_function((z,), lambda c: (one,), source=(2,)),
        rs.IndexMap.from_function((z,), lambda c: (c // 2 + one,), source=(2,)),
        rs.IndexMap.from_function((2,), lambda c: (c // 2 + one,), source=(2,)),
    ]
    graph = saturated(*values, one * z // z)
    for value in values:
        assert graph.extract(value) == rs.simplify(value)
        assert rs.equivalent(graph.extract(value, cost=most_operators), value).status == "proved"


def test_without_the_layout_rules_the_form_is_not_extracted(monkeypatch):
    wanted = {
        L.strided((4, 6), (6, 1), bits=8): "row_major",
        L.from_bit_offset((4, 6), lambda r, c: c * 64 + r * 16, bits=16): "column_major",
        L.from_offset((4, 6), lambda r, c: r * 8 + c, bits=8): "strided",
        L.from_bit_offset((4, 4), lambda r, c: (r ^ c) * 8, bits=8): "element_offset",
    }
    assert {layout: saturated(layout).extract(layout).form for layout in wanted} == wanted
    source = rules.source
    monkeypatch.setattr(rules, "source", lambda topic: "" if topic == "layouts" else source(topic))
    assert [saturated(layout).extract(layout).form for layout in wanted] == [x.form for x in wanted]


def test_the_graph_alone_gives_the_strides(monkeypatch):
    n = rs.size("n")
    layout = L.from_offset((4, 1, n, 3), lambda a, b, c, d: c * (n + 1) + b * 7 + a * 5, bits=8)
    monkeypatch.setattr("restride.dump.graph.simplify_value", lambda v, *_: (v, rs.EGraph().saturate()))
    assert saturated(layout).extract(layout) == L.strided((4, 1, n, 3), (5, 0, n + 1, 0), bits=8)


def test_another_cost_model_picks_a_spelling_that_selection_passed_over(monkeypatch):
    x = rs.var("x", 1000)
    root = x // 7 + x % 7
    graph = saturated(root)
    members = Members(graph._dump)
    monkeypatch.setattr(arithmetic, "simplify", pytest.fail)
    eclass = graph._dump.classes[write_value(graph._script, root).number]
    picked = [members.cheapest([eclass], members.leaves([x]), c)[0] for c in (rs.CostModel(), SLOW_MULTIPLY)]
    assert picked[0] is not picked[1]
    assert all(brute_value(e, {"x": v}) == v // 7 + v % 7 for e in picked for v in range(50))


def test_a_dump_records_what_went_in_and_what_came_out():
    program = rs.Program()
    program.output("y", program.input("x", (4, 6), "f32").T.exp())
    layout = L.from_offset((4, 6), lambda r, c: r * 6 + c, bits=8)
    index_map = rs.IndexMap.from_function((4,), lambda c: (c % 5,), source=(4,))
    values = [j // 9, layout, index_map, program]
    graph = rs.EGraph()
    roots = [graph.add(value) for value in values]
    before = json.loads(graph.to_json())["restride"]["roots"]
    assert all(list(root) == ["name", "eclass", "input", "result", "input_cost", "cost"] for root in before)
    assert all((root["input"], root["input_cost"]) == (root["result"], root["cost"]) for root in before)
    graph.saturate()
    after = rs.load(loads(graph.to_json())).results
    assert [(r.input, r.result) for r in after] == [(str(r.value), str(graph.extract(r))) for r in roots]
    assert [(r.input_cost, r.cost) for r in after] == [(6, 0), (3, 0), (6, 0), (2 * 192, 192)]


def test_the_command_lists_its_root_once_and_a_repeated_root_is_paid_once(tmp_path, capsys):
    path = str(tmp_path / "graph.json")
    main(["simplify", "(i*8 + j) // 8 * 3", "--var", "i=4", "--var", "j=8", "--dump", path])
    main(["inspect", path])
    assert "  input, cost 5: (i * 8 + j) // 8 * 3\n  result, cost 2: i * 3\n" in capsys.readouterr().out
    graph = read(path)
    assert graph.roots == (graph.find_class("input"),) == (graph.find_class("result"),)
    twice = json.loads(saturated(i * 3, i * 3).to_json())
    assert extract(loads(json.dumps(twice))).tree_cost == 2
    del twice["restride"]
    assert extract(loads(json.dumps(twice))).tree_cost == 4


def test_a_loaded_size_is_the_variable_that_was_added():
    n, m = rs.size("n", multiple_of=16), rs.size("m")
    value = rs.var("a", n) + m
    dump = rs.load(loads(saturated(value, assume=["m % 4 == 0"]).to_json()))
    assert dump.vars["n"] is n and dump.vars["m"] is m and dump.roots[0] is value
    assert pickle.loads(pickle.dumps(dump)).roots[0] is value


def test_a_pickle_holds_what_was_done_and_no_internals():
    graph = saturated(j // 8 + i, L.strided((4, 6), (6, 1), bits=8), assume=["i < 3"])
    graph.add(i % 3, name="second")
    graph.saturate(effort=2)
    graph.add(j % 8, name="late")
    stored = pickle.dumps(graph)
    assert b"script" not in stored and b"recording" not in stored
    again = pickle.loads(stored)
    assert again.to_json() == graph.to_json()
    assert again.extract("second") is i and again.extract("late") is j % 8


def test_a_users_rule_is_pickled_and_may_not_widen_a_result():
    cube = rs.rule("cube", "x*x*x % 3", "x % 3", trusted=True)
    x, a = rs.var("x", 1000), rs.var("a", 2**30)
    wide = rs.rule("wide", "x % 7 * (x % 7) % 7", "x * x % 7", trusted=True)
    graph = rs.EGraph(rules=[cube, wide])
    roots = [graph.add(e) for e in (x * x * x % 3, x % 7 * (x % 7) % 7, a % 7 * (a % 7) % 7)]
    graph.saturate()
    again = pickle.loads(pickle.dumps(graph))
    assert [again.extract(root) for root in roots] == [x % 3, x * x % 7, roots[2].value]
