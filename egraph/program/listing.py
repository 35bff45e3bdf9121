"""A tensor program as a flat, immutable list of operations."""

from typing import Any, NamedTuple

from ..expr.nodes import Expr, Var
from ..expr.walk import variables
from ..layout.dtypes import DType, as_dtype
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.shapes import Shape, show
from ..layout.values import sizes_of

FLOATS = tuple(map(as_dtype, ("f16", "bf16", "f32", "f64")))
INTEGERS = tuple(map(as_dtype, ("i8", "u8", "i16", "u16", "i32", "i64")))
"""The types that have arithmetic. The others can be viewed, copied and cast."""


def accumulator(dtype: DType) -> DType:
    """The type in which sums and matrix products are worked out, before they round once."""
    return as_dtype("f32") if dtype in FLOATS[:2] else dtype


class Operation(NamedTuple):
    name: str
    operands: tuple[int, ...]
    """Places of earlier operations."""
    shape: Shape
    dtype: DType
    detail: Any = None
    """An input's name, a constant's text or expression, a view's index map, or a reduction's axis."""
    is_implicit: bool = False
    """Whether this is a view that the user did not write, such as the broadcast of an operand."""


class Port(NamedTuple):
    """An input or an output."""

    name: str
    place: int
    layout: Layout


class Listing(NamedTuple):
    operations: tuple[Operation, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __repr__(self) -> str:
        inputs, outputs = (show([port.name for port in ports]) for ports in (self.inputs, self.outputs))
        return f"<Program from {inputs} to {outputs}>"

    def live(self) -> list[int]:
        """The places of the inputs and of whatever an output needs, in order."""
        needed = {port.place for port in (*self.inputs, *self.outputs)}
        for place in reversed(range(len(self.operations))):
            if place in needed:
                needed.update(self.operations[place].operands)
        return sorted(needed)

    def sizes(self) -> list[Var]:
        """The free variables, each after those in its bounds."""
        found = [var for port in (*self.inputs, *self.outputs) for var in sizes_of(port.layout)]
        for place in self.live():
            detail = self.operations[place].detail
            if isinstance(detail, Expr | IndexMap):
                found += sizes_of(detail)
        return variables(dict.fromkeys(found))
