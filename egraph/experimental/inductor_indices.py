"""A cheaper form of one of Inductor's indices, if it keeps everything that Inductor relies on."""

import functools
import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import sympy

from ..errors import ArgumentError
from ..expr.cost import DEFAULT_COST
from ..expr.functions import eq
from ..expr.intervals import intervals
from ..expr.nodes import Const, Expr, const, fold
from ..expr.walk import postorder, substitute
from ..interop.sympy.asking import SymPyQuestion
from ..interop.sympy.reading import TORCH_FUNCTIONS, kind_of
from ..interop.sympy.symbols import terms_of
from ..interop.sympy.widths import stays_within
from ..simplifier.deciding import decide
from ..simplifier.outcome import Options

_functions = importlib.import_module(TORCH_FUNCTIONS)
_sizevars = importlib.import_module("torch._inductor.sizevars")
_symbols = importlib.import_module("torch.utils._sympy.symbol")
_current = importlib.import_module("torch._inductor.virtualized").V

_DIVISIONS = (_functions.FloorDiv, _functions.ModularIndexing, _functions.Mod, _functions.PythonMod)
_SEALED = ("Identity",)
"""Inductor wraps a term in this so that it is not multiplied out, which could overflow."""
_RING = ("+", "-", "neg", "*")
_UNPRINTABLE = 50
_MAYBE_UNPRINTABLE = 4
_WORK_FOR_PROOF = 200_000

Ranges = tuple[tuple[Any, tuple[Any, Any]], ...]


def improve_index(index: Any, loops: Mapping[Any, Any]) -> Any:
    """A cheaper index, or this very object. `loops` has the extent of each loop variable."""
    if not isinstance(index, sympy.Expr) or not index.has(*_DIVISIONS):
        return index
    sizes, kernel = _current.graph.sizevars, _current.kernel
    # A Triton kernel gives a loop as a sum of its own variables.
    extents = {**loops, **(kernel.var_ranges() if hasattr(kernel, "range_tree_nodes") else {})}
    extents = {name: sizes.simplify(extent) for name, extent in extents.items() if name in index.free_symbols}
    trips = tuple(sizes.simplify(extent) for extent in loops.values())
    used = set().union(*(term.free_symbols for term in (index, *extents.values())))
    symbols = used.union(*(term.free_symbols for term in trips))
    ranges = tuple(
        (symbol, (0, extents[symbol]) if symbol in extents else _range_of(symbol, sizes.shape_env))
        for symbol in sorted(symbols, key=str)
    )
    multiples = [term for term in sizes.shape_env.divisible if term.free_symbols <= used]
    facts = tuple(sympy.Eq(term, 0, evaluate=False) for term in sorted(multiples, key=str))
    better = find_cheaper(index, ranges, facts, trips)
    return better if better is not None and _vectorises_as_well(index, better, kernel) else index


def _range_of(symbol: Any, shape_env: Any) -> tuple[Any, Any]:
    if not symbol.is_integer:
        raise ArgumentError(f"{symbol} is no integer")
    if symbol in shape_env.var_to_range:
        known = shape_env.var_to_range[symbol]
        return known.lower, known.upper + 1
    # A loaded index is declared non-negative, but under a mask it may be anything.
    is_loaded = _symbols.symbol_is_type(symbol, (_symbols.SymT.TMP, _symbols.SymT.INDIRECT))
    return 0 if symbol.is_nonnegative and not is_loaded else None, None


