"""Fixtures and options. Plain functions that tests share are in helpers/."""

import gc
import random
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--list-missing", type=Path, metavar="FILE", help="list the tests that lacked a package")


def pytest_collection_finish():
    """Walking the collected tests again and again took the garbage collector a tenth of the suite's time."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


def pytest_terminal_summary(terminalreporter, config):
    """What `pytest.importorskip` skipped, so that .ci/run can install the packages and run only that."""
    if path := config.getoption("--list-missing"):
        skipped = terminalreporter.stats.get("skipped", [])
        names = {report.nodeid for report in skipped if "could not import" in report.longrepr[2]}
        path.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")


@pytest.fixture
def rng(request):
    """Random numbers that are the same in every run, and differ between tests."""
    return random.Random(request.node.name)
