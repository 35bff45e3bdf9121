"""`restride layout`."""

import argparse
import itertools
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
from ...prover.satisfiability import require_satisfiable
from ...prover.verdict import Verdict
from ...simplifier.claims import nonempty
from ...simplifier.deciding import decide
from ..arguments import add_domain, add_outputs, parse_positive, read_domain, read_expression
from ..dumps import write_dump
from ..status import Status

SUMMARY = "show every form and property of a strided layout"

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
    parser.add_argument("--shape", required=True, metavar="A,B,...", help="the extents, outermost first")
    parser.add_argument("--strides", metavar="A,B,...", help="in elements (default: row-major)")
    parser.add_argument("--offset", default="0", metavar="N", help="the start, in elements (default: 0)")
    parser.add_argument("--dtype", help="the element type, such as f16 or torch.bfloat16")
    parser.add_argument(
        "--bits", type=parse_positive, metavar="N", help="the element's width, in place of --dtype"
    )
    add_domain(parser)
    add_outputs(parser)


def run(arguments: argparse.Namespace) -> Status:
    names, facts = read_domain(arguments)
    layout = _layout(arguments, names)
    require_satisfiable(facts, [*map(as_expr, layout.shape), *layout.exprs])
    description = _description(layout, facts)
    if arguments.dump is not None:
        write_dump(arguments.dump, "layout", layout, facts)
    if arguments.dump != "-":
        print(json.dumps(description, default=str) if arguments.json else _table(description))
    return Status.DONE


def _layout(arguments: argparse.Namespace, names: dict[str, Expr]) -> Layout:
    if arguments.dtype is None and arguments.bits is None:
        raise ArgumentError("a layout needs the width of its elements: pass --dtype f16 or --bits 16")
    bits = width(arguments.bits, arguments.dtype)
    shape = [read_expression(text, names, "--shape") for text in _entries(arguments.shape)]
    if arguments.strides is None:
        strides: Sequence[Extent] = Layout.row_major(shape, bits=bits).strides or ()
    else:
        strides = [read_expression(text, names, "--strides") for text in _entries(arguments.strides)]
    return Layout.strided(
        shape, strides, bits=bits, offset=read_expression(arguments.offset, names, "--offset")
    )


def _entries(text: str) -> list[str]:
    """The entries of `4,min(n, 8)`, or of the same as Python prints a tuple or a list."""
    text = text.strip()
    depths = list(itertools.accumulate((character in "([") - (character in ")]") for character in text))
    outer = int(text[:1] + text[-1:] in ("()", "[]") and 0 not in depths[:-1])
    commas = [at for at, character in enumerate(text) if character == "," and depths[at] == outer]
    entries = [
        text[start + 1 : end] for start, end in itertools.pairwise([outer - 1, *commas, len(text) - outer])
    ]
    return entries if entries[-1].strip() else entries[:-1]


def _description(layout: Layout, facts: Sequence[Expr]) -> dict[str, Any]:
    shape, bits, (start, *steps) = layout.shape, layout.bits, layout.exprs
    strides = tuple(map(plain, steps))
    verdicts = {name: ask(layout, assume=facts) for name, ask in _PROPERTIES.items()}
    from_zero = layout.is_empty or decide(eq(start, 0), [*facts, *nonempty(shape)]).status == "proved"
    forms = {
        name: repr(getattr(Layout, name)(shape, bits=bits))
        for name in ("row_major", "column_major")
        if from_zero and verdicts[name].status == "proved"
    }
    forms["strided"] = repr(layout)
    in_elements = Layout.strided(shape, strides, bits=1, offset=start)
    forms["element_offset"] = str(address(in_elements, layout.coords))
    forms["bit_offset"] = str(address(layout, layout.coords))
    return {
        "shape": shape,
        "strides": strides,
        "offset": plain(start),
        "bits": bits,
        "elements": product(shape),
        "coordinates": tuple(coord.name for coord in layout.coords),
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


def _table(description: Mapping[str, Any]) -> str:
    summary = {key: value for key, value in description.items() if not isinstance(value, dict)}
    summary["coordinates"] = f"({', '.join(summary['coordinates'])})"
    answers = {name: _ANSWERS[verdict["status"]] for name, verdict in description["properties"].items()}
    lines = [f"{name:<18}{value}" for name, value in summary.items()]
    measures = {name: "none" if value is None else value for name, value in description["measures"].items()}
    for title, rows in (("forms", description["forms"]), ("properties", answers), ("measures", measures)):
        lines += [title, *(f"  {_spell_out(name):<16}{value}" for name, value in rows.items())]
    return "\n".join(lines)


def _spell_out(name: str) -> str:
    return name.replace("_major", "-major").replace("_", " ")
