"""Text to expressions.

Python's own parser gives up at 200 parentheses and recurses along a sum, so this one keeps its own stacks.
It reads the notation as it stands, and other languages through the tables of dialects.py.
"""

import contextlib
import graphlib
import itertools
import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn, TypeAlias

from ..errors import ArgumentError, ArgumentTypeError, LimitError, ParseError, RestrideError
from .functions import check_name, var
from .lookups import table
from .nodes import Expr, ExprLike, Table, Var, as_expr, brief, const, fold, node, quote, variable
from .operators import COMMUTATIVE, COMPARISONS, FUNCTIONS, LOOKUP, MAX_BITS, OPERATORS, PRECEDENCE, PREFIXES
from .typography import hint
from .walk import variables

MAX_TEXT = 5_000_000
"""The longest text, in characters."""

Ranges: TypeAlias = "Mapping[Any, object] | Iterable[Var | Table]"

WORD = r"[\w\x80-\x84\x86-\x9f\xa1-\U0010ffff]+"
"""It takes in every character beyond ASCII, so that an error can name one."""
_TOKEN = re.compile(
    r"[-+()%,]|"  # The commonest come first, which is quicker.
    rf"[0-9][\w.]*|\.[0-9]\w*|{WORD}(?:\.{WORD})*|//|\*\*|<<|>>|[<>=!]=|&&|\|\||\S"
)
_COMPARISON, UNARY = PRECEDENCE["<"], PRECEDENCE["neg"]
LOOSEST = 0
"""The precedence of a conditional expression. Only an open bracket ranks lower."""
_OPEN = -1
END = ""
_BRACKETS = {"(": "parenthesis", ")": "parenthesis", "[": "bracket", "]": "bracket"}
_ADVICE = {
    "[": "only a table can be indexed: make one with rs.table, and give it in vars",
    "/": "/ is not integer division: use // (floor), tdiv (as in C) or cdiv",
    "**": "** is not in the notation: write the product, or 1 << k for a power of two",
    "=": "= only binds a name at the start of a statement: use == to compare",
    "if": "there is no if: use where(condition, a, b)",
    "&&": "&& is not in the notation: use `and`",
    "||": "|| is not in the notation: use `or`",
    "!": "! is not in the notation: use `not`",
    "?": "there is no ?: operator: use where(condition, a, b)",
}
_SIGNS_OF_DIALECTS = (
    ("triton", "Triton", r"\b(tl|triton)\.\w+\s*[()]|\[[\s:,]*None"),
    ("python", "Python", r"(?s)\bif\b.*\belse\b|\bnp\.\w+\(|\*\*"),
    (
        "c",
        "C or CUDA",
        r"\?|&&|\|\||!(?!=)|(?<!/)/(?!/)|::|\b(0\d+|(0x[\da-fA-F]+|\d+)[uUlL]+)\b"
        r"|\b(int|long|unsigned|u?int\d+_t|size_t|static_cast)\b",
    ),
)

_Waiting: TypeAlias = list[tuple[int, str, list[Any], int]]
"""Each entry waits for one more operand: (precedence, operator, what it has so far, its token)."""


class Grammar(NamedTuple):
    """The tokens of a language, and how tightly they bind."""

    binary: Mapping[str, int]
    prefixes: Mapping[str, tuple[str, int]]
    """The operator of each, and its precedence."""
    functions: Mapping[str, tuple[int, bool]]
    """How many operands each takes, and whether it takes more."""
    advice: Mapping[str, str]
    """What to say of a token that has no place in the language."""
    postfixes: Container[str] = frozenset()
    conditional: tuple[str, ...] = ()
    """The two words of a conditional expression."""
    chains: bool = True
    """Whether `a < b < c` means `a < b and b < c`."""


