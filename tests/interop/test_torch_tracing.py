"""Traces of PyTorch functions, against running those functions."""

import math

import numpy as np
import pytest

import restride as rs

torch = pytest.importorskip("torch")
einops = pytest.importorskip("einops")
layers = pytest.importorskip("einops.layers.torch")
F, nn = torch.nn.functional, torch.nn

b, c, h, w, k = map(rs.size, "bchwk")
POINTS = [dict(zip("bchwk", sizes, strict=True)) for sizes in ([1] * 5, [2, 1, 3, 1, 2], [1, 2, 2, 3, 3])]
STATIC = (2, 4, 6, 8)
SYMBOLIC = (b, 4 * c, 2 * h + 2, 4 * w)
NAMES = {"torch": torch, "F": F, "nn": nn, "einops": einops, "layers": layers, "np": np, "math": math}


def trace(function, shape, **options):
    return rs.trace(function, shape, library="torch", **options)


def compiled(text, size=k):
    return eval(f"lambda x: {text}", NAMES | {"k": size})


def lines(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(" ; ")]


def check(text, shape):
    traced = trace(compiled(text), shape)
    for point in POINTS if any(isinstance(extent, rs.Expr) for extent in shape) else POINTS[:1]:
        assert_agrees(traced, compiled(text, point["k"]), shape, point)


ANY_SIZES = lines("""
x ; x.view(-1) ; x.view(x.size(0), -1, 2) ; x.reshape(x.shape[:2] + (-1,)) ; x.view(x.numel())
x.view(x.shape[:2].numel(), -1) ; x.mT.reshape(x.shape) ; x.mT.reshape_as(x) ; x.view_as(x) ; x.ravel()
x.flatten() ; x.flatten(1, 2) ; x.unflatten(1, (2, -1)) ; x.unflatten(-1, (x.shape[-1] // 4, 4))
x.permute(3, 0, -2, 1) ; x.transpose(0, -1) ; x[0, 0].t() ; x[0, 0].T ; x.mT ; x.mH ; x.swapaxes(1, 2)
x.movedim(1, -1) ; x.movedim((0, 1), (2, 0)) ; x.unsqueeze(-1).squeeze(-1) ; x[:, :1].squeeze((1, 2))
x[:, None].expand(-1, 3, -1, -1, -1) ; x[:, :1].expand_as(x) ; x.expand(2, *x.shape) ; x.data
x.narrow(2, 1, 2) ; x.narrow(2, -3, 2) ; x.select(1, -1) ; x[..., 1::2] ; x[:, -3:, None, :-1] ; x[:5, :7]
x[0, 0, 0, 0] ; x[0, 0, 0, 0].flip(0).transpose(0, -1).squeeze(0) ; x[:, 3:1] ; x[..., : x.shape[-1] // 2]
x.diagonal(1, 2, 3) ; torch.diagonal(input=x, dim1=1, dim2=3) ; x[0, 0].diag(-1) ; x.unfold(2, 3, 2)
x.unflatten(1, (2, -1)).unbind(1) ; list(x[0, :2]) ; reversed(x) ; torch.atleast_3d(x[0, 0])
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
einops.einsum(x, "b c h w -> w h c b")
""")

STATIC_SIZES = lines("""
x[:1, :, :1].squeeze() ; x.unbind(2) ; x.split(4, 2) ; x.chunk(4, 2) ; x.view(len(x), -1)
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


def assert_agrees(traced, function, shape, point):
    sizes = [extent.evaluate(point) if isinstance(extent, rs.Expr) else extent for extent in shape]
    expected = function(torch.arange(1, math.prod(sizes) + 1).float().reshape(sizes))

    def compare(m, tensor):
        if isinstance(tensor, dict):
            return compare(list(m.values()), list(tensor.values()))
        if not isinstance(tensor, torch.Tensor):
            return [compare(*pair) for pair in zip(m, tensor, strict=True)]
        assert tuple(e.evaluate(point) if isinstance(e, rs.Expr) else e for e in m.shape) == tensor.shape
        for at in np.ndindex(*tensor.shape):
            p = point | {v.name: i for v, i in zip(m.coords, at, strict=True)}
            got = m.valid.evaluate(p) and 1 + np.ravel_multi_index([e.evaluate(p) for e in m.entries], sizes)
            assert got == tensor[at].item()

    compare(traced, expected)
