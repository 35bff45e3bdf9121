"""The candidates for a `where`."""

import math

from ..ring import Atom, Poly
from ..rounds import Round
from .division import expose
from .order import propose_choice
from .regroup import find_common_part

FLAGS = ("NonNeg", "Zero", "Both", "Either")


def propose_where(graph: Round, atom: Atom) -> None:
    ring, (condition, a, b) = graph.ring, atom.args
    propose_choice(graph, atom)
    expose(graph, condition, "Zero")
    for branch, other in ((a, b), (b, a)):
        if (inner := expose(graph, branch, "Where")) is not None and other in inner.args[1:]:
            _propose_negation(graph, condition)
            _propose_negation(graph, inner.args[0])
    if (
        graph.known.range(condition)[0] < 0
        and (test := ring.apply("Zero", condition).atom) in graph.known.ranges
    ):
        graph.regroup(test, condition)  # Whichever sign the test has.
    if any(
        end.value in (0, 1) and (flag := other.atom) and flag.op in FLAGS for end, other in ((a, b), (b, a))
    ):
        _propose_negation(graph, condition)
        graph.use("flag-branches")
    if not (a.atoms or b.atoms) or not _propose_difference(graph, condition, a, b):
        _propose_common_part(graph, a, b)


def _propose_negation(graph: Round, condition: Poly) -> None:
    """Propose the opposite inequality, so that what a rule makes of `not condition` is light at once."""
    if (test := expose(graph, condition, "NonNeg")) is not None:
        ring, (x,) = graph.ring, test.args
        opposite = ring.add(ring.minus_one, x, -1)
        graph.rows.append(("Sub", opposite, (ring.minus_one, x)))
        graph.atom(ring.opaque("NonNeg", opposite))


def _propose_difference(graph: Round, condition: Poly, a: Poly, b: Poly) -> bool:
    """Propose that the branches differ by a multiple of the condition, so that they meet where it is 0."""
    ring = graph.ring
    if not condition.atoms or condition.atoms[-1] not in (*a.atoms, *b.atoms):
        return False
    if (g := ring.exact_quotient(ring.add(a, b, -1), condition)) is not None:
        graph.split(a, condition, g, b)
        graph.use("meeting-branches")
    return g is not None


def _propose_common_part(graph: Round, a: Poly, b: Poly) -> None:
    ring = graph.ring
    h, k, g, low = find_common_part(ring, a, b) or (a, b, ring.one, ring.zero)
    if h.terms and k.terms and (monomial := math.gcd(*[m for m, _ in h.terms + k.terms])) > 1:
        factor = ring.sorted_terms(((monomial, 1),))
        h, k, g = ring.divide(h, factor)[0], ring.divide(k, factor)[0], ring.multiply(g, factor)
    if g is not ring.one or low.terms:
        graph.use("common-parts")
        graph.split(a, h, g, low)
        graph.split(b, k, g, low)
