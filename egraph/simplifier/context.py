"""Conditions as context: `assume` facts, and the conditions of `where`, `and` and `or`."""

import contextlib
from collections.abc import Sequence

from ..expr.intervals import INF
from .agenda import normalize
from .candidates.regroup import find_residues, flatten
from .cases import Cases, find_operands
from .inequalities import Inconsistent
from .lookups import is_in_range
from .ring import Atom, Poly, atoms_within, weigh
from .rounds import Round
from .scope import Scope
from .steps.journal import Branch

_DEEPEST_BRANCH = 6
_DEEPEST_ATOM = 30
_MOST_OPERANDS = 12
_MOST_PASSES = 2
_MOST_REMAINDERS = 8
_ATOMS_PER_WORK = 4
_LOGIC = ("Both", "Either")


def assume(scope: Scope, conditions: Sequence[Poly], *, holds: bool = True) -> None:
    """Narrow the scope to where these normalized conditions are all true, or else all false."""
    known = scope.known
    before = dict(known.ranges)
    pending = [(condition, holds) for condition in reversed(conditions)]
    while pending:
        pending += _assume_one(scope, *pending.pop())
    _narrow_by_bounds(scope)
    narrowed = [atom for atom, ends in known.ranges.items() if ends != before.get(atom)]
    if remainders := [atom for atom in narrowed if atom.op == "Mod" and _has_ends(scope, atom)]:
        _look_inside(scope, remainders)
    for atom in narrowed:
        if atom.op in ("Mod", "Zero") and known.ranges[atom][0] == known.ranges[atom][1]:
            if atom.op == "Mod":
                _note_remainder(scope, atom)
            _forget_proposals(scope, atom.args[0])  # The fact does not show in their operands' ranges.
    for atom, (low, high) in list(known.ranges.items()):
        if low == high and atom not in scope.rewrites:
            for zero in scope.fix(atom, int(low)):
                scope.equations.add(scope.ring.substitute(zero, {atom: scope.rewrites[atom]}))
    scope.reconsider()


def _note_remainder(scope: Scope, remainder: Atom) -> None:
    """Note it, after the remainders that were rewritten to it: a question most likely holds their sums."""
    known, equal = scope.known, [remainder]
    scope.ring.work += len(scope.rewrites) // _ATOMS_PER_WORK
    for atom, poly in reversed(scope.rewrites.items()):
        if atom.op == "Mod" and poly.atom in equal:
            known.narrow(atom, *known.ranges[remainder])
            equal.insert(0, atom)
    known.remainders = (*known.remainders, *equal)[-_MOST_REMAINDERS:]


def _forget_proposals(scope: Scope, poly: Poly) -> None:
    """Have every atom proposed again whose operands share an atom with the polynomial."""
    about = set(poly.atoms)
    scope.ring.work += len(scope.proposed) // _ATOMS_PER_WORK
    for atom in list(scope.proposed):
        if any([not about.isdisjoint(arg.atoms) for arg in atom.args]):
            del scope.proposed[atom]


def _narrow_by_bounds(scope: Scope) -> None:
    """j < n and n <= 8 give j < 8: a slack `own + rest` is never negative, so own >= -max(rest)."""
    ring, known = scope.ring, scope.known
    for atom, slacks in list(known.bounds.items()):
        for slack in () if atom.args else slacks:
            own = ring.scale(atom.poly, dict(slack.terms)[atom.prime])
            known.narrow_sum(own, -known.interval(ring.add(slack, own, -1))[1], INF)


def _look_inside(scope: Scope, remainders: Sequence[Atom]) -> None:
    """Let the rules narrow x by what has been assumed of x % d."""
    graph = Round(scope.known, scope.budget)
    graph.uses += ["assumptions", "multiples"]
    for atom in remainders:
        x, d = atom.args
        graph.atom(atom)
        for h, rest in find_residues(scope.ring, x, d.constant):
            graph.split(x, h, d, rest)
            graph.iterations = 2
    for a, b, margin in graph.saturate(only_proposed=True).exceeds:
        scope.learn_inequality(a, b, margin)


