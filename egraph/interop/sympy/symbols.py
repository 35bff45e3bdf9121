"""Which variable each SymPy symbol stands for."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import sympy

from ...errors import ArgumentError, ArgumentTypeError
from ...expr.foreign import is_torch_symbolic
from ...expr.nodes import Expr, Table, as_expr, brief, const, quote, variable
from ...expr.operators import FUNCTIONS
from ...expr.parsing import declare, list_mentions
from ...expr.walk import names_in

_MOST_SHOWN = 60
# SymPy's infinities, and PyTorch's integer ones.
_ABOVE_ALL = ("Infinity", "IntInfinity")
_BELOW_ALL = ("NegativeInfinity", "NegativeIntInfinity")


def args_of(term: Any) -> tuple[Any, ...]:
    """`term.args`, for which And and Or would first measure each operand as a tree. A table is no term."""
    if isinstance(term, sympy.Indexed):
        return tuple(term.indices)
    return tuple(term._args if isinstance(term, sympy.And | sympy.Or) else term.args)


def terms_of(root: Any, is_leaf: Callable[[Any], bool] = lambda _: False) -> Iterator[Any]:
    """Every subterm once, operands first. SymPy's own walks take a DAG for a tree, and recurse."""
    seen = set()
    stack = [(root, False)]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            yield term
        elif id(term) not in seen:
            seen.add(id(term))
            stack.append((term, True))
            if not is_leaf(term):
                stack += [(arg, False) for arg in reversed(args_of(term))]


def is_small(term: Any, most: int) -> bool:
    """Whether the term has at most so many nodes as a tree."""
    nodes = [term]
    for found in nodes:
        nodes += args_of(found)
        if len(nodes) > most:
            return False
    return True


def show_term(term: Any) -> str:
    """A term in an error message."""
    return brief(term) if is_small(term, _MOST_SHOWN) else f"{type(term).__name__}(...)"


def name_of(symbol: Any) -> str:
    """The name of a symbol's variable: its own, wherever the notation allows that."""
    name = symbol if isinstance(symbol, str) else symbol.name
    if isinstance(symbol, sympy.Dummy):
        name = f"{name}_{symbol.dummy_index}"
    parts = name.split(".")
    is_member = all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
    if not (name.isidentifier() or is_member) or unicodedata.normalize("NFKC", name) != name:
        name = re.sub(r"^[0-9]|[^A-Za-z0-9_]|^$", lambda odd: f"_{odd[0].encode().hex()}_", name)
    return f"{name}_" if keyword.iskeyword(name) or name in FUNCTIONS else name


class Symbols:
    """The symbols of one question. A range comes from `vars=`, a known variable, or the assumptions."""

    def __init__(self, terms: Iterable[Any], ranges: Any, known: Iterable[Expr], read: Callable[[Any], Expr]):
        self._read = read
        self._ranges: dict[str, object] = {}
        if not isinstance(ranges, Mapping):
            ranges = declare(ranges)
        for key, spec in ranges.items():
            if not isinstance(key, str | sympy.Symbol | sympy.IndexedBase):
                raise ArgumentTypeError(f"a key of vars is a name or a Symbol, got {quote(key)}")
            if self._ranges.setdefault(name_of(key), spec) is not spec:
                raise ArgumentError(f"vars gives {key} two ranges: drop one")
        ends = [end for spec in self._ranges.values() for end in _ends(spec)]
        for name, found in names_in([*known, *(end for end in ends if isinstance(end, Expr))]).items():
            self._ranges.setdefault(name, found)
        self.by_name: dict[str, Any] = {}
        for root in (*terms, *(end for end in ends if isinstance(end, sympy.Basic))):
            for term in terms_of(root):
                if isinstance(term, sympy.Symbol | sympy.Indexed):
                    self._note(term.base if isinstance(term, sympy.Indexed) else term)
        for key in ranges:  # A key only says which name is meant, so it need not be the very symbol.
            if not isinstance(key, str):
                self.by_name.setdefault(name_of(key), key)
        self._made: dict[str, Expr | None] = {}

    def _note(self, symbol: Any) -> None:
        first = self.by_name.setdefault(name_of(symbol), symbol)
        if first != symbol:
            raise ArgumentError(
                f"two different symbols have the name {name_of(symbol)}, {sympy.srepr(first)} and "
                f"{sympy.srepr(symbol)}: use one of them throughout, or rename one"
            )

    def declare_all(self) -> dict[str, Expr]:
        """Every variable, by name."""
        return {name: self.variable(name) for name in (*self._ranges, *self.by_name)}

    def variable(self, name: str) -> Expr:
        if name not in self._made:
            self._made[name] = None
            self._made[name] = self._new_variable(name)
        if (made := self._made[name]) is None:
            raise ArgumentError(f"the bounds of {name} refer to themselves or each other")
        return made

    def table(self, base: Any) -> Table:
        name = name_of(base)
        if name not in self._ranges or not isinstance(found := self.variable(name), Table):
            raise ArgumentTypeError(
                f"`{base}[...]` is a lookup, and SymPy does not say what {base} holds: "
                f"give it in vars, such as vars={{{name!r}: rs.table({name!r}, 64, values=1000)}}"
            )
        return found

    def _new_variable(self, name: str) -> Expr:
        symbol: Any = self.by_name.get(name)
        if isinstance(symbol, sympy.IndexedBase) and name not in self._ranges:
            return self.table(symbol)
        if symbol is not None and symbol.is_integer is False:
            raise ArgumentTypeError(f"the symbol {symbol} is no integer; only integers are allowed")
        if name not in self._ranges:
            if not symbol.is_integer:
                raise ArgumentTypeError(
                    f"the symbol {symbol} is not known to be an integer: make it with integer=True, "
                    f"or give it a range, such as vars={{{symbol.name!r}: 8}}"
                )
            low = const(1) if symbol.is_positive else const(0) if symbol.is_nonnegative else None
            high = const(0) if symbol.is_negative else const(1) if symbol.is_nonpositive else None
            return variable(name, low, high, 2 if symbol.is_even else 1)
        spec = self._ranges[name]
        given = _ends(spec)
        ends = [self._end(end, is_last=at == len(given)) for at, end in enumerate(given, 1)]
        words = [word for end in ends for word in list_mentions(end)]
        used = {word: self.variable(word) for word in words if word in self._ranges or word in self.by_name}
        return declare({**used, name: ends if isinstance(spec, list | tuple) else ends[0]})[name]

    def _end(self, end: Any, *, is_last: bool) -> object:
        if not isinstance(end, sympy.Basic):
            return end
        is_unbounded = type(end).__name__ in (_ABOVE_ALL if is_last else _BELOW_ALL)
        return None if is_unbounded else self._read(end)


def _ends(spec: object) -> list[object]:
    ends = spec if isinstance(spec, list | tuple) else [spec]
    return [as_expr(end) if is_torch_symbolic(end) else end for end in ends]
