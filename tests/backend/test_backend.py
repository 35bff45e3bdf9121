"""Sharing a process with the user's own egglog, and a machine with whatever cleans its temporary files."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.simplifying import run_python

import restride as rs
from restride.backend.row_file import RowFile
from restride.simplifier import findings

ASK = "import restride as rs; assert rs.simplify('(i*8 + j) // 8', vars={'i': 4, 'j': 8}).name == 'i'"


@pytest.mark.parametrize(
    "steps", [(ASK, "import egglog"), (ASK, "import egglog.bindings"), ("import egglog", ASK)], ids=range(3)
)
def test_the_users_own_egglog_is_whole_in_either_order(steps):
    check = """
from restride.backend import runtime
assert egglog.bindings is runtime.bindings()
graph = egglog.EGraph()
print(graph.extract(egglog.i64(1) + 2).value)
"""
    assert run_python("\n".join([*steps, check, ASK])) == "3\n"


def ask():
    findings.forget()  # Or the working file would not be needed.
    assert str(rs.simplify("(i*8 + j) // 8", vars={"i": 4, "j": 8})) == "i"


def on_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(function).result()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where a new thread's working file goes, on a system with no files in memory."""
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    (tmp_path / "temporary").mkdir()
    return tmp_path / "temporary"


DAMAGE = {
    "removed": lambda path: path.unlink(),
    "replaced": lambda path: (path.unlink(), path.write_text("")),
    "folder removed": lambda path: shutil.rmtree(path.parent),
}


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be removed")
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_working_file_is_made_again(folder, damage):
    def work():
        ask()
        (path,) = folder.iterdir()
        DAMAGE[damage](path)
        ask()

    on_a_new_thread(work)


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be removed")
def test_a_working_file_may_go_between_writing_and_reading(folder, monkeypatch):
    write = RowFile.write

    def write_and_lose(file, data):
        write(file, data)
        os.unlink(file.path)
        monkeypatch.setattr(RowFile, "write", write)

    monkeypatch.setattr(RowFile, "write", write_and_lose)
    on_a_new_thread(ask)
    assert RowFile.write is write


def test_no_place_for_a_working_file_is_explained(folder):
    folder.rmdir()
    folder.write_text("")
    with pytest.raises(rs.RestrideError, match="TMPDIR"):
        RowFile()