def _has_ends(scope: Scope, remainder: Atom) -> bool:
    """Whether the operand's range has ends that could be trimmed."""
    x, d = remainder.args
    low, high = scope.known.range(x)
    return d.value is not None and d.value > 0 and high - low < INF


def _assume_one(scope: Scope, condition: Poly, holds: bool) -> list[tuple[Poly, bool]]:
    """Record one condition. Gives the simpler conditions that it implies, each with its truth value."""
    ring, known, atom = scope.ring, scope.known, condition.atom
    if condition.value is not None:
        if (condition.value != 0) != holds:
            raise Inconsistent
        return []
    low, high = known.range(condition)
    if low >= 0 and high <= 1:
        known.narrow_sum(condition, int(holds), int(holds))
        if (opposite := ring.add(ring.one, condition, -1)).atom is not None:
            return [(opposite, not holds)]
    if atom is not None and atom.op == "Zero":
        return [(atom.args[0], not holds)]
    if atom is not None and atom.op == ("Both" if holds else "Either"):
        return [(arg, holds) for arg in reversed(atom.args)]
    if atom is not None and atom.op == "NonNeg":
        known.assume_with_others(atom.args[0] if holds else ring.add(ring.minus_one, atom.args[0], -1))
    elif not holds:
        _assume_zero(scope, condition)
    elif low >= 0 or high <= 0:
        known.assume(ring.shift(ring.scale(condition, 1 if low >= 0 else -1), -1))
    else:
        known.narrow(ring.apply("Zero", condition).atoms[0], 0, 0)
    return []


def _assume_zero(scope: Scope, poly: Poly) -> None:
    ring = scope.ring
    sides = [poly, ring.scale(poly, -1)]
    if any(
        atom.op in ("Div", "TDiv") for atom in poly.atoms
    ):  # As inequalities, the rules can clear their divisions.
        for side in normalize(scope, [ring.apply("NonNeg", side) for side in sides]):
            if (atom := side.atom) is not None and atom.op == "NonNeg":
                sides.append(atom.args[0])
    for side in sides:
        scope.known.assume(side)
    _solve_for(scope, poly, max(poly.atoms, key=weigh))


def _solve_for(scope: Scope, zero: Poly, atom: Atom) -> None:
    unit = dict(zero.terms).get(atom.prime)
    if unit in (1, -1) and atom not in scope.rewrites:
        rest = scope.ring.add(atom.poly, zero, -unit)
        if atom not in atoms_within([rest]):
            scope.rewrite(atom, rest)
            scope.note(atom.poly, rest, "fact")


def refine(scope: Scope, polys: list[Poly], depth: int = 0) -> list[Poly]:
    """Simplify each branch and each operand of `and` or `or` on the part of the domain where it matters."""
    for _ in range(_MOST_PASSES if depth < _DEEPEST_BRANCH else 0):
        changed = False
        for atom in _outermost_choices(polys):
            if atom not in scope.refined and atom.depth < _DEEPEST_ATOM and not scope.budget.is_spent():
                better = (
                    _refine_where(scope, atom, depth)
                    if atom.op == "Where"
                    else _refine_logic(scope, atom, depth)
                )
                scope.refined.add(atom)
                if better.weight < atom.poly.weight and atom not in atoms_within([better]):
                    scope.history.append((atom.poly, better))
                    scope.rewrite(atom, better)
                    scope.note(atom.poly, better, "branches")
                    changed = True
        if not changed:
            break
        scope.reconsider()
        polys = normalize(scope, polys)
    return polys


def _outermost_choices(polys: list[Poly]) -> list[Atom]:
    """The outermost `where`, `and` and `or` atoms. Those inside them are refined along with them."""
    found: dict[Atom, None] = {}
    pending = list(polys)
    while pending:
        for atom in pending.pop().atoms:
            if atom not in found:
                found[atom] = None
                pending += atom.args[:1] if atom.op == "Where" else () if atom.op in _LOGIC else atom.args
    return [atom for atom in found if atom.op == "Where" or atom.op in _LOGIC]


