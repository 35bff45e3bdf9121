"""The candidates for an atom: the atom itself, the inner atoms that rules may match, and regrouped operands.

The e-graph has no commutativity or associativity, so a rule about `h*g + l` fires only on a regrouping that
is proposed here. A candidate states only regroupings, known remainders and sums of known inequalities. A poor
candidate can lose a simplification, but cannot cause a wrong one.
"""

import math

from ..ring import Atom, Poly, content
from ..rounds import Round
from .bits import propose_bits
from .choices import propose_where
from .congruences import propose_aligned_division, propose_aligned_inequality, propose_aligned_truncation
from .division import (
    expose,
    find_atoms,
    isolate,
    propose_common_factor,
    propose_digits,
    propose_division,
    propose_quotient,
)
from .order import propose_clamp, propose_shortening
from .regroup import find_common_part, find_units

_MOST_ITERATIONS = 5
_MAKES_NO_OPERATOR = frozenset({"small", "size-bounds", "ends"})


def propose(graph: Round, atom: Atom) -> None:
    graph.atom(atom)
    first_use = len(graph.uses)
    match atom.op:
        case "Div" | "Mod":
            propose_division(graph, atom)
            if atom.op == "Mod":
                _reduced_factor(graph, atom)
        case "TDiv" | "TRem":
            _truncation(graph, *atom.args)
        case "Min" | "Max":
            propose_clamp(graph, atom)
            _common_part(graph, *atom.args)
        case "NonNeg" | "Zero" if propose_shortening(graph, atom):
            pass
        case "NonNeg":
            _inequality(graph, *atom.args)
        case "Zero":
            _equation(graph, *atom.args)
        case "Both":
            _opposite_bounds(graph, atom)
            _shared_condition(graph, atom, "Either")
        case "Either":
            _shared_condition(graph, atom, "Both")
        case "Where":
            propose_where(graph, atom)
        case "And" | "Or" | "Xor":
            propose_bits(graph, atom)
    if graph.known.remainders:
        _propose_alignments(graph, atom)
    # One iteration for each rewrite in a row, and one to bound what they make.
    steps = sum([ruleset not in _MAKES_NO_OPERATOR for ruleset in graph.uses[first_use:]])
    iterations = steps + (1 if atom.op in ("Div", "Mod") else 2)
    graph.iterations = max(graph.iterations, min(iterations, _MOST_ITERATIONS))


def _propose_alignments(graph: Round, atom: Atom) -> None:
    match atom.op:
        case "Div" | "Mod":
            propose_aligned_division(graph, atom)
        case "TDiv" | "TRem":
            propose_aligned_truncation(graph, *atom.args)
        case "NonNeg":
            propose_aligned_inequality(graph, *atom.args)


def _reduced_factor(graph: Round, atom: Atom) -> None:
    """Propose a factor y % m of a term under % d, where d divides m, so that y may stand for it."""
    ring, (x, d) = graph.ring, atom.args
    for inner in x.atoms:
        if inner.op == "Mod" and (k := ring.exact_quotient(inner.args[1], d)) is not None:
            c, rest = ring.divide(x, inner.poly)
            if c.atoms:
                span = ring.multiply(inner.args[1], c)
                graph.atom(inner)
                graph.split(x, inner.poly, c, rest)
                graph.product(span, inner.args[1], c)
                graph.product(span, ring.multiply(k, c), d)
                graph.use("inner-mod")
                return


def _truncation(graph: Round, x: Poly, d: Poly) -> None:
    ring = graph.ring
    if (h := ring.exact_quotient(x, d)) is not None:
        graph.product(x, h, d)
    elif graph.known.range(d)[1] <= 0:
        graph.product(d, ring.scale(d, -1), ring.minus_one)
    elif graph.known.range(d)[0] >= 0 and graph.known.range(x)[0] >= 0:
        propose_quotient(graph, x, d)
    else:
        propose_common_factor(graph, x, d, 1)
        if x.terms and x.terms[-1][1] < 0:
            graph.product(x, ring.scale(x, -1), ring.minus_one)
        inner = expose(graph, x, "TDiv", "TRem")
        if inner is not None and (k := ring.exact_quotient(inner.args[1], d)) is not None:
            graph.product(inner.args[1], k, d)


