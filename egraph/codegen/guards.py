"""Keeping a statement from evaluating what only a branch may.

A risky term belongs to the outermost branch that is sure to read it, and carries that branch's condition.
Branches that do not enclose each other get a copy each.
"""

from collections.abc import Generator, Sequence
from typing import Any, TypeAlias

from ..errors import LimitError
from ..expr.operators import LAZY
from .terms import CodeNode, negate, order_nodes

_MOST_STEPS = 2_000_000

_Branch: TypeAlias = Generator[tuple[list[CodeNode], CodeNode], list[CodeNode], list[CodeNode]]


def add_guards(roots: Sequence[CodeNode]) -> list[CodeNode]:
    placement = _GuardPlacer(roots)
    stack, answer = [placement.branch(roots, None)], list[CodeNode]()
    sent: Any = None
    while stack:  # Branches nest too deeply for recursion.
        try:
            stack.append(placement.branch(*stack[-1].send(sent)))
            sent = None
        except StopIteration as done:
            stack.pop()
            sent = answer = done.value
    return answer


class _GuardPlacer:
    def __init__(self, roots: Sequence[CodeNode]) -> None:
        self.rank = {term: rank for rank, term in enumerate(order_nodes(roots))}
        self.placed: dict[CodeNode, CodeNode] = {}
        """The copies that belong to the current branch, and to those around it."""
        self.steps = 0

    def branch(self, roots: Sequence[CodeNode], guard: CodeNode | None) -> _Branch:
        """Copy the roots. It yields each inner branch with its condition, and is sent that branch's copy."""
        own = sorted(self._surely_read(roots), key=self.rank.__getitem__)
        for term in own:
            args = [self.placed.get(arg, arg) for arg in term.args]
            for place, arg in enumerate(term.args):
                if self._is_pending(arg):
                    taken = args[0] if place == LAZY[term.op][0] else negate(args[0])
                    (args[place],) = yield [arg], taken if guard is None else CodeNode("and", guard, taken)
            copy = self.placed[term] = term.with_args(args)
            copy.guard = guard
        copies = [self.placed.get(root, root) for root in roots]
        for term in own:
            del self.placed[term]
        return copies

    def _is_pending(self, term: CodeNode) -> bool:
        return term.is_risky and term not in self.placed

    def _surely_read(self, roots: Sequence[CodeNode]) -> dict[CodeNode, None]:
        """What is read whichever way the choices go, as far as one look into their branches shows."""
        found = self._read_at_once(roots, {})
        unseen = list(found)
        while unseen:
            if (term := unseen.pop()).op == "where":
                then, otherwise = (self._read_at_once([arg], found) for arg in term.args[1:])
                common = [inner for inner in then if inner in otherwise]
                found.update(dict.fromkeys(common))
                unseen += common
        return found

    def _read_at_once(self, roots: Sequence[CodeNode], known: dict[CodeNode, None]) -> dict[CodeNode, None]:
        def new(terms: Sequence[CodeNode]) -> list[CodeNode]:
            return [term for term in terms if self._is_pending(term) and term not in known]

        found = order_nodes(new(roots), lambda term: new(term.args[:1] if term.op in LAZY else term.args))
        self.steps += len(found) + 10
        if self.steps > _MOST_STEPS:
            raise LimitError(
                "too many separate branches share values that are safe to compute only inside them: "
                "bound the variables, and keep 0 out of the divisors' ranges"
            )
        return dict.fromkeys(found)
