"""The small questions that shapes and views ask about symbolic extents."""

import functools
import math
from collections.abc import Sequence

from ..errors import ContradictionError
from ..expr.extents import Extent, plain
from ..expr.intervals import intervals
from ..expr.nodes import Expr, const, variable
from ..expr.walk import postorder, substitute
from ..layout.shapes import Shape, free_variables, is_empty
from ..prover.satisfiability import has_no_point, require_satisfiable
from . import arithmetic
from .arguments import Facts, check_facts, named_sizes
from .claims import nonempty
from .deciding import decide

_DEEPEST = 16
"""The e-graph sees only the outline of a deeper extent, so a view's work does not grow along a chain."""
_OUTLINE_DEPTH = 8


def _outline(root: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """The top of an expression, with a variable for each deep part below, and what those variables stand for.

    Each ranges over every value of its part, so what holds of the outline holds of the expression.
    """
    if root.depth <= _DEEPEST:
        return root, {}

    def is_cut(expr: Expr) -> bool:
        return _OUTLINE_DEPTH < expr.depth <= root.depth - _OUTLINE_DEPTH

    parts = list(filter(is_cut, postorder([root], lambda expr: () if is_cut(expr) else expr.args)))
    ranges = intervals(parts)
    names: dict[Expr, Expr] = {}
    for number, part in enumerate(parts):
        low, high = ranges[part]
        ends = [None if math.isinf(end) else const(int(end)) for end in (low, high + 1)]
        names[part] = variable(f"part{number}'", ends[0], ends[1])
    return substitute([root], names)[0], {name: part for part, name in names.items()}


def follows_from_rules(claim: Expr) -> bool:
    """Whether the e-graph alone proves the claim, so that no search decides how a result is written."""
    outline, parts = _outline(claim)
    return _is_proved_once(outline) if parts else _is_proved(claim)


def _is_proved(claim: Expr) -> bool:
    try:
        return bool(arithmetic.find_constant(claim))
    except ContradictionError:
        return False


_is_proved_once = functools.lru_cache(maxsize=256)(_is_proved)  # A chain's outlines repeat.


def find_counterexample(claim: Expr, facts: Sequence[Expr] = ()) -> dict[str, int] | None:
    """A point at which the claim fails, or None if it is proved. Otherwise this raises `Undecided`."""
    if claim.depth > _DEEPEST and follows_from_rules(claim):
        return None
    verdict = decide(claim, facts)
    return None if verdict else verdict.witness


def simplify_extent(value: Extent, facts: Sequence[Expr] = ()) -> Extent:
    if isinstance(value, int):
        return value
    return plain(arithmetic.simplify([value], facts).exprs[0])


def simplify_near_root(value: Extent) -> Extent:
    """`simplify_extent`, which leaves the deep parts of an extent as they are."""
    if isinstance(value, int):
        return value
    outline, parts = _outline(value)
    return plain(substitute(arithmetic.simplify([outline], ()).exprs, parts)[0])


def is_always_empty(shape: Shape, facts: Sequence[Expr] = ()) -> bool:
    """Whether it is proved that the shape has no coordinate at any size that the facts allow."""
    if is_empty(shape):
        return True
    filled = nonempty(shape)
    return bool(filled) and has_no_point([*facts, *filled], free_variables([*facts, *filled]))


def facts_about(assume: Facts, values: Sequence[Extent], *subjects: object) -> list[Expr]:
    """An `assume=` argument as conditions. Text may name the variables of `values` and of the subjects."""
    sizes = free_variables(values)
    facts = list(check_facts(assume, sizes, named_sizes(*subjects)))
    if facts:
        require_satisfiable(facts, sizes)
    return facts
