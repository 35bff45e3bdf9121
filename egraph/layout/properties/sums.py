"""Expressions over coordinates as weighted sums of atoms, each with its range.

An atom is a coordinate, or any operator on one that is not ring arithmetic.
Weights and ranges may be symbolic. A mask narrows the ranges. Where it bounds a sum of several atoms, such as
`tile*8 + lane < n`, that sum becomes one atom, a *group*.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from ...expr.extents import Extent, exact_quotient, floor_quotient, is_literal, is_multiple, normalize, plain
from ...expr.functions import maximum, minimum
from ...expr.intervals import Interval, intervals
from ...expr.nodes import Const, Expr, Table, Var, is_condition, node, variable
from ...expr.operators import COMPARISONS, LOOKUP
from ...expr.walk import postorder, table_of
from ...simplifier.claims import Claim, at_most
from ...simplifier.domain import Domain
from ..masks import ALWAYS, NEVER

Range: TypeAlias = tuple[Extent, Extent]
"""Inclusive ends."""

_LONGEST_SHIFT = 4096
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Sum(NamedTuple):
    terms: tuple[tuple[Expr, Extent], ...]
    """Atoms and their weights, in one fixed order."""
    start: Extent


class Digit(NamedTuple):
    """`(base % high) // low`, where `low` divides `high`. A `high` of None takes no remainder."""

    base: Sum
    low: Extent
    high: Extent | None


class Sums:
    """Every subexpression of the roots as a `Sum`, wherever it is defined and the masks hold."""

    def __init__(
        self, roots: Sequence[Expr], coords: Sequence[Var], domain: Domain, masks: Sequence[Expr] = ()
    ) -> None:
        self.domain = domain
        self.order = postorder([*coords, *masks, *roots])
        self.of: dict[Expr, Sum] = {}
        self.ranges: dict[Expr, Range | None] = {}
        self.digits: dict[Expr, tuple[Digit, int]] = {}
        """The atoms that are a digit times an integer."""
        self.groups: dict[Expr, Sum] = {}
        self.room: list[Expr] = []
        """What the sizes must meet for the masks to hold anywhere. `domain` has these facts too."""
        self.is_box = True
        """Whether the masks hold at all coordinates within `ranges`."""
        self._masks = masks
        self._place = {expr: place for place, expr in enumerate(self.order)}
        self._plain_ranges: dict[Expr, Interval] = {}
        self._settled: dict[tuple[Extent, Extent], bool] = {}
        self._varying = set[Expr](coords)
        for var in coords:
            assert var.high is not None
            self.of[var] = self._atom(var, (0, normalize(plain(var.high) - 1)))
        for condition in postorder(masks, _both_sides):
            if not _both_sides(condition):
                self._assume(condition)
        self._add(postorder(roots) if masks else self.order)

    @property
    def is_linear(self) -> bool:
        """Whether the coordinates are the only atoms."""
        return not self.groups and not any(atom.args for atom in self.ranges)

    @property
    def is_void(self) -> bool:
        """Whether the masks plainly hold nowhere."""
        return NEVER in self.room

    def range_of(self, coord: Var) -> Range:
        return self.ranges.get(coord) or (0, 0)

    def _add(self, order: Iterable[Expr]) -> None:
        for expr in order:
            if expr in self.of or isinstance(expr, Table):
                continue
            if any(arg in self._varying for arg in expr.args):
                self._varying.add(expr)
                if expr.op == LOOKUP:  # It stays an atom even with one value, as it may have none.
                    self.ranges[expr], self.of[expr] = self._range_of_entries(expr), Sum(((expr, 1),), 0)
                else:
                    self.of[expr] = self._linear(expr) or self._atom(expr, self._range_of_atom(expr))
            else:
                self.of[expr] = Sum((), normalize(plain(expr)))

    def _assume(self, condition: Expr) -> None:
        if condition.op == "not" and condition.args[0].op in COMPARISONS:
            condition = negate(condition.args[0])
        if self._varying.isdisjoint(postorder([condition])):
            self._require(condition)
        elif condition.op in COMPARISONS and condition.op != "!=":
            self._add(postorder(condition.args))
            for sign in {"==": (1, -1), ">": (1,), ">=": (1,)}.get(condition.op, (-1,)):
                gap = self.combine(zip((self.of[arg] for arg in condition.args), (sign, -sign), strict=True))
                self._bound(gap._replace(start=normalize(gap.start - int(condition.op in ("<", ">")))))
        else:
            self.is_box = False

    def _require(self, claim: Claim) -> None:
        if claim is not True and claim is not ALWAYS:
            self.room.append(NEVER if claim is False else claim)
            self.domain = self.domain.assuming(self.room[-1:])

    def _bound(self, gap: Sum) -> None:
        """Use that a sum is never negative."""
        if not gap.terms:
            self._require(at_most(0, gap.start))
            return
        weights = [weight for _, weight in gap.terms]
        factor = math.gcd(*[weight if isinstance(weight, int) else 1 for weight in weights])
        factor *= -1 if self.at_most(weights[0], 0) else 1
        form = Sum(tuple((atom, _divide_exactly(weight, factor)) for atom, weight in gap.terms), 0)
        atom, weight = form.terms[0]
        if (ends := self.range(form)) is None:
            self.is_box = False
            return
        if len(weights) > 1 or not is_literal(weight, 1):
            atom = variable(f"group{len(self.groups)}'", None, None)
            self.groups[atom], self._place[atom] = form, len(self._place)
            self.of = {expr: self.combine([(total, 1)]) for expr, total in self.of.items()}
        self.is_box &= not atom.args and atom not in self.groups
        low, high = ends
        reach = gap.start if abs(factor) == 1 else floor_quotient(gap.start, abs(factor))
        if factor > 0:
            low = self.larger(low, normalize(-reach))
        else:
            high = self.smaller(high, reach)
        self.ranges[atom] = low, high
        self._require(at_most(low, high))

    def larger(self, a: Extent, b: Extent) -> Extent:
        return b if self.at_most(a, b) else a if self.at_most(b, a) else maximum(a, b)

    def smaller(self, a: Extent, b: Extent) -> Extent:
        return b if self.at_most(b, a) else a if self.at_most(a, b) else minimum(a, b)

    def at_most(self, a: Extent, b: Extent) -> bool:
        """Whether `a <= b` is proved for every size."""
        if isinstance(a, int) and isinstance(b, int):
            return a <= b
        if (a, b) not in self._settled:
            self._settled[a, b] = self.domain.proves(at_most(a, b))
        return self._settled[a, b]

    def range(self, total: Sum) -> Range | None:
        low = high = total.start
        for atom, weight in total.terms:
            ends = self.ranges[atom]
            if ends is None:
                return None
            if not self.at_most(0, weight):
                if not self.at_most(weight, 0):
                    return None
                ends = ends[::-1]
            low, high = low + weight * ends[0], high + weight * ends[1]
        return normalize(low), normalize(high)

    def combine(self, parts: Iterable[tuple[Sum, Extent]]) -> Sum:
        weights: dict[Expr, Extent] = {}
        start: Extent = 0
        for part, factor in parts:
            start += part.start * factor
            for atom, weight in part.terms:
                weights[atom] = normalize(weights.get(atom, 0) + weight * factor)
        for group, (terms, _) in self.groups.items():
            scale = exact_quotient(weights.get(terms[0][0], 0), terms[0][1])
            if scale is None or is_literal(scale, 0):
                continue
            if all(is_literal(normalize(weights.get(atom, 0) - scale * w), 0) for atom, w in terms):
                weights |= {atom: 0 for atom, _ in terms}
                weights[group] = normalize(weights.get(group, 0) + scale)
        atoms = sorted(weights, key=self._place.__getitem__)
        return Sum(tuple((a, weights[a]) for a in atoms if not is_literal(weights[a], 0)), normalize(start))

    def digit(self, base: Sum, low: Extent, high: Extent | None) -> Digit:
        """The digit, of the innermost base that it is one of: `x // 4 % 3` is `(x % 12) // 4`."""
        if len(base.terms) == 1 and is_literal(base.start, 0) and is_literal(base.terms[0][1], 1):
            inner, scale = self.digits.get(base.terms[0][0], (None, 0))
            if inner is not None and scale == 1:
                last = normalize(inner.low * (low if high is None else high))
                if inner.high is None or exact_quotient(inner.high, last) is not None:
                    return Digit(inner.base, normalize(inner.low * low), inner.high if high is None else last)
        return Digit(base, low, high)

    def _atom(self, expr: Expr, ends: Range | None) -> Sum:
        if ends is not None and ends[0] == ends[1]:
            return Sum((), ends[0])
        self.ranges[expr] = ends
        return Sum(((expr, 1),), 0)

    def _linear(self, expr: Expr) -> Sum | None:
        a, b = self.of[expr.args[0]], self.of[expr.args[-1]]
        match expr.op:
            case "+" | "-":
                return self.combine([(a, 1), (b, 1 if expr.op == "+" else -1)])
            case "neg":
                return self.combine([(a, -1)])
            case "*" if not (a.terms and b.terms):
                return self.combine([(a, b.start) if a.terms else (b, a.start)])
            case "<<" if (scale := _power_of_two(expr.args[1])) is not None:
                return self.combine([(a, scale)])
            case "where" if expr.args[0].op in COMPARISONS and all(
                isinstance(arg, Const) for arg in expr.args[1:]
            ):
                return self.combine([(b, 1), (a, normalize(self.of[expr.args[1]].start - b.start))])
            case "|" | "^" if self._share_no_bit(a, b) or self._share_no_bit(b, a):
                return self.combine([(a, 1), (b, 1)])
        return None

    def _share_no_bit(self, upper: Sum, lower: Sum) -> bool:
        power = self.power_above(lower)
        return power is not None and all(
            is_multiple(part, power) for part in (upper.start, *(weight for _, weight in upper.terms))
        )

    def power_above(self, total: Sum) -> int | None:
        """The least power of two that is plainly above a sum that is never negative."""
        ends = self.range(total)
        if ends is None or not isinstance(ends[1], int) or not self.at_most(0, ends[0]):
            return None
        return 1 << ends[1].bit_length()

    def list_entries(self, lookup: Expr) -> dict[int, int]:
        """The known entries that a lookup may read, by index."""
        entries = table_of(lookup).entries or ()
        low, high = self.range(self.of[lookup.args[1]]) or (0, len(entries))
        first = max(low, 0) if isinstance(low, int) else 0
        stop = min(high + 1, len(entries)) if isinstance(high, int) else len(entries)
        return {index: entries[index] for index in range(first, stop)}

    def _range_of_entries(self, lookup: Expr) -> Range | None:
        if entries := self.list_entries(lookup).values():
            return min(entries), max(entries)
        table = table_of(lookup)
        return (
            None if table.low is None or table.high is None else (plain(table.low), normalize(table.high - 1))
        )

    def _range_of_atom(self, expr: Expr) -> Range | None:
        if (cut := self._cut(expr)) is not None:
            base, low, high, scale = cut
            self.digits[expr] = self.digit(base, low, high), scale
            ends = self.range(base)
            if high is not None and not (ends and self._is_plainly_within(ends, high)):
                ends = 0, normalize(high - 1)
            return ends and (floor_quotient(ends[0], low) * scale, floor_quotient(ends[1], low) * scale)
        if expr.op == "^":
            a, b = (self.of[arg] for arg in expr.args)
            for kept, mask in ((a, b), (b, a)):
                # The mask moves a value only within its block of `power` values.
                power, ends = self.power_above(mask), self.range(kept)
                if power and ends and self.at_most(0, ends[0]) and self.at_most(power // 2, ends[1]):
                    whole = is_multiple(normalize(ends[1] + 1), power)
                    return 0, ends[1] if whole else ends[1] | (power - 1)
        if expr.op == "%" and self.of[divisor := expr.args[1]].terms:
            limits = (self.of[arg] for arg in (divisor.args if divisor.op == "min" else [divisor]))
            ends = self.range(min(limits, key=lambda limit: len(limit.terms)))
            if ends and self.domain.assuming(self._masks).proves(divisor >= 1):
                return 0, normalize(ends[1] - 1)
        self._plain_ranges = self._plain_ranges or intervals(self.order)
        least, most = self._plain_ranges[expr]
        return None if math.inf in (-least, most) or least > most else (int(least), int(most))

    @staticmethod
    def _is_plainly_within(ends: Range, modulus: Extent) -> bool:
        return at_most(0, ends[0]) is True and at_most(ends[1] + 1, modulus) is True

    def _cut(self, expr: Expr) -> tuple[Sum, Extent, Extent | None, int] | None:
        """(base, low, high, scale) if the operator is `(base % high) // low * scale`."""
        first, last = expr.args[0], expr.args[-1]
        a, b = self.of[first], self.of[last]
        if expr.op in ("//", "%") and not b.terms and self.at_most(1, b.start):
            return (a, b.start, None, 1) if expr.op == "//" else (a, 1, b.start, 1)
        if expr.op == ">>" and (scale := _power_of_two(last)) is not None:
            return a, scale, None, 1
        if expr.op == "&":
            base, mask = (b, first) if isinstance(first, Const) else (a, last)
            if isinstance(mask, Const) and mask.value > 0:
                low = mask.value & -mask.value
                if (mask.value + low).bit_count() == 1:
                    return base, low, mask.value + low, low
        return None


def negate(condition: Expr) -> Expr:
    opposite = _OPPOSITES.get(condition.op)
    return node("not", condition) if opposite is None else node(opposite, *condition.args)


def _both_sides(condition: Expr) -> Sequence[Expr]:
    """The operands, if the condition holds just where they both do."""
    return (
        condition.args if condition.op == "and" or (condition.op == "&" and is_condition(condition)) else ()
    )


def _power_of_two(count: Expr) -> int | None:
    return 1 << count.value if isinstance(count, Const) and 0 <= count.value <= _LONGEST_SHIFT else None


def _divide_exactly(weight: Extent, factor: int) -> Extent:
    """A symbolic weight has only the factors 1 and -1."""
    return weight // factor if isinstance(weight, int) else normalize(weight * factor)
