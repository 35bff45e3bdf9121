"""Ring arithmetic on extents and strides, which are plain ints unless they are symbolic.

Views run this on every call, so it is small and needs no e-graph. Whatever is not +, - or * is opaque here.
"""

import functools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from .nodes import Const, Expr, Var, as_expr, const, fold
from .operators import MAX_BITS
from .walk import evaluate, postorder

Extent: TypeAlias = int | Expr
"""An int, or an expression that is not a literal."""

_Monomial: TypeAlias = tuple[Expr, ...]
_Polynomial: TypeAlias = dict[_Monomial, int]

_RING = frozenset({"+", "-", "*", "neg"})
_MAX_TERMS = 64
"""A sum with more terms, or a product with more factors, stays opaque."""


def plain(value: object) -> Extent:
    """An operand as an int if it is a literal, otherwise as it was written."""
    expr = as_expr(value)
    return expr.value if isinstance(expr, Const) else expr


def evaluate_extent(extent: Extent, point: Mapping[str, int]) -> int:
    return extent if isinstance(extent, int) else evaluate(extent, point)


def is_literal(value: Extent, number: int) -> bool:
    return isinstance(value, int) and value == number


def normalize(value: Extent) -> Extent:
    """The canonical sum of products, so that `n + 2 - 1` and `1 + n` become one expression."""
    return value if isinstance(value, int) else _write(_expand(value))


def product(factors: Iterable[Extent]) -> Extent:
    total: Extent = 1
    for factor in factors:
        total = weighted_sum([(total, factor)])
    return normalize(total)


def weighted_sum(terms: Iterable[tuple[Extent, Extent]], start: Extent = 0) -> Extent:
    """`sum(value * weight) + start` in the order given, without the factors 1 and the terms 0."""
    total: Extent = 0
    for value, weight in (*terms, (start, 1)):
        if isinstance(value, int):
            value, weight = weight, value
        if isinstance(value, int):
            value, weight = 1, value * weight
        if is_literal(weight, 0):
            continue
        subtract = isinstance(weight, int) and weight < 0 and not is_literal(total, 0)
        term = _scale(value, -weight if subtract else weight)
        total = total - term if subtract else term if is_literal(total, 0) else total + term
    return total


def _scale(value: Extent, weight: Extent) -> Extent:
    return value if is_literal(weight, 1) else -value if is_literal(weight, -1) else value * weight


def exact_quotient(dividend: Extent, divisor: Extent) -> Extent | None:
    """The polynomial that gives `dividend` when multiplied by `divisor`, if long division finds one."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor and not dividend % divisor else None
    rest, by = _expand(dividend), _expand(divisor)
    if not by:
        return None
    lead = min(by, key=_term_order)
    quotient: _Polynomial = {}
    for _ in range(_MAX_TERMS + 1):
        if not rest:
            return _write(quotient)
        top = min(rest, key=_term_order)
        factors = list(top)
        for atom in lead:
            if atom not in factors:
                return None
            factors.remove(atom)
        if rest[top] % by[lead]:
            return None
        term = {tuple(factors): rest[top] // by[lead]}
        quotient, rest = _sum(quotient, term, 1), _sum(rest, _product(term, by), -1)
    return None


def common_factor(values: Iterable[Extent]) -> Extent:
    """The greatest product of a positive integer and of atoms that is a factor of all the values' terms."""
    terms = [term for value in values for term in _expand(value).items()]
    shared = functools.reduce(operator.and_, [Counter(atoms) for atoms, _ in terms] or [Counter()])
    return product([math.gcd(*[coefficient for _, coefficient in terms]), *shared.elements()])


def floor_quotient(dividend: Extent, divisor: Extent) -> Extent:
    """`dividend // divisor` for a positive divisor, as a polynomial if the remainder is 0 or greatest."""
    if (whole := exact_quotient(dividend, divisor)) is not None:
        return whole
    following = exact_quotient(normalize(dividend + 1), divisor)
    return dividend // divisor if following is None else normalize(following - 1)


