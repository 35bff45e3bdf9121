"""What many tests share: the outside corpus, random expressions, and a brute-force oracle.

The oracle reads expressions only through `op`, `args` and the variables' fields, and shares no code with
restride's own evaluator.
"""

import functools
import importlib.util
import json
import math
import operator
import sys
from fractions import Fraction
from pathlib import Path

import pytest

import restride as rs
from restride.expr.nodes import const, node

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
FAMILIES = ("views", "dynamic", "inductor", "tinygrad", "suites", "swizzle")
FOLDERS = {"egraph": "restride", "rules": "restride/rules", "extract": "restride/extract"}


def installed_files():
    """Each file of the three source folders, by its path in an installation."""
    return {
        f"{target}/{path.relative_to(ROOT / folder).as_posix()}": path
        for folder, target in FOLDERS.items()
        for path in sorted((ROOT / folder).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def source_files():
    """Each Python file of the package, by its module's name."""
    return {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path
        for name, path in installed_files().items()
        if path.suffix == ".py"
    }


def shared_path(*parts):
    """A file in the folder beside the checkout. The test is skipped where that is absent."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"needs ../shared/{'/'.join(parts)}, which is not part of the repository")
    return path


def corpus(*families):
    """The cases of these families, by default the six that are benchmarks."""
    texts = [shared_path("corpus", f"{name}.jsonl").read_text("utf-8") for name in families or FAMILIES]
    return [json.loads(line) for text in texts for line in text.splitlines() if line.strip()]


def parsed_case(case):
    """A corpus case as (expression, facts)."""
    expr, *facts = (rs.parse(text, vars=case["vars"]) for text in (case["expr"], *case.get("assume", ())))
    return expr, facts


@functools.cache
def scorer():
    """The corpus's own checker and pricer, as a module."""
    spec = importlib.util.spec_from_file_location("score", shared_path("tools", "score.py"))
    module = importlib.util.module_from_spec(spec)
    limit = sys.getrecursionlimit()
    spec.loader.exec_module(module)
    sys.setrecursionlimit(limit)  # It raises the limit, which would hide recursion in restride.
    return module


ARITHMETIC = ("+", "-", "*", "neg", "//", "%")
ROUNDING = ("tdiv", "trem", "cdiv")
BITS = ("&", "|", "^", "~", "<<", ">>")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
CHOICES = ("min", "max", "where", "and", "or", "not")
ALL_OPERATORS = (*ARITHMETIC, *ARITHMETIC, *ROUNDING, *BITS, *COMPARISONS, *CHOICES)
_ARITY = {"neg": 1, "~": 1, "not": 1, "where": 3}


def random_variables(rng, count=3, *, dependent=True):
    """Small ranges: from 0, negative, in multiples, or bounded by earlier variables (so maybe empty)."""
    made = []
    for name in "abcdefgh"[:count]:
        kind = rng.choice(["plain", "signed", "size", *["dependent"] * (2 * bool(dependent and made))])
        if kind == "plain":
            made.append(rs.var(name, rng.choice((1, 2, 3, 4, 6, 8, 12))))
        elif kind == "signed":
            low = rng.randint(-9, 3)
            made.append(rs.var(name, low, low + rng.randint(1, 10)))
        elif kind == "size":
            step = rng.choice((1, 1, 2, 3, 4))
            made.append(
                rs.size(name, min=rng.choice((0, 1, 1)), max=step * rng.randint(1, 5), multiple_of=step)
            )
        else:
            n = rng.choice(made)
            ends = [(0, n), (0, n), (0, n + 1), (0, n // 2), (-n, n), (n, 2 * n), (n - 3, 4), (0, 12 // n)]
            made.append(rs.var(name, *rng.choice(ends)))
    return made


def random_expr(rng, variables, depth=3, *, operators=ALL_OPERATORS):
    """An expression that may repeat subexpressions, divide by zero and shift by a negative count."""
    made = []

    def grow(depth):
        if made and rng.random() < 0.1:
            return rng.choice(made)
        if depth == 0 or rng.random() < 0.1:
            return rng.choice(variables) if rng.random() < 0.7 else const(rng.randint(-8, 12))
        op = rng.choice(operators)
        args = [grow(depth - 1) for _ in range(_ARITY.get(op, 2))]
        if op in ("<<", ">>"):  # Counts stay small, or values would outgrow every limit.
            args[1] = rng.choice([const(rng.randint(0, 4)), const(rng.randint(0, 4)), rng.choice(variables)])
        elif op in ("*", "//", "%", "&", *ROUNDING) and rng.random() < 0.7:
            args[1] = const(rng.choice((-4, -3, -1, 1, 2, 2, 3, 4, 4, 6, 7, 8, 16)))
        made.append(node(op, *args))
        return made[-1]

    return grow(depth)


_STRICT = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "//": lambda a, b: math.floor(Fraction(a, b)),
    "%": operator.mod,
    "tdiv": lambda a, b: math.trunc(Fraction(a, b)),
    "trem": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "cdiv": lambda a, b: math.ceil(Fraction(a, b)),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "not": operator.not_,
    "min": min,
    "max": max,
}


def brute_value(expr, point):
    """The value at a point, or None where the expression is undefined."""
    seen = {}

    def value(part):
        if id(part) not in seen:
            seen[id(part)] = int(compute(part.op, part.args, part))
        return seen[id(part)]

    def compute(op, args, part):
        match op:
            case "const":
                return part.value
            case "var":
                return point[part.name]
            case "where":
                return value(args[1]) if value(args[0]) else value(args[2])
            case "and":
                return value(args[0]) and value(args[1])
            case "or":
                return value(args[0]) or value(args[1])
        return _STRICT[op](*map(value, args))

    try:
        return value(expr)
    except (ZeroDivisionError, ValueError):
        return None


def variables_of(*exprs):
    """The variables of these expressions and of their bounds, each after those in its bounds."""
    found, seen = [], set()

    def visit(part):
        if part is not None and id(part) not in seen:
            seen.add(id(part))
            for child in (part.low, part.high) if part.op == "var" else part.args:
                visit(child)
            if part.op == "var":
                found.append(part)

    for expr in exprs:
        visit(expr)
    return found


def all_points(exprs, facts=()):
    """Every point of the bounded variables of the expressions and facts at which the facts hold."""
    points = [{}]
    for var in variables_of(*exprs, *facts):
        ends = [(point, brute_value(var.low, point), brute_value(var.high, point)) for point in points]
        points = [
            {**point, var.name: value}
            for point, low, high in ends
            if low is not None and high is not None
            for value in range(low, high)
            if value % var.multiple_of == 0
        ]
    return [point for point in points if all(brute_value(fact, point) for fact in facts)]


def first_difference(original, result, facts=()):
    """A point where the original is defined and the result is undefined or differs, or None."""
    for point in all_points([original], facts):
        expected = brute_value(original, point)
        if expected is not None and brute_value(result, point) != expected:
            return point
    return None
