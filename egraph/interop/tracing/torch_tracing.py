"""A tensor that holds an index map in place of data.

`__torch_function__` sees each call in Python, and turns sizes into `SymInt`s and back. `__torch_dispatch__`
sees the ATen operators that it comes to. In inference mode composite ones arrive whole, so each is either
in our table or decomposed by PyTorch. No mode stays on while the user's own code runs.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MethodType
from typing import Any, NoReturn

import torch

from ...errors import ArgumentError
from ...expr.extents import plain, product
from ...expr.nodes import Expr
from ...layout.index_map import IndexMap
from ...layout.shapes import as_extents, show
from . import torch_indexing
from .casts import keep_sizes_in, loads_to_call
from .context import NO_WRITES, Trace, current, is_own_zeros, is_users, performing, refuse, watch
from .index_arithmetic import ARITHMETIC, INT64_ONLY, arange
from .indexing import Indices
from .patching import Patches
from .rearranging import check, show_multiples, zeros
from .sizes import Size, unwrap, wrap
from .torch_operators import OPERATORS, where
from .torch_sizes import SizeNode, running, to_symint

_MEMORY = "a traced tensor has no memory, and where its elements lie is not known"
_VALUES = "a traced tensor has no values"
_WRITES = f"it writes to a tensor or changes it in place: {NO_WRITES}"
_SECOND = (
    "it brings in a second tensor, and a trace reads only the argument and zeros that the function makes"
)
_REFUSED = {
    **dict.fromkeys(["stride", "is_contiguous", "dim_order", "storage_offset", "is_set_to"], _MEMORY),
    **dict.fromkeys(["storage", "untyped_storage", "data_ptr", "const_data_ptr", "share_memory_"], _MEMORY),
    **dict.fromkeys(["as_strided", "as_strided_copy", "_base", "_is_view", "__dlpack_device__"], _MEMORY),
    "__dlpack__": _MEMORY,
    **dict.fromkeys(["item", "tolist", "numpy", "__array__", "__reduce_ex__"], _VALUES),
    **dict.fromkeys(["__bool__", "__int__", "__index__", "__float__"], _VALUES),
    **dict.fromkeys(["__setitem__", "__delitem__", "__set__", "apply_", "map_", "map2_"], _WRITES),
}
"""By the name in Python. Most of these never reach the dispatcher."""

_DIRECT: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.Tensor.__getitem__: torch_indexing.subscript,
    torch.Tensor.contiguous: OPERATORS["contiguous"],
    torch.Tensor.unfold: OPERATORS["unfold"],
    torch.Tensor.diagonal: OPERATORS["diagonal"],
    torch.diagonal: OPERATORS["diagonal"],
    torch.nn.functional.unfold: OPERATORS["im2col"],
    torch.nn.functional.fold: OPERATORS["col2im"],
    torch.pixel_shuffle: OPERATORS["pixel_shuffle"],
    torch.pixel_unshuffle: OPERATORS["pixel_unshuffle"],
}
"""On its way to the dispatcher, each of these would ask for strides, or for a symbolic argument as an int."""


class TracedShape(tuple[Any, ...]):
    """Stands for `torch.Size`, which does not hold our sizes."""

    stands_for = torch.Size

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return torch.Size if is_users(sys._getframe(1)) else TracedShape

    def __add__(self, other: Any) -> Any:
        return TracedShape((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def numel(self) -> Any:
        return wrap(product(unwrap(self)))

    def __getitem__(self, key: Any) -> Any:
        return TracedShape(tuple(self)[key]) if isinstance(key, slice) else super().__getitem__(key)


class TracedTensor(torch.Tensor):  # type: ignore[misc]
    """The argument rearranged, as float32. Or int64 `Indices`, computed from a symbolic `arange`."""

    stands_for = torch.Tensor
    _map: IndexMap
    _trace: Trace | None

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _call(function, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _dispatch(operator, args, kwargs or {})

    def new_zeros(self, *size: Any, **options: Any) -> Any:
        return _call(torch.Tensor.new_zeros, (), (self, _read_shape(size, options)), options)

    def __copy__(self, memo: object = None) -> Any:
        return self.clone()

    __deepcopy__ = __copy__

    def __repr__(self, *, tensor_contents: object = None) -> str:
        return f"<a traced tensor of shape {show(self._map.shape)}>"

    def __format__(self, spec: str) -> str:
        return repr(self)


class _DispatchMode:
    """Takes operators before a tensor's own `__torch_dispatch__` would.

    PyTorch imports `torch.distributed.tensor` and SymPy on its way to that, and a `TorchDispatchMode` imports
    Dynamo. Either takes longer than a trace.
    """

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(isinstance(leaf, TracedTensor) for leaf in _leaves((args, kwargs))):
            return _dispatch(operator, args, kwargs or {})
        return operator(*args, **kwargs or {})


@contextlib.contextmanager
def _dispatching() -> Iterator[None]:
    torch._C._push_on_torch_dispatch_stack(_DispatchMode())
    try:
        yield
    finally:
        torch._C._pop_torch_dispatch_stack(None)


def run(function: Callable[[Any], Any], identity: IndexMap) -> Any:
    with _PLAIN_ARGUMENTS.applied(), _ZEROS.applied(), _EXPAND.applied(), _METHODS.applied():
        with performing("the function's argument"), torch.inference_mode():
            argument = _make_tensor(identity)
        return function(argument)


def map_of(value: object) -> IndexMap | None:
    is_ours = isinstance(value, TracedTensor) and value._trace is current.get() and not _is_indices(value)
    return value._map if is_ours else None  # type: ignore[attr-defined]


def _is_indices(tensor: TracedTensor) -> bool:
    return tensor._map.source == Indices.SOURCE


def _make_tensor(m: IndexMap) -> TracedTensor:
    made: TracedTensor = torch.Tensor._make_wrapper_subclass(
        TracedTensor,
        [to_symint(extent) for extent in m.shape],
        strides=[0] * m.rank,  # Never read: the policy sends every question about them to `_dispatch`.
        storage_size=0,
        dispatch_sizes_strides_policy="strides",
        dtype=torch.int64 if m.source == Indices.SOURCE else torch.float32,
        device="cpu",
    )
    made._map, made._trace = m, current.get()
    return made


def _convert(value: Any, leaf: Callable[[Any], Any]) -> Any:
    if isinstance(value, slice):
        return slice(leaf(value.start), leaf(value.stop), leaf(value.step))
    if isinstance(value, Mapping):
        return {key: _convert(item, leaf) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(_convert(item, leaf) for item in value)
    return leaf(value)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _convert(value, found.append)
    return found


def _call(
    function: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
) -> Any:
    """`__torch_function__`, for traced tensors and for sizes."""
    kwargs = kwargs or {}
    leaves, name = _leaves((args, kwargs)), getattr(function, "__name__", str(function))
    _forgive_probe()
    shown = function.__self__.__name__ if name in ("__get__", "__set__") else name
    operation = f"`{shown}`"
    tensors = [leaf for leaf in leaves if isinstance(leaf, TracedTensor)]
    if any(tensor._trace is not current.get() for tensor in tensors):
        refuse(operation, "it takes a tensor of another trace")
    if tensors and (reason := _REFUSED.get(name) or _REFUSED.get(shown)):
        refuse(operation, reason)
    token = running.set(operation)
    try:
        with performing(operation), torch.inference_mode(), torch._C.DisableTorchFunctionSubclass():
            if function in _DIRECT:
                options = dict(kwargs)
                args = args or [options.pop("input")]
                return _apply(_DIRECT[function], args, options)
            if not tensors and any(isinstance(_to_torch(leaf), torch.SymInt) for leaf in leaves):
                if function is torch.arange:
                    check(kwargs.get("dtype") in (None, torch.int64), INT64_ONLY)
                    return _make_tensor(arange(*unwrap(args), **_convert(kwargs, _to_ours)))
                if args and isinstance(args[0], torch.Tensor):  # A constant, which the size makes symbolic.
                    args = [
                        _make_tensor(_read_constant(args[0], as_indices=not args[0].is_floating_point())),
                        *args[1:],
                    ]
                elif function not in (torch.sym_max, torch.sym_min):
                    raise ArgumentError(_SECOND)
            with _dispatching():
                return _from_torch(function(*_convert(args, _to_torch), **_convert(kwargs, _to_torch)))
    except RuntimeError as error:
        is_unprepared = "aten::size" in str(error)  # C++ that reads the shape as plain integers.
        refuse(operation, "PyTorch has it only for static sizes" if is_unprepared else str(error))
    except AttributeError as error:
        if not isinstance(error.obj, SizeNode):
            raise
        refuse(operation, "PyTorch computes with floats here, which takes static sizes")
    finally:
        running.reset(token)


def _forgive_probe() -> None:
    """PyTorch's parser tries each size as an int and drops the error, in the call that then comes to us."""
    if (trace := current.get()) and trace.probe:
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals is globals():
            caller = caller.f_back
        if trace.probe == (caller, caller.f_lasti):
            trace.failure = trace.probe = None