def is_multiple(value: Extent, of: int) -> bool:
    """Whether the coefficients and the sizes' `multiple_of` show that `of` divides the value."""
    return all(
        coefficient * math.prod(atom.multiple_of for atom in atoms if isinstance(atom, Var)) % of == 0
        for atoms, coefficient in _expand(value).items()
    )


def is_plainly_nonnegative(value: Extent) -> bool:
    """Whether the literal ends of the variables' ranges show that `value >= 0`. False proves nothing."""
    least = 0
    for atoms, coefficient in _expand(value).items():
        ends = [_literal_end(atom, coefficient > 0) for atom in atoms]
        if len(atoms) > 1 and any((low := _literal_end(atom, True)) is None or low < 0 for atom in atoms):
            return False
        if None in ends:
            return False
        least += coefficient * math.prod(end for end in ends if end is not None)
    return least >= 0


def _literal_end(atom: Expr, lowest: bool) -> int | None:
    if not isinstance(atom, Var) or not isinstance(end := atom.low if lowest else atom.high, Const):
        return None
    step = atom.multiple_of
    return -(-end.value // step) * step if lowest else (end.value - 1) // step * step


def linear_parts(expr: Expr, over: Sequence[Var]) -> tuple[Extent, list[Extent]] | None:
    """(start, weights), free of `over`, if multiplying out leaves `start + sum(v * weight)`."""
    parts: dict[Expr | None, _Polynomial] = {key: {} for key in (None, *over)}
    for atoms, coefficient in _expand(expr).items():
        varying = [atom for atom in atoms if atom in parts]
        fixed = tuple(atom for atom in atoms if atom not in parts)
        if len(varying) > 1 or any(part in parts for part in postorder(fixed)):
            return None
        parts[varying[0] if varying else None][fixed] = coefficient
    return _write(parts[None]), [_write(parts[var]) for var in over]


def _expand(value: Extent) -> _Polynomial:
    root = const(value) if isinstance(value, int) else value
    done: dict[Expr, _Polynomial] = {}
    for expr in postorder([root], lambda expr: expr.args if expr.op in _RING else ()):
        result: _Polynomial = {(expr,): 1}
        if isinstance(expr, Const):
            result = {(): expr.value} if expr.value else {}
        elif expr.op == "neg":
            result = _sum({}, done[expr.args[0]], -1)
        elif expr.op in _RING:
            a, b = (done[arg] for arg in expr.args)
            whole = _product(a, b) if expr.op == "*" else _sum(a, b, 1 if expr.op == "+" else -1)
            if len(whole) <= _MAX_TERMS and all(
                len(atoms) <= _MAX_TERMS and coefficient.bit_length() <= MAX_BITS
                for atoms, coefficient in whole.items()
            ):
                result = whole
        done[expr] = result
    return done[root]


def _sum(a: _Polynomial, b: _Polynomial, sign: int) -> _Polynomial:
    total = dict(a)
    for atoms, coefficient in b.items():
        total[atoms] = total.get(atoms, 0) + sign * coefficient
    return {atoms: coefficient for atoms, coefficient in total.items() if coefficient}


def _product(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    total: _Polynomial = {}
    for left, x in a.items():
        for right, y in b.items():
            atoms = tuple(sorted(left + right, key=_atom_order)) if left and right else left + right
            total[atoms] = total.get(atoms, 0) + x * y
    return {atoms: coefficient for atoms, coefficient in total.items() if coefficient}


def _atom_order(atom: Expr) -> tuple[bool, str, int]:
    return (False, atom.name, 0) if isinstance(atom, Var) else (True, "", atom.fingerprint)


def _term_order(atoms: _Monomial) -> tuple[int, list[tuple[bool, str, int]]]:
    return -len(atoms), [_atom_order(atom) for atom in atoms]


def _write(polynomial: _Polynomial) -> Extent:
    # Positive terms go first, so that `8 - n` is not written as `-n + 8`.
    order = sorted(polynomial, key=lambda atoms: (polynomial[atoms] < 0, _term_order(atoms)))
    return weighted_sum((fold("*", atoms) if atoms else 1, polynomial[atoms]) for atoms in order)
