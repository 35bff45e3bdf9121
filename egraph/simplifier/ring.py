"""Polynomials over atoms: the ring arithmetic that the e-graph leaves to Python.

An atom is anything that is not a sum or a product: a variable, or an operator such as Div on polynomials.
Each atom owns a prime, and a monomial is the product of its atoms' primes, so that multiplying, dividing and
finding common factors of monomials are single integer operations. Primes never leave Python.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ..expr.intervals import LARGEST
from ..expr.nodes import Expr, Table
from ..expr.operators import COMMUTATIVE, DIVISIONS, LOOKUP, MEANING, OPERATORS

Term: TypeAlias = tuple[int, int]
"""A monomial and its coefficient. The monomial 1 is the constant term."""

_MOST_PRODUCT_TERMS = 64
_HIGHEST_DEGREE = 32
_LONGEST_SHIFT = 128

NOTATION = {row.atom: op for op, row in OPERATORS.items() if row.atom} | {"Lookup": LOOKUP}
SYMMETRIC = frozenset(atom for atom, op in NOTATION.items() if op in COMMUTATIVE) - {"Mul"}
CLAMPS = ("Min", "Max")
_DIVISIONS = frozenset(atom for atom, op in NOTATION.items() if op in DIVISIONS)
_MEANING: dict[str, Callable[..., int]] = {
    **{op: MEANING[symbol] for op, symbol in NOTATION.items() if symbol != LOOKUP},
    "NonNeg": lambda x: int(x >= 0),
    "Zero": lambda x: int(x == 0),
    "Both": lambda a, b: int(a != 0 and b != 0),
    "Either": lambda a, b: int(a != 0 or b != 0),
}

# An atom weighs `nesting` times its operands, plus a constant. An equality is used as a rewrite only toward
# lighter atoms, so these choose the normal form: Div outweighs Mod, which puts a digit's division inside its
# remainder, and And outweighs the digit that a mask picks. They are not prices.
_WEIGHTS = {
    "Div": (3, 12),
    "Mod": (2, 12),
    "TDiv": (4, 30),
    "TRem": (3, 30),
    "NonNeg": (2, 6),
    "Zero": (2, 24),
    "Both": (1, 4),
    "Either": (1, 4),
    "And": (7, 60),
    "Or": (7, 60),
    "Xor": (7, 60),
    "Shl": (4, 30),
    "Shr": (4, 30),
}
_USUAL_WEIGHT = (2, 12)
_NEGATIVE_DIVISOR = 16


class Oversized(Exception):
    """A coefficient passed `LARGEST`. The question is then answered with its input."""


class Atom:
    __slots__ = ("args", "depth", "expr", "is_size", "op", "poly", "prime", "weight")

    op: str
    """A constructor of arithmetic.egg, or "Leaf" for something that the engine does not look into."""
    args: tuple[Poly, ...]
    expr: Expr
    """How a leaf is written."""
    prime: int
    """Grows with age: an atom's operands hold only smaller primes."""
    weight: int
    depth: int
    is_size: bool
    """Whether it is made of symbolic sizes alone."""
    poly: Poly


class Poly:
    """Interned by its ring, so identity is equality. Terms are sorted, with the constant first."""

    __slots__ = ("atoms", "index", "terms", "value", "weight")

    terms: tuple[Term, ...]
    atoms: tuple[Atom, ...]
    index: int
    weight: int
    value: int | None
    """The integer, if it is one."""

    @property
    def constant(self) -> int:
        return self.terms[0][1] if self.terms and self.terms[0][0] == 1 else 0

    @property
    def atom(self) -> Atom | None:
        """The atom, if the polynomial is exactly one."""
        return self.atoms[0] if self.atoms and self.atoms[0].poly is self else None

    def magnitude(self) -> int:
        return sum([abs(coefficient) for _, coefficient in self.terms])


class TableRanges(NamedTuple):
    table: Table
    length: Poly
    low: Poly | None
    high: Poly | None


def weigh(atom: Atom) -> tuple[int, int, int]:
    """A total order on atoms, lightest first."""
    return atom.weight, sum([arg.magnitude() for arg in atom.args]), atom.prime


@functools.cache
def _primes_below(limit: int) -> list[int]:
    sieve = bytearray([1]) * limit
    for n in range(2, math.isqrt(limit) + 1):
        sieve[n * n :: n] = bytes(len(range(n * n, limit, n)))
    return [n for n in range(2, limit) if sieve[n]]


def _primes() -> Iterator[int]:
    used = 0
    for bits in itertools.count(10, 2):
        table = _primes_below(1 << bits)
        yield from table[used:]
        used = len(table)


