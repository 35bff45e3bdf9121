"""`restride simplify`."""

import argparse
import functools
import json
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ...api.reading import read_in_dialect
from ...api.simplifying import simplify, simplify_with_report
from ...errors import ArgumentError, LimitError
from ...expr.cost import DEFAULT_COST
from ...expr.nodes import Expr, const
from ...simplifier.outcome import Report, RewriteStep
from ..arguments import add_domain, add_outputs, parse_positive, read_domain, refuse_domain
from ..cases import Case
from ..dumps import write_dump
from ..files import read_text
from ..status import Status

SUMMARY = "find the cheapest expression equal to an index expression"

# Between them these use every kind of operator, so that no case of a batch pays for loading anything.
_WARM_UP = (
    "(i*n + j) // n + (i*8 + k) % 8 // 3",
    "where(i < 9 and not k == 2, min(i, 4), max(tdiv(k - 3, 2), trem(k, 3))) + cdiv(i, 4)",
    "(i ^ (k << 2)) & 7 | (i >> 1)",
)


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("expr", nargs="?", metavar="EXPR", help="the expression, or - for standard input")
    source.add_argument("--batch", metavar="CASES", help="a file of JSON cases, or - for standard input")
    add_domain(parser)
    add_outputs(parser)
    parser.add_argument("--effort", type=float, default=1, metavar="X", help="scales the work (default: 1)")
    parser.add_argument(
        "--index-bits",
        type=parse_positive,
        metavar="N",
        help="allow no new overflow of signed N-bit integers; with --emit c, 32 also prefers int32_t",
    )
    parser.add_argument(
        "--emit",
        choices=("python", "numpy", "c", "triton", "mlir", "xla"),
        help="print the result as code in this language",
    )
    parser.add_argument(
        "--statements", action="store_true", help="with --emit, give shared subexpressions names"
    )
    parser.add_argument("--explain", action="store_true", help="also list the steps, and the rules they use")
    parser.add_argument("--rules", metavar="FILE", help="also use your own rules: NAME: PATTERN -> RESULT")
    parser.add_argument("--jobs", type=parse_positive, metavar="N", help="processes for --batch (default: 1)")


def run(arguments: argparse.Namespace) -> Status:
    options = {"effort": arguments.effort, "index_bits": arguments.index_bits}
    if arguments.statements and arguments.emit is None:
        raise ArgumentError("--statements says how to lay out code: add --emit python, numpy, c or triton")
    emission = {"target": arguments.emit, "statements": arguments.statements} if arguments.emit else {}
    if arguments.emit == "c" and arguments.index_bits == 32:
        emission["index_bits"] = 32
    if arguments.rules is not None:
        options["rules"] = _read_rules(arguments)
    if arguments.batch is not None:
        return _run_batch(arguments, options, emission)
    if arguments.jobs is not None:
        raise ArgumentError("--jobs shares out the cases of a --batch; one expression takes one process")
    if (arguments.explain or emission) and arguments.dump == "-":
        other = "--explain" if arguments.explain else "--emit"
        raise ArgumentError(f"with --dump -, the dump is the only output: name a file, or drop {other}")
    names, facts = read_domain(arguments)
    expr = read_in_dialect(
        read_text("-") if arguments.expr == "-" else arguments.expr, names, arguments.dialect, facts
    )
    steps: list[RewriteStep] | None = [] if arguments.explain else None
    result, report = _simplify(expr, facts, steps, options)
    code = _code(result, names, facts, emission)
    if arguments.dump is not None:
        write_dump(arguments.dump, "input", expr, facts, result=result, **options)
    if arguments.json and arguments.dump != "-":
        why = _explanation(steps, options)
        print(json.dumps({"expr": str(result), **code, **_details(expr, result, report), **why}))
    elif arguments.dump != "-":
        print(code.get("code", result), *_describe(steps, options), sep="\n")
        _note_names(code)
    if report.stop_reason == "budget" and not arguments.json:
        print(
            "restride: the work budget ran out; a higher --effort may give a cheaper result", file=sys.stderr
        )
    return Status.DONE


def _read_rules(arguments: argparse.Namespace) -> Sequence[object]:
    from ..rule_file import read_rules

    if arguments.rules == "-" and "-" in (arguments.expr, arguments.batch):
        raise ArgumentError("standard input can be read only once: name a file for --rules")
    return read_rules(arguments.rules)


