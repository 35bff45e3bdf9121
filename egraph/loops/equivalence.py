"""Do two loop nests make the same visits in the same order?

A proof pairs the visits (`pairing.py`), and compares masks and indices under that map. Running both nests
(`walking.py`) refutes, and decides those without sizes.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from ..errors import ArgumentError, InternalError, LimitError, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import eq, logical_and, logical_or
from ..expr.nodes import Expr, Var, brief, const, variable
from ..expr.walk import conjuncts, declarations, evaluate, names_in, postorder, substitute, variables
from ..layout.equivalence import combine_verdicts, decide_agreement, value_at
from ..layout.masks import ALWAYS, NEVER
from ..prover.entries import fill_entries, list_room, unknown_tables
from ..prover.problem import Point
from ..prover.satisfiability import require_satisfiable
from ..prover.verdict import Verdict
from ..simplifier.arguments import Facts, check_facts
from ..simplifier.deciding import check_work
from ..simplifier.domain import Domain
from .nest import LoopNest, copy_loops, parts_of_nest, range_of, with_range
from .pairing import Within, pair_group, pair_loops
from .positions import find_positions, fold_at, list_pieces
from .reducing import size_facts
from .walking import SAMPLED_SIZES, Comparison, TwoNests, refute_counts

_FIRST_SIZES, _FIRST_WORK = 6, 12_000
"""A short walk comes first: it refutes most wrong nests at once, and at their first difference."""
_MOST_CASES = 9
_SHARE_OF_A_GUESS = 4
"""A claim about a guess gets the work divided by this."""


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
    names = {**declared, **names_in([*b.original]), **names_in(parts_of_nest(b))}
    names |= {**names_in([*a.original]), **names_in(parts_of_nest(a))}
    both = TwoNests((a, b), ([], []), where_defined)
    everywhere = [fact for fact in conjuncts(check_facts(assume, (), names)) if not _file_fact(fact, both)]
    found = _Comparer(both, _find_domain(both, everywhere, check_work(work))).compare()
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


def _file_fact(fact: Expr, both: TwoNests) -> bool:
    """Keep a fact that reads loops with the nest that has them."""
    owned = [{*nest.loops, *nest.original} for nest in both.nests]
    if not (varying := (owned[0] | owned[1]).intersection(variables([fact]))):
        return False
    for nest, own, given in zip(both.nests, owned, both.given, strict=True):
        if varying <= own:
            given += substitute([fact], {k: v for k, v in nest.original.items() if k not in nest.loops})
            return True
    raise ArgumentError(f"the fact `{brief(fact)}` reads loops of both nests: state it for one of them")


def _find_domain(both: TwoNests, facts: Sequence[Expr], work: int) -> Domain:
    """The sizes and tables of the nests and of all facts. Only a loop's name may mean two things."""
    named = declarations(facts)
    for nest, given in zip(both.nests, both.given, strict=True):
        named += [each for each in declarations([*parts_of_nest(nest), *given]) if each not in nest.loops]
    loops = {loop.name for nest in both.nests for loop in nest.loops}
    if twice := sorted(loops.intersection(names_in(named))):
        raise ArgumentError(f"{twice[0]} is a loop in one nest and a size or a table elsewhere: rename one")
    tables = unknown_tables(named)
    domain = Domain(variables(named), [*facts, *list_room(tables)], work, tables=tables)
    loop_free = [
        [fact for fact in conjuncts(nest.facts) if loops.isdisjoint(names_in([fact]))] for nest in both.nests
    ]
    domain = _assume_either(domain, *loop_free)
    require_satisfiable(domain.facts, domain.sizes)
    return domain


