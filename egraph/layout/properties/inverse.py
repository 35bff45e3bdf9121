"""Whether an index map is injective or a bijection, and the map that undoes it."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...errors import (
    ArgumentError,
    ArgumentTypeError,
    ContradictionError,
    InternalError,
    Undecided,
    UndefinedError,
)
from ...expr.definedness import definedness
from ...expr.extents import Extent, evaluate_extent, product, weighted_sum
from ...expr.functions import eq, logical_and
from ...expr.gf2 import BitMatrix, count_bits, find_bit_matrix, pack_bits, split_bits
from ...expr.lookups import known_table
from ...expr.nodes import Expr, as_expr, brief, quote
from ...expr.walk import evaluate, names_in, substitute
from ...prover.entries import list_room
from ...prover.problem import Point
from ...prover.tables import tabulate
from ...prover.verdict import Verdict
from ...simplifier.arguments import Facts
from ...simplifier.claims import equal, nonempty
from ..formula import trace_function
from ..index_map import IndexMap, build_index_map
from ..masks import ALWAYS, NEVER, choose, intersect
from ..shapes import OneOrMany, as_extents, coordinates, is_empty, named_coordinates, row_major_strides, show
from ..values import facts_about, formula_of
from .cases import is_element, split_cases
from .collisions import decide_injectivity
from .placement import Placement, decide_at_sizes, place_map
from .solving import LONGEST_TABLE, solve_for_coordinates
from .sums import Sums

Hint: TypeAlias = IndexMap | Callable[..., OneOrMany] | None
_Entries: TypeAlias = list[Expr]


class Inversion:
    """The questions about one map. A *formula* gives each element's coordinate from the one that it reads."""

    def __init__(self, index_map: IndexMap, assume: Facts, work: int | None, hint: Hint = None) -> None:
        self.map = index_map
        facts = facts_about(assume, formula_of(index_map).free, index_map)
        self.domain, self.placement = place_map(index_map, facts, work)
        facts = [] if self.domain.is_static else [*facts, *list_room(self.domain.tables)]
        self.every_size = self.domain._replace(facts=facts)
        """The domain, with the sizes at which the shape is empty."""
        self.read = coordinates(index_map.source, [*self.domain.sizes, *index_map.shape])
        self.hinted = None if hint is None else self._check_hint(hint)

    def decide_injectivity(self) -> Verdict:
        if self.hinted is not None:
            return Verdict("proved", None, "hint")
        return decide_injectivity(self.placement, self.domain)

    def decide_bijectivity(self) -> Verdict:
        injective = self.decide_injectivity()
        if injective.status == "refuted":
            return injective
        if self.map.valid is ALWAYS:
            as_many = self._compare_counts()
            if as_many.status == "refuted":
                return Verdict("refuted", as_many.witness, "shape")
            return injective if as_many.status == "proved" else as_many
        if injective.status == "unknown":
            return injective
        return self._decide_cover()

    def invert(self) -> IndexMap:
        if self.map.valid is ALWAYS and not (verdict := self._compare_counts()):
            sizes = f" (at {verdict.witness})" if verdict.witness else ""
            raise ArgumentError(
                f"the index map has no inverse: its shape {show(self.map.shape)} has "
                f"{brief(product(self.map.shape))} coordinates, and its source "
                f"{show(self.map.source)} has {brief(product(self.map.source))}{sizes}"
            )
        # With as many coordinates on both sides, an inverse on one side is the inverse.
        formula = self._require_formula("inverse")
        if self.map.valid is not ALWAYS and not (verdict := self._decide_cover()):
            raise ArgumentError(
                f"the index map has no inverse: a coordinate of its source is not read, "
                f"at {verdict.witness}. left_inverse() makes that one padding"
            )
        return self._build(formula, ALWAYS)

    def invert_on_left(self) -> IndexMap:
        formula = self._require_formula("left inverse", may_list=True)
        is_onto = self.map.valid is ALWAYS and self.every_size.proves(self._has_as_many())
        return self._build(formula, ALWAYS if is_onto else self._is_read(formula))

    def _check_hint(self, hint: Hint) -> _Entries | None:
        """The hint as a formula, if it is proved to be one."""
        source, rank = self.map.source, self.map.rank
        if isinstance(hint, IndexMap):
            if hint.rank != len(source):
                raise ArgumentError(
                    f"inverse= must have the shape of the source, {show(source)}, and has {show(hint.shape)}"
                )
            coords, returned = hint.coords, hint.entries
        elif callable(hint):
            coords, result = trace_function(source, hint)
            returned = tuple(map(as_expr, as_extents(result, "the result of inverse=")))
        else:
            raise ArgumentTypeError(f"inverse= is an index map or a function, got {quote(hint)}")
        if len(returned) != rank:
            raise ArgumentError(
                f"inverse= must give one entry for each axis of {show(self.map.shape)}, "
                f"and gave {len(returned)}"
            )
        # A hint that could see the coordinate would prove any map injective.
        own = {*coords, *names_in([*self.domain.sizes, *self.placement.exprs]).values()}
        own -= set(self.placement.coords) - set(coords)
        for name, value in names_in(returned).items():
            if value not in own and getattr(value, "entries", None) is None:
                raise ArgumentError(f"inverse= reads {name}, which is no size or table of the index map")
        formula = substitute(returned, dict(zip(coords, self.read, strict=True)))
        return formula if self._try_round_trip(formula, self.placement).status == "proved" else None

    def _try_round_trip(self, formula: _Entries, case: Placement, share: int = 1) -> Verdict:
        back = substitute(formula, dict(zip(self.read, case.entries, strict=True)))
        domain = self.domain.assuming(case.masks)._replace(work=self.domain.work // share)
        # A claim is only decided where it is defined, so that is a claim of its own.
        claims = [*map(definedness, back), *map(eq, back, case.coords)]
        for claim in claims:
            if claim is not ALWAYS and (verdict := domain.decide(claim, case.coords)).status != "proved":
                return verdict
        return Verdict("proved", None, "arithmetic")

    def _has_as_many(self) -> bool | Expr:
        return equal(product(self.map.shape), product(self.map.source))

    def _compare_counts(self) -> Verdict:
        claim = self._has_as_many()
        if claim is True:
            return Verdict("proved", None, "arithmetic")
        return self.every_size.decide(NEVER if claim is False else claim)

    def _is_read(self, formula: _Entries) -> Expr:
        """The condition that some element reads the coordinate `read`."""
        if self.domain.is_empty:
            return NEVER
        return intersect([*nonempty(self.map.shape), is_element(self.placement, formula, self.read)])

    def _decide_cover(self) -> Verdict:
        """Whether an injective map reads all of its source. A witness has a coordinate that it does not."""
        source, taken = self.map.source, {var.name for var in self.domain.sizes}
        if is_empty(source):
            return Verdict("proved", None, "arithmetic")
        prefix = "s"
        while any(name.startswith(prefix) and name[len(prefix) :].isdigit() for name in taken):
            prefix += "_"
        unread = named_coordinates(source, prefix)
        if (formula := self._find_formula()) is not None:
            (claim,) = substitute([self._is_read(formula)], dict(zip(self.read, unread, strict=True)))
            if (verdict := self.every_size.decide(claim, unread)).status != "unknown":
                return verdict

        def count_at(sizes: Point) -> Verdict:
            there = self.placement.at_sizes(self.domain.sizes, sizes)
            table = tabulate(there.offset, there.coords, there.extents, self.domain.work, there.valid)
            if table is None:
                return self.domain.unknown()
            whole = there._replace(shape=tuple(evaluate_extent(n, sizes) for n in source), coords=unread)
            first = next((k for k, number in enumerate(table[0].tolist()) if k != number), len(table[0]))
            if first == math.prod(whole.extents):
                return Verdict("proved", None, "enumeration")
            return Verdict("refuted", whole.unravel(first), "enumeration")

        found = decide_at_sizes(self.every_size, self.map.shape, count_at)
        return self.domain.unknown() if found is None else found

    def _require_formula(self, what: str, *, may_list: bool = False) -> _Entries:
        if (formula := self._find_formula()) is not None:
            return formula
        verdict = self.decide_injectivity()
        if (point := verdict.witness) is not None:
            both = self.placement, self.placement.prime()
            first, second = (tuple(point.pop(var.name) for var in one.coords) for one in both)
            raise ArgumentError(
                f"the index map has no {what}: {show(first)} and {show(second)} read the same coordinate"
                + (f" (at {point})" if point else "")
            )
        if may_list and verdict.status == "proved" and (formula := self._list_inverse()) is not None:
            return formula
        raise Undecided(
            f"no closed form was found for the {what} of {brief(self.map, 200)}: "
            "write it with views, rolls and xors" + (", or pass one as inverse=" if may_list else "")
        )

    def _find_formula(self) -> _Entries | None:
        if self.domain.is_empty or is_empty(self.map.source):
            return [as_expr(0)] * self.map.rank
        for find in (lambda _: self.hinted, self._solve, self._eliminate):
            if (formula := find(self.placement)) is not None:
                return formula
        cases = [case for case in split_cases(self.placement) if not case.is_all_padding(self.domain)]
        if cases == [self.placement] or self.decide_injectivity().status != "proved":
            return None
        for case in cases[::-1]:
            if (own := self._solve(case)) is None:
                return None
            if formula is not None:
                is_here = is_element(case, own, self.read)
                own = [choose(is_here, new, old) for new, old in zip(own, formula, strict=True)]
            formula = own
        return formula

    def _solve(self, case: Placement) -> _Entries | None:
        for spelled in case.list_spellings(self.domain):
            sums = Sums(spelled.entries, case.coords, self.domain, case.masks)
            equations = [(sums.of[entry], var) for entry, var in zip(spelled.entries, self.read, strict=True)]
            if (found := solve_for_coordinates(sums, equations, case.coords)) is not None:
                break
        else:
            return None
        formula = list(map(as_expr, found))
        # The derivation is the proof. A search that knows nothing of it gets the chance to find a fault.
        back = substitute(formula, dict(zip(self.read, case.entries, strict=True)))
        domain = self.domain.assuming(case.masks)._replace(work=self.domain.work // 32)
        if (point := domain.decide(logical_and(1, *map(eq, back, case.coords)))._point) is not None:
            raise InternalError(
                f"the inverse of {brief(self.map, 200)} fails at {brief(point)}: this is a fault in restride"
            )
        return formula

    def _eliminate(self, case: Placement) -> _Entries | None:
        """The inverse of a map whose bits are XORs of the coordinates' bits, such as a Gray code."""
        if not self.domain.is_static or not case.entries:
            return None
        widths = [count_bits(var) for var in self.read]
        packed = pack_bits(case.entries, widths)
        seen = matrix = find_bit_matrix(packed, case.coords)
        if matrix is None:  # It may still be one, so the only matrix that can fit is tried.
            try:
                steps = [0, *(1 << place for place in range(sum(map(count_bits, case.coords))))]
                zero, *images = (
                    evaluate(packed, case.point(split_bits(step, case.coords))) for step in steps
                )
            except UndefinedError:
                return None
            matrix = BitMatrix(tuple(image ^ zero for image in images), zero)
        if matrix.find_kernel() or min(matrix.constant, *matrix.columns, 0) < 0:
            return None
        formula = split_bits(matrix.invert(sum(widths)).write(pack_bits(self.read, widths)), case.coords)
        return formula if seen is not None or self._try_round_trip(formula, case).status == "proved" else None

    def _list_inverse(self) -> _Entries | None:
        """For a small static map, a table of the element that reads each coordinate."""
        case, source = self.placement, self.map.source
        if not self.domain.is_static or (count := evaluate_extent(product(source), {})) > LONGEST_TABLE:
            return None
        if (table := tabulate(case.offset, case.coords, case.extents, self.domain.work, case.valid)) is None:
            return None
        readers = dict(zip(*(column.tolist() for column in table), strict=True))
        name = "readers"
        while name in names_in(case.exprs):
            name += "_"
        place = weighted_sum(zip(self.read, row_major_strides(source), strict=True))
        number = known_table(name, tuple(readers.get(k, 0) for k in range(count)))[place]
        return [
            number // step % extent
            for extent, step in zip(case.shape, row_major_strides(case.shape), strict=True)
        ]

    def _build(self, formula: Sequence[Extent], valid: Expr) -> IndexMap:
        exprs = list(map(as_expr, formula))
        with contextlib.suppress(
            ContradictionError, UndefinedError
        ):  # The shapes may be empty at every size.
            if not self.domain.is_empty and not is_empty(self.map.source):
                exprs = list(self.domain.simplify(exprs).exprs)
                if valid is not ALWAYS:
                    (valid,) = self.every_size.simplify([valid]).exprs
                    valid = ALWAYS if self.every_size.proves(valid) else intersect([valid])
        made = build_index_map(self.map.source, self.map.shape, exprs, self.read, valid)
        return made._built_from(self.map._sizes)