def _simplify(
    expr: Expr, facts: Sequence[Expr], steps: list[RewriteStep] | None, options: Mapping[str, Any]
) -> tuple[Expr, Report]:
    if "rules" not in options:
        return simplify_with_report(expr, assume=facts, steps=steps, **options)
    from ...dump.graph import EGraph

    egraph = EGraph(assume=facts, rules=options["rules"], index_bits=options["index_bits"])
    root = egraph.add(expr)
    report = egraph.saturate(effort=options["effort"])
    if steps is not None:
        steps.extend(egraph._describe(expr)[1])
    return egraph.extract(root), report


def _code(
    result: Expr, names: Mapping[str, Expr], facts: Sequence[Expr], emission: Mapping[str, Any]
) -> dict[str, Any]:
    if not emission:
        return {}
    from ...api.emitting import emit

    wide: dict[str, str] = {}
    try:
        code = emit(result, vars=names, assume=facts, **emission)
    except LimitError as error:
        if "index_bits" not in emission:
            raise
        # --index-bits promises no new overflow, which leaves the input free to have its own.
        code = emit(result, "c", statements=emission["statements"], vars=names, assume=facts)
        wide = {"int64_because": str(error)}
    return {
        "code": str(code),
        **wide,
        "renamed": code.renamed,
        **({"result": code.results[0]} if code.results else {}),
        **({"tables": code.tables} if code.tables else {}),
    }


def _note_names(code: Mapping[str, Any]) -> None:
    if "int64_because" in code:
        print(f"restride: this code computes in int64_t, since {code['int64_because']}", file=sys.stderr)
    for old, new in code.get("renamed", {}).items():
        print(f"restride: the variable {old} is named {new} in this code", file=sys.stderr)
    for name in [name for name, entries in code.get("tables", {}).items() if entries]:
        print(f"restride: this code reads the table {name}, but does not define it", file=sys.stderr)
    if code.get("result", "result") != "result":
        print(f"restride: the result is named {code['result']} in this code", file=sys.stderr)


def _details(expr: Expr, result: Expr, report: Report) -> dict[str, Any]:
    return {"input_cost": DEFAULT_COST(expr), "cost": DEFAULT_COST(result), "report": report._asdict()}


def _explanation(steps: Sequence[RewriteStep] | None, options: Mapping[str, Any]) -> dict[str, Any]:
    if steps is None:
        return {}
    from ...api.explaining import list_rules
    from ...dump.explaining import write_step

    used = list_rules(steps, options.get("rules", ()))
    return {"rules": [rule._asdict() for rule in used], "steps": list(map(write_step, steps))}


def _describe(steps: Sequence[RewriteStep] | None, options: Mapping[str, Any]) -> list[str]:
    if steps is None:
        return []
    from ...api.explaining import describe_steps, list_rules

    used = list_rules(steps, options.get("rules", ()))
    return describe_steps(steps, used) or ["no step was taken: nothing cheaper was found"]


def _run_batch(
    arguments: argparse.Namespace, options: Mapping[str, Any], emission: Mapping[str, Any]
) -> Status:
    from ..batch import run_batch

    refuse_domain(arguments)
    if arguments.dump is not None:
        raise ArgumentError("--dump writes the e-graph of one expression, so it does not go with --batch")
    _simplify(const(0), (), None, options)  # A bad option is one error, not one for each case.
    answer = functools.partial(
        _answer, options=options, emission=emission, detailed=arguments.json, explain=arguments.explain
    )
    return run_batch(
        arguments.batch, answer, dialect=arguments.dialect, jobs=arguments.jobs or 1, warm_up=_warm_up
    )


def _answer(
    case: Case,
    *,
    options: Mapping[str, Any],
    emission: Mapping[str, Any],
    detailed: bool,
    explain: bool = False,
) -> dict[str, Any]:
    start = time.process_time()  # Not the thread's: egglog 13.2 may work on another.
    names, facts = case.domain()
    expr = case.expr("expr", names, facts)
    if not (detailed or explain or "rules" in options):  # Counting the rules' matches takes time.
        result = simplify(expr, assume=facts, **options)
        ms = _milliseconds_since(start)
        return {"expr": str(result), "ms": ms, **_code(result, names, facts, emission)}
    steps: list[RewriteStep] | None = [] if explain else None
    result, report = _simplify(expr, facts, steps, options)
    ms = _milliseconds_since(start)
    details = _details(expr, result, report) if detailed else {}
    code = _code(result, names, facts, emission)
    return {"expr": str(result), "ms": ms, **code, **details, **_explanation(steps, options)}


def _milliseconds_since(start: float) -> float:
    return round((time.process_time() - start) * 1000, 3)


def _warm_up() -> None:
    for text in _WARM_UP:
        fields = {"expr": text, "vars": {"n": [1, None], "i": 16, "j": "n", "k": 8}, "assume": ["n % 2 == 0"]}
        _answer(Case(0, fields), options={}, emission={}, detailed=False)
