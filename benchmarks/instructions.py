"""The GPU instructions that a real compiler makes of each answer, against the peers' recorded answers."""

import statistics
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import restride as rs
from restride.expr.instructions import estimate_instructions

from .cases import FAMILIES, OUTSIDE, Case, group_by_family, read_family
from .contenders import PEERS, TITLES
from .harness import Figure, Missing, Result, Settings, Table, at_most, progress
from .tools import sass, score

TARGETS = {"views": 0.90, "tinygrad": 1.0, "suites": 1.0, "swizzle": 1.0, "all": 0.67}


class Counted(NamedTuple):
    family: str
    given: int
    ours: int
    peers: Mapping[str, int]
    """A peer with no answer, or a longer one, counts as the input."""
    estimate: float
    """What restride expected of its own answer."""

    @property
    def best_peer(self) -> int:
        return min(self.peers.values())


def run(settings: Settings) -> Result:
    if lacking := sass.lacking():
        raise Missing(f"counting instructions needs {' and '.join(lacking)}, though no GPU")
    families = {family: read_family(family, settings.shared) for family in FAMILIES}
    chosen = [(family, case) for family, cases in families.items() for case in cases[:: settings.every]]
    kept = [(family, case) for family, case in chosen if not sass.passes_32_bits(case)]
    answers, questions, wrong = [], [], []
    for _, case in progress(kept, "simplifying"):
        answer = rs.simplify(case["expr"], vars=case["vars"], assume=case.get("assume", ()))
        text = str(answer)
        if fault := score.refutation(case, text):
            wrong.append(f"{case['id']}: {fault}")
            text = case["expr"]
        facts = [rs.parse(fact, vars=case["vars"]) for fact in case.get("assume", ())]
        answers.append((text, estimate_instructions([answer], facts)))
        questions.append((case, [case["expr"], text, *filter(None, case.get("peers", {}).values())]))
    try:
        counts = sass.count_all(questions)
    except subprocess.CalledProcessError as error:
        raise Missing(f"{error.cmd[0]} failed: clang needs its NVPTX target, and ptxas sm_90") from None
    rows = [
        _counted(*labelled, *answer, count)
        for labelled, answer, count in zip(kept, answers, counts, strict=True)
    ]
    notes = [] if families[OUTSIDE] else [f"Without the outside family `{OUTSIDE}`."]
    if len(kept) < len(chosen):
        notes.append(f"Left out, since they pass 32 bits: {len(chosen) - len(kept)} cases.")
    return Result([*figures(rows)], [_table(rows)], [*notes, f"{sass.versions()}."], wrong)


def _counted(family: str, case: Case, text: str, estimate: float, counts: Mapping[str, int]) -> Counted:
    given, recorded = counts[case["expr"]], case.get("peers", {})
    peers = {name: min(given, counts[recorded.get(name) or case["expr"]]) for name in PEERS}
    return Counted(family, given, counts[text], peers, estimate)


def figures(rows: Sequence[Counted]) -> Iterator[Figure]:
    for family, members in group_by_family(rows).items():
        name = f"Instructions against the best peer: {family}"
        ratio = sum(row.ours for row in members) / max(1, sum(row.best_peer for row in members))
        yield at_most(name, ratio, TARGETS[family]) if family in TARGETS else Figure(name, f"{ratio:.3f}")
    share = statistics.mean(row.ours > row.given for row in rows)
    yield at_most("Cases longer than the input", share, 0.01, "{:.1%}")
    share = statistics.mean(row.ours > row.best_peer for row in rows)
    yield at_most("Cases longer than the best peer", share, 0.10, "{:.1%}")
    error = statistics.mean(abs(row.estimate - row.ours) for row in rows)
    yield Figure("Mean error of restride's estimate for its answer, in instructions", f"{error:.2f}")


def _table(rows: Sequence[Counted]) -> Table:
    peers = [TITLES[name] for name in PEERS]
    return Table(
        ["Instructions", "Cases", "Input", "restride", *peers, "Best peer", "restride is longer on"],
        [
            [
                family,
                len(members),
                sum(row.given for row in members),
                sum(row.ours for row in members),
                *(sum(row.peers[name] for row in members) for name in PEERS),
                sum(row.best_peer for row in members),
                sum(row.ours > row.best_peer for row in members),
            ]
            for family, members in group_by_family(rows).items()
        ],
    )
