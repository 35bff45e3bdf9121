"""Loops as statements of C or Python, around the user's body."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import ContradictionError
from ..expr.intervals import intervals
from ..expr.nodes import Expr, Table, Var, const
from ..loops.nest import range_of
from .bodies import Body
from .hazards import find_hazards, require_32_bits
from .hoisting import Site, find_hoisted, place_terms, refer_to
from .lookups import find_tables
from .outputs import Output, lower
from .targets import C32, Target
from .terms import CodeNode
from .text import write_assignment, write_temporaries
from .unrolling import Run, choose_strip, find_full_end, is_plainly_empty, unroll


class _PlacedRun(NamedTuple):
    """A run that is lowered and placed."""

    first: int
    """How many loops are around it."""
    loops: Sequence[Var]
    needs: Sequence[Sequence[CodeNode]]
    """Each loop's bounds, and then the results."""
    doubtful: Sequence[int]
    """The loops that may be empty."""
    hazards: set[CodeNode]
    hoisted: dict[Site, dict[CodeNode, None]]
    """The terms that have a statement at each place, even outside the run."""
    inner: Sequence[_PlacedRun]
    strip: int | None
    """How many steps of the innermost loop go into a loop of their own."""


class NestWriter:
    """`results` names a run's outputs, and `fresh` the temporaries. The `facts` are about sizes alone.

    `aliases` has another name for each built-in function that the body hides.
    """

    def __init__(
        self,
        results: Sequence[str],
        body: Body,
        facts: Sequence[Expr],
        renamed: Mapping[str, str],
        aliases: Mapping[str, str],
        fresh: Iterator[str],
        target: Target,
    ) -> None:
        self._results, self._body, self._renamed, self._fresh = results, body, renamed, fresh
        self._facts, self._aliases, self._target = facts, aliases, target
        self._made: dict[tuple[object, ...], CodeNode] = {}
        self.tables: list[Table] = []
        """Those that the code reads."""
        self.aliased: set[str] = set()
        """The functions that the code calls by their aliases."""

    def write(self, run: Run) -> list[str]:
        return self._write(self._plan(unroll(run) if self._body.may_be_copied else run, ()), {})

    def _plan(self, run: Run, outer: Sequence[Var]) -> _PlacedRun:
        first, loops = len(outer), [*outer, *run.loops]
        wanted = [*[list(map(Output, range_of(loop))) for loop in run.loops], run.outputs]
        needs = [
            self._lower(outputs, loops[:depth], run.facts if outputs is run.outputs else ())
            for depth, outputs in enumerate(wanted, first)
        ]
        inner = [self._plan(piece, loops) for piece in run.inner]
        shared = [
            term
            for plan in inner
            for at in plan.hoisted
            if at.depth < len(loops)
            for term in plan.hoisted[at]
        ]
        needs[-1] = needs[-1] or shared
        roots = [root for needed in needs for root in needed]
        self.tables += find_tables(roots)
        hazards = find_hazards(roots, self._target, is_strict=True)
        doubtful = [depth for depth, loop in enumerate(run.loops, first) if _may_be_empty(loop)]
        depths = {loop.name: depth for depth, loop in enumerate(loops, 1)}
        places, tests = place_terms(needs, hazards, depths, first, doubtful)
        hoisted: dict[Site, dict[CodeNode, None]] = {place: {} for place in tests}

        def hoist(terms: Sequence[CodeNode]) -> None:
            for term in terms:
                hoisted.setdefault(places[term], {})[term] = None

        hoist([bound for bounds in needs[:-1] for bound in bounds if bound.args])
        hoist(find_hoisted(needs[-1], Site(len(loops)), places))
        for place in sorted(set(places.values()), reverse=True):
            if place.depth >= first:
                hoist(find_hoisted(list(hoisted.get(place, ())), place, places))
        # A `break` would leave only its strip.
        may_strip = self._target.is_c and self._body.may_be_copied and "break" not in self._body.words
        strip = choose_strip(run) if may_strip and not inner else None
        return _PlacedRun(first, run.loops, needs, doubtful, hazards, hoisted, inner, strip)

    def _lower(
        self, outputs: Sequence[Output], around: Sequence[Var], facts: Sequence[Expr]
    ) -> list[CodeNode]:
        """Terms that are right, and that fit, wherever the loops around them are running."""
        if not outputs:
            return []
        with contextlib.suppress(ContradictionError):  # The loops around may never run.
            if not any(map(is_plainly_empty, around)):
                facts = [*self._facts, *facts]
                outputs = [Output(out.expr) if out.is_mask and not out.expr.args else out for out in outputs]
                terms = lower(outputs, facts, self._renamed, self._target, self._made, is_frugal=True)
                if self._target is C32:
                    require_32_bits(terms, [output.whole for output in outputs], facts, around)
                return terms
        unread = [Output(output.expr if output.expr in around else const(0)) for output in outputs]
        return lower(unread, (), self._renamed, self._target, is_frugal=True)

    def _write(self, plan: _PlacedRun, outside: dict[CodeNode, str]) -> list[str]:
        names, untested = dict(outside), list(plan.doubtful)
        blocks: list[tuple[str, list[str]]] = [("", [])]

        def assign(terms: Sequence[CodeNode], results: Sequence[str] = ()) -> list[str]:
            roots = refer_to(terms, names, plan.hazards)
            statements, values, _ = write_temporaries(roots, self._fresh, self._target, not results)
            for name, value in zip(results, values, strict=False):
                if name != value:  # A first loop may still be there.
                    statements.append(write_assignment(name, value, self._target))
            blocks[-1][1].extend(map(self._alias_calls, statements))
            return values

        def get_bounds(loop: int) -> list[str]:
            return [names.get(bound, bound.op) for bound in plan.needs[loop - plan.first]]

        for depth, loop in enumerate(plan.loops, plan.first):
            for place in sorted(place for place in plan.hoisted if place.depth == depth):
                tests = ["{1} > {0}".format(*get_bounds(k)) for k in untested if depth <= k <= place.tested]
                untested = [k for k in untested if k > place.tested]
                if tests:
                    blocks.append((self._write_test(tests), []))
                terms = [term for term in plan.hoisted[place] if term not in names]
                names.update(zip(terms, assign(terms), strict=True))
                if len(blocks) == 1:  # The runs that follow are in the same block.
                    outside.update(names)
            low, high = get_bounds(depth)
            if (strip := plan.strip) and loop is plan.loops[-1]:
                start = next(self._fresh)
                head = f"for (int{self._target.bits}_t {start} = {low}; {start} < {high}; {start} += {strip})"
                blocks.append((head, []))
                low, high = start, f"{start} + {strip}"
            blocks.append((self._write_loop(loop, low, high), []))
        if plan.inner:
            blocks[-1][1].extend(line for piece in plan.inner for line in self._write(piece, names))
        else:
            assign(plan.needs[-1], self._results)
            blocks[-1][1].extend(self._body.lines)
            if self._target.is_c and self._body.may_be_copied and (end := find_full_end(loop)) is not None:
                head, visit = blocks.pop()
                full = enclose(self._write_loop(loop, low, str(end)), visit, self._target)
                blocks[-1][1].extend(enclose(f"if ({high} == {end})", full, self._target))
                blocks += [("else", []), (head, visit)]
        lines: list[str] = []
        for head, statements in reversed(blocks):
            lines = enclose(head, [*statements, *lines], self._target) if head else [*statements, *lines]
        return lines

    def _write_test(self, tests: Sequence[str]) -> str:
        return f"if ({' && '.join(tests)})" if self._target.is_c else f"if {' and '.join(tests)}"

    def _write_loop(self, loop: Var, low: str, high: str) -> str:
        name = self._renamed.get(loop.name, loop.name)
        if self._target.is_c:
            return f"for (int{self._target.bits}_t {name} = {low}; {name} < {high}; {name}++)"
        return self._alias_calls(f"for {name} in range({high if low == '0' else f'{low}, {high}'})")

    def _alias_calls(self, line: str) -> str:
        for name, alias in self._aliases.items():
            line, count = re.subn(rf"\b{name}\(", f"{alias}(", line)
            if count:
                self.aliased.add(name)
        return line


def enclose(head: str, lines: Sequence[str], target: Target) -> list[str]:
    inside = [f"    {line}" if line.strip() else "" for line in lines]
    return [f"{head} {{".lstrip(), *inside, "}"] if target.is_c else [f"{head}:", *inside]


def _may_be_empty(loop: Var) -> bool:
    low, high = range_of(loop)
    ranges = intervals([low, high])
    return ranges[high][0] <= ranges[low][1]
