"""Simplify tensor layouts and index arithmetic with an e-graph."""

from typing import TYPE_CHECKING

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
    Undecided,
    UndefinedError,
)
from .questions.simplify import bounds, simplify, simplify_many
from .values.cost import CostModel
from .values.expr import Expr
from .values.functions import (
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
from .values.index_map import IndexMap
from .values.layout import Layout
from .values.parsing import parse
from .values.verdict import Verdict

if TYPE_CHECKING:
    from . import experimental, hardware, testing
    from .edges.emit import emit
    from .edges.interop.sympy_in import from_sympy
    from .edges.interop.sympy_out import to_sympy
    from .questions.equivalence import equivalent
    from .questions.explaining import explain
    from .questions.graph import EGraph
    from .questions.loading import load
    from .questions.planning.plan import Plan
    from .questions.properties.collisions import overlaps
    from .questions.properties.widths import fits
    from .values.program import Program
    from .values.tensor import Tensor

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
    "OutOfRangeError",
    "ParseError",
    "Plan",
    "Program",
    "RestrideError",
    "Tensor",
    "Undecided",
    "UndefinedError",
    "Verdict",
    "bounds",
    "cdiv",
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
    "simplify",
    "simplify_many",
    "size",
    "tdiv",
    "testing",
    "to_sympy",
    "trem",
    "var",
    "where",
]

if not TYPE_CHECKING:  # A type checker would take this to allow any name.
    _LATE = {
        "EGraph": ".questions.graph",
        "Plan": ".questions.planning.plan",
        "Program": ".values.program",
        "Tensor": ".values.tensor",
        "emit": ".edges.emit",
        "equivalent": ".questions.equivalence",
        "experimental": None,
        "explain": ".questions.explaining",
        "fits": ".questions.properties.widths",
        "from_sympy": ".edges.interop.sympy_in",
        "hardware": None,
        "load": ".questions.loading",
        "overlaps": ".questions.properties.collisions",
        "testing": None,
        "to_sympy": ".edges.interop.sympy_out",
    }
    """Names that a simplification does not need, and their modules. None marks a module of that name."""

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        module = import_module(_LATE[name] or f".{name}", __name__)
        return getattr(module, name) if _LATE[name] else module

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
