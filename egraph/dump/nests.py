"""Loop nests in an e-graph: as terms, what is found about them, and read back.

A nest is united with its result as a whole. Its indices are united as integers only with what equals them at
every visit, padding included, whatever the nest assumes, and only if no loop is ever empty.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import ArgumentError
from ..expr.cost import DEFAULT_COST
from ..expr.nodes import Const, Expr, Var, variable
from ..expr.walk import declarations, names_in, substitute
from ..loops.nest import LoopNest, copy_loops, parts_of_nest, range_of, with_facts
from ..loops.simplifying import simplify_nest
from ..simplifier.outcome import Options
from ..simplifier.selection.frequencies import LoopCost
from .recording import Recorder, record_outcome
from .script import Script, Term
from .writing import TermWriter


class LoopLiteral(NamedTuple):
    """A `LoopLit`. Loops of several nests share names, so outside a nest each is a variable of its own."""

    name: str
    var: Var


class IndexLiteral(NamedTuple):
    name: str
    value: Expr
    valid: Expr | None = None


class LoopWriter(TermWriter):
    def loop(self, loop: Var, name: str | None = None) -> Term:
        """From now on the variable is written as this loop's. The loops in its range must come first."""
        low, high = range_of(loop)
        made = self.script.term("LoopLit", f'"{name or loop.name}"', self(low), self(high))
        self._terms[loop] = self.script.term("LoopVar", made)
        if isinstance(low, Const):  # The loop may be empty, and an upper bound would then cross this one.
            self.script.bound(self._terms[loop], low.value, None)
        return made


def write_nest(script: Script, nest: LoopNest) -> Term:
    write = LoopWriter(script)
    loops, firsts = ([write.loop(loop) for loop in each] for each in (nest.loops, nest.original))
    indices = [
        script.term("MaskedIndexLit", f'"{name}"', write(index), write(nest.valid[name]))
        if name in nest.valid
        else script.term("IndexLit", f'"{name}"', write(index))
        for name, index in nest.indices.items()
    ]
    lists = [script.make_list(loops, "Loop"), script.make_list(indices, "NamedIndex")]
    lists.append(script.make_list(firsts, "Loop"))
    lists += [script.make_list([*map(write, exprs)]) for exprs in (nest.original.values(), nest.facts)]
    return script.term("LoopNestLit", *lists)


def list_leaves(nest: LoopNest) -> list[Expr]:
    """Its sizes and tables, with those in the ranges of its first loops."""
    found = [*declarations(parts_of_nest(nest)), *declarations(nest.original)]
    return [leaf for leaf in dict.fromkeys(found) if leaf not in {*nest.loops, *nest.original.keys()}]


def facts_outside(facts: Sequence[Expr], *nests: LoopNest) -> list[Expr]:
    """A variable of a graph's fact is never a loop, whatever its name."""
    bound = {loop.name for nest in nests for loop in (*nest.loops, *nest.original)}
    return [fact for fact in facts if bound.isdisjoint(names_in([fact]))]


def price_nest(nest: LoopNest) -> float:
    ends = [end for loop in nest.loops for end in range_of(loop)]
    return LoopCost(DEFAULT_COST, nest.loops).price([*ends, *nest.valid.values(), *nest.indices.values()])


def record_nest(nest: LoopNest, findings: Recorder, options: Options) -> LoopNest:
    """Simplify a nest, and write the result and what holds of its parts into the graph."""
    script, known = findings.script, findings.everywhere
    result = simplify_nest(with_facts(nest, facts_outside(known.facts, nest) or None), options)
    script.unite(write_nest(script, nest), write_nest(script, result))
    write, copies = LoopWriter(script), copy_loops(nest.loops, "'")  # No fact can have such a name.
    for loop, copy in copies.items():
        write.loop(copy, loop.name)
    for part in substitute([*nest.valid.values(), *nest.indices.values()], dict(copies.items())):
        if part.args and known.is_whole([part]):
            outcome = known.domain.simplify([part], options._replace(record=True))
            record_outcome(outcome, write)
            script.unite(write(part), write(outcome.exprs[0]))
    return result


def read_nest(
    loops: Sequence[LoopLiteral],
    indices: Sequence[IndexLiteral],
    firsts: Sequence[LoopLiteral],
    values: Sequence[Expr],
    facts: Sequence[Expr],
) -> LoopNest:
    """The operands of a `LoopNestLit` as a nest, whose loops have their own names again."""
    if len(firsts) != len(values):
        raise ArgumentError(f"there are {len(values)} values for {len(firsts)} first loops")
    if len({index.name for index in indices}) < len(indices):
        raise ArgumentError("two indices have one name")
    named, first_named = _restore_names(loops), _restore_names(firsts)

    def rename(expr: Expr) -> Expr:
        return substitute([expr], named)[0]

    return LoopNest(
        [named[loop.var] for loop in loops],
        {index.name: rename(index.value) for index in indices},
        valid={index.name: rename(index.valid) for index in indices if index.valid is not None},
        original={first_named[first.var]: rename(x) for first, x in zip(firsts, values, strict=True)},
        assume=[*map(rename, facts)] or None,
    )


def _restore_names(loops: Sequence[LoopLiteral]) -> Mapping[Expr, Var]:
    named: dict[Expr, Var] = {}
    for name, var in loops:
        low, high = substitute(range_of(var), named)
        named[var] = variable(name, low, high)
    return named
