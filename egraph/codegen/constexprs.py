"""Giving a type to the Triton constexprs that may be past 32 bits.

Triton refuses such a number beside an int32. Where it makes a tensor of one, in a call or an assignment, it
takes [2^31, 2^32) for unsigned.
"""

from collections.abc import Collection, Sequence

from .terms import CodeNode, order_nodes

_CALLS = frozenset({"where", "min", "max", "widen", "lookup", "masked_lookup"})


def with_types(roots: Sequence[CodeNode], named: Collection[CodeNode] = ()) -> dict[CodeNode, CodeNode]:
    """A copy of each term, in which no large constexpr meets a tensor that the code itself has made."""
    copies: dict[CodeNode, CodeNode] = {}
    bare: set[CodeNode] = set()  # What is a Python number if its variables are.
    for term in order_nodes(roots):
        operands = term.args[1:] if term.op == "where" else term.args
        is_bare = term.op not in _CALLS and bare.issuperset(operands)
        is_pair = term.op == "max" and operands[1].op == "~" and operands[1].args[0] is operands[0]
        is_safe = is_bare or is_pair or term.is_wide or any([arg.is_wide for arg in operands])
        args = [
            _give_type(copies[arg]) if arg.is_large and arg in bare and not is_safe else copies[arg]
            for arg in term.args
        ]
        copies[term] = term.with_args(args)
        if is_bare and term not in named:
            bare.add(term)
        elif is_bare and term.is_large:
            copies[term] = _give_type(copies[term])
    return copies


def _give_type(term: CodeNode) -> CodeNode:
    """A number and its complement share the narrowest signed type. Unlike a cast, this widens no tensor."""
    return CodeNode("where", CodeNode("True"), term, CodeNode("~", term))
