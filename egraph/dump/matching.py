"""Users' patterns as egglog queries, and the matched terms of a script as expressions."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..backend.runtime import I64_LIMIT
from ..errors import RestrideError
from ..expr.nodes import Const, Expr, Var, const, node, variable
from ..expr.operators import COMMUTATIVE, OPERATORS
from ..expr.walk import variables
from .script import Script, Term
from .vocabulary import OPERATOR_OF, constructors
from .writing import TermWriter

MEMBERS = "member-of"
"""The table that pairs the number of each integer term with that of its class."""

_COMMUTATIVE = frozenset(OPERATORS[op].constructor for op in COMMUTATIVE)
_NUMBERING = f"""
(function class-number (IntExpr) i64 :merge (min old new))
(relation {MEMBERS} (i64 i64))
(rule ((= e (numbered-IntExpr n))) ((set (class-number e) n)) :ruleset document :name "number-of-class")
(rule ((= e (numbered-IntExpr n)) (= least (class-number e))) (({MEMBERS} n least))
      :ruleset document :name "member-of-class")
"""


class Queries:
    """Rules that list each match of the patterns: the number of its class, then one for each name.

    They hold no text of the user's. A class's number is the least of its terms' numbers.
    """

    def __init__(self, patterns: Sequence[Expr]) -> None:
        self.tables = [f"matches-{place}" for place in range(len(patterns))]
        self._read: set[str] = set()
        """The constructors in the patterns, and "-" if one subtracts a name."""
        self._patterns: list[tuple[Script, Term]] = []
        queries = list(map(self._write_query, self.tables, patterns))
        self.text = "\n".join([_NUMBERING, *map(_either_order, sorted(self._read & _COMMUTATIVE)), *queries])

    def _write_query(self, table: str, pattern: Expr) -> str:
        script = Script()
        write = TermWriter(script)  # So a pattern is respelled just as the terms are.
        columns = [f"t{write(part).number}" for part in (pattern, *variables([pattern]))]
        self._patterns.append((script, write(pattern)))
        atoms = [f"(= number-{column} (class-number {column}))" for column in columns]
        for term, op, args in script.definitions():
            operands = " ".join(f"t{arg.number}" if isinstance(arg, Term) else arg for arg in args)
            self._read.add("-" if (op, operands) == ("IntLit", "-1") else op)
            if op in _COMMUTATIVE:
                atoms.append(f"(either-{op} t{term.number} {operands})")
            elif op != "IntVar":
                atoms.append(f"(= t{term.number} ({op} {operands}))")
        row = " ".join(f"number-{column}" for column in columns)
        return (
            f"(relation {table} ({' '.join(['i64'] * len(columns))}))\n"
            f'(rule ({" ".join(atoms)}) (({table} {row})) :ruleset document :name "{table}")'
        )

    def estimate_matches(self, script: Script, class_of: Mapping[int, int]) -> int:
        """About the most matches that a pattern can have, as egglog cannot be stopped while it lists them.

        `class_of` is from the last run. Congruence since then, and the names that repeat, are ignored.
        """
        parents: dict[int, int] = {}

        def find(number: int) -> int:
            while number in parents:
                number = parents[number]
            return number

        for pair in (*class_of.items(), *script.unions()):
            low, high = sorted(map(find, pair))
            if low != high:
                parents[high] = low
        nodes: dict[str, set[tuple[Any, ...]]] = {}
        for term, op, args in script.definitions():
            parts = [find(arg.number) if isinstance(arg, Term) else arg for arg in args]
            for order in (parts, parts[::-1]) if op in _COMMUTATIVE else (parts,):
                nodes.setdefault(op, set()).add((find(term.number), *order))
        most = 0
        for pattern, root in self._patterns:
            counts: dict[Term, Counter[int]] = {}
            for term, op, args in pattern.definitions():
                if op != "IntVar":
                    counts[term] = Counter()
                    for eclass, *parts in nodes.get(op, ()):
                        counts[term][eclass] += math.prod(
                            counts[arg][part] if arg in counts else isinstance(arg, Term) or arg == part
                            for arg, part in zip(args, parts, strict=True)
                        )
            most = max(most, counts[root].total())
        return most

    def respell_literals(
        self, script: Script, op: str, term: Term, args: Sequence[Any], reader: "TermReader"
    ) -> None:
        """`a - 3` is written as `a + -3`, and `a <= 3` as `a < 4`. Let `x - y` and `x <= y` match them."""
        for place, arg in enumerate(args):
            literal = reader.exprs.get(arg)
            if not isinstance(literal, Const) or abs(literal.value) >= I64_LIMIT:
                continue
            if op == "IntAdd" and "-" in self._read:
                script.unite(arg, script.term("IntMul", script.literal(-literal.value), script.literal(-1)))
            elif op == "BoolLessThanInt" and "BoolLessEqualInt" in self._read:
                sides = list(args)
                sides[place] = script.literal(literal.value + (-1 if place else 1))
                tests = term, script.term("BoolLessEqualInt", *sides)
                script.unite(*(script.term("IntCastFromBool", test) for test in tests))


def _either_order(op: str) -> str:
    return (
        f"(relation either-{op} ({constructors()[op]} IntExpr IntExpr))\n"
        f"(rule ((= e ({op} a b))) ((either-{op} e a b) (either-{op} e b a))"
        f' :ruleset document :name "either-{op}")'
    )


class TermReader:
    """The integer terms of a growing script, as expressions that `write` turns back into those terms."""

    def __init__(self, script: Script) -> None:
        self.script, self.write = script, TermWriter(script)
        self.exprs: dict[Term, Expr] = {}
        self.coordinates: set[Var] = set()
        """Each shape has its own, under names that no user's variable has."""
        self._lists: dict[Term, tuple[Expr, ...]] = {}
        self._done = 0

    def read_new(self, names: Mapping[str, Var]) -> list[tuple[Term, str, list[Any]]]:
        """Read the terms written since the last call, and give their definitions."""
        new = list(self.script.definitions(self._done))
        self._done += len(new)
        for term, op, args in new:
            try:
                self._read(term, op, args, names)
            except (KeyError, RestrideError):  # An operator on constants that has no value, or one above it.
                continue
        return new

    def _read(self, term: Term, op: str, args: list[Any], names: Mapping[str, Var]) -> None:
        if op in OPERATOR_OF:
            self.exprs[term] = node(OPERATOR_OF[op], *[self.exprs[arg] for arg in args])
        elif op == "IntCastFromBool":
            self.exprs[term] = self.exprs[args[0]]
        elif op == "IntLit":
            self.exprs[term] = const(int(args[0]))
        elif op == "IntVar":
            self.exprs[term] = names[args[0].strip('"')]
        elif op == "TableVar":
            self.exprs[term] = self.script.tables[args[0].strip('"')]
        elif op == "CoordVar":
            shape, axis = args[0], int(args[1])
            extents = self._lists[shape]
            coords = [variable(f"c'{shape.number}_{k}", const(0), end) for k, end in enumerate(extents)]
            if coords[0] not in self.coordinates:
                self.coordinates.update(coords)
                self.write.bind(coords, shape)
            self.exprs[term] = coords[~axis]
        elif op == "IntExprNil":
            self._lists[term] = ()
        elif op == "IntExprCons":
            self._lists[term] = (self.exprs[args[0]], *self._lists[args[1]])
        elif op == "ShapeLit":
            self._lists[term] = self._lists[args[0]]


def group_members(rows: Iterable[tuple[int, ...]]) -> dict[int, int]:
    """The class of each term, from the rows of `MEMBERS` in order. Rows from before a union remain."""
    return {number: next(group)[1] for number, group in itertools.groupby(rows, key=lambda row: row[0])}
