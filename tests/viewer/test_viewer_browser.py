"""The page of `restride view` as a person uses it, and our dumps in egglog's own visualizer."""

import importlib.util
import json
import re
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
    assert tab.texts("#members .extracted a") == ["(3, 2)", "16"]
    shape = tab.run("document.querySelector('#members .extracted a').hash.slice(1)")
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


# What went in, what came out, and why

HEADS = "((s*12+h)*64+d)//768%n*768 + ((s*12+h)*64+d)%768"


def small_dump(**header):
    nodes = {"x": {"op": "x", "eclass": "X", "cost": 2}, "f": {"op": "F", "eclass": "F", "children": ["x"]}}
    return {"nodes": nodes, "root_eclasses": ["F"], "restride": {"version": 1, **header}}


@pytest.mark.parametrize("writer", ["command", "EGraph"])
def test_the_page_opens_on_the_input_the_result_and_their_costs(tab, view, tmp_path, writer):
    path = tmp_path / "heads.json"
    expr = rs.parse(HEADS, vars={"n": (1, None), "s": "n", "h": 12, "d": 64})
    if writer == "command":
        ranges = ["--var=n=1:", "--var=s=n", "--var=h=12", "--var=d=64"]
        assert main(["simplify", HEADS, *ranges, "--dump", str(path)]) == 0
    else:
        egraph = rs.EGraph()
        egraph.add(expr)
        egraph.saturate()
        path.write_text(egraph.to_json())
    view(path)
    assert tab.texts(".end code") == [str(expr), str(rs.simplify(expr))]
    assert tab.texts(".end .cost") == ["cost 37", "cost 5"]
    assert tab.is_in_view(".end.result")
    (steps,) = json.loads(path.read_text())["restride"]["steps"]
    assert tab.is_in_view(".steps li")
    assert tab.texts(".rule, .before, .after") == [
        s[key] for s in steps for key in ("rule", "before", "after")
    ]
    assert tab.texts("#members .extracted .costs p") == ["cost 5", "operator alone 1"]


def test_steps_come_in_order_with_their_branches(tab, view):
    steps = [
        {"before": "a % 8", "after": "a", "rule": "first", "under": ["a < 8", "a >= 0"]},
        {"before": "b", "after": "c", "rule": "regrouping", "under": []},
    ]
    roots = [{"eclass": "X", "input": "x", "result": "x"}, {"eclass": "F", "input": "p", "result": "q"}]
    view(small_dump(roots=roots, steps=[[], steps], steps_left_out=[0, 3]))
    assert tab.texts("#stories p") == ["The file leaves out the last 3 steps, for length."]
    assert tab.texts(".steps li") == ["first only where a < 8 and a >= 0a % 8→ a", "regroupingb→ c"]
    tab.click("#members a")
    assert tab.texts("#stories p") == ["The input is unchanged."]


def test_a_strided_layout_says_what_its_cost_counts(tab, view):
    view(small_dump(roots=[{"eclass": "F", "result": str(rs.Layout.strided((4, 6), (12, 2), bits=8))}]))
    assert "pays only for its strides" in tab.texts("#stories p")[0]


def test_damaged_records_leave_the_rest_of_the_page(tab, view):
    root = {"eclass": "F", "input": "p", "result": 7, "input_cost": "dear", "cost": 10**400}
    step = {"before": "a", "after": "b", "rule": "r"}
    view(small_dump(roots=[3, {"eclass": []}, root], steps=[0, [], [{**step, "under": [1]}, None, step]]))
    assert (tab.texts(".end code"), tab.texts(".end .cost")) == (["p"], [""])
    assert tab.texts(".steps li") == [*["This step is damaged in the file."] * 2, "ra→ b"]
    view(small_dump(roots=[root], steps=[[step], [step]]))
    assert tab.texts("#stories p") == ["The file records no steps."]
    view(small_dump(roots={"F": root}, steps="none"))
    assert (tab.texts(".story"), tab.texts("#members code")) == ([], ["F(x)"])


@pytest.mark.parametrize("name", ["values", "program"])
def test_released_dumps_open(tab, view, name):
    view(shared_path("released", f"{name}.egraph.json"))
    assert tab.texts("#members .extracted .cost")


