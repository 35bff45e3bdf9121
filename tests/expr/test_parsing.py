"""Text to expressions and back."""

import ast
import math
from fractions import Fraction

import pytest
from helpers.brute_force import brute_value
from helpers.corpus import corpus
from helpers.expressions import random_expr, random_variables
from helpers.sizes import sampled, thinned

import restride as rs
from restride.expr import parsing, printing

RANGES = {"a": (-9, 9), "b": (-9, 9), "c": (-9, 9)}
BINARY = ["+", "-", "*", "//", "%", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", " and ", " or ", ">>"]
PYTHON_FUNCTIONS = {
    "min": min,
    "max": max,
    "tdiv": lambda a, b: math.trunc(Fraction(a, b)),
    "trem": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "cdiv": lambda a, b: math.ceil(Fraction(a, b)),
}


class AsPython(ast.NodeTransformer):
    def visit_Call(self, call):
        self.generic_visit(call)
        return ast.IfExp(*call.args) if call.func.id == "where" else call

    def visit_UnaryOp(self, unary):
        self.generic_visit(unary)
        if isinstance(unary.op, ast.Invert):  # Python warns about ~True.
            unary.operand = ast.UnaryOp(ast.UAdd(), unary.operand)
        return unary


def python_value(tree, point):
    try:
        return int(eval(compile(tree, "<test>", "eval"), dict(PYTHON_FUNCTIONS), point))
    except (ZeroDivisionError, ValueError):
        return None


def random_text(rng, depth=2):
    """Few parentheses, so that precedence decides. A `not` may land where Python forbids it."""

    def operand():
        prefix = "".join(rng.choices(["", "-", "+", "~", "not "], [24, 4, 1, 2, 1], k=2))
        kind = rng.random() if depth else 1
        if kind < 0.15:
            return f"{prefix}({random_text(rng, depth - 1)})"
        if kind < 0.3:
            name = rng.choice([*PYTHON_FUNCTIONS, "where"])
            count = {"where": 3, "min": rng.randint(2, 4)}.get(name, 2)
            return f"{prefix}{name}({', '.join(random_text(rng, depth - 1) for _ in range(count))})"
        return prefix + rng.choice(
            ["a", "b", "c", "a", "b", "0", "1", "2", "7", "0x1f", "1_0", "0b11", "True"]
        )

    rest = [rng.choice(BINARY) + rng.choice(["", " "]) + operand() for _ in range(rng.randrange(5))]
    return "".join([operand(), *rest, rng.choice(["", "", "", " << (a & 3)"])])


def test_text_means_what_it_means_to_python(rng):
    accepted = rejected = 0
    for _ in range(sampled(1200)):
        text = random_text(rng)
        try:
            tree = ast.fix_missing_locations(AsPython().visit(ast.parse(text, mode="eval")))
        except SyntaxError:
            rejected += 1
            with pytest.raises(rs.ParseError):
                rs.parse(text, vars=RANGES)
            continue
        accepted += 1
        expr = rs.parse(text, vars=RANGES)
        for _ in range(4):
            point = {name: rng.randint(-3, 4) for name in RANGES}
            assert brute_value(expr, point) == python_value(tree, point), (text, point)
    assert accepted > sampled(600)
    assert rejected > sampled(50)


def test_token_soup_is_read_as_python_reads_it_or_refused_cleanly(rng):
    tokens = ["a", "b", "3", "(", ")", "(", ")", ",", "-", "+", "*", "<", "not", "and", "min(", "tdiv(", "~"]
    accepted = 0
    for _ in range(sampled(6000)):
        text = " ".join(rng.choices(tokens, k=rng.randint(1, 6)))
        try:
            expr = rs.parse(text, vars=RANGES)
        except rs.ParseError:
            continue
        accepted += 1
        tree = ast.fix_missing_locations(AsPython().visit(ast.parse(text, mode="eval")))
        assert brute_value(expr, {"a": -2, "b": 5}) == python_value(tree, {"a": -2, "b": 5}), text
    assert accepted > sampled(100)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a < b < c", "a < b and b < c"),
        ("a < b <= c == 3", "(a < b and b <= c) and c == 3"),
        ("not a < b < c", "not (a < b and b < c)"),
        ("c and a < b < c or a", "(c and (a < b and b < c)) or a"),
        ("-a // 2", "(-a) // 2"),
        ("a & b == c", "(a & b) == c"),
        ("a +\n\tb", "a + b"),
        ("t = a + 1; u = t * t; u - t;", "(a + 1) * (a + 1) - (a + 1)"),
        ("min(a, b,)", "min(a, b)"),
    ],
)
def test_grouping(text, meaning):
    assert rs.parse(text, vars=RANGES) is rs.parse(meaning, vars=RANGES)


def test_printed_text_parses_back_to_the_same_structure(rng):
    for _ in range(sampled(1000)):
        names = random_variables(rng)
        expr = random_expr(rng, names, 4)
        assert rs.parse(str(expr), vars=names) is expr