def _to_torch(value: Any) -> Any:
    return to_symint(plain(value)) if isinstance(value, Size | Expr) else value


def _from_torch(value: Any) -> Any:
    if isinstance(value, torch.Size) and any(isinstance(extent, torch.SymInt) for extent in value):
        return TracedShape(map(_from_torch, value))
    if isinstance(value, torch.SymBool):
        return bool(value)
    return wrap(_to_ours(value)) if isinstance(value, torch.SymInt) else value


def _to_ours(value: Any) -> Any:
    """An extent for a size, and an array or `Indices` for a tensor that is not the function's argument."""
    if isinstance(value, torch.SymInt) and isinstance(value.node, SizeNode):
        return value.node.value
    if isinstance(value, TracedTensor):
        check(_is_indices(value), "it takes the elements as numbers, and a trace can only move them")
        return Indices(value._map)
    if isinstance(value, torch.Tensor):
        check(not (value.is_floating_point() or value.is_complex()), _SECOND)
        return value.numpy(force=True)
    return plain(value) if isinstance(value, Size | Expr) else value


def _read_constant(tensor: Any, *, as_indices: bool) -> IndexMap:
    if as_indices:
        return Indices.of(watch(_to_ours(tensor))).map
    trace = current.get()
    check(not isinstance(tensor, TracedTensor) and tensor.dtype == torch.float32, _SECOND)
    check(is_own_zeros(tensor if tensor._base is None else tensor._base) and not tensor.any(), _SECOND)
    assert trace is not None
    return zeros(trace.start, watch(tensor.numpy(force=True)).shape)


