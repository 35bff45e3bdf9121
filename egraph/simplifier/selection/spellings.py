"""Spellings: equal forms of a simplified result, which one last round finds and extraction chooses among."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...expr.intervals import EVERYTHING
from ..candidates.division import expose
from ..candidates.regroup import find_residues
from ..equations import Equations, cofactor
from ..ring import Atom, Poly, Ring, content
from ..rounds import Round
from ..scope import Scope
from .variants import find_variants

_MOST_SIBLINGS = 12


class Spellings(NamedTuple):
    atoms: dict[Atom, list[Atom]]
    """Atoms that equal an atom."""
    sums: Equations


def is_power_of_two(poly: Poly) -> bool:
    return poly.value is not None and poly.value.bit_count() == 1


def find_spellings(scope: Scope, roots: Sequence[Poly], live: list[Atom], shared: list[Poly]) -> Spellings:
    """`live` holds every atom within the roots, and `shared` the sums that they compute."""
    ring = scope.ring
    found = Spellings({}, Equations(ring))
    present = set(live)
    for atom in live:
        for zero in scope.equations.about.get(atom, ()):
            found.sums.add(scope.apply_rewrites(zero))
    quotients = [atom for atom in found.sums.about if atom.op == "Div" and atom in scope.known.ranges]
    for old, new in scope.history:
        if _may_be_cheaper(old, new, shared) and scope.are_saturated(
            [arg for a in old.atoms for arg in a.args]
        ):
            new = scope.apply_rewrites(new)
            if present.issuperset(new.atoms):
                _add_equality(found, old, new)
    graph = Round(scope.known, scope.budget)
    divisions = [atom for atom in live if atom.op in ("Div", "Mod")]
    _propose_steps(graph, list(dict.fromkeys([*divisions, *quotients])), found.atoms)
    for atom in dict.fromkeys([*divisions, *quotients]):
        _propose_nonnegative_dividend(graph, atom)
    if len(shared) <= 4 * _MOST_SIBLINGS:
        _propose_congruent_operands(graph, divisions, shared)
    sums = dict.fromkeys([*roots, *[arg for atom in live for arg in atom.args]])
    uses = Counter([atom for poly in sums for atom in poly.atoms])
    for poly in sums:
        _propose_for_sum(graph, poly, uses)
    if graph.rows and not scope.budget.is_spent():
        result = graph.saturate(only_proposed=True)
        for a, b in result.identities:
            _add_equality(found, a, b)
        for first, *others in result.classes:
            for other in others:
                _add_equality(found, first, other)
    for a, b in find_variants(scope, live, sums):
        _add_equality(found, a, b)
    return found


def _may_be_cheaper(old: Poly, new: Poly, shared: list[Poly]) -> bool:
    """Whether undoing a rewrite could pay. It cannot where a division vanished, or lost terms of its own."""
    atom = old.atom
    if atom is None or atom.op not in ("Div", "Mod"):
        return bool(new.atoms)
    x = atom.args[0]
    left = [len(a.args[0].atoms) for a in new.atoms if a.args and a not in x.atoms]
    return bool(left) and (len(x.atoms) <= max(left) + 1 or x in shared)


def _add_equality(found: Spellings, a: Poly, b: Poly) -> None:
    if a is b or not a.atoms or not b.atoms:
        return
    first, second = a.atom, b.atom
    if first is None or second is None:
        ring = found.sums.ring
        found.sums.add(ring.add(a, b, -1), under_leaves=not any(x.args for x in b.atoms) and len(b.terms) > 1)
    elif first.args and second.args:
        for atom, other in ((first, second), (second, first)):
            if other not in found.atoms.setdefault(atom, []):
                found.atoms[atom].append(other)


def _propose_steps(graph: Round, divisions: list[Atom], known: dict[Atom, list[Atom]]) -> None:
    """Propose each costly division beside the others of the same dividend, unless its spelling is `known`."""
    ring, present = graph.ring, set(divisions)
    siblings: dict[Poly, list[Poly]] = {}
    for atom in divisions:
        x, d = atom.args
        if d not in siblings.setdefault(x, []):
            siblings[x].append(d)
    for atom in divisions:
        x, d = atom.args
        if is_power_of_two(d):
            continue
        before = len(graph.rows)
        if (inner := x.atom) is not None and {atom.op, inner.op} == {"Div", "Mod"}:
            _propose_digit(graph, atom, inner, present)
        spelled = {other.args[-1] for other in known.get(atom, ()) if other.op == "Div"}
        for step in _steps(ring, d, siblings[x][:_MOST_SIBLINGS]):
            rest = ring.exact_quotient(d, step)
            if rest is None or rest in spelled:
                continue
            if atom.op == "Div" or (not is_power_of_two(step) and ring.existing("Mod", x, step) in present):
                graph.product(d, step, rest)
                if atom.op == "Mod":
                    graph.atom(ring.opaque("Mod", x, step))
        low, high = graph.known.ranges.get(atom, EVERYTHING)
        if len(graph.rows) > before or (atom.op == "Div" and high - low == 1):
            graph.atom(atom)
            graph.use("spelling")


def _propose_digit(graph: Round, atom: Atom, inner: Atom, present: set[Atom]) -> None:
    """x // a % b may be cheaper from x % (a*b), if that is computed or if nothing else needs x // (a*b)."""
    if inner.op == "Mod":
        if expose(graph, inner.args[0], "Div"):
            graph.atom(inner)
        return
    ring, (x, a) = graph.ring, inner.args
    span = ring.multiply(a, atom.args[1])
    low = ring.existing("Mod", x, a)
    if ring.existing("Mod", x, span) in present or (low in present and not is_power_of_two(a)):
        graph.atom(inner)
        graph.atom(ring.opaque("Mod", x, a))


