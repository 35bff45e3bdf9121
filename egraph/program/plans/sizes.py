"""Values for a program's symbolic sizes: typical ones to compare costs at, and real ones to run at."""

from collections.abc import Mapping, Sequence

from ...errors import ArgumentError, ArgumentTypeError
from ...expr.extents import evaluate_extent, linear_parts, plain
from ...expr.nodes import Expr, Var, brief, quote
from ...expr.walk import describe_range, variables
from ...layout.shapes import Shape
from ...prover.problem import clamp_value, evaluate_ends

_TYPICAL = 256


def check_sizes(given: object, sizes: Sequence[Var]) -> dict[str, int]:
    """A `sizes=` argument, checked but for the ranges."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ArgumentTypeError(f"sizes maps names to integers, such as {{'n': 128}}; got {quote(given)}")
    names, point = [var.name for var in sizes], {}
    for key, value in given.items():
        name = key.name if isinstance(key, Var) else key
        if name not in names:
            known = brief(", ".join(names)) or "none"
            raise ArgumentError(f"there is no size {quote(name)} (the sizes are: {known})")
        if not isinstance(number := plain(value), int):
            raise ArgumentTypeError(f"the size {name} must be an integer, got `{brief(number)}`")
        point[name] = number
    return point


def check_range(var: Var, point: Mapping[str, int]) -> None:
    (low, high), value = evaluate_ends(var, point), point[var.name]
    if (low is not None and value < low) or (high is not None and value >= high) or value % var.multiple_of:
        raise ArgumentError(f"{var.name} = {value} is outside the program's range: {describe_range(var)}")


def pick_typical_sizes(given: object, sizes: Sequence[Var]) -> dict[str, int]:
    """The given values, and for the other sizes one near 256."""
    point = check_sizes(given, sizes)
    for var in sizes:
        if var.name in point:
            check_range(var, point)
            continue
        low, high = evaluate_ends(var, point)
        value = _TYPICAL if high is None else min(_TYPICAL, high - 1)
        point[var.name] = clamp_value(value - value % var.multiple_of, low, None, var.multiple_of)
    return point


def solve_sizes(
    given: object, sizes: Sequence[Var], shapes: Sequence[tuple[Shape, Sequence[int]]]
) -> dict[str, int]:
    """The given values, and those that follow from pairs of a declared shape and a real one."""
    point = check_sizes(given, sizes)
    waiting = [
        (extent, real)
        for declared, actual in shapes
        for extent, real in zip(declared, actual, strict=False)
        if isinstance(extent, Expr)
    ]
    for _ in sizes:
        for extent, real in waiting:
            unknown = [var for var in variables([extent]) if var.name not in point]
            if len(unknown) == 1 and (parts := linear_parts(extent, unknown)) is not None:
                start, weight = evaluate_extent(parts[0], point), evaluate_extent(parts[1][0], point)
                if weight:
                    point[unknown[0].name] = (real - start) // weight
    if missing := [var.name for var in sizes if var.name not in point]:
        raise ArgumentError(
            f"the shapes do not settle {brief(', '.join(missing))}: pass sizes={{{missing[0]!r}: ...}}"
        )
    return point
