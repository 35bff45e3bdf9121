"""The regroupings to propose with a quotient or a remainder. `operators.py` says what a candidate is."""

from collections.abc import Iterator

from ...expr.intervals import EVERYTHING
from ..ring import Atom, Poly, content
from ..rounds import Round
from .regroup import as_digits, as_near_digits, find_residues, find_units, remove_multiples

_DEEPEST_CHAIN = 4


def expose(graph: Round, poly: Poly, *ops: str) -> Atom | None:
    """If the operand is one atom of these kinds, add it to the round so that rules can match it."""
    atom = poly.atom
    if atom is None or atom.op not in ops:
        return None
    graph.atom(atom)
    return atom


def find_atoms(x: Poly, *ops: str) -> Iterator[tuple[Atom, int]]:
    """The atoms of these kinds that are terms of x, heaviest first, with their coefficients."""
    atoms = [atom for atom in x.atoms if atom.op in ops]
    if atoms:
        coefficients = dict(x.terms)
        for atom in sorted(atoms, key=lambda atom: -atom.weight):
            if atom.prime in coefficients:
                yield atom, coefficients[atom.prime]


def isolate(graph: Round, x: Poly, atom: Atom, coefficient: int) -> None:
    graph.atom(atom)
    graph.split(x, atom.poly, graph.ring.const(coefficient), graph.ring.add(x, atom.poly, -coefficient))


def propose_digits(graph: Round, x: Poly, g: Poly, *, near: bool = False) -> Poly | None:
    """Propose x as h*g + l with 0 <= l < g, and give h."""
    digits = as_digits(graph.known, x, g)
    if digits is None and near and g.value is not None:
        digits = as_near_digits(graph.known, x, g.value)
    if digits is None:
        return None
    h, low, gap = digits
    graph.split(x, h, g, low)
    graph.gap(g, low, gap)
    return h


def propose_common_factor(graph: Round, x: Poly, d: Poly, sign: int) -> bool:
    ring = graph.ring
    monomial, coefficient = content(x.terms + d.terms)
    if monomial == 1 and coefficient * sign == 1:
        return False
    g = ring.sorted_terms(((monomial, coefficient * sign),))
    graph.product(x, ring.divide(x, g)[0], g)
    graph.product(d, ring.divide(d, g)[0], g)
    graph.use("factors")
    return True


def propose_division(graph: Round, atom: Atom) -> None:
    x, d = atom.args
    first_use, is_remainder = len(graph.uses), atom.op == "Mod"
    needs_bound = not is_remainder and atom not in graph.known.bounds
    expected = _division(graph, x, d, is_remainder=is_remainder, needs_bound=needs_bound)
    uses = graph.uses[first_use:]
    if not is_remainder and (expected is not None or uses in ([], ["size-bounds"])):
        # Left unrewritten, a digit still gets its equation with the next one, whatever each becomes.
        graph.expected[atom] = atom.poly if graph.cautious or expected is None else expected
    if uses != ["small"]:  # Else it is about to vanish, and needs neither bounds nor a quotient.
        graph.rulesets.add("division")
        if is_remainder and (quotient := graph.ring.apply("Div", x, d).atom):
            graph.atom(quotient)
            # If the remainder wraps at most once, its quotient is a flag, and it needs no division.
            # Around a size that is itself rounded, the flag would only make proofs harder.
            is_plain = d.atoms and not any([part.args for part in d.atoms])
            if is_plain and (gap := graph.known.gap(twice := graph.ring.scale(d, 2), x)) > 0:
                graph.product(twice, graph.ring.const(2), d)
                graph.gap(twice, x, gap)
                graph.use("size-bounds")


def propose_quotient(graph: Round, x: Poly, d: Poly) -> None:
    _division(graph, x, d, is_remainder=False, needs_bound=True)


