"""The answer to a yes-or-no question."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NoReturn, TypeAlias, get_args

from ..errors import ArgumentError, LimitError, Undecided, UndefinedError
from ..expr.nodes import Expr, Var
from ..expr.numpy_functions import Scalar
from .problem import Point

Status: TypeAlias = Literal["proved", "refuted", "unknown"]


class Verdict(Scalar):
    """Proved, refuted or unknown. As a truth value, "unknown" raises `Undecided`, so it never reads as "no".

    >>> verdict = Verdict("refuted", {"i": 3}, "sampling")
    >>> bool(verdict), verdict.witness
    (False, {'i': 3})
    """

    __slots__ = ("_point", "_shrink", "method", "status")

    status: Status
    method: str
    """What settled the question, such as "e-graph", "sampling", "enumeration" or "z3", or why nothing did."""
    _point: dict[str, Any] | None
    """The witness as the search found it. Code that shows it to nobody reads this, to skip shrinking."""
    _shrink: Callable[[], Point] | None

    def __init__(self, status: Status, witness: Mapping[str, Any] | None = None, method: str = "") -> None:
        if status not in get_args(Status):
            raise ArgumentError(f"a verdict's status is one of {get_args(Status)}, got {status!r}")
        object.__setattr__(self, "status", status)
        object.__setattr__(self, "_point", None if witness is None else dict(witness))
        object.__setattr__(self, "_shrink", None)
        object.__setattr__(self, "method", method)

    @property
    def witness(self) -> dict[str, Any] | None:
        """The point that settles the question, if one does: names to small integers, or to entries."""
        point = self._point if self._shrink is None else self._shrink()
        return None if point is None else {k: dict(v) if type(v) is dict else v for k, v in point.items()}

    def _shrinking(
        self,
        conditions: Callable[[], Sequence[Expr]],
        sizes: Sequence[Expr],
        coords: Sequence[Var] = (),
        accept: Callable[[Point], bool] = lambda point: True,
    ) -> "Verdict":
        """The same verdict, whose witness is shrunk when it is first read. The conditions say what one is."""
        if (point := self._point) is None:
            return self

        @functools.cache
        def shrink() -> Point:
            from .shrinking import shrink_witness

            try:
                return shrink_witness(point, conditions(), sizes, coords, accept)
            except (UndefinedError, LimitError):  # The conditions divide by a literal 0, or are too large.
                return point

        verdict = Verdict(self.status, point, self.method)
        object.__setattr__(verdict, "_shrink", shrink)
        return verdict

    def __bool__(self) -> bool:
        if self.status == "unknown":
            raise Undecided(
                f"the question was neither proved nor refuted ({self.method}): "
                "allow more work, narrow the ranges, or read the verdict's status"
            )
        return self.status == "proved"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Verdict):
            return NotImplemented
        return (self.status, self.method) == (other.status, other.method) and self.witness == other.witness

    def __hash__(self) -> int:
        return hash((self.status, self.method))

    def __reduce__(self) -> tuple[Any, ...]:
        return Verdict, (self.status, self.witness, self.method)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a verdict is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a verdict is immutable")

    def __repr__(self) -> str:
        return f"Verdict(status={self.status!r}, witness={self.witness!r}, method={self.method!r})"
