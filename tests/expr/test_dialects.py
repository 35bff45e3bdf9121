"""C, Triton and Python text means what its own compiler says, or is refused."""

import itertools
import json
import pickle
import random
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers.brute_force import all_points, brute_value
from helpers.emitted import edge_cases, expected, random_cases
from helpers.expressions import random_expr
from helpers.fuzzing import command
from helpers.sizes import seeded_cases, thinned

import restride as rs
from restride.expr.walk import names_in

RANGES = {"a": (-5, 6), "b": (-3, 4), "n": (1, 5), "threadIdx.x": 4}
POINTS = [
    dict(zip(RANGES, values, strict=True))
    for values in itertools.product((-5, -1, 0, 2, 5), (-3, 0, 1, 3), (1, 3), (0, 3))
]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


def random_text(rng, leaves, infixes, forms, depth=3):
    """Most operands have no parentheses, so that precedence decides."""
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(leaves)
    operands = [random_text(rng, leaves, infixes, forms, depth - 1) for _ in range(3)]
    form = rng.choice(forms) if rng.random() < 0.4 else f"{{0}} {rng.choice(infixes)} {{1}}"
    return ("({})" if rng.random() < 0.35 else "{}").format(form.format(*operands))


def accepted(texts, dialect, ranges=RANGES):
    """Each text that is read, with its expression."""
    for text in texts:
        try:
            yield text, rs.parse(text, vars=ranges, dialect=dialect)
        except (rs.ParseError, rs.LimitError):
            continue


@pytest.mark.parametrize(("compiler", "kind"), thinned([("gcc", "int"), ("clang", "int64_t")]))
def test_c_means_what_compilers_say(compiler, kind, tmp_path):
    if shutil.which(compiler) is None:
        pytest.skip(f"needs {compiler}")
    rng = random.Random(kind)
    leaves = [*RANGES, *RANGES, "2", "7", "010", "0x1F", "3u", "1LL", "5ul", "0b11", "0xFFFFFFFF"]
    infixes = [*"+-+-*/%&|^", "&&", "||", *COMPARISONS]
    casts = ["int", "unsigned", "int64_t", "size_t", "long long", "unsigned char", "short", "bool"]
    forms = ["{0} ? {1} : {2}", "!{0}", "- {0}", "~{0}", "({0} << n)", "({0} >> 1)", "{0} /* ? */"]
    forms += [*forms, *[f"({cast}){{0}}" for cast in casts]]
    texts = [random_text(rng, leaves, infixes, forms) for _ in range(seeded_cases(180))]
    lines, wanted = [], []
    for number, (text, expr) in enumerate(accepted(texts, "c")):
        lines.append(f"long long f{number}({kind} a, {kind} b, {kind} n, dim threadIdx) {{ return {text}; }}")
        for point in rng.sample(POINTS, 12):
            value = brute_value(expr, point)
            if value is not None and (kind != "int" or "0xFF" not in text or "*" not in text):
                wanted.append((number, text, point, value))
    rows = [f"{{f{number}, {', '.join(map(str, point.values()))}}}" for number, _, point, _ in wanted]
    source = f"""#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>
        typedef struct {{ unsigned x; }} dim; {" ".join(lines)}
        struct {{ long long (*f)({kind}, {kind}, {kind}, dim); int a, b, n, x; }} r[] = {{{",".join(rows)}}};
        int main(void) {{ for (int k = 0; k < {len(rows)}; k++)
            printf("%lld\\n", r[k].f(r[k].a, r[k].b, r[k].n, (dim){{r[k].x}})); }}"""
    (tmp_path / "all.c").write_text(source)
    subprocess.run([compiler, "-w", tmp_path / "all.c", "-o", tmp_path / "all"], check=True)
    values = subprocess.run([tmp_path / "all"], capture_output=True, text=True, check=True).stdout.split()
    assert len(lines) > len(texts) / 2
    for (_, text, point, value), found in zip(wanted, values, strict=True):
        is_stored_in_int = "?" in text and "threadIdx" in text and value + (1 << 32) == int(found)
        assert value == int(found) or (value < 0 and is_stored_in_int), (text, point)


