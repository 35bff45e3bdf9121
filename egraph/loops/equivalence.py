"""Do two loop nests make the same visits in the same order?

A proof pairs the visits, one group of adjacent loops at a time. For each point of the loops outside, both
groups must make equally many visits, and a guessed map must take each visit of one to the visit of the other
that has its position. Such a map is onto and keeps the order. The guess is `original`, or comes from the
position itself. Masks and indices are then compared under that map.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import ArgumentError, ContradictionError, InternalError, LimitError, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import eq, logical_and, logical_or
from ..expr.nodes import Const, Expr, Var, brief, const, variable
from ..expr.walk import conjuncts, describe_point, evaluate, names_in, postorder, substitute, variables
from ..layout.equivalence import combine_verdicts, decide_agreement, value_at
from ..layout.masks import ALWAYS, NEVER
from ..prover.entries import fill_entries, list_room, unknown_tables
from ..prover.problem import Point, holds, in_range
from ..prover.sampling import sample_points
from ..prover.satisfiability import require_satisfiable
from ..prover.verdict import Verdict
from ..simplifier.arguments import Facts, check_facts
from ..simplifier.deciding import check_work
from ..simplifier.domain import Domain
from .nest import LoopNest, copy_loops, parts_of_nest, range_of, sizes_of_nest
from .positions import Positions, find_positions, fold_at, list_pieces
from .reducing import size_facts

_SAMPLED_SIZES = 24
_FIRST_SIZES, _FIRST_WORK = 6, 12_000
"""A short walk comes first: it refutes most wrong nests at once, and at their first difference."""
_MOST_CASES = 9
_SHARE_OF_A_GUESS = 4
"""A claim about a guess gets the work divided by this."""


class Comparison(NamedTuple):
    verdict: Verdict
    reason: str = ""
    """What differs, in a refutation."""
    details: Sequence[str] = ()
    """Lines that show the witness, and what each side gives there."""


def compare_nests(
    a: LoopNest,
    b: LoopNest,
    assume: Facts = (),
    work: int | None = None,
    declared: Mapping[str, Expr] = {},
    *,
    where_defined: bool = False,
) -> Comparison:
    """A witness has the sizes and the loops of both. One of `b` is primed if `a` gives it another value.

    With `where_defined`, an index or a mask that has a value on one side only is no difference.
    """
    found = _TwoNests(a, b, assume, check_work(work), declared, where_defined).compare()
    if (point := found.verdict.witness) is None or found.verdict.method == "names":
        return found
    return found._replace(
        details=[*found.details, *_list_broken(a, "a", point), *_list_broken(b, "b", point)]
    )


def _list_broken(nest: LoopNest, side: str, point: Point) -> list[str]:
    """A line for each fact about sizes that the nest keeps, and that is false at the witness."""
    return [
        f"{side} assumes `{brief(fact)}`, which is false here: assume it for the comparison too"
        for fact in size_facts(nest)
        if not unknown_tables([fact]) and value_at(fact, point) == 0
    ]


class _Within(NamedTuple):
    """Claims about a guess, wherever the `outer` loops are running."""

    domain: Domain
    outer: Sequence[Var]
    proofs: list[Verdict]

    def proves(self, claim: Expr, loops: Sequence[Var] = ()) -> bool:
        claims = [each for each in dict.fromkeys((definedness(claim), claim)) if each is not ALWAYS]
        return self._keep(self.domain.decide(each, [*self.outer, *loops]) for each in claims)

    def agree(self, a: Expr, b: Expr) -> bool:
        if isinstance(a, Const) and isinstance(b, Const):
            return a is b
        return self._keep(decide_agreement(a, b, self.domain, self.outer))

    def shorten(self, expr: Expr) -> Expr:
        if expr.args and ((defined := definedness(expr)) is ALWAYS or self.domain.proves(defined)):
            with contextlib.suppress(ContradictionError):
                return self.domain.simplify([expr]).exprs[0]
        return expr

    def _keep(self, verdicts: Iterator[Verdict]) -> bool:
        for verdict in verdicts:
            if verdict.status != "proved":
                return False
            self.proofs.append(verdict)
        return True


class _TwoNests:
    def __init__(
        self,
        a: LoopNest,
        b: LoopNest,
        assume: Facts,
        work: int,
        declared: Mapping[str, Expr],
        where_defined: bool,
    ) -> None:
        self.nests, self.where_defined = (a, b), where_defined
        self.loops = {*a.loops, *b.loops}
        sizes = variables([*sizes_of_nest(a), *sizes_of_nest(b)])
        if both := sorted({size.name for size in sizes} & {loop.name for loop in self.loops}):
            raise ArgumentError(f"{both[0]} is a loop in one nest and a size in the other: rename one")
        names = {**declared, **names_in([*b.original]), **names_in(parts_of_nest(b))}
        names |= {**names_in([*a.original]), **names_in(parts_of_nest(a))}
        self.given: tuple[list[Expr], list[Expr]] = [], []
        """The facts of `assume=` that hold at visits, over the loops of each nest."""
        everywhere = [fact for fact in conjuncts(check_facts(assume, (), names)) if not self._file(fact)]
        own = [[fact for fact in conjuncts(nest.facts) if not self._reads_loop(fact)] for nest in (a, b)]
        tables = unknown_tables([*parts_of_nest(a), *parts_of_nest(b)])
        domain = Domain(
            variables([*sizes, *everywhere]), [*everywhere, *list_room(tables)], work, tables=tables
        )
        self.domain = _assume_either(domain, *own)
        require_satisfiable(self.domain.facts, self.domain.sizes)
        # The values of the first loops count too, if both nests stand for the same ones.
        self.firsts = list(a.original) if set(a.original) == set(b.original) else []
        self.proofs: list[Verdict] = []

    def _reads_loop(self, fact: Expr) -> bool:
        return not self.loops.isdisjoint(variables([fact]))

    def _file(self, fact: Expr) -> bool:
        """Keep a fact that reads loops with the nest that has them."""
        read = set(variables([fact]))
        if not (varying := read & {*self.loops, *self.nests[0].original, *self.nests[1].original}):
            return False
        for nest, given in zip(self.nests, self.given, strict=True):
            if varying <= {*nest.loops, *nest.original}:
                given += substitute([fact], {k: v for k, v in nest.original.items() if k not in nest.loops})
                return True
        raise ArgumentError(f"the fact `{brief(fact)}` reads loops of both nests: state it for one of them")

    def compare(self) -> Comparison:
        a, b = self.nests
        if a.indices.keys() != b.indices.keys():
            point = self.domain.decide(const(0)).witness or {}
            lines = [f"{side} has {list(nest.indices)}" for side, nest in zip("ab", self.nests, strict=True)]
            return Comparison(Verdict("refuted", point, "names"), "the names of the indices differ", lines)
        if (early := self._by_walking(_FIRST_SIZES, min(self.domain.work, _FIRST_WORK))) is not None:
            return early
        for attempt in (self._by_original, self._by_groups, self._by_count):
            with contextlib.suppress(UndefinedError, LimitError):  # A guess may divide by a literal 0.
                if (found := attempt()) is not None:
                    if found.verdict.status != "unknown":
                        return found
                    break  # The visits were paired, and there is only one way to do that.
        return self._by_walking(_SAMPLED_SIZES, self.domain.work // _SHARE_OF_A_GUESS) or Comparison(
            self.domain.unknown()
        )

    def _by_original(self) -> Comparison | None:
        for side in (0, 1):
            first, other = self.nests[side], self.nests[1 - side]
            is_own = list(first.original.items()) == [(loop, loop) for loop in first.loops]
            if is_own and {v.name for v in first.loops} == {v.name for v in other.original}:
                return self._compare_visits(side, self._pair_groups(first, other, other.original))
        return None

    def _by_groups(self) -> Comparison | None:
        # The loops that stay are variables, and the others become quotients, so the fewer the better.
        side = int(len(self.nests[0].loops) > len(self.nests[1].loops))
        for each in (side, 1 - side):
            if (paired := self._pair_groups(self.nests[each], self.nests[1 - each], None)) is not None:
                return self._compare_visits(each, paired)
        return None

    def _by_count(self) -> Comparison | None:
        """All the loops as one group."""
        reasoner = self._within(())
        a, b = (find_positions(nest.loops, reasoner) for nest in self.nests)
        if a is None or b is None:
            return None
        verdict = combine_verdicts(decide_agreement(a.visits, b.visits, self.domain))
        if (point := verdict.witness) is not None:
            point = fill_entries(point, [a.visits, b.visits, *self.domain.sizes, *self.domain.facts])
            return _refute_counts(point, [value_at(each.visits, point) for each in (a, b)])
        if verdict.status == "unknown":
            return None
        self.proofs.append(verdict)
        if reasoner.proves(eq(a.visits, 0)):
            return Comparison(combine_verdicts(self.proofs))
        first = self.nests[0]
        copies = copy_loops(first.loops, "'")
        moved = find_positions(list(copies.values()), reasoner)
        guess = None if moved is None else _pair_group(moved, b, reasoner, None)
        return self._compare_visits(0, guess and {loop: guess[copies[loop]] for loop in first.loops})

    def _within(self, outer: Sequence[Var]) -> _Within:
        return _Within(self.domain._replace(work=self.domain.work // _SHARE_OF_A_GUESS), outer, self.proofs)

    def _pair_groups(
        self, first: LoopNest, other: LoopNest, original: Mapping[Var, Expr] | None
    ) -> dict[Expr, Expr] | None:
        """The loops of `first` at the position of each visit of `other`, if that is proved."""
        paired: dict[Expr, Expr] = {}
        done = 0
        while len(paired) < len(first.loops) or done < len(other.loops):
            group = self._pair_next(first.loops[len(paired) :], paired, other.loops, done, original)
            if group is None:
                return None
            paired |= group[0]
            done += group[1]
        return paired

    def _pair_next(
        self,
        left: Sequence[Var],
        paired: Mapping[Expr, Expr],
        loops: Sequence[Var],
        done: int,
        original: Mapping[Var, Expr] | None,
    ) -> tuple[dict[Expr, Expr], int] | None:
        """The values of the fewest of `left` that go with some of `loops` after `done`, and how many do."""
        outer, right = loops[:done], loops[done:]
        copies = copy_loops(left, "'", paired)
        fresh = list(copies.values())
        is_same = bool(left and right) and range_of(fresh[0]) == range_of(right[0])
        if is_same and (original is None or original[left[0]] is right[0]):
            return {left[0]: right[0]}, 1
        reasoner = self._within(outer)
        find = functools.cache(lambda group, key=None: find_positions(group, reasoner, key))
        cuts = itertools.product(range(len(left) + 1), range(len(right) + 1))
        # Loops that run once go with nothing, which is tried last.
        for ours, theirs in sorted(cuts, key=lambda cut: (0 in cut, sum(cut))):
            guess: dict[Expr, Expr] | None = None
            if original is not None:
                guess = {copies[loop]: original[loop] for loop in left[:ours]}
                if not set(right[theirs:]).isdisjoint(variables(guess.values())):
                    continue
            if not ours + theirs or (a := find(tuple(fresh[:ours]))) is None:
                continue
            key = None if guess is None else reasoner.shorten(substitute([a.position], guess)[0])
            if (b := find(tuple(right[:theirs]), key)) is None or not reasoner.agree(a.visits, b.visits):
                continue
            if (values := _pair_group(a, b, reasoner, guess)) is not None:
                return {loop: values[copies[loop]] for loop in left[:ours]}, theirs
        return None

    def _compare_visits(self, side: int, paired: dict[Expr, Expr] | None) -> Comparison | None:
        """`paired` gives the loops of one side in those of the other."""
        if paired is None:
            return None
        loops = self.nests[1 - side].loops

        def move(which: int, exprs: Sequence[Expr]) -> list[Expr]:
            return substitute(exprs, paired) if which == side else list(exprs)

        domain = self.domain.assuming([*move(0, self.given[0]), *move(1, self.given[1])])
        domain = domain._replace(sizes=[*domain.sizes, *loops])
        domain = _assume_either(domain, *(move(k, conjuncts(self.nests[k].facts)) for k in (0, 1)))
        written = [self._list_outputs(nest) for nest in self.nests]
        # An index is shortest in its own loops, where it may lose divisions that no rule would find later.
        shortened = [*map(self._within(()).shorten, written[side])]
        a, b = (move(k, shortened if k == side else written[k]) for k in (0, 1))
        verdicts = self._decide_pieces(loops, a, b, domain)
        verdict = combine_verdicts(itertools.chain(verdicts, self.proofs))
        if (point := verdict.witness) is None:
            return Comparison(verdict)
        reading = [*domain.sizes, *domain.facts, *paired.values()]
        point = fill_entries(point, [*reading, *move(0, written[0]), *move(1, written[1])])
        sizes = {name: value for name, value in point.items() if name not in {v.name for v in loops}}
        visits = [
            {loop.name: evaluate(move(k, [loop])[0], point) for loop in self.nests[k].loops} for k in (0, 1)
        ]
        if (found := self._refute_at(sizes, visits, verdict.method)) is None:
            raise InternalError(f"the nests agree at the witness {brief(point)}: this is a fault in restride")
        return found

    def _list_outputs(self, nest: LoopNest) -> list[Expr]:
        """Each first loop and then each index, after its mask."""
        pairs = [(ALWAYS, nest.original[first]) for first in self.firsts]
        pairs += [(nest.valid.get(name, ALWAYS), nest.indices[name]) for name in self.nests[0].indices]
        return [part for pair in pairs for part in pair]

    def _decide_pieces(
        self, loops: Sequence[Var], a: Sequence[Expr], b: Sequence[Expr], domain: Domain
    ) -> Iterator[Verdict]:
        """The rules can use a loop's range only once the piece that picks it is a number."""
        pieces: dict[Var, list[Expr]] = {}
        for piece, loop in itertools.pairwise(loops):
            if (values := list_pieces(piece, loop)) and math.prod(map(len, pieces.values())) <= _MOST_CASES:
                pieces[piece] = values
        # A piece's ends can hide that it lies within the whole range, which a division may depend on.
        for piece, loop in itertools.pairwise(loops):
            if piece in pieces:
                first, last = (fold_at(range_of(loop), {piece: pieces[piece][k]}) for k in (0, -1))
                domain = domain.assuming(
                    filter(self._within(loops).proves, (loop >= first[0], loop < last[1]))
                )
        for case in itertools.product(*pieces.values()):
            chosen = dict(zip(pieces, case, strict=True))
            moved: dict[Expr, Expr] = dict(chosen.items())
            for loop in [loop for loop in loops if loop not in pieces]:
                low, high = fold_at(range_of(loop), moved)
                moved[loop] = variable(loop.name, low, high)
            sizes = [moved.get(var, var) for var in domain.sizes if var not in pieces]
            inside = domain._replace(sizes=variables(sizes), facts=fold_at(domain.facts, moved))
            for verdict in self._decide_outputs(fold_at(a, moved), fold_at(b, moved), inside):
                if (point := verdict.witness) is not None:
                    point |= {piece.name: evaluate(value, {}) for piece, value in chosen.items()}
                yield Verdict(verdict.status, point, verdict.method)

    def _decide_outputs(self, a: Sequence[Expr], b: Sequence[Expr], domain: Domain) -> Iterator[Verdict]:
        def agree(at: int, domain: Domain) -> Iterator[Verdict]:
            # The first verdict is about the values, where both sides have one.
            return itertools.islice(decide_agreement(a[at], b[at], domain), 1 if self.where_defined else None)

        for at in range(0, len(a), 2):
            yield from agree(at, domain)
            masks = [mask for mask in dict.fromkeys((a[at], b[at])) if mask is not ALWAYS]
            if NEVER not in masks:
                yield from agree(at + 1, domain.assuming(masks))

    def _refute_at(self, sizes: Point, visits: Sequence[Point], method: str) -> Comparison | None:
        """What differs between a visit of each nest, if anything does."""
        points = [sizes | visit for visit in visits]
        a, b = (self._read_visit(nest, point) for nest, point in zip(self.nests, points, strict=True))
        skipped = {name for name in a if self.where_defined and "undefined" in a[name] + b[name]}
        if (name := next((name for name in a if a[name] != b[name] and name not in skipped), None)) is None:
            return None
        reason = f"the values of {name} differ"
        if name not in self.nests[0].indices:
            reason = "the points come in another order"
        elif "is padding" in (a[name], b[name]):
            reason = f"the masks of {name} differ"
        lines = _describe_sizes(sizes)
        for side, visit, read in zip("ab", visits, (a, b), strict=True):
            lines.append(
                f"{side} is at {describe_point(visit) or 'its one visit'}, where {name} {read[name]}"
            )
        primed = {k + "'" * (visits[0].get(k, v) != v): v for k, v in visits[1].items()}
        return Comparison(Verdict("refuted", _as_plain(sizes) | visits[0] | primed, method), reason, lines)

    def _read_visit(self, nest: LoopNest, point: Point) -> dict[str, str]:
        def read(mask: Expr, value: Expr) -> str:
            if (is_valid := value_at(mask, point)) != 1:
                return "is padding" if is_valid == 0 else "has an undefined mask"
            return "is undefined" if (found := value_at(value, point)) is None else f"is {found}"

        names = [*(f"the loop {first.name}" for first in self.firsts), *self.nests[0].indices]
        outputs = self._list_outputs(nest)
        return dict(zip(names, map(read, outputs[::2], outputs[1::2]), strict=True))

    def _by_walking(self, count: int, work: int) -> Comparison | None:
        """Run both nests side by side at some small sizes. Without sizes that is a proof too."""
        domain, parts = self.domain, [part for nest in self.nests for part in parts_of_nest(nest)]
        points = _sample_small_sizes(domain)
        for sizes in points[:count]:
            steps = work // (min(count, len(points)) * (1 + len(postorder(parts))))
            with contextlib.suppress(UndefinedError, LimitError):
                walks = [_walk(nest.loops, sizes, steps) for nest in self.nests]
                for done, visits in enumerate(itertools.zip_longest(*walks)):
                    if None in visits:
                        counts = [
                            done if at is None else _count_on(walk, done + 1)
                            for at, walk in zip(visits, walks, strict=True)
                        ]
                        return _refute_counts(sizes, counts)
                    if self._is_assumed(sizes, visits) and (
                        found := self._refute_at(sizes, visits, "enumeration")
                    ):
                        return found
                if domain.is_static:
                    return Comparison(Verdict("proved", None, "enumeration"))
        return None

    def _is_assumed(self, sizes: Point, visits: Sequence[Point]) -> bool:
        points = [sizes | visit for visit in visits]
        return all(map(holds, self.given, points)) and any(map(holds, (n.facts for n in self.nests), points))


