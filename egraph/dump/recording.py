"""What the arithmetic engine knows of the added values, written into their script.

A union of two integer terms is shared by every value of the graph, so it needs a question whose domain is
whole. Otherwise only the values themselves are united: two layouts are equal if their offsets are equal
wherever the shape has a coordinate, even if the offsets differ elsewhere.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from ..errors import ContradictionError, LimitError, UndefinedError
from ..expr.extents import Extent
from ..expr.nodes import Expr, Var, as_expr, const, node
from ..expr.walk import substitute, tables
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS
from ..layout.shapes import named_coordinates
from ..layout.values import extents_of, parts_of, valid_at, with_mask
from ..simplifier import arithmetic
from ..simplifier.domain import Domain
from ..simplifier.outcome import Options, Outcome, Report
from .canonical import Canonicalizer, conditions
from .guards import may_miss_table, unite_values
from .script import Script, Term
from .writing import IndexMapWriter, LayoutWriter, TermWriter, dense_strides, strided_sum


class Recorder:
    def __init__(self, script: Script, facts: Sequence[Expr]) -> None:
        self.script = script
        self.reports: list[Report] = []
        """One for each simplification that was asked for."""
        self.everywhere = Canonicalizer(Domain(facts=facts, reports=self.reports))
        self._narrower: dict[tuple[Expr, ...], Canonicalizer] = {(): self.everywhere}
        self._write = TermWriter(script)
        self.is_exact = True
        """Whether every question so far was whole, so that every union holds wherever the facts do."""

    def about_expr(self, root: Expr, options: Options) -> Expr:
        """Simplify an expression, and record what was found on the way."""
        outcome = self.everywhere.domain.simplify([root], options._replace(record=True))
        (result,) = outcome.exprs
        unite_values(self.script, root, result, self.everywhere.domain)
        self.is_exact &= (is_whole := self.everywhere.is_whole([root]))
        if is_whole:
            record_outcome(outcome, self._write)
            self.script.unite(self._write(result), self._write(self.everywhere.twin(result)))
        elif tables([root]):
            return result  # A bound that relies on an index's range could unite a lookup with a literal.
        elif result in outcome.ranges and set(conditions([root])) <= set(conditions([result])):
            self.script.bound(self._write(result), *outcome.ranges[result])
        return result

    def about_value(self, value: IndexMap | Layout, result: IndexMap | Layout, options: Options) -> None:
        """Record that `result` is the same layout or index map, and what the engine finds in the two."""
        if value.valid is not ALWAYS or may_miss_table(value, self.everywhere.domain):
            self._about_partial(value, result, options)
        else:
            self._about_total(value, result, options)

    def _about_partial(self, value: IndexMap | Layout, result: IndexMap | Layout, options: Options) -> None:
        """The two agree only at some coordinates, so their offsets or entries stay apart."""
        unite_values(self.script, value, result, self.everywhere.domain)
        self._unite_extents(extents_of(value), extents_of(result))
        write = TermWriter(self.script)
        coords, inside = self._under(value.shape, write)

        def is_whole(each: IndexMap | Layout, exprs: Sequence[Expr]) -> bool:
            return self.everywhere.is_whole(
                [*coords, *substitute(exprs, dict(zip(each.coords, coords, strict=True)))]
            )

        self.is_exact &= is_whole(value, parts_of(value))
        if value.valid is not ALWAYS and is_whole(value, [value.valid]) and is_whole(result, [result.valid]):
            valid, chosen = valid_at(value, coords), valid_at(result, coords)
            record_outcome(inside.domain.simplify([valid], options._replace(record=True)), write)
            for equal in (chosen, inside.twin(chosen, coords)):
                self.script.unite(write(valid), write(equal))
        # What holds of the result's formula in the padding too joins values that were spelled apart.
        bare = with_mask(result)
        if is_whole(bare, parts_of(bare)):
            self._about_total(bare, bare, options)

    def _about_total(self, value: IndexMap | Layout, result: Any, options: Options) -> None:
        if isinstance(value, IndexMap):
            self._about_index_map(value, result, options)
            return
        self.about_layout(value, options)
        self._same_layout(value, result)
        if result.form == "strided":
            self.about_layout(result, options)

    def _about_index_map(self, index_map: IndexMap, result: IndexMap, options: Options) -> None:
        """Record what the engine finds in the entries, and that `result` is the same map."""
        write, write_result = IndexMapWriter(self.script, index_map), IndexMapWriter(self.script, result)
        self._unite_extents(extents_of(index_map), extents_of(result))
        coords, inside = self._under(index_map.shape, write)
        entries = substitute(index_map.entries, dict(zip(index_map.coords, coords, strict=True)))
        is_whole = self.everywhere.is_whole([*coords, *entries, *map(as_expr, index_map.source)])
        self.is_exact &= is_whole
        if is_whole and entries:
            outcome = inside.domain.simplify(entries, options._replace(record=True))
            record_outcome(outcome, write)
            for entry, simpler, chosen in zip(entries, outcome.exprs, result.entries, strict=True):
                self.script.unite(write(entry), write(inside.twin(simpler, coords)))
                self.script.unite(write(entry), write_result(chosen))
        # An `IndexMapLit` names its shape only through its coordinates. Without any, it would claim
        # for all sizes what was found for those at which the shape is not empty.
        terms = write.as_written(), write_result.as_written()
        if is_whole or (
            any(map(write.has_coordinate, entries))
            and (
                any(map(write_result.has_coordinate, result.entries))
                or self._agree_at_origin(index_map, result)
            )
        ):
            self.script.unite(*terms)

    def _agree_at_origin(self, index_map: IndexMap, result: IndexMap) -> bool:
        """Even if the shape is empty. The rules may drop a coordinate that does nothing, as in `c * 0`."""
        try:
            entries = substitute(index_map.entries, dict.fromkeys(index_map.coords, const(0)))
            pairs = zip(entries, result.entries, strict=True)
            return all(a is b or self.everywhere.proves(node("==", a, b)) for a, b in pairs)
        except (ContradictionError, LimitError, UndefinedError):
            return False

    def about_layout(self, layout: Layout, options: Options) -> None:
        """Give the layout's offset the spellings from which the rules find its other forms."""
        # Facts can leave the shape without a coordinate, and then there is nothing to find.
        with contextlib.suppress(ContradictionError):
            placement = self._placement(layout)
            if layout.form == "strided" and not layout.is_empty:
                placement.regroup(placement.offset, layout.exprs[0], layout.exprs[1:])
            elif layout.exprs and not layout.is_empty:
                placement.simplify(options)

    def _same_layout(self, layout: Layout, result: Layout) -> None:
        """Record that `result` has the same offsets. Joining the two forms is left to the rules."""
        self._unite_extents(layout.shape, result.shape)
        first, second = self._placement(layout), self._placement(result)
        second.write.as_written()
        self.script.unite(*(side.write.at("bit_offset", side.bit_offset()) for side in (first, second)))
        self.is_exact &= first.is_whole
        if first.is_whole:
            self.script.unite(first.bit_offset(), second.bit_offset())
            if "bit_offset" not in (layout.form, result.form):
                self.script.unite(first.write(first.offset), second.write(second.offset))

    def _unite_extents(self, extents: Sequence[Extent], simplified: Sequence[Extent]) -> None:
        exprs = [as_expr(extent) for extent in extents]
        is_whole = self.everywhere.is_whole(exprs)  # They were simplified in one question.
        for extent, simpler in zip(exprs, simplified, strict=True):
            self._canonical(extent)
            if is_whole:
                self.script.unite(self._write(extent), self._write(simpler))

    def _canonical(self, expr: Expr) -> Expr:
        canonical = self.everywhere.canonical(expr)
        if canonical is not expr:
            self.script.unite(self._write(expr), self._write(canonical))
        return canonical

    def _under(self, shape: Sequence[Extent], write: TermWriter) -> tuple[tuple[Var, ...], Canonicalizer]:
        """Coordinates that all equal shapes share, and the domain on which the shape is not empty."""
        extents = [self._canonical(as_expr(extent)) for extent in shape]
        coords = named_coordinates(extents, "c'")  # No user's variable has such a name.
        write.bind(coords, write.shape(shape))
        claims = dict.fromkeys(extent > 0 for extent in extents)
        also = tuple(claim for claim in claims if not self.everywhere.proves(claim))
        if also not in self._narrower:
            self._narrower[also] = Canonicalizer(self.everywhere.domain.assuming(also))
        return coords, self._narrower[also]

    def _placement(self, layout: Layout) -> "_LayoutRecorder":
        write = LayoutWriter(self.script, layout)
        coords, inside = self._under(layout.shape, write)
        dense = [*dense_strides(layout.shape, "row_major"), *dense_strides(layout.shape, "column_major")]
        for stride in dense:
            self._canonical(stride)
        (offset,) = substitute([write.offset()], dict(zip(write.coords, coords, strict=True)))
        return _LayoutRecorder(
            write, coords, offset, dense, inside, self.everywhere.is_whole([*coords, offset])
        )


