"""The cheapest equal expression, list of expressions, index map, layout or loop nest."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ..errors import ArgumentTypeError
from ..expr.cost import Cost
from ..expr.foreign import is_sympy
from ..expr.nodes import Const, Expr, ExprLike, as_expr, brief
from ..expr.parsing import Ranges, as_expression, declare
from ..expr.walk import names_in
from ..simplifier import arithmetic
from ..simplifier.arguments import (
    Facts,
    SymPy,
    check_facts,
    check_options,
    check_satisfiable_facts,
    list_facts,
)
from ..simplifier.outcome import Options, Report, RewriteStep
from .reading import ValueLike, read_arguments, read_dialect, read_value

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..interop.arrays import Array
    from ..layout.index_map import IndexMap
    from ..layout.layout import Layout
    from ..layout.values import Value
    from ..loops.nest import LoopNest

Key = TypeVar("Key")


# fmt: off
@overload
def simplify(value: tuple[ExprLike | str, ...], *, vars: Ranges | None = ..., dialect: str | None = ...,
             assume: Facts = ..., cost: Cost | None = ..., effort: float = ...,
             index_bits: int | None = ...) -> tuple[Expr, ...]: ...
@overload
def simplify(value: list[Any], *, vars: Ranges | None = ..., dialect: str | None = ..., assume: Facts = ...,
             cost: Cost | None = ..., effort: float = ..., index_bits: int | None = ...) -> list[Expr]: ...
@overload
def simplify(value: Mapping[Key, ExprLike | str], *, vars: Ranges | None = ..., dialect: str | None = ...,
             assume: Facts = ..., cost: Cost | None = ..., effort: float = ...,
             index_bits: int | None = ...) -> dict[Key, Expr]: ...
@overload
def simplify(value: LoopNest, *, vars: Ranges | None = ..., dialect: str | None = ..., assume: Facts = ...,
             cost: Cost | None = ..., effort: float = ..., index_bits: int | None = ...) -> LoopNest: ...
@overload
def simplify(value: Layout | Array, *, vars: Ranges | None = ..., dialect: str | None = ...,
             assume: Facts = ..., cost: Cost | None = ..., effort: float = ...,
             index_bits: int | None = ...) -> Layout: ...
@overload
def simplify(value: IndexMap, *, vars: Ranges | None = ..., dialect: str | None = ..., assume: Facts = ...,
             cost: Cost | None = ..., effort: float = ..., index_bits: int | None = ...) -> IndexMap: ...
@overload
def simplify(value: SymPy, *, vars: Ranges | None = ..., dialect: str | None = ..., assume: Facts = ...,
             cost: Cost | None = ..., effort: float = ..., index_bits: int | None = ...) -> Any: ...
@overload
def simplify(value: ExprLike | str, *, vars: Ranges | None = ..., dialect: str | None = ...,
             assume: Facts = ..., cost: Cost | None = ..., effort: float = ...,
             index_bits: int | None = ...) -> Expr: ...
# fmt: on
def simplify(
    value: Any,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    cost: Cost | None = None,
    effort: float = 1,
    index_bits: int | None = None,
) -> Any:
    """The cheapest equal value that is found. It is never dearer than the input.

    `vars` and `dialect` are for text, as in `parse`. `assume` lists conditions that hold. `cost` replaces the
    default `CostModel`. `effort` scales the work budget. With `index_bits`, no intermediate of the result
    outgrows that signed width unless one of the input's does. A SymPy expression gives one back.
    A list, tuple or dict of expressions is simplified together, so that they share work. In a loop
    nest, an operation is priced by how often it runs.

    >>> simplify("(i*768 + j) // 768", vars={"i": 1024, "j": 768})
    i
    >>> simplify("x % 8", vars={"x": 100}, assume=["x < 8"])
    x
    >>> simplify(["i*77 + j*5 + k", "k*2 + j*5 + i*77"], vars={"i": 9, "j": 9, "k": 9})
    [i * 77 + j * 5 + k, i * 77 + j * 5 + k * 2]
    """
    options = check_options(cost, effort, index_bits)._replace(report=False)
    (value,), assume = read_dialect([value], vars, assume, dialect)
    if is_sympy(value):
        from ..interop.sympy import asking

        return asking.simplify_term(value, vars, list_facts(assume), options)
    if isinstance(value, Mapping):
        return dict(zip(value, _simplify_several(list(value.values()), vars, assume, options), strict=True))
    if isinstance(value, list | tuple):
        results = _simplify_several(value, vars, assume, options)
        return list(results) if isinstance(value, list) else results
    if not isinstance(value, Expr | str):  # Index arithmetic alone starts up without the loops.
        from ..loops.nest import LoopNest

        if isinstance(value, LoopNest):
            return _simplify_nest(value, vars, assume, options)
    return _simplify(value, vars, assume, options)[0]


def _simplify_nest(nest: LoopNest, ranges: Ranges | None, assume: Facts, options: Options) -> LoopNest:
    from ..loops.nest import parts_of_nest, with_facts
    from ..loops.simplifying import simplify_nest

    _, names, assume = read_arguments([], ranges, assume)
    facts = check_facts(assume, parts_of_nest(nest), {**names_in(list(nest.original)), **names})
    return simplify_nest(with_facts(nest, facts or None), options)


def _simplify_several(
    values: Sequence[Any], ranges: Ranges | None, assume: Facts, options: Options
) -> tuple[Expr, ...]:
    from ..simplifier.joint import simplify_together

    for value in values:
        if is_sympy(value) or not (isinstance(value, Expr | str) or hasattr(value, "__index__")):
            raise ArgumentTypeError(
                f"only expressions and texts are simplified together, got the {type(value).__name__} "
                f"`{brief(value)}`: use simplify_many to simplify each value alone"
            )
    values, names, assume = read_arguments(values, ranges, assume)
    known = {**names_in([value for value in values if isinstance(value, Expr)]), **names}
    roots = [as_expression(value, known) for value in values]
    names_in(roots)  # Refuses a name with two meanings.
    return simplify_together(roots, check_satisfiable_facts(assume, roots, names), options)


def simplify_with_report(
    value: ValueLike, *, assume: Facts = (), steps: list[RewriteStep] | None = None, **options: Any
) -> tuple[Any, Report]:
    """If `steps` is a list, the steps to the result are added to it."""
    on_steps = None if steps is None else steps.extend
    return _simplify(value, None, assume, check_options(**options)._replace(on_steps=on_steps))


def _simplify(
    given: ValueLike, ranges: Ranges | None, assume: Facts, options: Options
) -> tuple[Value, Report]:
    value, names, assume = read_value(given, ranges, assume)
    if isinstance(value, Expr):
        outcome = arithmetic.simplify([value], check_satisfiable_facts(assume, [value], names), options)
        return outcome.exprs[0], outcome.report
    from ..layout.simplifying import simplify_value  # Late, as it loads the prover.
    from ..layout.values import named_sizes, parts_of

    sizes = [as_expr(extent) for extent in value.shape]
    facts = check_satisfiable_facts(assume, parts_of(value), {**named_sizes(value), **names}, sizes)
    return simplify_value(value, facts, options)


def simplify_many(
    values: Iterable[ValueLike],
    *,
    executor: Executor | None = None,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    cost: Cost | None = None,
    effort: float = 1,
    index_bits: int | None = None,
) -> list[Any]:
    """`simplify` on each value alone, in order, on any `concurrent.futures` executor.

    For expressions that are computed together, `simplify` of a list makes them share work.

    >>> simplify_many(["i % 8", "i // 8"], vars={"i": 8})
    [i, 0]
    """
    from ..interop.arrays import layout_if_array
    from ..layout.layout import Layout
    from .parallel import ordered_map

    if isinstance(values, str | Layout) or not isinstance(values, Iterable):
        raise ArgumentTypeError(f"simplify_many takes a list of values, got `{brief(values)}`: use simplify")
    check_options(cost, effort, index_bits)
    # With SymPy, the ranges are read beside each value: they may name its symbols.
    ranges = dict(vars) if "sympy" in sys.modules and isinstance(vars, Mapping) else declare(vars)
    one = functools.partial(
        simplify,
        vars=ranges,
        dialect=dialect,
        assume=list_facts(assume),
        cost=cost,
        effort=effort,
        index_bits=index_bits,
    )
    # An array is read here, as pickling would change its strides.
    return list(ordered_map(one, map(layout_if_array, values), executor))


def bounds(
    expr: ExprLike | SymPy | str,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
) -> tuple[int | Expr | None, int | Expr | None]:
    """Inclusive bounds, not always the tightest. Each is an int, an expression in the sizes, or None.

    >>> bounds("i*768 + j", vars={"n": (1, None), "i": "n", "j": 768})
    (0, n * 768 - 1)
    """
    (expr,), assume = read_dialect([expr], vars, assume, dialect)
    if is_sympy(expr):
        from ..interop.sympy import asking

        return asking.bound_term(expr, vars, list_facts(assume))
    (value,), names, assume = read_arguments([expr], vars, assume)
    root = as_expression(value, names)
    facts = check_satisfiable_facts(assume, [root], names)
    low, high = (end.value if isinstance(end, Const) else end for end in arithmetic.find_bounds(root, facts))
    return low, high
