"""Cost and CPU time against the peers, on the corpus."""

import contextlib
import functools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .cases import FAMILIES, OUTSIDE, Case, group_by_family, read_family
from .contenders import PEERS, TITLES, Answer, choose_warm_up, interleave, start_contenders
from .harness import Figure, Result, Settings, Table, at_most, progress
from .tools import score

TIME_TARGETS = {"tinygrad": 1.0, "inductor": 0.1}
_SMT_MS = 200
_COLOURS = {"restride": "#d55e00", "tinygrad": "#0072b2", "tvm": "#009e73", "inductor": "#cc79a7"}


class Scored(NamedTuple):
    family: str
    answers: Mapping[str, Answer]
    costs: Mapping[str, int]
    """By simplifier. No right answer counts as the input, and so does a dearer one from a peer. A peer that
    did not run has its recorded answer."""
    best_peer: int
    fault: str | None
    """What is wrong with restride's answer."""


def run(settings: Settings) -> Result:
    families = {family: read_family(family, settings.shared) for family in FAMILIES}
    chosen = [(family, case) for family, cases in families.items() for case in cases[:: settings.every]]
    warm_up = choose_warm_up([case for cases in families.values() for case in cases])
    with contextlib.ExitStack() as stack:
        contenders, notes = start_contenders(stack, settings._replace(against=None), warm_up)
        answers = list(interleave(contenders, [case for _, case in chosen]))
    if not families[OUTSIDE]:
        notes.insert(0, f"Without the outside family `{OUTSIDE}`.")

    rows = [
        _scored(*labelled, answered)
        for labelled, answered in zip(progress(chosen, "checking"), answers, strict=True)
    ]
    names = list(TITLES)
    return Result(
        [*cost_figures(rows), *time_figures(rows)],
        [_cost_table(rows, names), _time_table(rows, names)],
        notes,
        wrong=[row.fault for row in rows if row.fault],
        draw=functools.partial(_draw, rows, names),
    )


def _scored(family: str, case: Case, answers: Mapping[str, Answer]) -> Scored:
    ours, given = answers["restride"], score.cost(case["expr"])
    fault = ours.why or score.refutation(case, ours.text, _SMT_MS)
    texts = case.get("peers", {}) | {name: answer.text for name, answer in answers.items()}
    costs = {name: min(given, score.cost(texts.get(name) or case["expr"])) for name in PEERS}
    best = min([score.best_peer(case), *costs.values()])
    costs["restride"] = given if fault else score.cost(ours.text)
    return Scored(family, answers, costs, best, fault and f"{case['id']}: {fault}")


def _cost_ratio(rows: Sequence[Scored], name: str) -> float:
    return sum(row.costs[name] for row in rows) / max(1, sum(row.best_peer for row in rows))


def _dearer(rows: Sequence[Scored]) -> int:
    return sum(row.costs["restride"] > row.best_peer for row in rows)


def cost_figures(rows: Sequence[Scored]) -> Iterator[Figure]:
    wrong = sum(row.fault is not None for row in rows)
    yield Figure(f"Wrong or missing answers, of {len(rows):,}", str(wrong), "0", wrong == 0)
    for family, members in group_by_family(rows).items():
        limit = 0.66 if family == "all" else 1.0
        yield at_most(f"Cost against the best peer: {family}", _cost_ratio(members, "restride"), limit)
    yield at_most("Cases dearer than the best peer", _dearer(rows) / len(rows), 0.02, "{:.1%}")


def _times(rows: Sequence[Scored], name: str) -> tuple[list[float], list[float]]:
    """restride's times and this simplifier's, on the cases that both answer."""
    both = [
        row.answers
        for row in rows
        if name in row.answers and row.answers[name].text and row.answers["restride"].text
    ]
    return [answers["restride"].ms for answers in both], [answers[name].ms for answers in both]


def time_figures(rows: Sequence[Scored]) -> Iterator[Figure]:
    for peer in PEERS:
        ours, theirs = _times(rows, peer)
        limit = TIME_TARGETS.get(peer)
        for label, summary in (("median", statistics.median), ("total", sum)):
            name = f"CPU time against {TITLES[peer]}: {label}"
            if theirs:
                ratio = summary(ours) / summary(theirs)
                yield at_most(name, ratio, limit) if limit else Figure(name, f"{ratio:.3f}")
            elif limit:
                yield Figure(name, "not measured", f"at most {limit:.3f}")


def _cost_table(rows: Sequence[Scored], names: Sequence[str]) -> Table:
    return Table(
        ["Total cost", "Cases", *(TITLES[name] for name in names), "Best peer", "restride is dearer on"],
        [
            [
                family,
                len(members),
                *(sum(row.costs[name] for row in members) for name in names),
                sum(row.best_peer for row in members),
                _dearer(members),
            ]
            for family, members in group_by_family(rows).items()
        ],
    )


def _time_table(rows: Sequence[Scored], names: Sequence[str]) -> Table:
    lines = []
    for name in names:
        ours, theirs = _times(rows, name)
        if theirs:
            medians = [f"{statistics.median(times):.2f}" for times in (theirs, ours)]
            totals = [f"{sum(times):,.0f}" for times in (theirs, ours)]
            lines.append([TITLES[name], len(theirs), *medians, *totals])
    return Table(["CPU ms", "Cases answered", "Median", "restride's", "Total", "restride's"], lines)


def _draw(rows: Sequence[Scored], names: Sequence[str], figure: Any) -> None:
    costs, times = figure.subplots(1, 2, width_ratios=(3, 2))
    groups, width = group_by_family(rows), 0.8 / len(names)
    for place, name in enumerate(names):
        colour, shift = _COLOURS.get(name, "#999999"), (place - (len(names) - 1) / 2) * width
        ratios = [_cost_ratio(members, name) for members in groups.values()]
        costs.bar([k + shift for k in range(len(groups))], ratios, width, color=colour, label=TITLES[name])
        if ms := sorted(_times(rows, name)[1]):
            shares = [100 * k / len(rows) for k in range(1, len(ms) + 1)]
            times.step(ms, shares, where="post", color=colour, linewidth=2.5 if name == "restride" else 1.5)
    costs.axhline(1, color="black", linewidth=0.8, linestyle="--", label="best peer on each case")
    costs.set_xticks(range(len(groups)), list(groups))
    costs.set(title="Cost of the result (lower is better)", ylabel="total cost / best peer's")
    times.set(title="Speed (further left is better)", xlabel="CPU ms for one case", xscale="log")
    times.set(ylabel="% of cases answered within that time", ylim=(0, 102))
    times.xaxis.set_major_formatter("{x:g}")
    for axes in (costs, times):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(names) + 1, frameon=False)
