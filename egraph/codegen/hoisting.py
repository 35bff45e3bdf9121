"""Where in a run of loops each term is computed.

A term stands just inside the innermost loop that it reads. A hazard may only be computed where the nest as
written would compute it: it stays in its branch, and leaves a loop only if that surely runs, or behind a test
that it does. The loops hold nothing but each other, so such a test may skip all of them.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..expr.operators import LAZY
from .terms import CASTS, CodeNode, find_variables, order_nodes


class Site(NamedTuple):
    """Sites compare in the order of the code."""

    depth: int
    """How many loops are around it."""
    tested: int = -1
    """The loops up to this one are known to run."""


def place_terms(
    needs: Sequence[Sequence[CodeNode]],
    hazards: Collection[CodeNode],
    depths: Mapping[str, int],
    first: int,
    doubtful: Collection[int],
) -> tuple[dict[CodeNode, Site], list[Site]]:
    """The earliest safe place of each term that may have a statement of its own, and the tests to make.

    `needs[k]` is read inside `first + k` loops: the next loop's bounds, or at last the results. `depths` has
    the depth inside each loop, by its name. The `doubtful` loops may be empty. No hazard leaves the `first`.
    """
    reads = find_variables([root for roots in needs for root in roots])
    least = {term: max([0, *[depths.get(var.name, 0) for var in read]]) for term, read in reads.items()}
    places = {term: Site(depth) for term, depth in least.items() if term not in hazards}
    gate, tests = Site(first), []
    for loop, roots in enumerate(needs, first):
        for term in order_nodes(roots, lambda term: term.args[:1] if term.op in LAZY else term.args):
            places.setdefault(term, max(Site(least[term]), gate))
        if loop in doubtful:
            gate = Site(max([gate.depth, *[least[root] for root in roots]]), loop)
            if gate.depth < loop:  # Just before its loop, a test is made only for a term that needs it.
                tests.append(gate)
    return {term: place for term, place in places.items() if term.args and term.op not in CASTS}, tests


def find_hoisted(roots: Sequence[CodeNode], here: Site, places: Mapping[CodeNode, Site]) -> list[CodeNode]:
    """The largest parts of the roots that stand at earlier places."""
    order = order_nodes(roots, lambda term: () if places.get(term, here) < here else term.args)
    return [term for term in order if places.get(term, here) < here]


def refer_to(
    roots: Sequence[CodeNode], names: Mapping[CodeNode, str], hazards: Collection[CodeNode]
) -> list[CodeNode]:
    """Copies that read the named terms by their names."""
    copies: dict[CodeNode, CodeNode] = {}
    for term in order_nodes(roots, lambda term: () if term in names else term.args):
        if term in names:
            copies[term] = CodeNode(names[term], is_wide=True)
        else:
            copies[term] = term.with_args([copies[arg] for arg in term.args])
            copies[term].is_risky = term in hazards
    return [copies[root] for root in roots]
