"""Evaluating checks at every point of a box, with NumPy."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..expr.nodes import Const, Expr, Table, Var
from ..expr.operators import COMPARISONS, DIVISIONS, LAZY, LOOKUP, MEANING, branches
from ..expr.walk import table_of
from .magnitudes import UNBOUNDED
from .problem import Point

INT64 = 2**62
"""Below this magnitude, no operator's working value overflows int64."""
EXACT_PENALTY = 64
"""How much dearer Python's integers are than machine integers."""
_INT32 = 2**30
_BLOCK = 1 << 15
CELLS = 1 << 22
"""The most integers held at once."""


def find_first_point(
    checks: Sequence[Expr], order: Sequence[Expr], axes: Mapping[Var, range], largest: int
) -> Point | None:
    """A point that passes. `order` is the checks' postorder, and `largest` bounds every value in it.

    If that is UNBOUNDED, a value may turn out too wide to compute, which raises LimitError.
    """
    import numpy as np

    kind = np.int32 if largest < _INT32 else np.int64 if largest < INT64 else object
    # Each variable has an axis of its own, so a subexpression is computed only over those that it reads.
    names = sorted(axes, key=lambda var: len(axes[var]))
    room, pieces = max(64, min(_BLOCK, CELLS // (len(order) + 1))), []
    for axis in (axes[var] for var in reversed(names)):
        pieces.append([axis[start : start + room] for start in range(0, len(axis), room)])
        room = max(1, room // len(axis))
    for block in itertools.product(*reversed(pieces)):
        values: dict[Expr, Any] = {}
        rank = 0
        for var, piece in zip(reversed(names), reversed(block), strict=True):
            column = np.arange(len(piece)).astype(kind) * (piece.step if len(piece) > 1 else 1) + piece.start
            values[var] = column.reshape(-1, *[1] * rank)
            rank += len(piece) > 1
        with np.errstate(all="ignore"):  # Only a value that is undefined can overflow, and none matters.
            evaluate_arrays(order, values, kind, is_unbounded=largest >= UNBOUNDED)
        passes = np.ones(1, dtype=bool)
        for check in checks:
            passes = passes & (values[check] != 0)
        if passes.any():
            passes, *columns = np.broadcast_arrays(passes, *[values[var] for var in names])
            at = passes.argmax()
            return {var.name: int(column.flat[at]) for var, column in zip(names, columns, strict=True)}
    return None


def evaluate_arrays(
    order: Iterable[Expr], values: dict[Expr, Any], kind: Any, *, is_unbounded: bool = False
) -> None:
    """Add an array for each expression of a postorder to `values`, which holds those of the variables."""
    import numpy as np

    for expr in order:
        if isinstance(expr, Const):
            values[expr] = np.array([expr.value], dtype=kind)
        elif expr.op == LOOKUP:  # Out of range, it reads the nearest entry.
            entries = _as_array(table_of(expr), np)
            index = np.minimum(np.maximum(values[expr.args[1]], 0), len(entries) - 1)
            values[expr] = entries[index.astype(np.intp)].astype(kind, copy=False)
        elif expr.args:
            operands = [values[arg] for arg in expr.args]
            if is_unbounded and expr.op in ("*", "<<"):  # The widest result raises if any would.
                MEANING[expr.op](abs(operands[0]).max() + 1, abs(operands[1]).max())
            values[expr] = apply_to_arrays(expr.op, operands, np).astype(kind, copy=False)


def _as_array(table: Table, np: Any) -> Any:
    """Known entries, converted once."""
    assert table.entries is not None, "an unknown table is expanded first"
    if (array := getattr(table, "_array", None)) is None:
        is_narrow = max(map(abs, table.entries)) < INT64
        object.__setattr__(
            table, "_array", array := np.array(table.entries, np.int64 if is_narrow else object)
        )
    return array


def apply_to_arrays(op: str, operands: Sequence[Any], np: Any) -> Any:
    """An operator on arrays. Where it is undefined, it divides by 1 or shifts by 0."""
    a, b = operands[0], operands[-1]
    if op in LAZY:
        return np.where(a != 0, *branches(op, operands))
    if op in COMPARISONS or op == "not":
        return MEANING[op](*operands).astype(np.int32)
    if op in DIVISIONS:
        b = np.where(b == 0, 1, b)
    match op:
        case "//" | "cdiv":
            return MEANING[op](a, b)
        case "*":
            return a * b
        case "%":
            return a - a // b * b  # NumPy has a fast path for dividing by one number, and none for %.
        case "tdiv" | "trem":
            quotient = abs(a) // abs(b)
            quotient = np.where((a < 0) == (b < 0), quotient, -quotient)
            return quotient if op == "tdiv" else a - quotient * b
        case "<<":
            return a << np.maximum(b, 0)
        case ">>":
            return a >> (np.maximum(b, 0) if a.dtype == object else np.clip(b, 0, a.itemsize * 8 - 1))
        case "min":
            return np.minimum(a, b)
        case "max":
            return np.maximum(a, b)
    return MEANING[op](*operands)
