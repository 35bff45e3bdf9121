"""Plan multi-head attention in which several query heads share each key head, and run the plan."""

import numpy as np

import restride as rs

BATCH, TOKENS, HEADS, KEY_HEADS, DEPTH = 2, 64, 8, 2, 32
WIDTH, GROUP = HEADS * DEPTH, HEADS // KEY_HEADS
SHAPES = {
    "x": (BATCH, TOKENS, WIDTH),
    "wq": (WIDTH, WIDTH),
    "wk": (KEY_HEADS * DEPTH, WIDTH),
    "wv": (KEY_HEADS * DEPTH, WIDTH),
    "wo": (WIDTH, WIDTH),
}

program = rs.Program()
x, wq, wk, wv, wo = (program.input(name, shape, "f32") for name, shape in SHAPES.items())
q, k, v = ((x @ w.T).reshape((BATCH, TOKENS, -1, DEPTH)).permute((0, 2, 1, 3)) for w in (wq, wk, wv))
k, v = k.repeat(GROUP, axis=1), v.repeat(GROUP, axis=1)
scores = q @ k.swapaxes(-1, -2) / DEPTH**0.5
weights = (scores - scores.max(-1, keepdims=True)).exp()
mixed = weights / weights.sum(-1, keepdims=True) @ v
program.output("y", mixed.permute((0, 2, 1, 3)).reshape((BATCH, TOKENS, WIDTH)) @ wo.T)


def with_numpy(x, wq, wk, wv, wo):
    q = (x @ wq.T).reshape(BATCH, TOKENS, KEY_HEADS, GROUP, DEPTH)
    k, v = ((x @ w.T).reshape(BATCH, TOKENS, KEY_HEADS, DEPTH) for w in (wk, wv))
    weights = np.exp(np.einsum("bshgd,bthd->bhgst", q, k) / DEPTH**0.5)
    mixed = np.einsum("bhgst,bthd->bshgd", weights / weights.sum(-1, keepdims=True), v)
    return mixed.reshape(BATCH, TOKENS, WIDTH) @ wo.T


plan, baselines = program.plan(), program.baselines()
print(plan)
print(f"With every view materialised: {baselines.every_view:,} bytes moved")
print(f"Copying only where NumPy's reshape must: {baselines.numpy_reshape:,} bytes moved")

rng = np.random.default_rng(0)
arrays = {name: rng.standard_normal(shape, np.float32) / 4 for name, shape in SHAPES.items()}
np.testing.assert_allclose(plan.run(arrays)["y"], with_numpy(**arrays), rtol=1e-3, atol=1e-3)
print("The result matches NumPy.")
