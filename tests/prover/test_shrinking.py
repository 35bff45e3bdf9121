"""Witnesses are small, and still true."""

import itertools
import pickle
import random

import numpy as np
import pytest
from helpers.sizes import FULL

import restride as rs
from restride.prover import shrinking
from restride.testing import assert_equivalent

b, gh, gw, ws, c = (rs.size(name) for name in ("b", "gh", "gw", "ws", "c"))
n = rs.size("n")
SWAPS = list(itertools.combinations(range(6), 2))


def round_trip(x, b, gh, gw, ws, c, swap):
    """Swin's window partition and its reverse, in which two axes change places. For maps and arrays."""
    permute = np.transpose if isinstance(x, np.ndarray) else rs.IndexMap.permute
    order = [0, 1, 3, 2, 4, 5]
    windows = permute(x.reshape((b, gh, ws, gw, ws, c)), order).reshape((b * gh * gw, ws, ws, c))
    order[swap[0]], order[swap[1]] = order[swap[1]], order[swap[0]]
    return permute(windows.reshape((b, gh, gw, ws, ws, c)), order).reshape((b, gh * ws, gw * ws, c))


@pytest.mark.parametrize("swap", SWAPS if FULL else SWAPS[::4])
@pytest.mark.parametrize("window, channels", [(ws, c), (7, 96)][: 1 + FULL])
def test_a_broken_round_trip_is_refuted_at_small_sizes(swap, window, channels):
    image = rs.IndexMap.identity((b, gh * window, gw * window, channels))
    witness = rs.equivalent(round_trip(image, b, gh, gw, window, channels, swap), image).witness
    assert all(witness.get(name, 1) <= 2 for name in ("b", "gh", "gw", "ws", "c"))
    sizes = witness["b"], witness["gh"], witness["gw"], witness.get("ws", 7), witness.get("c", 96)
    shape = sizes[0], sizes[1] * sizes[3], sizes[2] * sizes[3], sizes[4]
    data = np.arange(np.prod(shape)).reshape(shape)
    coord = tuple(witness[var.name] for var in image.coords)
    assert round_trip(data, *sizes, swap)[coord] != data[coord]


