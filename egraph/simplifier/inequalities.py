"""Adding up inequalities: the range of a polynomial from the ranges of its atoms.

egglog's rules bound each operator. This module is the ordered ring's share: it adds and multiplies those
bounds, and cancels symbolic ones, so that `i < n` and `j < 4` give `i*4 + j < n*4`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from ..errors import InternalError
from ..expr.intervals import EVERYTHING, INF, LARGEST, Interval, clamp, times
from .cases import Cases, has_related_parts
from .ring import Atom, Poly, Ring, add_product

_MOST_TERMS = 48
_MOST_COMBINED_FACTS = 6
_STEPS = 48


class Inconsistent(InternalError):
    """The bounds leave no value: either the domain is empty or a rule is unsound. Nothing is answered."""

    def __init__(self) -> None:
        super().__init__("the e-graph united two different values, which is a fault in restride")


class Inequalities:
    def __init__(self, ring: Ring) -> None:
        self.ring = ring
        self.ranges: dict[Atom, Interval] = {}
        self.bounds: dict[Atom, tuple[Poly, ...]] = {}
        """Polynomials that are at least 0 and bound this atom by older ones. They stand in for its range."""
        self.facts: dict[Atom, tuple[Poly, ...]] = {}
        """The same for assumptions, which are tried beside its range."""
        self.sums: dict[Poly, Interval] = {}
        """What is known of a sum as a whole."""
        self.remainders: tuple[Atom, ...] = ()
        """The remainders that facts leave one value."""
        self._intervals: dict[Poly, Interval] = {}
        self._tight: dict[Poly, Interval] = {}
        self._lowest: dict[tuple[tuple[int, int], ...], float] = {}
        self._extremes: dict[tuple[Poly, int], Poly | None] = {}
        self._steps = 0

    def copy(self) -> Inequalities:
        twin = Inequalities(self.ring)
        twin.ranges, twin.bounds = dict(self.ranges), dict(self.bounds)
        twin.facts, twin.sums = dict(self.facts), dict(self.sums)
        twin.remainders = self.remainders
        return twin

    def _forget(self) -> None:
        self._intervals.clear()
        self._tight.clear()
        self._lowest.clear()
        self._extremes.clear()

    def narrow(self, atom: Atom, low: float, high: float) -> bool:
        """Intersect an atom's range with another. Says whether it shrank."""
        old_low, old_high = self.ranges.get(atom, EVERYTHING)
        if low <= old_low and high >= old_high:
            return False
        self.ranges[atom] = _meet((old_low, old_high), (low, high))
        self._forget()
        return True

    def narrow_sum(self, poly: Poly, low: float, high: float) -> None:
        """Record the range of a polynomial, as that of its atom where it has just one."""
        constant = poly.constant
        if len(poly.terms) == 1 + (constant != 0) and poly.atoms and poly.terms[-1][0] == poly.atoms[0].prime:
            unit = poly.terms[-1][1]
            ends = (low - constant, high - constant) if unit > 0 else (constant - high, constant - low)
            self.narrow(poly.atoms[0], -_floor(-ends[0], abs(unit)), _floor(ends[1], abs(unit)))
            return
        known = self.interval(poly)
        if low > known[0] or high < known[1]:
            self.sums[poly] = _meet(known, (low, high))
            self._forget()

    def bound(self, atom: Atom, slack: Poly) -> bool:
        """Record slack >= 0, where slack is ±atom plus older atoms. False if it is not."""
        known = self.bounds.get(atom, ())
        linear = all(m == atom.prime or m % atom.prime for m, _ in slack.terms)
        if (
            not linear
            or abs(dict(slack.terms)[atom.prime]) != 1
            or any(a.prime > atom.prime for a in slack.atoms)
        ):
            return False
        if slack not in known:
            self.bounds[atom] = (*known, slack)
            self._forget()
        return True

    def assume(self, slack: Poly) -> bool:
        """Record slack >= 0. Says whether that relates several atoms in a new way."""
        self.narrow_sum(slack, 0, INF)
        if not 1 < len(slack.atoms) <= _MOST_TERMS:
            return False
        ring = self.ring
        linear = [(atom, c) for atom in slack.atoms for m, c in slack.terms if m == atom.prime]
        for atom, coefficient in linear:
            own = ring.scale(atom.poly, coefficient)
            self.narrow_sum(own, -self.interval(ring.add(slack, own, -1))[1], INF)
        youngest = max(slack.atoms, key=lambda atom: atom.prime)
        known = self.facts.get(youngest, ())
        if slack in known or [m for m, _ in slack.terms if m % youngest.prime == 0] != [youngest.prime]:
            return False
        self.facts[youngest] = (*known, slack)
        self._forget()
        return True

    def assume_with_others(self, slack: Poly) -> None:
        """Record slack >= 0, and its sum with each fact that cancels a term: x < y and y < z give x < z."""
        others = [fact for facts in self.facts.values() for fact in facts] if len(slack.atoms) > 1 else []
        self.assume(slack)
        for other in others if len(others) <= _MOST_COMBINED_FACTS else ():
            coefficients = dict(other.terms)
            for m, c in slack.terms:
                if m != 1 and (k := coefficients.get(m, 0)) * c < 0:
                    total = self.ring.add(self.ring.scale(slack, abs(k)), other, abs(c))
                    if total.atoms and len(total.atoms) <= len(slack.atoms) and self.interval(total)[0] < 0:
                        self.assume(total)

    def interval(self, poly: Poly) -> Interval:
        """The range by interval arithmetic alone."""
        found = self._intervals.get(poly)
        if found is None:
            found = self.interval_of_terms(poly.terms)
            if self.sums and poly in self.sums:
                found = _meet(found, self.sums[poly])
            self._intervals[poly] = found
        return found

    def interval_of_terms(self, terms: Iterable[tuple[int, int]]) -> Interval:
        low: float = 0
        high: float = 0
        ranges, factors = self.ranges, self.ring.factored
        for monomial, coefficient in terms:
            if monomial == 1:
                low += coefficient
                high += coefficient
                continue
            atoms = factors.get(monomial) or self.ring.factors(monomial)
            least, most = ranges.get(atoms[0], EVERYTHING) if len(atoms) == 1 else self._product(atoms)
            if coefficient > 0:
                low += least * coefficient
                high += most * coefficient
            elif coefficient:
                low += most * coefficient
                high += least * coefficient
        return low, high

    def _product(self, atoms: tuple[Atom, ...]) -> Interval:
        found = self.ranges.get(atoms[0], EVERYTHING)
        for atom in atoms[1:]:
            found = times(found, self.ranges.get(atom, EVERYTHING))
        is_square = found[0] < 0 and atoms[::2] == atoms[1::2]
        return (0, found[1]) if is_square else found

    def range(self, poly: Poly) -> Interval:
        """The range, with symbolic bounds and facts where they can tighten it."""
        if poly.value is not None:
            return poly.value, poly.value
        found = self._tight.get(poly)
        if found is None:
            found = self.interval(poly)
            if self._may_cancel(poly):
                found = _meet(found, (self._search(poly, 1), -self._search(poly, -1)))
            if self.ring.clamped and self._has_cases(poly) and has_related_parts(self, poly):
                low, high = found
                cases = Cases(self).find_least(poly, 1, low), -Cases(self).find_least(poly, -1, -high)
                found = _meet(found, cases)
            self._tight[poly] = found
        return found

    def gap(self, a: Poly, b: Poly) -> float:
        """A lower bound of a - b."""
        if a.value is not None and not self._has_cases(b):
            return a.value - self.range(b)[1]
        difference = self.ring.add(a, b, -1)
        low = max(self.interval(difference)[0], self.interval(a)[0] - self.interval(b)[1])
        if low < 1 and self._may_cancel(difference):
            low = max(low, self._search(difference, 1))
        if low < 1 and self._has_cases(difference) and has_related_parts(self, difference):
            low = max(low, Cases(self).find_least(difference, 1, max(low, -1), 1))
        return low

    def _has_cases(self, poly: Poly) -> bool:
        return not self.ring.clamped.isdisjoint(poly.atoms)

    def _may_cancel(self, poly: Poly) -> bool:
        if len(poly.terms) > _MOST_TERMS:
            return False
        if self.facts and any(atom in self.facts for atom in poly.atoms):
            return True
        varying = poly.terms[1:] if poly.constant else poly.terms
        if len(varying) < 2 or (not self.bounds and len(varying) == len(poly.atoms) == self._linear(varying)):
            return False
        return len({c > 0 for _, c in varying}) == 2 or self.interval(poly)[0] < poly.constant

    def _linear(self, terms: tuple[tuple[int, int], ...]) -> int:
        return sum([len(self.ring.factored[m]) == 1 for m, _ in terms])

    def _search(self, poly: Poly, sign: int) -> float:
        return self.find_least({m: c * sign for m, c in poly.terms})

    def find_least(self, terms: dict[int, int]) -> float:
        """A lower bound of the sum of these terms."""
        low = self._lowest.get(key := tuple(terms.items()))
        if low is None:
            self._steps = _STEPS
            low = self._lowest[key] = self._least(terms)
            self.ring.work += _STEPS - self._steps
        return low

    def _least(self, terms: dict[int, int]) -> float:
        """A lower bound, by replacing the youngest atom with its bounds, and so on."""
        atom, worth_it = self._youngest(terms)
        self._steps -= 1
        if atom is None or not worth_it or self._steps < 0:
            return self.interval_of_terms(terms.items())[0]
        lows = [-_floor(-self._least(rest), scale) for rest, scale in self._eliminate(terms, atom)]
        return max(lows) if lows else self.interval_of_terms(terms.items())[0]

    def _youngest(self, terms: dict[int, int]) -> tuple[Atom | None, bool]:
        """The youngest atom, and whether elimination could beat intervals."""
        youngest, worth_it = None, False
        for monomial, coefficient in terms.items():
            if coefficient and monomial != 1:
                if not -LARGEST < coefficient < LARGEST:
                    return None, False
                atoms = self.ring.factored.get(monomial) or self.ring.factors(monomial)
                last = atoms[-1]
                worth_it = worth_it or len(atoms) > 1 or last in self.bounds or last in self.facts
                if youngest is None or last.prime > youngest.prime:
                    youngest = last
        return youngest, worth_it

    def _eliminate(self, terms: dict[int, int], atom: Atom) -> Iterator[tuple[dict[int, int], int]]:
        """Pairs (rest, scale) with scale * terms >= rest, where rest has one power of the atom fewer."""
        prime = atom.prime
        cofactor: dict[int, int] = {}
        others: dict[int, int] = {}
        for m, c in terms.items():
            if c and m % prime:
                others[m] = c
            elif c:
                cofactor[m // prime] = c
        low, high = self.interval_of_terms(cofactor.items())
        if low >= 0 or (high > 0 and self._least(cofactor) >= 0):
            sign = 1
        elif high <= 0 or self._least({m: -c for m, c in cofactor.items()}) >= 0:
            sign = -1
        else:
            return
        bounded = False
        for own, slacks in ((True, self.bounds.get(atom, ())), (False, self.facts.get(atom, ()))):
            for slack in slacks:
                unit = dict(slack.terms)[prime] * sign
                if unit > 0:  # unit * terms - sign * cofactor * slack has lost the atom.
                    bounded = bounded or own
                    tail = [(m, -c * sign) for m, c in slack.terms if m != prime]
                    yield add_product({m: c * unit for m, c in others.items()}, tail, cofactor.items()), unit
        end = self.ranges.get(atom, EVERYTHING)[sign < 0]
        if not bounded and not math.isinf(end):
            yield add_product(others, ((1, int(end)),), cofactor.items()), 1

    def extreme(self, poly: Poly, sign: int) -> Poly | None:
        """A lower (sign 1) or upper (sign -1) bound in the symbolic sizes alone."""
        if (poly, sign) not in self._extremes:
            self._extremes[poly, sign] = self._find_extreme(poly, sign)
        return self._extremes[poly, sign]

    def _find_extreme(self, poly: Poly, sign: int) -> Poly | None:
        terms = {m: c * sign for m, c in poly.terms}
        self._steps = _STEPS
        for _ in range(_STEPS):
            atoms = [a for m, c in terms.items() if c for a in self.ring.factors(m) if not a.is_size]
            if not atoms:
                return self.ring.poly({m: c * sign for m, c in terms.items()})
            youngest = max(atoms, key=lambda atom: atom.prime)
            step = next((rest for rest, scale in self._eliminate(terms, youngest) if scale == 1), None)
            if step is None or any(not -LARGEST < c < LARGEST for c in step.values()):
                break
            terms = step
        return None


def _floor(value: float, divisor: int) -> float:
    return value if value in (INF, -INF) else value // divisor


def _meet(a: Interval, b: Interval) -> Interval:
    low, high = max(a[0], b[0]), min(a[1], b[1])
    if low > high:
        raise Inconsistent
    return clamp(low, high)
