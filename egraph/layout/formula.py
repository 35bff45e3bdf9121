"""Expressions over the coordinates of a shape: the body of an index map or of a layout.

Coordinates are bound variables. Their names follow from the shape and the free variables alone, so two
formulas of the same structure hold the same expressions, and no coordinate captures a user's variable.

A formula has a mask, `valid`. Where that is 0, its expressions mean nothing and may be undefined.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence

from ..errors import ArgumentError, ArgumentTypeError, OutOfRangeError, RestrideError, UndefinedError
from ..expr.definedness import definedness
from ..expr.extents import Extent, plain
from ..expr.nodes import Expr, Table, Var, as_expr, brief, const, node, quote
from ..expr.printing import to_python
from ..expr.walk import evaluate, operands_and_bounds, postorder, substitute, tables
from ..simplifier.claims import nonempty, require
from .masks import ALWAYS, NEVER, intersect, settle
from .shapes import (
    Shape,
    as_extent,
    check_rank,
    coordinates,
    free_variables,
    is_empty,
    named_coordinates,
    show,
)

_nesting = contextvars.ContextVar("nesting", default=0)
_ZERO = const(0)


class Formula:
    """Composing takes constant time: the parts are substituted into each other when first read.

    With padding they are substituted at once, to see whether any is left.
    """

    __slots__ = ("_body", "_coords", "_parts", "free", "shape", "valid")

    def __init__(
        self,
        shape: Shape,
        free: Sequence[Var],
        body: tuple[Expr, ...] | None,
        coords: tuple[Var, ...],
        parts: tuple[Formula, Formula] | None = None,
        valid: Expr = ALWAYS,
    ) -> None:
        self.shape = shape
        self.free = free
        """Every variable that may occur, other than the coordinates."""
        self.valid = valid
        self._body = body
        self._coords = coords
        self._parts = parts

    @property
    def coords(self) -> tuple[Var, ...]:
        return self._coords

    @property
    def exprs(self) -> tuple[Expr, ...]:
        if self._body is None:
            self._body = self._compose()
        return self._body

    def after(self, step: Formula, beside: Sequence[Extent] = ()) -> Formula:
        """This formula at the coordinates that `step` computes, which are in range where it is valid."""
        if self.valid is not ALWAYS or step.valid is not ALWAYS:
            return self._after_padded(step, beside)
        step.exprs  # noqa: B018 (A chain then branches on one side only.)
        free = free_variables((*self.free, *step.free))
        coords = coordinates(step.shape, free)
        lazy = Formula(step.shape, free, None, coords, (self, step))
        if coords == named_coordinates(step.shape, "c"):
            return lazy
        # The variable that took a coordinate's name may have dropped out, and the names must not show that.
        return bind(step.shape, coords, lazy.exprs, beside)

    def _after_padded(self, step: Formula, beside: Sequence[Extent]) -> Formula:
        step = step.apart_from(self.free)
        *exprs, valid = substitute(
            [*self.exprs, self.valid], dict(zip(self._coords, step.exprs, strict=True))
        )
        whole = Formula(
            step.shape, step.free, tuple(exprs), step.coords, valid=intersect([step.valid, valid])
        )
        return whole.settled(beside)

    def settled(self, beside: Sequence[Extent] = ()) -> Formula:
        """An equivalent formula, without the conditions that the ranges plainly decide."""
        if is_empty(self.shape):
            return bind(self.shape, self._coords, [0] * len(self.exprs), beside)
        *exprs, valid = settle([*self.exprs, self.valid], self._coords)
        valid = intersect([valid])
        return bind(self.shape, self._coords, [0] * len(exprs) if valid is NEVER else exprs, beside, valid)

    def apart_from(self, facts: Sequence[Expr]) -> Formula:
        """The same formula, over coordinates that the variables of a question's facts cannot be taken for."""
        return bind(self.shape, self._coords, self.exprs, (*self.free, *facts), self.valid) if facts else self

    def _compose(self) -> tuple[Expr, ...]:
        # From the outermost step inward, so that each step is walked once and the growing result never is.
        values: Sequence[Expr] = self._coords
        inner = self
        while inner._body is None:
            assert inner._parts is not None
            inner, step = inner._parts
            values = step._substitute(values)
        return tuple(inner._substitute(values))

    def _substitute(self, values: Sequence[Expr]) -> list[Expr]:
        exprs = substitute(self.exprs, dict(zip(self._coords, values, strict=True)))
        return _drop_zeros(exprs) if _ZERO in values else exprs

    def at(self, coord: Sequence[Extent]) -> tuple[Extent, ...]:
        """The values at a coordinate, which must be in range."""
        if not self.free and all(isinstance(index, int) for index in coord):
            point = {var.name: index for var, index in zip(self._coords, coord, strict=True)}
            known: dict[Expr, int] = {}
            try:
                return tuple(evaluate(expr, point, known) for expr in self.exprs)
            except ArgumentError:  # Looking for unknown tables first would slow every other formula.
                if all(table.entries is not None for table in tables(self.exprs)):
                    raise
        return tuple(map(plain, self._substitute([as_expr(index) for index in coord])))

    def valid_at(self, coord: Sequence[Extent]) -> Expr:
        """The mask at a coordinate, which must be in range. It is a literal if all else is."""
        if self.valid is ALWAYS:
            return ALWAYS
        return as_expr(Formula(self.shape, self.free, (self.valid,), self._coords).at(coord)[0])

    def check_element(self, coord: Sequence[Extent]) -> None:
        if self.valid is not ALWAYS and settle([self.valid_at(coord)], ())[0] is NEVER:
            raise OutOfRangeError(
                f"the coordinate {show(coord)} is padding: `valid` is `{brief(self.valid)}`"
            )

    def as_keyword(self) -> str:
        """The mask as the last argument of a constructor, if there is one."""
        return "" if self.valid is ALWAYS else f", valid={self.as_lambda(to_python(self.valid))}"

    def as_lambda(self, result: object) -> str:
        names = ", ".join(var.name for var in self._coords)
        return f"lambda {names}: {result}" if names else f"lambda: {result}"


