"""What the search pays for one operator or one sum: a `CostModel`'s prices, or the machine's."""

from __future__ import annotations

from collections.abc import Sequence

from ...expr.cost import DEFAULT_COST, CostModel, is_shift, price_operator
from ...expr.operators import OPERATORS, QUOTIENT_OF
from ..inequalities import Inequalities
from ..ring import NOTATION, Atom, Poly, Ring, atoms_within
from .writing import Item

QUOTIENTS = {OPERATORS[op].atom: pair[1] for pair in QUOTIENT_OF.items() for op in pair}
"""Each kind of division, with a name that a quotient and its remainder share."""

# Instructions, as clang and ptxas compile 32-bit arithmetic for sm_90.
_BY_CONSTANT = 2.5, 1.0
"""A quotient, and what its remainder adds: a multiplication and shifts, then one multiply-add."""
_BY_CONSTANT_NARROW = 5.0, 3.0
"""Compilers divide a number below `_NARROW` in 16 bits, which the hardware has to mask and widen again."""
_BY_VARIABLE = 18.0, 1.0
_NARROW = 2**16
_FLOOR_BY_CONSTANT, _FLOOR_BY_VARIABLE, _TRUNCATION = 6, 10, 2
"""What an operand that may be negative adds."""
_CHAIN = 0.75
"""A quotient of a quotient waits for it, and often compiles longer than one division by the product."""
_LISTED_SHARE = 0.25
_CONDITIONS = frozenset({"NonNeg", "Zero", "Both", "Either"})


class ListedPrices:
    """The prices of a `CostModel`, with the signs that the rules found."""

    def __init__(self, known: Inequalities, model: CostModel) -> None:
        self.known, self.model = known, model

    def of_operator(self, op: str, operands: Sequence[Item], *, paired: bool = False) -> float:
        """`paired` says of a quotient or a remainder that the other of the two is paid for already."""
        if op in ("Leaf", "Same"):
            return 0
        if op not in NOTATION:  # A comparison.
            return self.model.simple
        if op not in QUOTIENTS:  # A literal factor is priced with its sum.
            return price_operator(self.model, NOTATION[op], None, None)
        x, d = _as_division(operands)
        price = price_operator(self.model, NOTATION[op], None, d.value, signed=self._is_signed(x, d))
        return min(price, self.model.remainder_beside_quotient) if paired else price

    def of_sum(self, poly: Poly) -> float:
        """Follows sums.py: equal coefficients share a multiplication, and those a shift apart, most of it."""
        if not poly.atoms:
            return 0
        factors, strides = _find_products(self.known.ring, poly)
        families = {coefficient // (coefficient & -coefficient) for coefficient, _ in strides} - {1}
        needs_negation = all([coefficient == -1 and monomial != 1 for monomial, coefficient in poly.terms])
        return (
            (len(poly.terms) - 1 + needs_negation) * self.model.simple
            + (len(factors) + len(families)) * self.model.multiply
            + (len(strides) - len(families)) * self.model.by_power_of_two
        )

    def _is_signed(self, x: Poly, d: Poly) -> bool:
        return not is_shift(d.value) and (self.known.range(x)[0] < 0 or self.known.range(d)[0] < 0)


class MachinePrices(ListedPrices):
    """Instructions of a 32-bit GPU after an optimising compiler. The default prices settle near ties."""

    def __init__(self, known: Inequalities, roots: Sequence[Poly]) -> None:
        super().__init__(known, DEFAULT_COST)
        self._needed = set(atoms_within(roots))

    def of_operator(self, op: str, operands: Sequence[Item], *, paired: bool = False) -> float:
        listed = super().of_operator(op, operands, paired=paired)
        if op in QUOTIENTS:
            return self._of_division(op, *_as_division(operands), paired=paired) + _LISTED_SHARE * listed
        return min(listed, 1) + _LISTED_SHARE * listed

    def of_sum(self, poly: Poly) -> float:
        """Each term is one multiply-add onto the first, which is free if it needs no multiplication."""
        if not poly.atoms or poly.atom:
            return 0
        ring = self.known.ring
        has_start = (poly.constant != 0 and len(poly.terms) == 2) or any(
            [abs(c) == 1 and len(ring.factored[m]) == 1 for m, c in poly.terms]
        )
        count: float = len(poly.terms) - has_start
        # A literal times a size is one more product, which other sums often share.
        count += sum([size != 1 for _, size in _find_products(ring, poly)[1]]) / 2
        for atom in poly.atoms:
            if atom.op in _CONDITIONS:  # A select turns it into a number.
                count += 1
            elif atom.op in ("Div", "TDiv") and _hides_remainder(ring, poly, atom):
                # `%` reads better, so this has to merge with other terms and reuse a quotient to win.
                is_alone = len(poly.atoms) <= len(atom.args[0].atoms) + 1
                is_plain = is_alone or atom not in self._needed
                count += self._of_steps(*atom.args)[1] - 0.75 + is_alone if is_plain else 0.25
        return max(count, 1) + _LISTED_SHARE * super().of_sum(poly)

    def _of_division(self, op: str, x: Poly, d: Poly, *, paired: bool) -> float:
        floors = op in ("Div", "Mod")
        if floors and is_shift(d.value):
            return 1
        quotient, remainder = self._of_steps(x, d)
        if self._is_signed(x, d):
            quotient += _TRUNCATION if not floors else _FLOOR_BY_CONSTANT if d.value else _FLOOR_BY_VARIABLE
        if paired:
            quotient = 0
        if op in ("Mod", "TRem"):
            return quotient + remainder
        inner = x.atom
        is_chained = inner is not None and inner.op == "Div" and not d.atoms and not inner.args[1].atoms
        return quotient + _CHAIN * is_chained

    def _of_steps(self, x: Poly, d: Poly) -> tuple[float, float]:
        if d.value is None:
            return _BY_VARIABLE
        return _BY_CONSTANT_NARROW if self.known.range(x)[1] < _NARROW else _BY_CONSTANT


def _hides_remainder(ring: Ring, poly: Poly, quotient: Atom) -> bool:
    """Whether the sum holds a multiple of x - x // d * d."""
    (x, d), terms = quotient.args, dict(poly.terms)
    if d.value is None or is_shift(d.value):
        return False
    times, left = divmod(-terms.get(quotient.prime, 0), d.value)
    if left or not times:
        return False
    whole = ring.existing("Same", x)
    return (whole is not None and terms.get(whole.prime) == times) or all(
        [terms.get(m) == c * times for m, c in x.terms if m != 1]
    )


def _as_division(operands: Sequence[Item]) -> tuple[Poly, Poly]:
    x, d = operands
    assert isinstance(x, Poly) and isinstance(d, Poly)
    return x, d


def _find_products(ring: Ring, poly: Poly) -> tuple[set[int], set[tuple[int, int]]]:
    """The monomials that a sum multiplies its indices by, and each coefficient above 1 with its monomial."""
    factors, strides = set(), set()
    for monomial, coefficient in poly.terms:
        if monomial != 1:
            atoms = ring.factored[monomial]
            size = 1
            if len(atoms) > 1:
                youngest = max(atoms, key=lambda atom: (not atom.is_size, atom.prime))
                factors.add(size := monomial // youngest.prime)
            if abs(coefficient) > 1:
                strides.add((abs(coefficient), size))
    return factors, strides
