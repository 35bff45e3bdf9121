"""Running users' rules: egglog finds the matches, Python proves their conditions, and egglog unites.

A union is shared by every value of the graph. So a match is united with its result only if the two have a
value at the same points. Otherwise just the added values are united with their rewritten forms.
"""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..errors import ContradictionError, InternalError, LimitError, UndefinedError
from ..expr.cost import DEFAULT_COST
from ..expr.definedness import definedness
from ..expr.nodes import Const, Expr, Var, brief, const, node, quote
from ..expr.walk import postorder, substitute, variables
from ..layout.index_map import IndexMap, build_index_map
from ..layout.layout import Layout, build_layout
from ..layout.values import Value, body_of, masks_of
from ..simplifier.outcome import Options, Report, RewriteStep
from .canonical import Canonicalizer, conditions
from .guards import unite_values
from .matching import MEMBERS, Queries, TermReader, group_members
from .rule import UserRule
from .saturation import saturate
from .script import Script, Term
from .writing import IndexMapWriter, LayoutWriter, TermWriter

_ROUNDS = 12
_BASE_WORK = 2000
_WORK_PER_NODE = 60
"""Work is counted in the subexpressions that are proved or simplified."""
_WORK_PER_MATCH = 4
_MATCHES_PER_WORK = 10
_FORMS_KEPT = 3
"""How many of a value's newest forms are rewritten again, besides the first and the cheapest."""
_CROSSED_BOUNDS = "holds unequal values"
"""From the rule interval-is-not-empty."""


Steps: TypeAlias = Sequence[RewriteStep]


class Firing(NamedTuple):
    """An instance of a rule whose conditions are proved."""

    rule: UserRule
    before: Expr
    after: Expr


class FalseRules(Exception):
    """Trusted rules united unequal values, and the script holds that union."""

    def __init__(self, message: str, rules: Sequence[UserRule]) -> None:
        super().__init__(message)
        self.rules = rules


class _ShareSpent(Exception):
    pass


