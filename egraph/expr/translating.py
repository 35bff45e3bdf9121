"""Another language's text as an expression that has the same value, and what must hold for it to have.

Each operand carries its type. An unsigned one stands for its value modulo 2^bits, which sums, products and
bit operators preserve. Whatever reads the value itself, such as a division, gains a condition that it has not
wrapped around. Signed arithmetic is taken not to overflow.
"""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from ..errors import LimitError, ParseError
from .dialects import (
    AFFINE,
    BOOL,
    C_SPELLINGS,
    CUDA_UNSIGNED,
    INT,
    LONG,
    MASK,
    NUMPY,
    PLAIN,
    PYTHON,
    TRITON,
    C,
    Dialect,
    IntType,
    find_type,
)
from .intervals import Interval, clamp, intervals
from .lookups import known_table
from .nodes import Const, Expr, Table, Var, brief, const, fold, is_condition, node, variable
from .operators import COMPARISONS, DIVISIONS, FLOORED, LOOKUP, MAX_BITS, OPERATORS, SHIFTS
from .parsing import END, LOOSEST, UNARY, Parser, check_text
from .walk import always_read, postorder

_MODULAR = frozenset({"+", "-", "*", "neg", "~", "&", "|", "^"})
_ON_MASKS = frozenset({"&", "|", "^", "min", "max"}) | COMPARISONS
_C_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)(u?l{0,2}|l{1,2}u)", re.IGNORECASE | re.ASCII)
_ZERO, _ONE = const(0), const(1)
_LARGEST_GRID = (1 << 31) - 1
"""None of CUDA's built-ins is larger, whatever range it was given."""


class Proviso(NamedTuple):
    claim: Expr
    """Where this holds, the expression has the value that the text has."""
    otherwise: str


class Translation(NamedTuple):
    expr: Expr
    provisos: tuple[Proviso, ...]
    literals: dict[Expr, Expr]
    """The literal that each stand-in variable is, if they were asked for."""


class _Operand(NamedTuple):
    expr: Expr
    type: IntType
    provisos: tuple[Proviso, ...] = ()
    axes: frozenset[tuple[Var, int | None]] = frozenset()
    """The axis, from the last, on which a subscript has put each variable. None if it met no subscript."""
    table: Table | None = None
    """With one, this is a pointer, and `expr` its offset."""
    keyword: str = ""
    by_branch: tuple[Proviso, ...] | None = None
    """For a conditional that CUDA's built-ins make unsigned: its provisos if each branch keeps its type."""


def translate(text: str, names: Mapping[str, Expr], dialect: Dialect, *, folds: bool = True) -> Translation:
    """Unless it `folds`, a variable stands in for each literal, so that every operator is kept."""
    if dialect is PYTHON and re.search(r"\bnp\.\w+\s*[()]", check_text(text)):
        dialect = NUMPY  # Its comparisons give masks, on which + and ~ mean something else.
    parser = _Translator(check_text(text), names, dialect, folds)
    result = parser.statements()
    return Translation(result.expr, tuple(dict.fromkeys(result.provisos)), parser.literals)


