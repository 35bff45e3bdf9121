"""Code as a DAG of the target's own operators, before it is laid out as text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from ..expr.nodes import Expr, Var
from ..expr.operators import COMPARISONS, OPPOSITE
from ..expr.walk import find_containing, postorder

CASTS = frozenset({"unsigned", "narrow"})
"""To an unsigned integer, and to 32 bits. A temporary, which is signed and wide, would undo either."""


class CodeNode:
    """An operator with the meaning that it has in the target. A leaf's `op` is its text."""

    __slots__ = ("args", "guard", "is_flag", "is_large", "is_risky", "is_wide", "op", "source")

    def __init__(self, op: str, *args: CodeNode, is_wide: bool = False) -> None:
        self.op, self.args = op, args
        self.is_flag: bool = op in COMPARISONS or op in ("and", "or")
        """Whether its type is the target's bool, which is not always fit for arithmetic."""
        self.is_wide = is_wide
        """Whether its type is sure to be the target's widest."""
        self.is_large: bool = not self.is_flag and any([arg.is_large for arg in args])
        """Whether its value may be past 32 bits."""
        self.is_risky: bool = any([arg.is_risky for arg in args])
        """Whether evaluating it where the input does not read it could go wrong."""
        self.guard: CodeNode | None = None
        """The condition without which a statement may not evaluate it."""
        self.source: Expr | None = None
        """The variable or the table that it stands for, if it is one."""

    def with_args(self, args: Sequence[CodeNode]) -> CodeNode:
        """A copy without a guard, on operands that have the same values and types."""
        copy = CodeNode(self.op, *args, is_wide=self.is_wide)
        copy.is_flag, copy.is_large, copy.source = self.is_flag, self.is_large, self.source
        return copy


def negate(flag: CodeNode, make: Callable[..., CodeNode] = CodeNode) -> CodeNode:
    return make(OPPOSITE[flag.op], *flag.args) if flag.op in OPPOSITE else make("==", flag, make("0"))


def order_nodes(
    roots: Iterable[CodeNode], children: Callable[[CodeNode], Sequence[CodeNode]] | None = None
) -> list[CodeNode]:
    """Every distinct term, operands first. The walk over expressions reads nothing but `args`."""
    return cast(list[CodeNode], postorder(cast(Any, roots), cast(Any, children)))


def find_holding(order: Iterable[CodeNode], test: Callable[[CodeNode], bool]) -> set[CodeNode]:
    """`find_containing`, for terms."""
    return cast(set[CodeNode], find_containing(cast(Any, order), cast(Any, test)))


def find_variables(roots: Sequence[CodeNode]) -> dict[CodeNode, frozenset[Var]]:
    """The variables that each term reads, other than through its guard."""
    found: dict[CodeNode, frozenset[Var]] = {}
    for term in order_nodes(roots):
        own = [term.source] if isinstance(term.source, Var) else []
        found[term] = frozenset(own).union(*[found[arg] for arg in term.args])
    return found
