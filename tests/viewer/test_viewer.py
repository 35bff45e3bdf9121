"""`restride view` and the notebook pictures, without a browser."""

import io
import itertools
import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers.files import shared_path

import restride as rs
from restride.cli import main
from restride.extract import Graph, extract, loads, read
from restride.viewer import contents as contents_module
from restride.viewer.contents import collect_contents
from restride.viewer.grid import draw_grid

SVG = "{http://www.w3.org/2000/svg}"


def graph_of(roots=(), **nodes):
    """Each node is (class, cost, *children), and its name is its operator."""
    rows = {k: {"op": k, "eclass": v[0], "cost": v[1], "children": list(v[2:])} for k, v in nodes.items()}
    return Graph({"nodes": rows, "root_eclasses": list(roots)})


def highlighted(shown):
    return {node["id"] for node in shown["nodes"] if node.get("extracted")}


def texts(picture):
    return [text.text or "" for text in ElementTree.fromstring(picture).iter(f"{SVG}text")]


def cells(picture):
    """From each coordinate, as the picture's labels give it, to the text of its cell."""
    labels, body = (group.findall(f"{SVG}text") for group in ElementTree.fromstring(picture).iter(f"{SVG}g"))

    def index(key, cell):
        (label,) = [label.text or "" for label in labels if label.get(key) == cell.get(key)]
        return tuple(map(int, re.findall(r"\d+", label)))

    return {index("y", cell) + index("x", cell): cell.text for cell in body}


@pytest.mark.parametrize("shape", [(), (5,), (4, 6), (2, 3, 4), (100, 70), (9, 40, 3, 50), (2,) * 12])
def test_a_grid_shows_what_numpy_holds(shape):
    layout = rs.Layout.row_major(shape, bits=16)
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    if shape:
        layout, array = layout.T[::-1], array.T[::-1]
    shown = cells(layout._repr_svg_())
    assert shown == {index: str(array[index]) for index in shown}
    assert (len(shown) == array.size) != ("skipped" in texts(layout._repr_svg_())[-1])
    assert min(array.size, 24) <= len(shown) <= 256


def test_a_grid_of_a_formula_counts_bits_only_where_it_must():
    swizzled = rs.Layout.from_bit_offset((8, 8), lambda r, k: (r * 8 + (k ^ r)) * 16, bits=16)._repr_svg_()
    every = itertools.product(range(8), repeat=2)
    assert cells(swizzled) == {(r, k): str(r * 8 + (k ^ r)) for r, k in every}
    assert "in elements" in swizzled
    packed = rs.Layout.from_bit_offset((2, 2), lambda r, k: r * 32 + k * 6, bits=6)._repr_svg_()
    assert (list(cells(packed).values()), "in bits" in packed) == (["0", "6", "32", "38"], True)


def test_symbolic_sizes_get_an_example_that_they_allow():
    n, m = rs.size("n", min=20, multiple_of=16), rs.size("m", max=2)
    picture = rs.Layout.row_major((m, n), bits=8)._repr_svg_()
    assert "for example with m = 2, n = 32" in texts(picture)
    assert cells(picture)[1, 31] == "63"
    k = rs.size("k")
    assert "for example with k = 7" in texts(draw_grid(rs.Layout.row_major(k, bits=8), [rs.eq(k * k, 49)]))
    assert draw_grid(rs.Layout.row_major(k, bits=8), [k < 0]) is None


def test_empty_and_huge_layouts_have_pictures():
    assert "no elements" in texts(rs.Layout.row_major((3, 0), bits=8)._repr_svg_())
    assert cells(rs.Layout.strided((2,), (2**100,), bits=8)._repr_svg_()) == {(0,): "0", (1,): "~2^100"}


def test_an_egraph_is_a_picture_and_its_names_stay_text():
    egraph = rs.EGraph()
    egraph.add(rs.parse("(i*8 + j) // 8", vars={"i": 4, "j": 8}), name="<b>&\0\ud800")
    egraph.saturate()
    before = egraph.to_json()
    assert texts(egraph._repr_svg_())[:2] == ["<b>&\\x00\\ud800", "i"]
    markup = egraph._repr_html_()
    assert egraph._repr_svg_() in markup
    assert "<b>" not in markup
    assert "<script" not in markup
    assert egraph.to_json() == before
    assert texts(rs.EGraph()._repr_svg_()) == ["an empty e-graph"]
    assert rs.EGraph(assume=["later > 0"])._repr_html_() is None


def test_ipython_finds_the_pictures():
    formatter = pytest.importorskip("IPython.core.formatters").DisplayFormatter()
    assert set(formatter.format(rs.Layout.row_major((2, 3), bits=8))[0]) == {"text/plain", "image/svg+xml"}
    assert set(formatter.format(rs.EGraph())[0]) == {"text/plain", "image/svg+xml", "text/html"}


