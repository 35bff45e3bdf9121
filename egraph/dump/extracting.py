"""The cheapest value in a root's class, among those that may stand for the root.

A class claims less than its root's owner needs. It may hold a member that divides by zero or overflows where
the root does not, or that reads another root's variables. And once a root that may have no value is united
with its result, members are known to be equal only where every root has a value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from ..errors import ContradictionError, LimitError, UndefinedError
from ..expr.cost import DEFAULT_COST
from ..expr.definedness import definedness
from ..expr.extents import plain
from ..expr.instructions import estimate_instructions
from ..expr.nodes import Const, Expr, Table, Var, as_expr, const, node
from ..expr.walk import substitute, tables, variables
from ..layout.index_map import IndexMap, build_index_map
from ..layout.layout import FORMULA_FORMS, Form, Layout, address, build_layout
from ..layout.masks import ALWAYS, as_mask
from ..layout.values import Value, body_of, exprs_of, extents_of, masks_of, parts_of, sizes_of, valid_at
from ..simplifier import arithmetic
from ..simplifier.claims import nonempty
from ..simplifier.domain import Domain
from ..simplifier.outcome import Options
from .members import Members
from .script import Script, Term
from .vocabulary import FORMS
from .writing import TermWriter, write_value

T = TypeVar("T")
Leaves: TypeAlias = Sequence[Var | Table]

_MOST_NODES = 8
"""Of one form, in the class of a layout or an index map."""


class Extractor:
    """Reads one saturated e-graph. `is_exact` says that every root has a value wherever the facts hold."""

    def __init__(self, members: Members, script: Script, options: Options, *, is_exact: bool) -> None:
        self._members, self._script, self._cost, self._is_exact = members, script, options.cost, is_exact
        self._index_bits = options.index_bits
        self._write = TermWriter(script)

    def extract(self, value: Value, known: Sequence[Value], facts: Sequence[Expr]) -> Value:
        """`known` are results of the value's own questions. They need no check, and the first wins a tie."""
        if masks_of(value) and not masks_of(known[0]):  # The mask always holds.
            return self.extract(known[0], known, facts)
        looked_up = tables([part for each in (value, *known) for part in parts_of(each)])
        sizes: Leaves = [*variables([var for each in (value, *known) for var in sizes_of(each)]), *looked_up]
        root = self._class(write_value(self._script, value))
        # A class cannot hold a result that relies on a lookup's being in range, nor one without coordinates
        # if the shape of an index map may be empty.
        if not (looked_up or isinstance(value, IndexMap)):
            known = [each for each in known if self._class(write_value(self._script, each)) == root]
        if isinstance(value, Expr):
            return self._choose_exprs([value], [[each] for each in known], sizes, facts)[0]
        shapes = [self._class(self._write.shape(each.shape)) for each in (value, *known)]  # type: ignore[union-attr]
        leaves = self._members.leaves(sizes, dict.fromkeys(shapes, value.coords))
        chosen: Any
        order: Sequence[Value]
        if masks_of(value) or isinstance(value, IndexMap):
            find = self._padded if masks_of(value) else self._index_maps
            pool = [*known, value, *find(value, root, leaves)]
            order = sorted(self._no_longer(pool, body_of, facts), key=lambda x: self._price(body_of(x)))
        else:
            pool = [*known, value, *self._layouts(value, root, leaves, sizes)]
            order = self._by_form(self._no_longer(pool, _formula_of, facts))
        chosen = _first(order, [*known, value], lambda each: self._may_replace(value, each, facts))
        start = [extents_of(each) for each in known]
        extents = [*map(plain, self._choose_exprs(extents_of(value), start, sizes, facts))]
        shape, source = extents[: value.rank], extents[value.rank :]
        if isinstance(chosen, IndexMap):
            chosen = build_index_map(shape, source, chosen.entries, chosen.coords, chosen.valid)
        else:
            chosen = build_layout(chosen.form, shape, chosen.bits, chosen.exprs, chosen.coords, chosen.valid)
        return chosen._built_from(value._sizes)  # type: ignore[no-any-return]

    def _class(self, term: Term) -> str:
        return self._members.dump.classes[term.number]

    def _price(self, exprs: Sequence[Expr]) -> float:
        return self._cost(*exprs) if exprs else 0

    def _no_longer(
        self, pool: list[T], read: Callable[[T], Sequence[Expr]], facts: Sequence[Expr]
    ) -> list[T]:
        """Under the default cost, without those that take more instructions, with narrowing and without."""
        if self._cost != DEFAULT_COST or not (first := read(pool[0])):
            return pool
        most, wide = estimate_instructions(first, facts), estimate_instructions(first, facts, narrows=False)
        return [
            each
            for each in pool
            if estimate_instructions(read(each), facts) <= most
            or estimate_instructions(read(each), facts, narrows=False) < wide
        ]

    def _choose_exprs(
        self, exprs: Sequence[Expr], known: Sequence[Any], sizes: Leaves, facts: Sequence[Expr]
    ) -> Sequence[Expr]:
        if all(isinstance(expr, Const) for expr in exprs):
            return exprs
        classes = [self._class(self._write(expr)) for expr in exprs]
        found = self._members.candidates(classes, self._members.leaves(sizes), self._cost)
        safe = [*map(tuple, known), tuple(exprs)]
        order = sorted(self._no_longer([*dict.fromkeys([*safe, *found])], tuple, facts), key=self._price)
        return _first(
            order, safe, lambda new: self._is_safe(exprs, new, list(zip(exprs, new, strict=True)), facts)
        )

    def _by_form(self, layouts: Sequence[Any]) -> list[Layout]:
        """The most specific form first, of those that cost no more than the first layout."""
        first = layouts[0].exprs
        kept = [x for x in layouts if not x.exprs or (first and self._price(x.exprs) <= self._price(first))]
        return sorted(kept, key=lambda each: (list(FORMS).index(each.form), self._price(each.exprs)))

    def _index_maps(self, value: Any, root: str, leaves: dict[str, Expr]) -> Iterator[IndexMap]:
        for entries, _ in self._members.operands(root, "IndexMapLit")[:_MOST_NODES]:
            for found in self._members.candidates(self._members.items(entries), leaves, self._cost):
                yield build_index_map(value.shape, value.source, found, value.coords)

    def _padded(self, value: Any, root: str, leaves: dict[str, Expr]) -> Iterator[IndexMap | Layout]:
        """The mask is extracted with the offset or the entries, so that they share work."""
        members, is_map = self._members, isinstance(value, IndexMap)
        nodes = members.operands(root, "PaddedIndexMap" if is_map else "PaddedLayout")
        for bare, _, mask in nodes[:_MOST_NODES]:
            form: Any
            for form in ["IndexMapLit"] if is_map else FORMULA_FORMS:
                for first, *_ in members.operands(bare, FORMS.get(form, form))[:1]:
                    classes = members.items(first) if is_map else [first]
                    for *exprs, found in members.candidates([*classes, mask], leaves, self._cost):
                        valid = as_mask(found)
                        if is_map:
                            yield build_index_map(value.shape, value.source, exprs, value.coords, valid)
                        else:
                            yield build_layout(form, value.shape, value.bits, exprs, value.coords, valid)

    def _layouts(self, value: Layout, root: str, leaves: dict[str, Expr], sizes: Leaves) -> Iterator[Layout]:
        members = self._members
        form: Form
        for form in FORMS:  # type: ignore[assignment]
            for children in members.operands(root, FORMS[form])[:_MOST_NODES]:
                if form in FORMULA_FORMS:
                    found = members.candidates(children[:1], leaves, self._cost)
                elif form == "strided":
                    found = self._strides(children[0], children[1], value.coords, sizes)
                else:  # Nothing is cheaper.
                    yield build_layout(form, value.shape, value.bits)
                    return
                for exprs in found:
                    yield build_layout(form, value.shape, value.bits, exprs, value.coords)

    def _strides(
        self, shape: str, terms: str, coords: Sequence[Var], sizes: Leaves
    ) -> list[tuple[Expr, ...]]:
        """Each `(0, *strides)`. A term is 0, or it holds the product of its coordinate and its stride."""
        members = self._members
        strides: dict[int, str] = {}
        for axis, term in enumerate(members.items(terms)):
            if members.literal(term) != 0:
                own = members.coordinate(shape, len(coords) - 1 - axis)
                factors = [stride for coord, stride in members.operands(term, "IntMul") if coord == own]
                if not factors:
                    return []
                strides[axis] = factors[0]
        found = members.candidates(list(strides.values()), members.leaves(sizes), self._cost)
        by_axis = [dict(zip(strides, exprs, strict=True)) for exprs in found]
        return [tuple(each.get(axis, const(0)) for axis in range(-1, len(coords))) for each in by_axis]

    def _may_replace(self, value: IndexMap | Layout, other: Any, facts: Sequence[Expr]) -> bool:
        exprs = _exprs_over(value, other)
        if isinstance(value, Layout):
            pairs = [(as_expr(address(value, value.coords)), as_expr(address(other, value.coords)))]
        else:
            pairs = list(zip(value.entries, exprs, strict=True))
        facts, masks = [*facts, *nonempty(value.shape)], (value.valid, valid_at(other, value.coords))
        if masks != (ALWAYS, ALWAYS) and not self._is_safe(masks[:1], masks[1:], [masks], facts):
            return False
        return self._is_safe(exprs_of(value), exprs, pairs, [*facts, *masks_of(value)])

    def _is_safe(
        self,
        old: Sequence[Expr],
        new: Sequence[Expr],
        pairs: Sequence[tuple[Expr, Expr]],
        facts: Sequence[Expr],
    ) -> bool:
        """Whether `new` is defined, equal and no wider, wherever `old` is defined."""
        given = [claim for claim in map(definedness, old) if claim is not const(1)]
        equal = [] if self._is_exact else [node("==", a, b) for a, b in pairs if a is not b]
        claims = [c for c in itertools.chain(map(definedness, new), equal) if c is not const(1)]
        try:
            domain = Domain(variables(old), [*facts, *given])
            return all(map(domain.proves, claims)) and arithmetic.keeps_width(
                old, new, facts, self._index_bits
            )
        except (ContradictionError, LimitError, UndefinedError):
            return False


def _formula_of(layout: Any) -> Sequence[Expr]:
    return layout.exprs if layout.form in FORMULA_FORMS else ()


def keeps_width(value: Value, other: Value, facts: Sequence[Expr], index_bits: int | None) -> bool:
    """Whether an equal value overflows no integer width that `value` fits."""
    masks = [valid_at(other, value.coords)] if masks_of(value) else []  # type: ignore[union-attr]
    return arithmetic.keeps_width(body_of(value), [*_exprs_over(value, other), *masks], facts, index_bits)


def _exprs_over(value: Value, other: Value) -> Sequence[Expr]:
    """The expressions of `other`, in the coordinates of `value`."""
    if isinstance(value, Expr) or isinstance(other, Expr):
        return exprs_of(other)
    return substitute(exprs_of(other), dict(zip(other.coords, value.coords, strict=True)))


def _first(order: Sequence[T], safe: Sequence[T], is_safe: Callable[[T], bool]) -> T:
    return next(each for each in order if each in safe or is_safe(each))
