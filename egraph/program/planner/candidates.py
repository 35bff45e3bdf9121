"""The stored tensors and the operations of a saturated e-graph, as values."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...dump.serializing import Serialized
from ...expr.extents import normalize, product
from ...layout.dtypes import as_dtype
from ..plans.descriptors import build_descriptor
from ..plans.kernels import KERNELS, Kernel, get_kernel
from ..plans.plan import Step, Stored
from ..plans.traffic import count_touched_bytes
from .saturating import TensorRules

_VIEW = "LayoutTensorOpIndexMapApplyViewGeneric"


class Candidate(NamedTuple):
    """A node that produces a stored tensor. It has no kernel if it is a view. The strings are classes."""

    kernel: Kernel | None
    arguments: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str


class Signature(NamedTuple):
    """All that a step and its cost depend on. The layers of a network share theirs."""

    kernel: str | None
    tensors: tuple[tuple[int, str], ...]
    """The layout's number and the type of each input, and then of the output."""
    detail: Any
    """A view's number, an axis from the last, or the N and T flags."""


class Candidates:
    def __init__(self, dump: Serialized, lowering: TensorRules) -> None:
        self._lowering, self._sorts, self._catalog = lowering, dump.sorts, lowering.catalog
        self._members: defaultdict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        self._dtypes: dict[str, str] = {}
        nodes: Any = dump.nodes
        for found in nodes.values():
            children = tuple([nodes[child]["eclass"] for child in found["children"]])
            if found["op"] == "dtype-of":
                self._dtypes[children[0]] = found["eclass"]
            elif not found["op"][0].islower():
                self._members[found["eclass"]].append((found["op"], children))
        layouts = [dump.classes[term.number] for term in self._catalog.layout_terms]
        views = [tuple(dump.classes[term.number] for term in terms) for terms in self._catalog.view_terms]
        self._layouts = {eclass: number for number, eclass in reversed(list(enumerate(layouts)))}
        self._views = {classes: number for number, classes in reversed(list(enumerate(views)))}
        self._dense = {layouts[number] for number in self._catalog.dense}
        self.form = functools.cache(self._form)
        self.step = functools.cache(self._step)

    def logical(self, tensor: str) -> str:
        return self._parts(tensor)[0]

    def is_dense(self, tensor: str) -> bool:
        return self._parts(tensor)[1] in self._dense

    def is_bijection(self, operation: Candidate) -> bool:
        return self._catalog.is_bijection(self._views[operation.arguments[1:3]])

    def stored(self, form: tuple[int, str]) -> Stored:
        """Without a buffer as yet."""
        return Stored(-1, self._catalog.layouts[form[0]], form[1])

    def operations(self) -> Iterator[Candidate]:
        kernels = {(kernel.constructor, len(kernel.reads)): kernel for kernel in KERNELS}
        for eclass, members in self._members.items():
            if self._sorts[eclass] == "LayoutTensorOp":
                lists = next(parts for op, parts in members if op == "LayoutTensorOpLit")
                inputs, (output,) = map(self._read_list, lists)
                for op, arguments in members:
                    if op != "LayoutTensorOpLit":
                        kernel = None if op == _VIEW else kernels[op, len(inputs)]
                        yield Candidate(kernel, arguments, inputs, output)

    def signature(self, operation: Candidate) -> Signature:
        kernel, arguments, detail = operation.kernel, operation.arguments, None
        tensors = tuple(map(self.form, (*operation.inputs, operation.output)))
        if kernel is None or kernel.kind == "materialize":
            return Signature(kernel and kernel.name, tensors, self._views[arguments[1:3]])
        if kernel.kind == "matmul":
            detail = "".join(self._op(self._parts(operand)[2])[-1] for operand in arguments[1:3])
        elif "axis" in kernel.parameters:
            detail = self._op(arguments[len(kernel.reads) + list(kernel.parameters).index("axis")])
        return Signature(kernel.name, tensors, detail)

    def _op(self, eclass: str) -> str:
        return self._members[eclass][0][0]

    def _parts(self, eclass: str) -> tuple[str, ...]:
        return self._members[eclass][0][1]

    def _read_list(self, cell: str) -> tuple[str, ...]:
        items = []
        while parts := self._parts(cell):
            item, cell = parts
            items.append(item)
        return tuple(items)

    def _form(self, tensor: str) -> tuple[int, str]:
        logical, layout = self._parts(tensor)
        return self._layouts[layout], as_dtype(self._op(self._dtypes[logical])).spellings[0]

    def _step(self, signature: Signature) -> Step | None:
        """None for a matrix product that has no descriptor."""
        name, tensors, detail = signature
        *inputs, output = map(self.stored, tensors)
        if name is None:
            return Step("view", "view", tuple(inputs), output, index_map=self._catalog.views[detail])
        step = kernel_step(name, inputs, output)
        if step.kind == "materialize":
            index_map = self._catalog.views[detail]
            read = count_touched_bytes(inputs[0].layout._view(index_map._formula))
            return step._replace(
                index_map=index_map, bytes_moved=normalize(read + count_touched_bytes(output.layout))
            )
        if step.kind != "matmul":
            return step if detail is None else step._replace(axis=inputs[0].layout.rank - 1 - int(detail))
        if not all(layout in self._lowering.matrices for layout, _ in tensors):
            return None
        *operands, d = (self._lowering.matrices[layout] for layout, _ in tensors)
        call = build_descriptor(detail, operands, d, as_dtype(inputs[0].dtype), as_dtype(output.dtype))
        return call and step._replace(descriptor=call, arithmetic=call.arithmetic, launches=call.launches)


def kernel_step(name: str, inputs: Sequence[Stored], output: Stored) -> Step:
    kernel = get_kernel(name)
    moved = normalize(sum(count_touched_bytes(tensor.layout) for tensor in (*inputs, output)))
    arithmetic = product((kernel.arithmetic, *inputs[0].layout.shape))
    return Step(kernel.kind, kernel.name, tuple(inputs), output, moved, arithmetic, 1)


def copy_step(tensor: Stored) -> Step:
    """Into another buffer, in the same layout."""
    return kernel_step("copy", [tensor], tensor)
