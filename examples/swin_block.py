"""Plan the attention half of a Swin block: normalise, shift, cut into windows, attend, and put it back."""

import numpy as np

import restride as rs

BATCH, SIDE, WINDOW, SHIFT, HEADS, DEPTH = 2, 28, 7, 3, 3, 32
GRID, WIDTH = SIDE // WINDOW, HEADS * DEPTH
SHAPES = {
    "x": (BATCH, SIDE, SIDE, WIDTH),
    "w_qkv": (3 * WIDTH, WIDTH),
    "position_bias": (HEADS, WINDOW**2, WINDOW**2),
    "w_out": (WIDTH, WIDTH),
}

program = rs.Program()
x, w_qkv, position_bias, w_out = (program.input(name, shape, "f32") for name, shape in SHAPES.items())
centred = x - x.sum(-1, keepdims=True) / WIDTH
normal = centred / ((centred * centred).sum(-1, keepdims=True) / WIDTH + 1e-5).sqrt()
shifted = normal.roll((-SHIFT, -SHIFT), (1, 2))
windows = shifted.rearrange("b (h i) (w j) c -> (b h w) (i j) c", i=WINDOW, j=WINDOW)
qkv = (windows @ w_qkv.T).rearrange("n t (part head d) -> part n head t d", part=3, head=HEADS)
scores = qkv[0] @ qkv[1].swapaxes(-1, -2) / DEPTH**0.5 + position_bias
weights = (scores - scores.max(-1, keepdims=True)).exp()
mixed = (weights / weights.sum(-1, keepdims=True) @ qkv[2]).rearrange("n head t d -> n t (head d)")
image = (mixed @ w_out.T).rearrange("(b h w) (i j) c -> b (h i) (w j) c", h=GRID, w=GRID, i=WINDOW)
program.output("y", x + image.roll((SHIFT, SHIFT), (1, 2)))


def with_numpy(x, w_qkv, position_bias, w_out):
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    shifted, result = np.roll(normal, (-SHIFT, -SHIFT), (1, 2)), np.empty_like(x)
    for top in range(0, SIDE, WINDOW):
        for left in range(0, SIDE, WINDOW):
            window = np.s_[:, top : top + WINDOW, left : left + WINDOW]
            q, k, v = np.moveaxis((shifted[window] @ w_qkv.T).reshape(BATCH, -1, 3, HEADS, DEPTH), 2, 0)
            weights = np.exp(np.einsum("bshd,bthd->bhst", q, k) / DEPTH**0.5 + position_bias)
            mixed = np.einsum("bhst,bthd->bshd", weights / weights.sum(-1, keepdims=True), v)
            result[window] = mixed.reshape(BATCH, WINDOW, WINDOW, WIDTH) @ w_out.T
    return x + np.roll(result, (SHIFT, SHIFT), (1, 2))


plan, baselines = program.plan(), program.baselines()
print(plan)
print(f"With every view materialised: {baselines.every_view:,} bytes moved")
print(f"Copying only where NumPy's reshape must: {baselines.numpy_reshape:,} bytes moved")

rng = np.random.default_rng(0)
arrays = {name: rng.standard_normal(shape, np.float32) / 8 for name, shape in SHAPES.items()}
np.testing.assert_allclose(plan.run(arrays)["y"], with_numpy(**arrays), rtol=1e-3, atol=1e-3)
print("The result matches NumPy.")
