"""Bank conflicts in a GPU's shared memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import ArgumentError, LimitError
from ...expr.nodes import brief
from ...expr.numpy_functions import Scalar
from ..index_map import IndexMap
from ..layout import Layout
from ..shapes import show
from .swizzle import as_integer

MAX_THREADS = 1024
"""The most threads in one question, as in one thread block."""

WORD_BITS = 32
_WIDEST_ACCESS = 128
_MOST_BANKS = 128


class Collision(NamedTuple):
    """Threads that want different words of one bank in one phase."""

    instruction: int
    bank: int
    threads: tuple[int, ...]


@dataclass(frozen=True)
class BankConflicts(Scalar):
    """How many passes through the banks an access takes. It is true if there is a conflict.

    `==` compares the phases alone.

    >>> found = BankConflicts(phases=(1, 4))
    >>> found.ways, found.conflicts, bool(found)
    (4, 3, True)
    """

    phases: tuple[int, ...]
    """For each phase, by instruction and then by thread: the most distinct words that it needs from one bank.

    It is 0 for a phase whose threads are all masked.
    """
    vector: int | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The elements that a thread moves in one instruction."""
    collisions: tuple[Collision, ...] = field(default=(), kw_only=True, compare=False, repr=False)
    """Each bank that takes several passes, with its `instruction`, `bank` and `threads`."""
    _at: tuple[tuple[str, int], ...] = field(default=(), kw_only=True, compare=False, repr=False)

    @property
    def ways(self) -> int:
        """The passes that the worst phase takes: 1 without conflicts."""
        return max((1, *self.phases))

    @property
    def conflicts(self) -> int:
        """The passes beyond one for each phase."""
        return sum(passes - 1 for passes in self.phases if passes)

    @property
    def at(self) -> dict[str, int]:
        """The loop indices of this iteration, which is the first with the most ways, and then conflicts."""
        return dict(self._at)

    def __bool__(self) -> bool:
        return self.conflicts > 0

    def __setstate__(self, state: Any) -> None:
        vars(self).update(
            {"phases": state[0]} if isinstance(state, list) else state
        )  # A list in old pickles.


class Phases(NamedTuple):
    """What an access wants of the banks."""

    iterations: list[dict[str, int]]
    vector: int
    words: Any
    """Of the shape (iterations, instructions, phases, threads in a phase, words of a thread)."""
    wanted: Any
    """Which of those are not masked."""

    def list_distinct(self) -> tuple[Any, Any]:
        """A row of words for each phase, and which of them count: a word that recurs is broadcast."""
        import numpy as np

        length = self.words.shape[-2] * self.words.shape[-1]
        words, wanted = self.words.reshape(-1, length), self.wanted.reshape(-1, length)
        stand_in = np.take_along_axis(words, wanted.argmax(1)[:, None], 1)
        rows = np.sort(np.where(wanted, words, stand_in), 1)
        return rows, np.concatenate([wanted.any(1)[:, None], rows[:, 1:] != rows[:, :-1]], 1)


def check_hardware(banks: int, warp_size: int) -> tuple[int, int]:
    banks, warp_size = as_integer(banks, "banks"), as_integer(warp_size, "warp_size")
    for name, number, least, most in (
        ("banks", banks, 4, _MOST_BANKS),
        ("warp_size", warp_size, 1, MAX_THREADS),
    ):
        if not least <= number <= most or number.bit_count() != 1:
            raise ArgumentError(f"{name} is a power of two from {least} to {most:,}, got {brief(number)}")
    return banks, warp_size


def count_conflicts(access: Layout, banks: int, warp_size: int) -> BankConflicts:
    phases = cut_into_phases(access, banks, warp_size)
    if not phases.words.size:
        return BankConflicts(())
    loads = count_loads(*phases.list_distinct(), banks).reshape(*phases.words.shape[:3], banks)
    passes = loads.max(-1).reshape(len(loads), -1)
    ways, conflicts = passes.max(1).tolist(), (passes - 1).clip(0).sum(1).tolist()
    worst = max(range(len(passes)), key=lambda k: (ways[k], conflicts[k]))
    return BankConflicts(
        tuple(passes[worst].tolist()),
        vector=phases.vector,
        collisions=tuple(_list_collisions(phases.words[worst], phases.wanted[worst], loads[worst])),
        _at=tuple(phases.iterations[worst].items()),
    )


def count_loads(words: Any, counted: Any, banks: int) -> Any:
    """For each row of distinct words, how many lie in each bank."""
    import numpy as np

    slots = np.arange(len(words))[:, None] * banks + (words & banks - 1).astype(np.int64, copy=False)
    return np.bincount(slots[counted], minlength=len(words) * banks).reshape(-1, banks)


