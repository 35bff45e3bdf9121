"""A user's rule, and its proof."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping

from .. import rules as built_in
from ..backend import syntax
from ..errors import ArgumentError, ArgumentTypeError, LimitError, RestrideError, Undecided, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import check_name
from ..expr.nodes import Expr, brief, const, node, quote, variable
from ..expr.parsing import read
from ..expr.walk import evaluate, postorder, substitute, variables
from ..prover.satisfiability import has_no_point
from ..simplifier import arithmetic
from ..simplifier.arguments import list_facts
from ..simplifier.deciding import check_work, decide
from ..simplifier.outcome import REGROUPING, TABLE_FORMULA, UNTRACED

# Each commutative operator can double the matches, and egglog cannot be stopped while it lists them.
_MOST_NAMES = 10
_MOST_SUBEXPRESSIONS = 64
_UNASSIGNED_WORD = re.compile(r"\b[^\W\d]\w*\b(?!\s*=(?!=))")
_ASSIGNED_WORD = re.compile(r"\b(\w+)\s*=(?!=)")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class UserRule:
    """Where the conditions hold and the pattern has a value, the result has it too. `rs.rule` makes one."""

    name: str
    pattern: Expr
    result: Expr
    where: tuple[Expr, ...]
    trusted: bool

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserRule) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        conditions = f" if {' and '.join(f'({c})' if c.op == 'or' else str(c) for c in self.where)}"
        return f"{self.pattern} -> {self.result}{conditions if self.where else ''}"

    def __repr__(self) -> str:
        where = f", where={list(map(str, self.where))}" if self.where else ""
        trusted = ", trusted=True" if self.trusted else ""
        return f"rule({self.name!r}, {str(self.pattern)!r}, {str(self.result)!r}{where}{trusted})"


def rule(
    name: str,
    pattern: str,
    result: str,
    where: Iterable[str] | str | None = (),
    *,
    trusted: bool = False,
    work: int | None = None,
) -> UserRule:
    """A rule for `rs.EGraph(rules=[...])`. Each name in the pattern stands for any integer expression.

    It is proved here: wherever the conditions hold and the pattern has a value, the result has that value.
    A false rule raises `ArgumentError`, and one that `work` does not settle raises `Undecided`.
    `trusted=True` skips the proof.

    >>> import restride as rs
    >>> cube = rs.rule("cube", "x*x*x % 3", "x % 3", where=["x >= 0", "x < 1000"])
    >>> g = rs.EGraph(rules=[cube])
    >>> root = g.add(rs.parse("i*i*i % 3", vars={"i": 500}))
    >>> g.saturate().matches["cube"], g.extract(root)
    (1, i % 3)
    """
    if not isinstance(name, str):
        raise ArgumentTypeError(f"a rule's name is a string, got the {type(name).__name__} {quote(name)}")
    if not isinstance(trusted, bool):
        raise ArgumentTypeError(f"trusted is True or False, got {quote(trusted)}")
    if not name.strip():
        raise ArgumentError("a rule needs a name, by which reports count it")
    if name in _built_in_names():
        raise ArgumentError(f"{quote(name)} is the name of a built-in rule: choose another")
    work = check_work(work)
    try:
        left = _read(pattern, "pattern")
        _check_pattern(left)
        conditions = tuple(_read(text, "condition", left) for text in list_facts(where))
        made = UserRule(name, left, _read(result, "result", left), conditions, trusted)
        if not trusted:
            _prove(made, work)
    except RestrideError as error:
        raise type(error)(f"rule {quote(name)}: {error}") from None
    return made


def check_rules(rules: Iterable[UserRule]) -> tuple[UserRule, ...]:
    """The argument `rules=`."""
    listed = list(rules) if isinstance(rules, Iterable) and not isinstance(rules, str) else [rules]
    named: dict[str, UserRule] = {}
    for each in listed:
        if not isinstance(each, UserRule):
            raise ArgumentTypeError(
                f"rules lists what rs.rule returns, got the {type(each).__name__} {quote(each)}"
            )
        if each.name in named:
            raise ArgumentError(f"two rules are named {quote(each.name)}: give each its own name")
        named[each.name] = each
    return tuple(named.values())


@functools.cache
def _built_in_names() -> frozenset[str]:
    names = [each.name for topic in built_in.topics() for each in syntax.load(topic).rules]
    return frozenset([*names, REGROUPING, TABLE_FORMULA, UNTRACED])


def _read(text: str, role: str, pattern: Expr | None = None) -> Expr:
    if not isinstance(text, str):
        raise ArgumentTypeError(f"the {role} is text, got the {type(text).__name__} {quote(text)}")
    if "[" in text:
        raise ArgumentError(
            f"the {role} `{brief(text)}` has a lookup, and a rule cannot name a table: each name stands for "
            "any integer expression, so write a name in the lookup's place"
        )
    names: dict[str, Expr] = {}
    for word in set(_UNASSIGNED_WORD.findall(text)) - set(_ASSIGNED_WORD.findall(text)):
        with contextlib.suppress(ArgumentError):  # It is an operator, or the parser will say what is wrong.
            check_name(word)
            names[word] = variable(word, None, None)
    try:
        expr = read(text, names, suggests=False)
    except RestrideError as error:
        raise type(error)(f"in the {role}: {error}") from None
    if pattern is not None and (unbound := set(variables([expr])) - set(variables([pattern]))):
        raise ArgumentError(
            f"the {role} `{brief(expr)}` uses {brief(', '.join(sorted(var.name for var in unbound)))}, "
            f"which the pattern `{brief(pattern)}` does not bind"
        )
    return expr


def _check_pattern(pattern: Expr) -> None:
    if not pattern.args:
        kind = "a bare name, which would match everything" if variables([pattern]) else "a constant"
        raise ArgumentError(f"the pattern `{brief(pattern)}` is {kind}: it needs an operator on a name")
    for count, most, what in (
        (len(variables([pattern])), _MOST_NAMES, "names"),
        (len(postorder([pattern])), _MOST_SUBEXPRESSIONS, "subexpressions"),
    ):
        if count > most:
            raise LimitError(f"a pattern of {count:,} {what} is past the limit of {most}")


def _prove(rule: UserRule, work: int) -> None:
    facts = [fact for fact in (*rule.where, definedness(rule.pattern)) if fact is not const(1)]
    if facts and has_no_point(facts, variables([rule.pattern])):
        raise ArgumentError("it could never apply: its conditions hold nowhere that its pattern has a value")
    # With the ranges that the conditions imply, a rule that is too hard for Z3 can be enumerated.
    ranged: dict[Expr, Expr] = {}
    for var in variables([rule.pattern]):
        low, high = arithmetic.find_ranges([var], facts).get(var, (None, None))
        ends = [const(end + step) if isinstance(end, int) else None for end, step in ((low, 0), (high, 1))]
        ranged[var] = variable(var.name, ends[0], ends[1])
    pattern, result, *facts = substitute([rule.pattern, rule.result, *facts], ranged)
    names = variables([pattern])
    claims = definedness(result), node("==", pattern, result)
    verdicts = [decide(claim, facts, work=work, over=names) for claim in claims]
    for verdict in verdicts:
        if (point := verdict.witness) is not None:
            at = ", ".join(f"{var.name} = {brief(point[var.name])}" for var in names)
            raise ArgumentError(
                f"it is false at {at}, where `{brief(rule.pattern)}` {_describe(rule.pattern, point)} "
                f"and `{brief(rule.result)}` {_describe(rule.result, point)}"
            )
    if any(verdict.status != "proved" for verdict in verdicts):
        raise Undecided(
            f"it was neither proved nor refuted within work={work}: bound its names with conditions, "
            "allow more work, or mark it as trusted if you have a proof"
        )


def _describe(expr: Expr, point: Mapping[str, int]) -> str:
    try:
        return f"is {brief(evaluate(expr, point))}"
    except UndefinedError:
        return "has no value"
    except LimitError:
        return "is too large to compute"
