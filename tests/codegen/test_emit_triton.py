"""What Triton's interpreter hides: its compiler's view of a negative dividend, and of a large constexpr."""

import ast
import random

import pytest
from helpers.brute_force import brute_value
from helpers.compiled_triton import LANES, compiled, evaluated
from helpers.emitted import ANY, STAND_IN, Lane, edge_cases, program, random_cases, run_python, tensor_bits

import restride as rs

DIVISIONS = ("{} // {}", "{} % {}", "cdiv({}, {})", "tdiv({}, {})", "trem({}, {})")


@pytest.fixture
def folder(tmp_path_factory, tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    return tmp_path


def test_no_dividend_is_negative():
    dividends = []

    def noted(value):
        dividends.append(getattr(value, "value", value))
        return value

    for case in [*edge_cases(), *random_cases(random.Random(11), 20)]:
        body = program(case, "triton", True)
        tree = ast.parse(body)
        for part in list(ast.walk(tree)):
            if isinstance(part, ast.BinOp) and isinstance(part.op, ast.FloorDiv | ast.Mod):
                part.left = ast.Call(ast.Name("noted_", ast.Load()), [part.left], [])
        code, start = compile(ast.fix_missing_locations(tree), "", "exec"), len(dividends)
        for point in case[2][::2]:
            lanes = {name: Lane(value, tensor_bits(case[0])) for name, value in point.items()}
            run_python(code, {**lanes, "tl": STAND_IN, "noted_": noted})
        assert min(dividends[start:], default=0) >= 0, f"{case[0]}\n{body}"
    assert len(dividends) > 1500


def test_the_compiler_keeps_every_division_right(folder):
    ranges = {"i": LANES, "s": (-(2**31) + LANES, 2**31), "n": (1, 99), "m": (-99, 0), "d": ANY, "k": 99}
    operands = [("(i - s)", divisor) for divisor in ("n", "m", "d", "16", "48", "-16")]
    operands += [("(i - 48)", "48"), ("(i - 128)", "m"), ("(i + -2147483648)", "d"), ("i", "d")]
    cases = [(form.format(*pair), []) for form in DIVISIONS for pair in operands]
    cases += [("where(i >= s, (i - s) % n, (s - i) // n)", []), ("(i - s) % n // m + (i - s) // n % n", [])]
    # The lanes at which a fact fails are masked, and must not spoil the others.
    cases += [("(i - k) // n * 100 + (i - k) % n", ["i >= k"])]
    bodies = [rs.emit(text, "triton", statements=True, vars=ranges, assume=facts) for text, facts in cases]
    ir = compiled(folder, [f"i = lane_\n{body}" for body in bodies], "snmdk")
    for given in [(48, 16, -16, 32, 48), (64, 48, -32, -16, 16), (2**31 - 16, 32, -48, -(2**31), 96)]:
        points = [dict(zip("isnmdk", (i, *given), strict=True)) for i in range(LANES)]
        for (text, facts), body, row in zip(cases, bodies, evaluated(ir, given), strict=True):
            expr, first = rs.parse(text, vars=ranges), given[-1] if facts else 0
            assert row[first:] == [brute_value(expr, point) for point in points[first:]], (text, given, body)


def test_the_compiler_gets_a_negative_dividend_wrong(folder):
    """This shows that the test above can fail. Once this one fails, Triton is mended."""
    ir = compiled(folder, ["result = (lane_ - s) % n + tl.where((lane_ - s) % n < 0, n, 0)"], "sn")
    if evaluated(ir, (48, 16))[0] == [(i - 48) % 16 for i in range(LANES)]:
        pytest.skip("this Triton compiles a negative dividend rightly")
    assert evaluated(ir, (48, 16))[0][1] == -15


@pytest.mark.parametrize("statements", [False, True])
def test_constexprs_and_literals_past_32_bits_compile(folder, statements):
    numbers = {"a": 2**31, "b": -(2**31) - 9, "c": 2**40 + 1, "e": -(2**62), "f": 2**32 - 1, "g": -7}
    pairs = [*zip("abcefg", "ggabgc", strict=True), ("c", "3"), ("b", "8"), ("(i - 9)", "c")]
    texts = [form.format(*pair) for form in DIVISIONS for pair in pairs]
    for x in (*numbers, "3000000000", "-5000000000"):
        texts += [f"(i < 3) + {x}", f"where(i < 3, {x}, 0) - 5", f"min({x}, -1) + max({x}, 1)"]
        texts += [f"({x} + 1) % 7 - ({x} + 1)", f"(g + 1) * (g + 1) - {x}", f"{x} >> (i < 3)"]
    exprs = [rs.parse(text, vars={"i": LANES, **dict.fromkeys(numbers, ANY)}) for text in texts]
    bodies = [f"i = lane_\n{program((expr, []), 'triton', statements)}" for expr in exprs]
    for expr, row in zip(exprs, evaluated(compiled(folder, bodies, "", numbers), ()), strict=True):
        assert row[:12] == [brute_value(expr, {"i": i, **numbers}) for i in range(12)], expr
