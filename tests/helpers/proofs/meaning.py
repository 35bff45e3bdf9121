"""What a rule claims, written once for all the number systems of systems.py."""

import operator
from typing import NamedTuple

from .reading import bound_variables, calls, sort_of, text

I64_MIN, I64_MAX = -(2**63), 2**63 - 1

# Each takes the number system, then the operands.
_CONSTRUCTORS = {
    "Lit": lambda n, c: c,
    "Split": lambda n, h, g, low: h * g + low,
    "Mad": lambda n, h, g, low: h * g + low,
    "Product": lambda n, a, b: a * b,
    "Mul": lambda n, a, b: a * b,
    "Sub": lambda n, a, b: a - b,
    "Div": lambda n, x, d: n.divide(x, d, floor=True)[0],
    "Mod": lambda n, x, d: n.divide(x, d, floor=True)[1],
    "TDiv": lambda n, x, d: n.divide(x, d, floor=False)[0],
    "TRem": lambda n, x, d: n.divide(x, d, floor=False)[1],
    "Min": lambda n, a, b: n.select(a <= b, a, b),
    "Max": lambda n, a, b: n.select(a >= b, a, b),
    "NonNeg": lambda n, x: _flag(n, x >= 0),
    "Zero": lambda n, x: _flag(n, x == 0),
    "Both": lambda n, a, b: _flag(n, n.all([a != 0, b != 0])),
    "Either": lambda n, a, b: 1 - _flag(n, n.all([a == 0, b == 0])),
    "Where": lambda n, c, a, b: n.select(c != 0, a, b),
    "And": lambda n, a, b: a & b,
    "Or": lambda n, a, b: a | b,
    "Xor": lambda n, a, b: a ^ b,
    "Shl": lambda n, x, k: n.shift_left(x, k),
    "Shr": lambda n, x, k: n.shift_right(x, k),
    "IntLit": lambda n, c: c,
    "IntAdd": lambda n, a, b: a + b,
    "IntMul": lambda n, a, b: a * b,
    "class-of-value": lambda n, c: c,
}
_PRIMITIVES = {
    "+": _CONSTRUCTORS["IntAdd"],
    "-": _CONSTRUCTORS["Sub"],
    "*": _CONSTRUCTORS["Mul"],
    "/": _CONSTRUCTORS["TDiv"],
    "%": _CONSTRUCTORS["TRem"],
    "min": _CONSTRUCTORS["Min"],
    "max": _CONSTRUCTORS["Max"],
    "&": _CONSTRUCTORS["And"],
    "|": _CONSTRUCTORS["Or"],
    "^": _CONSTRUCTORS["Xor"],
    "<<": lambda n, x, k: n.wrap_to_i64(n.shift_left(x, n.select(k < 64, k, n.constant(0)))),
    "log2": lambda n, x: n.bit_length(x) - 1,
    "bits": lambda n, x: n.bit_length(x),
    "bigint": lambda n, x: x,
}
_DEFINED_IF = {
    **dict.fromkeys(["Div", "Mod", "TDiv", "TRem", "/", "%"], lambda n, x, d: d != 0),
    **dict.fromkeys(["Shl", "Shr"], lambda n, x, k: k >= 0),
    "<<": lambda n, x, k: n.all([k >= 0, k < 64]),
    "log2": lambda n, x: x > 0,
}
# What a row says, given its value and its key.
_BOUNDS = {
    **dict.fromkeys(["lo", "lower-bound-of"], operator.le),
    **dict.fromkeys(["hi", "upper-bound-of"], operator.ge),
    "gap": lambda gap, a, b: gap <= a - b,
}
_RELATIONS = {
    **dict.fromkeys(["=", "union", "identity", "equal-IntExpr"], operator.eq),
    **dict.fromkeys([">=", "starts-at"], operator.ge),
    **dict.fromkeys(["<", "stops-at"], operator.lt),
    "<=": operator.le,
    ">": operator.gt,
    "!=": operator.ne,
    "exceeds": lambda a, b, k: a >= b + k,
}


class Claim(NamedTuple):
    """The hypotheses imply every goal."""

    hypotheses: list
    fits: list
    """Further hypotheses: no i64 overflows. A proof that does without them shows more."""
    goals: list


def _flag(numbers, condition):
    return numbers.select(condition, numbers.constant(1), numbers.constant(0))


