"""Traces of PyTorch functions, against running those functions."""

import contextlib
import copy
import math
import subprocess
import sys

import numpy as np
import pytest
from helpers.sizes import FULL
from helpers.traced_chains import (
    axis,
    check_against_running,
    indices,
    key,
    numbered,
    order,
    random_chain,
    read_through,
    sizes_and_shapes,
    two_axes,
)

import restride as rs

torch = pytest.importorskip("torch")
einops = pytest.importorskip("einops")
layers = pytest.importorskip("einops.layers.torch")
F, nn = torch.nn.functional, torch.nn
pytestmark = pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")

b, c, h, w, k = map(rs.size, "bchwk")
POINTS = [dict(zip("bchwk", sizes, strict=True)) for sizes in ([1] * 5, [2, 1, 1, 2, 2], [1, 2, 2, 1, 3])]
STATIC = (2, 4, 6, 4)
SYMBOLIC = (b, 4 * c, 2 * h + 2, 4 * w)
NAMES = {"torch": torch, "F": F, "nn": nn, "einops": einops, "layers": layers, "np": np, "math": math}
NAMES |= {"copy": copy, "token": nn.Parameter(torch.zeros(1, 4))}


def trace(function, shape, **options):
    return rs.trace(function, shape, library="torch", **options)


def as_tensor(array):
    return torch.from_numpy(array).float()


def compiled(text, size=k):
    return eval(f"lambda x: {text}", NAMES | {"k": size})


def lines(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(" ; ")]


def check(text, shape):
    traced = trace(compiled(text), shape)
    for point in POINTS if any(isinstance(extent, rs.Expr) for extent in shape) else POINTS[:1]:
        sizes = [extent if isinstance(extent, int) else extent.evaluate(point) for extent in shape]
        assert_same(traced, compiled(text, point["k"])(as_tensor(numbered(sizes))), point)


def assert_same(traced, tensors, point):
    if isinstance(tensors, torch.Tensor):
        np.testing.assert_array_equal(read_through(traced, point), tensors.long().numpy(), strict=True)
        return
    assert len(traced) == len(tensors)
    for place in tensors if isinstance(tensors, dict) else range(len(tensors)):
        assert_same(traced[place], tensors[place], point)


