"""The little that the still pictures share. They bring their own background, so any theme can show them."""

import html
import os
from collections.abc import Iterable

from ..extract.files import write_whole

CHARACTER = 6.7
"""The width in pixels of one character of the pictures' font."""
QUIET = "#5b6572"


class Picture(str):
    """SVG text, which a notebook shows as a picture."""

    __slots__ = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file, whole or not at all."""
        write_whole(os.fspath(path), self)

    def _repr_svg_(self) -> str:
        return str(self)


def escape(text: str) -> str:
    """The text as ASCII markup. XML cannot hold control characters or surrogates: those read `\\x00`."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return html.escape(printable).encode("ascii", "xmlcharrefreplace").decode()


def draw_text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{attributes and " "}{attributes}>{escape(content)}</text>'


def draw_picture(width: float, height: float, parts: Iterable[str], captions: list[str]) -> str:
    """A drawing of this size, with lines of text below it."""
    lines = [
        draw_text(8, height + 14 + 15 * row, line, f'fill="{QUIET}"') for row, line in enumerate(captions)
    ]
    width = round(max(width, *(len(line) * CHARACTER + 16 for line in captions)))
    height = round(height + 15 * len(captions) + 8)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="monospace" font-size="11" fill="#1c2128">'
        f'<rect class="paper" width="{width}" height="{height}" fill="#fff"/>'
        f"{''.join([*parts, *lines])}</svg>"
    )
