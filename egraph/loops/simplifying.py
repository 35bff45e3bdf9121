"""The cheapest way to write a nest's bounds, masks and indices, each priced by how often it runs."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import ContradictionError, UndefinedError
from ..expr.nodes import Const, Expr, const, fold, is_condition, node, variable
from ..expr.operators import DIVISIONS
from ..expr.signs import interval_of
from ..expr.walk import conjuncts, declarations, postorder, substitute, variables
from ..layout.masks import ALWAYS, NEVER, settle
from ..prover.satisfiability import has_no_point
from ..simplifier import arithmetic
from ..simplifier.inequalities import Inconsistent
from ..simplifier.joint import Row, choose_row, may_be_empty, may_replace, simplify_alike
from ..simplifier.outcome import Options
from ..simplifier.pruning import prune
from ..simplifier.selection.frequencies import LoopCost
from ..simplifier.selection.grouping import RING, Levels
from .nest import LoopNest, build_nest, range_of
from .ranges import is_selection

_HIDDEN_STRIDE = 0.5
_NO_POINT = (ContradictionError, UndefinedError, Inconsistent)
"""What the engine raises if a part is never read. In a nest that is no fault, and the part stays."""


class _Part(NamedTuple):
    """A bound, a mask or an index, with what holds wherever it is read."""

    expr: Expr
    facts: tuple[Expr, ...]


def simplify_nest(nest: LoopNest, options: Options) -> LoopNest:
    """The same loops and points. The whole is never dearer, by `LoopCost.price`."""
    cost = LoopCost(options.cost, nest.loops)
    options = options._replace(cost=cost, for_machine=False)
    alone: dict[_Part, Expr] = {}

    def simplify(expr: Expr, facts: tuple[Expr, ...], depth: int) -> _Part:
        part = _Part(expr, (*facts, *_list_running(nest, depth, expr)))
        if is_selection(expr, nest):
            test = expr.args[0]
            branches = zip(expr.args[1:], (test, node("not", test)), strict=True)
            alone[part] = node("where", test, *[simplify_piece(*each, facts, depth) for each in branches])
        elif part not in alone:
            alone[part] = _simplify_part(part, options, is_plain=not nest.facts and _is_polynomial(expr))
        return part

    def simplify_piece(expr: Expr, test: Expr, facts: tuple[Expr, ...], depth: int) -> Expr:
        """The rules are slow on ranges that select, and have little but divisions left to respell."""
        if depth == len(nest.loops) and not any(each.op in DIVISIONS for each in postorder([expr])):
            return prune([expr])[0]
        return alone[simplify(expr, (*facts, test) if depth == len(nest.loops) else facts, depth)]

    # A fact about a loop need hold only at the points, and a bound is read even where there is none.
    about_sizes = tuple([fact for fact in nest.facts if set(nest.loops).isdisjoint(variables([fact]))])
    parts = [simplify(end, about_sizes, k) for k, loop in enumerate(nest.loops) for end in range_of(loop)]
    depth, masks = len(nest.loops), {}
    for name, given in nest.valid.items():
        part = simplify(given, nest.facts, depth)
        masks[name] = alone[part] = _drop_proved(_Part(alone[part], part.facts))
        parts.append(simplify(masks[name], (), 0) if isinstance(masks[name], Const) else part)
    for name, index in nest.indices.items():
        mask = masks.get(name, ALWAYS)
        facts = nest.facts if isinstance(mask, Const) else (*nest.facts, mask)
        parts.append(simplify(const(0) if mask is NEVER else index, facts, depth))

    def admits(place: int, expr: Expr) -> bool:
        part = parts[place]
        with contextlib.suppress(*_NO_POINT):
            return may_replace([alone[part], part.expr], expr, part.facts, options)
        return False

    inputs, joint = tuple([part.expr for part in parts]), _simplify_jointly(parts[2 * depth :], options)
    rows = [tuple([found.get(part, alone[part]) for part in parts]) for found in (alone, joint)]
    rows += [tuple(settle(inputs, ())), inputs] if masks else [inputs]
    rank = functools.partial(_rank, cost, cost.price(inputs))
    return _rebuild(nest, choose_row(rows, cost.levels, rank, admits))


def _rank(cost: LoopCost, ceiling: float, row: Row) -> tuple[float, ...]:
    """Within the input's price, a plain innermost stride is worth a little work further out."""
    order, levels, price = postorder(row), cost.levels, cost.price(row)
    hidden = [levels[expr] for expr in order if _hides_stride(expr, levels)]
    penalty = _HIDDEN_STRIDE * cost.runs[-1] * hidden.count(len(cost.runs) - 1)
    backward = sum([expr.op == "+" and levels[expr.args[0]] > levels[expr.args[1]] > 0 for expr in order])
    return price > ceiling, price + penalty, len(hidden), backward, len(order)