def _common_part(graph: Round, a: Poly, b: Poly) -> None:
    if (found := find_common_part(graph.ring, a, b)) is not None:
        h, k, g, low = found
        graph.use("common-parts")
        graph.split(a, h, g, low)
        graph.split(b, k, g, low)


def _inequality(graph: Round, x: Poly) -> None:
    if any(propose_digits(graph, x, g) for g in find_units(graph.ring, x, None)):
        return
    if (g := _find_positive_factor(graph, x)) is not None and propose_digits(graph, x, g):
        return
    for atom, coefficient in find_atoms(x, "Div", "TDiv", "Min", "Max", "Mod"):
        if atom.op == "Mod" and (len(x.atoms) > 1 or not expose(graph, atom.args[0], "Div")):
            continue
        if abs(coefficient) == 1 or atom.op in ("Min", "Max"):
            isolate(graph, x, atom, coefficient)
            return


def _find_positive_factor(graph: Round, x: Poly) -> Poly | None:
    """The positive atoms that all terms but the constant share, unless no term has more than those."""
    ring, varying = graph.ring, [monomial for monomial, _ in x.terms if monomial != 1]
    common = [atom for atom in ring.factors(math.gcd(*varying) or 1) if graph.known.range(atom.poly)[0] > 0]
    factor = math.prod([atom.prime for atom in common])
    return ring.sorted_terms(((factor, 1),)) if common and varying != [factor] else None


def _equation(graph: Round, x: Poly) -> None:
    ring = graph.ring
    if expose(graph, x, "NonNeg", "Zero", "Both", "Either") or not x.atoms:
        return
    if ring.tables:
        _equal_entries(graph, x)
    expose(graph, x, "TRem", "Xor", "Or")
    for inner, coefficient in find_atoms(x, "Xor") if x.atom is None and len(x.atoms) < 3 else ():
        other = ring.add(inner.poly, x, -coefficient)
        near = {other, *other.atom.args} if other.atom and other.atom.op == "Xor" else {other}
        if coefficient == 1 and any(arg in near or not (arg.atoms or other.atoms) for arg in inner.args):
            expose(graph, other, "Xor")
            graph.atom(inner)
            graph.split(x, other, ring.minus_one, inner.poly)
            graph.use("shared-bits")
    low, high = graph.known.range(x)
    if low >= 0 or high <= 0:
        graph.use("ends")
    g = ring.const(content(x.terms)[1])
    if g is ring.one and not x.constant:
        g = _find_positive_factor(graph, x) or g
    if g is not ring.one:
        graph.product(x, ring.divide(x, g)[0], g)
    else:
        any(propose_digits(graph, x, unit) for unit in find_units(ring, x, None))


def _equal_entries(graph: Round, x: Poly) -> None:
    """Propose the difference of two entries of an injective table. One may be a literal that it holds."""
    ring = graph.ring
    for lookup, coefficient in find_atoms(x, "Lookup"):
        leaf, other = lookup.args[0], ring.add(lookup.poly, x, -1)
        table = ring.tables[leaf].table
        if coefficient != 1 or not table.injective:
            continue
        if other.atom is not None and other.atom.op == "Lookup" and other.atom.args[0] is leaf:
            graph.atom(other.atom)
        elif other.value is not None and table.entries and other.value in table.entries:
            graph.rows.append(("Lookup", other, (leaf, ring.const(table.entries.index(other.value)))))
        else:
            continue
        graph.atom(lookup)
        graph.injective(leaf)
        graph.split(x, other, ring.minus_one, lookup.poly)
        graph.use("lookups")


def _shared_condition(graph: Round, atom: Atom, op: str) -> None:
    a, b = [arg.atom for arg in atom.args]
    if a and b and a.op == b.op == op and not set(a.args).isdisjoint(b.args):
        graph.atom(a)
        graph.atom(b)
        graph.use("shared-conditions")


def _opposite_bounds(graph: Round, atom: Atom) -> None:
    """Propose two inequalities that together say `==`."""
    ring, (a, b) = graph.ring, [arg.atom for arg in atom.args]
    if a and b and a.op == b.op == "NonNeg" and ring.scale(a.args[0], -1) is b.args[0]:
        graph.atom(a)
        graph.atom(b)
        graph.product(b.args[0], a.args[0], ring.minus_one)
        graph.use("logic")
