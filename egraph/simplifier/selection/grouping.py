"""Regrouping finished expressions, so that their outer parts hoist out of loops and common parts are shared.

This is ring arithmetic and reordering, on expressions as they are written. A result is defined wherever its
input is, but may be dearer or have a wider intermediate, which is for the caller to check.
"""

from __future__ import annotations

import enum
import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from ...errors import LimitError
from ...expr.intervals import LARGEST, may_be_undefined
from ...expr.nodes import Const, Expr, const, fold, is_condition, node
from ...expr.operators import COMPARISONS
from ...expr.signs import interval_of
from ...expr.walk import postorder

_Factors: TypeAlias = tuple[Expr, ...]
_Sum: TypeAlias = dict[_Factors, int]
"""The coefficient of each product. The factors are in order of level, the innermost last."""
_Signed: TypeAlias = tuple[bool, Expr]
"""Whether the expression is added, and not subtracted."""

_MOST_TERMS = 64
_MOST_FACTORS = 8
RING = frozenset({"+", "-", "*", "neg"})
_ASSOCIATIVE = frozenset({"min", "max", "&", "|", "^", "and", "or"})
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Reach(enum.IntEnum):
    """How much is taken apart before it is grouped anew."""

    SUMS = enum.auto()
    MIXED_PRODUCTS = enum.auto()
    """Also a product with a sum of several levels."""
    EVERYTHING = enum.auto()
    """Also the other products with sums, and sums that are used more than once."""


class Levels(dict[Expr, int]):
    """The innermost loop that each expression depends on, counted from 1. It is 0 for sizes alone."""

    def __missing__(self, root: Expr) -> int:
        for expr in postorder([root], lambda expr: () if expr in self else expr.args):
            if expr not in self:
                self[expr] = max([self[arg] for arg in expr.args], default=0)
        return self[root]


def regroup(roots: Sequence[Expr], levels: Levels, reach: Reach) -> tuple[Expr, ...]:
    """Equal expressions whose sums run from the outermost level inward, with the roots' common terms first.

    >>> import restride as rs
    >>> o, i = rs.var("o", 9), rs.var("i", 9)
    >>> regroup([(i + o) * 77 + 5, i + o * 2 < 7], Levels({o: 1, i: 2}), Reach.MIXED_PRODUCTS)
    (o * 77 + 5 + i * 77, i < 7 - o * 2)
    """
    try:
        return _Regrouper(levels, reach).run(roots)
    except LimitError:  # The regrouped form is too deep, or folds to too wide a constant.
        return tuple(roots)