def _propose_congruent_operands(graph: Round, divisions: list[Atom], shared: list[Poly]) -> None:
    """A remainder may be taken of another computed sum that differs by multiples of the divisor."""
    ring = graph.ring
    for atom in divisions:
        x, d = atom.args
        for other in shared if atom.op == "Mod" and len(x.terms) > 1 else ():
            if (
                other is not x
                and other.atoms == x.atoms
                and (h := ring.exact_quotient(ring.add(other, x, -1), d))
            ):
                graph.atom(ring.opaque("Mod", other, d))
                graph.split(other, h, d, x)
                graph.use("multiples")


def _steps(ring: Ring, d: Poly, others: list[Poly]) -> list[Poly]:
    steps = [other for other in others if other is not d]
    if len(d.terms) == 1 and d.atoms:
        for other in list(steps):
            monomial, coefficient = content(d.terms + other.terms)
            if monomial != 1:
                steps.append(ring.sorted_terms(((monomial, coefficient),)))
    return [step for step in dict.fromkeys(steps) if step is not d]


def _propose_for_sum(graph: Round, poly: Poly, uses: Counter[Atom]) -> None:
    for atom in poly.atoms:
        if atom.op in ("NonNeg", "Zero") and (atom.prime, -poly.constant) in poly.terms:
            graph.atom(atom)
            graph.use("signs")
        if atom.op in ("Div", "Mod", "Min", "Max", "Where") and len(place := cofactor(poly, atom)) == 1:
            monomial, coefficient = place[0]
            if atom.op in ("Div", "Mod"):
                _propose_mask(graph, atom, coefficient, uses)
            if atom.op == "Div":
                _propose_residue(graph, atom)
            if monomial == 1 and atom.op != "Mod":
                _propose_absorption(graph, poly, atom, coefficient)


def _propose_mask(graph: Round, atom: Atom, coefficient: int, uses: Counter[Atom]) -> None:
    """A digit that is multiplied by a power of two may be masked in place."""
    quotient = atom if atom.op == "Div" else atom.args[0].atom if is_power_of_two(atom.args[1]) else None
    if quotient is None or quotient.op != "Div":
        return
    d = quotient.args[1]
    place = math.gcd(content(d.terms)[1], coefficient & -coefficient)
    saves_shifts = (d.value == place and uses[quotient] == 1) + (abs(coefficient) == place)
    if place > 1 and saves_shifts > (atom.op == "Div"):
        unit = graph.ring.const(place)
        graph.atom(atom)
        graph.atom(quotient)
        graph.use("masks")
        graph.product(d, graph.ring.divide(d, unit)[0], unit)


def _propose_nonnegative_dividend(graph: Round, atom: Atom) -> None:
    """Adding a multiple of the divisor saves the correction that a negative dividend needs."""
    ring, (x, d) = graph.ring, atom.args
    low, least = graph.known.range(x)[0], graph.known.range(d)[0]
    if -math.inf < low < 0 < least and not is_power_of_two(d):
        times = -(int(low) // int(least))
        graph.atom(atom)
        graph.split(x, ring.const(-times), d, ring.add(x, d, times))
        graph.use("multiples")


def _propose_residue(graph: Round, atom: Atom) -> None:
    """(65*i + j) // 64 is i + (i + j) // 64, which has no multiplication."""
    x, d = atom.args
    if d.value is not None:
        for h, rest in find_residues(graph.ring, x, d.value):
            if rest.atoms and rest.weight < x.weight:
                graph.atom(atom)
                graph.split(x, h, d, rest)
                graph.use("absorption")


def _propose_absorption(graph: Round, poly: Poly, atom: Atom, coefficient: int) -> None:
    """Propose the atom with other terms of the sum moved inside it, where they would merge or cancel."""
    ring = graph.ring
    operands = atom.args[:1] if atom.op == "Div" else atom.args[-2:]
    for moved in _movable(ring, poly, atom, coefficient, operands):
        if atom.op == "Div":
            d = atom.args[1]
            whole = ring.mad(moved, d, operands[0])
            graph.split(whole, moved, d, operands[0])
            graph.atom(ring.opaque("Div", whole, d))
            graph.use("absorption")
            continue
        graph.use("common-parts")
        for unit in dict.fromkeys((coefficient, -1 if coefficient < 0 else 1)):
            g, low = ring.const(unit), ring.scale(moved, unit)
            wholes = [ring.mad(operand, g, low) for operand in operands]
            for whole, operand in zip(wholes, operands, strict=True):
                graph.split(whole, operand, g, low)
            op = {"Min": "Max", "Max": "Min"}.get(atom.op, atom.op) if coefficient < 0 else atom.op
            graph.atom(ring.opaque(op, *atom.args[:-2], *wholes))


def _movable(
    ring: Ring, poly: Poly, atom: Atom, coefficient: int, operands: Sequence[Poly]
) -> Iterator[Poly]:
    """Parts of the sum, divided by the coefficient, whose terms the operands have too."""
    inside = {m for operand in operands for m, _ in operand.terms}
    if atom.op != "Div" and any(operand.value is not None for operand in operands):
        inside.add(1)
    terms = [(m, c // coefficient) for m, c in poly.terms if m in inside and c % coefficient == 0]
    parts = [(term,) for term in terms[:3]] + [tuple(terms)] * (len(terms) > 1)
    if atom.op != "Div" and coefficient != 1 and any(operand.value is not None for operand in operands):
        parts.append(())
    return map(ring.sorted_terms, parts)
