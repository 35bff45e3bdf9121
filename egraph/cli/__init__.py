"""The `restride` command: finding the subcommand, and turning every failure into a message and a status."""

import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

from ..errors import InternalError, RestrideError, Undecided
from . import commands
from .arguments import CommandParser, PrintVersion
from .status import Status

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's, and give its exit status.

    >>> main(["simplify", "i + 0", "--var", "i=8"])
    i
    0
    """
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may be outside the terminal's encoding.
    try:
        status = _run(sys.argv[1:] if argv is None else list(argv))
        print(end="", flush=True)
        return int(status)
    except (Undecided, InternalError) as error:
        return _fail(error, Status.UNKNOWN)
    except RestrideError as error:
        return _fail(error, Status.BAD_INPUT)
    except KeyboardInterrupt:
        return Status.INTERRUPTED.value
    except BrokenPipeError:
        _discard_output()
        return Status.CLOSED_PIPE.value
    except OSError as error:  # Named files are handled where they are opened, so this is a full disk or so.
        _discard_output()
        return _fail(error, Status.BAD_INPUT)


def _run(argv: list[str]) -> int:
    parser = CommandParser(
        prog="restride",
        description="Simplify, verify and inspect tensor layouts and index arithmetic.",
        epilog='For example: restride simplify "(i*8 + j) / 8" --var i=4 --var j=8 --dialect c',
    )
    parser.add_argument("--version", action=PrintVersion, nargs=0, help="show the version and exit")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    for name in argv[:1] if argv and argv[0] in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        command = choices.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        module.configure(command)
        command.set_defaults(run=module.run)
    try:
        arguments = parser.parse_args(argv)
    except SystemExit as stop:
        return Status.BAD_INPUT if stop.code else Status.DONE
    status: Status = arguments.run(arguments)
    return status


def _fail(error: Exception, status: Status) -> int:
    print(f"restride: error: {error}", file=sys.stderr)
    return status.value


def _discard_output() -> None:
    """Python flushes standard output once more as it exits, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
