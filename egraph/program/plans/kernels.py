"""The kernel table. Each entry becomes one egglog rule, and says all that a plan needs of a kernel."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from ...errors import ArgumentError
from ...expr.nodes import quote

Kind: TypeAlias = Literal["view", "copy", "materialize", "elementwise", "cast", "reduce", "matmul"]

ANY = ""
"""The layout condition of a kernel that computes addresses from whatever layout it is given."""


class Kernel(NamedTuple):
    name: str
    kind: Kind
    constructor: str
    pattern: str
    """egglog facts about logical tensors. `out` is the one that is computed."""
    reads: Mapping[str, str]
    """Each operand of the pattern, and a condition on its layout `{l}`."""
    compute: Callable[..., Any] | None
    """From NumPy and the operands' arrays, and the axis of a reduction, to the unrounded result."""
    writes: str = ANY
    """A condition on the result's layout, which is always injective."""
    parameters: Mapping[str, str] = {}
    """Variables of the pattern that the constructor takes after the operands, and their sorts."""
    arithmetic: int = 1
    """Operations for each element of the first operand."""
    arguments: str | None = None
    """Those of a constructor in rules/programs.egg. `stored-x` is the operand `x` in its layout."""

    def rule(self) -> str:
        facts, stored_operands, operands = [self.pattern], [], "(LayoutTensorNil)"
        for name, condition in self.reads.items():
            stored = "source" if name == "out" else name  # A copy reads the value that it writes.
            facts += [f"(= stored-{stored} (LayoutTensorLit {name} layout-{stored}))"]
            facts += [condition.format(l=f"layout-{stored}")]
            stored_operands.append(f"stored-{stored}")
        for operand in reversed(stored_operands):
            operands = f"(LayoutTensorCons {operand} {operands})"
        facts += ["(= stored-out (LayoutTensorLit out layout-out)) (injectivity-of stored-out)"]
        facts += [self.writes.format(l="layout-out")]
        arguments = self.arguments or " ".join([*stored_operands, *self.parameters, "layout-out"])
        return (
            f"(rule ({' '.join(facts)})"
            f" ((union (LayoutTensorOpLit {operands} (LayoutTensorCons stored-out (LayoutTensorNil)))"
            f" ({self.constructor} {arguments})))"
            f' :ruleset document :name "kernel-{self.name}")'
        )

    def declaration(self) -> str:
        sorts = " ".join([*["LayoutTensor"] * len(self.reads), *self.parameters.values(), "Layout"])
        return "" if self.arguments else f"(constructor {self.constructor} ({sorts}) LayoutTensorOp)"


def _elementwise(name: str, logical: str, operands: str, compute: Callable[..., Any]) -> Kernel:
    pattern = f"(= out (Logical{logical} {operands}))"
    reads = dict.fromkeys(operands.split(), ANY)
    return Kernel(name, "elementwise", f"LayoutTensorOp{logical}FunctionalGeneric", pattern, reads, compute)


def _reduction(name: str, logical: str, compute: Callable[..., Any]) -> Kernel:
    constructor, pattern = f"LayoutTensorOp{logical}Generic", f"(= out (Logical{logical} a axis))"
    return Kernel(name, "reduce", constructor, pattern, {"a": ANY}, compute, parameters={"axis": "i64"})


def _cublaslt(name: str, pattern: str, bias: Mapping[str, str], epilogue: str) -> Kernel:
    """It is computed from its descriptor, in running.py."""
    return Kernel(
        name,
        "matmul",
        "LayoutTensorOpCublasLt",
        pattern,
        {"a": "(reads-as {l} flag-a)", "b": "(reads-as {l} flag-b)", **bias},
        None,
        writes="(reads-as {l} (CublasLtOperationN))",
        arguments="site (CublasLtOperandADescriptor site stored-a flag-a)"
        " (CublasLtOperandBDescriptor site stored-b flag-b)"
        f" (CublasLtOutputDDescriptor site stored-out) {epilogue}",
    )


KERNELS = [
    Kernel(
        "copy",
        "copy",
        "LayoutTensorOpCopyGeneric",
        "(!= layout-source layout-out)",
        {"out": ANY},
        lambda np, a: a,
        arithmetic=0,
    ),
    Kernel(
        "materialize",
        "materialize",
        "LayoutTensorOpIndexMapApplyMaterialize",
        "(= out (LogicalIndexMapApply a map shape))",
        {"a": ANY},
        lambda np, a: a,
        parameters={"map": "IndexMap", "shape": "Shape"},
        arithmetic=0,
    ),
    Kernel(
        "cast",
        "cast",
        "LayoutTensorOpCastGeneric",
        "(= out (LogicalCast a dtype))",
        {"a": ANY},
        lambda np, a: a,
        parameters={"dtype": "Dtype"},
    ),
    _elementwise("add", "Add", "a b", lambda np, a, b: a + b),
    _elementwise("subtract", "Sub", "a b", lambda np, a, b: a - b),
    _elementwise("multiply", "Mul", "a b", lambda np, a, b: a * b),
    _elementwise("divide", "Div", "a b", lambda np, a, b: a / b),
    _elementwise("maximum", "Max", "a b", lambda np, a, b: np.maximum(a, b)),
    _elementwise("exp", "Exp", "a", lambda np, a: np.exp(a)),
    _elementwise("sqrt", "Sqrt", "a", lambda np, a: np.sqrt(a)),
    _reduction("sum", "ReduceSum", lambda np, a, axis: a.sum(axis)),
    _reduction("max", "ReduceMax", lambda np, a, axis: a.max(axis)),
    _cublaslt("matmul", "(= site (CublasLtLogicalMatmulSite a b out))", {}, "(CublasLtEpilogueDefault)"),
    _cublaslt(
        "matmul-bias",
        "(= site (CublasLtLogicalMatmulSite a b d)) (takes-bias d) (= out (LogicalAdd d bias))",
        {"bias": "(is-packed-column {l})"},
        "(CublasLtEpilogueBias stored-bias)",
    ),
]


def write_kernel_rules() -> str:
    return "\n".join(text for kernel in KERNELS for text in (kernel.declaration(), kernel.rule()))


def get_kernel(name: str) -> Kernel:
    for kernel in KERNELS:
        if kernel.name == name:
            return kernel
    raise ArgumentError(f"there is no kernel {quote(name)}")