@functools.lru_cache(maxsize=4096)
def find_cheaper(index: Any, ranges: Ranges, facts: tuple[Any, ...], trips: tuple[Any, ...]) -> Any:
    """A cheaper index that is proved equal and safe, or None.

    Inductor has checked that the product of `trips` fits the kernel's integers.
    """
    question = SymPyQuestion(index, dict(ranges), facts, _SEALED)
    question.torch_kinds = {"ModularIndexing"}
    checked = [fold("*", [const(1), *map(question.read, trips)])]
    price, stand_ins, own = DEFAULT_COST(question.root), len(question.leaves), set(terms_of(index))
    for candidate in _candidates(question):
        if DEFAULT_COST(candidate) >= price:
            continue
        answer = _as_inductor_leaves_it(question.write(candidate))
        result = question.read(answer)
        if (
            len(question.leaves) == stand_ins
            and DEFAULT_COST(result) < price
            and all(term in own or _prints_rightly(question, term) for term in terms_of(answer))
            and stays_within(question, answer, 32, checked)
            # PyTorch's automatic evaluation has had a hand in it, and is not always right.
            and decide(eq(result, question.root), question.facts, work=_WORK_FOR_PROOF).status == "proved"
        ):
            return answer
    return None


def _candidates(question: SymPyQuestion) -> Iterator[Expr]:
    """The whole simplified. Then each factor alone, which gains less and rarely grows an intermediate."""
    options = Options(_printed_price, report=False)
    yield question.simplify(question.root, options)
    outermost = postorder([question.root], lambda expr: expr.args if expr.op in _RING else ())
    factors = [expr for expr in outermost if expr.args and expr.op not in _RING]
    yield substitute([question.root], {expr: question.simplify(expr, options) for expr in factors})[0]


def _printed_price(*roots: Expr) -> float:
    """Roughly the default price of what Inductor would print: it multiplies every sum out."""
    ranges = intervals(roots)
    terms: dict[Expr, int] = {}
    products: dict[Expr, float] = {}
    total = 0.0
    for expr in postorder(roots):
        terms[expr], products[expr] = 1, 0
        if expr.op in ("+", "-", "neg"):
            terms[expr] = sum(terms[arg] for arg in expr.args)
            products[expr] = sum(products[arg] for arg in expr.args)
        elif expr.op == "*":
            a, b = expr.args
            terms[expr] = min(terms[a] * terms[b], 1 << 20)
            spread = products[a] * terms[b] + products[b] * terms[a] + DEFAULT_COST.price(expr) * terms[expr]
            products[expr] = min(spread, 1 << 30)
        elif expr.args:
            total += DEFAULT_COST.price(expr) + sum(terms[arg] - 1 + products[arg] for arg in expr.args)
            if expr.op in ("//", "%"):
                total += _MAYBE_UNPRINTABLE * (ranges[expr.args[0]][0] < 0)
                total += _UNPRINTABLE * (isinstance(expr.args[1], Const) and expr.args[1].value < 0)
            elif expr.op not in ("min", "max"):
                total += _UNPRINTABLE
    return total + sum(terms[root] - 1 + products[root] for root in roots)


def _as_inductor_leaves_it(term: Any) -> Any:
    """Evaluated and multiplied out, as happens to every index before it is printed."""
    rebuilt: dict[int, Any] = {}
    for part in terms_of(term):
        rebuilt[id(part)] = part.func(*[rebuilt[id(arg)] for arg in part.args]) if part.args else part
    return sympy.expand(rebuilt[id(term)])


def _prints_rightly(question: SymPyQuestion, term: Any) -> bool:
    """Whether every backend has the term's operator, and C's division gives what Python's does."""
    if isinstance(term, _functions.FloorDiv | _functions.ModularIndexing):
        return all(question.is_natural(question.read(arg)) for arg in term.args)
    # A new PythonMod is never made: its printer would hand Triton's `%` a negative dividend.
    if term.is_Pow:
        return bool(term.exp.is_Integer and term.exp > 0)
    return bool(term.is_Integer or term.is_Symbol or kind_of(term) in ("Add", "Mul", "Min", "Max"))


def _vectorises_as_well(index: Any, better: Any, kernel: Any) -> bool:
    """A C++ kernel loads whole vectors only where it sees a constant stride, and reads that off the form."""
    axes = [getattr(kernel, name) for name in ("tiling_idx", "outer_idx") if hasattr(kernel, name)]
    for axis in axes:
        before, after = (
            _sizevars.stride_at_vec_range(form, kernel.itervars[axis], kernel.tiling_factor)
            for form in (index, better)
        )
        if after != before and (before.is_number or len(axes) > 1):
            return False
    return True
