"""Lowering several results together, of which some need only be right where a mask holds."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import ContradictionError, UndefinedError
from ..expr.intervals import intervals
from ..expr.nodes import Expr, const, node
from .hazards import find_hazards
from .lookups import mask_lookups
from .lowering import TargetLowering
from .ranges import find_needed_ranges, find_ranges, require_64_bits
from .targets import TRITON, Target
from .terms import CodeNode

_ZERO, _ONE = const(0), const(1)


class Output(NamedTuple):
    expr: Expr
    valid: Expr = _ONE
    """Where this is 0 the code may give any value, but evaluating it must do no harm."""
    is_mask: bool = False
    """Whether it is wanted as the target's bool, and not as a number."""

    @property
    def whole(self) -> Expr:
        """An expression that says what is read, and where."""
        if self.valid is _ONE or self.valid is _ZERO:
            return self.expr if self.valid is _ONE else _ZERO
        return node("where", self.valid, self.expr, _ZERO)


def lower(
    outputs: Sequence[Output],
    facts: Sequence[Expr],
    renamed: Mapping[str, str],
    target: Target,
    made: dict[tuple[object, ...], CodeNode] | None = None,
    is_frugal: bool = False,
) -> list[CodeNode]:
    """A term for each output. Calls with one `made` share terms. In 32 bits, `require_32_bits` comes next.

    If it `is_frugal`, only the ranges that the target's code depends on are studied, and C divides in
    32 bits where it can.
    """
    find = functools.partial(find_needed_ranges, bits=target.bits) if is_frugal else find_ranges
    whole = [output.whole for output in outputs]
    ranges = find(whole, facts)
    if target.bits == 64:
        require_64_bits(whole, facts, ranges, target)
    made = {} if made is None else made
    outside = TargetLowering(whole, ranges, renamed, target, made, is_frugal)

    def lower_under_mask(output: Output) -> CodeNode:
        """The mask is a fact, which saves correcting a division. Only what may then fail gets a guard."""
        mask = outside.lower_condition(output.valid)
        try:
            narrowed = find([output.expr], [*facts, output.valid])
        except (ContradictionError, UndefinedError):  # The mask may never hold.
            narrowed = intervals([output.expr])
        inside = TargetLowering([output.expr], narrowed, renamed, target, made, is_frugal)
        term = inside.lower_condition(output.expr) if output.is_mask else inside.lower_number(output.expr)
        hazards = find_hazards([term], target, ranges, narrowed)
        for hazard in hazards:
            hazard.is_risky = True
        return outside.make("where", mask, term, 0) if hazards else term

    def lower_output(output: Output) -> CodeNode:
        is_masked = output.whole is not output.expr and output.valid is not _ZERO
        if is_masked and target.is_lazy:
            return lower_under_mask(output)
        return (outside.lower_condition if output.is_mask else outside.lower_number)(output.whole)

    terms = [lower_output(output) for output in outputs]
    terms = terms if target.is_lazy else mask_lookups(terms, target)
    if target is not TRITON:
        return terms
    # Triton evaluates the address in any case, and a choice would hide from it that loads are contiguous.
    return [
        term.args[1] if output.whole.op == "where" and output.whole is not output.expr else term
        for output, term in zip(outputs, terms, strict=True)
    ]
