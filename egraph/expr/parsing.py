"""Text to expressions.

Python's own parser gives up at 200 parentheses and recurses along a sum, so this one keeps its own stacks.
"""

import contextlib
import graphlib
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, TypeAlias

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

_TOKEN = re.compile(
    r"[-+()%,]|"  # The commonest come first, which is quicker.
    r"[0-9][\w.]*|\.[0-9]\w*|[\w\x80-\x84\x86-\x9f\xa1-\U0010ffff]+|//|\*\*|<<|>>|[<>=!]=|&&|\|\||\S"
)
_BINARY = {op: rank for op, rank in PRECEDENCE.items() if op not in PREFIXES}
_PREFIX = {text.strip(): op for op, text in PREFIXES.items()}
_COMPARISON = PRECEDENCE["<"]
_END = ""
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


def parse(text: str, *, vars: "Ranges | None" = None) -> Expr:
    """Read an expression. Text is never run as code.

    `vars` maps each name to a range: `n` for `[0, n)`, or a pair `(start, stop)`. A bound is an integer,
    None, an expression, or text over the other names. `vars` may also hold the variables themselves,
    and tables, which JSON writes as `{"entries": [0, 2, 1]}` or `{"length": 64, "values": 99}`.

    >>> parse("t = i*8 + j; t//3 + t%3", vars={"i": 4, "j": 8})
    (i * 8 + j) // 3 + (i * 8 + j) % 3
    """
    return read(text, declare(vars))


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
        raise ArgumentError(f"the bounds of {brief(', '.join(later))} refer to themselves or each other")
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
        low, high = [None if end is None else as_expression(end, names) for end in ends]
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
        return None if end is None else as_expression(end, names)

    values = spec.get("values")
    return table(
        name,
        spec["entries"] if "entries" in spec else as_expression(spec["length"], names),
        values=tuple(map(bound, values)) if isinstance(values, list | tuple) else bound(values),
        injective=spec.get("injective", False),
    )


def as_expression(value: "ExprLike | str", names: Mapping[str, Expr]) -> Expr:
    return read(value, names) if isinstance(value, str) else as_expr(value)


