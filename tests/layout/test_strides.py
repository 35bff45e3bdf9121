"""Strides, density and the simplest form of a layout, against brute force."""

import numpy as np
import pytest
from helpers.corpus import corpus
from helpers.sizes import sampled
from helpers.view_chains import (
    addresses,
    brute_dense,
    brute_strides,
    concrete,
    random_chain,
    random_start,
    symbolic_view,
)

import restride as rs
from restride.layout.simplifying import simplify_value
from restride.simplifier.outcome import Options

n, m = rs.size("n"), rs.size("m")
Layout, cost = rs.Layout, rs.CostModel()


def simplest(layout, *facts):
    return simplify_value(layout, facts, Options())[0]


def on_long_axes(strides, shape):
    return tuple(stride if extent > 1 else 0 for stride, extent in zip(strides, shape, strict=True))


def test_random_chains_have_the_strides_and_density_that_brute_force_finds(rng):
    seen = set()
    for _ in range(200):
        layout, array = random_chain(rng, *random_start(rng), rng.randint(0, 5))
        bits = layout.bits
        for order, verdict in (("C", layout.is_row_major()), ("F", layout.is_column_major())):
            assert bool(verdict) == brute_dense(array, bits, order), layout
            if not verdict:
                coord = tuple(verdict.witness[var.name] for var in layout.coords)
                place = np.ravel_multi_index(coord, array.shape, order=order)
                assert array[coord] != array.flat[0] + place * bits
        if array.size:
            strides, start = layout.strides, int(array.flat[0])
            assert (strides and on_long_axes(strides, array.shape)) == brute_strides(array, bits), layout
            assert layout.offset == (None if start % bits else start // bits)
            seen.add((layout.form, strides is None))
    assert len(seen) == 7


def test_random_chains_simplify_to_their_most_specific_form(rng):
    for _ in range(sampled(150)):
        layout, array = random_chain(rng, *random_start(rng), rng.randint(0, 5))
        result, bits = simplest(layout), layout.bits
        np.testing.assert_array_equal(addresses(result), array, strict=True)
        assert cost(*result.exprs) <= cost(*layout.exprs)
        from_zero = not array.size or array.flat[0] == 0
        if from_zero and brute_dense(array, bits, "C"):
            assert result.form == "row_major"
        elif from_zero and brute_dense(array, bits, "F"):
            assert result.form == "column_major"
        elif brute_strides(array, bits) is not None:
            assert result.form == "strided"
        else:
            assert result.form in ("element_offset", layout.form)


def test_symbolic_chains_keep_their_meaning_and_report_true_strides(rng):
    rows, columns, seen = rs.size("n", max=4), rs.size("m", max=3), set()
    for _ in range(sampled(25)):
        layout = Layout.from_bit_offset(
            (rows, 2, columns), lambda a, b, c: (a + (b + c * 2) * rows) * 4, bits=4
        )
        for _ in range(rng.randint(1, 3)):
            name, *arguments = symbolic_view(rng, layout.shape, columns)
            layout = getattr(layout, name)(*arguments)
        result, strides, always_strided = simplest(layout), layout.strides, True
        for sizes in ({"n": a, "m": b} for a in range(1, 5) for b in range(1, 4)):
            array = addresses(layout, sizes)
            np.testing.assert_array_equal(addresses(result, sizes), array, strict=True)
            if array.size:
                expected = brute_strides(array, 4)
                always_strided &= expected is not None
                assert strides is None or on_long_axes(concrete(strides, sizes), array.shape) == expected
        assert always_strided == (strides is not None), layout
        seen.add(always_strided)
    assert seen == {True, False}


def test_random_index_maps_keep_their_meaning_when_simplified(rng):
    source = np.arange(24).reshape(4, 3, 2)
    for _ in range(sampled(40)):
        index_map, array = random_chain(rng, rs.IndexMap.identity(source.shape), source, 5)
        result, _ = simplify_value(index_map, (), Options())
        assert cost(*result.entries) <= cost(*index_map.entries)
        assert all(source[result(coord)] == array[coord] for coord in np.ndindex(array.shape))


def test_the_corpus_layouts():
    for case in corpus("layouts"):
        layout = Layout.strided(**case["a"])
        for name, argument in case.get("views", ()):
            is_slice = name == "slice"
            layout = (
                layout[tuple(slice(*s) for s in argument)] if is_slice else getattr(layout, name)(argument)
            )
        found = {
            "row_major": bool(layout.is_row_major()),
            "column_major": bool(layout.is_column_major()),
            "strided": layout.strides is not None,
        }
        assert found == {key: case["expect"][key] for key in found}, case["id"]


@pytest.mark.parametrize("rules", [True, False])
def test_symbolic_strides_are_found_by_the_rules_or_else_by_search(rules, monkeypatch):
    if not rules:
        monkeypatch.setattr("restride.simplifier.arithmetic.find_affine", lambda *_: None)
    merged = Layout.column_major((n, 6), bits=8).reshape(-1)
    assert merged.strides is None
    undone = merged.reshape((n, 6)).flip(1)
    for size in (2, 5):
        assert concrete((undone.offset, *undone.strides), {"n": size}) == (5 * size, 1, -size)


def test_a_stride_need_not_be_defined_where_its_axis_has_one_element():
    layout = Layout.from_offset((n,), lambda i: rs.where(i > 0, i * (60 // (n - 1)), 0), bits=8)
    (stride,) = layout.strides
    assert stride.evaluate({"n": 4}) == 20 and isinstance(stride.evaluate({"n": 1}), int)


def test_a_bend_in_one_of_very_many_elements_is_found():
    layout = Layout.from_offset((2**40,), lambda i: rs.where(rs.eq(i, 123_456_789), 0, i), bits=8)
    assert layout.strides is None
    assert layout.is_row_major().witness == {"c0": 123_456_789}


def test_unknown_is_never_read_as_no_strides(monkeypatch):
    monkeypatch.setattr("restride.layout.strides.decide", lambda *_: rs.Verdict("unknown"))
    layout = Layout.from_offset((n,), lambda i: i + rs.eq(i * i, 1234567**2), bits=8)  # Too rare to sample.
    with pytest.raises(rs.Undecided):
        _ = layout.strides
    assert simplest(layout).form == "element_offset"


def test_bit_offsets_between_elements():
    shifted = Layout.from_bit_offset((4,), lambda i: i * 6 + 2, bits=6)
    assert (shifted.strides, shifted.offset, shifted.is_row_major().status) == (None, None, "proved")
    padded = Layout.from_bit_offset((4, 5), lambda r, k: r * 32 + k * 6, bits=6)
    assert (padded.strides, padded.offset, padded[3].strides, padded[3].offset) == (None, 0, (1,), 16)
    assert simplest(shifted).form == simplest(padded).form == "bit_offset"


def test_given_strides_are_kept_until_the_layout_is_simplified():
    layout = Layout.strided((1, 4), (99, 2), bits=8)
    assert (layout.strides, layout.T.strides, simplest(layout).strides) == ((99, 2), (2, 99), (0, 2))
    assert Layout.strided((0, 4), (7, 2), bits=8).strides == (7, 2)
    assert Layout.from_offset((0, 4), lambda r, k: r ^ k, bits=8).strides == (0, 0)


def test_symbolic_density_holds_for_all_sizes_or_has_a_witness():
    pitched = Layout.strided((m, n), (rs.size("pitch"), 1), bits=8)
    for layout in (pitched, pitched.roll(n, 1)):
        point = layout.is_row_major().witness
        assert point["pitch"] != point["n"] and point["c1"] >= 1
        assert layout.is_row_major(assume=["pitch == n"]) and layout.is_row_major(assume=[m <= 1])
    assert Layout.row_major((m, n), bits=8).T.is_column_major()


def test_facts_decide_the_form():
    pitch = rs.size("pitch")
    layout = Layout.from_bit_offset((m, n), lambda r, k: (r * pitch + k) * 8, bits=8)
    assert simplest(layout) == Layout.strided((m, n), (pitch, 1), bits=8)
    assert simplest(layout, rs.eq(pitch, n)).form == "row_major"


def test_a_shape_that_may_be_empty_stays_so():
    k = rs.size("k", min=0)
    layout = Layout.from_offset((rs.minimum(k, 1), k), lambda r, c: r + c * c, bits=8)
    assert concrete(simplest(layout).shape, {"k": 0}) == (0, 0)


def test_a_swizzle_in_bits_becomes_one_in_elements():
    layout = Layout.from_bit_offset((8, 8), lambda r, k: r * 128 + (k ^ r) * 16, bits=16)
    assert simplest(layout).form == "element_offset"
