"""`restride equiv`."""

import argparse
import functools
import json
import time
from collections.abc import Mapping
from typing import Any

from ...api.questions import equivalent, read_pair
from ...api.reasons import describe_difference, describe_sides
from ...errors import ArgumentError
from ...expr.definedness import definedness
from ...layout.equivalence import decide_equivalence
from ...simplifier.deciding import DEFAULT_WORK, check_work
from ..arguments import add_domain, parse_positive, read_domain, read_expression, refuse_domain
from ..cases import Case
from ..files import read_text
from ..status import VERDICT_STATUSES, Status

SUMMARY = "prove two index expressions equal, or find a point where they differ"


def configure(parser: argparse.ArgumentParser) -> None:
    # Two optional positionals would both be used up by the first, if an option stood between them.
    for name in ("a", "b"):
        side = parser.add_argument(name, metavar=name.upper(), help="an expression, or - for standard input")
        side.required = False
    parser.add_argument("--batch", metavar="CASES", help="a file of JSON cases, or - for standard input")
    add_domain(parser)
    parser.add_argument("--json", action="store_true", help="print machine-readable output")
    parser.add_argument(
        "--work", type=int, default=DEFAULT_WORK, metavar="N", help="steps per search (default: %(default)s)"
    )
    parser.add_argument("--jobs", type=parse_positive, metavar="N", help="processes for --batch (default: 1)")


def run(arguments: argparse.Namespace) -> Status:
    check_work(arguments.work)
    if arguments.batch is not None:
        return _run_batch(arguments)
    if arguments.b is None:
        raise ArgumentError("equiv compares two expressions: give A and B, or --batch CASES")
    if arguments.jobs is not None:
        raise ArgumentError("--jobs shares out the cases of a --batch; one comparison takes one process")
    if arguments.a == arguments.b == "-":
        raise ArgumentError("standard input holds one expression: write the other as an argument")
    names, facts = read_domain(arguments)
    a, b = (
        read_expression(read_text("-") if text == "-" else text, names, place, arguments.dialect, facts)
        for place, text in (("A", arguments.a), ("B", arguments.b))
    )
    question = read_pair(a, b, names, facts, arguments.work)
    verdict = decide_equivalence(*question)
    if arguments.json:
        print(json.dumps({"status": verdict.status, "witness": verdict.witness, "method": verdict.method}))
    else:
        details = []
        if verdict.status == "refuted":
            details = [*describe_sides(*question), *describe_difference(*question, verdict)[1]]
        print(f"{verdict.status} ({verdict.method})", *details, sep="\n  ")
    return VERDICT_STATUSES[verdict.status]


def _run_batch(arguments: argparse.Namespace) -> Status:
    from ..batch import run_batch

    if arguments.a is not None:
        raise ArgumentError('A and B do not go with --batch: each case has its "expr" and "other"')
    refuse_domain(arguments)
    answer = functools.partial(_answer, work=arguments.work, detailed=arguments.json)
    seen: set[str] = set()

    def note(row: Mapping[str, Any]) -> None:
        seen.add(row.get("status", "error"))

    status = run_batch(
        arguments.batch,
        answer,
        dialect=arguments.dialect,
        jobs=arguments.jobs or 1,
        warm_up=_warm_up,
        observe=note,
    )
    return status or next(
        (VERDICT_STATUSES[name] for name in ("refuted", "unknown") if name in seen), Status.DONE
    )


def _answer(case: Case, *, work: int, detailed: bool) -> dict[str, Any]:
    start = time.process_time()
    names, facts = case.domain()
    a, b = case.expr("expr", names, facts), case.expr("other", names, facts)
    # As for `simplify --batch`, a case's domain ends where its "expr" is undefined.
    verdict = equivalent(a, b, vars=names, assume=[*facts, definedness(a)], work=work)
    details = {"method": verdict.method, "ms": round((time.process_time() - start) * 1000, 3)}
    return {"status": verdict.status, "witness": verdict.witness, **(details if detailed else {})}


def _warm_up() -> None:
    equivalent("(i*8 + j) // 8", "i", vars={"i": 4, "j": 8})