ANY_SIZES = lines("""
x ; x.view(len(x), int(x.shape[1] / 2), -1)
x.view(-1) ; x.view(x.size(0), -1, 2) ; x.reshape(x.shape[:2] + (-1,)) ; x.view(x.numel())
x.view(x.shape[:2].numel(), -1) ; x.mT.reshape(x.shape) ; x.mT.reshape_as(x) ; x.view_as(x) ; x.ravel()
x.flatten() ; x.flatten(1, 2) ; x.unflatten(1, (2, -1)) ; x.unflatten(-1, (x.shape[-1] // 4, 4))
x.permute(3, 0, -2, 1) ; x.transpose(0, -1) ; x[0, 0].t() ; x[0, 0].T ; x.mT ; x.mH ; x.swapaxes(1, 2)
x.movedim(1, -1) ; x.movedim((0, 1), (2, 0)) ; x.unsqueeze(-1).squeeze(-1) ; x[:, :1].squeeze((1, 2))
x[:, None].expand(-1, 3, -1, -1, -1) ; x[:, :1].expand_as(x) ; x.expand(2, *x.shape) ; x.data
x.narrow(2, 1, 2) ; x.narrow(2, -3, 2) ; x.select(1, -1) ; x[..., 1::2] ; x[:, -3:, None, :-1] ; x[:5, :7]
x[0, 0, 0, 0] ; x[0, 0, 0, 0].flip(0).transpose(0, -1).squeeze(0) ; x[:, 3:1] ; x[..., : x.shape[-1] // 2]
x.diagonal(1, 2, 3) ; torch.diagonal(input=x, dim1=1, dim2=3) ; x[0, 0].diag(-1) ; x.unfold(2, 3, 2)
x.unflatten(1, (2, -1)).unbind(1) ; list(x[0, :2]) ; reversed(x) ; torch.atleast_3d(x[0, 0])
torch.broadcast_tensors(x, x[:1]) ; x[: torch.sym_min(x.shape[0], 2)]
x.mT.contiguous() ; x.clone().detach() ; x.to(x.dtype) ; x.float().cpu() ; x.to(x.device, copy=True)
x.type_as(x) ; x.contiguous(memory_format=torch.channels_last).flatten(1)
x.to(memory_format=torch.channels_last) ; torch.permute_copy(x, (1, 0, 3, 2)) ; nn.Dropout().eval()(x)
nn.Identity()(x) ; x.split(x.shape[1] // 2, 1) ; x.split([1, x.shape[2] - 1], 2) ; x.chunk(4, 1)
x.chunk(2, dim=-2) ; x.tensor_split(3, 2) ; x.tensor_split([1, 3], 3) ; x.hsplit(2)
torch.cat(x.chunk(2, -1)[::-1], -1) ; torch.cat([x, x[:, :1], x.flip(0)], dim=1)
torch.stack([x, x.flip(2)], -1) ; torch.hstack([x, x]) ; torch.vstack((x, x)) ; x.roll(1) ; x.roll(-3, 2)
torch.roll(x, shifts=(1, -x.shape[3] // 2), dims=(2, 3)) ; x.flip(0, 3) ; x.fliplr() ; x.rot90()
x.rot90(2, (2, 3)) ; x.rot90(-1, (3, 1)) ; x.repeat(2, 1, 1, 2, 1) ; x.tile(2) ; x.tile((2, 1))
x.repeat_interleave(2) ; x.repeat_interleave(3, 1) ; x[:, :3].repeat_interleave(torch.tensor([2, 0, 1]), 1)
F.unfold(x, 2) ; F.unfold(x, (3, 2), dilation=(1, 2), padding=(1, 2), stride=(2, 1))
nn.Unfold(3, padding=1)(x[0]) ; F.pixel_shuffle(x, 2) ; nn.PixelShuffle(2)(x[0]) ; nn.PixelUnshuffle(2)(x)
nn.ChannelShuffle(2)(x) ; F.pad(x, (1, 2)) ; F.pad(x, (-1, 2, 1, -2, 0, 1), value=0.0) ; nn.ZeroPad2d(1)(x)
F.pad(x, (0, -x.shape[3] % 3)) ; F.pad(x, (3, 1, 0, 2), "reflect") ; F.pad(x, (-2, 3, 1, -1), mode="reflect")
nn.ReflectionPad1d(2)(x[0]) ; F.pad(x, (5, 1, 0, 2), "replicate") ; F.pad(x, (-1, 2, 1, -1), "replicate")
nn.ReplicationPad3d(1)(x) ; F.pad(x, (4, 1, 0, 2), "circular") ; F.pad(x, (-1, 2, 1, -1), "circular")
nn.CircularPad2d(1)(x) ; x.tril() ; x.triu(1) ; torch.tril(x, -1).mT ; F.interpolate(x, scale_factor=2)
nn.Upsample(scale_factor=(3, 1))(x)
F.interpolate(x, size=(x.shape[2] * 2, x.shape[3] * 3), mode="nearest-exact") ; x[:, [3, 0, -1]]
x[:, torch.tensor([[0, 2], [3, 1]])] ; x[0, :, [1, 0]] ; x[:, [0, 1], :, [2, 1]] ; x[:, np.array([1, 0])]
x[:, [0, 1], ..., [2, 1], :] ; x[:, [0, 1], 0, [2, 1]] ; x[:, torch.tensor(1)] ; x[True] ; x[:, []]
x[None, :, [1], None] ; x[:, :3][:, torch.tensor([True, False, True])] ; x[..., (torch.arange(4) * 3 + 1) % 4]
x.take(torch.tensor([5, -1])) ; x.index_select(1, torch.tensor([2, 0, 3, 3]))
x.index_select(2, torch.tensor(1)) ; F.embedding(torch.tensor([1, 0]), x[0, 0])
x.gather(2, torch.tensor([[[[3, 0], [1, 2], [0, 0]]]]))
x[0, 0, :2].take_along_dim(torch.tensor([[3, 1], [0, 2]]), 1) ; x[..., torch.arange(x.shape[3] - 1, -1, -1)]
x.index_select(2, (torch.arange(x.shape[2]) + 3) % x.shape[2])
x[..., torch.arange(x.shape[3]).view(-1, 2).t().flatten()]
x[..., torch.arange(x.shape[3] - 2)[:, None] + torch.arange(3)]
x[..., (torch.arange(x.shape[3] + 2) - 1).clamp(0, x.shape[3] - 1)]
x[..., -1 - torch.arange(2 * x.shape[3]) // 2] ; x[..., torch.arange(4) * (x.shape[3] // 4)]
x.gather(3, torch.arange(x.shape[3]).flip(0).expand(x.shape))
x[..., torch.cat([torch.arange(1, x.shape[3], 2), torch.tensor([0, 3, 1])])] ; torch.einsum("nchw->nwch", x)
torch.einsum("...hw->...wh", [x]) ; torch.einsum("ii->i", x[0, 0, :3, :3])
nn.Sequential(nn.Flatten(2), nn.Unflatten(1, (2, -1)))(x) ; {"even": x[:, ::2], "odd": [x[:, 1::2]]}
einops.rearrange(x, "b (c i j) h w -> b c (h i) (w j)", i=2, j=2)
einops.repeat(x, "b c h w -> b (c r) h w", r=3) ; einops.rearrange([x, x.flip(1)], "n b c h w -> b (c n) h w")
layers.Rearrange("b c (h p) w -> b h (p w c)", p=2)(x) ; einops.pack([x, x[:, 0]], "b * h w")[0]
einops.einsum(x, "b c h w -> w h c b") ; torch.stack([x, torch.zeros_like(x)], -1) ; copy.deepcopy(x)
torch.cat([x, x.new_zeros(x.shape[0], 1, *x.shape[2:])], 1) ; torch.cat([x.new_zeros(size=x.shape), x])
torch.cat([torch.zeros(*x.shape[:3], 2, dtype=x.dtype, device=x.device), x], 3)
torch.cat([torch.zeros(3), x[0, 0, 0]]) ; torch.cat([x[0, 0], torch.zeros(1, 1).expand(2, x.shape[3])])
x[..., :3].masked_fill(torch.tensor([True, False, True]), 0) ; x[torch.zeros(len(x), dtype=torch.long)]
torch.where(torch.tensor([True, False, True]), x[..., :3], 0) ; torch.cat([x, x.new_full(x.shape, 0)])
x[..., :2].where(torch.tensor([False, True]), x[..., -2:]) ; torch.stack([x, torch.full_like(x, 0)])
F.fold(x.flatten(2), (2 * x.shape[2], 2 * x.shape[3] + 1), 2, stride=2) ; x[..., torch.arange(x.shape[3]) ^ 1]
x.gather(3, torch.tensor([1, 0]).expand(x.shape[0], 1, 1, -1)) ; x.gather(3, torch.tensor(1).expand_as(x))
x.mT if isinstance(x.shape, torch.Size) else x ; x.view((x.shape[:1] + x.shape[1:]).numel())
""")

