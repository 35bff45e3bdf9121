"""What a scope knows of a lookup: it is bounded as a variable is, by the range of its table's values."""

from ..expr.intervals import INF, clamp
from .inequalities import Inequalities
from .ring import Atom

_ENTRIES_PER_WORK = 128


def bound_lookup(known: Inequalities, lookup: Atom) -> None:
    """Known entries give the least and the greatest of those that the index can reach."""
    ring, index = known.ring, lookup.args[1]
    table, length, low, high = ring.tables[lookup.args[0]]
    first, last = known.range(index)
    if last < 0 or first >= known.range(length)[1]:
        raise ZeroDivisionError  # The engine's one signal that a term is defined nowhere.
    if table.entries is not None and (first > 0 or last < len(table.entries) - 1):
        reached = table.entries[int(max(first, 0)) : int(min(last + 1, len(table.entries)))]
        ring.work += len(reached) // _ENTRIES_PER_WORK
        known.narrow(lookup, *clamp(min(reached), max(reached)))
        return
    known.narrow(
        lookup,
        -INF if low is None else known.range(low)[0],
        INF if high is None else known.range(high)[1] - 1,
    )
    if low is not None and low.atoms:
        known.bound(lookup, ring.add(lookup.poly, low, -1))
    if high is not None and high.atoms:
        known.bound(lookup, ring.shift(ring.add(high, lookup.poly, -1), -1))


def is_in_range(known: Inequalities, lookup: Atom) -> bool:
    table, index = lookup.args
    return known.range(index)[0] >= 0 and known.gap(known.ring.tables[table].length, index) >= 1
