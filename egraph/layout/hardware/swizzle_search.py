"""Finding the layout of a tile on which several accesses have the fewest bank conflicts.

Every candidate moves whole runs: aligned pieces of memory as long as the widest vector, and at least a word.
So it keeps each vector whole and distinct words distinct, and is scored on the words that the phases want.
"""

import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import ArgumentError, InternalError, LimitError
from ...expr.gf2 import BitMatrix
from ...expr.nodes import Expr, as_expr, brief
from ..index_map import IndexMap
from ..layout import Layout, build_layout, offset_formula
from ..masks import ALWAYS
from ..tabulating import tabulate
from .banks import WORD_BITS, Phases, count_loads, cut_into_phases
from .swizzle import Swizzle, apply_swizzle

MAX_TILE_BYTES = 1 << 20
"""A tile lies within this many bytes from address 0, which is more than any GPU's shared memory."""

_ELIMINATIONS = 48
_WEIGHED_PHASES = 1024
_SAMPLED_PHASES = 64


class _Demand(NamedTuple):
    """Phases as rows of distinct words, with which of those count, and how often each row occurs."""

    words: Any
    counted: Any
    repeats: Any

    def head(self, count: int) -> "_Demand":
        return _Demand(*(array[:count] for array in self))


class _Relayout(NamedTuple):
    move: Callable[[Any], Any]
    """From the numbers of runs to their new ones."""
    build: Callable[[], Layout]


class _Score(NamedTuple):
    conflicts: int
    growth: int
    """The runs by which the tile's end moves up."""


def search_layouts(tile: Layout, accesses: Sequence[IndexMap], banks: int, warp_size: int) -> Layout:
    search = _SwizzleSearch(tile, accesses, banks, warp_size)
    bases = []
    for base in search.list_bases():
        bases.append((base, demand := search.merge_demand(base)))
        search.try_swizzles(base, demand)
    for base, demand in bases:
        search.try_matrices(base, demand)
    search.try_padding()
    return search.finish()


