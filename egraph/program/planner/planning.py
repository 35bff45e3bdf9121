"""From a program to its plan."""

import functools
from collections.abc import Iterable

from ...dump.saturation import saturate
from ...dump.script import Script
from ...errors import ArgumentError, ArgumentTypeError
from ...expr.nodes import as_expr, quote
from ...expr.walk import evaluate
from ...extract.collector import pause_collector
from ...layout.layout import FORMULA_FORMS, Layout, build_layout
from ..listing import Listing, Operation
from ..plans.plan import Buffer, Plan, Step, Stored
from ..plans.sizes import pick_typical_sizes
from .baselines import measure_baselines
from .candidates import Candidates
from .catalog import simplify_stored_layout
from .choosing import Costs, choose
from .saturating import TensorRules
from .scheduling import schedule


def make_plan(
    listing: Listing,
    sizes: object = None,
    relax_rounding: bool = False,
    launch_bytes: int = 1024,
    method: str = "greedy",
) -> Plan:
    if method not in ("greedy", "optimal"):
        raise ArgumentError(f'the method is "greedy" or "optimal", got {quote(method)}')
    if not isinstance(relax_rounding, bool):
        raise ArgumentTypeError(f"relax_rounding is True or False, got {quote(relax_rounding)}")
    if type(launch_bytes) is not int or launch_bytes < 0:
        raise ArgumentError(f"launch_bytes is an integer that is at least 0, got {quote(launch_bytes)}")
    symbols = listing.sizes()
    point = pick_typical_sizes(sizes, symbols)
    lowering = TensorRules(Script(), relax_rounding=relax_rounding)
    boundary = lowering.add(listing)
    buffers = _callers_buffers(listing, boundary.constants.values())
    with pause_collector():  # Nothing here is garbage before the end.
        dump, _ = saturate(lowering.script, 1, lowering)
        leaves, outputs = (
            [dump.classes[term.number] for term in terms]
            for terms in ((*boundary.inputs, *boundary.constants), boundary.outputs)
        )
        choices, roots = choose(
            Candidates(dump, lowering), leaves, outputs, Costs(point, launch_bytes), method
        )
    homes = {tensor: buffer for buffer, tensor in enumerate(leaves)}
    wanted = [buffer.holds for buffer in buffers[len(leaves) :] if buffer.holds]
    steps = schedule(choices, homes, list(zip(roots, wanted, strict=True)), buffers, point)
    return Plan(_simplify_layouts(steps), tuple(buffers), tuple(symbols))


def describe_plan(listing: Listing, *, is_planned: bool) -> tuple[str, str, float, float]:
    """The program and its plan as text, and the bytes that each moves at typical sizes."""
    point = pick_typical_sizes(None, listing.sizes())
    before = evaluate(as_expr(measure_baselines(listing).every_view), point)
    if not is_planned:
        return str(listing), str(listing), before, before
    plan = make_plan(listing)
    return str(listing), str(plan), before, evaluate(as_expr(plan.bytes_moved), point)


def _simplify_layouts(steps: Iterable[Step]) -> tuple[Step, ...]:
    simplified = functools.cache(simplify_stored_layout)

    def tidied(tensor: Stored) -> Stored:
        has_formula = tensor.layout.form in FORMULA_FORMS
        return tensor._replace(layout=simplified(tensor.layout)) if has_formula else tensor

    return tuple(
        step._replace(inputs=tuple(map(tidied, step.inputs)), output=tidied(step.output)) for step in steps
    )


def _callers_buffers(listing: Listing, constants: Iterable[Operation]) -> list[Buffer]:
    """The inputs, the constants and the outputs, in that order."""
    buffers: list[Buffer] = []

    def add(buffer: Buffer, layout: Layout, operation: Operation) -> None:
        buffers.append(buffer._replace(holds=Stored(len(buffers), layout, operation.dtype.spellings[0])))

    for port in listing.inputs:
        add(Buffer(port.name, "input"), port.layout, listing.operations[port.place])
    for constant in constants:
        scalar = build_layout("row_major", (), constant.dtype.bits)
        add(Buffer(str(constant.detail), "constant", value=constant.detail), scalar, constant)
    for port in listing.outputs:
        add(Buffer(port.name, "output"), port.layout, listing.operations[port.place])
    return buffers
