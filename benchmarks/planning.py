"""How long planning takes, and how that grows with the depth of a program."""

import time

import restride as rs

from .harness import Figure, Result, Settings, Table, at_most, fresh_process, megabytes, progress

_BATCH, _TOKENS, _HEADS, _DEPTH = 4, 256, 12, 64
_WIDTH = _HEADS * _DEPTH
_REPEATS = 3


def linear_layer() -> rs.Program:
    program = rs.Program()
    x, w = program.input("x", (1024, 768), "f16"), program.input("wt", (1024, 768), "f16")
    program.output("y", (x.cast("f32") @ w.T.cast("f32")).cast("f16") + program.input("b", (1024,), "f16"))
    return program


def _normalised(x: rs.Tensor) -> rs.Tensor:
    wide = x.cast("f32")
    return (wide / ((wide * wide).sum(-1, keepdims=True) / _WIDTH + 1e-6).sqrt()).cast("f16")


def transformer(blocks: int) -> rs.Program:
    """Pre-normalised attention and a gated MLP, in f16."""
    program = rs.Program()

    def linear(x: rs.Tensor, name: str, width: int) -> rs.Tensor:
        return x @ program.input(name, (width, x.shape[-1]), "f16").T

    x = program.input("x", (_BATCH, _TOKENS, _WIDTH), "f16")
    for block in range(blocks):
        h = _normalised(x)
        q, k, v = (
            linear(h, f"{name}{block}", _WIDTH).rearrange("b t (h d) -> b h t d", h=_HEADS) for name in "qkv"
        )
        scores = (q @ k.swapaxes(-1, -2)).cast("f32") / _DEPTH**0.5
        weights = (scores - scores.max(-1, keepdims=True)).exp()
        mixed = (weights / weights.sum(-1, keepdims=True)).cast("f16") @ v
        x = x + linear(mixed.rearrange("b h t d -> b t (h d)"), f"o{block}", _WIDTH)
        h = _normalised(x)
        gate, value = linear(h, f"gate{block}", 4 * _WIDTH), linear(h, f"up{block}", 4 * _WIDTH)
        x = x + linear(gate / (1 + (-gate).exp()) * value, f"down{block}", _WIDTH)
    program.output("y", x)
    return program


def _measure(blocks: int) -> tuple[float, float, int, list[int]]:
    program = transformer(blocks) if blocks else linear_layer()
    if blocks:  # Imports would flatter the ratio. The linear layer pays for them.
        linear_layer().plan()
    start = time.process_time()
    plan = program.plan()
    seconds = time.process_time() - start
    moving = sum(step.kind != "view" for step in plan.steps)
    figures = (plan.bytes_moved, *program.baselines(), plan.temporary_bytes)
    return seconds, megabytes(peak=True), moving, [int(figure) for figure in figures]


def run(settings: Settings) -> Result:
    deep = max(20 // settings.every, 1)
    rows, wrong, seconds = [], [], []
    for blocks in progress((0, min(2, deep), deep), "planning"):
        runs = []
        for _ in range(max(_REPEATS // settings.every, 1)):
            with fresh_process() as worker:
                runs.append(worker.submit(_measure, blocks).result())
        least, peak, moving, (moved, every_view, numpy_reshape, temporary) = min(runs)
        name = f"{blocks} transformer blocks" if blocks else "linear layer"
        if moved > min(every_view, numpy_reshape):
            wrong.append(f"the plan of the {name} moves more bytes than a baseline")
        seconds.append(least)
        rows.append(
            [name, f"{least:.2f}", f"{peak:.0f}", moving, moved, every_view, numpy_reshape, temporary]
        )
    figures: list[Figure] = [
        at_most("Planning the linear layer in a new process, CPU s", seconds[0], 2, "{:.2f}"),
        at_most(f"Planning {deep} blocks against {min(2, deep)}", seconds[2] / seconds[1], 15, "{:.1f}"),
    ]
    header = ["Program", "CPU s", "Peak MB", "Steps that move data", "Bytes moved"]
    header += ["With every view copied", "Copying where NumPy must", "Temporary bytes"]
    return Result(figures, [Table(header, rows)], wrong=wrong)
