"""Simplify tensor layouts and index arithmetic with an e-graph.

Describe  var, size, table and parse make expressions; Layout and IndexMap take views; trace reads a function
Simplify  simplify; LoopNest splits loops; emit writes C, Python, NumPy or Triton; Program plans kernels
Verify    equivalent, fits and overlaps; restride.testing has the assertions, such as assert_equivalent
Inspect   EGraph and load for dumps; explain for the steps; draw for a picture

Swizzles, CuTe's layouts and bank conflicts are in restride.hardware.

>>> import restride as rs
>>> rs.simplify("(i * 8 + j) / 8", vars={"i": 4, "j": 8}, dialect="c")
i
"""

import sys
from typing import TYPE_CHECKING

from . import moved
from .api.reading import parse
from .api.simplifying import bounds, simplify, simplify_many
from .errors import (
    ArgumentError,
    ArgumentTypeError,
    ContradictionError,
    ForkError,
    InternalError,
    LimitError,
    OutOfRangeError,
    ParseError,
    RestrideError,
    TraceError,
    Undecided,
    UndefinedError,
)
from .expr.cost import CostModel
from .expr.functions import (
    cdiv,
    eq,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    ne,
    size,
    tdiv,
    trem,
    var,
    where,
)
from .expr.lookups import table
from .expr.nodes import Expr
from .prover.verdict import Verdict

if TYPE_CHECKING:
    from . import experimental, hardware, testing
    from .api.drawing import draw
    from .api.emitting import emit
    from .api.explaining import explain
    from .api.questions import equivalent, fits, overlaps
    from .dump.graph import EGraph
    from .dump.loading import load
    from .dump.rule import rule
    from .interop.sympy.converting import from_sympy, to_sympy
    from .interop.tracing.running import trace
    from .layout.index_map import IndexMap
    from .layout.joining import concat
    from .layout.layout import Layout
    from .loops.nest import LoopNest
    from .program.plans.plan import Plan
    from .program.program import Program
    from .program.tensor import Tensor

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "ContradictionError",
    "CostModel",
    "EGraph",
    "Expr",
    "ForkError",
    "IndexMap",
    "InternalError",
    "Layout",
    "LimitError",
    "LoopNest",
    "OutOfRangeError",
    "ParseError",
    "Plan",
    "Program",
    "RestrideError",
    "Tensor",
    "TraceError",
    "Undecided",
    "UndefinedError",
    "Verdict",
    "bounds",
    "cdiv",
    "concat",
    "draw",
    "emit",
    "eq",
    "equivalent",
    "experimental",
    "explain",
    "fits",
    "from_sympy",
    "hardware",
    "load",
    "logical_and",
    "logical_not",
    "logical_or",
    "maximum",
    "minimum",
    "ne",
    "overlaps",
    "parse",
    "rule",
    "simplify",
    "simplify_many",
    "size",
    "table",
    "tdiv",
    "testing",
    "to_sympy",
    "trace",
    "trem",
    "var",
    "where",
]

sys.meta_path.append(moved.Importer())

if not TYPE_CHECKING:  # A type checker would take this to allow any name.
    _LATE = {
        "EGraph": ".dump.graph",
        "IndexMap": ".layout.index_map",
        "Layout": ".layout.layout",
        "LoopNest": ".loops.nest",
        "Plan": ".program.plans.plan",
        "Program": ".program.program",
        "Tensor": ".program.tensor",
        "concat": ".layout.joining",
        "draw": ".api.drawing",
        "emit": ".api.emitting",
        "equivalent": ".api.questions",
        "experimental": None,
        "explain": ".api.explaining",
        "fits": ".api.questions",
        "from_sympy": ".interop.sympy.converting",
        "hardware": None,
        "load": ".dump.loading",
        "overlaps": ".api.questions",
        "rule": ".dump.rule",
        "testing": None,
        "to_sympy": ".interop.sympy.converting",
        "trace": ".interop.tracing.running",
    }
    """Names that a simplification does not need, and their modules. None marks a module of that name."""
    _ELSEWHERE = {
        **dict.fromkeys(["assert_equivalent", "assert_not_equivalent"], "testing"),
        **dict.fromkeys(["bank_conflicts", "find_swizzle", "swizzle"], "hardware"),
        **dict.fromkeys(["from_bases", "from_cute", "to_bases", "to_cute"], "hardware"),
    }

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            place = f": write {__name__}.{_ELSEWHERE[name]}.{name}" if name in _ELSEWHERE else ""
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{place}")
        from importlib import import_module

        module = import_module(_LATE[name] or f".{name}", __name__)
        found = globals()[name] = getattr(module, name) if _LATE[name] else module
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
