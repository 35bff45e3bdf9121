"""Whether the elements of a padded layout follow each other without gaps, whatever the shape of its mask.

They do if their addresses rise with their coordinates, and each but the last has one right behind it.
"""

from collections.abc import Sequence
from typing import TypeAlias

from ...expr.definedness import definedness
from ...expr.extents import is_literal
from ...expr.functions import eq, logical_not, logical_or, where
from ...expr.nodes import Expr, const
from ...expr.walk import evaluate
from ...prover.exhaustive import QUICK_ENUMERATION
from ...prover.problem import Point
from ...prover.tables import tabulate
from ...prover.verdict import Verdict
from ...simplifier.domain import Domain
from .cases import is_element, split_cases
from .placement import Placement, decide_at_sizes
from .solving import guess_coordinate
from .span import find_extremes
from .sums import Sums

_MOST_ORDERS = 64

Order: TypeAlias = tuple[int, ...]
_Step: TypeAlias = tuple[int, ...]
"""The signs of the differences between two coordinates, of which the first has the lower address."""


def decide_contiguity(placement: Placement, domain: Domain, given: Order | None) -> tuple[Verdict, Order]:
    """The verdict for this order of the axes, or for the best one, and that order."""
    steps: set[_Step] = set()
    verdict = _decide(placement, domain, given, steps)
    return verdict, given or _find_order(placement, steps) or ()


def _decide(placement: Placement, domain: Domain, given: Order | None, steps: set[_Step]) -> Verdict:
    """`steps` receives those that the order must agree with."""

    def at_one_size(sizes: Point) -> Verdict:
        own: set[_Step] = set()
        verdict = _decide(placement.at_sizes(domain.sizes, sizes), domain.at_one_size(), given, own)
        steps.update(own)
        return verdict

    has_address = domain.assuming(placement.masks).decide(definedness(placement.offset), placement.coords)
    if has_address.status != "proved":
        return has_address
    if not domain.is_static:
        verdict = decide_at_sizes(domain, placement.shape, at_one_size)
    else:
        verdict = _by_table(placement, min(domain.work, QUICK_ENUMERATION), given, steps)
    verdict = _by_claims(placement, domain, given, steps) if verdict is None else verdict
    if verdict.status == "unknown" and domain.is_static:
        found = _by_table(placement, domain.work, given, steps)
        return verdict if found is None else found
    if verdict.status != "refuted" and given is None and _find_order(placement, steps) is None:
        return Verdict("unknown", None, "the dense order depends on the sizes")
    return verdict


def _find_order(placement: Placement, steps: set[_Step]) -> Order | None:
    """An order in which each step goes forward. An axis that no step goes back on can always come next."""
    axes = range(len(placement.shape))
    long = [axis for axis in axes if not is_literal(placement.shape[axis], 1)]
    left, order = list(long), []
    while left:
        axis = next((axis for axis in left if all(step[axis] >= 0 for step in steps)), None)
        if axis is None:
            return None
        left.remove(axis)
        order.append(axis)
        steps = {step for step in steps if not step[axis]}
    return tuple(order[long.index(axis)] if axis in long else axis for axis in axes)


def _by_table(placement: Placement, work: int, given: Order | None, steps: set[_Step]) -> Verdict | None:
    table = tabulate(placement.address, placement.coords, placement.extents, work, placement.valid)
    if table is None:
        return None
    import numpy as np

    addresses, numbers = table
    if len(numbers) < 2:
        return Verdict("proved", None, "enumeration")
    coords = np.stack(np.unravel_index(numbers, placement.extents), axis=1)
    signs = np.sign(np.diff(coords, axis=0))
    steps.update(map(tuple, signs.tolist()))
    order = given or _find_order(placement, steps) or tuple(range(len(placement.shape)))
    in_order = np.lexsort(coords.T[list(order[::-1])])
    (breaks,) = np.nonzero(np.diff(addresses[in_order]) != placement.bits)
    if not len(breaks):
        return Verdict("proved", None, "enumeration")
    return Verdict("refuted", placement.unravel(int(numbers[in_order[breaks[0] + 1]])), "enumeration")


def _by_claims(placement: Placement, domain: Domain, given: Order | None, steps: set[_Step]) -> Verdict:
    a, b = placement, placement.prime()
    both = domain.assuming(a.masks + b.masks)
    for _ in range(_MOST_ORDERS):
        if (order := given or _find_order(a, steps)) is None:
            break
        rises = logical_or(logical_not(_precedes(b, a, order)), a.address >= b.address + a.bits)
        verdict = both.decide(rises, a.coords + b.coords)
        if verdict.status == "proved":
            return _decide_gaps(a, domain)
        if (point := verdict.witness) is None:
            return verdict
        if given or evaluate(b.address - a.address, point) < a.bits:
            return verdict
        moves = [point[y.name] - point[x.name] for x, y in zip(a.coords, b.coords, strict=True)]
        steps.add(tuple((move > 0) - (move < 0) for move in moves))
        if domain.is_static and _find_order(a, steps) is None:
            return verdict
    return domain.unknown()


def _precedes(a: Placement, b: Placement, order: Sequence[int]) -> Expr:
    earlier = const(0)
    for axis in order[::-1]:
        earlier = where(eq(a.coords[axis], b.coords[axis]), earlier, a.coords[axis] < b.coords[axis])
    return earlier


def _decide_gaps(placement: Placement, domain: Domain) -> Verdict:
    """Whether each element but the first has one right before it, which undoing the layout should find."""
    ends = find_extremes(placement, domain)
    if ends is None:
        return domain.unknown()
    before = placement.offset - placement.bits // placement.unit
    found = [eq(placement.offset, ends.low)]
    for case in split_cases(placement):
        sums = Sums([case.offset], case.coords, domain, case.masks)
        coord = guess_coordinate(sums, sums.of[case.offset], before, case.coords, 0)
        found.append(is_element(placement, coord, [before]))
    verdict = domain.assuming(placement.masks).decide(logical_or(*found), placement.coords)
    if (point := verdict.witness) is None:
        return verdict
    # The guess may be at fault, so the gap itself is proved.
    if domain.tables:
        return domain.unknown()
    there = placement.at_sizes(domain.sizes, point)
    gap = (
        domain.at_one_size()
        .assuming(there.masks)
        .decide(logical_not(eq(there.offset, evaluate(before, point))))
    )
    return verdict if gap.status == "proved" else domain.unknown()
