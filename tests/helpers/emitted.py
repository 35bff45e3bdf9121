"""Running emitted code, and the cases that every target must get right.

A case is (expression, facts, points), and the expression is defined at each of its points.
"""

import itertools
import operator
import shutil
import subprocess
import types

import numpy as np
import pytest

import restride as rs
from helpers.brute_force import all_points, brute_value, variables_of
from helpers.expressions import random_expr, random_variables
from restride.expr.nodes import const, node
from restride.expr.walk import evaluate

LEAST, MOST = -(2**63), 2**63 - 1
_EDGES = (LEAST, -(2**31), -7, -3, -1, 0, 1, 3, 32, 63, 64, MOST)
ANY = (None, None)
TRAPS = [
    ("(i < 3) * 2000000000 * 2", {"i": 8}),
    ("(i < 3) + (i < 5) - ~(i < 2)", {"i": 8}),
    ("((i < 3) & (i > 0)) + ((i < 2) ^ (i > 0)) + (not (i < 3 or i > 5))", {"i": 8}),
    ("where(i < 3, 2000000000, 7) + where(i < 5, 2000000000, 1)", {"i": 8}),
    ("where(i < 3, -2147483648, 7) // where(i < 5, -1, 3)", {"i": 8}),
    ("where(i < 3, -2147483648, 7) % where(i < 5, -1, 3)", {"i": 8}),
    ("(1 << k) + (3 >> k) + (-1 << k)", {"k": 62}),
    ("-1 << k", {"k": 64}),
    ("i * 3000000000 + 4000000000", {"i": 8}),
    ("i * j // 3", {"i": 2**20, "j": 2**20}),
    ("i + -9223372036854775808", {"i": 8}),
    ("(x // 4294967296) + (i % 4294967296) + (i >> 40)", {"x": ANY, "i": (-8, 8)}),
    ("where(x < 100 and x > -100, x * x * (x * x), 0)", {"x": ANY}),
    ("where(x > -9 and x < 9, 77 // (x * x + 1), 0)", {"x": ANY}),
    ("where(y != 0, x // y * (x // y) + x % y, 5)", {"x": (-9, 9), "y": (-3, 4)}),
    ("where(y < -1 or y > 0, x // y, 5)", {"x": ANY, "y": ANY}),
    ("where(x < 9, x * x // 3 + x * x % y, 0)", {"x": (0, None), "y": (1, 9)}),
    ("y and (x % y) * (x % y)", {"x": (-9, 9), "y": (-3, 4)}),
    ("y == 0 or cdiv(x, y) * cdiv(x, y)", {"x": (-9, 9), "y": (-3, 4)}),
    ("where(y >= 0 and y < 9, (x << y) + (x << y) * (x >> y), 1)", {"x": (-9, 9), "y": ANY}),
    ("where(y > 99, x // 0 + (x << -1), x)", {"x": 4, "y": 4}),
    ("- -x - -(-3 * x) + ~-x", {"x": (-4, 4)}),
]


def fits_64_bits(expr, point):
    values = {}
    try:
        evaluate(expr, point, values)
    except rs.RestrideError:
        return False
    return all(LEAST <= value <= MOST for value in values.values())


def edge_case(expr):
    """The expression at the ends of its ranges and of the integer types, wherever its own values fit."""
    choices = {}
    for var in variables_of(expr):
        low, high = (
            LEAST if var.low is None else var.low.value,
            MOST + 1 if var.high is None else var.high.value,
        )
        choices[var.name] = sorted({value for value in (*_EDGES, low, high - 1, 4) if low <= value < high})
    points = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    return expr, [], [point for point in points if fits_64_bits(expr, point)]


