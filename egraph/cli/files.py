"""Reading and writing the files that a command line names. `-` is standard input or output."""

import contextlib
import sys

from ..errors import ArgumentError
from ..extract import Graph, loads, read
from ..extract.files import decode, write_whole

UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


def read_bytes(path: str) -> bytes:
    if path == "-" and sys.stdin is None:
        raise ArgumentError("cannot read standard input: it is closed")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: str) -> str:
    """UTF-8, UTF-16 or UTF-32 text, with Unix line ends. Bytes that are none of these become UNDECODABLE."""
    return decode(read_bytes(path), "replace").replace("\r\n", "\n").replace("\r", "\n")


def read_graph(path: str) -> Graph:
    return loads(read_bytes(path)) if path == "-" else read(path)


def write_text(path: str, text: str) -> None:
    """Write the whole text, or leave what was at the path untouched."""
    if path == "-":
        print(text)
        return
    try:
        write_whole(path, text)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror}") from None
