"""Visiting the nodes that have a finite term, from the leaves up."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any


def visit_bottom_up(
    classes: Sequence[str],
    children: Sequence[Sequence[str]],
    key: Callable[[int], Any] | None = None,
    *,
    by_depth: bool = True,
) -> Iterator[int]:
    """The place of each node that has a finite term, after a node of each of its children's classes.

    The order is by the depth of a node's shallowest term and then by key, or else by key alone among the
    nodes that are ready. A key is asked for once, after the caller has seen the node's children.

    >>> list(visit_bottom_up(["sum", "loop", "one"], [["one", "one"], ["loop"], []]))
    [2, 0]
    """
    missing = [len(below) for below in children]
    parents: defaultdict[str, list[int]] = defaultdict(list)
    for node, below in enumerate(children):
        for child in below:
            parents[child].append(node)
    ready = [node for node, count in enumerate(missing) if not count]
    heap: list[tuple[Any, int]] = []
    while ready or heap:
        if by_depth:
            batch = sorted(ready, key=key) if key else ready
        else:
            for node in ready:
                heapq.heappush(heap, (key and key(node), node))
            batch = [heapq.heappop(heap)[1]]
        ready = []
        for node in batch:
            yield node
            for parent in parents.pop(classes[node], ()):
                missing[parent] -= 1
                if not missing[parent]:
                    ready.append(parent)