def test_classes_without_a_term_and_absent_roots_do_not_hide_the_rest():
    graph = graph_of(["L", "gone"], x=("X", 2), y=("X", 1), loop=("L", 1, "loop"), cut=("C", None))
    shown = collect_contents(graph)
    assert highlighted(shown) == {"y"}
    assert shown["notes"] == ["The file lists roots that have no node: gone."]


def test_the_method_decides_what_is_highlighted():
    graph = graph_of(["R"], x=("X", 3), twice=("R", 0, "x", "x"), leaf=("R", 5))
    assert highlighted(collect_contents(graph)) == {"x", "leaf"}
    assert highlighted(collect_contents(graph, method="greedy")) == {"x", "twice"}


def test_a_deep_chain_is_shown():
    chain = {f"n{k}": (f"c{k}", 1, *[f"n{k - 1}"] * 2 * (k > 0)) for k in range(3000)}
    assert highlighted(collect_contents(graph_of(["c2999"], **chain))) == set(chain)


def test_named_layouts_keep_their_grids_past_the_limit(monkeypatch):
    monkeypatch.setattr(contents_module, "MOST_GRIDS", 1)
    egraph = rs.EGraph()
    egraph.add(rs.Layout.row_major(3, bits=8))
    egraph.add(rs.Layout.row_major(4, bits=8), name="kept")
    shown = collect_contents(loads(egraph.to_json()), roots=[])
    assert [eclass.get("names") for eclass in shown["classes"] if "picture" in eclass] == [["kept"]]
    assert "Only 1 of 2 layouts" in shown["notes"][0]


@pytest.mark.parametrize("name", ["egg__integ_part1", "eggcc-bril__diamond.bril", "maxsat__s2v140c2600-1"])
def test_other_tools_files_show_the_term_that_extract_gives(name):
    graph = read(shared_path("extraction-gym", f"{name}.json"))
    assert set(extract(graph).choices.values()) <= highlighted(collect_contents(graph))


def test_the_command_reads_standard_input_and_fails_cleanly(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = graph_of(x=("X", 1)).to_json()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    assert main(["view", "-"]) == 0
    data = re.search(r'type="application/json">(.*?)</script>', capsys.readouterr().out)[1]
    assert [node["op"] for node in json.loads(data)["nodes"]] == ["x"]

    files = {"whole.json": text, "cut.json": text[:-9], "page.html": "old"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    for arguments, cause in [
        ("cut.json -o page.html", "cut.json"),
        ("absent.json -o page.html", "absent.json"),
        ("whole.json -o page.html --root Y", '"Y"'),
        ("whole.json -o ./whole.json", "would replace"),
        ("whole.json -o no/page.html", "cannot write"),
    ]:
        assert main(["view", *arguments.split()]) == 2
        assert cause in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_padding_is_drawn_empty_in_a_notebook_and_on_the_page():
    array = np.pad(np.arange(6).reshape(2, 3).T, ((1, 0), (0, 2)), constant_values=-1)
    layout = rs.Layout.row_major((2, 3), bits=8).T.pad(((1, 0), (0, 2)))
    egraph = rs.EGraph()
    egraph.add(layout)
    egraph.saturate()
    shown = collect_contents(loads(egraph.to_json()))
    for picture in (layout._repr_svg_(), shown["classes"][shown["roots"][0]]["picture"]):
        assert cells(picture) == {at: str(array[at]) for at in np.ndindex(4, 4) if array[at] >= 0}
        assert (picture.count("stroke-dasharray"), "padding is empty" in picture) == (10, True)
    n = rs.size("n")
    assert len(cells(rs.Layout.row_major(n, bits=8).pad(((0, n),))._repr_svg_())) == 4


def test_unknown_tables_get_example_entries_that_they_allow():
    pages = rs.table("pages", 3, values=(10, 13), injective=True)
    layout = rs.Layout.from_offset((4, 2), lambda r, k: pages[r] * 2 + k, bits=8)
    assert list(cells(layout._repr_svg_()).values()) == [*map(str, range(20, 26)), "?", "?"]
    assert "for example with pages[0] = 10, pages[1] = 11, pages[2] = 12" in texts(layout._repr_svg_())
    column = [cells(draw_grid(layout, [pages[0] > 10]))[row, 0] for row in range(3)]
    assert column[0] != "20" and sorted(column) == ["20", "22", "24"]
    n, m = rs.size("n"), rs.size("m")
    wide = rs.table("wide", n * 2, values=m, injective=True)
    drawn = cells(rs.Layout.from_offset(n * 2, wide.__getitem__, bits=8)._repr_svg_())
    assert len(set(drawn.values())) == len(drawn) >= 2
    order = rs.table("order", [2, 0, 1])
    assert list(cells(rs.Layout.from_offset(3, order.__getitem__, bits=8)._repr_svg_()).values()) == [*"201"]
