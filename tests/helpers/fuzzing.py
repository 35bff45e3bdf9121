"""Damaged input for each parser. A reader may give a result or raise a RestrideError, and nothing else."""

import contextlib
import io
import json
import re
from unittest import mock

import restride as rs
from helpers.files import ROOT
from restride import extract
from restride.cli import main

WORDS = [
    *"()[]{},:;=-+*%~<>&|^.\"'\\_ \t\n\r\0\x1a\x85\ufeff\u2028\ud800²٣\u2212é",
    *("//", "<<", ">>", "==", " not ", " and ", " or ", "min(", "where(", "cdiv(", "t = i;", "i", "n", "k"),
    *("0", "1", "-1", "64", "007", "0x", "1_", "1e999", "0.5", "null", "true", "NaN", "\\ud800", "\\u0000"),
    *(str(2**31), str(2**63), str(-(2**63)), "9" * 100, "9" * 1200, "9" * 5000, "(" * 300, "[" * 990),
    *(" o ", "Sw<3,3,3>", "smem_ptr[16b](unset)"),
]
VALUES = [
    *(None, True, 0, -1, 1, 2**63, 10**400, 0.5, 1e308, float("nan"), float("inf"), "", "i", "n", "-1", "0"),
    *("\ud800", "\0", '"', '""', '"i"', '"min"', "²", "9" * 40, "9" * 5000, "i // 0", "1 << n", "i < 0"),
    *([], {}, [None], [[]], [1, 2, 3], [4, 1], [None, None], ["i", "n"], [{}], {"i": []}, {"": 1}),
]
EXPRESSIONS = [
    "t = i*8 + k; t // 3 + t % 3",
    "where(0 < i <= 3 and not k == 2, min(i, n, 4,), -tdiv(k, 2)) + cdiv(i, 4)",
    "(i ^ (k << 2)) & 0xff | ~(i >> 1)",
]
RANGES = {"n": [1, None], "i": "n", "k": [-4, 4]}
CASES = [
    {"id": "a", "expr": "(i*4 + k) // 4", "other": "i", "vars": {"i": 4, "k": [0, 4]}},
    {"id": 2, "expr": "i % n", "other": "i", "vars": {"n": [1, 9], "i": "n"}, "assume": ["n % 2 == 0"]},
]
CUTE = [
    "((_2,4),8):((1,16),_2)",
    "Sw<3,3,3> o smem_ptr[16b](unset) o (8,64):(64,1)",
    "S<2,0,2> o _4 o 16:1",
    "(?,4):(1@1,?{i64 div=8}@0)",
    '!cute.layout<"(4,2):(1,?) o (0,1) o 4:1@0">',
]
DUMP = (ROOT / "tests" / "data" / "version_1.egraph.json").read_text("utf-8")


def damaged(rng, text):
    tokens = re.findall(r"\w+|.|\n", text)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, span = rng.randint(0, len(tokens)), rng.choice((0, 0, 1, 1, 1, 3))
        tokens[at : at + span] = rng.choice([[rng.choice(WORDS)]] * 4 + [[], tokens[at : at + 4] * 2])
    return "".join(tokens[: rng.randint(0, len(tokens))] if rng.random() < 0.05 else tokens)


def reshaped(rng, document):
    """Sound JSON in which a few values are missing, odd, or taken from a similar place."""
    document = json.loads(json.dumps(document))
    places, holders = [], [document]
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] * isinstance(holder[key], dict | list)
    for _ in range(rng.choice((1, 1, 2, 3))):
        holder, key = rng.choice(places[: rng.choice((40, None, None))])
        with contextlib.suppress(LookupError):  # An earlier change may have removed the place.
            if (roll := rng.random()) < 0.15:
                del holder[key]
            else:
                similar = [other[key] for other, name in places if name == key]
                holder[key] = json.loads(json.dumps(rng.choice(VALUES if roll < 0.55 else similar)))
    return document


