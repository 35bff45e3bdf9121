"""`restride view`."""

import argparse
import os

from ...errors import ArgumentError
from ..files import read_graph, write_text
from ..status import Status

SUMMARY = "write one offline HTML page for browsing an e-graph file"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="egraph-serialize JSON, from any tool")
    parser.add_argument(
        "-o", "--output", default="-", metavar="PAGE.html", help="the page (default: standard output)"
    )
    parser.add_argument(
        "--root",
        action="append",
        metavar="ID_OR_NAME",
        help="a class to use in place of the file's roots; may be repeated",
    )
    parser.add_argument(
        "--method",
        choices=("tree", "greedy", "optimal"),
        default="tree",
        help="how the roots' highlighted terms are extracted (default: tree)",
    )


def run(arguments: argparse.Namespace) -> Status:
    from ...viewer.contents import collect_contents
    from ...viewer.page import render_page

    source, target = arguments.file, arguments.output
    graph = read_graph(source)
    if "-" not in (source, target) and os.path.isfile(target) and os.path.samefile(source, target):
        raise ArgumentError(f"the page would replace the e-graph {source}: give -o another name")
    shown = collect_contents(graph, roots=arguments.root, method=arguments.method)
    write_text(target, render_page(shown, "standard input" if source == "-" else os.path.basename(source)))
    return Status.DONE
