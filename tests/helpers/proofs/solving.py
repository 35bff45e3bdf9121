"""Proofs and counterexamples. All limits are counts of Z3's work, so no answer depends on the clock."""

import itertools

import z3

from .meaning import claim
from .quotients import about_multiple, about_remainders, guesses, scaled
from .reading import calls
from .systems import Evaluation, Integers, Vectors

WIDE, NARROW = 64, 8
_BITWISE = {"And", "Or", "Xor", "&", "|", "^"}
_NONLINEAR = {"Split", "Mad", "Product", "Mul", "Div", "Mod", "TDiv", "TRem", "Shl", "Shr", "*", "/", "%"}
_INTEGER_WORK = (30_000, 150_000)
_VECTOR_WORK = 100_000_000
_SEARCH_WORK = 2_000_000


def width(rule):
    """The bits of each unknown in the rule's proof, or None for unbounded integers."""
    heads = {call[0] for call in calls(*rule.query, *rule.actions)}
    if not heads & _BITWISE:
        return None
    return NARROW if heads & _NONLINEAR else WIDE


def _solve(solver, formulas, work, seed=0):
    solver.set(rlimit=work, random_seed=seed)
    solver.add(*formulas)
    return solver.check()


def _follows(facts, goal, work, seeds=(0,)):
    """Z3 is erratic on products of unknowns: what it misses as written it often finds when multiplied out."""
    written = z3.And(*facts, z3.Not(goal))
    expanded = z3.simplify(written, som=True, sort_sums=True, arith_lhs=True)
    for seed, formula in itertools.product(seeds, (expanded, written)):
        # The default solver gives its tactics a number of seconds each.
        answer = _solve(z3.SimpleSolver(ctx=goal.ctx), [formula], work, seed)
        if answer != z3.unknown:
            return answer == z3.unsat
    return False


def _with_quotients_eliminated(numbers, stated, work):
    """The facts and the goal, after each quotient that is proved equal to another term is replaced by it."""
    facts, goal = [*numbers.definitions, *stated.hypotheses], numbers.all(stated.goals)
    pending, earlier = list(numbers.divisions.values()), []
    facts += [scaled(fact, each[2]) for fact in stated.hypotheses if z3.is_eq(fact) for each in pending]
    while pending:
        division = pending.pop(0)
        for guess in guesses(division, earlier, stated.hypotheses):
            _, divisor, quotient = division
            if _follows([*facts, about_multiple(quotient - guess, divisor)], quotient == guess, work):
                pair = (quotient, guess)
                goal, *facts = (z3.substitute(formula, pair) for formula in (goal, *facts))
                pending = [[z3.substitute(term, pair) for term in each] for each in pending]
                break
        else:
            earlier.append(division)
    return facts, goal


def _is_proved_on_integers(rule, tables):
    numbers = Integers()
    stated = claim(rule, tables, numbers)
    facts, goal = [*numbers.definitions, *stated.hypotheses], numbers.all(stated.goals)
    for work in _INTEGER_WORK:
        if _follows(facts, goal, work):
            return True
        if numbers.divisions and _follows(*_with_quotients_eliminated(numbers, stated, work), work):
            return True
        if numbers.divisions and _follows(
            [*facts, *about_remainders(numbers.divisions.values())], goal, work
        ):
            return True
    facts += [*numbers.tables, *stated.fits]
    return all(_follows(facts, each, 4 * work, seeds=range(4)) for each in stated.goals)


def is_proved(rule, tables):
    if width(rule) is None:
        return _is_proved_on_integers(rule, tables)
    numbers = Vectors(width(rule))
    stated = claim(rule, tables, numbers)
    denial = [*numbers.definitions, *stated.hypotheses, *stated.fits, z3.Not(numbers.all(stated.goals))]
    return _solve(z3.SolverFor("QF_BV", ctx=numbers.context), denial, _VECTOR_WORK) == z3.unsat


def outcome(rule, tables, values):
    """By Python's arithmetic: None if the rule does not match, else whether its actions are true."""
    stated = claim(rule, tables, Evaluation(values))
    return all(stated.goals) if all(stated.hypotheses) and all(stated.fits) else None


def find_match(rule, tables, *, actions_hold):
    """Values at which the rule matches, or None. Z3 proposes them and evaluation confirms them."""
    # Small numbers nearly always do, and are the quickest to search and to read.
    for bits in (3, 5, width(rule)):
        numbers = Vectors(bits) if bits else Integers()
        stated = claim(rule, tables, numbers)
        wanted = numbers.all(stated.goals) == actions_hold
        formulas = [*numbers.definitions, *numbers.tables, *stated.hypotheses, *stated.fits, wanted]
        solver = z3.SolverFor("QF_BV", ctx=numbers.context) if bits else z3.SimpleSolver(ctx=numbers.context)
        if _solve(solver, formulas, _SEARCH_WORK) == z3.sat:
            values = numbers.read(solver.model())
            if outcome(rule, tables, values.get) is actions_hold:
                return values
    return None