class _Interpreter:
    def __init__(self, rule, tables, numbers):
        self.tables, self.numbers = tables, numbers
        self.sorts = bound_variables(rule.query, tables)
        self.claim = Claim([], [], [])
        self.values = {}
        self.in_query = True
        self.lookups = []
        self.injective = {fact[1] for fact in rule.query if fact[0] == "injective"}

    def require(self, condition):
        """What the query matched may be assumed. What an action makes must be shown."""
        (self.claim.hypotheses if self.in_query else self.claim.goals).append(condition)

    def value(self, term):
        if term not in self.values:
            self.values[term] = value = self._compute(term)
            if not isinstance(term, int) and sort_of(term, self.sorts, self.tables) == "i64":
                self.claim.fits.extend([value >= I64_MIN, value <= I64_MAX] if self.in_query else [])
        return self.values[term]

    def _compute(self, term):
        numbers = self.numbers
        if isinstance(term, int):
            return numbers.constant(term)
        if isinstance(term, str):
            return numbers.unknown(term)
        head, *operands = term
        if head == "CoordVar" and self.in_query:
            coordinate = numbers.unknown(text(term))
            self.require(coordinate >= 0)
            return coordinate
        values = [self.value(operand) for operand in operands]
        if head == "Lookup" and self.in_query:
            return self._look_up(term, values[1])
        if head in _BOUNDS and self.in_query:
            bound = numbers.unknown(text(term))
            self.require(_BOUNDS[head](bound, *values))
            return bound
        on_i64 = head in _PRIMITIVES and sort_of(term, self.sorts, self.tables) == "i64"
        if head in _DEFINED_IF:
            self.require(_DEFINED_IF[head](numbers, *values))
        if head == "%" and on_i64:  # It fails where the quotient overflows.
            self.value(("/", *operands))
        if head not in _CONSTRUCTORS and head not in _PRIMITIVES:
            raise NotImplementedError(f"the prover has no meaning for {text(term)}")
        return (_CONSTRUCTORS.get(head) or _PRIMITIVES[head])(numbers, *values)

    def _look_up(self, term, index):
        """Any value, but that equal indices read equal entries, and in an injective table only those do."""
        numbers, entry = self.numbers, self.numbers.unknown(text(term))
        for other, other_index, other_entry in self.lookups:
            if other[1] == term[1]:
                same_index, same_entry = (
                    _flag(numbers, index == other_index),
                    _flag(numbers, entry == other_entry),
                )
                self.require(
                    same_index == same_entry if term[1] in self.injective else same_index <= same_entry
                )
        self.lookups.append((term, index, entry))
        return entry

    def state(self, statement):
        match statement:
            case ("=", str(name), term) if name not in self.values:
                value = self.value(term)
                if self.values.setdefault(name, value) is not value:  # The term mentions the name.
                    self.require(self.values[name] == value)
            case ("set", (head, *key), bound) if head in _BOUNDS:
                self.require(_BOUNDS[head](self.value(bound), *map(self.value, key)))
            case ("has-extent", shape, axis, extent) if self.in_query:
                self.require(self.value(("CoordVar", shape, axis)) < self.value(extent))
            case ("coordinate-free" | "injective", _) if self.in_query:
                pass  # It says nothing of the value at one point.
            case ("panic",):
                self.require(self.numbers.constant(0) == 1)
            case (head, *operands) if head in _RELATIONS:
                self.require(_RELATIONS[head](*map(self.value, operands)))
            case _:
                self.value(statement)


def claim(rule, tables, numbers):
    interpreter = _Interpreter(rule, tables, numbers)
    # Naming literals first puts them in place of their variables, which keeps products linear.
    for fact in sorted(rule.query, key=lambda fact: not (fact[0] == "=" and _is_literal(fact[2]))):
        interpreter.state(fact)
    interpreter.in_query = False
    for action in rule.actions:
        interpreter.state(action)
    return interpreter.claim


def _is_literal(term):
    return isinstance(term, tuple) and term[0] == "Lit"


def i64_arithmetic_in_actions(rule, tables):
    sorts = bound_variables(rule.query, tables)
    made = [call for call in calls(*rule.actions) if call[0] in _PRIMITIVES]
    return [text(call) for call in made if sort_of(call, sorts, tables) == "i64"]
