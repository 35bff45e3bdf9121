"""From choices to a plan: which buffer each step writes, and when a temporary is free again."""

from collections.abc import Mapping, Sequence

from ...expr.extents import Extent, evaluate_extent, product
from ...layout.layout import Layout
from ...simplifier.claims import at_most, is_known
from ..plans.plan import Buffer, Step, Stored
from ..plans.traffic import in_bytes
from .candidates import copy_step
from .choosing import Choice


def schedule(
    choices: Sequence[Choice],
    leaves: Mapping[str, int],
    outputs: Sequence[tuple[int, Stored]],
    buffers: list[Buffer],
    point: Mapping[str, int],
) -> list[Step]:
    """The steps in order. `leaves` has the buffer of each input and constant. Temporaries join `buffers`."""
    choices = list(choices)
    owners: list[int] = []  # For each choice, the one whose buffer it lies in.
    for place, choice in enumerate(choices):
        owners.append(owners[choice.inputs[0]] if choice.step and choice.step.kind == "view" else place)
    homes = {place: leaves[choice.tensor] for place, choice in enumerate(choices) if choice.step is None}
    for place, wanted in outputs:
        if owners[place] in homes or not choices[place].is_whole:
            choices.append(Choice("", copy_step(wanted), (place,), is_whole=True))
            owners.append(place := len(owners))
        homes[owners[place]] = wanted.buffer

    last_use = {owners[at]: place for place, choice in enumerate(choices) for at in choice.inputs}
    free: list[int] = []
    steps: dict[tuple[int, Step], None] = {}
    for place, choice in enumerate(choices):
        if (step := choice.step) is None:
            continue
        if owners[place] not in homes:
            homes[place] = _temporary(_size(step.output.layout), free, buffers, point)
        sources = list(dict.fromkeys(owners[at] for at in choice.inputs))
        ended = [homes[owner] for owner in sources if last_use[owner] == place]
        frees = tuple(buffer for buffer in ended if buffers[buffer].role == "temporary")
        free += frees
        inputs = zip(step.inputs, choice.inputs, strict=True)
        placed = step._replace(
            inputs=tuple(tensor._replace(buffer=homes[owners[at]]) for tensor, at in inputs),
            output=step.output._replace(buffer=homes[owners[place]]),
            frees=frees,
        )
        steps[owners[place], placed] = None  # A view may have been chosen both to read and to own.
    return [step for _, step in steps]


def _size(layout: Layout) -> Extent:
    return in_bytes(product(layout.shape), layout.bits)


def _temporary(size: Extent, free: list[int], buffers: list[Buffer], point: Mapping[str, int]) -> int:
    """The smallest free buffer that is large enough, or else the largest one grown, or else a new one."""
    sizes = {buffer: held for buffer in free if (held := buffers[buffer].size) is not None}
    ordered = sorted(free, key=lambda buffer: evaluate_extent(sizes[buffer], point))
    found = next((buffer for buffer in ordered if is_known(at_most(size, sizes[buffer]))), None)
    if found is None:
        found = next((buffer for buffer in reversed(ordered) if is_known(at_most(sizes[buffer], size))), None)
        if found is None:
            count = sum(buffer.role == "temporary" for buffer in buffers)
            buffers.append(Buffer(f"t{count}", "temporary", size=size))
            return len(buffers) - 1
        buffers[found] = buffers[found]._replace(size=size)
    free.remove(found)
    return found
