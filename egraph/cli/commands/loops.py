"""`restride loops`."""

import argparse
import json
import sys
from typing import Any

from ...api.simplifying import simplify
from ...errors import ArgumentError
from ...loops.equivalence import compare_nests
from ...loops.nest import LoopNest
from ...simplifier.deciding import DEFAULT_WORK
from ..arguments import add_dialect, add_outputs, parse_positive
from ..dumps import write_dump
from ..nest_file import read_nest, write_nest
from ..status import VERDICT_STATUSES, Status

SUMMARY = "simplify, split, emit or compare a loop nest"

_REWRITING = ("split", "emit", "body", "index_bits", "effort", "dump")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a nest as JSON, or - for standard input")
    add("--split", action="store_const", const=True, help="first split the loops, so that divisions vanish")
    add("--emit", choices=("c", "python"), help="print the result as loops in this language")
    add("--body", metavar="CODE", help="with --emit, the statements inside the loops")
    add(
        "--index-bits",
        type=parse_positive,
        metavar="N",
        help="allow no new overflow of signed N-bit integers; with --emit c, 32 also asks for int32_t",
    )
    add("--effort", type=float, metavar="X", help="scales the work (default: 1)")
    add("--assume", action="append", default=[], metavar="FACT", help="such as 'n %% 16 == 0'")
    add_dialect(parser)
    add_outputs(parser)
    add("--compare", metavar="OTHER", help="only decide whether this nest makes the same visits")
    add("--work", type=int, metavar="N", help=f"with --compare, steps per search (default: {DEFAULT_WORK})")


def run(arguments: argparse.Namespace) -> Status:
    if arguments.compare is not None:
        return _compare(arguments)
    if arguments.work is not None:
        raise ArgumentError("--work limits a comparison: add --compare OTHER, or use --effort")
    if arguments.body is not None and arguments.emit is None:
        raise ArgumentError("--body is the code inside the loops: add --emit c or python")
    if arguments.emit and arguments.dump == "-":
        raise ArgumentError("with --dump -, the dump is the only output: name a file, or drop --emit")
    nest, fields = read_nest(arguments.file, arguments.assume, arguments.dialect)
    effort, bits = 1 if arguments.effort is None else arguments.effort, arguments.index_bits
    result = simplify(nest.split() if arguments.split else nest, effort=effort, index_bits=bits)
    written, code = write_nest(result, fields), _emit(result, arguments) if arguments.emit else {}
    if arguments.dump is not None:
        write_dump(arguments.dump, "input", nest, (), result=result, effort=effort, index_bits=bits)
    if arguments.dump == "-":
        return Status.DONE
    if arguments.json:
        print(json.dumps({"nest": written, **code}))
    elif code:
        print(code["code"])
        for old, new in code["renamed"].items():
            print(f"restride: the variable {old} is named {new} in this code", file=sys.stderr)
    else:
        print("{", ",\n".join(f'  "{key}": {json.dumps(written[key])}' for key in written), "}", sep="\n")
    return Status.DONE


def _emit(nest: LoopNest, arguments: argparse.Namespace) -> dict[str, Any]:
    from ...api.emitting import emit

    is_narrow = arguments.emit == "c" and arguments.index_bits == 32
    narrowing: dict[str, Any] = {"index_bits": 32} if is_narrow else {}
    code = emit(nest, arguments.emit, body=arguments.body, **narrowing)
    return {"code": str(code), "renamed": code.renamed, **({"tables": code.tables} if code.tables else {})}


def _compare(arguments: argparse.Namespace) -> Status:
    if given := [name for name in _REWRITING if vars(arguments)[name] is not None]:
        raise ArgumentError(f"--compare takes both nests as written: drop --{given[0].replace('_', '-')}")
    if arguments.file == arguments.compare == "-":
        raise ArgumentError("standard input holds one nest: name a file for the other")
    a, b = (read_nest(path, (), arguments.dialect)[0] for path in (arguments.file, arguments.compare))
    verdict, reason, details = compare_nests(a, b, arguments.assume, arguments.work)
    if arguments.json:
        print(json.dumps({"status": verdict.status, "witness": verdict.witness, "method": verdict.method}))
    else:
        print(f"{verdict.status} ({verdict.method})" + f": {reason}" * bool(reason), *details, sep="\n  ")
    return VERDICT_STATUSES[verdict.status]
