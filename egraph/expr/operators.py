"""The one table of the notation's operators, which the parser, printers, evaluators and encodings read."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import add, and_, eq, floordiv, ge, gt, invert, le, lt, mod, ne, neg, or_, rshift, sub, xor
from typing import Any, Literal, NamedTuple, TypeVar

from ..errors import LimitError
from . import interval_rules as ranges
from .interval_rules import Interval, choice, flag, quotient, rising

Operand = TypeVar("Operand")

MAX_BITS = 4096
"""The widest integer that is written or computed."""


def _tdiv(a: int, b: int) -> int:
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _trem(a: int, b: int) -> int:
    return a - _tdiv(a, b) * b


def _cdiv(a: int, b: int) -> int:
    return -(-a // b)


def check_bits(value: int) -> int:
    if value.bit_length() > MAX_BITS:
        raise LimitError(f"an integer of {value.bit_length():,} bits is past the limit of {MAX_BITS:,} bits")
    return value


def _shift_left(a: int, count: int) -> int:
    if a and count > MAX_BITS:
        raise LimitError(f"a shift by {check_bits(count):,} is past the limit of {MAX_BITS:,} bits")
    return check_bits(a << count)


CALL = 12
"""The precedence of an operator that is written as a function. The others have Python's, from 1 for `or`."""


class Operator(NamedTuple):
    arity: int
    meaning: Callable[..., Any]
    """On unbounded integers. A comparison gives a bool, and so takes NumPy's and Z3's values too."""
    precedence: int
    interval: Callable[..., Interval]
    kind: Literal["simple", "compare", "bits", "shift", "multiply", "divide"]
    """It decides the price, and where the operator is defined."""
    atom: str = ""
    """The simplifier's constructor. Without one, `Normalizer` spells the operator with others."""
    constructor: str = ""
    """A dump's constructor. Without one, `TermWriter` spells the operator with others."""


# Fingerprints number the operators in this order, so a new one goes last.
OPERATORS = {
    "+": Operator(2, add, 9, lambda a, b: (a[0] + b[0], a[1] + b[1]), "simple", "", "IntAdd"),
    "-": Operator(2, sub, 9, lambda a, b: (a[0] - b[1], a[1] - b[0]), "simple"),
    "*": Operator(2, lambda a, b: check_bits(a * b), 10, ranges.times, "multiply", "Mul", "IntMul"),
    "neg": Operator(1, neg, 11, lambda a: (-a[1], -a[0]), "simple"),
    "//": Operator(2, floordiv, 10, partial(quotient, floordiv), "divide", "Div", "IntFloorDiv"),
    "%": Operator(2, mod, 10, ranges.modulo, "divide", "Mod", "IntFloorRem"),
    "tdiv": Operator(2, _tdiv, CALL, partial(quotient, _tdiv), "divide", "TDiv", "IntTruncDiv"),
    "trem": Operator(2, _trem, CALL, ranges.remainder, "divide", "TRem", "IntTruncRem"),
    "cdiv": Operator(2, _cdiv, CALL, partial(quotient, _cdiv), "divide", "", "IntCeilDiv"),
    "&": Operator(2, and_, 7, ranges.mask, "bits", "And", "IntAnd"),
    "|": Operator(2, or_, 5, ranges.bitwise, "bits", "Or", "IntOr"),
    "^": Operator(2, xor, 6, ranges.bitwise, "bits", "Xor", "IntXor"),
    "~": Operator(1, invert, 11, lambda a: (-a[1] - 1, -a[0] - 1), "bits"),
    "<<": Operator(2, _shift_left, 8, ranges.shift_left, "shift", "Shl", "IntShl"),
    ">>": Operator(2, rshift, 8, ranges.shift_right, "shift", "Shr", "IntShr"),
    "<": Operator(2, lt, 4, flag, "compare", "", "BoolLessThanInt"),
    "<=": Operator(2, le, 4, flag, "compare", "", "BoolLessEqualInt"),
    ">": Operator(2, gt, 4, flag, "compare"),
    ">=": Operator(2, ge, 4, flag, "compare"),
    "==": Operator(2, eq, 4, flag, "compare", "", "BoolEqualInt"),
    "!=": Operator(2, ne, 4, flag, "compare", "", "BoolNotEqualInt"),
    "and": Operator(2, lambda a, b: a and b, 2, choice, "simple", "Both", "IntLogicalAnd"),
    "or": Operator(2, lambda a, b: a or b, 1, choice, "simple", "Either", "IntLogicalOr"),
    "not": Operator(1, lambda a: a == 0, 3, flag, "simple"),
    "min": Operator(2, min, CALL, partial(rising, min), "simple", "Min", "IntMin"),
    "max": Operator(2, max, CALL, partial(rising, max), "simple", "Max", "IntMax"),
    "where": Operator(3, lambda c, a, b: a if c else b, CALL, choice, "simple", "Where", "IntSelect"),
}

LOOKUP = "lookup"
"""The `op` of `table[index]`. It has no row, since its first operand is a table and not a number."""

COMMUTATIVE = frozenset({"+", "*", "&", "|", "^", "min", "max", "==", "!="})
QUOTIENT_OF = {"%": "//", "trem": "tdiv"}
FLOORED = {"tdiv": "//", "trem": "%"}
"""What each truncating operator equals where its operands' signs agree."""
OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
LAZY = {"where": (1, 2), "and": (1, 0), "or": (0, 1)}
"""These read their first operand, and then only the one at these places: if it holds, and if it does not."""

MEANING = {op: row.meaning for op, row in OPERATORS.items()}
PRECEDENCE = {op: row.precedence for op, row in OPERATORS.items() if row.precedence != CALL}
FUNCTIONS = frozenset(OPERATORS.keys() - PRECEDENCE.keys())
DIVISIONS, SHIFTS, COMPARISONS, BITWISE = (
    frozenset(op for op, row in OPERATORS.items() if row.kind in kinds and row.arity == 2)
    for kinds in (["divide"], ["shift"], ["compare"], ["bits", "shift"])
)
PREFIXES = {"neg": "-", "~": "~", "not": "not "}


def branches(op: str, operands: Sequence[Operand]) -> tuple[Operand, Operand]:
    """What a lazy operator gives where its first operand holds, and where it does not."""
    then, otherwise = LAZY[op]
    return operands[then], operands[otherwise]


def is_defined(op: str, right: int) -> bool:
    """Whether `op` has a value with this as its last operand."""
    return right != 0 if op in DIVISIONS else right >= 0 or op not in SHIFTS
