"""What NumPy's functions do with our values.

Left alone, NumPy wraps an unknown object in an array of rank 0, which it then flips or sums without a word.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from ..errors import ArgumentTypeError

_ABOUT_SCALARS = frozenset({"array_equal", "ndim", "shape", "size", "where"})
ON_TRUTH_VALUES = _ABOUT_SCALARS | {"all", "any", "count_nonzero"}
ON_INTEGERS = _ABOUT_SCALARS | {
    *("cumprod", "cumsum", "diff", "dot", "inner", "kron", "outer", "polyval", "prod", "sum"),
    *("append", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "column_stack"),
    *("concatenate", "copyto", "expand_dims", "full_like", "hstack", "insert", "ravel", "repeat", "reshape"),
    *("copy", "ones_like", "select", "squeeze", "stack", "take", "tile", "vstack", "zeros_like"),
}
"""These only add, multiply and place their elements, so they are right at every value of a variable."""
_STORE_ELEMENTS = ("append", "copyto", "where")
"""After their first argument, these take any value as one element."""
_JOIN_A_LIST = ("concatenate", "stack")


class Scalar:
    """A number or a truth value, which an array of objects may hold."""

    __slots__ = ()
    _numpy_functions: ClassVar[frozenset[str] | None] = ON_TRUTH_VALUES
    """Those that are right for it. None stands for all."""

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Any:
        if not function.__name__.startswith("logical_"):
            return _compare(self, function, method, operands, named)
        if any(isinstance(value, Scalar) for value in (*named.get("out", ()), named.get("where"))):
            raise _refusal(self, function, " there")
        return getattr(function, method)(
            *(bool(x) if isinstance(x, Scalar) else x for x in operands), **named
        )

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        import numpy as np

        if self._numpy_functions is not None and _name(function) not in self._numpy_functions:
            raise _refusal(self, function)
        # An array's own handler runs the function as if nothing had stepped in.
        return np.empty(0).__array_function__(function, (np.ndarray,), args, named)


class NotAnArray:
    """A value without elements for NumPy to read. It can be compared, and stored with `dtype=object`."""

    __slots__ = ()
    _numpy_methods: ClassVar[Mapping[str, Callable[..., Any]]] = {}
    """NumPy's functions that have a meaning for it, with NumPy's names for the arguments."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        if dtype is None or np.dtype(dtype) != object:
            raise ArgumentTypeError(
                f"this {type(self).__name__} has no elements for NumPy to read: use its own methods, "
                "or pass dtype=object to store it in an array"
            )
        return _box(self)

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Any:
        return _compare(self, function, method, operands, named)

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        is_element = _name(function) in _STORE_ELEMENTS and not any(first is self for first in args[:1])
        if is_element or _name(function) == "array_equal":
            return function(*map(_box, args), **{name: _box(value) for name, value in named.items()})
        if (method := self._numpy_methods.get(_name(function))) is None:
            raise _refusal(self, function)
        import inspect

        try:
            bound = inspect.signature(method).bind(*args, **named)
        except TypeError as error:
            raise _refusal(self, function, f" with these arguments ({error})") from None
        if bound.args[0] is not self and _name(function) not in _JOIN_A_LIST:
            raise _refusal(self, function, " there")
        return method(*args, **named)


def _compare(value: object, function: Any, method: str, operands: Any, named: Any) -> Any:
    """`==` and `!=` beside an array are ufuncs, and work element by element."""
    if function.__name__ not in ("equal", "not_equal") or method != "__call__" or named:
        raise _refusal(value, function)
    return function(*map(_box, operands))


def _box(value: object) -> object:
    """One of our values as an array of rank 0, and all else as it is."""
    import numpy as np

    if not isinstance(value, Scalar | NotAnArray):
        return value
    box = np.empty((), object)
    box[()] = value
    return box


def _name(function: Any) -> str:
    """Such as "flip" or "linalg.diagonal"."""
    return f"{getattr(function, '__module__', 'numpy')}.{function.__name__}".removeprefix("numpy.")


def _refusal(value: object, function: Any, detail: str = "") -> ArgumentTypeError:
    return ArgumentTypeError(
        f"numpy.{_name(function)} does not take this {type(value).__name__}{detail}: "
        "use its own methods and restride's functions"
    )
