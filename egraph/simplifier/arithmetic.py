"""The engine's entry points. Each call is one question, whose answer depends on no other."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import ContradictionError, UndefinedError
from ..expr.cost import DEFAULT_COST
from ..expr.definedness import describe_hazards
from ..expr.intervals import Interval, intervals
from ..expr.nodes import Expr, Table, Var, brief
from ..expr.walk import declarations, find_containing, operands_and_bounds, postorder
from .agenda import normalize
from .context import refine
from .detours import take_detours
from .equations import cofactor
from .inequalities import Inconsistent
from .normalizing import Normalizer
from .outcome import Options, Outcome, RewriteStep
from .pruning import prune
from .ring import Atom, Oversized, Poly, Ring, atoms_within
from .rounds import BUDGET, Budget
from .scope import DEEPEST_RESTUDY, Scope
from .selection.clamps import rearrange_clamps
from .selection.overflow import WidthGuard
from .selection.search import LocalSearch
from .selection.spellings import find_spellings, is_power_of_two
from .selection.writing import Draft, PolyWriter
from .steps.journal import Journal

_DEEPEST_GUARD = 5
_BRANCH_SHARE = 1 / 4
_WORK_PER_BRANCH = 30
_WORK_PER_SUBEXPRESSION = 4
_SHALLOW = 5
_LARGEST_REPEATED = 150
_DEEPEST_FULL_PASS = 16
_MOST_SPELLINGS = 48
_DEFAULTS = Options(for_machine=False)
_DEAREST_RIVAL = 1.5
"""What costs over so many times the cheapest candidate is too rarely shorter to be worth an estimate."""


class _PricedDraft(NamedTuple):
    price: float
    polys: Sequence[Poly]
    draft: Draft


class _Simplification:
    def __init__(
        self, roots: Sequence[Expr], facts: Sequence[Expr], options: Options, depth: int = 0
    ) -> None:
        self.roots, self.facts, self.options, self.depth = roots, facts, options, depth
        self.ring = Ring()
        self.budget = Budget(self.ring, BUDGET * options.effort, count_matches=options.report)
        self.budget.journal = Journal() if options.on_steps else None
        self.scope = Scope(self.ring, self.budget)
        self.lowering = Normalizer(self.scope, self._branch)
        self.writer = PolyWriter(self.scope.known, self.lowering.multiples)
        self.guard = WidthGuard(self.lowering, roots, facts, options.index_bits)
        self.may_gain_again = False
        self.considered: list[tuple[LocalSearch, list[Draft]]] = []
        self.branches: dict[tuple[Expr, Expr], _Simplification] = {}
        """With a journal, the question that each guarded branch was, by the branch and its condition."""
        self.ceiling = math.inf
        """The price of the user's own input."""
        self.candidates: list[_PricedDraft] = []
        """Every draft that may be the result: it is no dearer than that, and overflows nothing."""
        self.chosen: _PricedDraft | None = None
        """What gave the result, unless that is the input."""

    def about(self, exprs: Sequence[Expr]) -> _Simplification:
        """The same question about its own result, on what is left of the budget."""
        again = _Simplification(exprs, self.facts, self.options)
        again.budget.include(self.budget)
        again.guard.earlier, again.ceiling = self.guard, self.ceiling
        return again

    def normal_forms(self) -> Iterator[list[Poly]]:
        """The roots' normal forms. A deep input may give a cautious one first, which can be the cheaper."""
        with self._explain_errors():
            self.lowering.declare(self.roots, self.facts)
            polys = refine(self.scope, self.lowering.lower(self.roots))
            if self.scope.cautious:
                depth = max([atom.depth for poly in polys for atom in poly.atoms], default=0)
                if depth > _SHALLOW:
                    yield polys
                if depth > min(_DEEPEST_FULL_PASS * self.options.effort, DEEPEST_RESTUDY):
                    return
                self.scope.drop_caution()
                polys = refine(self.scope, normalize(self.scope, polys))
            yield polys
            if (others := take_detours(self.scope, polys)) != polys:
                yield others

    def _find_forms(self) -> Iterator[list[Poly]]:
        """The normal forms, and then the last with its clamps rearranged."""
        polys: list[Poly] = []  # At a tiny effort there may be no normal form.
        for polys in self.normal_forms():
            yield polys
        with self._explain_errors():
            rearranged = rearrange_clamps(self.scope, polys)
        if rearranged is not None:
            yield rearranged

    def normalize(self) -> list[Poly]:
        return list(self.normal_forms())[-1]

    @contextlib.contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            try:
                yield
            except Inconsistent:
                if self.depth == 0:
                    _explain_emptiness(self.roots, self.facts)
                raise
        except ZeroDivisionError:
            shown = ", ".join(f"`{brief(expr)}`" for expr in (*self.roots, *self.facts)[:4])
            causes = describe_hazards([*self.roots, *self.facts])
            raise UndefinedError(f"no point is defined: {shown} always {causes}") from None

    def _branch(self, branch: Expr, condition: Expr) -> Expr:
        if self.depth >= _DEEPEST_GUARD or not branch.args or self.budget.is_spent():
            return branch
        options = self.options._replace(effort=self.options.effort * _BRANCH_SHARE, record=False)
        inner = _Simplification([branch], [*self.facts, condition], options, self.depth + 1)
        # A branch has a share of the budget, which the branches inside it draw on too.
        inner.budget.limit = min(self.budget.left(), math.inf if self.depth else inner.budget.limit)
        # A question walks all of its input several times, even the guarded parts that make no terms.
        size = len(postorder([*inner.roots, *inner.facts], operands_and_bounds))
        inner.ring.work += _WORK_PER_BRANCH + _WORK_PER_SUBEXPRESSION * size
        with contextlib.suppress(Inconsistent, UndefinedError):  # A dead branch is left as it is.
            branch = inner.outcome().exprs[0]
            if options.on_steps:
                self.branches[inner.roots[0], condition] = inner
        self.budget.include(inner.budget)
        return branch

    def _select(self, polys: Sequence[Poly]) -> list[_PricedDraft]:
        """The drafts within the ceiling that have no intermediate that is too wide, the cheapest first."""
        live, cost = atoms_within(polys), self.options.cost
        self.writer = PolyWriter(self.scope.known, self.lowering.multiples)
        choices = find_spellings(self.scope, polys, live, self.writer.share(polys, live))
        for overflows in (None, self.guard.overflows):
            search = LocalSearch(self.writer, polys, choices, self.budget, cost, overflows)
            drafts = search.run(self.ceiling)
            self.considered.append((search, drafts))
            found = [_PricedDraft(cost(*draft.exprs), polys, draft) for draft in drafts]
            found = sorted(
                [each for each in found if each.price <= self.ceiling], key=lambda each: each.price
            )
            fitting = [each for each in found if not self.guard.overflows(each.draft)]
            if fitting or not found:
                return fitting
        return []

    def _may_hide_more(self, draft: Draft, polys: Sequence[Poly]) -> bool:
        """Whether a dear division or a comparison is of a sum that extraction made, and no rule has seen."""
        if self.options.effort > 1 or len(draft.written) > _LARGEST_REPEATED:
            return self.options.effort > 1
        seen = {atom.args[0] for atom in atoms_within(polys) if atom.args}
        for item, (op, _, _) in draft.plans.items():
            if isinstance(item, Atom) and item.op in ("Div", "Mod", "NonNeg") and op != "Same":
                x = item.args[0]
                is_new = (x not in seen or x in draft.choices) and len(x.terms) > 1
                if is_new and (
                    any([atom.args for atom in x.atoms])
                    if item.op == "NonNeg"
                    else not is_power_of_two(item.args[1])
                ):
                    return True
        return False

    def write(self, polys: Sequence[Poly]) -> list[Expr]:
        draft = self.writer.write(polys, {})
        assert draft is not None
        return draft.exprs

    def outcome(self) -> Outcome:
        exprs, best = tuple(self.roots), None
        lowest = self.options.cost(*exprs)
        if self.guard.earlier is None:
            self.ceiling = lowest
        try:
            for polys in self._find_forms():
                found = self._select(polys)
                self.candidates += found
                if found and found[0].price <= lowest:
                    price, _, best = found[0]
                    if price < lowest or len(postorder(best.exprs)) < len(postorder(exprs)):
                        self.may_gain_again = price < lowest and self._may_hide_more(best, polys)
                        lowest, exprs = price, tuple(best.exprs)
                        self.chosen = found[0]
        except Oversized:
            self.budget.stopped = True
            return Outcome(exprs, self.budget.report())
        outcome = Outcome(exprs, self.budget.report())
        if self.options.record:
            work = self.ring.work
            outcome = self._record(outcome, best)
            self.ring.work = work  # Recording must not change what a later pass finds.
        return outcome

    def _other_spellings(self) -> Iterator[tuple[Expr, Expr]]:
        """What selection wrote or priced, each beside what it equals, the latest search first."""
        for search, drafts in reversed(self.considered):
            for draft in drafts:
                yield from zip(self.roots, draft.exprs, strict=True)
            for item, choice in search.tried:
                if choice is not None:
                    plain, other = self.write([item if isinstance(item, Poly) else item.poly, choice])
                    yield plain, other

    def derive(self) -> list[list[RewriteStep]]:
        """Each root's steps. This makes terms, so it waits until nothing more depends on the budget."""
        from .steps.replaying import Guarded, Replay

        if self.chosen is None:
            return [[] for _ in self.roots]
        guarded = {
            key: Guarded(inner.chosen.draft.exprs[0], inner.derive)
            for key, inner in self.branches.items()
            if inner.chosen
        }
        replay, (_, polys, draft) = Replay(self.lowering, guarded), self.chosen
        return [replay.derive(*each, draft) for each in zip(self.roots, polys, draft.exprs, strict=True)]

    def _record(self, outcome: Outcome, draft: Draft | None) -> Outcome:
        """Write out the input's subterms beside their simplified forms, and the steps between them."""
        scope = self.scope
        read = set(postorder(self.roots))
        inputs = {expr: scope.normal(poly) for expr, poly in self.lowering.values.items() if expr in read}
        pairs = list(zip(inputs, self.write(list(inputs.values())), strict=True))
        steps = self.write([poly for pair in scope.history for poly in pair])
        pairs += zip(steps[::2], steps[1::2], strict=True)
        pairs += zip(self.roots, outcome.exprs, strict=True)
        pairs += itertools.islice(
            self._other_spellings(), math.ceil(_MOST_SPELLINGS * min(self.options.effort, 64))
        )
        known: dict[Expr, Interval] = {expr: scope.known.range(poly) for expr, poly in inputs.items()}
        if draft is not None:
            sums = [item for item in draft.written if isinstance(item, Poly)]
            pairs += zip([draft.written[poly] for poly in sums], self.write(sums), strict=True)
            known.update({draft.written[poly]: scope.known.range(poly) for poly in sums})
        # Leave out steps about variables that only the facts have: one may be named like a coordinate.
        own, order = set(declarations(self.roots)), postorder([side for pair in pairs for side in pair])
        foreign = find_containing(order, lambda expr: isinstance(expr, Var | Table) and expr not in own)
        pairs = [pair for pair in pairs if foreign.isdisjoint(pair)]
        terms = [*self.roots, *outcome.exprs]
        ranges = intervals(terms, known)
        return outcome._replace(
            equalities=tuple(dict.fromkeys([(a, b) for a, b in pairs if a is not b])),
            ranges={expr: (_finite(ranges[expr][0]), _finite(ranges[expr][1])) for expr in postorder(terms)},
        )