STATIC_SIZES = lines("""
x[:1, :, :1].squeeze() ; x.unbind(2) ; x.split(4, 2) ; x.chunk(4, 2)
x[:, :0].chunk(2, 1) ; torch.cat([x, x.flatten()[:0]]) ; x.view(torch.Size([-1, 8]))
x[torch.arange(8).view(2, 4) % 3 == 0] ; x.tensor_split(torch.tensor([1, 3]), 2) ; x[:, :0].roll(1)
x[0, 0, 0, 0].unfold(0, 1, 1)
""")

CLOSED_OVER = lines("""
x.view(k, -1) ; x.view((1, k, -1)) ; x.unflatten(1, (k, -1)) ; x[:, None].expand(x.shape[0], k, *x.shape[1:])
x.expand(k, *x.shape) ; x.repeat(k, 1, 1, k) ; x.tile(k) ; x.repeat_interleave(k, 2) ; x.narrow(2, k, k)
x.split(k, 2) ; x[:, k - 1] ; x[:, :, k:] ; x[:, :, :-k] ; x[..., ::k] ; x.select(2, k) ; x.unfold(3, k, k)
x.diagonal(k, 2, 3) ; torch.roll(x, (-(k // 2), k), (2, 3)) ; x.roll(shifts=k, dims=1)
F.pad(x, (k, 0, 1 - k, k)) ; F.pad(x, (2 - k, 0)) ; F.pad(x, (k, k - 1, 0, 0), "reflect")
nn.ZeroPad2d((k, 0, 0, k))(x) ; x.tril(k - 2) ; F.pixel_unshuffle(x, k) ; F.unfold(x, k, stride=k)
F.channel_shuffle(x, k) ; x[:, torch.arange(k) // 2] ; x[:, :, torch.arange(2) * k]
x.view(x.shape[0], x.shape[1] // k, k**1, -1) ; x.flip(0) if x.shape[1] % k == 0 else x ; x.mT if k > 0 else x
einops.rearrange(x, "b c (h p) (w q) -> b (h w) (p q c)", p=k, q=k)
layers.Rearrange("b (c k) h w -> b k c h w", k=k)(x)
""")


