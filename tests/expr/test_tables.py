"""Tables as values, and `Expr.subs`."""

import pickle

import numpy as np
import pytest

import restride as rs

N = rs.size("n")
PAGES, ORDER = rs.table("pages", N, values=1000, injective=True), rs.table("order", np.array([0, 2, 1, 3]))
I, J = rs.var("i", N), rs.var("j", N)  # noqa: E741


def test_a_lookup_prints_parses_and_pickles():
    expr = -PAGES[ORDER[I % 4] + J] * 16
    assert str(expr) == "-pages[order[i % 4] + j] * 16"
    assert (expr.variables, expr.tables) == ((I, J), (ORDER, PAGES))
    assert rs.parse(str(expr), vars=[*expr.variables, *expr.tables]) is expr
    assert pickle.loads(pickle.dumps(expr)) is expr
    assert rs.table("order", [0, 2, 1, 3]) is ORDER is not rs.table("order", [0, 1, 2, 3])


def test_an_index_out_of_range_is_undefined_only_where_it_is_read():
    assert PAGES[I].evaluate({"i": 1, "pages": [5, 7]}) == PAGES[I].evaluate({"i": 1, "pages": {1: 7}}) == 7
    assert rs.where(I < 4, ORDER[I], -1).evaluate({"i": 9}) == -1
    for expr, point in [(ORDER[I], {"i": 4}), (ORDER[-I], {"i": 1}), (PAGES[I], {"i": 2, "pages": [5, 7]})]:
        with pytest.raises(rs.UndefinedError, match="outside"):
            expr.evaluate(point)
    with pytest.raises(rs.ArgumentError, match=r"no value for pages\[0\]"):
        PAGES[I].evaluate({"i": 0, "pages": {1: 7}})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rs.table("t", [1, 2, 1], injective=True), r"t\[0\] and t\[2\] are both 1"),
        (lambda: rs.table("t", [1, 8], values=8), r"t\[1\] is 8"),
        (lambda: rs.table("t", [[1], [2]]), "one row of integers"),
        (lambda: rs.table("t", 0), "is empty"),
        (lambda: rs.table("t", 4, values=3, injective=True), "needs 4 different values"),
        (lambda: PAGES + 1, "not a number"),
        (lambda: I * PAGES, "not a number"),
        (lambda: rs.parse("pages + 1", vars=[PAGES]), "not a number"),
        (lambda: rs.parse("pages[i)", vars=[PAGES, I]), "cannot close a bracket"),
        (lambda: rs.parse("i[0]", vars=[I]), "only a table"),
        (lambda: rs.simplify(PAGES[I] + rs.var("pages", 3)), "two meanings"),
        (lambda: rs.simplify(PAGES[I] + rs.table("pages", N)[I]), "two meanings"),
        (lambda: I.subs({I + 1: 2}), "replaces variables"),
        (lambda: I.subs({N: 0}), "is empty"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(rs.RestrideError, match=message):
        make()


def test_subs_is_simultaneous_and_reaches_ranges():
    assert (I * N + J).subs({I: J, "j": I + 1}) is J * N + (I + 1)
    four = rs.table("pages", 4, values=1000, injective=True)
    assert (PAGES[I] + J).subs({N: 4, I: J}) is four[rs.var("j", 4)] + rs.var("j", 4)
    assert (PAGES[I] + 1).subs({PAGES: [5, 7], I: 1}) == 8
