"""Integer expressions, as interned DAGs.

Two expressions of the same structure are one object, so `==` and `hash` take constant time however large the
tree would be. The table holds them weakly.
"""

from __future__ import annotations

import operator
import os
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NoReturn, SupportsIndex, TypeAlias

from ..errors import ArgumentTypeError, LimitError
from .foreign import is_symbolic
from .numpy_functions import ON_INTEGERS, Scalar
from .operators import COMMUTATIVE, COMPARISONS, LOOKUP, MEANING, check_bits, is_defined

MAX_DEPTH = 20_000
"""The deepest nesting of operators."""

ExprLike: TypeAlias = "Expr | SupportsIndex"


def _method(op: str, *, yields_to_tensors: bool = False) -> Callable[[Expr, ExprLike], Expr]:
    def method(self: Expr, other: ExprLike) -> Expr:
        return NotImplemented if yields_to_tensors and _is_tensor(other) else node(op, self, as_expr(other))

    return method


def _reflected(op: str) -> Callable[[Expr, ExprLike], Expr]:
    return lambda self, other: node(op, as_expr(other), self)


class Expr(Scalar):
    """An integer expression. Make one with `var`, `size` and Python's operators, or with `parse`.

    `op` is "const", "var", "neg", "lookup" or the operator as the notation spells it, and `args` holds its
    operands. `depth` and `fingerprint` are the engine's, and may change.

    >>> import restride as rs
    >>> e = rs.var("i", 8) * 4 + 1
    >>> e, e.op, e.evaluate({"i": 2})
    (i * 4 + 1, '+', 9)
    """

    __slots__ = ("__weakref__", "_interval", "_is_ever_negative", "args", "depth", "fingerprint", "op")
    # NumPy's scalars then leave `numpy.int64(2) * expr` to us.
    __array_ufunc__ = None  # type: ignore[assignment]
    _numpy_functions: ClassVar[frozenset[str] | None] = ON_INTEGERS

    op: str
    args: tuple[Expr, ...]
    depth: int
    fingerprint: int
    """A hash that is the same in every process, and for `a + b` and `b + a`. Never a proof of equality."""

    def __init__(self) -> None:
        raise ArgumentTypeError("make an expression with rs.var, rs.size or rs.parse")

    def evaluate(self, point: Mapping[str, Any]) -> int:
        """The value where the named variables take these values.

        A table of unknown entries takes a sequence, or a mapping from index to entry.

        >>> import restride as rs
        >>> (rs.var("i", -8, 8) // 2).evaluate({"i": -3})
        -2
        """
        from .walk import evaluate

        return evaluate(self, point)

    @property
    def variables(self) -> tuple[Var, ...]:
        """The variables that are written in the expression, in order of name.

        >>> import restride as rs
        >>> (rs.var("j", 8) + rs.var("i", 4) * 8).variables
        (i, j)
        """
        from .walk import list_written

        return list_written(self, Var)

    @property
    def tables(self) -> tuple[Table, ...]:
        """The tables that the expression looks up, in order of name.

        >>> import restride as rs
        >>> rs.table("pages", 64)[rs.var("t", 64)].tables
        (pages,)
        """
        from .walk import list_written

        return list_written(self, Table)

    def subs(self, mapping: Mapping[Any, Any]) -> Expr:
        """Replace variables, given as themselves or by name, all at once. Ranges that mention them follow.

        >>> import restride as rs
        >>> n = rs.size("n")
        >>> i, j = rs.var("i", n), rs.var("j", n)
        >>> (i * n + j).subs({i: j, j: i}), (i * n + j).subs({"n": 8}).variables[0].high
        (j * n + i, 8)
        """
        from .replacing import replace_variables

        return replace_variables(self, mapping)

    def __str__(self) -> str:
        from .printing import to_text

        return to_text(self)

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        from .walk import flatten, unflatten

        return unflatten, (flatten(self),)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("an expression is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("an expression is immutable")

    def __bool__(self) -> bool:
        raise ArgumentTypeError(
            f"`{brief(self)}` has no truth value in Python: use rs.where, rs.logical_and, rs.logical_or, "
            "rs.minimum or rs.maximum in place of if, and, or, min, max and chained comparisons"
        )

    __add__, __radd__ = _method("+", yields_to_tensors=True), _reflected("+")
    __sub__, __rsub__ = _method("-", yields_to_tensors=True), _reflected("-")
    __mul__, __rmul__ = _method("*", yields_to_tensors=True), _reflected("*")
    __floordiv__, __rfloordiv__ = _method("//"), _reflected("//")
    __mod__, __rmod__ = _method("%"), _reflected("%")
    __and__, __rand__ = _method("&"), _reflected("&")
    __or__, __ror__ = _method("|"), _reflected("|")
    __xor__, __rxor__ = _method("^"), _reflected("^")
    __lshift__, __rlshift__ = _method("<<"), _reflected("<<")
    __rshift__, __rrshift__ = _method(">>"), _reflected(">>")
    __lt__, __le__, __gt__, __ge__ = _method("<"), _method("<="), _method(">"), _method(">=")

    def __divmod__(self, other: ExprLike) -> tuple[Expr, Expr]:
        return self // other, self % other

    def __rdivmod__(self, other: ExprLike) -> tuple[Expr, Expr]:
        return divmod(as_expr(other), self)

    def __neg__(self) -> Expr:
        return node("neg", self)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return node("max", self, -self)

    def __invert__(self) -> Expr:
        if is_condition(self):
            raise ArgumentTypeError(
                f"~ on the condition `{brief(self)}` gives -1 or -2, which are both true: "
                "use rs.logical_not, or rs.eq(condition, 0)"
            )
        return node("~", self)

    def __truediv__(self, other: object) -> Any:
        if _is_tensor(other):
            return NotImplemented
        raise ArgumentTypeError("/ is not integer division: use // (floor), rs.tdiv (as in C) or rs.cdiv")

    __rtruediv__ = __truediv__

    def __pow__(self, other: object) -> NoReturn:
        raise ArgumentTypeError("** is not in the notation: write the product, or 1 << k for a power of two")

    __rpow__ = __pow__


class Const(Expr):
    """An integer literal. It equals, and converts to, the Python int."""

    __slots__ = ("value",)
    _numpy_functions = None
    value: int

    def __eq__(self, other: object) -> bool:
        return self is other or (not isinstance(other, Expr) and self.value == other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __index__(self) -> int:
        return self.value

    def __bool__(self) -> bool:
        return self.value != 0


class Var(Expr):
    """A variable with `low <= it < high`, where None is no bound, that is a multiple of `multiple_of`."""

    __slots__ = ("high", "low", "multiple_of", "name")
    name: str
    low: Expr | None
    high: Expr | None
    multiple_of: int


class Table(Expr):
    """`length` entries with `low <= each < high`, where None is no bound. Make one with `table`.

    It is a leaf, so that walks carry it along as they do a variable. But it is no number: it stands only as
    the first operand of a lookup, `as_expr` refuses it, and its interval is that of its entries.
    """

    __slots__ = ("_array", "entries", "high", "injective", "length", "low", "name")
    name: str
    length: Expr
    low: Expr | None
    high: Expr | None
    injective: bool
    entries: tuple[int, ...] | None
    """None if they are unknown."""

    def __getitem__(self, index: ExprLike) -> Expr:
        if isinstance(index, tuple | slice):
            raise ArgumentTypeError(f"the table {self.name} takes one index, as in {self.name}[i * n + j]")
        return node(LOOKUP, self, as_expr(index))

    def _refuse(self, *_: object) -> NoReturn:
        raise ArgumentTypeError(f"{self.name} is a table, not a number: index it, as in {self.name}[i]")

    __iter__ = None  # Python would otherwise index it for ever.


for _name in (
    *(f"{r}{op}" for r in ("", "r") for op in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor")),
    *("lshift", "rlshift", "rshift", "rrshift", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"),
):
    setattr(Table, f"__{_name}__", Table._refuse)

_interned: dict[object, weakref.ref[Expr]] = {}
_CODES = {op: number for number, op in enumerate(MEANING)} | {LOOKUP: -3}
_VARIABLE_CODE = 27  # Fixed, so that a new operator leaves every other fingerprint as it is.
_set = object.__setattr__
_set_op, _set_args, _set_depth, _set_fingerprint = (
    vars(Expr)[slot].__set__ for slot in ("op", "args", "depth", "fingerprint")
)  # Twice as quick as `_set`.
_SWEEP_FLOOR = 4096


class _Sweep:
    """Dead entries are removed in bulk, which is much cheaper than a callback for each."""

    lock = threading.RLock()
    above = _SWEEP_FLOOR


def _publish(key: object, made: Expr) -> Expr:
    with _Sweep.lock:
        ref = _interned.get(key)
        if ref is not None and (earlier := ref()) is not None:
            return earlier
        if len(_interned) > _Sweep.above:
            for dead in [key for key, ref in list(_interned.items()) if ref() is None]:
                del _interned[dead]
            _Sweep.above = _SWEEP_FLOOR + 2 * len(_interned)
        _interned[key] = weakref.ref(made)
    return made


def _blank(kind: type[Expr], op: str, args: tuple[Expr, ...], depth: int, fingerprint: int) -> Any:
    made = object.__new__(kind)
    _set_op(made, op)
    _set_args(made, args)
    _set_depth(made, depth)
    _set_fingerprint(made, fingerprint)
    return made


def const(value: int) -> Expr:
    ref = _interned.get(value)
    if ref is not None and (known := ref()) is not None:
        return known
    made = _blank(Const, "const", (), 0, zlib.crc32(b"%x" % check_bits(value)) << 20 | value & 0xFFFFF)
    _set(made, "value", value)
    return _publish(value, made)


def variable(name: str, low: Expr | None, high: Expr | None, multiple_of: int = 1) -> Var:
    """A variable, unchecked; `var` and `size` check what users give."""
    made = _blank(Var, "var", (), 0, hash((_VARIABLE_CODE, zlib.crc32(name.encode()))))
    for field, value in (("name", name), ("low", low), ("high", high), ("multiple_of", multiple_of)):
        _set(made, field, value)
    known = _publish(("var", name, id(low), id(high), multiple_of), made)
    assert isinstance(known, Var)
    return known


def make_table(
    name: str,
    length: Expr,
    low: Expr | None,
    high: Expr | None,
    injective: bool,
    entries: tuple[int, ...] | None = None,
) -> Table:
    """A table, unchecked; `table` checks what users give."""
    from hashlib import blake2b

    # A key outlives its table until the next sweep, so it holds a digest and not the entries.
    digest = blake2b(repr((name, entries)).encode()).digest()
    made = _blank(Table, "table", (), 0, int.from_bytes(digest[:7], "big"))
    fields = {"name": name, "length": length, "low": low, "high": high, "injective": injective}
    for field, value in (*fields.items(), ("entries", entries)):
        _set(made, field, value)
    known = _publish(("table", digest, id(length), id(low), id(high), injective), made)
    assert isinstance(known, Table)
    return known


def node(op: str, *args: Expr) -> Expr:
    """`op` applied to the operands, as written. Only an operator on constants alone is folded."""
    # Keys hold ids, so that they keep nothing alive. An entry that is alive keeps its own operands alive.
    key = (op, id(args[0]), id(args[1])) if len(args) == 2 else (op, *map(id, args))
    ref = _interned.get(key)
    if ref is not None and (known := ref()) is not None:
        return known
    first, last = args[0], args[-1]
    if type(first) is Const and type(last) is Const:
        values = [arg.value for arg in args if type(arg) is Const]
        if len(values) == len(args) and is_defined(op, last.value):
            return const(int(MEANING[op](*values)))
    elif type(first) is Table and type(last) is Const and 0 <= last.value < len(row := first.entries or ()):
        return const(row[last.value])
    a, b = first.fingerprint, last.fingerprint
    depth = (first.depth if first.depth > last.depth else last.depth) + 1
    if len(args) == 3:
        a, depth = hash((a, args[1].fingerprint)), max(depth, args[1].depth + 1)
    elif a > b and op in COMMUTATIVE:
        a, b = b, a
    if depth > MAX_DEPTH:
        raise LimitError(f"operators are nested more than {MAX_DEPTH:,} deep, which is past the limit")
    return _publish(key, _blank(Expr, op, args, depth, hash((_CODES[op], a, b))))


def fingerprint_with(op: str, division: Expr) -> int:
    """The fingerprint that `op` would have on the operands of a division."""
    return hash((_CODES[op], division.args[0].fingerprint, division.args[1].fingerprint))


def as_expr(value: object) -> Expr:
    """An operand as an expression: an Expr, any integer but a bool, a SymPy term or a `SymInt`."""
    if isinstance(value, Expr):
        return value._refuse() if type(value) is Table else value
    if type(value) is int:
        return const(value)
    if type(value).__name__ in ("bool", "bool_"):
        raise ArgumentTypeError(
            f"got the Python bool {value} where an expression is needed: == and != compare structure, "
            "so write rs.eq(a, b) or rs.ne(a, b) for a condition"
        )
    if is_symbolic(value):
        from ..interop.sympy.operands import read_operand

        return read_operand(value)
    if isinstance(extent := getattr(value, "_extent", None), Expr):  # A size inside a traced function.
        return extent
    if isinstance(value, SupportsIndex):
        try:
            return const(operator.index(value))
        except TypeError:
            pass
    raise ArgumentTypeError(
        f"expected an integer or an expression, got the {type(value).__name__} {quote(value)}"
    )


def _is_tensor(value: object) -> bool:
    """A program's tensor takes a size as a constant, through its own reflected operators."""
    return hasattr(value, "_program")


def is_condition(expr: Expr) -> bool:
    """Whether the expression is a comparison, or logic over comparisons."""
    pending = [expr]
    seen: set[Expr] = set()
    while pending:
        part = pending.pop()
        if part.op in ("and", "or", "&", "|", "^"):
            pending += [arg for arg in part.args if arg not in seen]
            seen.update(part.args)
        elif part.op != "not" and part.op not in COMPARISONS:
            return False
    return True


def quote(value: object, width: int = 80) -> str:
    """A value's `repr`, short enough for an error message."""
    return brief(value, width, repr)


def brief(value: object, width: int = 80, write: Callable[[object], str] = str) -> str:
    """Text short enough for an error message."""
    try:
        text = write(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        if isinstance(value, int):
            text = f"<{'a negative' if value < 0 else 'an'} integer of {value.bit_length():,} bits>"
        else:
            text = f"<a {type(value).__name__} that holds a huge integer>"
    return text if len(text) <= width else f"{text[: width - 3]}..."


def fold(op: str, operands: Iterable[ExprLike]) -> Expr:
    """A binary operator applied from the left to one or more operands."""
    result, *rest = map(as_expr, operands)
    for operand in rest:
        result = node(op, result, operand)
    return result


def _renew_lock() -> None:
    _Sweep.lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # Another thread may hold the lock at the moment of a fork.
    os.register_at_fork(after_in_child=_renew_lock)
