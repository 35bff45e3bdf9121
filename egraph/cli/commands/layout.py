"""`restride layout`."""

import argparse
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...api.questions import fits
from ...api.simplifying import simplify
from ...errors import ArgumentError, Undecided
from ...expr.extents import Extent, plain, product
from ...expr.functions import eq
from ...expr.nodes import Expr, as_expr
from ...layout.dtypes import width
from ...layout.layout import Layout, address
from ...layout.values import formula_of, masks_of
from ...prover.satisfiability import require_satisfiable
from ...prover.verdict import Verdict
from ...simplifier.claims import nonempty
from ...simplifier.deciding import decide
from ..arguments import add_domain, add_outputs, parse_positive, read_domain, read_expression, split_entries
from ..dumps import write_dump
from ..files import write_text
from ..status import Status

SUMMARY = "show every form and property of a strided or CuTe layout"

_PROPERTIES: dict[str, Callable[..., Verdict]] = {
    "row_major": Layout.is_row_major,
    "column_major": Layout.is_column_major,
    "dense": Layout.is_dense,
    "injective": Layout.is_injective,
    "flat_view": lambda layout, **options: layout.can_view(-1, **options),
    "fits_32_bits": fits,
}
_MEASURES: dict[str, Callable[..., object]] = {
    "dense_order": Layout.dense_order,
    "blocking_axes": lambda layout, **options: layout.blocking_axes(-1, **options),
    "span_in_bits": Layout.span,
    "vector_length": Layout.vector_length,
    "bit_alignment": Layout.alignment,
}
_ANSWERS = {"proved": "yes", "refuted": "no", "unknown": "unknown"}


def configure(parser: argparse.ArgumentParser) -> None:
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--shape", metavar="A,B,...", help="the extents, outermost first")
    given.add_argument("--cute", metavar="TEXT", help="a layout as CuTe prints it, in place of --shape")
    parser.add_argument("--unit", choices=("bytes", "elements"), help="what the swizzles of --cute count")
    parser.add_argument("--strides", metavar="A,B,...", help="in elements (default: row-major)")
    parser.add_argument("--offset", metavar="N", help="the start, in elements (default: 0)")
    parser.add_argument("--dtype", help="the element type, such as f16 or torch.bfloat16")
    parser.add_argument(
        "--bits", type=parse_positive, metavar="N", help="the element's width, in place of --dtype"
    )
    parser.add_argument("--pad", metavar="A:B,...", help="padding before and after each axis, such as 0,1:2")
    parser.add_argument("--tile", metavar="A,B,...", help="then cut into such blocks, padding the last ones")
    parser.add_argument("--svg", metavar="FILE", help="also draw the whole layout")
    parser.add_argument(
        "--color", choices=("address", "bank", "thread"), help="what --svg shows (default: address)"
    )
    add_domain(parser)
    add_outputs(parser)


def run(arguments: argparse.Namespace) -> Status:
    names, facts = read_domain(arguments)
    layout = _layout(
        arguments, functools.partial(read_expression, names=names, dialect=arguments.dialect, facts=facts)
    )
    require_satisfiable(facts, [*map(as_expr, layout.shape), *layout.exprs])
    picture = _draw(arguments, layout, facts)
    description = _description(layout, facts)
    if picture is not None:
        write_text(arguments.svg, picture)
    if arguments.dump is not None:
        write_dump(arguments.dump, "layout", layout, facts)
    if "-" not in (arguments.dump, arguments.svg):
        print(json.dumps(description, default=str) if arguments.json else _table(description))
    return Status.DONE


def _draw(arguments: argparse.Namespace, layout: Layout, facts: Sequence[Expr]) -> str | None:
    if arguments.svg is None:
        if arguments.color is not None:
            raise ArgumentError("--color is for a picture: pass --svg FILE too")
        return None
    if arguments.svg == arguments.dump:
        raise ArgumentError(f"--svg and --dump would both write {arguments.svg}: give each its own file")
    from ...api.drawing import draw

    return draw(layout, color=arguments.color or "address", assume=facts)


def _layout(arguments: argparse.Namespace, read: Callable[..., Expr]) -> Layout:
    layout = _read_strided(arguments, read) if arguments.cute is None else _read_cute(arguments)
    if arguments.pad is not None:
        layout = layout.pad([_widths(text, read) for text in split_entries(arguments.pad)])
    if arguments.tile is not None:
        block = [read(text, place="--tile") for text in split_entries(arguments.tile)]
        layout = layout.tile(block, pad=True)
    return layout


