"""Seeded simplifications, which a test repeats in other processes."""

import random

import restride as rs
from helpers.expressions import random_expr, random_variables
from helpers.simplifying import transposes

CASES = [
    (
        "(i*n + j) // n * m + (i*n + j) % n + k*i + j*k",
        {"n": (1, None), "m": (1, None), "i": "m", "j": "n", "k": 9},
    ),
    ("a*6 + b*6 + c*6 + (a + b + c) // 3 + (c + b + a) % 3", {"a": 8, "b": 8, "c": 8}),
    ("min(a, b, c) + max(c, b) - where(a < b and b < c, a*c, b*c)", {"a": 8, "b": 8, "c": 8}),
    ("(a ^ b ^ c) & 7 | (b ^ a) & 56", {"a": 64, "b": 64, "c": 64}),
    (
        "(x*p*q + y*q + z) // q % p + x*q*p + z*p",
        {"p": (1, None), "q": (1, None), "x": 5, "y": "p", "z": "q"},
    ),
]


def text_of(seed):
    rng = random.Random(seed)
    try:
        if seed < len(CASES):
            return str(rs.simplify(CASES[seed][0], vars=CASES[seed][1]))
        if seed % 10 == 0:  # Even the point at which a budget runs out is the same.
            return str(rs.simplify(transposes(seed // 10 + 2), effort=0.004))
        return str(rs.simplify(random_expr(rng, random_variables(rng, 4), 4)))
    except (rs.UndefinedError, rs.ContradictionError) as error:
        return str(error)
