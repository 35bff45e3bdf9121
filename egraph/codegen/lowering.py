"""Expressions to the target's own operators: rounding, shifts, conditions as numbers, and widths.

Nothing that is added here can overflow where the input's own values fit.
"""

from collections.abc import Mapping, Sequence

from ..expr.intervals import EVERYTHING, Interval, fits_width, may_be_undefined
from ..expr.nodes import Const, Expr, Table, Var
from ..expr.operators import (
    COMPARISONS,
    DIVISIONS,
    FLOORED,
    LAZY,
    LOOKUP,
    MAX_BITS,
    MEANING,
    QUOTIENT_OF,
    SHIFTS,
)
from ..expr.walk import always_read, postorder
from .ranges import outgrows
from .targets import C32, PYTHON, TRITON, C, Target
from .terms import CodeNode, negate

_TYPED_BY_FIRST = SHIFTS | {LOOKUP}
_GROWING = frozenset({"+", "-", "*", "neg", "<<"})


class TargetLowering:
    """Lowers the `whole` expressions, or parts of them, given the range of each subexpression.

    Lowerings that have one `made` give equal code the same node, and so share work.
    """

    def __init__(
        self,
        whole: Sequence[Expr],
        ranges: Mapping[Expr, Interval],
        renamed: Mapping[str, str],
        target: Target,
        made: dict[tuple[object, ...], CodeNode],
        narrows: bool = False,
    ) -> None:
        self.narrows = narrows and target is C
        """Whether to divide in 32 bits where it can. That is quicker, and by a constant it vectorises."""
        self.ranges, self.renamed, self.target, self._made = ranges, renamed, target, made
        self.read = set(always_read(whole))
        self.terms: dict[Expr, CodeNode] = {}
        self.truths: dict[Expr, CodeNode] = {}
        """Whether an `and` or `or` holds, which is simpler than the operand that it gives."""
        self.wild: set[Expr] = set()
        """What may be outside its range, when a target evaluates a branch that is not taken."""

    def lower_number(self, root: Expr) -> CodeNode:
        term = self.number(self._lower(root))
        return self.widen(term) if self.target.is_c and term.args else term

    def lower_condition(self, root: Expr) -> CodeNode:
        self._lower(root)
        return self._truth(root)

    def _lower(self, root: Expr) -> CodeNode:
        for expr in postorder([root], lambda expr: () if expr in self.terms else expr.args):
            if expr not in self.terms:
                self._add(expr)
        return self.terms[root]

    def _add(self, expr: Expr) -> None:
        if expr not in self.read and (self._may_fail(expr) or not self.wild.isdisjoint(expr.args)):
            self.wild.add(expr)
        self.terms[expr] = term = self._term(expr)
        if self.target.is_lazy and term.args and self._may_fail(expr):
            term.is_risky = True
        term.is_large = not (term.is_flag or isinstance(expr, Table) or fits_width(self.ranges[expr], 32))

    def _may_fail(self, expr: Expr) -> bool:
        if expr.op == LOOKUP or may_be_undefined(expr, self.ranges):  # A lookup never leaves its branch.
            return True
        if not self.target.bits:
            return expr.op == "<<" and self.ranges[expr.args[1]][1] > MAX_BITS
        grows = expr.op in _GROWING or (expr.op in DIVISIONS and self.ranges[expr.args[1]][0] < 0)
        return grows and not fits_width(self.ranges[expr], self.target.bits)

    def make(self, op: str, *args: CodeNode | int, is_wide: bool = False, is_risky: bool = False) -> CodeNode:
        operands = [self.literal(arg) if isinstance(arg, int) else arg for arg in args]
        key = (op, *operands)
        if key not in self._made:
            typed = operands[:1] if op in _TYPED_BY_FIRST else operands[1:] if op == "where" else operands
            is_wide = is_wide or (op not in COMPARISONS and any([term.is_wide for term in typed]))
            self._made[key] = CodeNode(op, *operands, is_wide=is_wide)
        term = self._made[key]
        # Where both branches are evaluated, any other operator is made safe instead of being guarded.
        term.is_risky = term.is_risky or (is_risky and (self.target.is_lazy or op == LOOKUP))
        return term

    def literal(self, value: int) -> CodeNode:
        if abs(value) < 1 << 31 or not (self.target.is_c or self.target is TRITON):
            return self.make(str(value), is_wide=self.target is C32)
        if self.target is TRITON:  # It would refuse this beside an int32, or take it for unsigned.
            return self.widen(self.make(str(value)))
        is_least = value == -(1 << self.target.bits - 1)
        return self.make("-", value + 1, 1) if is_least else self.make(str(value), is_wide=True)

    def widen(self, term: CodeNode) -> CodeNode:
        is_needless = term.is_wide or "widen" not in self.target.forms
        return term if is_needless else self.make("widen", term, is_wide=True)

    def number(self, term: CodeNode) -> CodeNode:
        if not term.is_flag:
            return term
        if self.target is PYTHON:  # Unlike `1 if term else 0`, this is right for NumPy's arrays too.
            return self.make("*", term, 1)
        return self.widen(term) if self.target.is_c else self.make("where", term, 1, 0)

    def _bitwise_logic(self, op: str, a: CodeNode, b: CodeNode) -> CodeNode:
        term = self.make(op, a, b)
        term.is_flag = True
        return term

    def _both(self, op: str, a: CodeNode, b: CodeNode) -> CodeNode:
        """`and` or `or`, where `b` is safe to evaluate in any case. Python's words would refuse arrays."""
        if self.target is PYTHON:
            return self._bitwise_logic("&" if op == "and" else "|", a, b)
        return self.make(op, a, b)

    def _summand(self, term: CodeNode) -> CodeNode:
        """In Python a condition is fit for arithmetic beside an integer."""
        return term if self.target is PYTHON else self.number(term)

    def _truth(self, expr: Expr) -> CodeNode:
        term = self.truths.get(expr) or self.terms[expr]
        return term if term.is_flag else self.make("!=", term, 0)

    def _needs_64_bits(self, expr: Expr) -> bool:
        return not fits_width(self.ranges[expr], 32) if self.target.is_c else outgrows(self.ranges[expr], 32)

    def _term(self, expr: Expr) -> CodeNode:
        if isinstance(expr, Const):
            return self.literal(expr.value)
        if isinstance(expr, Var | Table):
            is_number = isinstance(expr, Var)
            text = self.renamed.get(expr.name, expr.name)
            # The caller cannot choose a member's type, and threadIdx.x is unsigned.
            is_member = self.target.is_c and is_number and "." in text
            name = CodeNode(text, is_wide=self.target.is_c and is_number and not is_member)
            name = self._made.setdefault((expr,), name)  # Copies of a loop have one name, but not one range.
            name.source = expr
            return self.widen(name) if is_member or (is_number and self._needs_64_bits(expr)) else name
        op, last = expr.op, expr.args[-1]
        if op == LOOKUP:
            table, index = self.terms[expr.args[0]], self.number(self.terms[last])
            entry = self.make(op, table, index, is_risky=self.target.is_lazy or expr not in self.read)
            # In C the array may be of any integer type, which would decide how the entry is promoted.
            return self.widen(entry) if self.target.is_c or self._needs_64_bits(expr) else entry
        if (op in DIVISIONS and self.ranges[last] == (0, 0)) or (op in SHIFTS and self.ranges[last][1] < 0):
            return self.literal(0)  # It has no value, so it is in a branch that is never taken.
        if op in LAZY or op == "not":
            return self._logic(expr)
        if op in COMPARISONS and expr.args[0] is last:  # Compilers warn about these.
            return self.literal(int(MEANING[op](0, 0)))
        args = [self.terms[arg] for arg in expr.args]
        if op in ("&", "|", "^") and args[0].is_flag and args[1].is_flag:
            return self._bitwise_logic(op, *args)
        if op == "~" and args[0].is_flag:  # Compilers warn about ~ on a condition, even after a cast.
            return self.make("-", -1, self._summand(args[0]))
        gives_an_int = op in _GROWING or op in DIVISIONS
        args = [self._summand(arg) if gives_an_int else self.number(arg) for arg in args]
        if op == "cdiv" or all(arg.is_flag for arg in args):  # NumPy adds two conditions as `or`.
            args[0] = self.number(args[0])
        if op in SHIFTS:
            return self._shift(expr, *args)
        if gives_an_int and self._needs_64_bits(expr) and not any([arg.is_wide for arg in args]):
            args[0] = self.widen(args[0])
        if op in DIVISIONS:
            return self._guard_division(expr, *args)
        return self._extreme(op, *args) if op in ("min", "max") else self.make(op, *args)

    def _logic(self, expr: Expr) -> CodeNode:
        op, holds = expr.op, self._truth(expr.args[0])
        if op == "not":
            return negate(holds, self.make)
        first, last = self.terms[expr.args[0]], self.terms[expr.args[-1]]
        if op == "where":
            return self.make(op, holds, self.number(self.terms[expr.args[1]]), self.number(last))
        join = self.make if expr.args[1] in self.wild else self._both
        self.truths[expr] = join(op, holds, self._truth(expr.args[1]))
        if last.is_flag and (op == "and" or first.is_flag):
            return self.truths[expr]
        if op == "and":
            return self.make("where", holds, self.number(last), 0)
        return self.make("where", holds, 1 if first.is_flag else first, self.number(last))

    def _extreme(self, op: str, a: CodeNode, b: CodeNode | int) -> CodeNode:
        if op in self.target.forms:
            return self.make(op, a, b)
        return a if a is b else self.make("where", self.make("<" if op == "min" else ">", a, b), a, b)

    def _is_speculated(self, expr: Expr) -> bool:
        return not self.target.is_lazy and expr not in self.read

    def _shift(self, expr: Expr, a: CodeNode, count: CodeNode) -> CodeNode:
        op, (shifted, by) = expr.op, expr.args
        (low, high), (least, most) = self.ranges[shifted], self.ranges[by]
        is_wild = self._is_speculated(expr) and by in self.wild
        if is_wild or (least < 0 and self._is_speculated(expr)):
            count = self._extreme("max", count, 0)
        if not self.target.bits:
            return self.make(op, a, count)
        # Where the result fits, only 0 is shifted left past the last bit.
        last = self.target.bits - 1
        if is_wild or (most > last and (op == ">>" or low <= 0 <= high or self._is_speculated(expr))):
            count = self.literal(last) if least >= last else self._extreme("min", count, last)
        if is_wild or most > 31 or self._needs_64_bits(expr):
            a = self.widen(a)
        if op == "<<" and low < 0 and self.target.is_c:
            if isinstance(by, Const) and by.value < last:
                return self.make("*", a, 1 << by.value)
            bits = self.make(op, self.make("unsigned", a), count, is_risky=self._may_fail(expr))
            return self.make("widen", bits, is_wide=True)
        return self.make(op, a, count)

    def _guard_division(self, expr: Expr, a: CodeNode, d: CodeNode) -> CodeNode:
        """A division whose divisor is replaced wherever the target would fail and the input does not."""
        dividend, divisor = expr.args
        low, high = self.ranges[divisor]
        is_speculated = self._is_speculated(expr)
        is_wild = is_speculated and divisor in self.wild
        if is_wild or (is_speculated and low <= 0 <= high):
            if low >= 0 or high <= 0:
                d = self.make("max", d, 1) if low >= 0 else self.make("min", d, -1)
            else:
                d = self.make("where", self.make("==", d, 0), 1, d)
        if self.target is TRITON:
            return self._triton_division(expr, a, d)
        # The least integer over -1 overflows, and traps even where just the remainder is wanted.
        bits = 32 if self.target.is_c and not a.is_wide else self.target.bits or 64
        may_be_least = self.ranges[dividend][0] <= -(1 << bits - 1) or (
            is_speculated and dividend in self.wild
        )
        if not (self.target.bits and may_be_least and low < 0 and (high >= -1 or is_wild)):
            return self._division(expr, a, d)
        if low == high == -1:
            return self.literal(0) if expr.op in QUOTIENT_OF else self.make("neg", a)
        if expr.op not in QUOTIENT_OF and not is_speculated:
            return self._division(expr, a, d)
        is_minus_one = self.make("==", d, -1)
        result = self._division(expr, a, self.make("where", is_minus_one, 1, d))
        return (
            result
            if expr.op in QUOTIENT_OF
            else self.make("where", is_minus_one, self.make("neg", a), result)
        )

    def _triton_division(self, expr: Expr, a: CodeNode, d: CodeNode) -> CodeNode:
        """A division in which `//` and `%` get no negative dividend, even in a branch that is not taken.

        Triton's compiler takes a run of consecutive dividends to be non-negative, and gives one lane's
        quotient to its neighbours.
        """
        op, (dividend, divisor) = expr.op, expr.args
        top, bottom = EVERYTHING if dividend in self.wild else self.ranges[dividend], self.ranges[divisor]
        if top[0] >= 0:
            return self._division(expr, a, d)
        if (special := self._by_positive(op, a, d, top, bottom)) is not None:
            return special
        make, is_negative = self.make, self.make("<", a, 0)

        def by_divisor(positive: CodeNode, negative: CodeNode) -> CodeNode:
            if bottom[0] >= 0 or bottom[1] <= 0:
                return positive if bottom[0] >= 0 else negative
            return make("where", make(">", d, 0), positive, negative)

        # Unlike -a, ~a cannot overflow. The call makes a tensor even of a constexpr, so these truncate.
        q, r = (make(symbol, make("max", a, make("~", a)), d) for symbol in ("//", "%"))
        # If ~a = q*d + r, then a = -q*d + ~r. Adding |d| to ~r gives Euclid's remainder, in [0, |d|).
        below = make("~", r)
        quotient = make("where", is_negative, by_divisor(make("~", q), make("-", 1, q)), q)
        rest = make("where", is_negative, by_divisor(make("+", below, d), make("-", below, d)), r)
        is_inexact = make("!=", rest, 0)
        if op in FLOORED:
            is_off = make("and", is_negative, is_inexact)
            return make(
                "where", is_off, *((below, rest) if op in QUOTIENT_OF else (make("neg", q), quotient))
            )
        # Euclid's quotient is the floor for a positive divisor, and the ceiling for a negative one.
        if op == "%":
            return by_divisor(rest, make("+", rest, make("where", is_inexact, d, 0)))
        if op == "//":
            return by_divisor(quotient, make("-", quotient, self.number(is_inexact)))
        return by_divisor(make("+", quotient, self.number(is_inexact)), quotient)

    def _division(self, expr: Expr, a: CodeNode, d: CodeNode) -> CodeNode:
        op, (top, bottom) = expr.op, [self.ranges[arg] for arg in expr.args]
        # The two roundings differ only where the quotient is negative.
        signs_agree = min(top[0], bottom[0]) >= 0 or max(top[1], bottom[1]) <= 0
        if signs_agree:
            op = FLOORED.get(op, op)
        is_narrow = self.narrows and bottom[0] >= 0 and fits_width(bottom, 32) and fits_width(top, 32)
        has_shortcuts = not is_narrow or bottom[0] == bottom[1]
        if has_shortcuts and (special := self._by_positive(op, a, d, top, bottom)) is not None:
            return special
        is_risky = self._may_fail(expr)
        operands = [self.make("narrow", term) if is_narrow and term.is_wide else term for term in (a, d)]
        quotient, rest = (self.make(symbol, *operands, is_risky=is_risky) for symbol in ("//", "%"))
        if is_narrow:
            quotient, rest = (self.make("widen", term, is_wide=True) for term in (quotient, rest))
        truncates = op in FLOORED
        if op == "cdiv" and not self.target.bits:
            return self.make("neg", self.make("//", self.make("neg", a), d, is_risky=is_risky))
        if op == "cdiv":
            return self.make("+", quotient, self._summand(self._has_sign(rest, d, bottom, same=True)))
        if signs_agree or self.target.rounding == ("truncate" if truncates else "floor"):
            return rest if op in QUOTIENT_OF else quotient
        # A floor's remainder has the divisor's sign, and a truncation's has the dividend's. Correcting just
        # where it has the other sign is right however the target rounds.
        is_off = self._has_sign(rest, *((a, top) if truncates else (d, bottom)), same=False)
        if op in QUOTIENT_OF:
            step = self.make("*", is_off, d) if self.target is PYTHON else self.make("where", is_off, d, 0)
            return self.make("-" if truncates else "+", rest, step)
        return self.make("+" if truncates else "-", quotient, self._summand(is_off))

    def _by_positive(
        self, op: str, a: CodeNode, d: CodeNode, top: Interval, bottom: Interval
    ) -> CodeNode | None:
        """The shorter forms that a positive divisor allows, if there is one."""
        (low, high), (least, most) = top, bottom
        if op in FLOORED or least < 1 or not fits_width((least, most), 64):
            return None
        step = int(least) if least == most else None
        if op == "cdiv":
            if step is None or low < 0 or not fits_width((0, high + step), 32):
                return None
            return self.make("//", self.make("+", a, step - 1), step)
        # Triton finds contiguous loads through // and %, which it does not through shifts and masks.
        if self.target.rounding == "floor" or (low >= 0 and self.target is TRITON):
            return None
        if step is not None and step.bit_count() == 1:
            if op == "%":
                return self.make("&", a, step - 1)
            count = min(step.bit_length(), self.target.bits) - 1
            return self.make(">>", a if step < 1 << 31 else self.widen(a), count)
        if low >= 0:
            return None
        if step is not None and fits_width((low - step, max(high, 0) - low + step), 31):
            turns = -(int(low) // step)  # Adding this many divisors leaves no negative dividend.
            result = self.make(op, self.make("+", a, turns * step), step)
            return result if op == "%" else self.make("-", result, turns)
        if op == "%" and fits_width((0, most), 31) and self.target is not TRITON:
            return self.make("%", self.make("+", self.make("%", a, d), d), d)
        return None

    def _has_sign(self, rest: CodeNode, other: CodeNode, interval: Interval, *, same: bool) -> CodeNode:
        """Whether the remainder is not 0 and has the other's sign, or else the opposite one."""
        if interval[0] >= 0 or interval[1] <= 0:
            return self.make(">" if same == (interval[0] >= 0) else "<", rest, 0)
        signs = self.make(">=" if same else "<", self.make("^", rest, other), 0)
        return self._both("and", self.make("!=", rest, 0), signs)