def test_a_member_costs_what_its_formula_does(tab, view):
    document = small_dump()
    document["nodes"] |= {
        "y": {"op": "y", "eclass": "Y", "cost": 0.25},
        "g": {"op": "G", "eclass": "X", "cost": 0.5, "children": ["y", "y"]},
        "loop": {"op": "Loop", "eclass": "F", "cost": 3, "children": ["f"]},
        "never": {"op": "never", "eclass": "F", "cost": None},
    }
    view(document)
    assert tab.texts("#members code") == ["F(G(y, y))", "Loop(F(G(y, y)))", "never"]
    assert tab.texts("#members .cost") == ["cost 2", "cost 5", "no finite cost"]
    assert tab.texts("#members .own")[:2] == ["operator alone 1", "operator alone 3"]
    tab.type("#search", "loop")
    assert tab.texts("#classes code") == ["Loop(F(G(y, y)))"]


# Large graphs


def network(layers=600):
    """A chain whose operators repeat their operands' ids, as egg writes them. Every tenth is a Conv2d."""
    nodes = {"n0": {"op": "Num(1)", "eclass": "0"}}
    for k in range(1, layers + 1):
        op = f"{'Ewadd' if k % 10 else 'Conv2d'}([0; {k - 1}; {k - 1}])"
        nodes[f"n{k}"] = {"op": op, "eclass": str(k), "children": ["n0", *[f"n{k - 1}"] * 2]}
    data = {str(k): {"type": "Even" if k % 2 == 0 else "Odd"} for k in range(layers + 1)}
    return {"nodes": nodes, "class_data": data, "root_eclasses": [str(layers)]}


def test_formulas_are_shallow_and_links_name_operators(tab, view):
    view(network())
    assert tab.texts("#members code") == ["Conv2d(Num(1), Ewadd #599, Ewadd #599)"]
    assert tab.texts("#members .links a") == ["Num(1)", "Ewadd #599", "Ewadd #599"]
    tab.click("#members code a")
    assert heading(tab) == "599"
    tab.type("#search", "conv2d")
    assert listed(tab) == [str(k) for k in range(600, 0, -10)]
    tab.click("#mentions")
    assert listed(tab)[60:] == [str(k) for k in range(591, 1, -10)]


def test_resnet_can_be_read_and_searched(tab, view):
    path = shared_path("extraction-gym", "tensat__resnet50.json")
    view(path)
    assert tab.run("nodes.map(formulaOf).filter((text) => text.includes('...') || text.length > 160)") == []
    tab.type("#search", "Conv2d")
    nodes = json.loads(path.read_text("utf-8"))["nodes"].values()
    assert set(listed(tab)) == {node["eclass"] for node in nodes if node["op"].startswith("Conv2d")}


def test_a_search_says_which_filter_hides_its_matches(tab, view, dump):
    view(network(30))
    tab.choose("#sort", "Odd")
    tab.type("#search", "Conv2d")
    assert tab.texts("#count") == ["0 classes, and 3 hidden by the choice of sort"]
    tab.click("#reveal")
    assert listed(tab) == ["30", "20", "10"]
    view(dump)
    tab.type("#search", "lower-bound-of")
    (count,) = re.fullmatch(r"0 classes, and (\d+) hidden as scaffolding", tab.texts("#count")[0]).groups()
    tab.click("#reveal")
    assert len(listed(tab)) == int(count)
    tab.click("#only-term")
    tab.type("#search", '"j"')
    assert "hidden as outside the roots' terms" in tab.texts("#count")[0]


# Moving about


def test_addresses_open_their_class_or_say_that_there_is_none(tab, view):
    ids = ["first", "$a", "@b:c", "50%", "a+b&c=d", "größe 1", 'say "x"']
    nodes = {name: {"op": "x", "eclass": name} for name in ids}
    view({"nodes": nodes, "class_data": {"first": {"let": "$top"}}}, fragment="#nosuch")
    assert "no class with the id or name “nosuch”" in tab.texts("#missing")[0]
    assert not tab.is_in_view("h2")
    assert tab.run("document.title") == "No such class · <i>.json"
    named = [("$top", "$top"), ("%40b%3Ac", "@b:c"), ("top", "$top")]
    for address, name in [*zip(ids[1:], ids[1:], strict=True), *named]:
        tab.run(f"location.hash = {json.dumps(address)}")
        tab.wait_for(f"document.title === {json.dumps(name + ' · <i>.json')}")
        assert (heading(tab), tab.texts("#missing")) == (name, [""])


