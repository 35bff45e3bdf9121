"""Expressions to SymPy terms.

Only sums and products are left to SymPy's automatic evaluation. `subs` evaluates everything again, so the
forms on which that goes wrong are never written: a `Mod` over a `Mod`, a `FloorDiv` over a `FloorDiv` by what
may be negative, a `PythonMod` by what may be negative, and a product of sums over an even number.

SymPy's constructors take a DAG for a tree, and recurse. A large term is therefore put together without them.
"""

import importlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from ...errors import ContradictionError, UndefinedError
from ...expr.intervals import intervals
from ...expr.nodes import Const, Expr, Table, Var, const
from ...expr.operators import COMPARISONS, LOOKUP
from ...expr.walk import find_containing, postorder
from ...simplifier import arithmetic
from . import bits
from .reading import TORCH_FUNCTIONS
from .rewriting import rewrite_for_sympy

_SMALL = 120
"""The most nodes, as a tree, of an operand that SymPy's constructors get."""
_MOST_TERMS = 32
_SUMS = ("+", "-", "neg")
_LOGIC = {*COMPARISONS, "and", "or", "not"}
_BITWISE = {"&": "and", "|": "or", "^": "xor"}


def is_at_least(expr: Expr, least: int, facts: Sequence[Expr] = ()) -> bool:
    """Whether bounds or the rules show it. No search decides how a result is written."""
    if intervals([expr])[expr][0] >= least:
        return True
    try:
        return bool(arithmetic.find_constant(expr >= least, facts))
    except (ContradictionError, UndefinedError):
        return False


def symbol_for(var: Var) -> Any:
    """A new symbol, with the assumptions that the variable's range justifies."""
    low, high = intervals([var])[var]
    known = {"positive": low > 0, "nonnegative": low >= 0, "negative": high < 0, "nonpositive": high <= 0}
    return sympy.Symbol(var.name, integer=True, **dict([item for item in known.items() if item[1]][:1]))


def write_term(
    root: Expr,
    leaves: Mapping[str, Any],
    *,
    torch_kinds: Collection[str] = (),
    facts: Sequence[Expr] = (),
    as_condition: bool = False,
) -> Any:
    """The term for an expression. `leaves` has the term for a variable's name, unless it needs a new symbol.

    Any `torch_kinds` choose PyTorch's functions, and among equal ones those of these names.
    """
    root = rewrite_for_sympy(root, keep_masks=bool(torch_kinds))
    writer = _SymPyWriter(root, leaves, torch_kinds, facts)
    return writer.truth(root) if as_condition else writer.number(root)