NOTATION = Grammar(
    binary={op: rank for op, rank in PRECEDENCE.items() if op not in PREFIXES},
    prefixes={text.strip(): (op, PRECEDENCE[op]) for op, text in PREFIXES.items()},
    functions={name: (OPERATORS[name].arity, name in COMMUTATIVE) for name in FUNCTIONS},
    advice=_ADVICE,
)


def declare(ranges: "Ranges | None") -> dict[str, Expr]:
    """The variables that `vars=` describes, by name."""
    if ranges is None:
        return {}
    if not isinstance(ranges, Mapping):
        listed = list(ranges) if isinstance(ranges, Iterable) else [ranges]
        if not all(isinstance(item, Var | Table) for item in listed):
            raise ArgumentTypeError(f"vars maps names to ranges, such as {{'i': 8}}; got {quote(ranges)}")
        variables(listed)  # Refuses one name with two ranges.
        return {item.name: item for item in listed}
    names: dict[str, Expr] = {}
    if not any(map(list_mentions, ranges.values())):
        return {name: _declare_one(name, spec, names) for name, spec in ranges.items()}
    order = graphlib.TopologicalSorter[str](dict.fromkeys(ranges, ()))
    for name, spec in ranges.items():  # A bound may use a name that is declared after it.
        order.add(name, *[other for other in list_mentions(spec) if other in ranges])
    with contextlib.suppress(graphlib.CycleError):  # The error below names all that a cycle holds up.
        order.prepare()
    while ready := order.get_ready():
        for name in ready:
            names[name] = _declare_one(name, ranges[name], names)
        order.done(*ready)
    if later := [str(name) for name in ranges if name not in names]:
        raise ArgumentError(
            f"the bounds of {brief(', '.join(later))} refer to themselves or each other: "
            f"{later[0]} has the range {quote(ranges.get(later[0]))}"
        )
    return {name: names[name] for name in ranges}


def list_mentions(spec: object) -> list[str]:
    if isinstance(spec, Mapping):
        return [*list_mentions(spec.get("length")), *list_mentions(spec.get("values"))]
    ends = spec if isinstance(spec, list | tuple) else [spec]
    return [token for end in ends if isinstance(end, str) for token in _TOKEN.findall(end)]


def _declare_one(name: str, spec: object, names: Mapping[str, Expr]) -> Expr:
    if isinstance(spec, Var | Table) and spec.name == name:
        return spec
    if isinstance(spec, Table):
        raise ArgumentError(f"vars lists the table {spec.name} as {brief(name)}: use its own name")
    if isinstance(spec, Mapping):
        return _declare_table(name, spec, names)
    if isinstance(spec, range) and spec.step == 1:
        spec = (spec.start, spec.stop)
    ends = spec if isinstance(spec, list | tuple) else (0, spec)
    if len(ends) != 2:
        raise ArgumentError(f"the range of {name} is a stop or a pair [start, stop], got {brief(spec)}")
    try:
        low, high = [None if end is None else _read_bound(end, names) for end in ends]
    except RestrideError as error:
        raise type(error)(f"in the range of {name}: {error}") from None
    return var(name, low, high)


def _declare_table(name: str, spec: Mapping[str, Any], names: Mapping[str, Expr]) -> Table:
    """The arguments of `table` as JSON holds them. A length or an end of the values may be text."""
    if ("length" in spec) == ("entries" in spec) or set(spec) - {"length", "entries", "values", "injective"}:
        raise ArgumentError(
            f'the table {name} has "length" or "entries", and may have "values" and "injective"; '
            f"got {quote(spec)}"
        )
    if not isinstance(spec.get("entries", []), list | tuple):
        raise ArgumentTypeError(f"the entries of {name} are a list, got {quote(spec['entries'])}")

    def bound(end: Any) -> Any:
        return None if end is None else _read_bound(end, names)

    values = spec.get("values")
    return table(
        name,
        spec["entries"] if "entries" in spec else _read_bound(spec["length"], names),
        values=tuple(map(bound, values)) if isinstance(values, list | tuple) else bound(values),
        injective=spec.get("injective", False),
    )