class UserRules:
    """The `Extension` of an e-graph that has users' rules. What they find stays in the script."""

    def __init__(self, script: Script, rules: Sequence[UserRule]) -> None:
        self._script, self._rules, self._reader = script, rules, TermReader(script)
        self._queries = Queries([rule.pattern for rule in rules])
        self.rules, self.rounds = self._queries.text, 0
        self.questions: Sequence[str] = (MEMBERS, *self._queries.tables)
        self._tried: set[tuple[UserRule, Expr]] = set()
        self._replaceable: dict[tuple[Expr, Expr], bool] = {}
        self._fired: dict[Firing, int] = {}
        """The number of a term in the class that each matched."""
        self._forms: dict[Value, dict[Value, Steps]] = {}
        """Every form of each added value, oldest first, and the steps that lead to it."""

    def apply(
        self,
        answers: Mapping[Value, tuple[Value, Steps]],
        declared: Sequence[Var],
        known: Canonicalizer,
        simplify: Callable[[Value, Options], Value],
        options: Options,
    ) -> tuple[dict[Value, tuple[Value, Steps]], Report]:
        """The cheapest form of each value, from its simplified one. `simplify` also records what it finds."""
        self._known, self._simplify, self._options = known, simplify, options
        self._names = {var.name: var for var in variables([*declared, *known.facts])}
        self._best = {value: form for value, (form, _) in answers.items()}
        for value, (form, steps) in answers.items():
            self._forms.setdefault(value, {value: ()}).setdefault(form, steps)
        # The class of a root that may have no value holds terms that are equal only where it has one.
        self._is_exact = all(known.is_whole([value]) for value in answers if isinstance(value, Expr))
        size = sum(len(postorder(body_of(value))) for value in answers)
        self._work = options.effort * (_BASE_WORK + _WORK_PER_NODE * size)
        self._is_cut_short = False
        self.rounds = math.ceil(min(options.effort * _ROUNDS, 10**6))
        self._most_matches = _MATCHES_PER_WORK * self._work
        self._class_of: dict[int, int] = {}
        report = Report(0, 0, "budget", {})
        with self.blaming(), contextlib.suppress(_ShareSpent):
            self._prepare_round()
            _, report = saturate(self._script, options.effort, self)
        stop_reason = "budget" if self._is_cut_short else report.stop_reason
        matches = Counter(firing.rule.name for firing in self._fired)
        best = {value: (form, self._forms[value][form]) for value, form in self._best.items()}
        return best, Report(report.iterations, 0, stop_reason, matches)

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        """Turn a contradiction in the graph into an error that names the trusted rule behind it."""
        try:
            yield
        except InternalError as error:
            suspects = [firing for firing in self._fired if firing.rule.trusted]
            if not suspects or _CROSSED_BOUNDS not in str(error):
                raise
            for rule, before, after in suspects:
                if self._known.domain.decide(node("==", before, after)).status == "refuted":
                    raise FalseRules(
                        f"the trusted rule {quote(rule.name)} is false: it rewrote `{brief(before)}` to "
                        f"`{brief(after)}`, and so united unequal values",
                        [rule],
                    ) from None
            rules = list(dict.fromkeys(firing.rule for firing in suspects))
            names = ", ".join(quote(rule.name) for rule in rules)
            raise FalseRules(
                f"unequal values were united, so a trusted rule is false: {names}", rules
            ) from None

    def answer(self, asked: Mapping[str, Sequence[tuple[int, ...]]]) -> None:
        if self._work < 0:
            return
        self._class_of = group_members(asked[MEMBERS])
        members: dict[int, list[Expr]] = {}
        for number, eclass in self._class_of.items():
            if (expr := self._reader.exprs.get(Term("IntExpr", number))) is not None:
                members.setdefault(eclass, []).append(expr)
        choose = functools.cache(lambda eclass: self._choose(members[eclass]))
        self._is_cut_short = False
        for rule, table in zip(self._rules, self._queries.tables, strict=True):
            rows = dict.fromkeys(tuple(self._class_of.get(n, n) for n in row) for row in asked[table])
            with self._spending(self._work / 3):  # A rule that grows must not starve the others.
                for eclass, *bound in rows:
                    if all(each in members for each in bound):
                        self._try(rule, eclass, [choose(each) for each in bound])
        with self._spending(self._work):
            for value in self._best:
                self._rewrite_value(value)
        self._prepare_round()

    @contextlib.contextmanager
    def _spending(self, share: float) -> Iterator[None]:
        self._floor = self._work - share
        try:
            yield
        except _ShareSpent:
            self._is_cut_short = True

    def _charge(self, exprs: Sequence[Expr], extra: int = 0) -> None:
        if self._work <= self._floor:
            raise _ShareSpent
        self._work -= len(postorder(exprs)) + extra
        self._is_cut_short |= self._work < 0

    def _prepare_round(self) -> None:
        while new := self._reader.read_new(self._names):
            for term, op, args in new:
                self._queries.respell_literals(self._script, op, term, args, self._reader)
        if self._queries.estimate_matches(self._script, self._class_of) > self._most_matches:
            raise _ShareSpent

    def _choose(self, members: Sequence[Expr]) -> Expr:
        """The member that stands for a class: if possible one that always has a value, and is cheap."""
        ordered = sorted(members, key=lambda expr: (not isinstance(expr, Const), DEFAULT_COST(expr)))
        return next((expr for expr in ordered if self._known.is_whole([expr])), ordered[0])

    def _try(self, rule: UserRule, eclass: int, bound: Sequence[Expr]) -> None:
        """Fire a rule on one match, if its conditions are proved."""
        binding: dict[Expr, Expr] = dict(zip(variables([rule.pattern]), bound, strict=True))
        # These arise where the match has no value, or one that is too large.
        with contextlib.suppress(UndefinedError, LimitError, ContradictionError):
            before, after, *where = substitute([rule.pattern, rule.result, *rule.where], binding)
            if before is after or (rule, before) in self._tried:
                return
            self._charge([before, after, *where], _WORK_PER_MATCH)
            self._tried.add((rule, before))
            if not all(
                self._holds(before, definedness(each)) and self._holds(before, each) for each in where
            ):
                return
            # The proof took each name for an integer. A term in a branch that is not taken need not be one.
            if not (self._known.is_whole(bound) or self._is_defined_with(before, after)):
                return
            self._fired[Firing(rule, before, after)] = eclass
            if self._is_defined_with(after, before):
                write = self._reader.write
                self._script.unite(Term("IntExpr", eclass), write(after))
                if self._known.is_whole([after]):
                    (simpler,) = self._known.domain.simplify([after], self._options).exprs
                    self._script.unite(write(after), write(simpler))

    def _holds(self, expr: Expr, claim: Expr) -> bool:
        """Whether the claim is proved wherever `expr` has a value."""
        if isinstance(claim, Const) and claim.value:
            return True
        defined = definedness(expr)
        domain = self._known.domain._replace(sizes=variables([expr]))
        return domain.assuming([] if defined is const(1) else [defined]).proves(claim)

    def _is_defined_with(self, expr: Expr, other: Expr) -> bool:
        """Whether `other` has a value wherever `expr` has. A variable has none where its range is empty."""
        if self._known.is_whole([other]):
            return True
        given = set(conditions(variables([expr])))
        needed = conditions(variables([other]))
        has_ranges = all(claim in given or self._known.proves(claim) for claim in needed)
        return has_ranges and self._holds(expr, definedness(other))

    def _rewrite_value(self, value: Value) -> None:
        """Put results in place of matches, and simplify the whole, in which they may cancel or combine."""
        forms = self._forms[value]
        for form in dict.fromkeys([value, self._best[value], *list(forms)[-_FORMS_KEPT:]]):
            for rule in self._rules:
                with contextlib.suppress(UndefinedError, LimitError, ContradictionError):
                    made, steps = self._rewrite(form, rule)
                    if made in forms:
                        continue
                    self._charge(body_of(made))
                    forms[made] = (*forms[form], *steps)
                    # A map that may be empty need not share a class with its simpler forms.
                    source = form if isinstance(form, IndexMap) else value
                    unite_values(self._script, source, made, self._known.domain)
                    steps = list(forms[made])
                    simpler = self._simplify(made, self._options._replace(on_steps=steps.extend))
                    forms.setdefault(simpler, steps)
                    self._best[value] = min(self._best[value], simpler, key=_price)

    def _rewrite(self, form: Value, rule: UserRule) -> tuple[Value, list[RewriteStep]]:
        """The value with each subexpression that the rule fired on replaced, and a step for each."""
        firings: dict[int, list[Firing]] = {}
        for firing, number in self._fired.items():
            if firing.rule is rule:
                firings.setdefault(self._class_of.get(number, number), []).append(firing)
        if not firings:
            return form, []
        write, exprs, coords = self._open(form)
        own = {self._class_of.get(write(coord).number): coord for coord in coords}
        moved: dict[Expr, Expr] = {
            coord: own[eclass]
            for coord in self._reader.coordinates
            if (eclass := self._class_of.get(self._reader.write(coord).number, -1)) in own
        }
        replaced: dict[Expr, Expr] = {}
        for part in postorder(exprs):
            if not part.args or (term := write(part)) not in self._reader.exprs:
                continue
            found = firings.get(self._class_of.get(term.number, -1), [])
            for firing in sorted(found, key=lambda firing: DEFAULT_COST(firing.after)):
                is_local = all(
                    var in moved for var in self._reader.coordinates & {*postorder([firing.after])}
                )
                if is_local and self._can_replace(self._reader.exprs[term], firing.before):
                    (replaced[part],) = substitute([firing.after], moved)
                    break
        if not replaced:
            return form, []
        made = substitute(exprs, replaced)
        outermost = postorder(exprs, lambda expr: () if expr in replaced else expr.args)
        steps = [RewriteStep(part, replaced[part], rule.name) for part in outermost if part in replaced]
        valid = made.pop() if masks_of(form) else 1
        if isinstance(form, Layout):
            return build_layout(form.form, form.shape, form.bits, made, form.coords, valid), steps
        if isinstance(form, IndexMap):
            return build_index_map(form.shape, form.source, made, form.coords, valid), steps
        return made[0], steps

    def _open(self, form: Value) -> tuple[TermWriter, Sequence[Expr], Sequence[Var]]:
        if isinstance(form, Layout):
            return LayoutWriter(self._script, form), body_of(form), form.coords
        if isinstance(form, IndexMap):
            return IndexMapWriter(self._script, form), body_of(form), form.coords
        return self._reader.write, [form], ()

    def _can_replace(self, part: Expr, match: Expr) -> bool:
        """Whether a member of the class of `part` has its value wherever `part` has one."""
        if part is match or (self._is_exact and self._known.is_whole([part, match])):
            return True
        if (part, match) not in self._replaceable:
            self._charge([part, match], _WORK_PER_MATCH)
            is_equal = self._is_defined_with(part, match) and self._holds(part, node("==", part, match))
            self._replaceable[part, match] = is_equal
        return self._replaceable[part, match]


def _price(value: Value) -> float:
    return DEFAULT_COST(*body_of(value))
