"""CPU time on the questions that two compilers asked, in order, with every simplifier's caches on."""

import contextlib
import statistics

from .cases import read_family
from .contenders import OTHER, TITLES, choose_warm_up, interleave, start_contenders
from .harness import Figure, Result, Settings, Table, at_most

_FAMILIES = ("inductor", "tinygrad")
_TARGETS = {OTHER: 0.6}


def run(settings: Settings) -> Result:
    cases = [case for name in _FAMILIES for case in read_family(name, settings.shared)[:: settings.every]]
    with contextlib.ExitStack() as stack:
        warm_up = choose_warm_up(read_family("views", settings.shared))
        contenders, notes = start_contenders(stack, settings, warm_up, keep_caches=True)
        rows = list(interleave(contenders, cases))

    figures, lines = [], []
    for name in [contender.name for contender in contenders]:
        both = [row for row in rows if row[name].text and row["restride"].text]
        if not both:
            continue
        title = TITLES.get(name, f"restride at {settings.against}")
        theirs, ours = ([row[each].ms for row in both] for each in (name, "restride"))
        medians = [f"{statistics.median(times):.2f}" for times in (theirs, ours)]
        lines.append([title, len(both), *medians, *(f"{sum(times):,.0f}" for times in (theirs, ours))])
        for label, summary in (("median", statistics.median), ("total", sum)) if name != "restride" else ():
            figure, ratio = f"Stream time against {title}: {label}", summary(ours) / summary(theirs)
            limit = _TARGETS.get(name)
            figures.append(at_most(figure, ratio, limit) if limit else Figure(figure, f"{ratio:.3f}"))
    if settings.against is None:
        figures.append(Figure("Stream time against another restride", "not measured: give --against"))
    header = ["CPU ms", "Cases answered", "Median", "restride's", "Total", "restride's"]
    failed = [(case["id"], row["restride"].why) for case, row in zip(cases, rows, strict=True)]
    return Result(figures, [Table(header, lines)], notes, [f"{name}: {why}" for name, why in failed if why])
