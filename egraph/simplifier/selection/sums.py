"""Writing one polynomial with few multiplications, given how its atoms are written."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...expr.nodes import Expr, Var, const, node
from ...expr.operators import COMPARISONS
from ..ring import Atom, Poly, Ring, add_product, content

_MOST_FACTORED_TERMS = 64


class _Summand(NamedTuple):
    """coefficient * index * size, where None stands for 1."""

    coefficient: int
    index_: Expr | None
    size: Expr | None


class SumWriter:
    def __init__(
        self, ring: Ring, written: Mapping[Atom | Poly, Expr], *, factor_sizes: bool, fuses: bool
    ) -> None:
        self.ring, self.written, self.factor_sizes = ring, written, factor_sizes
        self.fuses = fuses
        self.met_products = False

    def write(self, poly: Poly) -> Expr:
        if poly.value is not None:
            return const(poly.value)
        if (atom := poly.atom) is not None:
            return self.written[atom]
        return _total(self._parts(poly), fuses=self.fuses)

    def _parts(self, poly: Poly) -> list[_Summand]:
        ring, parts = self.ring, []
        if len(poly.terms) <= _MOST_FACTORED_TERMS and any(
            [len(ring.factored[m]) > 1 for m, _ in poly.terms]
        ):
            while (found := self._factor(poly)) is not None:
                factor, cofactor, poly = found
                parts.append(self._product(factor, cofactor))
        return parts + [self._term(monomial, coefficient) for monomial, coefficient in poly.terms]

    def _factor(self, poly: Poly) -> tuple[Poly, Poly, Poly] | None:
        """(f, h, r) with poly = f*h + r, for the factor that takes in the most terms."""
        ring = self.ring
        best, taken = None, 1
        for factor in ring.known_factors:
            if factor is not poly and all(atom in poly.atoms for atom in factor.atoms):
                cofactor, rest = _exact_part(ring, poly, factor)
                if cofactor.atoms and len(poly.terms) - len(rest.terms) > taken:
                    best, taken = (factor, cofactor, rest), len(poly.terms) - len(rest.terms)
        counts = Counter([atom for m, _ in poly.terms for atom in dict.fromkeys(ring.factored[m])])
        self.met_products = self.met_products or any([counts[atom] > taken for atom in poly.atoms])
        atoms = [
            atom for atom in poly.atoms if counts[atom] > taken and (self.factor_sizes or not atom.is_size)
        ]
        if not atoms:
            return best
        atom = max(atoms, key=lambda atom: (counts[atom], atom.is_size, -atom.prime))
        monomial, _ = content([term for term in poly.terms if term[0] % atom.prime == 0])
        factor = ring.sorted_terms(((monomial, 1),))
        cofactor = ring.sorted_terms(
            tuple([(m // monomial, c) for m, c in poly.terms if m % atom.prime == 0])
        )
        return factor, cofactor, ring.sorted_terms(tuple([t for t in poly.terms if t[0] % atom.prime]))

    def _product(self, factor: Poly, cofactor: Poly) -> _Summand:
        common = content(cofactor.terms)[1]
        if not any(abs(c) == common for m, c in cofactor.terms if m != 1):
            common = 1
        if all(c < 0 for _, c in cofactor.terms):
            common = -common
        inner = self.ring.sorted_terms(tuple([(m, c // common) for m, c in cofactor.terms]))
        return _Summand(common, self.write(inner), self.write(factor))

    def _term(self, monomial: int, coefficient: int) -> _Summand:
        atoms = self.ring.factored[monomial]
        if len(atoms) == 1:
            return _Summand(coefficient, self.written[atoms[0]], None)
        indices = sorted([self.written[atom] for atom in atoms if not atom.is_size], key=rank)
        sizes = sorted([self.written[atom] for atom in atoms if atom.is_size], key=rank)
        return _Summand(coefficient, _multiply(indices), _multiply(sizes))


def _exact_part(ring: Ring, poly: Poly, factor: Poly) -> tuple[Poly, Poly]:
    """(h, r) with poly = factor*h + r, where r adds no term, other than a constant, that poly lacks."""
    cofactor, rest = ring.divide(poly, factor)
    had = dict(poly.terms)
    if any(m != 1 and m not in had for m, _ in rest.terms):
        kept = [(m, c) for m, c in cofactor.terms if all(m * n in had or m * n == 1 for n, _ in factor.terms)]
        cofactor = ring.sorted_terms(tuple(kept))
        rest = ring.add(poly, ring.poly(add_product({}, factor.terms, kept)), -1)
    return cofactor, rest


def rank(expr: Expr | None) -> tuple[int, str, int]:
    """An order that does not depend on the input's. Variables tie, since they are in order already."""
    if expr is None or not expr.args:
        return 0, "", 0
    first = expr
    while first.args:
        first = first.args[-1] if first.args[0].op == "const" else first.args[0]
    return expr.depth, first.name if isinstance(first, Var) else "", expr.fingerprint


