"""What the first release stored, in data/first_release, opens whole."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers.files import ROOT

import restride as rs

STORED = ROOT / "tests" / "data" / "first_release"


def unpickle(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


def test_the_pickled_values_are_those_of_the_dump():
    values, dump = unpickle("values"), rs.load(STORED / "values.egraph.json")
    assert set(values) == {"expr", "map", "chain", "strided", "swizzled"}
    for name in ("strided", "swizzled"):
        rs.testing.assert_equivalent(dump[name], values[name])
    assert [str(values[name]) for name in ("map", "chain")] == [str(dump[name]) for name in ("map", "chain")]
    assert [one["expr"].evaluate({"n": 16, "i": 3, "j": 9}) for one in (values, dump)] == [13, 13]


def test_a_pickle_opens_before_restride_is_imported():
    code = "import pickle, sys; print(*pickle.load(open(sys.argv[1], 'rb')))"
    printed = subprocess.check_output([sys.executable, "-c", code, STORED / "values.pickle"], text=True)
    assert printed.split() == list(unpickle("values"))


@pytest.mark.parametrize("name", ["values", "program"])
def test_a_dump_passes_its_check(name):
    assert rs.load(STORED / f"{name}.egraph.json").check().problems == ()


def test_a_pickled_egraph_opens_whole():
    for graph in (unpickle("egraph"), pickle.loads(pickle.dumps(unpickle("egraph")))):
        stated = json.loads(graph.to_json())["restride"]
        assert [root["name"] for root in stated["roots"]] == ["row", None, "w", "p", "late"]
        assert [root["result"] for root in stated["roots"][:2]] == ["0", "n"]
        assert stated["assume"] == ["n % 4 == 0"]
        assert graph.extract("w") == rs.Layout.row_major((4, 6), bits=8)
        assert isinstance(graph.extract("p"), rs.Plan) and str(graph.extract("late")) == "i % 8"
        graph.saturate()
        assert str(graph.extract("late")) == "i"


def test_the_plan_runs():
    numbers = np.random.default_rng(0)
    x, w, b = (numbers.integers(-4, 4, shape).astype("f4") for shape in ((8, 16), (4, 16), (4,)))
    plan = rs.Plan.from_json((STORED / "program.plan.json").read_text("utf-8"))
    assert np.array_equal(plan.run({"x": x, "w": w, "b": b})["y"], (x @ w.T + b) * 0.5)


def test_pickled_results_and_functions_open():
    stored = unpickle("results")
    assert stored["verdict"].status == "refuted" and stored["cost"] == rs.CostModel(multiply=3)
    assert (str(stored["root"].value), stored["report"].stop_reason) == ("i // 8", "saturated")
    assert str(stored["explanation"]).startswith("i % 8 equals i") and stored["code"] == "n + 1"
    assert stored["code"].tables == {}
    assert {rs.simplify, rs.fits, rs.emit, rs.hardware.swizzle, rs.EGraph} <= set(stored["fn"])
    x = np.arange(120, dtype="f4").reshape(2, 3, 4, 5)
    expected = x[:, 1:, 1:] @ x[:, 1:, 1:].swapaxes(2, 3)
    for plan in (stored["plan"], stored["program"].plan()):
        assert np.array_equal(plan.run({"x": x})["y"], expected)