class _Regrouper:
    def __init__(self, levels: Levels, reach: Reach) -> None:
        self.levels, self.reach = levels, reach
        self.sums: dict[Expr, _Sum] = {}
        self.written: dict[Expr, Expr] = {}
        self.shared: set[Expr] = set()

    def run(self, roots: Sequence[Expr]) -> tuple[Expr, ...]:
        order, distinct = postorder(roots), list(dict.fromkeys(roots))
        if self.reach < Reach.EVERYTHING:
            uses = Counter([*distinct, *[arg for expr in order for arg in expr.args]])
            self.shared = {expr for expr, count in uses.items() if count > 1 and expr.args}
        for expr in order:
            self.sums[expr] = self._expand(expr)
        holders: dict[tuple[_Factors, int], list[int]] = {}
        for place, root in enumerate(distinct):
            for term in self.sums[root].items():
                holders.setdefault(term, []).append(place)
        for root in distinct:
            if root not in self.written:
                users = {term[0]: tuple(holders[term]) for term in self.sums[root].items()}
                self.written[root] = self._write(self.sums[root], users)
        return tuple([self.written[root] for root in roots])

    def _whole(self, expr: Expr) -> Expr:
        if expr not in self.written:
            self.written[expr] = self._write(self.sums[expr])
        return self.written[expr]

    def _terms(self, expr: Expr) -> _Sum:
        """An operand's terms. A sum that is computed anyway counts as one."""
        terms = self.sums[expr]
        return _single(self._whole(expr)) if len(terms) > 1 and expr in self.shared else terms

    def _level(self, factors: _Factors) -> int:
        return self.levels[factors[-1]] if factors else 0

    def _is_mixed(self, terms: _Sum) -> bool:
        return len(set(map(self._level, terms))) > 1

    def _expand(self, expr: Expr) -> _Sum:
        op, args = expr.op, expr.args
        if not args:
            self.written[expr] = expr
            return _single(expr)
        found = None
        if op == "*":
            found = self._multiply(*args)
        elif op in RING:
            found = _add(
                {} if op == "neg" else self._terms(args[0]), self._terms(args[-1]), 1 if op == "+" else -1
            )
        elif op == "where":
            found = self._select(*args)
        elif op in COMPARISONS:
            found = self._compare(op, *args)
        elif op in _ASSOCIATIVE:
            found = self._reorder(expr)
        if found is None or len(found) > _MOST_TERMS:
            return _single(node(op, *map(self._whole, args)))
        return found

    def _multiply(self, a: Expr, b: Expr) -> _Sum | None:
        """Only the inner operand is multiplied out. The other is its stride."""
        if isinstance(a, Const) or self.levels[a] < self.levels[b]:
            a, b = b, a
        terms, stride = self._terms(a), self._terms(b)
        is_scaled = isinstance(b, Const)
        if not is_scaled and self.levels[a] == self.levels[b] and (len(terms) > 1 or len(stride) > 1):
            return None
        opens = Reach.MIXED_PRODUCTS if self._is_mixed(terms) else Reach.EVERYTHING
        if len(terms) > 1 and self.reach < opens:
            terms = _single(self._whole(a))
        if len(stride) > 1:
            stride = _single(self._whole(b))
        product: _Sum = {}
        for outer, scale in stride.items():
            for inner, coefficient in terms.items():
                if len(inner) + len(outer) > _MOST_FACTORS or abs(coefficient * scale) >= LARGEST:
                    return None
                product[tuple(sorted(inner + outer, key=self._order))] = coefficient * scale
        return product

    def _order(self, factor: Expr) -> tuple[int, str, int]:
        return self.levels[factor], getattr(factor, "name", ""), factor.fingerprint

    def _select(self, condition: Expr, then: Expr, otherwise: Expr) -> _Sum | None:
        """where(c, a + x, b + x) = where(c, a, b) + x, for the terms x of loops further in than c."""
        a, b, level = self._terms(then), self._terms(otherwise), self.levels[condition]
        common = {term: k for term, k in a.items() if b.get(term) == k and self._level(term) > level}
        if not common:
            return None
        rest = [self._write(_add(branch, common, -1)) for branch in (a, b)]
        return _add(_single(node("where", self._whole(condition), *rest)), common, 1)

    def _compare(self, op: str, left: Expr, right: Expr) -> _Sum | None:
        """The innermost terms stand alone on the left."""
        a, b = self._terms(left), self._terms(right)
        difference = _add(a, b, -1)
        level = max(map(self._level, difference), default=0)
        if not any([self._is_mixed(side) and level in map(self._level, side) for side in (a, b)]):
            return None
        inner = {term: k for term, k in difference.items() if self._level(term) == level}
        sides = [inner, _add(inner, difference, -1)]
        if all([k < 0 for k in inner.values()]):
            op, sides = _MIRRORED[op], [_add({}, side, -1) for side in sides]
        return _single(node(op, *map(self._write, sides)))

    def _reorder(self, chain: Expr) -> _Sum | None:
        """The outer operands of a chain come first. One that may be undefined stays behind its guards."""
        op, parts, pending = chain.op, list[Expr](), list(chain.args[::-1])
        while pending:
            part = pending.pop()
            if len(parts) + len(pending) > _MOST_TERMS:
                return None
            if part.op == op and part not in self.shared:
                pending += part.args[::-1]
            else:
                parts.append(part)
        places = [self.levels[part] for part in parts]
        if places == sorted(places):
            return None
        if op in ("and", "or"):
            if not all(map(is_condition, parts)):  # They give an operand, which must then be 0 or 1.
                return None
            for k, part in enumerate(parts):
                if any(map(is_partial, postorder([part]))):
                    places[k] = max(places[: k + 1])
        order = sorted(range(len(parts)), key=places.__getitem__)
        return _single(fold(op, [self._whole(parts[k]) for k in order]))

    def _write(self, terms: _Sum, users: Mapping[_Factors, tuple[int, ...]] | None = None) -> Expr:
        """`users` gives the roots that hold each term. Terms of the same roots are added up first."""
        constant = terms.get((), 0)
        groups: dict[tuple[int, int, tuple[int, ...]], _Sum] = {}
        for factors, coefficient in terms.items():
            if factors:
                holders = users[factors] if users else ()
                groups.setdefault((self._level(factors), -len(holders), holders), {})[factors] = coefficient
        parts: list[_Signed] = []
        keys = sorted(groups)
        for key in keys:
            if constant and key[0] > keys[0][0]:
                parts, constant = _with_constant(parts, constant), 0
            products = self._write_products(groups[key], key[0])
            parts += [_gather(products)] if len(key[2]) > 1 else products
        is_added, total = _gather(_with_constant(parts, constant) if constant or not parts else parts)
        return total if is_added else _negate(total)

    def _write_products(self, terms: _Sum, level: int) -> list[_Signed]:
        """Each index is multiplied once, by its whole stride, and those of equal strides together."""
        strides: dict[_Factors, _Sum] = {}
        for factors, coefficient in terms.items():
            outer = sum([self.levels[factor] < level for factor in factors])
            strides.setdefault(factors[outer:], {})[factors[:outer]] = coefficient
        indices: dict[Expr, list[_Signed]] = {}
        for inner in sorted(strides, key=lambda factors: list(map(self._order, factors))):
            is_added = any([k > 0 for k in strides[inner].values()])
            stride = self._write(strides[inner] if is_added else _add({}, strides[inner], -1))
            indices.setdefault(stride, []).append((is_added, fold("*", inner)))
        products = indices.pop(const(1), [])
        for stride in sorted(indices, key=lambda each: each.value if isinstance(each, Const) else LARGEST):
            is_added, index = _gather(_added_first(indices[stride]), keeps_sign=True)
            products.insert(0, (is_added, node("*", index, stride)))
        return _added_first(products)


