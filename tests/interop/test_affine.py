"""MLIR's and XLA's maps, in and out."""

import itertools
import random
import re

import pytest
from helpers.brute_force import brute_value
from helpers.expressions import random_expr
from helpers.sizes import seeded_cases

import restride as rs

parse = rs.IndexMap.parse


def table_of(m, **sizes):
    """What each coordinate reads, or None in padding."""
    points = [
        {**sizes, **{coord.name: index for coord, index in zip(m.coords, indices, strict=True)}}
        for indices in itertools.product(*map(range, m.shape))
    ]
    return [tuple(brute_value(e, p) for e in m.entries) if brute_value(m.valid, p) else None for p in points]


def test_mlir_has_its_own_precedence():
    text = (
        "#map3 = affine_map<(i, j)[s0] -> (-i floordiv 2 + 9, i mod 3 * 5 + j, i - -s0 ceildiv 2 * 2)> // x"
    )
    m = parse(text, shape=(7, 2), source=(10, 12, 12), symbols={"s0": 3})
    assert table_of(m) == [(-i // 2 + 9, i % 3 * 5 + j, i + 2) for i in range(7) for j in range(2)]


def test_a_symbol_is_a_size():
    n = rs.size("s0")
    m = parse("affine_map<(d0, d1)[s0] -> (d0 * s0 + d1)>", shape=(4, n))
    assert rs.equivalent(m, rs.IndexMap.identity((4 * n,)).reshape((4, n)))
    assert parse("(d0)[s0] -> (d0 mod s0)", shape=9, source=9).entries[0].variables[1] is n


def test_xla_gives_the_shape_and_the_mask():
    m = parse("""#xla.indexing_map<"(d0, d1)[s0]{rt0} -> (d0 floordiv 2 + s0, d1 + rt0),"
        "domain: d0 in [0, 9], d1 in [1, 2], s0 in [-1, 3], rt0 in [0, 4], d0 + s0 in [3, 5],"
        "d0 mod 2 in [0, 0], is_simplified: true">""")
    assert m.shape == (10, 3)
    for s0 in range(-1, 4):
        assert table_of(m, s0=s0, rt0=4) == [
            (d0 // 2 + s0, d1 + 4) if d1 >= 1 and 3 <= d0 + s0 <= 5 and d0 % 2 == 0 else None
            for d0 in range(10)
            for d1 in range(3)
        ]
    assert table_of(parse("(d0) -> (d0), domain:\nd0 in [0, 1]", shape=3)) == [(0,), (1,), None]
    assert parse("(d0) -> (d0), domain: d0 in [0, -1]").shape == (0,) and parse("() -> ()").shape == ()


def random_maps(rng, count):
    operators = ("+", "+", "-", "*", "neg", "//", "%", "cdiv", "tdiv", "&", "|", "^", "<<", ">>", "~")
    while count:
        shape = [rng.randint(1, 6) for _ in range(rng.randint(1, 3))]
        try:
            m = rs.IndexMap.from_function(
                shape, lambda *c: random_expr(rng, c, 3, operators=operators) % 37, source=37
            )
        except rs.UndefinedError:
            continue
        count -= 1
        yield m.pad((rng.randint(0, 2), rng.randint(0, 2)))[::2] if rng.random() < 0.4 else m


@pytest.mark.parametrize("target", ["mlir", "xla"])
def test_what_is_emitted_reads_back(target):
    maps, written = list(random_maps(random.Random(0), seeded_cases(60))), 0
    for m in maps:
        try:
            text = rs.emit(m, target)
        except rs.ArgumentError as error:
            assert "cannot hold" in str(error)
            continue
        back = parse(text, shape=m.shape if target == "mlir" else None, source=m.source)
        assert (back.shape, table_of(back)) == (m.shape, table_of(m)), text
        written += 1
    assert written > len(maps) / 3


def test_symbolic_maps_read_back():
    n = rs.size("n", max=64, multiple_of=2)
    m = rs.IndexMap.identity((n, 6)).T.reshape((6 * n,))
    assert rs.emit(m, "mlir") == "affine_map<(d0)[n] -> (d0 mod n, d0 floordiv n)>"
    for target, value in (("mlir", m), ("xla", m), ("xla", m.pad((1, 2)))):
        assert rs.equivalent(parse(rs.emit(value, target), shape=value.shape, source=m.source), value)
    assert rs.emit(rs.Layout.row_major((2, rs.size("mod")), bits=8), "mlir").renamed == {"mod": "s0"}


@pytest.mark.parametrize(
    ("target", "function", "valid", "cause"),
    [
        ("mlir", lambda i, j: i ^ j, None, "`^`"),
        ("xla", lambda i, j: i * j, None, "a product of two dimensions"),
        ("xla", lambda i, j: i // (j + 1), None, "a divisor"),
        ("mlir", rs.minimum, None, "`min`"),
        ("mlir", lambda i, j: rs.table("t", 8, values=8)[i], None, "a lookup"),
        ("mlir", lambda i, j: i, lambda i, j: i < j, "padding"),
        ("xla", lambda i, j: i, rs.ne, "no single range"),
        ("xla", lambda i, j: i % rs.size("n"), None, "as n has"),
    ],
)
def test_what_they_cannot_hold_is_named(target, function, valid, cause):
    with pytest.raises(rs.ArgumentError, match=re.escape(cause)):
        rs.emit(rs.IndexMap.from_function((8, 8), function, source=64, valid=valid), target)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("affine_map<(d0) -> (d0)>", {}, "give shape="),
        ("(d0) -> (d0)", {"shape": (2, 2)}, "1 dimensions"),
        ("(d0) -> (d0 + 1)", {"shape": 4, "source": 4}, "out of range"),
        ("(d0) -> (d0 / 2)", {"shape": 4}, "floordiv"),
        ("(d0) -> (d0 mod -2)", {"shape": 4}, "positive"),
        ("(d0) -> (d1)", {"shape": 4}, "unknown name d1"),
        ("(d0, d0) -> (d0)", {"shape": (4, 4)}, "names two"),
        ("(d0) -> (d0)", {"shape": 4, "symbols": {"s0": 1}}, "no symbol"),
        ("(d0)[s0] -> (d0), domain: d0 in [0, 3]", {}, "no range for s0"),
        ("(d0) -> (d0), domain: d0 in [-1, 3]", {}, "starts at -1"),
        ("(d0) -> (d0), domain: d0 in [0, 3)", {}, "expected a range"),
        ("(d0) -> (d0), domain: d0 in [0, 3]", {"shape": 3}, "does not hold the domain"),
        ("affine_set<(d0) : (d0 >= 0)>", {}, "expected a map"),
    ],
)
def test_bad_maps_get_their_cause(text, options, cause):
    with pytest.raises(rs.RestrideError, match=re.escape(cause)):
        parse(text, **options)
