"""Simplifying several expressions that are computed together, each of which has a domain of its own."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from ..errors import ContradictionError, UndefinedError
from ..expr.cost import DEFAULT_COST, count_operations
from ..expr.nodes import Const, Expr, Table, Var
from ..expr.operators import DIVISIONS, LAZY
from ..expr.signs import interval_of
from ..expr.walk import always_read, declarations, find_containing, operands_and_bounds, postorder
from . import arithmetic
from .outcome import Options
from .selection.grouping import Levels, Reach, is_partial, regroup

Row: TypeAlias = tuple[Expr, ...]
"""One way to write each of the expressions."""

_MOST_READS = 200_000
"""Mixing rows prices the whole at each step, and stops when it has read so many subexpressions."""


def simplify_together(roots: Sequence[Expr], facts: Sequence[Expr], options: Options) -> Row:
    """Together never dearer than the roots. Each equals its root wherever that one is defined."""
    if not roots:
        return ()
    inputs = tuple(roots)
    alone = {root: arithmetic.simplify([root], facts, options).exprs[0] for root in dict.fromkeys(roots)}
    apart = tuple([alone[root] for root in roots])
    costs = [options.cost, count_operations] if options.cost == DEFAULT_COST else [options.cost]
    ceilings = [[cost(*row) for cost in costs] for row in (inputs, apart)]

    def rank(row: Row) -> tuple[Any, ...]:
        prices = [cost(*row) for cost in costs]
        exceeds = [any(a > b for a, b in zip(prices, ceiling, strict=True)) for ceiling in ceilings]
        return (*exceeds, *prices)

    def admits(place: int, expr: Expr) -> bool:
        with contextlib.suppress(ContradictionError, UndefinedError):
            return may_replace([apart[place], roots[place]], expr, facts, options)
        return False

    joint = simplify_alike(roots, facts, options._replace(for_machine=False))
    rows = [apart, tuple([joint.get(root, alone[root]) for root in roots]), inputs]
    return choose_row(rows, Levels(), rank, admits)


def simplify_alike(roots: Sequence[Expr], facts: Sequence[Expr], options: Options) -> dict[Expr, Expr]:
    """The results of those roots that are plainly defined at the same points as another, found with it.

    A question takes all of its roots to be defined, and all of their variables to have values.
    """
    given = set(declarations(facts))
    groups: dict[frozenset[Hashable], list[Expr]] = {}
    for root in dict.fromkeys(roots):
        groups.setdefault(_find_requirements(root) - given, []).append(root)
    found: dict[Expr, Expr] = {}
    for group in groups.values():
        if len(group) > 1:
            with contextlib.suppress(ContradictionError, UndefinedError):  # No point tells them apart.
                found.update(zip(group, arithmetic.simplify(group, facts, options).exprs, strict=True))
    return found


def _find_requirements(root: Expr) -> frozenset[Hashable]:
    """The divisors, lookups, choices and ranges that may keep the root from having a value."""
    partial = find_containing(postorder([root]), is_partial)
    needed: list[Hashable] = [each for each in declarations([root]) if may_be_empty(each)]
    for expr in always_read([root]) if partial else ():
        if is_partial(expr) or (expr.op in LAZY and not partial.isdisjoint(expr.args[1:])):
            needed.append(("divisor", expr.args[1]) if expr.op in DIVISIONS else expr)
    return frozenset(needed)


def may_be_empty(declared: Var | Table) -> bool:
    """Whether some values of the names in its range may leave it none."""
    ends = operands_and_bounds(declared)
    if all(isinstance(end, Const) for end in ends):
        is_plain = isinstance(declared, Table) or len(ends) < 2
        return not is_plain and interval_of(ends[0])[0] >= interval_of(ends[1])[0]
    if isinstance(declared, Table) or any(map(is_partial, postorder(ends))):
        return True
    return len(ends) == 2 and interval_of(ends[1])[0] - interval_of(ends[0])[1] < declared.multiple_of


def may_replace(forms: Sequence[Expr], expr: Expr, facts: Sequence[Expr], options: Options) -> bool:
    """Whether an equal expression needs no other variable and no wider integer than one of the forms."""
    if any(form is expr for form in forms):
        return True
    return set(declarations([*forms, *facts])).issuperset(declarations([expr])) and any(
        arithmetic.keeps_width([form], [expr], facts, options.index_bits) for form in dict.fromkeys(forms)
    )


def choose_row(
    rows: Sequence[Row], levels: Levels, rank: Callable[[Row], Any], admits: Callable[[int, Expr], bool]
) -> Row:
    """The mixture of the rows and their regroupings that ranks lowest, of the entries that are admitted.

    The first row wins ties, and one row must be admitted whole.
    """
    rank, admits = functools.cache(rank), functools.cache(admits)
    reads = len(postorder(rows[0])) + 1
    steps = iter(range(_MOST_READS // reads))

    def mix(rows: Sequence[Row]) -> Row:
        ranked = sorted(dict.fromkeys(rows), key=rank)
        best = next(row for row in ranked if all(admits(*entry) for entry in enumerate(row)))
        start = None
        while best is not start:
            start = best
            for place, column in enumerate(zip(*ranked, strict=True)):
                for expr in dict.fromkeys(column):
                    if expr is not best[place] and next(steps, None) is not None:
                        row = (*best[:place], expr, *best[place + 1 :])
                        if rank(row) < rank(best) and admits(place, expr):
                            best = row
        return best

    rows = list(dict.fromkeys([mix(rows), *rows]))
    return mix([*rows, *[regroup(row, levels, reach) for row in rows for reach in Reach]])