class _SwizzleSearch:
    """A candidate replaces the result only if it is better, so the order of trying is that of preference."""

    def __init__(self, tile: Layout, accesses: Sequence[IndexMap], banks: int, warp_size: int) -> None:
        self.tile, self.accesses, self.banks, self.warp_size = tile, accesses, banks, warp_size
        places = _list_places(tile)
        self.phases = self._cut(tile)
        self.run_bits = max([WORD_BITS, *(each.vector * tile.bits for each in self.phases)])
        self.low = (self.run_bits // WORD_BITS).bit_length() - 1
        """The bits of a word's number that lie within a run."""
        self.bank_bits = banks.bit_length() - 1 - self.low
        """The bits of a run's number that choose its banks."""
        self.runs = np.unique(places // self.run_bits)
        self.best = _Score(self._count_phases(self.phases), 0)
        self.improvements: list[Callable[[], Layout | None]] = []

    @property
    def is_done(self) -> bool:
        return self.best == (0, 0)

    def list_bases(self) -> Iterator[Layout]:
        """The layouts to apply XORs to, while conflicts remain. They fill the same runs."""
        if not self.is_done:
            yield self.tile
        if not self.is_done and (blocked := _block_rows(self.tile, self.run_bits)) is not None:
            yield blocked

    def merge_demand(self, base: Layout) -> _Demand:
        return _merge_alike(_gather(self.phases if base is self.tile else self._cut(base)))

    def try_swizzles(self, base: Layout, demand: _Demand) -> None:
        width = int(self.runs[-1]).bit_length()
        in_elements = (self.run_bits // base.bits).bit_length() - 1
        for mix in _list_swizzles(self.bank_bits, width):
            numbers = mix.width, mix.base + in_elements, mix.shift
            self._try(
                _Relayout(mix.__call__, functools.partial(apply_swizzle, base, *numbers, unit="elements")),
                demand,
            )

    def try_matrices(self, base: Layout, demand: _Demand) -> None:
        width = int(self.runs[-1]).bit_length()
        if self.is_done or width <= self.bank_bits:
            return
        weights, rng = _weigh_differences(demand, self.low, width), random.Random(0)
        for attempt in range(_ELIMINATIONS):
            matrix = _eliminate(weights, self.bank_bits, rng if attempt else None, is_local=attempt % 2 == 0)
            self._try(
                _Relayout(_tabulate_matrix(matrix).take, functools.partial(self._xor, base, matrix)), demand
            )
            if self.is_done:
                return

    def try_padding(self) -> None:
        """After each row, for each stride of the tile, or after each pass through the banks."""
        if self.is_done:
            return
        demand, line = _gather(self.phases), 1 << self.bank_bits
        strides = self.tile.strides if self.tile.valid is ALWAYS else None
        lengths = [abs(stride) * self.tile.bits for stride in strides or () if isinstance(stride, int)]
        pitches = [length // self.run_bits for length in lengths if length and length % self.run_bits == 0]
        for gap, pitch in itertools.product(range(1, line), dict.fromkeys([*pitches, line])):
            move = functools.partial(_pad, int(self.runs[0]), pitch, gap)
            self._try(_Relayout(move, functools.partial(self._pad, pitch, gap)), demand)

    def _try(self, candidate: _Relayout, demand: _Demand) -> None:
        if self.is_done or self._count(candidate, demand.head(_SAMPLED_PHASES)) > self.best.conflicts:
            return
        moved = candidate.move(self.runs)
        score = _Score(self._count(candidate, demand), max(int(moved.max() - self.runs[-1]), 0))
        if score >= self.best or moved.min() < self.runs[0]:
            return
        confirm = functools.cache(functools.partial(self._confirm, candidate, score.conflicts))
        if score != (0, 0) or confirm() is not None:  # Confirming is dear, so the others wait for the end.
            self.best = score
            self.improvements.append(confirm)

    def finish(self) -> Layout:
        layouts = (confirm() for confirm in reversed(self.improvements))
        return next((layout for layout in layouts if layout is not None), self.tile)

    def _confirm(self, candidate: _Relayout, conflicts: int) -> Layout | None:
        """The layout, counted as a user would count it. None if it joins values into other vectors."""
        layout = candidate.build()
        try:
            phases = self._cut(layout)
        except ArgumentError:  # Those are misaligned.
            return None
        if [each.vector for each in phases] != [each.vector for each in self.phases]:
            return None
        if self._count_phases(phases) != conflicts:
            raise InternalError(f"{brief(layout, 200)} does not have the conflicts that the search counted")
        return layout

    def _cut(self, layout: Layout) -> list[Phases]:
        return [cut_into_phases(layout.apply(access), self.banks, self.warp_size) for access in self.accesses]

    def _count(self, candidate: _Relayout, demand: _Demand) -> int:
        words = candidate.move(demand.words >> self.low) << self.low | demand.words & (1 << self.low) - 1
        return int((count_loads(words, demand.counted, self.banks).max(1) - 1) @ demand.repeats)

    def _count_phases(self, phases: Sequence[Phases]) -> int:
        loads = (count_loads(*each.list_distinct(), self.banks) for each in phases)
        return sum(int((each.max(1) - 1).clip(0).sum()) for each in loads)

    def _xor(self, base: Layout, matrix: BitMatrix) -> Layout:
        within = (self.run_bits // base._unit).bit_length() - 1
        columns = (*(1 << place for place in range(within)), *(column << within for column in matrix.columns))
        return _move_offset(base, BitMatrix(columns).write)

    def _pad(self, pitch: int, gap: int) -> Layout:
        run = self.run_bits // self.tile._unit
        padded = _move_offset(
            self.tile, functools.partial(_pad, int(self.runs[0]) * run, pitch * run, gap * run)
        )
        if (strides := padded.strides) is None or (start := padded.offset) is None:
            return padded
        return build_layout("strided", padded.shape, padded.bits, (start, *strides))


def _list_places(tile: Layout) -> Any:
    _, places, valid = tabulate(tile, "a swizzle is found for integer addresses", has_loops=False)
    places = np.sort(places[valid])
    if places.size and not 0 <= places[0] <= places[-1] < MAX_TILE_BYTES * 8:
        raise LimitError(f"the tile's addresses are past the limit of bytes 0 to {MAX_TILE_BYTES:,}")
    if tile.bits.bit_count() != 1 or (places % tile.bits).any():
        raise ArgumentError(
            f"the tile's elements of {tile.bits} bits must be a power of two wide, and aligned: "
            "reinterpret the tile as the words that are moved"
        )
    if (repeated := places[1:][places[1:] == places[:-1]]).size:
        raise ArgumentError(
            f"two elements of the tile lie at the offset {repeated[0] // tile.bits}: give a tile in which "
            "each has its own address, and let the accesses repeat elements"
        )
    return places.astype(np.int64)


def _gather(phases: Sequence[Phases]) -> _Demand:
    """The phases that want anything, in rows of one length."""
    parts = [each.list_distinct() for each in phases]
    length = max(int(counted.sum(1).max(initial=0)) for _, counted in parts)
    rows, masks = [], []
    for words, counted in parts:
        order = np.argsort(~counted, 1, kind="stable")[counted[:, 0], :length]
        filler = (0, 0), (0, length - order.shape[1])
        masks.append(np.pad(np.take_along_axis(counted[counted[:, 0]], order, 1), filler))
        taken = np.take_along_axis(words[counted[:, 0]].astype(np.int64), order, 1)
        rows.append(np.where(masks[-1], np.pad(taken, filler), taken[:, :1]))
    words = np.concatenate(rows)
    return _Demand(words, np.concatenate(masks), np.ones(len(words), np.int64))


def _merge_alike(demand: _Demand) -> _Demand:
    """Under an XOR of bits, two phases conflict alike if one is the other XOR a constant.

    All the phases of an access that is linear over bits thus become one row. The commonest rows come first.
    """
    rows = np.sort(np.where(demand.counted, demand.words ^ demand.words[:, :1], -1), 1)
    rows, repeats = np.unique(rows, axis=0, return_counts=True)
    order = np.argsort(-repeats, kind="stable")
    return _Demand(rows[order].clip(0), rows[order] >= 0, repeats[order])


def _list_swizzles(bank_bits: int, width: int) -> Iterator[Swizzle]:
    """The narrowest first. One that flips other bits too, or shifts up, conflicts as one of these does."""
    yield Swizzle(0, 0, 0)
    for count in range(1, bank_bits + 1):
        for base in range(bank_bits - count + 1):
            yield from (Swizzle(count, base, shift) for shift in range(count, width - base))


def _weigh_differences(demand: _Demand, low: int, width: int) -> Any:
    """For each XOR of two runs' numbers, the pairs of words that collide if it leaves the banks unchanged."""
    words, counted, repeats = demand.head(_WEIGHED_PHASES)
    differences = words[:, :, None] ^ words[:, None, :]
    may_collide = counted[:, :, None] & counted[:, None, :] & (differences & (1 << low) - 1 == 0)
    weights = np.broadcast_to(repeats[:, None, None], differences.shape)
    return np.bincount(differences[may_collide] >> low, weights[may_collide], 1 << width)


def _eliminate(weights: Any, bank_bits: int, rng: random.Random | None, *, is_local: bool) -> BitMatrix:
    """An invertible matrix, whose rows for the banks have a kernel of little weight.

    The kernel gains the lightest vector at each step, which is then eliminated: the weights of the
    differences that it makes equal are added. For a linear access the differences are a subspace, and two
    proper subspaces never cover a space, so for two such accesses no kernel is better. With `is_local`,
    ties go to a vector that keeps each run in its pass through the banks.
    """
    width = len(weights).bit_length() - 1
    vectors, kernel = np.arange(len(weights)), []  # One for each class of the differences that are left.
    weights = weights.copy()
    for place in range(bank_bits, width):
        weights[0] = math.inf
        lightest = np.flatnonzero(weights == weights.min())
        if is_local and (local := lightest[vectors[lightest] >> bank_bits == 1 << place - bank_bits]).size:
            lightest = local
        chosen = int(
            lightest[rng.randrange(len(lightest))] if rng else min(lightest[:256].tolist(), key=int.bit_count)
        )
        kernel.append(int(vectors[chosen]))
        kept = np.flatnonzero(np.arange(len(weights)) >> chosen.bit_length() - 1 & 1 == 0)
        vectors, weights = vectors[kept], weights[kept] + weights[kept ^ chosen]
    return BitMatrix((*(int(vectors[1 << place]) for place in range(bank_bits)), *kernel)).invert(width)


def _tabulate_matrix(matrix: BitMatrix) -> Any:
    table = np.zeros(1, np.int64)
    for column in matrix.columns:
        table = np.concatenate([table, table ^ column])
    return table


def _pad(start: int, pitch: int, gap: int, place: Any) -> Any:
    return place + (place - start if start else place) // pitch * gap


def _move_offset(layout: Layout, move: Callable[[Expr], Expr]) -> Layout:
    formula = offset_formula(layout)
    moved = [move(as_expr(formula.exprs[0]))]
    if layout.form == "bit_offset":
        return build_layout("bit_offset", layout.shape, layout.bits, moved, formula.coords, formula.valid)
    return build_layout("element_offset", layout.shape, layout.bits, moved, formula.coords, formula.valid)


def _block_rows(tile: Layout, run_bits: int) -> Layout | None:
    """A row-major tile cut into column blocks a power of two wide, as CuTe repeats a swizzle's atom."""
    if (
        tile.rank < 2
        or tile.valid is not ALWAYS
        or tile.offset != 0
        or not isinstance(row := tile.shape[-1], int)
    ):
        return None
    block, dense = row & -row, Layout.row_major(tile.shape, bits=tile.bits)
    if block == row or block * tile.bits < run_bits or tile.strides != dense.strides:
        return None
    blocks = Layout.row_major((row // block, *tile.shape[:-1], block), bits=tile.bits)
    return blocks.permute((*range(1, tile.rank), 0, tile.rank)).reshape(tile.shape)
