"""The egglog instance that a thread uses for arithmetic.

Each round fills it, runs the rules, reads it and empties it, so that no question sees another's rows.
"""

from collections.abc import Iterable
from typing import Any

from ..backend import syntax
from ..backend.reuse import ReusedEngine
from ..backend.syntax import Rule
from .rulesets import add_provenance, arities, phases

_LOADS = {
    "Lit": "(union (Term e) (Lit a)) (set (lo (Term e)) a) (set (hi (Term e)) a)",
    "range": "(set (lo (Term e)) a) (set (hi (Term e)) b)",
    "lo": "(set (lo (Term e)) a)",
    "hi": "(set (hi (Term e)) a)",
    "gap": "(set (gap (Term e) (Term a)) b)",
}
_LEAVES = ("Term", "Lit")
_NEVER_BOUNDED = frozenset({"gap", "exceeds", "identity", "Split", "Product", "Mad", "Sub", "Mul"})
"""A class of these tables has bounds only through a member in another table."""


def _loader(tag: str) -> Rule:
    """A rule that turns rows of integers into terms, which is several times faster than parsing terms."""
    operands = " ".join(f"(Term {name})" for name in "abc"[: arities().get(tag, 0)])
    row, action = f'(row "{tag}" e a b c)', _LOADS.get(tag) or f"(union (Term e) ({tag} {operands}))"
    return Rule(f"load-{tag}", "", "", [row], [action, f"(delete {row})"])


def _eraser(table: str) -> Rule:
    """A rule that empties a table, which is several times faster than egglog's push and pop."""
    row = f"({table} {' '.join('abc'[: arities()[table]])})"
    bounds = [] if table in _NEVER_BOUNDED else ["(delete (lo found))", "(delete (hi found))"]
    return Rule(f"erase-{table}", "", "", [f"(= found {row})"], [f"(delete {row})", *bounds])


_WHY = "(why tag n a b c x y z)"
_ERASE_WHY = Rule("erase-why", "", "", [_WHY], [f"(delete {_WHY})"])


class Session(ReusedEngine):
    def __init__(self) -> None:
        super().__init__()
        self.load(command for command in syntax.load("arithmetic").commands if not isinstance(command, Rule))
        self._has_why = False
        self._plans: dict[object, tuple[list[Any], Any, list[str]]] = {}

    def saturate(
        self,
        rows: Iterable[str],
        tags: frozenset[str],
        rulesets: frozenset[str],
        iterations: int,
        *,
        traced: bool = False,
    ) -> tuple[Any, list[str]]:
        """Replace the graph by these rows and run the rules.

        Gives egglog's output, and the tables that may have rows now, besides Term and Lit. If `traced`,
        the rules also fill the table `why`.
        """
        key = (tags, rulesets, iterations, traced)
        if key not in self._plans:
            stages, present = phases(rulesets, tags, iterations)
            if traced:
                stages = [([add_provenance(rule) for rule in rules], count) for rules, count in stages]
                if not self._has_why:
                    self._has_why = True
                    self.run("(relation why (String i64 E E E E E E))")
            filled = [name for name in arities() if name in present and name not in _LEAVES]
            steps = [self.schedule([_loader(tag) for tag in sorted(tags)], 1)]
            steps += [self.schedule(rules, count) for rules, count in stages if rules]
            erase = self.schedule(
                [_eraser(table) for table in (*_LEAVES, *filled)] + [_ERASE_WHY] * traced, 1
            )
            self._plans[key] = steps, erase, filled
        steps, erase, filled = self._plans[key]
        return self.run_on_rows(rows, steps, erase), filled
