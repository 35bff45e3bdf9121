"""Moving about the page: links, addresses, history and the keyboard."""

import json

from helpers.pages import heading, listed, network

from restride.cli import main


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
    tab.go_back()
    tab.wait_for("document.querySelector('h2').firstChild.data === 'wt'")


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
    tab.go_back()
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