def edge_cases(every=1):
    """Each division and shift, for each sign that the operands may have, and then the traps."""
    signs = [ANY, (0, None), (None, 1), (-9, 9)]
    operands = [*(rs.var("y", *ends) for ends in [*signs, (1, 9)]), *map(const, (-3, -1, 3, 8, 70, MOST))]
    exprs = [
        node(op, rs.var("x", *ends), right)
        for op in ("//", "%", "tdiv", "trem", "cdiv", "<<", ">>")
        for ends in signs
        for right in operands
        if op != "<<" or right in (3, 8) or (ends != (-9, 9) and right.op == "var")  # Others may not fit.
    ]
    exprs = exprs[::every] + [rs.parse(text, vars=ranges) for text, ranges in TRAPS]
    return [case for case in map(edge_case, exprs) if case[2]]


def random_cases(rng, count):
    cases = []
    while len(cases) < count:
        names = random_variables(rng)
        expr = random_expr(rng, names, rng.choice((2, 3, 4)))
        if rng.random() < 0.4:
            x, y = random_expr(rng, names, 2), random_expr(rng, names, 1)
            shared = node(rng.choice(("//", "%", "cdiv", "trem")), x, y)
            expr = rs.where(y, shared * shared + expr, x)
        facts = [random_expr(rng, names, 1, operators=("<", ">=", "!="))] * (rng.random() < 0.3)
        points = all_points([expr], facts)
        points = [point for point in rng.sample(points, min(len(points), 24)) if fits_64_bits(expr, point)]
        if points and points[0] and rs.fits(expr, 60).status == "proved":
            cases.append((expr, facts, points))
    return cases


def expected(case):
    return [brute_value(case[0], point) for point in case[2]]


def program(case, target, statements):
    """Lines that leave the value in `result`."""
    code = rs.emit(case[0], target, statements=statements, assume=case[1])
    return code if statements else f"const int64_t result = {code};" if target == "c" else f"result = {code}"


def run_c(folder, programs, compiler="gcc", bits=64):
    """The values of each (statements, points), under the sanitizers. A list in a point is an int32 array."""
    if shutil.which(compiler) is None:
        pytest.skip(f"needs {compiler}")
    source, numbers = ["#include <stdint.h>", "#include <stdio.h>", "#include <stdlib.h>"], []
    for number, (body, points) in enumerate(programs):
        reads = "".join(
            f"{kind} {name} = ({kind})in_[{at}]; (void){name}; "
            for at, (name, value) in enumerate(points[0].items())
            for kind in ["const int32_t *" if isinstance(value, list) else f"int{bits}_t"]
        )
        source.append(f"static int64_t f{number}_(long long *in_) {{ {reads}\n{body}\nreturn result; }}")
        for point in points:
            numbers += [number, len(point)]
            for value in point.values():
                numbers += [len(value), *value] if isinstance(value, list) else [-1, value]
    source.append(f"""
        static int64_t (*table[])(long long *) = {{{", ".join(f"f{k}_" for k in range(len(programs)))}}};
        int main(void) {{
            long long in[256];
            int f, count;
            while (scanf("%d %d", &f, &count) == 2) {{
                for (int k = 0, length; k < count; k++) {{
                    if (scanf("%d", &length) != 1 || (length < 0 && scanf("%lld", in + k) != 1)) return 1;
                    if (length < 0) continue;
                    int32_t *row = (int32_t *)malloc(length * sizeof(int32_t));
                    for (int at = 0; at < length; at++) if (scanf("%d", row + at) != 1) return 1;
                    in[k] = (long long)row;
                }}
                printf("%lld\\n", (long long)table[f](in));
            }}
        }}""")
    path = folder / ("all.c" if compiler == "gcc" else "all.cpp")
    path.write_text("\n".join(source))
    # Random input compares what no simplified input does, such as a condition with 5.
    lenient = ["-Wno-tautological-compare", "-Wno-bool-compare"]
    flags = ["-fsanitize=undefined,address", "-fno-sanitize-recover=all", "-Wall", "-Werror", *lenient]
    built = subprocess.run([compiler, *flags, path, "-o", folder / "all"], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr[:3000]
    given, options = " ".join(map(str, numbers)), {"ASAN_OPTIONS": "detect_leaks=0"}
    ran = subprocess.run([folder / "all"], input=given, capture_output=True, text=True, env=options)
    assert ran.returncode == 0, ran.stderr
    values = map(int, ran.stdout.split())
    return [list(itertools.islice(values, len(points))) for _, points in programs]


def run_python(body, names):
    scope = dict(names)
    exec(body, scope)
    return scope["result"]


def run_numpy(body, points):
    columns = {name: np.array([point[name] for point in points], np.int64) for name in points[0]}
    result = np.asarray(run_python(body, {**columns, "np": np}))
    assert result.dtype == np.int64
    return np.broadcast_to(result, len(points)).tolist()


class Lane:
    """One element of a Triton tensor. It wraps, truncates, and refuses whatever Triton leaves undefined."""

    def __init__(self, value, bits):
        self.value, self.bits = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1), bits
        if bits == 1:
            self.value = value & 1

    def __bool__(self):
        raise TypeError("a tensor has no truth value")

    def __neg__(self):
        return 0 - self

    def __invert__(self):
        return self ^ -1


