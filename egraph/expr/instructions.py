"""An estimate of the instructions that an optimising compiler makes of finished expressions, for a GPU.

A `CostModel` prices each operator alone. A compiler does better and worse than that: it fuses operators, and
what a division takes depends on the range and the signs of its operands. docs/reference/expressions.md lists
the facts used here, and docs/benchmarks.md has the estimate's error.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from .cost import is_shift
from .interval_rules import INF, Interval, clamp
from .nodes import Const, Expr, Table, Var, const
from .operators import COMPARISONS, DIVISIONS, LOOKUP, OPERATORS, QUOTIENT_OF
from .signs import is_ever_negative
from .walk import postorder

INSTRUCTIONS = {
    "add": 1,
    "multiply": 1,
    "shift": 1,
    "logic": 1,
    "compare": 1,
    "select": 1,
    "min": 1,
    "constant": 1,
    "load": 2,  # The entry's address, and the read.
    # By a constant: a multiplication by its reciprocal and a shift. Operands that fit 16 bits are narrowed
    # to them, and a machine with only wide registers pays for cutting each step back.
    "quotient": 2,
    "narrow quotient": 3,
    "long reciprocal": 2,
    "narrow long reciprocal": 7,
    "remainder": 1,
    "narrow remainder": 6,
    "narrow signed quotient": 2,
    "floor quotient": 1,
    "narrow floor quotient": 4,
    "floor remainder": 5,
    "narrow floor remainder": 5,
    "negative divisor": 3,
    "signed shift": 2,
    # By a variable: a reciprocal in floating point, which divisions by one divisor share, and two repairs.
    "reciprocal": 9,
    "variable quotient": 9,
    "narrow division": 12,
    "signed division": 6,
    "floor division": 4,
}
"""The instructions in each kind of step."""

_ERROR = 0.2
"""A difference of two instructions and this share of the rest is within the estimate's error."""
_WORD = 32
_SUMS = ("+", "-", "neg")
_LOGIC = ("&", "|", "^", "~")
_TESTS = COMPARISONS | {"not"}


class _Field(NamedTuple):
    """`(source << shift) & mask`. Any chain of shifts and masks comes down to one of each."""

    source: Expr
    shift: int
    mask: int

    def shifted(self, count: int) -> "_Field":
        return _Field(self.source, self.shift + count, _shift(self.mask, count))


def estimate_instructions(
    exprs: Sequence[Expr], facts: Sequence[Expr] = (), *, narrows: bool = True
) -> float:
    """About how many instructions compute all of these. The facts only tell which operands are negative.

    Not every compiler `narrows` a division to 16 bits, so a choice should not rest on that alone.
    """
    steps = _Compiler(exprs, facts, narrows).steps
    return sum([INSTRUCTIONS[kind] * count for kind, count in steps.items()])


def is_clearly_longer(estimate: float, other: float) -> bool:
    return estimate > other * (1 + _ERROR) + 2


def _shift(value: int, count: int) -> int:
    return value << count if count >= 0 else value >> -count


def _needs_long_reciprocal(divisor: int, bits: int) -> bool:
    """Whether the multiplier takes one bit more than the word. An even divisor is halved first instead."""
    spare = divisor.bit_length() - 1
    return divisor % 2 == 1 and -(1 << bits + spare) % divisor > 1 << spare


