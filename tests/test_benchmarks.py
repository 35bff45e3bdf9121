"""The benchmarks' arithmetic and their command. Nothing here depends on a measured time."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers.corpus import corpus
from helpers.files import ROOT

from benchmarks import NAMES, cases, contenders, instructions, kernels, loops, report
from benchmarks import corpus as benchmark
from benchmarks.__main__ import main
from benchmarks.contenders import Answer
from benchmarks.tools import loops as timer
from benchmarks.tools import peers, sass, score
from restride.simplifier import findings


def test_wrong_answers_are_counted_and_ratios_use_the_cases_that_both_answer():
    case = {"id": "a", "expr": "x % 8 // 3", "vars": {"x": 8}, "peers": {"tvm": "x // 3"}}
    pairs = [
        (Answer("x // 3", 1), Answer("x // 3", 4)),
        (Answer("x // 3", 50), Answer(None, 1, "unsupported")),
        (Answer("x // 2", 3), Answer("x % 8 // 3", 4)),
    ]
    rows = [benchmark._scored("views", case, {"restride": a, "tinygrad": b}) for a, b in pairs]
    figures = [*benchmark.cost_figures(rows), *benchmark.time_figures(rows)]
    shown = {figure.name: (figure.measured, figure.met) for figure in figures}
    assert shown["Wrong or missing answers, of 3"] == ("1", False)
    assert shown["Cost against the best peer: views"] == (f"{19 / 18:.3f}", False)
    assert shown["Cases dearer than the best peer"] == ("33.3%", False)
    assert shown["CPU time against tinygrad: total"] == ("0.500", True)
    assert shown["CPU time against Inductor: total"] == ("not measured", None)
    assert rows[0].costs == {"restride": 6, "tinygrad": 6, "tvm": 6, "inductor": 7, "isl": 7}


def test_instructions_are_compared_with_the_input_and_the_shortest_peer():
    case = {"expr": "in", "peers": {"tvm": "short", "isl": "long", "tinygrad": None}}
    counts = {"in": 5, "short": 3, "long": 9, "a": 2, "b": 4, "c": 6}
    rows = [instructions._counted("views", case, text, 4, counts) for text in "abc"]
    assert rows[0].peers == {"tinygrad": 5, "tvm": 3, "inductor": 5, "isl": 5}
    shown = [(figure.measured, figure.met) for figure in instructions.figures(rows)]
    assert shown == [("1.333", False), ("1.333", False), ("33.3%", False), ("66.7%", False), ("1.33", None)]


def test_a_missing_compiler_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "triton", None)
    assert main(["--only", "instructions"]) == 2
    assert "needs clang on PATH and the package triton" in capsys.readouterr().err


def test_instructions_are_counted_by_a_real_compiler(tmp_path, capsys):
    pytest.importorskip("triton")
    if lacking := sass.lacking():
        pytest.skip(f"it needs {lacking}")
    case = {"id": "a", "vars": {"x": 10**6, "y": 10**6}}
    texts = ["x", "x * 5 + y", "(x + y) // 3", "(x - y) // 3"]
    (counts,) = sass.count_all([(case, texts)])
    assert [counts[text] for text in texts[:2]] == [0, 1] and 1 < counts[texts[2]] < counts[texts[3]]
    assert main(["--only", "instructions", "--every", "1000", "--shared", str(tmp_path)]) == 0
    assert re.search(r"\| all +\| 5 +\| [1-9]", capsys.readouterr().out)


def test_run_times_are_geometric_means_and_new_chains_have_no_target():
    def row(family, ours):
        return {"id": f"{family}/a"}, {"ours": ours, "input": 8, "best peer": 2}

    rows = [row("views", 0.5), row("views", 8), row("dynamic", 0.5), row("new", 6)]
    shown = [(figure.measured, figure.met) for figure in loops.figures(rows)]
    assert shown == [("1.000", False), ("0.250", True), ("3.000", None), ("33.3%", False)]


@pytest.mark.skipif(not shutil.which("gcc"), reason="it needs gcc")
def test_compiled_loops_are_checked_against_numpy():
    case = loops.make_chain(0, 1, symbolic=True)
    assert case["expr"] != loops.make_chain(1, 1, symbolic=True)["expr"]
    with pytest.raises(ValueError, match="the kernel of ours is wrong"):
        timer.measure([case], [{"id": case["id"], "expr": "0"}])
    ours, any_size, numpy = (run() for run in kernels.list_contenders("Padded im2col", (1, 4, 5)).values())
    assert np.array_equal(ours, numpy) and np.array_equal(any_size, numpy)


def test_missing_outside_files_are_named(tmp_path, capsys):
    assert main(["--only", "extraction", "--shared", str(tmp_path)]) == 2
    assert "reference.json" in capsys.readouterr().err


@pytest.mark.parametrize("has_suites", [False, True])
def test_the_command_scores_a_sample_without_peers(has_suites, tmp_path, capsys, monkeypatch):
    if has_suites:
        (tmp_path / "corpus").mkdir()
        case = {"id": "suites/a", "expr": "x % 8 + 1", "vars": {"x": 8}}
        (tmp_path / "corpus" / "suites.jsonl").write_text(json.dumps(case), "utf-8")
    monkeypatch.setattr(report, "save_plot", lambda *_: None)
    assert main(["--only", "corpus", "--peers", "--every", "1000", "--shared", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert f"Wrong or missing answers, of {5 + has_suites}" in printed
    assert ("best peer: suites" in printed) == has_suites
    assert ("Without the outside family" in printed) != has_suites


def test_the_stream_times_another_checkout(tmp_path, capsys):
    (tmp_path / "pyproject.toml").write_text('tool.setuptools.package-dir.restride = "source"', "utf-8")
    (tmp_path / "source").mkdir()
    source = """
