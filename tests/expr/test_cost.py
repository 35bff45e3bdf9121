"""Prices that users give: any real number works, and anything else is refused by name."""

import math
from fractions import Fraction

import pytest

import restride as rs

i = rs.var("i", 100)
EXPR = (i * 7 + 3) // 7 + i % 5 + i // 5 * 5
NO_NUMBERS = [
    (None, TypeError),
    ("3", TypeError),
    ((1, None), TypeError),
    (1j, TypeError),
    (math.nan, ValueError),
]


def extract(cost):
    graph = rs.EGraph()
    root = graph.add(EXPR)
    graph.saturate()
    return graph.extract(root, cost=cost)


USES = [
    lambda cost: rs.simplify(EXPR, cost=cost),
    lambda cost: rs.simplify_many([EXPR], cost=cost),
    lambda cost: rs.simplify(rs.Layout.from_offset((8,), lambda k: k * k, bits=8), cost=cost),
    extract,
]


@pytest.mark.parametrize(("price", "kind"), NO_NUMBERS)
def test_a_model_names_the_price_that_is_no_number(price, kind):
    for field in rs.CostModel._fields:
        for use in [*USES, lambda model: model(EXPR), lambda model: model.price(EXPR)]:
            with pytest.raises(kind, match=f"`{field}` of a CostModel") as caught:
                use(rs.CostModel(**{field: price}))
            assert isinstance(caught.value, rs.RestrideError)


@pytest.mark.parametrize(("price", "kind"), NO_NUMBERS)
def test_a_function_is_told_what_it_gave(price, kind):
    for use in USES:
        with pytest.raises(kind, match="cost function must return a number") as caught:
            use(lambda *_: price)
        assert isinstance(caught.value, rs.RestrideError) and repr(price) in str(caught.value)


@pytest.mark.parametrize("price", [-1, 0, True, 0.5, Fraction(1, 3), math.inf])
def test_any_real_price_gives_an_equal_result_that_is_no_dearer(price):
    models = [rs.CostModel(**{field: price}) for field in rs.CostModel._fields]
    for cost in [*models, lambda *exprs: price * (1 + rs.CostModel()(*exprs)), lambda *_: price]:
        result = rs.simplify(EXPR, cost=cost)
        assert [result.evaluate({"i": k}) for k in range(100)] == [2 * k for k in range(100)]
        assert cost(result) <= cost(EXPR)


def test_a_tuple_breaks_ties():
    result = rs.simplify(
        (i * 4 + 3) // 4 + i * 3, cost=lambda *exprs: (rs.CostModel()(*exprs), len(str(exprs)))
    )
    assert result == i * 4


@pytest.mark.parametrize(
    ("text", "plain", "corrections"),
    [
        ("(i - j) // 3", 7, 0),
        ("(n - 1) // 3 + (n - 1 - i) % 5", 15, 0),
        ("(i - i % 7) // 3", 13, 0),
        ("(i - i // 2) // n", 22, 0),
        ("(x // 8 + x % 8) >> 2", 4, 0),
        ("x % 5 // 3", 12, 1),
        ("tdiv(x, 3)", 6, 0),
        ("(j - i) // 3", 7, 1),
        ("(i - 1) % n", 21, 1),
        ("i // x", 20, 1),
        ("i // -8", 1, 1),
        ("cdiv(x, 3)", 7, 1),
        ("x // 3 + x % 3", 10, 1),
    ],
)
def test_only_a_negative_operand_costs_a_correction(text, plain, corrections):
    expr = rs.parse(text, vars={"n": (1, None), "i": "n", "j": "i + 1", "x": (None, None)})
    assert rs.CostModel()(expr) == plain + 3 * corrections
    assert rs.CostModel(*[2 * price for price in rs.CostModel()])(expr) == 2 * (plain + 3 * corrections)
