"""The properties of layouts and index maps that look indices up, against every content of small tables."""

import itertools

import numpy as np
import pytest
from helpers.brute_force import brute_value
from helpers.sizes import FULL, thinned
from helpers.view_chains import brute_dense, brute_strides

import restride as rs
from restride import IndexMap, Layout
from restride import hardware as hw

tokens, d, count, batch, each = (rs.size(name) for name in ("tokens", "d", "count", "batch", "each"))


def paged(pages, length, width):
    return Layout.from_offset(
        (length, width), lambda t, k: (pages[t // 16] * 16 + t % 16) * width + k, bits=16
    )


def paged_heads(pages, sequences, blocks, width):
    def offset(b, h, t, k):
        return ((pages[b * blocks + t // 16] * 8 + h) * 16 + t % 16) * width + k

    return Layout.from_offset((sequences, 8, blocks * 16, width), offset, bits=16)


CACHES = [
    (64, 1000, lambda pages: paged(pages, 1024, 128)),
    (2**24, 2**30, lambda pages: paged(pages, 2**28, 128)),
    (count, None, lambda pages: paged(pages, tokens, d)),
    (rs.cdiv(tokens, 16), count, lambda pages: paged(pages, tokens, d).pad(1)),
    (batch * each, count, lambda pages: paged_heads(pages, batch, each, d)),
    (2**20, 2**21, lambda pages: paged_heads(pages, 256, 4096, 128)),
]


@pytest.mark.parametrize(("length", "values", "make"), CACHES if FULL else CACHES[1:3])
def test_a_paged_cache_is_injective_when_its_table_is(length, values, make):
    assert make(rs.table("pages", length, values=values, injective=True)).is_injective().method == "inversion"
    cache = make(rs.table("pages", length, values=values))
    point = cache.is_injective().witness
    other = point | {var.name: point[f"{var.name}'"] for var in cache.coords}
    assert point != other
    assert len(point["pages"]) == 2
    assert brute_value(cache.exprs[0], point) == brute_value(cache.exprs[0], other) is not None


SHAPES = [
    lambda t: Layout.from_offset((3, 2), lambda i, j: t[i] * 2 + j, bits=8),
    lambda t: Layout.from_offset((3, 2), lambda i, j: t[i] + j, bits=8),
    lambda t: Layout.from_offset((3, 2), lambda i, j: t[0] * 4 + i * 2 + j, bits=8),
    lambda t: Layout.from_offset((2, 2), lambda i, j: t[i + j], bits=8),
    lambda t: Layout.from_offset((3, 2), lambda i, j: t[t[i]] - j * 3, bits=8),
    lambda t: Layout.strided((3, 2), (t[1], 1), bits=8),
    lambda t: Layout.from_offset((3, 2), lambda i, j: (t[i] - t[i]) + i * 2 + j, bits=8),
]


@pytest.mark.parametrize("make", thinned(SHAPES))
@pytest.mark.parametrize("injective", [False, True])
def test_answers_hold_for_every_content(make, injective):
    contents = list(itertools.permutations(range(3)) if injective else itertools.product(range(3), repeat=3))
    unknown = make(rs.table("t", 3, values=3, injective=injective))
    known = [make(rs.table("t", content)) for content in contents]
    arrays = [
        np.array([one.bit_offset(c) for c in np.ndindex(one.shape)]).reshape(one.shape) for one in known
    ]
    far = Layout.strided((), (), bits=8, offset=5)
    for layout, cases in [
        (unknown, arrays),
        *((known[k], [arrays[k]]) for k in thinned(range(0, len(known), 4))),
    ]:
        assert bool(layout.is_injective()) == all(len(np.unique(a)) == a.size for a in cases)
        assert bool(layout.pad(1).is_injective()) == bool(layout.is_injective())
        assert bool(layout.overlaps(far)) == any(40 in a for a in cases)
        assert bool(layout.is_row_major()) == all(brute_dense(a, 8, "C") for a in cases)
        assert bool(layout.can_view(-1)) == all(brute_strides(a.ravel(), 8) is not None for a in cases)
        assert layout.vector_length() == (2 if all((np.diff(a) == 8).all() for a in cases) else 1)
        is_dense = all(brute_dense(a, 8, "C") or brute_dense(a, 8, "F") for a in cases)
        assert layout.is_dense().status in ("proved" if is_dense else "refuted", "unknown")
    for one, array in zip(known, arrays, strict=True):
        assert one.span() == (array.min(), array.max() + 8)
    try:
        ends = unknown.span()
    except rs.Undecided:
        return
    for content, array in zip(contents, arrays, strict=True):
        found = [end if isinstance(end, int) else end.evaluate({"t": content}) for end in ends]
        assert found == [array.min(), array.max() + 8]


def test_facts_about_entries_count():
    t = rs.table("t", 2, values=9)
    rows = Layout.from_offset((2, 4), lambda i, j: t[i] * 4 + j, bits=8)
    assert not rows.is_injective()
    assert rows.is_injective(assume=[t[0] < t[1]])
    assert rows.is_row_major(assume=[rs.eq(t[0] + 1, t[1])])


def test_a_mask_may_read_a_table():
    lengths = rs.table("lengths", 4, values=9)
    ragged = Layout.from_offset((4, 8), lambda b, t: b * 8 + t, bits=8, valid=lambda b, t: t < lengths[b])
    assert ragged.is_injective()
    assert ragged[0].span()[1].evaluate({"lengths": [5]}) == 40
    content = ragged.is_row_major().witness["lengths"]
    assert (np.diff([b * 8 + t for b in range(4) for t in range(content[b])]) > 1).any()
    with pytest.raises(rs.ArgumentError, match="no strides even before"):
        paged(rs.table("pages", 2, values=9), 32, 2).pad(((1, 0), (0, 0))).blocking_axes(-1)


def test_known_tables_are_exact_and_have_inverses():
    pages = rs.table("pages", [7, 2, 5, 2])
    assert paged(pages, 48, d).is_injective()
    assert not paged(pages, 49, d).is_injective()
    assert [end.evaluate({"d": 3}) for end in paged(pages, 48, d).span()] == [32 * 48, 128 * 48]
    gather = IndexMap.from_function((3, d), lambda i, k: (pages[i], k), source=(8, d))
    assert rs.equivalent(gather.left_inverse().apply(gather), IndexMap.identity((3, d)))
    order = rs.table("order", count, values=count, injective=True)
    shuffle = IndexMap.from_function(count, lambda i: order[i], source=count)
    assert shuffle.is_bijective()
    with pytest.raises(rs.Undecided, match="no closed form"):
        shuffle.inverse()


def test_what_needs_addresses_names_the_table():
    cache = paged(rs.table("pages", 2, values=9), 32, 4)
    for ask in (hw.bank_conflicts, hw.to_cute):
        with pytest.raises(rs.ArgumentError, match="in place of pages"):
            ask(cache)
    with pytest.raises(rs.Undecided, match="every content of pages"):
        cache.span()
    assert hw.bank_conflicts(paged(rs.table("pages", [3, 1]), 32, 4)).ways == 1


def test_a_fact_in_text_may_name_a_table():
    order = rs.table("order", 3, values=3, injective=True)
    gathered = Layout.from_offset((3,), lambda k: order[k], bits=8)
    facts = ["order[0] == 0", "order[1] == 1"]
    assert not gathered.is_row_major() and gathered.is_row_major(assume=facts)
    assert gathered[:1].overlaps(Layout.row_major((1,), bits=8), assume=facts[0])
    assert rs.equivalent(gathered, Layout.row_major((3,), bits=8), assume=facts)
    halves = IndexMap.from_function((2,), lambda k: (order[k] // 2,), source=(2,))
    assert not halves.is_injective() and halves.is_injective(assume="order[0] == 2")


def test_an_entry_past_the_end_of_its_table_says_so():
    order = rs.table("order", 3, values=3)
    with pytest.raises(rs.UndefinedError, match=r"reads outside a table \(when c0 = 3\)"):
        IndexMap.from_function((4,), lambda k: (order[k],), source=(3,))
