"""Layouts that hardware and kernel libraries prescribe, and shared-memory bank conflicts.

>>> from_cute((4, 8), (8, 1), bits=16).strides
(8, 1)
"""

from .questions.banks import BankConflicts, bank_conflicts
from .questions.cute_form import to_cute
from .values.cute import from_cute
from .values.storage_formats import awq, blocked, gptq, packed
from .values.swizzle import swizzle

__all__ = [
    "BankConflicts",
    "awq",
    "bank_conflicts",
    "blocked",
    "from_cute",
    "gptq",
    "packed",
    "swizzle",
    "to_cute",
]
