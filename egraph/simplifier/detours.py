"""Detours: steps to a heavier form, which may simplify to a cheaper one. Selection then has both to price."""

import itertools
from collections.abc import Sequence

from .agenda import normalize
from .candidates.choices import FLAGS
from .candidates.restatements import propose_restatements
from .context import split_cases
from .ring import CLAMPS, Atom, Poly, atoms_within
from .rounds import Round
from .scope import Scope

_MOST_ATOMS = 16
_MOST_SPLITS = 2


def take_detours(scope: Scope, polys: list[Poly]) -> list[Poly]:
    """Other normal forms of small polynomials, or the same ones."""
    atoms = atoms_within(polys)
    if len(atoms) > _MOST_ATOMS or scope.budget.is_spent():
        return polys
    graph = Round(scope.known, scope.budget)
    sums = dict.fromkeys([*polys, *[arg for atom in atoms for arg in atom.args]])
    if restated := [atom for poly in sums for atom in propose_restatements(graph, poly)]:
        _restate(scope, graph, restated)
        polys = normalize(scope, polys)
    return [_split_on_conditions(scope, poly) for poly in polys]


def _restate(scope: Scope, graph: Round, atoms: list[Atom]) -> None:
    """Rewrite each atom to what the rules equate it with, however heavy that is."""
    result = graph.saturate(only_proposed=True)
    for members in result.classes:
        for atom in [member.atoms[0] for member in members if member.atom in atoms][:1]:
            for other in [member for member in members if atom not in atoms_within([member])][:1]:
                scope.rewrite(atom, other)
                scope.note(atom.poly, other, result)
    scope.reconsider()


def _split_on_conditions(scope: Scope, poly: Poly) -> Poly:
    for condition in _find_conditions(scope, poly)[:_MOST_SPLITS]:
        if (split := split_cases(scope, poly, condition)).weight < 2 * poly.weight:
            poly = split
    return poly


def _find_conditions(scope: Scope, poly: Poly) -> list[Poly]:
    """The conditions of the selects that other operators are applied to, and of flags in arithmetic."""
    atoms = atoms_within([poly])
    conditions = [atom.args[0] for atom in atoms if atom.op == "Where" and atom is not poly.atom]
    for monomial, _ in poly.terms:
        factors = scope.ring.factored[monomial]
        conditions += [a.poly for a, b in itertools.pairwise(factors) if a is b and a.op in FLAGS]
    for atom in [None, *atoms]:
        if atom is None or atom.op not in ("Both", "Either", "Where"):
            parts = poly.atoms if atom is None else [inner for arg in atom.args for inner in arg.atoms]
            conditions += _find_related_flags(parts)
            if atom is not None and atom.op in ("NonNeg", "Zero"):
                conditions += _find_opposite_clamps(scope, parts)
    return sorted(dict.fromkeys(conditions), key=lambda condition: -conditions.count(condition))


def _find_related_flags(atoms: Sequence[Atom]) -> list[Poly]:
    """The comparisons that compare the same terms as another."""
    tests = [(atom, _find_compared(atom)) for atom in atoms if atom.op in ("NonNeg", "Zero")]
    return [a.poly for (a, first), (_, second) in itertools.permutations(tests, 2) if first == second]


def _find_compared(test: Atom) -> tuple[Atom, ...]:
    inner = test.args[0].atom
    return _find_compared(inner) if inner is not None and inner.op == "Zero" else test.args[0].atoms


def _find_opposite_clamps(scope: Scope, atoms: Sequence[Atom]) -> list[Poly]:
    """a >= b, for each min(a, b) that stands beside max(a, b)."""
    pairs = itertools.combinations([atom for atom in atoms if atom.op in CLAMPS], 2)
    return [
        scope.ring.apply("NonNeg", scope.ring.add(a.args[0], a.args[1], -1))
        for a, b in pairs
        if a.args == b.args
    ]
