"""Making tables, whose entries an expression can look up."""

import operator
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias

from ..errors import ArgumentError, ArgumentTypeError, ContradictionError
from .functions import check_name
from .nodes import Const, Expr, ExprLike, Table, as_expr, const, make_table, quote
from .operators import check_bits

Values: TypeAlias = "ExprLike | tuple[ExprLike | None, ExprLike | None] | range | None"


def table(
    name: str, entries: "ExprLike | Iterable[Any]", *, values: Values = None, injective: bool = False
) -> Table:
    """An array of integers to index with expressions. `entries` lists them, or is how many are unknown.

    `values` is their half-open range: a stop, or a pair `(start, stop)`. Without it they may be any integers.
    An `injective` table holds no value twice. An index outside `[0, length)` is undefined.

    >>> import restride as rs
    >>> pages, t = table("pages", 64, values=1000, injective=True), rs.var("t", 1024)
    >>> address = pages[t // 16] * 16 + t % 16
    >>> address, address.evaluate({"t": 35, "pages": {2: 10}})
    (pages[t // 16] * 16 + t % 16, 163)
    >>> table("order", [0, 2, 1, 3])[t % 4].evaluate({"t": 5})
    2
    """
    check_name(name)
    if type(injective) is not bool:
        raise ArgumentTypeError(f"injective is True or False, got {quote(injective)}")
    low, high = _read_range(name, values)
    if isinstance(entries, Expr) or not isinstance(entries, Iterable) or getattr(entries, "ndim", 1) == 0:
        return unknown_table(name, as_expr(entries), low, high, injective)
    return known_table(name, _read_entries(name, entries), low, high, injective)


def unknown_table(name: str, length: Expr, low: Expr | None, high: Expr | None, injective: bool) -> Table:
    """Refuses literal ranges that no table can have."""
    if isinstance(length, Const) and length.value < 1:
        raise ContradictionError(f"the table {name} is empty: its length is {length}")
    if isinstance(low, Const) and isinstance(high, Const):
        if low.value >= high.value:
            raise ContradictionError(f"the values of {name} are empty: no integer is in [{low}, {high})")
        if injective and isinstance(length, Const) and length.value > high.value - low.value:
            raise ContradictionError(
                f"the injective table {name} needs {length} different values, "
                f"but [{low}, {high}) has {high.value - low.value}"
            )
    return make_table(name, length, low, high, injective)


def known_table(
    name: str,
    entries: tuple[int, ...],
    low: Expr | None = None,
    high: Expr | None = None,
    injective: bool = False,
) -> Table:
    """What is stated of the entries is checked, and then replaced by all that is true of them."""
    if not entries:
        raise ContradictionError(f"the table {name} is empty: give it an entry")
    least, most = check_bits(min(entries)), check_bits(max(entries))
    if not all(end is None or isinstance(end, Const) for end in (low, high)):
        raise ArgumentError(f"the entries of {name} are known, so values= cannot be symbolic: leave it out")
    for entry, is_outside in (
        (least, isinstance(low, Const) and least < low.value),
        (most, isinstance(high, Const) and most >= high.value),
    ):
        if is_outside:
            raise ArgumentError(
                f"{name}[{entries.index(entry)}] is {quote(entry)}, outside its values [{low}, {high})"
            )
    is_distinct = len(set(entries)) == len(entries)
    if injective and not is_distinct:
        seen: dict[int, int] = {}
        again = next(k for k, entry in enumerate(entries) if seen.setdefault(entry, k) != k)
        raise ArgumentError(
            f"{name} is not injective: {name}[{seen[entries[again]]}] and {name}[{again}] "
            f"are both {quote(entries[again])}"
        )
    return make_table(name, const(len(entries)), const(least), const(most + 1), is_distinct, entries)


def _read_range(name: str, values: Any) -> list[Expr | None]:
    if isinstance(values, range) and values.step == 1:
        values = (values.start, values.stop)
    ends = (None, None) if values is None else values if isinstance(values, list | tuple) else (0, values)
    if len(ends) != 2:
        raise ArgumentError(f"the values of {name} are a stop or a pair (start, stop), got {quote(values)}")
    return [None if end is None else as_expr(end) for end in ends]


def _read_entries(name: str, entries: Any) -> tuple[int, ...]:
    if isinstance(entries, str | Mapping | Set):
        raise ArgumentTypeError(f"the table {name} needs a length or a sequence, got {quote(entries)}")
    listed = tuple(entries.tolist() if hasattr(entries, "tolist") else entries)
    if set(map(type, listed)) <= {int}:
        return listed
    for place, entry in enumerate(listed):
        if isinstance(entry, bool) or not hasattr(entry, "__index__") or getattr(entry, "ndim", 0) > 0:
            raise ArgumentTypeError(
                f"a table is one row of integers, but {name}[{place}] is {quote(entry)}: "
                "flatten or convert the entries"
            )
    return tuple(map(operator.index, listed))
