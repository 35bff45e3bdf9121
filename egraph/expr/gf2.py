"""Maps in which every bit of the result is an XOR of bits of the argument, and the formulas that are such.

A vector over GF(2) is an int. A negative one has its sign in all of its high bits, as in Python.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from .intervals import intervals
from .nodes import Const, Expr, Var, fold
from .operators import branches
from .walk import postorder

_WIDEST = 256

Number = TypeVar("Number", int, Expr)

_Bit: TypeAlias = int | None
"""Which inputs a bit is the XOR of: 1 is the constant, and `2 << k` the k-th input. None if it is no XOR."""
_Bits: TypeAlias = list[_Bit]
"""From the lowest. The last is the sign, which repeats."""


class BitMatrix(NamedTuple):
    """The map that XORs `constant` with the column of each bit that is set in its argument.

    >>> gray = BitMatrix((0b001, 0b011, 0b110))
    >>> gray(5), gray.solve(7), gray.find_kernel(), BitMatrix((1, 2, 3)).find_kernel()
    (7, 5, [], [7])
    """

    columns: tuple[int, ...]
    constant: int = 0

    def __call__(self, argument: int) -> int:
        result = self.constant
        for place, column in enumerate(self.columns):
            result ^= column * (argument >> place & 1)
        return result

    def eliminate(self) -> tuple[dict[int, tuple[int, int]], list[int]]:
        """Gauss-Jordan elimination, which gives the pivots and a basis of the kernel.

        Each pivot is a bit that is set in one image alone, with that image and its argument.
        """
        pivots: dict[int, tuple[int, int]] = {}
        kernel = []
        for place, column in enumerate(self.columns):
            image, argument = _reduce(pivots, column, 1 << place)
            if not image:
                kernel.append(argument)
                continue
            new = {image & -image: (image, argument)}
            pivots = {bit: _reduce(new, *row) for bit, row in pivots.items()} | new
        return pivots, kernel

    def find_kernel(self) -> list[int]:
        """A basis of the differences between arguments of one value. The map is injective if it is empty."""
        return self.eliminate()[1]

    def solve(self, value: int) -> int | None:
        """An argument that gives the value, if any does."""
        rest, argument = _reduce(self.eliminate()[0], value ^ self.constant, 0)
        return None if rest else argument

    def invert(self, width: int) -> "BitMatrix":
        """The map that takes each value, which must fit this many bits, to an argument that gives it."""
        pivots = self.eliminate()[0]
        linear = BitMatrix(tuple(pivots.get(1 << place, (0, 0))[1] for place in range(width)))
        return linear._replace(constant=linear(self.constant))

    def write(self, argument: Expr) -> Expr:
        """The map as a formula, for an argument with no more bits than there are columns.

        The bits that move by the same distance move together. No column may be negative.
        """
        masks: dict[int, int] = {}
        for place, column in enumerate(self.columns):
            for target in range(column.bit_length()):
                if column >> target & 1:
                    masks[target - place] = masks.get(target - place, 0) | 1 << place
        parts: list[int | Expr] = []
        for distance, mask in sorted(masks.items(), key=lambda item: abs(item[0])):
            part = (
                argument if mask == (1 << len(self.columns)) - (1 << max(-distance, 0)) else argument & mask
            )
            parts.append(part << distance if distance > 0 else part >> -distance if distance else part)
        return fold("^", [*parts, self.constant] if self.constant or not parts else parts)


def _reduce(pivots: dict[int, tuple[int, int]], image: int, argument: int) -> tuple[int, int]:
    for bit, row in pivots.items():
        if image & bit:
            image, argument = image ^ row[0], argument ^ row[1]
    return image, argument


def count_bits(value: Expr) -> int:
    """How many bits the greatest value has, as far as intervals show."""
    return int(min(intervals([value])[value][1], 1 << _WIDEST)).bit_length()


def pack_bits(values: Sequence[Expr], widths: Sequence[int]) -> Expr:
    """The bits of values that are never negative, side by side. The last has the lowest."""
    packed = values[0]
    for value, width in zip(values[1:], widths[1:], strict=True):
        packed = packed << width | value
    return packed


def split_bits(argument: Number, coords: Sequence[Var]) -> list[Number]:
    """The coordinate whose bits a matrix's argument holds. The last axis has the lowest."""
    coord = []
    for width in map(count_bits, coords[::-1]):
        coord.append(argument & (1 << width) - 1)
        argument >>= width
    return coord[::-1]