def _pair_group(
    a: Positions, b: Positions, reasoner: _Within, guess: dict[Expr, Expr] | None
) -> dict[Expr, Expr] | None:
    """The guess, if it takes each visit of `b` to the visit of `a` that has the same position."""
    values = a.guess_point(b.position) if guess is None else guess
    if guess is None and a.is_rectangular:
        return values
    # The leading digit of a position is in range if the others are.
    bounded = [level.loop for level in a.levels[a.is_rectangular :]]
    *inside, position = substitute([*in_range(*bounded), a.position], values)
    running = [level.loop for level in b.levels]
    is_proved = all(reasoner.proves(claim, running) for claim in (eq(position, b.position), *inside))
    return values if is_proved else None


def _assume_either(domain: Domain, a: Sequence[Expr], b: Sequence[Expr]) -> Domain:
    """The domain where the facts of either nest hold. So a fact that only one has narrows nothing."""

    def follows(fact: Expr, others: Sequence[Expr]) -> bool:
        known = domain.assuming(others)
        return fact in known.facts or (bool(others) and known.proves(logical_and(definedness(fact), fact)))

    shared = [fact for own, others in ((a, b), (b, a)) for fact in own if follows(fact, others)]
    rests = [[fact for fact in own if fact not in shared] for own in (a, b)]
    if all(rests):
        shared.append(logical_or(*(logical_and(*map(definedness, rest), *rest) for rest in rests)))
    return domain.assuming(fact for fact in dict.fromkeys(shared) if fact not in domain.facts)


