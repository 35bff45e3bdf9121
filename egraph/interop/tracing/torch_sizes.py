"""Sizes inside PyTorch's own code, as `SymInt`s that have no ShapeEnv: every guard comes to our prover."""

from __future__ import annotations

import builtins
import contextvars
import operator
from collections.abc import Callable
from typing import Any

import torch

from ...expr.extents import Extent, plain
from ...expr.functions import logical_and, logical_not, logical_or
from ...expr.nodes import Expr, as_expr, node
from ...simplifier.claims import is_known, larger, smaller
from .branching import settle
from .sizes import wrap

running: contextvars.ContextVar[str] = contextvars.ContextVar("running", default="an operation")
"""The operation that the user called, as errors name it."""

_ANY_PATH = ("`einsum`",)
"""Operations that ask whether an extent is 1 only to take a short cut, and have a path for every extent."""


def to_symint(extent: Extent) -> Any:
    extent = plain(extent)
    return extent if isinstance(extent, int) else torch.SymInt(SizeNode(extent))


class SizeNode:
    """What a `SymInt` or a `SymBool` wraps. PyTorch's C++ and Python call these methods by name."""

    def __init__(self, value: Extent, *, is_condition: bool = False) -> None:
        self.value, self._is_condition = plain(value), is_condition

    def is_bool(self) -> bool:
        return self._is_condition

    def is_int(self) -> bool:
        return not self._is_condition

    def is_float(self) -> bool:
        return False

    is_nested_int = has_hint = is_float

    def is_constant(self) -> bool:
        return isinstance(self.value, int)

    def maybe_as_int(self) -> int | None:
        return self.value if isinstance(self.value, int) else None

    def wrap_int(self, value: int) -> SizeNode:
        return SizeNode(value)

    def wrap_bool(self, value: bool) -> SizeNode:
        return SizeNode(int(value), is_condition=True)

    def clone(self) -> SizeNode:
        return self

    def __str__(self) -> builtins.str:
        return str(self.value)

    str = _graph_repr = __str__

    def guard_int(self, *place: object) -> int:
        return operator.index(wrap(self.value))

    def guard_bool(self, *place: object) -> bool:
        return settle(as_expr(self.value), running.get())

    int_ = guard_int
    bool_ = expect_true = guard_size_oblivious = guard_bool

    # PyTorch would guess at these two, and a guess can change the result at an extent of 0 or 1.
    def guard_or_false(self, *place: object) -> bool:
        return self.statically_known_true() if running.get() in _ANY_PATH else self.guard_bool()

    def guard_or_true(self, *place: object) -> bool:
        return not self.sym_not().guard_or_false()

    def statically_known_true(self, *place: object) -> bool:
        return bool(self.value) if isinstance(self.value, int) else is_known(self.value)

    def sym_not(self) -> SizeNode:
        return SizeNode(logical_not(self.value), is_condition=True)

    def neg(self) -> SizeNode:
        return SizeNode(-wrap(self.value))


def _define(name: str, function: Callable[[Extent, Extent], Any], *, is_condition: bool = False) -> None:
    def method(self: SizeNode, other: SizeNode) -> SizeNode:
        return SizeNode(function(self.value, other.value), is_condition=is_condition)

    setattr(SizeNode, name, method)


def _calculating(function: Callable[[Any, Any], Any]) -> Callable[[Extent, Extent], Any]:
    return lambda a, b: function(wrap(a), wrap(b))


def _comparing(op: str) -> Callable[[Extent, Extent], Expr]:
    return lambda a, b: node(op, as_expr(a), as_expr(b))


for _name in ("add", "sub", "mul", "mod", "floordiv", "int_floordiv"):
    _define(_name, _calculating(getattr(operator, _name.removeprefix("int_"))))
for _name, _op in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(_name, _comparing(_op), is_condition=True)
_define("sym_min", smaller)
_define("sym_max", larger)
_define("sym_and", logical_and, is_condition=True)
_define("sym_or", logical_or, is_condition=True)
