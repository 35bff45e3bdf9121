"""Cutting a loop into ranges, so that a wrap-around, a mask or a clamp leaves the inner loop.

The nest stays perfect. A short loop over the pieces goes around the loop that is cut, whose bounds select on
it, as the indices and masks do. Python chooses the cuts. What a switch is within a piece is proved, with the
piece's range as a fact, so a poor choice can lose a gain but cannot change a value.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..errors import ContradictionError, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import eq, maximum, minimum, where
from ..expr.nodes import Const, Expr, Var, const, variable
from ..expr.signs import interval_of
from ..expr.walk import postorder, substitute
from ..layout.masks import ALWAYS, NEVER, settle
from ..simplifier.arithmetic import find_constant
from ..simplifier.deciding import DEFAULT_WORK
from ..simplifier.domain import Domain
from ..simplifier.pruning import prune
from .nest import LoopNest, build_nest, range_of, replace_loops, taken_names
from .reducing import size_facts
from .switches import SWITCHES, Stretch, TypicalPoint, propose_stretches

MAX_PIECES = 9
"""The greatest product of the pieces of a nest's loops, and so the most copies of its body."""

_SHORT = 8
"""A compiler unrolls a loop of at most so many iterations, so it is better left whole."""
_FEW_ITERATIONS = 16
"""A switch that is computed once for more iterations than this costs too little to remove."""
_LEAST_AVERAGE_PIECE = 3
_MOST_ATTEMPTS = 48
_WORK = DEFAULT_WORK // 4


_Mark: TypeAlias = tuple[Expr | None, Stretch | None]
"""A cut, or None for the start, and the stretch that begins there, or None for a border."""


class _Access(NamedTuple):
    address: Expr
    valid: Expr


class _Piece(NamedTuple):
    start: Expr
    stop: Expr
    facts: tuple[Expr, ...]
    """What the cuts say of the loop's variable here."""
    accesses: tuple[_Access, ...]
    is_border: bool = False
    """A border keeps its switches, and is not cut again."""


def cut_ranges(nest: LoopNest) -> LoopNest:
    """A nest that visits the same points in the same order, with fewer switches in its innermost loop."""
    if not any(expr.op in SWITCHES for expr in postorder([*nest.indices.values(), *nest.valid.values()])):
        return nest
    room = int(MAX_PIECES / math.prod(max(_count_values(loop), 1) for loop in _list_piece_loops(nest)))
    for depth in reversed(range(len(nest.loops))):
        if _count_values(nest.loops[depth]) > _SHORT:
            pieces = _Cutter(nest, depth).cut(room)
            nest, room = _join(nest, depth, pieces), room // len(pieces)
    if room == MAX_PIECES and nest.loops and _count_values(nest.loops[-1]) <= _SHORT:
        # A short loop is worth cutting only if that leaves it plain.
        cutter = _Cutter(nest, len(nest.loops) - 1)
        if not any(map(cutter.list_switches, pieces := cutter.cut(room))):
            nest = _join(nest, cutter.depth, pieces)
    return nest


def is_selection(expr: Expr, nest: LoopNest) -> bool:
    """Whether it is `where(piece == k, ...)`, for a loop that the next one's range selects on in that way."""
    return (piece := _find_selector(expr)) is not None and piece in _list_piece_loops(nest)


def _list_piece_loops(nest: LoopNest) -> list[Var]:
    pairs = itertools.pairwise(nest.loops)
    return [outer for outer, inner in pairs if outer in map(_find_selector, range_of(inner))]


def _find_selector(expr: Expr) -> Expr | None:
    is_test = expr.op == "where" and expr.args[0].op == "==" and isinstance(expr.args[0].args[1], Const)
    return expr.args[0].args[0] if is_test else None


def _list_accesses(nest: LoopNest) -> tuple[_Access, ...]:
    return tuple(_Access(index, nest.valid.get(name, ALWAYS)) for name, index in nest.indices.items())


def _count_values(loop: Var) -> float:
    low, high = interval_of(loop)
    return high - low + 1


