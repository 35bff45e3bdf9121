"""SymPy in and out, against brute force and against SymPy's own arithmetic on numbers."""

import itertools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy
from helpers.brute_force import all_points, brute_value, first_difference, variables_of
from helpers.expressions import random_expr, random_variables
from helpers.simplifying import run_python, transposes
from sympy import Abs, And, Eq, Max, Min, Mod, Ne, Piecewise, Rational, ceiling, floor

import restride as rs

a, b = sympy.symbols("a b", integer=True)
i, j = sympy.symbols("i j", integer=True, nonnegative=True)
n = sympy.Symbol("n", integer=True, positive=True)
SIGNED = {a: (-7, 8), b: (-3, 4)}


@pytest.fixture
def functions():
    return pytest.importorskip("torch.utils._sympy.functions")


def number(term):
    return int(bool(term)) if term in (sympy.true, sympy.false) else term


def assert_read_and_simplified_rightly(term, meaning=None, ranges=SIGNED):
    """The oracle is `meaning`, or else the term at numbers."""
    expr, result = rs.from_sympy(term, vars=ranges), rs.simplify(term, vars=ranges)
    assert isinstance(result, sympy.Basic)
    compared = 0
    for x, y in itertools.product(range(*ranges[a]), range(*ranges[b])):
        point = {a: sympy.Integer(x), b: sympy.Integer(y)}
        try:
            expected = sympy.sympify(meaning(x, y) if meaning else term.xreplace(point))
        except (ZeroDivisionError, TypeError, ValueError):
            continue
        if expected.is_Integer or expected.is_Boolean:
            compared += 1
            assert brute_value(expr, {"a": x, "b": y}) == number(expected), point
            assert number(result.subs(point)) == number(expected), point
    assert compared > 10


@pytest.mark.parametrize(
    "term",
    [
        floor(a / b) + ceiling(a / b) * 16,
        floor(a / 6 - b / 4 + Rational(2, 3)),
        floor((a + 1) / (2 * b) + a / (b + 1) ** 2),
        ceiling(floor(a / 2) / -3) - a**3 * b**2,
        Mod(a, b) + 8 * Mod(a, -3),
        2 * Mod(a / 2, 3),
        Min(a, b, 2) * Max(a, -b) + Abs(a - b) + sympy.sign(a),
        floor(Max(a / b, Rational(1, 2)) + Abs(3 / b)),
        a / b < Rational(3, 2),
        (a > 0) & ~Eq(b, 2) | (a <= b),
        sympy.Xor(a > 0, b > 0, a > b) & sympy.Implies(a > 2, b < 1) | sympy.Equivalent(a > 5, b > 1),
        Piecewise((a, a < b), (2 * b, Eq(a, 3)), (-1, True)),
        Piecewise((a, a > b)),
        floor(a * 2**b) + floor(a / 4**b),
        a * (a + 1) / 2,
    ],
    ids=str,
)
def test_plain_sympy(term):
    assert_read_and_simplified_rightly(term)


def test_a_guard_is_read_before_its_division():
    guarded = Piecewise((1, And(floor(a / b) > 0, Ne(b, 0))), (2, True))
    assert rs.from_sympy(guarded).evaluate({"a": 1, "b": 0}) == 2
    assert rs.from_sympy(floor(Piecewise((a / b, Ne(b, 0)), (2, True)))).evaluate({"a": 1, "b": 0}) == 2


