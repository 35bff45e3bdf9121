"""The operators of the notation, and what each means on unbounded integers."""

import operator
from collections.abc import Callable

from ..errors import LimitError

MAX_BITS = 4096
"""The widest integer that is written or computed."""


def _tdiv(a: int, b: int) -> int:
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def check_bits(value: int) -> int:
    if value.bit_length() > MAX_BITS:
        raise LimitError(f"an integer of {value.bit_length():,} bits is past the limit of {MAX_BITS:,} bits")
    return value


def _shift_left(a: int, count: int) -> int:
    if a and count > MAX_BITS:
        raise LimitError(f"a shift by {check_bits(count):,} is past the limit of {MAX_BITS:,} bits")
    return check_bits(a << count)


MEANING: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda a, b: check_bits(a * b),
    "neg": operator.neg,
    "//": operator.floordiv,
    "%": operator.mod,
    "tdiv": _tdiv,
    "trem": lambda a, b: a - _tdiv(a, b) * b,
    "cdiv": lambda a, b: -(-a // b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "<<": _shift_left,
    ">>": operator.rshift,
    "<": lambda a, b: int(a < b),
    "<=": lambda a, b: int(a <= b),
    ">": lambda a, b: int(a > b),
    ">=": lambda a, b: int(a >= b),
    "==": lambda a, b: int(a == b),
    "!=": lambda a, b: int(a != b),
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "not": lambda a: int(not a),
    "min": min,
    "max": max,
    "where": lambda condition, a, b: a if condition else b,
}

FUNCTIONS = frozenset({"min", "max", "tdiv", "trem", "cdiv", "where"})
DIVISIONS = frozenset({"//", "%", "tdiv", "trem", "cdiv"})
SHIFTS = frozenset({"<<", ">>"})
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
COMMUTATIVE = frozenset({"+", "*", "&", "|", "^", "min", "max", "==", "!="})
LAZY = frozenset({"where", "and", "or"})
"""These read their first operand, and only then decide which other to read."""

PRECEDENCE = {
    "or": 1,
    "and": 2,
    "not": 3,
    **dict.fromkeys(COMPARISONS, 4),
    "|": 5,
    "^": 6,
    "&": 7,
    **dict.fromkeys(SHIFTS, 8),
    **dict.fromkeys(("+", "-"), 9),
    **dict.fromkeys(("*", "//", "%"), 10),
    **dict.fromkeys(("neg", "~"), 11),
}
"""Python's, from the loosest to the tightest."""


def is_defined(op: str, right: int) -> bool:
    """Whether `op` has a value with this as its last operand."""
    return right != 0 if op in DIVISIONS else right >= 0 or op not in SHIFTS
