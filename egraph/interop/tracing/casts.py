"""Letting `int(h / 7)`, `float(h)`, `len(x)` and `math.sqrt(h * h)` give symbolic sizes.

Python makes those return plain numbers. So a trace runs a copy of the user's function, with the same
code, that finds other functions under those names where it calls them. The functions that it calls as `f` or
`owner.f`, where the name is no local, are copied in turn. Other threads see no change, and wherever this does
not reach, a size refuses the cast. For each `rs.size` that it names, a copy finds a `Size`, which passes for
an int.
"""

import builtins
import contextlib
import dis
import functools
import inspect
import itertools
import math
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FrameType, FunctionType, MethodType
from typing import Any

from ...expr.extents import plain
from ...expr.nodes import Expr, Table
from .context import LIBRARIES
from .sizes import Ratio, Size, wrap

_NEED_REAL_GLOBALS = frozenset({"STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_BUILD_CLASS"})


def _int(*args: Any, **named: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], Size | Ratio | Expr):
        return args[0].__trunc__() if isinstance(args[0], Ratio) else wrap(plain(args[0]))
    return int(*args, **named)


def _float(value: Any = 0.0, /) -> Any:
    if isinstance(value, Size | Expr):
        return Ratio(plain(value), 1)
    return value if isinstance(value, Ratio) else float(value)


def _sqrt(value: Any, /) -> Any:
    return _as_size(value) ** 0.5 if isinstance(value, Size | Ratio | Expr) else math.sqrt(value)


def _isqrt(value: Any, /) -> Any:
    return _int(_sqrt(value)) if isinstance(value, Size | Expr) else math.isqrt(value)


def _len(value: Any, /) -> Any:
    shape = getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape and isinstance(shape[0], Size) else len(value)


def _isinstance(value: Any, kinds: Any, /) -> bool:
    kind = _type(value)
    return isinstance(value, kinds) if kind is type(value) else issubclass(kind, kinds)


def _type(value: Any, /, *rest: Any, **named: Any) -> Any:
    return getattr(type(_as_size(value)), "stands_for", None) or type(value, *rest, **named)


def _as_size(value: Any) -> Any:
    if type(value) is tuple and any(isinstance(item, Expr) for item in value):
        return tuple(map(_as_size, value))
    return wrap(value) if isinstance(value, Expr) and not isinstance(value, Table) else value


_CASTS = (
    *((int, _int), (float, _float), (len, _len), (isinstance, _isinstance), (type, _type)),
    *((math.sqrt, _sqrt), (math.isqrt, _isqrt)),
)


def keep_sizes_in(function: Any, enclosing: tuple[object, ...] = ()) -> Any:
    """What to call in place of this, so that its casts leave sizes symbolic."""
    for cast, replacement in _CASTS:
        if function is cast:
            return replacement
    if type(function) is MethodType:
        return MethodType(keep_sizes_in(function.__func__), function.__self__)
    if type(function) is functools.partial:
        named = {name: _as_size(value) for name, value in function.keywords.items()}
        return functools.partial(keep_sizes_in(function.func), *map(_as_size, function.args), **named)
    if type(function) is not FunctionType or function in enclosing or not _can_copy(function):
        return function
    code, cells = function.__code__, list(function.__closure__ or ())
    for place, name in enumerate(code.co_freevars):
        if len(uses := _find_uses(name, code)) == 1 and uses != {"write"}:
            with contextlib.suppress(ValueError):  # The cell is empty.
                value = cells[place].cell_contents
                if (other := _replace(value, uses.pop(), (*enclosing, function))) is not value:
                    cells[place] = CellType(other)
    defaults = tuple(map(_as_size, function.__defaults__ or ()))
    copy = FunctionType(code, _Globals(function.__globals__), None, defaults, tuple(cells))
    copy.__kwdefaults__ = {name: _as_size(value) for name, value in (function.__kwdefaults__ or {}).items()}
    copy.__dict__ = function.__dict__
    return copy


def _replace(value: Any, use: str, enclosing: tuple[object, ...] = ()) -> Any:
    """What a copied function finds under a name. A function that it only passes on stays itself."""
    if use == "call":
        return keep_sizes_in(value, enclosing)
    return _Owner(_as_size(value)) if use == "method" else _as_size(value)


class _Owner:
    """Stands for `model` in `model.f(x)`, just until `f` is read."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __getattribute__(self, name: str) -> Any:
        return keep_sizes_in(getattr(object.__getattribute__(self, "value"), name))


class _Globals(dict[str, Any]):
    """A module's names as they are now, each replaced to suit the instruction that loads it."""

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in module.items() if name.startswith("__")})
        self._module = module

    def __missing__(self, name: str) -> Any:
        value = self._module[name] if name in self._module else vars(builtins)[name]
        frame = sys._getframe(1)
        return _replace(value, _classify_loads(frame.f_code).get(frame.f_lasti, "value"))


def _can_copy(function: FunctionType) -> bool:
    """A library's decorator, such as `torch.no_grad()`, is copied to reach the function in it."""
    names = getattr(inspect.unwrap(function), "__globals__", function.__globals__)
    package = str(names.get("__name__")).partition(".")[0]
    return package not in LIBRARIES and not _needs_real_globals(function.__code__)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=256)
def _needs_real_globals(code: CodeType) -> bool:
    return any(
        step.opname in _NEED_REAL_GLOBALS or step.argval in ("globals", "eval", "exec")
        for part in _nested(code)
        for step in dis.get_instructions(part)
        if step.opname != "LOAD_CONST"
    )


@functools.lru_cache(maxsize=256)
def _classify_loads(code: CodeType) -> dict[int, str]:
    """By offset, the instructions that load a name to "call" it, or to call its "method".

    Python pushes a NULL with what it calls: before it until 3.12, and after it since.
    """
    steps = list(dis.get_instructions(code))
    uses = {}
    for place, step in enumerate(steps[:-2]):
        following = steps[place + 1]
        is_owner = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
        beside = steps[place - 1 if sys.version_info < (3, 13) else place + 1 + is_owner]
        if (
            following.opname == "LOAD_METHOD"
            or (is_owner and "NULL" in following.argrepr.replace("|", " ").split())
            or (step.opname == "LOAD_GLOBAL" and (step.arg or 0) & 1)
            or beside.opname == "PUSH_NULL"
        ):
            uses[step.offset] = "method" if is_owner else "call"
    return uses


def loads_to_call(frame: FrameType) -> bool:
    """Whether the frame is reading the `f` of `owner.f(...)`."""
    return frame.f_lasti in _find_method_loads(frame.f_code)


@functools.lru_cache(maxsize=256)
def _find_method_loads(code: CodeType) -> frozenset[int]:
    pairs = itertools.pairwise(dis.get_instructions(code))
    return frozenset(
        step.offset for owner, step in pairs if _classify_loads(code).get(owner.offset) == "method"
    )


def _find_uses(name: str, code: CodeType) -> set[str]:
    """What a function and those inside it do with a name that it closes over."""
    return {
        _classify_loads(part).get(step.offset, "value") if step.opname == "LOAD_DEREF" else "write"
        for part in _nested(code)
        for step in dis.get_instructions(part)
        if step.opname.endswith("_DEREF") and step.argval == name
    }