def _division(
    graph: Round, x: Poly, d: Poly, *, is_remainder: bool, needs_bound: bool, depth: int = 0
) -> Poly | None:
    """Propose regroupings for x // d. Gives its expected form, if that is one term or has no division."""
    ring, known = graph.ring, graph.known
    if known.range(d)[0] < 0:
        _propose_signed_division(graph, x, d)
        return None
    if (h := propose_digits(graph, x, d, near=True)) is not None:
        graph.use("small")
        return h
    if known.range(x)[0] >= known.range(d)[1]:
        graph.rulesets.add("offsets")
        if d.atoms:  # The quotient may have one value though the divisor has several.
            graph.uses += ["arithmetic", "arithmetic", "known-quotient"]
    if graph.cautious and x.atom is None:
        if needs_bound:
            _propose_size_bound(graph, x, d)
        return ring.apply("Div", x, d) if depth else None
    h, rest = remove_multiples(ring, x, d)
    if h.terms:
        graph.split(x, h, d, rest)
        graph.use("multiples")
    if found := _low_digit(graph, rest, d):
        if needs_bound:
            _propose_size_bound(graph, *found)
        return None if h.terms or is_remainder else ring.apply("Div", *found)
    if (inner := rest.atom) is not None and inner.op == "Div":
        expected = _chain(graph, inner, d, is_remainder=is_remainder, needs_bound=needs_bound, depth=depth)
        return None if h.terms else expected
    if _propose_nested(graph, rest, d, is_remainder=is_remainder):
        return None
    if needs_bound:
        _propose_size_bound(graph, rest, d)
    if not propose_common_factor(graph, rest, d, 1):
        _propose_fallbacks(graph, rest, d, is_remainder=is_remainder)
    return ring.apply("Div", x, d) if depth and not h.terms else None


def _chain(
    graph: Round, inner: Atom, d: Poly, *, is_remainder: bool, needs_bound: bool, depth: int
) -> Poly | None:
    """Candidates for (x // a) // d, which go on as those for x // (a*d)."""
    x, a = inner.args
    product = graph.ring.multiply(a, d)
    graph.atom(inner)
    graph.product(product, a, d)
    graph.use("chains")
    if is_remainder:
        _digit(graph, x, product)
    if depth >= _DEEPEST_CHAIN:
        return None
    expected = _division(graph, x, product, is_remainder=False, needs_bound=needs_bound, depth=depth + 1)
    if is_remainder and expected is not None and expected.value is not None:
        graph.use("known-quotient")
    return expected


def _propose_fallbacks(graph: Round, rest: Poly, d: Poly, *, is_remainder: bool) -> None:
    """Propose an operand with few values, with smaller coefficients, or with its signs reversed."""
    ring = graph.ring
    if d.value is not None:
        _two_values(graph, rest, d.value, is_remainder=is_remainder)
        for h, residue in find_residues(ring, rest, d.value):
            is_small = propose_digits(graph, residue, d) is not None
            if is_small or (
                is_remainder and (residue.weight, residue.magnitude()) < (rest.weight, rest.magnitude())
            ):
                graph.split(rest, h, d, residue)
                graph.uses += ["multiples", "small"] if is_small else ["multiples"]
    if 2 * sum([c < 0 for m, c in rest.terms if m != 1]) > len(rest.terms) - (rest.constant != 0):
        mirrored = ring.add(ring.minus_one, rest, -1)
        graph.split(rest, mirrored, ring.minus_one, ring.minus_one)
        graph.use("reversal")
        h, rest = remove_multiples(ring, mirrored, d)
        if h.terms:
            graph.split(mirrored, h, d, rest)
            graph.use("multiples")


def _low_digit(graph: Round, x: Poly, d: Poly) -> tuple[Poly, Poly] | None:
    """Propose the largest factor of d at which x falls into two digits. Gives the division that is left."""
    for g in find_units(graph.ring, x, d):
        a = graph.ring.exact_quotient(d, g)
        if a is not None and graph.known.range(a)[0] >= 0 and (h := propose_digits(graph, x, g, near=True)):
            graph.product(d, a, g)
            graph.use("low-digit")
            return h, a
    return None


def _propose_nested(graph: Round, x: Poly, d: Poly, *, is_remainder: bool) -> bool:
    """Propose the operators inside x that rules can match. Says whether x is just one such operator."""
    ring = graph.ring
    for inner, coefficient in find_atoms(x, "Div", "Mod", "Xor", "Or"):
        if inner.op == "Div" and abs(coefficient) == 1:
            graph.product(ring.multiply(inner.args[1], d), inner.args[1], d)
            isolate(graph, x, inner, coefficient)
            graph.use("inner-div")
            return False
        if inner.op == "Mod":
            if (is_remainder or x is inner.poly) and _inner_remainder(graph, x, inner, coefficient, d):
                return x is inner.poly
        elif inner.op != "Div" and x is inner.poly:
            graph.atom(inner)
            graph.use("bits")
            for operand in inner.args:
                if (k := ring.exact_quotient(operand, d)) is not None:
                    graph.product(operand, k, d)
    return False


