"""What a dump says of each root: what went in, what came out, and the steps between."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ..extract import Graph
from ..extract.graph import as_cost


def read_stories(graph: Graph) -> dict[str, list[dict[str, Any]]]:
    """By class. Whatever is absent or damaged is left out, so that the rest can still be seen."""
    header = graph.extra.get("restride")
    roots = _list_at(header, "roots")
    # Of a list that is not as long as the roots, there is no telling which entry is whose.
    steps, omissions = (
        found if len(found := _list_at(header, key)) == len(roots) else [None] * len(roots)
        for key in ("steps", "steps_left_out")
    )
    stories: dict[str, list[dict[str, Any]]] = {}
    for root, taken, left_out in zip(roots, steps, omissions, strict=True):
        story = _texts_at(root, "name", "eclass", "input", "result")
        if story.get("eclass") in graph.classes and ("input" in story or "result" in story):
            for key in ("input_cost", "cost"):
                with contextlib.suppress(TypeError, ValueError, OverflowError):
                    if (cost := as_cost(root.get(key))) is not None:
                        story[key] = f"{cost:.12g}"
            if isinstance(taken, list):
                story["steps"] = [_read_step(step) for step in taken]
            if type(left_out) is int and left_out > 0:
                story["left_out"] = left_out
            stories.setdefault(story.pop("eclass"), []).append(story)
    return stories


def _read_step(step: object) -> dict[str, Any] | None:
    """None for a damaged step. Without all its conditions, it would claim more than is true."""
    texts = _texts_at(step, "before", "after", "rule")
    under = step.get("under", []) if isinstance(step, Mapping) else None
    if len(texts) == 3 and isinstance(under, list) and all(isinstance(text, str) for text in under):
        return {**texts, "under": under}
    return None


def _list_at(entry: object, key: str) -> list[Any]:
    found = entry.get(key) if isinstance(entry, Mapping) else None
    return found if isinstance(found, list) else []


def _texts_at(entry: object, *keys: str) -> dict[str, Any]:
    fields = entry if isinstance(entry, Mapping) else {}
    return {key: fields[key] for key in keys if isinstance(fields.get(key), str)}