class _Translator(Parser):
    def __init__(self, text: str, names: Mapping[str, Expr], dialect: Dialect, folds: bool) -> None:
        self.dialect, self.folds = dialect, folds
        self.literals: dict[Expr, Expr] = {}
        self.ranges: dict[Expr, Interval] = {}
        self.offsets: list[int] = []
        self.notes: dict[str, tuple[str, str]] = {}
        """For a token that a named group matched: the group's name and its text."""
        self.tensors: set[Var] = set()
        """The variables that are plainly no scalars."""
        self.prefixes, self.functions = dict(dialect.grammar.prefixes), dict(dialect.grammar.functions)
        self.postfixes: set[str] = set()
        self.grammar = dialect.grammar._replace(
            prefixes=self.prefixes, functions=self.functions, postfixes=self.postfixes
        )
        super().__init__(text, {name: self.wrap(leaf) for name, leaf in names.items()})

    def wrap(self, leaf: Expr) -> Any:
        if not isinstance(leaf, Var):
            return leaf if isinstance(leaf, Table) else _Operand(leaf, self.dialect.variable)
        is_unsigned = self.dialect is C and CUDA_UNSIGNED.fullmatch(leaf.name)
        kind = IntType(32, True, origin=leaf.name) if is_unsigned else self.dialect.variable
        return _Operand(leaf, kind, axes=frozenset({(leaf, None)}))

    def refuse(self, cause: str) -> NoReturn:
        raise ParseError(f"{cause}, in `{brief(' '.join(self.text.split()))}`")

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

    def statements(self) -> _Operand:
        """Bindings, and then an expression. Without one, the last binding gives the value."""
        tokens, provisos = self.tokens, list[Proviso]()
        while True:
            before, declared = self.notes.get(tokens[self.at], ("", ""))
            self.at += before == "declaration"
            if is_constexpr := self.notes.get(tokens[self.at + 1], ("", ""))[0] == "constexpr":
                del tokens[self.at + 1], self.offsets[self.at + 1]
            if tokens[self.at + 1] != "=" or not (name := tokens[self.at]).isidentifier():
                self.at += tokens[self.at] == "return" and "return" not in self.leaves
                result: _Operand = self.last_statement()
                break
            result = self.binding()
            if before == "declaration" and "auto" not in declared.split():
                result = self.cast(result, declared)
            elif self.dialect is TRITON and not is_constexpr:
                result = self.as_tensor(result)
            provisos += result.provisos
            self.leaves[name] = result._replace(provisos=())
            self.at += tokens[self.at] == ";"
            if tokens[self.at] == END:
                break
        self.check_numbers([result])
        self.check_axes(result)
        for part in always_read([result.expr]) if self.dialect in (PYTHON, NUMPY) else ():
            if part.op == LOOKUP and self.find_range(part.args[1])[1] < 0:
                self.refuse(f"`{brief(part)}` has a negative index: add the table's length to it")
        result = self.as_index(result)
        return result._replace(provisos=(*provisos, *result.provisos))

    def literal(self, at: int) -> _Operand:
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
            return _Operand(_ZERO, PLAIN, keyword=token)  # A type, which only tl.cast takes.
        if self.dialect is AFFINE and token.isdecimal():
            return self.constant(_read_decimal(token), kind)
        value = super().literal(at).value
        return self.constant(value, BOOL if token in ("True", "False") and kind is PLAIN else kind)

    def read_c_integer(self, token: str, digits: str, suffix: str) -> _Operand:
        """It has the first type that holds it. Only a decimal one stays signed unless it says otherwise."""
        is_decimal = digits[0] != "0"
        value = _read_decimal(digits) if is_decimal else int(digits, 8 if digits.isdecimal() else 0)
        for bits in (64,) if "l" in suffix else (32, 64):
            if "u" not in suffix and value < 1 << bits - 1:
                return self.constant(value, IntType(bits))
            if ("u" in suffix or not is_decimal) and value < 1 << bits:
                return self.constant(value, IntType(bits, True, origin=token))
        self.refuse(f"{brief(token)} fits no integer type of C")

    def constant(self, value: int, kind: IntType) -> _Operand:
        if self.folds:
            return _Operand(const(value), kind)
        stand_in = variable(str(value), const(value), const(value + 1))
        self.literals[stand_in] = const(value)
        return _Operand(stand_in, kind)

    # Operators

    def apply(self, op: str, *operands: _Operand) -> _Operand:
        group, text = self.notes.get(op, ("", ""))
        first, op = operands[0], self.dialect.operators.get(op, op)
        if group == "keyword":
            return first._replace(keyword=text)
        if group == "axes":
            return self.place_on_axes(first, text)
        if op in ("+", "-") and (pointer := self.move_pointer(op, *operands)):
            return pointer
        self.check_numbers(operands)
        if group:
            return self.cast(first, text)
        if op == "neg" and isinstance(literal := self.literals.get(first.expr), Const):
            return self.constant(-literal.value, PLAIN if first.type is BOOL else first.type)
        if op in ("if", "where"):
            return self.choose(*((operands[1], first, operands[2]) if op == "if" else operands))
        if op in ("and", "or", "&&", "||", "not"):
            return self.apply_logic(op, operands)
        return self.raise_to_power(*operands) if op == "**" else self.compute(op, operands)

    def compute(self, op: str, operands: Sequence[_Operand]) -> _Operand:
        first = operands[0]
        if op in SHIFTS and self.dialect is C:  # The count has no say in the type.
            operands = [first if op == "<<" else self.exact(first), self.exact(operands[1])]
            return self.operate(op, first.type, operands)
        kind, widened = self.unify(operands)
        if op != "&" or not any(self.is_small(operand) for operand in operands):
            operands = widened  # A mask of low bits would drop whatever widening changes.
        if kind is MASK and op == "~":
            op = "not"
        elif kind is MASK and op not in _ON_MASKS:
            self.refuse(
                f"{op.replace('neg', '-')} on masks alone computes in one bit in {self.dialect.title}: "
                f"make `{brief(first.expr)}` an integer first"
            )
        if op not in _MODULAR:
            operands = [self.exact(operand, kind) for operand in operands]
        if not kind.bits and self.dialect is TRITON:
            op = FLOORED.get(op, op)  # Between constexprs it is Python that divides.
        if self.dialect is AFFINE and op in DIVISIONS and self.find_range(operands[1].expr)[0] < 0:
            self.refuse(
                f"MLIR divides only by positive values, and `{brief(operands[1].expr)}` may not be one"
            )
        if op in COMPARISONS:
            kind = self.dialect.flag if kind.bits else BOOL
        elif kind is BOOL and op not in _ON_MASKS:
            kind = PLAIN
        return self.operate(op, kind, operands)

    def operate(self, op: str, kind: IntType, operands: Sequence[_Operand]) -> _Operand:
        result = node(op, *[operand.expr for operand in operands])
        if kind == INT and isinstance(result, Const) and not -(1 << 31) <= result.value < 1 << 31:
            self.refuse(f"{brief(result)} overflows a signed 32-bit integer: give an operand 64 bits")
        return _join(result, kind, operands)

    def is_small(self, operand: _Operand) -> bool:
        low, high = self.find_range(operand.expr)
        return low >= 0 and high < 1 << 31

    def unify(self, operands: Sequence[_Operand]) -> tuple[IntType, list[_Operand]]:
        """The type in which they meet. Widening an unsigned operand reads its value."""
        kinds = [operand.type for operand in operands]
        if all(kind is MASK or kind is BOOL for kind in kinds):
            return MASK if MASK in kinds else BOOL, list(operands)
        kinds = [INT if kind is MASK else kind for kind in kinds if kind.bits]
        if not kinds:
            return PLAIN, list(operands)
        common = max(kinds)._replace(may_be_wider=any(kind.may_be_wider for kind in kinds))
        widest = 64 if common.may_be_wider else common.bits
        return common, [
            self.exact(operand) if operand.type.bits < widest else operand for operand in operands
        ]

    def exact(self, operand: _Operand, kind: IntType | None = None) -> _Operand:
        """The operand, on condition that as one of this type, by default its own, it has not wrapped."""
        kind = kind or operand.type
        if not kind.is_unsigned or kind.bits <= 1:
            return operand
        # A signed operand is no wider than the type that it is converted to.
        return self.confine(
            operand,
            (0, (1 << kind.bits) - 1 if operand.type.is_unsigned else math.inf),
            f"is unsigned, because of {kind.origin}, and may wrap around: "
            "cast that to a signed 64-bit type, or narrow the ranges",
        )

    def as_index(self, operand: _Operand) -> _Operand:
        """The text's own value. Storing a conditional in an `int` gives a signed branch its sign back."""
        if operand.by_branch is None or not _is_built_in(operand.type):
            return self.exact(operand)
        return operand._replace(provisos=operand.by_branch)

    def confine(self, operand: _Operand, limits: Interval, otherwise: str) -> _Operand:
        """The operand, on condition that it lies within these inclusive limits."""
        expr, (low, high) = operand.expr, self.find_range(operand.expr)
        claims = [node(">=", expr, const(int(limits[0])))] if low < limits[0] else []
        claims += [node("<=", expr, const(int(limits[1])))] if high > limits[1] else []
        added = [Proviso(claim, f"`{brief(expr)}` {otherwise}") for claim in claims]
        return operand._replace(provisos=(*operand.provisos, *added))

    def find_range(self, root: Expr) -> Interval:
        """`intervals`, remembered, since each operator of a long sum may ask."""
        ranges = self.ranges
        for expr in postorder([root], lambda expr: () if expr in ranges else expr.args):
            if expr not in ranges and expr.op in OPERATORS:
                ranges[expr] = clamp(*OPERATORS[expr.op].interval(*[ranges[arg] for arg in expr.args]))
            elif expr not in ranges:
                ranges[expr] = ranges[expr.args[0]] if expr.args else intervals([expr])[expr]
                if self.dialect is C and isinstance(expr, Var) and CUDA_UNSIGNED.fullmatch(expr.name):
                    ranges[expr] = ranges[expr][0], min(ranges[expr][1], _LARGEST_GRID)
        return ranges[root]

    def cast(self, operand: _Operand, spelling: str) -> _Operand:
        kind, old = find_type(spelling, self.dialect), operand.type
        if kind is None:
            is_float = re.search("float|double|half", spelling)
            cause = "a float; only integers are allowed" if is_float else "not an integer type that is read"
            self.refuse(f"{brief(spelling)} is {cause}")
        if kind is MASK:
            return self.test(operand)._replace(type=self.dialect.flag)
        if kind.bits > old.bits:
            operand = self.exact(operand)
        keeps_all = kind.bits == 64 and (old.bits < 64 or not old.is_unsigned or _is_open_shift(operand.expr))
        if kind.bits < 32 or not (kind.is_unsigned or keeps_all):
            low = 0 if kind.is_unsigned else -(1 << kind.bits - 1)
            cause = (
                "an unsigned value that may wrap around" if old.is_unsigned else "a value that may not fit"
            )
            operand = self.confine(
                operand,
                (low, low + (1 << kind.bits) - 1),
                f"is {cause} in the narrowing cast to {spelling}: narrow the ranges, or drop the cast",
            )
        return operand._replace(type=kind if kind.bits >= 32 else INT)

    def as_tensor(self, operand: _Operand) -> _Operand:
        """Triton gives a constexpr the first of int32, uint32 and int64 that holds it."""
        if operand.type.bits or operand.table is not None:
            return operand
        low, high = self.find_range(operand.expr)
        if 1 << 31 <= low < 1 << 32:
            return operand._replace(type=IntType(32, True, origin=str(low)))
        kind = INT if low >= -(1 << 31) and high < 1 << 31 else LONG
        return operand._replace(type=MASK if operand.type is BOOL else kind)

    def test(self, operand: _Operand) -> _Operand:
        """1 where the operand is not 0."""
        operand = self.exact(operand)
        return (
            operand if is_condition(operand.expr) else operand._replace(expr=node("!=", operand.expr, _ZERO))
        )

    def apply_logic(self, op: str, operands: Sequence[_Operand]) -> _Operand:
        if self.dialect is TRITON and any(operand.type.bits > 1 for operand in operands):
            self.refuse(f"Triton's `{op}` takes masks, and no integers: compare them with 0")
        first, *rest = map(self.test if op in ("&&", "||") else self.exact, operands)
        if op == "not":
            is_python = self.dialect is NUMPY or not first.type.bits
            return first._replace(expr=node(op, first.expr), type=BOOL if is_python else self.dialect.flag)
        op = {"&&": "and", "||": "or"}.get(op, op)
        second = _guard(rest[0], first.expr if op == "and" else node("not", first.expr))
        kind = INT if self.dialect is C else self.unify(operands)[0]
        return _join(node(op, first.expr, second.expr), kind, [first, second])

    def choose(self, condition: _Operand, *branches: _Operand) -> _Operand:
        if self.dialect is TRITON and condition.type.bits and not any(b.type.bits > 1 for b in branches):
            branches = tuple(map(self.as_tensor, branches))
        condition, (kind, (then, otherwise)) = self.exact(condition), self.unify(branches)

        def select(then: _Operand, otherwise: _Operand) -> _Operand:
            parts = [condition, _guard(then, condition.expr), _guard(otherwise, node("not", condition.expr))]
            return _join(node("where", *[part.expr for part in parts]), kind, parts)

        by_branch = select(*map(self.as_index, branches)).provisos if _is_built_in(kind) else None
        return select(then, otherwise)._replace(by_branch=by_branch)

    def raise_to_power(self, base: _Operand, exponent: _Operand) -> _Operand:
        (least, most), kind = self.find_range(exponent.expr), self.unify([base, exponent])[0]
        if least >= 0 and self.find_range(base.expr) == (2, 2):
            power = node("<<", _ONE, exponent.expr)
        elif 0 <= least == most <= MAX_BITS:
            power = fold("*", [base.expr] * int(least) or [_ONE])
        else:
            self.refuse("** needs an exponent that is never negative, and a literal one unless the base is 2")
        return _join(power, kind if kind.bits > 1 else PLAIN, [base, exponent])

    def call(self, name: str, operands: list[_Operand]) -> _Operand:
        op, first = self.dialect.operators.get(name, name), operands[0]
        if op == "hint":
            return first
        if op == "tl.load":
            return self.load(*operands)
        self.check_numbers(operands[: 1 if op == "tl.cast" else None])
        if op == "tl.cast":
            return self.cast(first, operands[1].keyword or str(operands[1].expr))
        if op == "int":
            return first._replace(type=PLAIN)
        if op == "bool":
            return self.test(first)._replace(type=BOOL) if name not in self.notes else self.apply(name, first)
        if op == "abs":
            return self.compute("max", [first, self.compute("neg", [first])])
        if op == "ceil_div":  # (a + (b - 1)) / b, which rounds up only if that sum is not negative.
            step = self.compute("-", [operands[1], self.constant(1, self.dialect.literal)])
            return self.compute("tdiv", [self.compute("+", [first, step]), operands[1]])
        if op == "tl.where":
            return self.choose(first._replace(type=first.type if first.type.bits else MASK), *operands[1:])
        if op in ("tl.minimum", "tl.maximum"):
            return self.compute(op[3:6], list(map(self.as_tensor, operands)))
        if op in ("min", "max"):
            return functools.reduce(lambda a, b: self.apply(op, a, b), operands)
        return self.apply(name, *operands)

    # Tables and tensors

    def bare_table(self, at: int) -> _Operand:
        if self.dialect is not TRITON:
            super().bare_table(at)
        return _Operand(_ZERO, LONG, table=self.leaves[self.tokens[at]])

    def move_pointer(self, op: str, a: _Operand, b: _Operand) -> _Operand | None:
        a, b = (b, a) if op == "+" and a.table is None else (a, b)
        if a.table is None or b.table is not None:
            return None
        offset = b.expr if a.expr is _ZERO and op == "+" else node(op, a.expr, b.expr)
        return _join(offset, LONG, [a, self.exact(b)])._replace(table=a.table)

    def check_numbers(self, operands: Iterable[_Operand]) -> None:
        for operand in operands:
            if operand.table is not None:
                name = operand.table.name
                self.refuse(f"{name} is a table, not a number: read it, as in tl.load({name} + i)")
            if operand.keyword:
                self.refuse(f"{operand.keyword} is not expected here")

    def look_up(self, token: str, index: _Operand) -> _Operand:
        self.check_numbers([index])
        table, index = self.leaves[token], self.exact(index)
        entry = node(LOOKUP, table, index.expr)
        if token.startswith("np.append"):
            entry = node("where", node("==", index.expr, table.length), _ZERO, entry)
        return _join(entry, self.dialect.variable, [index])

    def load(self, pointer: _Operand, *options: _Operand) -> _Operand:
        if pointer.table is None:
            self.refuse("tl.load reads a table: make one with rs.table, and give it in vars")
        entry = _join(node(LOOKUP, pointer.table, pointer.expr), self.dialect.variable, [pointer])
        if not options:
            return entry
        places = itertools.chain(["mask", "other"], itertools.repeat(""))
        named = {
            o.keyword or place: o._replace(keyword="") for o, place in zip(options, places, strict=False)
        }
        if len(options) != 2 or named.keys() != {"mask", "other"}:
            self.refuse("tl.load takes mask= and other= together: without other=, what it skips has no value")
        self.check_numbers(named.values())
        return self.choose(named["mask"], entry, named["other"])

    def place_on_axes(self, operand: _Operand, subscript: str) -> _Operand:
        kept = [axis for axis, part in enumerate(reversed(subscript.split(","))) if ":" in part]
        if len(read := {var for var, _ in operand.axes}) == 1:
            self.tensors |= read
        axes = {(var, kept[axis or 0]) for var, axis in operand.axes if (axis or 0) < len(kept)}
        return operand._replace(axes=frozenset(axes))

    def check_axes(self, result: _Operand) -> None:
        """A variable has one value at a time, so it cannot lie along two axes."""
        seen: dict[Var, int] = {}
        for var, axis in sorted(result.axes, key=lambda pair: pair[0].name):
            is_scalar = re.fullmatch(r"(program_id|num_programs)_\d", var.name)
            if is_scalar or (axis is None and var not in self.tensors):
                continue
            if seen.setdefault(var, axis or 0) != (axis or 0):
                self.refuse(
                    f"{var.name} is broadcast along two axes: give each axis a variable of its own, "
                    "or if it is a scalar, leave the subscripts out"
                )


