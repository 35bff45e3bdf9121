"""Other libraries' arrays as layouts. Only their descriptions are read, never their elements."""

from typing import Any, Protocol, TypeVar

from ...expr.foreign import is_instance
from ...layout.layout import Layout

T = TypeVar("T")


class Array(Protocol):
    """A NumPy array, a PyTorch tensor or any other DLPack exporter."""

    def __dlpack__(self) -> Any: ...


def is_capsule(value: object) -> bool:
    return type(value).__name__ == "PyCapsule"


def is_array(value: object) -> bool:
    """NumPy's scalars are numbers, but an array of rank 0 is an array."""
    if isinstance(value, type) or is_instance(value, "numpy", "generic"):
        return False
    return hasattr(value, "__dlpack__") or is_capsule(value)


def layout_if_array(value: "T | Array") -> "T | Layout":
    """How every question takes its argument: an array is its layout, and all else stays as it is."""
    return Layout.of(value) if is_array(value) else value  # type: ignore[arg-type,return-value]


def layouts_if_arrays(a: "T | Array", b: "T | Array") -> "tuple[T | Layout, T | Layout]":
    """The same for two values that are compared. Beside an expression, an array of rank 0 is its number."""
    if is_array(a) and is_array(b):
        from .reading import read_side_by_side

        return read_side_by_side(a, b)
    if not (isinstance(a, Layout) or isinstance(b, Layout)) and 0 in [
        getattr(x, "ndim", None) for x in (a, b)
    ]:
        return a, b  # type: ignore[return-value]
    return layout_if_array(a), layout_if_array(b)
