"""Where the source is, and the outside files that a checkout may have beside it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
FOLDERS = {"egraph": "restride", "rules": "restride/rules", "extract": "restride/extract"}


def installed_files():
    """Each file of the three source folders, by its path in an installation."""
    return {
        f"{target}/{path.relative_to(ROOT / folder).as_posix()}": path
        for folder, target in FOLDERS.items()
        for path in sorted((ROOT / folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def source_files():
    """Each Python file of the package, by its module's name."""
    return {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path
        for name, path in installed_files().items()
        if path.suffix == ".py"
    }


def shared_path(*parts):
    """A file in the folder beside the checkout. The test is skipped where that is absent."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"needs ../shared/{'/'.join(parts)}, which is not part of the repository")
    return path
