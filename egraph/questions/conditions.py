"""The small questions that shapes and views ask about symbolic extents."""

from collections.abc import Sequence

from ..engine import arithmetic
from ..engine.domain import has_no_point, require_satisfiable
from ..errors import ContradictionError
from ..values.checks import nonempty
from ..values.expr import Expr
from ..values.extents import Extent, plain
from ..values.shapes import Shape, free_variables, is_empty
from .decide import decide
from .inputs import Facts, checked_facts, named_sizes


def follows_from_rules(claim: Expr) -> bool:
    """Whether the e-graph alone proves the claim, so that no search decides how a result is written."""
    try:
        return bool(arithmetic.constant(claim))
    except ContradictionError:
        return False


def counterexample(claim: Expr, facts: Sequence[Expr] = ()) -> dict[str, int] | None:
    """A point at which the claim fails, or None if it is proved. Otherwise this raises `Undecided`."""
    verdict = decide(claim, facts)
    return None if verdict else verdict.witness


def simplified_extent(value: Extent, facts: Sequence[Expr] = ()) -> Extent:
    if isinstance(value, int):
        return value
    return plain(arithmetic.simplified([value], facts).exprs[0])


def is_always_empty(shape: Shape, facts: Sequence[Expr] = ()) -> bool:
    """Whether it is proved that the shape has no coordinate at any size that the facts allow."""
    if is_empty(shape):
        return True
    filled = nonempty(shape)
    return bool(filled) and has_no_point([*facts, *filled], free_variables([*facts, *filled]))


def facts_about(assume: Facts, values: Sequence[Extent], *subjects: object) -> list[Expr]:
    """An `assume=` argument as conditions. Text may name the variables of `values` and of the subjects."""
    sizes = free_variables(values)
    facts = list(checked_facts(assume, sizes, named_sizes(*subjects)))
    if facts:
        require_satisfiable(facts, sizes)
    return facts
