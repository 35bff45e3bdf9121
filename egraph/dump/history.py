"""What was done to an `EGraph`. That is what its pickle holds, so that its internals may change."""

from collections.abc import Mapping
from typing import Any

from ..layout.values import Value
from .script import Script, Term
from .writing import write_value


def recover_history(old: Mapping[str, Any]) -> dict[str, Any]:
    """The state that `EGraph` pickles now, from the attributes that the first release pickled.

    There a root is a program, or the number of a term. The values are listed apart, each once and in order,
    with the effort that each has had.
    """
    efforts = {value: effort for value, (_, effort) in old["_answers"].items()}
    script = Script()
    alike: dict[Term, list[Value]] = {}  # `a > b` and `b < a` are one term.
    for value in efforts:
        alike.setdefault(write_value(script, value), []).append(value)
    terms = dict.fromkeys(root for root, _ in old["_roots"] if not hasattr(root, "operations"))
    values_of = dict(zip(terms, alike.values(), strict=True))

    added: list[tuple[Any, str | None]] = []
    last_seen: dict[float, int] = {}
    placed = set(old["_names"].values())
    for root, name in old["_roots"]:
        if root not in values_of:
            value, effort = root, old["_effort"] if root in old["_programs"] else 0
        else:
            unplaced = [value for value in values_of[root] if value not in placed]
            value = (unplaced or values_of[root])[0] if name is None else old["_names"][name]
            effort = efforts.pop(value, 0)
        placed.add(value)
        added.append((value, name))
        last_seen[effort] = len(added)
    saturations = sorted((count, effort) for effort, count in last_seen.items() if effort)
    return {
        "arguments": {"assume": old["_assume"]},
        "added": added,
        "saturations": saturations or [(0, old["_effort"])] * bool(old["_effort"]),
        "programs": old["_as_added"],
    }
