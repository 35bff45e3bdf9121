"""From a program to its plan."""

from collections.abc import Sequence

from ...engine.document.saturation import saturated
from ...engine.document.script import Script, Term
from ...errors import ArgumentError, ArgumentTypeError, LimitError
from ...extract.collector import collector_paused
from ...values.expr import brief
from ...values.layout import Layout, build_layout
from ...values.listing import Listing, Port
from .choosing import chosen
from .lowering import Lowering
from .plan import Buffer, Plan, Stored
from .scheduling import scheduled
from .sizes import typical_point

MAX_OPERATIONS = 20_000


def planned(
    listing: Listing,
    sizes: object = None,
    relax_rounding: bool = False,
    launch_bytes: int = 1024,
    method: str = "greedy",
) -> Plan:
    if method not in ("greedy", "optimal"):
        raise ArgumentError(f'the method is "greedy" or "optimal", got {brief(repr(method))}')
    if not isinstance(relax_rounding, bool):
        raise ArgumentTypeError(f"relax_rounding is True or False, got {brief(repr(relax_rounding))}")
    if type(launch_bytes) is not int or launch_bytes < 0:
        raise ArgumentError(f"launch_bytes is an integer that is at least 0, got {brief(repr(launch_bytes))}")
    if (count := len(listing.live())) > MAX_OPERATIONS:
        raise LimitError(f"{count:,} operations are past the limit of {MAX_OPERATIONS:,}: plan it in parts")
    symbols = listing.sizes()
    point = typical_point(sizes, symbols)
    lowering = Lowering(Script(), relax_rounding=relax_rounding)
    boundary = lowering.add(listing)
    with collector_paused():
        dump, _ = saturated(lowering.script, 1, lowering)
        choices, roots = chosen(dump, lowering, boundary, point, launch_bytes, method)

    buffers: list[Buffer] = []

    def caller_buffers(role: str, ports: Sequence[Port]) -> list[Stored]:
        return [
            new_buffer(
                Buffer(port.name, role), port.layout, listing.operations[port.place].dtype.spellings[0]
            )  # type: ignore[arg-type]
            for port in ports
        ]

    def new_buffer(buffer: Buffer, layout: Layout, dtype: str) -> Stored:
        stored = Stored(len(buffers), layout, dtype)
        buffers.append(buffer._replace(holds=stored))
        return stored

    leaves: dict[Term, Stored] = dict(
        zip(boundary.inputs, caller_buffers("input", listing.inputs), strict=True)
    )
    outputs = list(zip(roots, caller_buffers("output", listing.outputs), strict=True))
    for term, constant in boundary.constants.items():
        buffer = Buffer(str(constant.detail), "constant", value=constant.detail)
        scalar = build_layout("row_major", (), constant.dtype.bits)
        leaves[term] = new_buffer(buffer, scalar, constant.dtype.spellings[0])
    homes = {dump.classes[term.number]: stored.buffer for term, stored in leaves.items()}
    steps = scheduled(choices, homes, outputs, buffers, point)
    return Plan(tuple(steps), tuple(buffers), tuple(symbols))
