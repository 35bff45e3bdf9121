"""Taking turns with egglog: what a scope has yet to show it, gathered into as few rounds as possible.

Nothing here affects soundness. An atom that is shown late, or never, is only simplified less.
"""

from collections.abc import Sequence

from ..expr.intervals import times
from .candidates.operators import propose
from .candidates.sums import find_missing_remainders, propose_brackets, propose_sum
from .ring import Atom, Poly
from .rounds import Round
from .scope import Scope, is_lighter

_MOST_ROUNDS = 24
_COMPARES = frozenset({"Min", "Max", "NonNeg"})
_CONNECTIVES = frozenset({"Both", "Either", "Zero"})


def normalize(scope: Scope, polys: Sequence[Poly]) -> list[Poly]:
    """Run rounds until egglog has nothing more to say about these polynomials. Gives their normal forms."""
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
    """One round's worth of candidates, from the inside out."""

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
                if remainder not in self.scope.shown and remainder not in self.scope.equations.about:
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
        elif self._propose(atom):
            return False
        if atom in self.scope.alternatives and not self._weigh_alternative(atom):
            return False
        self.scope.saturated.add(atom)
        return True

    def _propose(self, atom: Atom) -> bool:
        """Propose an atom, unless egglog would see nothing new. Says whether it was proposed."""
        rows, uses, iterations = len(self.graph.rows), len(self.graph.uses), self.graph.iterations
        if atom.op in _COMPARES:
            propose_brackets(self.graph, atom.args, self.scope.asked)
            if len(self.graph.rows) > rows:
                return True
        evidence = self._evidence(atom)
        shown = self.scope.shown.get(atom)
        if shown is not None and shown[0] == evidence:
            return False
        propose(self.graph, atom)
        proposed = set(self.graph.rows[rows:])
        self.scope.shown[atom] = (evidence, proposed)
        is_bare = len(self.graph.uses) == uses and self._is_bare(atom, len(self.graph.rows) - rows)
        is_repeat = shown is not None and atom.op in ("Div", "Mod") and proposed <= shown[1]
        if atom in self.scope.bounded and (is_bare or is_repeat):
            del self.graph.rows[rows:], self.graph.uses[uses:]
            self.graph.iterations = iterations
            return False
        if atom.op in _CONNECTIVES or atom.op == "NonNeg":
            self.early.add(atom)
        return True

    def _is_bare(self, atom: Atom, rows: int) -> bool:
        """Whether a candidate of this many rows, and no regrouping, could only bound the atom."""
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
            if early is not None and early.args and early not in self.scope.shown:
                self._propose(early)
            if early in expected:
                expected[atom] = expected[early]

    def _heads_chain(self, atom: Atom) -> bool:
        """Whether it is x // a // b, not yet shown, on a saturated x: the rules take that in one round."""
        last, links = atom, 0
        inner: Atom | None = atom
        while (
            inner and inner.op == "Div" and inner not in self.scope.bounded and inner not in self.scope.shown
        ):
            if not self.scope.are_saturated(inner.args[1:]):
                return False
            last, inner, links = inner, inner.args[0].atom, links + 1
        return links > 1 and self.scope.are_saturated(last.args)

    def _is_bounded_now(self, poly: Poly) -> bool:
        """Whether it is saturated, or a comparison or connective that this round's first iteration bounds."""
        return poly.atom in self.early or self.scope.are_saturated([poly])

    def _evidence(self, atom: Atom) -> object:
        """What the candidates for an atom depend on."""
        known = self.known
        ranges = [known.interval(arg) for arg in atom.args]
        if not (known.bounds or known.facts):
            return ranges
        inner = [a for arg in atom.args for a in arg.atoms]
        relations = [table[a] for table in (known.bounds, known.facts) for a in inner if a in table]
        return (ranges, relations) if relations else ranges

    def _weigh_alternative(self, atom: Atom) -> bool:
        """Says whether the atom stays."""
        alternative = self.scope.normal(self.scope.alternatives[atom])
        if not self.gather(alternative):
            return False
        del self.scope.alternatives[atom]
        self.scope.history.append((atom.poly, alternative))
        if is_lighter(alternative, atom):
            self.scope.rewrite(atom, alternative)
        return atom not in self.scope.rewrites
