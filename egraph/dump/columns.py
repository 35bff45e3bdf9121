"""Tables for people."""

from collections.abc import Sequence


def align_columns(rows: Sequence[Sequence[str]], *formats: str, widest: int | None = None) -> list[str]:
    """A line for each row. A column's format is "<" or ">", and a width if its cells are not to set it.

    >>> align_columns([("add", "7"), ("matmul", "12")], "<", ">3")
    ['add       7', 'matmul   12']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(
        f"{{:{spec}{'' if spec[1:] else min(width, widest or width)}}}"
        for spec, width in zip(formats, widths, strict=False)
    )
    return [line.format(*row) for row in rows]
