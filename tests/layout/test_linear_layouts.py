"""Linear layouts in both directions, against brute force and Triton's own `LinearLayout`."""

import numpy as np
import pytest
from helpers.sizes import sampled

import restride as rs
from restride.hardware import from_bases, to_bases

from_function = rs.IndexMap.from_function


def xor_bases(bases, coord, rank):
    total = np.zeros(rank, int)
    for axis, index in zip(bases, coord, strict=True):
        for bit, basis in enumerate(axis):
            total ^= np.array(basis) * (index >> bit & 1)
    return tuple(total.tolist())


def test_bases_agree_with_brute_force_however_the_map_is_spelled(rng):
    for _ in range(sampled(30)):
        source = [rng.choice((1, 2, 8)) for _ in range(rng.randint(1, 2))]
        counts = [rng.randint(0, 3) for _ in range(rng.randint(1, 2))]
        bases = [[[rng.randrange(n) for n in source] for _ in range(count)] for count in counts]
        m = from_bases(bases, source=source)
        expected = [xor_bases(bases, coord, len(source)) for coord in np.ndindex(m.shape)]
        assert [m(coord) for coord in np.ndindex(m.shape)] == expected
        positions = np.ravel_multi_index(np.transpose(expected), source).reshape(m.shape)
        for spelling in (m, rs.simplify(m), rs.IndexMap.from_array(positions, source=source)):
            assert to_bases(spelling) == bases
        if max(source) > 1 and sum(counts) > 1:
            positions.flat[-1] ^= 1
            assert to_bases(rs.IndexMap.from_array(positions, source=source)) is None


def test_large_maps_need_no_search():
    n = 2**40
    gray = [[[1]] + [[3 << k] for k in range(39)]]
    assert to_bases(from_function(n, lambda i: i ^ i // 2, source=n)) == gray
    assert to_bases(from_function(n, lambda i: (i | i // 2) - (i & i // 2), source=n)) == gray
    assert to_bases(from_function(n, lambda i: i // 3 * 3 + i % 3, source=n)) == [
        [[1 << k] for k in range(40)]
    ]
    assert to_bases(from_function(n, lambda i: i ^ rs.eq(i, n - 77), source=n)) is None
    m = from_bases(gray)
    assert to_bases(m.inverse().apply(m)) == to_bases(rs.IndexMap.identity(n))


def test_what_has_no_bases():
    identity = rs.IndexMap.identity
    carry = from_function((2, 2), lambda a, b: a + b, source=4)
    for m in (identity(6), identity(0), identity(8)[::-1], identity(6).pad((0, 2)), carry):
        assert to_bases(m) is None
    assert to_bases(identity(rs.size("n", min=4))[:4]) == [[[1], [2]]]
    with pytest.raises(rs.ArgumentError, match="in place of n"):
        to_bases(identity(rs.size("n")))
    with pytest.raises(rs.ArgumentError, match="in place of order"):
        to_bases(from_function(4, lambda i: rs.table("order", 4, values=4)[i], source=4))


def test_sources():
    assert from_bases({"register": [[0, 0], [0, 5]], "lane": []}).source == (1, 8)
    assert from_bases([[[1], [4]]], source=6)(3) == (5,)
    assert from_bases([[], []], source=(3, 4))(0, 0) == (0, 0)
    for bases, message in [
        ([[[2], [4]]], "out of range"),
        ([[[-1]]], "negative"),
        ([[[1, 0]]], "one entry for each axis"),
        ([[1, 2]], "in place of a list"),
        ([[[0]] * 300], "past the limit"),
    ]:
        with pytest.raises(rs.RestrideError, match=message):
            from_bases(bases, source=6)


def test_layouts_agree_with_triton(rng):
    gl = pytest.importorskip("triton.experimental.gluon.language")
    from triton._C.libtriton import gluon_ir, ir, linear_layout

    context = ir.context()
    ir.load_dialects(context)
    builder, shape = gluon_ir.GluonOpBuilder(context), [32, 64]

    def read(layout, names):
        linear = builder.to_linear_layout(layout._to_ir(builder), shape)
        bases = [(name, getattr(linear, f"{name.replace('register', 'reg')}_bases")) for name in names]
        theirs, ours = (
            linear_layout.LinearLayout.from_bases(bases, ["row", "column"], shape),
            from_bases(linear),
        )
        assert ours == from_bases(theirs) and ours.source == tuple(shape)
        assert to_bases(rs.simplify(ours)) == [axis for _, axis in bases]
        assert bool(ours.is_injective()) == theirs.is_injective()
        for _ in range(20):
            coord = [rng.randrange(extent) for extent in ours.shape]
            found = theirs.apply(dict(zip(names, coord, strict=True)))
            assert ours(coord) == (found["row"], found["column"])
        return theirs, ours

    mma = gl.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
    registers = [
        read(layout, ["register", "lane", "warp", "block"])
        for layout in (
            gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0]),
            gl.BlockedLayout([4, 1], [32, 1], [1, 4], [0, 1]),  # Lanes past the rows hold copies.
            mma,
            gl.DotOperandLayout(0, mma, 2),
        )
    ]
    for shared in (gl.SwizzledSharedLayout(8, 2, 4, [1, 0]), gl.NVMMASharedLayout(128, 16, 2)):
        their_memory, memory = read(shared, ["offset", "block"])
        assert rs.equivalent(memory.inverse(), from_bases(their_memory.invert()))
        for theirs, ours in registers:
            their_offsets, offsets = (
                theirs.invert_and_compose(their_memory),
                memory.left_inverse().apply(ours),
            )
            assert to_bases(offsets) == [axis for _, axis in their_offsets.bases]
            assert rs.equivalent(memory.apply(offsets), from_bases(their_offsets.compose(their_memory)))
