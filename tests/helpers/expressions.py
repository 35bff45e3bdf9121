"""Random variables and expressions, small enough for brute force."""

import restride as rs
from restride.expr.nodes import const, node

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
