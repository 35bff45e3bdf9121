"""Questions whose arguments, and perhaps answers, are SymPy terms."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sympy

from ...expr.cost import DEFAULT_COST, CostModel
from ...expr.foreign import is_torch_symbolic
from ...expr.intervals import EVERYTHING, INF, intervals, may_be_undefined
from ...expr.nodes import Const, Expr, as_expr, const, variable
from ...expr.operators import COMPARISONS, LAZY
from ...expr.parsing import as_expression
from ...expr.walk import names_in, postorder
from ...prover.satisfiability import require_satisfiable
from ...simplifier import arithmetic
from ...simplifier.outcome import Options
from .reading import TORCH_FUNCTIONS, SymPyReader, kind_of
from .symbols import args_of, terms_of
from .widths import stays_within
from .writing import is_at_least, write_term

SYMPY_COST = CostModel(bit_operation=10)
"""SymPy has no masks, and spells one as a quotient, a remainder and a product."""
_PRICE_OF_A_PIECEWISE = 100


def convert_terms(
    values: Sequence[Any], ranges: Any, known: Iterable[Expr] = ()
) -> tuple[list[Any], dict[str, Expr]]:
    """The values with each SymPy term read, and the variables by name."""
    reader = _reader(values, ranges, known)
    names = reader.symbols.declare_all()
    return [reader.read(value) if isinstance(value, sympy.Basic) else value for value in values], names


def _reader(values: Sequence[Any], ranges: Any, known: Iterable[Expr] = ()) -> SymPyReader:
    own = [as_expr(value) for value in values if isinstance(value, Expr) or is_torch_symbolic(value)]
    built = names_in([*known, *own]).values()
    return SymPyReader([value for value in values if isinstance(value, sympy.Basic)], ranges, built)


class SymPyQuestion:
    """A term, its ranges and its facts, as expressions.

    PyTorch's evaluation and its generated code disagree on a `ModularIndexing` or a `Mod` with a negative
    operand. Where one may be, the term is read as a variable of its own, so that an answer holds for both.
    So is every term whose class is named in `sealed`.
    """

    def __init__(self, term: Any, ranges: Any, assume: Sequence[Any], sealed: Collection[str] = ()) -> None:
        self.term = term
        self.reader = _reader([term, *assume], ranges)
        names = self.reader.symbols.declare_all()
        self.leaves = dict(self.reader.symbols.by_name)
        self.facts = [
            self.reader.read(fact) if isinstance(fact, sympy.Basic) else as_expression(fact, names)
            for fact in assume
        ]
        parts = list(terms_of(term))
        self.torch_kinds = {kind_of(part) for part in parts if type(part).__module__ == TORCH_FUNCTIONS}
        self.is_condition = not isinstance(term, sympy.Expr)
        self._hides_a_division = False
        if self.facts:
            require_satisfiable(self.facts, [*names.values()])
        self._taken = {*names}
        self._stand_ins: dict[tuple[object, ...], Expr] = {}
        self._sealed = sealed
        self.root = self.read(term)

    def read(self, term: Any) -> Expr:
        """A term over the same symbols."""
        self.reader.forget()
        self._ranges = intervals([self.reader.read(term)])
        self.reader.forget()
        return self.reader.read(term, self._stand_in)

    def is_natural(self, expr: Expr) -> bool:
        return self._ranges.get(expr, EVERYTHING)[0] >= 0 or is_at_least(expr, 0, self.facts)

    def _stand_in(self, term: Any) -> Expr | None:
        kind = kind_of(term) if type(term).__module__ == TORCH_FUNCTIONS else ""
        if kind not in self._sealed:
            if kind not in ("ModularIndexing", "Mod"):
                return None
            if all(self.is_natural(self.reader.read(arg)) for arg in term.args):
                return None
        value = self.reader.read(term)
        key = (kind, *map(self.reader.read, term.args))
        if key not in self._stand_ins:
            ranges = intervals([value])
            self._hides_a_division |= any(may_be_undefined(part, ranges) for part in postorder([value]))
            low, high = ranges[value]
            if kind not in self._sealed:
                modulus = self.reader.read(term.args[-1])
                high = max(map(abs, intervals([modulus])[modulus])) - 1
                low = -high
            name = f"term{len(self._stand_ins)}"
            while name in self._taken:
                name += "_"
            self.leaves[name] = term
            ends = [None if abs(end) == INF else const(int(end)) for end in (low, high + 1)]
            self._stand_ins[key] = variable(name, ends[0], ends[1])
        return self._stand_ins[key]

    def write(self, expr: Expr, *, as_condition: bool = False) -> Any:
        return write_term(
            expr, self.leaves, torch_kinds=self.torch_kinds, facts=self.facts, as_condition=as_condition
        )

    def simplify(self, expr: Expr, options: Options) -> Expr:
        # A variable is always defined, so the rules might move one out from under its term's guard.
        if self._hides_a_division and any(part.op in LAZY for part in postorder([expr])):
            return expr
        return arithmetic.simplify([expr], self.facts, options).exprs[0]


def simplify_term(term: Any, ranges: Any, assume: Sequence[Any], options: Options) -> Any:
    question = SymPyQuestion(term, ranges, assume)
    price = options.cost
    best = (
        _natural_form(question, options)
        if price is DEFAULT_COST
        else question.simplify(question.root, options)
    )
    answer = question.write(best, as_condition=question.is_condition)
    # SymPy multiplies sums out and lacks some operators, so the price is taken of what it really holds.
    if price(question.read(answer)) > price(question.root) and not _nests_mod(term):
        return term
    if options.index_bits is not None and not stays_within(question, answer, options.index_bits):
        return term
    return answer


def _natural_form(question: SymPyQuestion, options: Options) -> Expr:
    """A comparison is cheap on a GPU, but in SymPy it is a `Piecewise`, so plain arithmetic gets none."""
    best = question.simplify(question.root, options._replace(cost=SYMPY_COST))
    if _choices(question.root) or not _choices(best):
        return best

    def price(*roots: Expr) -> float:
        return SYMPY_COST(*roots) + _PRICE_OF_A_PIECEWISE * _choices(*roots)

    return question.simplify(question.root, options._replace(cost=price))


def _choices(*roots: Expr) -> int:
    return sum(part.op in COMPARISONS or part.op in LAZY or part.op == "not" for part in postorder(roots))


def _nests_mod(term: Any) -> bool:
    """Whether `subs` may give the term a wrong value, so that a dearer form is the better answer."""
    with_mod: set[int] = set()
    for part in terms_of(term):
        holds_one = any(id(arg) in with_mod for arg in args_of(part))
        if isinstance(part, sympy.Mod) and holds_one:
            return True
        if isinstance(part, sympy.Mod) or holds_one:
            with_mod.add(id(part))
    return False


def bound_term(term: Any, ranges: Any, assume: Sequence[Any]) -> tuple[Any, Any]:
    question = SymPyQuestion(term, ranges, assume)
    low, high = (
        end.value if isinstance(end, Const) else question.write(end) if isinstance(end, Expr) else end
        for end in arithmetic.find_bounds(question.root, question.facts)
    )
    return low, high
