"""The errors of this package, and the base that they share with the rest of restride."""


class RestrideError(Exception):
    """The base of all restride's errors.

    >>> import restride as rs
    >>> try:
    ...     rs.parse("1 +")
    ... except rs.RestrideError as error:
    ...     print(type(error).__name__)
    ParseError
    """


class GraphError(RestrideError, ValueError):
    """A file is no e-graph, or a request does not fit the e-graph.

    >>> from restride.extract import loads
    >>> loads("[]")
    Traceback (most recent call last):
    restride.extract.errors.GraphError: an e-graph is a JSON object with a "nodes" key, ...
    """


class GraphTypeError(RestrideError, TypeError):
    """An argument has the wrong type."""


class FileError(RestrideError, OSError):
    """A file cannot be read or written.

    >>> from restride.extract import read
    >>> read("absent.json")
    Traceback (most recent call last):
    restride.extract.errors.FileError: ...absent.json...
    """


def show(value: object) -> str:
    """A user's value, short enough for a message."""
    import json
    import reprlib

    text = (
        json.dumps(value, ensure_ascii=False)
        if value is None or isinstance(value, str | bool)
        else reprlib.repr(value)
    )
    return text if len(text) <= 80 else f"{text[:77]}..."
