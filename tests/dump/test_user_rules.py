import contextlib
import itertools
import json
import pickle
import random

import pytest

import restride as rs
from restride.expr.walk import variables

CUBE = rs.rule("cube", "x*x*x % 3", "x % 3", where=["x >= 0", "x < 1000"])


def run(rules, value, vars=None, assume=(), **options):
    graph = rs.EGraph(rules=rules, assume=assume)
    root = graph.add(rs.parse(value, vars=vars) if isinstance(value, str) else value)
    report = graph.saturate(**options)
    return graph.extract(root), report, graph


def check_dump(graph, tmp_path):
    (path := tmp_path / "graph.json").write_text(graph.to_json())
    return rs.load(path).check().status


def list_values(expr, names):
    """Each point at which the expression has a value, and that value. Every range here is constant."""
    for values in itertools.product(*(range(var.low.value, var.high.value) for var in names)):
        point = {var.name: value for var, value in zip(names, values, strict=True)}
        with contextlib.suppress(rs.UndefinedError):
            yield point, expr.evaluate(point)


def assert_refines(expr, result):
    for point, expected in list_values(expr, variables([expr, result])):
        assert result.evaluate(point) == expected, (expr, result, point)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("r", "x // 2 * 2", "x"), r"rule 'r': it is false at x = -?\d+, where `x // 2 \* 2` is"),
        (("r", "x * y * 0 + x", "x * y // y"), r"false at .*y = 0.*has no value"),
        (("r", "x + 1", "y"), "uses y, which the pattern `x \\+ 1` does not bind"),
        (("r", "x + 1", "1 + x", ["z > 0"]), "the condition `z > 0` uses z"),
        (("r", "x", "x + 0"), "bare name"),
        (("r", "1 + 2", "3"), "a constant"),
        (("r", "x +", "x"), "in the pattern"),
        (("r", "x + 1", "x", ["x > 0", "x < 0"]), "never apply"),
        (("term-plus-zero", "x + 0", "x"), "built-in"),
        ((" ", "x + 0", "x"), "needs a name"),
        (("r", "a+b+c+d+e+f+g+h+i+j+k", "a"), "past the limit"),
    ],
)
def test_a_bad_rule_is_refused(arguments, message):
    with pytest.raises(rs.ArgumentError, match=message):
        rs.rule(*arguments)


def test_an_undecided_rule_needs_trust():
    arguments = "r", "(x*x*x*x*x*x*x - x) % 7", "0"
    with pytest.raises(rs.Undecided, match="trusted"):
        rs.rule(*arguments, work=0)
    assert rs.rule(*arguments, work=0, trusted=True).trusted


def test_a_rule_is_a_value():
    assert {CUBE, pickle.loads(pickle.dumps(CUBE)), eval(repr(CUBE), {"rule": rs.rule})} == {CUBE}
    with pytest.raises(AttributeError):
        CUBE.name = "other"
    with pytest.raises(rs.ArgumentError, match="two rules are named 'cube'"):
        rs.EGraph(rules=[CUBE, rs.rule("cube", "x + 0", "x")])
    with pytest.raises(rs.ArgumentTypeError, match=r"rs\.rule"):
        rs.EGraph(rules=["x + 0 -> x"])


def test_a_name_stays_text():
    name = '") (panic "é\\\n'
    result, report, graph = run(
        [rs.rule(name, "x*x % 2", "x % 2", ["x > -999", "x < 999"])], "i*i % 2", {"i": 99}
    )
    assert report.matches[name] == 1 and report.stop_reason == "saturated"
    assert pickle.loads(pickle.dumps(graph)).to_json() == graph.to_json()
    assert rs.CostModel()(result) == rs.CostModel()(rs.simplify("i % 2", vars={"i": 99}))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        *((f"(x*x) {op} (y // 3)", f"(j // 3) {op} (i*i)") for op in ("+", "*", "&", "|", "^", "==", "!=")),
        *((f"{op}(x*x, y // 3)", f"{op}(j // 3, i*i)") for op in ("min", "max")),
        *((f"x {op} y", f"i {op} {k}") for op in ("-", "<", "<=", ">", ">=", "<<") for k in ("j", 3)),
        *((text, text.replace("x", "i")) for text in ("-x", "~x", "not x", "x - 3", "x <= 3", "3 <= x")),
        *((text, text.replace("x", "i")) for text in (f"x + {2**70}", "where(x, 2, x)", "x and x - 1")),
        ("x > y", "j < i"),
        ("x <= y", "3 <= i"),
    ],
)
def test_a_pattern_matches_every_spelling(pattern, text):
    same = rs.rule("same", pattern, f"max({pattern}, {pattern})", trusted=True)
    result, report, _ = run([same], text, {"i": 9, "j": 9}, effort=0.2)
    assert report.matches["same"] >= 1
    assert_refines(rs.parse(text, vars={"i": 9, "j": 9}), result)


