"""Recovering the coordinates from the values of expressions over them, one operator at a time.

Each step is an identity whose side condition is proved first. So a formula for every coordinate proves the
expressions injective, and is their inverse. A chain of views is undone view by view, however large its shape.
"""

import math
from collections.abc import Callable, Sequence
from functools import cmp_to_key, partial
from typing import Literal, TypeAlias

from ...expr.extents import Extent, exact_quotient, is_literal, normalize, plain, weighted_sum
from ...expr.lookups import known_table
from ...expr.nodes import Expr, Var, as_expr, node, variable
from ...expr.operators import LOOKUP
from ...expr.walk import table_of
from .sums import Digit, Sum, Sums

_Piece: TypeAlias = tuple[Extent, Extent | None, Extent]
"""The low and high end of a digit, and its value."""
_Purpose: TypeAlias = Literal["formula", "proof", "guess"]
"""A proof needs only that some formula exists, and a guess may be wrong."""

LONGEST_TABLE = 1 << 16
"""The most entries of a table that is made to undo something."""


def solve_for_coordinates(
    sums: Sums, equations: Sequence[tuple[Sum, Extent]], coords: Sequence[Var], purpose: _Purpose = "formula"
) -> list[Extent] | None:
    """Each coordinate in terms of the sums' values, or None if the steps here do not find them all."""
    recovery = _CoordinateSolver(sums, purpose)
    recovery.steps += [partial(recovery.solve, total, value) for total, value in equations]
    while None in (values := [recovery.value_of(sums.of[var]) for var in coords]):
        if not (recovery.advance() or recovery.evaluate_forward()):
            return None
    return [value for value in values if value is not None]


def guess_coordinate(
    sums: Sums, total: Sum, value: Extent, coords: Sequence[Var], filler: int
) -> list[Extent]:
    """A coordinate that is likely to give the sum this value, with `filler` for each digit that is lost.

    It may be wrong or out of range, so evaluate it.
    """
    recovery = _CoordinateSolver(sums, "guess")
    recovery.steps.append(partial(recovery.solve, total, value))
    while recovery.advance() or recovery.evaluate_forward() or recovery.fill_a_gap(filler):
        pass
    return [
        recovery.known.get(var, sums.range_of(var)[0] + filler if var in sums.ranges else 0) for var in coords
    ]


def _div(value: Extent, by: Extent) -> Extent:
    return value if is_literal(by, 1) else value // by


def _mod(value: Extent, by: Extent) -> Extent:
    return 0 if is_literal(by, 1) else value % by