def test_a_failure_shows_both_sides_simplified_and_what_they_read():
    image = rs.IndexMap.identity((gh * ws, gw))
    blocks = image.reshape((gh * ws // ws, ws, gw))
    with pytest.raises(AssertionError) as caught:
        assert_equivalent(blocks.permute((1, 0, 2)).reshape((gh * ws, gw)), image)
    assert "// ws" not in str(caught.value) and "..." not in str(caught.value)
    assert str(caught.value).splitlines()[3:] == [
        "  with gh = 2, gw = 1, ws = 2",
        "  the shape is (4, 1) and the source (4, 1)",
        "  at the coordinate (1, 0)",
        "  a reads (2, 0) of the source",
        "  b reads (1, 0) of the source",
    ]


def test_a_failure_says_which_side_is_padding():
    row = rs.IndexMap.identity((n,))
    with pytest.raises(AssertionError, match="only one side is padding") as caught:
        assert_equivalent(row.pad(((0, 1),)), rs.concat([row, row[-1:]]))
    assert str(caught.value).endswith("coordinate (1,)\n  a is padding\n  b reads (0,) of the source")


def test_a_witness_does_not_shrink_into_the_padding_of_both_sides():
    row = rs.Layout.row_major((n,), bits=8)
    assert rs.equivalent(row.pad(((5, 0),)), row.flip(0).pad(((5, 0),))).witness == {"c0": 5, "n": 2}


def test_a_side_that_may_be_undefined_is_shown_as_written():
    with pytest.raises(AssertionError, match="a: k // k\n"):
        assert_equivalent("k // k", 1, vars={"k": (-4, 4)})


def test_ranges_multiples_and_facts_are_kept():
    m, k = rs.size("m", min=20, multiple_of=8), rs.size("k")
    i = rs.var("i", m)
    assert rs.equivalent(i % 40, i).witness == {"m": 48, "i": 40}
    found = rs.equivalent(i // k, 0, assume=[rs.eq(m % k, 0), k > 4, k % 2]).witness
    assert found["m"] % 8 == 0 == found["m"] % found["k"] and found["m"] <= 56
    assert found["i"] == found["k"] and found["k"] in (5, 7)
    assert rs.equivalent("x // 1000", "tdiv(x, 1000)", vars={"x": (None, -5000)}).witness == {"x": -5001}


def test_every_kind_of_question_has_small_witnesses():
    rows = rs.Layout.row_major((n, gw), bits=8)
    assert rs.equivalent(rows[: n - n // 50], rows).witness["n"] == 50
    assert rs.fits(n * 768, 32).witness == {"n": -(-(2**31) // 768)}
    assert rs.fits("i + 100", 8, vars={"i": 100}).witness == {"i": 28}
    folded = rs.Layout.from_offset((n, 1000), lambda i, j: i * 1000 + j % 500, bits=8)
    found = folded.is_injective().witness
    assert (found["n"], sorted([found["c0"], found["c0'"]])) == (1, [0, 500])
    assert folded.is_row_major().witness == folded.is_dense().witness == {"c1": 0, "c0": 500, "n": 1}
    flat = rs.Layout.row_major((4096,), bits=8)
    assert flat[::-3].overlaps(flat[::-5]).witness == {"c0": 0, "c0'": 0}
    assert flat.roll(1000, 0).can_view((4096,)).witness == {"c0": 1000}
    with pytest.raises(rs.ArgumentError, match=r"when n = 30\)"):
        rs.Layout.row_major((n,), bits=8).reshape((n - n // 30,))


def test_random_witnesses_are_true_and_have_a_size_near_the_least():
    rng = random.Random(0)
    i = rs.var("i", n * gw)
    for _ in range(60 if FULL else 12):
        p, q, r = (rng.randint(2, 9) for _ in range(3))

        def side(i, n, gw, p=p, q=q, r=r):
            return (i // gw // p) % q * (i % gw // r + n // 40)

        found = rs.equivalent(side(i, n, gw), 0).witness
        assert 0 <= found["i"] < found["n"] * found["gw"] and side(**found)
        assert max(found["n"], found["gw"]) <= max(p, r) + 1 or (found["n"], found["gw"]) == (40, 1)


def test_only_reading_a_witness_shrinks_it_and_only_once(monkeypatch):
    calls, shrink = [], shrinking.shrink_witness
    monkeypatch.setattr(shrinking, "shrink_witness", lambda *given: calls.append(1) or shrink(*given))
    tiled = rs.Layout.from_offset((n, 64), lambda i, j: i * 64 + (j ^ 8), bits=8)
    verdict = rs.equivalent(tiled, rs.Layout.row_major((n, 64), bits=8))
    assert not verdict and not tiled.is_dense() and tiled.vector_length() == 8 and tiled.span()
    assert not calls
    assert verdict.witness == {"c1": 0, "c0": 0, "n": 1}
    assert pickle.loads(pickle.dumps(verdict)) == verdict
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("claim", "entries"),
    [
        ("u[t // 16] <= 500", {0: 501}),
        ("u[t // 16] == u[t // 32]", {0: 0, 1: 1}),
        ("u[0] + u[3] <= 5", {0: 6, 3: 0}),
        ("u[0] * 15 + 15 != u[1] * 15 or u[0] < 7", {0: 7, 1: 8}),
        ("u[u[0] % 64] == u[0]", {0: 1, 1: 0}),
        ("u[5] > -300", {5: -300}),
    ],
)
def test_entries_are_small(claim, entries):
    low = -1000 if min(entries.values()) < 0 else 0
    names = {"t": 1024, "u": {"length": 64, "values": [low, 1000]}}
    found = rs.equivalent(claim, 1, vars=names).witness["u"]
    assert (sorted(found), sorted(found.values())) == (sorted(entries), sorted(entries.values()))


def test_an_explanation_shows_a_refutation_simplified():
    n, d = rs.size("n"), rs.size("d")
    flat = rs.IndexMap.identity((n * d,))
    why = rs.explain(flat.reshape(n, d).reshape(-1), flat.flip())
    assert str(why).split(" differs from")[0].count("lambda c0: (c0,)") == 1
    assert str(pickle.loads(pickle.dumps(why))) == str(why)
    assert str(rs.explain("k // k", 1, vars={"k": 4})).startswith("k // k differs")
    assert str(rs.explain("i % 8", 3, vars={"i": 99}, assume=["i < 8"])).startswith("i differs")


def test_a_witness_has_the_entries_that_the_shapes_and_sources_read():
    lengths, n = rs.table("lengths", 2, values=(1, 5)), rs.size("n")
    grid = rs.IndexMap.identity((n, lengths[1]))
    for a, b in ((grid[:, 0], grid[::-1, 0]), (grid, grid[1:]), (grid, rs.IndexMap.identity((n, 1)))):
        assert list(rs.equivalent(a, b).witness["lengths"]) == [1]
        with pytest.raises(AssertionError, match=r"lengths\[1\] = [12]"):
            rs.testing.assert_equivalent(a, b)


def test_an_explanation_of_padded_values_joins_the_masks_and_then_the_elements():
    a = rs.Layout.from_offset((8,), lambda i: i % 4, bits=8, valid=lambda i: rs.eq(i // 4, 0))
    steps = rs.explain(a, rs.Layout.row_major((4,), bits=8).pad((0, 4))).steps
    (step,) = [step for step in steps if str(step.before) == "c0 % 4"]
    assert str(step.after) == "c0" and a.valid in step.under
