"""Another language's text as an expression: its tokens, literals, calls and statements."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import LimitError
from .dialects import (
    AFFINE,
    BOOL,
    C_SPELLINGS,
    CUDA_UNSIGNED,
    LONG,
    MASK,
    NUMPY,
    PLAIN,
    PYTHON,
    TRITON,
    C,
    Dialect,
    IntType,
)
from .lookups import known_table
from .nodes import Const, Expr, Table, Var, brief, const, node
from .operators import LOOKUP, MAX_BITS
from .parsing import END, LOOSEST, UNARY, Parser, check_text
from .semantics import Operand, Proviso, Semantics, join
from .walk import always_read

_C_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)(u?l{0,2}|l{1,2}u)", re.IGNORECASE | re.ASCII)
_ZERO = const(0)


class Translation(NamedTuple):
    expr: Expr
    provisos: tuple[Proviso, ...]
    literals: dict[Expr, Expr]
    """The literal that each stand-in variable is, if they were asked for."""


def translate(text: str, names: Mapping[str, Expr], dialect: Dialect, *, folds: bool = True) -> Translation:
    """Unless it `folds`, a variable stands in for each literal, so that every operator is kept."""
    if dialect is PYTHON and re.search(r"\bnp\.\w+\s*[()]", check_text(text)):
        dialect = NUMPY  # Its comparisons give masks, on which + and ~ mean something else.
    parser = _Translator(check_text(text), names, dialect, folds)
    result = parser.statements()
    return Translation(result.expr, tuple(dict.fromkeys(result.provisos)), parser.ops.literals)


class _Translator(Parser):
    def __init__(self, text: str, names: Mapping[str, Expr], dialect: Dialect, folds: bool) -> None:
        self.dialect, self.ops = dialect, Semantics(text, dialect, folds)
        self.offsets: list[int] = []
        self.notes: dict[str, tuple[str, str]] = {}
        """For a token that a named group matched: the group's name and its text."""
        self.prefixes, self.functions = dict(dialect.grammar.prefixes), dict(dialect.grammar.functions)
        self.postfixes: set[str] = set()
        self.grammar = dialect.grammar._replace(
            prefixes=self.prefixes, functions=self.functions, postfixes=self.postfixes
        )
        super().__init__(text, {name: self.wrap(leaf) for name, leaf in names.items()})

    def wrap(self, leaf: Expr) -> Any:
        if not isinstance(leaf, Var):
            return leaf if isinstance(leaf, Table) else Operand(leaf, self.dialect.variable)
        is_unsigned = self.dialect is C and CUDA_UNSIGNED.fullmatch(leaf.name)
        kind = IntType(32, True, origin=leaf.name) if is_unsigned else self.dialect.variable
        return Operand(leaf, kind, axes=frozenset({(leaf, None)}))

    # Tokens

    def split_tokens(self) -> list[str]:
        tokens: list[str] = []
        depth, declaration = 0, ""
        for match in re.finditer(self.dialect.token, self.text):
            token, group = match[0], match.lastgroup
            depth += (token in ("(", "[")) - (token in (")", "]"))
            if group == "comment" or (group == "newline" and (depth or not self.may_end(tokens))):
                continue
            declaration = token if group == "declaration" else "" if token == ";" else declaration
            if token == "," and declaration and not depth:
                found = [";", declaration]
            elif group == "keyword" and not depth:  # It is a binding, and no argument.
                found = [match[group], "="]
            elif group is None:
                found = [C_SPELLINGS.get(token, token) if self.dialect is C else token]
            else:
                found = [";" if group == "newline" else self.note(token, group, match[group])]
            tokens += found
            self.offsets += [match.start()] * len(found)
        return tokens

    def may_end(self, tokens: Sequence[str]) -> bool:
        return bool(tokens) and tokens[-1] not in (";", "=", "else") and tokens[-1] not in self.grammar.binary

    def find_offset(self, at: int) -> int:
        return self.offsets[at] if at < len(self.offsets) else len(self.text)

    def note(self, token: str, group: str, text: str) -> str:
        """Enter a token that holds a type, a subscript, a keyword or a table in this text's grammar."""
        if group == "grid":
            return "_".join(re.findall(r"program_id|num_programs|\d", text))
        self.notes[token] = group, text
        if group in ("cast", "keyword"):
            self.prefixes[token] = token, UNARY if group == "cast" else LOOSEST
        elif group in ("call", "constructor"):
            self.functions[token] = 1, False
        elif group in ("method", "axes"):
            self.postfixes.add(token)
        elif group == "entries" and token not in self.leaves:
            entries = tuple(_read_decimal(entry) for entry in re.findall(r"-?\d+", text))
            same = (t for t in self.leaves.values() if isinstance(t, Table) and t.entries == entries)
            taken = {*self.leaves, *(t.name for t in self.leaves.values() if isinstance(t, Table))}
            name = next(name for number in itertools.count() if (name := f"table{number}") not in taken)
            self.leaves[token] = next(itertools.chain(same, [known_table(name, entries)]))
        elif group == "extended" and isinstance(self.leaves.get(text), Table):
            self.leaves[token] = self.leaves[text]
        return token

    def statements(self) -> Operand:
        """Bindings, and then an expression. Without one, the last binding gives the value."""
        tokens, provisos = self.tokens, list[Proviso]()
        while True:
            before, declared = self.notes.get(tokens[self.at], ("", ""))
            self.at += before == "declaration"
            if is_constexpr := self.notes.get(tokens[self.at + 1], ("", ""))[0] == "constexpr":
                del tokens[self.at + 1], self.offsets[self.at + 1]
            if tokens[self.at + 1] == "," and "divmod" in tokens and "divmod" in self.grammar.advice:
                self.fail(self.grammar.advice["divmod"], self.at + 1)
            if tokens[self.at + 1] != "=" or not (name := tokens[self.at]).isidentifier():
                self.at += tokens[self.at] == "return" and "return" not in self.leaves
                result: Operand = self.last_statement()
                break
            result = self.binding()
            if before == "declaration" and "auto" not in declared.split():
                result = self.ops.cast(result, declared)
            elif self.dialect is TRITON and not is_constexpr:
                result = self.ops.as_tensor(result)
            provisos += result.provisos
            self.leaves[name] = result._replace(provisos=())
            self.at += tokens[self.at] == ";"
            if tokens[self.at] == END:
                break
        self.ops.check_numbers([result])
        self.ops.check_axes(result)
        for part in always_read([result.expr]) if self.dialect in (PYTHON, NUMPY) else ():
            if part.op == LOOKUP and self.ops.find_range(part.args[1])[1] < 0:
                self.ops.refuse(f"`{brief(part)}` has a negative index: add the table's length to it")
        result = self.ops.as_index(result)
        return result._replace(provisos=(*provisos, *result.provisos))

    def literal(self, at: int) -> Operand:
        token, kind = self.tokens[at], self.dialect.literal
        if self.dialect is C and (match := _C_INTEGER.fullmatch(token.replace("'", ""))):
            return self.read_c_integer(token, match[1].lower(), match[2].lower())
        if token in self.grammar.advice and token not in ("if", "**"):
            self.fail(self.grammar.advice[token], at)
        if self.dialect is C and token[:1].isdigit():
            is_float = re.match(r"\d*\.|\d+[ef]", token, re.IGNORECASE)
            cause = "a float; only integers are allowed" if is_float else "not an integer of C"
            self.fail(f"{brief(token)} is {cause}", at)
        if self.dialect is C and self.tokens[at + 1] == "->":
            self.fail(self.grammar.advice["->"], at + 1)
        if "::" in token and token not in self.functions:
            self.fail(f"unknown name {brief(token)}: put a variable or a formula in its place", at)
        if self.dialect is TRITON and token.startswith("tl.") and self.tokens[at - 1] == ",":
            return Operand(_ZERO, PLAIN, keyword=token)  # A type, which only tl.cast takes.
        if self.dialect is AFFINE and token.isdecimal():
            return self.ops.constant(_read_decimal(token), kind)
        value = super().literal(at).value
        return self.ops.constant(value, BOOL if token in ("True", "False") and kind is PLAIN else kind)

    def read_c_integer(self, token: str, digits: str, suffix: str) -> Operand:
        """It has the first type that holds it. Only a decimal one stays signed unless it says otherwise."""
        is_decimal = digits[0] != "0"
        value = _read_decimal(digits) if is_decimal else int(digits, 8 if digits.isdecimal() else 0)
        for bits in (64,) if "l" in suffix else (32, 64):
            if "u" not in suffix and value < 1 << bits - 1:
                return self.ops.constant(value, IntType(bits))
            if ("u" in suffix or not is_decimal) and value < 1 << bits:
                return self.ops.constant(value, IntType(bits, True, origin=token))
        self.ops.refuse(f"{brief(token)} fits no integer type of C")

    # Operators

    def apply(self, op: str, *operands: Operand) -> Operand:
        group, text = self.notes.get(op, ("", ""))
        first, op = operands[0], self.dialect.operators.get(op, op)
        if group == "keyword":
            return first._replace(keyword=text)
        if group == "axes":
            return self.ops.place_on_axes(first, text)
        if op in ("+", "-") and (pointer := self.ops.move_pointer(op, *operands)):
            return pointer
        self.ops.check_numbers(operands)
        if group:
            return self.ops.cast(first, text)
        if op == "neg" and isinstance(literal := self.ops.literals.get(first.expr), Const):
            return self.ops.constant(-literal.value, PLAIN if first.type is BOOL else first.type)
        if op in ("if", "where"):
            return self.ops.choose(*((operands[1], first, operands[2]) if op == "if" else operands))
        if op in ("and", "or", "&&", "||", "not"):
            return self.ops.apply_logic(op, operands)
        return self.ops.raise_to_power(*operands) if op == "**" else self.ops.compute(op, operands)

    def call(self, name: str, operands: list[Operand]) -> Operand:
        op, first = self.dialect.operators.get(name, name), operands[0]
        if op == "hint":
            return first
        if op == "tl.load":
            return self.ops.load(*operands)
        self.ops.check_numbers(operands[: 1 if op == "tl.cast" else None])
        if op == "tl.cast":
            return self.ops.cast(first, operands[1].keyword or str(operands[1].expr))
        if op == "int":
            return first._replace(type=PLAIN)
        if op == "bool":
            return (
                self.ops.test(first)._replace(type=BOOL)
                if name not in self.notes
                else self.apply(name, first)
            )
        if op == "abs":
            return self.ops.compute("max", [first, self.ops.compute("neg", [first])])
        if op in ("ceil_div", "triton.cdiv"):  # (a + (b - 1)) / b. On the host it is Python that divides.
            step = self.ops.compute("-", [operands[1], self.ops.constant(1, self.dialect.literal)])
            return self.ops.compute(
                "tdiv" if op == "ceil_div" else "//", [self.ops.compute("+", [first, step]), operands[1]]
            )
        if op == "tl.where":
            return self.ops.choose(
                first._replace(type=first.type if first.type.bits else MASK), *operands[1:]
            )
        if op in ("tl.minimum", "tl.maximum"):
            return self.ops.compute(op[3:6], list(map(self.ops.as_tensor, operands)))
        if op in ("min", "max"):
            return functools.reduce(lambda a, b: self.apply(op, a, b), operands)
        return self.apply(name, *operands)

    def bare_table(self, at: int) -> Operand:
        if self.dialect is not TRITON:
            super().bare_table(at)
        return Operand(_ZERO, LONG, table=self.leaves[self.tokens[at]])

    def look_up(self, token: str, index: Operand) -> Operand:
        self.ops.check_numbers([index])
        table, index = self.leaves[token], self.ops.exact(index)
        entry = node(LOOKUP, table, index.expr)
        if token.startswith("np.append"):
            entry = node("where", node("==", index.expr, table.length), _ZERO, entry)
        return join(entry, self.dialect.variable, [index])


def _read_decimal(digits: str) -> int:
    if len(digits) > MAX_BITS:  # Python's int() would refuse it too.
        raise LimitError(f"an integer of {len(digits):,} digits is past the limit of {MAX_BITS:,} bits")
    return int(digits)
