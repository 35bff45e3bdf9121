"""How many elements along an axis can be loaded at once, and from what addresses."""

import math
from collections.abc import Sequence

from ...expr.extents import Extent, evaluate_extent, is_literal, is_multiple, plain
from ...expr.functions import eq, logical_and, logical_not, logical_or, ne, where
from ...expr.nodes import Expr, const
from ...simplifier.arguments import Facts
from ..layout import Layout
from ..masks import ALWAYS, choose
from ..shapes import as_axis
from .placement import place_layouts
from .sums import Sums


class Vectors:
    def __init__(self, layout: Layout, axis: int, assume: Facts, work: int | None) -> None:
        self.layout = layout if layout.rank else layout[None]
        self.axis = as_axis(axis, self.layout.rank)
        self.domain, (self.placement,) = place_layouts([self.layout], assume, work)
        self.steps = None if self.domain.is_empty else self._linear()

    def _linear(self) -> list[Extent] | None:
        """The step along each axis and then the start, in bits, if the offset is linear."""
        address, coords = self.placement.address, self.placement.coords
        sums = Sums([address], coords, self.domain)
        if self.placement.masks or not sums.is_linear:
            return None
        weights = dict(sums.of[address].terms)
        return [*(weights.get(var, 0) for var in coords), sums.of[address].start]

    def length(self) -> int:
        """The common divisor of the extent and of every index at which a gap opens or the mask changes."""
        shape, coords, offset, unit, bits, valid, _ = self.placement
        extent, index = shape[self.axis], coords[self.axis]
        if self.domain.is_empty:
            return 1
        if self.steps is not None:
            step = self.steps[self.axis]
            ends = (
                (extent if step == bits else 1) if isinstance(step, int) else where(eq(step, bits), extent, 1)
            )
        else:
            before = self.placement.at([var - 1 if var is index else var for var in coords])
            has_gap = ne((offset - before.offset) * unit, bits)
            if valid is not ALWAYS:
                has_gap = where(valid, logical_or(logical_not(before.valid), has_gap), before.valid)
                extent = where(valid, extent, 0)  # Sizes without an element do not count.
            ends = where(logical_and(index > 0, has_gap), index, extent)
        return max(self._common_divisor([extent, ends], "the vector length"), 1)

    def alignment(self) -> int:
        if self.domain.is_empty:
            return 0
        shape, coords, _, unit, _, valid, _ = self.placement
        length, index = self.length(), coords[self.axis]
        if self.steps is None:
            start = self.placement.offset_at(
                [var // length * length if var is index else var for var in coords]
            )
            return self._common_divisor([choose(valid, start, const(0))], "the alignment") * unit
        parts = [self.steps[-1]]
        for var, extent, step in zip(coords, shape, self.steps, strict=False):
            pace = length if var is index else 1
            if not is_literal(extent, pace):
                parts.append(step * pace if isinstance(extent, int) else where(extent > pace, step * pace, 0))
        return self._common_divisor(parts, "the alignment")

    def _common_divisor(self, values: Sequence[Extent], what: str) -> int:
        """The greatest common divisor of all that the values take. Each counterexample at least halves it."""
        common = math.gcd(*[value for value in map(plain, values) if isinstance(value, int)])
        for value in map(plain, values):
            while isinstance(value, Expr) and not (common and is_multiple(value, common)):
                verdict = self.domain.decide(eq(value % common if common else value, 0))
                if verdict.status == "unknown":
                    self.domain.give_up(what, self.layout)
                if verdict._point is None:
                    break
                common = math.gcd(common, evaluate_extent(value, verdict._point))
        return common
