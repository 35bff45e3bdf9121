"""Checking the arguments that every question takes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.cost import Cost, check_cost
from ..expr.foreign import is_sympy
from ..expr.nodes import Expr, ExprLike, brief, quote
from ..expr.parsing import as_expression
from ..expr.walk import names_in
from .outcome import Options


class SymPy(Protocol):
    """A SymPy expression or condition."""

    @property
    def free_symbols(self) -> Any: ...


Facts: TypeAlias = "Iterable[ExprLike | SymPy | str] | Expr | SymPy | str | None"


def list_facts(assume: Facts) -> list[Any]:
    if assume is None:
        return []
    return list(assume) if isinstance(assume, Iterable) and not isinstance(assume, str) else [assume]


def check_facts(
    assume: Facts, roots: Sequence[Expr] = (), names: Mapping[str, Expr] | None = None
) -> tuple[Expr, ...]:
    """The conditions of `assume=`. One given as text may use the roots' variables, and `names`."""
    listed = list_facts(assume)
    if any(map(is_sympy, listed)):
        from ..interop.sympy.asking import convert_terms

        listed, names = convert_terms(listed, {**(names or {}), **names_in(roots)})
    known: dict[str, Expr] = {}
    if any(isinstance(fact, str) for fact in listed):
        built = [fact for fact in listed if isinstance(fact, Expr)]
        known = {**(names or {}), **names_in([*roots, *built])}
    return tuple([as_expression(fact, known) for fact in listed])


def check_satisfiable_facts(
    assume: Facts, roots: Sequence[Expr], names: Mapping[str, Expr], over: Sequence[Expr] | None = None
) -> tuple[Expr, ...]:
    """`check_facts`, which also refuses facts that leave no point in the ranges of `over`, or of the roots.

    The rules notice only some contradictions, and would answer the rest with anything at all.
    """
    if facts := check_facts(assume, roots, names):
        from ..prover.satisfiability import require_satisfiable  # Late, to keep start-up short.

        require_satisfiable(facts, roots if over is None else over)
    return facts


def check_options(cost: Cost | None = None, effort: float = 1, index_bits: int | None = None) -> Options:
    if isinstance(effort, bool) or not isinstance(effort, int | float):
        raise ArgumentTypeError(f"effort is a number, by default 1; got {quote(effort)}")
    if not 0 <= effort < math.inf:
        raise ArgumentError(f"effort is a finite number that is at least 0; got {brief(effort)}")
    if index_bits is not None and (type(index_bits) is not int or not 2 <= index_bits <= 128):
        raise ArgumentError(
            f"index_bits is None or a width from 2 to 128, such as 32; got {quote(index_bits)}"
        )
    return Options(check_cost(cost), effort, index_bits)
