"""Equations between sums that egglog proved, such as x = (x // 8)*8 + x % 8.

Subtracting a multiple of one from a polynomial applies it whatever the order of the terms, which is how
digits are put back together without associativity or commutativity in the e-graph.
"""

from __future__ import annotations

from collections.abc import Iterator

from .ring import Atom, Poly, Ring

_FILED_UNDER = 3
_MOST_PER_ATOM = 8


class Equations:
    """Polynomials that are 0, filed under their heaviest atoms."""

    def __init__(self, ring: Ring) -> None:
        self.ring = ring
        self.about: dict[Atom, tuple[Poly, ...]] = {}

    def copy(self) -> Equations:
        twin = Equations(self.ring)
        twin.about = dict(self.about)
        return twin

    def add(self, zero: Poly, *, under_leaves: bool = False) -> None:
        if zero.terms and zero.terms[-1][1] < 0:
            zero = self.ring.scale(zero, -1)
        # Its heaviest atoms are the quotient and the remainder. The rest belong to the dividend, which has
        # many equations and is no sign that any of them applies.
        heaviest = sorted(zero.atoms, key=lambda atom: -atom.weight)
        for atom in heaviest[:_FILED_UNDER]:
            if (atom.args or under_leaves) and zero not in (known := self.about.get(atom, ())):
                self.about[atom] = (*known[-_MOST_PER_ATOM:], zero)

    def remove_about(self, atom: Atom) -> tuple[Poly, ...]:
        removed = self.about.pop(atom, ())
        for zero in removed:
            for other in zero.atoms:
                if other in self.about:
                    self.about[other] = tuple([kept for kept in self.about[other] if kept is not zero])
        return removed

    def eliminations(self, poly: Poly) -> Iterator[tuple[Poly, dict[int, int]]]:
        """Each way to cancel one atom of the polynomial: the equation, and the terms to add."""
        for atom in poly.atoms:
            if zeros := self.about.get(atom):
                wanted = cofactor(poly, atom)
                self.ring.work += len(zeros)
                for zero in zeros:
                    if (change := self._cancelling(wanted, zero, atom)) is not None:
                        yield zero, change

    def eliminate(self, poly: Poly, atom: Atom, zero: Poly) -> Poly | None:
        """The polynomial with the atom cancelled by this equation, if it can be."""
        wanted = cofactor(poly, atom)
        change = self._cancelling(wanted, zero, atom) if wanted else None
        return None if change is None else self.apply_change(poly, change)

    def _cancelling(
        self, wanted: tuple[tuple[int, int], ...], zero: Poly, atom: Atom
    ) -> dict[int, int] | None:
        ring, held = self.ring, cofactor(zero, atom)
        if len(wanted) == 1 == len(held):
            (m, c), (n, k) = wanted[0], held[0]
            if m % n or c % k:
                return None
            m, c = m // n, -c // k
            return {m * n: c * k for n, k in zero.terms}
        times = ring.exact_quotient(ring.sorted_terms(wanted), ring.sorted_terms(held))
        if times is None:
            return None
        return {m: -c for m, c in ring.multiply(times, zero).terms}

    def apply_change(self, poly: Poly, change: dict[int, int]) -> Poly:
        terms = dict(poly.terms)
        for monomial, coefficient in change.items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return self.ring.poly(terms)

    def merge(self, poly: Poly) -> Poly:
        """Apply equations for as long as they make the sum lighter.

        Only whole digits merge: trading part of one for `x - (x // c)*c` would lose its range.
        """
        for _ in range(2 * len(poly.terms) - 2):
            terms = dict(poly.terms)
            for zero, change in self.eliminations(poly):
                if self._takes_whole_terms(terms, zero, change):
                    other = self.apply_change(poly, change)
                    if other.weight < poly.weight or _is_shorter(other, poly):
                        poly = other
                        break
            else:
                break
        return poly

    def as_digits(self, poly: Poly) -> Poly:
        """Write x*k + (x // d)*c as (x % d)*k + (x // d)*(c + d*k) where c and k have opposite signs.

        The two terms then no longer depend on each other, so adding their ranges loses nothing. That matters
        in a long chain, where loose ranges compound. In a short one it loses more than it gains.
        """
        for quotient in sorted(poly.atoms, key=lambda atom: atom.prime):
            if quotient.op != "Div" or quotient not in poly.atoms:
                continue
            dividend = quotient.args[0].atoms
            if not dividend or not all([atom in poly.atoms for atom in dividend]):
                continue
            pivot = max(dividend, key=lambda atom: (not atom.is_size, atom.prime))
            sign = cofactor(quotient.args[0], pivot)[-1][1] * cofactor(poly, pivot)[-1][1]
            if sign * cofactor(poly, quotient)[-1][1] > 0:
                continue
            for zero in self.about.get(quotient, ()):
                change = self._cancelling(cofactor(poly, pivot), zero, pivot) if pivot in zero.atoms else None
                if change is not None:
                    other = self.apply_change(poly, change)
                    if len(other.atoms) <= len(poly.atoms) and len(other.terms) <= len(poly.terms) + 1:
                        poly = other
                        break
        return poly

    def _takes_whole_terms(self, terms: dict[int, int], zero: Poly, change: dict[int, int]) -> bool:
        shrunk = 0
        for monomial, step in change.items():
            if monomial != 1 and (held := terms.get(monomial)):
                if held + step and any(a.args and a in zero.atoms for a in self.ring.factored[monomial][-1:]):
                    return False
                shrunk += abs(held + step) < abs(held)
        return shrunk > 1


def _is_shorter(new: Poly, old: Poly) -> bool:
    """x - x % d is as heavy as (x // d)*d, which has the tighter range."""
    return len(new.terms) < len(old.terms) and new.weight <= old.weight + 2


def cofactor(poly: Poly, atom: Atom) -> tuple[tuple[int, int], ...]:
    """The terms that the atom is multiplied by."""
    prime = atom.prime
    return tuple([(m // prime, c) for m, c in poly.terms if not m % prime])
