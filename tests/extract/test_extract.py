"""The three extractors, against brute force and against the gym's reference costs."""

import itertools
import json
import math
import pickle
from fractions import Fraction

import pytest
from helpers.files import shared_path
from helpers.sizes import FULL, sampled

import restride as rs
from restride.extract import Graph, GraphError, extract, loads, optimal, read, term_nodes

METHODS = ("tree", "greedy", "optimal")
COSTS = {
    "whole": (1, 1, 2, 3, 7),
    "zero": (0, 0, 0, 1),
    "fractions": (0.1, 0.2, 0.3, 1.5, 0.001),
    "negative": (-3, -1, 0, 1, 2, 5),
    "wide": (1e-3, 1, 10_000, 1e30),
    "tiny": (1e-12, 2e-12, 7e-12),
}


def graph_of(roots, *nodes):
    """Nodes are (class, cost, child classes...). The k-th node of class c has the id and operator "c.k"."""
    entries = {}
    for eclass, cost, *children in nodes:
        name = next(name for k in itertools.count() if (name := f"{eclass}.{k}") not in entries)
        entries[name] = {"op": name, "eclass": eclass, "cost": cost, "children": [f"{c}.0" for c in children]}
    return Graph({"nodes": entries, "root_eclasses": list(roots)})


def random_graph(rng, costs):
    classes = "abcdefg"[: rng.randint(3, 7)]
    nodes = []
    for place, eclass in enumerate(classes):
        for _ in range(rng.randint(1, 3)):
            pool = classes if rng.random() < 0.3 else classes[place + 1 :]
            children = rng.choices(pool, k=rng.choice((0, 1, 1, 2, 2, 2, 3))) if pool else []
            nodes.append((eclass, None if rng.random() < 0.03 else rng.choice(costs), *children))
    return graph_of(rng.choices(classes[:3], k=rng.randint(1, 3)), *nodes)


def priced(graph, choices, roots):
    """The exact (tree cost, DAG cost, classes reached), or None for a cycle or an unusable node."""
    tree = {}

    def visit(eclass, path):
        node = graph.nodes[choices[eclass]]
        if eclass in path or node.cost is None or node.subsumed:
            raise LookupError
        assert node.eclass == eclass
        if eclass not in tree:
            below = [visit(graph.nodes[child].eclass, {*path, eclass}) for child in node.children]
            tree[eclass] = Fraction(node.cost) + sum(below)
        return tree[eclass]

    try:
        total = sum(visit(root, ()) for root in roots)
    except LookupError:
        return None
    return float(total), float(sum(Fraction(graph.nodes[choices[c]].cost) for c in tree)), set(tree)


def checked(graph, **options):
    found = extract(graph, **options)
    assert priced(graph, found.choices, found.roots) == (found.tree_cost, found.dag_cost, set(found.choices))
    return found


def all_costs(graph):
    picks = (
        dict(zip(graph.classes, each, strict=True)) for each in itertools.product(*graph.classes.values())
    )
    return [costs for choices in picks if (costs := priced(graph, choices, graph.roots))]


@pytest.mark.parametrize("kind", COSTS)
def test_against_brute_force(kind, rng):
    for _ in range(sampled(80)):
        graph = random_graph(rng, COSTS[kind])
        possible = all_costs(graph)
        if not possible:
            with pytest.raises(GraphError, match=r"has no (finite )?term"):
                extract(graph)
            continue
        least_tree, least_dag = min(each[0] for each in possible), min(each[1] for each in possible)
        tree, greedy, best = (checked(graph, method=method) for method in METHODS)
        assert (tree.tree_cost, tree.bound, tree.proved) == (least_tree, least_tree, True)
        assert best.dag_cost <= greedy.dag_cost <= tree.dag_cost
        assert greedy.bound <= least_dag
        assert greedy.dag_cost == least_dag or not greedy.proved
        assert best.proved or kind == "wide"
        assert best.bound <= least_dag + 1e-12 * abs(least_dag)
        assert math.isclose(best.dag_cost, least_dag, rel_tol=1e-12) or not best.proved