def _read_bound(end: "ExprLike | str", names: Mapping[str, Expr]) -> Expr:
    return read(end, names, suggests=False) if isinstance(end, str) else as_expr(end)


def as_expression(value: "ExprLike | str", names: Mapping[str, Expr]) -> Expr:
    return read(value, names) if isinstance(value, str) else as_expr(value)


def read(text: str, names: Mapping[str, Expr], *, suggests: bool = True) -> Expr:
    """Parse text over variables that are already declared. If it `suggests`, an error may name a dialect."""
    result: Expr = Parser(check_text(text), names, suggests).statements()
    return result


def check_text(text: object) -> str:
    if not isinstance(text, str):
        raise ArgumentTypeError(f"expected text, got the {type(text).__name__} {quote(text)}")
    if len(text) > MAX_TEXT:
        raise LimitError(f"a text of {len(text):,} characters is past the limit of {MAX_TEXT:,}")
    return text


def _suggest_dialect(text: str) -> str:
    for name, title, signs in _SIGNS_OF_DIALECTS:
        if re.search(signs, text):
            return f'; if this is {title}, pass dialect="{name}" (--dialect {name})'
    return ""


class Parser:
    """Operator precedence over tokens. A dialect gives it other tokens, a grammar, and values of its own."""

    grammar = NOTATION
    apply: Callable[..., Any] = staticmethod(node)

    def __init__(self, text: str, names: Mapping[str, Expr], suggests: bool = False) -> None:
        self.text, self.suggests = text, suggests
        self.leaves: dict[str, Any] = dict(names)
        self.tokens = [*self.split_tokens(), END, END]
        self.at = 0

    def split_tokens(self) -> list[str]:
        return _TOKEN.findall(self.text)

    def find_offset(self, at: int) -> int:
        match = next(itertools.islice(_TOKEN.finditer(self.text), at, None), None)
        return match.start() if match else len(self.text)

    def fail(self, cause: str, at: int, *, may_lack_semicolon: bool = False) -> NoReturn:
        offset = self.find_offset(at)
        start = max(0, offset - 30)
        excerpt = " ".join(self.text[start : offset + 30].split())
        place = f"column {offset + 1} of `{'...' if start else ''}{excerpt}`"
        mend = hint(self.tokens[at]) or (_suggest_dialect(self.text) if self.suggests else "")
        is_broken = may_lack_semicolon and self.grammar is NOTATION and "\n" in self.text[:offset].lstrip()
        if not mend and is_broken:
            mend = "; a line break is only a space: end a binding with `;`, and join conditions with `and`"
        raise ParseError(f"{cause}, at {place}{mend}")

    def statements(self) -> Any:
        while self.tokens[self.at + 1] == "=" and (name := self.tokens[self.at]).isidentifier():
            self.leaves[name] = self.binding()
            if self.tokens[self.at] != ";":
                self.fail(
                    f"expected ; and an expression after the binding of {name}",
                    self.at,
                    may_lack_semicolon=True,
                )
            self.at += 1
        return self.last_statement()

    def binding(self) -> Any:
        """The value in `name = value`."""
        if check_name(name := self.tokens[self.at]) in self.leaves:
            self.fail(f"the name {name} is already in use: bind a new one, or use == to compare", self.at)
        self.at += 2
        return self.expression()

    def last_statement(self) -> Any:
        result = self.expression()
        if self.tokens[self.at] == ";" and self.tokens[self.at + 1] != END:
            self.fail("only the last statement may be a bare expression", self.at)
        return result

    def expression(self) -> Any:
        """Read up to a semicolon or the end."""
        tokens, leaves, at, apply = self.tokens, self.leaves, self.at, self.apply
        binary, _, functions, advice, postfixes, conditional, chains = self.grammar
        waiting: _Waiting = []
        while True:
            token = tokens[at]
            value = leaves.get(token)
            if value is None or type(value) is Table:
                at, value = self.opening(at, waiting)
                if value is None:
                    continue
            else:
                at += 1
            while True:
                token = tokens[at]
                if token in postfixes:
                    value, at = apply(token, value), at + 1
                    continue
                rank = binary.get(token, LOOSEST)
                while waiting and waiting[-1][0] >= rank:
                    _, op, left, _ = waiting.pop()
                    if op == "chain":
                        value = apply("and", left[0], value)
                        continue
                    right, value = value, apply(op, *left, value)
                    if rank == _COMPARISON and op in COMPARISONS and chains:
                        if waiting and waiting[-1][1] == "chain":
                            value = apply("and", waiting.pop()[2][0], value)
                        waiting.append((_COMPARISON - 1, "chain", [value], at))
                        value = right
                if token != ")" and token != "]":
                    break
                value = self.close(waiting, value, at)
                at += 1
            if token in conditional:
                self.continue_conditional(waiting, value, at)
            elif token in binary:  # Only ** outranks a prefix, and it groups from the right.
                waiting.append((rank if rank < UNARY else UNARY, token, [value], at))
            elif token == "," and waiting and waiting[-1][1] in functions:
                waiting[-1][2].append(value)
            elif token not in (END, ";"):
                cause = advice.get(token) or f"expected an operator, found {brief(token)!r}"
                is_open = any(entry[0] == _OPEN for entry in waiting)
                self.fail(cause, at, may_lack_semicolon=token not in advice and not is_open)
            elif waiting:
                self.fail(f"this {self.name_opening(waiting[-1][3])} is never closed", waiting[-1][3])
            else:
                self.at = at
                return value
            at += 1

    def continue_conditional(self, waiting: _Waiting, value: Any, at: int) -> None:
        """Its two words enclose the middle operand as brackets do."""
        first, second = self.grammar.conditional
        if self.tokens[at] == first:
            waiting.append((_OPEN, first, [value], at))
        elif waiting and waiting[-1][1] == first:
            waiting.append((LOOSEST, first, [*waiting.pop()[2], value], at))
        else:
            self.fail(f"this `{second}` follows no `{first}`", at)

    def name_opening(self, at: int) -> str:
        return _BRACKETS.get(self.tokens[at]) or "`{}` without its `{}`".format(*self.grammar.conditional)

    def opening(self, at: int, waiting: _Waiting) -> tuple[int, Any]:
        """Read a literal, or something that opens an operand. Gives the next position."""
        token = self.tokens[at]
        if token == "(":
            waiting.append((_OPEN, "(", [], at))
        elif type(self.leaves.get(token)) is Table:
            if self.tokens[at + 1] != "[":
                return at + 1, self.bare_table(at)
            waiting.append((_OPEN, "[", [], at + 1))
            return at + 2, None
        elif token in self.grammar.prefixes:
            op, rank = self.grammar.prefixes[token]
            if token == "not" and (self.tokens[at - 1] == "+" or (waiting and waiting[-1][0] > rank)):
                self.fail("put this `not` and its operand in parentheses", at)
            waiting.append((rank, op, [], at))
        elif token in self.grammar.functions and self.tokens[at + 1] == "(":
            waiting.append((_OPEN, token, [], at + 1))
            return at + 2, None
        elif token == ")" and self.tokens[at - 1] == ",":  # A trailing comma in a call.
            return at, waiting[-1][2].pop()
        elif token != "+":
            self.leaves[token] = self.literal(at)
            return at + 1, self.leaves[token]
        return at + 1, None

    def bare_table(self, at: int) -> Any:
        token = brief(self.tokens[at])
        self.fail(f"{token} is a table, not a number: index it, as in {token}[i]", at)

    def look_up(self, token: str, index: Any) -> Any:
        return node(LOOKUP, self.leaves[token], index)

    def call(self, name: str, operands: list[Any]) -> Any:
        return fold(name, operands) if name in COMMUTATIVE else node(name, *operands)

    def literal(self, at: int) -> Any:
        token, functions = self.tokens[at], self.grammar.functions
        if token in ("True", "False"):
            return const(int(token == "True"))
        if token.replace(".", "_").isidentifier() and token[0] != "." and token not in self.grammar.binary:
            if self.tokens[at + 1] == "(":
                self.fail(f"unknown function {brief(token)} (there are {', '.join(sorted(functions))})", at)
            if token in functions:
                self.fail(f"{token} is a function: put its operands in parentheses", at)
            if self.tokens[at + 1] == "[":
                self.fail(f"unknown table {brief(token)}: make it with rs.table, and give it in vars", at)
            known = brief(", ".join(name for name in self.leaves if name[:1].isidentifier())) or "none"
            cause = f"unknown name {brief(token)}: give it a range in vars or --var (declared: {known})"
            self.fail(cause, at, may_lack_semicolon=(token, "=") in itertools.pairwise(self.tokens[:at]))
        if not token.lstrip(".")[:1].isdigit():
            found = repr(brief(token)) if token else "the end"
            advice = self.grammar.advice.get(token) if token == "!" else None
            self.fail(advice or f"expected an operand, found {found}", at)
        if len(token) > MAX_BITS and token.isdecimal():  # Python's int() would refuse it too.
            raise LimitError(f"an integer of {len(token):,} digits is past the limit of {MAX_BITS:,} bits")
        try:
            value = int(token, 0)
        except ValueError:
            if re.fullmatch("0[0-9_]+", token):
                digits = brief(token.lstrip("0_") or "0")
                octal = "" if {"8", "9"} & set(token) else f", or 0o{digits} for octal"
                self.fail(f"{brief(token)} has a leading zero: write {digits}{octal}", at)
            is_float = re.fullmatch(r"\d*\.\d*(e\d*)?|\d+e\d*", token, re.IGNORECASE)
            cause = "a float; only integers are allowed" if is_float else "not an integer that can be read"
            self.fail(f"{brief(token)} is {cause}", at)
        return const(value)

    def close(self, waiting: _Waiting, last: Any, at: int) -> Any:
        kind = _BRACKETS[self.tokens[at]]
        if not waiting:
            self.fail(f"this {kind} closes nothing", at)
        _, name, operands, start = waiting.pop()
        if (opened := self.name_opening(start)) != kind:
            self.fail(f"this {kind} cannot close a {opened}", at)
        if name == "[":
            return self.look_up(self.tokens[start - 1], last)
        if name == "(":
            return last
        operands.append(last)
        arity, takes_more = self.grammar.functions[name]
        if len(operands) < arity or (len(operands) > arity and not takes_more):
            self.fail(
                f"{name} takes {arity}{' or more' * takes_more} operands, got {len(operands)}", start - 1
            )
        return self.call(name, operands)


def read_unfolded(text: str, names: Mapping[str, Expr]) -> tuple[Expr, dict[Expr, Expr]]:
    """Valid text with a variable for each literal, so that no operator is folded, and those literals."""
    literals: dict[Expr, Expr] = {}

    class Unfolded(Parser):
        def opening(self, at: int, waiting: list[Any]) -> tuple[int, Expr | None]:
            if self.tokens[at] != "-" or not self.tokens[at + 1][:1].isdigit():
                return super().opening(at, waiting)
            # A minus sign is part of the literal that it touches, or the least integer could not be written.
            stand_in = variable(f"-{self.tokens[at + 1]}", None, None)
            literals[stand_in] = -super().literal(at + 1)
            return at + 2, stand_in

        def literal(self, at: int) -> Expr:
            stand_in = variable(self.tokens[at], None, None)
            literals[stand_in] = super().literal(at)
            return stand_in

    return Unfolded(text, names).statements(), literals