import itertools
calls = itertools.count()
def simplify(expr, **options):
    return expr if sum(range(10**6)) and next(calls) % 2 else 1 // 0
"""
    (tmp_path / "source" / "__init__.py").write_text(source, "utf-8")
    assert main(["--only", "stream", "--peers", "--every", "100", "--against", str(tmp_path)]) == 0
    answered = re.findall(r"(?m)^\| (restride.*?) +\| (\d+) ", capsys.readouterr().out)
    assert answered == [("restride", "4"), (f"restride at {tmp_path}", "2")]


def test_only_the_stream_keeps_our_findings_between_cases():
    case = {"expr": "x % 8 // 3", "vars": {"x": 99}}
    for keep_caches in (False, True):
        findings.forget()
        for _ in range(2):
            assert contenders._answer(case, keep_caches).text
        assert (findings._recall.cache_info().hits > 0) == keep_caches


def test_the_readme_of_the_corpus_counts_each_file():
    rows = re.findall(r"(?m)^\| `(\w+)` \| (\d+) \|", (cases.DATA / "README.md").read_text("utf-8"))
    names = [path.name.partition(".")[0] for path in cases.DATA.glob("*.gz")]
    assert dict(rows) == {name: str(len(corpus(name))) for name in names}
    assert cases.OUTSIDE not in names


def test_the_tools_work_without_restride():
    code = """
import sys
sys.modules["restride"] = None
from benchmarks.tools import loops, peers, sass, score
print(score.refutation({"id": "a", "expr": "x % 8", "vars": {"x": 9}}, peers.render(peers.parse("x"))))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert printed == "x differs at {'x': 8}\n"


def test_the_driver_of_the_peers_keeps_values():
    chained = {"id": "a", "expr": "where(0 < x <= y < 3, -(-x), y + x*-2)", "vars": {"x": 4, "y": 4}}
    for case in [chained, *corpus("traps", "misses")]:
        assert score.counterexample(case, peers.render(peers.parse(case["expr"])), 20) is None, case["id"]


def test_the_page_has_a_place_for_each_benchmark():
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    for name in NAMES:
        once = report.with_section(page, name, "old figures")
        twice = report.with_section(once, name, "new figures")
        assert "new figures" in twice and twice == once.replace("old figures", "new figures")
