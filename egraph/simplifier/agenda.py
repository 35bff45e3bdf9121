"""Scheduling: the atoms of a scope that the rules have not seen yet, gathered into as few rounds as possible.

Nothing here affects soundness. An atom that is proposed late, or never, is only simplified less.
"""

from collections.abc import Sequence

from ..expr.intervals import times
from .candidates.operators import propose
from .candidates.sums import find_missing_remainders, propose_brackets, propose_sum
from .lookups import bound_lookup
from .ring import Atom, Poly
from .rounds import Round
from .scope import Scope, is_lighter

_MOST_ROUNDS = 24
_COMPARES = frozenset({"Min", "Max", "NonNeg"})
_CONNECTIVES = frozenset({"Both", "Either", "Zero"})


def normalize(scope: Scope, polys: Sequence[Poly]) -> list[Poly]:
    """Run rounds until the rules find nothing new about these polynomials. Gives their normal forms."""
    for _ in range(_MOST_ROUNDS):
        polys = [scope.normal(poly) for poly in polys]
        if not any([atom.args for poly in polys for atom in poly.atoms]):
            return polys
        if scope.budget.is_spent():
            break
        agenda = _Agenda(scope)
        if all([agenda.gather(poly) for poly in polys]):
            return polys
        if agenda.graph.rows:
            scope.learn(agenda.graph.saturate(), agenda.early)
    # Whatever is left stays as it is, which also keeps recursion shallow.
    polys = [scope.normal(poly) for poly in polys]
    scope.saturated.update([atom for poly in polys for atom in poly.atoms])
    return polys


