"""What differs between the target languages."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..errors import ArgumentError
from ..expr.nodes import quote


class Target(NamedTuple):
    name: str
    title: str
    rounding: Literal["floor", "truncate", "either"]
    """How its own division rounds. Triton truncates tensors and floors constexprs, and text may get both."""
    is_lazy: bool
    """Whether a choice evaluates only the branch that it takes."""
    is_bounded: bool
    """Whether its integers have at most 64 bits."""
    forms: Mapping[str, str]
    """The text of each operator that is not written between its operands as in the notation."""
    most_parentheses: int
    most_depth: int
    """How deeply parentheses and operators may nest, with room to spare for the code around them."""


def _calls(module: str) -> dict[str, str]:
    return {
        "min": module + ".minimum({0}, {1})",
        "max": module + ".maximum({0}, {1})",
        "where": module + ".where({0}, {1}, {2})",
        "and": "{0} & {1}",
        "or": "{0} | {1}",
    }


_PYTHON = {"min": "min({0}, {1})", "max": "max({0}, {1})", "where": "{1} if {0} else {2}"}
_C = {
    "//": "{0} / {1}",
    "where": "{0} ? {1} : {2}",
    "and": "{0} && {1}",
    "or": "{0} || {1}",
    "widen": "(int64_t){0}",
    "unsigned": "(uint64_t){0}",
}
_TRITON = {**_calls("tl"), "widen": "tl.cast({0}, tl.int64)"}

PYTHON = Target("python", "Python", "floor", True, False, _PYTHON, 100, 500)
NUMPY = Target("numpy", "NumPy", "floor", False, True, _calls("np"), 100, 500)
C = Target("c", "C", "truncate", True, True, _C, 240, 2000)
TRITON = Target("triton", "Triton", "either", False, True, _TRITON, 100, 100)
TARGETS = {target.name: target for target in (PYTHON, NUMPY, C, TRITON)}


def get_target(name: object) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ArgumentError(
            f"the target is one of {', '.join(map(repr, TARGETS))} (CUDA and C++ take 'c'); got {quote(name)}"
        )
    return TARGETS[name]
