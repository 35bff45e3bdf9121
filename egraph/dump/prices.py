"""The cost of each node of a dump, by the default cost model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..backend.runtime import I64_LIMIT
from ..errors import InternalError
from ..expr.cost import DEFAULT_COST, price_operator
from ..expr.operators import MAX_BITS, MEANING
from .vocabulary import BOUNDS, OPERATOR_OF, ROWS, constructors

_ROW_COST = 1
"""More than the term that shares its class, so that no extractor takes a row for a term."""


class PricedNode(NamedTuple):
    op: str
    children: tuple[str, ...]
    """Classes."""
    eclass: str
    subsumed: bool


def price_nodes(nodes: Sequence[PricedNode]) -> list[float]:
    """A price for each node. Each must come after a node of each of its children's classes."""
    values = _constants(nodes)
    signed = find_signed(nodes)

    def is_negation(node: PricedNode) -> bool:
        return node.op == "IntMul" and values.get(node.children[1]) == -1

    not_only_negations = {node.eclass for node in nodes if not is_negation(node)}

    def price(node: PricedNode) -> float:
        if node.op not in OPERATOR_OF:
            return _ROW_COST if node.op in ROWS else 0
        if node.op == "IntAdd" and node.children[1] not in not_only_negations:
            return 0  # a + b * -1 is one subtraction, which the product pays for.
        operands = [values.get(child) for child in node.children]
        if None not in operands:
            if abs(values.get(node.eclass, 0)) > I64_LIMIT:
                return 0  # The only way to write this literal.
            operands[0] = None  # It is not folded, so it costs what it would on a variable.
        is_signed = not signed.isdisjoint(node.children)
        return price_operator(DEFAULT_COST, OPERATOR_OF[node.op], operands[0], operands[-1], signed=is_signed)

    return [price(node) for node in nodes]


def find_signed(nodes: Sequence[PricedNode]) -> set[str]:
    """The classes that may be negative: by a row of bounds, or without one, by a variable that they read."""
    texts = {node.eclass: node.op for node in nodes if not node.children}
    lows = {node.children[0]: int(texts[node.eclass]) for node in nodes if node.op == BOUNDS[0]}
    literals = {node.eclass for node in nodes if node.op == "IntLit"}
    signed = {eclass for eclass, low in lows.items() if low < 0} - literals
    seen = {*lows, *literals}
    for op, children, eclass, _ in nodes:
        if eclass not in seen:
            seen.add(eclass)
            read = children[1:] if op == "IntFloorRem" else children  # It has its divisor's sign.
            if op in ("IntVar", "LoopVar", "IntLookup") or (
                op in OPERATOR_OF and not signed.isdisjoint(read)
            ):
                signed.add(eclass)
    return signed


def _constants(nodes: Sequence[PricedNode]) -> Mapping[str, int]:
    """The value of each class that holds a literal, or a sum or product of constants."""
    texts = {node.eclass: node.op for node in nodes if not node.children and node.op not in constructors()}
    values: dict[str, int] = {}
    for node in nodes:
        if node.op == "IntLit":
            value = int(texts[node.children[0]])
        elif node.op in ("IntAdd", "IntMul") and all(child in values for child in node.children):
            a, b = (values[child] for child in node.children)
            if a.bit_length() + b.bit_length() > MAX_BITS:
                continue
            value = MEANING[OPERATOR_OF[node.op]](a, b)
        else:
            continue
        if values.setdefault(node.eclass, value) != value:
            raise InternalError(
                f"the e-graph united {values[node.eclass]} and {value}, which is a fault in restride"
            )
    return values
