"""`restride plan`, programs recovered from dumps, and stored plans."""

import json
import random

import numpy as np
import pytest
from helpers.files import ROOT, shared_path
from helpers.programs import random_case
from helpers.sizes import FULL, sampled

import restride as rs
from restride.cli import main
from restride.extract import loads
from restride.program.recovery import recover_program

DATA = ROOT / "tests" / "data"
NAME = 'a "b" \\ (panic "x")\n#0 é'


def dump_of(program, *, saturate=True):
    egraph = rs.EGraph()
    egraph.add(program)
    if saturate:
        egraph.saturate()
    return egraph.to_json()


def small_program():
    """The stored files in tests/data are of this program."""
    p, n = rs.Program(), rs.size("n", multiple_of=2)
    x = p.input(NAME, (n, 3), "f32", layout=rs.Layout.strided((n, 3), (4, 1), bits=32))
    p.output("y", (x @ p.input("w", (2, 3), "f32").T).reshape(n // 2, 4).roll(1, 0).sum(1) / n + 0.5)
    return p


def check_small(plan):
    x, w = np.arange(12, dtype="f4").reshape(4, 3), np.arange(6, dtype="f4").reshape(2, 3)
    expected = np.roll((x @ w.T).reshape(2, 4), 1, 0).sum(1) / 4 + 0.5
    assert np.array_equal(plan.run({NAME: x, "w": w})["y"], expected)


def command(capsys, *arguments):
    return main(["plan", *map(str, arguments)]), *capsys.readouterr()


def test_the_reference_is_recovered_and_planned(capsys):
    path = shared_path("reference", "linear_layer.egraph.json")
    status, printed, _ = command(capsys, path, "--json")
    plan = rs.Plan.from_json(printed)
    assert (status, plan.temporary_bytes) == (0, 2 * 2**20)
    assert [step.kind for step in plan.steps if step.kind != "view"] == ["matmul", "elementwise"]
    rng = np.random.default_rng(0)
    x, w, b = (rng.integers(-4, 5, shape).astype("f2") for shape in ((1024, 768), (1024, 768), 1024))
    (y,) = plan.run({"x": x, "wt": w, "b": b}).values()
    assert np.array_equal(y, (x.astype("f4") @ w.T.astype("f4")).astype("f2") + b)
    assert "cuBLASLt TN m=1024 n=1024 k=768" in command(capsys, path)[1]


@pytest.mark.parametrize("saturate", [False, True])
def test_our_own_dumps_are_recovered(saturate):
    check_small(recover_program(loads(dump_of(small_program(), saturate=saturate))).plan())
    for seed in range(500, 504 if FULL else 501):
        case = random_case(random.Random(seed), 4)
        case.check(recover_program(loads(dump_of(case.program, saturate=saturate))).plan())


def test_files_of_version_1_open(capsys, tmp_path):
    check_small(rs.Plan.from_json((DATA / "version_1.plan.json").read_bytes()))
    status, printed, _ = command(
        capsys, DATA / "version_1.program.egraph.json", "--json", "--size", "n=8", "--dump", tmp_path / "d"
    )
    assert status == 0 and "LayoutTensorOpCublasLt" in (tmp_path / "d").read_text()
    check_small(rs.Plan.from_json(printed))
    (tmp_path / "plan").write_text(printed.replace("\n", "\r\n"), "utf-16")
    assert command(capsys, tmp_path / "plan") == (0, f"{rs.Plan.from_json(printed)}\n", "")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("{", [], "JSON"),
        ('{"nodes": {}}', [], "has 0"),
        ('{"restride_plan": 2}', [], "upgrade restride"),
        ('{"restride_plan": 1}', [], "'sizes' is missing"),
        ('{"restride_plan": 1}', ["--relax-rounding"], "finished plan"),
        (None, ["--size", "n"], "NAME=N"),
        (None, ["--size", "n=3"], "outside"),
    ],
)
def test_bad_input_is_explained(capsys, tmp_path, text, options, message):
    (tmp_path / "file").write_text(text or dump_of(small_program(), saturate=False))
    status, printed, error = command(capsys, tmp_path / "file", *options)
    assert (status, printed) == (2, "") and message in error


def test_an_unknown_operation_is_named():
    with pytest.raises(rs.ArgumentError, match="LogicalSin"):
        recover_program(loads(dump_of(small_program(), saturate=False).replace("LogicalDiv", "LogicalSin")))


def damaged(rng, document):
    holder = document
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.9):
            break
        holder = holder[key]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice([None, -1, 0, 1, 2, 7, 1.5, "n", "c0", "view", "f16", [], {}, [1], True])
    return json.dumps(document)


def test_a_damaged_plan_gives_an_error_of_ours_or_a_result(rng):
    text, refused = small_program().plan().to_json(), 0
    for _ in range(400):  # About half are refused, so a sample would not meet the limits.
        try:
            plan = rs.Plan.from_json(damaged(rng, json.loads(text)))
            assert str(plan)
            plan.run({NAME: np.ones((4, 3), "f4"), "w": np.ones((2, 3), "f4")})
        except rs.RestrideError:
            refused += 1
    assert 200 < refused < 400


def test_a_run_keeps_to_the_planned_size_of_each_temporary():
    stored = json.loads((DATA / "version_1.plan.json").read_bytes())
    stored["buffers"][-1]["size"] = 7
    with pytest.raises(rs.ArgumentError, match="outside its buffer"):
        check_small(rs.Plan.from_json(json.dumps(stored)))


def test_a_damaged_dump_gives_an_error_of_ours_or_a_program(rng):
    text, refused = dump_of(small_program(), saturate=False), 0
    for _ in range(sampled(90)):
        document = json.loads(text)
        nodes = document["nodes"]
        node = rng.choice([node for node in nodes.values() if node["children"] and node["op"][0].isupper()])
        if rng.random() < 0.7:
            node["children"][rng.randrange(len(node["children"]))] = rng.choice(list(nodes))
        else:
            node["op"] = rng.choice(list(nodes.values()))["op"]
        try:
            recover_program(loads(json.dumps(document)))
        except rs.RestrideError:
            refused += 1
    assert sampled(30) < refused < sampled(90)


def test_a_plan_keeps_the_known_tables_that_it_reads():
    order, x = [2, 0, 3, 3, 1], np.arange(4, dtype="f4") * 10
    p = rs.Program()
    p.output("y", p.input("x", (4,), "f32").apply(rs.IndexMap.from_array(order, source=4)) + 1)
    stored = rs.Plan.from_json(p.plan().to_json())
    assert stored == p.plan() and np.array_equal(stored.run({"x": x})["y"], x[order] + 1)


def test_a_program_refuses_an_unknown_table():
    p, pages = rs.Program(), rs.table("pages", 4, values=4, injective=True)
    x, paged = p.input("x", (4,), "f32"), rs.Layout.from_offset((4,), lambda k: pages[k], bits=32)
    for attempt in (
        lambda: x[pages[0]],
        lambda: p.input("y", (pages[0],), "f32"),
        lambda: p.input("y", (4,), "f32", layout=paged),
        lambda: p.output("z", x, layout=paged),
    ):
        with pytest.raises(rs.ArgumentError, match="only known tables"):
            attempt()
