import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from helpers.brute_force import all_points, brute_value
from helpers.corpus import corpus, parsed_case
from helpers.expressions import random_expr, random_variables
from helpers.sizes import sampled, thinned
from helpers.view_chains import (
    addresses,
    brute_strides,
    random_chain,
    random_start,
    strided_array,
    symbolic_view,
)

import restride as rs
from restride.expr import walk
from restride.expr.definedness import definedness
from restride.layout import equivalence
from restride.simplifier import arithmetic

L, SIZE = rs.Layout, (1, None)
n, m = rs.size("n"), rs.size("m")


def coordinate(verdict, rank):
    return tuple(verdict.witness[f"c{axis}"] for axis in reversed(range(rank)))


def test_expressions_match_brute_force(rng):
    seen = Counter()
    for _ in range(sampled(150)):
        names = random_variables(rng)
        a = random_expr(rng, names)
        b = rng.choice([a + random_expr(rng, names, 2) * 0, rs.maximum(a, -3), random_expr(rng, names, 1)])
        facts = [random_expr(rng, names, 2) for _ in range(rng.randrange(2))]
        if not (points := all_points(names, facts)):
            with pytest.raises(rs.ContradictionError):
                rs.equivalent(a, b, vars=names, assume=facts)
            continue
        differing = [point for point in points if brute_value(a, point) != brute_value(b, point)]
        verdict = rs.equivalent(a, b, vars=names, assume=facts)
        assert verdict.status == ("refuted" if differing else "proved"), (a, b, facts)
        assert verdict.witness in (differing or [None])
        seen[verdict.status] += 1
    assert min(seen["proved"], seen["refuted"]) > sampled(30)