def _lanes(*operands):
    """The operands' values and common width. A Python int takes the width of a tensor beside it."""
    widths = [x.bits for x in operands if isinstance(x, Lane)]
    is_plain_int = any(type(x) is int for x in operands)
    bits = max(widths or [32 if all(abs(x) < 2**31 for x in operands) else 64])
    bits = 32 if bits == 1 and is_plain_int else bits
    assert all(Lane(x, bits).value == x for x in operands if not isinstance(x, Lane)), "out of range"
    return [x.value if isinstance(x, Lane) else x for x in operands], bits


def _applied(name, left, right):
    (a, b), bits = _lanes(left, right)
    if name in ("lt", "le", "gt", "ge", "eq", "ne"):
        assert name in ("eq", "ne") or bits > 1
        return Lane(getattr(operator, name)(a, b), 1)
    if name in ("and", "or", "xor"):
        return Lane(getattr(operator, f"__{name}__")(a, b), bits)
    assert not any(isinstance(x, Lane) and x.bits == 1 for x in (left, right)), "arithmetic on int1"
    if name in ("floordiv", "mod"):
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        assert quotient < 1 << bits - 1
        return Lane(quotient if name == "floordiv" else a - quotient * b, bits)
    assert "shift" not in name or 0 <= b < bits
    return Lane({"min": min, "max": max}.get(name, getattr(operator, name, None))(a, b), bits)


for _name in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"):
    setattr(Lane, f"__r{_name}__", lambda self, other, name=_name: _applied(name, other, self))
    setattr(Lane, f"__{_name}__", lambda self, other, name=_name: _applied(name, self, other))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Lane, f"__{_name}__", lambda self, other, name=_name: _applied(name, self, other))


def _where(condition, a, b):
    assert type(condition) is bool or condition.bits == 1
    values, bits = _lanes(a, b)
    return Lane(values[not getattr(condition, "value", condition)], bits)


class Pointer:
    """Points into a list of int32 entries, outside of which it may not be read."""

    def __init__(self, entries, index=0):
        self.entries, self.index = entries, index

    def __add__(self, index):
        assert getattr(index, "bits", 32) > 1
        return Pointer(self.entries, self.index + getattr(index, "value", index))

    def load(self, mask=True, other=None):
        assert type(mask) is bool or mask.bits == 1
        if not getattr(mask, "value", mask):
            return Lane(other, 32)
        assert 0 <= self.index < len(self.entries)
        return Lane(self.entries[self.index], 32)


STAND_IN = types.SimpleNamespace(
    int64=64,
    cast=lambda x, bits: Lane(getattr(x, "value", x), bits),
    where=_where,
    load=Pointer.load,
    minimum=lambda a, b: _applied("min", a, b),
    maximum=lambda a, b: _applied("max", a, b),
)


def tensor_bits(expr):
    """The narrowest tensors that the manual allows: int32, unless a variable has no bound."""
    return 64 if any(None in (var.low, var.high) for var in variables_of(expr)) else 32
