"""SymPy to restride."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import ArgumentTypeError
from ...expr.nodes import Expr, Var, as_expr, quote


def from_sympy(expr: Any, *, vars: Mapping[Any, object] | Iterable[Var] | None = None) -> Expr:
    """Read a SymPy expression or condition, which may hold PyTorch's `FloorDiv` and its kin.

    `vars` maps a name or a symbol to a range, as in `parse`, and a bound may be SymPy too. Without an entry
    a symbol must be an integer, and its assumptions give its range.

    >>> import sympy
    >>> i, n = sympy.Symbol("i"), sympy.Symbol("n", integer=True, positive=True)
    >>> from_sympy(sympy.floor(i / 4 + sympy.Rational(1, 2)) + n, vars={i: n})
    n + (i + 2) // 4
    """
    import sympy

    from .reading import SymPyReader

    if isinstance(expr, sympy.Basic):
        reader = SymPyReader([expr], vars)
        reader.symbols.declare_all()  # A bad range is an error even if nothing uses it.
        return reader.read(expr)
    if isinstance(expr, str):
        raise ArgumentTypeError(f"expected a SymPy expression, got the text {quote(expr)}: use rs.parse")
    return as_expr(expr)
