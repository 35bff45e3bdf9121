"""Three small models whose reshapes leave divisions in Inductor's kernels."""

import torch
from torch import nn


class Attention(nn.Module):
    """Causal self-attention with grouped queries, rotary positions and a gated output."""

    def __init__(self, width=96, heads=6, groups=2):
        super().__init__()
        self.heads, self.groups, self.depth = heads, groups, width // heads
        self.project = nn.Linear(width, (heads + 2 * groups) * self.depth)
        self.gate, self.out = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x):
        batch, length, _ = x.shape
        heads = self.project(x).view(batch, length, -1, self.depth).transpose(1, 2)
        q, k, v = heads.split([self.heads, self.groups, self.groups], dim=1)
        rates = 100.0 ** -(torch.arange(0, self.depth, 2) / self.depth)
        angles = torch.arange(length)[:, None] * rates
        q, k = _rotated(q, angles), _rotated(k, angles)
        k, v = (part.repeat_interleave(self.heads // self.groups, dim=1) for part in (k, v))
        is_future = torch.ones(length, length, dtype=torch.bool).triu(1)
        scores = (q @ k.transpose(2, 3) * self.depth**-0.5).masked_fill(is_future, -torch.inf)
        return self.out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2) * self.gate(x).sigmoid())


def _rotated(x, angles):
    even, odd = x[..., ::2], x[..., 1::2]
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(3)


class WindowedAttention(nn.Module):
    """Attention within shifted windows of an image, as in Swin."""

    def __init__(self, width=48, heads=3, window=4):
        super().__init__()
        self.heads, self.window = heads, window
        self.project, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x):
        batch, height, width, channels = x.shape
        side, shift = self.window, self.window // 2
        grid = (batch, height // side, width // side)
        tiles = x.roll((-shift, -shift), (1, 2)).view(batch, grid[1], side, grid[2], side, channels)
        tokens = tiles.transpose(2, 3).reshape(-1, side * side, channels)
        q, k, v = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = (q @ k.transpose(2, 3) * q.shape[-1] ** -0.5).softmax(-1) @ v
        tiles = self.out(mixed.transpose(1, 2).flatten(2)).view(*grid, side, side, channels)
        return x + tiles.transpose(2, 3).reshape(x.shape).roll((shift, shift), (1, 2))


class PixelShuffle(nn.Module):
    """Super-resolution: unshuffle, a convolution, and a shuffle onto the enlarged input."""

    def __init__(self, channels=3, factor=3):
        super().__init__()
        self.factor = factor
        self.convolve = nn.Conv2d(channels * 4, channels * (2 * factor) ** 2, 3, padding=1)

    def forward(self, x):
        features = self.convolve(nn.functional.pixel_unshuffle(x, 2)).relu()
        detail = nn.functional.pixel_shuffle(nn.functional.pixel_shuffle(features, 2), self.factor)
        return detail + x.repeat_interleave(self.factor, 2).repeat_interleave(self.factor, 3)


MODELS = {
    "attention": (Attention, lambda scale: (2, 10 * scale, 96), (0, 1)),
    "windowed attention": (WindowedAttention, lambda scale: (2, 8 * scale, 24, 48), (0, 1)),
    "pixel shuffle": (PixelShuffle, lambda scale: (2, 3, 8 * scale, 10 * scale), (0, 2, 3)),
}
"""Each model, the shape of its input at a scale, and the axes that may be dynamic."""


def example(name, scale, *, dynamic):
    _, shape, axes = MODELS[name]
    x = torch.randn(shape(scale), generator=torch.Generator().manual_seed(scale))
    for axis in axes if dynamic else ():
        torch._dynamo.maybe_mark_dynamic(x, axis)
    return x
