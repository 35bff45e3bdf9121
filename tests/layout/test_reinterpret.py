"""Layouts at another width, against brute force on their bits, NumPy and PyTorch."""

import numpy as np
import pytest
from helpers.view_chains import addresses, random_chain, random_start

import restride as rs
from restride.hardware import awq, swizzle


def recut(array, old, new, axis):
    """The addresses of the new elements, or None if a bit is left over or an element is not one run."""
    each_bit = np.moveaxis(array, axis, -1)[..., None] + np.arange(old)
    count, left_over = divmod(array.shape[axis] * old, new)
    if left_over:
        return None
    elements = each_bit.reshape(*each_bit.shape[:-2], count, new)
    return np.moveaxis(elements[..., 0], -1, axis) if (np.diff(elements) == 1).all() else None


def test_every_bit_is_kept_or_the_change_is_refused(rng):
    widened = refused = 0
    for _ in range(400):
        layout, array = random_chain(rng, *random_start(rng), rng.randint(0, 2))
        if not layout.rank:
            continue
        bits = rng.choice((1, 2, 3, 4, 8, 12, 2 * layout.bits, 2 * layout.bits, 3 * layout.bits))
        axis = rng.choice((-1, rng.randrange(layout.rank)))
        if (expected := recut(array, layout.bits, bits, axis)) is None:
            refused += 1
            with pytest.raises(rs.ArgumentError, match=r"do not fill whole|follow each other"):
                layout.reinterpret(bits=bits, axis=axis)
        else:
            widened += layout.bits % bits != 0
            result = layout.reinterpret(bits=bits, axis=axis)
            assert result.bits == bits
            assert np.array_equal(addresses(result), expected), (layout, bits, axis)
    assert min(widened, refused) > 15


def random_strided(rng):
    shape = tuple(rng.choice((1, 2, 3, 4, 8)) for _ in range(rng.randint(1, 3)))
    strides = (*(rng.choice((0, 3, 8, 16, 24)) for _ in shape[1:]), rng.choice((1, 1, 1, 2)))
    return shape, strides, rng.choice((0, 1, 8)), rng.choice((1, 2, 4, 8)), rng.choice((1, 2, 4, 8))


def test_numpy_views_have_the_same_addresses(rng):
    buffer, compared = np.zeros(4096, np.uint8), 0
    for _ in range(200):
        shape, strides, offset, old, new = random_strided(rng)
        array = np.ndarray(shape, f"i{old}", buffer, offset * old, [stride * old for stride in strides])
        layout = rs.Layout.strided(shape, strides, dtype=array.dtype, offset=offset)
        try:
            view = array.view(f"i{new}")
        except ValueError:
            if new > old:  # NumPy also refuses to narrow a strided axis, whose result has no strides.
                with pytest.raises(rs.ArgumentError):
                    layout.reinterpret(bits=8 * new)
            continue
        compared += 1
        start = view.ctypes.data - buffer.ctypes.data
        expected = (np.moveaxis(np.indices(view.shape), 0, -1) @ view.strides + start) * 8
        assert np.array_equal(addresses(layout.reinterpret(dtype=view.dtype)), expected)
    assert compared > 80


def test_pytorch_views_have_the_same_strides(rng):
    torch = pytest.importorskip("torch")
    dtypes, compared = {1: torch.int8, 2: torch.float16, 4: torch.float32, 8: torch.int64}, 0
    for _ in range(200):
        shape, strides, offset, old, new = random_strided(rng)
        try:
            view = torch.zeros(512, dtype=dtypes[old]).as_strided(shape, strides, offset).view(dtypes[new])
        except RuntimeError:
            continue
        compared += 1
        ours = rs.Layout.strided(shape, strides, dtype=dtypes[old], offset=offset).reinterpret(
            dtype=view.dtype
        )
        theirs = rs.Layout.strided(view.shape, view.stride(), dtype=view.dtype, offset=view.storage_offset())
        assert ours.form == "strided"
        assert np.array_equal(addresses(ours), addresses(theirs))
    assert compared > 80


def test_symbolic_sizes_must_all_allow_it():
    m, n = rs.size("m"), rs.size("n", multiple_of=4)
    for layout in (
        rs.Layout.row_major((m, n), bits=6),
        rs.Layout.strided((m, n), (n + 4, 1), bits=6, offset=m),
        rs.Layout.row_major((m, n), bits=6).roll(1, axis=0),
    ):
        for bits in (2, 8, 24):
            expected = recut(addresses(layout, {"m": 3, "n": 8}), 6, bits, -1)
            assert np.array_equal(addresses(layout.reinterpret(bits=bits), {"m": 3, "n": 8}), expected)
    with pytest.raises(rs.ArgumentError, match=r"multiple of 2 \(when m = "):
        rs.Layout.row_major((n, m), bits=8).reinterpret(bits=16)
    with pytest.raises(rs.ArgumentError, match="follow each other"):
        rs.Layout.strided((n,), (m,), bits=8).reinterpret(bits=16)


def test_a_swizzled_tile_widens_up_to_its_runs():
    tile = swizzle(rs.Layout.row_major((16, 64), bits=16), 3, 4, 3, unit="bytes")
    vectors = swizzle(rs.Layout.row_major((16, 8), bits=128), 3, 4, 3, unit="bytes")
    assert np.array_equal(addresses(tile.reinterpret(bits=128)), addresses(vectors))
    with pytest.raises(rs.ArgumentError, match="follow each other"):
        tile.reinterpret(bits=256)


def test_bad_input_is_explained():
    scalar, row = rs.Layout.row_major((), bits=16), rs.Layout.row_major((8,), bits=16)
    assert scalar.reinterpret(dtype="bf16") == scalar
    with pytest.raises(rs.ArgumentError, match="rank 0"):
        scalar.reinterpret(bits=8)
    with pytest.raises(rs.ArgumentError, match="follow each other"):
        awq((2, 8)).reinterpret(bits=32)
    with pytest.raises(rs.OutOfRangeError):
        row.reinterpret(bits=16, axis=1)
    with pytest.raises(rs.ArgumentTypeError, match="width"):
        row.reinterpret()
