"""Expressions as values: building, evaluating, sharing, pickling and pricing."""

import copy
import gc
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers.brute_force import all_points, brute_value
from helpers.corpus import corpus
from helpers.expressions import random_expr, random_variables
from helpers.sizes import thinned

import restride as rs
from benchmarks.tools import score
from restride.expr import nodes as exprs
from restride.expr import walk
from restride.expr.definedness import definedness

i, j = rs.var("i", 8), rs.var("j", -4, 4)


def test_evaluation_matches_brute_force(rng):
    for _ in range(300):
        expr = random_expr(rng, random_variables(rng, 2), 4)
        for point in all_points([expr])[::5]:
            if (expected := brute_value(expr, point)) is None:
                with pytest.raises(rs.UndefinedError):
                    expr.evaluate(point)
            else:
                assert expr.evaluate(point) == expected, (expr, point)


@pytest.mark.parametrize("op", ["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">="])
def test_python_operators_work_from_either_side(op):
    apply = eval(f"lambda a, b: a {op} b")
    for other in (3, np.int32(3)):
        assert apply(i, other).evaluate({"i": 5}) == apply(5, 3)
        assert apply(other, i).evaluate({"i": 5}) == apply(3, 5)


def test_unary_operators_and_divmod():
    values = [e.evaluate({"j": -3}) for e in (-j, +j, ~j, abs(j), *divmod(j, 2), *divmod(7, j))]
    assert values == [3, -3, 2, 3, -2, 1, -3, -2]


def test_equality_is_of_structure():
    assert i * 2 + j == rs.var("i", 8) * 2 + j
    assert i + j != j + i
    assert rs.var("i", 9) != i
    assert {rs.parse("2 + 3"): "five"}[5] == "five"


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: rs.where(i == 0, 1, 2), TypeError, r"rs\.eq"),
        (lambda: i + True, TypeError, r"rs\.eq"),
        (lambda: i * np.True_, TypeError, r"rs\.eq"),
        (lambda: ~(i < 3), TypeError, r"rs\.logical_not"),
        (lambda: ~((i < 3) & (j > 0)), TypeError, r"rs\.logical_not"),
        (lambda: 0 <= i < 3, TypeError, "no truth value"),
        (lambda: min(i, 3), TypeError, r"rs\.minimum"),
        (lambda: i / 2, TypeError, "not integer division"),
        (lambda: 2**i, TypeError, "1 << k"),
        (lambda: i * 1.5, TypeError, "the float 1.5"),
        (lambda: i + "j", TypeError, "the str 'j'"),
        (lambda: i + np.arange(3), TypeError, "ndarray"),
        (rs.Expr, TypeError, r"rs\.var"),
        (lambda: rs.parse(None), TypeError, "expected text"),
        (lambda: rs.var("i", 3, 3), ValueError, "3 <= i < 3"),
        (lambda: rs.var("i)", 3), ValueError, "cannot name a variable"),
        (lambda: rs.size("n", min=-1), ValueError, "min >= 0"),
        (lambda: rs.size("n", multiple_of=0), ValueError, "multiple_of >= 1"),
        (lambda: rs.size("n", max=15, multiple_of=16), ValueError, "no multiple of 16"),
        (lambda: rs.size("n", max=i), TypeError, "assume="),
        (lambda: i.evaluate({}), ValueError, "no value for i"),
        (lambda: i.evaluate({"i": 1.0}), TypeError, "float"),
        (lambda: (1 // i).evaluate({"i": 0}), ZeroDivisionError, "`1 // i` divides by zero at"),
        (lambda: (1 << j).evaluate({"j": -1}), ValueError, "negative count"),
        (lambda: i + 2**5000, ValueError, "4,096 bits"),
        (lambda: walk.variables([i + rs.var("i", 9)]), ValueError, "0 <= i < 8 and 0 <= i < 9"),
    ],
)
def test_misuse_gets_a_message(make, error, message):
    with pytest.raises(error, match=message) as caught:
        make()
    assert isinstance(caught.value, rs.RestrideError)


def test_an_expression_cannot_be_changed():
    with pytest.raises(AttributeError):
        i.name = "k"
    with pytest.raises(AttributeError):
        del i.op


def test_pickling_gives_the_same_object(rng):
    for _ in range(100):
        expr = random_expr(rng, random_variables(rng))
        assert pickle.loads(pickle.dumps(expr)) is expr is copy.deepcopy(expr)


def test_another_process_reads_the_same_expression_and_fingerprint():
    expr = rs.where(j < 0, rs.var("k", rs.size("n", multiple_of=4)) // 3, -5)
    code = "import pickle, sys; e = pickle.load(sys.stdin.buffer); print(e, e.fingerprint)"
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(expr), env=env)
    assert printed.decode().strip() == f"{expr} {expr.fingerprint}"


def test_a_dag_at_the_depth_limit_is_never_walked_as_a_tree():
    expr, value = i, 5
    for _ in range(exprs.MAX_DEPTH // 2):
        expr, value = expr // 2 + expr % 7, value // 2 + value % 7
    assert expr.depth == exprs.MAX_DEPTH
    assert expr.evaluate({"i": 5}) == value
    assert pickle.loads(pickle.dumps(expr)) is expr
    assert rs.parse(str(expr), vars=[i]) is expr
    assert rs.CostModel()(expr) == 8 * exprs.MAX_DEPTH // 2
    assert definedness(expr) == 1
    with pytest.raises(rs.LimitError, match="20,000 deep"):
        expr + 1


def test_too_many_subexpressions_are_refused(monkeypatch):
    monkeypatch.setattr(walk, "MAX_NODES", 50)
    with pytest.raises(rs.LimitError, match="past the limit of 50"):
        walk.variables([i + k for k in range(50)])


def test_variables_come_after_their_bounds_and_otherwise_by_name():
    z = rs.size("z")
    a = rs.var("a", z)
    assert walk.variables([j + a + i]) == [z, a, i, j]


def test_substitution_is_simultaneous():
    assert walk.substitute([i - j], {i: j, j: i + 1}) == [j - (i + 1)]


def test_unused_expressions_are_freed():
    ref = weakref.ref(i * 987654321 + j)
    gc.collect()
    assert ref() is None
    limit = max(exprs._Sweep.above, 3 * len(exprs._interned)) + 10_000
    for k in range(limit):
        i + k
    assert len(exprs._interned) < limit


def test_reused_addresses_never_give_a_stale_expression():
    for k in range(5000):
        assert (-(rs.var("v", k + 1) + k)).evaluate({"v": 0}) == -k


def test_threads_build_one_object():
    def build(_):
        return [(rs.var("shared", 99) + k) * k for k in range(1500)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            first, *others = pool.map(build, range(4))
    finally:
        sys.setswitchinterval(interval)
    assert others == [first] * 3


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("i", 0),
        ("i * 8 + j * 3", 4),
        ("i // 7 + i % 7", 10),
        ("i % 7 + j // 7", 13),
        ("(i + j) * (j + i)", 3),
        ("(i - j) * (j - i)", 4),
        ("cdiv(i, j)", 21),
        ("tdiv(i, j) + trem(i, j)", 24),
        ("i // -4", 4),
        ("(i + -1) * (i + -2)", 4),
    ],
)
def test_prices(text, cost):
    assert rs.CostModel()(rs.parse(text, vars={"i": 100, "j": (1, 100)})) == cost


def test_expressions_priced_together_share_their_work():
    total = rs.var("a", 8) + rs.var("b", 8)
    assert rs.CostModel()(total // 3, total % 3) == 10


def priced_without_signs(expr, monkeypatch):
    """The scorer knows no signs."""
    with monkeypatch.context() as patch:
        patch.setattr("restride.expr.cost._CORRECTION_STEPS", 0)
        return rs.CostModel()(expr)


def test_cost_matches_the_scorer_on_the_corpus(monkeypatch):
    for case in thinned(corpus()[::3]):
        expr = rs.parse(case["expr"], vars=case["vars"])
        assert priced_without_signs(expr, monkeypatch) == score.cost(case["expr"]), case


def test_cost_matches_the_scorer_on_random_expressions(rng, monkeypatch):
    compared = 0
    for _ in range(500):
        expr = random_expr(rng, random_variables(rng), 4)
        try:
            expected = score.cost(str(expr))
        except (ZeroDivisionError, ValueError):  # It evaluates constants, even 1 // 0.
            continue
        compared += 1
        assert priced_without_signs(expr, monkeypatch) == expected, expr
        if rs.CostModel()(expr) != expected:
            operands = [
                arg for part in walk.postorder([expr]) if part.op in ("//", "%", "cdiv") for arg in part.args
            ]
            points = list(all_points([expr]))
            assert not points or any((brute_value(x, p) or 0) < 0 for x in operands for p in points), expr
    assert compared > 400