def _explain_emptiness(roots: Sequence[Expr], facts: Sequence[Expr]) -> None:
    """Bounds that leave no value are a fault, unless a search that uses no rules finds the domain empty."""
    from ..expr.definedness import definedness
    from ..prover.satisfiability import require_satisfiable

    require_satisfiable(facts, roots)
    try:
        require_satisfiable([*facts, *map(definedness, roots)], roots)
    except ContradictionError:
        raise ZeroDivisionError from None


def _finite(end: float) -> int | None:
    return None if math.isinf(end) else int(end)


def simplify(roots: Sequence[Expr], facts: Sequence[Expr] = (), options: Options = _DEFAULTS) -> Outcome:
    """The cheapest expressions equal to the roots wherever all roots are defined and all facts hold.

    Like every entry point, it raises `Inconsistent` if it finds that no value is left, which is a fault
    unless the domain is empty.
    """
    if any(isinstance(expr, Table) and expr.entries for expr in postorder(roots)):
        return _simplify_formulas(roots, facts, options) or _simplify(roots, facts, options)
    return _simplify(roots, facts, options)


def _simplify_formulas(roots: Sequence[Expr], facts: Sequence[Expr], options: Options) -> Outcome | None:
    """With formulas for the known tables. None if there are none, or the result is dearer or wider."""
    from .formulas import replace_tables  # Late, as it loads NumPy.

    written, first_steps = zip(*map(replace_tables, roots), strict=True)
    if not any(first_steps):
        return None
    later_steps: list[Sequence[RewriteStep]] = []
    outcome = _simplify(written, facts, options._replace(on_steps=options.on_steps and later_steps.append))
    if options.cost(*outcome.exprs) > options.cost(*roots):
        return None
    if not keeps_width(roots, outcome.exprs, facts, options.index_bits):
        return None
    if options.on_steps:
        for first, later in zip(first_steps, later_steps, strict=True):
            options.on_steps([*first, *later])
    return _with_result(outcome, roots, outcome.exprs) if options.record else outcome


