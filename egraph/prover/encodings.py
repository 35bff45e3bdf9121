"""The notation as Z3 terms, over integers or over bit-vectors.

A term is a Z3 Boolean where the expression is known to be 0 or 1. Undefined operations take any value.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import z3

from ..expr.nodes import Const, Expr, Var
from ..expr.operators import COMPARISONS, LAZY, MEANING, branches

MAX_WIDTH = 256
"""The most bits that are spelled out one by one."""


class Encoding(ABC):
    """A term for each expression in `known`, which gives their magnitudes, by default in a new context."""

    def __init__(self, known: Mapping[Expr, int], context: Any = None) -> None:
        self.context = context or z3.Context()
        self.known = known
        self.lemmas: list[Any] = []
        self.terms: dict[Expr, Any] = {}
        for expr in known:
            self.terms[expr] = self._term(expr)

    @abstractmethod
    def solver(self) -> Any: ...

    @abstractmethod
    def value(self, model: Any, var: Var) -> int: ...

    @abstractmethod
    def _leaf(self, expr: Expr) -> Any: ...

    @abstractmethod
    def _numbers(self, expr: Expr, operands: tuple[Expr, ...]) -> list[Any]:
        """Operands as numbers of one sort, which also holds the value of `expr`."""

    @abstractmethod
    def _arithmetic(self, op: str, expr: Expr, a: Any, b: Any) -> Any:
        """A division, a shift or a bit operator."""

    def _fit(self, expr: Expr, term: Any) -> Any:
        return term

    def truth(self, expr: Expr) -> Any:
        term = self.terms[expr]
        return term if z3.is_bool(term) else term != 0

    def _term(self, expr: Expr) -> Any:
        op, args = expr.op, expr.args
        if not args:
            return self._leaf(expr)
        if op == "not":
            return z3.Not(self.truth(args[0]))
        if op in ("and", "or", "&", "|") and all(z3.is_bool(self.terms[arg]) for arg in args):
            return (z3.And if op in ("and", "&") else z3.Or)(*[self.terms[arg] for arg in args])
        numbers = self._numbers(expr, args[-2:])
        a, b = numbers[0], numbers[-1]
        if op in COMPARISONS:
            return MEANING[op](a, b)
        match op:
            case "+" | "-" | "neg":
                term = MEANING[op](*numbers)
            case "*":
                term = a * b
            case "~":
                term = -a - 1
            case "min" | "max":
                term = z3.If(a < b if op == "min" else a > b, a, b)
            case "cdiv":
                term = -self._arithmetic("//", expr, -a, b)
            case _ if op in LAZY:
                number = dict(zip(args[-2:], numbers, strict=True))
                term = z3.If(self.truth(args[0]), *[number[arg] for arg in branches(op, args)])
            case _:
                term = self._arithmetic(op, expr, a, b)
        return self._fit(expr, term)


class Integers(Encoding):
    """Exact, but for a bit operator on two unbounded operands and a shift by an unbounded count.

    Those become unknown functions of which only true things are said. So "no point" is still a proof, and a
    point may be spurious.
    """

    def solver(self) -> Any:
        return z3.SimpleSolver(ctx=self.context)

    def value(self, model: Any, var: Var) -> int:
        return int(model.eval(self.terms[var], model_completion=True).as_long())

    def _integer(self, value: int) -> Any:
        return z3.IntVal(value, self.context)

    def _leaf(self, expr: Expr) -> Any:
        return self._integer(expr.value) if isinstance(expr, Const) else z3.FreshInt("v", self.context)

    def _numbers(self, expr: Expr, operands: tuple[Expr, ...]) -> list[Any]:
        terms = [self.terms[operand] for operand in operands]
        return [z3.If(term, 1, 0) if z3.is_bool(term) else term for term in terms]

    def _arithmetic(self, op: str, expr: Expr, a: Any, b: Any) -> Any:
        right = expr.args[1]
        if op in ("&", "|", "^"):
            common = self._bitwise_and(expr, a, b)
            return common if op == "&" else a + b - common * (1 if op == "|" else 2)
        if op in ("<<", ">>"):
            return self._shift(op, a, b, right)
        least = right.low if isinstance(right, Var) else right
        is_positive = isinstance(least, Const) and least.value > 0

        # Z3's remainder is never negative, so its division is the floor only for a positive divisor.
        match op:
            case "//":
                return a / b if is_positive else z3.If(b > 0, a / b, -a / -b)
            case "%":
                return a % b if is_positive else z3.If(b > 0, a % b, -(-a % -b))
            case "tdiv":
                return z3.If(a >= 0, a / b, -(-a / b))
        assert op == "trem", op
        return z3.If(a >= 0, a % b, -(-a % b))

    def _shift(self, op: str, a: Any, b: Any, count: Expr) -> Any:
        def by(power: Any) -> Any:
            return a * power if op == "<<" else a / power

        if isinstance(count, Const) and self.known[count] <= MAX_WIDTH:
            return by(1 << max(count.value, 0))
        if self.known[count] <= MAX_WIDTH:
            term = a
            for bits in range(1, self.known[count] + 1):
                term = z3.If(b == bits, by(1 << bits), term)
            return term
        integer = z3.IntSort(self.context)
        power = z3.Function("power", integer, integer)
        self.lemmas += [z3.Implies(b >= 0, z3.And(power(b) > b, power(b + 1) == 2 * power(b))), power(0) == 1]
        return by(power(b))

    def _bitwise_and(self, expr: Expr, a: Any, b: Any) -> Any:
        narrow, other = expr.args
        if (not isinstance(other, Const), self.known[other]) < (
            not isinstance(narrow, Const),
            self.known[narrow],
        ):
            narrow, a, b = other, b, a
        if isinstance(narrow, Const):
            return self._mask(b, narrow.value) if narrow.value >= 0 else b - self._mask(b, ~narrow.value)
        width = self.known[narrow].bit_length()
        if width <= MAX_WIDTH:  # Above `width`, the bits of `a` all equal its sign.
            bits = [z3.If(z3.And(a / 2**k % 2 == 1, b / 2**k % 2 == 1), 2**k, 0) for k in range(width)]
            return z3.Sum(z3.If(a < 0, b - b % 2**width, 0), *bits)
        integer = z3.IntSort(self.context)
        meet = z3.Function("meet", integer, integer, integer)
        term = meet(a, b)
        self.lemmas += [
            term == meet(b, a),
            z3.Implies(a == b, term == a),
            (term < 0) == z3.And(a < 0, b < 0),
            (term % 2 == 1) == z3.And(a % 2 == 1, b % 2 == 1),
            # Clearing bits lowers a number, unless one of them is its sign.
            *(z3.Implies(z3.Or(x >= 0, y < 0), term <= x) for x, y in ((a, b), (b, a))),
        ]
        return term

    def _mask(self, term: Any, mask: int) -> Any:
        runs = [run.span() for run in re.finditer("1+", f"{mask:b}"[::-1])]
        return z3.Sum(self._integer(0), *(term / 2**low % 2 ** (high - low) * 2**low for low, high in runs))


class BitVectors(Encoding):
    """Exact: each term is a signed bit-vector that is wide enough for its magnitude."""

    def solver(self) -> Any:
        return z3.SolverFor("QF_BV", ctx=self.context)

    def value(self, model: Any, var: Var) -> int:
        return int(model.eval(self.terms[var], model_completion=True).as_signed_long())

    def _width(self, expr: Expr) -> int:
        return max(self.known[expr], 1).bit_length() + 1

    def _leaf(self, expr: Expr) -> Any:
        width = self._width(expr)
        if isinstance(expr, Const):
            return z3.BitVecVal(expr.value, width, self.context)
        assert isinstance(expr, Var)
        if isinstance(expr.low, Const) and expr.low.value >= 0:
            return z3.ZeroExt(1, z3.FreshConst(z3.BitVecSort(width - 1, self.context)))
        return z3.FreshConst(z3.BitVecSort(width, self.context))

    def _numbers(self, expr: Expr, operands: tuple[Expr, ...]) -> list[Any]:
        width = max(map(self._width, (expr, *operands)))
        one, zero = (z3.BitVecVal(value, width, self.context) for value in (1, 0))
        terms = [self.terms[operand] for operand in operands]
        return [z3.If(t, one, zero) if z3.is_bool(t) else z3.SignExt(width - t.size(), t) for t in terms]

    def _fit(self, expr: Expr, term: Any) -> Any:
        return z3.Extract(self._width(expr) - 1, 0, term)

    def _arithmetic(self, op: str, expr: Expr, a: Any, b: Any) -> Any:
        right = expr.args[1]
        is_power_of_two = isinstance(right, Const) and right.value > 0 and right.value.bit_count() == 1
        match op:
            case "//" if is_power_of_two:
                return a >> (self.known[right].bit_length() - 1)
            case "//":
                return z3.If(z3.And(z3.SRem(a, b) != 0, (a < 0) != (b < 0)), a / b - 1, a / b)
            case "%":
                return a & (b - 1) if is_power_of_two else a % b  # Z3's % has the sign of the divisor here.
            case "tdiv":
                return a / b
            case "trem":
                return z3.SRem(a, b)
            case "<<":
                return a << b
        return MEANING[op](a, b)