@pytest.mark.parametrize(
    ("span", "assume", "fires"),
    [(500, (), True), (5000, (), False), ((-5, 5), (), False), (5000, "i < 99", True)],
)
def test_a_rule_fires_only_where_its_conditions_are_proved(span, assume, fires):
    result, report, _ = run([CUBE], "i*i*i % 3", {"i": span}, assume)
    assert ("cube" in report.matches) == fires == (str(result) == "i % 3")


def test_what_a_rule_makes_is_simplified_and_matched_again(tmp_path):
    result, _, graph = run([CUBE], "i // 3 * 3 + i*i*i % 3", {"i": 500})
    assert str(result) == "i" and check_dump(graph, tmp_path) == "proved"
    ninth = rs.rule("ninth", "x*x*x*x*x % 3", "x*x*x % 3", trusted=True)
    result, report, _ = run([CUBE, ninth], "i*i*i*i*i % 3", {"i": 500})
    assert str(result) == "i % 3" and report.stop_reason == "saturated"


@pytest.mark.parametrize("rows", [5, rs.size("n"), rs.var("m", 9)])
def test_rules_reach_layouts_and_index_maps(rows, tmp_path):
    layout = rs.Layout.from_offset((rows, 300), lambda r, k: r * 300 + k // 3 * 3 + k * k * k % 3, bits=8)
    result, _, graph = run([CUBE], layout)
    assert result == rs.Layout.row_major((rows, 300), bits=8)
    assert check_dump(graph, tmp_path) == "proved"
    index_map = rs.IndexMap.from_function((rows, 300), lambda r, k: (r, k * k * k % 3), source=(rows, 3))
    result, _, graph = run([CUBE], index_map)
    assert result.entries[1] is result.coords[1] % 3
    assert check_dump(graph, tmp_path) == "proved"


def test_a_match_that_may_have_no_value_does_not_leak():
    rules = [rs.rule("one", "x // x", "1"), rs.rule("sign", "x // x", "min(x, 1)", where="x >= 0")]
    graph = rs.EGraph(rules=rules)
    exprs = [rs.parse(text, vars={"k": 4}) for text in ("where(k > 0, k // k, 7)", "min(k, 1)", "k // k + k")]
    roots = [graph.add(expr) for expr in exprs]
    assert graph.saturate().matches["sign"]
    for expr, root in zip(exprs, roots, strict=True):
        assert_refines(expr, graph.extract(root))


def test_a_term_does_not_leave_the_branch_that_guards_it():
    flat = rs.rule("flat", "where(c > 0, x, 0)", "c * x", where=["c >= 0", "c <= 1"])
    text = "where(k > 0, i // k, 0)"
    result, report, _ = run([flat], text, {"i": 9, "k": 2})
    assert "flat" not in report.matches
    assert_refines(rs.parse(text, vars={"i": 9, "k": 2}), result)


def test_a_range_that_may_be_empty_proves_nothing_about_other_roots():
    drop = rs.rule("drop", "min(y, 1) + x // y", "1", where=["x >= 0", "x < y"])
    n = rs.var("n", 4)
    graph = rs.EGraph(rules=[drop])
    first, second = graph.add(rs.minimum(n, 1) + rs.var("i", n) // n), graph.add(rs.minimum(n, 1))
    assert graph.saturate().matches["drop"]
    assert graph.extract(first).evaluate({}) == 1
    assert graph.extract(second).evaluate({"n": 0}) == 0


@pytest.mark.parametrize(
    ("pattern", "result"), [("x + y", "(x + 1) + (y - 1)"), ("x // y", "(x * 2) // (y * 2)")]
)
def test_a_rule_that_grows_stops_at_the_budget(pattern, result):
    expr = rs.parse("(i + j) // 3 + i", vars={"i": 9, "j": 9})
    found, report, _ = run([rs.rule("grow", pattern, result, trusted=True)], expr, effort=0.25)
    assert report.stop_reason == "budget"
    assert_refines(expr, found)


@pytest.mark.parametrize("result", ["1", "x + 100"])
def test_a_false_trusted_rule_is_named(result, capfd):
    rules = [
        rs.rule("fine", "x + y", "y + x", trusted=True),
        rs.rule("wrong", "x // 8", result, trusted=True),
    ]
    graph = rs.EGraph(rules=rules)
    root = graph.add(rs.parse("i // 8 + i", vars={"i": 8}))
    with pytest.raises(rs.ArgumentError, match="the trusted rule 'wrong' is false"):
        graph.saturate()
    assert capfd.readouterr() == ("", "")
    matches = graph.saturate().matches
    assert "fine" in matches and "wrong" not in matches and str(graph.extract(root)) == "i"


def test_a_graph_forgets_what_its_false_rules_made_earlier(tmp_path):
    false = [rs.rule("three", "x % 8", "3", trusted=True), rs.rule("five", "x % 7", "5", trusted=True)]
    graph, i, j = rs.EGraph(rules=[*false, CUBE]), rs.var("i", 500), rs.var("j", 2)
    graph.add(i % 8 + i * i * i % 3, name="first")
    graph.saturate()
    assert graph.extract("first").evaluate({"i": 0}) == 3
    graph.add(j % 8 + j % 7, name="second")
    with pytest.raises(rs.ArgumentError, match=r"(?=.*'three' is false)(?=.*'five' is false)"):
        graph.saturate()
    assert_refines(i % 8 + i % 3, graph.extract("first"))
    assert_refines(j * 2, graph.extract("second"))
    assert check_dump(graph, tmp_path) == "proved"
    assert pickle.loads(pickle.dumps(graph)).to_json() == graph.to_json()


def test_whatever_is_extracted_is_equal():
    rules = [
        CUBE,
        rs.rule("square", "x*x % 2", "x % 2", ["x > -999", "x < 999"]),
        rs.rule("ends", "min(x, y) + max(x, y)", "x + y"),
        rs.rule("self", "x // x", "1"),
        rs.rule("small", "x % y", "x", where=["x >= 0", "x < y"]),
        rs.rule("flat", "where(c > 0, x, 0)", "c * x", where=["c >= 0", "c <= 1"]),
        rs.rule("gap", "max(x - y, 0)", "x - min(x, y)"),
    ]
    shapes = "A*A*A % 3", "A*A % 2", "max(B, A) + min(A, B)", "A // A", "A % B", "max(0, A - B)", "A + B"
    shapes += "where(k > 0, A, 0)", "A // B", "where(B != 0, A % B, A)"
    rng, fired = random.Random(0), set()

    def make(depth):
        if not depth:
            return rng.choice(["i", "j", "k", "(i + 2)"])
        return (
            f"({rng.choice(shapes).replace('A', make(depth - 1)).replace('B', make(rng.randrange(depth)))})"
        )

    for _ in range(6):
        graph = rs.EGraph(rules=rules)
        exprs = [rs.parse(make(rng.choice([1, 2, 2])), vars={"i": 5, "j": (-3, 4), "k": 2}) for _ in range(3)]
        exprs = [expr for expr in exprs if any(list_values(expr, variables([expr])))]
        roots = [graph.add(expr) for expr in exprs]
        fired.update(graph.saturate().matches)
        for expr, root in zip(exprs, roots, strict=True):
            assert_refines(expr, graph.extract(root))
    assert fired >= {rule.name for rule in rules}


def test_a_trusted_rule_is_named_where_it_matches_only_constants():
    with pytest.raises(rs.ArgumentError, match="'wrong' is false: it rewrote `1` to `0`"):
        run([rs.rule("wrong", "x + 1", "x", trusted=True)], "i // 8 + 1", {"i": 8})


def test_a_dump_names_the_rule_among_its_steps():
    _, _, graph = run([CUBE], "i // 3 * 3 + i*i*i % 3", {"i": 500})
    (steps,) = json.loads(graph.to_json())["restride"]["steps"]
    assert steps[0] == {"before": "i * i * i % 3", "after": "i % 3", "rule": "cube", "under": []}
    assert steps[-1]["after"] == "i"


def test_another_cost_model_can_choose_what_a_rule_made():
    square = rs.rule("odd-square", "x*x % 8", "1", where=["x % 2 == 1", "x > 0", "x < 999"])
    _, _, graph = run([square], expr := rs.parse("i*i % 8 + j", vars={"i": 99, "j": 9}), assume="i % 2 == 1")
    assert str(graph.extract(expr, cost=rs.CostModel(multiply=9))) in ("j + 1", "1 + j")


def test_a_pattern_with_too_many_matches_stops_at_the_budget():
    grow = rs.rule("grow", "x + y", "(x + 1) + (y - 1)")
    wide = rs.rule("wide", "p+q+r+s+t+u+v+w", "p+q+r+s+t+u+(v+w)")
    _, report, _ = run([grow, wide], "a+b+c+d+e+f+g+h", dict.fromkeys("abcdefgh", 50), effort=0.2)
    assert report.stop_reason == "budget"


@pytest.mark.parametrize(
    ("rules", "text", "zero"),
    [([], "min(n, 1) + k % 3", True), ([CUBE], "min(n, 1) + k*k*k*min(n, 1) % 3", False)],
)
def test_a_map_that_may_be_empty_claims_nothing_of_other_shapes(rules, text, zero, tmp_path):
    entry = rs.parse(text, vars={"n": 4, "k": 500})
    index_map = rs.IndexMap.from_function(
        (rs.var("n", 4),), lambda c: (entry + c * 0 if zero else entry,), source=(5,)
    )
    result, _, graph = run(rules, index_map)
    assert str(result.entries[0]) in ("k % 3 + 1", "1 + k % 3")
    assert check_dump(graph, tmp_path) == "proved"


def test_a_rule_in_an_empty_layout_leaves_a_true_dump(tmp_path):
    wrap = rs.rule("wrap", "x % y", "where(x >= y, x - y, x)", where=["0 <= x", "x < 2*y"])
    n = rs.var("n", 4)
    _, _, graph = run([wrap], rs.Layout.from_offset((3, 0), lambda r, c: (r + c) % n, bits=8), assume="n > 0")
    assert check_dump(graph, tmp_path) == "proved"
