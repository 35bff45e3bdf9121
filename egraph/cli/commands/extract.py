"""`restride extract`."""

import argparse
import json
import math
import sys

from ...errors import ArgumentError
from ...extract import Extraction, Graph, extract
from ...extract.errors import show
from ...extract.extraction import METHODS, TIME_LIMIT
from ..files import read_graph, write_text
from ..status import Status

SUMMARY = "choose the cheapest term of an e-graph in egraph-serialize JSON"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="the e-graph, or - for standard input")
    add("--root", action="append", metavar="ID_OR_NAME", help="may be repeated (default: the file's roots)")
    add("--method", choices=METHODS, default="tree", help="greedy and optimal count shared terms once")
    add(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="S",
        help=f"seconds for the optimal method (default: {TIME_LIMIT:g})",
    )
    add("--cost", type=_cost, action="append", default=[], metavar="OP=N", help="inf forbids the operator")
    add("-o", "--output", default="-", metavar="FILE", help="where to write (default: standard output)")
    add("--json", action="store_true", help="print the costs as JSON on standard output")


def run(arguments: argparse.Namespace) -> Status:
    graph = read_graph(arguments.file)
    costs = dict(arguments.cost)
    _check_operators(graph, costs)
    found = extract(
        graph, roots=arguments.root, method=arguments.method, time_limit=arguments.time_limit, costs=costs
    )
    text = found.to_graph().to_json()
    if arguments.json and arguments.output == "-":
        text = json.dumps(json.loads(text) | _figures(found))
    write_text(arguments.output, text)
    if not arguments.json:
        sys.stdout.flush()  # On a terminal, the summary comes last.
        print(_summary(found), file=sys.stderr)
    elif arguments.output != "-":
        print(json.dumps(_figures(found)))
    return Status.DONE


def _cost(text: str) -> tuple[str, float]:
    op, equals, number = text.rpartition("=")
    try:
        return op, float(number if equals else "")
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected OP=NUMBER, as in IntMul=4, got {show(text)}") from None


def _check_operators(graph: Graph, costs: dict[str, float]) -> None:
    """A cost model in Python may serve many files, but on a command line an absent operator is a typo."""
    ops = {node.op for node in graph.nodes.values()}
    for op in costs:
        if op not in ops:
            import difflib

            close = difflib.get_close_matches(op, sorted(ops), n=1)
            mend = f"Did you mean {show(close[0])}?" if close else "Leave it out"
            raise ArgumentError(f"--cost names the operator {show(op)}, which no node has. {mend}")


def _figures(found: Extraction) -> dict[str, object]:
    costs = {"tree_cost": found.tree_cost, "dag_cost": found.dag_cost, "bound": found.bound}
    finite = {name: cost if math.isfinite(cost) else None for name, cost in costs.items()}
    return {"method": found.method, **finite, "proved": found.proved}


def _summary(found: Extraction) -> str:
    measure = "tree" if found.method == "tree" else "DAG"
    verdict = f"the cheapest {measure}" if found.proved else f"not proved the cheapest {measure}"
    if not found.proved and math.isfinite(found.bound):
        verdict += f": none costs less than {found.bound:.10g}"
    if not found.proved and found.method == "optimal":
        verdict += "; a higher --time-limit may settle it"
    count = len(found.choices)
    return (
        f"{count:,} node{'s' * (count != 1)}, tree cost {found.tree_cost:.10g}, "
        f"DAG cost {found.dag_cost:.10g} ({verdict})"
    )
