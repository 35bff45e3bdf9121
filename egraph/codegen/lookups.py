"""Tables in emitted code: who defines them, and masking a lookup where both branches are evaluated."""

from collections.abc import Sequence

from ..expr.intervals import fits_width, intervals
from ..expr.nodes import Table
from ..expr.operators import LOOKUP
from .guards import add_guards
from .targets import NUMPY, PYTHON, TRITON, Target
from .terms import CodeNode, find_variables, order_nodes


def find_tables(roots: Sequence[CodeNode]) -> list[Table]:
    return [term.source for term in order_nodes(roots) if isinstance(term.source, Table)]


def write_entries(table: Table, target: Target) -> str | None:
    """The table as an expression, if its entries are known and the target has such a thing."""
    if table.entries is None or target not in (PYTHON, NUMPY):
        return None
    return str(table.entries) if target is PYTHON else f"np.array({list(table.entries)})"


def define_table(table: Table, name: str, target: Target) -> str | None:
    """A statement that defines the table, unless the caller must. Triton has no constant arrays."""
    if table.entries is None or target is TRITON or "." in name:
        return None
    if not target.is_c:
        return f"{name} = {write_entries(table, target)}"
    bits = 32 if fits_width((min(table.entries), max(table.entries)), 32) else 64
    listed = ", ".join("INT64_MIN" if entry == -(1 << 63) else str(entry) for entry in table.entries)
    return f"static const int{bits}_t {name}[{len(table.entries)}] = {{{listed}}};"


def mask_lookups(roots: Sequence[CodeNode], target: Target) -> list[CodeNode]:
    """For NumPy and Triton: copies in which each lookup inside a branch carries that branch's condition."""
    if not any(root.is_risky for root in roots):
        return list(roots)

    def children(term: CodeNode) -> Sequence[CodeNode]:
        return (term.guard, *term.args) if term.op == LOOKUP and term.guard else term.args

    roots = add_guards(roots)
    order = order_nodes(roots, children)
    reads = find_variables(order)
    copies: dict[CodeNode, CodeNode] = {}
    for term in order:
        copies[term] = copy = term.with_args([copies[arg] for arg in term.args])
        if term.op != LOOKUP or term.guard is None:
            continue
        (table, index), mask = copy.args, copies[term.guard]
        chosen = CodeNode("where", mask, index, CodeNode("0"), is_wide=index.is_wide)
        if target is TRITON:  # It does not broadcast a pointer to the shape of its mask.
            covers_mask = reads[term.guard] <= reads[term.args[1]]
            copy.op, copy.args = "masked_lookup", (table, index if covers_mask else chosen, mask)
        else:
            copy.args = (CodeNode("extend", table) if _may_be_empty(table) else table, chosen)
    return [copies[root] for root in roots]


def _may_be_empty(term: CodeNode) -> bool:
    assert isinstance(term.source, Table)
    return intervals([term.source.length])[term.source.length][0] < 1