def is_partial(expr: Expr) -> bool:
    """Whether the outermost operator may be undefined, as far as intervals show."""
    return len(expr.args) == 2 and may_be_undefined(expr, {expr.args[1]: interval_of(expr.args[1])})


def _single(expr: Expr) -> _Sum:
    if isinstance(expr, Const) and abs(expr.value) < LARGEST:
        return {(): expr.value} if expr.value else {}
    return {(expr,): 1}


def _add(a: _Sum, b: _Sum, sign: int) -> _Sum:
    total = dict(a)
    for factors, coefficient in b.items():
        total[factors] = total.get(factors, 0) + sign * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _added_first(parts: Iterable[_Signed]) -> list[_Signed]:
    return sorted(parts, key=lambda part: not part[0])


def _with_constant(parts: list[_Signed], constant: int) -> list[_Signed]:
    """The constant comes last, unless the sum would otherwise start with a negation."""
    if parts and parts[0][0]:
        return [*parts, (constant > 0, const(abs(constant)))]
    return [(True, const(constant)), *parts]


def _gather(parts: Sequence[_Signed], *, keeps_sign: bool = False) -> _Signed:
    """The sum, from the left. With `keeps_sign`, parts that are all subtracted are added up instead."""

    def join(first: _Signed, second: _Signed) -> _Signed:
        (adds_a, a), (adds_b, b) = first, second
        if adds_a:
            return True, node("+" if adds_b else "-", a, b)
        if adds_b:
            return True, node("-", b, a)
        return (False, node("+", a, b)) if keeps_sign else (True, node("-", _negate(a), b))

    return functools.reduce(join, parts)


def _negate(expr: Expr) -> Expr:
    if expr.op == "*" and isinstance(factor := expr.args[1], Const):
        return node("*", expr.args[0], const(-factor.value))
    return node("neg", expr)
