"""The inverse of a bijective index map."""

import contextlib
from collections.abc import Sequence

from ...errors import ArgumentError, ContradictionError, InternalError, Undecided
from ...expr.extents import Extent, product, weighted_sum
from ...expr.functions import eq, logical_and
from ...expr.nodes import Expr, Var, as_expr, brief, fold
from ...expr.walk import substitute
from ...simplifier.arguments import Facts
from ...simplifier.claims import equal
from ...simplifier.deciding import decide
from ...simplifier.domain import Domain
from ..formula import Formula
from ..index_map import IndexMap, build_index_map
from ..shapes import Shape, coordinates, is_empty, row_major_strides, show
from ..values import facts_about, formula_of
from .collisions import decide_injectivity
from .placement import Placement, check_domain
from .solving import solve_for_coordinates
from .sums import Sums


def invert(index_map: IndexMap, assume: Facts, work: int | None) -> IndexMap:
    shape, source = index_map.shape, index_map.source
    formula = formula_of(index_map)
    facts = facts_about(assume, formula.free, index_map)
    domain = check_domain(formula.free, [index_map], facts, work)
    formula = formula.apart_from(domain.sizes)
    _require_as_many(index_map, facts, domain)
    read = coordinates(source, [*domain.sizes, *shape])
    if domain.is_empty or is_empty(source):
        return build_index_map(source, shape, [0] * len(shape), read)

    # With as many coordinates on both sides, an inverse on one side is the inverse.
    sums = Sums(formula.exprs, formula.coords, domain)
    equations = [(sums.of[entry], var) for entry, var in zip(formula.exprs, read, strict=True)]
    entries = solve_for_coordinates(sums, equations, formula.coords)
    if entries is not None:
        # The derivation is the proof. A search that knows nothing of it gets the chance to find a fault.
        check = _round_trip(formula, entries, read)
        if (point := domain._replace(work=domain.work // 32).decide(check).witness) is not None:
            raise InternalError(
                f"the inverse of {brief(index_map, 200)} fails at {brief(point)}: this is a fault in restride"
            )
    else:
        _require_injective(index_map, formula, domain)
        entries = _bit_matrix_inverse(formula, source, read)
        if entries is None or domain.decide(_round_trip(formula, entries, read)).status != "proved":
            raise Undecided(
                f"no closed form was found for the inverse of {brief(index_map, 200)}: "
                "write it with views, rolls and xors"
            )
    with contextlib.suppress(ContradictionError):  # The shapes may be empty at every size.
        entries = list(domain.simplify(list(map(as_expr, entries))).exprs)
    return build_index_map(source, shape, entries, read)


def _require_as_many(index_map: IndexMap, facts: Sequence[Expr], domain: Domain) -> None:
    counts = product(index_map.shape), product(index_map.source)
    if equal(*counts) is True:
        return
    if not (verdict := decide(eq(*counts), facts, work=domain.work)):
        sizes = f" (at {verdict.witness})" if verdict.witness else ""
        raise ArgumentError(
            f"the index map has no inverse: its shape {show(index_map.shape)} has {brief(counts[0])} "
            f"coordinates, and its source {show(index_map.source)} has {brief(counts[1])}{sizes}"
        )


def _require_injective(index_map: IndexMap, formula: Formula, domain: Domain) -> None:
    number = as_expr(weighted_sum(zip(formula.exprs, row_major_strides(index_map.source), strict=True)))
    flat = Placement(formula.shape, formula.coords, number, 1, 1)
    if (point := decide_injectivity(flat, domain).witness) is not None:
        first, second = (tuple(point[var.name] for var in one.coords) for one in (flat, flat.prime()))
        sizes = {var.name: point[var.name] for var in domain.sizes}
        raise ArgumentError(
            f"the index map has no inverse: {show(first)} and {show(second)} read the same coordinate"
            + (f" (at {sizes})" if sizes else "")
        )


def _round_trip(formula: Formula, entries: Sequence[Extent], read: Sequence[Var]) -> Expr:
    back = substitute(list(map(as_expr, entries)), dict(zip(read, formula.exprs, strict=True)))
    return logical_and(1, *map(eq, back, formula.coords))


def _bit_matrix_inverse(formula: Formula, source: Shape, read: Sequence[Var]) -> list[Extent] | None:
    """What the inverse would be if each bit of the result were an xor of bits of the coordinates.

    That covers Gray codes, and swizzles that read bits which they also change. It is only a guess.
    """
    extents = [extent for extent in (*formula.shape, *source) if isinstance(extent, int)]
    if formula.free or any(extent.bit_count() != 1 for extent in extents):
        return None
    axes = list(zip(extents, map(int, row_major_strides(formula.shape)), strict=False))  # type: ignore[arg-type]
    steps = row_major_strides(source)

    def image(number: int) -> int:
        entries = formula.at([number // step % extent for extent, step in axes])
        return int(weighted_sum(zip(entries, steps, strict=True)))  # type: ignore[arg-type]

    width, zero = sum(extent.bit_length() - 1 for extent, _ in axes), image(0)
    rows = [(image(1 << bit) ^ zero, 1 << bit) for bit in range(width)]
    for bit in range(width):  # Gauss-Jordan elimination, after which row `bit` has the image `1 << bit`.
        place = next((place for place in range(bit, width) if rows[place][0] >> bit & 1), None)
        if place is None:
            return None
        pivot, rows[place] = rows[place], rows[bit]
        rows = [
            (seen ^ pivot[0], made ^ pivot[1]) if seen >> bit & 1 else (seen, made) for seen, made in rows
        ]
        rows[bit] = pivot
    masks: dict[int, int] = {}  # The bits that move by the same distance move together.
    for bit, (_, made) in enumerate(rows):
        for target in range(width):
            if made >> target & 1:
                masks[target - bit] = masks.get(target - bit, 0) | 1 << bit
    given = as_expr(weighted_sum(zip(read, steps, strict=True))) ^ zero
    moved = [(given & mask) << max(distance, 0) >> max(-distance, 0) for distance, mask in masks.items()]
    number = fold("^", [0, *moved])
    return [number // step % extent for extent, step in axes]
