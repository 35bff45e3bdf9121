"""Every back end handles every operator of the table, and agrees with its meaning.

The tests of the Z3 encodings (prover/) and of dumps (dump/) run over the same table.
"""

import itertools
import pickle

import numpy as np
import pytest

import restride as rs
from restride.expr.definedness import definedness
from restride.expr.intervals import intervals
from restride.expr.nodes import const, node
from restride.expr.operators import COMMUTATIVE, LAZY, OPERATORS, branches, is_defined
from restride.prover.arrays import apply_to_arrays

VARIABLES = [rs.var("a", -4, 5), rs.var("b", -2, 4), rs.var("c", -1, 2)]


@pytest.fixture(params=OPERATORS)
def expr(request):
    return node(request.param, *VARIABLES[: OPERATORS[request.param].arity])


def points(expr):
    for values in itertools.product(*[range(var.low, var.high) for var in expr.args]):
        yield dict(zip("abc", values, strict=False))


def samples(expr):
    """Each point where the operator is defined, with its value there."""
    defined = [point for point in points(expr) if is_defined(expr.op, [*point.values()][-1])]
    return [(point, int(OPERATORS[expr.op].meaning(*point.values()))) for point in defined]


def test_evaluation_folding_and_intervals(expr):
    low, high = intervals([expr])[expr]
    for point, value in samples(expr):
        folded = node(expr.op, *map(const, point.values()))
        assert repr(expr.evaluate(point)) == str(folded) == str(value)
        assert low <= value <= high
    defined = [point for point in points(expr) if definedness(expr).evaluate(point)]
    assert defined == [point for point, _ in samples(expr)]


def test_the_table_tells_the_truth_about_order_and_laziness(expr):
    meaning = OPERATORS[expr.op].meaning
    for point, value in samples(expr):
        operands = [*point.values()]
        if expr.op in COMMUTATIVE:
            assert meaning(*operands[::-1]) == value
        if expr.op in LAZY:
            assert branches(expr.op, operands)[operands[0] == 0] == value


def test_text_reads_back_with_any_operator_in_any_place(expr):
    for op, row in OPERATORS.items():
        for place in range(row.arity):
            outer = node(op, *[expr if k == place else VARIABLES[k] for k in range(row.arity)])
            assert rs.parse(str(outer), vars=VARIABLES) is outer
    assert pickle.loads(pickle.dumps(expr)) is expr


def test_numpy(expr):
    columns = np.array([[*point.values()] for point, _ in samples(expr)]).T
    assert apply_to_arrays(expr.op, list(columns), np).tolist() == [value for _, value in samples(expr)]


def test_the_simplifier_sympy_and_generated_code(expr):
    pytest.importorskip("sympy")
    simplified, term = rs.simplify(expr), rs.to_sympy(expr)
    python, numpy = (str(rs.emit(expr, target)) for target in ("python", "numpy"))
    for point, value in samples(expr)[::5]:
        assert simplified.evaluate(point) == value
        assert eval(python, dict(point)) == eval(numpy, {"np": np, **point}) == value
        assert rs.from_sympy(term.subs({s: point[s.name] for s in term.free_symbols})) == value


def test_fingerprints_keep_their_numbering():
    first = "+ - * neg // % tdiv trem cdiv & | ^ ~ << >> < <= > >= == != and or not min max where"
    assert " ".join(OPERATORS).startswith(first)
