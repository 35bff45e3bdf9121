"""What another language's operators mean on its integer types, and what must hold for ours to mean the same.

Each operand carries its type. An unsigned one stands for its value modulo 2^bits, which sums, products and
bit operators preserve. Whatever reads the value itself, such as a division, gains a condition that it has not
wrapped around. Signed arithmetic is taken not to overflow.
"""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, NoReturn

from ..errors import ParseError
from .dialects import (
    AFFINE,
    BOOL,
    CUDA_UNSIGNED,
    INT,
    LONG,
    MASK,
    NUMPY,
    PLAIN,
    TRITON,
    C,
    Dialect,
    IntType,
    find_type,
)
from .intervals import Interval, clamp, intervals
from .nodes import Const, Expr, Table, Var, brief, const, fold, is_condition, node, variable
from .operators import COMPARISONS, DIVISIONS, FLOORED, LOOKUP, MAX_BITS, OPERATORS, SHIFTS
from .walk import postorder

_MODULAR = frozenset({"+", "-", "*", "neg", "~", "&", "|", "^"})
_ON_MASKS = frozenset({"&", "|", "^", "min", "max"}) | COMPARISONS
_ZERO, _ONE = const(0), const(1)
_LARGEST_GRID = (1 << 31) - 1
"""None of CUDA's built-ins is larger, whatever range it was given."""


class Proviso(NamedTuple):
    claim: Expr
    """Where this holds, the expression has the value that the text has."""
    otherwise: str


class Operand(NamedTuple):
    expr: Expr
    type: IntType
    provisos: tuple[Proviso, ...] = ()
    axes: frozenset[tuple[Var, int | None]] = frozenset()
    """The axis, from the last, on which a subscript has put each variable. None if it met no subscript."""
    table: Table | None = None
    """With one, this is a pointer, and `expr` its offset."""
    keyword: str = ""
    by_branch: tuple[Proviso, ...] | None = None
    """For a conditional that CUDA's built-ins make unsigned: its provisos if each branch keeps its type."""


