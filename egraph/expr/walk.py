"""Walks over expression DAGs. Each visits a shared node once, and none recurses."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, TypeVar

from ..errors import ArgumentError, ArgumentTypeError, LimitError, UndefinedError
from .nodes import Const, Expr, Table, Var, as_expr, brief, const, make_table, node, quote, variable
from .operators import LAZY, LOOKUP, MEANING, branches, is_defined

MAX_NODES = 200_000
"""The most distinct subexpressions in one question."""

Named = TypeVar("Named", Var, Table)


def postorder(roots: Iterable[Expr], children: Callable[[Expr], Sequence[Expr]] | None = None) -> list[Expr]:
    """Every distinct subexpression, operands first and from left to right."""
    order: list[Expr] = []
    seen: set[int] = set()
    stack: list[Expr | None] = [*roots]
    stack.reverse()
    parents: list[Expr] = []
    while stack:
        expr = stack.pop()
        if expr is None:
            order.append(parents.pop())
        elif id(expr) not in seen:
            seen.add(id(expr))
            if below := expr.args if children is None else children(expr):
                parents.append(expr)
                stack.append(None)
                stack += below[::-1]
            else:
                order.append(expr)
    return order


def find_containing(order: Iterable[Expr], test: Callable[[Expr], bool]) -> set[Expr]:
    """Those of a postorder that pass the test, or that have a subexpression that does."""
    found: set[Expr] = set()
    for expr in order:
        if not found.isdisjoint(expr.args) or test(expr):
            found.add(expr)
    return found


def operands_and_bounds(expr: Expr) -> Sequence[Expr]:
    if expr.args:
        return expr.args
    if isinstance(expr, Var):
        return [end for end in (expr.low, expr.high) if end is not None]
    if isinstance(expr, Table):
        return [end for end in (expr.low, expr.length, expr.high) if end is not None]
    return ()


def always_read(roots: Sequence[Expr]) -> list[Expr]:
    """The subexpressions that are evaluated at every point."""
    return postorder(roots, lambda expr: expr.args[:1] if expr.op in LAZY else expr.args)


def conjuncts(facts: Sequence[Expr]) -> list[Expr]:
    """The facts, split at each `and`. Where the facts hold, each of these holds, and so is defined."""
    parts = postorder(facts, lambda expr: expr.args if expr.op == "and" else ())
    return [part for part in parts if part.op != "and"]


def variables(roots: Iterable[Expr]) -> list[Var]:
    """The variables of the roots and of their bounds: each after those in its bounds, otherwise by name."""
    return [found for found in declarations(roots) if isinstance(found, Var)]


def declarations(roots: Iterable[Expr]) -> list[Var | Table]:
    """The variables and the tables together, in the order of `variables`.

    Every question starts here, so this is also where an oversized or ambiguous input is refused.
    """
    nodes = postorder(roots, operands_and_bounds)
    if len(nodes) > MAX_NODES:
        raise LimitError(f"{len(nodes):,} distinct subexpressions are past the limit of {MAX_NODES:,}")
    named: dict[str, Var | Table] = {}
    for found in nodes:
        if isinstance(found, (Var, Table)) and (first := named.setdefault(found.name, found)) is not found:
            are_variables = first.op == found.op == "var"
            raise ArgumentError(
                f"the name {found.name} has two {'ranges' if are_variables else 'meanings'}, "
                f"{describe_range(first)} and {describe_range(found)}: "
                f"rename one of {'the variables' if are_variables else 'them'}"
            )
    by_name = [named[name] for name in sorted(named)]
    return [found for found in postorder(by_name, operands_and_bounds) if isinstance(found, (Var, Table))]


def tables(roots: Iterable[Expr]) -> list[Table]:
    """The tables of the roots and of their bounds, each after those in its bounds."""
    return [found for found in postorder(roots, operands_and_bounds) if type(found) is Table]


def names_in(roots: Sequence[Expr]) -> dict[str, Expr]:
    """The variables and tables that text about the roots may mention."""
    return {found.name: found for found in declarations(roots)}


def list_written(root: Expr, kind: type[Named]) -> tuple[Named, ...]:
    """The variables or the tables of an expression, without those of their bounds, by name."""
    found = [expr for expr in postorder([root]) if isinstance(expr, kind)]
    return tuple(sorted(found, key=lambda leaf: leaf.name))


def describe_point(point: Mapping[str, Any]) -> str:
    parts: list[str] = []
    for name, value in point.items():
        if isinstance(value, Mapping):
            parts += [f"{name}[{index}] = {entry}" for index, entry in value.items()]
        else:
            parts.append(f"{name} = {value}")
    return ", ".join(parts)


def describe_range(var: Var | Table) -> str:
    if isinstance(var, Table):
        if var.entries is not None:
            return f"the table {brief(list(var.entries[:40]))}"
        kind = "an injective" if var.injective else "a"
        values = "" if var.low is var.high is None else f" in [{brief(var.low)}, {brief(var.high)})"
        return f"{kind} table of {brief(var.length)} entries{values}"
    low = "" if var.low is None else f"{brief(var.low)} <= "
    high = "" if var.high is None else f" < {brief(var.high)}"
    step = "" if var.multiple_of == 1 else f" in multiples of {var.multiple_of}"
    return f"{low}{var.name}{high}{step}" if low or high else f"any {var.name}"


def substitute(roots: Sequence[Expr], replacements: Mapping[Expr, Expr]) -> list[Expr]:
    """Replace subexpressions, all at once. The bounds of the variables that stay are left alone."""
    new: dict[Expr, Expr] = {}
    for expr in postorder(roots, lambda expr: () if expr in replacements else expr.args):
        if expr in replacements:
            new[expr] = replacements[expr]
        else:
            new[expr] = node(expr.op, *[new[arg] for arg in expr.args]) if expr.args else expr
    return [new[root] for root in roots]


def evaluate(root: Expr, point: Mapping[str, Any], values: dict[Expr, int] | None = None) -> int:
    """The value at a point. `values` caches, and receives, the value of each subexpression that is read."""
    values = {} if values is None else values
    stack = [root]
    while stack:
        expr = stack[-1]
        if expr not in values:
            needed = _operands_read(expr, values)
            if missing := [arg for arg in needed if arg not in values]:
                stack += missing
                continue
            values[expr] = _apply(expr, [values[arg] for arg in needed], point)
        stack.pop()
    return values[root]


def _operands_read(expr: Expr, values: Mapping[Expr, int]) -> Sequence[Expr]:
    if expr.op == LOOKUP:
        return expr.args[1:]
    if expr.op not in LAZY or expr.args[0] not in values:
        return expr.args[:1] if expr.op in LAZY else expr.args
    return [branches(expr.op, expr.args)[values[expr.args[0]] == 0]]


def _apply(expr: Expr, operands: list[int], point: Mapping[str, Any]) -> int:
    if isinstance(expr, Const):
        return expr.value
    if isinstance(expr, Var):
        if expr.name not in point:
            raise ArgumentError(f"the point gives no value for {expr.name}")
        value = point[expr.name]
        return value if type(value) is int else _integer(value, expr.name)
    if expr.op in LAZY:
        return operands[0]
    if expr.op == LOOKUP:
        return _read_entry(expr, operands[0], point)
    if not operands:
        as_expr(expr)  # Refuses a table.
    if not is_defined(expr.op, operands[-1]):
        cause = "divides by zero" if operands[-1] == 0 else "shifts by a negative count"
        raise UndefinedError(f"`{brief(expr)}` {cause} at {brief(dict(point))}")
    return int(MEANING[expr.op](*operands))


def _integer(value: object, name: str) -> int:
    if not isinstance(literal := as_expr(value), Const):
        raise ArgumentTypeError(f"the value of {name} must be an integer, got `{brief(literal)}`")
    return literal.value


def table_of(lookup: Expr) -> Table:
    table = lookup.args[0]
    assert isinstance(table, Table)
    return table


def _read_entry(lookup: Expr, index: int, point: Mapping[str, Any]) -> int:
    table = table_of(lookup)
    entries: Any = point.get(table.name) if table.entries is None else table.entries
    if isinstance(table.length, Const):
        length = table.length.value
    elif entries is None or all(var.name in point for var in table.length.variables):
        length = evaluate(table.length, point)
    else:  # The point need not give a size that the expression does not show.
        is_listed = isinstance(entries, Sized) and not isinstance(entries, Mapping)
        length = len(entries) if is_listed else index + 1
    if not 0 <= index < length:
        raise UndefinedError(
            f"`{brief(lookup)}` reads index {brief(index)}, outside [0, {brief(table.length)}), "
            f"at {brief(dict(point))}"
        )
    if entries is None:
        raise ArgumentError(f"the point gives no entries for the table {table.name}")
    try:
        entry = entries[index]
    except LookupError:
        raise ArgumentError(f"the point gives no value for {table.name}[{index}]") from None
    except TypeError:
        raise ArgumentTypeError(
            f"the entries of {table.name} are a sequence or a mapping from indices, got {quote(entries)}"
        ) from None
    return entry if type(entry) is int else _integer(entry, f"{table.name}[{index}]")


def flatten(root: Expr) -> list[Any]:
    """The DAG as a flat list, which pickle can write without recursion."""
    order = postorder([root], operands_and_bounds)
    place: dict[Expr | None, int | None] = {None: None, **{expr: k for k, expr in enumerate(order)}}

    def row(expr: Expr) -> object:
        if isinstance(expr, Var):
            return "var", expr.name, place[expr.low], place[expr.high], expr.multiple_of
        if isinstance(expr, Table):
            ends = [place[end] for end in (expr.length, expr.low, expr.high)]
            return "table", expr.name, *ends, expr.injective, expr.entries
        return expr.value if isinstance(expr, Const) else (expr.op, *[place[arg] for arg in expr.args])

    return [row(expr) for expr in order]


def unflatten(rows: list[Any]) -> Expr:
    made: list[Expr] = []
    for row in rows:
        if isinstance(row, int):
            made.append(const(row))
        elif row[0] == "var":
            low, high = (None if place is None else made[place] for place in row[2:4])
            made.append(variable(row[1], low, high, row[4]))
        elif row[0] == "table":
            low, high = (None if place is None else made[place] for place in row[3:5])
            made.append(make_table(row[1], made[row[2]], low, high, *row[5:]))
        else:
            made.append(node(row[0], *[made[place] for place in row[1:]]))
    return made[-1]