def saved(rng, document):
    """A damaged file's bytes."""
    document = reshaped(rng, document) if (is_sound := rng.random() < 0.6) else document
    parts = document if isinstance(document, list) and rng.random() < 0.6 else [document]
    text = "\n".join(json.dumps(part, indent=rng.choice((None, None, 1))) for part in parts)
    encoding = rng.choice(["utf-8"] * 5 + ["utf-8-sig", "utf-16", "utf-32-be", "cp1252"])
    data = (text if is_sound else damaged(rng, text)).encode(encoding, "replace")
    at = rng.randint(0, len(data))
    return data[:at] + rng.randbytes(rng.randint(0, 2)) + data[at + 1 :] if rng.random() < 0.1 else data


def command(argv, stdin=b""):
    """The status and the output of a command, which must explain any refusal."""
    output, errors = io.StringIO(), io.StringIO()
    with mock.patch.multiple("sys", stdin=io.TextIOWrapper(io.BytesIO(stdin)), stdout=output, stderr=errors):
        status = main(argv)
    assert status in (0, 1, 2, 3)
    assert status != 2 or "error" in errors.getvalue()
    assert "fault in restride" not in output.getvalue() + errors.getvalue(), output.getvalue()[:400]
    return status, output.getvalue()


def expression_text(rng):
    return damaged(rng, rng.choice(EXPRESSIONS))


def read_expression(text):
    expr = rs.parse(text, vars=RANGES)
    assert rs.parse(str(expr), vars=RANGES) is expr


def arguments(rng):
    ranges = ["--var", "n=1:", "--var", "i=n", "--var", "k=-4:4", "--assume", "n % 2 == 0"]
    layout = ["layout", "--shape", "(4,6)", "--strides", "1,4", "--offset", "2", "--dtype", "f16"]
    argv = rng.choice(
        [
            ["simplify", "i % n + k // 3", *ranges, "--effort", "1", "--emit", "c"],
            ["simplify", "(i + k) // 2", *ranges, "--index-bits", "32"],
            ["equiv", "i % n", "i", *ranges, "--work", "1000"],
            layout,
            ["layout", "--shape", "[2,min(n, 8)]", "--bits", "8", "--var", "n=1:9"],
        ]
    )
    at = rng.choice([at for at, word in enumerate(argv) if at and not word.startswith("--")])
    return [*argv[:at], damaged(rng, argv[at]), *argv[at + 1 :]]


def case_file(rng):
    return rng.choice(("simplify", "equiv")), saved(rng, CASES)


def read_cases(question):
    status, output = command([question[0], "--batch", "-"], question[1])
    rows = [json.loads(line, parse_constant=int) for line in output.splitlines()]  # int refuses Infinity.
    errors = [row["error"] for row in rows if "error" in row]
    assert all(re.match(r"line \d+: ", error) for error in errors)
    assert (status == 2) == bool(errors)


def graph_file(rng):
    nodes = {
        "x": {"op": "x", "eclass": "a", "cost": 5, "subsumed": False},
        "sum": {"op": "+", "eclass": "b", "children": ["x", "x"]},
        "loop": {"op": "id", "eclass": "b", "children": ["sum"], "cost": 0.5},
    }
    return saved(
        rng, {"root_eclasses": ["b"], "nodes": nodes, "class_data": {"b": {"type": "T", "let": "y"}}}
    )


def read_graph(data):
    extract.loads(data).to_json()
    for name in ("extract", "inspect", "view"):
        command([name, "-"], data)


def dump_file(rng):
    return saved(rng, json.loads(DUMP))


def read_dump(data):
    dump = rs.load(extract.loads(data))
    repr((dump.values, dump.roots))
    command(["inspect", "-"], data)
    command(["check", "-", "--work", "1000"], data)


PARSERS = {
    "expressions": (expression_text, read_expression),
    "arguments": (arguments, command),
    "cases": (case_file, read_cases),
    "graphs": (graph_file, read_graph),
    "dumps": (dump_file, read_dump),
    "cute": (
        lambda rng: damaged(rng, rng.choice(CUTE)),
        lambda text: repr(rs.hardware.from_cute(text, bits=16)),
    ),
}
