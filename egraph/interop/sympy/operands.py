"""A SymPy term or one of PyTorch's symbolic numbers, wherever an integer or an expression may stand."""

import math
from typing import Any

import sympy

from ...errors import ArgumentTypeError
from ...expr.functions import size, var
from ...expr.nodes import Expr, Var
from .reading import SymPyReader
from .symbols import name_of


def read_operand(value: Any) -> Expr:
    """A `SymInt` or a `SymBool` is never converted or compared, which would fix it at its present value."""
    if isinstance(value, sympy.Basic):
        return SymPyReader([value]).read(value)
    environment = getattr(value.node, "shape_env", None)
    if environment is None:
        raise ArgumentTypeError(f"the symbolic number {value} has no ShapeEnv that tells its range")
    term = value.node.expr
    known = [_variable(symbol, environment) for symbol in sorted(term.free_symbols, key=str)]
    return SymPyReader([term], known).read(term)


def _variable(symbol: Any, environment: Any) -> Var:
    """A symbol with the range and the constant divisors that its ShapeEnv knows."""
    known, name = environment.var_to_range[symbol], name_of(symbol)
    low, high = (int(end) if end.is_Integer else None for end in (known.lower, known.upper))
    if low is None or low < 0:
        return var(name, low, None if high is None else high + 1)
    zeros = [zero.args for zero in environment.divisible]  # Each is a remainder that is known to be 0.
    divisors = [int(args[1]) for args in zeros if len(args) == 2 and args[0] == symbol and args[1].is_Integer]
    return size(name, min=low, max=high, multiple_of=math.lcm(*divisors))
