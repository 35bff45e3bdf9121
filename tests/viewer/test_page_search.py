"""Finding a class on the page, in small and large graphs."""

import json
import re

from helpers.files import shared_path
from helpers.pages import heading, listed, network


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


def test_a_long_list_comes_a_page_at_a_time(tab, view):
    nodes = {f"n{k}": {"op": "f", "eclass": f"c{k}", "children": ["n0"]} for k in range(250)}
    view({"nodes": nodes})
    assert "No term is extracted from this class." in tab.texts("#heading p")
    assert tab.texts("#graph .rest") == ["and 239 more classes"]
    assert len(listed(tab)) == 200
    tab.click("#classes button")
    assert listed(tab) == [f"c{k}" for k in range(250)]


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