def _sample_small_sizes(domain: Domain) -> list[Point]:
    """Different points, the nearest to the origin first."""
    points = list(sample_points(domain.sizes, domain.facts, _SAMPLED_SIZES, domain.tables))
    if points:
        least = points[0]
        near = [size <= least[size.name] + size.multiple_of for size in domain.sizes]
        points += sample_points(domain.sizes, [*domain.facts, *near], _FIRST_SIZES * 2, domain.tables)
    # A table's entries are drawn as they are read, so two draws at one size differ.
    draws = itertools.cycle((0, 1) if domain.tables else (0,))
    distinct = {(*(point[size.name] for size in domain.sizes), next(draws)): point for point in points}
    return [distinct[key] for key in sorted(distinct, key=lambda key: sum(map(abs, key)))]


def _walk(loops: Sequence[Var], sizes: Point, steps: int) -> Iterator[Point]:
    """The visits in order. A turn of any loop is a step."""
    budget = itertools.count(steps, -1)

    def enter(point: Point) -> Iterator[Point]:
        if next(budget) < 0:
            raise LimitError("the loops run too long")
        if len(point) == len(loops):
            yield point
            return
        loop = loops[len(point)]
        for value in range(*(evaluate(end, sizes | point) for end in range_of(loop))):
            yield from enter(point | {loop.name: value})

    return enter({})


def _count_on(walk: Iterator[Point], done: int) -> int | str:
    try:
        for _ in walk:
            done += 1
    except (UndefinedError, LimitError):
        return f"at least {done}"
    return done


def _as_plain(point: Point) -> Point:
    return {name: dict(value) if isinstance(value, Mapping) else value for name, value in point.items()}


def _describe_sizes(sizes: Point) -> list[str]:
    return [f"with {text}"] if (text := describe_point(sizes)) else []


def _refute_counts(sizes: Point, counts: Sequence[int | str | None]) -> Comparison:
    lines = [
        f"{side} has a loop with an undefined end" if count is None else f"{side} makes {count} visit(s)"
        for side, count in zip("ab", counts, strict=True)
    ]
    verdict = Verdict("refuted", _as_plain(sizes), "visits")
    return Comparison(verdict, "the numbers of visits differ", [*_describe_sizes(sizes), *lines])
