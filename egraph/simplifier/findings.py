"""Remembering what egglog found in a round, since a compiler asks much the same all day.

A request numbers its terms in order of appearance, so it says nothing of the question that it came from, and
egglog's findings are a function of the request alone. Remembering them therefore changes only the time.
"""

import bisect
import functools
from typing import Any

from .rulesets import find_largest_literal
from .session import NUMBER_FIELDS, Request, RoundFindings, Session

_MOST_REQUESTS = 1024
_MOST_FIELDS = 5 * 64
"""Rounds of more than 64 rows seldom repeat, and would fill memory."""


def saturate(request: Request) -> RoundFindings:
    """What the rules find in these rows."""
    session = Session.current()  # Even if it is not needed, so that a fork is refused whatever is remembered.
    if len(request.fields) > _MOST_FIELDS:
        return session.saturate(request)
    largest = find_largest_literal(request.rulesets, request.tags, request.iterations)
    return _recall(request) if largest is None else _recall_by_rank(request, largest)


def _recall_by_rank(request: Request, largest: int) -> RoundFindings:
    """Rules that only compare and copy numbers find the same for any numbers that lie in the same order.

    So each number beyond the rules' own literals is replaced by its rank, and put back in the findings.
    """
    fields: list[Any] = list(request.fields)
    places = [row + k for row in range(0, len(fields), 5) for k in NUMBER_FIELDS.get(fields[row], ())]
    places = [place for place in places if abs(fields[place]) > largest]
    sizes = sorted({abs(fields[place]) for place in places})
    numbers: dict[Any, Any] = {}
    for place in places:
        number = fields[place]
        rank = largest + 1 + bisect.bisect_left(sizes, abs(number))
        fields[place] = rank = rank if number > 0 else -rank
        numbers[rank] = number
    found, restore = _recall(Request(tuple(fields), *request[1:])), numbers.get
    return found._replace(
        literals=[(restore(value, value), eclass) for value, eclass in found.literals],
        ranges={eclass: (restore(a, a), restore(b, b)) for eclass, (a, b) in found.ranges.items()},
        exceeds=[(a, b, restore(k, k)) for a, b, k in found.exceeds],
    )


@functools.lru_cache(maxsize=_MOST_REQUESTS)
def _recall(request: Request) -> RoundFindings:
    return Session.current().saturate(request)


def forget() -> None:
    """Empty the memory of all threads."""
    _recall.cache_clear()