class _Cutter:
    """Cuts one loop at each switch in turn."""

    def __init__(self, nest: LoopNest, depth: int) -> None:
        self.nest, self.depth, self.loop = nest, depth, nest.loops[depth]
        self.domain = Domain(facts=nest.facts, work=_WORK)

    @functools.cached_property
    def outside(self) -> Domain:
        """Where cuts are computed, which is also where this loop or one inside it is empty."""
        return self.domain._replace(facts=size_facts(self.nest))

    @functools.cached_property
    def typical(self) -> TypicalPoint:
        return TypicalPoint(self.nest)

    def cut(self, room: int) -> list[_Piece]:
        pieces = [_Piece(*range_of(self.loop), (), _list_accesses(self.nest))]
        if not self.list_switches(pieces[0]):
            return pieces
        room = min(room, self.typical.count(*range_of(self.loop)) // _LEAST_AVERAGE_PIECE)
        place, tried, attempts = 0, set[tuple[Expr, tuple[Expr, ...]]](), 0
        while place < len(pieces) and attempts < _MOST_ATTEMPTS and room > 1:
            piece = pieces[place]
            for switch, inside in self.list_switches(piece):
                if (switch, piece.facts) in tried:
                    continue
                tried.add((switch, piece.facts))
                if stretches := self._propose(piece, switch, inside):
                    attempts += 1
                    parts = self._cut_piece(piece, switch, stretches, bool(inside), room - len(pieces) + 1)
                    pieces[place : place + 1] = parts or [piece]
                    break
            else:
                place += 1
        return _merge_equal(pieces)

    def list_switches(self, piece: _Piece) -> list[tuple[Expr, list[Var]]]:
        """This loop's frequent switches, operands first, each with the short inner loops that it reads."""
        if piece.is_border:
            return []
        inner = self.nest.loops[self.depth :]
        reads: dict[Expr, frozenset[int]] = {loop: frozenset([place]) for place, loop in enumerate(inner)}
        found = []
        # Masks come first, since an index needs no cut in padding.
        masks = [access.valid for access in piece.accesses]
        indices = [access.address for access in piece.accesses if access.valid is not NEVER]
        tested = set(postorder(masks))  # A mask that is computed once is still tested at every visit.
        for expr in postorder([*masks, *indices]):
            if places := [reads[arg] for arg in expr.args if arg in reads]:
                reads[expr] = read = frozenset().union(*places)
                if expr.op in SWITCHES and 0 in read:
                    inside = [inner[place] for place in sorted(read)[1:]]
                    runs_often = math.prod(map(_count_values, inner[max(read) + 1 :])) <= _FEW_ITERATIONS
                    if (runs_often or expr in tested) and all(
                        _count_values(loop) <= _SHORT for loop in inside
                    ):
                        found.append((expr, inside))
        return found

    def _propose(self, piece: _Piece, switch: Expr, inside: Sequence[Var]) -> list[Stretch]:
        """Wrap-arounds are counted from the loop's start, or from the piece's cut if that leaves fewer."""
        starts = [range_of(self.loop)[0], *[fact.args[1] for fact in piece.facts if fact.op == ">="][-1:]]
        proposals = [
            propose_stretches(switch, [self.loop, *inside], (start, piece.stop), self.typical, self._tidy)
            for start in starts
        ]
        return min(filter(None, proposals), key=len, default=[])

    def _cut_piece(
        self, piece: _Piece, switch: Expr, stretches: list[Stretch], has_borders: bool, room: int
    ) -> list[_Piece] | None:
        """The piece's parts, if there is room for them, and every stretch is as it was proposed."""
        if has_borders:
            stretches = [each for each in stretches if self._is_long(each, piece)]
        marks: list[_Mark] = [(None, None)]
        for each in stretches:
            if marks[-1][0] is each.start:
                marks.pop()
            marks.append((each.start, each))
            if each.stop is not None:
                marks.append((each.stop, None))
        if not all(cut is None or self._is_defined(cut) for cut, _ in marks):
            return None
        marks = self._drop_empty(piece, marks)
        if len(marks) > room or not any(stretch for _, stretch in marks):
            return None
        parts, start = [], piece.start
        for (cut, stretch), (following, _) in itertools.pairwise([*marks, (None, None)]):
            # Clamping a cut between the one before it and the end keeps the parts in order at any size.
            (stop,) = prune(
                [piece.stop if following is None else minimum(maximum(following, start), piece.stop)]
            )
            facts = piece.facts
            facts += () if cut is None else (self.loop >= cut,)
            facts += () if following is None else (self.loop < following,)
            if stretch is None:
                parts.append(_Piece(start, stop, facts, piece.accesses, is_border=True))
            elif all(map(self.domain.assuming(facts).proves, stretch.claims)):
                parts.append(_Piece(start, stop, facts, _replace(piece.accesses, switch, stretch.value)))
            else:
                return None
            start = stop
        return parts

    def _is_long(self, stretch: Stretch, piece: _Piece) -> bool:
        start = piece.start if stretch.start is None else maximum(stretch.start, piece.start)
        stop = piece.stop if stretch.stop is None else minimum(stretch.stop, piece.stop)
        return self.typical.count(start, stop) >= _LEAST_AVERAGE_PIECE

    def _drop_empty(self, piece: _Piece, marks: list[_Mark]) -> list[_Mark]:
        """The marks without the cuts that never fall inside the piece."""
        kept = marks[:1]
        for cut, stretch in marks[1:]:
            assert cut is not None
            is_past = None
            if not (self.typical.count(piece.start, cut) and self.typical.count(cut, piece.stop)):
                is_past = _find_constant(self.loop >= cut, self.domain.assuming(piece.facts))
            if is_past == 0:
                break
            kept = [(None, stretch)] if is_past else [*kept, (cut, stretch)]
        return kept

    def _is_defined(self, cut: Expr) -> bool:
        claim = definedness(cut)
        return bool(claim) if isinstance(claim, Const) else self.outside.proves(claim)

    def _tidy(self, expr: Expr) -> Expr:
        value = _find_constant(expr, self.outside)
        return expr if value is None else const(value)


def _find_constant(expr: Expr, domain: Domain) -> int | None:
    low, high = interval_of(expr)
    if low == high:
        return int(low)
    with contextlib.suppress(ContradictionError, UndefinedError):
        return find_constant(expr, domain.facts)
    return None


def _replace(accesses: Sequence[_Access], switch: Expr, value: Expr) -> tuple[_Access, ...]:
    exprs = settle(substitute(list(itertools.chain(*accesses)), {switch: value}), ())
    return tuple(map(_Access, exprs[::2], exprs[1::2]))


def _merge_equal(pieces: Sequence[_Piece]) -> list[_Piece]:
    def meaning(piece: _Piece) -> list[_Access | None]:
        return [None if access.valid is NEVER else access for access in piece.accesses]

    runs = [list(run) for _, run in itertools.groupby(pieces, meaning)]
    return [run[0]._replace(stop=run[-1].stop) for run in runs]


def _join(nest: LoopNest, depth: int, pieces: Sequence[_Piece]) -> LoopNest:
    """The nest with a loop over the pieces, unless there is only one."""
    if len(pieces) == 1:
        accesses = pieces[0].accesses
        return nest if accesses == _list_accesses(nest) else _with_accesses(nest, accesses)
    loop, taken = nest.loops[depth], taken_names(nest)
    names = (f"{loop.name}_piece{'_' * count}" for count in itertools.count())
    piece = variable(next(name for name in names if name not in taken), const(0), const(len(pieces)))
    ends = [pieces[0].start, *[each.stop for each in pieces]]
    inner = variable(loop.name, _select(piece, ends[:-1]), _select(piece, ends[1:]))
    selected = []
    for versions in zip(*[each.accesses for each in pieces], strict=True):
        # In padding any index will do, and a neighbour's needs no `where`.
        indices = [None if each.valid is NEVER else each.address for each in versions]
        selected.append(_Access(_select(piece, indices), _select(piece, [each.valid for each in versions])))
    return replace_loops(_with_accesses(nest, selected), depth, [piece, inner], {loop: inner})


def _with_accesses(nest: LoopNest, accesses: Sequence[_Access]) -> LoopNest:
    named = dict(zip(nest.indices, accesses, strict=True))
    indices = {name: access.address for name, access in named.items()}
    valid = {name: named[name].valid for name in nest.valid}
    return build_nest(nest.loops, indices, valid, nest.original, nest.facts)


def _select(piece: Var, values: Sequence[Expr | None]) -> Expr:
    """The value at the piece's place. None stands for any."""
    *others, (_, result) = [(k, value) for k, value in enumerate(values) if value is not None] or [(0, NEVER)]
    last = result
    for place, value in reversed(others):
        if value is not last:
            result = where(eq(piece, place), value, result)
    return result