def _simplify(roots: Sequence[Expr], facts: Sequence[Expr], options: Options) -> Outcome:
    question = _Simplification(roots, facts, options)
    outcome = question.outcome()
    asked = [question]
    while question.may_gain_again and not question.budget.is_spent():
        question = question.about(outcome.exprs)
        asked.append(question)
        later = question.outcome()
        equalities = (*outcome.equalities, *later.equalities)
        outcome = later._replace(equalities=equalities, ranges={**later.ranges, **outcome.ranges})
    if options.for_machine and options.cost == DEFAULT_COST:
        exprs, asked = _choose_shortest(outcome.exprs, asked)
        if exprs != outcome.exprs:
            outcome = _with_result(outcome, roots, exprs) if options.record else outcome._replace(exprs=exprs)
    if options.on_steps:
        derived = [each.derive() for each in asked]
        for place, root in enumerate(roots):
            steps = [step for each in derived for step in each[place]]
            if not asked:
                prune([root], steps)
            options.on_steps(steps)
    return outcome


def _choose_shortest(
    cheapest: tuple[Expr, ...], asked: list[_Simplification]
) -> tuple[tuple[Expr, ...], list[_Simplification]]:
    """The candidate of fewest instructions, and the questions that lead to it. The pruned input has none."""
    first, lowest = asked[0], DEFAULT_COST(*cheapest)
    limit = min(first.ceiling, _DEAREST_RIVAL * (lowest + 1))
    rivals: dict[tuple[Expr, ...], tuple[float, int, _PricedDraft | None]] = {cheapest: (lowest, 0, None)}
    for count, question in enumerate(asked, 1):
        for each in question.candidates:
            if each.price <= limit:
                rivals.setdefault(tuple(each.draft.exprs), (each.price, count, each))
    if (pruned := prune(first.roots)) not in rivals and (price := DEFAULT_COST(*pruned)) <= limit:
        rivals[pruned] = price, 0, None
    if len(rivals) == 1:
        return cheapest, asked
    from ..expr.instructions import estimate_instructions, is_clearly_longer  # Late, to keep start-up short.

    lengths = {exprs: estimate_instructions(exprs, first.facts) for exprs in rivals}
    longest = lengths[cheapest]
    if is_clearly_longer(longest, min(lengths.values())):
        longest = min(lengths.values())
    exprs = min([each for each in rivals if lengths[each] <= longest], key=lambda each: rivals[each][0])
    if rivals[exprs][0] > lowest:
        wide = [estimate_instructions(each, first.facts, narrows=False) for each in (exprs, cheapest)]
        exprs = exprs if wide[0] < wide[1] else cheapest
    if exprs is cheapest:
        return cheapest, asked
    _, count, chosen = rivals[exprs]
    if count:
        asked[count - 1].chosen = chosen
    return exprs, asked[:count]


