"""The questions that a layout answers about itself. Each imports its work late, as that imports `Layout`."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from ..expr.extents import Extent
from ..simplifier.arguments import Facts
from .shapes import OneOrMany

if TYPE_CHECKING:
    from ..interop.arrays import Array
    from ..prover.verdict import Verdict
    from .layout import Layout


class Properties:
    """The part of `Layout` that asks questions.

    Each takes `assume`, a list of conditions on the sizes, and `work`, a limit on each search. An answer
    that is not a `Verdict` is exact, or raises `Undecided`. Each is about the elements that exist, and
    not about padding.
    """

    __slots__ = ()

    @property
    def _layout(self) -> Layout:
        return cast("Layout", self)

    def is_row_major(self, *, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether the elements follow each other without gaps in row-major order, from any start.

        >>> import restride as rs
        >>> rs.Layout.row_major((4, 6), bits=8)[1:].is_row_major().status
        'proved'
        """
        from .properties.density import decide_order

        return decide_order(self._layout, tuple(range(self._layout.rank)), assume, work)

    def is_column_major(self, *, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether the elements follow each other without gaps in column-major order, from any start.

        >>> import restride as rs
        >>> rs.Layout.row_major((4, 6), bits=8).T.is_column_major().status
        'proved'
        """
        from .properties.density import decide_order

        return decide_order(self._layout, tuple(range(self._layout.rank))[::-1], assume, work)

    def is_dense(self, *, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether some permutation of the axes is row-major.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 3, 4), bits=8).permute((1, 2, 0)).is_dense().status
        'proved'
        """
        from .properties.density import decide_density

        return decide_density(self._layout, assume, work)[0]

    def dense_order(self, *, assume: Facts = (), work: int | None = None) -> tuple[int, ...] | None:
        """The axes for which `permute` gives a row-major layout, or None if there are none.

        >>> import restride as rs
        >>> rs.Layout.row_major((2, 3, 4), bits=8).permute((1, 2, 0)).dense_order()
        (2, 0, 1)
        """
        from .properties.density import decide_density

        verdict, order = decide_density(self._layout, assume, work)
        return order if verdict else None

    def is_injective(self, *, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether no two coordinates share a bit. A witness has two that do, the second under primed names.

        >>> import restride as rs
        >>> rs.Layout.strided((4, 3), (2, 1), bits=8).is_injective().witness
        {'c1': 0, 'c0': 2, "c1'": 1, "c0'": 0}
        """
        from .properties.collisions import is_injective

        return is_injective(self._layout, assume, work)

    def overlaps(self, other: Layout | Array, *, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether some bit belongs to an element of both layouts, at any size. The widths may differ.

        >>> import restride as rs
        >>> nibbles = rs.Layout.row_major((8,), bits=4)
        >>> nibbles[::2].overlaps(nibbles[1::2]).status
        'refuted'
        """
        from ..api.questions import overlaps

        return overlaps(self._layout, other, assume=assume, work=work)

    def span(self, *, assume: Facts = (), work: int | None = None) -> tuple[Extent, Extent]:
        """The first bit of any element, and the bit after the last. An empty layout has (0, 0).

        >>> import restride as rs
        >>> rs.Layout.row_major((rs.size("n"), 6), bits=8)[:, 1:3].span()
        (8, n * 48 - 24)
        """
        from .properties.span import find_span

        return find_span(self._layout, assume, work)

    def can_view(self, shape: OneOrMany, *, assume: Facts = (), work: int | None = None) -> Verdict:
        """Whether `reshape(shape)` has strides, so that NumPy or PyTorch would need no copy.

        With padding, the strides need only place the elements. The mask is still needed beside them.

        >>> import restride as rs
        >>> padded = rs.Layout.row_major((3, 4, 7), bits=8)[..., :5]
        >>> padded.can_view((12, 5)).status, padded.can_view((3, 20)).status
        ('proved', 'refuted')
        """
        from .properties.reshapes import decide_view

        return decide_view(self._layout, self._layout.reshape(shape), assume, work)[0]

    def blocking_axes(
        self, shape: OneOrMany, *, assume: Facts = (), work: int | None = None
    ) -> tuple[tuple[int, int], ...]:
        """The pairs of neighbouring axes that `reshape(shape)` would merge, and whose strides forbid it.

        >>> import restride as rs
        >>> rs.Layout.row_major((3, 4, 7), bits=8)[..., :5].blocking_axes((60,))
        ((1, 2),)
        """
        from .properties.reshapes import find_blocking_axes

        return find_blocking_axes(self._layout, shape, assume, work)

    def vector_length(self, axis: int = -1, *, assume: Facts = (), work: int | None = None) -> int:
        """The greatest length that cuts the axis evenly into runs of elements without gaps.

        A run may also be all padding, so that one test of the mask serves a whole load.

        >>> import restride as rs
        >>> rs.Layout.from_offset((8, 64), lambda r, k: r * 64 + (k ^ r * 8), bits=16).vector_length()
        8
        """
        from .properties.vectors import Vectors

        return Vectors(self._layout, axis, assume, work).length()

    def alignment(self, axis: int = -1, *, assume: Facts = (), work: int | None = None) -> int:
        """The greatest common divisor of the bit addresses at which those runs start. 0 if all are 0.

        >>> import restride as rs
        >>> rs.Layout.row_major((8, 64), bits=16)[:, 4:].alignment()
        64
        """
        from .properties.vectors import Vectors

        return Vectors(self._layout, axis, assume, work).alignment()
