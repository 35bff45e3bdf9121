"""The constructors of a dump, and the operators of the notation that they stand for."""

import functools

from ..backend import syntax
from ..expr.operators import LOOKUP, OPERATORS

CONSTRUCTOR_OF = {op: row.constructor for op, row in OPERATORS.items() if row.constructor}
"""The other operators of the notation are spelled with these."""
CONSTRUCTOR_OF[LOOKUP] = "IntLookup"
OPERATOR_OF = {constructor: op for op, constructor in CONSTRUCTOR_OF.items()}

FORMS = {
    "row_major": "RightMajorContiguousElementLayoutLit",
    "column_major": "LeftMajorContiguousElementLayoutLit",
    "strided": "StridedElementLayoutLit",
    "element_offset": "ElementOffsetExpressionLayoutLit",
    "bit_offset": "BitOffsetExpressionLayoutLit",
}

PADDED = ("PaddedLayout", "PaddedIndexMap")

BOUNDS = ("lower-bound-of", "upper-bound-of")


ROWS = (
    *BOUNDS,
    *("shape-of", "dtype-of", "bits-of", "injectivity-of"),
    *("buffer-name-of", "buffer-access-of", "buffer-freed-by"),
)
"""The tables whose rows a dump shows."""


@functools.cache
def constructors(topic: str = "vocabulary") -> dict[str, str]:
    """The sort of each constructor of a rule file, in the order of declaration."""
    tables = syntax.load(topic).tables
    return {name: table.output for name, table in tables.items() if table.kind == "constructor"}
