"""Spellings of tests, selects and bit operators: a shared part taken out, or a plainer congruence."""

import math
from collections.abc import Iterable, Iterator

from ..candidates.bits import BITWISE
from ..candidates.division import find_atoms, isolate
from ..ring import Atom, Poly
from ..rounds import Round
from ..scope import Scope

_ITERATIONS = 3


def find_variants(scope: Scope, live: list[Atom], sums: Iterable[Poly]) -> Iterator[tuple[Poly, Poly]]:
    """Pairs of equal polynomials, about the atoms and the sums of a result."""
    graph = Round(scope.known, scope.budget)
    for atom in live:
        if atom.op in ("NonNeg", "Zero"):
            _propose_congruence(graph, atom)
        elif atom.op in ("Where", "Both", "Either", *BITWISE):
            _propose_shared_operator(graph, atom)
        elif atom.op == "Mod" and atom.args[0] is graph.ring.one:
            graph.atom(atom)
            graph.use("variants")
        elif atom.op == "Div" and _is_carry(atom):
            graph.atom(atom)
            graph.use("spelling")
    for poly in sums:
        _propose_for_sum(graph, poly)
    if graph.rows and not scope.budget.is_spent():
        result, present = graph.saturate(only_proposed=True), set(live)
        yield from result.identities
        for members in result.classes:
            yield from [(a, b) for a in members if a.atom in present for b in members]


def _propose_for_sum(graph: Round, poly: Poly) -> None:
    ring = graph.ring
    for flag, c in find_atoms(poly, "NonNeg", "Zero", "Both", "Either"):
        if abs(c) > 1 or c < 0 < poly.constant - 1:  # One select may do for the product and the constant.
            graph.atom(
                ring.opaque("Where", flag.poly, ring.const(poly.constant + c), ring.const(poly.constant))
            )
            graph.use("selects")
    for atom, c in find_atoms(poly, "Mod") if poly.constant else ():
        x, d = atom.args
        if c < 0 and d.value is not None and x.constant == d.value - 1:  # What is missing to a multiple of d.
            graph.atom(atom)
            graph.split(x, ring.shift(x, -x.constant), ring.one, ring.const(x.constant))
            graph.use("variants")


def _is_carry(quotient: Atom) -> bool:
    """Whether it is (x % d + k) // d."""
    x, d = quotient.args
    return len(x.atoms) == 1 and x.atoms[0].op == "Mod" and x.atoms[0].args[1] is d


def _propose_shared_operator(graph: Round, atom: Atom) -> None:
    """Propose two operands that apply one operator to something in common."""
    a, b = [arg.atom for arg in atom.args[-2:]]
    if a is None or b is None or a.op != b.op or not a.args:
        return
    if atom.op == "Either" and a.op == "NonNeg" and graph.ring.add(a.args[0], b.args[0]).value == -2:
        graph.split(b.args[0], a.args[0], graph.ring.minus_one, graph.ring.const(-2))
    elif (a.op == atom.op != "Where") or set(a.args).isdisjoint(b.args):
        return
    for each in (atom, a, b):
        graph.atom(each)
    graph.use("variants")


def _propose_congruence(graph: Round, atom: Atom) -> None:
    """Propose the atom as a test of x % d == r, and the same test with x's constant and factor removed."""
    ring = graph.ring
    if (found := _read_congruence(graph, atom)) is None:
        return
    remainder, r, is_negated = found
    x, d = remainder.args
    y, s = ring.add(x, r, -1), 0
    if r.value is not None and d.value is not None:
        factor = math.gcd(*[c for m, c in y.terms if m != 1]) * (1 if y.terms[-1][1] > 0 else -1)
        factor = factor if math.gcd(factor, d.value) == 1 else 1
        s = -y.constant * pow(factor, -1, d.value) % d.value
        y = ring.poly({m: c // factor for m, c in y.terms if m != 1})
        if y is x:
            return
        _propose_unit(graph, ring.add(x, r, -1), ring.shift(y, -s), factor, d.value)
    elif r.atom is not None and r.atom.op == "Mod" and r.atom.args[1] is d:
        y = ring.add(x, r.atom.args[0], -1)
        if not y.atoms:
            return
        isolate(graph, ring.add(x, r, -1), r.atom, -1)
        graph.split(y, r.atom.args[0], ring.minus_one, x)
        if d.value is not None and y.terms[-1][1] < 0:
            _propose_test(graph, y, d, ring.zero)
            _propose_unit(graph, y, y := ring.scale(y, -1), -1, d.value)
    else:
        return
    graph.atom(atom)
    for test in (_propose_test(graph, x, d, r), _propose_test(graph, y, d, ring.const(s))):
        if is_negated:
            graph.atom(ring.opaque("Zero", test))
    graph.uses += ["congruences", "ends", "logic"]
    graph.iterations = _ITERATIONS


def _read_congruence(graph: Round, atom: Atom) -> tuple[Atom, Poly, bool] | None:
    """(x % d, r, whether negated), if the atom says just that x % d is r, or that it is not."""
    ring, (tested,) = graph.ring, atom.args
    if atom.op == "Zero" and tested.atom is not None and tested.atom.op == "Zero":
        found = _read_congruence(graph, tested.atom)
        return found and (found[0], found[1], not found[2])
    if not tested.atoms or (remainder := tested.atoms[-1]).op != "Mod" or len(tested.atoms) > 2:
        return None
    monomial, sign = tested.terms[-1]
    if monomial != remainder.prime or abs(sign) != 1:
        return None
    r = ring.add(remainder.poly, tested, -sign)
    if atom.op == "Zero":
        return remainder, r, False
    if r.value is None or (d := remainder.args[1].value) is None:
        return None
    ends = {(-1, 0): (0, False), (1, d - 1): (d - 1, False), (1, 1): (0, True), (-1, d - 2): (d - 1, True)}
    end = ends.get((sign, r.value))
    return end and (remainder, ring.const(end[0]), end[1])


def _propose_test(graph: Round, x: Poly, d: Poly, r: Poly) -> Poly:
    """Propose x % d == r, so that the rules can restate it as (x - r) % d == 0."""
    ring = graph.ring
    remainder = ring.opaque("Mod", x, d)
    difference = ring.add(remainder.poly, r, -1)
    test = ring.apply("Zero", difference)
    graph.atom(remainder)
    graph.regroup(test.atoms[0], difference)
    graph.split(difference, r, ring.minus_one, remainder.poly)
    graph.split(ring.add(x, r, -1), r, ring.minus_one, x)
    graph.gap(d, r, graph.known.gap(d, r))
    return test


def _propose_unit(graph: Round, a: Poly, b: Poly, factor: int, d: int) -> None:
    """Propose that a is b*factor modulo d, and that the factor has an inverse."""
    ring, inverse = graph.ring, pow(factor, -1, d)
    modulus = ring.const(d)
    for whole, part, times in ((a, b, factor), (b, a, inverse)):
        product, remainder = ring.scale(part, times), ring.opaque("Mod", part, modulus)
        scaled = ring.scale(remainder.poly, times)
        graph.split(product, part, ring.const(times), ring.zero)
        graph.split(scaled, remainder.poly, ring.const(times), ring.zero)
        graph.atom(remainder)
        graph.atom(ring.opaque("Mod", scaled, modulus))
        graph.use("multiples")
        graph.split(whole, ring.divide(ring.add(whole, product, -1), modulus)[0], modulus, product)
