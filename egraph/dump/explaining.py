"""Steps as JSON, for dumps and the command line."""

from collections.abc import Sequence
from typing import Any

from ..simplifier.outcome import RewriteStep

_MOST_CHARACTERS = 40_000
"""For the expressions in one root's steps."""


def write_step(step: RewriteStep) -> dict[str, Any]:
    under = [str(condition) for condition in step.under]
    return {"before": str(step.before), "after": str(step.after), "rule": step.rule, "under": under}


def write_steps(roots: Sequence[Sequence[RewriteStep]]) -> dict[str, Any]:
    """The entries of a dump's "restride" object: each root's first steps, and how many did not fit."""
    written = [_write_first(steps) for steps in roots]
    left_out = [len(steps) - len(kept) for steps, kept in zip(roots, written, strict=True)]
    return {"steps": written, **({"steps_left_out": left_out} if any(left_out) else {})}


def _write_first(steps: Sequence[RewriteStep]) -> list[dict[str, Any]]:
    kept, size = [], 0
    for entry in map(write_step, steps):
        size += sum(map(len, (entry["before"], entry["after"], *entry["under"])))
        if size > _MOST_CHARACTERS:
            break
        kept.append(entry)
    return kept