class Ring:
    """The atoms and polynomials of one question."""

    def __init__(self) -> None:
        self.polys: list[Poly] = []
        self.work = 0
        """How many terms have been made: the Python side of the budget."""
        self.known_factors: dict[Poly, None] = {}
        """Sums that the input multiplied by, such as n + 1, which expansion would otherwise hide."""
        self.clamped: set[Atom] = set()
        """Each min and max, and each atom with one inside it."""
        self.tables: dict[Poly, TableRanges] = {}
        """The leaf of each table. It stands only as the first operand of a Lookup, and has no range."""
        self._interned: dict[tuple[Term, ...], Poly] = {}
        self._atoms: dict[object, Atom] = {}
        self.factored: dict[int, tuple[Atom, ...]] = {1: ()}
        self._primes = _primes()
        self.zero, self.one, self.minus_one = self.const(0), self.const(1), self.const(-1)

    def sorted_terms(self, terms: tuple[Term, ...]) -> Poly:
        """The polynomial of terms that are already in order, none of them 0."""
        poly = self._interned.get(terms)
        if poly is not None:
            return poly
        poly = self._interned[terms] = Poly()
        atoms: tuple[Atom, ...] = ()
        weight, linear = 0, True
        for monomial, coefficient in terms:
            if coefficient < 0:
                weight += 1
            if coefficient != 1 and coefficient != -1:
                if not -LARGEST < coefficient < LARGEST:
                    raise Oversized
                if monomial != 1:
                    weight += 2
            if monomial != 1:
                factors = self.factored.get(monomial) or self.factors(monomial)
                atoms += factors
                linear = linear and len(factors) == 1
                for atom in factors:
                    weight += atom.weight + 2
        poly.terms, poly.index, poly.weight = terms, len(self.polys), weight
        poly.atoms = atoms if linear else tuple(dict.fromkeys(atoms))
        poly.value = None if atoms else terms[0][1] if terms else 0
        self.polys.append(poly)
        self.work += len(terms)
        return poly

    def poly(self, terms: dict[int, int]) -> Poly:
        kept = [term for term in terms.items() if term[1]] if 0 in terms.values() else terms.items()
        return self.sorted_terms(tuple(sorted(kept)))

    def const(self, value: int) -> Poly:
        return self.sorted_terms(((1, value),) if value else ())

    def factors(self, monomial: int) -> tuple[Atom, ...]:
        """The atoms of a monomial, oldest first, with repeats."""
        if monomial in self.factored:
            return self.factored[monomial]
        found: list[Atom] = []
        rest, atoms = monomial, iter(self._atoms.values())
        while rest not in self.factored:
            atom = next(atoms)
            while rest % atom.prime == 0:
                found.append(atom)
                rest //= atom.prime
        factors = self.factored[monomial] = (*found, *self.factored[rest])
        return factors

    def _new_atom(self, key: object, op: str, args: tuple[Poly, ...], weight: int) -> Atom:
        atom = self._atoms[key] = Atom()
        atom.op, atom.args, atom.weight, atom.prime = op, args, weight, next(self._primes)
        depth, is_size = 0, True
        for arg in args:
            for inner in arg.atoms:
                is_size = is_size and inner.is_size
                if inner.depth > depth:
                    depth = inner.depth
        atom.depth, atom.is_size = depth + 1, is_size
        self.factored[atom.prime] = (atom,)
        atom.poly = self.sorted_terms(((atom.prime, 1),))
        return atom

    def leaf(self, expr: Expr, *, is_size: bool = False) -> Atom:
        atom = self._atoms.get(expr)
        if atom is None:
            atom = self._new_atom(expr, "Leaf", (), 0)
            atom.expr, atom.is_size = expr, is_size
        return atom

    def apply(self, op: str, *args: Poly) -> Poly:
        """A constructor on polynomials: an atom, unless it is ring arithmetic or all of them are integers."""
        if op == "Mul":
            return self.multiply(*args)
        if op in SYMMETRIC and args[0].terms[::-1] < args[1].terms[::-1]:
            args = args[::-1]
        elif op == "Zero" and args[0].terms and args[0].terms[-1][1] < 0:
            args = (self.scale(args[0], -1),)
        atom = self._atoms.get((op, args))
        if atom is not None:
            return atom.poly
        values = [arg.value for arg in args]
        if op == "Lookup":
            if (index := values[1]) is not None and (entries := self.tables[args[0]].table.entries):
                if not 0 <= index < len(entries):
                    raise ZeroDivisionError
                return self.const(entries[index])
        elif op in ("Shl", "Shr") and (count := values[1]) is not None:
            if count < 0:
                raise ZeroDivisionError  # The engine's one signal that a term is defined nowhere.
            if count <= _LONGEST_SHIFT:
                return self.apply("Mul" if op == "Shl" else "Div", args[0], self.const(1 << count))
        elif None not in values and (op not in _DIVISIONS or values[1]):
            return self.const(_MEANING[op](*values))
        if op in _DIVISIONS:
            if values[1] == 0:
                raise ZeroDivisionError
            if values[1] == 1:
                return args[0] if op in ("Div", "TDiv") else self.zero
        return self.opaque(op, *args).poly

    def existing(self, op: str, *args: Poly) -> Atom | None:
        return self._atoms.get((op, args))

    def opaque(self, op: str, *args: Poly) -> Atom:
        atom = self._atoms.get((op, args))
        if atom is None:
            nesting, weight = _WEIGHTS.get(op, _USUAL_WEIGHT)
            if op in _DIVISIONS:
                weight += nesting * args[0].weight + args[1].weight
                if args[1].terms[-1][1] < 0:
                    weight += args[0].weight + _NEGATIVE_DIVISOR
            else:
                weight += nesting * sum([arg.weight for arg in args])
            atom = self._new_atom((op, args), op, args, weight)
            if op in CLAMPS or (self.clamped and any([not self.clamped.isdisjoint(a.atoms) for a in args])):
                self.clamped.add(atom)
        return atom

    def add(self, a: Poly, b: Poly, times: int = 1) -> Poly:
        """a + times * b."""
        if not b.terms:
            return a
        terms = dict(a.terms)
        for monomial, coefficient in b.terms:
            terms[monomial] = terms.get(monomial, 0) + coefficient * times
        return self.poly(terms)

    def shift(self, a: Poly, by: int) -> Poly:
        """a + by."""
        constant = a.constant
        rest = a.terms[1:] if constant else a.terms
        return self.sorted_terms(((1, constant + by), *rest) if constant + by else rest)

    def scale(self, a: Poly, coefficient: int, monomial: int = 1) -> Poly:
        if not coefficient:
            return self.zero
        return self.sorted_terms(tuple([(m * monomial, c * coefficient) for m, c in a.terms]))

    def multiply(self, a: Poly, b: Poly) -> Poly:
        """The product, expanded unless that would be large."""
        if a.value is not None:
            return self.scale(b, a.value)
        if b.value is not None:
            return self.scale(a, b.value)
        too_long = len(a.terms) > 1 and len(b.terms) > 1 and len(a.terms) * len(b.terms) > _MOST_PRODUCT_TERMS
        if too_long or self._degree(a) + self._degree(b) > _HIGHEST_DEGREE:
            return self.opaque("Mul", a, b).poly
        return self.poly(add_product({}, a.terms, b.terms))

    def _degree(self, a: Poly) -> int:
        return max([len(self.factored[monomial]) for monomial, _ in a.terms])

    def mad(self, h: Poly, g: Poly, low: Poly) -> Poly:
        """h * g + low."""
        if g.value is not None:
            return self.add(low, h, g.value)
        return self.add(low, self.multiply(h, g))

    def divide(self, x: Poly, d: Poly) -> tuple[Poly, Poly]:
        """(h, r) with x = h*d + r, where h takes the terms that d's leading term divides exactly."""
        lead, unit = d.terms[-1]
        if len(d.terms) == 1:
            whole, rest = [], []
            for term in x.terms:
                if term[1] % unit or term[0] % lead:
                    rest.append(term)
                else:
                    whole.append((term[0] // lead, term[1] // unit))
            if not whole:
                return self.zero, x
            return self.sorted_terms(tuple(whole)), self.sorted_terms(tuple(rest))
        left, quotient = dict(x.terms), dict[int, int]()
        for _ in range(4 * _MOST_PRODUCT_TERMS):
            top = max([m for m, c in left.items() if c and not m % lead and not c % unit], default=0)
            if not top:
                break
            quotient[top // lead] = left[top] // unit
            add_product(left, ((top // lead, -(left[top] // unit)),), d.terms)
        return self.poly(quotient), self.poly(left)

    def exact_quotient(self, x: Poly, d: Poly) -> Poly | None:
        quotient, rest = self.divide(x, d)
        return None if rest.terms else quotient

    def substitute(self, poly: Poly, values: dict[Atom, Poly]) -> Poly:
        terms: dict[int, int] = {}
        for monomial, coefficient in poly.terms:
            product = self.one
            for atom in self.factored[monomial]:
                if atom in values:
                    monomial //= atom.prime
                    product = values[atom] if product is self.one else self.multiply(product, values[atom])
            for m, c in product.terms:
                terms[m * monomial] = terms.get(m * monomial, 0) + c * coefficient
        return self.poly(terms)

    def note_factor(self, poly: Poly) -> None:
        if 1 < len(poly.terms) <= 4 and len(self.known_factors) < 12:
            monomial, coefficient = content(poly.terms)
            sign = 1 if poly.terms[-1][1] > 0 else -1
            primitive = tuple([(m // monomial, c // coefficient * sign) for m, c in poly.terms])
            self.known_factors[self.sorted_terms(primitive)] = None


def add_product(total: dict[int, int], a: Iterable[Term], b: Iterable[Term]) -> dict[int, int]:
    """Add a * b into `total`. `b` is read once for each term of `a`."""
    for m, c in a:
        for n, k in b:
            total[m * n] = total.get(m * n, 0) + c * k
    return total


def content(terms: Iterable[Term]) -> Term:
    """The greatest term that divides all of them."""
    monomials, coefficients = zip(*terms, strict=True)
    return math.gcd(*monomials), math.gcd(*coefficients)


def atoms_within(polys: Iterable[Poly]) -> list[Atom]:
    """Every atom at any depth, oldest first, which puts operands before their users."""
    found: dict[Atom, None] = {}
    stack = list(polys)
    while stack:
        for atom in stack.pop().atoms:
            if atom not in found:
                found[atom] = None
                stack += atom.args
    return sorted(found, key=lambda atom: atom.prime)