def _drop_zeros(roots: Sequence[Expr]) -> list[Expr]:
    """The roots without the terms 0 that an axis of extent 1 leaves in a sum."""
    new: dict[Expr, Expr] = {}
    for expr in postorder(roots):
        args = [new[arg] for arg in expr.args]
        if expr.op == "+" and _ZERO in args:
            new[expr] = args[args[0] is _ZERO]
        else:
            new[expr] = node(expr.op, *args) if args else expr
    return [new[root] for root in roots]


def bind(
    shape: Shape,
    coords: Sequence[Var],
    exprs: Sequence[Extent],
    beside: Sequence[Extent] = (),
    valid: Extent = 1,
) -> Formula:
    """The formula whose coordinates `coords` stand for. Its own avoid the names in `beside` too."""
    check_rank(len(shape))
    body = [as_expr(expr) for expr in (*exprs, valid)]
    bound = frozenset(coords)
    outer = [part for part in postorder(body) if isinstance(part, (Var, Table)) and part not in bound]
    if any(part in bound for part in postorder(outer, operands_and_bounds)):
        raise ArgumentTypeError(
            "a variable's range may not depend on a coordinate of the layout or index map"
        )
    free = free_variables((*shape, *beside, *outer))
    own = coordinates(shape, free)
    if own != tuple(coords):
        body = substitute(body, dict(zip(coords, own, strict=True)))
    return Formula(shape, free, tuple(body[:-1]), own, valid=body[-1])


def trace_mask(shape: Shape, function: Callable[..., object] | None) -> Expr:
    """A user's `valid=` argument, over the coordinates that `trace_function` gives."""
    if function is None:
        return ALWAYS
    coords, returned = trace_function(shape, function)
    if isinstance(returned, bool):
        as_expr(returned)  # Explains that == and != compare structure.
    mask = intersect([as_expr(as_extent(returned, "the result of valid"))])
    if not is_empty(shape):
        own = bind(shape, coords, [], valid=mask).valid
        require(
            (has_value := definedness(own)) is ALWAYS or has_value,
            UndefinedError,
            lambda: f"the mask `{brief(own)}` must have a value at every coordinate",
            nonempty(shape),
        )
    return mask


def trace_function(shape: Shape, function: Callable[..., object]) -> tuple[tuple[Var, ...], object]:
    """Call a user's function on coordinates, whose primed names no user's variable can have."""
    if not callable(function):
        raise ArgumentTypeError(
            f"expected a function with one parameter for each axis, got {quote(function)}"
        )
    depth = _nesting.get() + 1  # The function may itself build a layout from these coordinates.
    coords = named_coordinates(shape, "c", "'" * depth)
    token = _nesting.set(depth)
    try:
        return coords, function(*coords)
    except TypeError as error:
        in_the_call = error.__traceback__ is not None and error.__traceback__.tb_next is None
        if isinstance(error, RestrideError) or not in_the_call:
            raise
        raise ArgumentTypeError(
            f"the function must take {len(shape)} coordinates, one for each axis of {show(shape)}: {error}"
        ) from None
    finally:
        _nesting.reset(token)
