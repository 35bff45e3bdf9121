"""Bounding a sum by cases: a min or a max in it is one of its two operands.

A *clause* is a list of sums, and stands for the greatest of them. Opening a max adds a sum to the clause, and
opening a min gives two clauses, of which the lesser counts. What is left is for `Inequalities` to add up.
"""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, TypeAlias

from ..expr.intervals import INF
from .ring import CLAMPS, Atom, Poly

if TYPE_CHECKING:
    from .inequalities import Inequalities

_Sum: TypeAlias = tuple[dict[int, int], int]
"""Terms and a positive scale. It stands for their quotient, rounded up."""

_STEPS = 160
_MOST_ATOMS = 40
_LONGEST_CLAUSE = 8
_LARGEST_COEFFICIENT = 2**128


def find_operands(atom: Atom) -> tuple[Poly, ...]:
    """The operands that the atom never falls with: those of a clamp, and a dividend over a constant."""
    if atom.op in CLAMPS:
        return atom.args
    return atom.args[:1] if atom.op == "Div" and (atom.args[1].value or 0) > 0 else ()


def has_related_parts(known: Inequalities, poly: Poly) -> bool:
    """Whether cases could beat intervals: the sum is small, and some part of it recurs or has a relation."""
    atoms = list(poly.atoms)
    for atom in atoms:
        if len(atoms) > _MOST_ATOMS:
            return False
        for operand in find_operands(atom):
            atoms += operand.atoms
    return len(set(atoms)) < len(atoms) or (
        len(poly.atoms) > 1 and any([a in known.facts or (a in known.bounds and not a.args) for a in atoms])
    )


class Cases:
    def __init__(self, known: Inequalities) -> None:
        self.known, self.ring = known, known.ring
        self._steps = _STEPS

    def find_least(self, poly: Poly, sign: int, floor: float, enough: float = INF) -> float:
        """A lower bound of sign * poly. It gives up on one of at most `floor`, and stops at `enough`."""
        low = self._least([], [({m: c * sign for m, c in poly.terms}, 1)], -INF, floor, enough)
        self.ring.work += _STEPS - self._steps
        return low

    def _least(self, plain: list[_Sum], rest: list[_Sum], low: float, floor: float, enough: float) -> float:
        """A lower bound of the clause `plain + rest`. Those in `plain` are open already, and reach `low`."""
        while rest and low < enough and self._steps > 0 and len(plain) < _LONGEST_CLAUSE:
            self._steps -= 1
            (terms, scale), *rest = rest
            if any([abs(c) > _LARGEST_COEFFICIENT for c in (scale, *terms.values())]):
                continue
            low = max(low, _round_up(self.known.interval_of_terms(terms.items())[0], scale))
            atom = self._pick(terms)
            if atom is None:
                low = max(low, self._add_up((terms, scale), plain, enough))
                plain = [*plain, (terms, scale)]
            elif atom.op == "Div":
                if atom not in self.ring.clamped:
                    low = max(low, self._add_up((terms, scale), plain, enough))
                    plain = [*plain, (terms, scale)]
                rest = [_clear_quotient(terms, scale, atom), *rest]
            else:
                a, b = [(_replace(terms, atom, arg, terms[atom.prime]), scale) for arg in atom.args]
                if is_least_of_cases(atom, terms[atom.prime]):
                    first = self._least(plain, [a, *rest], low, floor, enough)
                    if first <= floor:
                        return low
                    return min(first, self._least(plain, [b, *rest], low, floor, min(first, enough)))
                rest = [a, b, *rest]
        return low

    def _pick(self, terms: dict[int, int]) -> Atom | None:
        """The next atom to open. One that gives two clauses goes first, so each is settled its own way."""
        factored, clamped = self.ring.factored, self.ring.clamped
        atoms = [factored[m][0] for m in terms if len(factored[m]) == 1 and find_operands(factored[m][0])]

        def rank(atom: Atom) -> tuple[bool, bool, int]:
            return atom in clamped, atom.op == "Div" or is_least_of_cases(atom, terms[atom.prime]), atom.prime

        return max(atoms, key=rank, default=None)

    def _add_up(self, new: _Sum, others: list[_Sum], enough: float) -> float:
        """The greater of two sums is at least any mean of them, and the best mean cancels a term."""
        (terms, scale), known = new, self.known
        low = _round_up(known.find_least(terms), scale)
        for (other, unit), (m, c) in itertools.product(others, terms.items()):
            if low < enough and m != 1 and (k := other.get(m, 0)) * c < 0:
                mean = {n: terms.get(n, 0) * abs(k) + other.get(n, 0) * abs(c) for n in {*terms, *other}}
                low = max(low, _round_up(known.find_least(mean), scale * abs(k) + unit * abs(c)))
        return low


def is_least_of_cases(clamp: Atom, coefficient: int) -> bool:
    """Whether a sum with this term is the lesser of the two sums that have an operand in its place."""
    return (clamp.op == "Min") == (coefficient > 0)


def _replace(terms: dict[int, int], atom: Atom, poly: Poly, times: int) -> dict[int, int]:
    total = {**terms, atom.prime: 0}
    for m, c in poly.terms:
        total[m] = total.get(m, 0) + c * times
    return {m: c for m, c in total.items() if c}


def _clear_quotient(terms: dict[int, int], scale: int, quotient: Atom) -> _Sum:
    """A sum that is no greater, by x - d < (x // d)*d <= x."""
    x, d, c = quotient.args[0], quotient.args[1].constant, terms[quotient.prime]
    common = math.gcd(c, d)
    total = _replace({m: k * (d // common) for m, k in terms.items()}, quotient, x, c // common)
    if c > 0:
        total[1] = total.get(1, 0) - (d - 1) * (c // common)
    return total, scale * (d // common)


def _round_up(value: float, scale: int) -> float:
    return value if value in (INF, -INF) else -(-value // scale)
