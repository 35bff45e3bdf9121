"""Whole accesses and the search for swizzles, against a model that serves one word of a bank in a pass."""

import itertools
import pickle

import numpy as np
import pytest
from helpers.sizes import sampled

import restride as rs
from restride import hardware as hw

Layout, IndexMap = rs.Layout, rs.IndexMap


def serve(offsets, size, vector, banks=32, warp=32):
    """Each phase's passes, and the collisions, for offsets by (thread, value) of `size`-byte elements."""
    together = min(warp, banks * 4 // max(vector * size, 4))
    passes, collisions = [], []
    for start, first in itertools.product(
        range(0, len(offsets[0]), vector), range(0, len(offsets), together)
    ):
        wants = {
            (thread, (offset * size + byte) // 4)
            for thread in range(first, min(first + together, len(offsets)))
            for offset in offsets[thread][start : start + vector]
            for byte in range(size)
        }
        waiting, late = {word for _, word in wants}, set()
        passes.append(0)
        while waiting:
            waiting -= set({word % banks: word for word in waiting}.values())
            late |= {word % banks for word in waiting}
            passes[-1] += 1
        for bank in sorted(late):
            threads = sorted({thread for thread, word in wants if word % banks == bank})
            collisions.append((start // vector, bank, tuple(threads)))
    return tuple(passes), tuple(collisions)


def offsets_of(layout):
    table = [layout.bit_offset(at) // layout.bits for at in np.ndindex(layout.shape)]
    return np.reshape(table, layout.shape)


def count(tile, accesses, **hardware):
    return sum(hw.bank_conflicts(tile.apply(each), **hardware).conflicts for each in accesses)


def test_a_whole_access_matches_the_model(rng):
    for _ in range(sampled(120)):
        size = rng.choice((1, 2, 4, 8))
        vector = rng.choice([v for v in (1, 2, 4, 8, 16) if v * size <= 16])
        banks, warp = rng.choice([(32, 32), (32, 64), (64, 64), (64, 32), (16, 8)])
        threads, pieces, loops = rng.choice((7, 32, 70)), rng.randint(1, 3), rng.randint(1, 4)
        a, b, c, m = rng.randrange(5), rng.randrange(70), rng.randrange(9), rng.randint(1, 300)

        def offset(t, v, k, a=a, b=b, c=c, m=m, vector=vector):
            return ((t * t * a + t * (b + k * c)) % m + v // vector * 1001) * vector + v % vector

        k = rs.var("k", loops)
        access = Layout.from_offset(
            (threads, pieces * vector), lambda t, v, k=k: offset(t, v, k), bits=size * 8
        )
        found = hw.bank_conflicts(access, banks=banks, warp_size=warp)
        each = [
            serve(offset(*np.indices(access.shape), k).tolist(), size, vector, banks, warp)
            for k in range(loops)
        ]
        worst = max(range(loops), key=lambda k, each=each: (max(each[k][0]), sum(each[k][0])))
        assert (found.vector, found.at.get("k", 0)) == (vector, worst)
        assert (found.phases, found.collisions) == each[worst]


def test_counts_match_tensor_layouts(rng):
    tl = pytest.importorskip("tensor_layouts")
    analysis = pytest.importorskip("tensor_layouts.analysis")
    for _ in range(sampled(60)):
        size, vector = rng.choice([(2, 1), (2, 2), (2, 8), (4, 1), (4, 2), (4, 4), (1, 16)])
        banks = rng.choice((32, 64))
        shape, stride = ((8, 8), vector), ((rng.randrange(40) * vector, rng.randrange(9) * vector), 1)
        mix = rng.randint(0, 3), rng.randint(4, 5), rng.randint(3, 4)
        theirs = analysis.per_group_bank_conflicts(
            tl.compose(tl.Swizzle(*mix), tl.Layout(shape, stride)),
            element_bytes=size,
            num_banks=banks,
            group_size=banks * 4 // max(4, size * vector),
        )
        ours = hw.swizzle(hw.from_cute(shape, stride, bits=size * 8), *mix, unit="elements")
        found = hw.bank_conflicts(ours, banks=banks, warp_size=64)
        assert found.phases == tuple(group["max_ways"] for group in theirs["groups"])
        for _, bank, threads in found.collisions:
            assert threads in [
                tuple(sorted(set(g["bank_to_threads"].get(bank, ())))) for g in theirs["groups"]
            ]


@pytest.mark.parametrize(
    ("access", "vector", "phases"),
    [
        (Layout.strided((32, 2), (4, 2), bits=32), 1, (4, 4)),
        (Layout.strided((32, 2), (2, 0), bits=32), 1, (2, 2)),
        (Layout.row_major((32, 8), bits=32), 4, (2,) * 8),
        (Layout.row_major((32, 3), bits=32), 1, (1, 1, 1)),
        (Layout.row_major((32, 2, 2), bits=32), 2, (2,) * 4),
        (Layout.strided((32, 8), (33, 1), bits=32), 1, (1,) * 8),
        (Layout.strided((32, 4), (33, 1), bits=32)[..., None], 1, (1,) * 4),
        (Layout.strided((2,), (2**100,), bits=32), 1, (2,)),
    ],
)
def test_values_are_cut_into_the_widest_whole_vectors(access, vector, phases):
    found = hw.bank_conflicts(access)
    assert (found.vector, found.phases) == (vector, phases)


def test_loop_indices_keep_to_their_ranges():
    i = rs.var("i", 7)
    j, even = rs.var("j", i), rs.size("even", min=3, max=15, multiple_of=6)
    found = hw.bank_conflicts(Layout.strided(32, i * 2 + j + 1, bits=32))
    assert (found.ways, found.at) == (16, {"i": 6, "j": 3})
    assert hw.bank_conflicts(Layout.strided(32, even, bits=32)).at == {"even": 12}
    copy = pickle.loads(pickle.dumps(found))
    assert (copy.at, copy.collisions, hash(copy)) == (found.at, found.collisions, hash(found))
    assert found == hw.BankConflicts((16,))


def attention(head, bits, rows=16):
    vector = 128 // bits
    k = rs.var("k", head // vector // 2)
    store = IndexMap.identity((rows, head)).reshape((-1, 32, vector)).swapaxes(0, 1)
    load = IndexMap.from_function(
        (32, vector), lambda t, v: (t % 16, (k * 2 + t // 16) * vector + v), source=(rows, head)
    )
    return Layout.row_major((rows, head), bits=bits), store, load


@pytest.mark.parametrize(
    ("head", "bits"), [*((head, 16) for head in (32, 64, 80, 96, 128, 160, 192, 256)), (96, 8), (40, 32)]
)
def test_stores_and_ldmatrix_get_a_cute_swizzle_without_conflicts(head, bits):
    tile, store, load = attention(head, bits)
    found, vector = hw.find_swizzle(tile, [store, load]), 128 // bits
    table = offsets_of(found)
    assert sorted(table.ravel()) == list(range(16 * head))
    vectors = table.reshape(-1, vector)
    assert (vectors == vectors[:, :1] // vector * vector + np.arange(vector)).all()
    assert set(serve(vectors.tolist(), bits // 8, vector)[0]) == {1}
    assert set(serve(table.tolist(), bits // 8, vector)[0]) == {1}
    assert hw.to_cute(found).startswith("Sw<")


@pytest.mark.parametrize(("side", "banks"), [(32, 32), (64, 64)])
def test_a_transpose_is_freed_of_conflicts(side, banks):
    k, whole = rs.var("k", side), IndexMap.identity((side, side))
    tile = Layout.row_major((side, side), dtype="f32")
    found = hw.find_swizzle(tile, [whole[k], whole[:, k]], banks=banks, warp_size=banks)
    table = offsets_of(found)
    assert {
        *serve(table.tolist(), 4, 1, banks, banks)[0],
        *serve(table.T.tolist(), 4, 1, banks, banks)[0],
    } == {1}
    assert hw.find_swizzle(tile, [whole[k]]) is hw.find_swizzle(tile, []) is tile


def spanned(columns, size):
    """Thread t reads the XOR of the columns that its bits choose."""
    table = [0]
    for column in columns:
        table += [entry ^ column for entry in table]
    return IndexMap.from_array(table, source=(size,))


def test_no_xor_beats_the_elimination_on_linear_accesses(rng):
    """With 4 banks, a layout's banks are two parities of 5 address bits, and every pair is tried."""
    tile, parity = Layout.row_major(32, bits=32), np.array([k.bit_count() % 2 for k in range(32)])
    for _ in range(sampled(30)):
        accesses = [spanned(rng.sample(range(1, 32), 2), 32) for _ in range(rng.randint(2, 5))]
        words = [np.unique(offsets_of(tile.apply(each))) for each in accesses]
        least = min(
            sum(np.bincount(parity[each & a] * 2 + parity[each & b]).max() - 1 for each in words)
            for a, b in itertools.combinations(range(1, 32), 2)
        )
        found = hw.find_swizzle(tile, accesses, banks=4)
        assert count(found, accesses, banks=4) <= least
        assert len(set(offsets_of(found).tolist())) == 32


def test_another_xor_is_taken_before_padding(rng):
    tile = Layout.row_major(4096, bits=32)
    for _ in range(sampled(8)):
        accesses = [spanned(rng.sample(range(1, 4096), 5), 4096) for _ in range(2)]
        found = hw.find_swizzle(tile, accesses)
        assert (count(found, accesses), found.span()) == (0, tile.span())


def test_the_least_padding_is_taken_where_no_xor_helps():
    tile, whole = Layout.strided((48, 33), (34, 1), bits=32), IndexMap.identity((48, 33))
    top, k = rs.var("top", 17), rs.var("k", 33)
    accesses = [whole[top, :32], whole[top, 1:], whole[top : top + 32, k]]
    assert hw.find_swizzle(tile, accesses) == Layout.strided((48, 33), (35, 1), bits=32)


def test_rows_of_no_power_of_two_are_cut_into_blocks_that_cute_can_write():
    tile, whole = Layout.row_major((32, 40), bits=32), IndexMap.identity((32, 40))
    accesses = [whole[..., None], whole.T[1:33, :, None]]
    found = hw.find_swizzle(tile, accesses)
    assert (count(found, accesses), hw.to_cute(found)) == (0, "Sw<5,0,5> o _0 o (32,(8,5)):(8,(1,256))")


def test_any_tile_stays_injective_with_whole_vectors_and_gets_no_worse(rng):
    for _ in range(sampled(30)):
        bits, vector = rng.choice([(4, 16), (8, 1), (16, 1), (16, 4), (16, 8), (32, 2), (64, 1), (64, 2)])
        rows, chunks = rng.choice((5, 8, 24)), rng.choice((3, 4, 12, 16))
        shape = rows, chunks * vector
        pitch, start = (chunks + rng.choice((0, 0, 4))) * vector, rng.choice((0, 0, 5)) * vector
        tile = Layout.strided(shape, (pitch, 1), bits=bits, offset=start)
        if rng.random() < 0.3:
            tile = Layout.from_bit_offset(shape, lambda *at, tile=tile: tile.bit_offset(at), bits=bits)
        pieces = IndexMap.identity(shape).reshape((rows, chunks, vector))
        accesses = [
            pieces,
            pieces.swapaxes(0, 1),
            pieces.reshape((-1, vector))[::3, :1].pad(((1, 2), (0, 0))),
        ]
        found = hw.find_swizzle(tile, accesses)
        table = offsets_of(found).reshape(-1, vector)
        assert len(np.unique(table)) == table.size and table.min() >= 0
        assert (table == table[:, :1] // vector * vector + np.arange(vector)).all()
        assert found is tile or count(found, accesses) < count(tile, accesses)


TILE, WHOLE, K = Layout.row_major((8, 8), bits=16), IndexMap.identity((8, 8)), rs.var("k", 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: hw.bank_conflicts(TILE, banks=48), ValueError, "banks is a power of two"),
        (lambda: hw.bank_conflicts(TILE, warp_size=0), ValueError, "warp_size is a power of two"),
        (lambda: hw.bank_conflicts(TILE, banks=32.0), TypeError, "banks must be an integer"),
        (lambda: hw.bank_conflicts(Layout.row_major(8, bits=6)), ValueError, "6 bits"),
        (lambda: hw.bank_conflicts(Layout.row_major((8, K), bits=8)), ValueError, "in place of k"),
        (
            lambda: hw.bank_conflicts(Layout.strided((8, 2), (K, 1), bits=8)),
            ValueError,
            "misaligned at k = 1",
        ),
        (lambda: hw.bank_conflicts(Layout.strided(8, rs.var("i", 2**40), bits=8)), rs.LimitError, "narrow"),
        (
            lambda: hw.bank_conflicts(Layout.from_offset(8, lambda t: 8 // t, bits=8)),
            rs.UndefinedError,
            "zero",
        ),
        (lambda: hw.find_swizzle(TILE, WHOLE), TypeError, "a list of index maps"),
        (lambda: hw.find_swizzle(TILE, [WHOLE[1:].T, IndexMap.identity(8)]), ValueError, "reads the shape"),
        (lambda: hw.find_swizzle(TILE[0].broadcast_to((8, 8)), [WHOLE]), ValueError, "two elements"),
        (lambda: hw.find_swizzle(Layout.strided(8, K, bits=8), []), ValueError, "in place of k"),
        (lambda: hw.find_swizzle(Layout.strided(8, 2**20, bits=8), []), rs.LimitError, "1,048,576"),
        (lambda: hw.find_swizzle(Layout.row_major(8, bits=6), []), ValueError, "6 bits"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rs.RestrideError)
