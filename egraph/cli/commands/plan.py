"""`restride plan`."""

import argparse
import re

from ...errors import ArgumentError
from ...expr.nodes import quote
from ...extract import loads
from ...extract.files import decode
from ..files import read_bytes, write_text
from ..status import Status

SUMMARY = "choose layouts and kernels for the tensor program in a dump, or show a stored plan"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="e-graph JSON or a plan, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")
    parser.add_argument(
        "--size", action="append", default=[], metavar="NAME=N", help="compare costs at this symbolic size"
    )
    parser.add_argument("--relax-rounding", action="store_true", help="allow kernels that round less often")
    parser.add_argument("--method", choices=("greedy", "optimal"), default="greedy", help="the DAG extractor")
    parser.add_argument("--dump", metavar="FILE", help="also write restride's own e-graph of the program")


def run(arguments: argparse.Namespace) -> Status:
    from ...dump.graph import EGraph
    from ...program import recovery
    from ...program.plans import storing, table

    data, baselines = read_bytes(arguments.file), None
    text = decode(data, "replace")
    if f'"{storing.KEY}"' in text and '"eclass":' not in text:
        if arguments.size or arguments.relax_rounding or arguments.dump or arguments.method != "greedy":
            raise ArgumentError(
                f"{arguments.file} is a finished plan: to plan again, give the program's dump"
            )
        plan = storing.from_json(data)
    else:
        program = recovery.recover_program(loads(data))
        sizes = dict(map(_size, arguments.size))
        plan = program.plan(sizes=sizes, relax_rounding=arguments.relax_rounding, method=arguments.method)
        baselines = None if arguments.json else program.baselines()
        if arguments.dump:
            egraph = EGraph()
            egraph.add(program)
            egraph.saturate()
            write_text(arguments.dump, egraph.to_json())
    print(plan.to_json() if arguments.json else plan)
    if baselines is not None:
        every, numpy = map(table.format_figure, baselines)
        print(f"as written: {every} bytes with every view copied; {numpy} copying only where NumPy must")
    return Status.DONE


def _size(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"\s*(\w+)\s*=\s*(-?[0-9]{1,30})\s*", text)):
        raise ArgumentError(f"--size takes NAME=N, such as n=512; got {quote(text)}")
    return found[1], int(found[2])
