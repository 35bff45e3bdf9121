"""Plan a gated MLP in f16 whose gate and value come from one product, for any number of tokens."""

import numpy as np

import restride as rs

WIDTH, HIDDEN = 128, 384
TOKENS = {"tokens": 96}

program = rs.Program()
x = program.input("x", (rs.size("tokens"), WIDTH), "f16")
both = x @ program.input("w_in", (2 * HIDDEN, WIDTH), "f16").T
gate, value = both[:, :HIDDEN].cast("f32"), both[:, HIDDEN:].cast("f32")
hidden = gate / (1 + (-gate).exp()) * value
program.output("y", hidden.cast("f16") @ program.input("w_out", (WIDTH, HIDDEN), "f16").T)


def with_numpy(x, w_in, w_out):
    def linear(a, w):
        return (a.astype(np.float32) @ w.astype(np.float32).T).astype(np.float16)

    gate, value = np.split(linear(x, w_in).astype(np.float32), 2, axis=1)
    return linear((gate / (1 + np.exp(-gate)) * value).astype(np.float16), w_out)


plan, baselines = program.plan(sizes=TOKENS), program.baselines()
print(plan)
print(f"At {TOKENS['tokens']} tokens: {plan.bytes_moved.evaluate(TOKENS):,} bytes moved")
print(f"With every view materialised: {baselines.every_view.evaluate(TOKENS):,} bytes moved")
print(f"Copying only where NumPy's reshape must: {baselines.numpy_reshape.evaluate(TOKENS):,} bytes moved")

rng = np.random.default_rng(0)
shapes = {"x": (TOKENS["tokens"], WIDTH), "w_in": (2 * HIDDEN, WIDTH), "w_out": (WIDTH, HIDDEN)}
arrays = {name: (rng.standard_normal(shape) / 4).astype(np.float16) for name, shape in shapes.items()}
np.testing.assert_allclose(plan.run(arrays)["y"], with_numpy(**arrays), rtol=2e-3, atol=2e-3)
print("The result matches NumPy.")