def cut_into_phases(access: Layout, banks: int, warp_size: int) -> Phases:
    import numpy as np

    from ..tabulating import tabulate

    threads = count_threads(access)
    iterations, places, valid = tabulate(access, "bank conflicts are counted on integer addresses")
    if not places.size:
        return Phases(iterations, 1, *[np.zeros((0, 1, 1, 1, 1), kind) for kind in (np.int64, bool)])
    if access.bits.bit_count() != 1 or access.bits > _WIDEST_ACCESS:
        raise ArgumentError(
            f"an element has {access.bits} bits, but one instruction moves a power of two up to "
            f"{_WIDEST_ACCESS}: reinterpret the layout as the words that are moved"
        )
    shape = len(iterations), threads, -1, places.shape[-1] if access.rank > 1 else 1
    vector = _find_vector(places.reshape(shape), valid.reshape(shape), access.bits, iterations)
    together = min(warp_size, banks // max(vector * access.bits // WORD_BITS, 1))
    words = places[..., None] // WORD_BITS + np.arange(max(access.bits // WORD_BITS, 1))

    def arrange(array: Any) -> Any:
        by_thread = array.reshape(len(iterations), threads, -1, vector * words.shape[-1]).swapaxes(1, 2)
        filled = np.pad(by_thread, ((0, 0), (0, 0), (0, -threads % together), (0, 0)))
        return filled.reshape(*filled.shape[:2], -1, together, filled.shape[-1])

    return Phases(iterations, vector, arrange(words), arrange(np.broadcast_to(valid[..., None], words.shape)))


def count_threads(access: Layout | IndexMap) -> Any:
    threads = access.shape[0] if access.rank else None
    # One thread has no conflicts, so that is most likely a leading axis which was left on.
    if threads is None or (access.rank > 2 and isinstance(threads, int) and threads == 1):
        raise ArgumentError(
            f"an access has the shape (threads,) or (threads, ..., values), got {show(access.shape)}: "
            "index or reshape the layout so that axis 0 is the thread"
        )
    if isinstance(threads, int) and threads > MAX_THREADS:
        raise LimitError(
            f"{threads:,} threads are past the limit of {MAX_THREADS:,}, which is one thread block"
        )
    return threads


def _find_vector(places: Any, valid: Any, bits: int, iterations: list[dict[str, int]]) -> int:
    """The longest pieces of the last axis that each fill an aligned run, in any order, padding included."""
    import numpy as np

    length = places.shape[-1]
    vector = min(length & -length, _WIDEST_ACCESS // bits)
    while True:
        span, present = vector * bits, valid.reshape(-1, vector)
        pieces = places.reshape(-1, vector)
        stand_in = np.take_along_axis(pieces, present.argmax(1)[:, None], 1)
        pieces = np.sort(np.where(present, pieces, stand_in), 1)
        first, last, gaps = pieces[:, 0], pieces[:, -1], np.diff(pieces)
        is_run = (
            (last - first < span) & (gaps % bits == 0).all(1) & ((gaps != 0).sum(1) + 1 >= present.sum(1))
        )
        is_aligned = (first // span == last // span) & (first % bits == 0)
        if is_run.all() and is_aligned.all():
            return int(vector)
        # What is written as one vector would fault on a GPU, so it is not quietly cut up.
        if is_run.all() and vector in (1, length):
            at = int(is_aligned.argmin())
            iteration, thread, _ = np.unravel_index(
                at, places.reshape(*places.shape[:2], -1, vector).shape[:3]
            )
            when = "".join(f" at {name} = {value}" for name, value in iterations[iteration].items())
            raise ArgumentError(
                f"the access of thread {thread} is misaligned{when}, as its {span} bits start at bit "
                f"{first[at]}: move it to a multiple of {span}"
                + ", or give the access a shorter last axis, as `access[..., None]` does"
                * (vector > 1)
            )
        vector //= 2


def _list_collisions(words: Any, wanted: Any, loads: Any) -> Iterator[Collision]:
    import numpy as np

    together, banks = words.shape[-2], loads.shape[-1]
    for instruction, phase in np.argwhere(loads.max(-1) > 1).tolist():
        touches = np.zeros((banks, together), bool)
        lanes, slots = np.nonzero(wanted[instruction, phase])
        touches[(words[instruction, phase][lanes, slots] % banks).astype(np.intp), lanes] = True
        for bank in np.flatnonzero(loads[instruction, phase] > 1).tolist():
            threads = np.flatnonzero(touches[bank]) + phase * together
            yield Collision(instruction, bank, tuple(threads.tolist()))
