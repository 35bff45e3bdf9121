"""Layouts or index maps, one after another along an axis."""

from collections.abc import Iterable, Sequence
from typing import cast

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.extents import Extent, is_literal, normalize, weighted_sum
from ..expr.nodes import Expr, ExprLike, as_expr, quote
from ..simplifier.claims import all_of, equal, require
from .formula import bind
from .index_map import IndexMap, build_index_map
from .layout import Layout, layout_of_formula
from .masks import NEVER, choose
from .shapes import Shape, as_axis, coordinates, free_variables, show
from .values import V, formula_of


def concat(values: Iterable[V], axis: ExprLike = 0) -> V:
    """Join layouts of one width, which lie in one buffer, or index maps of one source, along an axis.

    >>> x = Layout.row_major((8,), bits=8)
    >>> concat([x[6:], x[:2]])
    Layout.from_offset((4,), lambda c0: where(c0 < 2, c0 + 6, c0 - 2), bits=8)
    """
    given = _check_kinds(values)
    first = given[0]
    if not first.rank:
        raise ArgumentError("cannot concat values of rank 0: give each an axis with [None]")
    along = as_axis(axis, first.rank)
    for place, value in enumerate(given):
        _check_fit(first, value, place, along)
    sizes = [var for value in given for var in value._sizes]
    parts = [value for value in given if not is_literal(value.shape[along], 0)] or [first]
    return cast(V, (parts[0] if len(parts) == 1 else _join(parts, along))._built_from(sizes))


def _join(parts: Sequence[Layout | IndexMap], along: int) -> Layout | IndexMap:
    first = parts[0]
    starts: list[Extent] = [0]
    for part in parts:
        starts.append(normalize(starts[-1] + part.shape[along]))
    shape = (*first.shape[:along], starts.pop(), *first.shape[along + 1 :])
    source = first.source if isinstance(first, IndexMap) else ()
    # Bound again, so that the sizes which have dropped out of different parts cannot clash.
    formulas = [bind(old.shape, old.coords, old.exprs, valid=old.valid) for old in map(formula_of, parts)]
    coords = coordinates(shape, free_variables([*source, *(var for old in formulas for var in old.free)]))
    in_bits = any(isinstance(part, Layout) and part.form == "bit_offset" for part in parts)
    rows = []
    for part, formula, start in zip(parts, formulas, starts, strict=True):
        inside = (
            *coords[:along],
            coords[along] if is_literal(start, 0) else coords[along] - start,
            *coords[along + 1 :],
        )
        unit = part._unit if in_bits and isinstance(part, Layout) else 1
        read = [as_expr(weighted_sum([(value, unit)])) for value in formula.at(inside)]
        rows.append([formula.valid_at(inside), *read])
    valid, *exprs = _select(coords[along], starts, rows)
    joined = bind(shape, coords, exprs, source, valid).settled(source)
    if isinstance(first, Layout):
        return layout_of_formula(joined, first.bits, in_bits=in_bits)
    return build_index_map(shape, source, joined.exprs, joined.coords, joined.valid)


def _select(index: Expr, starts: Sequence[Extent], rows: Sequence[list[Expr]]) -> list[Expr]:
    """The row, a mask and then what it guards, of the part that holds the index. It is found by bisection."""
    if len(rows) == 1:
        return rows[0]
    half = len(rows) // 2
    left, right = _select(index, starts[:half], rows[:half]), _select(index, starts[half:], rows[half:])
    if left[0] is NEVER:
        left = [NEVER, *right[1:]]
    elif right[0] is NEVER:
        right = [NEVER, *left[1:]]
    return [choose(index < starts[half], a, b) for a, b in zip(left, right, strict=True)]


def _check_kinds(values: object) -> list[Layout | IndexMap]:
    if isinstance(values, Layout | IndexMap | str) or not isinstance(values, Iterable):
        raise ArgumentTypeError(f"concat takes a list of layouts or of index maps, got {quote(values)}")
    given = list(values)
    if not given:
        raise ArgumentError("concat needs at least one layout or index map")
    for place, value in enumerate(given):
        if not isinstance(value, Layout | IndexMap):
            raise ArgumentTypeError(
                f"concat joins layouts or index maps, but item {place} is the {type(value).__name__} "
                f"{quote(value)}"
            )
        if isinstance(value, Layout) != isinstance(given[0], Layout):
            raise ArgumentTypeError(
                "cannot concat a layout and an index map: apply the map to a layout first"
            )
    return given


def _check_fit(first: Layout | IndexMap, value: Layout | IndexMap, place: int, axis: int) -> None:
    def require_same(a: Shape, b: Shape, cause: str) -> None:
        same = len(a) == len(b) and all_of(*map(equal, a, b))
        require(same, ArgumentError, lambda: f"cannot concat items 0 and {place}: {cause}")

    shapes = f"the shapes {show(first.shape)} and {show(value.shape)}"
    require_same((first.rank,), (value.rank,), f"{shapes} differ in rank")
    others = [(*shape[:axis], *shape[axis + 1 :]) for shape in (first.shape, value.shape)]
    require_same(others[0], others[1], f"{shapes} may differ only on axis {axis}")
    if isinstance(first, Layout) and isinstance(value, Layout):
        require_same((first.bits,), (value.bits,), f"their elements have {first.bits} and {value.bits} bits")
    if isinstance(first, IndexMap) and isinstance(value, IndexMap):
        sources = f"they read the sources {show(first.source)} and {show(value.source)}"
        require_same(first.source, value.source, sources)
