"""A strided layout as a view of a buffer. Every element is shown to be inside the buffer first."""

import math
from typing import Any

from ...errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from ...expr.extents import evaluate_extent
from ...expr.foreign import is_instance
from ...expr.nodes import brief
from ...layout.layout import Layout
from ...layout.masks import ALWAYS
from ...layout.shapes import Shape, find_reach, free_variables, show
from .description import Description
from .reading import describe


def view_buffer(layout: Layout, buffer: Any) -> Any:
    is_tensor = is_instance(buffer, "torch", "Tensor")
    if is_tensor:
        from .torch_tensors import view_tensor as strided
    elif is_instance(buffer, "numpy", "ndarray"):
        from .numpy_arrays import view_array as strided
    else:
        raise ArgumentTypeError(
            f"a buffer is a NumPy array or a PyTorch tensor, got the {type(buffer).__name__}: "
            "import it with numpy.from_dlpack or torch.from_dlpack"
        )
    memory = describe(buffer)
    if layout.bits < memory.bits == 8:
        raise ArgumentError(
            f"the layout packs elements of {layout.bits} bits, but an array of {brief(buffer.dtype)} holds "
            "one element a byte: make the layout with bits=8, or with Layout.of(array)"
        )
    if memory.bits != layout.bits:
        raise ArgumentError(
            f"the layout has elements of {layout.bits} bits, and the buffer of {memory.bits} "
            f"({brief(buffer.dtype)}): view the buffer as another dtype, or reinterpret the layout"
        )
    shape, strides, offset = _place_within(layout, _length(memory))
    if is_tensor and any(stride < 0 for stride in strides):
        raise ArgumentError(
            f"PyTorch has no negative strides, and the layout has {show(strides)}: "
            "flip those axes, or apply it to a NumPy array"
        )
    try:
        return strided(buffer, shape, strides, offset)
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:  # Too many axes or elements.
        library, cause = "PyTorch" if is_tensor else "NumPy", brief(str(error).partition("\n")[0], 200)
        raise ArgumentError(f"{library} cannot make a view of the shape {show(shape)}: {cause}") from error


def _length(buffer: Description) -> int:
    """The number of elements, which must follow the first without gaps, in some order of the axes."""
    shape, strides = _static(buffer.shape, "buffer"), _static(buffer.strides, "buffer")
    if 0 in shape:
        return 0
    filled = buffer.bits
    for stride, extent in sorted(zip(strides, shape, strict=True)):
        if extent > 1 and stride != filled:
            raise ArgumentError(
                f"the buffer is not contiguous, being {brief(buffer.layout(), 200)}: "
                "pass the array that it is a view of"
            )
        filled *= extent
    return math.prod(shape)


def _place_within(layout: Layout, length: int) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """The shape, the strides and the offset."""
    shape = _static(layout.shape, "layout")
    if layout.is_empty:
        return shape, (0,) * layout.rank, 0
    steps, start = layout.strides, layout.offset
    if steps is None or start is None:
        flaw = "no strides in whole elements" if layout.valid is ALWAYS else "padding, or no strides"
        raise ArgumentError(
            f"only a strided layout is a view, and {brief(layout, 200)} has {flaw}: it needs a copy"
        )
    offset, *strides = _static((start, *steps), "layout")
    low, high = find_reach(offset, shape, strides)
    if low < 0 or high >= length:
        advice = "count its offsets from the buffer with Layout.of(x, base=buffer)"
        raise OutOfRangeError(
            f"the layout reaches the elements {brief(low)} to {brief(high)}, but the buffer has {length}: "
            f"{advice if low < 0 else 'pass a larger buffer'}"
        )
    # The stride of a unit axis is never taken, so it may be one that the library cannot hold.
    kept = [step if n > 1 or 0 <= step <= length else 0 for step, n in zip(strides, shape, strict=True)]
    return shape, tuple(kept), offset


def _static(values: Shape, owner: str) -> tuple[int, ...]:
    if free := free_variables(values):
        names = brief(", ".join(var.name for var in free))
        raise ArgumentError(
            f"the {owner} is symbolic, and a view needs integers: put a value in place of {names}"
        )
    return tuple(evaluate_extent(value, {}) for value in values)
