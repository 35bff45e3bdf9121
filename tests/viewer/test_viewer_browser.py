"""The page of `restride view` as a person uses it, and our dumps in egglog's own visualizer."""

import importlib.util
import json
from pathlib import Path

import pytest
from helpers.browser import chromium
from helpers.files import shared_path

import restride as rs
from restride.cli import main

HOSTILE = [
    "</script><script>window.hacked = 1</script>",
    "<!--<script>",
    '"><img src=x onerror="window.hacked = 1">',
    "</title></svg><b>$data &amp; %zz #",
    "__proto__",
    "\u2028 gr\xf6\xdfe \U0001f600",
]


@pytest.fixture(scope="module")
def shared_tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def tab(shared_tab):
    yield shared_tab
    assert shared_tab.errors == []
    assert [url for url in shared_tab.requests if not url.startswith(("file:", "blob:", "data:"))] == []


@pytest.fixture
def view(tab, tmp_path):
    """Opens the page of a file or of a document."""

    def view(source, *options, fragment=""):
        if not isinstance(source, Path):
            (tmp_path / "<i>.json").write_text(json.dumps(source))
            source = tmp_path / "<i>.json"
        assert main(["view", str(source), "-o", str(tmp_path / "page.html"), *options]) == 0
        tab.open(tmp_path / "page.html", fragment)
        assert len(tab.requests) == 1

    return view


@pytest.fixture(scope="module")
def egraph():
    egraph = rs.EGraph()
    egraph.add(rs.parse("(i*8 + j) // 8", vars={"i": 4, "j": 8}), name="row")
    egraph.add(rs.Layout.row_major((2, 3), dtype="f16").T, name="wt")
    egraph.saturate()
    return egraph


@pytest.fixture
def dump(egraph):
    return json.loads(egraph.to_json())


def heading(tab):
    return tab.run("document.querySelector('h2').firstChild.data")


def listed(tab):
    return tab.run("[...document.querySelectorAll('#classes a > span')].map(e => e.firstChild.data)")


def test_search_and_the_filters(tab, view, dump):
    view(dump)
    assert listed(tab)[:2] == ["row", "wt"]
    assert len(listed(tab)) == len(dump["class_data"])
    tab.type("#search", "LEFTMAJOR")
    assert listed(tab) == ["wt"]
    tab.press("Enter")
    assert heading(tab) == "wt"
    tab.type("#search", "i*8")
    assert (tab.texts("#classes code")[0], "row" in listed(tab)) == ("i*8", True)
    tab.type("#search", "no such thing")
    assert (listed(tab), tab.texts("#count")) == ([], ["0 classes"])
    tab.type("#search", " ")
    tab.choose("#sort", "BitWidth")
    assert listed(tab) == [key for key, data in dump["class_data"].items() if data["type"] == "BitWidth"]
    tab.choose("#sort", "Layout")
    assert listed(tab) == ["wt"]
    tab.choose("#sort", "IntExpr")
    tab.click("#only-term")
    assert sorted(tab.texts("#classes code")) == ["2", "3", "i"]


def test_clicks_lead_to_operands_to_users_and_back(tab, view, dump):
    view(dump, fragment="#wt")
    (shape,) = tab.texts("#members .extracted a:first-child")
    assert dump["class_data"][shape]["type"] == "Shape"
    tab.click("#members .extracted a")
    assert heading(tab) == shape
    tab.click("#users .extracted a")
    assert heading(tab) == "wt"
    tab.click(f'#graph a[href="#{shape}"]')
    assert heading(tab) == shape
    assert {"wt", shape} <= {*tab.run("[...document.querySelectorAll('.label')].map(e => e.firstChild.data)")}
    tab.run("history.back()")
    tab.wait_for("document.querySelector('h2').firstChild.data === 'wt'")


def test_the_extracted_term_the_bounds_and_the_grid(tab, view, dump):
    view(dump)
    assert tab.texts("#members .extracted code") == ["i"]
    assert len(tab.texts("#members .row")) > 1
    assert "bounds: 0 to 3, inclusive" in tab.texts("#heading p")
    # IntVar and its name, and the edge between them.
    assert (len(tab.texts("#graph rect.extracted")), len(tab.texts("#graph path.extracted"))) == (2, 1)
    assert tab.texts("#addresses svg") == []
    tab.click("#classes a:nth-child(2)")
    assert tab.texts("#addresses .cells text") == ["0", "3", "1", "4", "2", "5"]


