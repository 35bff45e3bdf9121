"""Detours: steps to a heavier form, which may simplify to a cheaper one. Selection then has both to price."""

import itertools

from .agenda import normalize
from .context import split_cases
from .ring import Atom, Poly, atoms_within
from .rounds import Round
from .scope import Scope

_MOST_ATOMS = 16
_MOST_SPLITS = 2


def take_detours(scope: Scope, polys: list[Poly]) -> list[Poly]:
    """Other normal forms of small polynomials, or the same ones."""
    atoms = atoms_within(polys)
    if len(atoms) > _MOST_ATOMS or scope.budget.is_spent():
        return polys
    if _relate_quotients(scope, [*polys, *[arg for atom in atoms for arg in atom.args]]):
        polys = normalize(scope, polys)
    return [_split_on_conditions(scope, poly) for poly in polys]


def _relate_quotients(scope: Scope, sums: list[Poly]) -> bool:
    """Write (x + y) // d by way of x // d, where a sum has their difference. Says whether any was."""
    ring, graph = scope.ring, Round(scope.known, scope.budget)
    for poly in sums:
        quotients = [
            (atom, c) for atom in poly.atoms if atom.op == "Div" for m, c in poly.terms if m == atom.prime
        ]
        for (a, c), (b, k) in itertools.combinations(quotients, 2):
            low, high = sorted([a.args[0], b.args[0]], key=lambda x: (x.weight, x.magnitude()))
            if c == -k and a.args[1] is b.args[1] and set(low.terms[low.constant != 0 :]) <= set(high.terms):
                graph.atom(a if a.args[0] is high else b)
                graph.split(high, low, ring.one, ring.add(high, low, -1))
                graph.use("differences")
                break
    if not graph.rows:
        return False
    result = graph.saturate(only_proposed=True)
    for old, *others in result.classes:
        atom = old.atom
        if atom is not None and atom.op == "Div" and atom not in atoms_within(others[:1]):
            scope.rewrite(atom, others[0])
            scope.note(old, others[0], result)
    scope.reconsider()
    return True


def _split_on_conditions(scope: Scope, poly: Poly) -> Poly:
    for condition in _find_conditions(scope, poly)[:_MOST_SPLITS]:
        if (split := split_cases(scope, poly, condition)).weight < 2 * poly.weight:
            poly = split
    return poly


def _find_conditions(scope: Scope, poly: Poly) -> list[Poly]:
    """The conditions of the selects that other operators are applied to, and of flags that multiply."""
    atoms = atoms_within([poly])
    conditions = [atom.args[0] for atom in atoms if atom.op == "Where" and atom is not poly.atom]
    for monomial, _ in poly.terms:
        factors = scope.ring.factored[monomial]
        conditions += [a.poly for a, b in itertools.pairwise(factors) if a is b and _is_flag(a)]
    return sorted(dict.fromkeys(conditions), key=lambda condition: -conditions.count(condition))


def _is_flag(atom: Atom) -> bool:
    return atom.op in ("NonNeg", "Zero", "Both", "Either")