class _CoordinateSolver:
    def __init__(self, sums: Sums, purpose: _Purpose) -> None:
        self.sums, self.purpose = sums, purpose
        self.known: dict[Expr, Extent] = {}
        self.pieces: dict[Sum, list[_Piece]] = {}
        self.filled: set[tuple[Sum, Extent]] = set()
        self.steps: list[Callable[[], bool]] = []
        """Each returns whether it is finished. If not, it is tried again when more is known."""
        for atom, ends in sums.ranges.items():
            if ends is not None and ends[0] == ends[1]:  # A mask leaves it one value.
                self.learn(atom, ends[0])

    def advance(self) -> bool:
        before, steps, self.steps = len(self.known), self.steps, []
        waiting = [step for step in steps if not step()]
        moved = bool(self.steps) or len(self.known) > before
        self.steps += waiting
        return moved

    def value_of(self, total: Sum) -> Extent | None:
        if any(atom not in self.known for atom, _ in total.terms):
            return None
        return weighted_sum([(self.known[atom], weight) for atom, weight in total.terms], total.start)

    def learn(self, atom: Expr, value: Extent) -> None:
        self.known[atom] = value
        if atom in self.sums.digits:
            digit, scale = self.sums.digits[atom]
            self.learn_digit(digit, _div(value, scale))
        elif atom in self.sums.groups:
            self.steps.append(partial(self.solve, self.sums.groups[atom], value))
        elif atom.op == LOOKUP:
            self.undo_lookup(atom, value)
        elif atom.op == "%":
            self.steps.append(partial(self.undo_division, atom))
        elif atom.op == "^":
            a, b = (self.sums.of[arg] for arg in atom.args)
            self.steps.append(partial(self.undo_xor, a, b, value))
            for kept, mask in ((a, b), (b, a)):
                # x ^ m agrees with x above the highest bit of m, and below its lowest.
                if (power := self.sums.power_above(mask)) is not None:
                    self.learn_digit(self.sums.digit(kept, power, None), _div(value, power))
                if (power := self.power_dividing(mask)) > 1:
                    self.learn_digit(self.sums.digit(kept, 1, power), value % power)

    def undo_lookup(self, lookup: Expr, value: Extent) -> None:
        """An entry gives its index, if no other that may be read equals it."""
        table, entries = table_of(lookup), self.sums.list_entries(lookup)
        indices = {entry: index for index, entry in entries.items()}
        if not (table.injective or 0 < len(indices) == len(entries) or self.purpose == "guess"):
            return
        index: Extent
        if self.purpose == "proof":
            index = variable(f"index{len(self.known)}'", None, None)
        elif isinstance(value, int) and value in indices:
            index = indices[value]
        elif indices and (last := max(indices)) - (first := min(indices)) < LONGEST_TABLE:
            back = tuple(indices.get(entry, 0) for entry in range(first, last + 1))
            index = known_table(f"{table.name}_inverse", back)[weighted_sum([(value, 1)], -first)]
        else:
            return
        self.steps.append(partial(self.solve, self.sums.of[lookup.args[1]], index))

    def undo_division(self, remainder: Expr) -> bool:
        """x = x // y * y + x % y, for a divisor that depends on the coordinates and is known by now."""
        dividend, divisor = (self.sums.of[arg] for arg in remainder.args)
        if (by := self.value_of(divisor)) is None:
            return False
        for atom, quotient in self.known.items():
            if atom.op == "//" and self.sums.of[atom.args[1]] == divisor:
                other = self.sums.of[atom.args[0]]
                if (gap := self.find_difference(dividend, other)) is not None:
                    rest = self.known[remainder] if is_literal(gap, 0) else (self.known[remainder] - gap) % by
                    self.steps.append(partial(self.solve, other, quotient * by + rest))
                    return True
        return False

    def find_difference(self, a: Sum, b: Sum) -> Extent | None:
        """`a - b` if it is known, which x - x % m is once x // m is."""
        digit = self.sums.digit(b, 1, None)
        if digit.base == a and is_literal(digit.low, 1) and digit.high is not None:
            pieces = self.pieces.get(a, ())
            return next(
                (value * low for low, high, value in pieces if high is None and low == digit.high), None
            )
        return self.value_of(self.sums.combine([(a, 1), (b, -1)]))

    def power_dividing(self, total: Sum) -> int:
        parts = [weight * self.sums.digits.get(atom, (None, 1))[1] for atom, weight in total.terms]
        common = math.gcd(*[part if isinstance(part, int) else 1 for part in (total.start, *parts)])
        return common & -common

    def undo_xor(self, a: Sum, b: Sum, value: Extent) -> bool:
        """x ^ m = v gives x = v ^ m."""
        for kept, mask in ((a, b), (b, a)):
            if (known := self.value_of(mask)) is not None:
                self.steps.append(partial(self.solve, kept, value ^ known))
                return True
        return False

    def learn_digit(self, digit: Digit, value: Extent) -> None:
        """Join the digit to its neighbours: x % (a*b) = x // a % b * a + x % a."""
        base, low, high = digit
        if low == high:
            return
        pieces = self.pieces.setdefault(base, [])
        if above := next((piece for piece in pieces if high is not None and piece[0] == high), None):
            assert high is not None
            if (radix := exact_quotient(high, low)) is not None:
                high, value = above[1], weighted_sum([(above[2], radix), (value, 1)])
        if (below := next((piece for piece in pieces if piece[1] == low), None)) and (
            radix := exact_quotient(low, below[0])
        ) is not None:
            low, value = below[0], weighted_sum([(value, radix), (below[2], 1)])
        pieces.insert(0, (low, high, value))
        if high is None:
            self.steps.append(partial(self.solve_quotient, base, low, value))
        else:
            self.steps.append(partial(self.solve_digit, base, low, high, value))

    def unknown_part(self, total: Sum) -> tuple[Sum, Extent]:
        """The terms that are still unknown, and the value of the rest."""
        known = [(self.known[atom], weight) for atom, weight in total.terms if atom in self.known]
        unknown = tuple(term for term in total.terms if term[0] not in self.known)
        return Sum(unknown, 0), weighted_sum(known, total.start)

    def solve(self, total: Sum, value: Extent) -> bool:
        """w*x + r = v with 0 <= r < w gives x = v // w and r = v % w."""
        rest, settled = self.unknown_part(total)
        if (ends := self.sums.range(rest)) is None:
            self.solve_for_endless(rest, weighted_sum([(value, 1), (settled, -1)]))
            return False
        value = weighted_sum([(value, 1), (settled, -1), (ends[0], -1)])
        spread = normalize(ends[1] - ends[0])
        for atom, size, rising in self.heaviest_first(rest):
            low, high = self.sums.ranges[atom] or (0, 0)
            spread = normalize(spread - size * (high - low))
            if not self.sums.at_most(spread + 1, size):
                return False
            steps, value = _div(value, size), _mod(value, size)
            self.learn(atom, weighted_sum([(steps, 1)], low) if rising else high - steps)
        return True

    def solve_for_endless(self, total: Sum, value: Extent) -> None:
        """The heaviest atom needs no range."""
        endless = [term for term in total.terms if self.sums.ranges[term[0]] is None]
        others = Sum(tuple(term for term in total.terms if term not in endless), 0)
        if len(endless) == 1 and (ends := self.sums.range(others)) is not None:
            ((atom, weight),) = endless
            for size, end in ((weight, ends[0]), (normalize(-weight), ends[1])):
                if self.sums.at_most(normalize(ends[1] - ends[0] + 1), size):
                    self.learn(atom, _div(weighted_sum([(value, 1), (end, -1)]), weight))
                    return

    def heaviest_first(self, total: Sum) -> list[tuple[Expr, Extent, bool]]:
        """Each atom of a sum that has a range, with the size of its weight and whether that is positive."""
        at_most = self.sums.at_most
        sized = [(a, w, True) if at_most(0, w) else (a, normalize(-w), False) for a, w in total.terms]

        def compared(a: tuple[Expr, Extent, bool], b: tuple[Expr, Extent, bool]) -> int:
            return 1 if at_most(a[1], b[1]) else -1

        return sorted(sized, key=cmp_to_key(compared))

    def solve_quotient(self, base: Sum, divisor: Extent, value: Extent) -> bool:
        """(w*x + r) // (w*k) = x // k, for 0 <= r < w."""
        if is_literal(divisor, 1):
            return self.solve(base, value)
        if not self.unknown_part(base)[0].terms:
            return True
        sizes = [abs(weight) if isinstance(weight, int) else weight for _, weight in base.terms]
        for size in dict.fromkeys([divisor, *sizes]):
            if is_literal(size, 1) or (left := exact_quotient(divisor, size)) is None:
                continue
            scaled = [(atom, weight, exact_quotient(weight, size)) for atom, weight in base.terms]
            heavy = tuple((atom, weight) for atom, _, weight in scaled if weight is not None)
            light = tuple((atom, weight) for atom, weight, whole in scaled if whole is None)
            if not heavy or (ends := self.sums.range(Sum(light, base.start))) is None:
                continue
            carry = ends[0] // size if isinstance(ends[0], int) and isinstance(size, int) else 0
            at_most = self.sums.at_most
            if (
                at_most(1, size)
                and at_most(carry * size, ends[0])
                and at_most(ends[1] + 1, (carry + 1) * size)
            ):
                self.learn_digit(self.sums.digit(Sum(heavy, carry), left, None), value)
                break
        return True

    def solve_digit(self, base: Sum, low: Extent, high: Extent, value: Extent) -> bool:
        """x % m = v, with `least <= x < least + m`, gives x = least + (v - least) % m."""
        if not is_literal(low, 1):
            ends = self.sums.range(base)
            if ends and self.sums.at_most(0, ends[0]) and self.sums.at_most(ends[1] + 1, high):
                self.learn_digit(Digit(base, low, None), value)
            return True
        rest, settled = self.unknown_part(base)
        rest = Sum(tuple(term for term in rest.terms if exact_quotient(term[1], high) is None), 0)
        if not rest.terms:
            return True
        value = weighted_sum([(value, 1), (settled, -1)])
        if self.unwrap(rest, high, value):
            return True
        (atom, weight), *others = rest.terms
        if others or not (isinstance(weight, int) and isinstance(high, int)):
            return False
        common = math.gcd(weight, high)  # w*x = v modulo m gives x modulo m / gcd(w, m).
        factor = pow(weight // common, -1, high // common)
        return self.unwrap(Sum(((atom, 1),), 0), high // common, _div(value, common) * factor)

    def unwrap(self, total: Sum, modulus: Extent, value: Extent) -> bool:
        ends = self.sums.range(total)
        if ends is None or not self.sums.at_most(ends[1] - ends[0] + 1, modulus):
            return False
        past_least = _mod(weighted_sum([(value, 1), (ends[0], -1)]), modulus)
        self.steps.append(partial(self.solve, total, weighted_sum([(past_least, 1)], ends[0])))
        return True

    def evaluate_forward(self) -> bool:
        """Compute the atoms whose operands are known, or that are part of a known digit."""
        before = len(self.known)
        for group, total in self.sums.groups.items():
            if group not in self.known and (value := self.value_of(total)) is not None:
                self.known[group] = value
        for atom in self.sums.ranges:
            if atom not in self.known and atom.args:
                table = atom.args[: atom.op == LOOKUP]
                operands = [self.value_of(self.sums.of[arg]) for arg in atom.args[len(table) :]]
                if None not in operands:
                    self.known[atom] = plain(node(atom.op, *table, *map(as_expr, operands)))
                elif atom in self.sums.digits and (value := self.read_digit(atom)) is not None:
                    self.known[atom] = value
        return len(self.known) > before

    def fill_a_gap(self, filler: int) -> bool:
        """Make up the lowest missing digit of a sum, such as one that a repeat or a broadcast dropped."""
        for group, total in self.sums.groups.items():
            rest, settled = self.unknown_part(total)
            if group in self.known and rest.terms and (ends := self.sums.range(rest)):
                # Windows overlap, so take the last one that starts early enough.
                atom, size, rising = self.heaviest_first(rest)[0]
                low, high = self.sums.ranges[atom] or (0, 0)
                steps = self.sums.smaller(high - low, _div(self.known[group] - settled - ends[0], size))
                self.learn(atom, low + steps if rising else high - steps)
                return True
        for base, pieces in self.pieces.items():
            reach = next((high for low, high, _ in pieces if is_literal(low, 1)), 1)
            if reach is not None and (base, reach) not in self.filled and self.unknown_part(base)[0].terms:
                self.filled.add((base, reach))
                above = [low for low, _, _ in pieces if exact_quotient(low, reach) not in (None, 1)]
                nearest = next(
                    (a for a in above if all(exact_quotient(b, a) is not None for b in above)), None
                )
                self.learn_digit(Digit(base, reach, nearest), filler)
                return True
        return False

    def read_digit(self, atom: Expr) -> Extent | None:
        (base, low, high), scale = self.sums.digits[atom]
        for known_low, known_high, value in self.pieces.get(base, ()):
            below = exact_quotient(low, known_low)
            reaches = known_high is None or (
                high is not None and exact_quotient(known_high, high) is not None
            )
            if below is not None and reaches:
                digit = _div(value, below)
                if high is None:
                    return weighted_sum([(digit, scale)])
                if (radix := exact_quotient(high, low)) is not None:
                    return weighted_sum([(_mod(digit, radix), scale)])
        return None
