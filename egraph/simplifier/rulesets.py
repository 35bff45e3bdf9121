"""The arithmetic rules, and which of them could match in a given round."""

import functools

from .. import rules
from ..backend import syntax
from ..backend.syntax import Form, Rule

TOPICS = ("arithmetic", "division", "truncation", "order", "logic", "bits", "spelling")

_BOUNDING = frozenset({"division", "negatives", "offsets", "size-bounds"})
_COLLAPSING = frozenset({"small", "known-quotient"})
_WAIT_FOR_BOUNDS = frozenset({"arithmetic", "truncation", "order", "logic", "bits", "assumptions"})
_WITHOUT_ARITHMETIC = frozenset({"lo", "hi", "set", "union", "=", "!=", "<", "<=", ">", ">=", "min", "max"})


@functools.cache
def arities() -> dict[str, int]:
    """The number of operands of each table, apart from the bounds, which any class may have."""
    tables = syntax.load("arithmetic").tables
    return {name: len(table.inputs) for name, table in tables.items() if name not in ("lo", "hi")}


@functools.cache
def _read_sources() -> dict[str, set[str]]:
    """Each file's text, with the rulesets that it adds to."""
    return {text: set(syntax.find_rulesets(text)) for text in map(rules.source, TOPICS)}


@functools.cache
def find_rules(rulesets: frozenset[str]) -> list[Rule]:
    """The rules of these rulesets. To start up quickly, a file that adds to none of them is not parsed."""
    texts = [text for text, names in _read_sources().items() if names & rulesets]
    return [rule for text in texts for rule in syntax.read(text).rules if rule.ruleset in rulesets]


@functools.cache
def _find_tables(rule: Rule) -> tuple[set[str], set[str]]:
    """The tables that a rule needs rows of, and those that it adds rows to."""
    tables = arities().keys()
    return tables & syntax.find_heads(rule.query), tables & syntax.find_heads(rule.actions)


@functools.lru_cache(maxsize=1024)
def phases(
    rulesets: frozenset[str], present: frozenset[str], iterations: int
) -> tuple[list[tuple[list[Rule], int]], frozenset[str]]:
    """The rules to run and how often, given the tables with rows, and the tables that may have rows then.

    Where no rewrite waits for a bound, the rewrites run first and the bounds just once, on what they leave.
    """
    candidates = find_rules(rulesets)
    if iterations == 1 or rulesets & _WAIT_FOR_BOUNDS:
        stages = [(candidates, iterations)]
    else:
        rewrites = [rule for rule in candidates if rule.ruleset not in _BOUNDING]
        last = [rule for rule in candidates if rule.ruleset in _BOUNDING or rule.ruleset in _COLLAPSING]
        stages = [(rewrites, iterations - 1), (last, 1)]
    found = []
    for stage, count in stages:
        able: list[Rule] = []
        tables = [(rule, *_find_tables(rule)) for rule in stage]
        for _ in range(count):
            able = [rule for rule, needed, _ in tables if needed <= present]
            present = present.union(*[made for _, needed, made in tables if needed <= present])
        found.append((able, count))
    return found, present


@functools.lru_cache(maxsize=1024)
def find_largest_literal(rulesets: frozenset[str], present: frozenset[str], iterations: int) -> int | None:
    """The largest magnitude that a round's rules mention. None if they do arithmetic."""
    stages, _ = phases(rulesets, present, iterations)
    largest = 0
    for stage, _ in stages:
        for rule in stage:
            if (literal := _find_largest_literal(rule)) is None:
                return None
            largest = max(largest, literal)
    return largest


@functools.cache
def _find_largest_literal(rule: Rule) -> int | None:
    forms = [*rule.query, *rule.actions]
    if not syntax.find_heads(forms) <= _WITHOUT_ARITHMETIC.union(arities()):
        return None
    for form in forms:
        forms += form if isinstance(form, list) else ()
    words = [form.lstrip("-") for form in forms if isinstance(form, str)]
    return max([int(word) for word in words if word.isdigit()], default=0)


@functools.cache
def need_literals(rulesets: frozenset[str]) -> bool:
    """If not, they see a constant only through its bounds, which saves loading it."""
    return any("Lit" in _find_tables(rule)[0] for rule in find_rules(rulesets))


@functools.cache
def add_provenance(rule: Rule) -> Rule:
    """The rule, also writing a row of `why` for each union, identity and bound that it makes.

    A row has a tag, the bound, and three operands for each side. The tag holds the rule's name, the kind of
    action, each side's operator and number of operands, and the operators that the rule looks for inside.
    """
    equations = [(fact[1], fact[2]) for fact in rule.query if fact[0] == "=" and isinstance(fact[1], str)]
    patterns = {name: form for name, form in equations[::-1] if form[0] in arities()}

    def describe(side: Form) -> tuple[str, list[Form]]:
        if isinstance(side, str) or side[0] == "Lit":
            return "Lit/0" if side[0] == "Lit" else "any/0", [side] * 3
        return f"{side[0]}/{len(side) - 1}", [*side[1:], side[1], side[1]][:3]

    rows: list[Form] = []
    for action in rule.actions:
        match action:
            case ["union" | "identity" as kind, left, right]:
                number = "0"
            case ["set", ["lo" | "hi" as kind, left], number]:
                right = left
            case _:
                continue
        if kind == "identity":
            shapes, operands = ["any/0"] * 2, [left] * 3 + [right] * 3
        else:
            matched = patterns.get(left, left) if isinstance(left, str) else left
            (one, first), (other, second) = describe(matched), describe(right)
            shapes, operands = [one, other, *sorted(syntax.find_heads(first))], first + second
        rows.append(["why", f'"{" ".join([rule.name, kind, *shapes])}"', number, *operands])
    return rule._replace(name=f"why-{rule.name}", actions=[*rule.actions, *rows])
