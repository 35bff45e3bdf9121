"""What the page shows of any file and how it looks, and our dumps in egglog's own visualizer."""

import importlib.util
import json
from pathlib import Path

from helpers.files import shared_path
from helpers.pages import heading, listed, network

HOSTILE = [
    "</script><script>window.hacked = 1</script>",
    "<!--<script>",
    '"><img src=x onerror="window.hacked = 1">',
    "</title></svg><b>$data &amp; %zz #",
    "__proto__",
    "\u2028 gr\xf6\xdfe \U0001f600",
]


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
    header = {
        "version": 1,
        "roots": [dict.fromkeys(["name", "eclass", "input", "result"], name) for name in names],
        "steps": [[{"before": name, "after": name, "rule": name, "under": [name]}] for name in names],
    }
    view({"nodes": nodes, "class_data": data, "root_eclasses": [*names, "<b>absent"], "restride": header})
    assert tab.texts("#stories code, #stories .rule") == [HOSTILE[0]] * 6
    assert tab.run("document.title") == f"{HOSTILE[0]} · <i>.json"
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


def test_hover_does_not_look_like_selection(tab, view):
    view(network(30), fragment="#20")
    for other, chosen, name in [
        ('#classes a[href="#19"]', "#classes [aria-current]", "backgroundColor"),
        ('#graph a[href="#19"] .box', "#graph .current .box", "fill"),
    ]:
        tab.hover(other)
        assert tab.style(other, name) != tab.style(chosen, name)


def test_grids_name_their_axes_and_follow_the_theme(tab, view, dump):
    view(dump, fragment="#wt")
    assert tab.texts("#addresses .axis") == ["axis 0 (c1) ↓", "axis 1 (c0) →"]
    looks = set()
    for scheme in ("dark", "light"):
        tab.set_scheme(scheme)
        looks.add(tab.style("#addresses rect", "fill"))
        assert tab.style("#addresses rect", "fill") == tab.style("body", "backgroundColor")
        assert tab.style("#addresses .cells text", "fill") == tab.style("body", "color")
        assert tab.style("#addresses .cells path", "strokeOpacity") == {"dark": "0.35", "light": "1"}[scheme]
    assert len(looks) == 2


def test_dashed_edges_have_a_legend(tab, view):
    view(network(30))
    assert tab.style("#legend .faint", "borderTopStyle") == "dashed"
    assert "dashed: an operand in another column" in tab.texts("#legend")[0]
