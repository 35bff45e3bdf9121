"""Layouts that hardware and kernel libraries prescribe, and shared-memory bank conflicts.

>>> from_cute((4, 8), (8, 1), bits=16).strides
(8, 1)
"""

from .layout.hardware.banks import BankConflicts, bank_conflicts
from .layout.hardware.cute_reading import from_cute
from .layout.hardware.cute_writing import to_cute
from .layout.hardware.storage_formats import awq, blocked, gptq, packed
from .layout.hardware.swizzle import swizzle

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