@pytest.mark.filterwarnings("ignore:Bitwise inversion", "ignore::SyntaxWarning")
@pytest.mark.parametrize("dialect", ["python", "numpy"])
def test_python_means_what_eval_says(dialect):
    rng, compared = random.Random(dialect), 0
    infixes = [*"+-*%&|^", "//", *COMPARISONS, *COMPARISONS[:2]]
    forms = ["-{0}", "~({0})", "({0} << n)", "abs({0})", "2 ** n", "-n ** 2"]
    if dialect == "python":
        infixes += ["and", "or"]
        forms += ["{0} if ({1}) else {2}", "{0} if {1} else {2}", "(not {0})", "min({0}, {1}, 3)", "int({0})"]
    else:
        forms += ["np.where({0}, {1}, {2})", "np.minimum({0}, {1})", "({0} < {1})", "(a + ({0})).astype(int)"]
    texts = [
        random_text(rng, ["a", "b", "n", "a", "2", "7"], infixes, forms) for _ in range(seeded_cases(210))
    ]
    for text, expr in accepted(texts, dialect):
        for point in rng.sample(POINTS, 8):
            names = point if dialect == "python" else {k: np.array([v]) for k, v in point.items()}
            try:
                with np.errstate(all="raise"):
                    value = int(np.ravel(eval(text, {"np": np, **names}))[0])
            except ZeroDivisionError:
                value = None
            except (SyntaxError, FloatingPointError):
                continue
            assert brute_value(expr, point) == value, (text, point)
            compared += 1
    assert compared > 4 * len(texts)


