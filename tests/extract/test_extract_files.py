"""Reading and writing egraph-serialize JSON, from Python and through `restride extract`."""

import errno
import gzip
import io
import json
import os
import sys

import pytest
from helpers.files import shared_path

import restride as rs
from restride.cli import main
from restride.extract import FileError, GraphError, loads, read, write

DOCUMENT = {
    "comment": "π",
    "nodes": {
        "y": {"op": "y", "eclass": "a", "cost": 5.25, "note": [1]},
        "x": {"op": "ξ", "eclass": "a", "cost": 5.25, "subsumed": False},
        "sum": {"op": "+", "eclass": "b", "children": ["y", "y"]},
        "twice": {"op": "double", "eclass": "b", "children": ["y"], "cost": 3},
        "cut": {"op": "[...]", "eclass": "c", "cost": None},
    },
    "root_eclasses": ["b"],
    "class_data": {"a": {"type": "Num", "let": "leaf, $first"}, "c": {"type": None}},
}
TEXT = json.dumps(DOCUMENT, ensure_ascii=False)
PRETTY = json.dumps(DOCUMENT, ensure_ascii=False, indent=2, sort_keys=True)
VARIANTS = {
    "plain.json": TEXT.encode(),
    "sorted.txt": PRETTY.encode(),
    "crlf": PRETTY.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.json": PRETTY.encode("utf-16"),
    "big-endian.json": TEXT.encode("utf-16-be"),
    "zipped.json": gzip.compress(TEXT.encode("utf-16")),
    "not-zipped.json.gz": TEXT.encode(),
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.json").write_text(TEXT, "utf-8")
    return lambda *argv: (main(["extract", *argv]), *capsys.readouterr())


@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_result(name, run, tmp_path):
    (tmp_path / name).write_bytes(VARIANTS[name])
    write(read(name), "copy")
    assert json.loads((tmp_path / "copy").read_bytes()) == DOCUMENT
    assert run(name)[:2] == (0, run("in.json")[1])


def test_the_reference_dump_survives(tmp_path):
    source = shared_path("reference", "linear_layer.egraph.json")
    graph = read(source)
    write(graph, tmp_path / "copy.json")
    before, after = (json.loads(path.read_bytes()) for path in (source, tmp_path / "copy.json"))
    assert (after, list(after["nodes"])) == (before, list(before["nodes"]))
    assert (len(graph.nodes), len(graph.classes), len(graph.names)) == (4086, 2270, 32)


@pytest.mark.parametrize("name", ["plain.json", "crlf", "wide.json", "zipped.json"])
def test_a_cut_anywhere_is_called_a_cut(name):
    for length in range(8, len(VARIANTS[name])):
        with pytest.raises(GraphError, match=r"cut off.*again"):
            loads(VARIANTS[name][:length])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("digraph { a }", "not valid JSON at line 1, column 1"),
        (b'{"nodes": "\xff"}', "byte 11 is not UTF-8"),
        (TEXT + TEXT, "more text follows"),
        ("[" * 100_000, "nests too deeply|cut off"),
        ("[]", 'a "nodes" key'),
        ('{"nodes": []}', "from node id to node"),
        ('{"nodes": {"a": 1}}', 'node "a" must be an object'),
        (TEXT.replace('"x":', '"y":'), '"y" occurs twice'),
        (TEXT.replace('["y"]', '["z"]'), 'node "twice" has the child "z".*Add that node'),
        (TEXT.replace('["y"]', '["a"]'), 'class id.*such as "y"'),
        (TEXT.replace('["y"]', "[[]]"), "list of node ids"),
        (TEXT.replace('"op": "+", ', ""), 'node "sum" has no "op"'),
        (TEXT.replace('"eclass": "c"', '"eclass": 3'), "must be a string, got 3"),
        (TEXT.replace("false", '"no"'), "true or false"),
        *((TEXT.replace(": 3}", f": {bad}}}"), "finite number") for bad in ("NaN", '"3"', "true", "-1e999")),
        (TEXT.replace('["b"]', '"b"'), "list of class ids"),
        (TEXT.replace('"Num"', "7"), '"class_data" of "a"'),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_bad_files(text, message):
    with pytest.raises(GraphError, match=message) as caught:
        loads(text)
    assert isinstance(caught.value, rs.RestrideError)


def test_a_failed_write_leaves_the_old_output(run, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.json").write_text("old")
    assert run("in.json", "--root", "c", "-o", "out.json")[0] == 2
    monkeypatch.setattr(os, "replace", fail)
    assert run("in.json", "-o", "out.json") == (
        2,
        "",
        "restride: error: cannot write out.json: No space left on device\n",
    )
    with pytest.raises(FileError, match="No space"):
        write(loads(TEXT), "out.json")
    assert (sorted(os.listdir()), (tmp_path / "out.json").read_text()) == (["in.json", "out.json"], "old")


def test_the_command_writes_one_node_per_class(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["zipped.json"])))
    status, out, err = run("-", "--method", "optimal")
    assert (status, err) == (0, "2 nodes, tree cost 11.5, DAG cost 6.25 (the cheapest DAG)\n")
    assert loads(out).classes == {"a": ("x",), "b": ("sum",)}
    assert loads(out).extra == {}
    _, out, err = run("in.json", "--root", "first", "--root", "leaf", "--cost", "y=-2", "--json")
    assert (list(loads(out).nodes), json.loads(out)["tree_cost"], err) == (["y"], -4, "")


@pytest.mark.parametrize(
    ("roots", "argv", "words"),
    [
        ([], [], ["no roots", "--root", '"leaf"']),
        (["gone"], [], ['"gone"', "no node", "--root"]),
        (["gone"], ["--root", "laef"], ['"laef"', 'Did you mean "leaf"']),
        (["b"], ["--cost", "doubel=1"], ['Did you mean "double"']),
        (["b"], ["--time-limit", "-1"], ["at least 0"]),
    ],
)
def test_the_command_gives_one_message(roots, argv, words, run, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(DOCUMENT | {"root_eclasses": roots}))
    status, out, err = run("in.json", *argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert [word for word in words if word not in err] == []
