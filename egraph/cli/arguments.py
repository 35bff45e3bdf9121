"""The arguments that commands share."""

import argparse
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ..api.reading import read_in_dialect
from ..errors import ArgumentError, RestrideError
from ..expr.nodes import Expr, brief
from ..expr.parsing import declare
from ..expr.typography import hint


class CommandParser(argparse.ArgumentParser):
    """Reads `-i + 3` and `-1,4` as values, where argparse would take them for options."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        super().error(message + hint(message))

    def _parse_optional(self, arg_string: str) -> Any:
        name = arg_string.partition("=")[0]
        is_long_option = name.startswith("--") and name[2:].replace("-", "_").isidentifier()
        if is_long_option or arg_string in self._option_string_actions:
            return super()._parse_optional(arg_string)
        return None


class PrintVersion(argparse.Action):
    """Like argparse's own, but it looks the version up only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"restride {version('restride')}")
        parser.exit()


def add_domain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--var",
        action="append",
        default=[],
        metavar="NAME=RANGE",
        help="a half-open range: i=1024, k=-8:8, j=n, or n=1: for no upper bound",
    )
    parser.add_argument(
        "--table",
        action="append",
        default=[],
        metavar="NAME=TABLE",
        help="known entries, as in order=[0,2,1], or unknown: pages=64 or pages=64,values=1000,injective",
    )
    parser.add_argument(
        "--assume", action="append", default=[], metavar="FACT", help="such as 'n %% 16 == 0'"
    )
    add_dialect(parser)


def add_dialect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dialect",
        choices=("c", "triton", "python", "numpy"),
        help="read expressions and facts as this language does",
    )


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dump", metavar="FILE", help="write the e-graph as JSON")
    parser.add_argument("--json", action="store_true", help="print machine-readable output")


def parse_positive(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {brief(text)!r}")
    return int(text)


def read_domain(arguments: argparse.Namespace) -> tuple[dict[str, Expr], list[Expr]]:
    """The variables of `--var` and the tables of `--table`, by name, and the facts of `--assume`."""
    names = declare_both(_ranges(arguments.var), _tables(arguments.table))
    return names, read_facts(arguments.assume, names, "--assume", arguments.dialect)


def read_facts(texts: Sequence[str], names: dict[str, Expr], place: str, dialect: str | None) -> list[Expr]:
    facts: list[Expr] = []
    for text in texts:
        facts.append(read_expression(text, names, place, dialect, facts))
    return facts


def refuse_domain(arguments: argparse.Namespace) -> None:
    if arguments.var or arguments.assume:
        raise ArgumentError(
            '--var and --assume do not go with --batch: each case has its "vars" and "assume"'
        )
    if arguments.table:
        raise ArgumentError('--table does not go with --batch: each case has its "tables"')


def declare_both(ranges: Mapping[str, object], tables: Mapping[str, object]) -> dict[str, Expr]:
    """Variables and tables, whose bounds may use each other. A list is a table's entries."""
    if both := [name for name in tables if name in ranges]:
        raise ArgumentError(f"{both[0]} names both a variable and a table: rename one of them")
    specs = {
        name: spec if isinstance(spec, Mapping) else {"entries" if isinstance(spec, list) else "length": spec}
        for name, spec in tables.items()
    }
    return declare({**ranges, **specs})


def read_expression(
    text: str, names: dict[str, Expr], place: str, dialect: str | None = None, facts: Sequence[Expr] = ()
) -> Expr:
    """Parse text, and say in any error where it came from."""
    try:
        return read_in_dialect(text, names, dialect, facts)
    except RestrideError as error:
        raise type(error)(f"in {place}: {error}") from None


def split_entries(text: str) -> list[str]:
    """The entries of `4,min(n, 8)`, or of the same as Python prints a tuple or a list."""
    text = text.strip()
    depths = list(itertools.accumulate((character in "([") - (character in ")]") for character in text))
    outer = int(text[:1] + text[-1:] in ("()", "[]") and 0 not in depths[:-1])
    commas = [at for at, character in enumerate(text) if character == "," and depths[at] == outer]
    entries = [
        text[start + 1 : end] for start, end in itertools.pairwise([outer - 1, *commas, len(text) - outer])
    ]
    return entries if entries[-1].strip() else entries[:-1]


def _split_range(text: str) -> list[str | None]:
    return [end.strip() or None for end in (text if ":" in text else f"0:{text}").split(":")]


def _tables(specs: Sequence[str]) -> dict[str, object]:
    tables: dict[str, object] = {}
    for spec in specs:
        name, _, text = (part.strip() for part in spec.partition("="))
        try:
            table = _read_table(text)
        except ValueError:
            raise ArgumentError(
                "--table takes NAME=[ENTRY,...] or NAME=LENGTH[,values=RANGE][,injective], as in "
                f"order=[0,2,1] or pages=64,values=1000; got {brief(spec)!r}" + hint(spec)
            ) from None
        if tables.setdefault(name, table) != table:
            raise ArgumentError(f"the table {name} is given twice, differently: keep one")
    return tables


def _read_table(text: str) -> dict[str, object]:
    first, *options = [part.strip() for part in split_entries(f"({text})")]
    table: dict[str, object] = {"length": first}
    if first.startswith("["):
        table = {"entries": [int(entry) for entry in split_entries(first)]}
    for option in options:
        key, _, value = (part.strip() for part in option.partition("="))
        if key in table or not (option == "injective" or (key == "values" and value)):
            raise ValueError(option)
        table[key] = _split_range(value) if value else True
    return table


def _ranges(specs: Sequence[str]) -> dict[str, list[str | None]]:
    ranges: dict[str, list[str | None]] = {}
    written: dict[str, str] = {}
    for spec in specs:
        name, _, text = (part.strip() for part in spec.partition("="))
        if not text or text.count(":") > 1:
            raise ArgumentError(
                f"--var takes NAME=STOP or NAME=START:STOP, as in i=1024, k=-8:8 or n=1:; got {brief(spec)!r}"
                + hint(spec)
            )
        ends = _split_range(text)
        first = written.setdefault(name, text)
        if ranges.setdefault(name, ends) != ends:
            raise ArgumentError(f"the name {name} has two ranges, {brief(first)} and {brief(text)}: keep one")
    return ranges
