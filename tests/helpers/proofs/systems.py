"""Three number systems with one interface: Python's integers, Z3's integers and Z3's bit-vectors.

Where an operation is undefined its result is arbitrary. meaning.py states definedness separately.
"""

import operator

import z3

_LONGEST_SHIFT = 4096


class Evaluation:
    """Python's integers, with a function that gives each unknown its value."""

    all = staticmethod(all)
    constant = staticmethod(int)
    bit_length = staticmethod(int.bit_length)

    def __init__(self, unknown):
        self.unknown = unknown

    def select(self, condition, a, b):
        return a if condition else b

    def divide(self, x, d, *, floor):
        if d == 0:
            return 0, 0
        quotient = x // d if floor or (x < 0) == (d < 0) else -(-x // d)
        return quotient, x - quotient * d

    def shift_left(self, x, k):
        if k > _LONGEST_SHIFT:
            raise OverflowError(f"a shift by {k} is too long to evaluate")
        return x << max(k, 0)

    def shift_right(self, x, k):
        return x >> max(k, 0)

    def wrap_to_i64(self, x):
        return (x + 2**63) % 2**64 - 2**63


class _Symbolic:
    def __init__(self):
        self.context = z3.Context()  # A context of its own makes the work independent of earlier questions.
        self.unknowns = {}
        self.definitions = []
        self.tables = []  # Long definitions, which most proofs are quicker without.

    def all(self, conditions):
        return z3.And(*conditions, self.context)


class Integers(_Symbolic):
    """Z3's unbounded integers. They have no &, | or ^."""

    def __init__(self):
        super().__init__()
        self.divisions = {}
        self._powers = []

    def unknown(self, name):
        return self.unknowns.setdefault(name, z3.Int(name, self.context))

    def read(self, model):
        return {name: model.eval(x, model_completion=True).as_long() for name, x in self.unknowns.items()}

    def constant(self, value):
        return z3.IntVal(value, self.context)

    def select(self, condition, a, b):
        return z3.If(condition, a, b)

    def divide(self, x, d, *, floor):
        """A new quotient, defined by the size and the sign of the remainder that it leaves."""
        key = (x.get_id(), d.get_id(), floor)
        if key not in self.divisions:
            quotient = z3.FreshInt("quotient", self.context)
            rest, leader = x - quotient * d, d if floor else x
            self.definitions += [
                z3.Implies(d > 0, z3.And(-d < rest, rest < d)),
                z3.Implies(d < 0, z3.And(d < rest, rest < -d)),
                z3.Implies(leader >= 0, z3.Or(rest >= 0, d == 0)),
                z3.Implies(leader <= 0, z3.Or(rest <= 0, d == 0)),
            ]
            self.divisions[key] = (x, d, quotient)
        quotient = self.divisions[key][2]
        return quotient, x - quotient * d

    def _power_of_two(self, k):
        """Exact up to 2**64. Of higher powers it says only that they are higher, and in order."""
        power = z3.FreshInt("power", self.context)
        self.tables += [z3.Implies(k == i, power == 2**i) for i in range(65)]
        self.definitions += [power >= 1, (k >= 63) == (power >= 2**63), (k > 64) == (power > 2**64)]
        for j, other in self._powers:
            self.definitions += [z3.Implies(j <= k, other <= power), z3.Implies(k <= j, power <= other)]
        self._powers.append((k, power))
        return power

    def shift_left(self, x, k):
        return x * self._power_of_two(k)

    def shift_right(self, x, k):
        return self.divide(x, self._power_of_two(k), floor=True)[0]

    def wrap_to_i64(self, x):
        wrapped = z3.FreshInt("wrapped", self.context)
        self.definitions.append(z3.Implies(z3.And(x >= -(2**63), x < 2**63), wrapped == x))
        self.tables.append(wrapped == (x + 2**63) % 2**64 - 2**63)
        return wrapped

    def bit_length(self, x):
        """Exact up to 64 bits. Of longer numbers it says only that they are longer."""
        length = z3.FreshInt("length", self.context)
        self.tables += [length >= 0, *[(length <= i) == z3.And(-(2**i) < x, x < 2**i) for i in range(65)]]
        return length


def _lifted(operation, width=max):
    def method(self, other):
        other = other if isinstance(other, Exact) else Exact.of(other, self.bits.ctx)
        size = width(self.bits.size(), other.bits.size())
        result = operation(self.widened(size), other.widened(size))
        return result if z3.is_bool(result) else Exact(result)

    return method


def _with_carry(a, b):
    return max(a, b) + 1


class Exact:
    """A signed bit-vector. Every result is as wide as it needs to be, so nothing wraps."""

    def __init__(self, bits):
        self.bits = bits

    @classmethod
    def of(cls, value, context):
        return cls(z3.BitVecVal(value, value.bit_length() + 1, context))

    def widened(self, size):
        return z3.SignExt(size - self.bits.size(), self.bits)

    __add__ = _lifted(operator.add, _with_carry)
    __sub__ = _lifted(operator.sub, _with_carry)
    __rsub__ = _lifted(lambda a, b: b - a, _with_carry)
    __mul__ = _lifted(operator.mul, operator.add)
    __and__, __or__, __xor__ = map(_lifted, (operator.and_, operator.or_, operator.xor))
    __eq__, __ne__, __lt__ = map(_lifted, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_lifted, (operator.le, operator.gt, operator.ge))
    __rshift__ = _lifted(operator.rshift)


class Vectors(_Symbolic):
    """The integers, with every unknown a signed number of `width` bits."""

    def __init__(self, width):
        super().__init__()
        self.width = width

    def unknown(self, name):
        return self.unknowns.setdefault(name, Exact(z3.BitVec(name, self.width, self.context)))

    def read(self, model):
        return {
            k: model.eval(x.bits, model_completion=True).as_signed_long() for k, x in self.unknowns.items()
        }

    def constant(self, value):
        return Exact.of(value, self.context)

    def select(self, condition, a, b):
        return _lifted(lambda a, b: z3.If(condition, a, b))(a, b)

    def divide(self, x, d, *, floor):
        quotient, rest = _lifted(operator.truediv, _with_carry)(x, d), _lifted(z3.SRem)(x, d)
        if not floor:
            return quotient, rest
        rounded_up = z3.And(rest != 0, (rest < 0) != (d < 0))
        quotient, rest = (
            self.select(rounded_up, quotient - 1, quotient),
            self.select(rounded_up, rest + d, rest),
        )
        return _low_bits(quotient, x.bits.size() + 1), _low_bits(rest, d.bits.size())

    def shift_left(self, x, k):
        """Counts are limited to 64, which is more than egglog's << takes."""
        self.definitions.append(k <= 64)
        return _lifted(operator.lshift, lambda a, b: max(a + 64, b))(x, k)

    def shift_right(self, x, k):
        return x >> k

    def wrap_to_i64(self, x):
        return _low_bits(x, 64)

    def bit_length(self, x):
        length, magnitude = self.constant(0), self.select(x < 0, 0 - x, x)
        for i in range(x.bits.size()):
            length = self.select(magnitude >= 2**i, self.constant(i + 1), length)
        return length


def _low_bits(x, size):
    return Exact(z3.Extract(min(size, x.bits.size()) - 1, 0, x.bits))
