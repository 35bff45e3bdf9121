"""Functions from the coordinates of one shape to the coordinates of another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from ..errors import ArgumentError, ArgumentTypeError, OutOfRangeError, UndefinedError
from ..expr.definedness import definedness, describe_hazards
from ..expr.extents import Extent, is_literal, plain
from ..expr.nodes import Expr, ExprLike, Var, brief
from ..simplifier.arguments import Facts
from ..simplifier.claims import nonempty, require, within
from . import views
from .formula import Formula, bind, trace_function, trace_mask
from .masks import ALWAYS, NEVER
from .shapes import (
    OneOrMany,
    Shape,
    as_coordinate,
    as_extents,
    as_shape,
    coordinates,
    is_empty,
    latest_by_name,
    show,
)
from .viewable import Viewable

if TYPE_CHECKING:
    from ..prover.verdict import Verdict
    from .properties.inverse import Hint


class IndexMap(Viewable):
    """Says, for each coordinate of a result, which coordinate of a source it reads.

    It takes the same views as a layout, and `first.apply(second)` composes two maps.

    >>> heads = IndexMap.from_function((12, 128, 64), lambda h, s, d: (s, h * 64 + d), source=(128, 768))
    >>> heads.entries, heads(1, 2, 3)
    ((c1, c2 * 64 + c0), (2, 67))
    """

    __slots__ = ("_formula", "_sizes", "_source")
    _formula: Formula
    _sizes: tuple[Var, ...]
    """What a fact in text may name: every size that this was built from, also those that views dropped."""
    _source: Shape

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentTypeError("make an index map with IndexMap.from_function or IndexMap.identity")

    @staticmethod
    def from_function(
        shape: OneOrMany,
        function: Callable[..., OneOrMany],
        *,
        source: OneOrMany,
        valid: Callable[..., ExprLike] | None = None,
    ) -> IndexMap:
        """The map that `function` computes from one coordinate per axis of `shape`.

        It is called once, on variables. Each entry is proved to stay inside `source`.
        `valid` is called in the same way. Where it gives 0 there is padding, and the entries do not matter.

        >>> IndexMap.from_function((4,), lambda i: (i, 3 - i), source=(4, 4))
        IndexMap.from_function((4,), lambda c0: (c0, 3 - c0), source=(4, 4))
        """
        result, read = as_shape(shape), as_shape(source, "the source")
        coords, returned = trace_function(result, function)
        entries = as_extents(returned, "the function's result")
        if len(entries) != len(read):
            raise ArgumentError(
                f"the function must give one entry for each axis of the source {show(read)}, "
                f"and gave {len(entries)}"
            )
        made = build_index_map(result, read, entries, coords, trace_mask(result, valid))
        if valid is not None:
            made = _make(made._formula.settled(read), read, made._sizes)
        if not is_empty(result) and made.valid is not NEVER:
            for axis in range(len(read)):
                _check_entry(made, axis)
        return made

    @staticmethod
    def from_array(positions: Any, *, source: OneOrMany, padding: int | None = None) -> IndexMap:
        """The map in which each element reads the row-major position that `positions` holds for it.

        That is what any function that only moves elements makes of `arange`. The map looks the positions up
        in a table, and `simplify` finds their formula. An element equal to `padding`, such as -1, is padding.

        >>> import restride as rs
        >>> rs.simplify(IndexMap.from_array([[0, 3], [1, 4], [2, 5]], source=(2, 3)))
        IndexMap.from_function((3, 2), lambda c1, c0: (c0, c1), source=(2, 3))
        """
        from .positions import map_positions

        return map_positions(positions, source, padding)

    @staticmethod
    def parse(
        text: str,
        *,
        shape: OneOrMany | None = None,
        source: OneOrMany | None = None,
        symbols: Mapping[str, ExprLike] | None = None,
    ) -> IndexMap:
        """Read MLIR's `affine_map`, which needs a `shape`, or XLA's indexing map, whose domain gives one.

        XLA's constraints give `valid`. By default the `source` just holds the entries' bounds. A symbol is
        what `symbols` says, or the variable of that name in `shape` or `source`, or else a new variable:
        in MLIR a size, and in XLA one with the range that the domain gives it.

        >>> IndexMap.parse("affine_map<(d0, d1) -> (d0 floordiv 3, d0 mod 3 * 5 + d1)>", shape=(12, 5))
        IndexMap.from_function((12, 5), lambda c1, c0: (c1 // 3, c1 % 3 * 5 + c0), source=(4, 15))
        >>> IndexMap.parse("(d0) -> (d0 floordiv 2), domain: d0 in [0, 6], d0 mod 2 in [0, 0]").valid
        c0 % 2 == 0
        """
        from ..interop.affine.reading import read_map

        return read_map(text, shape, source, symbols)

    @staticmethod
    def identity(shape: OneOrMany) -> IndexMap:
        """The map that changes nothing. Views of it give the index map of a chain of views.

        >>> IndexMap.identity((2, 3)).T.entries
        (c0, c1)
        """
        checked = as_shape(shape)
        return _make(views.identity(checked), checked)

    @property
    def shape(self) -> Shape:
        """The shape of the result."""
        return self._formula.shape

    @property
    def source(self) -> Shape:
        """The shape that is read."""
        return self._source

    @property
    def coords(self) -> tuple[Var, ...]:
        """The variables for the result's coordinates, outermost first. The last is c0."""
        return self._formula.coords

    @property
    def entries(self) -> tuple[Expr, ...]:
        """An expression over `coords` for each axis of the source."""
        return self._formula.exprs

    @property
    def valid(self) -> Expr:
        """The mask over `coords`: 1 where there is an element, and 0 in padding.

        >>> IndexMap.identity((4,)).pad((0, 2)).valid
        c0 < 4
        """
        return self._formula.valid

    def __call__(self, *coord: OneOrMany) -> tuple[Extent, ...]:
        """The source coordinate that this coordinate of the result reads.

        A coordinate that is plainly padding is out of range. Expressions hold only where `valid` is 1.
        """
        indices = as_coordinate(coord[0] if len(coord) == 1 else coord, self.shape)
        self._formula.check_element(indices)
        return self._formula.at(indices)

    def inverse(self, *, assume: Facts = (), work: int | None = None) -> IndexMap:
        """The map that undoes this one, proved to do so at every size that `assume` allows.

        Raises `ArgumentError` if this one is not a bijection, and `Undecided` if no closed form is found.

        >>> IndexMap.identity((4, 6)).T.reshape((24,)).inverse()
        IndexMap.from_function((4, 6), lambda c1, c0: (c0 * 4 + c1,), source=(24,))
        """
        from .properties.inverse import Inversion

        return Inversion(self, assume, work).invert()

    def left_inverse(self, *, inverse: Hint = None, assume: Facts = (), work: int | None = None) -> IndexMap:
        """The map that gives, for each coordinate of the source, the element that reads it, or else padding.

        `m.left_inverse().apply(m)` is the identity wherever `m` is valid. Raises `ArgumentError` if two
        elements read one coordinate, and `Undecided` if no formula is found. `inverse` is a hint, as for
        `is_injective`.

        >>> back = IndexMap.identity((8,))[::2].left_inverse()
        >>> back(6), [back.valid.evaluate({"c0": k}) for k in range(4)]
        ((3,), [1, 0, 1, 0])
        """
        from .properties.inverse import Inversion

        return Inversion(self, assume, work, inverse).invert_on_left()

    def is_injective(self, *, inverse: Hint = None, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether no two elements read one coordinate. A witness has two that do, the second primed.

        `inverse` is a hint: an index map or a function that takes a coordinate of the source back. It is
        checked, and a wrong one is ignored.

        >>> IndexMap.identity((4,)).unfold(0, 2).is_injective().witness
        {'c1': 0, 'c0': 1, "c1'": 1, "c0'": 0}
        """
        from .properties.inverse import Inversion

        return Inversion(self, assume, work, inverse).decide_injectivity()

    def is_bijective(self, *, inverse: Hint = None, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether exactly one element reads each coordinate of the source. `inverse` is a hint.

        >>> IndexMap.identity((5, 6)).tile((4, 4), pad=True).is_bijective().status
        'proved'
        """
        from .properties.inverse import Inversion

        return Inversion(self, assume, work, inverse).decide_bijectivity()

    def _view(self, step: Formula) -> Self:
        formula = self._formula.after(step, self._source)
        return _make(formula, self._source, (*self._sizes, *step.free))  # type: ignore[return-value]

    def _built_from(self, sizes: Iterable[Var]) -> Self:
        return _make(self._formula, self._source, (*sizes, *self._sizes))  # type: ignore[return-value]

    def _key(self) -> tuple[Any, ...]:
        key = self.shape, self._source, self.entries, self.coords
        return key if self.valid is ALWAYS else (*key, self.valid)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, IndexMap) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return build_index_map, self._key(), self._sizes or None

    def __setstate__(self, sizes: tuple[Var, ...]) -> None:
        object.__setattr__(self, "_sizes", sizes)

    def __repr__(self) -> str:
        function, mask = self._formula.as_lambda(self.entries), self._formula.as_keyword()
        return f"IndexMap.from_function({self.shape}, {function}, source={self._source}{mask})"


def build_index_map(
    shape: Iterable[Extent],
    source: Iterable[Extent],
    entries: Sequence[Extent],
    coords: Sequence[Var] | None = None,
    valid: Extent = 1,
) -> IndexMap:
    """An index map, unchecked.

    The entries and the mask are over `coords`, by default `coordinates(shape, source)`.
    """
    result, read = tuple(map(plain, shape)), tuple(map(plain, source))
    return _make(
        bind(result, coordinates(result, read) if coords is None else coords, entries, read, valid), read
    )


def _make(formula: Formula, source: Shape, earlier: Sequence[Var] = ()) -> IndexMap:
    made = object.__new__(IndexMap)
    object.__setattr__(made, "_formula", formula)
    object.__setattr__(made, "_sizes", latest_by_name((*earlier, *formula.free)))
    object.__setattr__(made, "_source", source)
    return made


def _check_entry(made: IndexMap, axis: int) -> None:
    entry, facts = made.entries[axis], nonempty(made.shape)
    facts += [] if made.valid is ALWAYS else [made.valid]
    require(
        is_literal(plain(has_value := definedness(entry)), 1) or has_value,
        UndefinedError,
        lambda: f"the entry `{brief(entry)}` {describe_hazards([entry])}",
        facts,
    )
    require(
        within(plain(entry), made.source[axis]),
        OutOfRangeError,
        lambda: (
            f"the entry `{brief(entry)}` is out of range for axis {axis} of the source {show(made.source)}"
        ),
        facts,
    )