def test_table_rows_appear_on_request(tab, view, dump):
    view(dump)
    assert tab.texts("#users .scaffolding") == []
    tab.click("#scaffolding")
    assert tab.texts("#users .scaffolding code") == ["lower-bound-of(i)", "upper-bound-of(i)"]


def test_hostile_names_stay_text(tab, view):
    names = [*HOSTILE, "\ud800"]
    nodes = {name: {"op": name, "eclass": name, "children": names[:k]} for k, name in enumerate(names)}
    data = {name: {"type": name, "let": name, name: name} for name in names}
    view({"nodes": nodes, "class_data": data, "root_eclasses": [*names, "<b>absent"]})
    assert tab.run("document.title") == "<i>.json"
    assert listed(tab)[:-1] == HOSTILE
    for place, name in enumerate(names, 1):
        tab.click(f"#classes a:nth-child({place})")
        assert tab.run(f"document.querySelector('h2').firstChild.data === {json.dumps(name)}")
        assert tab.run("[window.hacked, document.querySelector('img, b, i'), document.scripts.length]") == [
            None,
            None,
            2,
        ]


def test_an_empty_graph_says_so(tab, view):
    view({"nodes": {}})
    assert tab.texts("#notes p") == ["This e-graph has no nodes."]


def test_a_long_list_comes_a_page_at_a_time(tab, view):
    nodes = {f"n{k}": {"op": "f", "eclass": f"c{k}", "children": ["n0"]} for k in range(250)}
    view({"nodes": nodes})
    assert "No term is extracted from this class." in tab.texts("#heading p")
    assert tab.texts("#graph .rest") == ["and 239 more classes"]
    assert len(listed(tab)) == 200
    tab.click("#classes button")
    assert listed(tab) == [f"c{k}" for k in range(250)]


def test_the_reference_dump(tab, view):
    view(shared_path("reference", "linear_layer.egraph.json"))
    assert tab.texts("#summary") == ["4,086 nodes in 2,270 classes, 0 roots"]
    assert [sort for sort in tab.texts("#sort option") if "@" in sort or "State" in sort] == []
    tab.type("#search", "demand")
    assert listed(tab) == []
    tab.click("#scaffolding")
    assert listed(tab)
    tab.type("#search", "nat0_layout")
    tab.press("Enter")
    assert tab.texts("#addresses .cells text")[15:18] == ["767", "768", "769"]


def test_another_tools_file(tab, view):
    path = shared_path("extraction-gym", "egg__math_simplify_factor.json")
    view(path)
    document = json.loads(path.read_text("utf-8"))
    assert heading(tab) == document["root_eclasses"][0]
    members = [node for node in document["nodes"].values() if node["eclass"] == heading(tab)]
    assert tab.texts("#members h3") == [f"Members ({len(members)})"]
    assert len(tab.texts("#members .extracted")) == 1


def test_the_page_works_in_a_notebooks_frame(tab, egraph, tmp_path):
    # Without its sandbox, so that the test can look inside.
    (tmp_path / "cell.html").write_text(egraph._repr_html_().replace('sandbox="allow-scripts"', ""), "utf-8")
    tab.open(tmp_path / "cell.html")
    tab.click("summary")
    tab.run("frames[0].document.querySelectorAll('#classes a')[1].click()")
    assert tab.run("frames[0].document.querySelector('h2').firstChild.data") == "wt"


def test_egglogs_visualizer_draws_our_dump(tab, dump, tmp_path):
    folder = Path(importlib.util.find_spec("egglog").origin).parent
    (tmp_path / "egglog.html").write_text(f"""
        <link rel="stylesheet" href="{(folder / "visualizer.css").as_uri()}">
        <div id="mount" style="height: 700px"></div>
        <script type="module">
            import {{ mount }} from "{(folder / "visualizer.js").as_uri()}";
            mount(document.getElementById("mount")).render([{json.dumps(json.dumps(dump))}]);
        </script>""")
    tab.open(tmp_path / "egglog.html")
    tab.wait_for("document.querySelector('.react-flow__node-node')")
    assert sorted(tab.texts(".react-flow__node-node")) == sorted(
        node["op"] for node in dump["nodes"].values()
    )