def _read_cute(arguments: argparse.Namespace) -> Layout:
    from ...layout.hardware.cute_reading import from_cute

    if arguments.strides is not None or arguments.offset is not None:
        raise ArgumentError("--cute has its own strides and offset: leave out --strides and --offset")
    layout = from_cute(arguments.cute, bits=arguments.bits, dtype=arguments.dtype, unit=arguments.unit)
    if not isinstance(layout, Layout):
        raise ArgumentError("basis strides give coordinates, not addresses: read those with hw.from_cute")
    return layout


def _read_strided(arguments: argparse.Namespace, read: Callable[..., Expr]) -> Layout:
    if arguments.unit is not None:
        raise ArgumentError("--unit is for the swizzles of --cute")
    if arguments.dtype is None and arguments.bits is None:
        raise ArgumentError("a layout needs the width of its elements: pass --dtype f16 or --bits 16")
    bits = width(arguments.bits, arguments.dtype)
    shape = [read(text, place="--shape") for text in split_entries(arguments.shape)]
    if arguments.strides is None:
        strides: Sequence[Extent] = Layout.row_major(shape, bits=bits).strides or ()
    else:
        strides = [read(text, place="--strides") for text in split_entries(arguments.strides)]
    start = 0 if arguments.offset is None else read(arguments.offset, place="--offset")
    return Layout.strided(shape, strides, bits=bits, offset=start)


def _widths(text: str, read: Callable[..., Expr]) -> list[Expr]:
    before, colon, after = text.partition(":")
    return [read(width, place="--pad") for width in (before, after if colon else before)]


def _description(layout: Layout, facts: Sequence[Expr]) -> dict[str, Any]:
    shape, bits, masks = layout.shape, layout.bits, masks_of(layout)
    is_strided = layout.form == "strided"
    start = plain(layout.exprs[0]) if is_strided else layout.offset
    strides = tuple(map(plain, layout.exprs[1:])) if is_strided else layout.strides
    verdicts = {name: ask(layout, assume=facts) for name, ask in _PROPERTIES.items()}
    is_zero = eq(1 if masks or start is None else start, 0)
    from_zero = layout.is_empty or decide(is_zero, [*facts, *nonempty(shape)]).status == "proved"
    forms = {
        name: repr(getattr(Layout, name)(shape, bits=bits))
        for name in ("row_major", "column_major")
        if from_zero and verdicts[name].status == "proved"
    }
    if strides is not None and start is not None:
        forms["strided"] = repr(Layout.strided(shape, strides, bits=bits, offset=start))
    if is_strided:
        in_elements = Layout.strided(shape, strides or (), bits=1, offset=layout.exprs[0])
        forms["element_offset"] = str(address(in_elements, layout.coords))
    else:
        forms["element_offset"] = str(formula_of(layout).exprs[0])
    forms["bit_offset"] = str(address(layout, layout.coords))
    return {
        "shape": shape,
        "strides": strides,
        "offset": start,
        "bits": bits,
        "positions" if masks else "elements": product(shape),
        "coordinates": tuple(coord.name for coord in layout.coords),
        **({"valid": str(layout.valid)} if masks else {}),
        "simplest": repr(simplify(layout, assume=facts)),
        "forms": forms,
        "properties": {
            name: {"status": verdict.status, "witness": verdict.witness} for name, verdict in verdicts.items()
        },
        "measures": {name: _measure(ask, layout, facts) for name, ask in _MEASURES.items()},
    }


def _measure(ask: Callable[..., object], layout: Layout, facts: Sequence[Expr]) -> object:
    try:
        return ask(layout, assume=facts)
    except Undecided:
        return "unknown"
    except ArgumentError:
        if layout.form == "strided":
            raise
        return None  # Some measures are only for layouts that have strides.


def _table(description: Mapping[str, Any]) -> str:
    summary = {key: value for key, value in description.items() if not isinstance(value, dict)}
    summary["coordinates"] = f"({', '.join(summary['coordinates'])})"
    answers = {name: _ANSWERS[verdict["status"]] for name, verdict in description["properties"].items()}
    lines = [f"{name:<18}{'none' if value is None else value}" for name, value in summary.items()]
    measures = {name: "none" if value is None else value for name, value in description["measures"].items()}
    for title, rows in (("forms", description["forms"]), ("properties", answers), ("measures", measures)):
        lines += [title, *(f"  {_spell_out(name):<16}{value}" for name, value in rows.items())]
    return "\n".join(lines)


def _spell_out(name: str) -> str:
    return name.replace("_major", "-major").replace("_", " ")
