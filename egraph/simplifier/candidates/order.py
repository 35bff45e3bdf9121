"""The candidates for min and max, which are both called clamps here.

A `Guess` is an equality that some rule of order.egg should find, with the rows that the rule needs. It is
never trusted: it counts only once egglog has found it too.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...expr.intervals import INF
from ..cases import find_operands, has_related_parts
from ..inequalities import Inequalities
from ..ring import CLAMPS, Atom, Poly, Ring, content
from ..rounds import Round, Row
from .division import expose, find_atoms

_OPPOSITE = {"Min": "Max", "Max": "Min"}
_JOINED_BY = {"Both": "Min", "Either": "Max"}
_MOST_SHORTENINGS = 16
_DEEPEST_CLAMP = 6


class Guess(NamedTuple):
    old: Poly
    new: Poly
    ruleset: str
    atoms: Sequence[Poly]
    """The operators that the rule matches."""
    rows: Sequence[Row] = ()
    sides: tuple[Poly, Poly] | None = None
    """What the rule equates, if `old - new` is only a multiple of that."""

    def propose(self, graph: Round) -> None:
        for poly in self.atoms:
            if (atom := poly.atom) is not None and atom.args:
                graph.atom(atom)
        graph.rows += self.rows
        graph.use(self.ruleset)


def propose_clamp(graph: Round, atom: Atom) -> None:
    a, b = atom.args
    gaps = graph.known.gap(a, b), graph.known.gap(b, a)
    graph.gap(a, b, gaps[0])
    graph.gap(b, a, gaps[1])
    if max(gaps) < 0 and not propose_shortening(graph, atom):
        for operand in atom.args:
            expose(graph, operand, _OPPOSITE[atom.op], "Div", "TDiv")


def propose_shortening(graph: Round, atom: Atom) -> bool:
    """Propose a clamp or a comparison without an inner clamp that it does not need, if it has one."""
    guess = _find_shortening(graph.known, atom) if atom in graph.ring.clamped else None
    if guess is not None:
        guess.propose(graph)
    return guess is not None


def propose_choice(graph: Round, atom: Atom) -> None:
    """Propose a `where` whose condition says which branch is the greater."""
    ring, (condition, a, b) = graph.ring, atom.args
    test = condition.atom
    if test is None or test.op != "NonNeg" or (difference := ring.add(a, b, -1)).atoms != test.args[0].atoms:
        return
    for k in (ring.zero, ring.one):
        side = ring.add(test.args[0], k)
        if (g := ring.exact_quotient(difference, side)) is not None and g.value is not None:
            graph.atom(test)
            graph.split(a, side, g, b)
            graph.split(side, test.args[0], ring.one, k)
            graph.use("choices")


def _split(whole: Poly, h: Poly, g: Poly, low: Poly) -> Row:
    return "Split", whole, (h, g, low)


def _at_least(known: Inequalities, *pairs: tuple[Poly, Poly]) -> list[Row]:
    """The rows which say that a >= b for each pair, or none unless all of that adds up."""
    return [("gap", a, (b,)) for a, b in pairs] if all(known.gap(a, b) >= 0 for a, b in pairs) else []


# ---- Redundant clamps


def _shorten(ring: Ring, poly: Poly, depth: int = 0) -> Iterator[tuple[Poly, bool]]:
    """The sum with one clamp in it replaced by an operand, and whether that can only raise it."""
    for atom, c in find_atoms(poly, "Min", "Max", "Div") if depth < _DEEPEST_CLAMP else ():
        if atom not in ring.clamped:
            continue
        rest = ring.add(poly, atom.poly, -c)
        for operand in atom.args if atom.op in CLAMPS else ():
            yield ring.add(rest, operand, c), (atom.op == "Min") == (c > 0)
        for place, operand in enumerate(find_operands(atom)):
            for shorter, rises in _shorten(ring, operand, depth + 1):
                args = (*atom.args[:place], shorter, *atom.args[place + 1 :])
                yield ring.add(rest, ring.apply(atom.op, *args), c), rises == (c > 0)


def _find_shortening(known: Inequalities, atom: Atom) -> Guess | None:
    ring = known.ring
    if atom.op == "Zero":
        return _shorten_equation(known, atom)
    for place, operand in enumerate(atom.args):
        for shorter, rises in itertools.islice(_shorten(ring, operand), _MOST_SHORTENINGS):
            low, high = (operand, shorter) if rises else (shorter, operand)
            if atom.op == "NonNeg":
                new = ring.apply("NonNeg", shorter)
                denial = ring.add(ring.minus_one, high, -1)
                either = ring.apply("Max", low, denial)
                if either.atom and (rows := _at_least(known, (either, ring.zero), (high, low))):
                    known.narrow_sum(either, 0, INF)
                    rows = [rows[1], _split(denial, high, ring.minus_one, ring.minus_one)]
                    tests = [ring.opaque("NonNeg", side).poly for side in (low, high) if side.atoms]
                    if len(tests) == 2:
                        return Guess(atom.poly, new, "redundant", [*tests, either], rows)
                continue
            limit = atom.args[1 - place]
            new = ring.apply(atom.op, shorter, limit)
            if atom.op == "Min":
                pair = low, new if rises else atom.poly
            else:
                pair = atom.poly if rises else new, high
            if new.atom and (rows := _at_least(known, pair, (high, low))):
                return Guess(atom.poly, new, "redundant", [atom.poly, new], rows)
    return None


def _shorten_equation(known: Inequalities, atom: Atom) -> Guess | None:
    ring, (x,) = known.ring, atom.args
    for clamp, c in find_atoms(x, *CLAMPS):
        rest, unit = ring.add(x, clamp.poly, -c), ring.const(c)
        for kept, dropped in (clamp.args, clamp.args[::-1]) if c > 0 else ():
            other = ring.add(rest, dropped, c)
            low, high = known.range(other)
            if low > 0 if clamp.op == "Min" else high < 0:
                rows = [_split(x, clamp.poly, unit, rest), _split(other, dropped, unit, rest)]
                new = ring.apply("Zero", ring.add(rest, kept, c))
                return Guess(atom.poly, new, "redundant", [atom.poly, clamp.poly], rows)
    return None


# ---- Other arrangements, which may be cheaper


def rearrange_atom(known: Inequalities, atom: Atom) -> Iterator[Guess]:
    """If the atom has a needless part, the one guess that removes it. Otherwise its other forms."""
    ring = known.ring
    if atom.op in (*CLAMPS, "NonNeg", "Zero") and (guess := _find_needless(known, atom)):
        yield guess
    elif atom.op in CLAMPS:
        yield from _lift_parts(known, atom)
        yield from _regroup_nest(known, atom)
        yield from _join_quotients(known, atom)
    elif atom.op in _JOINED_BY:
        yield from join_comparisons(ring, atom)
    elif (
        atom.op == "Div"
        and known.range(atom.args[1])[0] > 0
        and (clamp := atom.args[0].atom)
        and clamp.op in CLAMPS
    ):
        d = atom.args[1]
        parts = [ring.divide(operand, d) for operand in clamp.args]
        if any(h.terms or low.value is not None for h, low in parts):
            yield _divide_clamp(ring, clamp.op, parts, d)


def _find_needless(known: Inequalities, atom: Atom) -> Guess | None:
    for a, b in (atom.args, atom.args[::-1]) if atom.op in CLAMPS else ():
        if rows := _at_least(known, (a, b)):
            return Guess(atom.poly, b if atom.op == "Min" else a, "order", [atom.poly], rows)
    return (
        _find_shortening(known, atom)
        if has_related_parts(known, atom.poly) or atom.op not in CLAMPS
        else None
    )


def _lift_parts(known: Inequalities, atom: Atom) -> Iterator[Guess]:
    """Take a term or a factor out of both operands, though only one of them may show it."""
    ring, (a, b) = known.ring, atom.args
    in_a, in_b = _find_monomials(ring, a), _find_monomials(ring, b)
    terms = [term for term in a.terms if term[0] in in_b or term[0] == 1]
    terms += [term for term in b.terms if term[0] in in_a or term[0] == 1]
    shared = tuple([term for term in a.terms if term in b.terms])
    for part in dict.fromkeys([(), shared, *[(term,) for term in terms]]):
        low = ring.sorted_terms(part)
        h, k = ring.add(a, low, -1), ring.add(b, low, -1)
        varying = [c for m, c in h.terms + k.terms if m != 1]
        if not varying:
            continue
        monomial, factor = content(h.terms + k.terms)
        factors = [(1, 1), (1, factor), (monomial, factor), (1, -factor if min(varying) < 0 else 1)]
        for g in dict.fromkeys([ring.sorted_terms((term,)) for term in factors]):
            least, most = known.range(g)
            if (g is not ring.one or part) and (least >= 0 or most <= 0):
                inner = [ring.divide(side, g)[0] for side in (h, k)]
                new = ring.mad(ring.apply(atom.op if least >= 0 else _OPPOSITE[atom.op], *inner), g, low)
                rows = [_split(a, inner[0], g, low), _split(b, inner[1], g, low)]
                yield Guess(atom.poly, new, "common-parts", [atom.poly], rows)


def join_comparisons(ring: Ring, atom: Atom) -> Iterator[Guess]:
    """Two bounds under `and` or `or` as one bound by a clamp.

    Unless they bound the same terms, that reads well only in a question that has clamps already.
    """
    tests = [test.args[0] for arg in atom.args if (test := arg.atom) and test.op == "NonNeg"]
    if atom.op in _JOINED_BY and len(tests) == 2:
        shared = tuple([term for term in tests[0].terms if term in tests[1].terms])
        if ring.clamped or any([m != 1 for m, _ in shared]):
            low = ring.sorted_terms(shared)
            clamp = ring.apply(_JOINED_BY[atom.op], *[ring.add(test, low, -1) for test in tests])
            whole = ring.add(clamp, low)
            new = ring.apply("NonNeg", whole)
            rows = [_split(whole, clamp, ring.one, low)]
            yield Guess(atom.poly, new, "logic", [new, clamp], rows)


def _regroup_nest(known: Inequalities, atom: Atom) -> Iterator[Guess]:
    ring, op = known.ring, atom.op
    for operand, c in (atom.args, atom.args[::-1]):
        inner, other = operand.atom, c.atom
        if inner is None or inner.op not in CLAMPS:
            continue
        for a, b in (inner.args, inner.args[::-1]):
            new, atoms = ring.apply(inner.op, ring.apply(op, a, c), b), [atom.poly, operand]
            if inner.op == op:
                yield Guess(atom.poly, new, "nests", atoms)
            elif other is not None and other.op == inner.op and b in other.args:
                new = ring.apply(inner.op, b, ring.apply(op, a, other.args[other.args[0] is b]))
                yield Guess(atom.poly, new, "order", [*atoms, c])
            elif rows := _at_least(known, (c, b) if op == "Min" else (b, c)):
                yield Guess(atom.poly, new, "nests", atoms, rows)


def _join_quotients(known: Inequalities, atom: Atom) -> Iterator[Guess]:
    ring = known.ring
    found = [{q.args[1]: q for q, c in find_atoms(arg, "Div") if c == 1} for arg in atom.args]
    for d in {**found[0], **found[1]}:
        if known.range(d)[0] > 0:
            parts = [
                (ring.add(arg, own[d].poly, -1), own[d].args[0]) if d in own else (arg, ring.zero)
                for arg, own in zip(atom.args, found, strict=True)
            ]
            guess = _divide_clamp(ring, atom.op, parts, d)
            if guess.new is atom.poly:
                yield guess._replace(old=guess.new, new=guess.old)


def _divide_clamp(ring: Ring, op: str, parts: Sequence[tuple[Poly, Poly]], d: Poly) -> Guess:
    """From the quotient of a clamp, whose operands are h*d + l, to the clamp of their quotients."""
    wholes = [ring.mad(h, d, low) for h, low in parts]
    clamp = ring.apply(op, *wholes)
    old = ring.apply("Div", clamp, d)
    new = ring.apply(op, *[ring.add(h, ring.apply("Div", low, d)) for h, low in parts])
    rows = [_split(whole, h, d, low) for whole, (h, low) in zip(wholes, parts, strict=True)]
    return Guess(old, new, "clamped-quotients", [old, clamp], rows)


def rearrange_sum(known: Inequalities, poly: Poly, *, is_operand: bool) -> Iterator[Guess]:
    """Other forms of a sum with clamps. If it `is_operand` of another, it gains by becoming one clamp."""
    ring = known.ring
    clamps = list(find_atoms(poly, *CLAMPS))
    for atom, c in clamps:
        rest = ring.add(poly, atom.poly, -c)
        inside = _find_monomials(ring, atom.poly)
        terms = [term for term in rest.terms if term[0] in inside]
        parts = [(term,) for term in terms] + [tuple(terms), ()] + [rest.terms] * is_operand
        for part in dict.fromkeys(parts):
            common = math.gcd(c, *[k for _, k in part])
            for outside in dict.fromkeys((1, common, common if c > 0 else -common)):
                if part or outside != c:
                    low = ring.sorted_terms(tuple([(m, k // outside) for m, k in part]))
                    yield _absorb(ring, poly, atom, c // outside, low, outside)
    for (first, c), (second, k) in itertools.permutations(clamps, 2):
        if _find_monomials(ring, first.poly) & _find_monomials(ring, second.poly) <= {1}:
            continue
        if first.op != second.op:
            opposite = ring.apply(second.op, *first.args)
            new = ring.add(ring.add(first.args[0], first.args[1]), opposite, -1)
            yield Guess(
                poly,
                ring.add(poly, ring.add(new, first.poly, -1), c),
                "order",
                [first.poly, opposite],
                (),
                (first.poly, new),
            )
        elif c == -k:
            yield from _subtract_clamps(known, poly, first, second, c)


def _absorb(ring: Ring, poly: Poly, atom: Atom, g: int, low: Poly, times: int) -> Guess:
    """The sum with (atom*g + low)*times as a multiple of one clamp."""
    unit = ring.const(g)
    wholes = [ring.mad(operand, unit, low) for operand in atom.args]
    clamp = ring.apply(atom.op if g > 0 else _OPPOSITE[atom.op], *wholes)
    part = ring.mad(atom.poly, unit, low)
    rows = [_split(whole, operand, unit, low) for whole, operand in zip(wholes, atom.args, strict=True)]
    new = ring.add(poly, ring.add(clamp, part, -1), times)
    return Guess(poly, new, "common-parts", [clamp], rows, (clamp, part))


def _subtract_clamps(
    known: Inequalities, poly: Poly, first: Atom, second: Atom, times: int
) -> Iterator[Guess]:
    ring = known.ring
    for (a, b), (c, d) in itertools.product(*[(atom.args, atom.args[::-1]) for atom in (first, second)]):
        most, least = ring.add(a, c, -1), ring.add(b, d, -1)
        if rows := _at_least(known, (most, least)):
            between = ring.add(b, c, -1) if first.op == "Min" else ring.add(a, d, -1)
            clamp = ring.apply("Min", ring.apply("Max", between, least), most)
            part = ring.add(first.poly, second.poly, -1)
            rows += [_split(a, c, ring.one, most), _split(b, d, ring.one, least)]
            new = ring.add(poly, ring.add(clamp, part, -1), times)
            yield Guess(poly, new, "clamp-differences", [first.poly, second.poly], rows, (part, clamp))


def _find_monomials(ring: Ring, poly: Poly) -> set[int]:
    """Those of the sum and of the clamps and quotients in it. A bare 0 counts as a constant term."""
    found, pending = set(), [poly]
    while pending:
        for monomial, _ in pending.pop().terms or ((1, 0),):
            if monomial not in found:
                found.add(monomial)
                if len(atoms := ring.factored[monomial]) == 1:
                    pending += find_operands(atoms[0])
    return found