@pytest.mark.parametrize("kind", ["whole", "zero", "negative"])
def test_pruning_and_the_solver_reach_the_optimum_from_any_start(kind, rng, monkeypatch):
    """On graphs this small greedy is nearly always optimal, which would hide a fault in what follows it."""

    def dearest(problem):
        classes = [eclass for eclass, nodes in enumerate(problem.members) if nodes]
        picks = [{c: rng.choice(problem.members[c]) for c in classes} for _ in range(30)]
        terms = [pick for pick in picks if problem.is_term(pick)]
        return max(terms, key=problem.dag_cost) if terms else greedy_dag(problem)

    greedy_dag = optimal.greedy_dag
    monkeypatch.setattr(optimal, "greedy_dag", dearest)
    for _ in range(sampled(70)):
        graph = random_graph(rng, COSTS[kind])
        if possible := all_costs(graph):
            best = checked(graph, method="optimal")
            assert (best.dag_cost, best.proved) == (min(each[1] for each in possible), True)


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_keys_does_not_matter(method, rng):
    for _ in range(30):
        graph = random_graph(rng, (1,))
        document = json.loads(graph.to_json())
        document["nodes"] = dict(rng.sample(list(document["nodes"].items()), len(graph.nodes)))
        if all_costs(graph):
            first, second = (extract(each, method=method).to_graph() for each in (graph, Graph(document)))
            assert first.to_json() == second.to_json()


def test_ties_go_to_the_shallower_term_and_then_to_the_first_id():
    graph = graph_of("a", ("a", 1, "b"), ("a", 2), ("a", 2), ("b", 1))
    assert [extract(graph, method=method).choices for method in METHODS] == [{"a": "a.1"}] * 3


def test_negative_costs_are_exact_unless_a_large_cycle_gains():
    hidden_gain = graph_of("a", ("a", 1), ("a", 0, "b"), ("b", -9, "c"), ("c", 5), ("c", 20, "a"))
    found = checked(hidden_gain)
    assert (found.tree_cost, found.proved) == (-4, True)
    found = checked(graph_of("a", ("a", 1), ("a", -1, "b"), ("b", 1), ("b", -1, "a")))
    assert (found.tree_cost, found.proved, found.bound) == (0, True, 0)
    ring = [node for k in range(40) for node in [(str(k), 1), (str(k), -1, str((k + 1) % 40))]]
    found = checked(graph_of("0", *ring))
    assert (found.proved, found.bound) == (False, -math.inf)


def test_no_time_gives_the_greedy_choice_and_an_honest_bound():
    graph = read(shared_path("extraction-gym", "dummy_examples__choice.json"))
    found = checked(graph, method="optimal", time_limit=0)
    assert found.choices == extract(graph, method="greedy").choices
    assert found.bound <= 37 < found.dag_cost
    assert not found.proved


@pytest.mark.parametrize("method", METHODS)
def test_costs_only_and_subsumed_limit_the_choice(method):
    graph = graph_of("a", ("a", 1), ("a", 2), ("a", 3), ("a", None))

    def chosen(graph, **options):
        return extract(graph, method=method, **options).to_graph().nodes

    assert chosen(graph, costs={"a.2": -1, "a.3": -5, "absent": 1})["a.2"].cost == -1
    assert list(chosen(graph, costs={"a.0": None, "a.1": math.inf})) == ["a.2"]
    assert list(chosen(graph, only=["a.1", "a.2"])) == ["a.1"]
    assert list(chosen(loads(graph.to_json().replace('"cost": 1,', '"subsumed": true,')))) == ["a.1"]


def test_the_output_names_chosen_children_and_pickles():
    found = extract(graph_of("aa", ("a", 1, "b", "b"), ("b", 9), ("b", 1), ("c", 1)))
    output = pickle.loads(pickle.dumps(found)).to_graph()
    assert {name: node.children for name, node in output.nodes.items()} == {"b.1": (), "a.0": ("b.1", "b.1")}
    assert (output.roots, found.tree_cost, found.dag_cost) == (("a", "a"), 6, 2)