class _Compiler:
    """One pass up finds ranges and bit fields, and one pass down pays for what is still needed."""

    def __init__(self, roots: Sequence[Expr], facts: Sequence[Expr], narrows: bool) -> None:
        self.facts, self.narrows = facts, narrows
        self.steps: Counter[str] = Counter()
        self.ranges: dict[Expr, Interval] = {}
        self.fields: dict[Expr, _Field] = {}
        self.uses: dict[Expr, int] = dict.fromkeys(roots, 1)
        self.paid: set[Hashable] = set()
        for expr in postorder(roots):
            self._read(expr)
        self.needed = list(roots)
        while self.needed:
            expr = self.needed.pop()
            if expr.args and expr.fingerprint not in self.paid:
                self.paid.add(expr.fingerprint)
                self._compute(expr)
        self.steps["constant"] += sum([not root.args and type(root) is Const for root in roots])

    def _read(self, expr: Expr) -> None:
        ranges, uses = self.ranges, self.uses
        if type(expr) is Const:
            ranges[expr] = clamp(expr.value, expr.value)
        elif isinstance(expr, (Var, Table)):  # A compiler is told constant bounds alone.
            low, high = expr.low, expr.high
            ranges[expr] = clamp(
                low.value if type(low) is Const else -INF, high.value - 1 if type(high) is Const else INF
            )
        elif expr.op == LOOKUP:
            ranges[expr] = ranges[expr.args[0]]
            uses[expr.args[1]] = uses.get(expr.args[1], 0) + 1
        else:
            ranges[expr] = clamp(*OPERATORS[expr.op].interval(*[ranges[arg] for arg in expr.args]))
            for arg in expr.args:
                uses[arg] = uses.get(arg, 0) + 1
            if (field := self._find_field(expr)) is not None:
                self.fields[expr] = field

    def _field_of(self, expr: Expr) -> _Field:
        return self.fields.get(expr) or _Field(expr, 0, self._bits(expr))

    def _bits(self, expr: Expr) -> int:
        """The bits that may be set."""
        low, high = self.ranges[expr]
        return (1 << int(high).bit_length()) - 1 if 0 <= low <= high < INF else -1

    def _find_field(self, expr: Expr) -> _Field | None:
        op, a, b = expr.op, expr.args[0], expr.args[-1]
        if op == "where":
            return self._find_selected_bit(*expr.args)
        if type(a) is Const and op in ("*", "&"):
            a, b = b, a
        if type(b) is not Const or type(a) is Const:
            return None
        if op == "&":
            source, shift, mask = self._field_of(a)
            return _Field(source, shift, mask & b.value)
        if op in ("<<", ">>") and 0 <= b.value < _WORD:
            return self._field_of(a).shifted(b.value if op == "<<" else -b.value)
        if is_shift(b.value):
            if op == "*":
                return self._field_of(a).shifted(b.value.bit_length() - 1)
            if op in ("//", "%") or (op in ("tdiv", "trem") and not is_ever_negative(a, self.facts)):
                source, shift, mask = field = self._field_of(a)
                if op in QUOTIENT_OF:
                    return _Field(source, shift, mask & b.value - 1)
                return field.shifted(1 - b.value.bit_length())
        return None

    def _find_selected_bit(self, test: Expr, yes: Expr, no: Expr) -> _Field | None:
        """A choice between 0 and one bit, by one bit, moves that bit."""
        if test.op in ("==", "!=") and test.args[1] is const(0):
            test, yes, no = (test.args[0], no, yes) if test.op == "==" else (test.args[0], yes, no)
        field = self._field_of(test)
        if no is const(0) and type(yes) is Const and is_shift(yes.value) and is_shift(field.mask):
            return field.shifted(yes.value.bit_length() - field.mask.bit_length())
        return None

    def _is_masked(self, field: _Field) -> bool:
        return field.mask != _shift(self._bits(field.source), field.shift)

    def _pay_once(self, kind: str, *key: Hashable) -> None:
        if (kind, key) not in self.paid:
            self.paid.add((kind, key))
            self.steps[kind] += 1

    def _pay_field(self, field: _Field, *, with_mask: bool = True) -> None:
        self.needed.append(field.source)
        if field.shift:
            self._pay_once("shift", field.source.fingerprint, field.shift)
        if with_mask and self._is_masked(field):
            self._pay_once("logic", field.source.fingerprint, field.shift, field.mask)

    def _compute(self, expr: Expr) -> None:
        op = expr.op
        if expr in self.fields:
            self._pay_field(self.fields[expr])
        elif op in _SUMS:
            self._add(expr)
        elif op in _LOGIC:
            self._combine_bits(expr)
        elif op in DIVISIONS:
            self._divide(expr)
        elif op in _TESTS or op in ("and", "or"):
            self._test(expr)
            self.steps["select"] += 1
        elif op == "where":
            self._test(expr.args[0])
            self.steps["select"] += 1
            self.steps["constant"] += all([type(arg) is Const and arg != 0 for arg in expr.args[1:]])
            self.needed += expr.args[1:]
        elif op in ("min", "max"):  # It takes three operands, or adds two of them first.
            operands = [leaf for leaf, _ in self._flatten(expr, (op,))]
            self.steps["min"] += len(operands) // 2
            for operand in operands:
                if len(operands) == 2 and operand.op == "+" and self.uses[operand] == 1:
                    operands = [*operand.args, *[other for other in operands if other is not operand]]
            self.needed += operands
        else:
            self.steps["multiply" if op == "*" else "load" if op == LOOKUP else "shift"] += 1
            self.needed += expr.args

    def _flatten(self, root: Expr, ops: Sequence[str]) -> list[tuple[Expr, int]]:
        """The operands, with their signs, of a tree of these operators whose parts nothing else reads."""
        leaves, stack = [], [(root, 1)]
        while stack:
            expr, sign = stack.pop()
            if expr is root or (expr.op in ops and self.uses[expr] == 1 and expr not in self.fields):
                stack += [(arg, sign) for arg in expr.args[:-1]]
                stack.append((expr.args[-1], -sign if expr.op in ("-", "neg") else sign))
            else:
                leaves.append((expr, sign))
        return leaves

    def _add(self, expr: Expr) -> None:
        """An addition takes three operands, or two of which one is a product or is shifted."""
        plain = fused = constant = 0
        for leaf, sign in self._flatten(expr, _SUMS):
            field = self.fields.get(leaf)
            if type(leaf) is Const:
                constant += sign * leaf.value
            elif field and (field.shift > 0 or field.shift < 0 < sign) and not self._is_masked(field):
                fused += 1
                self.needed.append(field.source)
            elif leaf.op == "*" and self.uses[leaf] == 1:
                fused += 1
                self.needed += leaf.args
            else:
                plain += 1
                self.needed.append(leaf)
        self.steps["multiply"] += fused
        self.steps["add"] += max((plain + (constant != 0)) // 2, expr.op == "neg" and not fused)
        self.steps["constant"] += constant != 0 and not plain  # An instruction holds one literal.

    def _combine_bits(self, expr: Expr) -> None:
        """One instruction computes any function of three operands' bits, and a mask is an operand."""
        operands = 0
        masks: dict[tuple[Expr, int], int] = {}  # Bits of one source that move alike are one field.
        for leaf, _ in self._flatten(expr, _LOGIC):
            if field := self.fields.get(leaf):
                masks[field[:2]] = masks.get(field[:2], 0) | field.mask
            else:
                self.needed.append(leaf)
                operands += 1
        for (source, shift), mask in masks.items():
            self._pay_field(field := _Field(source, shift, mask), with_mask=False)
            operands += 1 + self._is_masked(field)
        self.steps["logic"] += max(operands // 2, 1)

    def _test(self, root: Expr) -> None:
        """A comparison also combines its result with an earlier one."""
        for expr in postorder([root], lambda expr: expr.args if expr.op in ("and", "or", "not") else ()):
            if expr.op not in ("and", "or", "not"):
                self._pay_once("compare", expr.fingerprint)
                self.needed += expr.args if expr.op in COMPARISONS else [expr]

    def _divide(self, expr: Expr) -> None:
        op, (a, b) = expr.op, expr.args
        is_remainder, is_floor = op in QUOTIENT_OF, op not in ("tdiv", "trem")
        is_signed = is_ever_negative(a, self.facts) or is_ever_negative(b, self.facts)
        self.steps["add"] += op == "cdiv"
        if type(b) is not Const:
            self.needed += expr.args
            key = a.fingerprint, b.fingerprint
            if self.narrows and not is_signed and 0 <= self._bits(a) | self._bits(b) < 1 << 16:
                self._pay_once("narrow division", *key)
            else:
                self._pay_once("reciprocal", b.fingerprint, is_signed)
                self._pay_once("variable quotient", *key)
            if is_signed:
                self._pay_once("signed division", *key)
                self.steps["floor division"] += is_floor
            return
        divisor = abs(b.value)
        while op == a.op == "//" and not is_signed and type(inner := a.args[1]) is Const and inner.value > 0:
            if is_ever_negative(a.args[0], self.facts) or divisor >> _WORD:
                break
            a, divisor = a.args[0], divisor * inner.value  # A compiler divides once.
        self.needed.append(a)
        key = a.fingerprint, divisor
        low, high = self.ranges[a]
        if is_floor and b.value < 0:
            self.steps["negative divisor"] += 1
        if is_shift(divisor) or not divisor:
            self.steps["shift"] += 1
            self.steps["signed shift"] += low < 0 and is_signed
            self.steps["floor quotient"] += low < 0 and is_signed and is_floor
            return
        if not is_remainder and low >= 0 and high < 2 * divisor:
            self.steps.update(("compare", "select"))
            return
        is_narrow = self.narrows and (
            low >= -(1 << 15) and high < 1 << 15 if is_signed else low >= 0 and high < 1 << 16
        )
        width = "narrow " if is_narrow else ""
        self._pay_once(f"{width}quotient", *key)
        if is_remainder or (is_signed and is_floor):
            self._pay_once(f"{width}remainder", *key)
        if is_signed and low < 0:
            if is_narrow:
                self._pay_once("narrow signed quotient", *key)
            if is_floor:
                self.steps[f"{width}floor {'remainder' if is_remainder else 'quotient'}"] += 1
        elif _needs_long_reciprocal(divisor, _WORD if not is_narrow else 8 if high < 1 << 8 else 16):
            self._pay_once(f"{width}long reciprocal", *key)
