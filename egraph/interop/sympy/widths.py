"""Whether a SymPy term overflows only where another does.

A SymPy sum or product has no order, so the guarantee of `simplify` does not carry over to it. The check here
holds in whichever order a printer puts the operands.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sympy

from ...expr.functions import maximum
from ...expr.intervals import fits_width, intervals
from ...expr.nodes import Expr, const, fold
from .reading import kind_of
from .symbols import is_small, terms_of
from .writing import is_at_least

if TYPE_CHECKING:
    from .asking import SymPyQuestion

_MOST_NODES = 1000
_MOST_CEILINGS = 24
_NO_LARGER = {"Symbol", "Dummy", "FloorDiv", "CleanDiv", "ModularIndexing", "Mod", "PythonMod", "Min", "Max"}
_EAGER = {*_NO_LARGER, "Add", "Mul", "Pow", "floor", "ceiling", "Identity"}


def stays_within(question: SymPyQuestion, answer: Any, bits: int, checked: Sequence[Expr] = ()) -> bool:
    """Whether each intermediate of the answer is proved to fit, or to be no larger than one that does.

    Those are the values of the question's own term, the strides in it, and `checked`.
    """
    if not (is_small(question.term, _MOST_NODES) and is_small(answer, _MOST_NODES)):
        return False
    own = list(terms_of(question.term, lambda term: kind_of(term) not in _EAGER))
    ceilings = [*checked]
    for term in reversed(own):
        if isinstance(term, sympy.Expr) and not term.is_Number and not _is_fraction(term):
            ceilings.append(question.read(term))
            if term.is_Mul and len(peaks := _peaks(question, term)) == 2:
                ceilings += peaks
    ceilings = list(dict.fromkeys(ceilings))

    def fits(peak: Expr) -> bool:
        low, high = intervals([peak])[peak]
        if fits_width((0, max(-low, high)), bits) or peak in ceilings:
            return True
        sizes = [peak] if is_at_least(peak, 0, question.facts) else [peak, -peak]
        return all(
            any(is_at_least(ceiling - size, 0, question.facts) for ceiling in ceilings[:_MOST_CEILINGS])
            for size in sizes
        )

    new = [term for term in terms_of(answer) if term not in own and isinstance(term, sympy.Expr)]
    return all(fits(peak) for term in new for peak in _peaks(question, term))


def _is_fraction(term: Any) -> bool:
    return bool(term.as_numer_denom()[1] != 1)


def _peaks(question: SymPyQuestion, term: Any) -> list[Expr]:
    """Values of which one is, in size, at least each value on the way from the term's operands to it."""
    if _is_fraction(term):
        return [peak for part in term.as_numer_denom() for peak in _peaks(question, part)]
    if kind_of(term) in _NO_LARGER:
        return []
    if not (term.is_Add or term.is_Mul):
        return [question.read(term)]
    operands = [question.read(arg) for arg in term.args]
    if term.is_Add:
        ups = [part for part in operands if is_at_least(part, 0, question.facts)]
        downs = [-part for part in operands if part not in ups and is_at_least(-part, 0, question.facts)]
        either = [abs(part) for part in operands if part not in ups and -part not in downs]
        return [fold("+", side + either) for side in (ups, downs) if side + either]
    sizes = [part if is_at_least(part, 0, question.facts) else abs(part) for part in operands]
    strides = [size for size in sizes if is_at_least(size, 1, question.facts)]
    indices = [size for size in sizes if size not in strides]
    if len(indices) > 1:  # One that is 0 hides the product of the others.
        return [fold("*", [*strides, *(maximum(index, 1) for index in indices)])]
    return [fold("*", strides or [const(1)]), fold("*", sizes)]