class _SymPyWriter:
    def __init__(
        self, root: Expr, leaves: Mapping[str, Any], torch_kinds: Collection[str], facts: Sequence[Expr]
    ) -> None:
        self.leaves, self.kinds, self.facts = leaves, torch_kinds, facts
        self.torch: Any = importlib.import_module(TORCH_FUNCTIONS) if torch_kinds else None
        self.ranges = intervals([root])
        self.terms: dict[Expr, Any] = {}
        self.sizes: dict[Expr, int] = {}
        self.with_mod: set[Expr] = set()
        self.is_small = True
        """Whether the operands of the node that is being written are small."""
        order = postorder([root])
        self.with_division = find_containing(order, lambda expr: expr.op in ("//", "%", ">>"))
        uses = Counter(arg for expr in order for arg in expr.args)
        self.inlined = {
            arg
            for expr in order
            for arg in expr.args
            if expr.op in _SUMS and arg.op in _SUMS and uses[arg] == 1
        }
        for expr in order:
            self.sizes[expr] = min(1 + sum(self.sizes[arg] for arg in expr.args), _SMALL + 1)
            if not self.with_mod.isdisjoint(expr.args):
                self.with_mod.add(expr)
            if expr not in self.inlined:
                self.is_small = all(self.sizes[arg] <= _SMALL for arg in expr.args)
                self.terms[expr] = self.term(expr)

    def number(self, expr: Expr) -> Any:
        term = self.terms[expr]
        return self.choose(term, sympy.S.One, sympy.S.Zero) if expr.op in _LOGIC else term

    def truth(self, expr: Expr) -> Any:
        term = self.terms[expr]
        return term if expr.op in _LOGIC else _assemble(sympy.Ne, term, sympy.S.Zero)

    def term(self, expr: Expr) -> Any:
        if isinstance(expr, Const):
            return sympy.Integer(expr.value)
        if isinstance(expr, Var):
            return self.leaves[expr.name] if expr.name in self.leaves else symbol_for(expr)
        if isinstance(expr, Table):
            base = self.leaves.get(expr.name)
            return base if isinstance(base, sympy.IndexedBase) else sympy.IndexedBase(expr.name, integer=True)
        op = expr.op
        if op == LOOKUP:
            return self.terms[expr.args[0]][self.number(expr.args[1])]
        if op in _SUMS:
            return self.sum(expr)
        if op == "not":
            return _assemble(sympy.Not, self.truth(expr.args[0]))
        if op in ("and", "or"):
            return self.unordered(sympy.And if op == "and" else sympy.Or, *map(self.truth, expr.args))
        if op == "where":
            return self.choose(self.truth(expr.args[0]), *map(self.number, expr.args[1:]))
        a, b = map(self.number, expr.args)
        if op in COMPARISONS:
            return _assemble(sympy.Rel.ValidRelationOperator[op], a, b)
        if op in ("min", "max"):
            return self.unordered(getattr(self.torch or sympy, op.title()), a, b)
        if op in _BITWISE:
            own = getattr(bits, f"Bit{_BITWISE[op].title()}")
            return self.call(getattr(self.torch, f"BitwiseFn_bitwise_{_BITWISE[op]}", own), a, b)
        if op in ("<<", ">>"):
            if not (self.torch or self.at_least(expr.args[1], 0)):  # The power must be seen to be an integer.
                b = self.unordered(sympy.Max, b, sympy.S.Zero)
            b = self.call(self.torch.PowByNatural if self.torch else sympy.Pow, sympy.Integer(2), b)
        if op in ("*", "<<"):
            return self.product(a, b)
        if b is sympy.S.Zero:
            return sympy.nan
        return self.remainder(expr, a, b) if op == "%" else self.quotient(expr, a, b)

    def sum(self, root: Expr) -> Any:
        parts: list[tuple[Expr, bool]] = []
        pending = [(root, False)]
        while pending:
            expr, is_negated = pending.pop()
            if expr is root or expr in self.inlined:
                pending.append((expr.args[-1], is_negated != (expr.op != "+")))
                pending += [(arg, is_negated) for arg in expr.args[:-1]]
            else:
                parts.append((expr, is_negated))
        self.is_small = all(self.sizes[part] <= _SMALL for part, _ in parts)
        terms = [self.negate(self.number(part)) if minus else self.number(part) for part, minus in parts]
        return self.total(*terms)

    def quotient(self, expr: Expr, a: Any, b: Any) -> Any:
        dividend, divisor = expr.args
        if self.torch and (
            expr.op == ">>" or dividend not in self.with_division or self.at_least(divisor, 0)
        ):
            return self.call(self.torch.FloorDiv, a, b)
        inverse = 1 / b if self.is_small or b.is_Integer else _assemble(sympy.Pow, b, sympy.S.NegativeOne)
        return self.call(sympy.floor, self.product(self.multiply_out(a, b), inverse))

    def remainder(self, expr: Expr, a: Any, b: Any) -> Any:
        dividend, divisor = expr.args
        if not self.torch and expr not in self.with_mod:
            self.with_mod.add(expr)
            return self.call(sympy.Mod, self.multiply_out(a, b), b)
        if not (self.torch and self.at_least(divisor, 0)):
            return self.total(a, self.negate(self.product(b, self.quotient(expr, a, b))))
        liked = [kind for kind in ("ModularIndexing", "Mod", "PythonMod") if kind in self.kinds]
        kind = [*liked, "ModularIndexing"][0] if self.at_least(dividend, 0) else "PythonMod"
        if kind != "ModularIndexing":
            return self.call(getattr(self.torch, kind), self.multiply_out(a, b), b)
        is_quotient = dividend.op == "//" and all(self.at_least(arg, 0) for arg in dividend.args)
        base = (
            map(self.number, dividend.args)
            if is_quotient and dividend.args[1] != const(0)
            else (a, sympy.S.One)
        )
        return self.call(self.torch.ModularIndexing, *base, b)

    def multiply_out(self, dividend: Any, divisor: Any) -> Any:
        """SymPy 1.14 takes `x*(2*y + 2)/6` for an integer: it looks at the factors of 2 alone."""
        if not self.is_small or (divisor.is_Integer and (divisor.p % 2 or divisor.p.bit_count() == 1)):
            return dividend
        done: list[Any] = []
        pending = [dividend]
        while pending and len(done) + len(pending) <= _MOST_TERMS:
            factors = list(sympy.Mul.make_args(pending.pop()))
            if sums := [factor for factor in factors if factor.is_Add]:
                factors.remove(sums[0])
                pending += [sympy.Mul(term, *factors) for term in sums[0].args]
            else:
                done.append(sympy.Mul(*factors))
        return sympy.Add(*done, *pending)

    def at_least(self, expr: Expr, least: int) -> bool:
        if self.ranges[expr][0] >= least:
            return True
        return self.sizes[expr] <= _SMALL and is_at_least(expr, least, self.facts)

    def choose(self, condition: Any, a: Any, b: Any) -> Any:
        if "Where" in self.kinds:
            return _assemble(self.torch.Where, condition, a, b)
        if condition is sympy.true or condition is sympy.false:
            return a if condition else b
        pairs = [(a, condition)] if b is sympy.nan else [(a, condition), (b, sympy.true)]
        return _assemble(sympy.Piecewise, *[_assemble(ExprCondPair, *pair) for pair in pairs])

    def total(self, *terms: Any) -> Any:
        return sympy.Add(*terms) if self.is_small else _join(sympy.Add, terms)

    def product(self, *factors: Any) -> Any:
        return sympy.Mul(*factors) if self.is_small else _join(sympy.Mul, factors)

    def negate(self, term: Any) -> Any:
        return self.product(sympy.S.NegativeOne, term)

    def call(self, function: Any, *args: Any) -> Any:
        is_plain = self.is_small and not _are_constants(args)
        return function(*args, evaluate=False) if is_plain else _assemble(function, *args)

    def unordered(self, function: Any, *args: Any) -> Any:
        if self.is_small:
            flat = {part for arg in args for part in (arg.args if type(arg) is function else [arg])}
            args = tuple(sympy.ordered(flat))
        if len(args) == 1:
            return args[0]
        made = _assemble(function, *args)
        if type(made) is function:
            made._argset = frozenset(args)
        return made


def _are_constants(args: Sequence[Any]) -> bool:
    return all(arg.is_Rational or arg is sympy.true or arg is sympy.false for arg in args)


def _assemble(function: Any, *args: Any) -> Any:
    if _are_constants(args) and (
        function.__name__ != "PowByNatural" or args[1] < 63
    ):  # Past that it is infinite.
        return function(*args)  # As when `x - x` has cancelled. `subs` would never come to it.
    made = sympy.Basic.__new__(function, *args)
    if function is sympy.Pow:
        made.is_commutative = True
    hash(made)  # SymPy keeps it, so that the hash of a deep term does not recurse.
    return made


def _join(function: Any, args: Sequence[Any]) -> Any:
    """A sum or product with its numbers first, where SymPy expects them."""
    number = function(*[arg for arg in args if arg.is_Number])
    rest = [arg for arg in args if not arg.is_Number]
    made = function._from_args(rest if number is function.identity else [number, *rest], is_commutative=True)
    hash(made)
    return made