def _multiply(factors: Iterable[Expr]) -> Expr | None:
    product = None
    for factor in factors:
        product = factor if product is None else node("*", product, factor)
    return product


def _scale(part: _Summand, coefficient: int) -> Expr:
    """The sizes are multiplied first, since divisors and other terms are likely to hold the same product."""
    factors = [part.size, None if coefficient == 1 else const(coefficient)]
    stride = _multiply([factor for factor in factors if factor is not None])
    if part.index_ is None or stride is None:
        return const(1) if part.index_ is None and stride is None else _either(part.index_, stride)
    if part.size is None and coefficient.bit_count() > 1 and part.index_.op in COMPARISONS:
        return node("where", part.index_, stride, const(0))  # A select, where the product would be no shift.
    return node("*", part.index_, stride)


def _either(a: Expr | None, b: Expr | None) -> Expr:
    found = b if a is None else a
    assert found is not None
    return found


def _total(parts: list[_Summand], *, fuses: bool = False) -> Expr:
    """Equal coefficients share a multiplication. Unless it `fuses`, so do those a power of two apart."""
    constant = 0
    families: dict[int, list[_Summand]] = {}
    for part in parts:
        if part.index_ is None and part.size is None:
            constant += part.coefficient
        else:
            size = abs(part.coefficient)
            odd = size // (size & -size)
            families.setdefault(odd if odd > 1 and not fuses else -size, []).append(part)
    merged = []
    for key, family in families.items():
        if len(family) == 1 or key == -1:
            merged += family
            continue
        unit = min([abs(part.coefficient) for part in family])
        if all(part.coefficient < 0 for part in family):
            unit = -unit
        inner = _total([part._replace(coefficient=part.coefficient // unit) for part in family])
        merged.append(_Summand(unit, inner, None))
    return _add(merged, constant)


def _add(parts: list[_Summand], constant: int) -> Expr:
    parts.sort(
        key=lambda part: (
            part.coefficient < 0,
            part.size is None,
            -abs(part.coefficient),
            rank(part.index_),
            rank(part.size),
        )
    )
    first, *rest = parts
    if first.coefficient > 0:
        total = _scale(first, first.coefficient)
    elif constant:
        total, constant, rest = const(constant), 0, parts
    elif first.coefficient < -1:
        total = _scale(first, first.coefficient)
    else:
        total = _negate(_scale(first, 1))
    for part in rest:
        total = node("+" if part.coefficient > 0 else "-", total, _scale(part, abs(part.coefficient)))
    return node("+" if constant > 0 else "-", total, const(abs(constant))) if constant else total


def _negate(expr: Expr) -> Expr:
    """-(-x // d) is what cdiv(x, d) means."""
    if expr.op == "//" and expr.args[0].op == "neg":
        return node("cdiv", expr.args[0].args[0], expr.args[1])
    return node("neg", expr)