@pytest.mark.parametrize("text", ANY_SIZES + STATIC_SIZES)
def test_static(text):
    check(text, STATIC)


@pytest.mark.parametrize("text", ANY_SIZES)
def test_symbolic(text):
    check(text, SYMBOLIC)


@pytest.mark.parametrize("text", CLOSED_OVER)
def test_a_size_that_the_function_closes_over(text):
    check(text, (b, c * k, 2 * k, w * k + k))


def _pad(rng, shape):
    mode = rng.choice(["constant", "reflect", "replicate", "circular"])
    widths = [rng.choice([-1, 0, 1, 1, 2]) for _ in range(2 * rng.randint(1, len(shape)))]
    # A trace refuses to wrap round more than a crop has left, which eager PyTorch does not check.
    return (
        f"F.pad(x[None], {[abs(width) for width in widths] if mode == 'circular' else widths}, {mode!r})[0]"
    )


def _gather(rng, shape):
    along = axis(rng, shape)
    block = [rng.randint(1, extent) for extent in shape]
    return rng.choice(
        [
            f"x.gather({along}, torch.tensor({indices(rng, shape[along], block)}) % {shape[along]})",
            f"x.index_select({along}, torch.tensor({indices(rng, shape[along], (3,))}) % {shape[along]})",
            f"x.index_select({along}, (torch.arange(x.shape[{along}]) * 2 + 1) % x.shape[{along}])",
            f"x.repeat_interleave(torch.tensor({[rng.randint(0, 2) for _ in range(shape[along])]}), {along})",
        ]
    )


def _im2col(rng, shape):
    kernel, dilation, stride = ([rng.randint(1, 2), rng.randint(1, 2)] for _ in range(3))
    return f"F.unfold(x[None], {kernel}, {dilation}, {[rng.randint(0, 1), rng.randint(0, 2)]}, {stride})[0]"


def _einsum(rng, shape):
    given = "abcde"[: len(shape)]
    return f"torch.einsum('{given}->{''.join(rng.sample(given, len(given)))}', x)"