def test_the_list_scrolls_to_the_open_class(tab, view):
    view(network(), fragment="#100")
    assert tab.is_in_view("#classes [aria-current]")
    tab.run("location.hash = '450'")
    tab.wait_for("document.title.startsWith('450')")
    assert tab.texts("#classes [aria-current] span") == ["450"]
    assert tab.is_in_view("#classes [aria-current]")
    tab.click("#classes button")
    assert listed(tab)[0] == "600"


def test_reload_and_back_bring_back_the_search_the_filters_and_the_place(tab, view):
    def state():
        controls = "[...document.querySelectorAll('input, select')].map((e) => [e.value, e.checked])"
        places = "['classes', 'main'].map((id) => document.getElementById(id).scrollTop)"
        return heading(tab), listed(tab), tab.texts("#users h3"), tab.run(controls), tab.run(places)

    view(network(), fragment="#0")
    tab.type("#search", "Ewadd")
    tab.choose("#sort", "Odd")
    tab.choose("#depth", "3")
    tab.click("#only-term")
    tab.click("#classes button")
    tab.click("#users button")
    tab.hover("#users .row:nth-of-type(300) .links a")
    before = state()
    assert len(before[1]) == 300
    assert min(before[-1]) > 1000
    tab.wait_for(f"history.state.scrolls[1][1] === {before[-1][1]}")
    tab.reload()
    assert state() == before

    tab.click("#users .row:nth-of-type(300) .links a")
    tab.type("#search", "Conv2d")
    tab.choose("#sort", "Even")
    after = state()
    for move, wanted in [("back", before), ("forward", after)]:
        tab.run(f"history.{move}()")
        tab.wait_for(f"document.title.startsWith('{wanted[0]} ')")
        assert state() == wanted


def test_a_page_that_was_written_anew_can_be_reloaded(tab, view, tmp_path):
    view(network(), fragment="#20")
    (tmp_path / "<i>.json").write_text(json.dumps(network(30)))
    assert main(["view", str(tmp_path / "<i>.json"), "-o", str(tmp_path / "page.html")]) == 0
    tab.reload()
    assert (heading(tab), len(listed(tab))) == ("20", 31)


def test_back_from_another_page_applies_the_controls(tab, view):
    view(network(30))
    tab.type("#search", "Conv2d")
    tab.call("Page.navigate", url="about:blank")
    tab.wait_for("location.protocol === 'about:'")
    tab.run("history.back()")
    tab.wait_for("location.protocol === 'file:' && document.readyState === 'complete'")
    assert listed(tab) == ["30", "20", "10"]


def test_a_narrow_window_shows_the_class_that_was_clicked(tab, view):
    tab.resize(800, 400)
    try:
        view(network(30), fragment="#20")
        tab.click('#graph a[href="#18"]')
        assert heading(tab) == "18"
        assert tab.is_in_view("h2")
        assert tab.is_in_view("#graph .current")
    finally:
        tab.resize(1280, 800)


def test_hover_does_not_look_like_selection(tab, view):
    view(network(30), fragment="#20")
    for other, chosen, name in [
        ('#classes a[href="#19"]', "#classes [aria-current]", "backgroundColor"),
        ('#graph a[href="#19"] .box', "#graph .current .box", "fill"),
    ]:
        tab.hover(other)
        assert tab.style(other, name) != tab.style(chosen, name)


def test_the_keyboard_reaches_an_operand_in_a_few_keys(tab, view):
    view(network())
    for _ in range(7):
        tab.press("Tab")
    assert tab.run("document.activeElement.matches('#members a')")
    for key in ("Enter", "Tab", "Enter"):
        tab.press(key)
    assert heading(tab) == "598"
    for key in ("/", *["ArrowDown"] * 4, "ArrowUp", "Enter"):
        tab.press(key)
    assert heading(tab) == "599"


def test_grids_name_their_axes_and_follow_the_theme(tab, view, dump):
    view(dump, fragment="#wt")
    assert tab.texts("#addresses .axis") == ["axis 0 (c1) ↓", "axis 1 (c0) →"]
    looks = set()
    for scheme in ("dark", "light"):
        tab.set_scheme(scheme)
        looks.add(tab.style("#addresses rect", "fill"))
        assert tab.style("#addresses rect", "fill") == tab.style("body", "backgroundColor")
        assert tab.style("#addresses .cells text", "fill") == tab.style("body", "color")
    assert len(looks) == 2


def test_dashed_edges_have_a_legend(tab, view):
    view(network(30))
    assert tab.style("#legend .faint", "borderTopStyle") == "dashed"
    assert "dashed: an operand in another column" in tab.texts("#legend")[0]
