"""Bank conflicts in NVIDIA's shared memory."""

from collections import Counter
from dataclasses import dataclass
from typing import cast

from ...errors import ArgumentError, LimitError
from ...expr.numpy_functions import Scalar
from ..layout import Layout, address
from ..masks import ALWAYS
from ..shapes import show
from ..values import list_unknowns, valid_at

MAX_THREADS = 1024
"""The most threads in one question, as in one thread block."""

_BANKS = 32
_WORD_BITS = 32
_WIDEST_ACCESS = 128


@dataclass(frozen=True, slots=True)
class BankConflicts(Scalar):
    """How many passes through the banks an access takes. It is true if there is a conflict.

    >>> found = BankConflicts(phases=(1, 4))
    >>> found.ways, found.conflicts, bool(found)
    (4, 3, True)
    """

    phases: tuple[int, ...]
    """For each phase, in the order of the threads: the most distinct words that it needs from one bank.

    It is 0 for a phase whose threads are all masked.
    """

    @property
    def ways(self) -> int:
        """The passes that the worst phase takes: 1 without conflicts."""
        return max((1, *self.phases))

    @property
    def conflicts(self) -> int:
        """The passes beyond one for each phase."""
        return sum(passes - 1 for passes in self.phases if passes)

    def __bool__(self) -> bool:
        return self.conflicts > 0


def count_conflicts(access: Layout) -> BankConflicts:
    threads, vector = _threads_and_vector(access)
    if access.is_empty:
        return BankConflicts(())
    span = vector * access.bits
    if span.bit_count() != 1 or span > _WIDEST_ACCESS:
        raise ArgumentError(
            f"each thread would access {vector} x {access.bits} = {span} bits, but one instruction moves a "
            f"power of two up to {_WIDEST_ACCESS}: ask about each instruction's slice of the vector"
        )
    by_thread = access[:, None] if access.rank == 1 else access
    wanted = [_find_words(by_thread, thread, vector) for thread in range(threads)]
    together = _BANKS // max(span // _WORD_BITS, 1)
    phases = []
    for first in range(0, threads, together):
        # A set, as the threads that want one word share a broadcast.
        words = set[int]().union(*wanted[first : first + together])
        phases.append(max(Counter(word % _BANKS for word in words).values(), default=0))
    return BankConflicts(tuple(phases))


def _threads_and_vector(access: Layout) -> tuple[int, int]:
    if access.rank not in (1, 2):
        raise ArgumentError(
            f"an access has the shape (threads,) or (threads, vector), got {show(access.shape)}: "
            "index or reshape the layout so that axis 0 is the thread"
        )
    threads, vector = (*access.shape, 1)[:2]
    free = list_unknowns(access)
    if free or not isinstance(threads, int) or not isinstance(vector, int):
        names = ", ".join(free)
        raise ArgumentError(
            f"bank conflicts are counted on integer addresses: put a value in place of {names}"
        )
    if threads > MAX_THREADS:
        raise LimitError(
            f"{threads:,} threads are past the limit of {MAX_THREADS:,}, which is one thread block"
        )
    return threads, vector


def _find_words(access: Layout, thread: int, vector: int) -> set[int]:
    """The words of a thread's elements. Those and its padding must fill one aligned run, in any order."""
    coords = [(thread, k) for k in range(vector) if valid_at(access, (thread, k)) is ALWAYS]
    found = sorted(cast(int, address(access, coord)) for coord in coords)
    if not found:
        return set()
    span = vector * access.bits
    start = found[0] if len(found) == vector else found[0] // span * span
    if len(set(found).intersection(range(start, start + span, access.bits))) < len(found):
        raise ArgumentError(
            f"the vector of thread {thread} is not contiguous, as it lies at the bits {show(found)}: "
            "ask about a shorter vector"
        )
    if start % span:
        raise ArgumentError(
            f"the access of thread {thread} is misaligned, as its {span} bits start at bit {start}: "
            f"move it to a multiple of {span}, or ask about a shorter vector"
        )
    return {bit // _WORD_BITS for first in found for bit in range(first, first + access.bits, _WORD_BITS)}
