"""Regroupings that a known remainder allows: where s % k is r, s is (s // g)*g + r % g for each g dividing k.

They are the only candidates that rest on a fact and not on ring arithmetic alone.
"""

import math
from collections.abc import Iterator

from ..inequalities import Inequalities
from ..ring import Atom, Poly, content
from ..rounds import Round
from .regroup import as_digits


def _find_remainder(known: Inequalities, fixed: Atom, g: Poly) -> Poly | None:
    """s % g, if it follows from the one value of s % k."""
    ring, k, value = known.ring, fixed.args[1], int(known.ranges[fixed][0])
    if g.value is not None:
        return None if content(k.terms)[1] % g.value else ring.const(value % g.value)
    is_multiple = k is g or (value == 0 and ring.exact_quotient(k, g) is not None)
    return ring.const(value) if is_multiple else None


def align(known: Inequalities, x: Poly, g: Poly) -> tuple[Poly, Poly]:
    """(h, l) with x = h*g + l, where h takes each sum in x whose remainder by g is known. g is positive."""
    ring, h = known.ring, known.ring.zero
    for fixed in known.remainders:
        s = fixed.args[0]
        if s.atoms and s.atoms[-1] in x.atoms and (r := _find_remainder(known, fixed, g)) is not None:
            times = ring.divide(x, ring.sorted_terms(s.terms[-1:]))[0]
            rest = ring.mad(times, ring.add(r, s, -1), x)
            if times.terms and rest.weight < x.weight:
                h, x = ring.mad(times, ring.apply("Div", s, g), h), rest
    return h, x


def _find_units(known: Inequalities, x: Poly, d: Poly) -> Iterator[Poly]:
    """The constants that d is a multiple of, and that a known remainder of x or d bears on."""
    ring, sizes = known.ring, set[int]()
    for fixed in known.remainders:
        if any(atom in x.atoms or atom in d.atoms for atom in fixed.args[0].atoms):
            k = content(fixed.args[1].terms)[1]
            sizes.update([math.gcd(k, c) for _, c in (*x.terms, *d.terms, (1, k))])
    return (ring.const(size) for size in sorted(sizes - {1}, reverse=True))


def propose_aligned_division(graph: Round, atom: Atom) -> None:
    known, ring, (x, d) = graph.known, graph.ring, atom.args
    if known.range(d)[0] < 1:
        return
    h, rest = align(known, x, d)
    if atom.op == "Div" and h.terms and not ring.divide(rest, d)[1].atoms:
        atom = ring.opaque("Mod", x, d)  # It is known, which gives the quotient's multiples an equation.
        graph.atom(atom)
        graph.rulesets.add("division")
    if h.terms and atom not in h.atoms and (atom.op == "Mod" or as_digits(known, rest, d)):
        if not _propose_aligned_digits(graph, x, d):
            graph.split(x, h, d, rest)
        graph.uses += ["multiples", "small"]
        return
    for g in _find_units(known, x, d):
        a, rest = align(known, d, g)
        if (more := ring.exact_quotient(rest, g)) is not None and _propose_aligned_digits(graph, x, g):
            graph.product(d, ring.add(a, more), g)
            graph.use("alignment")
            return


def propose_aligned_inequality(graph: Round, x: Poly) -> None:
    if any(_propose_aligned_digits(graph, x, g) for g in _find_units(graph.known, x, x)):
        graph.use("alignment")


def propose_aligned_truncation(graph: Round, x: Poly, d: Poly) -> None:
    if graph.known.range(d)[0] >= 1:
        h, rest = align(graph.known, x, d)
        if (more := graph.ring.exact_quotient(rest, d)) is not None:
            graph.product(x, graph.ring.add(h, more), d)


def _propose_aligned_digits(graph: Round, x: Poly, g: Poly) -> bool:
    h, rest = align(graph.known, x, g)
    if (digits := as_digits(graph.known, rest, g)) is None:
        return False
    carry, low, gap = digits
    graph.split(x, graph.ring.add(h, carry), g, low)
    graph.gap(g, low, gap)
    return True