def _apply(operator: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The first argument is what is rearranged: one tensor, or a list of them."""
    is_indices = all(map(_is_indices, [x for x in _leaves(args[0]) if isinstance(x, TracedTensor)]))

    def read(tensor: Any) -> Any:
        if isinstance(tensor, TracedTensor) and _is_indices(tensor) == is_indices:
            return tensor._map
        return _read_constant(tensor, as_indices=is_indices) if isinstance(tensor, torch.Tensor) else tensor

    result = operator(_convert(args[0], read), *_convert(args[1:], _to_ours), **_convert(kwargs, _to_ours))
    return _convert(result, lambda m: _make_tensor(show_multiples(m)))


def _dispatch(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name, _, overload = operator.__name__.partition(".")
    if operator._schema.is_mutable:
        _fail(operator, _WRITES)
    if operator.namespace == "aten":
        name = name.removesuffix("_copy")  # Such as view_copy: a copy and a view are alike here.
        if rearrange := OPERATORS.get(f"{name}.{overload}") or OPERATORS.get(name):
            return _apply(rearrange, args, kwargs)
        if name == "where" and len(args) == 3 and not isinstance(args[0], TracedTensor):
            return _apply(where, (args[1:], args[0]), kwargs)
        if name in ("to", "_to"):
            return _copy(args[0], [*args[1:], *kwargs.values()])
        if name in ARITHMETIC and all(_is_indices(x) for x in _leaves(args) if isinstance(x, TracedTensor)):
            return _make_tensor(ARITHMETIC[name](*_convert(args, _to_ours), **_convert(kwargs, _to_ours)))
    if any(word in name for word in ("stride", "contiguous", "storage")) or (name, overload) == (
        "view",
        "dtype",
    ):
        _fail(operator, _MEMORY)
    with _dispatching():
        if (result := operator.decompose(*args, **kwargs)) is not NotImplemented:
            return result
    is_new = name.startswith("new_") or name.endswith("_like")
    _fail(operator, _SECOND if is_new else "it computes with the elements, or is not known to only move them")


def _fail(operator: Any, reason: str) -> NoReturn:
    refuse(f"{running.get()} ({operator})", reason)


def _copy(tensor: Any, targets: Sequence[object]) -> Any:
    """A copy to another device or memory format holds the same elements. One to another type does not."""
    if not isinstance(tensor, TracedTensor):  # A constant, which goes where the traced tensor is.
        return tensor.to(*[target.dtype for target in targets if isinstance(target, TracedTensor)])
    for target in targets:
        wanted = target.dtype if isinstance(target, torch.Tensor) else target
        if isinstance(wanted, torch.dtype | torch.layout):
            check(wanted in (tensor.dtype, tensor.layout), f"it converts {tensor.dtype} elements to {wanted}")
        check(not (isinstance(wanted, torch.device) and wanted.type == "meta"), "it drops the elements")
    return _make_tensor(tensor._map)


def _read_shape(given: Sequence[Any], options: dict[str, Any]) -> Any:
    """The extents of a new tensor, which come one by one, together or as `size=`."""
    shape = options.pop("size", given)
    return shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape


def _intercept_zeros(name: str, original: Any) -> Any:
    """`torch.zeros` and `torch.empty` take no tensor, so nothing else tells us of them."""

    @functools.wraps(original)
    def make(*size: Any, **options: Any) -> Any:
        trace = current.get()
        if trace is None or not is_users(sys._getframe(1)):
            return original(*size, **options)
        with performing(f"`{name}`"):
            shape = as_extents(_read_shape(size, options), "the shape")
            if any(isinstance(extent, Expr) for extent in shape):
                check(name == "zeros", f"it makes a tensor to write to: {NO_WRITES}")
                check("out" not in options, _WRITES)
                like = Indices.of(0).map if options.get("dtype") == torch.int64 else trace.start
                with torch.inference_mode():
                    return _make_tensor(OPERATORS["new_zeros"](like, shape, **options))
        made = original(shape, **options)
        if name == "zeros":
            trace.zeros.append(made)
        return made

    return make


def _intercept_expand(name: str, original: Any) -> Any:
    """PyTorch's parser takes our sizes here only in a tuple, and a constant takes none from `expand_as`."""

    def expand_as(self: Any, other: Any) -> Any:
        return self.expand(other.shape) if isinstance(other, TracedTensor) else original(self, other)

    def expand(self: Any, *size: Any, **options: Any) -> Any:
        if current.get() and any(isinstance(leaf, Size | Expr) for leaf in _leaves((size, options))):
            return _call(original, (), (self, _read_shape(size, options)), options)
        return original(self, *size, **options)

    return expand if name == "expand" else expand_as


def _intercept_attribute(name: str, original: Any) -> Any:
    """A module's methods are reached through a local, where `keep_sizes_in` cannot follow."""

    def read(self: Any, name: str) -> Any:
        value, trace = original(self, name), current.get()
        if trace is None or not trace.is_symbolic or type(value) is not MethodType:
            return value
        caller = sys._getframe(1)
        is_called = loads_to_call(caller) if is_users(caller) else caller.f_code.co_name == "_call_impl"
        return keep_sizes_in(value) if is_called else value

    return read


_ZEROS = Patches([(torch, "zeros"), (torch, "empty")], _intercept_zeros)
_EXPAND = Patches([(torch.Tensor, "expand"), (torch.Tensor, "expand_as")], _intercept_expand)
_METHODS = Patches([(torch.nn.Module, "__getattribute__")], _intercept_attribute)


def _offer_handler(size: object) -> Callable[..., Any]:
    if current.get() is None:  # Another thread's expression.
        raise AttributeError("__torch_function__")
    return _call


# With this attribute, PyTorch's parser takes an object where it wants an integer, and hands the call to it.
_PLAIN_ARGUMENTS = Patches(
    [(Expr, "__torch_function__"), (Size, "__torch_function__")],
    lambda name, absent: property(_offer_handler),
)