def test_pytorch_functions(functions):
    f, natural = functions, {a: (0, 12), b: (0, 4)}
    for term, meaning, ranges in [
        (f.FloorDiv(a, b), lambda x, y: x // y, SIGNED),
        (f.CleanDiv(a, 3) + f.PythonMod(a, b), lambda x, y: x // 3 + x % y, SIGNED),
        (f.CeilDiv(a, b), lambda x, y: (x + y - 1) // y, SIGNED),
        (f.ModularIndexing(a, b, 3), lambda x, y: x // y % 3, SIGNED),
        (f.Mod(a + 8 * b, 8) + f.Mod(a, b), lambda x, y: x % 8 + x % y, natural),
        (f.Min(a, b, 1) - f.Max(a, 2 * b), lambda x, y: min(x, y, 1) - max(x, 2 * y), SIGNED),
        (f.Where(a < b, a, f.Where(b > 0, 1, b)), lambda x, y: x if x < y else 1 if y > 0 else y, SIGNED),
        (f.FloorDiv(f.Identity(a + 1) * 4, 2), lambda x, y: 2 * x + 2, SIGNED),
        (f.LShift(a, b) + f.RShift(a, b), lambda x, y: (x << y) + (x >> y), SIGNED),
        (f.BitwiseFn_bitwise_xor(a, f.BitwiseFn_bitwise_and(b, 6)), lambda x, y: x ^ (y & 6), SIGNED),
        (f.BitwiseFn_bitwise_or(a, b), lambda x, y: x | y, SIGNED),
    ]:
        assert_read_and_simplified_rightly(term, meaning, ranges)


def test_the_answer_keeps_pytorch_classes(functions):
    f = functions
    assert rs.simplify(f.ModularIndexing(i + 8 * j, 16, 4), vars={i: 8}) == f.ModularIndexing(j, 2, 4)
    assert rs.simplify(f.Mod(i + 8 * j, 8)) == f.Mod(i, 8)
    assert rs.simplify(f.PythonMod(a + 8 * j, 8)) == f.PythonMod(a, 8)
    assert rs.simplify(f.FloorDiv(i * n + j, 2 * n), vars={j: n}) == f.FloorDiv(i, 2)


def test_a_remainder_on_which_pytorch_disagrees_with_itself_is_kept(functions):
    for remainder in (functions.ModularIndexing(a, 1, 4), functions.Mod(a, 4)):
        term = remainder + 4 * functions.FloorDiv(a, 4)
        assert rs.simplify(term).has(remainder)
        assert rs.simplify(term, assume=[a >= 0]) == a


@pytest.mark.parametrize("torch", [False, True], ids=["plain", "torch"])
def test_random_expressions_survive_the_round_trip_and_subs(torch):
    if torch:
        pytest.importorskip("torch")
    for seed in range(70):
        rng = random.Random(seed)
        expr = random_expr(rng, random_variables(rng))
        points = [point for point in all_points([expr]) if brute_value(expr, point) is not None]
        if not points:
            continue
        term, ranges = rs.to_sympy(expr, torch=torch), variables_of(expr)
        for form in (term, rs.simplify(term, vars=ranges)):
            assert first_difference(expr, rs.from_sympy(form, vars=ranges)) is None, (expr, form)
            point = rng.choice(points)
            steps = [(symbol, point[symbol.name]) for symbol in sorted(form.free_symbols, key=str)]
            assert number(form.subs(rng.sample(steps, len(steps)))) == brute_value(expr, point), (expr, form)


@pytest.mark.parametrize(
    "text",
    ["x % 3 * y % 4", "2 * (x % 3) % y", "x % 4 * y % 4", "x // 2 // y", "x % y", "x & -8 | 0x155", "x ^ y"],
)
@pytest.mark.parametrize("torch", [False, True], ids=["plain", "torch"])
def test_no_order_of_substitution_goes_wrong(text, torch):
    if torch:
        pytest.importorskip("torch")
    term = pickle.loads(pickle.dumps(rs.to_sympy(rs.parse(text, vars={"x": (-9, 9), "y": (-9, 9)}))))
    term = rs.to_sympy(rs.from_sympy(term), torch=torch) if torch else term
    x, y = sympy.symbols("x y", integer=True)
    for at_x, at_y in itertools.product((-7, -1, 2, 5), (-3, 2, 4)):
        for steps in itertools.permutations([(x, at_x), (y, at_y)]):
            assert term.subs(steps) == eval(text, {"x": at_x, "y": at_y})


def test_a_product_with_an_even_factor_is_not_taken_for_a_multiple_of_six():
    x, y, z = symbols = sympy.symbols("x y z", integer=True)
    term = rs.to_sympy(
        rs.parse("x * (2*y + z) // 6 * 10 + x * (2*y + z) % 6", vars=map(rs.from_sympy, symbols))
    )
    assert term.subs(z, 2).subs({x: 5, y: 1}) == 32


def test_bit_operators_can_be_lambdified():
    term = rs.to_sympy(rs.var("a", None, None) ^ rs.var("b", None, None))
    assert sympy.lambdify([a, b], term)(-6, 3) == -6 ^ 3


def test_simplify_answers_in_the_callers_symbols():
    sympy.core.cache.clear_cache()  # A cached term may hold another test's equal symbols.
    plain = sympy.Symbol("k")
    assert rs.simplify(floor((plain * n + j) / n), vars={"k": 4, j: n}) is plain
    assert rs.simplify(Mod(i, 8) + 8 * floor(i / 8)) is i
    assert rs.simplify(Mod(i, n), assume=[i < n]) is i
    assert rs.simplify(Mod(i, n), vars={"i": "n"}) is i
    assert rs.simplify(Mod(i, 24), vars={i: (24, sympy.oo)}, assume="i < 48") == i - 24
    assert rs.simplify(floor(i / 8), vars={i: 8}) is sympy.S.Zero
    assert rs.simplify(sympy.Integer(3)) is sympy.Integer(3)
    assert rs.simplify(i < 8, vars={i: 8}) is sympy.true
    assert rs.simplify(Piecewise((1, i < 3), (0, True))).subs(i, 2) is sympy.S.One


def test_plain_arithmetic_does_not_become_a_piecewise():
    assert rs.simplify(floor((3 * i + j) / 36), vars={i: 24, j: 3}) == floor(i / 12)
    assert str(rs.simplify(floor(a / 12), vars={a: (-3, 4)})) == "floor(a/12 + 1) - 1"


def test_a_term_stands_wherever_an_expression_may():
    size = rs.size("n")
    assert rs.var("k", n - 1) is rs.var("k", size - 1)
    assert rs.simplify((rs.var("k", 8) * n + n * rs.var("m", 8)) // n) == rs.var("k", 8) + rs.var("m", 8)
    assert rs.Layout.row_major((n, 2 * n), bits=8)[n - 1 :].shape == (1, size * 2)
    assert rs.Layout.row_major((4 * n,), bits=8).rearrange("(h w) -> w h", w=n).strides == (1, size)
    assert rs.parse("k", vars={"k": n}) is rs.var("k", size)
    with pytest.raises(rs.ArgumentTypeError, match=r"the shape: .* integer=True"):
        rs.Layout.row_major((sympy.Symbol("x"),), bits=8)
    with pytest.raises(rs.ArgumentError, match="negative extent"):
        rs.Layout.row_major((a,), bits=8)


def test_assumptions_give_ranges():
    even = sympy.Symbol("e", even=True, nonpositive=True)
    found = [rs.from_sympy(symbol) for symbol in (a, i, n, even)]
    assert [(v.low, v.high, v.multiple_of) for v in found] == [
        (None, None, 1),
        (0, None, 1),
        (1, None, 1),
        (None, 1, 2),
    ]
    assert rs.from_sympy(floor(even / 2)).evaluate({"e": -6}) == -3


def test_the_other_questions_take_sympy():
    ranges = {i: n, j: 8}
    assert rs.equivalent(floor((8 * i + j) / 8), "i", vars=ranges)
    assert rs.equivalent(Mod(i, 8), i, assume=[i < 9]).witness == {"i": 8}
    assert rs.equivalent(Mod(j, 8), rs.var("j", 8))
    assert rs.bounds(8 * i + j, vars=ranges) == (0, 8 * n - 1)
    assert rs.fits(i * j, vars={i: 2**16, j: 2**16}).status == "refuted"
    assert rs.fits("65536*65536//4096 + i", vars={i: 8}).status == "refuted"
    assert rs.explain(Mod(j, 8), vars=ranges).b == rs.var("j", 8)
    rs.testing.assert_not_equivalent(Mod(j, 7), j, vars=ranges)
    assert rs.simplify("x % 8", vars={"x": 100}, assume=[sympy.Symbol("x") < 8]) == rs.var("x", 100)
    with ThreadPoolExecutor(1) as pool:
        assert rs.simplify_many([Mod(j, 8), "j // 8", Mod(i, n)], vars=ranges, executor=pool) == [j, 0, i]
    g = rs.EGraph(assume=[i < 4])
    g.add(Mod(i, 4))
    g.saturate()
    assert g.extract(Mod(i, 4)) == rs.from_sympy(i)


def test_index_bits_holds_in_any_order_of_a_sum():
    term = 500 * Mod(i, 1000) + floor(i / 1000)
    assert rs.simplify(term, vars={i: 10**6}, index_bits=32) == 500 * i - 499999 * floor(i / 1000)
    assert rs.simplify(term, index_bits=32) == term
    assert rs.simplify(Mod(i * n + j, n), vars={j: n}, index_bits=32) is j


def test_dummies_and_odd_names_stay_apart():
    names = ["x'", "x_", "lambda", "min", "a b", "", "1", "\N{LATIN SMALL LIGATURE FI}", "fi"]
    symbols = [sympy.Symbol(name, integer=True) for name in names]
    symbols += [sympy.Dummy("a", integer=True), sympy.Dummy("a", integer=True), a]
    assert len({rs.from_sympy(symbol) for symbol in symbols}) == len(symbols)
    for symbol in symbols:
        assert rs.simplify(Mod(symbol, 8) + b, vars={symbol: 8}) == symbol + b
        assert rs.to_sympy(rs.from_sympy(symbol), symbols=symbols) is symbol


@pytest.mark.parametrize(
    ("term", "ranges", "message"),
    [
        (a + sympy.Symbol("a", positive=True, integer=True), None, "two different symbols have the name a"),
        (floor(sympy.Symbol("x")), None, "x is not known to be an integer"),
        (floor(sympy.Symbol("x", integer=False)), {"x": 8}, "x is no integer"),
        (floor(a * 0.5), None, "0.50* is a float"),
        (a / 2, None, "use //"),
        (floor(sympy.sqrt(i)), None, "not known to be an integer"),
        (3**i, None, "symbolic exponent"),
        (a**5000, None, "past the limit"),
        (sympy.Function("Mod")(a, 2), None, "not integer arithmetic"),
        (sympy.Tuple(a, b), None, "not integer arithmetic"),
        (a + sympy.oo, None, "not integer arithmetic"),
        (a, {a: b, b: a}, "refer to themselves"),
        (a, {a: 4, "a": 5}, "two ranges"),
        (a, {a + 1: 4}, "a key of vars"),
        (a, {a: 0}, "is empty"),
        (a, {a: (sympy.oo, 8)}, "not integer arithmetic"),
    ],
)
def test_bad_input_is_named(term, ranges, message):
    for call in (rs.from_sympy, rs.simplify):
        with pytest.raises(rs.RestrideError, match=message):
            call(term, vars=ranges)


def test_contradictory_facts_are_refused():
    with pytest.raises(rs.ContradictionError):
        rs.simplify(i, assume=[i < 0])


def test_conversions_are_linear_and_do_not_recurse():
    index = transposes(700)
    for _ in range(60):
        index = rs.where(rs.logical_and(index > 3, index < 700), rs.maximum(index, 9), index + 1)
    term = rs.to_sympy(index)
    assert rs.from_sympy(term).evaluate({"t": 77}) == index.evaluate({"t": 77})
    with pytest.raises(rs.ArgumentTypeError, match=r"sin\(\.\.\.\)"):
        rs.from_sympy(sympy.Basic.__new__(sympy.sin, term))


def test_plain_sympy_never_imports_torch():
    code = """
import sys, sympy, restride as rs
print(rs.simplify(rs.to_sympy(rs.var("x", 8) >> 3), vars={"x": 8}), "torch" in sys.modules)
"""
    assert run_python(code).split() == ["0", "False"]


def test_lookups_convert_both_ways():
    pages, t = rs.table("pages", 4, values=9), rs.var("t", 99)
    expr = rs.where(t < 64, pages[t // 16] * 16 + pages[pages[0] % 4], 1)
    term = rs.to_sympy(expr)
    assert rs.equivalent(rs.from_sympy(term, vars=[pages, t]), expr)
    base, i = sympy.IndexedBase("pages"), sympy.Symbol("i", integer=True)
    assert rs.simplify(base[i % 4] % 16, vars={i: 4, base: pages}, index_bits=32) == base[i]
    assert rs.to_sympy(pages[2], symbols=[base]) == base[2]
    for bad, ranges in [(base[i], {}), (base[i, i], [pages]), (sympy.Symbol("pages") + 1, [pages])]:
        with pytest.raises(rs.ArgumentTypeError, match="pages"):
            rs.from_sympy(bad, vars=ranges)
