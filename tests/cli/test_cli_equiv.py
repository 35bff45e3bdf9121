import io
import json
import sys

import pytest

from restride.cli import main

PROVED = {"id": "p", "expr": "i % 8", "other": "i", "vars": {"i": 100}, "assume": ["i < 8"]}
REFUTED = {"id": "r", "expr": "i // 8", "other": 0, "vars": {"i": 9, "unread": [5, 6]}}
UNKNOWN = {"id": "u", "expr": "x*x*x + y*y*y == z*z*z", "other": "0", "vars": {v: [1, None] for v in "xyz"}}
BAD = {"id": "b", "expr": "1"}


@pytest.fixture
def equiv(capsys, monkeypatch):
    """Runs the command, and gives (status, output, errors)."""

    def run(*argv, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main(["equiv", *argv]), *capsys.readouterr()

    return run


def lines(*cases):
    return "".join(json.dumps(case) + "\n" for case in cases)


def test_each_verdict_has_its_status(equiv):
    assert equiv("-i % 8", "--var", "i=8", "-i & 7") == (0, "proved (e-graph)\n", "")
    assert equiv("i", "-", "--var", "i=99", "--assume", "i < 8", stdin="i % 8\n")[0] == 0
    status, output, _ = equiv("i % 8", "i", "--var", "i=9", "--json")
    assert (status, json.loads(output)["witness"]) == (1, {"i": 8})
    sizes = [f"--var={name}=1:" for name in "xyz"]
    assert equiv(UNKNOWN["expr"], "0", *sizes, "--work", "9")[:2] == (
        3,
        "unknown (no answer within work=9)\n",
    )


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ([], "give A and B"),
        (["1"], "give A and B"),
        (["1", "i"], "in B: unknown name i"),
        (["-", "-"], "standard input"),
        (["i", "i", "--var", "i=8", "--assume", "i > 9"], "contradicts"),
        (["1", "1", "--jobs", "2"], "--jobs"),
        (["1", "1", "--work", "-1"], "at least 0"),
        (["1", "--batch", "-"], "do not go with"),
        (["--batch", "-", "--var", "i=8"], "do not go with"),
    ],
)
def test_bad_input(equiv, argv, cause):
    status, output, errors = equiv(*argv)
    assert (status, output) == (2, "")
    assert cause in errors


@pytest.mark.parametrize(
    ("cases", "status"),
    [([PROVED], 0), ([PROVED, UNKNOWN], 3), ([UNKNOWN, REFUTED, PROVED], 1), ([REFUTED, BAD, PROVED], 2)],
)
def test_a_batch_has_the_status_of_its_worst_case(equiv, cases, status):
    found, output, _ = equiv("--batch", "-", "--work", "1000", stdin=lines(*cases))
    assert found == status
    assert [json.loads(line)["id"] for line in output.splitlines()] == [case["id"] for case in cases]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_batch_rows(equiv, jobs):
    assert equiv("--batch", "-", "--jobs", jobs, stdin=lines(PROVED, REFUTED))[:2] == (
        1,
        lines(
            {"id": "p", "status": "proved", "witness": None},
            {"id": "r", "status": "refuted", "witness": {"i": 8, "unread": 5}},
        ),
    )


@pytest.mark.parametrize(("expr", "other", "status"), [("k // k", "1", 0), ("1", "k // k", 1)])
def test_a_case_ends_where_its_expr_is_undefined(equiv, expr, other, status):
    case = {"expr": expr, "other": other, "vars": {"k": [-3, 4]}}
    assert equiv("--batch", "-", stdin=lines(case))[0] == status
