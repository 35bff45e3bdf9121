"""`restride loops`."""

import json

import pytest

from restride.cli import main

NEST = {
    "vars": {"n": [1, 100], "t": "n * 4"},
    "tables": {"order": [2, 0, 3, 1]},
    "loops": ["t"],
    "indices": {"src": "order[t % 4] * n + t // 4 - 1", "dst": "t"},
    "valid": {"src": "t >= 4"},
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text(json.dumps(NEST, indent=2), "utf-16", newline="\r\n")

    def run(*arguments, other=None):
        if other is not None:
            (tmp_path / "b.json").write_text(other if isinstance(other, str) else json.dumps(other), "utf-8")
        return main(arguments), "".join(capsys.readouterr())

    return run


def test_a_split_is_written_as_a_file_that_compares_equal(run):
    status, text = run("loops", "a.json", "--split")
    assert status == 0 and "//" not in json.loads(text)["indices"]["src"]
    assert run("loops", "a.json", "--compare", "b.json", other=text)[0] == 0
    status, text = run("loops", "b.json", "--compare", "a.json", other={**NEST, "valid": {"src": "t > 4"}})
    assert status == 1 and "the masks of src differ" in text and "n = 2" in text
    assert run("loops", "b.json", "--compare", "a.json", "--assume", "n == 1")[0] == 0


def test_emitted_loops_make_the_visits(run):
    body = "out.append((dst, src if src_valid else None))"
    scope = {"n": 3, "out": []}
    exec(run("loops", "a.json", "--split", "--emit", "python", "--body", body)[1], scope)
    assert scope["out"] == [(t, [2, 0, 3, 1][t % 4] * 3 + t // 4 - 1 if t > 3 else None) for t in range(12)]
    assert (
        "int32_t"
        in json.loads(run("loops", "a.json", "--emit", "c", "--index-bits", "32", "--json")[1])["code"]
    )


def test_the_other_commands_read_its_dump(run, tmp_path):
    assert run("loops", "a.json", "--split", "--dump", "d.json")[0] == 0
    assert run("check", "d.json")[0] == run("extract", "d.json")[0] == 0
    assert "nest([t in range(0, n*4)], [src = " in run("inspect", "d.json")[1]
    assert "LoopNest" in run("inspect", "d.json", "--class", "result", "--json")[1]
    assert run("view", "d.json", "-o", "d.html")[0] == 0
    assert "t in range(0, n*4)" in (tmp_path / "d.html").read_text("utf-8")


@pytest.mark.parametrize(
    "change, message",
    [
        ({"vaild": {}}, 'no key "vaild"'),
        ({"loops": None}, 'no "loops"'),
        ({"loops": "t"}, "lists names"),
        ({"loops": ["t", "t"]}, "listed twice"),
        ({"loops": ["u"]}, "has no range"),
        ({"loops": ["t", "n"]}, "no loop outside it"),
        ({"loops": ["n"]}, 'list it in "loops"'),
        ({"vars": {"n": 4, "t": [0, None]}}, "needs a stop"),
        ({"indices": ["t"]}, "is an object"),
        ({"indices": {"src": "t / 2"}}, 'in "src": / is not'),
        ({"valid": {"load": "t < 1"}}, "none of the indices"),
        ({"original": {"u": 4}}, '"original" is like'),
        ({"assume": ["n > 100"]}, "contradicts"),
        ("", "it is empty"),
        ("{}\n{}", "another starts on line 2"),
        ('{"loops": [}', "not JSON"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(run, change, message):
    status, text = run("loops", "b.json", other=change if isinstance(change, str) else NEST | change)
    assert status == 2 and "b.json: " in text and message in text


@pytest.mark.parametrize("options", ["--body x", "--work 3", "--compare a.json --split", "--emit c --dump -"])
def test_options_that_would_do_nothing_are_refused(run, options):
    assert run("loops", "a.json", *options.split())[0] == 2
