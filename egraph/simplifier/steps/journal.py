"""What one scope did, noted only when steps are asked for. Noting makes no term and spends no budget."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..ring import Atom, Poly

if TYPE_CHECKING:
    from ..rounds import RoundResult


class Move(NamedTuple):
    """A polynomial was replaced by an equal one."""

    new: Poly
    time: int
    cause: RoundResult | str
    """The round that united them, or "range", "fact", "equations", "cases" or "branches"."""


class Branch(NamedTuple):
    """An operand of `where`, `and` or `or` that got simpler where the conditions all hold, or all fail."""

    old: Poly
    new: Poly
    conditions: list[Poly]
    holds: bool
    journal: Journal


class Detour(NamedTuple):
    """How a normal form's clamps were rearranged: each later form, with the equality that led to it."""

    start: Poly
    steps: list[tuple[Poly, tuple[Poly, Poly]]]


class Journal:
    def __init__(self, outer: Journal | None = None) -> None:
        self.outer = outer
        self.time: int = outer.time if outer else 0
        self.moves: dict[Poly, list[Move]] = {}
        self.rounds: list[RoundResult] = []
        self.images: dict[Poly, dict[Poly, None]] = {}
        """What rewriting made of each polynomial. Equations are rewritten too."""
        self.branches: dict[Atom, list[Branch]] = {}
        self.detours: dict[Poly, Detour] = {}
        """By the form that each ends with."""

    def note(self, old: Poly, new: Poly, cause: RoundResult | str) -> None:
        if isinstance(cause, str):  # The findings of one round share their time.
            self.time += 1
        self.moves.setdefault(old, []).append(Move(new, self.time, cause))

    def note_round(self, result: RoundResult) -> None:
        self.time += 1
        self.rounds.append(result)

    def chain(self) -> list[Journal]:
        """It and the journals of the scopes around it, whose findings hold in it too."""
        return [self, *(self.outer.chain() if self.outer else ())]
