"""Writing MLIR's `affine_map` and XLA's indexing maps.

Both hold sums, products with a factor that reads no dimension, and floordiv, ceildiv and mod by such a
factor if it is positive. XLA also has a domain, which is a list of such expressions with literal limits.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from ...errors import ArgumentError, LimitError
from ...expr.functions import eq
from ...expr.intervals import Interval, fits_width, intervals
from ...expr.nodes import Const, Expr, Var, brief, fold, node
from ...expr.operators import COMPARISONS, DIVISIONS, FLOORED, LOOKUP, OPPOSITE, SHIFTS
from ...expr.printing import LONG_TEXT, fill_form, to_text
from ...expr.walk import conjuncts, find_containing, postorder, variables
from ...layout.masks import ALWAYS, NEVER
from ...simplifier import arithmetic

_TITLES = {"mlir": "MLIR's affine_map", "xla": "XLA's indexing map"}
_FORMS = {"//": "{0} floordiv {1}", "cdiv": "{0} ceildiv {1}", "%": "{0} mod {1}"}
_USABLE = re.compile(r"(?!(d\d+|floor[dD]iv|ceildiv|mod|domain|in|true|false)$)[A-Za-z]\w*", re.ASCII)


class _NotAffine(Exception):
    pass


def write_map(
    coords: Sequence[Var], entries: Sequence[Expr], valid: Expr, facts: Sequence[Expr], target: str
) -> tuple[str, dict[str, str]]:
    """The text, and the new name of each variable that cannot keep its own."""
    try:
        return _write(coords, entries, valid, target)
    except _NotAffine as error:
        cause = error.args[0]
    (valid,) = arithmetic.simplify([valid], facts).exprs
    if valid is NEVER:
        entries = [NEVER] * len(entries)
    else:
        known = [*facts, *[valid] * (valid is not ALWAYS)]
        entries = [arithmetic.simplify([entry], known).exprs[0] for entry in entries]
    try:
        return _write(coords, entries, valid, target)
    except _NotAffine:
        raise ArgumentError(f"{_TITLES[target]} cannot hold {cause}") from None


def _write(
    coords: Sequence[Var], entries: Sequence[Expr], valid: Expr, target: str
) -> tuple[str, dict[str, str]]:
    if target == "mlir" and valid is not ALWAYS:
        raise _NotAffine(f"padding, and this has the mask `{brief(valid)}`: emit 'xla', which has a domain")
    results = [_to_affine(entry, coords) for entry in entries]
    read = variables([*results, *([valid, *coords] if target == "xla" else [])])
    written = read if target == "xla" else {var for result in results for var in result.variables}
    symbols = sorted(set(written) - set(coords), key=lambda symbol: symbol.name)
    taken = {symbol.name for symbol in symbols}
    fresh = (name for number in itertools.count() if (name := f"s{number}") not in taken)
    renamed = {symbol.name: next(fresh) for symbol in symbols if not _USABLE.fullmatch(symbol.name)}
    names: dict[Expr, str] = {coord: f"d{axis}" for axis, coord in enumerate(coords)}
    text = f"({', '.join(names.values())})"
    names |= {symbol: renamed.get(symbol.name, symbol.name) for symbol in symbols}
    text += f"[{', '.join(names[symbol] for symbol in symbols)}]" if symbols else ""
    text += f" -> ({', '.join(_print(result, names) for result in results)})"
    if target == "mlir":
        return f"affine_map<{text}>", renamed
    domain = _find_domain(coords, symbols, valid)
    listed = ", ".join(f"{_print(expr, names)} in [{low}, {high}]" for expr, (low, high) in domain)
    return f"{text}, domain: {listed}" if listed else text, renamed


def _find_domain(coords: Sequence[Var], symbols: Sequence[Var], valid: Expr) -> list[tuple[Expr, Interval]]:
    """Each variable's range, and then the constraints. No mask narrows a range, which tells the shape."""
    ranges, conditions = intervals([*coords, *symbols]), list[Expr]()
    for var in [*symbols, *coords]:
        if not fits_width(ranges[var], 64):
            endless = next(leaf for leaf in [*variables([var]), var] if not fits_width(ranges[leaf], 64))
            raise _NotAffine(f"a range without 64-bit limits, as {endless.name} has: bound it with max=")
        conditions += [var >= var.low] if var.low is not None and not isinstance(var.low, Const) else []
        conditions += [var < var.high] if var.high is not None and not isinstance(var.high, Const) else []
        conditions += [eq(var % var.multiple_of, 0)] if var.multiple_of > 1 else []
    constraints: dict[Expr, Interval] = {}
    for condition in conjuncts([*conditions, valid]):
        if condition is not ALWAYS:
            expr, (low, high) = _to_constraint(condition, coords)
            least, most = constraints.get(expr, (low, high))
            constraints[expr] = max(low, least), min(high, most)
    return [*[(var, ranges[var]) for var in [*coords, *symbols]], *constraints.items()]


