"""Where an expression has a value."""

from collections.abc import Sequence

from .nodes import Const, Expr, Var, const, node
from .operators import DIVISIONS, LAZY, LOOKUP, SHIFTS, branches
from .walk import postorder, table_of, tables


def definedness(root: Expr) -> Expr:
    """1 where `root` is defined and 0 elsewhere. It is itself defined everywhere in the ranges.

    >>> import restride as rs
    >>> definedness(rs.parse("where(i < 2, 8 // k, i // 3)", vars={"i": 4, "k": 4}))
    where(i < 2, k != 0, 1)
    """
    always = const(1)

    def both(first: Expr, then: Expr) -> Expr:
        # `and` reads `then` only where `first` holds, which is what keeps the result defined.
        if first is always or first is then:
            return then
        return first if then is always else node("and", first, then)

    defined: dict[Expr, Expr] = {}
    for expr in postorder([root]):
        if not expr.args:
            defined[expr] = always
            continue
        first, *rest = [defined[arg] for arg in expr.args]
        if expr.op in LAZY:
            then, otherwise = branches(expr.op, [always, *rest])
            others = then if then is otherwise else node("where", expr.args[0], then, otherwise)
        else:
            others = both(rest[0], _requirement(expr)) if rest else always
        defined[expr] = both(first, others)
    return defined[root]


def _requirement(expr: Expr) -> Expr:
    """What the outermost operator asks of its right operand."""
    right = expr.args[1]
    if expr.op == LOOKUP:
        length = table_of(expr).length
        if isinstance(right, Var) and right.low is const(0) and right.high is length:
            return const(1)
        return node("and", node(">=", right, const(0)), node("<", right, length))
    least = right.low.value if isinstance(right, Var) and isinstance(right.low, Const) else -1
    if expr.op in DIVISIONS and least < 1:
        return node("!=", right, const(0))
    if expr.op in SHIFTS and least < 0:
        return node(">=", right, const(0))
    return const(1)


def describe_hazards(roots: Sequence[Expr]) -> str:
    """What an undefined one of these does, for a message."""
    outside = ", or reads outside a table" if tables(roots) else ""
    return f"divides by zero or shifts by a negative count{outside}"
