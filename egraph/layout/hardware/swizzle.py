"""XOR swizzles of a layout's addresses."""

from typing import Literal, NamedTuple, TypeAlias, overload

from ...errors import ArgumentError, ArgumentTypeError, LimitError
from ...expr.extents import Extent
from ...expr.functions import eq, logical_or
from ...expr.nodes import Expr, Var, as_expr, brief, const, quote, variable
from ...simplifier.claims import require
from ..layout import Layout, address, build_layout, offset_formula
from ..shapes import as_extent
from ..values import masks_of

Unit: TypeAlias = Literal["bits", "bytes", "elements"]

MAX_SWIZZLED_BITS = 64
"""A swizzle reads and flips only this many of an address's lowest bits."""


class Swizzle(NamedTuple):
    """CuTe's `Swizzle<width, base, shift>` on plain offsets. It is its own inverse."""

    width: int
    base: int
    shift: int

    @property
    def mask(self) -> int:
        """The bits that are read."""
        return ((1 << self.width) - 1) << (self.base + max(self.shift, 0))

    @overload
    def __call__(self, offset: int) -> int: ...
    @overload
    def __call__(self, offset: Expr) -> Expr: ...
    def __call__(self, offset: Extent) -> Extent:
        if not self.width:
            return offset
        field = offset & self.mask
        return offset ^ (field >> self.shift if self.shift > 0 else field << -self.shift)

    def __str__(self) -> str:
        return f"Sw<{self.width},{self.base},{self.shift}>"


def apply_swizzle(layout: Layout, count: int, base: int, shift: int, *, unit: Unit) -> Layout:
    mix = check_swizzle(as_integer(count, "count"), as_integer(base, "base"), as_integer(shift, "shift"))
    if not isinstance(unit, str) or unit not in ("bits", "bytes", "elements"):
        error = ArgumentError if isinstance(unit, str) else ArgumentTypeError
        raise error(f'unit is "bits", "bytes" or "elements", got {quote(unit)}')
    if not mix.width or layout.is_empty:
        return layout
    unit_bits = {"bits": 1, "bytes": 8, "elements": layout.bits}[unit]
    run_bits = unit_bits << mix.base  # Aligned runs of this length move as wholes.
    formula = offset_formula(layout)
    if layout.form != "bit_offset" and run_bits % layout.bits == 0:
        in_elements = mix._replace(base=(run_bits // layout.bits).bit_length() - 1)
        offset = in_elements(formula.exprs[0])
        return build_layout(
            "element_offset", layout.shape, layout.bits, [offset], formula.coords, formula.valid
        )._built_from(layout._sizes)

    def moved(bit: Extent) -> Extent:
        if unit_bits & (unit_bits - 1):
            return mix(bit // unit_bits) * unit_bits + bit % unit_bits
        return mix._replace(base=run_bits.bit_length() - 1)(bit)

    first = as_expr(address(layout, formula.coords))
    inside = _bit_of_element(layout.bits, [var.name for var in formula.free])
    # The swizzle repeats, so the search for a split element need only XOR bounded numbers.
    place = first % (run_bits << (mix.width + abs(mix.shift)))
    moves_together = eq(moved(place + inside), moved(place) + inside)
    # This implies the claim above, and without an XOR it can be proved for unbounded sizes.
    in_one_run = first % run_bits + layout.bits <= run_bits
    require(
        logical_or(in_one_run, moves_together),
        ArgumentError,
        lambda: (
            f"{mix} in {unit} moves runs of {run_bits} bits, and would split an element of {layout.bits} "
            "bits: raise the base, or pad the layout so that no element crosses the end of a run"
        ),
        masks_of(layout),
    )
    return build_layout(
        "bit_offset", layout.shape, layout.bits, [moved(first)], formula.coords, formula.valid
    )._built_from(layout._sizes)


def _bit_of_element(bits: int, taken: list[str]) -> Var:
    name = "bit"
    while name in taken:
        name += "_"
    return variable(name, const(0), const(bits))


def check_swizzle(count: int, base: int, shift: int) -> Swizzle:
    mix = Swizzle(count, base, shift)
    if count < 0 or base < 0:
        raise ArgumentError(f"a swizzle's count and base are at least 0, got {brief(mix)}")
    if abs(shift) < count:
        raise ArgumentError(
            f"the two bit fields of {brief(mix)} overlap: the shift must be at least the count, up or down"
        )
    if count + base + abs(shift) > MAX_SWIZZLED_BITS:
        raise LimitError(f"{brief(mix)} reaches past the limit of {MAX_SWIZZLED_BITS} address bits")
    return mix


def as_integer(value: object, role: str) -> int:
    number = as_extent(value, role)
    if not isinstance(number, int):
        raise ArgumentTypeError(f"{role} must be an integer, got `{brief(number)}`")
    return number
