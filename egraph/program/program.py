"""Writing down a tensor program."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from ..errors import ArgumentError, ArgumentTypeError, UndefinedError
from ..expr.definedness import definedness
from ..expr.extents import is_literal, plain
from ..expr.nodes import Expr, Table, Var, brief, quote
from ..expr.numpy_functions import NotAnArray
from ..expr.walk import tables, variables
from ..layout.dtypes import DType, as_dtype
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS
from ..layout.shapes import OneOrMany, Shape, as_shape, show
from ..layout.values import parts_of, sizes_of
from ..simplifier.claims import all_of, equal, nonempty, require
from .listing import FLOATS, INTEGERS, Listing, Operation, Port
from .tensor import Tensor, tensor_at

if TYPE_CHECKING:
    from .planner.baselines import Baselines
    from .plans.plan import Plan


class Program(NotAnArray):
    """Inputs, operations on them, and outputs. `plan` chooses a layout and a kernel for every value.

    >>> p = Program()
    >>> x, w = p.input("x", (64, 32), "f16"), p.input("w", (48, 32), "f16")
    >>> p.output("y", x @ w.T)
    >>> [step.kind for step in p.plan().steps if step.kind != "view"]
    ['matmul']
    """

    def __init__(self) -> None:
        self._operations: list[Operation] = []
        self._inputs: dict[str, Port] = {}
        self._outputs: dict[str, Port] = {}
        self._sizes: dict[str, Var | Table] = {}

    def input(self, name: str, shape: OneOrMany, dtype: object, *, layout: Layout | None = None) -> Tensor:
        """A tensor that the caller supplies and that is never written. By default it is row-major.

        >>> import restride as rs
        >>> Program().input("x", (4, 6), "f32", layout=rs.Layout.strided((4, 6), (8, 1), bits=32))
        <Tensor f32 (4, 6)>
        """
        _check_name(name, "input", self._inputs)
        extents, element = as_shape(shape), as_dtype(dtype)
        placed = _check_layout(layout, extents, element, f"the input {quote(name)}")
        self._note_sizes(placed)
        tensor = self._append(Operation("input", (), placed.shape, element, name))
        self._inputs[name] = Port(name, tensor._place, placed)
        return tensor

    def constant(self, value: float | Expr, dtype: object) -> Tensor:
        """A tensor without axes that holds a number, rounded to its type, or the value of a symbolic size.

        >>> Program().constant(0.5, "f16").broadcast_to((2, 3))
        <Tensor f16 (2, 3)>
        """
        element = as_dtype(dtype)
        return self._append(Operation("constant", (), (), element, check_constant(value, element)))

    def output(self, name: str, tensor: Tensor, *, layout: Layout | None = None) -> None:
        """Ask for a tensor in a buffer of its own. The layout, by default row-major, must be injective.

        >>> import restride as rs
        >>> p = Program()
        >>> p.output("y", p.input("x", (4, 6), "f32") * 2, layout=rs.Layout.column_major((4, 6), bits=32))
        """
        _check_name(name, "output", self._outputs)
        subject = f"the output {quote(name)}"
        if not isinstance(tensor, Tensor):
            raise ArgumentTypeError(f"{subject} must be a tensor of the program, got {quote(tensor)}")
        if tensor._program is not self:
            raise ArgumentError(f"{subject} is {tensor!r}, which belongs to a different program")
        placed = _check_layout(layout, tensor.shape, tensor._operation.dtype, subject)
        if placed.form not in ("row_major", "column_major") and not (verdict := placed.is_injective()):
            raise ArgumentError(
                f"{subject} cannot be written in {brief(placed, 200)}: it is not injective, "
                f"since two elements share memory at {brief(verdict.witness, 200)}"
            )
        self._note_sizes(placed)
        self._outputs[name] = Port(name, tensor._place, placed)

    def plan(
        self,
        *,
        sizes: Mapping[str, int] | None = None,
        relax_rounding: bool = False,
        launch_bytes: int = 1024,
        method: Literal["greedy", "optimal"] = "greedy",
    ) -> Plan:
        """The cheapest steps found that compute the outputs, at every value of the symbolic sizes.

        Costs are compared at `sizes`, and a launch counts as moving `launch_bytes`. `relax_rounding` allows
        steps that round less often than the program does. `method` names the DAG extractor.

        >>> p = Program()
        >>> p.output("y", p.input("x", (4, 6), "f32").T + 1)
        >>> p.plan().temporary_bytes
        0
        """
        from .planner.planning import make_plan

        return make_plan(self._listing(), sizes, relax_rounding, launch_bytes, method)

    def baselines(self) -> Baselines:
        """The bytes that the program moves as written, under two simple policies for its views.

        >>> p = Program()
        >>> p.output("y", p.input("x", (4, 6), "f32").T.exp())
        >>> p.baselines()
        Baselines(every_view=384, numpy_reshape=192)
        """
        from .planner.baselines import measure_baselines

        return measure_baselines(self._listing())

    def __repr__(self) -> str:
        return repr(Listing((), tuple(self._inputs.values()), tuple(self._outputs.values())))

    def _listing(self) -> Listing:
        if not self._outputs:
            raise ArgumentError("the program has no output: name one with output(name, tensor)")
        return Listing(tuple(self._operations), tuple(self._inputs.values()), tuple(self._outputs.values()))

    def _append(self, operation: Operation) -> Tensor:
        if isinstance(operation.detail, Expr | IndexMap):
            self._note_sizes(operation.detail)
        self._operations.append(operation)
        return tensor_at(self, len(self._operations) - 1)

    def _note_sizes(self, value: Expr | IndexMap | Layout) -> None:
        """Refuse one name with two meanings, at the operation that brings in the second."""
        read = tables([value] if isinstance(value, Expr) else parts_of(value))
        if unknown := [table.name for table in read if table.entries is None]:
            raise ArgumentError(
                f"a program reads only known tables, and the entries of {unknown[0]} are not: "
                "give them to rs.table"
            )
        found: list[Var | Table] = [*sizes_of(value), *read]
        variables([*(self._sizes[var.name] for var in found if var.name in self._sizes), *found])
        self._sizes.update((var.name, var) for var in found)


def _check_name(name: object, role: str, taken: Mapping[str, Port]) -> None:
    if not isinstance(name, str):
        raise ArgumentTypeError(f"an {role}'s name is a string and comes first, got {quote(name)}")
    if name in taken:
        raise ArgumentError(f"the program already has an {role} named {quote(name)}: choose another")


def _check_layout(layout: object, shape: Shape, dtype: DType, subject: str) -> Layout:
    if layout is None:
        return Layout.row_major(shape, bits=dtype.bits)
    if not isinstance(layout, Layout):
        raise ArgumentTypeError(
            f"the layout of {subject} must be a Layout, got {quote(layout)}: see Layout.of"
        )
    require(
        layout.rank == len(shape) and all_of(*map(equal, shape, layout.shape)),
        ArgumentError,
        lambda: f"{subject} has the shape {show(shape)}, but its layout has {show(layout.shape)}",
    )
    if layout.bits != dtype.bits:
        raise ArgumentError(
            f"{subject} is {dtype.spellings[0]} {show(shape)}, of {dtype.bits} bits, "
            f"but its layout has {layout.bits}"
        )
    if layout.valid is not ALWAYS:
        raise ArgumentError(
            f"a program's tensors take no padding, and the layout of {subject} has elements only where "
            f"`{brief(layout.valid)}`: crop it, or leave the gaps to its strides"
        )
    for expr in () if layout.is_empty else layout.exprs:
        require(
            is_literal(plain(has_value := definedness(expr)), 1) or has_value,
            UndefinedError,
            lambda: f"the layout of {subject} leaves an element without an address",
            nonempty(shape),
        )
    return layout


def check_constant(value: object, dtype: DType) -> str | Expr:
    """A number as text, which keeps -0.0 and NaN apart from the rest, or an expression in the sizes."""
    if isinstance(value, Expr):
        value = plain(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Expr):
        raise ArgumentTypeError(
            f"a constant is one number or a size, got the {type(value).__name__} {quote(value)}. "
            "An array goes in through the program's input"
        )
    name = dtype.spellings[0]
    if dtype not in (*FLOATS, *INTEGERS):
        raise ArgumentError(f"{name} has no arithmetic and no constants: work in f32 or i32, and cast")
    if isinstance(value, Expr):
        return value
    if dtype in FLOATS:
        try:
            return repr(float(value))
        except OverflowError:
            raise ArgumentError(f"the constant {brief(value)} does not fit {name}") from None
    low = 0 if name.startswith("u") else -(2 ** (dtype.bits - 1))
    if not isinstance(value, numbers.Integral) or not low <= int(value) < low + 2**dtype.bits:
        raise ArgumentError(f"the constant {brief(value)} is no value of {name}: cast the tensor first")
    return str(int(value))
