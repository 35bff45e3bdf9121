"""What a notebook shows for an e-graph. None leaves it to the plain `repr`."""

import html

from ..dump.graph import EGraph
from ..errors import RestrideError
from ..extract import loads
from .contents import Contents, collect_contents
from .overview import draw_overview
from .page import render_page

_LONGEST_PAGE = 3_000_000
"""In characters. A notebook saves every output, and its server refuses very large ones."""


def render_svg(egraph: EGraph) -> str | None:
    shown = _contents(egraph)
    return None if shown is None else draw_overview(shown)


def render_html(egraph: EGraph) -> str | None:
    """The still picture, and below it the whole page in a frame that cannot reach the notebook."""
    if (shown := _contents(egraph)) is None:
        return None
    document = render_page(shown, "EGraph")
    browser = (
        f'<iframe sandbox="allow-scripts" title="EGraph" width="100%" height="640" '
        f'srcdoc="{html.escape(document)}"></iframe>'
        if len(document) <= _LONGEST_PAGE
        else "This e-graph is too large to embed. Save its to_json() and run restride view on the file."
    )
    return (
        f'<div style="overflow-x: auto">{draw_overview(shown)}</div>'
        f"<details><summary>Browse every class</summary>{browser}</details>"
    )


def _contents(egraph: EGraph) -> Contents | None:
    try:
        text = egraph.to_json()
    except RestrideError:  # Its facts may name variables that are yet to be added.
        return None
    return collect_contents(loads(text))
