"""A plan as a table for people."""

from collections.abc import Iterator

from ...dump.columns import align_columns
from ...expr.extents import Extent, is_literal
from ...expr.nodes import brief
from ...layout.layout import FORMULA_FORMS, Layout
from .descriptors import Descriptor
from .plan import Plan, Step, Stored


def format_figure(value: Extent) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


def as_table(plan: Plan) -> str:
    names = [_printable(buffer.name) for buffer in plan.buffers]
    rows = [("step", "kind", "what", "writes, or is read as", "bytes moved")]
    for number, step in enumerate(plan.steps):
        moved = format_figure(step.bytes_moved)
        rows.append((str(number), step.kind, _action(step, names), _tensor(step.output), moved))
    header, *body = align_columns(rows, ">", "<", "<", "<", ">")
    lines = [
        f"{buffer.role} {name}: {_tensor(buffer.holds)}"
        for buffer, name in zip(plan.buffers, names, strict=True)
        if buffer.holds and buffer.role != "constant"
    ]
    lines += ["", header]
    for row, step in zip(body, plan.steps, strict=True):
        lines.append(row)
        if step.descriptor is not None:
            lines += [" " * (header.index("kind") + 2) + line for line in _call(step.descriptor)]
    totals = [format_figure(value) for value in (plan.bytes_moved, plan.launches, plan.temporary_bytes)]
    return "\n".join([*lines, "", "bytes moved: {}; launches: {}; temporary bytes: {}".format(*totals)])


def _printable(name: str) -> str:
    return brief(name if name and name.isprintable() else repr(name), 40)


def _action(step: Step, names: list[str]) -> str:
    operands = [names[tensor.buffer] for tensor in step.inputs]
    if step.kind == "view":
        return operands[0]
    operands += [] if step.axis is None else [f"axis={step.axis}"]
    return f"{names[step.output.buffer]} = {step.kernel}({', '.join(operands)})"


def _tensor(tensor: Stored) -> str:
    return f"{tensor.dtype} {tensor.layout.shape} {_placement(tensor.layout)}"


def _placement(layout: Layout) -> str:
    if layout.form in FORMULA_FORMS:
        return f"at {'bit ' * (layout.form == 'bit_offset')}{brief(layout.exprs[0], 48)}"
    if layout.form != "strided":
        return layout.form.replace("_", "-")
    return f"strides {layout.strides}" + ("" if layout.offset == 0 else f" from {layout.offset}")


def _call(call: Descriptor) -> Iterator[str]:
    def fields(*names: str) -> str:
        return " ".join(f"{name}={str(getattr(call, name)).replace(' ', '')}" for name in names)

    yield f"cuBLASLt {call.trans_a}{call.trans_b} {fields('m', 'n', 'k', 'lda', 'ldb', 'ldd')}"
    yield f"{call.type_a} to {call.type_d}, {call.compute_type}, {call.epilogue}"
    if not is_literal(call.batch_count, 1):
        yield fields("batch_count", "stride_a", "stride_b", "stride_d")
    offsets = [name for name in call._fields if name.startswith("offset") and getattr(call, name) != 0]
    if offsets:
        yield fields(*offsets, "alignment")
    for loop in call.loops:
        yield f"called {loop.extent} times, moving A, B and D by {loop[1:]}"
