"""`from_sympy` and `to_sympy`, which import SymPy only when they are called."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import ArgumentTypeError, RestrideError
from ...expr.nodes import Expr, ExprLike, Table, Var, as_expr, is_condition, quote
from ...expr.walk import variables


def from_sympy(expr: Any, *, vars: Mapping[Any, object] | Iterable[Var | Table] | None = None) -> Expr:
    """Read a SymPy expression or condition, which may hold PyTorch's `FloorDiv` and its kin.

    `vars` maps a name or a symbol to a range, as in `parse`, and a bound may be SymPy too. Without an entry
    a symbol must be an integer, and its assumptions give its range. An `Indexed` needs its table there.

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


def to_sympy(expr: ExprLike, *, symbols: Iterable[Any] = (), torch: bool = False) -> Any:
    """An equal SymPy expression, or a SymPy condition for a comparison.

    A variable becomes the symbol of its name among `symbols`, or else a new integer symbol with the sign of
    its range, and a table likewise an `IndexedBase`. With `torch`, the result holds PyTorch's `FloorDiv`,
    `ModularIndexing` and their kin.

    >>> import restride as rs
    >>> i = rs.var("i", 64)
    >>> to_sympy(i // 8 + (i & 7) * 8)
    8*(Mod(i, 8)) + floor(i/8)
    """
    from importlib.util import find_spec

    import sympy

    from .symbols import Symbols
    from .writing import write_term

    root = as_expr(expr)
    variables([root])  # Refuses one name with two ranges.
    listed = list(symbols) if isinstance(symbols, Iterable) else [symbols]
    if not all(isinstance(symbol, sympy.Symbol | sympy.IndexedBase) for symbol in listed):
        raise ArgumentTypeError(f"symbols lists SymPy symbols, got {quote(symbols)}")
    if torch and find_spec("torch") is None:
        raise RestrideError("torch=True needs the package torch, which is not installed")
    terms = [symbol[0] if isinstance(symbol, sympy.IndexedBase) else symbol for symbol in listed]
    leaves = Symbols(terms, None, (), as_expr).by_name
    return write_term(
        root, leaves, torch_kinds=["FloorDiv"] if torch else [], as_condition=is_condition(root)
    )