def _refine_where(scope: Scope, atom: Atom, depth: int) -> Poly:
    condition, then, otherwise = atom.args
    if then is not otherwise and (holds := _find_equal_case(scope, condition)) is not None:
        difference = scope.ring.add(then, otherwise, -1)
        if not _simplify_under(scope, atom, difference, [condition], holds=holds, depth=depth).terms:
            return otherwise if holds else then  # It serves in the other's place too.
    if (clamp := _guess_clamp(scope, atom)) is not None and not any(
        _simplify_under(
            scope, atom, scope.ring.add(clamp, branch, -1), [condition], holds=side, depth=depth
        ).terms
        for branch, side in ((then, True), (otherwise, False))
    ):
        return clamp
    then = _simplify_under(scope, atom, then, [condition], holds=True, depth=depth)
    otherwise = _simplify_under(scope, atom, otherwise, [condition], holds=False, depth=depth)
    return scope.ring.apply("Where", condition, then, otherwise)


def _guess_clamp(scope: Scope, choice: Atom) -> Poly | None:
    """The min or max of the branches, if the condition seems to say which of them is the greater."""
    ring, (condition, a, b) = scope.ring, choice.args
    test = condition.atom
    if test is None or test.op != "NonNeg" or not any([find_operands(atom) for atom in a.atoms + b.atoms]):
        return None
    difference = ring.add(a, b, -1)
    if _leaves(scope, condition) - _leaves(scope, difference) or len(difference.atoms) > 2:
        return None

    def is_ordered(slack: Poly, sign: int) -> bool:
        known = scope.known.copy()
        ring.work += len(known.ranges) // _ATOMS_PER_WORK
        known.assume(slack)
        return Cases(known).find_least(difference, sign, -1, 0) >= 0

    with contextlib.suppress(Inconsistent):  # One branch is dead.
        for op, sign in (("Max", 1), ("Min", -1)):
            if is_ordered(test.args[0], sign) and is_ordered(
                ring.add(ring.minus_one, test.args[0], -1), -sign
            ):
                return ring.apply(op, a, b)
    return None


def _find_equal_case(scope: Scope, condition: Poly) -> bool | None:
    """The condition's truth value at which a sum has just one value, if there is such a one."""
    test = condition.atom
    if test is not None and test.op == "NonNeg":
        low, high = scope.known.range(test.args[0])
        return True if high == 0 else False if low == -1 else None
    return None if test is not None and test.op in _LOGIC else False


def split_cases(scope: Scope, poly: Poly, condition: Poly) -> Poly:
    """where(condition, poly, poly), with each branch simplified where it is taken."""
    split = scope.ring.opaque("Where", condition, poly, poly)
    better = _refine_where(scope, split, 0)
    if better is split.poly or poly in (better.atom.args if better.atom else (better,)):
        return poly
    scope.note(poly, split.poly, "cases")
    scope.note(split.poly, better, "branches")
    return refine(scope, normalize(scope, [better]))[0]


def _refine_logic(scope: Scope, atom: Atom, depth: int) -> Poly:
    operands = [_as_test(scope, operand) for operand in flatten(atom, _MOST_OPERANDS)]
    before = list(operands)
    for place in range(len(operands)) if len(operands) == 2 else ():
        if _is_subsumed(scope, atom, operands[place], operands[1 - place], depth):
            operands[place] = scope.ring.const(int(atom.op == "Both"))
            break
    for place in reversed(range(len(operands))):
        others = operands[:place] + operands[place + 1 :]
        operands[place] = _simplify_under(
            scope, atom, operands[place], others, holds=atom.op == "Both", depth=depth
        )
    if operands == before:
        return atom.poly
    result, *rest = operands
    for operand in rest:
        result = scope.ring.apply(atom.op, result, operand)
    return result