STEPS = [
    *(_pad, _pad, _gather, _im2col, _einsum),
    lambda rng, s: key(rng, s, False),
    lambda rng, s: key(rng, s, True),
    lambda rng, s: f"x.permute({order(rng, s)})",
    lambda rng, s: f"x.{rng.choice(['transpose', 'movedim', 'flatten'])}(*{two_axes(rng, s)})",
    lambda rng, s: (
        f"x.{rng.choice(['reshape', 'contiguous().view'])}({rng.choice(['2, -1', 'x.shape[::-1]'])})"
    ),
    lambda rng, s: f"x.unflatten({axis(rng, s)}, {rng.choice([(2, -1), (-1, 3)])})",
    lambda rng, s: f"x.{rng.choice(['flip', 'unsqueeze', 'squeeze'])}({axis(rng, s)})",
    lambda rng, s: f"x.{rng.choice(['mT', 't()', 'clone()', 'squeeze()', 'expand(2, *x.shape)'])}",
    lambda rng, s: f"x.narrow({axis(rng, s)}, {rng.randint(-2, 1)}, {rng.randint(0, 2)})",
    lambda rng, s: f"x.rot90({rng.randint(-1, 3)}, {two_axes(rng, s)})",
    lambda rng, s: f"x.roll({rng.randint(-5, 5)}, {rng.choice([axis(rng, s), ()])})",
    lambda rng, s: f"x.repeat_interleave({rng.randint(1, 3)}, {rng.choice([axis(rng, s), None])})",
    lambda rng, s: (
        f"x.{rng.choice(['tile', 'repeat'])}({[rng.randint(1, 2) for _ in range(rng.randint(1, 3))]})"
    ),
    lambda rng, s: f"x.diagonal({rng.randint(-1, 1)}, *{two_axes(rng, s)})",
    lambda rng, s: f"x.{rng.choice(['tril', 'triu'])}({rng.randint(-2, 2)})",
    lambda rng, s: f"x.unfold({axis(rng, s)}, {rng.randint(1, 3)}, {rng.randint(1, 2)})",
    lambda rng, s: (
        f"x.{rng.choice(['split', 'chunk', 'tensor_split'])}({rng.choice([2, 3, [1, 2]])}, {axis(rng, s)})"
        f"[{rng.choice([0, 1, -1])}]"
    ),
    lambda rng, s: f"torch.{rng.choice(['cat', 'stack'])}([x, x.flip({axis(rng, s)})], {axis(rng, s)})",
    lambda rng, s: f"F.{rng.choice(['pixel_shuffle', 'pixel_unshuffle', 'channel_shuffle'])}(x, 2)",
    lambda rng, s: "einops.rearrange(x, '... (a b) -> b ... a', b=2)",
    lambda rng, s: "einops.repeat(x, 'a ... -> ... (r a)', r=2)",
]
CHAINS = 1000 if FULL else 150


def test_random_chains(rng):
    for _ in range(CHAINS):
        shape = [rng.choice([1, 2, 3, 4, 4, 6]) for _ in range(rng.randint(1, 3))]
        chain = random_chain(rng, [shape], STEPS, NAMES, as_tensor)
        try:
            check_against_running(trace(chain, shape), chain, make_array=as_tensor)
        except Exception as error:
            raise AssertionError(f"{shape}\n{chain.__doc__}") from error


def test_random_chains_at_symbolic_sizes(rng):
    """A chain that runs at four points may still depend on a size, so some are rightly refused."""
    count, traced = 100 if FULL else 30, 0
    for _ in range(count):
        shape, points, shapes = sizes_and_shapes(rng)
        chain = random_chain(rng, shapes, STEPS, NAMES, as_tensor, length=3)
        try:
            m = trace(chain, shape)
            for point in points:
                check_against_running(m, chain, point, as_tensor)
        except rs.TraceError:
            continue
        except Exception as error:
            raise AssertionError(f"{shape}\n{chain.__doc__}") from error
        traced += 1
    assert traced > 0.7 * count


