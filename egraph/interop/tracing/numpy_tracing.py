"""An array without elements, on which NumPy's functions and methods build an index map."""

from __future__ import annotations

import functools
import re
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ...errors import RestrideError, TraceError
from ...expr.extents import product
from ...expr.nodes import Expr
from ...layout.index_map import IndexMap
from ...layout.shapes import as_extents
from . import indexing, numpy_operations, rearranging
from .context import NO_WRITES, Trace, current, is_users, package_of, performing, refuse, watch
from .index_arithmetic import ARITHMETIC, INT64_ONLY, arange
from .indexing import Indices
from .numpy_operations import OPERATIONS, OwnType, check_uncast
from .patching import Patches
from .sizes import unwrap, wrap

_COMPOSITES = frozenset(
    {
        *("shape", "ndim", "flip", "fliplr", "flipud", "rot90", "moveaxis", "rollaxis", "matrix_transpose"),
        *("atleast_1d", "atleast_2d", "atleast_3d", "hstack", "vstack", "dstack", "column_stack"),
        *("hsplit", "vsplit", "dsplit", "ix_", "fft.fftshift", "fft.ifftshift"),
        *("linalg.diagonal", "linalg.matrix_transpose"),
    }
)
"""NumPy writes these in Python with the other operations, so its own code runs."""
_CONVERSIONS = ("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray")
"""These do not ask their argument what to do."""
_SPREADING = ("tile", "repeat", "broadcast_to")
"""These ask only their array."""
_TAKE_SEVERAL = frozenset(
    {"concatenate", "stack", "block", "append", "insert", "compress", "einsum", "where", "broadcast_arrays"}
)
_METHODS = ("copy", "swapaxes", "squeeze", "diagonal", "ravel", "repeat", "astype")
_ARITHMETIC = {
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"},
    **{"matmul": "@", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>", "divmod": "divmod"},
    **{"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
    **{"neg": "-", "pos": "+", "abs": "abs", "invert": "~", "round": "round", "contains": "in"},
    **{name: name for name in ("bool", "int", "float", "complex", "index")},
}
_ON_INDICES = {
    **{name: name for name in ("add", "sub", "mul", "neg", "abs", "floor_divide", "remainder")},
    **{name: name for name in ("minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor")},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{"subtract": "sub", "multiply": "mul", "negative": "neg", "absolute": "abs", "clip": "clamp"},
    **{"floordiv": "floor_divide", "mod": "remainder"},
}
"""By the name of an operator's method or of NumPy's function, that in `ARITHMETIC`."""
_IN_MEMORY = frozenset({"strides", "flags", "base", "data", "ctypes", "itemsize", "nbytes", "tobytes"})
_TO_WRITE_TO = f"it makes an array to write to: {NO_WRITES}"
_UNLIKE_PYTORCHS = re.compile(r"cannot trace (transpose|view|repeat|flatten|squeeze) at ")
"""The refusal of a method that PyTorch has too, with other arguments."""
_READS_ELEMENTS = "it needs the elements' values, and a trace only follows where they go"


def run(function: Callable[[Any], object], start: IndexMap) -> object:
    try:
        with _UNDISPATCHED.applied():
            return function(TracedArray(start))
    except (AttributeError, TypeError, TraceError) as error:
        if not isinstance(error, RestrideError) or _UNLIKE_PYTORCHS.match(str(error)):
            error.add_note('The function was given a NumPy array. For PyTorch, pass library="torch".')
        raise


def map_of(value: object) -> IndexMap | None:
    return _read(value) if isinstance(value, TracedArray) and not _is_indices(value) else None


def _is_indices(value: object) -> bool:
    return isinstance(value, TracedArray) and value._map.source == Indices.SOURCE


def _read(value: TracedArray) -> IndexMap:
    if value._trace is not current.get():
        refuse("a second array", "it belongs to another trace or thread")
    return value._map


def _lower(value: Any) -> Any:
    """An argument, with index maps for arrays and extents for sizes."""
    if isinstance(value, TracedArray):
        return _read(value)
    if isinstance(value, dict):
        return {key: _lower(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(_lower, value))
    return unwrap(value)


def _as_operand(value: Any) -> Any:
    return Indices(_read(value)) if _is_indices(value) else value


def _compute(name: str, operands: Sequence[Any]) -> Any:
    """Arithmetic on indices from a symbolic `arange`, or None if it is any other."""
    operands = list(map(_as_operand, operands))
    if name not in _ON_INDICES or _holds_array(operands):
        return None
    return _perform(f"numpy.{name}", ARITHMETIC[_ON_INDICES[name]], *operands)


def _lift(value: Any) -> Any:
    if isinstance(value, IndexMap):
        return TracedArray(rearranging.show_multiples(value))
    return type(value)(map(_lift, value))


def _perform(name: str, operation: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    with performing(name):
        return _lift(operation(*_lower(args), **_lower(named)))


class _UnknownType(OwnType):
    """It may be passed on. What a function did with any answer about it would hold for one dtype only."""

    def __eq__(self, other: object) -> bool:
        return other is self or self.__getattr__("__eq__")

    def __hash__(self) -> int:
        self.__getattr__("__hash__")

    def __getattr__(self, name: str) -> NoReturn:
        refuse(
            "a question about the dtype",
            "a traced array has no particular one, and only np.zeros makes another of it",
        )


_DTYPE = _UnknownType()


class TracedArray:
    """Stands for the argument of a traced function, or for a rearrangement of it."""

    __slots__ = ("_map", "_trace")
    _map: IndexMap
    _trace: Trace | None
    stands_for = np.ndarray
    device = "cpu"

    def __init__(self, index_map: IndexMap) -> None:
        object.__setattr__(self, "_map", index_map)
        object.__setattr__(self, "_trace", current.get())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance(x, numpy.ndarray)` takes the branch that it would at run time, in einops too."""
        return TracedArray if package_of(sys._getframe(1)) == "restride" else np.ndarray

    def __repr__(self) -> str:
        return f"<a traced array of shape {self._map.shape}>"

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(wrap, self._map.shape))

    @property
    def dtype(self) -> Any:
        return np.dtype(np.int64) if _is_indices(self) else _DTYPE

    @property
    def ndim(self) -> int:
        return self._map.rank

    @property
    def size(self) -> Any:
        return wrap(product(self._map.shape))

    @property
    def flat(self) -> Any:
        return self.flatten()

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    def transpose(self, *axes: Any) -> Any:
        return _perform(
            "transpose", OPERATIONS["transpose"], self, axes[0] if len(axes) == 1 else axes or None
        )

    def reshape(self, *shape: Any, **named: Any) -> Any:
        return _perform(
            "reshape", OPERATIONS["reshape"], self, shape[0] if len(shape) == 1 else shape, **named
        )

    def flatten(self, order: str = "C") -> Any:
        return _perform("flatten", OPERATIONS["ravel"], self, order)

    def take(self, *args: Any, **named: Any) -> Any:
        return np.take(self, *args, **named)

    def compress(self, condition: object, *args: Any, **named: Any) -> Any:
        return _perform("compress", OPERATIONS["compress"], condition, self, *args, **named)

    def view(self, dtype: object = _DTYPE) -> TracedArray:
        if dtype is not _DTYPE and dtype is not np.ndarray:
            refuse("view", "another dtype depends on how the array lies in memory")
        return self.__copy__()

    def __copy__(self, memo: object = None) -> TracedArray:
        return _lift(_read(self))  # type: ignore[no-any-return]

    __deepcopy__ = __copy__

    def __getitem__(self, key: object) -> Any:
        key = tuple(map(_as_operand, key)) if isinstance(key, tuple) else _as_operand(key)
        if _holds_array(key):
            refuse("indexing by the traced array", _READS_ELEMENTS)
        return _perform("indexing", indexing.subscript, self, key)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __setitem__(self, key: object, value: object) -> NoReturn:
        refuse("a write, `x[...] = ...` (setitem)", NO_WRITES)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        refuse(f"a write to `.{name}`", "a traced array does not change")

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return functools.partial(_perform, name, OPERATIONS[name], self)
        if name == "clip" and _is_indices(self):
            return functools.partial(np.clip, self)
        if name in _IN_MEMORY or name in ("__array_interface__", "__dlpack__"):
            self._refuse_memory(name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        refuse(f"`.{name}`", "it is not known to only rearrange elements")

    def _refuse_memory(self, name: str) -> NoReturn:
        if name != "__array_interface__":
            refuse(f"`.{name}`", "it depends on how the array lies in memory")
        refuse(
            "a conversion to a real array",
            "a traced array has no elements, so it cannot be written into another array or index one. "
            "Call np.asarray and np.array through the module, and not as names imported from it",
        )

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Any:
        if (
            method == "__call__"
            and not named
            and (result := _compute(function.__name__, operands)) is not None
        ):
            return result
        refuse(f"numpy.{function.__name__}", f"it is arithmetic: {_READS_ELEMENTS}")

    def __array_function__(self, function: Any, kinds: object, args: Any, named: Any) -> Any:
        module = function.__module__.partition(".")[2]
        name = f"{module}.{function.__name__}" if module in ("fft", "linalg") else function.__name__
        if name == "clip" and not named and (result := _compute(name, args)) is not None:
            return result
        if name in ("take", "take_along_axis"):
            args = (*args[:1], *map(_as_operand, args[1:]))
        if name == "size":
            return _measure(*args, **named)
        if name in _COMPOSITES:
            with performing(f"numpy.{name}"):
                return _without_conversions(function.__wrapped__)(*args, **named)
        if name == "empty_like":
            refuse("numpy.empty_like", _TO_WRITE_TO)
        if name not in OPERATIONS:
            refuse(f"numpy.{name}", "it is not known to only rearrange elements")
        if name not in _TAKE_SEVERAL:
            if _holds_array(args[1:]) or (args and _holds_array(list(named.values()))):
                refuse(f"numpy.{name}", "only its first argument can be the traced array")
            if args and not isinstance(args[0], TracedArray):
                refuse(f"numpy.{name}", "its first argument must be the traced array")
        return _perform(f"numpy.{name}", OPERATIONS[name], *args, **named)


def _measure(a: TracedArray, axis: Any = None) -> Any:
    return a.size if axis is None else wrap(product(a._map.shape[one] for one in np.ravel(axis)))


def _define(name: str, symbol: str) -> None:
    def compute(*operands: object) -> Any:
        if (result := _compute(name, operands)) is None:
            refuse(f"`{symbol}` ({name})", _READS_ELEMENTS)
        return result

    setattr(TracedArray, f"__{name}__", compute)
    if hasattr(np.ndarray, f"__r{name}__"):
        setattr(TracedArray, f"__r{name}__", lambda self, other: compute(other, self))
    if hasattr(np.ndarray, f"__i{name}__"):
        setattr(TracedArray, f"__i{name}__", lambda self, other: refuse(f"a write, `{symbol}=`", NO_WRITES))


for _name, _symbol in _ARITHMETIC.items():
    _define(_name, _symbol)


def _holds_array(value: object) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_holds_array, value))
    return isinstance(value, TracedArray)


def _holds_size(value: object) -> bool:
    return (
        any(map(_holds_size, value)) if isinstance(value, tuple | list) else isinstance(unwrap(value), Expr)
    )


def _convert(
    name: str,
    value: Any,
    dtype: object = None,
    order: str | None = None,
    *,
    copy: bool | None = None,
    subok: bool = False,
    ndmin: int = 0,
) -> IndexMap:
    rearranging.check(
        copy is not False or order is None, "copy=False depends on how the array lies in memory"
    )

    def gather(nest: Any) -> Any:
        is_constant = not isinstance(nest, tuple | list) or not nest
        parts = [] if is_constant else list(map(gather, nest))
        return numpy_operations.stack(parts) if any(isinstance(part, IndexMap) for part in parts) else nest

    m: IndexMap = gather(value)
    check_uncast(m, dtype)
    return m.expand_dims(range(max(ndmin, name in ("ascontiguousarray", "asfortranarray")) - m.rank))


def _intercept(name: str, original: Any) -> Any:
    """NumPy's function, but for traced arrays and for zeros that no real array can stand for."""

    @functools.wraps(original)
    def convert(*args: Any, **named: Any) -> Any:
        if current.get() is not None and args and _holds_array(args[0]):
            return _perform(f"numpy.{name}", _convert, name, *args, **named)
        made = original(*args, **named)
        is_literal = args and isinstance(args[0], int | float | list | tuple) and made.dtype.kind in "biuf"
        if (trace := current.get()) is not None and is_literal and not made.any():
            trace.zeros.append(made)
        return made

    @functools.wraps(original)
    def count(*args: Any, **named: Any) -> Any:
        if current.get() is None or not _holds_size([*args, *named.values()]):
            return original(*args, **named)
        with performing("numpy.arange"):
            rearranging.check(len(args) <= 3 and np.dtype(named.get("dtype", int)) == np.int64, INT64_ONLY)
        return _perform("numpy.arange", arange, *args, **named)

    @functools.wraps(original)
    def zeros(*args: Any, **named: Any) -> Any:
        trace = current.get()
        if trace is None or not is_users(sys._getframe(1)):
            return original(*args, **named)
        given = dict(zip(("shape", "dtype"), args, strict=False), **named)
        with performing(f"numpy.{name}"):
            shape = as_extents(given.get("shape"), "the shape")
            if given.get("dtype") is _DTYPE or any(isinstance(extent, Expr) for extent in shape):
                rearranging.check(name == "zeros", _TO_WRITE_TO)
                return TracedArray(rearranging.zeros(trace.start, shape))
        made = original(*args, **named)
        if name == "zeros":
            trace.zeros.append(made)
        return made

    @functools.wraps(original)
    def spread(*args: Any, **named: Any) -> Any:
        """Constant indices, of which a symbolic size asks for copies."""
        if current.get() and args and not _holds_array(args[0]) and _holds_size([*args[1:], *named.values()]):
            args = (
                _perform(f"numpy.{name}", lambda a: Indices.of(watch(np.asarray(a))).map, args[0]),
                *args[1:],
            )
        return original(*args, **named)

    own = {"zeros": zeros, "empty": zeros, "arange": count, **dict.fromkeys(_SPREADING, spread)}
    return own.get(name, convert)


_UNDISPATCHED = Patches(
    [(np, name) for name in (*_CONVERSIONS, *_SPREADING, "zeros", "empty", "arange")], _intercept
)


def _without_conversions(function: Any) -> Callable[..., Any]:
    """A copy of a function of NumPy's, in which traced arrays pass for real ones."""
    names = {**function.__globals__, **{name: getattr(np, name) for name in _CONVERSIONS}}
    copy = types.FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