def find_bit_matrix(root: Expr, coords: Sequence[Var]) -> BitMatrix | None:
    """The matrix that a formula equals at every coordinate, if following each bit through it shows one.

    The formula is then defined everywhere. None proves nothing: two carries that cancel hide a matrix.

    >>> import restride as rs
    >>> r, k = rs.var("r", 2), rs.var("k", 4)
    >>> find_bit_matrix(r * 4 + (3 - k ^ r * 2), [r, k]), find_bit_matrix(r + k, [r, k])
    (BitMatrix(columns=(1, 2, 6), constant=3), None)
    """
    known: dict[Expr, _Bits] = {}
    inputs = 0
    for var in coords[::-1]:
        low, high = intervals([var])[var]
        if low < 0 or high >= 1 << _WIDEST:
            return None
        known[var] = [*(2 << inputs + place for place in range(count_bits(var))), 0]
        inputs += count_bits(var)
    for expr in postorder([root]):
        if expr not in known:
            bits = _follow(expr, [known[arg] for arg in expr.args])
            if bits is None or len(bits) > _WIDEST:
                return None
            while len(bits) > 1 and bits[-1] == bits[-2]:
                bits = bits[:-1]
            known[expr] = bits
    rows = [bit for bit in known[root] if bit is not None]
    if len(rows) < len(known[root]):
        return None
    weights = [*(1 << place for place in range(len(rows) - 1)), -1 << len(rows) - 1]
    constant, *columns = (
        sum(weight for weight, row in zip(weights, rows, strict=True) if row >> place & 1)
        for place in range(inputs + 1)
    )
    return BitMatrix(tuple(columns), constant)


def _follow(expr: Expr, operands: Sequence[_Bits]) -> _Bits | None:
    if isinstance(expr, Const):
        return [expr.value >> place & 1 for place in range(expr.value.bit_length() + 1)]
    if not operands:
        return None
    a, b, op, last = operands[0], operands[-1], expr.op, expr.args[-1]
    count = last.value if isinstance(last, Const) and op in ("<<", ">>") and last.value < _WIDEST else -1
    is_floored = op in ("//", "%") or (op in ("tdiv", "trem") and a[-1] == 0)
    if is_floored and isinstance(last, Const) and last.value > 0 and last.value.bit_count() == 1:
        count, op = last.value.bit_length() - 1, "%" if op in ("%", "trem") else ">>"
    match op:
        case "<<" if count >= 0:
            return [*[0] * count, *a]
        case ">>" if count >= 0:
            return a[count:] or a[-1:]
        case "%" if count >= 0:
            return [*_widen(a, count)[:count], 0]
        case "^":
            return _each(_xor, a, b)
        case "&":
            return _each(lambda x, y: _majority(x, y, 0), a, b)
        case "|":
            return _each(lambda x, y: _majority(x, y, 1), a, b)
        case "~":
            return _each(_xor, a, [1])
        case "+":
            return _add(a, b, 0)
        case "-" | "neg":
            return _add(a if op == "-" else [0], _each(_xor, b, [1]), 1)
        case "*":
            return _multiply(a, b) if isinstance(last, Const) else _multiply(b, a)
        case "==" | "!=":
            return [_xor(_any(_each(_xor, a, b)), int(op == "==")), 0]
        case "where":
            then, otherwise = branches(op, operands)
            changes = _each(lambda x, y: _majority(x, y, 0), _each(_xor, then, otherwise), [_any(a)])
            return _each(_xor, otherwise, changes)
    return None


def _xor(a: _Bit, b: _Bit) -> _Bit:
    return None if a is None or b is None else a ^ b


def _majority(a: _Bit, b: _Bit, c: _Bit) -> _Bit:
    """Two bits that are always equal decide it, and two that always differ leave it to the third."""
    for first, second, third in ((a, b, c), (a, c, b), (b, c, a)):
        if (difference := _xor(first, second)) in (0, 1):
            return third if difference else first
    return None


def _any(bits: Iterable[_Bit]) -> _Bit:
    found: _Bit = 0
    for bit in bits:
        found = _majority(found, bit, 1)
    return found


def _widen(bits: _Bits, width: int) -> _Bits:
    return bits + bits[-1:] * (width - len(bits))


def _each(operator: Callable[[_Bit, _Bit], _Bit], a: _Bits, b: _Bits) -> _Bits:
    return list(map(operator, _widen(a, len(b)), _widen(b, len(a))))


def _add(a: _Bits, b: _Bits, carry: _Bit) -> _Bits:
    width, total = max(len(a), len(b)) + 1, []
    for x, y in zip(_widen(a, width), _widen(b, width), strict=True):
        total.append(_xor(_xor(x, y), carry))
        carry = _majority(x, y, carry)
    return total


def _multiply(a: _Bits, b: _Bits) -> _Bits:
    """Long multiplication, in which the sign of `b` has a negative weight."""
    total: _Bits = [0]
    for place, bit in enumerate(b):
        if bit != 0:
            part = [*[0] * place, *(_majority(x, bit, 0) for x in a)]
            total = _add(total, part, 0) if place < len(b) - 1 else _add(total, _each(_xor, part, [1]), 1)
    return total
