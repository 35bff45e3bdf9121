"""Time each answer as the address of a real copy loop, compiled by gcc -O3, beside every peer's answer.

It is meant for the families `views` and `dynamic`. A variable with a [low, high] range is a size: it gets a
seeded value that the compiler does not see. The others are the loops, outermost first. Each kernel runs
`*out++ = in[src];` on 4-byte elements at every point, in order. A result gives "expr", which is put into
plain 32-bit loops as the peers' answers are, or "code": C statements that hold the loops and that body, and
read the sizes as int64_t variables. Every output is checked against NumPy, and a peer that overflows is
dropped. Cases with under 2^12 or over 2^22 points, or with no result, are left out.
It uses none of restride's code.
"""

import ctypes
import math
import mmap
import pathlib
import random
import statistics
import subprocess
import tempfile
import time

import numpy as np

from . import sass, score

BODY = "*out++ = in[src];"
ELEMENTS = 2**25
NO_RESERVE = 0x4000  # Linux's MAP_NORESERVE, which Python names only from 3.13.
FLAGS = ("-O3", "-march=native", "-fwrapv", "-fno-ipa-icf", "-w", "-shared", "-fPIC")


def chosen_sizes(case):
    """Sizes at which the facts hold and the loops are neither tiny nor huge, or None."""
    rng, ranges = (
        random.Random(case["id"]),
        {name: spec for name, spec in case["vars"].items() if isinstance(spec, list)},
    )
    for _ in range(3000 if ranges else 1):
        reach = rng.choice((4, 16, 120))
        sizes = {
            name: rng.randrange(max(low, 2), min(high or math.inf, low + reach))
            for name, (low, high) in ranges.items()
        }
        try:
            extents = {
                name: score.evaluate(spec, sizes) for name, spec in case["vars"].items() if name not in sizes
            }
            if not all(score.evaluate(fact, sizes) for fact in case.get("assume", ())):
                continue
        except NameError:
            return None
        if not all(isinstance(extent, int) and extent > 0 for extent in extents.values()):
            continue
        if 2**12 <= math.prod(extents.values()) <= 2**22:
            grid = dict(zip(extents, np.ix_(*map(np.arange, extents.values())), strict=True))
            scope = {"min": np.minimum, "max": np.maximum, "where": np.where, **sizes, **grid}
            addresses = np.broadcast_to(
                eval(case["expr"], {"__builtins__": {}}, scope), tuple(extents.values())
            )
            if addresses.min() >= 0 and addresses.max() < ELEMENTS:
                return sizes, addresses.ravel()
    return None


def kernel(name, case, sizes, answer, sample):
    if "code" in answer:
        declared, code = (
            "".join(f"const int64_t {size} = sizes[{k}];" for k, size in enumerate(sizes)),
            answer["code"],
        )
    else:
        declared = "".join(f"const int v_{size} = sizes[{k}];" for k, size in enumerate(sizes))
        loops = [
            f"for (int v_{loop} = 0; v_{loop} < {sass.c_expression(extent, sample)}; v_{loop}++)"
            for loop, extent in case["vars"].items()
            if loop not in sizes
        ]
        code = f"{' '.join(loops)} {{ const int src = {sass.c_expression(answer['expr'], sample)}; {BODY} }}"
    parameters = "int32_t *restrict out, const int32_t *restrict in, const int64_t *sizes"
    return f"void {name}({parameters}) {{ {declared}\n{code}\n}}\n"


def compile_c(text):
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "k.c").write_text(f"#include <stdint.h>\n{text}")
        subprocess.run(["gcc", *FLAGS, "k.c", "-o", "k.so"], cwd=folder, check=True)
        return ctypes.CDLL(f"{folder}/k.so")


def version():
    return f"gcc {subprocess.check_output(['gcc', '-dumpfullversion', '-dumpversion'], text=True).strip()}"


def positions():
    """0, 1, 2, ... amid untouched pages, so that a peer whose address overflows does not crash."""
    pages = mmap.mmap(-1, 2**34, flags=mmap.MAP_PRIVATE | NO_RESERVE)
    pages.madvise(mmap.MADV_HUGEPAGE, 2**33, 4 * ELEMENTS)  # As NumPy does for its own large arrays.
    source = np.frombuffer(pages, np.int32, ELEMENTS, 2**33)
    source[:] = np.arange(ELEMENTS, dtype=np.int32)
    return source


def measure(cases, results):
    """Rows of (case, {contender: seconds}). A wrong kernel of ours raises."""
    answers, source, rows = {result["id"]: result for result in results}, positions(), []
    for case in cases:
        if case["id"] not in answers or (chosen := chosen_sizes(case)) is None:
            continue
        (sizes, expected), sample = chosen, sass.sample_of(case)
        peers = {peer: {"expr": text} for peer, text in case.get("peers", {}).items() if text}
        contenders = {"input": case, "ours": answers[case["id"]], **peers}
        text = "".join(kernel(f"k_{who}", case, sizes, answer, sample) for who, answer in contenders.items())
        library = compile_c(sass.PRELUDE + text)
        out, values = np.empty(len(expected), np.int32), np.array([*sizes.values(), 0], np.int64)
        arguments = [ctypes.c_void_p(array.ctypes.data) for array in (out, source, values)]
        seconds = dict.fromkeys(contenders, math.inf)
        for _ in range(5):
            for who in list(seconds):
                out.fill(-1)
                start = time.perf_counter()
                getattr(library, f"k_{who}")(*arguments)
                seconds[who] = min(seconds[who], time.perf_counter() - start)
                if not np.array_equal(out, expected):
                    if who not in peers:
                        raise ValueError(f"{case['id']}: the kernel of {who} is wrong")
                    del seconds[who]
        seconds["best peer"] = min(taken for who, taken in seconds.items() if who != "ours")
        rows.append((case, seconds))
    return rows


def totals(rows):
    """Geometric means of our time over another's. A peer with no answer counts as the input."""
    others = ["input", *sorted({peer for case, _ in rows for peer in case.get("peers", {})}), "best peer"]
    ratios = {
        who: round(statistics.geometric_mean(t["ours"] / t.get(who, t["input"]) for _, t in rows), 3)
        for who in others
    }
    return {
        "cases": len(rows),
        **ratios,
        "over 1.25 of the best peer": sum(t["ours"] > 1.25 * t["best peer"] for _, t in rows),
    }
