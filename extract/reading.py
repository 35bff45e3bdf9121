"""E-graphs from and to files."""

import json
import os
from collections import Counter
from typing import Any

from .collector import pause_collector
from .errors import FileError, GraphError, GraphTypeError, show
from .files import decode, write_whole
from .graph import Graph

_GZIP = b"\x1f\x8b"
_AGAIN = "Write or copy the file again"


def read(path: str | os.PathLike[str]) -> Graph:
    """Read and validate a file, whatever its extension. It may be UTF-8, UTF-16 or UTF-32, and gzipped.

    >>> read("absent.json")
    Traceback (most recent call last):
    restride.extract.errors.FileError: cannot read absent.json: No such file or directory
    """
    name = _name(path)
    if name.lstrip().startswith('{"'):
        raise GraphError(f"read takes a path, got {show(name)}: use loads for JSON text")
    try:
        with open(name, "rb") as file:
            data = file.read()
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from None
    try:
        return loads(data)
    except GraphError as error:
        raise GraphError(f"{name}: {error}") from None


def loads(data: str | bytes) -> Graph:
    """Read and validate JSON text, or the bytes of a file.

    >>> loads('{"nodes": {"x": {"op": "x", "eclass": "a"}}}').nodes["x"]
    Node(op='x', children=(), eclass='a', cost=1.0, subsumed=False)
    """
    if not isinstance(data, str | bytes | bytearray):
        raise GraphTypeError(f"loads takes JSON as str or bytes, got {show(data)}; for a path use read")
    text = data.removeprefix("\ufeff") if isinstance(data, str) else _text(data)
    try:
        with pause_collector():
            return Graph(json.loads(text, object_pairs_hook=_without_repeats))
    except GraphError:
        raise
    except json.JSONDecodeError as error:
        raise _not_json(error) from None
    except (RecursionError, ValueError):
        raise GraphError("the JSON nests too deeply, or holds a number too long, to be an e-graph") from None


def write(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Write UTF-8 JSON. If that fails, what was at the path stays as it was.

    >>> write(loads('{"nodes": {}}'), "absent/out.json")
    Traceback (most recent call last):
    restride.extract.errors.FileError: cannot write absent/out.json: No such file or directory
    """
    if not isinstance(graph, Graph):
        raise GraphTypeError(f"write takes a Graph and then a path, got {show(graph)}")
    name = _name(path)
    try:
        write_whole(name, graph.to_json())
    except OSError as error:
        raise FileError(f"cannot write {name}: {error.strerror}") from None


def _name(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise GraphTypeError(f"a path is a str or a Path, got {show(path)}")
    if "\0" in os.fsdecode(path):
        raise GraphError(f"the path {show(os.fsdecode(path))} holds a null character")
    return os.fsdecode(path)


def _text(data: bytes) -> str:
    if data.startswith(_GZIP):
        import gzip
        import zlib

        try:
            data = gzip.decompress(data)
        except (EOFError, OSError, zlib.error):
            raise GraphError(f"the gzip data is cut off or damaged. {_AGAIN}") from None
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        if error.reason in ("unexpected end of data", "truncated data"):
            raise GraphError(f"the JSON is cut off after {len(data):,} bytes. {_AGAIN}") from None
        raise GraphError(
            f"byte {error.start:,} is not {error.encoding.upper()} text. Give a JSON file saved as UTF-8"
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise GraphError(f"the key {show(key)} occurs twice in one JSON object: remove or rename one")
    return entries


def _not_json(error: json.JSONDecodeError) -> GraphError:
    text, rest = error.doc, error.doc[error.pos :].strip()
    if not text.strip():
        return GraphError(f"the input is empty. {_AGAIN}")
    place = f"line {error.lineno:,}, column {error.colno:,}"
    if error.msg == "Extra data":
        return GraphError(
            f"more text follows the JSON at {place}: {show(rest[:30])}. Keep one e-graph a file"
        )
    # The parser stops at the start of a broken token, so a cut leaves at most that one token unread.
    if error.msg.startswith("Unterminated") or (error.pos > 0 and not set(rest) & set(",:{}[]")):
        return GraphError(f"the JSON is cut off: it ends unfinished at {place}. {_AGAIN}")
    return GraphError(
        f"not valid JSON at {place}, near {show(rest[:30])}: {error.msg.removesuffix(' at')}. "
        "Mend that place, or write the file again as egraph-serialize JSON"
    )
