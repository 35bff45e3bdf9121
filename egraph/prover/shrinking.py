"""Making a witness small: first its sizes, then its coordinates, and last the entries that it reads.

Most of it is evaluation: one variable, or two together, move towards 0 while the conditions hold. That stalls
where smaller sizes need another coordinate, so boxes of growing reach around the origin are then enumerated.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from ..errors import LimitError, UndefinedError
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Table, Var
from ..expr.walk import operands_and_bounds, postorder, variables
from .boxes import Box, align, length
from .entries import carry_entries, fill_entries, has_legal_entries, unknown_tables
from .enumeration import enumerate_points
from .problem import Point, clamp_value, evaluate_ends, holds, in_range

_EVALUATED_NODES = 200_000
"""The budget of the moves. It is a count, so a witness does not depend on the machine."""
_NODES_WITHOUT_NUMPY = 2_000
_WORK_PER_BOX = 30_000
_REACHES = (1, 2, 3, 4, 8, 16, 64)
"""How many steps from its origin a variable may lie, in each box."""
_NEAREST = 4
"""So many values are tried one by one, before bisection."""
_MOST_PAIRED = 8


def shrink_witness(
    point: Point,
    conditions: Sequence[Expr],
    sizes: Sequence[Expr],
    coords: Sequence[Var] = (),
    accept: Callable[[Point], bool] = lambda point: True,
) -> Point:
    """A small point that is in range, meets the conditions and is accepted, as the given one is.

    Without `coords`, the sizes are the variables that bound others. The result need not be the least.
    Other expressions among the `sizes` only add the entries of tables that they read.

    >>> import restride as rs
    >>> n = rs.size("n")
    >>> i = rs.var("i", n)
    >>> shrink_witness({"i": 700, "n": 900}, [rs.eq(i % 7, 0), i > 0], [n, i])
    {'i': 7, 'n': 8}
    """
    names = variables([*sizes, *coords, *conditions])
    if not all(var.name in point for var in names):
        return point
    bounding = set(postorder([end for var in names for end in operands_and_bounds(var)]))
    later = set(coords or names) - bounding
    first, last = [var for var in names if var not in later], [var for var in names if var in later]
    shrinker = _Shrinker(point, [*in_range(*first, *last), *conditions], [*first, *last], accept, sizes)
    with contextlib.suppress(UndefinedError, LimitError):  # A bound may be too large to compute.
        shrinker.redraw_entries()
        shrinker.descend()
        shrinker.search_boxes(first, free=last)
        shrinker.search_boxes(last, free=())
        shrinker.redraw_entries()
        shrinker.lower_entries()
    return shrinker.point


class _Shrinker:
    """`point` is only ever replaced by one that `attempt` has evaluated."""

    def __init__(
        self,
        point: Point,
        conditions: Sequence[Expr],
        names: Sequence[Var],
        accept: Callable[[Point], bool],
        reading: Sequence[Expr],
    ) -> None:
        self.point, self.conditions, self.names, self.accept = point, conditions, names, accept
        self.price = len(postorder(conditions)) + 1
        self.budget = _EVALUATED_NODES
        self.reading = [*conditions, *reading]
        self.tables = unknown_tables(self.reading)

    def attempt(self, candidate: Point) -> bool:
        self.budget -= self.price
        if self.tables:
            candidate = fill_entries(candidate, self.reading)
            if not has_legal_entries(candidate, self.tables):
                return False
        if passes := holds(self.conditions, candidate) and self.accept(candidate):
            self.point = candidate
        return passes

    def redraw_entries(self) -> None:
        """Choose entries anew, which takes them near 0: a table's all at once, or else one by one."""
        for name in [table.name for table in self.tables]:
            if not self.attempt(self.point | {name: {}}):
                for index in list(self.point.get(name, ())) if self.budget > 0 else ():
                    self.attempt(
                        self.point | {name: {k: v for k, v in self.point[name].items() if k != index}}
                    )

    def lower_entries(self) -> None:
        """Move entries towards 0 alone, and in the pairs and whole tables that an equation may tie."""
        while self.budget > 0:
            before = self.point
            for table in self.tables:
                read = list(self.point.get(table.name, ()))
                pairs = itertools.combinations(read[-_MOST_PAIRED:], 2)
                for indices in (read, *zip(read), *pairs):
                    self.lower_together(table, indices)
            if self.point is before:
                return

    def lower_together(self, table: Table, indices: Sequence[int]) -> None:
        start, origin = self.point, clamp_value(0, *evaluate_ends(table, self.point), 1)
        entries = start.get(table.name, {})
        signs = {k: 1 if entries[k] > origin else -1 for k in indices if k in entries}

        def move(count: int) -> Point:
            return start | {table.name: entries | {k: entries[k] - count * sign for k, sign in signs.items()}}

        self.bisect(min((abs(entries[k] - origin) for k in signs), default=0), move)

    def origin(self, var: Var) -> int:
        """The value nearest 0 that the variable may have at the present sizes."""
        return clamp_value(0, *evaluate_ends(var, self.point), var.multiple_of)

    def distance(self, var: Var) -> int:
        return abs(int(self.point[var.name]) - self.origin(var)) // var.multiple_of

    def descend(self) -> None:
        while self.budget > 0:
            before = self.point
            for var in self.names:
                self.lower([var])
            if self.point is before:  # An equation, such as a collision, may tie one variable to another.
                far = [var for var in self.names if self.distance(var)]
                for pair in itertools.combinations(far[-_MOST_PAIRED:], 2):
                    self.lower(pair)
            if self.point is before:
                return

    def lower(self, group: Sequence[Var]) -> None:
        """Move the variables towards their origins, each by the same number of steps."""
        start = self.point
        steps = {v.name: v.multiple_of * (1 if start[v.name] > self.origin(v) else -1) for v in group}

        def move(count: int) -> Point:
            return self.clamp(start | {name: start[name] - count * step for name, step in steps.items()})

        self.bisect(min(map(self.distance, group)), move)

    def bisect(self, most: int, move: Callable[[int], Point]) -> None:
        """Take as many of `most` steps as leave a witness."""
        failed, kept = -1, most
        while failed + 1 < kept and self.budget > 0:
            left = failed + 1 if failed + 1 < _NEAREST else (failed + kept) // 2
            if self.attempt(move(most - left)):
                kept = left
            else:
                failed = left

    def clamp(self, point: Point) -> Point:
        """Bring back into range the variables whose bounds have moved."""
        with contextlib.suppress(UndefinedError, LimitError):
            if self.tables:
                point = carry_entries(self.point, point, self.reading)
            for var in self.names:
                point[var.name] = clamp_value(point[var.name], *evaluate_ends(var, point), var.multiple_of)
        return point

    def search_boxes(self, group: Sequence[Var], free: Sequence[Var]) -> None:
        """Bring the whole group within the least reach, and then each of it alone. `free` may go anywhere."""
        farthest = max(map(self.distance, group), default=0)
        for reach in itertools.takewhile(lambda reach: reach < farthest, _REACHES):
            if self.search_box(dict.fromkeys(group, reach), free) is not False:
                break
        for var in group[-_MOST_PAIRED:] if free else ():
            if 0 < self.distance(var) <= _NEAREST:
                self.search_box({v: self.distance(v) - (v is var) for v in group}, free)

    def search_box(self, reaches: dict[Var, int], free: Sequence[Var]) -> bool | None:
        """Whether the box has a witness, which is then taken. None if that is too much work to tell."""
        box: Box = {var: (self.point[var.name],) * 2 for var in self.names if var not in {*reaches, *free}}
        for var in self.names:
            low, high = align(var, *intervals([var], dict(box.items()))[var])
            if var in reaches or math.isinf(high - low):
                reach = reaches[var] if var in reaches else max(self.distance(var), _REACHES[-1])
                origin, width = min(max(low, 0), high), reach * var.multiple_of
                low, high = max(low, origin - width), min(high, origin + width)
            if low > high:
                return False
            box[var] = low, high
        if math.prod(length(var, box) for var in box) * self.price <= _NODES_WITHOUT_NUMPY:
            is_found = any(self.attempt(self.point | point) for point in _list_points(box))
        elif (finding := enumerate_points(self.conditions, self.names, _WORK_PER_BOX, box)) is None:
            return None
        else:
            is_found = finding.point is not None and self.attempt(self.point | finding.point)
        if is_found:
            self.descend()
        return is_found


def _list_points(box: Box) -> Iterator[Point]:
    axes = [range(int(low), int(high) + 1, var.multiple_of) for var, (low, high) in box.items()]
    for values in itertools.product(*axes):
        yield {var.name: value for var, value in zip(box, values, strict=True)}