def test_text_integers_and_expressions_mix():
    i = rs.var("i", 8)
    assert rs.equivalent(i % 8, "i")
    assert rs.equivalent("i // 8", np.int64(0), vars={"i": 8})
    assert rs.equivalent(i // 4, 0, assume="i < 4")
    assert rs.equivalent(3, "1 + 2")
    assert rs.equivalent(3, 4).witness == {}


def test_a_point_where_one_side_is_undefined_refutes():
    k = rs.var("k", -(2**40), 2**40)
    assert rs.equivalent((k - 77777) // (k - 77777), 1).witness == {"k": 77777}
    assert rs.equivalent(0, 0 << (k + 2**40 - 1)).witness == {"k": -(2**40)}
    assert rs.equivalent(k // k, 1, assume=[rs.ne(k, 0)])
    assert rs.equivalent(k // k, 1 + 0 % k)
    assert rs.equivalent(rs.where(k, k // k, 1), 1)
    assert not rs.equivalent("1 // 0", 1)


@pytest.mark.parametrize("value", [n, L.row_major((n,), bits=8), rs.IndexMap.identity((n, 0))])
def test_contradictory_facts_prove_nothing(value):
    with pytest.raises(rs.ContradictionError):
        rs.equivalent(value, value, assume=["n > 9", "n < 3"])


@pytest.mark.parametrize(
    ("a", "b", "options", "error"),
    [
        (L.row_major((2,), bits=8), 0, {}, TypeError),
        (L.row_major((2,), bits=8), rs.IndexMap.identity((2,)), {}, TypeError),
        (None, None, {}, TypeError),
        (1.0, 1, {}, TypeError),
        (True, 1, {}, TypeError),
        (np.zeros(2), [0, 0], {}, TypeError),
        (n, n, {"assume": [True]}, TypeError),
        (n, n, {"work": 1.5}, TypeError),
        (n, n, {"work": -1}, ValueError),
        (n, rs.var("n", 4), {}, ValueError),
        (L.row_major((n,), bits=8), L.row_major((rs.size("n", max=4),), bits=8), {}, ValueError),
        ("i", "i", {}, ValueError),
    ],
)
def test_bad_arguments(a, b, options, error):
    with pytest.raises(error) as caught:
        rs.equivalent(a, b, **options)
    assert isinstance(caught.value, rs.RestrideError)


def test_an_inconsistent_e_graph_gives_no_answer(monkeypatch):
    def broken(*_):
        raise arithmetic.Inconsistent

    monkeypatch.setattr(arithmetic, "find_constant", broken)
    with pytest.raises(rs.InternalError):
        rs.equivalent(n // 2, n)


def test_a_false_coordinate_is_never_returned(monkeypatch):
    monkeypatch.setattr(equivalence, "_contents", lambda *_: [rs.Verdict("refuted", {}, "arithmetic")])
    with pytest.raises(rs.InternalError):
        rs.equivalent(L.row_major((2, 2), bits=8), L.column_major((2, 2), bits=8))


def vary(rng, layout, array):
    """A layout of the same shape and width, often equal or nearly so, and its addresses."""
    shape, bits = array.shape, layout.bits
    kind = rng.choice(("table", "strided", "strided", "views", "simplified") if array.size else ("strided",))
    if kind == "simplified":
        return rs.simplify(layout), array
    if kind == "views":
        shift = rng.choice((0, 1, array.size))
        return layout.T.reshape((-1,)).roll(shift).reshape(shape[::-1]).T, np.roll(array.T, shift).T
    if kind == "table":  # All but one element stay in place, or all do.
        moved, by = tuple(map(rng.randrange, shape)), rng.randrange(2)
        other = array.copy()
        other[moved] += by

        def address(*coord):
            return layout.bit_offset(coord) + by * rs.logical_and(1, *map(rs.eq, coord, moved))

        return L.from_bit_offset(shape, address, bits=bits), other
    found = brute_strides(array, bits) if array.size else None
    strides = [s if e > 1 and rng.random() < 0.9 else 7 for s, e in zip(found or shape, shape, strict=True)]
    start = int(array.flat[0]) // bits if array.size else 5
    return L.strided(shape, strides, bits=bits, offset=start), strided_array(shape, strides, start) * bits


def check_static_layouts(seeds):
    seen = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        a, first = random_chain(rng, *random_start(rng), rng.randint(0, 8))
        b, second = vary(rng, a, first)
        verdict = rs.equivalent(*rng.sample((a, b), 2))
        assert verdict.status == ("proved" if np.array_equal(first, second) else "refuted"), seed
        if verdict.status == "refuted":
            at = coordinate(verdict, first.ndim)
            assert first[at] != second[at], seed
        seen[verdict.status, verdict.method] += 1
    return seen


def test_static_layouts_match_brute_force():
    assert {status for status, _ in check_static_layouts(range(200))} == {"proved", "refuted"}


def test_symbolic_layouts_match_brute_force(rng):
    h, w = rs.size("h", min=0, max=3), rs.size("w", max=3)
    seen = set()
    for _ in range(sampled(25)):
        pair = [L.row_major((h, w), bits=8), rng.choice((L.row_major, L.column_major))((h, w), bits=8)]
        for _ in range(rng.randint(1, 3)):
            name, *arguments = symbolic_view(rng, pair[0].shape, w)
            pair = [getattr(layout, name)(*arguments) for layout in pair]
        a, b = rs.simplify(pair[0]), pair[1]
        differing = [
            sizes
            for sizes in all_points([h, w])
            if not np.array_equal(addresses(a, sizes), addresses(b, sizes))
        ]
        verdict = rs.equivalent(a, b, vars=[h, w])
        assert verdict.status == ("refuted" if differing else "proved"), (a, b)
        if differing:
            sizes, at = {name: verdict.witness[name] for name in "hw"}, coordinate(verdict, a.rank)
            assert addresses(a, sizes)[at] != addresses(b, sizes)[at]
        seen.add(verdict.status)
    assert seen == {"proved", "refuted"}


@pytest.mark.parametrize(
    ("a", "b", "method", "witness"),
    [
        (L.row_major((6,), bits=8), L.row_major((6, 1), bits=8), "rank", {}),
        (L.row_major((n,), bits=8), L.row_major((n,), bits=16), "width", {"n": 1}),
        (L.row_major((0,), bits=8), L.row_major((0,), bits=16), "width", {}),
        (L.row_major((2, 3), bits=8), L.row_major((3, 2), bits=8), "shape", {"c1": 0, "c0": 2}),
        (L.row_major((0, 3), bits=8), L.row_major((0, 4), bits=8), "shape", {}),
        (L.row_major((0, 3), bits=8), L.row_major((1, 2), bits=8), "shape", {"c1": 0, "c0": 0}),
        (
            L.row_major((n,), bits=8),
            L.row_major((n + rs.eq(n, 9999),), bits=8),
            "shape",
            {"c0": 9999, "n": 9999},
        ),
        (rs.IndexMap.identity((2,)), rs.IndexMap.identity((3,))[:2], "source", {}),
        (rs.IndexMap.identity((2,)), rs.IndexMap.identity((2, 1))[:, 0], "source", {}),
    ],
)
def test_a_different_frame_refutes(a, b, method, witness):
    assert rs.equivalent(a, b) == rs.Verdict("refuted", witness, method)
    assert rs.equivalent(a, b, work=0).status != "proved"


def test_shapes_must_be_equal_for_all_sizes():
    a, b = L.row_major((n // 4 * 4, 2), bits=8), L.row_major((n, 2), bits=8)
    assert rs.equivalent(a, b).witness["n"] % 4
    assert rs.equivalent(a, b, assume=["n % 8 == 0"])
    assert rs.equivalent(L.row_major((n, m), bits=8), L.row_major((m, n), bits=8), assume=["n == m"])


def test_strides_matter_only_where_a_coordinate_reads_them():
    few = rs.size("few", min=0, max=2)
    assert rs.equivalent(L.strided((0, 3), (1, 2), bits=8), L.strided((0, 3), (5, 5), bits=8, offset=1))
    assert rs.equivalent(L.strided((few,), (2,), bits=8), L.strided((few,), (few,), bits=8))
    assert rs.equivalent(
        L.strided((few,), (0,), bits=8, offset=few * few), L.strided(few, 0, bits=8, offset=few * 3 - 2)
    )
    assert rs.equivalent(
        L.strided((few, n), (1, 1), bits=8), L.strided((few, n), (2, 2), bits=8), assume=["few < 1"]
    )
    assert (
        rs.equivalent(L.strided(2, 4 // few, bits=8), L.strided(2, 6 - 2 * few, bits=8)).witness["few"] == 0
    )


def test_a_size_is_not_taken_for_a_coordinate():
    c0 = rs.size("c0", max=3)
    a, b = L.from_offset((4,), lambda i: i * c0, bits=8), L.from_offset((4,), lambda i: i * i, bits=8)
    witness = rs.equivalent(a, b).witness
    assert witness["c_0"] not in (0, witness["c0"])
    assert not rs.equivalent(b, L.row_major((4,), bits=8), assume=[c0 < 2])


def test_huge_strided_layouts_need_no_search():
    a = L.row_major((2**20, 2**10, 2**10), bits=16).permute((2, 0, 1))[::2, 1:]
    b = L.strided(a.shape, (2, 2**20, 2**10), bits=16, offset=2**20)
    assert rs.equivalent(a, b, work=0) == rs.Verdict("proved", None, "arithmetic")
    assert rs.equivalent(a, b.flip(2), work=0).status == "refuted"


def test_a_long_chain_on_a_small_shape_is_decided():
    layout = L.row_major((6, 10, 4), bits=16)
    for _ in range(200):  # Its intervals grow without end, though its values do not.
        layout = layout.permute((2, 0, 1)).reshape((6, 10, 4))
    assert rs.equivalent(layout, layout.roll(1, 0).roll(-1, 0))
    assert not rs.equivalent(layout, layout.roll(1, 0))


def test_index_maps_match_numpy(rng):
    seen = set()
    for _ in range(60):
        start = np.arange(24).reshape(2, 3, 4)
        a, read = random_chain(rng, rs.IndexMap.identity(start.shape), start, 4)
        b = rs.simplify(a).flip()
        verdict = rs.equivalent(a, b)
        assert bool(verdict) == np.array_equal(read, np.flip(read))
        assert verdict or a(coordinate(verdict, a.rank)) != b(coordinate(verdict, a.rank))
        seen.add(verdict.status)
    assert seen == {"proved", "refuted"}


def test_the_traps():
    for case in corpus("traps"):
        options = {"vars": case["vars"], "assume": case.get("assume", ())}
        assert "simple" not in case or rs.equivalent(case["expr"], case["simple"], **options), case["id"]
        if "wrong" in case:
            point = rs.equivalent(case["expr"], case["wrong"], **options).witness
            assert (
                len({brute_value(rs.parse(case[k], vars=case["vars"]), point) for k in ("expr", "wrong")})
                == 2
            )


def test_the_layout_mistakes():
    cases = [case for case in corpus("layouts") if "b" in case]
    assert cases
    for case in cases:
        a, b = L.strided(**case["a"]), L.strided(**case["b"])
        for name, argument in case.get("views", ()):
            a = a[tuple(slice(*ends) for ends in argument)] if name == "slice" else getattr(a, name)(argument)
        assert bool(rs.equivalent(a, b)) == case["expect"]["equivalent"], case["id"]


def test_a_sample_of_the_peers_answers_is_proved_where_the_input_is_defined():
    cases = corpus()
    for case in [
        *thinned(cases[::60]),
        *(case for case in cases if case["id"] == "views/im2col_wrap-grid-1"),
    ]:
        expr, facts = parsed_case(case)
        for answer in case["peers"].values():
            assert rs.equivalent(expr, answer, vars=case["vars"], assume=[*facts, definedness(expr)]), case[
                "id"
            ]


def test_a_contradiction_that_the_first_look_misses_proves_nothing(monkeypatch):
    monkeypatch.setattr("restride.api.questions.require_satisfiable", lambda *_: None)
    with pytest.raises(rs.ContradictionError):
        rs.equivalent(n, 0, assume=["n * n == 2"])


def test_a_failed_assertion_shows_both_sides_and_both_addresses():
    a, b = L.row_major((n, 3), bits=16), L.strided((n, 3), (3, 2), bits=16)
    rs.testing.assert_not_equivalent(a, b)
    with pytest.raises(AssertionError) as caught:
        rs.testing.assert_equivalent(a, b)
    for part in (repr(a), repr(b), "n = 1", "coordinate (0, 1)", "a is at bit 16", "b is at bit 32"):
        assert part in str(caught.value)
    assert [entry.name for entry in caught.traceback.filter(caught)] == [caught.traceback[0].name]


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (L.row_major((n, 2), bits=8), L.row_major((n, 3), bits=8), r"(?s)shapes differ.*\(1, 2\).*\(1, 3\)"),
        (L.row_major((2,), bits=8), L.row_major((2,), bits=4), "(?s)widths differ.*8 bits.*4 bits"),
        (L.row_major((), bits=8), L.row_major((1,), bits=8), "ranks differ"),
        (
            rs.IndexMap.identity((2,)),
            rs.IndexMap.identity((2,)).flip(),
            r"(?s)a reads \(0,\).*b reads \(1,\)",
        ),
        ((n - 1) // (n - 1), 1, "a is undefined"),
    ],
)
def test_a_failed_assertion_names_the_difference(a, b, message):
    with pytest.raises(AssertionError, match=message):
        rs.testing.assert_equivalent(a, b)


def test_the_opposite_assertion_fails_on_a_proof():
    with pytest.raises(AssertionError, match="are equivalent"):
        rs.testing.assert_not_equivalent(n * 2, n + n)


@pytest.mark.parametrize("name", ["assert_equivalent", "assert_not_equivalent"])
def test_unknown_fails_either_assertion(name):
    with pytest.raises(AssertionError, match=r"^unknown: .*work=1000\)") as caught:
        getattr(rs.testing, name)("x*x*x + y*y*y == z*z*z", 0, vars=dict.fromkeys("xyz", SIZE), work=1000)
    assert isinstance(caught.value, rs.Undecided)


@pytest.mark.parametrize("imported", ["restride", "restride.testing"])
def test_the_assertions_need_no_pytest(imported):
    code = (
        f"import sys, {imported}; restride.testing.assert_equivalent(1, 1); sys.exit('pytest' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_counterexample_too_large_to_evaluate_gives_unknown():
    tower = rs.var("k", -8, 8)
    for _ in range(40):
        tower = tower * tower + 1
    verdict = rs.equivalent(tower, 0)
    assert (verdict.status, verdict.witness) == ("unknown", None)


def test_identical_layouts_are_equal_past_the_limit_on_subexpressions(monkeypatch):
    def build(terms):
        return rs.Layout.from_offset((64,), lambda i: sum(i // k for k in range(2, terms)), bits=8)

    a, b, other = build(40), build(40), build(41)
    monkeypatch.setattr(walk, "MAX_NODES", 50)
    assert rs.equivalent(a, b).status == "proved"
    with pytest.raises(rs.LimitError, match="past the limit of 50"):
        rs.equivalent(a, other)