def _with_result(outcome: Outcome, roots: Sequence[Expr], exprs: tuple[Expr, ...]) -> Outcome:
    pairs = [(root, expr) for root, expr in zip(roots, exprs, strict=True) if root is not expr]
    found = intervals(exprs)
    ranges = {expr: (_finite(found[expr][0]), _finite(found[expr][1])) for expr in postorder(exprs)}
    return outcome._replace(
        exprs=exprs,
        equalities=tuple(dict.fromkeys([*outcome.equalities, *pairs])),
        ranges={**ranges, **outcome.ranges},
    )


def keeps_width(
    roots: Sequence[Expr], exprs: Sequence[Expr], facts: Sequence[Expr] = (), index_bits: int | None = None
) -> bool:
    """Whether `exprs`, which are defined wherever the roots are, overflow no width that the roots fit."""
    limit = 2 ** (min(32, index_bits or 32) - 1)
    if all(low >= -limit and high < limit for low, high in intervals(exprs).values()):
        return True
    question = _Simplification(roots, facts, _DEFAULTS._replace(index_bits=index_bits))
    with contextlib.suppress(Oversized, Inconsistent):
        question.normalize()
        return question.guard.admits(exprs)
    return False


def find_constant(root: Expr, facts: Sequence[Expr] = ()) -> int | None:
    """The root's one value wherever it is defined, if the rules find one. No extraction, so it is quick."""
    question = _Simplification([root], facts, _DEFAULTS)
    with contextlib.suppress(Oversized):
        low, high = question.scope.known.range(question.normalize()[0])
        return int(low) if low == high else None
    return None