class _Comparer:
    def __init__(self, both: TwoNests, domain: Domain) -> None:
        self.both, self.nests, self.domain = both, both.nests, domain
        self.proofs: list[Verdict] = []
        self.within = Within(domain._replace(work=domain.work // _SHARE_OF_A_GUESS), (), self.proofs)

    def compare(self) -> Comparison:
        a, b = self.nests
        if a.indices.keys() != b.indices.keys():
            point = self.domain.decide(const(0)).witness or {}
            lines = [f"{side} has {list(nest.indices)}" for side, nest in zip("ab", self.nests, strict=True)]
            return Comparison(Verdict("refuted", point, "names"), "the names of the indices differ", lines)
        if (
            early := self.both.walk(self.domain, _FIRST_SIZES, min(self.domain.work, _FIRST_WORK))
        ) is not None:
            return early
        for attempt in (self._by_original, self._by_groups, self._by_count):
            with contextlib.suppress(UndefinedError, LimitError):  # A guess may divide by a literal 0.
                if (found := attempt()) is not None:
                    if found.verdict.status != "unknown":
                        return found
                    break  # The visits were paired, and there is only one way to do that.
        walked = self.both.walk(self.domain, SAMPLED_SIZES, self.domain.work // _SHARE_OF_A_GUESS)
        return walked or Comparison(self.domain.unknown())

    def _by_original(self) -> Comparison | None:
        for side in (0, 1):
            first, other = self.nests[side], self.nests[1 - side]
            is_own = list(first.original.items()) == [(loop, loop) for loop in first.loops]
            if is_own and {v.name for v in first.loops} == {v.name for v in other.original}:
                return self._compare_visits(side, pair_loops(first, other, other.original, self.within))
        return None

    def _by_groups(self) -> Comparison | None:
        # The loops that stay are variables, and the others become quotients, so the fewer the better.
        side = int(len(self.nests[0].loops) > len(self.nests[1].loops))
        for each in (side, 1 - side):
            if (paired := pair_loops(self.nests[each], self.nests[1 - each], None, self.within)) is not None:
                return self._compare_visits(each, paired)
        return None

    def _by_count(self) -> Comparison | None:
        """All the loops as one group."""
        a, b = (find_positions(nest.loops, self.within) for nest in self.nests)
        if a is None or b is None:
            return None
        verdict = combine_verdicts(decide_agreement(a.visits, b.visits, self.domain))
        if (point := verdict.witness) is not None:
            point = fill_entries(point, [a.visits, b.visits, *self.domain.sizes, *self.domain.facts])
            return refute_counts(point, [value_at(each.visits, point) for each in (a, b)])
        if verdict.status == "unknown":
            return None
        self.proofs.append(verdict)
        if self.within.proves(eq(a.visits, 0)):
            return Comparison(combine_verdicts(self.proofs))
        first = self.nests[0]
        copies = copy_loops(first.loops, "'")
        moved = find_positions(list(copies.values()), self.within)
        guess = None if moved is None else pair_group(moved, b, self.within, None)
        return self._compare_visits(0, guess and {loop: guess[copies[loop]] for loop in first.loops})

    def _compare_visits(self, side: int, paired: dict[Expr, Expr] | None) -> Comparison | None:
        """`paired` gives the loops of one side in those of the other."""
        if paired is None:
            return None
        loops = self.nests[1 - side].loops

        def move(which: int, exprs: Sequence[Expr]) -> list[Expr]:
            return substitute(exprs, paired) if which == side else list(exprs)

        domain = self.domain.assuming([*move(0, self.both.given[0]), *move(1, self.both.given[1])])
        domain = domain._replace(sizes=[*domain.sizes, *loops])
        domain = _assume_either(domain, *(move(k, conjuncts(self.nests[k].facts)) for k in (0, 1)))
        written = [self.both.list_outputs(nest) for nest in self.nests]
        # An index is shortest in its own loops, where it may lose divisions that no rule would find later.
        shortened = [*map(self.within.shorten, written[side])]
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
        if (found := self.both.refute_at(sizes, visits, verdict.method)) is None:
            raise InternalError(f"the nests agree at the witness {brief(point)}: this is a fault in restride")
        return found

    def _decide_pieces(
        self, loops: Sequence[Var], a: Sequence[Expr], b: Sequence[Expr], domain: Domain
    ) -> Iterator[Verdict]:
        """The rules can use a loop's range only once the piece that picks it is a number."""
        pieces: dict[Var, list[Expr]] = {}
        for piece, loop in itertools.pairwise(loops):
            if (values := list_pieces(piece, loop)) and math.prod(map(len, pieces.values())) <= _MOST_CASES:
                pieces[piece] = values
        if pieces:
            a, b = self._shorten_across([a, b], loops, pieces)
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

    def _shorten_across(
        self, sides: Sequence[Sequence[Expr]], loops: Sequence[Var], pieces: Mapping[Var, Sequence[Expr]]
    ) -> list[list[Expr]]:
        """Shorten over each cut loop's whole range. A division may need it, and a piece's ends hide it."""
        whole: dict[Expr, Expr] = {}
        for depth, loop in enumerate(loops):
            low, high = range_of(loop)
            if depth and (values := pieces.get(piece := loops[depth - 1])):
                start, stop = fold_at([low], {piece: values[0]})[0], fold_at([high], {piece: values[-1]})[0]
                low = start if self.within.proves(loop >= start, loops) else low
                high = stop if self.within.proves(loop < stop, loops) else high
            whole[loop] = with_range(loop, substitute([low, high], whole))

        def shorten(expr: Expr) -> Expr:
            if not pieces.keys().isdisjoint(postorder([expr])):
                return expr
            short = self.within.shorten(substitute([expr], whole)[0])
            return substitute([short], dict(zip(whole.values(), whole, strict=True)))[0]

        return [[*map(shorten, side)] for side in sides]

    def _decide_outputs(self, a: Sequence[Expr], b: Sequence[Expr], domain: Domain) -> Iterator[Verdict]:
        def agree(at: int, domain: Domain) -> Iterator[Verdict]:
            # The first verdict is about the values, where both sides have one.
            return itertools.islice(
                decide_agreement(a[at], b[at], domain), 1 if self.both.where_defined else None
            )

        for at in range(0, len(a), 2):
            yield from agree(at, domain)
            masks = [mask for mask in dict.fromkeys((a[at], b[at])) if mask is not ALWAYS]
            if NEVER not in masks:
                yield from agree(at + 1, domain.assuming(masks))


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
