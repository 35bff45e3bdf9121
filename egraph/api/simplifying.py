"""The cheapest equal expression, index map or layout."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

from ..errors import ArgumentTypeError
from ..expr.cost import Cost
from ..expr.foreign import is_sympy
from ..expr.nodes import Const, Expr, ExprLike, as_expr, brief
from ..expr.parsing import Ranges, as_expression, declare
from ..interop.arrays import Array, layout_if_array
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.values import named_sizes, parts_of
from ..simplifier import arithmetic
from ..simplifier.arguments import (
    Facts,
    SymPy,
    check_options,
    check_satisfiable_facts,
    list_facts,
    without_sympy,
)
from ..simplifier.outcome import Options, Report
from .parallel import ordered_map

if TYPE_CHECKING:
    from concurrent.futures import Executor


# fmt: off
@overload
def simplify(value: Layout | Array, *, vars: Ranges | None = ..., assume: Facts = ...,
             cost: Cost | None = ..., effort: float = ..., index_bits: int | None = ...) -> Layout: ...
@overload
def simplify(value: IndexMap, *, vars: Ranges | None = ..., assume: Facts = ..., cost: Cost | None = ...,
             effort: float = ..., index_bits: int | None = ...) -> IndexMap: ...
@overload
def simplify(value: SymPy, *, vars: Ranges | None = ..., assume: Facts = ..., cost: Cost | None = ...,
             effort: float = ..., index_bits: int | None = ...) -> Any: ...
@overload
def simplify(value: ExprLike | str, *, vars: Ranges | None = ..., assume: Facts = ...,
             cost: Cost | None = ..., effort: float = ..., index_bits: int | None = ...) -> Expr: ...
# fmt: on
def simplify(
    value: Any,
    *,
    vars: Ranges | None = None,
    assume: Facts = (),
    cost: Cost | None = None,
    effort: float = 1,
    index_bits: int | None = None,
) -> Any:
    """The cheapest equal value that is found. It is never dearer than the input.

    `vars` gives the ranges for text, as in `parse`. `assume` lists conditions that hold. `cost` replaces the
    default `CostModel`. `effort` scales the work budget. With `index_bits`, no intermediate of the result
    outgrows that signed width unless one of the input's does. A SymPy expression gives one back.

    >>> simplify("(i*768 + j) // 768", vars={"i": 1024, "j": 768})
    i
    >>> simplify("x % 8", vars={"x": 100}, assume=["x < 8"])
    x
    """
    options = check_options(cost, effort, index_bits)._replace(report=False)
    if is_sympy(value):
        from ..interop.sympy import asking

        return asking.simplify_term(value, vars, list_facts(assume), options)
    _, vars, assume = without_sympy([value], vars, assume)
    return _simplify_value(layout_if_array(value), declare(vars), assume, options)[0]


def simplify_with_report(
    value: Layout | Array | IndexMap | ExprLike | str,
    *,
    vars: Ranges | None = None,
    assume: Facts = (),
    cost: Cost | None = None,
    effort: float = 1,
    index_bits: int | None = None,
) -> tuple[Any, Report]:
    options = check_options(cost, effort, index_bits)
    return _simplify_value(layout_if_array(value), declare(vars), assume, options)


def _simplify_value(
    value: Layout | IndexMap | ExprLike | str, names: Mapping[str, Expr], assume: Facts, options: Options
) -> tuple[Layout | IndexMap | Expr, Report]:
    if isinstance(value, Layout | IndexMap):
        from ..layout.simplifying import simplify_value

        sizes, names = [as_expr(extent) for extent in value.shape], {**named_sizes(value), **names}
        return simplify_value(value, check_satisfiable_facts(assume, parts_of(value), names, sizes), options)
    root, facts = _expression_question(value, names, assume)
    outcome = arithmetic.simplify([root], facts, options)
    return outcome.exprs[0], outcome.report


def _expression_question(
    value: ExprLike | str, names: Mapping[str, Expr], assume: Facts
) -> tuple[Expr, tuple[Expr, ...]]:
    root = as_expression(value, names)
    return root, check_satisfiable_facts(assume, [root], names)


def simplify_many(
    values: Iterable[Layout | Array | IndexMap | ExprLike | SymPy | str],
    *,
    executor: Executor | None = None,
    vars: Ranges | None = None,
    assume: Facts = (),
    cost: Cost | None = None,
    effort: float = 1,
    index_bits: int | None = None,
) -> list[Any]:
    """`simplify` on each value alone, in order, on any `concurrent.futures` executor.

    >>> simplify_many(["i % 8", "i // 8"], vars={"i": 8})
    [i, 0]
    """
    if isinstance(values, str | Layout) or not isinstance(values, Iterable):
        raise ArgumentTypeError(f"simplify_many takes a list of values, got `{brief(values)}`: use simplify")
    check_options(cost, effort, index_bits)
    # With SymPy, the ranges are read beside each value: they may name its symbols.
    ranges = dict(vars) if "sympy" in sys.modules and isinstance(vars, Mapping) else declare(vars)
    one = functools.partial(
        simplify, vars=ranges, assume=list_facts(assume), cost=cost, effort=effort, index_bits=index_bits
    )
    # An array is read here, as pickling would change its strides.
    return list(ordered_map(one, map(layout_if_array, values), executor))


def bounds(
    expr: ExprLike | SymPy | str, *, vars: Ranges | None = None, assume: Facts = ()
) -> tuple[int | Expr | None, int | Expr | None]:
    """Inclusive bounds, not always the tightest. Each is an int, an expression in the sizes, or None.

    >>> bounds("i*768 + j", vars={"n": (1, None), "i": "n", "j": 768})
    (0, n * 768 - 1)
    """
    if is_sympy(expr):
        from ..interop.sympy import asking

        return asking.bound_term(expr, vars, list_facts(assume))
    (value,), vars, assume = without_sympy([expr], vars, assume)
    root, facts = _expression_question(value, declare(vars), assume)
    low, high = (end.value if isinstance(end, Const) else end for end in arithmetic.find_bounds(root, facts))
    return low, high
