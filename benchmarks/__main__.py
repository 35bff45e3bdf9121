"""Measure restride, and whichever peers are installed, against its targets."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from . import NAMES, report
from .contenders import PEERS
from .harness import Figure, Missing, Result, Settings

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"


def _arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=NAMES, help="the benchmarks to run (default: all that can)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all that are installed")
    add("--every", type=int, default=1, metavar="N", help="run one in N of the cases, for a quick look")
    add("--shared", type=Path, default=ROOT.parent / "shared", metavar="DIR", help="holds the outside files")
    add("--against", metavar="DIR|REV", help="a checkout or git revision of restride, for `stream` to time")
    add("--seed", type=int, default=0, metavar="N", help="for the new chains of `loops` (default: 0)")
    output = parser.add_mutually_exclusive_group().add_argument
    output("--plots", type=Path, default=ROOT / "build", metavar="DIR", help="for plots (default: build)")
    output("--write-docs", action="store_true", help="rewrite the tables and plots of docs/benchmarks.md")
    arguments = parser.parse_args(argv)
    if arguments.every < 1:
        parser.error(f"--every is at least 1, got {arguments.every}")
    return arguments


def _publish(name: str, result: Result, arguments: argparse.Namespace) -> None:
    details = [report.markdown(table) for table in result.details]
    sample = f" --every {arguments.every}`, which is only a sample" if arguments.every > 1 else "`"
    source = " ".join(
        [f"From `python -m benchmarks --only {name}{sample}: {report.machine()}.", *result.notes]
    )
    print(*details, source, sep="\n\n", end="\n\n", flush=True)
    section = [report.markdown(report.targets(result.figures))]
    if result.draw is not None:
        plot = (PAGE.parent if arguments.write_docs else arguments.plots) / f"benchmark-{name}.png"
        report.save_plot(result.draw, plot)
        print(f"{name}: drew {plot}", file=sys.stderr)
        section.append(f"![The {name} benchmark]({plot.name})")
    if arguments.write_docs:
        text = "\n\n".join([*section, *details, source])
        PAGE.write_text(report.with_section(PAGE.read_text("utf-8"), name, text), "utf-8")


def main(argv: Sequence[str] | None = None) -> int:
    """1 if an answer is wrong, 2 if something that was asked for by name could not be done, else 0."""
    arguments = _arguments(argv)
    settings = Settings(
        arguments.shared.resolve(), arguments.peers, arguments.every, arguments.against, arguments.seed
    )
    figures: list[Figure] = []
    wrong: list[str] = []
    is_incomplete = False
    for name in dict.fromkeys(arguments.only or NAMES):
        result = None
        try:
            result = importlib.import_module(f".{name}", __package__).run(settings)
            figures += result.figures
            wrong += result.wrong
            _publish(name, result, arguments)
        except Missing as error:
            print(f"{name}: {'not run' if result is None else 'not saved'}: {error}", file=sys.stderr)
            is_incomplete |= arguments.write_docs or (result is None and arguments.only is not None)
    if figures:
        print(report.markdown(report.targets(figures)))
    for fault in wrong:
        print(f"wrong: {fault}", file=sys.stderr)
    return 1 if wrong else 2 if is_incomplete else 0


if __name__ == "__main__":
    sys.exit(main())
