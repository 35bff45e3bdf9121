"""The wheel, built offline. `.ci/run` also installs it, and a git URL, into fresh environments."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers.files import FOLDERS, ROOT, installed_files


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    pytest.importorskip("build")
    pytest.importorskip("setuptools", minversion="70.1")
    copy = tmp_path_factory.mktemp("source")  # A build folder left in the checkout could supply stale files.
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    command = [sys.executable, "-m", "build", "--no-isolation", "--wheel"]
    built = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stdout + built.stderr
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_source_file_and_nothing_else(wheel):
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == set(installed_files())


def test_the_wheel_works_outside_the_checkout(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    code = "import restride as rs; print(rs.__file__, rs.simplify('(i*8 + j) // 8', vars={'i': 4, 'j': 8}))"
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    assert printed == f"{tmp_path / 'site' / 'restride' / '__init__.py'} i\n"