def _as_test(scope: Scope, operand: Poly) -> Poly:
    """A connective reads an operand x as x != 0, which the other operands may settle though not x itself."""
    low, high = scope.known.range(operand)
    return scope.ring.apply("Zero", scope.ring.apply("Zero", operand)) if low < 0 < high else operand


def _is_subsumed(scope: Scope, atom: Atom, operand: Poly, other: Poly, depth: int) -> bool:
    """Whether the other operand settles the connective wherever this one does.

    That is asked only of remainders: x % 6 == 0 says much about x % 3, and x % 3 != 0 little about x % 6.
    """
    dividends = [{a.args[0] for a in atoms_within([poly]) if a.op == "Mod"} for poly in (operand, other)]
    if dividends[0].isdisjoint(dividends[1]):
        return False
    settles = atom.op == "Either"
    return _simplify_under(scope, atom, other, [operand], holds=settles, depth=depth).value == int(settles)


def _simplify_under(
    scope: Scope, choice: Atom, poly: Poly, conditions: list[Poly], *, holds: bool, depth: int
) -> Poly:
    """A form of the polynomial that is equal where the conditions all hold, or all fail."""
    if scope.budget.is_spent():
        return poly
    leaves = _leaves(scope, poly)
    relevant = [condition for condition in conditions if not leaves.isdisjoint(_leaves(scope, condition))]
    if not relevant and not _outermost_choices([poly]):
        return poly
    inside = scope.copy()
    scope.ring.work += len(scope.known.ranges)
    scope.budget.journal = inside.journal
    try:
        _assume_in_turn(inside, relevant, holds=holds)
        (better,) = refine(inside, normalize(inside, [poly]), depth + 1)
    except (Inconsistent, ZeroDivisionError):  # The branch seems dead. Leaving it alone is right either way.
        return poly
    finally:
        scope.budget.journal = scope.journal
    if better.weight >= poly.weight or not _stays_defined(scope, poly, better):
        return poly
    if scope.journal and inside.journal:
        scope.journal.branches.setdefault(choice, []).append(
            Branch(poly, better, relevant, holds, inside.journal)
        )
    return better


def _assume_in_turn(scope: Scope, conditions: list[Poly], *, holds: bool) -> None:
    """Equations come first, and each removes a variable from the other conditions if it can."""
    zeros = [zero for condition in conditions if (zero := _read_equation(condition, holds=holds))]
    if not zeros:
        assume(scope, conditions, holds=holds)
        return
    assume(scope, zeros, holds=False)
    for zero in zeros:
        units = [
            atom for atom in zero.atoms if (atom.prime, 1) in zero.terms or (atom.prime, -1) in zero.terms
        ]
        if units and scope.rewrites.keys().isdisjoint(zero.atoms):
            _solve_for(scope, zero, units[-1])
    scope.reconsider()
    assume(scope, normalize(scope, conditions), holds=holds)


def _read_equation(condition: Poly, *, holds: bool) -> Poly | None:
    """The sum of several atoms that is 0, if that is what the condition says."""
    atom = condition.atom
    if atom is not None and atom.op == "Zero":
        return _read_equation(atom.args[0], holds=not holds)
    return condition if not holds and len(condition.atoms) > 1 else None


def _leaves(scope: Scope, poly: Poly) -> set[Atom]:
    atoms = atoms_within([poly])
    scope.ring.work += len(atoms) // _ATOMS_PER_WORK
    return {atom for atom in atoms if not atom.args}


def _stays_defined(scope: Scope, old: Poly, new: Poly) -> bool:
    """Whether the new form is defined outside the branch too, as everything in the outer scope must be."""
    before = set(atoms_within([old]))
    for atom in atoms_within([new]):
        if atom not in before and atom.op in ("Div", "Mod", "TDiv", "TRem", "Shl", "Shr"):
            low, high = scope.known.range(atom.args[1])
            if low < 0 if atom.op in ("Shl", "Shr") else low <= 0 <= high:
                return False
        elif atom not in before and atom.op == "Lookup" and not is_in_range(scope.known, atom):
            return False
    return True
