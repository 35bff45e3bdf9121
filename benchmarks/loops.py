"""The run time of copy loops against the peers', and the time that splitting them takes."""

import contextlib
import gc
import math
import random
import shutil
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import restride as rs
from restride.simplifier import findings

from .cases import Case, read_family
from .contenders import PEERS, TITLES, choose_warm_up, start_contenders
from .harness import Figure, Missing, Result, Settings, Table, at_most, progress
from .tools import loops

TARGETS = {"views": 0.55, "dynamic": 0.45}
_NEW_CHAINS = 60
_FACTORS = (2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16)

Row = tuple[Case, Mapping[str, float]]


def run(settings: Settings) -> Result:
    if shutil.which("gcc") is None:
        raise Missing("timing loops needs gcc on PATH")
    cases = [case for name in TARGETS for case in read_family(name, settings.shared)[:: settings.every]]
    new, notes = _answer_new_chains(settings)
    _time_both(cases[0], 0)  # This loads egglog and the rules.
    results, ratios = [], []
    for turn, case in enumerate(progress([*cases, *new], "splitting")):
        fast, ratio = _time_both(case, turn)
        results.append({"id": case["id"], "code": str(rs.emit(fast, "c", body=loops.BODY))})
        ratios += [ratio] * (turn < len(cases))
    try:
        rows = loops.measure(progress([*cases, *new], "running"), results)
    except ValueError as error:
        return Result([], wrong=[str(error)])
    own = at_most(
        "Time to split and simplify against rs.simplify: median", statistics.median(ratios), 5, "{:.1f}"
    )
    return Result([*figures(rows), own], [_table(rows)], [*notes, f"{loops.version()}."])


def _time_both(case: Case, turn: int) -> tuple[rs.LoopNest, float]:
    index = rs.parse(case["expr"], vars=case["vars"])
    facts = [rs.parse(fact, vars=case["vars"]) for fact in case.get("assume", ())]
    names = [name for name, spec in case["vars"].items() if not isinstance(spec, list)]
    variables: Any = [rs.parse(name, vars=case["vars"]) for name in names]
    tasks = {
        "index": lambda: rs.simplify(index, assume=facts),
        "nest": lambda: rs.simplify(rs.LoopNest(variables, {"src": index}, assume=facts or None).split()),
    }
    made, seconds = dict[str, Any](), {}
    for name in sorted(tasks, reverse=turn % 2 == 1):
        findings.forget()
        gc.collect()
        start = time.process_time()
        made[name] = tasks[name]()
        seconds[name] = time.process_time() - start
    return made["nest"], seconds["nest"] / seconds["index"]


def _by_family(rows: Sequence[Row]) -> dict[str, list[Row]]:
    families: dict[str, list[Row]] = {}
    for row in rows:
        families.setdefault(row[0]["id"].partition("/")[0], []).append(row)
    return families


def figures(rows: Sequence[Row]) -> Iterator[Figure]:
    families = _by_family(rows)
    for family, members in families.items():
        name, ratio = f"Run time against the best peer: {family}", loops.totals(members)["best peer"]
        yield at_most(name, ratio, TARGETS[family]) if family in TARGETS else Figure(name, f"{ratio:.3f}")
    if known := [row for family in TARGETS for row in families.get(family, ())]:
        share = loops.totals(known)["over 1.25 of the best peer"] / len(known)
        yield at_most("Cases over 1.25 times the best peer", share, 0.02, "{:.1%}")


def _table(rows: Sequence[Row]) -> Table:
    lines = []
    for family, members in _by_family(rows).items():
        totals = loops.totals(members)
        ratios = [f"{totals[who]:.3f}" if who in totals else "" for who in ("input", *PEERS, "best peer")]
        lines.append([family, len(members), *ratios, totals["over 1.25 of the best peer"]])
    peers = [TITLES[name] for name in PEERS]
    return Table(["Run time against", "Cases", "Input", *peers, "Best peer", "Over 1.25"], lines)


def _answer_new_chains(settings: Settings) -> tuple[list[Case], list[str]]:
    numbers = range(0, _NEW_CHAINS, settings.every)
    cases = [make_chain(settings.seed, number, symbolic) for symbolic in (False, True) for number in numbers]
    with contextlib.ExitStack() as stack:
        (_, *peers), notes = start_contenders(stack, settings._replace(against=None), choose_warm_up(cases))
        if not peers:
            return [], ["Without new chains, which need a peer.", *notes]
        for case in progress(cases, "asking the peers"):
            case["peers"] = {peer.name: peer.answer(case).text for peer in peers}
    return cases, [f"The new chains have the seed {settings.seed}.", *notes]


def make_chain(seed: int, number: int, symbolic: bool) -> Case:
    """The offset of a random chain of views, unsimplified. Each axis is a product of factors."""
    rng = random.Random(f"{seed} {number} {symbolic}")
    factors = ["n", "m"] * symbolic
    while math.prod(int(factor) for factor in factors if factor.isdigit()) < (2**7 if symbolic else 2**15):
        factors.append(str(rng.choice(_FACTORS)))

    def draw_shape() -> list[str]:
        rank, order = rng.randint(2, 4), rng.sample(factors, len(factors))
        return [f"({' * '.join(order[axis::rank])})" for axis in range(rank)]

    def flatten(coords: Sequence[str], shape: Sequence[str]) -> str:
        strides = [" * ".join(shape[axis + 1 :]) or "1" for axis in range(len(shape))]
        return f"({' + '.join(f'{c} * ({stride})' for c, stride in zip(coords, strides, strict=True))})"

    shape = draw_shape() if rng.random() < 0.7 else [f"({' * '.join(factors)})"]
    ranges = {f"i{axis}": extent if symbolic else eval(extent) for axis, extent in enumerate(shape)}
    coords = list(ranges)
    # From the last view back to the buffer.
    for _ in range(rng.randint(1, 2)):
        position, shape = flatten(coords, shape), draw_shape()
        coords = [
            f"{position} // ({' * '.join(shape[k + 1 :]) or 1}) % {shape[k]}" for k in range(len(shape))
        ]
        axis, kind = rng.randrange(len(shape)), rng.random()
        if kind < 0.15:
            coords[axis] = f"({shape[axis]} - 1 - {coords[axis]})"
        elif kind < 0.3:
            coords[axis] = f"({coords[axis]} + {rng.randint(1, 3)}) % {shape[axis]}"
        order = rng.sample(range(len(shape)), len(shape))
        coords, shape = [coords[k] for k in order], [shape[k] for k in order]
    if rng.random() < 0.3:  # The first view was a slice.
        shape[-1] = f"({shape[-1]} + {rng.randint(1, 4)})"
    sizes = {"n": [1, 129], "m": [1, 129]} if symbolic else {}
    family = "new symbolic chains" if symbolic else "new static chains"
    return {"id": f"{family}/{seed}-{number}", "expr": flatten(coords, shape), "vars": sizes | ranges}
