import contextlib
import json

import pytest
from helpers.fuzzing import CASES, PARSERS, command
from helpers.sizes import sampled

import restride as rs
from restride.cli import main
from restride.cli.cases import read_cases

LINES = "\n".join(map(json.dumps, CASES))
ARRAY, INDENTED = json.dumps(CASES), json.dumps(CASES, indent=2)


@pytest.mark.parametrize(
    ("name", "count"),
    [("expressions", 400), ("arguments", 30), ("cases", 12), ("graphs", 60), ("dumps", 12), ("cute", 400)],
)
def test_damaged_input_is_read_or_refused(name, count, rng):
    make, read = PARSERS[name]
    for _ in range(sampled(count)):
        with contextlib.suppress(rs.ArgumentError, rs.ArgumentTypeError, rs.extract.GraphError):
            read(make(rng))


@pytest.mark.parametrize("name", ["simplify", "equiv"])
@pytest.mark.parametrize(
    "data",
    [f"\n{LINES}".replace("\n", "\r\n\r\n").encode("utf-16"), INDENTED.encode("utf-8-sig")],
    ids=["UTF-16 lines", "array with a BOM"],
)
def test_saved_files_from_a_path_and_from_standard_input(name, data, tmp_path):
    (tmp_path / "cases").write_bytes(data)
    for status, output in (command([name, "--batch", path], data) for path in ("-", str(tmp_path / "cases"))):
        rows = [json.loads(line) for line in output.splitlines()]
        found = [(row["id"], row.get("expr") or row["status"]) for row in rows]
        answer = "i" if name == "simplify" else "proved"
        assert (status, found) == (0, [("a", answer), (2, answer)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{ARRAY}\n{INDENTED}\n[]", ["a", 2, "a", 2]),
        (f"{ARRAY}\n# made by hand", ["a", 2, "2: expected a JSON object"]),
        (json.dumps([CASES[0], None, [[1]], CASES[1]]), ["a", "1: expected a JSON", "1: expected a JSON", 2]),
        (json.dumps([CASES[0], [1], CASES[1]], indent=1), ["a", "14: expected a JSON object", 2]),
        (ARRAY[:-1], ["a", 2, "1: the array has no closing ]"]),
        (ARRAY.replace('"i": 4', '"i": 4, "i": 5'), ['1: "i" is given twice', 2]),
        (INDENTED.replace('"i",', '"i"', 1), ["2: not JSON: Expecting ',' delimiter at line 6, column 5", 2]),
        (INDENTED[:-30], ["a", "14: not JSON"]),
        (f'{LINES}\n  {{"id" 3}}', ["a", 2, "3: not JSON: Expecting ':' delimiter at line 3, column 9"]),
        (f'{{"id": 1e999}}\n{LINES}', ["1: the number 1e999 is too large", "a", 2]),
        (f'{{"id": {"9" * 5000}}}\n{LINES}', ["1: an integer is past the limit", "a", 2]),
        (f'{{"id": {"[" * 600}{"]" * 600}}}\n{LINES}', ["1: the JSON is nested too deeply", "a", 2]),
        (json.dumps({"id": 7, "expr": "1 + " * 9000, "more": [None] * 9000}), [7]),
    ],
    ids=range(13),
)
def test_each_fault_is_one_case_with_its_line(text, expected):
    found = [f"{case.line}: {case.fault}" if case.fault else case.fields["id"] for case in read_cases(text)]
    assert len(found) == len(expected)
    for got, wanted in zip(found, expected, strict=True):
        assert got == wanted or got.startswith(wanted)


def test_a_long_chain_of_ranges_may_come_in_any_order():
    ranges = {**{f"v{k}": f"v{k + 1}" for k in range(3000)}, "v3000": 4}
    assert rs.parse("v0", vars=ranges).high.name == "v1"


def test_closed_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", None)
    assert main(["simplify", "--batch", "-"]) == 2
    assert "closed" in capsys.readouterr().err
