"""One HTML page that holds an e-graph, its style and its scripts."""

import json
from importlib.resources import files
from string import Template

from .contents import Contents
from .svg import escape

_SCRIPTS = ("model.js", "elements.js", "list.js", "story.js", "neighbourhood.js", "class.js", "page.js")


def render_page(shown: Contents, title: str) -> str:
    # With no `<` in it, nothing in the data can end its element or open a comment.
    data = json.dumps(shown, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        title=escape(title), style=_asset("page.css"), script="\n".join(map(_asset, _SCRIPTS)), data=data
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