def test_triton_means_what_its_interpreter_says(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    pytest.importorskip("torch")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    rng, points = random.Random(0), POINTS[:64]
    forms = ["(-{0})", "(~{0})", "tl.where({0} < a, {1}, {2})", "tl.cdiv(a + {0}, n)", "tl.minimum({0}, b)"]
    forms += ["(a + {0}).to(tl.int64)", "((a < {0}) & ~(b > {1}))", "({0} // -2)", "({0} % 3)", "(-7 // 2)"]
    forms += ["({0} // n)", "(({0}) == b)", "(-7 % 3)"]
    texts = [
        random_text(rng, ["a", "b", "n", "a", "2", "7"], "+-*&|^", forms) for _ in range(seeded_cases(90))
    ]
    cases = list(accepted(texts, "triton"))
    lines = [
        "import json, torch, triton, triton.language as tl",
        "@triton.jit",
        "def kernel(data, out):",
        "    at = tl.arange(0, 64)",
        *[f"    {name} = tl.load(data + {64 * k} + at)" for k, name in enumerate("abn")],
        *[f"    tl.store(out + {64 * k} + at, {text})" for k, (text, _) in enumerate(cases)],
        f"out = torch.zeros({len(cases)}, 64, dtype=torch.int64)",
        f"kernel[(1,)](torch.tensor({[[p[name] for p in points] for name in 'abn']}).int(), out)",
        "print(json.dumps(out.tolist()))",
    ]
    (tmp_path / "kernels.py").write_text("\n".join(lines))
    done = subprocess.run([sys.executable, tmp_path / "kernels.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert len(cases) > len(texts) * 0.8
    for (text, expr), values in zip(cases, json.loads(done.stdout), strict=True):
        assert [brute_value(expr, point) for point in points] == values, text


def lookup_cases(rng, count):
    i, k, n = rs.var("i", 5), rs.var("params.k", -2, 3), rs.size("n", min=0, max=2)
    tables = [rs.table("order", [2, -1, 0]), rs.table("one", [4]), rs.table("t", n, values=(-1, 1))]
    for _ in range(count):
        table, index = rng.choice(tables), random_expr(rng, [i, k], 1, operators=("+", "-", "%"))
        inner = random_expr(rng, [i, k, table[index]], 2)
        inside = rs.logical_and(index >= 0, index < table.length)
        expr = rng.choice([inner, rs.where(inside, inner, k), rs.logical_and(inside, inner > 0)])
        if points := [point for point in all_points([expr]) if brute_value(expr, point) is not None]:
            yield expr, [], rng.sample(points, min(len(points), 24))


@pytest.mark.parametrize(
    ("target", "bits"), [("c", None), ("c", 32), ("triton", None), ("python", None), ("numpy", None)]
)
def test_what_is_emitted_reads_back(target, bits):
    rng, count = random.Random(1), 0
    cases = [*random_cases(rng, seeded_cases(30)), *lookup_cases(rng, seeded_cases(30))]
    for case in cases + ([] if bits else edge_cases(every=400 // seeded_cases(30) or 1)):
        expr, facts, points = case
        try:
            code = rs.emit(expr, target, assume=facts, index_bits=bits)
        except (rs.LimitError, rs.UndefinedError):
            continue
        names = names_in([expr, *facts])
        back = rs.parse(code, vars=names, assume=facts, dialect="python" if target == "numpy" else target)
        assert [brute_value(back, point) for point in points] == expected(case), f"{expr}\n{code}"
        count += 1
    assert count > len(cases) / 2


NAMES = {**RANGES, "big": (0, None), "program_id_0": 8, "t": {"length": 4, "values": 9}}


@pytest.mark.parametrize(
    ("dialect", "text", "meaning"),
    [
        ("c", "a & b == 1", "a & (b == 1)"),
        ("c", "a < b < n", "(a < b) < n"),
        ("c", "a ? b : n ? 1 : 2; // either", "where(a, b, where(n, 1, 2))"),
        ("c", "static_cast<std::int64_t>(a) / int(n) + std::min(a, b)", "tdiv(a, n) + min(a, b)"),
        ("c", "const int q = a / 2;\nauto r = q % 1'000;", "trem(tdiv(a, 2), 1000)"),
        ("c", "cute::ceil_div(a, n)", "tdiv(a + (n - 1), n)"),
        ("c", "(int)(threadIdx.x - 1) / 2", "tdiv(threadIdx.x - 1, 2)"),
        ("c", "a > 3 ? threadIdx.x / 8 : a % 5", "where(a > 3, tdiv(threadIdx.x, 8), trem(a, 5))"),
        ("c", "a > 3 ? -1 : b ? threadIdx.x : a", "where(a > 3, -1, where(b, threadIdx.x, a))"),
        ("c", "n & ~1u", "n & -2"),
        ("c", "int i = min(a, b), j = i % 2; return i + j;", "min(a, b) + trem(min(a, b), 2)"),
        ("triton", "i = a // 2\nreturn i", "tdiv(a, 2)"),
        ("c", "(threadIdx.x - 1) & 3", "(threadIdx.x - 1) & 3"),
        ("c", "threadIdx.x > 0 ? threadIdx.x - 1 : 0", "where(threadIdx.x > 0, threadIdx.x - 1, 0)"),
        ("c", "threadIdx.x % (big + 1)", "trem(threadIdx.x, big + 1)"),
        ("c", "(size_t)n * 4u + t[n - 1]", "n * 4 + t[n - 1]"),
        ("triton", "a[:, None] * n + b[None, :]", "a * n + b"),
        ("triton", "tl.multiple_of(tl.program_id(axis=0) * 16, [16, 16])", "program_id_0 * 16"),
        ("triton", "K: tl.constexpr = -7\nq = K // 2  # floors\nq // 3", "-1"),
        ("triton", "tl.load(t + 1 + a, mask=~(a < 0), other=b)", "where(not a < 0, t[1 + a], b)"),
        ("python", "a if a > 0 else b if b else n", "where(a > 0, a, where(b, b, n))"),
        ("triton", "tl.math.min(a, b) + tl.math.max(a, n)", "min(a, b) + max(a, n)"),
        ("triton", "triton.cdiv(a, n)", "(a + (n - 1)) // n"),
        ("python", "triton.cdiv(a, 4)", "(a + 3) // 4"),
        ("python", "0 <= a < 2**3", "0 <= a and a < 8"),
    ],
)
def test_meanings(dialect, text, meaning):
    assert rs.parse(text, vars=NAMES, dialect=dialect) is rs.parse(meaning, vars=NAMES)


@pytest.mark.parametrize(
    ("dialect", "text", "cause"),
    [
        ("c", "threadIdx.x - 1", "unsigned, because of threadIdx.x, and may wrap around"),
        ("c", "(int64_t)(threadIdx.x - 1)", "unsigned"),
        ("c", "(a > 3 ? threadIdx.x : a) / 2", "unsigned, because of threadIdx.x"),
        ("c", "(a > 3 ? threadIdx.x : a) < 0", "unsigned, because of threadIdx.x"),
        ("c", "(long)(a > 3 ? threadIdx.x : a)", "unsigned, because of threadIdx.x"),
        ("c", "(unsigned)(a > 3 ? threadIdx.x : a)", "unsigned"),
        ("c", "a > 3 ? threadIdx.x - 1 : a", "unsigned, because of threadIdx.x"),
        ("c", "a & ~7u", "unsigned, because of 7u"),
        ("c", "a & (1 << 31)", "overflows a signed 32-bit"),
        ("c", "65536 * 65536 + a", "overflows a signed 32-bit"),
        ("c", "unsigned i = n, j = a; j / 2", "unsigned"),
        ("c", "int i = a; i += 2; i", "changes a variable"),
        ("triton", "i = a\ni <<= 2", "changes a variable"),
        ("c", "a > 3 ? 1u : a", "unsigned, because of 1u"),
        ("c", "a < 1u", "unsigned, because of 1u"),
        ("c", "(size_t)a / 2", "unsigned, because of size_t"),
        ("c", "big * threadIdx.x", "wrap around"),
        ("c", "(int64_t)((uint64_t)big << 60) >> 60", "wrap around"),
        ("c", "(int)big", "narrowing cast to int"),
        ("c", "(int8_t)(n * 32)", "narrowing cast to int8_t"),
        ("c", "short s = n << 14; s", "narrowing cast to short"),
        ("c", "(float)a / 2", "float"),
        ("c", "a * 1.5f", "float"),
        ("c", "a--b", "changes a variable"),
        ("c", "params->stride", "write a dot"),
        ("c", "09", "not an integer of C"),
        ("c", "a ? b", "without its `:`"),
        ("c", "(a ? b) : n", "cannot close"),
        ("c", "ceil_div(a, n)", "defined differently"),
        ("triton", "a / 2", "float"),
        ("triton", "a.to(tl.float32)", "float"),
        ("triton", "a.to(tl.uint32) // 2", "unsigned"),
        ("triton", "tl.where(a < 0, 3000000000, 0) - 1", "unsigned"),
        ("triton", "big.to(tl.int32)", "narrowing"),
        ("triton", "(a < 0) + (b < 0)", "one bit"),
        ("triton", "a[:, None] + a[None, :]", "two axes"),
        ("triton", "a[:, None] + a", "two axes"),
        ("triton", "t + a", "is a table"),
        ("triton", "tl.load(t + a, mask=a > 0)", "other="),
        ("triton", "tl.arange(0, 8)", "whole axis"),
        ("python", "q, r = divmod(a, n); q", "q = a // b; r = a % b"),
        ("triton", "divmod(a, n)[0]", "q = a // b; r = a % b"),
        ("python", "t[-1]", "negative index"),
        ("python", "2 ** a", "never negative"),
        (None, "a > 0 ? a : 0", 'dialect="c"'),
        (None, "(int)a + 1LL", 'dialect="c"'),
        (None, "tl.cdiv(a, n)", 'dialect="triton"'),
        (None, "a if b else n", 'dialect="python"'),
    ],
)
def test_refusals(dialect, text, cause):
    with pytest.raises(rs.ParseError, match=re.escape(cause)):
        rs.parse(text, vars=NAMES, dialect=dialect)


def test_damaged_text_gets_a_clear_error():
    rng = random.Random(2)
    words = (
        "a t ( ) [ ] , ? : if else - ! ~ = ; \n 1u 2 (int) int min tl.load tl.cast tl.int64 mask= [:,None]"
    )
    words = [*words.split(" "), "+", "(1,2)", "[1,2]", ".to(tl.int64)", "**", "not", "bool", ": tl.constexpr"]
    for _ in range(seeded_cases(900)):
        text = " ".join(rng.choices(words, k=rng.randint(0, 7)))
        try:
            assert isinstance(
                rs.parse(text, vars=NAMES, dialect=rng.choice(["c", "triton", "numpy"])), rs.Expr
            )
        except rs.RestrideError:
            continue


def test_every_function_takes_a_dialect():
    options = {"vars": RANGES, "dialect": "c", "assume": ["threadIdx.x != 0 && !(a < 0)"]}
    text, short = "(threadIdx.x - 1) / 4 + a / 6 + n", "n"
    assert str(rs.simplify(text, **options)) == short
    assert (
        str(rs.simplify({"x": text}, **options)["x"]) == str(rs.simplify_many([text], **options)[0]) == short
    )
    assert rs.equivalent(text, short, **options) and rs.explain(text, **options).steps
    rs.testing.assert_equivalent(text, short, **options)
    rs.testing.assert_not_equivalent("b / 2", "b >> 1", **options)
    assert rs.bounds("b / 2", **options) == (-1, 1)
    assert rs.emit("a / 2", "python", **options) == "a // 2"
    assert rs.fits(text, **options) and rs.fits("(1LL << 40) >> 38", **options).status == "refuted"
    with pytest.raises(rs.ArgumentError, match="the dialect is one of"):
        rs.simplify("1", dialect="cuda")


def test_the_commands_take_a_dialect():
    domain = ["--var", "threadIdx.x=8", "--dialect", "c", "--assume", "!!threadIdx.x"]
    assert command(["simplify", "(threadIdx.x - 1) / 8", *domain]) == (0, "0\n")
    emitted = command(["simplify", "i / 4", "--var", "i=64", "--dialect", "c", "--emit", "mlir"])
    assert emitted == (0, "affine_map<()[i] -> (i floordiv 4)>\n")
    assert command(["equiv", "threadIdx.x - 1 < 7", "1", *domain])[0] == 0
    assert "(3,)" in command(["layout", "--shape", "7/2", "--bits", "8", "--dialect", "c"])[1]
    nest = {"vars": {"i": 4}, "loops": ["i"], "indices": {"at": "(i - 1u) / 4"}, "valid": {"at": "!!i"}}
    written = command(["loops", "-", "--dialect", "c"], json.dumps(nest).encode())[1]
    assert json.loads(written)["indices"] == {"at": "0"}
    cases = [{"expr": "-7 / 2"}, {"expr": "-7 // 2", "dialect": "python"}, {"expr": "1", "dialect": 3}]
    rows = command(["simplify", "--batch", "-", "--dialect", "c"], json.dumps(cases).encode())[1].splitlines()
    assert [json.loads(row).get("expr") for row in rows] == ["-3", "-4", None]


def test_dotted_names_come_out_as_they_went_in(tmp_path):
    x, step = rs.var("threadIdx.x", 64), rs.size("t0.step", max=9)
    expr = (x - 1) // 4 * step + (x - 1)
    assert rs.parse(str(expr), vars={"t0.step": step, "threadIdx.x": 64}) is pickle.loads(pickle.dumps(expr))
    assert rs.emit(x - 1, "c") == "(int64_t)threadIdx.x - 1"
    for target in ("c", "python", "numpy", "triton"):
        code = rs.emit(expr, target, statements=True)
        assert not code.renamed and "t0.step" in code and "t0 =" not in code
        assert rs.equivalent(rs.parse(code, vars=[x, step], dialect=target), expr)
    assert rs.from_sympy(rs.to_sympy(x), vars=[x]) is x
    egraph = rs.EGraph()
    egraph.add(expr, name="root")
    egraph.saturate()
    (tmp_path / "dump.json").write_text(egraph.to_json())
    assert command(["check", str(tmp_path / "dump.json")])[0] == 0
    assert "threadIdx.x" in command(["extract", str(tmp_path / "dump.json")])[1]
    with pytest.raises(rs.ArgumentError, match=r"the body reads threadIdx\.x"):
        rs.emit(rs.LoopNest([x], {"at": x}), "c", body="f(threadIdx.x);")
