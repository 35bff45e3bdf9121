import io
import json
import os
import signal
import subprocess
import sys

import pytest
from helpers.brute_force import first_difference

import restride as rs
from restride.cli import files, main
from restride.cli.commands import simplify as simplify_command

COMMAND = [sys.executable, "-m", "restride"]
SPLIT = ["simplify", "(i*8 + j) // 8", "--var", "i=4", "--var", "j=8"]
CASES = [
    {"id": "größe", "expr": "(i*8 + j) % 8", "vars": {"i": 4, "j": 8}},
    {"id": 2, "expr": "(i*n + j) // n", "vars": {"n": [1, None], "i": 4, "j": "n"}, "peers": {}},
    {"id": "c", "expr": "i % 8", "vars": {"i": 100}, "assume": ["i < 8"]},
]
ANSWERS = [("größe", "j"), (2, "i"), ("c", "i")]
LINES = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in CASES)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, pipes and terminals")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command line in a scratch folder, and gives (status, output, errors)."""
    monkeypatch.chdir(tmp_path)

    def run(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(argv), *capsys.readouterr()

    return run


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


def answers(output):
    return [(row["id"], row.get("expr")) for row in rows(output)]


def test_simplify_prints_only_the_result(run):
    assert run(*SPLIT) == (0, "i\n", "")
    assert run("simplify", "--var", "j=n", "--var=n=1:", "--var", "i=0:4", "(i*n + j) % n") == (0, "j\n", "")
    assert run("simplify", "i % 8", "--var", "i=100", "--assume", "i < 8") == (0, "i\n", "")
    assert run("simplify", "-", "--var", "i=4", stdin=b"\xef\xbb\xbfi % 4\r\n") == (0, "i\n", "")


@pytest.mark.parametrize("text", ["-h + 3", "-h*2", "-(h)", "--h+1", "-3", "-h==2"])
def test_values_may_begin_with_a_minus_sign(run, text):
    status, output, _ = run("simplify", text, "--var", "h=-8:8", "--assume", "-h<5")
    h = rs.var("h", -8, 8)
    assert status == 0
    assert first_difference(rs.parse(text, vars=[h]), rs.parse(output, vars=[h]), [-h < 5]) is None


def test_a_missing_bound_is_no_bound(run):
    assert run("simplify", "k < 8", "--var", "k=:8")[1] == "1\n"
    assert "k" in run("simplify", "k < 0", "--var", "k=:8")[1]


def test_json_gives_costs_and_the_report(run):
    status, output, _ = run(*SPLIT, "--json", "--index-bits", "32", "--effort", "2")
    result = json.loads(output)
    assert (status, result["expr"], result["input_cost"], result["cost"]) == (0, "i", 3, 0)
    assert result["report"]["stop_reason"] == "saturated"
    assert sum(result["report"]["matches"].values()) > 0


def test_a_spent_budget_is_reported(run):
    chain = "".join(f"t{k + 1} = t{k} % {k + 5} * 64 + t{k} // {k + 5} % 64; " for k in range(30))
    argv = ["simplify", f"{chain}t30", "--var", "t0=4096", "--effort", "0.001"]
    assert json.loads(run(*argv, "--json")[1])["report"]["stop_reason"] == "budget"
    status, _, errors = run(*argv)
    assert status == 0
    assert "--effort" in errors


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "required"),
        (["simplfy"], "invalid choice"),
        (["simplify"], "EXPR --batch"),
        (["simplify", "i +", "--var", "i=4"], "column 4"),
        (["simplify", "i / 2", "--var", "i=4"], "use //"),
        (["simplify", "i"], "unknown name i"),
        (["simplify", "i", "--var", "i"], "NAME=STOP"),
        (["simplify", "i", "--var", "i=0:8:2"], "NAME=STOP"),
        (["simplify", "i", "--var", "i=2.5"], "in the range of i: 2.5 is a float"),
        (["simplify", "i", "--var", "i=8:4"], "empty"),
        (["simplify", "i", "--var", "i=4", "--var", "i=5"], "two ranges, 4 and 5"),
        (["simplify", "i", "--var", "i=4", "--assume", "i > 7"], "`i > 7` contradicts 0 <= i < 4"),
        (["simplify", "i", "--var", "i=4", "--assume", "m > 7"], "in --assume: unknown name m"),
        (["simplify", "1", "--vars", "i=4"], "unrecognized arguments: --vars"),
        (["simplify", "1", "--effort", "nan"], "effort"),
        (["simplify", "1", "--jobs", "2"], "--batch"),
        (["simplify", "1", "--dump", "absent/graph.json"], "cannot write absent/graph.json"),
        (["simplify", "1", "--dump", "."], "cannot write ."),
        (["simplify", "--batch", "absent.jsonl"], "cannot read absent.jsonl"),
        (["simplify", "--batch", "-", "--jobs", "0"], "at least 1"),
        (["simplify", "--batch", "-", "--effort", "-1"], "effort"),
        (["simplify", "--batch", "-", "--var", "i=4"], "each case has"),
        (["simplify", "--batch", "-", "--dump", "graph.json"], "one expression"),
        (["layout", "--shape", "4,4"], "--dtype f16 or --bits 16"),
        (["layout", "--shape", "4,4", "--dtype", "f17"], "unknown dtype 'f17'"),
        (["layout", "--shape", "4,4", "--strides", "1", "--bits", "8"], "one stride for each axis"),
        (["layout", "--shape", "-4,4", "--bits", "8"], "-4"),
        (["layout", "--shape", "4,,4", "--bits", "8"], "in --shape"),
        (["layout", "--shape", "n,4", "--bits", "8"], "unknown name n"),
        (["layout", "--shape", "n", "--bits", "8", "--var", "n=1:", "--assume", "n < 0"], "contradicts"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(run, argv, message):
    status, output, errors = run(*argv)
    assert (status, output) == (2, "")
    assert message in errors


@pytest.mark.parametrize("argv", [["--help"], ["simplify", "-h"], ["layout", "--help"], ["--version"]])
def test_help_and_version(run, argv):
    status, output, errors = run(*argv)
    assert (status, errors) == (0, "")
    assert "restride" in output


def test_a_dump_has_the_input_and_the_result_in_one_root_class(run, tmp_path):
    assert run(*SPLIT, "--assume", "j < 7", "--dump", "graph.json") == (0, "i\n", "")
    dump = json.loads((tmp_path / "graph.json").read_text("utf-8"))
    (root,) = set(dump["root_eclasses"])
    assert {"IntFloorDiv", "IntVar"} <= {
        node["op"] for node in dump["nodes"].values() if node["eclass"] == root
    }
    assert dump["restride"]["assume"] == ["j < 7"]
    assert json.loads(run(*SPLIT, "--assume", "j < 7", "--dump", "-")[1]) == dump


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (path := tmp_path / "graph.json").write_text("old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        files.write_text(str(path), "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@posix_only
def test_writing_follows_a_link_and_keeps_the_mode(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    files.write_text(str(link), "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new\n", 0o600)


def test_a_batch_explains_each_case_on_its_own(run):
    split = {"expr": "(i*8 + j) // 8", "vars": {"i": 4, "j": 8}}
    lines = "\n".join(map(json.dumps, [split, {"expr": "7"}, split]))
    status, output, _ = run("simplify", "--batch", "-", "--explain", stdin=lines.encode())
    first, plain, again = (row["rules"] for row in rows(output))
    assert (status, plain, [rule["name"] for rule in first]) == (0, [], ["div-picks-high-digit"])
    assert first == again == json.loads(run(*SPLIT, "--explain", "--json")[1])["rules"]


@pytest.mark.parametrize("command", ["inspect", "check", "extract", "view"])
def test_a_dump_may_come_from_standard_input(run, command):
    dump = run(*SPLIT, "--dump", "-")[1].encode()
    with open("standard input", "wb") as file:  # The page's title is then the same too.
        file.write(dump)
    piped = run(command, "-", stdin=dump)
    assert piped[0] == 0
    assert piped == run(command, "standard input")


def test_a_batch_answers_in_order(run):
    status, output, errors = run("simplify", "--batch", "-", stdin=LINES.encode())
    assert (status, answers(output), errors) == (0, ANSWERS, "")
    assert all(list(row) == ["id", "expr", "ms"] and row["ms"] >= 0 for row in rows(output))
    detailed = rows(run("simplify", "--batch", "-", "--json", stdin=LINES.encode())[1])
    assert [row["input_cost"] for row in detailed] == [3, 23, 1]
    assert run("simplify", "--batch", "-", "--jobs", "2") == (
        0,
        "",
        "restride: standard input holds no cases\n",
    )


def test_jobs_keep_the_order_and_the_bad_lines(run):
    status, output, _ = run("simplify", "--batch", "-", "--jobs", "2", stdin=f"{LINES}oops\n".encode() * 8)
    assert (status, answers(output)) == (2, [*ANSWERS, (None, None)] * 8)


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n").encode("utf-16"),
        LINES.encode("utf-16-be"),
        LINES.replace("\n", "\r").encode(),
        f"\n  \n{LINES}".replace("\n", "\n\n").rstrip().encode(),
        b"".join(line.encode("utf-8-sig") for line in LINES.splitlines(keepends=True)),
        json.dumps(CASES).encode(),
        json.dumps(CASES, indent=2).encode(),
        "\n".join(json.dumps(case, indent=2) for case in CASES).encode(),
    ],
    ids=["BOM", "UTF-16", "no BOM", "CR", "blank lines", "joined", "array", "indented array", "indented"],
)
def test_case_files_as_people_save_them(run, tmp_path, data):
    (tmp_path / "cases").write_bytes(data)
    status, output, _ = run("simplify", "--batch", "cases")
    assert (status, answers(output)) == (0, ANSWERS)


def test_a_case_needs_only_its_expression(run):
    assert answers(run("simplify", "--batch", "-", stdin=b'{"expr": "2 + 3"}')[1]) == [(None, "5")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"i + 1", "expected a JSON object"),
        (b"[1, 2]", "expected a JSON object"),
        (b'{"id": "x", "expr": "i', "not JSON"),
        (b'{"id": "x", "vars":', "not JSON"),
        (b'{"id": "x"}', 'no "expr"'),
        (b'{"expr": null}', '"expr" is an expression as text'),
        (b'{"expr": "i", "vars": ["i"]}', '"vars" maps names'),
        (b'{"expr": "i", "vars": {"i": 4.5}}', "in the range of i"),
        (b'{"expr": "i", "vars": {"i": Infinity}}', "write null"),
        (b'{"expr": "i", "vars": {"i": 4, "i": 5}}', '"i" is given twice, as 4 and 5'),
        (b'{"expr": "i", "vars": {"i": 4}, "assume": [true]}', '"assume" lists facts'),
        (b'{"expr": "i", "vars": {"i": 4}, "assume": ["i > 9"]}', "contradicts"),
        (b'{"id": "gr\xf6\xdfe", "expr": "1"}', "UTF-8"),
        pytest.param(b'{"expr": ' + b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_still_run(run, line, message):
    status, output, errors = run(
        "simplify", "--batch", "-", stdin=b"\n".join([LINES.encode(), line, LINES.encode()])
    )
    assert (status, answers(output)[:3], answers(output)[4:]) == (2, ANSWERS, ANSWERS)
    assert list(rows(output)[3]) == ["id", "error"]
    assert rows(output)[3]["error"].startswith("line 5: ")
    assert message in rows(output)[3]["error"]
    assert "1 of 7 cases failed" in errors


def test_no_answer_is_status_3(run, monkeypatch):
    def undecided(*_, **__):
        raise rs.Undecided("out of work")

    monkeypatch.setattr(simplify_command, "simplify_with_report", undecided)
    assert run(*SPLIT) == (3, "", "restride: error: out of work\n")


@posix_only
@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize(("event", "expected"), [("Ctrl-C", 130), ("closed pipe", 141)])
def test_an_ended_batch_is_silent(tmp_path, jobs, event, expected):
    (tmp_path / "cases").write_text(LINES * 2000, "utf-8")
    with subprocess.Popen(
        [*COMMAND, "simplify", "--batch", tmp_path / "cases", "--jobs", jobs],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        assert json.loads(process.stdout.readline())["expr"] == "j"
        if event == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
            process.stdout.read()
        else:
            process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", expected)


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, output, errors = run("simplify", "--batch", "-", stdin=LINES.encode())
    assert answers(output) == ANSWERS
    assert "0/3" in errors


@pytest.mark.parametrize(
    ("options", "dense_forms", "row_major", "column_major"),
    [
        (["--shape", "768,1024", "--strides", "1,768"], {"column_major"}, "refuted", "proved"),
        (["--shape", "(1, 1024)"], {"row_major", "column_major"}, "proved", "proved"),
        (["--shape", "[3, 4]", "--offset", "-5"], set(), "proved", "refuted"),
        (["--shape", "4,3", "--strides", "-1,4"], set(), "refuted", "refuted"),
        (["--shape", "0,3", "--strides", "7,7"], {"row_major", "column_major"}, "proved", "proved"),
        (["--shape", ""], {"row_major", "column_major"}, "proved", "proved"),
        (["--shape", "(5,)", "--strides", "0"], set(), "refuted", "refuted"),
        (["--shape", "(n+1)*2,min(n, 8)", "--var", "n=2:"], {"row_major"}, "proved", "refuted"),
        (
            ["--shape", "4,n", "--strides", "8,1", "--var", "n=1:", "--assume", "n == 8"],
            {"row_major"},
            "proved",
            "refuted",
        ),
    ],
)
def test_layout_finds_forms_and_properties(run, options, dense_forms, row_major, column_major):
    status, output, _ = run("layout", *options, "--dtype", "f16", "--json")
    found = json.loads(output)
    assert (status, set(found["forms"])) == (0, {"strided", "element_offset", "bit_offset", *dense_forms})
    assert found["properties"]["row_major"]["status"] == row_major
    assert found["properties"]["column_major"]["status"] == column_major


def test_layout_offsets_are_in_the_notation(run):
    argv = ["layout", "--shape", "4,3", "--strides", "-1,4", "--offset", "3", "--bits", "6", "--json"]
    found = json.loads(run(*argv)[1])
    ranges = dict(zip(found["coordinates"], found["shape"], strict=True))
    point = dict(zip(found["coordinates"], (1, 2), strict=True))
    assert rs.parse(found["forms"]["element_offset"], vars=ranges).evaluate(point) == 3 - 1 + 8
    assert rs.parse(found["forms"]["bit_offset"], vars=ranges).evaluate(point) == 60


def test_layout_dumps_its_forms(run):
    dump = json.loads(run("layout", "--shape", "8,4", "--strides", "1,8", "--bits", "16", "--dump", "-")[1])
    forms = {node["op"] for node in dump["nodes"].values() if node["eclass"] in dump["root_eclasses"]}
    assert {"LeftMajorContiguousElementLayoutLit", "BitOffsetExpressionLayoutLit"} <= forms