def _inner_remainder(graph: Round, x: Poly, inner: Atom, coefficient: int, d: Poly) -> bool:
    """Propose a term (y % m)*c of x, if d divides m*c."""
    ring = graph.ring
    span = ring.scale(inner.args[1], coefficient)
    k = ring.exact_quotient(span, d)
    if k is None:
        return False
    isolate(graph, x, inner, coefficient)
    graph.product(span, k, d)
    graph.product(span, inner.args[1], ring.const(coefficient))
    graph.use("inner-mod")
    return True


def _digit(graph: Round, x: Poly, span: Poly) -> None:
    """Candidates for x // a % b, where a*b is the span."""
    wider = graph.ring.existing("Mod", x, span)
    if wider and span.value and graph.known.ranges.get(wider, EVERYTHING)[1] < span.value - 1:
        graph.atom(wider)
        graph.use("assumptions")
    if len(x.atoms) == 1:  # In a longer sum this would separate the digit from the others of the same number.
        any(
            _inner_remainder(graph, x, inner, coefficient, span)
            for inner, coefficient in find_atoms(x, "Mod")
        )


def _propose_size_bound(graph: Round, x: Poly, d: Poly) -> None:
    """Propose a multiple of d, in symbolic sizes, that x stays below."""
    ring, known = graph.ring, graph.known
    if not known.bounds or all([atom.is_size for atom in x.atoms]):
        return
    top = known.extreme(x, -1)
    if top is None or top.value is not None:
        return
    h, rest = ring.divide(ring.shift(top, 1), d)
    if rest.terms:
        if len(d.terms) == 1 and all(m % d.terms[0][0] == 0 for m, c in rest.terms if c > 0):
            monomial, coefficient = d.terms[0]
            h = ring.add(h, ring.poly({m // monomial: -(-c // coefficient) for m, c in rest.terms if c > 0}))
        elif known.range(rest)[1] > 0:
            h = ring.shift(h, 1)
    ceiling = ring.multiply(h, d)
    if (gap := known.gap(ceiling, top) if rest.terms else 1) > 0:
        graph.product(ceiling, h, d)
        graph.gap(ceiling, x, gap)
        graph.use("size-bounds")


def _two_values(graph: Round, x: Poly, d: int, *, is_remainder: bool) -> None:
    ring = graph.ring
    if len(x.atoms) == 1 and x.terms[-1][0] == x.atoms[0].prime and len(x.terms) == 1 + (x.constant != 0):
        low, high = graph.known.range(x.atoms[0].poly)
        if high - low == 1:
            step = x.terms[-1][1]
            flag = ring.shift(x.atoms[0].poly, -int(low))
            graph.split(x, flag, ring.const(step), ring.const(x.constant + step * int(low)))
            graph.use("two-values")
            return
    if is_remainder and d == 2 and x.constant == 1:
        propose_odd(graph, x)


def propose_odd(graph: Round, x: Poly) -> None:
    """Propose x as y + 1."""
    graph.split(x, graph.ring.shift(x, -1), graph.ring.one, graph.ring.one)
    graph.use("two-values")


def _propose_signed_division(graph: Round, x: Poly, d: Poly) -> None:
    ring = graph.ring
    if graph.known.range(d)[1] <= 0 and d.terms[-1][1] < 0:
        propose_common_factor(graph, x, d, -1)
        return
    h, rest = ring.divide(x, d)
    if not rest.terms:
        graph.product(x, h, d)
        graph.product(d, ring.one, d)
        graph.use("factors")
        return
    if h.terms:
        graph.split(x, h, d, rest)
        graph.use("multiples")
    propose_common_factor(graph, x, d, 1)
    any(_inner_remainder(graph, x, inner, coefficient, d) for inner, coefficient in find_atoms(x, "Mod"))
