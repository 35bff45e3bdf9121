"""The `--rules` option: a file with one rule on each line."""

import re
import sys

from ..dump.rule import UserRule, rule
from ..errors import ArgumentError, RestrideError
from ..expr.nodes import brief, quote
from .files import UNDECODABLE, read_text

_FORM = "[trusted] NAME: PATTERN -> RESULT [if CONDITION]"
_TRUSTED = re.compile(r"trusted\s+")
_IF = re.compile(r"\bif\b")


def read_rules(path: str) -> tuple[UserRule, ...]:
    """The rules of a file, each proved unless it is marked as trusted."""
    source = "standard input" if path == "-" else path
    rules, lines = [], dict[str, int]()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if text := line.partition("#")[0].strip():
            try:
                rules.append(made := _read_rule(text))
                if (first := lines.setdefault(made.name, number)) != number:
                    raise ArgumentError(f"the rule on line {first} is also named {quote(made.name)}")
            except RestrideError as error:
                raise type(error)(f"{source}, line {number}: {error}") from None
    if not rules:
        print(f"restride: {source} holds no rules", file=sys.stderr)
    return tuple(rules)


def _read_rule(text: str) -> UserRule:
    if UNDECODABLE in text:
        raise ArgumentError("it is not Unicode text: save the file as UTF-8")
    left, arrow, right = text.partition("->")
    name, colon, pattern = left.rpartition(":")
    if not (arrow and colon):
        raise ArgumentError(f"a rule is written `{_FORM}`, got `{brief(text)}`")
    result, *where = (part.strip() for part in _IF.split(right, maxsplit=1))
    mark = _TRUSTED.match(name := name.strip())
    return rule(name[mark.end() :] if mark else name, pattern.strip(), result, where, trusted=bool(mark))
