"""One way to produce each stored tensor that the outputs need, by DAG extraction.

In the e-graph an operation points at what it writes, so a plan is no subterm of its outputs. This turns those
links round. The graph that is extracted from has, for a stored tensor, the classes:

    have   it can be read: it is an input, a view of something had, or `made`
    made   a kernel writes it, perhaps behind views that are bijections, so it could lie in an output's buffer

and a class `read` for all the ways to store one value that a generic kernel reads at the same cost.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...engine.document.dump import Dump
from ...errors import InternalError
from ...extract import Graph, GraphError, extract
from ...values.dtypes import DType, as_dtype
from ...values.extents import is_literal, product, tidy
from ...values.layout import Layout
from .descriptors import Descriptor, described
from .kernels import ANY, KERNELS, Kernel
from .lowering import Boundary, Lowering
from .plan import Step, Stored
from .sizes import value_at
from .traffic import touched

_VIEW = "LayoutTensorOpIndexMapApplyViewGeneric"
_OPERATIONS_PER_BYTE = 64
_TIES = 16
"""A byte costs this much, so that preferences of 1 or 2 only break ties."""
_TIME_LIMIT = 20


class Choice(NamedTuple):
    """A step whose tensors have no buffers yet. An input or a constant has no step."""

    tensor: str
    """The class of the `LayoutTensor`."""
    step: Step | None
    inputs: tuple[int, ...]
    """Places of earlier choices."""
    is_whole: bool
    """Whether it is `made`, so that it covers all that its kernel wrote."""


class _Operation(NamedTuple):
    """A node of the e-graph that produces a stored tensor. It has no kernel if it is a view."""

    kernel: Kernel | None
    arguments: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str


class _Candidates:
    """The stored tensors and the operations of a dump, as values."""

    def __init__(self, dump: Dump, lowering: Lowering) -> None:
        self.lowering, catalog, nodes = lowering, lowering.catalog, dump.nodes
        self.members: defaultdict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        self.dtypes: dict[str, str] = {}
        found: Any
        for found in nodes.values():
            children = tuple([str(nodes[child]["eclass"]) for child in found["children"]])
            if found["op"] == "dtype-of":
                self.dtypes[children[0]] = found["eclass"]
            elif not found["op"][0].islower():
                self.members[found["eclass"]].append((found["op"], children))
        self.sorts = dump.sorts
        self.numbers: dict[str, int] = {}
        self.views: dict[tuple[str, str], int] = {}
        for number, term in enumerate(catalog.layout_terms):
            self.numbers.setdefault(dump.classes[term.number], number)
        for number, (term, shape) in enumerate(catalog.view_terms):
            self.views.setdefault((dump.classes[term.number], dump.classes[shape.number]), number)
        self.dense = {dump.classes[catalog.layout_terms[number].number] for number in lowering.dense}
        self.stored = functools.cache(self._stored)
        self._descriptor = functools.cache(self._uncached_descriptor)

    def parts(self, eclass: str) -> tuple[str, ...]:
        return self.members[eclass][0][1]

    def _listed(self, cell: str) -> tuple[str, ...]:
        items = []
        while parts := self.parts(cell):
            item, cell = parts
            items.append(item)
        return tuple(items)

    def _stored(self, tensor: str) -> Stored:
        logical, layout = self.parts(tensor)
        dtype = as_dtype(self.members[self.dtypes[logical]][0][0])
        return Stored(-1, self.lowering.catalog.layouts[self.numbers[layout]], dtype.spellings[0])

    def operations(self) -> Iterator[_Operation]:
        kernels = {(kernel.constructor, len(kernel.reads)): kernel for kernel in KERNELS}
        for eclass, members in list(self.members.items()):
            if self.sorts[eclass] == "LayoutTensorOp":
                ends = [tuple(map(self._listed, parts)) for op, parts in members if op == "LayoutTensorOpLit"]
                for op, arguments in members:
                    # Two values of one shape and type can only come from the same node if they are equal.
                    for inputs, (output,) in ends if op != "LayoutTensorOpLit" else ():
                        yield _Operation(
                            None if op == _VIEW else kernels[op, len(inputs)], arguments, inputs, output
                        )

    def view(self, operation: _Operation) -> int:
        return self.views[operation.arguments[1], operation.arguments[2]]

    def step(self, operation: _Operation) -> Step | None:
        kernel, output = operation.kernel, self.stored(operation.output)
        inputs = tuple(map(self.stored, operation.inputs))
        if kernel is None:
            return Step(
                "view", "view", inputs, output, index_map=self.lowering.catalog.views[self.view(operation)]
            )
        step = kernel_step(kernel, inputs, output)
        if kernel.kind == "materialize":
            index_map = self.lowering.catalog.views[self.view(operation)]
            read = _touched_through(inputs[0].layout, index_map)
            return step._replace(index_map=index_map, bytes_moved=tidy(read + touched(output.layout)))
        if "axis" in kernel.parameters:
            place = len(inputs) + list(kernel.parameters).index("axis")
            return step._replace(
                axis=inputs[0].layout.rank - 1 - int(self.members[operation.arguments[place]][0][0])
            )
        if kernel.kind == "matmul":
            flags = tuple(self.members[self.parts(each)[2]][0][0][-1] for each in operation.arguments[1:3])
            layouts = tuple(
                self.numbers[self.parts(tensor)[1]] for tensor in (*operation.inputs, operation.output)
            )
            found = self._descriptor(flags, layouts, as_dtype(inputs[0].dtype), as_dtype(output.dtype))
            return found and step._replace(
                descriptor=found, arithmetic=found.arithmetic, launches=found.launches
            )
        return step

    def _uncached_descriptor(
        self, flags: tuple[str, ...], layouts: tuple[int, ...], source: DType, result: DType
    ) -> Descriptor | None:
        forms = [self.lowering.matrices.get(layout) for layout in layouts]
        *operands, d = [form for form in forms if form is not None]
        return None if None in forms else described(flags, operands, d, source, result)


@functools.lru_cache(maxsize=4096)
def _touched_through(layout: Layout, index_map: Any) -> Any:
    return touched(layout._viewed(index_map._formula))


def kernel_step(kernel: Kernel, inputs: Sequence[Stored], output: Stored) -> Step:
    moved = tidy(sum(touched(tensor.layout) for tensor in (*inputs, output)))
    arithmetic = product((kernel.arithmetic, *inputs[0].layout.shape))
    return Step(kernel.kind, kernel.name, tuple(inputs), output, moved, arithmetic, 1)


def _awkwardness(layout: Layout) -> int:
    """0 where neighbours along the last axis are neighbours in memory, 1 for other strides, 2 for none."""
    if layout.form in ("element_offset", "bit_offset"):
        return 2
    axes = zip(layout.shape, layout.strides or (), strict=True)
    steps = [stride for extent, stride in axes if not is_literal(extent, 1)]
    return int(bool(steps) and not is_literal(steps[-1], 0) and not is_literal(steps[-1], 1))


class _Problem:
    def __init__(self, candidates: _Candidates, point: Mapping[str, int], launch_bytes: int) -> None:
        self.candidates, self.point, self.launch_bytes = candidates, point, launch_bytes
        self.nodes: dict[str, dict[str, Any]] = {}
        self.meanings: dict[str, tuple[str, _Operation | None]] = {}
        """The tensor that a node gives, and the operation if it is more than a link between classes."""
        self._seen: set[object] = set()
        self._first: dict[str, str] = {}

    def offer(
        self,
        eclass: str,
        children: Sequence[str],
        cost: int,
        tensor: str,
        operation: _Operation | None = None,
    ) -> None:
        name = f"{len(self.nodes):08}"  # Ties go to the smaller id.
        self.nodes[name] = {
            "op": "",
            "eclass": eclass,
            "children": children,
            "cost": float(min(cost, 2**900)),
        }
        self.meanings[name] = tensor, operation
        self._first.setdefault(eclass, name)

    def is_new(self, key: object) -> bool:
        size = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > size

    def cost(self, step: Step) -> int:
        moved, arithmetic, launches = (
            value_at(figure, self.point) for figure in (step.bytes_moved, step.arithmetic, step.launches)
        )
        total = (moved + arithmetic // _OPERATIONS_PER_BYTE + launches * self.launch_bytes) * _TIES
        if step.descriptor is not None:
            return total + (not is_literal(step.descriptor.batch_count, 1))
        return total + _awkwardness(step.output.layout)

    def readable(self, tensor: str) -> str:
        layout = self.candidates.stored(tensor).layout
        eclass = f"read {self.candidates.parts(tensor)[0]} {touched(layout)}"
        if self.is_new((eclass, tensor)):
            self.offer(eclass, [f"have {tensor}"], _awkwardness(layout), tensor)
        return eclass

    def add(self, operation: _Operation) -> None:
        candidates, kernel, output = self.candidates, operation.kernel, operation.output
        if kernel is None:
            (source,) = operation.inputs
            self.offer(f"have {output}", [f"have {source}"], 0, output, operation)
            if candidates.lowering.catalog.is_bijection(candidates.view(operation)):
                self.offer(f"made {output}", [f"made {source}"], 0, output, operation)
            return
        is_generic = kernel.kind != "materialize" and kernel.kind != "copy"
        children = [
            self.readable(tensor) if is_generic and condition == ANY else f"have {tensor}"
            for tensor, condition in zip(operation.inputs, kernel.reads.values(), strict=True)
        ]
        key = kernel.name, output, *children, *operation.arguments[len(children) :]
        if self.is_new(key) and (step := candidates.step(operation)) is not None:
            self.offer(f"made {output}", children, self.cost(step), output, operation)
            if candidates.parts(output)[1] in candidates.dense and self.is_new(output):
                self.offer(f"have {output}", [f"made {output}"], 0, output)

    def graph(self) -> Graph:
        first = self._first
        needed = {child for node in self.nodes.values() for child in node["children"]}
        # A class that nothing offers gets a node that cannot be used.
        empty = {name: {"op": "", "eclass": name, "cost": None} for name in sorted(needed - set(first))}
        nodes = {
            name: {**node, "children": [first.get(child, child) for child in node["children"]]}
            for name, node in self.nodes.items()
        }
        return Graph({"nodes": nodes | empty})


def chosen(
    dump: Dump,
    lowering: Lowering,
    boundary: Boundary,
    point: Mapping[str, int],
    launch_bytes: int,
    method: str,
) -> tuple[list[Choice], list[int]]:
    """The choices, each after its inputs, and the place of each output's."""
    candidates = _Candidates(dump, lowering)
    problem = _Problem(candidates, point, launch_bytes)
    for term in (*boundary.inputs, *boundary.constants):
        problem.offer(f"have {dump.classes[term.number]}", [], 0, dump.classes[term.number])
    for operation in candidates.operations():
        problem.add(operation)
    roots = []
    for tensor in (dump.classes[term.number] for term in boundary.outputs):
        stored = candidates.stored(tensor)
        roots.append(f"output {tensor}")
        problem.offer(roots[-1], [f"made {tensor}"], 0, tensor)
        problem.offer(f"have {tensor}", [f"made {tensor}"], 0, tensor)
        problem.offer(roots[-1], [f"have {tensor}"], problem.cost(copy_step(stored, stored)), tensor)
    graph = problem.graph()
    try:
        found = extract(graph, roots=roots, method=method, time_limit=_TIME_LIMIT)
    except GraphError as error:
        raise InternalError(f"no kernels were found for the program, a fault in restride: {error}") from None

    choices: list[Choice] = []
    places: dict[str, int] = {}
    for eclass, name in found.choices.items():
        tensor, operation = problem.meanings[name]
        inputs = tuple(places[child] for child in graph.child_classes(name))
        if operation is None and inputs:
            places[eclass] = inputs[0]
            continue
        step = None
        if operation is not None:
            step = candidates.step(operation._replace(inputs=tuple(choices[at].tensor for at in inputs)))
        places[eclass] = len(choices)
        choices.append(Choice(tensor, step, inputs, eclass.startswith("made")))
    return choices, [places[root] for root in roots]


def copy_step(source: Stored, target: Stored) -> Step:
    return kernel_step(next(kernel for kernel in KERNELS if kernel.kind == "copy"), [source], target)