@pytest.mark.parametrize(("method", "depth"), [("tree", 100_000 if FULL else 5_000), ("optimal", 5_000)])
def test_a_deep_chain_whose_tree_cost_is_past_any_float(method, depth):
    links = [(str(k), 1, str(k + 1), str(k + 1)) for k in range(depth)]
    found = extract(graph_of("0", *links, (str(depth), 1), (str(depth), 2)), method=method)
    assert (found.tree_cost, found.dag_cost) == (math.inf, depth + 1)


def test_table_rows_are_not_terms_in_our_vocabulary():
    graph = read(shared_path("reference", "linear_layer.egraph.json"))
    roots = [eclass for eclass, data in graph.class_data.items() if not data["type"].startswith("@")]

    def rows(**options):
        names = checked(graph, roots=roots, **options).choices.values()
        return [name for name in names if name.startswith("function-") and graph.nodes[name].op[0].islower()]

    assert len(roots) == 760
    assert rows() == rows(method="greedy") == []
    assert rows(only=graph.nodes)


def test_lower_case_operators_of_other_tools_are_terms():
    nodes = {"function-0-x": {"op": "x", "eclass": "E-0"}}
    nodes["function-0-shape-of"] = {"op": "shape-of", "eclass": "E-1", "children": ["function-0-x"]}
    assert term_nodes(Graph({"nodes": nodes})) == set(nodes)
    assert term_nodes(Graph({"nodes": nodes, "restride": {"version": 1}})) == set()


def test_our_own_dump_gives_its_cheapest_term():
    egraph = rs.EGraph()
    egraph.add(rs.parse("(i*8 + j) // 8", vars={"i": 4, "j": 8}), name="row")
    egraph.saturate()
    graph = loads(egraph.to_json())
    found = extract(graph, roots="row")
    assert (found.tree_cost, found.to_graph().extra) == (0, graph.extra)


def test_the_gym():
    folder = shared_path("extraction-gym")
    references = json.loads((folder / "reference.json").read_text("utf-8"))
    small = [name for name, reference in references.items() if reference["nodes"] < 1100]
    assert len(small) > 20
    for name in small:
        tree, greedy, best = (checked(read(folder / name), method=method) for method in METHODS)
        assert tree.tree_cost == pytest.approx(references[name]["tree"])
        assert greedy.dag_cost <= references[name]["greedy_dag"] + 1e-8
        assert (best.dag_cost, best.proved) == (pytest.approx(references[name]["best_dag"]), True)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"roots": []}, ValueError, "no roots"),
        ({"roots": ["z"]}, ValueError, 'no class with the id or name "z"'),
        ({"roots": ["a.0"]}, ValueError, 'its class is "a"'),
        ({"roots": [0]}, TypeError, "is a string"),
        ({"roots": 0}, TypeError, "list of class ids"),
        ({"roots": ["loop"]}, ValueError, "leads into a cycle"),
        ({"roots": ["cut"]}, ValueError, 'needs the class "dummy".*null cost'),
        ({"method": "best"}, ValueError, '"optimal", got "best"'),
        ({"time_limit": -1}, ValueError, "at least 0"),
        ({"time_limit": math.nan}, ValueError, "at least 0"),
        ({"time_limit": "1"}, TypeError, "seconds"),
        ({"costs": [1]}, TypeError, "maps operators"),
        ({"costs": {"a.0": "1"}}, TypeError, "finite number"),
        ({"costs": {"a.0": math.nan}}, ValueError, "finite number"),
        ({"costs": {"a.0": None}}, ValueError, "forbidden operator"),
        ({"only": "a.0"}, TypeError, "collection of node ids"),
        ({"only": ["+"]}, ValueError, "no node id"),
        ({"only": []}, ValueError, "not in only"),
    ],
)
def test_bad_requests(options, kind, message):
    graph = graph_of("a", ("a", 1), ("loop", 1, "a", "loop"), ("cut", 1, "dummy"), ("dummy", None))
    with pytest.raises(kind, match=message) as caught:
        extract(graph, **options)
    assert isinstance(caught.value, rs.RestrideError)
