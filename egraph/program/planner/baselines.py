"""What a program moves when it is run as written, to set a plan beside."""

from typing import NamedTuple

from ...expr.extents import Extent, normalize
from ...expr.walk import variables
from ...layout.equivalence import decide_equivalence
from ...layout.layout import Layout, build_layout
from ...layout.values import sizes_of
from ...simplifier.domain import Domain
from ..listing import Listing, Operation
from ..plans.matrices import with_strides
from ..plans.traffic import count_touched_bytes


class Baselines(NamedTuple):
    """Bytes moved, counted as a plan's are. Results are row-major, and operands broadcast for free."""

    every_view: Extent
    """With each view that the program writes copied into a buffer."""
    numpy_reshape: Extent
    """With a view copied only where it has no strides. A matrix product reads any strides."""


def measure_baselines(listing: Listing) -> Baselines:
    return Baselines(_count_bytes(listing, copies_all=True), _count_bytes(listing, copies_all=False))


def _count_bytes(listing: Listing, *, copies_all: bool) -> Extent:
    layouts = {port.place: port.layout for port in listing.inputs}
    owners: dict[int, int] = {}
    moves: list[Layout] = []
    for place in listing.live():
        operation, owners[place] = listing.operations[place], place
        operands = [layouts[operand] for operand in operation.operands]
        if operation.name == "view":
            operands = [operands[0]._view(operation.detail._formula)]
            strided = with_strides(operands[0])
            if operation.is_implicit or (strided and not copies_all):
                layouts[place], owners[place] = strided or operands[0], owners[operation.operands[0]]
                continue
        layouts.setdefault(place, _row_major(operation))
        moves += [*operands, layouts[place]] if operands else []
    taken = {place for place in owners if not listing.operations[place].operands}
    for port in listing.outputs:  # An output is copied unless a kernel could have written it in place.
        owner, layout = owners[port.place], layouts[port.place]
        is_whole = count_touched_bytes(layout) == count_touched_bytes(layouts[owner])
        if owner in taken or not is_whole or not _is_same(layout, port.layout):
            moves += [layout, port.layout]
        else:
            taken.add(owner)
    return normalize(sum(map(count_touched_bytes, moves)))


def _row_major(operation: Operation) -> Layout:
    return build_layout("row_major", operation.shape, operation.dtype.bits)


def _is_same(a: Layout, b: Layout) -> bool:
    return decide_equivalence(a, b, Domain(variables([*sizes_of(a), *sizes_of(b)]))).status == "proved"