class _LayoutRecorder:
    """One layout's offset, and the questions about it."""

    def __init__(
        self,
        write: LayoutWriter,
        coords: tuple[Var, ...],
        offset: Expr,
        dense: Sequence[Expr],
        inside: Canonicalizer,
        is_whole: bool,
    ) -> None:
        self.write, self.coords, self.offset, self.dense = write, coords, offset, dense
        self.inside, self.is_whole = inside, is_whole
        self.form = "bit_offset" if write.layout.form == "bit_offset" else "element_offset"

    def bit_offset(self) -> Term:
        return self.write(self.offset) if self.form == "bit_offset" else self.write.in_bits(self.offset)

    def unite(self, form: str, a: Term, b: Term) -> None:
        """Record that two offsets are equal at every coordinate."""
        if not self.is_whole and a != b:
            a, b = self.write.at(form, a), self.write.at(form, b)
        self.write.script.unite(a, b)

    def simplify(self, options: Options) -> None:
        write, bits = self.write, self.write.layout.bits
        outcome = self.inside.domain.simplify([self.offset], options._replace(record=True))
        (best,) = outcome.exprs
        if self.is_whole:
            record_outcome(outcome, write)
        self.unite(self.form, write(self.offset), write(best))
        if self.form == "bit_offset":
            if arithmetic.find_constant(best % bits, self.inside.facts) != 0:
                self.find_twin("bit_offset", best)
                return
            (best,) = self.inside.domain.simplify([best // bits], options).exprs
            self.unite("bit_offset", write(self.offset), write.in_bits(best))
        if parts := arithmetic.find_affine(best, self.coords, self.inside.facts):
            self.regroup(best, *parts)
        else:
            self.find_twin("element_offset", best)

    def find_twin(self, form: str, offset: Expr) -> None:
        if self.inside.is_whole([offset]):
            self.unite(form, self.write(offset), self.write(self.inside.twin(offset, self.coords)))

    def regroup(self, offset: Expr, start: Expr, strides: Sequence[Expr]) -> None:
        """Unite an element offset with its sum of coordinate * stride, in canonical strides."""
        # A stride that equals a product of extents is spelled as the rules spell that product.
        products = {self.inside.canonical(stride): stride for stride in self.dense}
        first, *steps = [self.inside.canonical(part) for part in (start, *strides)]
        regrouped = strided_sum(self.coords, first, [products.get(step, step) for step in steps])
        self.unite("element_offset", self.write(offset), self.write(regrouped))


def record_outcome(outcome: Outcome, write: TermWriter) -> None:
    for a, b in outcome.equalities:
        write.script.unite(write(a), write(b))
    for expr, (low, high) in outcome.ranges.items():
        if expr.op not in ("const", "table"):  # The rules bound literals, and not every constant is written.
            write.script.bound(write(expr), low, high)
