"""PyTorch tensors as layouts: real, meta and fake."""

import numpy as np
import pytest
import sympy
from helpers.arrays import Wrapped, bit_offsets, random_view

import restride as rs

torch = pytest.importorskip("torch")
FORWARD = (1, 1, 2, 3)


def fake(*shapes):
    """A ShapeEnv, and tensors in it whose sizes are all symbolic."""
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    mode = FakeTensorMode(shape_env=ShapeEnv())
    return mode.shape_env, *[mode.from_tensor(torch.empty(shape), static_shapes=False) for shape in shapes]


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_views_agree_with_the_elements_that_they_read(rng, device):
    numbered = torch.arange(60).reshape(3, 4, 5)
    base = numbered.to(device)
    for _ in range(60):
        state = rng.getstate()
        read = [random_view(rng, numbered, steps=FORWARD).flatten().tolist() for _ in range(2)]
        rng.setstate(state)
        x, y = (random_view(rng, base, steps=FORWARD) for _ in range(2))
        layout = rs.Layout.of(x, base=base)
        assert bit_offsets(layout) == [place * 64 for place in read[0]]
        assert layout.apply(numbered).flatten().tolist() == read[0]
        assert rs.equivalent(layout.apply(base), x)
        assert bool(rs.overlaps(x, y)) == bool(set(read[0]) & set(read[1]))
        assert not rs.overlaps(x, base.clone())


@pytest.mark.parametrize(
    ("dtype", "bits"), [("bool", 8), ("bfloat16", 16), ("float8_e4m3fn", 8), ("complex128", 128)]
)
def test_the_width_is_the_item_size_also_through_dlpack(dtype, bits):
    x = torch.empty((4, 6), dtype=getattr(torch, dtype)).T[1:]
    assert rs.Layout.of(x) == rs.Layout.of(Wrapped(x)) == rs.Layout.strided((5, 4), (1, 6), bits=bits)
    assert rs.overlaps(x, Wrapped(x))


def test_channels_last_parameters_and_lazy_conjugates():
    image = torch.empty(2, 3, 4, 5).to(memory_format=torch.channels_last)
    nhwc = rs.Layout.row_major((2, 4, 5, 3), bits=32)
    rs.testing.assert_equivalent(torch.nn.Parameter(image), nhwc.rearrange("n h w c -> n c h w"))
    assert nhwc.apply(image).is_contiguous()
    z = torch.tensor([1 + 2j, 3 + 4j])
    assert rs.Layout.of(z.conj().imag, base=z) == rs.Layout.strided((2,), (2,), bits=32, offset=1)
    assert rs.overlaps(z.conj(), z.imag) and not rs.overlaps(z.conj().imag, z.real)
    assert rs.Layout.of(z[1:], base=z).apply(z.conj()).tolist() == [3 - 4j]


def test_numpy_and_torch_share_addresses():
    x = np.zeros(12, "f4")
    head, tail = torch.from_numpy(x[:7]), torch.from_numpy(x[6:])
    assert rs.overlaps(head, tail) and rs.overlaps(x[6:7], tail) and not rs.overlaps(head[:6], tail)
    assert (
        rs.Layout.of(torch.from_numpy(x[9:]), base=head).offset == rs.Layout.of(tail[3:], base=x).offset == 9
    )
    assert not rs.overlaps(head, head.to("meta"))
    with pytest.raises(rs.ArgumentError, match="separate allocations"):
        rs.Layout.of(head.clone(), base=head)


def test_a_view_of_a_tensor_stays_in_it_and_keeps_its_gradient():
    whole = torch.arange(10.0, requires_grad=True)
    layout = rs.Layout.strided((2,), (3,), bits=32)
    layout.apply(whole[4:8]).sum().backward()
    assert whole.grad.nonzero().flatten().tolist() == [4, 7]
    with pytest.raises(rs.OutOfRangeError):
        layout.apply(whole[4:7])
    with pytest.raises(rs.ArgumentError, match="no negative strides"):
        layout.flip().apply(whole)
    assert rs.Layout.strided((1,), (-1,), bits=32, offset=2).apply(whole).tolist() == [2]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.eye(2).to_sparse(), "sparse_coo has no strides"),
        (lambda: torch.eye(2).to_sparse_csr(), "sparse_csr has no strides"),
        (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]), "nested"),
        (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged), "nested"),
        (lambda: torch.nn.UninitializedParameter(), "uninitialized"),
        (lambda: torch.quantize_per_tensor(torch.ones(4), 1.0, 0, torch.quint4x2), "packs several"),
    ],
)
def test_a_tensor_without_strides_is_refused(make, cause):
    with pytest.raises(rs.ArgumentError, match=cause):
        rs.Layout.of(make())


