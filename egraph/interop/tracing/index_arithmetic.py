"""Arithmetic on indices that depend on a symbolic size. The libraries compute the constant ones."""

from collections.abc import Callable
from typing import Any

from ...expr.extents import Extent, normalize, plain, weighted_sum
from ...expr.functions import maximum, minimum
from ...expr.nodes import brief
from ...layout.index_map import IndexMap
from ...layout.shapes import coordinates
from ...simplifier.claims import at_most
from .indexing import Indices, sizes_in
from .rearranging import broadcast_shapes, check
from .sizes import wrap

INT64_ONLY = "indices that depend on a size must be int64"


def arange(*given: Any, **options: Any) -> IndexMap:
    """As both libraries have it. The caller checks the dtype."""
    if "stop" in options:
        options["end"] = options.pop("stop")
    names = ("end",) if len(given) == 1 and "end" not in options else ("start", "end", "step")
    named = dict(zip(names, given, strict=False)) | options
    check("out" not in named, "it writes to a tensor")
    check("end" in named, "it needs an end")
    start, end, step = map(plain, (named.get("start", 0), named["end"], named.get("step", 1)))
    sign = 1 if wrap(step) > 0 else -1
    span = normalize(sign * (end - start))
    check(at_most(0, span), f"steps of {brief(step)} do not lead from {brief(start)} to {brief(end)}")
    pace = sign * wrap(step)
    shape = (plain((wrap(span) + pace - 1) // pace),)
    coords = coordinates(shape, (start, step))
    return Indices.build(shape, coords, weighted_sum([(coords[0], step)], start)).map


def _combine(function: Callable[..., Any], *operands: Any) -> IndexMap:
    parts = [Indices.of(operand) for operand in operands]
    shape = broadcast_shapes(*[part.shape for part in parts])
    coords = coordinates(shape, sizes_in(*parts))
    return Indices.build(shape, coords, function(*[part.at(coords) for part in parts])).map


def _dividing(function: Callable[[Extent, Extent], Extent]) -> Callable[[Any, Any], IndexMap]:
    def divide(a: Any, b: Any) -> IndexMap:
        Indices.of(b).check_range(1, None, "a divisor of indices must be positive")
        return _combine(function, a, b)

    return divide


def _divide(a: Any, b: Any, *, rounding_mode: str | None = None) -> IndexMap:
    check(rounding_mode is not None, "it gives floats: use //")
    if rounding_mode == "trunc":
        Indices.of(a).check_range(0, None, "a negative index is only divided with //")
    return ARITHMETIC["floor_divide"](a, b)


def _clamp(a: Any, min: Any = None, max: Any = None) -> IndexMap:
    above = a if min is None else Indices(_combine(maximum, a, min))
    return _combine(minimum, above, above if max is None else max)


ARITHMETIC: dict[str, Callable[..., IndexMap]] = {
    "add": lambda a, b, alpha=1: _combine(lambda x, y, z: weighted_sum([(x, 1), (y, z)]), a, b, alpha),
    "sub": lambda a, b, alpha=1: _combine(lambda x, y, z: weighted_sum([(x, 1), (y, -z)]), a, b, alpha),
    "rsub": lambda a, b, alpha=1: ARITHMETIC["sub"](b, a, alpha),
    "mul": lambda a, b: _combine(lambda x, y: x * y, a, b),
    "neg": lambda a: _combine(lambda x: -x, a),
    "abs": lambda a: _combine(abs, a),
    "floor_divide": _dividing(lambda x, y: x // y),
    "remainder": _dividing(lambda x, y: x % y),
    "div": _divide,
    "clamp": _clamp,
    "minimum": lambda a, b: _combine(minimum, a, b),
    "maximum": lambda a, b: _combine(maximum, a, b),
    "bitwise_and": lambda a, b: _combine(lambda x, y: x & y, a, b),
    "bitwise_or": lambda a, b: _combine(lambda x, y: x | y, a, b),
    "bitwise_xor": lambda a, b: _combine(lambda x, y: x ^ y, a, b),
}
"""By the name of ATen's operator. An operand is an extent, an array or `Indices`."""
