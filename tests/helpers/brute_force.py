"""The oracle for expressions: their values at every point.

It reads expressions only through `op`, `args` and the variables' fields, and shares no code with restride's
own evaluator.
"""

import itertools
import math
import operator
from fractions import Fraction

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
            case "lookup":
                index, table = value(args[1]), args[0]
                if not 0 <= index < value(table.length):
                    raise ValueError
                return (table.entries or point[table.name])[index]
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


def variables_of(*exprs, ops=("var",)):
    """The variables of these expressions and of their bounds, each after those in its bounds."""
    found, seen = [], set()

    def visit(part):
        if part is not None and id(part) not in seen:
            seen.add(id(part))
            for child in part.args or [getattr(part, end, None) for end in ("length", "low", "high")]:
                visit(child)
            if part.op in ops:
                found.append(part)

    for expr in exprs:
        visit(expr)
    return found


def all_points(exprs, facts=()):
    """Every point of the expressions' and facts' bounded variables and tables at which the facts hold."""
    points = [{}]
    for var in variables_of(*exprs, *facts, ops=("var", "table")):
        if var.op == "table":
            if var.entries is None:
                points = [{**point, var.name: row} for point in points for row in _contents(var, point)]
            continue
        ends = [(point, brute_value(var.low, point), brute_value(var.high, point)) for point in points]
        points = [
            {**point, var.name: value}
            for point, low, high in ends
            if low is not None and high is not None
            for value in range(low, high)
            if value % var.multiple_of == 0
        ]
    return [point for point in points if all(brute_value(fact, point) for fact in facts)]


def _contents(table, point):
    length, low, high = (brute_value(end, point) for end in (table.length, table.low, table.high))
    if None in (length, low, high):
        return []
    values, length = range(low, high), max(length, 0)
    return (
        itertools.permutations(values, length)
        if table.injective
        else itertools.product(values, repeat=length)
    )


def first_difference(original, result, facts=()):
    """A point where the original is defined and the result is undefined or differs, or None."""
    for point in all_points([original], facts):
        expected = brute_value(original, point)
        if expected is not None and brute_value(result, point) != expected:
            return point
    return None