def test_hidden_memory_is_never_said_not_to_overlap():
    from torch.testing._internal.two_tensor import TwoTensor

    inner, found = torch.ones(3, 4), []
    torch.vmap(lambda row: found.append(rs.overlaps(row, inner).status) or row)(inner)
    assert [*found, rs.overlaps(TwoTensor(inner, inner), inner).status] == ["unknown", "unknown"]


def test_symbolic_sizes_are_read_without_a_guard():
    environment, x = fake((4, 6, 8))
    view, halves = x[1:, :, ::2].permute(2, 0, 1), x.view(torch.int16)
    even, odd = x[:, :, 0], x[:, :, 1]
    guards = len(environment.guards)
    whole = rs.Layout.of(x)
    assert [(extent.low.value, extent.high) for extent in whole.shape] == [(2, None)] * 3
    assert whole.is_row_major()
    rs.testing.assert_equivalent(rs.Layout.of(view, base=x), whole[1:, :, ::2].permute(2, 0, 1))
    rs.testing.assert_equivalent(halves, whole.reinterpret(bits=16))
    assert rs.overlaps(view, halves) and not rs.overlaps(even, odd)
    with pytest.raises(rs.ArgumentError, match="the buffer is symbolic"):
        rs.Layout.row_major((2,), bits=32).apply(x)
    assert len(environment.guards) == guards


def test_a_symbolic_number_is_not_fixed_at_its_present_value():
    environment, x = fake((4, 6))
    rows, columns = x.shape
    whole = rs.Layout.of(x)
    assert rs.Layout.strided(x.shape, x.stride(), dtype=x.dtype) == whole
    assert rs.equivalent(whole, rs.Layout.row_major((4, 6), bits=32)).status == "refuted"
    assert whole[rows - 1 :].reshape((columns,)).shape == whole.shape[1:]
    i, j = rs.var("i", rows), rs.var("j", columns)
    assert rs.simplify((columns * i + j) // columns) is i
    assert not rs.equivalent(j % 8, j) and rs.equivalent(j % 8, j, assume=[columns <= 8])
    k, symbol = sympy.Symbol("k"), columns.node.expr
    assert rs.simplify(k % symbol, vars={k: columns}) is k
    assert rs.simplify(sympy.floor(symbol / 9), assume=[columns <= 8]) == 0
    assert not environment.guards


def test_what_the_shape_env_knows_of_a_size_is_kept():
    _, x, y = fake((12, 5), (12, 5))
    torch._check(x.shape[0] % 4 == 0)
    torch._check(x.shape[0] <= 64)
    torch._check(x.shape[1] == 5)
    rows, columns = rs.Layout.of(x).shape
    assert (rows.multiple_of, rows.high.value, columns) == (4, 65, 5)
    assert rs.equivalent(x.view(4, -1, 5).view(x.shape), x)
    assert not rs.overlaps(x, y)


def test_one_name_in_two_shape_envs_is_not_one_size():
    (_, x), (_, y) = fake((4,)), fake((6,))
    with pytest.raises(rs.ArgumentError, match="different ShapeEnvs"):
        rs.equivalent(x, y)


@pytest.mark.filterwarnings("error")
def test_comparing_tensors_in_separate_storages_warns():
    w = torch.ones(3, 3)
    for other in (w.T.contiguous(), np.ones((3, 3), "f4"), torch._lazy_clone(w)):
        with pytest.warns(UserWarning, match="separate buffers"):
            rs.testing.assert_equivalent(other, w)
    rs.testing.assert_equivalent(w, w.numpy())
    rs.testing.assert_equivalent(w[0], w[2])
    rs.testing.assert_equivalent(w.to("meta"), w.to("meta"))


def test_a_copy_on_write_tensor_stays_one():
    source = torch.arange(12.0).reshape(3, 4)
    clone = torch._lazy_clone(source)
    assert not rs.overlaps(source, clone)
    assert rs.overlaps(clone[1], clone[:, 2]) and not rs.overlaps(clone[0], clone[1])
    assert rs.Layout.of(clone[1:], base=clone).offset == 4
    assert rs.equivalent(rs.Layout.of(clone).apply(clone), clone)
    with pytest.raises(rs.ArgumentError, match="separate allocations"):
        rs.Layout.of(clone, base=source)
    assert torch._C._is_cow_tensor(source) and torch._C._is_cow_tensor(clone)


def test_uint4_takes_a_byte_in_a_tensor():
    x = torch.empty((2, 4), dtype=torch.uint4)
    with pytest.raises(rs.ArgumentError, match=r"one element a byte.*bits=8"):
        rs.Layout.row_major(x.shape, dtype=x.dtype).apply(x)


def test_subclasses_with_a_storage_have_addresses():
    class Tagged(torch.Tensor):
        pass

    x = torch.ones(4)
    assert rs.overlaps(torch.nn.Parameter(x), x) and rs.overlaps(x.as_subclass(Tagged), x)
    weight = torch.nn.Parameter(clone := torch._lazy_clone(x))
    assert rs.overlaps(weight, clone) and torch._C._is_cow_tensor(clone)
