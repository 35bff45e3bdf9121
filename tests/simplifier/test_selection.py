"""The search follows the machine, and writes its results as a person would."""

import itertools

import pytest
from helpers.simplifying import checked

import restride as rs
from restride.expr.walk import evaluate

DEFAULT = rs.CostModel()


def simplified(text, cost=DEFAULT, **names):
    return str(checked(rs.parse(text, vars=names), cost=cost))


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("(r*28 + k + 29) % 29", {"r": 20, "k": 20}, "(r * 28 + k) % 29"),
        ("(i - 4) % 10", {"i": 50}, "(i + 6) % 10"),
        ("(i - j) % 10", {"i": 50, "j": 20}, "(i - j + 20) % 10"),
        ("a + x*((n + 7) // 8) + 0", {"a": 9, "x": 9, "n": 99}, "a + x * ((n + 7) // 8)"),
        ("(a*64 + b)*9 + c*3 + c*2", {"a": 4, "b": 64, "c": 3}, "a * 576 + b * 9 + c * 5"),
        ("x % 12 % 3", {"x": 100}, "x % 3"),
    ],
)
def test_a_result_has_no_needless_sign_or_step(text, names, expected):
    assert simplified(text, **names) == expected


def test_digits_become_plain_quotients():
    expr = rs.parse("t % 5 * 1000 + t // 5 % 7 * 31 + t // 5 // 7 * 77", vars={"t": 70000})
    assert str(checked(expr)) == "t * 1000 - t // 5 * 4969 - t // 35 * 140"


def test_other_prices_still_steer():
    text, names = "a*576 + b*9 + c", {"a": 4, "b": 64, "c": 9}
    assert simplified(text, rs.CostModel(multiply=10), **names) == "(a * 64 + b) * 9 + c"


def test_the_order_of_the_terms_does_not_matter():
    texts = {
        simplified(" + ".join(terms) + " + 1 - 1", a=9, b=9, c=9)
        for terms in itertools.permutations(["b // 2", "a // 4", "c", "max(b % 4, a % 4)"])
    }
    assert len(texts) == 1


def test_a_remainder_leaves_two_sums_at_once():
    text = "t // 9 // 7 * 100 + t // 9 % 7 * 5 + max(t // 9 % 7 + u - 3, 0) + 0*u*u"
    result = simplified(text, t=900, u=9)
    assert "%" not in result and "t // 63" in result


@pytest.mark.parametrize("unread", ["1 << i // 8 + 5000", "(i // 8 + 3 << 4000) << 4000"])
def test_a_branch_that_is_never_read_is_not_folded_past_the_limit(unread):
    expr = rs.parse(f"where(j < 20, j + i, {unread})", vars={"i": 8, "j": 9})
    assert str(rs.simplify(expr)) == "i + j"


@pytest.mark.parametrize("text", ["(i - 4) % 10", "(i - 4) // 10", "(i - j) % (j + 1)"])
def test_a_dividend_is_not_lifted_past_32_bits(text):
    result = rs.simplify(rs.parse(text, vars={"i": 2**31, "j": 20}))
    for j in (0, 19):
        values = {}
        evaluate(result, {"i": 2**31 - 1, "j": j}, values)
        assert max(values.values()) < 2**31