REFUSED = {
    "computes with the elements": "x + 0 ; 2 * x ; x == x ; x.sum(0) ; x * x.shape[0] ; F.dropout(x) ; "
    "torch.einsum('ab->a', x) ; torch.einsum('ab,ab->ab', x, x) ; einops.reduce(x, 'a b -> a', 'max')",
    "second tensor": "torch.cat([x, token]) ; torch.stack([x[0], torch.arange(4)]) ; "
    "x.new_ones(2) ; token.expand(x.shape) ; torch.cat([x, torch.zeros(1, 4).add_(1)]) ; torch.zeros(4)[x]",
    "to write to": "torch.empty(x.shape) ; torch.empty(x.shape[0], 4)",
    "overlap": "F.fold(x.T, (2, x.shape[0] + 1), 2)",
    "0 of its type": "torch.where(torch.tensor(True), x, k) ; torch.where(torch.tensor(True), x, 0j)",
    "as numbers": "x[x] ; x.gather(0, x)",
    "writes": "x.transpose_(0, 1) ; x.add_(1) ; x.__setitem__(0, x[0]) ; torch.empty(1, 4).copy_(x) ; "
    "torch.cat([x, x], out=torch.empty(0)) ; setattr(x, 'data', x.flip(0))",
    "no memory": "x.stride() ; x.is_contiguous() ; x.as_strided((2,), (1,)) ; x.view(torch.int32) ; "
    "x.data_ptr() ; torch.ops.aten.sym_stride(x, 0) ; torch.from_dlpack(x)",
    "no values": "x.tolist() ; np.asarray(x) ; x[0, 0].item() ; x if x[0, 0] else x",
    "converts": "x.half() ; x.to(torch.zeros(1).long())",
    "filled with 1": "F.pad(x, (1, 1), value=1) ; x.masked_fill(torch.tensor(True), 1) ; x.new_full((1,), 1)",
    "assume=": "x.squeeze() ; x.squeeze(0) ; x.chunk(2) ; x.split(2) ; x.T if x.size(0) > 1 else x ; "
    "x.T if k == 1 else x ; einops.rearrange(x, 'a b -> b a', a=k)",
    "when b = 1": "x[1] ; x.view(8, -1) ; x[torch.arange(x.shape[0]) + 1] ; x.unfold(0, 2, 1) ; "
    "F.pad(x.T[None], (1, 1), 'reflect') ; x.narrow(0, 1, 1)",
    "as a Python int": "x.unbind() ; [x[i] for i in range(x.shape[0])] ; x.view(torch.Size(x.shape))",
    "positive|negative": "x[::-1] ; x.index_select(1, torch.tensor([-1])) ; x[torch.arange(k) % (k - 1)]",
    "static sizes": "F.interpolate(x.T[None], scale_factor=2.0, recompute_scale_factor=True)",
    "whole factor": "F.interpolate(x[None], scale_factor=1.5) ; F.interpolate(x[None], scale_factor=41)",
}


@pytest.mark.parametrize(
    ("cause", "text"), [(cause, text) for cause in REFUSED for text in lines(REFUSED[cause])]
)
def test_refusals_name_the_line(cause, text):
    with pytest.raises(rs.TraceError, match=cause) as caught:
        trace(compiled(text), (b, 4))
    assert "at <string>, line 1: " in str(caught.value)


@pytest.mark.parametrize("attempt", [lambda x: x.exp(), lambda x: range(x.shape[0])])
def test_a_refusal_that_the_function_catches_still_counts(attempt):
    def function(x):
        with contextlib.suppress(Exception):
            attempt(x)
        return x.view(x.shape[0], 2, 2)

    with pytest.raises(rs.TraceError, match=r"`exp`|as a Python int"):
        trace(function, (b, 4))


@pytest.mark.parametrize(
    ("make", "use"),
    [
        ("torch.zeros(1, 2)", "torch.cat([x, view])"),
        ("torch.tensor([[1, 0]])", "x.gather(1, view)"),
        ("torch.zeros(1, 2)", "view"),
    ],
)
def test_a_write_to_a_constant_is_not_lost_on_its_symbolic_view(make, use):
    def function(x):
        constant = compiled(make)(x)
        view = constant.expand(x.shape)
        constant[0, 0] = 1 - constant[0, 0]
        return eval(use, NAMES | {"x": x, "view": view})

    with pytest.raises(rs.TraceError, match="follows a write"):
        trace(function, (b, 2))