class Semantics:
    """The operators of one text. Unless it `folds`, a variable stands in for each literal."""

    def __init__(self, text: str, dialect: Dialect, folds: bool) -> None:
        self.text, self.dialect, self.folds = text, dialect, folds
        self.literals: dict[Expr, Expr] = {}
        self.ranges: dict[Expr, Interval] = {}
        self.tensors: set[Var] = set()
        """The variables that are plainly no scalars."""

    def refuse(self, cause: str) -> NoReturn:
        raise ParseError(f"{cause}, in `{brief(' '.join(self.text.split()))}`")

    def constant(self, value: int, kind: IntType) -> Operand:
        if self.folds:
            return Operand(const(value), kind)
        stand_in = variable(str(value), const(value), const(value + 1))
        self.literals[stand_in] = const(value)
        return Operand(stand_in, kind)

    def compute(self, op: str, operands: Sequence[Operand]) -> Operand:
        first = operands[0]
        if op in SHIFTS and self.dialect is C:  # The count has no say in the type.
            operands = [first if op == "<<" else self.exact(first), self.exact(operands[1])]
            return self.operate(op, first.type, operands)
        kind, widened = self.unify(operands)
        if op != "&" or not any(self.is_small(operand) for operand in operands):
            operands = widened  # A mask of low bits would drop whatever widening changes.
        if kind is MASK and op == "~":
            op = "not"
        elif kind is MASK and op not in _ON_MASKS:
            self.refuse(
                f"{op.replace('neg', '-')} on masks alone computes in one bit in {self.dialect.title}: "
                f"make `{brief(first.expr)}` an integer first"
            )
        if op not in _MODULAR:
            operands = [self.exact(operand, kind) for operand in operands]
        if not kind.bits and self.dialect is TRITON:
            op = FLOORED.get(op, op)  # Between constexprs it is Python that divides.
        if self.dialect is AFFINE and op in DIVISIONS and self.find_range(operands[1].expr)[0] < 0:
            self.refuse(
                f"MLIR divides only by positive values, and `{brief(operands[1].expr)}` may not be one"
            )
        if op in COMPARISONS:
            kind = self.dialect.flag if kind.bits else BOOL
        elif kind is BOOL and op not in _ON_MASKS:
            kind = PLAIN
        return self.operate(op, kind, operands)

    def operate(self, op: str, kind: IntType, operands: Sequence[Operand]) -> Operand:
        result = node(op, *[operand.expr for operand in operands])
        if kind == INT and isinstance(result, Const) and not -(1 << 31) <= result.value < 1 << 31:
            self.refuse(f"{brief(result)} overflows a signed 32-bit integer: give an operand 64 bits")
        return join(result, kind, operands)

    def is_small(self, operand: Operand) -> bool:
        low, high = self.find_range(operand.expr)
        return low >= 0 and high < 1 << 31

    def unify(self, operands: Sequence[Operand]) -> tuple[IntType, list[Operand]]:
        """The type in which they meet. Widening an unsigned operand reads its value."""
        kinds = [operand.type for operand in operands]
        if all(kind is MASK or kind is BOOL for kind in kinds):
            return MASK if MASK in kinds else BOOL, list(operands)
        kinds = [INT if kind is MASK else kind for kind in kinds if kind.bits]
        if not kinds:
            return PLAIN, list(operands)
        common = max(kinds)._replace(may_be_wider=any(kind.may_be_wider for kind in kinds))
        widest = 64 if common.may_be_wider else common.bits
        return common, [
            self.exact(operand) if operand.type.bits < widest else operand for operand in operands
        ]

    def exact(self, operand: Operand, kind: IntType | None = None) -> Operand:
        """The operand, on condition that as one of this type, by default its own, it has not wrapped."""
        kind = kind or operand.type
        if not kind.is_unsigned or kind.bits <= 1:
            return operand
        # A signed operand is no wider than the type that it is converted to.
        return self.confine(
            operand,
            (0, (1 << kind.bits) - 1 if operand.type.is_unsigned else math.inf),
            f"is unsigned, because of {kind.origin}, and may wrap around: "
            "cast that to a signed 64-bit type, or narrow the ranges",
        )

    def as_index(self, operand: Operand) -> Operand:
        """The text's own value. Storing a conditional in an `int` gives a signed branch its sign back."""
        if operand.by_branch is None or not _is_built_in(operand.type):
            return self.exact(operand)
        return operand._replace(provisos=operand.by_branch)

    def confine(self, operand: Operand, limits: Interval, otherwise: str) -> Operand:
        """The operand, on condition that it lies within these inclusive limits."""
        expr, (low, high) = operand.expr, self.find_range(operand.expr)
        claims = [node(">=", expr, const(int(limits[0])))] if low < limits[0] else []
        claims += [node("<=", expr, const(int(limits[1])))] if high > limits[1] else []
        added = [Proviso(claim, f"`{brief(expr)}` {otherwise}") for claim in claims]
        return operand._replace(provisos=(*operand.provisos, *added))

    def find_range(self, root: Expr) -> Interval:
        """`intervals`, remembered, since each operator of a long sum may ask."""
        ranges = self.ranges
        for expr in postorder([root], lambda expr: () if expr in ranges else expr.args):
            if expr not in ranges and expr.op in OPERATORS:
                ranges[expr] = clamp(*OPERATORS[expr.op].interval(*[ranges[arg] for arg in expr.args]))
            elif expr not in ranges:
                ranges[expr] = ranges[expr.args[0]] if expr.args else intervals([expr])[expr]
                if self.dialect is C and isinstance(expr, Var) and CUDA_UNSIGNED.fullmatch(expr.name):
                    ranges[expr] = ranges[expr][0], min(ranges[expr][1], _LARGEST_GRID)
        return ranges[root]

    def cast(self, operand: Operand, spelling: str) -> Operand:
        kind, old = find_type(spelling, self.dialect), operand.type
        if kind is None:
            is_float = re.search("float|double|half", spelling)
            cause = "a float; only integers are allowed" if is_float else "not an integer type that is read"
            self.refuse(f"{brief(spelling)} is {cause}")
        if kind is MASK:
            return self.test(operand)._replace(type=self.dialect.flag)
        if kind.bits > old.bits:
            operand = self.exact(operand)
        keeps_all = kind.bits == 64 and (old.bits < 64 or not old.is_unsigned or _is_open_shift(operand.expr))
        if kind.bits < 32 or not (kind.is_unsigned or keeps_all):
            low = 0 if kind.is_unsigned else -(1 << kind.bits - 1)
            cause = (
                "an unsigned value that may wrap around" if old.is_unsigned else "a value that may not fit"
            )
            operand = self.confine(
                operand,
                (low, low + (1 << kind.bits) - 1),
                f"is {cause} in the narrowing cast to {spelling}: narrow the ranges, or drop the cast",
            )
        return operand._replace(type=kind if kind.bits >= 32 else INT)

    def as_tensor(self, operand: Operand) -> Operand:
        """Triton gives a constexpr the first of int32, uint32 and int64 that holds it."""
        if operand.type.bits or operand.table is not None:
            return operand
        low, high = self.find_range(operand.expr)
        if 1 << 31 <= low < 1 << 32:
            return operand._replace(type=IntType(32, True, origin=str(low)))
        kind = INT if low >= -(1 << 31) and high < 1 << 31 else LONG
        return operand._replace(type=MASK if operand.type is BOOL else kind)

    def test(self, operand: Operand) -> Operand:
        """1 where the operand is not 0."""
        operand = self.exact(operand)
        return (
            operand if is_condition(operand.expr) else operand._replace(expr=node("!=", operand.expr, _ZERO))
        )

    def apply_logic(self, op: str, operands: Sequence[Operand]) -> Operand:
        if self.dialect is TRITON and any(operand.type.bits > 1 for operand in operands):
            self.refuse(f"Triton's `{op}` takes masks, and no integers: compare them with 0")
        first, *rest = map(self.test if op in ("&&", "||") else self.exact, operands)
        if op == "not":
            is_python = self.dialect is NUMPY or not first.type.bits
            return first._replace(expr=node(op, first.expr), type=BOOL if is_python else self.dialect.flag)
        op = {"&&": "and", "||": "or"}.get(op, op)
        second = _guard(rest[0], first.expr if op == "and" else node("not", first.expr))
        kind = INT if self.dialect is C else self.unify(operands)[0]
        return join(node(op, first.expr, second.expr), kind, [first, second])

    def choose(self, condition: Operand, *branches: Operand) -> Operand:
        if self.dialect is TRITON and condition.type.bits and not any(b.type.bits > 1 for b in branches):
            branches = tuple(map(self.as_tensor, branches))
        condition, (kind, (then, otherwise)) = self.exact(condition), self.unify(branches)

        def select(then: Operand, otherwise: Operand) -> Operand:
            parts = [condition, _guard(then, condition.expr), _guard(otherwise, node("not", condition.expr))]
            return join(node("where", *[part.expr for part in parts]), kind, parts)

        by_branch = select(*map(self.as_index, branches)).provisos if _is_built_in(kind) else None
        return select(then, otherwise)._replace(by_branch=by_branch)

    def raise_to_power(self, base: Operand, exponent: Operand) -> Operand:
        (least, most), kind = self.find_range(exponent.expr), self.unify([base, exponent])[0]
        if least >= 0 and self.find_range(base.expr) == (2, 2):
            power = node("<<", _ONE, exponent.expr)
        elif 0 <= least == most <= MAX_BITS:
            power = fold("*", [base.expr] * int(least) or [_ONE])
        else:
            self.refuse("** needs an exponent that is never negative, and a literal one unless the base is 2")
        return join(power, kind if kind.bits > 1 else PLAIN, [base, exponent])

    # Tables and tensors

    def move_pointer(self, op: str, a: Operand, b: Operand) -> Operand | None:
        a, b = (b, a) if op == "+" and a.table is None else (a, b)
        if a.table is None or b.table is not None:
            return None
        offset = b.expr if a.expr is _ZERO and op == "+" else node(op, a.expr, b.expr)
        return join(offset, LONG, [a, self.exact(b)])._replace(table=a.table)

    def check_numbers(self, operands: Iterable[Operand]) -> None:
        for operand in operands:
            if operand.table is not None:
                name = operand.table.name
                self.refuse(f"{name} is a table, not a number: read it, as in tl.load({name} + i)")
            if operand.keyword:
                self.refuse(f"{operand.keyword} is not expected here")

    def load(self, pointer: Operand, *options: Operand) -> Operand:
        if pointer.table is None:
            self.refuse("tl.load reads a table: make one with rs.table, and give it in vars")
        entry = join(node(LOOKUP, pointer.table, pointer.expr), self.dialect.variable, [pointer])
        if not options:
            return entry
        places = itertools.chain(["mask", "other"], itertools.repeat(""))
        named = {
            o.keyword or place: o._replace(keyword="") for o, place in zip(options, places, strict=False)
        }
        if len(options) != 2 or named.keys() != {"mask", "other"}:
            self.refuse("tl.load takes mask= and other= together: without other=, what it skips has no value")
        self.check_numbers(named.values())
        return self.choose(named["mask"], entry, named["other"])

    def place_on_axes(self, operand: Operand, subscript: str) -> Operand:
        kept = [axis for axis, part in enumerate(reversed(subscript.split(","))) if ":" in part]
        if len(read := {var for var, _ in operand.axes}) == 1:
            self.tensors |= read
        axes = {(var, kept[axis or 0]) for var, axis in operand.axes if (axis or 0) < len(kept)}
        return operand._replace(axes=frozenset(axes))

    def check_axes(self, result: Operand) -> None:
        """A variable has one value at a time, so it cannot lie along two axes."""
        seen: dict[Var, int] = {}
        for var, axis in sorted(result.axes, key=lambda pair: pair[0].name):
            is_scalar = re.fullmatch(r"(program_id|num_programs)_\d", var.name)
            if is_scalar or (axis is None and var not in self.tensors):
                continue
            if seen.setdefault(var, axis or 0) != (axis or 0):
                self.refuse(
                    f"{var.name} is broadcast along two axes: give each axis a variable of its own, "
                    "or if it is a scalar, leave the subscripts out"
                )


def _is_built_in(kind: IntType) -> bool:
    return bool(CUDA_UNSIGNED.fullmatch(kind.origin))


def _is_open_shift(expr: Expr) -> bool:
    """Emitted C shifts a negative value as an unsigned one. Without bounds, its fit is the caller's duty."""
    is_scaling = expr.op == "<<" and isinstance(expr.args[1], Const) and expr.args[1].value < 63
    ends = [end for part, limits in intervals([expr]).items() if not part.args for end in limits]
    return expr.op == "<<" and not is_scaling and any(map(math.isinf, ends))


def join(expr: Expr, kind: IntType, operands: Sequence[Operand]) -> Operand:
    provisos = tuple(dict.fromkeys(proviso for operand in operands for proviso in operand.provisos))
    return Operand(expr, kind, provisos, operands[0].axes.union(*[operand.axes for operand in operands[1:]]))


def _guard(operand: Operand, condition: Expr) -> Operand:
    """An operand that is read only under the condition."""
    guarded = [p._replace(claim=node("where", condition, p.claim, _ONE)) for p in operand.provisos]
    return operand._replace(provisos=tuple(guarded))
