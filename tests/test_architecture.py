"""A folder imports only from the rows above its own, inside functions too."""

import ast
import importlib.util
import re
import subprocess
import sys
from collections import Counter

import pytest
from helpers.files import ROOT, source_files

import restride as rs

ROWS = [
    {"rules", "extract"},
    {"errors"},
    {"expr"},
    {"backend"},
    {"prover"},
    {"simplifier"},
    {"layout"},
    {"loops"},
    {"dump"},
    {"program"},
    {"codegen", "interop", "viewer"},
    {"api"},
]
"""The command line, the Inductor hook and the top level come last."""

UPWARD = {
    # `EGraph.add` takes a program, an array or a SymPy term.
    "dump.graph._as_value": "interop.arrays interop.sympy.asking program.program",
    # An added program is saturated by the planner's rules, and is extracted as its plan.
    "dump.graph._run_rules": "program.planner.saturating",
    "dump.graph.extract": "program.planner.planning",
    "dump.graph._describe": "program.planner.planning",
    # A notebook asks the object itself for its picture.
    "dump.graph._repr_svg_": "viewer.notebook",
    "dump.graph._repr_html_": "viewer.notebook",
    "layout.layout._repr_svg_": "viewer.grid",
    # These methods of a layout take an array.
    "layout.layout.of": "interop.arrays.reading",
    "layout.layout.apply": "interop.arrays interop.arrays.applying",
    "layout.questions.overlaps": "api.questions",
    # Other tools' maps are read beside the code that writes them.
    "layout.index_map.parse": "interop.affine.reading",
    # Any operator or method takes a SymPy term as an operand, and any `assume=` takes one as a fact.
    "expr.nodes.as_expr": "interop.sympy.operands",
    "simplifier.arguments.check_facts": "interop.sympy.asking",
}
"""Methods that must reach a later row, each with the module that it imports when it is called."""


def folder(module):
    return [*module.split("."), ""][1]


def row(module):
    return next((k for k, folders in enumerate(ROWS) if folder(module) in folders), len(ROWS))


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


def upward_imports(module, source, **options):
    """(the importing function, the imported name) for each import that leaves the order of the rows."""
    for target, function in imports(module, source, **options):
        top = target.partition(".")[0]
        is_own = folder(target) == folder(module) or row(module) == len(ROWS) or function == "TYPE_CHECKING"
        if (top == "egglog" and folder(module) != "backend") or (
            top == "restride" and not is_own and row(target) >= row(module)
        ):
            yield f"{module}.{function or ''}".removeprefix("restride."), target.removeprefix("restride.")


def test_only_the_named_imports_go_up():
    found = {
        (function, target.rpartition(".")[0])
        for module, path in source_files().items()
        for function, target in upward_imports(
            module, path.read_text("utf-8"), is_package=path.name == "__init__.py"
        )
    }
    assert found == {(function, target) for function, targets in UPWARD.items() for target in targets.split()}
    assert not [function for function in UPWARD if function.endswith(".")], (
        "an import at module level goes up"
    )


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("restride.expr.nodes", "from ..layout import shapes"),
        ("restride.layout.layout", "def f():\n from ..viewer import grid"),
        ("restride.viewer.grid", "from ..codegen import text"),
        ("restride.backend.runtime", "from .. import simplify"),
        ("restride.extract.greedy", "from ..errors import RestrideError"),
        ("restride.simplifier.deciding", "import egglog.bindings"),
    ],
)
def test_a_wrong_import_is_noticed(module, source):
    assert list(upward_imports(module, source))


def test_no_test_file_is_imported():
    """The text is searched, so that the code given to a subprocess counts too."""
    files = sorted((ROOT / "tests").rglob("*.py"))
    names = "|".join(path.stem for path in files if path.stem.startswith("test_"))
    importing = re.compile(rf"\b(?:from|import|import_module)\b[ \w.,(\"']*\b(?:{names})\b")
    assert importing.search(f"code = 'from {__name__} import ROWS'")
    assert [path.name for path in files if importing.search(path.read_text("utf-8"))] == []


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for path in source_files().values()
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_no_folder_hides_a_public_function():
    folders = {folder(module) for module in source_files()}
    assert [name for name in rs.__all__ if name in folders and callable(getattr(rs, name))] == []


def test_a_first_simplification_loads_no_heavy_package():
    code = """
import sys, restride as rs
rs.simplify("(i*n + j) // n", vars={"n": [1, None], "i": 4, "j": "n"})
print(*sorted({"numpy", "z3", "sympy", "networkx", "tqdm", "egglog"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
