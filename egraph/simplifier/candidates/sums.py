"""The candidates for a sum: those whose equations could shorten it, or whose inequalities could decide it."""

from collections.abc import Iterator

from ..equations import Equations, cofactor
from ..ring import CLAMPS, Atom, Poly, Ring
from ..rounds import Round
from .division import find_atoms, propose_odd

_REMAINDERS = {"Div": "Mod", "TDiv": "TRem"}
_BOUNDED_BY_OPERAND = frozenset({"Div", "Mod", "And", "Or"})
_MOST_ATOMS = 48


def find_missing_remainders(ring: Ring, poly: Poly) -> Iterator[Atom]:
    """The remainders whose equation, x = (x // d)*d + x % d, might cancel other terms of the sum."""
    atoms = poly.atoms[-_MOST_ATOMS:]
    divisors = {atom.args[1] for atom in atoms if atom.op == "Mod"}
    for atom in atoms:
        quotient = atom.args[0].atom if atom.op == "Mod" else atom
        if quotient is not None and quotient.op in _REMAINDERS:
            x, d = quotient.args
            shares = quotient is atom and any([a in atoms for a in x.atoms if atom.is_size or not a.is_size])
            if (shares or d in divisors) and (remainder := ring.apply(_REMAINDERS[quotient.op], x, d).atom):
                yield remainder


def propose_sum(graph: Round, equations: Equations, poly: Poly, asked: set[object]) -> None:
    """Propose the sum's candidates, except those in `asked`, and add them to it."""
    kinds: dict[str, list[Atom]] = {}
    for atom in poly.atoms[-_MOST_ATOMS:]:
        if atom.args:
            kinds.setdefault(atom.op, []).append(atom)
    if len(kinds.get("Mod", ())) > 1:
        _propose_joins(graph, equations, poly, kinds["Mod"], asked)
    if len(kinds.get("Where", ())) > 1:
        _propose_branches(graph, poly, asked)
    for low in kinds.get("Min", ()):
        for high in kinds.get("Max", ()):
            if low.args == high.args and _is_new(asked, (low, high)):
                graph.atom(low)
                graph.atom(high)
    for both in kinds.get("And", ()):
        for other in (*kinds.get("Or", ()), *kinds.get("Xor", ())):
            if both.args == other.args and _is_new(asked, (both, other)):
                graph.atom(both)
                graph.atom(other)
                graph.use("bit-sums")
    for atom in kinds.get("Div", ()):
        x, d = atom.args
        if d.value == 2 and x.constant == 1:
            halves = (graph.ring.shift(x, -1), d)
            if any(other.args == halves for other in poly.atoms) and _is_new(asked, (atom, "odd")):
                graph.atom(atom)
                propose_odd(graph, x)
                graph.rulesets.add("division")
                graph.iterations = max(graph.iterations, 2)


def _is_new(asked: set[object], key: object) -> bool:
    is_new = key not in asked
    asked.add(key)
    return is_new


def _propose_joins(
    graph: Round, equations: Equations, poly: Poly, remainders: list[Atom], asked: set[object]
) -> None:
    """Propose each run of remainders that are neighbouring digits of one number."""
    ring = graph.ring
    at_place = {cofactor(poly, atom): atom for atom in remainders}
    used = set()
    for terms in sorted(at_place, key=lambda terms: abs(terms[-1][0] * terms[-1][1])):
        lowest = at_place[terms]
        if lowest in used or lowest not in equations.about:
            continue
        place, low, g, join = ring.sorted_terms(terms), lowest.poly, lowest.args[1], None
        while (digit := at_place.get(ring.multiply(place, g).terms)) is not None and digit not in used:
            number = equations.merge(ring.mad(digit.args[0], g, low))
            if any(atom in number.atoms for atom in low.atoms):
                break
            used.add(digit)
            join = (ring.mad(digit.poly, g, low), digit, g, low)
            low, g = join[0], ring.multiply(g, digit.args[1])
        if join is not None and _is_new(asked, join):
            whole, digit, g, low = join
            graph.atom(digit)
            graph.split(whole, digit.poly, g, low)
            graph.gap(g, low, graph.known.gap(g, low))
            graph.use("joins")


def _propose_branches(graph: Round, poly: Poly, asked: set[object]) -> None:
    ring = graph.ring
    first: dict[Poly, tuple[Atom, int]] = {}
    for atom, k in find_atoms(poly, "Where"):
        other, g = first.setdefault(atom.args[0], (atom, k))
        if other is not atom and _is_new(asked, (atom, other)):
            rest = ring.scale(atom.poly, k)
            graph.atom(atom)
            graph.atom(other)
            graph.product(rest, atom.poly, ring.const(k))
            graph.split(ring.add(rest, other.poly, g), other.poly, ring.const(g), rest)


def propose_brackets(graph: Round, comparison: Atom, asked: set[object]) -> None:
    """Where a comparison holds both x and x // d, propose x // d, so that the rules bound x by it."""
    atoms = [atom for operand in comparison.args for atom in operand.atoms]
    is_clamp = comparison.op in CLAMPS
    for atom in atoms[-_MOST_ATOMS:]:
        if atom.op in _REMAINDERS and (is_clamp or atom.args[1].value is not None) and len(atoms) > 1:
            others = [inner for other in atoms if other is not atom for inner in _with_operands(other)]
            if any(inner in others for inner in atom.args[0].atoms) and _is_new(asked, (atom, "brackets")):
                graph.atom(atom)
                graph.use("brackets")
        if atom.op in _BOUNDED_BY_OPERAND and len(atoms) > 1 and (atom.op != "Div" or atom.args[1].atoms):
            operands = atom.args[:1] if atom.op in ("Div", "Mod") else atom.args
            is_compared = any(x.atoms and all(inner in atoms for inner in x.atoms) for x in operands)
            if is_compared and _is_new(asked, (atom, "operand-bounds")):
                graph.atom(atom)
                graph.use("operand-bounds")


def _with_operands(atom: Atom) -> list[Atom]:
    return [atom, *[inner for arg in atom.args for inner in arg.atoms]]
