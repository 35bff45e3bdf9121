"""Idioms that another operator says at once, such as the flag that rounds a quotient up.

What the rules make of them is heavier at first, so it is simplified as a detour and then priced.
"""

import itertools

from ..ring import CLAMPS, Atom, Poly
from ..rounds import Round
from .choices import FLAGS
from .division import expose, find_atoms, isolate


def propose_restatements(graph: Round, poly: Poly) -> list[Atom]:
    """Propose the idioms among the terms of a sum. Gives the atoms that a rule may restate."""
    found = [atom for atom in poly.atoms if _propose_idiom(graph, atom, poly)]
    found += [
        test for atom in found if atom.op == "Where" and not atom.args[2].terms for test in atom.args[0].atoms
    ]
    for atom in found:
        graph.atom(atom)
        graph.use("restatements")
    return found + _propose_difference(graph, poly)


def _propose_difference(graph: Round, poly: Poly) -> list[Atom]:
    """Propose (x + y) // d by way of x // d, where the sum has their difference."""
    ring = graph.ring
    quotients = [
        (atom, c) for atom in poly.atoms if atom.op == "Div" for m, c in poly.terms if m == atom.prime
    ]
    for (a, c), (b, k) in itertools.combinations(quotients, 2):
        low, high = sorted([a.args[0], b.args[0]], key=lambda x: (x.weight, x.magnitude()))
        if c == -k and a.args[1] is b.args[1] and set(low.terms[low.constant != 0 :]) <= set(high.terms):
            quotient = a if a.args[0] is high else b
            graph.atom(quotient)
            graph.split(high, low, ring.one, ring.add(high, low, -1))
            graph.use("differences")
            return [quotient]
    return []


def _propose_idiom(graph: Round, atom: Atom, poly: Poly) -> bool:
    match atom.op:
        case "NonNeg":
            return len(poly.atoms) > 1 and _propose_correction(graph, atom, poly)
        case "Where" if (test := atom.args[0].atom) and not atom.args[2].terms and len(poly.atoms) > 1:
            return _propose_correction(graph, test, poly)
        case "Xor":
            return all([(flag := arg.atom) and flag.op in FLAGS for arg in atom.args])
        case "Where":
            return _propose_padding(graph, *atom.args) or _propose_tests(graph, *atom.args[1:])
        case "TDiv":
            return _propose_truncated_clamp(graph, *atom.args)
        case "Mod":
            for inner, c in find_atoms(atom.args[0], "TRem"):
                if inner.args[1] is atom.args[1]:
                    isolate(graph, atom.args[0], inner, c)
                    return True
    return False


def _find_tested_remainder(condition: Poly) -> Atom | None:
    """The remainder r, if the condition compares it with a constant."""
    test = condition.atom
    if test is None or test.op != "NonNeg" or len(test.args[0].atoms) != 1:
        return None
    (remainder,), (monomial, sign) = test.args[0].atoms, test.args[0].terms[-1]
    is_plain = monomial == remainder.prime and abs(sign) == 1
    return remainder if is_plain and remainder.op in ("Mod", "TRem") else None


def _propose_remainder_test(graph: Round, test: Atom, remainder: Atom) -> None:
    """Propose its operand as r - k or as k - r."""
    ring, (x,) = graph.ring, test.args
    sign = x.terms[-1][1]
    k = ring.const(-sign * x.constant)
    graph.atom(test)
    graph.atom(remainder)
    graph.split(
        x, *((k, ring.minus_one, remainder.poly) if sign > 0 else (remainder.poly, ring.minus_one, k))
    )
    graph.gap(remainder.args[1], k, graph.known.gap(remainder.args[1], k))


def _propose_correction(graph: Round, flag: Atom, poly: Poly) -> bool:
    """A test of a remainder that is added to the quotient, or to the remainder itself."""
    remainder = _find_tested_remainder(flag.poly)
    if remainder is None or not any(other.args == remainder.args for other in poly.atoms):
        return False
    _propose_remainder_test(graph, flag, remainder)
    return True


def _propose_padding(graph: Round, condition: Poly, a: Poly, b: Poly) -> bool:
    """Branches that differ by d - x % d, under a test of x % d."""
    ring, remainder = graph.ring, _find_tested_remainder(condition)
    if remainder is None or remainder.op != "Mod":
        return False
    test, (x, d) = condition.atoms[0], remainder.args
    padded, plain = (a, b) if test.args[0].terms[-1][1] > 0 else (b, a)
    quotient = ring.existing("Div", x, d)
    if plain is x and quotient is not None and padded is ring.mad(quotient.poly, d, d):
        graph.atom(quotient)
        graph.split(padded, quotient.poly, d, d)
    elif remainder in padded.atoms and padded is ring.add(whole := ring.add(d, plain), remainder.poly, -1):
        graph.split(whole, d, ring.one, plain)
        graph.split(padded, remainder.poly, ring.minus_one, whole)
        graph.gap(d, remainder.poly, graph.known.gap(d, remainder.poly))
    else:
        return False
    _propose_remainder_test(graph, test, remainder)
    return True


def _propose_tests(graph: Round, a: Poly, b: Poly) -> bool:
    """Branches that are comparisons of one kind, with a term in common."""
    first, second = a.atom, b.atom
    if not (first and second and first.op == second.op and first.op in ("NonNeg", "Zero")):
        return False
    if set(first.args[0].terms).isdisjoint(second.args[0].terms):
        return False
    graph.atom(first)
    graph.atom(second)
    return True


def _propose_truncated_clamp(graph: Round, x: Poly, d: Poly) -> bool:
    """A clamp with an operand that the divisor divides."""
    for operand in x.atom.args if x.atom is not None and x.atom.op in CLAMPS else ():
        if operand.atoms and (h := graph.ring.exact_quotient(operand, d)) is not None:
            expose(graph, x, *CLAMPS)
            graph.product(operand, h, d)
            return True
    return False
