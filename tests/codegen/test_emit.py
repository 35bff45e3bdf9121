import functools
import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import sympy
from helpers.corpus import corpus, parsed_case
from helpers.emitted import (
    ANY,
    STAND_IN,
    Lane,
    edge_case,
    edge_cases,
    expected,
    fits_64_bits,
    program,
    random_cases,
    run_c,
    run_numpy,
    run_python,
    tensor_bits,
)
from helpers.sizes import STEP, sampled, thinned

import restride as rs
from restride.cli import main
from restride.expr.walk import variables
from restride.prover.sampling import sample_points

pytestmark = pytest.mark.filterwarnings("error")
TARGETS = ("python", "numpy", "c", "triton")


@functools.cache
def trials(every=STEP):
    """(case, whether as statements). One operator alone is laid out alike either way."""
    cases = [*edge_cases(every), *random_cases(random.Random(7), 40 // every)]
    return [(case, mode) for case in cases for mode in (False, True)[: 1 + (case[0].depth > 1)]]


def check(target, pairs, folder):
    programs = [(program(case, target, mode), case[2]) for case, mode in pairs]
    if target == "c":
        results = run_c(folder, programs)
    elif target == "numpy":
        results = [run_numpy(*pair) for pair in programs]
    elif target == "python":
        compiled = [(compile(body, "", "exec"), points) for body, points in programs]
        results = [[run_python(body, point) for point in points] for body, points in compiled]
        assert all(type(value) is int for values in results for value in values)
    else:
        results = [on_lanes(body, case) for (case, _), (body, _) in zip(pairs, programs, strict=True)]
    for (case, _), (body, _), values in zip(pairs, programs, results, strict=True):
        assert values == expected(case), f"{case[0]}\n{body}"


def on_lanes(body, case):
    """Each variable is a tensor at some points and a constexpr at others, unless it may outgrow an int32."""
    code, bits, rng, values = compile(body, "", "exec"), tensor_bits(case[0]), random.Random(0), []
    for point in case[2]:
        is_small = all(abs(value) < 31 for value in point.values())
        lanes = {
            name: value if is_small and rng.random() < 0.3 else Lane(value, bits)
            for name, value in point.items()
        }
        result = run_python(code, {**lanes, "tl": STAND_IN})
        assert type(result) is int or result.bits > 1
        values.append(getattr(result, "value", result))
    return values


@pytest.mark.parametrize("target", TARGETS)
def test_values_match_brute_force(target, tmp_path):
    check(target, trials(), tmp_path)


def test_python_without_a_choice_is_right_on_arrays_too():
    x, y = np.mgrid[-9:9, 1:4].reshape(2, -1)
    points = [{"x": int(a), "y": int(b)} for a, b in zip(x, y, strict=True)]
    for text in [
        "(x < 3) + (x < 5) - ((y < 2) - (x > 0)) + -(x < 0) + cdiv(x > 0, y) - ~(y < 2)",
        "0 <= x < 4 or not y == 2",
        "tdiv(x, 2*y - 5) * 64 + trem(x, 2*y - 5) * 8 + cdiv(x, y)",
        "((x < 3) << y) + ((x < 3) & (y > 1))",
    ]:
        expr = rs.parse(text, vars={"x": (-9, 9), "y": (1, 4)})
        for statements in (False, True):
            case = (expr, [], points)
            assert run_numpy(program(case, "python", statements), points) == expected(case), text


def test_sympy_terms_and_arrays_are_emitted():
    i, n = sympy.symbols("i n", integer=True)
    assert rs.emit(i // 3, "c", assume=[i >= 0]) == "i / 3"
    assert rs.emit(i % n, "c", vars={n: (1, 9), i: 4 * n}) == "i % n"
    assert rs.emit(np.zeros((4, 6)).T, "c") == "c1 + c0 * 6"


def test_simplified_corpus_cases_keep_their_values(tmp_path):
    cases, pairs = corpus(), []
    for number, case in enumerate(thinned(cases[:: len(cases) // 26])):
        expr, facts = parsed_case(case)
        result = rs.simplify(expr, assume=facts)
        points = sample_points(variables([expr, *facts]), facts, 12)
        points = [point for point in points if fits_64_bits(expr, point)]
        if points and points[0]:
            pairs.append(((result, facts, points), number % 2 == 0))
    assert len(pairs) > sampled(20)
    for target in ("python", "numpy", "c"):
        check(target, pairs, tmp_path)


def test_c_is_also_cpp(tmp_path):
    pairs = trials()[-120::3]
    results = run_c(tmp_path, [(program(case, "c", mode), case[2]) for case, mode in pairs], "g++")
    assert results == [expected(case) for case, _ in pairs]


def test_triton_itself_agrees(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    pytest.importorskip("torch")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    lines = ["import json, torch, triton, triton.language as tl", "results = []"]
    for case, mode in trials(1):
        points = (case[2] * 512)[:512]
        loads = [f"{name} = tl.load(data_ + {at * 512} + at_)" for at, name in enumerate(points[0])]
        body = ["at_ = tl.arange(0, 512)", *loads, *program(case, "triton", mode).splitlines()]
        rows = [[point[name] for point in points] for name in points[0]]
        lines += [
            "@triton.jit",
            "def kernel(data_, out_):",
            *[f"    {line}" for line in [*body, "tl.store(out_ + at_, result)"]],
            "out = torch.zeros(512, dtype=torch.int64)",
            f"kernel[(1,)](torch.tensor({rows}, dtype=torch.int{tensor_bits(case[0])}), out)",
            f"results.append(out[:{len(case[2])}].tolist())",
        ]
    (tmp_path / "kernels.py").write_text("\n".join([*lines, "print(json.dumps(results))"]))
    done = subprocess.run([sys.executable, tmp_path / "kernels.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    for (case, mode), values in zip(trials(1), json.loads(done.stdout), strict=True):
        assert values == expected(case), f"{case[0]}\n{program(case, 'triton', mode)}"


@pytest.mark.parametrize(
    ("text", "options", "c", "triton"),
    [
        ("i // 3 + i % 8", {}, "i / 3 + (i & 7)", "i // 3 + i % 8"),
        ("x // 8 + x % 8", {}, "(x >> 3) + (x & 7)", "(x >> 3) + (x & 7)"),
        ("x // 3", {"assume": ["x >= 0"]}, "x / 3", "x // 3"),
        ("(n - 1 - j) // 3 % n", {}, "(n - 1 - j) / 3 % n", "(n - 1 - j) // 3 % n"),
        ("(i - j) % 5", {"assume": ["j <= i"]}, "(i - j) % 5", "(i - j) % 5"),
        ("where(i, 99 // i, 0)", {}, "i != 0 ? 99 / i : 0", "tl.where(i != 0, 99 // tl.maximum(i, 1), 0)"),
        ("(i - 1) // 3", {}, "(i - 1 + 3) / 3 - 1", "(i - 1 + 3) // 3 - 1"),
        ("n * 100000", {"assume": ["n < 100000"]}, "n * 100000", "tl.cast(n, tl.int64) * 100000"),
        ("i * 100000000", {}, "i * 100000000", "tl.cast(i, tl.int64) * 100000000"),
    ],
)
def test_bounds_give_plain_operators(text, options, c, triton):
    ranges = {"i": 100, "x": ANY, "n": (1, None), "j": "n"}
    assert [rs.emit(text, target, vars=ranges, **options) for target in ("c", "triton")] == [c, triton]


def test_a_statement_keeps_its_guard():
    code = rs.emit("where(k, (9 // k) * (9 // k), 0)", "python", statements=True, vars={"k": 4})
    assert code.splitlines() == ["t0 = k != 0", "t1 = 9 // k if t0 else 0", "result = t1 * t1 if t0 else 0"]


@pytest.mark.parametrize("target", TARGETS[1:])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("i * i * i", "overflows them at i = "),
        ("x + i * i * i % 7", "overflows them at i = "),
        ("x & 18446744073709551615", "never fits"),
        ("x + (1 << 4000)", "never fits"),
        ("(i + 1) << 70", "never fits"),
        ("1 << i", "64-bit"),
    ],
)
def test_what_64_bits_cannot_hold_is_refused(target, text, cause):
    with pytest.raises(rs.LimitError, match=cause):
        rs.emit(text, target, vars={"i": 2**30, "x": ANY})
    assert rs.emit(text, "python", vars={"i": 2**30, "x": ANY})


def test_an_overflow_in_a_branch_that_is_not_taken_is_no_refusal(tmp_path):
    expr = rs.parse("where(i < 9, i*i*i * (i*i*i), 0)", vars={"i": 2**30})
    for target in TARGETS:
        check(target, [(edge_case(expr), True)], tmp_path)


def test_reserved_names_are_replaced(tmp_path):
    words = "int int_ new t0 result np tl int64_t INT64_MAX _X __debug__ _ größe threadIdx linux int__"
    point = {name: 3**place for place, name in enumerate(words.split())}
    total = sum(rs.var(name, 2**30) * place for place, name in enumerate(point))
    value = total.evaluate(point) % 1000
    for target in TARGETS:
        code = rs.emit(rs.minimum(total % 1000, total), target, statements=True)
        given = {code.renamed.get(name, name): number for name, number in point.items()}
        assert len(given) == len(point)
        assert pickle.loads(pickle.dumps(code)).renamed == code.renamed
        if target == "c":
            assert run_c(tmp_path, [(f"{code}\nresult = {code.results[0]};", [given])], "g++") == [[value]]
        else:
            result = run_python(f"{code}\nresult = {code.results[0]}", {"np": np, "tl": STAND_IN, **given})
            assert getattr(result, "value", result) == value
            assert len(code.renamed) == 1 + (target != "python")


def doubling(x, i):
    return (x * 3 + i) % 11 + x // 4


def choosing(x, i):
    return rs.where(i < 3, x + 1, x - 2)


@pytest.mark.parametrize(("step", "steps"), [(doubling, 60), (choosing, 60), (lambda x, i: i - x, 600)])
def test_what_is_too_large_for_one_expression_works_as_statements(step, steps, tmp_path):
    i, k = rs.var("i", 6), rs.var("k", -2, 3)
    x = 20 // k
    for _ in range(steps):
        x = step(x, i)
    expr, points = rs.where(k, x, 1), [{"i": 2, "k": -2}, {"i": 5, "k": 0}, {"i": 4, "k": 1}]
    values = [expr.evaluate(point) for point in points]
    for target in TARGETS:
        with pytest.raises(rs.LimitError, match="statements"):
            rs.emit(expr, target)
    code = {target: rs.emit(expr, target, statements=True) for target in TARGETS[:3]}
    assert [run_python(code["python"], point) for point in points] == values
    assert run_numpy(code["numpy"], points) == values
    assert run_c(tmp_path, [(code["c"], points)]) == [values]


def test_branches_nest_without_recursion():
    i, expr = rs.var("i", 2000), 0
    for limit in reversed(range(1200)):
        expr = rs.where(rs.eq(i, limit), limit, 7 // (i - limit) + expr)
    code = rs.emit(expr, "python", statements=True)
    assert [run_python(code, {"i": at}) for at in (0, 700)] == [expr.evaluate({"i": at}) for at in (0, 700)]


def test_a_layout_gives_its_offset_in_elements():
    order = np.arange(24).reshape(4, 6).T.reshape(3, 8)[::-1]
    layouts = [
        rs.Layout.row_major((4, 6), bits=16).T.reshape((3, 8))[::-1],
        rs.Layout.from_bit_offset((4, 6), lambda r, k: r * 96 + k * 16, bits=16).T.reshape((3, 8))[::-1],
    ]
    for layout in layouts:
        coords = {var.name: axis for var, axis in zip(layout.coords, np.indices((3, 8)), strict=True)}
        assert (eval(rs.emit(layout, "numpy"), {"np": np, **coords}) == order).all()
    assert rs.emit(rs.Layout.row_major((4, rs.size("n")), bits=8), "c") == "c1 * n + c0"
    assert rs.emit(rs.Layout.row_major((0, 4), bits=8), "c") == "0"
    with pytest.raises(rs.ArgumentError, match="bit_offset"):
        rs.emit(rs.Layout.from_bit_offset((4,), lambda i: i * 12, bits=8), "c")


def test_an_index_map_shares_work_between_entries():
    split = rs.IndexMap.from_function((4, 6), lambda r, k: divmod(r * 6 + k, 8), source=(3, 8))
    assert eval(rs.emit(split, "python"), {"c1": 3, "c0": 1}) == (2, 3)
    assert rs.emit(split, "c") == "{(c1 * 6 + c0) >> 3, (c1 * 6 + c0) & 7}"
    code = rs.emit(split, "python", statements=True)
    assert code == "t0 = c1 * 6 + c0\nresult0 = t0 // 8\nresult1 = t0 % 8"
    assert code.results == ("result0", "result1")
    assert [rs.emit(rs.IndexMap.identity(shape), "python") for shape in ((), (3,))] == ["()", "(c0,)"]


@pytest.mark.parametrize(
    ("value", "target", "options", "error"),
    [
        ("i", "fortran", {}, rs.ArgumentError),
        ("i", ["c"], {}, rs.ArgumentError),
        ("i", "c", {"statements": "yes"}, rs.ArgumentTypeError),
        (1.5, "c", {}, rs.ArgumentTypeError),
        ("i // 0", "c", {}, rs.UndefinedError),
        ("i", "c", {"assume": ["i > 9"]}, rs.ContradictionError),
    ],
)
def test_bad_arguments(value, target, options, error):
    with pytest.raises(error):
        rs.emit(value, target, vars={"i": 4}, **options)


def test_the_command_line(capsys, tmp_path):
    question = ["simplify", "(int*8 + j) // 24", "--var", "int=:", "--var", "j=8", "--assume", "int >= 0"]
    assert main([*question, "--emit", "c"]) == 0
    assert capsys.readouterr() == ("int_ / 3\n", "restride: the variable int is named int_ in this code\n")
    assert main([*question, "--emit", "c", "--statements", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["expr"], row["code"]) == ("int // 3", "const int64_t result = int_ / 3;")
    assert (row["renamed"], row["result"]) == ({"int": "int_"}, "result")
    (tmp_path / "cases").write_text(
        '{"expr": "i // 3", "vars": {"i": 9}}\n{"expr": "i << 70", "vars": {"i": 9}}'
    )
    assert main(["simplify", "--batch", str(tmp_path / "cases"), "--emit", "c"]) == 2
    good, bad = map(json.loads, capsys.readouterr().out.splitlines())
    assert good["code"] == "i / 3"
    assert "line 2" in bad["error"]
    assert main([*question, "--statements"]) == main([*question, "--emit", "c", "--dump", "-"]) == 2