def _list_running(nest: LoopNest, depth: int, expr: Expr) -> list[Expr]:
    """That the outermost `depth` loops have a trip. The engine knows it of those that `expr` mentions."""
    doubtful = [loop for loop in nest.loops[:depth] if may_be_empty(loop)] if expr.args else []
    mentioned = declarations([expr]) if doubtful else []
    return [node("<", loop, range_of(loop)[1]) for loop in doubtful if loop not in mentioned]


def _is_polynomial(root: Expr) -> bool:
    """Whether regrouping does all that the engine would. That also drops a variable with one value."""
    return all(
        expr.op in RING if expr.args else isinstance(expr, Const) or operator.ne(*interval_of(expr))
        for expr in postorder([root])
    )


def _simplify_part(part: _Part, options: Options, *, is_plain: bool) -> Expr:
    if part.expr.args and not is_plain:
        with contextlib.suppress(*_NO_POINT):
            return arithmetic.simplify([part.expr], part.facts, options).exprs[0]
    return prune([part.expr])[0]


def _simplify_jointly(parts: Sequence[_Part], options: Options) -> dict[_Part, Expr]:
    alike: dict[tuple[Expr, ...], list[Expr]] = {}
    for expr, facts in parts:
        if not _is_polynomial(expr):
            alike.setdefault(facts, []).append(expr)
    found: dict[_Part, Expr] = {}
    for facts, roots in alike.items():
        with contextlib.suppress(*_NO_POINT):
            found |= {_Part(root, facts): new for root, new in simplify_alike(roots, facts, options).items()}
    return found


def _drop_proved(part: _Part) -> Expr:
    """A mask without the conditions that a short search proves to hold, or 0 if it never holds."""
    mask, facts = part
    if isinstance(mask, Const):
        return mask
    names = variables([mask, *facts])
    if has_no_point([*facts, mask], names):
        return NEVER
    conditions, kept = conjuncts([mask]) if is_condition(mask) else [mask], list[Expr]()
    for condition in conditions:
        if not has_no_point([*facts, *kept, node("not", condition)], names):
            kept.append(condition)
    return mask if len(kept) == len(conditions) else fold("and", kept or [ALWAYS])


def _hides_stride(expr: Expr, levels: Levels) -> bool:
    """Whether it multiplies a sum of several levels, as (o*7 + i)*4 does."""
    sums = [arg for arg in expr.args if arg.op in ("+", "-") and levels[arg] == levels[expr]]
    return expr.op == "*" and any([levels[each.args[0]] != levels[each.args[1]] for each in sums])


def _rebuild(nest: LoopNest, row: Row) -> LoopNest:
    """The row holds each loop's two ends, then the masks, then the indices."""
    moved: dict[Expr, Expr] = {}
    loops = []
    for k, loop in enumerate(nest.loops):
        low, high = substitute(row[2 * k : 2 * k + 2], moved)
        loops.append(variable(loop.name, low, high))
        moved[loop] = loops[-1]
    rest = iter(substitute([*row[2 * len(loops) :], *nest.original.values(), *nest.facts], moved))
    valid, indices = ({name: next(rest) for name in named} for named in (nest.valid, nest.indices))
    return build_nest(loops, indices, valid, {first: next(rest) for first in nest.original}, list(rest))