def _read_decimal(digits: str) -> int:
    if len(digits) > MAX_BITS:  # Python's int() would refuse it too.
        raise LimitError(f"an integer of {len(digits):,} digits is past the limit of {MAX_BITS:,} bits")
    return int(digits)


def _is_built_in(kind: IntType) -> bool:
    return bool(CUDA_UNSIGNED.fullmatch(kind.origin))


def _is_open_shift(expr: Expr) -> bool:
    """Emitted C shifts a negative value as an unsigned one. Without bounds, its fit is the caller's duty."""
    is_scaling = expr.op == "<<" and isinstance(expr.args[1], Const) and expr.args[1].value < 63
    ends = [end for part, limits in intervals([expr]).items() if not part.args for end in limits]
    return expr.op == "<<" and not is_scaling and any(map(math.isinf, ends))


def _join(expr: Expr, kind: IntType, operands: Sequence[_Operand]) -> _Operand:
    provisos = tuple(dict.fromkeys(proviso for operand in operands for proviso in operand.provisos))
    return _Operand(expr, kind, provisos, operands[0].axes.union(*[operand.axes for operand in operands[1:]]))


def _guard(operand: _Operand, condition: Expr) -> _Operand:
    """An operand that is read only under the condition."""
    guarded = [p._replace(claim=node("where", condition, p.claim, _ONE)) for p in operand.provisos]
    return operand._replace(provisos=tuple(guarded))
