"""One way to produce each stored tensor that the outputs need, by DAG extraction.

In the e-graph an operation points at what it writes, so a plan is no subterm of its outputs. This turns those
links round. The graph that is extracted from has, for a stored tensor, the classes:

    have   it can be read: it is an input, a view of something had, or `made`
    made   a kernel writes it, perhaps behind views that are bijections, so it could lie in an output's buffer

and a class `read` for all the ways to store one value that a generic kernel reads at the same cost.
"""

import functools
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import InternalError
from ...expr.extents import evaluate_extent, is_literal
from ...extract import Graph, GraphError, extract
from ...layout.layout import FORMULA_FORMS, Layout
from ..plans.kernels import ANY
from ..plans.plan import Step
from ..plans.traffic import count_touched_bytes
from .candidates import Candidate, Candidates, Signature, copy_step

_OPERATIONS_PER_BYTE = 64
_TIES = 16
"""A byte costs this much, so that smaller preferences only break ties."""
_ELSEWHERE = 4
"""For writing outside the outputs, so that a value's readers tend to share the copy that an output needs."""
_DEAREST = 2**900
"""A cost must be a float."""


class Choice(NamedTuple):
    """A step whose tensors have no buffers yet. An input or a constant has no step."""

    tensor: str
    """The class of the `LayoutTensor`."""
    step: Step | None
    inputs: tuple[int, ...]
    """Places of earlier choices."""
    is_whole: bool
    """Whether it is `made`, so that it covers all that its kernel wrote."""


class Costs(NamedTuple):
    point: Mapping[str, int]
    launch_bytes: int

    def of(self, step: Step) -> int:
        moved, arithmetic, launches = (
            evaluate_extent(figure, self.point)
            for figure in (step.bytes_moved, step.arithmetic, step.launches)
        )
        total = (moved + arithmetic // _OPERATIONS_PER_BYTE + launches * self.launch_bytes) * _TIES
        if step.descriptor is not None:
            return total + (not is_literal(step.descriptor.batch_count, 1))
        return total + _awkwardness(step.output.layout)


def _awkwardness(layout: Layout) -> int:
    """0 where neighbours along the last axis are neighbours in memory, 1 for other strides, 2 for none."""
    if layout.form in FORMULA_FORMS:
        return 2
    axes = zip(layout.shape, layout.strides or (), strict=True)
    steps = [stride for extent, stride in axes if not is_literal(extent, 1)]
    return int(bool(steps) and not is_literal(steps[-1], 0) and not is_literal(steps[-1], 1))


class _PlanningProblem:
    def __init__(self, candidates: Candidates, costs: Costs) -> None:
        self.candidates, self.costs = candidates, costs
        self.meanings: dict[str, tuple[str, Candidate | None]] = {}
        """The tensor that a node gives, and the operation if it is more than a link between classes."""
        self._names: dict[tuple[str, tuple[str, ...], int], str] = {}
        self._readable = functools.cache(self._offer_to_read)
        self._cost = functools.cache(self._uncached_cost)

    def offer(
        self, eclass: str, children: Sequence[str], cost: int, tensor: str, operation: Candidate | None = None
    ) -> None:
        # Of two nodes with the same children and cost, the first will do. Ties go to the smaller id.
        name = self._names.setdefault((eclass, tuple(children), cost), f"{len(self._names):08}")
        self.meanings.setdefault(name, (tensor, operation))

    def add(self, operation: Candidate, in_outputs: Container[str]) -> None:
        candidates, kernel, output = self.candidates, operation.kernel, operation.output
        if kernel is None:
            (source,) = operation.inputs
            self.offer(f"have {output}", [f"have {source}"], 0, output, operation)
            if candidates.is_bijection(operation):
                self.offer(f"made {output}", [f"made {source}"], 0, output, operation)
        elif (cost := self._cost(candidates.signature(operation))) is not None:
            is_generic = kernel.kind not in ("materialize", "copy")
            children = [
                self._readable(tensor) if is_generic and condition == ANY else f"have {tensor}"
                for tensor, condition in zip(operation.inputs, kernel.reads.values(), strict=True)
            ]
            cost += 0 if output in in_outputs else _ELSEWHERE
            self.offer(f"made {output}", children, cost, output, operation)
            if candidates.is_dense(output):  # Any other layout is written only in an output's buffer.
                self.offer(f"have {output}", [f"made {output}"], 0, output)

    def add_output(self, tensor: str) -> str:
        root, copy = f"output {tensor}", copy_step(self.candidates.stored(self.candidates.form(tensor)))
        self.offer(root, [f"made {tensor}"], 0, tensor)
        self.offer(root, [f"have {tensor}"], self.costs.of(copy), tensor)
        self.offer(f"have {tensor}", [f"made {tensor}"], 0, tensor)
        return root

    def graph(self) -> Graph:
        members = {eclass: name for (eclass, _, _), name in self._names.items()}
        nodes: dict[str, Any] = {
            name: {
                "op": "",
                "eclass": eclass,
                "children": [members.get(child, "none") for child in children],
                "cost": float(min(cost, _DEAREST)),
            }
            for (eclass, children, cost), name in self._names.items()
        }
        return Graph({"nodes": {**nodes, "none": {"op": "", "eclass": "none", "cost": None}}})

    def _uncached_cost(self, signature: Signature) -> int | None:
        step = self.candidates.step(signature)
        return None if step is None else self.costs.of(step)

    def _offer_to_read(self, tensor: str) -> str:
        layout = self.candidates.stored(self.candidates.form(tensor)).layout
        eclass = f"read {self.candidates.logical(tensor)} {count_touched_bytes(layout)}"
        self.offer(eclass, [f"have {tensor}"], _awkwardness(layout), tensor)
        return eclass


def _filling(outputs: Sequence[str], operations: Sequence[Candidate], candidates: Candidates) -> set[str]:
    """The stored tensors that fill an output's buffer: its own, and those behind bijective views."""
    sources: defaultdict[str, list[str]] = defaultdict(list)
    for operation in operations:
        if operation.kernel is None and candidates.is_bijection(operation):
            sources[operation.output] += operation.inputs
    found, pending = set(), list(outputs)
    while pending:
        found.add(tensor := pending.pop())
        pending += sources.pop(tensor, ())
    return found


def choose(
    candidates: Candidates, leaves: Sequence[str], outputs: Sequence[str], costs: Costs, method: str
) -> tuple[list[Choice], list[int]]:
    """The choices, each after its inputs, and the place of each output's."""
    problem = _PlanningProblem(candidates, costs)
    for tensor in leaves:
        problem.offer(f"have {tensor}", [], 0, tensor)
    operations = list(candidates.operations())
    in_outputs = _filling(outputs, operations, candidates)
    for candidate in operations:
        problem.add(candidate, in_outputs)
    roots = [problem.add_output(tensor) for tensor in outputs]
    graph = problem.graph()
    try:
        found = extract(graph, roots=roots, method=method)
    except GraphError as error:
        raise InternalError(f"no kernels were found for the program, a fault in restride: {error}") from None

    choices: list[Choice] = []
    places: dict[str, int] = {}
    for eclass, name in found.choices.items():
        (tensor, operation), step = problem.meanings[name], None
        inputs = tuple(places[child] for child in graph.child_classes(name))
        if operation is not None:
            read = operation._replace(inputs=tuple(choices[at].tensor for at in inputs))
            step = candidates.step(candidates.signature(read))
        elif inputs:
            places[eclass] = inputs[0]
            continue
        places[eclass] = len(choices)
        choices.append(Choice(tensor, step, inputs, eclass.startswith("made")))
    return choices, [places[root] for root in roots]
