"""Reading the corpus. data/README.md has its format and its sources."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

Case: TypeAlias = dict[str, Any]

DATA = Path(__file__).parent / "data"
FAMILIES = ("views", "dynamic", "inductor", "tinygrad", "suites", "swizzle")
"""The families that are benchmarks."""
OUTSIDE = "suites"
"""This one comes from other projects' tests, so it is not in the repository."""


def read_family(name: str, shared: Path) -> list[Case]:
    """A family's cases. The outside family has none unless the folder `shared` holds it."""
    if name == OUTSIDE:
        path = shared / "corpus" / f"{name}.jsonl"
        lines = path.read_bytes() if path.exists() else b""
    else:
        lines = gzip.decompress((DATA / f"{name}.jsonl.gz").read_bytes())
    return [json.loads(line) for line in lines.splitlines() if line.strip()]


def group_by_family(rows: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """The rows of each `family`, and then "all"."""
    families = dict.fromkeys(row.family for row in rows)
    return {**{family: [row for row in rows if row.family == family] for family in families}, "all": rows}
