"""A refuted equivalence in words, for failed assertions and the command line."""

import contextlib
from collections.abc import Mapping, Sequence

from ..errors import RestrideError
from ..expr.definedness import definedness, describe_hazards
from ..expr.nodes import Expr, Var, as_expr, brief
from ..expr.walk import describe_point, postorder
from ..layout.equivalence import read_at, value_at, values_at
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.shapes import Shape, coordinates
from ..layout.values import Value, masks_of, parts_of, valid_at
from ..prover.verdict import Verdict
from ..simplifier.claims import nonempty
from ..simplifier.domain import Domain
from .simplifying import simplify

_WIDTH = 4000
_MOST_SIMPLIFIED_NODES = 2000
_FRAMES = ("rank", "shape", "source", "width")


def describe_sides(a: Value, b: Value, domain: Domain) -> list[str]:
    lines = [f"{name}: {brief(simplify_side(side, domain), _WIDTH)}" for name, side in (("a", a), ("b", b))]
    if domain.facts:
        lines.append(f"assuming {brief(', '.join(map(str, domain.facts)), _WIDTH)}")
    return lines


def simplify_side(side: Value, domain: Domain) -> Value:
    """A side that may be undefined stays as written: simplifying it could hide the very difference."""
    parts = [side] if isinstance(side, Expr) else parts_of(side)
    if len(postorder(parts)) <= _MOST_SIMPLIFIED_NODES:
        with contextlib.suppress(RestrideError):  # The failure matters more than how it is printed.
            filled = domain.assuming(
                [] if isinstance(side, Expr) else [*nonempty(side.shape), *masks_of(side)]
            )
            if all(filled.proves(definedness(part)) for part in parts):
                return simplify(side, assume=domain.facts)
    return side


def describe_difference(a: Value, b: Value, domain: Domain, verdict: Verdict) -> tuple[str, list[str]]:
    """What differs, and lines that show the witness and what each side gives there."""
    point = verdict.witness or {}
    named = (("a", a), ("b", b))
    sizes = ", ".join(f"{var.name} = {point[var.name]}" for var in domain.sizes if var.name in point)
    entries = describe_point({name: read for name, read in point.items() if isinstance(read, Mapping)})
    lines = [f"with {', '.join(filter(None, [sizes, entries]))}"] if sizes or entries else []
    coords = () if isinstance(a, Expr) else coordinates(a.shape, domain.sizes)
    coord = tuple(point[var.name] for var in coords if var.name in point)
    if verdict.method in _FRAMES:
        lines += [f"{name} has {_frame(side, verdict.method, domain, point)}" for name, side in named]
        if coord:
            lines.append(f"only one has the coordinate {coord}")
        return f"the {verdict.method}s differ", lines
    if isinstance(a, IndexMap) and sizes:
        lines.append(f"the shape is {_at_sizes(a.shape, point)} and the source {_at_sizes(a.source, point)}")
    if not isinstance(a, Expr):
        lines.append(f"at the coordinate {coord}")
    lines += [f"{name} {_content(side, coords, point)}" for name, side in named]
    if any(_is_padding(side, coords, point) for side in (a, b)):
        return "only one side is padding", lines
    what = "addresses" if isinstance(a, Layout) else "entries" if isinstance(a, IndexMap) else "values"
    return f"the {what} differ", lines


def _frame(side: Value, difference: str, domain: Domain, point: Mapping[str, int]) -> str:
    assert not isinstance(side, Expr)
    if isinstance(side, Layout) and difference == "width":
        return f"elements of {side.bits} bits"
    name, shape = "shape", side.shape
    if isinstance(side, IndexMap) and difference == "source":
        name, shape = "source", side.source
    has_sizes = all(var.name in point for var in domain.sizes)
    return f"the {name} {_at_sizes(shape, point) if has_sizes else shape}"


def _at_sizes(shape: Shape, point: Mapping[str, int]) -> tuple[int | None, ...]:
    return tuple(value_at(as_expr(extent), point) for extent in shape)


def _is_padding(side: Value, coords: Sequence[Var], point: Mapping[str, int]) -> bool:
    return value_at(valid_at(side, coords), point) == 0


def _content(side: Value, coords: Sequence[Var], point: Mapping[str, int]) -> str:
    if _is_padding(side, coords, point):
        return "is padding"
    values = values_at(side, coords, point)
    if None in values:
        return f"is undefined: it {describe_hazards(read_at(side, coords))}"
    if isinstance(side, IndexMap):
        return f"reads {tuple(values)} of the source"
    (value,) = values
    if isinstance(side, Layout) and value is not None:
        elements, rest = divmod(value, side.bits)
        return f"is at bit {value}" if rest else f"is at bit {value} (element {elements})"
    return f"is {value}"
