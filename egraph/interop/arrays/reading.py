"""Layouts of arrays: alone, from a base, and in pairs."""

from ...errors import ArgumentError, ArgumentTypeError, warn
from ...expr.foreign import is_instance
from ...expr.nodes import as_expr, quote
from ...layout.layout import Layout
from ...layout.shapes import find_reach, free_variables, is_empty
from . import is_array
from .description import NOWHERE, Description


def describe(array: object, role: str = "Layout.of") -> Description:
    # These two go first, as DLPack has no byte strides, few dtypes and no symbolic sizes.
    if is_instance(array, "numpy", "ndarray"):
        from .numpy_arrays import describe_array

        return describe_array(array)
    if is_instance(array, "torch", "Tensor"):
        from .torch_tensors import describe_tensor

        return describe_tensor(array)
    if is_array(array):
        from .dlpack import describe_export

        return describe_export(array)
    is_scalar = is_instance(array, "numpy", "generic")
    advice = ", which is a copy: x[i, ...] gives a view of one element" if is_scalar else ""
    raise ArgumentTypeError(
        f"{role} takes a NumPy array, a PyTorch tensor or a DLPack exporter, "
        f"got the {type(array).__name__} {quote(array)}{advice}"
    )


def read_layout(array: object, base: object) -> Layout:
    view = describe(array)
    if base is None:
        return view.layout()
    origin = describe(base, "base=")
    shared = _share_addresses(view, origin)
    if shared and not (_is_outside(view, origin) or _is_outside(origin, view)):
        return view.layout_from(origin)
    if is_empty(view.shape):  # It has no element to place, and often no address.
        return view.layout()
    if shared is None:
        raise ArgumentError(f"cannot count offsets from base=, as {_hidden(view, origin)}: leave it out")
    assert view.memory and origin.memory
    if view.memory[:2] != origin.memory[:2] and not shared:
        raise ArgumentError(
            f"the array is on {view.memory} and base= on {origin.memory}: pass the array that it is a view of"
        )
    raise ArgumentError(
        "the array and base= are in separate allocations, so one may be a copy: "
        "pass the array that it is a view of"
    )


def read_in_one_buffer(a: object, b: object) -> tuple[Layout, Layout] | str | None:
    """Two arrays as layouts that count from one address, None if they share no bit, or why neither holds.

    Either may be a layout already. The array beside it is then taken to lie in that layout's buffer.
    """
    if isinstance(a, Layout) or isinstance(b, Layout):
        return _in_own_buffer(a), _in_own_buffer(b)
    first, second = describe(a), describe(b)
    shared = _share_addresses(first, second)
    if shared is False or is_empty(first.shape) or is_empty(second.shape):
        return None
    return (first.layout(), second.layout_from(first)) if shared else _hidden(first, second)


def _in_own_buffer(value: object) -> Layout:
    if isinstance(value, Layout):
        return value
    array = describe(value)
    if not (array.starts_buffer or is_empty(array.shape)):
        raise ArgumentError(
            "a layout has no address, and the array beside it may not start at its buffer's first element: "
            "pass Layout.of(array, base=buffer), or two arrays"
        )
    return array.layout()


def read_side_by_side(a: object, b: object) -> tuple[Layout, Layout]:
    """Two arrays as layouts that each count from their own first element."""
    first, second = describe(a), describe(b)
    if first.symbols is not second.symbols:
        names = [[var.name for var in free_variables(one.shape + one.strides)] for one in (first, second)]
        if clashes := [name for name in names[0] if name in names[1]]:
            raise ArgumentError(
                f"both tensors have a size named {clashes[0]}, but from different ShapeEnvs: "
                "compare their Layout.of(...) if one name means one size"
            )
    if _lie_apart(first, second):
        warn(
            "these two arrays are in separate buffers, and only their shapes, strides and element widths are "
            "compared, never their values. If that is meant, pass rs.Layout.of(array) to silence this "
            "warning. To compare what two functions do to an array, use rs.trace. "
            "To compare values, use numpy.testing or torch.testing"
        )
    return first.layout(), second.layout()


def _lie_apart(a: Description, b: Description) -> bool:
    """Whether both hold values, and nothing shows them to be views of one buffer."""
    if any(x.memory is None or x.memory.device == NOWHERE or is_empty(x.shape) for x in (a, b)):
        return False
    if not _share_addresses(a, b):
        return True
    if a.root is not None and a.root == b.root:
        return False
    first, second = _known_buffer(a), _known_buffer(b)
    return first.stop <= second.start or second.stop <= first.start


def _known_buffer(array: Description) -> range:
    """The bits of its allocation, or else those from its lowest element to its highest."""
    if array.allocation is not None:
        return array.allocation[:-1]
    shape, strides = ([as_expr(x).evaluate({}) for x in part] for part in (array.shape, array.strides))
    low, high = find_reach(as_expr(array.address).evaluate({}), shape, strides)
    return range(low, high + array.bits)


def _share_addresses(a: Description, b: Description) -> bool | None:
    if a.is_copy_on_write and b.is_copy_on_write and a.root != b.root:
        return False  # A write to either never shows in the other.
    return None if a.memory is None or b.memory is None else a.memory.shares_addresses(b.memory)


def _is_outside(array: Description, other: Description) -> bool:
    return other.allocation is not None and array.address not in other.allocation


def _hidden(a: Description, b: Description) -> str:
    if a.memory is None or b.memory is None:
        return "an array does not tell where its elements are"
    return f"two buffers on {a.memory} have no addresses to compare"
