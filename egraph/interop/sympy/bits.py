"""The bit operators on integers, which SymPy lacks."""

import operator
from typing import Any

import sympy


class _Bitwise(sympy.Function):  # type: ignore[misc]
    nargs = 2
    is_integer = True
    _imp_: Any
    """The operator on numbers. `sympy.lambdify` looks for this name."""

    @classmethod
    def eval(cls, a: Any, b: Any) -> Any:
        return sympy.Integer(cls._imp_(int(a), int(b))) if a.is_Integer and b.is_Integer else None


class BitAnd(_Bitwise):
    _imp_ = staticmethod(operator.and_)


class BitOr(_Bitwise):
    _imp_ = staticmethod(operator.or_)


class BitXor(_Bitwise):
    _imp_ = staticmethod(operator.xor)
