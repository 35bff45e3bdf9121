"""Imports run one way: values <- engine <- questions <- edges, with rules/ and extract/ below them all."""

import ast
import importlib.util
import subprocess
import sys

import pytest
from support import source_files

MAY_IMPORT = {
    "rules": set(),
    "extract": set(),
    "errors": {"extract"},
    "values": {"errors"},
    "engine": {"errors", "values", "rules", "extract"},
    "questions": {"errors", "values", "rules", "extract", "engine"},
}
NOTEBOOK_HOOKS = ("_repr_svg_", "_repr_html_")


def layer(module):
    """The part of the package that holds a module. The top level counts as an edge."""
    part = [*module.split("."), ""][1]
    return part if part in MAY_IMPORT else "edges"


def imports(module, source, *, is_package=False):
    """(what is imported, the name of the function that does so or None) for each import."""
    tree = ast.parse(source)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    late = {id(node): function.name for function in functions for node in ast.walk(function)}
    for block in tree.body:  # What only a type checker imports makes no dependency.
        if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING":
            late |= dict.fromkeys(map(id, block.body), "TYPE_CHECKING")
    package = module if is_package else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, late.get(id(node))) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{base}.{alias.name}", late.get(id(node))) for alias in node.names)


def violations(module, source, **options):
    own = layer(module)
    for target, function in imports(module, source, **options):
        top = target.partition(".")[0]
        if top == "egglog" and own != "engine":
            yield target
        elif top == "restride" and own in MAY_IMPORT and layer(target) not in {own, *MAY_IMPORT[own]}:
            asks_a_question = function and (own, layer(target)) == ("values", "questions")
            draws_itself = function in NOTEBOOK_HOOKS and target.startswith("restride.viewer.")
            if not (asks_a_question or draws_itself):
                yield target


def test_imports_run_one_way():
    found = [
        f"{module} imports {target}"
        for module, path in source_files().items()
        for target in violations(module, path.read_text("utf-8"), is_package=path.name == "__init__.py")
    ]
    assert found == []


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("restride.layout.layout", "from ..questions import decide"),
        ("restride.layout.layout", "def f():\n from ..engine.arithmetic import question as arithmetic"),
        ("restride.layout.layout", "def f():\n from ..edges.viewer import grid"),
        ("restride.layout.layout", "def _repr_svg_():\n from ..edges.cli import main"),
        ("restride.backend.runtime", "from .. import simplify"),
        ("restride.extract.greedy", "from ..errors import RestrideError"),
        ("restride.simplifier.deciding", "import egglog.bindings"),
    ],
)
def test_a_wrong_import_is_noticed(module, source):
    assert list(violations(module, source))


def test_a_first_simplification_loads_no_heavy_package():
    code = """
import sys, restride as rs
rs.simplify("(i*n + j) // n", vars={"n": [1, None], "i": 4, "j": "n"})
print(*sorted({"numpy", "z3", "sympy", "networkx", "tqdm", "egglog"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
