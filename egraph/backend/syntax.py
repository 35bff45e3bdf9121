"""The one reader of `.egg` text. Line breaks, indentation and the order of options mean nothing to it."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from .. import rules
from ..errors import InternalError

Form: TypeAlias = str | list[Any]
"""An S-expression. A string is its own text, quotes included. Forms are cached, so never change one."""

ROOT = "rewritten"
"""The variable for the class that a `rewrite` matches."""

_TOKEN = re.compile(
    r'\([^();"]*\)'  # A list of bare words is one token, which halves the time to read.
    r'|[()]|[^\s();"]+|"(?:[^"\\]|\\.)*"|"'
    r"|(?:\n[ \t]*;.*)+(?=\n[ \t]*\()"  # The lines of comment directly above a form.
    r"|;.*"
)


class Rule(NamedTuple):
    name: str
    ruleset: str
    comment: str
    query: list[Form]
    actions: list[Form]

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return f'(rule {write(self.query)} {write(self.actions)} :ruleset {self.ruleset} :name "{self.name}")'


class TableSchema(NamedTuple):
    kind: str
    """`constructor`, `function` or `relation`."""
    inputs: list[str]
    output: str


class RuleFile(NamedTuple):
    commands: list[Form | Rule]
    rules: list[Rule]
    tables: dict[str, TableSchema]
    """In the order of declaration."""


def load(topic: str) -> RuleFile:
    """The program in `rules/<topic>.egg`."""
    return read(rules.source(topic))


@functools.lru_cache(maxsize=32)
def read(text: str) -> RuleFile:
    """The commands of a text. Each `rewrite` becomes the rule that it stands for."""
    program = RuleFile([], [], {})
    for comment, form in _read_forms(text):
        command: Form | Rule = form
        match form:
            case ["rule" | "rewrite", *_]:
                command = _read_rule(form, comment)
                program.rules.append(command)
            case ["datatype", sort, *variants]:
                program.tables.update(
                    {name: TableSchema("constructor", sorts, sort) for name, *sorts in variants}
                )
            case ["constructor" | "function" as kind, name, sorts, sort, *_]:
                program.tables[name] = TableSchema(kind, sorts, sort)
            case ["relation", name, sorts]:
                program.tables[name] = TableSchema("relation", sorts, "Unit")
        program.commands.append(command)
    return program


def find_rulesets(text: str) -> list[str]:
    """The rulesets that a text's rules belong to, found without reading the rules."""
    return re.findall(r":ruleset(?:\s|;.*)+([^\s();]+)", text)


def _read_forms(text: str) -> Iterator[tuple[str, list[Any]]]:
    """Each outermost form, with the comment above it."""
    stack: list[list[Any]] = []
    form: list[Any] = []
    comment = ""
    for token in _TOKEN.findall("\n" + text):
        if token == "(":
            stack.append(form)
            form = []
        elif token == ")" and stack:
            inner, form = form, stack.pop()
            form.append(inner)
        elif token[0] == "(":
            form.append(token[1:-1].split())
        elif token[0] in ";\n":
            comment = token if token[0] == "\n" and not stack else comment
        elif stack and token != '"':
            form.append(token)
        else:
            raise InternalError(f"a rule file has a stray {token}")
        if not stack and form:
            yield " ".join([line.lstrip("; \t") for line in comment.split("\n")[1:]]), form.pop()
            comment = ""
    if stack:
        raise InternalError(f"a rule file never closes {write([*stack, form][1])[:80]}")


def _read_rule(form: list[Any], comment: str) -> Rule:
    options = dict(zip(form[3::2], form[4::2], strict=False))
    kind, query, actions = form[:3]
    if kind == "rewrite":
        query, actions = [["=", ROOT, query], *options.pop(":when", ())], [["union", ROOT, actions]]
    if options.keys() != {":name", ":ruleset"} or len(form) % 2 == 0:
        raise InternalError(f"a rule takes a :name, a :ruleset and no other option: {write(form)}")
    return Rule(options[":name"][1:-1], options[":ruleset"], comment, query, actions)


def write(form: Form | Rule) -> str:
    return f"({' '.join(map(write, form))})" if isinstance(form, list) else str(form)


def find_heads(forms: list[Form]) -> set[str]:
    """The tables and primitives that these forms call, at any depth."""
    calls = [form for form in forms if isinstance(form, list)]
    for call in calls:
        calls += [form for form in call if isinstance(form, list)]
    return {call[0] for call in calls}
