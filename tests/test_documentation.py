"""Whatever the docstrings, the README, the manual and the examples show is run."""

import doctest
import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.files import ROOT, source_files
from helpers.sizes import thinned

from restride.cli import main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODULES = [name for name, path in source_files().items() if ">>>" in path.read_text("utf-8")]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def text_of(page):
    """A page's text. What follows `<!-- needs: torch -->` is left out where that package is absent."""
    text = page.read_text("utf-8")
    for mark in re.finditer(r"<!-- needs: (\w+) -->", text):
        if ">>>" not in text[: mark.start()]:
            pytest.importorskip(mark[1])
        elif importlib.util.find_spec(mark[1]) is None:
            return text[: mark.start()]
    return text


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def pages_with(text):
    return [pytest.param(page, id=path_of(page)) for page in PAGES if text in page.read_text("utf-8")]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", pages_with(">>>"))
def test_python_samples(page):
    text = re.sub(r"(?m)^ *```.*$", "", text_of(page))  # A fence is not a sample's output.
    samples = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(samples)
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", pages_with("\n$ restride"))
def test_command_samples(page, capsys):
    """`$ restride ...` must print what follows it, and `$ cat FILE` makes the file that it shows."""
    samples = re.findall(r"(?m)^\$ (restride|cat) (.*)\n((?:(?!\$ |```).*\n)*)", page.read_text("utf-8"))
    assert samples
    for program, arguments, shown in samples:
        if program == "cat":
            Path(arguments).write_text(shown, "utf-8")
        else:
            main(shlex.split(arguments))
            printed = "".join(capsys.readouterr())
            assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"{arguments}\n{printed}"


@pytest.mark.parametrize("script", thinned(sorted(ROOT.glob("examples/*.py"))), ids=lambda path: path.name)
def test_examples_run(script):
    if "import torch" in script.read_text("utf-8"):
        pytest.importorskip("torch")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout


def test_no_sample_escapes_these_tests():
    """Shell commands install packages or run the tests themselves. CI runs those of the README."""
    blocks = [
        found
        for page in PAGES
        for found in re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"))
    ]
    assert [code for kind, code in blocks if kind != "sh" and not re.match(r" *(>>>|\$) ", code)] == []


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def links_of(page):
    return re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"]+)', prose_of(page))


def leads_somewhere(page, link):
    """An anchor is a heading as GitHub spells it: in lower case, without punctuation, and with hyphens."""
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(target))
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_links_lead_somewhere(page):
    assert [link for link in links_of(page) if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("link", ["absent.md", "#absent", "docs/soundness.md#limits", "absent.md#limits"])
def test_a_broken_link_is_noticed(link):
    assert not leads_somewhere(PAGES[0], link)


def test_the_readme_lists_every_page():
    assert set(map(path_of, PAGES[1:])) <= set(links_of(PAGES[0]))


def test_the_files_that_pages_name_exist():
    """A page may leave out the first folders of a path."""
    folders = ["egraph", "rules", "extract", "tests", "benchmarks", "examples", "docs"]
    paths = [
        f"/{path_of(path)}/" for folder in folders for path in [ROOT / folder, *(ROOT / folder).rglob("*")]
    ]
    named = {
        name
        for page in PAGES
        for line in prose_of(page).splitlines()
        if "--shared" not in line  # That option's files lie outside the checkout.
        for name in re.findall(r"(?<=[` ])(\w[\w/]*(?:\.py|\.egg|\.txt|/))[` ]", line)
    }
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name.rstrip('/')}/") for path in paths)] == []


def test_the_pages_that_the_source_names_exist():
    files = [*source_files().values(), *ROOT.glob("rules/*.egg")]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named
    assert named <= set(map(path_of, PAGES))
