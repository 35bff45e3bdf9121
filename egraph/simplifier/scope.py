"""Everything that is known on one domain: ranges, rewrites and equations.

A branch of `where` gets a copy of its scope, and each round's e-graph holds one scope's terms alone, so a
condition never causes a union outside its branch. Every atom in a scope is defined on all of its domain.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..expr.intervals import EVERYTHING, INF
from .equations import Equations
from .inequalities import Inequalities
from .ring import Atom, Poly, Ring, weigh
from .rounds import Budget, RoundResult, Row
from .steps.journal import Journal

DEEPEST_RESTUDY = 40
_BOUNDED_IN_PASSING = frozenset({"Div", "Mod", "NonNeg"})


class Scope:
    def __init__(self, ring: Ring, budget: Budget) -> None:
        self.ring, self.budget = ring, budget
        self.cautious = False
        """Regroup a dividend only where that removes the division. Every other regrouping gives a digit an
        operand of its own, which in a long chain of views loses sharing, and hides steps that cancel."""
        self.known = Inequalities(ring)
        self.equations = Equations(ring)
        self.rewrites: dict[Atom, Poly] = {}
        """Each atom that equals something lighter."""
        self.history: list[tuple[Poly, Poly]] = []
        """Every equality that was found, for extraction and for dumps."""
        self.refined: set[Atom] = set()
        """Each `where`, `and` and `or` whose operands have been simplified under their conditions."""
        self.saturated: set[Atom] = set()
        """The atoms about which the rules find nothing new. Walks stop at them."""
        self.proposed: dict[Atom, tuple[object, set[Row]]] = {}
        """Each atom that egglog has seen, with what was known of its operands then, and the rows sent."""
        self.bounded: set[Atom] = set()
        """The divisions whose ranges egglog has given, even in a round meant for other atoms."""
        self.alternatives: dict[Atom, Poly] = {}
        """Equal forms that are heavier now, and may turn out lighter once they are simplified."""
        self.asked: set[object] = set()
        """The sums, and the groups of their terms, that have been proposed."""
        self.journal: Journal | None = budget.journal
        self._normal: dict[Poly, Poly] = {}
        self._replacing: set[Atom] = set()

    def copy(self) -> Scope:
        twin = Scope(self.ring, self.budget)
        twin.known, twin.equations = self.known.copy(), self.equations.copy()
        twin.rewrites, twin.proposed, twin.asked = dict(self.rewrites), dict(self.proposed), set(self.asked)
        twin.saturated, twin.cautious = set(self.saturated), self.cautious
        twin.journal = self.journal and Journal(self.journal)
        return twin

    def note(self, old: Poly, new: Poly, cause: RoundResult | str) -> None:
        if self.journal is not None:
            self.journal.note(old, new, cause)

    def reconsider(self) -> None:
        """After a new fact, look again at every atom whose operands it narrows."""
        self.saturated = {atom for atom in self.saturated if atom.depth > DEEPEST_RESTUDY}
        self.bounded.clear()
        self._normal.clear()

    def drop_caution(self) -> None:
        self.cautious = False
        self.proposed.clear()
        self.asked.clear()
        self.reconsider()

    def rewrite(self, atom: Atom, poly: Poly) -> None:
        self.rewrites[atom] = poly
        self.saturated.discard(atom)
        self._normal.clear()
        self.known.narrow_sum(poly, *self.known.ranges.get(atom, EVERYTHING))

    def normal(self, poly: Poly) -> Poly:
        """The lightest form that is known so far."""
        found = self._normal.get(poly)
        if found is None:
            found = self.apply_rewrites(poly)
            if len(found.terms) > 1 and any([atom.args for atom in found.atoms]):
                merged = self.equations.merge(self.equations.as_digits(found) if self.cautious else found)
                if merged is not found:
                    self.note(found, merged, "equations")
                    found = self.apply_rewrites(merged)
            self._normal[poly] = found
        return found

    def apply_rewrites(self, poly: Poly) -> Poly:
        values = {}
        for atom in poly.atoms:
            if atom not in self.saturated and (value := self._replacement(atom)) is not None:
                values[atom] = value
        if not values:
            return poly
        image = values[poly.atoms[0]] if poly is poly.atoms[0].poly else self.ring.substitute(poly, values)
        if self.journal is not None:
            self.journal.images.setdefault(poly, {})[image] = None
        return image

    def _replacement(self, atom: Atom) -> Poly | None:
        target = self.rewrites.get(atom)
        if target is None and not atom.args:
            return None
        if atom in self._replacing:  # Rebuilding an atom can make it heavier, so rewrites could go round.
            return None
        self._replacing.add(atom)
        try:
            if target is None:
                args = tuple([self.normal(arg) for arg in atom.args])
                if args == atom.args:
                    return None
                target = self.ring.apply(atom.op, *args)
                if atom in self.known.ranges:
                    self.known.narrow_sum(target, *self.known.ranges[atom])
            return self.apply_rewrites(target)
        finally:
            self._replacing.discard(atom)

    def are_saturated(self, polys: Sequence[Poly]) -> bool:
        return all([not atom.args or atom in self.saturated for poly in polys for atom in poly.atoms])

    def learn(self, result: RoundResult, early: Collection[Atom]) -> None:
        """Record what a round found. `early` holds its comparisons and connectives."""
        ring, known = self.ring, self.known
        for atom, (low, high) in result.ranges.items():
            known.narrow(atom, low, high)
            is_unbounded = known.interval(atom.args[0])[0] == -INF
            if atom in early or (atom.op in _BOUNDED_IN_PASSING and (low > -INF or is_unbounded)):
                self.bounded.add(atom)
        for a, b, margin in result.exceeds:
            self.learn_inequality(a, b, margin)
        stale: list[Poly] = []
        for members in sorted(result.classes, key=lambda members: members[-1].weight):
            stale += self._learn_class(members, early, result)
        for atom in result.ranges:
            low, high = known.ranges.get(atom, EVERYTHING)
            if low == high and atom not in self.rewrites:
                stale += self.fix(atom, int(low))
        self._normal.clear()
        for zero in [*stale, *[ring.add(a, b, -1) for a, b in result.identities]]:
            self.equations.add(self.apply_rewrites(zero))
        self._normal.clear()

    def fix(self, atom: Atom, value: int) -> tuple[Poly, ...]:
        """Replace an atom whose range is one value. Gives the equations that this outdates."""
        self.history.append((atom.poly, self.ring.const(value)))
        self.rewrite(atom, self.ring.const(value))
        self.note(atom.poly, self.rewrites[atom], "range")
        return self.equations.remove_about(atom)

    def learn_inequality(self, a: Poly, b: Poly, margin: int) -> None:
        if a.value is not None and b.atom is not None:
            self.known.narrow(b.atoms[0], -INF, a.value - margin)
            return
        slack = self.ring.shift(self.ring.add(a, b, -1), -margin)
        owners = [atom for side in (a, b) if (atom := side.atom) and atom.args and atom in slack.atoms]
        owner = max(owners, key=lambda atom: atom.prime, default=None)
        if owner is not None and a.atoms and b.atoms and self.known.bound(owner, slack):
            return
        if slack.atoms and self.known.interval(slack)[0] < 0 and self.known.assume(slack):
            self.reconsider()

    def _learn_class(self, members: list[Poly], early: Collection[Atom], result: RoundResult) -> list[Poly]:
        """Rewrite each atom of a class to its lightest member. Gives the equations that this outdates."""
        forms = [self._shallow(member) for member in members]
        best = forms[0] if not forms[0].atoms else min(forms, key=_lightness)
        own = best.atom
        stale: list[Poly] = []
        for member, form in zip(members, forms, strict=True):
            if member is best:
                continue
            self.history.append((member, best))
            atom = member.atom
            if atom is None or atom in self.rewrites or form is best:
                continue
            is_detour = own and (_unfolds(own, atom) or own.op == atom.op in ("And", "Or", "Xor"))
            if own and is_detour and atom not in self.proposed and atom not in early:
                self.alternatives[own] = member
            elif best.value is not None or (
                atom.args and atom not in self.saturated and self._improves(best, atom)
            ):
                self.rewrite(atom, best)
                self.note(member, members[forms.index(best)], result)
                stale += self.equations.remove_about(atom)
        return stale

    def _shallow(self, poly: Poly) -> Poly:
        """The polynomial with the rewrites of its own atoms applied once."""
        values = {atom: self.rewrites[atom] for atom in poly.atoms if atom in self.rewrites}
        return self.ring.substitute(poly, values) if values else poly

    def _improves(self, poly: Poly, atom: Atom) -> bool:
        if not is_lighter(poly, atom):
            return False
        if atom.op != "Div" or len(poly.atoms) < 2:
            return True
        # Moving part of a coefficient out of a quotient leaves terms that depend on each other, and their sum
        # then seems to have a wider range than it has.
        quotients = [inner for inner in poly.atoms if inner.op == "Div" and inner not in atom.args[0].atoms]
        inside = {m for inner in quotients for m, _ in inner.args[0].terms if m != 1}
        return inside.isdisjoint([m for m, _ in poly.terms])


def _unfolds(comparison: Atom, connective: Atom) -> bool:
    """Whether the connective spells out a comparison of a min or a max, or the negation of a connective."""
    return (
        comparison.op in ("NonNeg", "Zero")
        and connective.op in ("Both", "Either")
        and any(atom.op in ("Min", "Max", "Both", "Either") for atom in comparison.args[0].atoms)
        and comparison.poly not in connective.args
    )


def _lightness(poly: Poly) -> tuple[object, ...]:
    if not poly.atoms:
        return (0,)
    return (1, max([weigh(atom)[:2] for atom in poly.atoms]), poly.weight, poly.index)


def is_lighter(poly: Poly, atom: Atom) -> bool:
    """Whether every atom of the polynomial is lighter. Rewriting that way cannot go on for ever."""
    limit = weigh(atom)
    return all(other.weight < atom.weight or weigh(other) < limit for other in poly.atoms)
