"""One browser for all the tests of the page, as starting it is slow."""

import json
from pathlib import Path

import pytest
from helpers.browser import chromium

import restride as rs
from restride.cli import main


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
def egraph():
    egraph = rs.EGraph()
    egraph.add(rs.parse("(i*8 + j) // 8", vars={"i": 4, "j": 8}), name="row")
    egraph.add(rs.Layout.row_major((2, 3), dtype="f16").T, name="wt")
    egraph.saturate()
    return egraph


@pytest.fixture
def dump(egraph):
    return json.loads(egraph.to_json())
