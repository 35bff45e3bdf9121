"""The answer to a yes-or-no question."""

from collections.abc import Mapping
from typing import Any, Literal, NoReturn, TypeAlias, get_args

from ..errors import ArgumentError, Undecided
from ..expr.numpy_functions import Scalar

Status: TypeAlias = Literal["proved", "refuted", "unknown"]


class Verdict(Scalar):
    """Proved, refuted or unknown. As a truth value, "unknown" raises `Undecided`, so it never reads as "no".

    >>> verdict = Verdict("refuted", {"i": 3}, "sampling")
    >>> bool(verdict), verdict.witness
    (False, {'i': 3})
    """

    __slots__ = ("_witness", "method", "status")

    status: Status
    method: str
    """What settled the question, such as "e-graph", "sampling", "enumeration" or "z3", or why nothing did."""
    _witness: dict[str, Any] | None

    def __init__(self, status: Status, witness: Mapping[str, Any] | None = None, method: str = "") -> None:
        if status not in get_args(Status):
            raise ArgumentError(f"a verdict's status is one of {get_args(Status)}, got {status!r}")
        object.__setattr__(self, "status", status)
        object.__setattr__(self, "_witness", None if witness is None else dict(witness))
        object.__setattr__(self, "method", method)

    @property
    def witness(self) -> dict[str, Any] | None:
        """The point that settles the question, where one does: names to integers."""
        return None if self._witness is None else dict(self._witness)

    def __bool__(self) -> bool:
        if self.status == "unknown":
            raise Undecided(
                f"the question was neither proved nor refuted ({self.method}): "
                "allow more work, bound the sizes, or read the verdict's status"
            )
        return self.status == "proved"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Verdict):
            return NotImplemented
        return (self.status, self._witness, self.method) == (other.status, other._witness, other.method)

    def __hash__(self) -> int:
        return hash((self.status, self.method))

    def __reduce__(self) -> tuple[Any, ...]:
        return Verdict, (self.status, self._witness, self.method)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a verdict is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a verdict is immutable")

    def __repr__(self) -> str:
        return f"Verdict(status={self.status!r}, witness={self._witness!r}, method={self.method!r})"
