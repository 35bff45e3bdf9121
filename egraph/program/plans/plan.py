"""A plan: steps in order, and the buffers that they read and write."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...expr.extents import Extent, normalize
from ...expr.nodes import Expr, Var
from ...expr.numpy_functions import NotAnArray
from ...layout.index_map import IndexMap
from ...layout.layout import Layout
from .descriptors import Descriptor
from .kernels import Kind


class Stored(NamedTuple):
    """A tensor in memory."""

    buffer: int
    """A place in the plan's `buffers`."""
    layout: Layout
    dtype: str


class Buffer(NamedTuple):
    """Memory. The caller owns inputs and outputs, and only outputs and temporaries are written."""

    name: str
    role: Literal["input", "constant", "output", "temporary"]
    holds: Stored | None = None
    """The one tensor of a buffer that is no temporary."""
    size: Extent | None = None
    """The bytes of a temporary."""
    value: str | Expr | None = None
    """A constant's number as text, or its expression in the sizes."""


class Step(NamedTuple):
    """One kernel, or a view, which only names another reading of its input's buffer."""

    kind: Kind
    kernel: str
    """Such as "add" or "sum"."""
    inputs: tuple[Stored, ...]
    output: Stored
    bytes_moved: Extent = 0
    arithmetic: Extent = 0
    launches: Extent = 0
    axis: int | None = None
    """Of a reduction, counted as NumPy does."""
    index_map: IndexMap | None = None
    """Of a view or a materialisation."""
    descriptor: Descriptor | None = None
    """Of a matrix product."""
    frees: tuple[int, ...] = ()
    """The temporaries whose contents no later step reads."""


@dataclass(frozen=True, slots=True, repr=False)
class Plan(NotAnArray):
    """What `Program.plan` chose. `print` shows it as a table. Symbolic sizes give symbolic figures.

    >>> import restride as rs
    >>> p = rs.Program()
    >>> p.output("y", p.input("x", (4, 6), "f32").T.exp().sum(0))
    >>> plan = p.plan()
    >>> [step.kind for step in plan.steps], plan.bytes_moved, plan.temporary_bytes
    (['view', 'elementwise', 'reduce'], 304, 96)
    """

    steps: tuple[Step, ...]
    buffers: tuple[Buffer, ...]
    sizes: tuple[Var, ...]
    """The symbolic sizes."""

    @property
    def bytes_moved(self) -> Extent:
        """What all steps read and write."""
        return normalize(sum(step.bytes_moved for step in self.steps))

    @property
    def launches(self) -> Extent:
        """The number of kernel calls."""
        return normalize(sum(step.launches for step in self.steps))

    @property
    def temporary_bytes(self) -> Extent:
        """The memory needed beside the inputs and the outputs."""
        return normalize(sum(buffer.size for buffer in self.buffers if buffer.size is not None))

    def run(self, inputs: Mapping[str, Any], *, sizes: Mapping[str, int] | None = None) -> dict[str, Any]:
        """Execute the steps on flat NumPy buffers. Arrays go in and out by name, in their logical shapes.

        `sizes` gives the symbolic sizes that the inputs' shapes do not settle.

        >>> import numpy as np, restride as rs
        >>> p = rs.Program()
        >>> p.output("y", p.input("x", (rs.size("n"), 2), "i32").T * 2)
        >>> p.plan().run({"x": np.array([[1, 2]], np.int32)})["y"].tolist()
        [[2], [4]]
        """
        from .running import execute

        return execute(self, inputs, sizes)

    def to_json(self) -> str:
        """The plan as text, which `from_json` and `restride plan` read.

        >>> import restride as rs
        >>> p = rs.Program()
        >>> p.output("y", p.input("x", (4,), "f32").exp())
        >>> p.plan().to_json()[:22]
        '{"restride_plan": 1, "'
        """
        from .storing import as_json

        return as_json(self)

    @staticmethod
    def from_json(text: str | bytes) -> Plan:
        """The plan that `to_json` wrote, in this release or an earlier one.

        >>> import restride as rs
        >>> p = rs.Program()
        >>> p.output("y", p.input("x", (4,), "f32").exp())
        >>> Plan.from_json(p.plan().to_json()) == p.plan()
        True
        """
        from .storing import from_json

        return from_json(text)

    def __str__(self) -> str:
        from .table import as_table

        return as_table(self)

    def __repr__(self) -> str:
        return f"<Plan of {len(self.steps)} steps that move {self.bytes_moved} bytes>"