class _Agenda:
    """The candidates of one round, gathered operands first."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.ring, self.known = scope, scope.ring, scope.known
        self.graph = Round(scope.known, scope.budget, cautious=scope.cautious)
        self.early: set[Atom] = set()
        """The comparisons and connectives in the round, which its first iteration bounds."""
        self._visited: dict[Atom, bool] = {}

    def gather(self, poly: Poly) -> bool:
        """Add to the round whatever egglog has not seen of a sum. Says whether the sum is saturated."""
        saturated, operators, visited = True, 0, self._visited
        for atom in poly.atoms:
            if atom.args:
                operators += 1
                if atom not in self.scope.saturated:
                    if atom not in visited:
                        visited[atom] = False
                        visited[atom] = self._gather_atom(atom)
                    saturated = saturated and visited[atom]
        if saturated and operators and len(poly.atoms) > 1 and poly not in self.scope.asked:
            before = len(self.graph.rows)
            propose_sum(self.graph, self.scope.equations, poly, self.scope.asked)
            for remainder in find_missing_remainders(self.ring, poly):
                if remainder not in self.scope.proposed and remainder not in self.scope.equations.about:
                    self._propose(remainder)
            if len(self.graph.rows) > before:
                return False
            self.scope.asked.add(poly)
        return saturated

    def _gather_atom(self, atom: Atom) -> bool:
        if atom.op == "Div" and self._heads_chain(atom):
            self._propose(atom)
            return False
        if not all([self.gather(arg) for arg in atom.args]):
            if (
                atom.op in ("Div", "Mod")
                and atom.args[0].atom in self.graph.expected
                and self.scope.are_saturated(atom.args[1:])
            ):
                self._propose_early(atom)
            elif atom.op in _CONNECTIVES and all([self._is_bounded_now(arg) for arg in atom.args]):
                self.graph.atom(atom)
                self.graph.iterations = max(self.graph.iterations, 2)
                self.early.add(atom)
            return False
        if atom.op == "Mul":
            self.known.narrow(atom, *times(*[self.known.range(arg) for arg in atom.args]))
        elif atom.op == "Lookup":
            bound_lookup(self.known, atom)
            low, high = self.known.range(atom.poly)
            if low == high:
                self.scope.fix(atom, int(low))
                return False
        elif self._propose(atom):
            return False
        if atom in self.scope.alternatives and not self._try_alternative(atom):
            return False
        self.scope.saturated.add(atom)
        return True

    def _propose(self, atom: Atom) -> bool:
        """Propose an atom, unless egglog would see nothing new. Says whether it was proposed."""
        rows, uses, iterations = len(self.graph.rows), len(self.graph.uses), self.graph.iterations
        if atom.op in _COMPARES:
            propose_brackets(self.graph, atom, self.scope.asked)
            if len(self.graph.rows) > rows:
                return True
        premises = self._premises(atom)
        earlier = self.scope.proposed.get(atom)
        if earlier is not None and earlier[0] == premises:
            return False
        propose(self.graph, atom)
        added = set(self.graph.rows[rows:])
        self.scope.proposed[atom] = (premises, added)
        only_bounds = len(self.graph.uses) == uses and self._only_bounds(atom, len(self.graph.rows) - rows)
        is_repeat = earlier is not None and atom.op in ("Div", "Mod") and added <= earlier[1]
        # A comparison that its operand's range leaves open can only be found to lie in [0, 1].
        is_bounded = atom in self.scope.bounded or (
            atom.op == "NonNeg" and self.known.ranges.get(atom) == (0, 1)
        )
        if is_bounded and (only_bounds or is_repeat):
            del self.graph.rows[rows:], self.graph.uses[uses:]
            self.graph.iterations = iterations
            return False
        if atom.op in _CONNECTIVES or atom.op == "NonNeg":
            self.early.add(atom)
        return True

    def _only_bounds(self, atom: Atom, rows: int) -> bool:
        """Whether these rows, which hold no regrouping, could give the atom bounds but no rewrite."""
        if atom.op == "NonNeg":
            low, high = self.known.range(atom.args[0])
            return rows == 1 and low < 0 <= high and high - low > 1
        return atom.op != "Zero" or atom.args[0].atom is not None

    def _propose_early(self, atom: Atom) -> None:
        """Propose a division in the same round as the quotient inside it, in its expected form."""
        expected = self.graph.expected
        quotient, divisor = expected[atom.args[0].atoms[0]], atom.args[1]
        inner = quotient.atom
        if self.scope.are_saturated([quotient]) or (
            inner is not None and self.scope.are_saturated(inner.args)
        ):
            early = self.ring.apply(atom.op, quotient, divisor).atom
            if early is not None and early.args and early not in self.scope.proposed:
                self._propose(early)
            if early in expected:
                expected[atom] = expected[early]

    def _heads_chain(self, atom: Atom) -> bool:
        """Whether it is x // a // b, not yet proposed, with x saturated: the rules take that in one round."""
        last, links = atom, 0
        inner: Atom | None = atom
        while (
            inner
            and inner.op == "Div"
            and inner not in self.scope.bounded
            and inner not in self.scope.proposed
        ):
            if not self.scope.are_saturated(inner.args[1:]):
                return False
            last, inner, links = inner, inner.args[0].atom, links + 1
        return links > 1 and self.scope.are_saturated(last.args)

    def _is_bounded_now(self, poly: Poly) -> bool:
        """Whether it is saturated, or a comparison or connective that this round's first iteration bounds."""
        return poly.atom in self.early or self.scope.are_saturated([poly])

    def _premises(self, atom: Atom) -> object:
        """The ranges and inequalities that an atom's candidates depend on."""
        known = self.known
        ranges = [known.interval(arg) for arg in atom.args]
        if not (known.bounds or known.facts):
            return ranges
        inner = [a for arg in atom.args for a in arg.atoms]
        relations = [table[a] for table in (known.bounds, known.facts) for a in inner if a in table]
        return (ranges, relations) if relations else ranges

    def _try_alternative(self, atom: Atom) -> bool:
        """Rewrite the atom if its alternative has become lighter. Says whether the atom is kept for good."""
        unfolded = self.scope.alternatives[atom]
        alternative = self.scope.normal(unfolded)
        if not self.gather(alternative):
            return False
        del self.scope.alternatives[atom]
        self.scope.history.append((atom.poly, alternative))
        if is_lighter(alternative, atom):
            self.scope.rewrite(atom, alternative)
            self.scope.note(atom.poly, unfolded, "equations")
        return atom not in self.scope.rewrites