def test_a_fact_settles_a_guard():
    assert trace(lambda x: x.squeeze(0), (b, 4), assume="b > 1").shape == (b, 4)
    assert trace(lambda x: x.squeeze(0), (b, 4), assume="b == 1").shape == (4,)


@pytest.mark.parametrize(
    "text", lines("x.mT.flatten() ; x.roll(1, 0) ; x.repeat(2, 1)[1:] ; F.pad(x, (0, 0, 1, 0))")
)
def test_a_size_may_be_zero(text):
    traced = trace(compiled(text), (rs.size("n", min=0), 4))
    for size in range(3):
        check_against_running(traced, compiled(text), {"n": size}, as_tensor)


@pytest.mark.parametrize(
    "text",
    lines("""
F.pad(x, (0, 0, 0, 0), 'reflect') ; F.pad(x, (0, -1, 0, 0), 'replicate') ; F.pad(x, (1, 1, 0, 0), 'circular')
F.interpolate(x, scale_factor=2) ; F.unfold(x, 1, padding=1) ; F.pixel_unshuffle(x, 2)
F.pad(x[0], (-1, -1), 'replicate') ; F.fold(x.flatten(2), (2, 2), 1) ; F.channel_shuffle(x.flatten(1), 2)
"""),
)
def test_an_empty_image_is_refused_or_traced_as_it_runs(text):
    for empty in range(4):
        shape = [0 if place == empty else 2 for place in range(4)]
        with contextlib.suppress(rs.TraceError):
            check_against_running(trace(compiled(text), shape), compiled(text), {}, as_tensor)


class Square(nn.Module):
    def find_side(self, x):
        return int(math.sqrt(len(x)))

    @torch.no_grad()
    def forward(self, x):
        assert self.find_side == self.find_side
        return x.view(self.find_side(x), math.isqrt(len(x))).T


def test_casts_stay_symbolic_in_a_module_that_is_called():
    model = nn.Sequential(Square(), nn.Flatten(0))
    traced = trace(model, (h * h,))
    for side in (1, 3):
        check_against_running(traced, model, {"h": side}, as_tensor)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_every_factor_that_is_taken_repeats_elements_alike(mode):
    x = torch.arange(4096.0)[None, None]
    for factor in range(1, 17):
        assert (
            trace(lambda x, f=factor: F.interpolate(x, scale_factor=f, mode=mode), x.shape)(0, 0, factor)[2]
            == 1
        )
        assert torch.equal(F.interpolate(x, scale_factor=factor, mode=mode), x.repeat_interleave(factor, 2))


def test_a_tensor_of_another_trace_is_refused():
    kept = []
    trace(lambda x: kept.append(x) or x, (4,))
    with pytest.raises(rs.TraceError, match="another trace"):
        trace(lambda x: torch.cat([x, *kept]), (4,))


def test_nothing_of_pytorchs_is_changed():
    def state():
        modes = torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()
        return (
            torch.is_inference_mode_enabled(),
            torch.is_grad_enabled(),
            modes,
            torch.arange(2).is_inference(),
        )

    before = state()
    assert trace(lambda x: (x.flatten(), repr(state())), (b, 4))[1] == repr(before)
    with pytest.raises(rs.TraceError):
        trace(lambda x: torch.einsum("ab->a", x), (b, 4))
    assert state() == before
    assert not hasattr(torch.zeros, "__wrapped__")
    assert "__getattribute__" not in vars(nn.Module) and "expand" not in vars(torch.Tensor)
    assert not hasattr(b, "__torch_function__")


def test_a_trace_of_a_huge_tensor_loads_no_heavy_package():
    code = """
import sys, einops, torch, restride as rs
for n in 1 << 20, rs.size("n"):
    function = lambda x: einops.rearrange(x.movedim(0, 1).contiguous(), "a b c -> (c b) a")
    rs.trace(function, (n, n, 4), library="torch")
print(*sorted({"sympy", "torch._dynamo"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