def test_the_corpus_prints_as_it_parses():
    for case in thinned(corpus()[::5]):
        expr = rs.parse(case["expr"], vars=case["vars"])
        assert rs.parse(str(expr), vars=case["vars"]) is expr


def test_long_text_names_its_shared_parts_and_avoids_the_variables_names():
    t0, t1 = rs.var("t0", 100), rs.size("t1")
    expr = t0 + rs.var("i", t1)
    for step in range(200):
        expr = expr // 3 + expr % (step + 2)
    text = str(expr)
    assert len(text) < printing.LONG_TEXT
    assert text.startswith("t2 = t0 + i; ")
    assert rs.parse(text, vars={"t0": 100, "t1": (1, None), "i": "t1"}) is expr


def test_deep_text_needs_no_recursion():
    i = rs.var("i", 8)
    assert rs.parse("(" * 50_000 + "i" + ")" * 50_000, vars=[i]) is i
    for text in ("-" * 5001 + "i", "i" + " + i" * 5000, "i - (" * 5000 + "i" + ")" * 5000):
        expr = rs.parse(text, vars=[i])
        assert expr.depth >= 5000
        assert rs.parse(str(expr), vars=[i]) is expr


@pytest.mark.parametrize(
    "text",
    [
        "i" + "+i" * 20_001,
        " " * (parsing.MAX_TEXT + 1),
        "9" * 2000,
        "9" * 5000,
        "1 << 5000",
        "1 << (1 << 99)",
    ],
    ids=["deep", "long", "wide", "wider than int() reads", "shift", "huge shift"],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(rs.LimitError, match="past the limit") as caught:
        rs.parse(text, vars={"i": 8})
    assert len(str(caught.value)) < 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected an operand, found the end"),
        ("a +", "expected an operand, found the end, at column 4"),
        ("a b", "expected an operator, found 'b', at column 3"),
        ("(a + 1", "never closed, at column 1"),
        ("a + 1)", "closes nothing, at column 6"),
        ("a / 2", "use // (floor)"),
        ("a ** 2", "write the product"),
        ("a * 1.5", "1.5 is a float; only integers are allowed, at column 5"),
        ("1e3", "1e3 is a float"),
        ("007", "007 has a leading zero"),
        ("a + zz", "unknown name zz: give it a range in vars or --var (declared: a, b, c), at column 5"),
        ("abs(a)", "unknown function abs"),
        ("__import__('os')", "unknown function __import__"),
        ("a.real", "unknown name a.real"),
        ("a if b else c", "use where("),
        ("a ? b : c", "use where("),
        ("a && b", "use `and`"),
        ("a || b", "use `or`"),
        ("!a", "use `not`"),
        ("a + 1 = 2", "use == to compare"),
        ("a = 2", "use == to compare"),
        ("t = 2", "expected ; and an expression"),
        ("t = 2; t = 3; t", "already in use"),
        ("a; b", "only the last statement"),
        ("where(a, b)", "where takes 3 operands, got 2"),
        ("min(a)", "min takes 2 or more operands, got 1"),
        ("min + 1", "min is a function"),
        ("(a, b)", "expected an operator, found ','"),
        ("a + not b", "parentheses"),
        ("a \N{MINUS SIGN} 1", "found '\N{MINUS SIGN}', at column 3"),
        ("a + \N{SUPERSCRIPT TWO}", "at column 5"),
    ],
)
def test_bad_text_gets_its_cause_and_position(text, message):
    with pytest.raises(rs.ParseError) as caught:
        rs.parse(text, vars=RANGES)
    assert message in str(caught.value)


def test_ranges_take_every_documented_form():
    ranges = {"j": "n // 2", "n": [2, None], "k": range(-3, 3), "u": (None, None), "v": None}
    j, k, u, v = (rs.parse(name, vars=ranges) for name in "jkuv")
    assert j is rs.var("j", rs.size("n", min=2) // 2)
    assert (k, u, v) == (rs.var("k", -3, 3), rs.var("u", None, None), rs.var("v", 0, None))


@pytest.mark.parametrize(
    ("ranges", "error", "message"),
    [
        ({"i": 0}, rs.ContradictionError, "the range of i is empty"),
        ({"i": [1, 2, 3]}, rs.ArgumentError, "a stop or a pair"),
        ({"i": 2.5}, rs.ArgumentTypeError, "in the range of i: expected an integer"),
        ({"i": "m"}, rs.ParseError, "in the range of i: unknown name m"),
        ({"i": "j", "j": "i"}, rs.ArgumentError, "refer to themselves or each other"),
        ({"i j": 3}, rs.ArgumentError, "cannot name a variable"),
        ({"min": 3}, rs.ArgumentError, "reserves it"),
        ({3: 3}, rs.ArgumentTypeError, "name is a string"),
        ("i", rs.ArgumentTypeError, "maps names to ranges"),
        ([rs.var("i", 4), rs.var("i", 5)], rs.ArgumentError, "two ranges"),
    ],
)
def test_bad_ranges_are_named(ranges, error, message):
    with pytest.raises(error, match=message):
        rs.parse("i", vars=ranges)
