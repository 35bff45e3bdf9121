"""`restride inspect`."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...dump.columns import align_columns
from ...dump.reading import DumpReader
from ...dump.summary import describe_class, summarize
from ...dump.terms import is_literal
from ...expr.nodes import brief
from ..files import read_graph
from ..status import Status

SUMMARY = "summarise an e-graph file, or show one of its classes"

_OPERATORS_SHOWN = 30
_LITERALS_SHOWN = 3
_ROOTS_SHOWN = 12


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="e-graph JSON, or - for standard input")
    parser.add_argument(
        "--class", dest="eclass", metavar="ID_OR_NAME", help="show a class's members, bounds and uses"
    )
    parser.add_argument("--json", action="store_true", help="print machine-readable output")


def run(arguments: argparse.Namespace) -> Status:
    graph = read_graph(arguments.file)
    reader = DumpReader(graph)
    is_whole = arguments.eclass is None
    found = summarize(reader) if is_whole else describe_class(reader, graph.find_class(arguments.eclass))
    if arguments.json:
        print(json.dumps(found))
    else:
        print(*map(escape_controls, _summary(found) if is_whole else _class(found)), sep="\n")
    return Status.DONE


def escape_controls(line: str) -> str:
    """A file's names may hold line ends and terminal escapes, which are shown and not obeyed."""
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _summary(found: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"{found['nodes']:,} nodes in {found['classes']:,} classes; "
        f"{found['table_rows']:,} table rows, {found['subsumed']:,} subsumed"
    )
    roots = found["roots"]
    more = [f"and {len(roots) - _ROOTS_SHOWN:,} more"] * (len(roots) > _ROOTS_SHOWN)
    yield f"roots: {', '.join([*roots[:_ROOTS_SHOWN], *more]) or 'none'}"
    yield from _results(found["results"])
    for key in ("vars", "tables", "assume"):
        if declared := (found["restride"] or {}).get(key):
            yield f"{key}: {brief(json.dumps(declared), 400)}"
    yield from [f"truncation: {sign}" for sign in found["truncation"]] or ["truncation: no sign of it"]
    rows = [("sort and operator", "classes", "nodes")]
    for sort, about in found["sorts"].items():
        rows.append((sort, f"{about['classes']:,}", f"{about['nodes']:,}"))
        for kind, mark in (("operators", ""), ("tables", " (table)")):
            ops = list(about[kind].items())
            if len(ops) > _LITERALS_SHOWN and all(is_literal(op) for op, _ in ops):
                ops = [("(literals)", sum(about[kind].values()))]
            rows += [(f"  {brief(op, 50)}{mark}", "", f"{count:,}") for op, count in ops[:_OPERATORS_SHOWN]]
            if rest := ops[_OPERATORS_SHOWN:]:
                rows.append((f"  and {len(rest):,} more", "", f"{sum(count for _, count in rest):,}"))
    yield from align_columns(rows, "<", ">7", ">7")
    if names := found["names"]:
        yield f"named classes ({len(names):,})"
        yield from _columns(
            [(name, about["class"], brief(about["formula"], 100)) for name, about in names.items()]
        )


def _results(records: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for record in records[:_ROOTS_SHOWN]:
        if record["input"] is not None and record["result"] is not None:
            yield f"root {record['name'] or record['eclass']}"
            yield f"  input, cost {record['input_cost']}: {brief(record['input'], 200)}"
            first, *rest = record["result"].splitlines() or [""]  # A plan is a table.
            yield f"  result, cost {record['cost']}:" + ("" if rest else f" {brief(first, 200)}")
            yield from [f"    {brief(line, 200)}" for line in (first, *rest[:_OPERATORS_SHOWN]) if rest]


def _class(found: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"class {found['class']}"
        + (f", of sort {found['sort']}" if found["sort"] else "")
        + ", a root" * found["root"]
    )
    if found["names"]:
        yield f"names: {', '.join(found['names'])}"
    for shape in found["coordinates_of"]:
        extents = ", ".join(shape) + "," * (len(shape) == 1)
        yield f"coordinates: of the shape ({extents}), whose last axis is c0"
    if found["bounds"] != [None, None]:
        yield "bounds: {} to {}, inclusive".format(
            *("unbounded" if end is None else end for end in found["bounds"])
        )
    for title, key in (("members", "members"), ("table rows with this value", "table_rows")):
        if found[key]:
            yield f"{title} ({len(found[key]):,})"
            yield from _columns([(entry["node"], _formula(entry)) for entry in found[key]])
    yield f"referred to by ({len(found['references']):,})"
    yield from _columns([(entry["class"], entry["node"], _formula(entry)) for entry in found["references"]])


def _formula(entry: Mapping[str, Any]) -> str:
    value = f" = {entry['value']}" if "value" in entry else ""
    return f"{entry['formula']}{value}{'  (subsumed)' * entry['subsumed']}"


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"  {line}".rstrip() for line in align_columns(rows, "<", "<", "<", widest=50)]
