"""The candidates for `&`, `|` and `^`. A chain of one of them is regrouped here, as sums are in the ring."""

import functools
import itertools

from ..ring import Atom, Poly, content
from ..rounds import Round
from .division import expose
from .regroup import as_digits, flatten

BITWISE = ("And", "Or", "Xor")
_MOST_OPERANDS = 8


def propose_bits(graph: Round, atom: Atom) -> None:
    _propose_pair(graph, atom)
    operands = flatten(atom, _MOST_OPERANDS)
    for i, j in itertools.combinations(range(len(operands)), 2) if len(operands) > 2 else ():
        if _may_combine(graph, atom.op, operands[i], operands[j]):
            pair = graph.ring.apply(atom.op, operands[i], operands[j])
            if pair not in atom.args:
                others = [operand for place, operand in enumerate(operands) if place not in (i, j)]
                graph.regroup(
                    atom, functools.reduce(functools.partial(graph.ring.apply, atom.op), others), pair
                )
                if pair.atom is not None and pair.atom.op == atom.op:
                    graph.atom(pair.atoms[0])
                    _propose_pair(graph, pair.atoms[0])
                return


def _may_combine(graph: Round, op: str, a: Poly, b: Poly) -> bool:
    """Whether some rule may make one operand of the two."""
    if a is b or not (a.atoms or b.atoms) or _are_complements(a, b):
        return True
    if _bit_operands(a) & _bit_operands(b):
        return True
    return not _sources(a).isdisjoint(_sources(b)) and _find_boundary(graph, a, b, disjoint=True) is not None


def _bit_operands(poly: Poly) -> set[Poly]:
    atom = poly.atom
    return {poly, *atom.args} if atom is not None and atom.op in BITWISE else {poly}


def _sources(poly: Poly) -> set[Poly]:
    """The numbers that its terms are digits of."""
    found = set()
    for atom in poly.atoms:
        while atom.op in ("Div", "Mod") and (inner := atom.args[0].atom) is not None:
            atom = inner
        found.add(atom.args[0] if atom.op in ("Div", "Mod") else atom.poly)
    return found


def _are_complements(a: Poly, b: Poly) -> bool:
    return (
        a.atoms == b.atoms
        and a.constant + b.constant == -1
        and [(m, -c) for m, c in a.terms if m != 1] == [term for term in b.terms if term[0] != 1]
    )


def _propose_pair(graph: Round, atom: Atom) -> None:
    a, b = atom.args
    if _bit_operands(a) & _bit_operands(b):
        graph.use("shared-bits")
    if a.atoms and b.atoms:
        _propose_complements(graph, a, b)
        _propose_masks(graph, a, b)
    for operand in atom.args:
        expose(graph, operand, *BITWISE)
    if _are_complements(a, b) or all(x.atoms and x.constant == -1 and x.terms[-1][1] < 0 for x in (a, b)):
        minus_one = graph.ring.minus_one
        for operand in atom.args:
            graph.split(operand, graph.ring.add(minus_one, operand, -1), minus_one, minus_one)
        graph.use("shared-bits")
    if atom.op == "And" and any(_is_run_of_ones(operand.value) for operand in atom.args):
        return
    if (found := _find_boundary(graph, a, b, disjoint=False)) is not None:
        g, digits = found
        graph.use("bits")
        for operand, (h, low) in zip(atom.args, digits, strict=True):
            graph.split(operand, h, g, low)


def _propose_complements(graph: Round, a: Poly, b: Poly) -> None:
    """Propose the parts of two nested operands that are complements, each as ~ of the other."""
    ring, minus_one = graph.ring, graph.ring.minus_one
    for one, other in ((a, b), (b, a)):
        others = _bit_operands(other)
        pairs = itertools.product(_bit_operands(one), others)
        parts = [x for x, y in pairs if x.atoms and _are_complements(x, y)]
        for inner in one.atoms:
            if (
                inner.op in BITWISE
                and _are_complements(one, inner.poly)
                and not others.isdisjoint(inner.args)
            ):
                graph.atom(inner)
                parts.append(one)
        for part in sorted(parts, key=lambda part: part.index):
            graph.split(part, ring.add(minus_one, part, -1), minus_one, minus_one)
            graph.use("shared-bits")


def _propose_masks(graph: Round, a: Poly, b: Poly) -> None:
    """Propose fields of one number as masks of it, so that the rule for masks unites each with its digit."""
    ring, fields = graph.ring, [_read_field(a), _read_field(b)]
    numbers = [
        field[:1] if field else _bit_operands(poly) for field, poly in zip(fields, (a, b), strict=True)
    ]
    if set(numbers[0]).isdisjoint(numbers[1]):
        return
    for poly, field in zip((a, b), fields, strict=True):
        if field is not None:
            x, place, digit = field
            quotient, size = digit.args
            graph.atom(ring.opaque("And", x, ring.const((size.constant - 1) * place)))
            graph.atom(digit)
            graph.rows.append(("Div", quotient, (x, ring.const(place))))
            graph.rows.append(("Mul", poly, (digit.poly, ring.const(place))))
            graph.uses += ["bits", "shared-bits"]


def _read_field(poly: Poly) -> tuple[Poly, int, Atom] | None:
    """(x, s, digit), if it is that digit x // s % b times s, for powers of two s and b."""
    if len(poly.terms) != 1 or (digit := poly.atoms[0]).op != "Mod" or poly.terms[0][0] != digit.prime:
        return None
    place, (x, size) = poly.terms[0][1], digit.args
    if place < 1 or size.value is None or size.value < 2 or (place * size.value).bit_count() != 1:
        return None
    if place == 1:
        return x, 1, digit
    is_shifted = x.atom is not None and x.atom.op == "Div" and x.atom.args[1].value == place
    return (x.atoms[0].args[0], place, digit) if is_shifted else None


def _find_boundary(
    graph: Round, a: Poly, b: Poly, *, disjoint: bool
) -> tuple[Poly, list[tuple[Poly, Poly]]] | None:
    """A power of two at which both fall into digits, and the digits. If `disjoint`, each has just one."""
    known, positions = graph.known, []
    for operand in (a, b):
        if operand.terms:
            common = content(operand.terms)[1]
            positions.append(common & -common)
            if known.range(operand)[0] >= 0 and (high := known.range(operand)[1]) < 2**62:
                positions.append(1 << int(high).bit_length())
    for position in sorted(set(positions) - {1}, reverse=True):
        g = graph.ring.const(position)
        first, second = [as_digits(known, operand, g) for operand in (a, b)]
        if first and second and (first[0].terms or second[0].terms):
            overlap = (first[0].terms and second[0].terms) or (first[1].terms and second[1].terms)
            if not (disjoint and overlap):
                return g, [first[:2], second[:2]]
    return None


def _is_run_of_ones(mask: int | None) -> bool:
    return mask is not None and (mask + (mask & -mask)).bit_count() <= 1 and mask + (mask & -mask) >= 0
