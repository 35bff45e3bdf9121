"""The benchmarks' arithmetic and their command. Nothing here depends on a measured time."""

import importlib

import pytest
from helpers.corpus import corpus, scorer
from helpers.files import ROOT


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.{name}")


def test_wrong_answers_are_counted_and_ratios_use_the_cases_that_both_answer(load):
    benchmark, answer = load("corpus"), load("contenders").Answer
    case = {"id": "a", "expr": "x % 8 // 3", "vars": {"x": 8}, "peers": {"tvm": "x // 3"}}
    pairs = [
        (answer("x // 3", 1), answer("x // 3", 4)),
        (answer("x // 3", 50), answer(None, 1, "unsupported")),
        (answer("x // 2", 3), answer("x % 8 // 3", 4)),
    ]
    rows = [benchmark._scored(scorer(), "views", case, {"restride": a, "tinygrad": b}) for a, b in pairs]
    figures = [*benchmark.cost_figures(rows), *benchmark.time_figures(rows)]
    shown = {figure.name: (figure.measured, figure.met) for figure in figures}
    assert shown["Wrong or missing answers, of 3"] == ("1", False)
    assert shown["Cost against the best peer: views"] == (f"{19 / 18:.3f}", False)
    assert shown["Cases dearer than the best peer"] == ("33.3%", False)
    assert shown["CPU time against tinygrad: total"] == ("0.500", True)
    assert shown["CPU time against Inductor: total"] == ("not measured", None)


def test_a_missing_corpus_is_named(load, tmp_path, capsys):
    assert load("__main__").main(["--only", "corpus", "--shared", str(tmp_path)]) == 2
    assert "tools/score.py" in capsys.readouterr().err


def test_the_command_scores_a_sample_without_peers(load, capsys, monkeypatch):
    assert corpus("swizzle")
    monkeypatch.setattr(load("corpus"), "tool", lambda *_: scorer())  # It leaves the recursion limit alone.
    monkeypatch.setattr(load("report"), "save_plot", lambda *_: None)
    assert load("__main__").main(["--only", "corpus", "--peers", "--every", "1000"]) == 0
    assert "Wrong or missing answers, of 6" in capsys.readouterr().out


def test_the_page_has_a_place_for_each_benchmark(load):
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    for name in importlib.import_module("benchmarks").NAMES:
        once = load("report").with_section(page, name, "old figures")
        twice = load("report").with_section(once, name, "new figures")
        assert "new figures" in twice and twice == once.replace("old figures", "new figures")
