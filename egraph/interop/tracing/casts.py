"""Letting `int(h / 7)`, `float(h)` and `len(x)` give symbolic sizes.

Python makes those three return plain numbers. So a trace runs a copy of the user's function, with the same
code, that finds other functions under those names where it calls them. The functions that it calls by name
are copied in turn. Other threads see no change, and wherever this does not reach, a size refuses the cast.
"""

import builtins
import contextlib
import dis
import functools
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from ...expr.extents import plain
from ...expr.nodes import Expr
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


def _len(value: Any, /) -> Any:
    shape = getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape and isinstance(shape[0], Size) else len(value)


def keep_sizes_in(function: Any, enclosing: tuple[object, ...] = ()) -> Any:
    """What to call in place of this, so that its casts leave sizes symbolic."""
    for cast, replacement in ((int, _int), (float, _float), (len, _len)):
        if function is cast:
            return replacement
    if type(function) is MethodType:
        return MethodType(keep_sizes_in(function.__func__), function.__self__)
    if type(function) is functools.partial:
        return functools.partial(keep_sizes_in(function.func), *function.args, **function.keywords)
    if type(function) is not FunctionType or function in enclosing or not _can_copy(function):
        return function
    code, cells = function.__code__, list(function.__closure__ or ())
    for place, name in enumerate(code.co_freevars):
        if _is_only_called(name, code):
            with contextlib.suppress(ValueError):  # The cell is empty.
                cells[place] = CellType(keep_sizes_in(cells[place].cell_contents, (*enclosing, function)))
    copy = FunctionType(code, _Globals(function.__globals__), None, function.__defaults__, tuple(cells))
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


class _Globals(dict[str, Any]):
    """A module's names as they are now, with `keep_sizes_in` applied to one that is about to be called."""

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in module.items() if name.startswith("__")})
        self._module = module

    def __missing__(self, name: str) -> Any:
        value = self._module[name] if name in self._module else vars(builtins)[name]
        frame = sys._getframe(1)
        return keep_sizes_in(value) if frame.f_lasti in _find_callees(frame.f_code) else value


def _can_copy(function: FunctionType) -> bool:
    package = str(function.__globals__.get("__name__")).partition(".")[0]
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
def _find_callees(code: CodeType) -> frozenset[int]:
    """The offsets of the instructions that load a name to call it. Python pushes a NULL beside those."""
    steps = list(dis.get_instructions(code))
    null = -1 if sys.version_info < (3, 13) else 1
    return frozenset(
        step.offset
        for place, step in enumerate(steps[:-1])
        if steps[place + 1].opname not in ("LOAD_ATTR", "LOAD_METHOD")
        and (
            (step.opname == "LOAD_GLOBAL" and (step.arg or 0) & 1)
            or (step.opname == "LOAD_DEREF" and steps[place + null].opname == "PUSH_NULL")
        )
    )


def _is_only_called(name: str, code: CodeType) -> bool:
    return all(
        step.offset in _find_callees(part)
        for part in _nested(code)
        for step in dis.get_instructions(part)
        if step.opname.endswith("_DEREF") and step.argval == name
    )