def _to_constraint(condition: Expr, coords: Sequence[Var]) -> tuple[Expr, Interval]:
    if isinstance(condition, Const):
        return NEVER, (0, 0) if condition.value else (1, 1)
    test = condition.args[0] if condition.op == "not" else condition
    op, (left, right) = (test.op, test.args) if test.op in COMPARISONS else ("!=", (test, NEVER))
    op = OPPOSITE[op] if condition.op == "not" else op
    if isinstance(left, Const):
        op, left, right = op.translate(str.maketrans("<>", "><")), right, left
    expr, limit = (left, right.value) if isinstance(right, Const) else (left - right, 0)
    low, high = intervals([expr])[expr]
    expr = _to_affine(expr, coords)
    if op == "!=" and low < limit < high:
        raise _NotAffine(f"the condition `{brief(condition)}`, which is no single range")
    if op == "!=":
        op = ">" if limit <= low else "<"
    least = {">": limit + 1, ">=": limit, "==": limit}.get(op, -math.inf)
    most = {"<": limit - 1, "<=": limit, "==": limit}.get(op, math.inf)
    limits = max(low, least), min(high, most)
    if not fits_width(limits, 64):
        raise _NotAffine(f"the condition `{brief(condition)}`, whose values are past 64 bits")
    return expr, limits


def _to_affine(root: Expr, coords: Sequence[Var]) -> Expr:
    order, ranges = postorder([root]), intervals([root])
    moving = find_containing(order, lambda expr: expr in coords)
    new: dict[Expr, Expr] = {}
    for expr in order:
        op, args = expr.op, [new[arg] for arg in expr.args]
        if op in ("&", "|", "^") and isinstance(args[0], Const):
            args.reverse()
        if op in FLOORED and ranges[expr.args[0]][0] >= 0:
            op = FLOORED[op]
        last = args[-1] if args else None
        if op == "*" and moving.issuperset(expr.args):
            raise _NotAffine(f"a product of two dimensions, as in `{brief(expr)}`")
        if op in DIVISIONS and (expr.args[1] in moving or ranges[expr.args[1]][0] < 1):
            raise _NotAffine(
                f"a divisor that reads a dimension or may not be positive, as in `{brief(expr)}`"
            )
        if not args or op in ("+", "-", "*", "neg", *_FORMS):
            new[expr] = node(op, *args) if args else expr
        elif op == "~":
            new[expr] = -args[0] - 1
        elif op in SHIFTS and isinstance(last, Const) and last.value >= 0:
            new[expr] = node("*" if op == "<<" else "//", args[0], 1 << last)
        elif op in ("&", "|", "^") and isinstance(last, Const):
            both = _mask(args[0], last.value)
            new[expr] = both if op == "&" else args[0] + last - (both if op == "|" else both * 2)
        else:
            what = "a lookup" if op == LOOKUP else f"`{op}`"
            raise _NotAffine(f"{what}, as in `{brief(expr)}`")
    return new[root]


def _mask(value: Expr, mask: int) -> Expr:
    """`value & mask`, with one term for each run of ones."""
    if mask < 0:
        return value - _mask(value, ~mask)
    terms = []
    for run in re.finditer("1+", f"{mask:b}"[::-1]):
        step, count = 1 << run.start(), 1 << len(run[0])
        terms.append(value % count if step == 1 else value // step % count * step)
    return fold("+", terms or [0])


def _print(root: Expr, names: Mapping[Expr, str]) -> str:
    def encloses(parent: Expr, place: int) -> bool:
        inner = parent.args[place]
        if parent.op in ("+", "-"):
            return place == 1 and inner.op in ("+", "-")
        return bool(inner.args)

    def spell(expr: Expr, shared: Mapping[Expr, str]) -> list[str | Expr]:
        if shared:
            raise LimitError(f"as an affine expression this would be over {LONG_TEXT:,} characters long")
        if isinstance(expr, Const) and abs(expr.value) >= 1 << 63:
            raise _NotAffine(f"{brief(expr)}, which is past 64 bits")
        if not expr.args:
            return [names.get(expr) or str(expr)]
        return fill_form(expr, {}, encloses, _FORMS.get(expr.op))

    return to_text(root, spell)
