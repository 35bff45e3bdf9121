"""Uniting a value with its result when one of its lookups may miss its table.

The simplifier takes every index to be in range, so for `i < 8` it may give `order[i] // 4 = 0`. A union is
shared by the whole graph, where congruence would carry that to terms which read no table. So the two are
united as they stand only if they have a value at the same points, and otherwise only under a guard.
"""

from collections.abc import Sequence

from ..errors import ContradictionError, LimitError, UndefinedError
from ..expr.definedness import definedness
from ..expr.nodes import Expr, Var, const, node
from ..expr.walk import declarations, operands_and_bounds, substitute, tables
from ..layout.masks import ALWAYS, intersect
from ..layout.values import Value, exprs_of, extents_of, formula_of, masks_of, parts_of, with_mask
from ..simplifier.claims import nonempty
from ..simplifier.domain import Domain
from .script import Script
from .writing import write_value


def may_miss_table(value: Value, domain: Domain) -> bool:
    """Whether the value has a lookup, and is not proved to be defined at each of its elements."""
    return bool(tables(parts_of(value))) and not _is_defined_with(value, None, domain)


def unite_values(script: Script, value: Value, result: Value, domain: Domain) -> None:
    """Record that `result` equals `value` wherever that is defined."""
    for each in (value, result):
        write_value(script, each)
    if tables(parts_of(value)) and not _is_defined_with(value, result, domain):
        if tables(extents_of(value)) and extents_of(value) != extents_of(result):
            return  # A mask cannot guard a shape.
        value, result = _guard(value, value), _guard(result, value)
    # An `IndexMapLit` without coordinates names no shape, which a padded map must not lose.
    is_padded = bool(masks_of(value) or masks_of(result))
    script.unite(*(write_value(script, each, keeps_shape=is_padded) for each in (value, result)))


def _defined_at(value: Value, coords: Sequence[Var]) -> Expr:
    """1 where the value, its extents and its ranges are defined. Padding needs no offset."""
    needs = intersect(map(definedness, exprs_of(value)))
    for mask in masks_of(value) if needs is not ALWAYS else ():
        needs = node("where", mask, needs, ALWAYS)
    ends = [end for leaf in declarations(parts_of(value)) for end in operands_and_bounds(leaf)]
    needs = intersect([*map(definedness, [*ends, *extents_of(value), *masks_of(value)]), needs])
    own = () if isinstance(value, Expr) else value.coords
    return substitute([needs], dict(zip(own, coords, strict=True)))[0]


def _is_defined_with(value: Value, other: Value | None, domain: Domain) -> bool:
    """Whether `value` is proved to be defined wherever `other` is, or with None, everywhere."""
    coords: Sequence[Var] = ()
    if not isinstance(value, Expr):
        coords = formula_of(value).apart_from(domain.facts).coords
        # As a fact, an extent that may be undefined would assume what is asked.
        domain = domain.assuming(fact for fact in nonempty(value.shape) if not tables([fact]))
    claim, given = _defined_at(value, coords), ALWAYS if other is None else _defined_at(other, coords)
    if claim is ALWAYS or claim is given:
        return True
    try:
        return domain.assuming([] if given is ALWAYS else [given]).proves(claim)
    except (ContradictionError, LimitError, UndefinedError):
        return False


def _guard(value: Value, original: Value) -> Value:
    """The value where `original` is defined. Elsewhere it is 0, or padding."""
    if isinstance(value, Expr):
        return node("where", _defined_at(original, ()), value, const(0))
    return with_mask(value, intersect([_defined_at(original, value.coords), value.valid]))
