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
    bits: int
    """The width of its widest integers, or 0 if they have no limit."""
    forms: Mapping[str, str]
    """The text of each operator that is not written between its operands as in the notation."""
    most_parentheses: int
    most_depth: int
    """How deeply parentheses and operators may nest, with room to spare for the code around them."""

    @property
    def is_c(self) -> bool:
        return self.name == "c"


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
    "narrow": "(int32_t){0}",
}
_C32 = {**_C, "widen": "(int32_t){0}", "unsigned": "(uint32_t){0}"}
_NUMPY = {**_calls("np"), "lookup": "{0}[{1}].astype(np.int64)", "extend": "np.append({0}, [0])"}
_TRITON = {
    **_calls("tl"),
    "widen": "tl.cast({0}, tl.int64)",
    "lookup": "tl.load({0} + {1})",
    "masked_lookup": "tl.load({0} + {1}, mask={2}, other=0)",
}

PYTHON = Target("python", "Python", "floor", True, 0, _PYTHON, 100, 500)
NUMPY = Target("numpy", "NumPy", "floor", False, 64, _NUMPY, 100, 500)
C = Target("c", "C", "truncate", True, 64, _C, 240, 2000)
C32 = C._replace(bits=32, forms=_C32)
TRITON = Target("triton", "Triton", "either", False, 64, _TRITON, 100, 100)
TARGETS = {target.name: target for target in (PYTHON, NUMPY, C, TRITON)}


def get_target(name: object, index_bits: object = None) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ArgumentError(
            f"the target is one of {', '.join(map(repr, TARGETS))} (CUDA and C++ take 'c'), or for a map "
            f"'mlir' or 'xla'; got {quote(name)}"
        )
    if index_bits is None:
        return TARGETS[name]
    if name != "c":
        raise ArgumentError(f"index_bits chooses the integer type of C, so it does not go with {name!r}")
    if type(index_bits) is not int or index_bits not in (32, 64):
        raise ArgumentError(f"index_bits is 32 for int32_t, or 64 for int64_t; got {quote(index_bits)}")
    return C32 if index_bits == 32 else C