def read(text: str, names: Mapping[str, Expr]) -> Expr:
    """Parse text over variables that are already declared."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"expected text, got the {type(text).__name__} {quote(text)}")
    if len(text) > MAX_TEXT:
        raise LimitError(f"a text of {len(text):,} characters is past the limit of {MAX_TEXT:,}")
    return _Parser(text, names).statements()


class _Parser:
    def __init__(self, text: str, names: Mapping[str, Expr]) -> None:
        self.text = text
        self.tokens: list[str] = [*_TOKEN.findall(text), _END, _END]
        self.leaves = dict(names)
        self.at = 0

    def fail(self, cause: str, at: int, *, may_lack_semicolon: bool = False) -> NoReturn:
        match = next(itertools.islice(_TOKEN.finditer(self.text), at, None), None)
        offset = match.start() if match else len(self.text)
        start = max(0, offset - 30)
        excerpt = " ".join(self.text[start : offset + 30].split())
        place = f"column {offset + 1} of `{'...' if start else ''}{excerpt}`"
        mend = hint(self.tokens[at])
        if not mend and may_lack_semicolon and "\n" in self.text[:offset].lstrip():
            mend = "; a line break is only a space: end a binding with `;`, and join conditions with `and`"
        raise ParseError(f"{cause}, at {place}{mend}")

    def statements(self) -> Expr:
        tokens = self.tokens
        while tokens[self.at + 1] == "=" and (name := tokens[self.at]).isidentifier():
            if check_name(name) in self.leaves:
                self.fail(f"the name {name} is already in use: bind a new one, or use == to compare", self.at)
            self.at += 2
            self.leaves[name] = self.expression()
            if tokens[self.at] != ";":
                self.fail(
                    f"expected ; and an expression after the binding of {name}",
                    self.at,
                    may_lack_semicolon=True,
                )
            self.at += 1
        result = self.expression()
        if tokens[self.at] == ";" and tokens[self.at + 1] != _END:
            self.fail("only the last statement may be a bare expression", self.at)
        return result

    def expression(self) -> Expr:
        """Read up to a semicolon or the end."""
        tokens, leaves, at = self.tokens, self.leaves, self.at
        # Each entry waits for one more operand: (precedence, operator, what it has so far, its token).
        waiting: list[tuple[int, str, list[Expr], int]] = []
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
                rank = _BINARY.get(token, 1)
                while waiting and waiting[-1][0] >= rank:
                    _, op, left, _ = waiting.pop()
                    if op == "chain":
                        value = node("and", left[0], value)
                        continue
                    right, value = value, node(op, *left, value)
                    if rank == _COMPARISON and op in COMPARISONS:  # a < b < c means a < b and b < c.
                        if waiting and waiting[-1][1] == "chain":
                            value = node("and", waiting.pop()[2][0], value)
                        waiting.append((_COMPARISON - 1, "chain", [value], at))
                        value = right
                if token != ")" and token != "]":
                    break
                value = self.close(waiting, value, at)
                at += 1
            if token in _BINARY:
                waiting.append((rank, token, [value], at))
            elif token == "," and waiting and waiting[-1][1] not in ("(", "["):
                waiting[-1][2].append(value)
            elif token not in (_END, ";"):
                cause = _ADVICE.get(token) or f"expected an operator, found {brief(token)!r}"
                is_open = any(entry[0] == 0 for entry in waiting)
                self.fail(cause, at, may_lack_semicolon=token not in _ADVICE and not is_open)
            elif waiting:
                self.fail(f"this {_BRACKETS[tokens[waiting[-1][3]]]} is never closed", waiting[-1][3])
            else:
                self.at = at
                return value
            at += 1

    def opening(self, at: int, waiting: list[tuple[int, str, list[Expr], int]]) -> tuple[int, Expr | None]:
        """Read a literal, or something that opens an operand. Gives the next position."""
        token = self.tokens[at]
        if token == "(":
            waiting.append((0, "(", [], at))
        elif type(table := self.leaves.get(token)) is Table:
            if self.tokens[at + 1] != "[":
                self.fail(f"{token} is a table, not a number: index it, as in {token}[i]", at)
            waiting.append((0, "[", [table], at + 1))
            return at + 2, None
        elif token in _PREFIX:
            op = _PREFIX[token]
            if op == "not" and (self.tokens[at - 1] == "+" or (waiting and waiting[-1][0] > PRECEDENCE[op])):
                self.fail("put this `not` and its operand in parentheses", at)
            waiting.append((PRECEDENCE[op], op, [], at))
        elif token in FUNCTIONS and self.tokens[at + 1] == "(":
            waiting.append((0, token, [], at + 1))
            return at + 2, None
        elif token == ")" and self.tokens[at - 1] == ",":  # A trailing comma in a call.
            return at, waiting[-1][2].pop()
        elif token != "+":
            self.leaves[token] = self.literal(at)
            return at + 1, self.leaves[token]
        return at + 1, None

    def literal(self, at: int) -> Expr:
        token = self.tokens[at]
        if token in ("True", "False"):
            return const(int(token == "True"))
        if token.isidentifier() and token not in _BINARY:
            if self.tokens[at + 1] == "(":
                self.fail(f"unknown function {brief(token)} (there are {', '.join(sorted(FUNCTIONS))})", at)
            if token in FUNCTIONS:
                self.fail(f"{token} is a function: put its operands in parentheses", at)
            if self.tokens[at + 1] == "[":
                self.fail(f"unknown table {brief(token)}: make it with rs.table, and give it in vars", at)
            known = brief(", ".join(name for name in self.leaves if name.isidentifier())) or "none"
            cause = f"unknown name {brief(token)}: give it a range (declared: {known})"
            self.fail(cause, at, may_lack_semicolon=(token, "=") in itertools.pairwise(self.tokens[:at]))
        if not token.lstrip(".")[:1].isdigit():
            found = repr(brief(token)) if token else "the end"
            self.fail(_ADVICE[token] if token == "!" else f"expected an operand, found {found}", at)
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

    def close(self, waiting: list[tuple[int, str, list[Expr], int]], last: Expr, at: int) -> Expr:
        kind = _BRACKETS[self.tokens[at]]
        if not waiting:
            self.fail(f"this {kind} closes nothing", at)
        _, name, operands, start = waiting.pop()
        if (opened := _BRACKETS[self.tokens[start]]) != kind:
            self.fail(f"this {kind} cannot close a {opened}", at)
        if name == "[":
            return node(LOOKUP, *operands, last)
        if name == "(":
            return last
        operands.append(last)
        arity, takes_more = OPERATORS[name].arity, name in COMMUTATIVE
        if takes_more and len(operands) > arity:
            return fold(name, operands)
        if len(operands) != arity:
            self.fail(
                f"{name} takes {arity}{' or more' * takes_more} operands, got {len(operands)}", start - 1
            )
        return node(name, *operands)


def read_unfolded(text: str, names: Mapping[str, Expr]) -> tuple[Expr, dict[Expr, Expr]]:
    """Valid text with a variable for each literal, so that no operator is folded, and those literals."""
    literals: dict[Expr, Expr] = {}

    class Unfolded(_Parser):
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
