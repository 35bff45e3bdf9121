"""`torch.compile` with and without restride: the kernels' index cost, compile time and run time."""

import contextlib
import importlib.metadata
import importlib.util
import itertools
import re
import statistics
import time
import timeit
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from typing import Any, NamedTuple
from unittest import mock

import restride as rs

from .harness import Figure, Missing, Result, Settings, Table, fresh_process, progress

_SCALE = 12
_TURNS = 20
_CALLS_A_TURN = 10
_ADDRESS = re.compile(r"(?:ptr\d+|local_buffer_data_\d+)(?:\[| \+ )static_cast<int64_t>(?=\()")
_SPELLINGS = {
    r"static_cast<int64_t>|std::|(?<=\d)LL?\b": "",
    r"c10::div_floor_integer": "tdiv",  # The prices do not depend on the rounding.
    r"c10::div_mod": "trem",
    r"\?": "and",
    r":": "or",
}


class Compiled(NamedTuple):
    cost: float
    seconds: float
    rewritten: int
    is_right: bool


_latest: list[Any] = []
"""In a worker: the model that it compiled last, and its input."""


def addresses(source: str) -> Iterator[str]:
    """The index of each load and store in generated C++, in restride's notation."""
    for match in _ADDRESS.finditer(source):
        rest = source[match.end() :]
        depths = itertools.accumulate((char == "(") - (char == ")") for char in rest)
        text = rest[: next(at for at, depth in enumerate(depths) if depth == 0) + 1]
        for spelling, ours in _SPELLINGS.items():
            text = re.sub(spelling, ours, text)
        yield text


def index_cost(source: str) -> float:
    names = r"\b(?!min\b|max\b|tdiv\b|trem\b|and\b|or\b)[A-Za-z_]\w*"
    return sum(
        rs.CostModel()(rs.parse(text, vars=dict.fromkeys(re.findall(names, text), (0, None))))
        for text in addresses(source)
    )


def _compiled(model: Any, x: Any, with_restride: bool) -> Compiled:
    import torch
    import torch._inductor.config
    from torch._inductor.graph import GraphLowering
    from torch._inductor.utils import fresh_cache

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch._inductor.config.compile_threads = 1
    torch._dynamo.reset()
    sources: list[str] = []
    call = torch.compile(model, fullgraph=True)
    block = rs.experimental.inductor() if with_restride else contextlib.nullcontext()
    with fresh_cache(), mock.patch.object(GraphLowering, "save_output_code", sources.append), block as counts:
        start = time.perf_counter()
        result = call(x)
        seconds = time.perf_counter() - start
    _latest[:] = call, x
    is_right = torch.allclose(result, model(x), atol=1e-4)
    return Compiled(sum(map(index_cost, sources)), seconds, counts.rewritten if counts else 0, is_right)


def _warm_up(with_restride: bool) -> None:
    """A process's first compilation also pays for imports, and for probing the compiler."""
    import torch

    _compiled(lambda x: x.T.flatten().sin(), torch.ones(6, 10), with_restride)


def _compile(name: str, dynamic: bool, with_restride: bool) -> Compiled:
    import torch

    from .models import MODELS, example

    torch.manual_seed(0)
    return _compiled(MODELS[name][0](), example(name, _SCALE, dynamic=dynamic), with_restride)


def _milliseconds() -> list[float]:
    call, x = _latest
    return [seconds * 1000 for seconds in timeit.repeat(lambda: call(x), number=1, repeat=_CALLS_A_TURN)]


def _compared(workers: Mapping[bool, Executor], name: str, dynamic: bool) -> list[tuple[Compiled, float]]:
    """Without restride and with it: the compiled model, and its median run time."""
    compiled = [worker.submit(_compile, name, dynamic, flag).result() for flag, worker in workers.items()]
    times: list[list[float]] = [[], []]
    for _ in range(_TURNS):
        for worker, taken in zip(workers.values(), times, strict=True):
            taken += worker.submit(_milliseconds).result()
    return list(zip(compiled, map(statistics.median, times), strict=True))


def run(settings: Settings) -> Result:
    if importlib.util.find_spec("torch") is None:
        raise Missing("torch is not installed")
    from .models import MODELS

    rows, wrong = [], []
    ratios: dict[str, list[float]] = {"Index cost": [], "Compile time": [], "Run time": []}
    cases = list(itertools.product(MODELS, ("static", "dynamic")))[:: settings.every]
    # In one process, the second compilation of a model would find the first's caches warm.
    with fresh_process() as plain, fresh_process() as hooked:
        workers: dict[bool, Executor] = {False: plain, True: hooked}
        for flag, worker in workers.items():
            worker.submit(_warm_up, flag).result()
        for name, shapes in progress(cases, "compiling"):
            (own, own_ms), (ours, our_ms) = _compared(workers, name, shapes == "dynamic")
            if not ours.is_right:
                wrong.append(f"{name}, {shapes}: the output with restride differs from eager mode's")
            pairs = [(own.cost, ours.cost), (own.seconds, ours.seconds), (own_ms, our_ms)]
            cells = []
            for found, (before, after), digits in zip(ratios.values(), pairs, (0, 1, 2), strict=True):
                found.append(after / before)
                cells.append(f"{before:,.{digits}f} / {after:,.{digits}f} ({after / before:.2f})")
            rows.append([name, shapes, ours.rewritten, *cells])
    figures = [Figure("Compiled models that differ from eager mode", str(len(wrong)), "0", not wrong)]
    figures += [
        Figure(f"{name} with restride against without", f"{statistics.geometric_mean(found):.3f}")
        for name, found in ratios.items()
    ]
    header = ["Model", "Shapes", "Indices rewritten", "Index cost", "Compile s", "Run ms"]
    version = importlib.metadata.version("torch")
    note = f"PyTorch {version}. A cell reads without / with (ratio); the figures are geometric means."
    return Result(figures, [Table(header, rows)], [note], wrong)