def find_normal_forms(roots: Sequence[Expr], facts: Sequence[Expr] = ()) -> list[Expr]:
    """What the rules reduce the roots to, with no search for a cheap spelling. It may be dearer than they."""
    question = _Simplification(roots, facts, _DEFAULTS._replace(report=False))
    with contextlib.suppress(Oversized):
        return question.write(question.normalize())
    return list(roots)


def find_bounds(root: Expr, facts: Sequence[Expr] = ()) -> tuple[int | Expr | None, int | Expr | None]:
    """Inclusive bounds: integers, expressions in the sizes, or None."""
    question = _Simplification([root], facts, _DEFAULTS)
    try:
        (poly,) = question.normalize()
        return _end(question, poly, 1), _end(question, poly, -1)
    except Oversized:
        low, high = intervals([root])[root]
        return _finite(low), _finite(high)


def find_ranges(roots: Sequence[Expr], facts: Sequence[Expr] = ()) -> dict[Expr, Interval]:
    """Numeric bounds of the roots and of many subexpressions, wherever all roots are defined."""
    question = _Simplification(roots, facts, _DEFAULTS)
    with contextlib.suppress(Oversized):
        question.normalize()
        scope = question.scope
        return {e: scope.known.range(scope.normal(poly)) for e, poly in question.lowering.values.items()}
    return {}


def _end(question: _Simplification, poly: Poly, sign: int) -> int | Expr | None:
    """The bound in sizes where it is at least as tight as the number for every size, else the number."""
    known = question.scope.known
    number = known.range(poly)[sign < 0]
    in_sizes = known.extreme(poly, sign)
    if in_sizes is None or in_sizes.value is not None:
        return _finite(number)
    if known.range(in_sizes)[sign < 0] * sign < number * sign:
        return _finite(number)
    return simplify(question.write([in_sizes]), question.facts).exprs[0]


def find_affine(
    root: Expr, over: Sequence[Var], facts: Sequence[Expr] = ()
) -> tuple[Expr, tuple[Expr, ...]] | None:
    """(start, strides), free of `over`, with root == start + sum(v * stride), if the rules find that form."""
    question = _Simplification([root], facts, _DEFAULTS)
    ring = question.ring
    try:
        (start,) = question.normalize()
        strides = []
        for var in over:
            atom = ring.leaf(var)
            strides.append(ring.sorted_terms(cofactor(start, atom)))
            start = ring.substitute(start, {atom: ring.zero})
        parts = question.write([start, *strides])
    except Oversized:
        return None
    if set(over).intersection(postorder(parts)):
        return None
    return parts[0], tuple(parts[1:])
