"""Guesses and lemmas about the quotients in a rule, which Z3 does not find by itself.

A guess is proved before it is used and a lemma holds of any terms, so a poor choice here can lose a proof but
cannot make a false one.
"""

import collections
import itertools
import math

import z3


def _expand(term, atoms):
    """A polynomial: the coefficient of each sorted tuple of atoms."""
    if z3.is_int_value(term):
        return {(): term.as_long()}
    total = collections.Counter()
    if z3.is_mul(term):
        for factors in itertools.product(*[_expand(part, atoms).items() for part in term.children()]):
            monomials, coefficients = zip(*factors, strict=True)
            total[tuple(sorted(itertools.chain(*monomials)))] += math.prod(coefficients)
    elif z3.is_add(term) or z3.is_sub(term):
        for place, part in enumerate(term.children()):
            (total.subtract if place and z3.is_sub(term) else total.update)(_expand(part, atoms))
    else:
        atoms[term.get_id()] = term
        total[term.get_id(),] = 1
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _terms(polynomial, atoms):
    return [math.prod(map(atoms.get, monomial), start=k) for monomial, k in polynomial.items()]


def _cofactor(monomial, factor):
    rest = collections.Counter(monomial)
    rest.subtract(factor)
    return None if min(rest.values(), default=0) < 0 else tuple(sorted(rest.elements()))


def _quotient(polynomial, divisor, equal_monomials):
    """The terms that the divisor divides, each divided by it."""
    quotient = {}
    for monomial, coefficient in polynomial.items():
        spellings = [monomial]
        spellings += [rest + b for a, b in equal_monomials if (rest := _cofactor(monomial, a)) is not None]
        for spelling in spellings:
            if (rest := _cofactor(spelling, divisor)) is not None:
                quotient[rest] = quotient.get(rest, 0) + coefficient
                break
    return quotient


def guesses(division, earlier, hypotheses):
    """Terms that might equal the quotient: an earlier one, plus any multiples between the two dividends."""
    atoms, equal_monomials = {}, []
    for equation in filter(z3.is_eq, hypotheses):
        sides = [list(_expand(side, atoms)) for side in equation.children()]
        if all(len(side) == 1 for side in sides):
            equal_monomials += itertools.permutations([side[0] for side in sides])
    x, d, _ = division
    divisor = _expand(d, atoms)
    for other_x, other_d, quotient in earlier:
        yield quotient
        if _expand(other_d, atoms) == divisor and list(divisor.values()) == [1]:
            for sign in (1, -1):
                difference = _quotient(_expand(x - sign * other_x, atoms), *divisor, equal_monomials)
                if difference:
                    yield sum(_terms(difference, atoms), sign * quotient)


def about_multiple(t, d):
    """A multiple t*d is 0 or at least as large as d."""
    cases = [(t > 0, d > 0, t * d >= d), (t < 0, d > 0, t * d <= -d)]
    cases += [(t > 0, d < 0, t * d <= d), (t < 0, d < 0, t * d >= -d)]
    return z3.And(z3.Implies(t == 0, t * d == 0), *[z3.Implies(z3.And(a, b), then) for a, b, then in cases])


def about_remainders(divisions):
    """The lemma above for the multiple of d in the difference of any two remainders by d."""
    for (x, d, p), (y, other_d, q) in itertools.combinations(divisions, 2):
        atoms = {}
        if d.eq(other_d) and len(divisor := _expand(d, atoms)) == 1:
            t = _quotient(_expand((x - p * d) - (y - q * d), atoms), *divisor, [])
            yield about_multiple(sum(_terms(t, atoms), z3.IntVal(0, d.ctx)), d)


def scaled(equation, factor):
    a, b = equation.children()
    return z3.Implies(equation, a * factor == b * factor)
