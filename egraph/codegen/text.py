"""Terms as text: one expression, or statements."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import LimitError
from ..expr.operators import COMPARISONS, LOOKUP
from ..expr.printing import binds_looser, fill_form, join_pieces
from .constexprs import with_types
from .guards import add_guards
from .targets import TRITON, Target
from .terms import CASTS, CodeNode, order_nodes

MAX_LENGTH = 1_000_000
"""The longest single expression, in characters."""

_STATEMENT_DEPTH = 24
_UNARY = frozenset({"neg", "~", "widen", *CASTS})
_ARITHMETIC = frozenset({"+", "-", "*", "//", "%"})
_ASSOCIATIVE = frozenset({"&", "|", "^", "and", "or"})


def write_expressions(roots: Sequence[CodeNode], target: Target) -> list[str]:
    """Each root with nothing named, unless that is too long or too deep for the target."""
    if target is TRITON:
        roots = list(map(with_types(roots).__getitem__, roots))
    pieces = {term: _pieces(term, {}, target) for term in order_nodes(roots)}
    sizes: dict[CodeNode, tuple[int, int, int]] = {}
    for term, parts in pieces.items():
        length = depth = parentheses = opened = 0
        for part in parts:
            if isinstance(part, str):
                length += len(part)
                opened += part.count("(") - part.count(")")
            else:
                length += sizes[part][0]
                depth = max(depth, sizes[part][1] + 1)
                parentheses = max(parentheses, sizes[part][2] + opened)
        if length > MAX_LENGTH or depth > target.most_depth or parentheses > target.most_parentheses:
            cause = f"be over {MAX_LENGTH:,} characters long" if length > MAX_LENGTH else "nest too deeply"
            raise LimitError(
                f"as one {target.title} expression this would {cause}: "
                "ask for statements (statements=True, or --statements)"
            )
        sizes[term] = length, depth, parentheses
    return [join_pieces(root, pieces.__getitem__) for root in roots]


class Temporaries(NamedTuple):
    lines: list[str]
    values: list[str]
    """The text of each root, after those lines."""
    terms: list[CodeNode]
    """What is always evaluated: the temporaries, in which a guard is a `where`, and the roots."""


def write_temporaries(
    roots: Sequence[CodeNode], fresh: Iterator[str], target: Target, name_roots: bool = False
) -> Temporaries:
    """Assignments of what is shared."""
    if target.is_lazy:
        roots = add_guards(roots)
    kept = set(roots if name_roots else ())
    named = kept | _worth_naming(roots, lambda term: term.args)
    if any(term.guard for term in named):
        roots, named = _spell_guards(roots, kept | _worth_naming(roots, _operands_and_guard))
    if target is TRITON:
        copies = with_types(roots, named)
        roots, named = [copies[root] for root in roots], {copies[term] for term in named}
    names = {term: next(fresh) for term in order_nodes(roots) if term in named}

    def write(term: CodeNode) -> str:
        return join_pieces(term, lambda inner: _pieces(inner, names, target))

    lines = [write_assignment(name, write(term), target) for term, name in names.items()]
    return Temporaries(lines, [names.get(root) or write(root) for root in roots], [*names, *roots])


def write_assignment(name: str, value: str, target: Target) -> str:
    return f"const int{target.bits}_t {name} = {value};" if target.is_c else f"{name} = {value}"


def _spell_guards(roots: Sequence[CodeNode], named: set[CodeNode]) -> tuple[list[CodeNode], set[CodeNode]]:
    """Copies of both, in which each named term with a guard has become a choice."""
    copies: dict[CodeNode, CodeNode] = {}
    for term in order_nodes(roots, lambda term: _operands_and_guard(term) if term in named else term.args):
        copies[term] = term.with_args([copies[arg] for arg in term.args])
        if term in named and term.guard is not None:
            choice = copies[term.guard], copies[term], CodeNode("0")
            copies[term] = CodeNode("where", *choice, is_wide=term.is_wide)
    return [copies[root] for root in roots], {copies[term] for term in named if term in copies}


def _operands_and_guard(term: CodeNode) -> Sequence[CodeNode]:
    return term.args if term.guard is None else (term.guard, *term.args)


def _worth_naming(
    roots: Sequence[CodeNode], children: Callable[[CodeNode], Sequence[CodeNode]]
) -> set[CodeNode]:
    order = order_nodes(roots, children)
    uses = Counter([*roots, *[child for term in order for child in children(term)]])
    named: set[CodeNode] = set()
    depths: dict[CodeNode, int] = {}
    for term in order:
        depths[term] = max([1 + depths[arg] * (arg not in named) for arg in term.args], default=0)
        # A temporary is signed, so it would undo a cast to unsigned.
        if term.args and term.op not in CASTS and (uses[term] > 1 or depths[term] > _STATEMENT_DEPTH):
            named.add(term)
    return named


def _pieces(term: CodeNode, names: Mapping[CodeNode, str], target: Target) -> list[str | CodeNode]:
    """One operator's text, with holes for its operands."""
    if not term.args:
        return [term.op]
    return fill_form(term, names, functools.partial(_needs_parentheses, target), target.forms.get(term.op))


def _needs_parentheses(target: Target, parent: CodeNode, place: int) -> bool:
    """They are left out only where Python and C agree, and no compiler asks for them."""
    op, inner = parent.op, parent.args[place]
    if target is TRITON and op.endswith(LOOKUP) and place == 1:
        op = "+"  # The index is added to a pointer.
    if LOOKUP in (op, inner.op) or any(target.forms.get(name, "").endswith(")") for name in (op, inner.op)):
        return False
    if not inner.args or inner.op in _UNARY:
        return op in _UNARY and (inner.op == "neg" or inner.op.startswith("-"))
    if op == "where":
        return inner.op == "where" and place < 2
    if inner.op in _ARITHMETIC and (op in _ARITHMETIC or op in COMPARISONS):
        return binds_looser(inner.op, op, place)
    if inner.op in COMPARISONS:
        return not (op in ("and", "or") and target.is_lazy)
    return not (inner.op == op and op in _ASSOCIATIVE and place == 0)
