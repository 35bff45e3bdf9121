"""Searching over the contents of tables, by a variable for each lookup (Ackermann's expansion).

Lookups of one table that are in range and have equal indices get equal values, and in an injective table only
those do. So the points of the expansion are those of the problem, each with the entries that it looks up.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..expr.definedness import definedness
from ..expr.functions import eq, logical_not, logical_or, ne
from ..expr.intervals import Interval, intervals
from ..expr.nodes import Const, Expr, Table, Var, const, node, variable
from ..expr.operators import LOOKUP
from ..expr.walk import evaluate, operands_and_bounds, postorder, table_of
from .entries import list_room
from .problem import Finding, Point, add_definedness, holds

Search: TypeAlias = Callable[[Sequence[Expr], Sequence[Var], int], Finding | None]

_WORK_PER_CONDITION = 1000


def search_contents(
    search: Search, conditions: Sequence[Expr], variables: Sequence[Var], work: int, expanded: Sequence[Table]
) -> Finding | None:
    """Run a search that knows nothing of these tables.

    Known entries are stated one by one, if the work allows. If not, only their range and whether they differ
    is, so "no point" is still a proof and a point may be spurious.
    """
    checks = add_definedness([*list_room(expanded), *conditions], variables)
    ranges = intervals([*variables, *checks])
    lookups = {table: [e for e in ranges if e.op == LOOKUP and e.args[0] is table] for table in expanded}
    spare = work // _WORK_PER_CONDITION - sum([math.comb(len(reads), 2) for reads in lookups.values()])
    if spare < 0:
        return None
    is_read = {lookup: definedness(lookup) for reads in lookups.values() for lookup in reads}
    for table, reads in lookups.items():
        for lookup in reads:
            stated = _state_range(lookup)
            if table.entries is not None:
                low, high = ranges[lookup.args[1]]
                if len(indices := range(int(max(low, 0)), int(min(high + 1, len(table.entries))))) <= spare:
                    spare -= len(indices)
                    stated += [
                        logical_or(ne(lookup.args[1], k), eq(lookup, table.entries[k])) for k in indices
                    ]
            checks += [_implies(is_read[lookup], condition) for condition in stated]
        for a, b in itertools.combinations(reads, 2):
            same_index, same_entry = eq(a.args[1], b.args[1]), eq(a, b)
            link = eq(same_index, same_entry) if table.injective else _implies(same_index, same_entry)
            checks.append(_implies(is_read[a], _implies(is_read[b], link)))

    new: dict[Expr, Expr] = {}
    for expr in postorder([*variables, *checks, *is_read, *is_read.values()], operands_and_bounds):
        if expr in is_read:
            new[expr] = _variable_within(f"{table_of(expr).name}[{len(new)}]", ranges[expr])
        elif isinstance(expr, Var) and any(new[end] is not end for end in operands_and_bounds(expr)):
            # Its true range is among the checks.
            new[expr] = _variable_within(expr.name, ranges[expr], expr.multiple_of)
        else:
            new[expr] = node(expr.op, *[new[arg] for arg in expr.args]) if expr.args else expr
    unknowns = [expr for expr in new.values() if isinstance(expr, Var)]
    finding = search([new[check] for check in checks], list(dict.fromkeys(unknowns)), work)
    if finding is None or (found := finding.point) is None:
        return finding
    point: Point = {var.name: found[var.name] for var in new if isinstance(var, Var)}
    for table, reads in lookups.items():
        if table.entries is None:
            point[table.name] = {
                evaluate(new[lookup.args[1]], found): evaluate(new[lookup], found)
                for lookup in reads
                if holds([new[is_read[lookup]]], found)
            }
    return Finding(point, finding.method)


def _state_range(lookup: Expr) -> list[Expr]:
    """The symbolic ends. Literal ones are in the range of its variable."""
    table = table_of(lookup)
    ends = ((">=", table.low), ("<", table.high))
    return [node(op, lookup, end) for op, end in ends if end is not None and not isinstance(end, Const)]


def _implies(premise: Expr, conclusion: Expr) -> Expr:
    return conclusion if premise is const(1) else logical_or(logical_not(premise), conclusion)


def _variable_within(name: str, interval: Interval, multiple_of: int = 1) -> Var:
    """Its range is never empty: a lookup of an empty table is not read, and must not remove the point."""
    low, high = interval
    start, stop = (None if math.isinf(end) else const(int(end)) for end in (low, max(low, high) + 1))
    return variable(name, start, stop, multiple_of)
