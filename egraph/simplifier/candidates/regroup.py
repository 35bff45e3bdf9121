"""Ways to write a polynomial as h*g + l. All are ring identities; the rules decide which are of use."""

import itertools
import math
from collections.abc import Iterator

from ..inequalities import Inequalities
from ..ring import Atom, Poly, Ring, content

_MOST_UNITS = 10


def find_units(ring: Ring, x: Poly, d: Poly | None) -> list[Poly]:
    """Units that some of x's terms are multiples of, and d too if it is given. The largest come first."""
    if d is not None and d.value is not None:
        sizes = {math.gcd(c, d.value) for m, c in x.terms if m != 1}
        if 1 < len(sizes) <= _MOST_UNITS:
            sizes.update([math.gcd(a, b) for a, b in itertools.combinations(sizes, 2)])
        return [ring.const(size) for size in sorted(sizes, reverse=True)[:_MOST_UNITS] if 1 < size < d.value]
    found: list[Poly] = []
    for factor, rest in _sum_factors(ring, d):
        part = x if factor is ring.one else ring.divide(x, factor)[0]
        monomial, coefficient = (0, 0) if rest is None else content(rest.terms)
        common = {(math.gcd(m, monomial or 1), math.gcd(c, coefficient)) for m, c in part.terms if m != 1}
        if factor is not ring.one:
            common.add((1, 1))
        if len(common) <= _MOST_UNITS:
            pairs = itertools.combinations(list(common), 2)
            common.update([(math.gcd(a[0], b[0]), math.gcd(a[1], b[1])) for a, b in pairs])
        found += [ring.scale(factor, c, m) for m, c in sorted(common, reverse=True)[:_MOST_UNITS]]
    return [unit for unit in found if unit is not ring.one and unit is not d]


def _sum_factors(ring: Ring, d: Poly | None) -> list[tuple[Poly, Poly | None]]:
    """Pairs (f, d / f), where f is a product of sums that the input is known to multiply by."""
    pairs: list[tuple[Poly, Poly | None]] = [(ring.one, d)]
    if d is not None and len(d.terms) > 1:
        ring.note_factor(d)
        for factor, rest in pairs:
            for known in list(ring.known_factors):
                if rest is not None and len(pairs) < 8 and (left := ring.exact_quotient(rest, known)):
                    pair = (ring.multiply(factor, known), left)
                    if pair not in pairs:
                        pairs.append(pair)
    return sorted(pairs, key=lambda pair: -pair[0].terms[-1][0])


def as_digits(known: Inequalities, x: Poly, g: Poly) -> tuple[Poly, Poly, float] | None:
    """(h, l, gap) with x = h*g + l and 0 <= l <= g - gap, if moving multiples of g into h can reach that."""
    ring = known.ring
    h, low = ring.divide(x, g)
    if g.value is not None:
        least, most = known.range(low)
        if not most - least < g.value or (carry := least // g.value) != most // g.value:
            return None
        if carry:
            h, rest = ring.shift(h, int(carry)), ring.shift(low, -int(carry) * g.value)
            known.narrow_sum(rest, least - carry * g.value, most - carry * g.value)
            low = rest
        return h, low, (carry + 1) * g.value - most
    if known.range(low)[0] < 0 or known.gap(g, low) < 1:
        for carry in (1, -1) if known.facts and any([a in known.facts for a in low.atoms + g.atoms]) else ():
            rest = ring.add(low, g, -carry)  # Facts may place it between two multiples of g.
            if known.range(rest)[0] >= 0 and (gap := known.gap(g, rest)) > 0:
                return ring.shift(h, int(carry)), rest, gap
        floor = known.extreme(low, 1)
        if floor is None or not floor.terms:
            return None
        borrow, left = ring.divide(floor, g)
        if known.range(left)[0] < 0:
            borrow = ring.shift(borrow, -1)
        h, low = ring.add(h, borrow), ring.add(low, ring.multiply(borrow, g), -1)
        if known.range(low)[0] < 0:
            return None
    gap = known.gap(g, low)
    return (h, low, gap) if gap > 0 else None


def remove_multiples(ring: Ring, x: Poly, d: Poly) -> tuple[Poly, Poly]:
    """(h, r) with x = h*d + r, where r has no multiple of d and, for a constant d, a constant in [0, d)."""
    h, rest = ring.divide(x, d)
    if d.value is not None and (carry := rest.constant // d.value):
        return ring.shift(h, carry), ring.shift(rest, -carry * d.value)
    return h, rest


def find_residues(ring: Ring, x: Poly, d: int) -> Iterator[tuple[Poly, Poly]]:
    """Other pairs (h, r) with x = h*d + r: r's coefficients are the least positive, then the nearest to 0."""
    if all([0 < 2 * c <= d for m, c in x.terms if m != 1]):
        return
    seen = {x.terms}
    for offset in (0, (d - 1) // 2):
        rest = tuple([(m, r) for m, c in x.terms if (r := c % d if m == 1 else (c + offset) % d - offset)])
        if rest not in seen:
            seen.add(rest)
            kept = dict(rest)
            yield ring.poly({m: (c - kept.get(m, 0)) // d for m, c in x.terms}), ring.sorted_terms(rest)


def as_near_digits(known: Inequalities, x: Poly, g: int) -> tuple[Poly, Poly, float] | None:
    """`as_digits` where coefficients are only near multiples of g: 33*i + j is i*32 + (i + j)."""
    half = (g - 1) // 2
    rest = [(m, (c + half) % g - half) for m, c in x.terms]
    least, most = known.interval_of_terms(rest)
    if not most - least < g or least // g != most // g:
        return None
    ring = known.ring
    low = ring.shift(ring.poly(dict(rest)), -int(least // g) * g)
    return ring.divide(ring.add(x, low, -1), ring.const(g))[0], low, g - most % g


def find_common_part(ring: Ring, a: Poly, b: Poly) -> tuple[Poly, Poly, Poly, Poly] | None:
    """(h, k, g, l) with a = h*g + l and b = k*g + l, unless g is 1 and l is 0."""
    shared = dict(set(a.terms) & set(b.terms))
    if a.constant and b.constant and (a.atoms or b.atoms):
        shared[1] = (a if a.atoms else b).constant
    low = ring.poly(shared)
    a, b = ring.add(a, low, -1), ring.add(b, low, -1)
    if not a.terms and not b.terms:
        return None
    monomial, coefficient = content(a.terms + b.terms)
    monomial = math.prod([atom.prime for atom in ring.factors(monomial) if atom.is_size])
    if all(c < 0 for m, c in a.terms + b.terms if m != 1) and (a.atoms or b.atoms):
        coefficient = -coefficient
    g = ring.sorted_terms(((monomial, coefficient),))
    if g is ring.one and not shared:
        return None
    return ring.divide(a, g)[0], ring.divide(b, g)[0], g, low


def flatten(atom: Atom, most: int) -> list[Poly]:
    """The operands of a chain of the atom's operator, in order, or none if they are more than `most`."""
    operands: list[Poly] = []
    pending = [atom.poly]
    while pending:
        if len(operands) + len(pending) > most:
            return []
        poly = pending.pop()
        if (inner := poly.atom) is not None and inner.op == atom.op:
            pending += inner.args[::-1]
        else:
            operands.append(poly)
    return operands
