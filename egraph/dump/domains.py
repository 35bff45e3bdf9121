"""A dump's variables, tables and facts, as its "restride" object states them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..errors import ArgumentError, RestrideError
from ..expr.nodes import Const, Expr, Table, Var, make_table, quote, variable
from ..expr.parsing import Ranges, declare, read
from ..expr.walk import operands_and_bounds, postorder, substitute, tables, variables

VERSION = 1


def write_domain(declared: Sequence[Expr], facts: Sequence[Expr]) -> dict[str, Any]:
    """`declared` are variables and tables. Each variable follows those in its bounds."""
    sizes = variables([*declared, *facts])
    steps = {var.name: var.multiple_of for var in sizes if var.multiple_of > 1}
    multiples = [f"{name} % {step} == 0" for name, step in steps.items()]
    listed = sorted(tables([*declared, *facts]), key=lambda table: table.name)
    return {
        "version": VERSION,
        "vars": {var.name: write_range(var) for var in sizes},
        "assume": list(dict.fromkeys([*map(str, facts), *multiples])),
        **({"multiples": steps} if steps else {}),  # A fact would not say whose range it is part of.
        **({"tables": {table.name: _write_table(table) for table in listed}} if listed else {}),
    }


def _write_end(end: Expr | None) -> int | str | None:
    return None if end is None else end.value if isinstance(end, Const) else str(end)


def write_range(var: Var) -> object:
    low, high = _write_end(var.low), _write_end(var.high)
    return high if low == 0 and high is not None else [low, high]


def _write_table(table: Table) -> dict[str, Any]:
    record = {
        "length": _write_end(table.length),
        "values": [_write_end(table.low), _write_end(table.high)],
        "injective": table.injective,
    }
    if table.entries is None:
        return record
    # An entry that no equality reads could otherwise change unnoticed, and the results with it.
    checksum = zlib.crc32(",".join(map(str, table.entries)).encode())
    return {**record, "entries": list(table.entries), "crc32": checksum}


def read_domain(header: object, given: Ranges | None) -> tuple[dict[str, Expr], tuple[Expr, ...]]:
    """The variables and tables by name, and the facts. Those that are given replace the file's."""
    version = header.get("version") if isinstance(header, Mapping) else None
    if not isinstance(header, Mapping) or type(version) is not int or version < 1:
        raise ArgumentError(f'"restride" needs a "version" of at least 1, and is {quote(header)}')
    if version > VERSION:
        raise ArgumentError(
            f"this dump has format version {version}, and this release reads up to version {VERSION}: "
            "upgrade restride"
        )
    ranges, assume = header.get("vars", {}), header.get("assume", [])
    if not (isinstance(ranges, Mapping) and isinstance(assume, list)):
        raise ArgumentError('under "restride", "vars" maps names to ranges and "assume" lists conditions')
    overrides = given if isinstance(given, Mapping) else declare(given)
    specs = _read_tables(header.get("tables", {}), ranges)
    try:
        names = declare({**ranges, **specs, **overrides})
        names = _restore_steps(names, header.get("multiples", {}), overrides)
        return names, tuple(read(fact, names) for fact in assume)
    except RestrideError as error:
        keys = '"vars", "tables"' if specs else '"vars"'
        raise type(error)(f'in the dump\'s {keys} or "assume": {error}') from None


def _read_tables(records: object, ranges: Mapping[str, object]) -> dict[str, object]:
    """Known entries alone make their table. What else is stated of them is a claim, for `list_faults`."""
    if not (isinstance(records, Mapping) and all(isinstance(each, Mapping) for each in records.values())):
        raise ArgumentError(f'"tables" maps names to objects, and is {quote(records)}')
    if both := sorted(records.keys() & ranges.keys()):
        raise ArgumentError(f'the name {quote(both[0])} is in both "vars" and "tables"')
    return {
        name: {"entries": record["entries"]}
        if "entries" in record
        else {key: record[key] for key in ("length", "values", "injective") if key in record}
        for name, record in records.items()
    }


def list_faults(header: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each name of a table whose known entries are not as the file describes them, and how."""
    for name, record in header.get("tables", {}).items():
        if "entries" in record:
            (table,) = tables(declare({name: {"entries": record["entries"]}}).values())
            for key, actual in _write_table(table).items():
                if record.get(key, actual) != actual:
                    yield name, f'its entries give "{key}": {actual}, not {quote(record[key])}'
                    break


def _restore_steps(names: dict[str, Expr], steps: object, given: Mapping[str, object]) -> dict[str, Expr]:
    """The variables with the `multiple_of` that the file states, except those that the caller gave."""
    if not isinstance(steps, Mapping) or not all(type(step) is int and step > 0 for step in steps.values()):
        raise ArgumentError(f'"multiples" maps names to positive integers, and is {quote(steps)}')
    variables(names.values())  # Refuses one name with two ranges.
    new: dict[Expr, Expr] = {}
    for leaf in postorder(names.values(), operands_and_bounds):
        if isinstance(leaf, Var | Table) and given.get(leaf.name) is not leaf:
            low, high = (None if end is None else substitute([end], new)[0] for end in (leaf.low, leaf.high))
            if isinstance(leaf, Var):
                step = leaf.multiple_of if leaf.name in given else steps.get(leaf.name, 1)
                new[leaf] = variable(leaf.name, low, high, step)
            elif leaf.entries is None:
                (length,) = substitute([leaf.length], new)
                new[leaf] = make_table(leaf.name, length, low, high, leaf.injective)
    return {name: new.get(leaf, leaf) for name, leaf in names.items()}
