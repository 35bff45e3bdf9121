"""Terms and statements about them, as egglog commands."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..backend.runtime import I64_LIMIT
from ..expr.nodes import Table
from ..expr.operators import MAX_BITS
from ..expr.walk import variables
from .vocabulary import BOUNDS, constructors

_LIMB = 2**62
_PART = re.compile(r"\(numbered-(\S+) ([0-9]+)\)|([^ ]+)")


class Term(NamedTuple):
    """A term that a script has written. Its text is the egglog expression that looks it up."""

    sort: str
    number: int

    def __str__(self) -> str:
        return f"(numbered-{self.sort} {self.number})"


class Script:
    """A growing list of commands. Each holds one constructor, so its length is linear in the DAG."""

    def __init__(self) -> None:
        self.commands: dict[str, None] = {}
        """In order, and each once."""
        self.rank = 0
        """The length of the longest list."""
        self.texts: dict[str, int] = {}
        """Users' strings. egglog sees only their numbers, and the dump puts them back."""
        self.tables: dict[str, Table] = {}
        """A `TableVar` holds only a name, so a name has one table."""
        self._terms: dict[str, Term] = {}

    def copy(self) -> "Script":
        made = Script()
        made.commands, made.texts, made._terms = dict(self.commands), dict(self.texts), dict(self._terms)
        made.rank, made.tables = self.rank, dict(self.tables)
        return made

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Forget what the block wrote if it fails."""
        commands, terms, tables, rank = len(self.commands), len(self._terms), len(self.tables), self.rank
        try:
            yield
        except BaseException:
            while len(self.commands) > commands:
                self.commands.popitem()
            while len(self._terms) > terms:
                self._terms.popitem()
            while len(self.tables) > tables:
                self.tables.popitem()
            self.rank = rank
            raise

    def term(self, constructor: str, *args: Term | int | str) -> Term:
        text = f"({' '.join(map(str, (constructor, *args)))})"
        if text not in self._terms:
            sort = constructors().get(constructor) or constructors("programs")[constructor]
            made = Term(sort, len(self.commands))
            self.commands[f"(set {made} {text})"] = None
            self._terms[text] = made
        return self._terms[text]

    def definitions(self, start: int = 0) -> Iterator[tuple[Term, str, list[Any]]]:
        """Each term after the first `start`, its constructor, and its arguments: terms or literal text."""
        for text, term in itertools.islice(self._terms.items(), start, None):
            constructor, _, rest = text[1:-1].partition(" ")
            yield term, constructor, [word or Term(sort, int(n)) for sort, n, word in _PART.findall(rest)]

    def unions(self) -> Iterator[list[int]]:
        """The numbers of each two integer terms that were united."""
        for command in self.commands:
            if command.startswith("(equal-IntExpr "):
                yield [int(number) for _, number, _ in _PART.findall(command) if number]

    def text(self, value: str) -> str:
        return f'"#{self.texts.setdefault(value, len(self.texts))}"'

    def table(self, table: Table) -> Term:
        variables([self.tables.setdefault(table.name, table), table])  # Refuses a second table of that name.
        return self.term("TableVar", f'"{table.name}"')  # An identifier holds no quote or backslash.

    def literal(self, value: int) -> Term:
        """An `IntLit`, or past i64 a sum of products of them, which any reader can evaluate."""
        if abs(value) <= I64_LIMIT:
            return self.term("IntLit", value)
        high, low = divmod(value, _LIMB)
        made = self.term("IntMul", self.literal(high), self.literal(_LIMB))
        if low:
            made = self.term("IntAdd", made, self.literal(low))
        self.bound(made, value, value)
        return made

    def make_list(self, items: Sequence[Term], kind: str = "IntExpr") -> Term:
        self.rank = max(self.rank, len(items))
        made = self.term(f"{kind}Nil")
        for item in reversed(items):
            made = self.term(f"{kind}Cons", item, made)
        return made

    def state(self, relation: str, *args: Term | int | str) -> None:
        self.commands[f"({relation} {' '.join(map(str, args))})"] = None

    def assign(self, table: str, key: Term, value: Term | int | str) -> None:
        self.commands[f"(set ({table} {key}) {value})"] = None

    def unite(self, a: Term, b: Term) -> None:
        if a != b:
            self.state(f"equal-{a.sort}", a, b)

    def bound(self, term: Term, low: int | None, high: int | None) -> None:
        """Record inclusive bounds."""
        for table, value in zip(BOUNDS, (low, high), strict=True):
            if value is not None and value.bit_length() <= MAX_BITS:
                self.assign(table, term, f'(from-string "{value}")')
