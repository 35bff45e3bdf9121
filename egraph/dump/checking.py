"""Are the members of each class of a dump really equal, and do its recorded bounds hold?

Each member is compared over the chosen terms of its children. If all agree, then by induction every term of
a class equals its chosen one, however many the cycles spell.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import ArgumentError, ContradictionError, LimitError, RestrideError
from ..expr.definedness import definedness
from ..expr.extents import exact_quotient, is_literal, normalize
from ..expr.intervals import Interval, intervals, may_be_undefined
from ..expr.nodes import Expr, Table, Var, as_expr, brief, const, node, variable
from ..expr.operators import LAZY, LOOKUP, branches
from ..expr.walk import evaluate, find_containing, postorder, substitute, variables
from ..layout.index_map import IndexMap
from ..layout.layout import Layout, address
from ..layout.shapes import is_empty
from ..layout.values import valid_at
from ..loops.equivalence import compare_nests
from ..loops.nest import LoopNest
from ..prover.satisfiability import require_satisfiable
from ..prover.verdict import Status, Verdict
from ..simplifier.claims import nonempty
from ..simplifier.deciding import check_work, decide
from .domains import list_faults
from .nests import facts_outside
from .reading import DumpReader, Malformed, MapLiteral, Meaning, Unreadable, signatures
from .roots import read_mask, read_records
from .tables import Tables
from .terms import is_known
from .vocabulary import BOUNDS, OPERATOR_OF

_TAKE_LITERALS = ("IntLit", "IntVar", "TableVar", "BoolLit", "CoordVar", "BitWidthLit")
_PARTS_OF_NESTS = ("Loop", "LoopList", "NamedIndex", "NamedIndexList")
_PLAIN = Verdict("proved", None, "arithmetic")


class Problem(NamedTuple):
    """A claim of the dump that is false, or that was not decided."""

    eclass: str
    status: Status
    message: str
    nodes: tuple[str, ...]
    witness: Mapping[str, Any] | None = None
    values: tuple[int, ...] = ()
    """What each side of the claim gives at the witness."""


class Findings(NamedTuple):
    """What checking a dump found."""

    status: Status
    classes: Mapping[str, int]
    """How many classes of each sort were checked."""
    equalities: int
    bounds: int
    problems: tuple[Problem, ...]
    """The refuted claims first."""
    unchecked: Mapping[str, int]
    """How many nodes of each operator were left out."""
    notes: tuple[str, ...]


class _Claim(NamedTuple):
    """`left op right`, at every point of the domain."""

    left: Expr
    op: str
    right: Expr
    subject: str = "values"
    facts: Sequence[Expr] = ()
    coords: Sequence[Var] = ()


def check_dump(reader: DumpReader, work: int | None) -> Findings:
    work = check_work(work)
    require_satisfiable(reader.facts, variables(reader.variables.values()))
    return _Checker(reader, work).findings()


class _Checker:
    def __init__(self, reader: DumpReader, work: int) -> None:
        self.reader, self.graph, self.work = reader, reader.graph, work
        self.tables = Tables(reader)
        self.problems: list[Problem] = []
        self.meanings: dict[str, Meaning] = {}
        self.visited: set[str] = set()
        self.counts: Counter[str] = Counter()
        self.sorts: Counter[str] = Counter()
        known = (name for name, found in self.graph.nodes.items() if found.op in _TAKE_LITERALS)
        self.literals = {
            self.graph.nodes[child].eclass for name in known for child in self.graph.nodes[name].children[-1:]
        }
        self.members = {class_id: self._read(class_id) for class_id in self.graph.classes}
        exprs = [meaning.value for meaning in self.meanings.values() if isinstance(meaning.value, Expr)]
        self.ranges = intervals(exprs)
        self.partial = find_containing(postorder(exprs), lambda expr: may_be_undefined(expr, self.ranges))
        self.recorded: dict[Expr, Interval] = {}
        for class_id, name in reader.chosen.items():
            value = self.meanings[name].value if name in self.meanings else None
            if isinstance(value, Expr) and value not in self.partial:
                (low, high), (least, most) = reader.bounds(class_id), self.ranges[value]
                low_end, high_end = (
                    least if low is None else max(least, low),
                    most if high is None else min(most, high),
                )
                if low_end <= high_end:
                    self.recorded[value] = low_end, high_end

    def findings(self) -> Findings:
        for class_id, members in self.members.items():
            if members:
                self._check_class(class_id, members)
        for node_id in self.graph.nodes:
            if node_id not in self.reader.term_nodes:
                self._check_row(node_id)
        if self.reader.is_ours:
            self._check_entries()
            self._check_stated_masks()
        left_out = Counter(found.op for name, found in self.graph.nodes.items() if name not in self.visited)
        statuses = {problem.status for problem in self.problems}
        is_unsure = bool(statuses) or (bool(self.graph.nodes) and not self.sorts)
        return Findings(
            "refuted" if "refuted" in statuses else "unknown" if is_unsure else "proved",
            dict(sorted(self.sorts.items())),
            self.counts["equalities"],
            self.counts["bounds"],
            tuple(sorted(self.problems, key=_urgency)),
            dict(sorted(left_out.items(), key=lambda item: (-item[1], item[0]))),
            tuple(self._notes()),
        )

    def _notes(self) -> Iterator[str]:
        if self.graph.nodes and not self.sorts:
            yield "no class is an expression or a layout of restride's vocabulary, so nothing was checked"
        if self.reader.undeclared:
            names = brief(", ".join(sorted(self.reader.undeclared)), 200)
            yield f"the file declares no range for {names}, so their recorded bounds were taken on trust"
        if count := self.counts["partial"]:
            causes = "divide by zero or shift by a negative count"
            if any(expr.op == LOOKUP for expr in self.partial):
                causes = "divide by zero, shift by a negative count or miss a table"
            yield f"{count} member(s) may {causes}: not checked there"

    def _read(self, class_id: str) -> list[str]:
        """The members that have a meaning, the chosen one first. The others become problems."""
        members = self.reader.members(class_id)
        ops = [self.graph.nodes[node_id].op for node_id in members]
        sort = self.graph.class_data.get(class_id, {}).get("type")
        is_cut = ops == ["[...]"] and any(sort == gives for _, gives in signatures().values())
        is_primitive = (
            any(node_id.startswith("primitive-") for node_id in members) or class_id in self.literals
        )
        is_wanted = is_cut or any(map(is_known, ops)) or (sort in ("IntExpr", "Layout") and bool(ops))
        members.sort(key=lambda node_id: node_id != self.reader.chosen.get(class_id))
        for node_id in members if is_wanted or is_primitive else ():
            try:
                self.meanings[node_id] = self.reader.meaning(node_id)
                self.visited.add(node_id)
            except Malformed as error:
                self.visited.add(node_id)
                self._report(class_id, "refuted", f"is malformed: {error}", node_id)
            except Unreadable as error:
                if is_wanted:
                    self._report(class_id, "unknown", f"cannot be read: {error}", node_id)
        return [node_id for node_id in members if node_id in self.meanings]

    def _report(self, class_id: str, status: Status, text: str, node_id: str) -> None:
        self.problems.append(
            Problem(class_id, status, f"`{self.reader.formula(node_id)}` {text}", (node_id,))
        )

    def _check_class(self, class_id: str, members: Sequence[str]) -> None:
        first = self.meanings[members[0]]
        if not isinstance(first.value, int | float | str) or first.sort == "BitWidth":
            self.sorts[first.sort] += 1
        is_partial = {
            name: isinstance(v := self.meanings[name].value, Expr) and v in self.partial for name in members
        }
        self.counts["partial"] += sum(is_partial.values())
        total = [name for name in members if not is_partial[name]]
        # A member that lacks a value somewhere cannot stand for the others there.
        pairs = (
            [(total[0], name) for name in members if name != total[0]]
            if total
            else list(itertools.combinations(members, 2))
        )
        for pair in pairs:
            self.counts["equalities"] += 1
            a, b = (self.meanings[name] for name in pair)
            if a == b:
                continue
            subject = "`{}` and `{}`".format(*map(self.reader.formula, pair))
            self._compare(class_id, pair, subject, a, b)
        # A root of ours that never has a value claims nothing.
        for name in members if total and not (self.reader.is_ours and class_id in self.graph.roots) else ():
            if is_partial[name] and self._is_never_defined(self.meanings[name].value):
                self._report(class_id, "refuted", "never has a value, though its class has one", name)
        if all(isinstance(self.meanings[name].value, Expr) for name in members) and first.sort != "Table":
            self._check_bounds(class_id, total or members, is_total=bool(total))

    def _compare(self, class_id: str, nodes: tuple[str, ...], subject: str, a: Meaning, b: Meaning) -> None:
        try:
            if a.sort == b.sort == "LoopNest":
                self._compare_nests(class_id, nodes, subject, a.value, b.value)
            else:
                self._settle(class_id, nodes, subject, list(self._claims(a, b)))
        except Malformed as error:
            self.problems.append(Problem(class_id, "refuted", f"{subject}: {error}", nodes))
        except (Unreadable, LimitError) as error:
            self.problems.append(Problem(class_id, "unknown", f"{subject}: {error}", nodes))

    def _compare_nests(
        self, class_id: str, nodes: tuple[str, ...], subject: str, a: LoopNest, b: LoopNest
    ) -> None:
        try:
            facts = facts_outside(self.reader.facts, a, b)
            verdict, reason, details = compare_nests(a, b, facts, self.work, where_defined=True)
        except (ArgumentError, ContradictionError) as error:
            raise Unreadable(str(error)) from None
        if verdict.status != "proved":
            text = "; ".join([reason or verdict.method, *details])
            self.problems.append(
                Problem(class_id, verdict.status, f"{subject}: {text}", nodes, verdict.witness)
            )

    def _is_never_defined(self, expr: Expr) -> bool:
        """Nothing is claimed of a term that has no point, such as a coordinate of an empty shape."""
        facts = self.reader.facts
        return (
            self._decide(node("not", definedness(expr)), facts).status == "proved"
            and self._decide(const(0), facts, variables([expr])).status != "proved"
        )

    def _check_bounds(self, class_id: str, members: Sequence[str], *, is_total: bool) -> None:
        """A member that always has a value stands for the class. Otherwise each is checked."""
        exprs = {name: self.meanings[name].value for name in members}
        spans = [self.ranges[expr] for expr in exprs.values()] if is_total else []
        if is_total and members[0] == self.reader.chosen.get(class_id):
            spans.append(self._span_from_operands(exprs[members[0]]))
        for op, bound, side in zip(
            (">=", "<="), self.reader.bounds(class_id), ("lower", "upper"), strict=True
        ):
            if bound is None:
                continue
            self.counts["bounds"] += 1
            if not any(low >= bound if op == ">=" else high <= bound for low, high in spans):
                for name in members[:1] if is_total else members:
                    subject = f"`{self.reader.formula(name)}` and its {side} bound {bound}"
                    self._settle(class_id, (name,), subject, [_Claim(exprs[name], op, const(bound))])

    def _span_from_operands(self, expr: Expr) -> Interval:
        """The range of a chosen term if its operands keep their recorded bounds.

        Those are checked in their own turn, and chosen terms have no cycle, so nothing assumes itself.
        """
        if not expr.args or expr.op == LOOKUP:
            return self.ranges[expr]
        stand_ins = [variable(f"x{place}", None, None) for place in range(len(expr.args))]
        known: dict[Expr, Interval] = {
            var: self.recorded.get(arg, self.ranges[arg])
            for var, arg in zip(stand_ins, expr.args, strict=True)
        }
        outer = node(expr.op, *stand_ins)
        return intervals([outer], known)[outer]

    def _claims(self, a: Meaning, b: Meaning) -> Iterator[_Claim]:
        """What must hold for two members to be equal. A difference that needs no search is raised."""
        if a.sort != b.sort:
            raise Malformed(f"the sorts {a.sort} and {b.sort} differ")
        x, y = a.value, b.value
        if isinstance(x, Layout):
            if x.bits != y.bits:
                raise Malformed(f"the widths {x.bits} and {y.bits} differ")
            shape = tuple(map(as_expr, x.shape))
            yield from _pairwise(shape, tuple(map(as_expr, y.shape)), "extents")
            if not (x.is_empty or y.is_empty):
                coords = self.reader.coordinates(shape)
                offsets = [(as_expr(address(x, coords)), as_expr(address(y, coords)))]
                masks = valid_at(x, coords), valid_at(y, coords)
                yield from _under_mask(masks, offsets, "bit offsets", nonempty(x.shape), coords)
        elif isinstance(x, MapLiteral):
            yield from _pairwise(x.source, y.source, "extents of the source")
            first, second = self.reader.result_shape(x), self.reader.result_shape(y)
            shape, body = first or second or (), [*y.entries, y.valid]
            coords = self.reader.coordinates(shape)
            if first is not None and second is not None:
                yield from _pairwise(first, second, "extents of the result")
                body = substitute(body, dict(zip(self.reader.coordinates(second), coords, strict=True)))
            if not any(extent is const(0) for extent in shape):
                entries = list(zip(x.entries, body[:-1], strict=True))
                filled = [extent > 0 for extent in shape]
                yield from _under_mask((x.valid, body[-1]), entries, "entries", filled, coords)
        elif isinstance(x, Table):
            raise Malformed("the tables differ")
        elif a.sort in _PARTS_OF_NESTS:
            raise Unreadable("loops and indices are compared only within nests")
        elif isinstance(x, tuple):
            yield from _pairwise(x, y, "items")
        elif isinstance(x, Expr):
            yield _Claim(x, "==", y)
        else:
            raise Malformed("the literals differ")

    def _settle(self, class_id: str, nodes: tuple[str, ...], subject: str, claims: Sequence[_Claim]) -> None:
        """Record the first claim that is refuted, or else the first that is not decided."""
        undecided = None
        for claim in claims:
            verdict = self._verdict(class_id, claim)
            if (point := verdict.witness) is not None:
                values = (evaluate(claim.left, point), evaluate(claim.right, point))
                fault = f"the {claim.subject} differ" if claim.op == "==" else "the bound does not hold"
                self.problems.append(
                    Problem(class_id, "refuted", f"{subject}: {fault}", nodes, point, values)
                )
                return
            if verdict.status == "unknown":
                undecided = undecided or Problem(class_id, "unknown", f"{subject}: {verdict.method}", nodes)
        if undecided:
            self.problems.append(undecided)

    def _verdict(self, class_id: str, claim: _Claim) -> Verdict:
        if claim.op == "==" and (
            claim.left is claim.right or is_literal(normalize(claim.left - claim.right), 0)
        ):
            return _PLAIN
        condition, facts = node(claim.op, claim.left, claim.right), [*self.reader.facts, *claim.facts]
        over = [*claim.coords, *variables([claim.left, claim.right])]
        verdict = self._decide(condition, facts, over)
        if verdict.status == "proved" or not self.reader.is_ours:
            return verdict
        # Our dumps speak only of points where every range is inhabited and what was added is defined.
        ends = [(v.low, v.high) for v in variables(self.reader.variables.values())]
        narrower = [low < high for low, high in ends if low is not None and high is not None]
        narrower = [fact for fact in (*narrower, self._all_defined(class_id)) if fact is not const(1)]
        if not narrower:
            return verdict
        if self._decide(const(0), [*facts, *narrower], over).status == "proved":
            return verdict
        return self._decide(condition, [*facts, *narrower], over)

    def _decide(self, claim: Expr, facts: Sequence[Expr], over: Sequence[Var] = ()) -> Verdict:
        try:
            return decide(claim, facts, work=self.work, over=over)
        except LimitError as error:
            return Verdict("unknown", None, str(error))

    def _all_defined(self, top: str) -> Expr:
        """Where every member of the class, and of the classes that it reads, has a value."""
        always = const(1)
        defined: dict[str, Expr] = {}
        stack = [(top, False)]
        while stack:
            class_id, is_ready = stack.pop()
            members = self.members[class_id]
            if is_ready:
                parts = [part for name in members for part in self._needs(name, defined)]
                for part in dict.fromkeys(part for part in parts if part is not always):
                    before = defined[class_id]
                    defined[class_id] = part if before is always else node("and", before, part)
            elif class_id not in defined:
                defined[class_id] = always  # A cycle asks nothing new.
                stack.append((class_id, True))
                stack += [(child, False) for name in members for child in self.graph.child_classes(name)]
        return defined[top]

    def _needs(self, node_id: str, defined: Mapping[str, Expr]) -> list[Expr]:
        children, value = self.graph.child_classes(node_id), self.meanings[node_id].value
        needs = [defined[child] for child in children]
        op = OPERATOR_OF.get(self.graph.nodes[node_id].op)
        if op in LAZY and any(need is not const(1) for need in needs[1:]):
            condition = self.reader.class_meaning(children[0]).value
            needs = [needs[0], node("where", condition, *branches(op, [const(1), *needs[1:]]))]
        return [*needs, definedness(value)] if isinstance(value, Expr) and value in self.partial else needs

    def _check_entries(self) -> None:
        classes = {
            self.reader.class_formula(n.eclass): n.eclass
            for n in self.graph.nodes.values()
            if n.op == "TableVar"
        }
        for name, fault in list_faults(self.graph.extra["restride"]):
            self.problems.append(
                Problem(classes.get(name, name), "refuted", f"the table {name}: {fault}", ())
            )

    def _check_stated_masks(self) -> None:
        reader, records = self.reader, read_records(self.graph)
        entries = self.graph.extra["restride"].get("masks")
        for record, entry in zip(records, entries if isinstance(entries, list) else (), strict=False):
            value = reader.value(record.eclass) if record.eclass in self.graph.classes else None
            if not isinstance(value, Layout | IndexMap) or is_empty(value.shape):
                continue
            subject = f"`{reader.class_formula(record.eclass)}` and the mask that it was added with"
            coords = reader.coordinates(tuple(map(as_expr, value.shape)))
            try:
                stated = read_mask(entry, coords, reader.variables)
            except RestrideError as error:
                self.problems.append(Problem(record.eclass, "unknown", f"{subject}: {error}", ()))
                continue
            claim = _Claim(valid_at(value, coords), "==", stated, "masks", nonempty(value.shape), coords)
            self._settle(record.eclass, (), subject, [claim])

    def _check_row(self, node_id: str) -> None:
        row, keys = self.graph.nodes[node_id], self.graph.child_classes(node_id)
        if row.op in BOUNDS:
            if len(keys) == 1 and self.members[keys[0]] and self.reader.number(row.eclass) is not None:
                self.visited.add(node_id)
            return
        try:
            if row.op == "provably-exact-division-expression" and len(keys) == 2:
                self._check_division(node_id, *map(self.tables.expr, keys))
            elif row.op == "injectivity-of" and self.reader.class_formula(row.eclass) == "Injective":
                self._check_injectivity(
                    node_id, [layout for key in keys for layout in self.tables.layouts(key)]
                )
            for right in dict.fromkeys(self.tables.list_expected(node_id)):
                if right != row.eclass:
                    self._check_recorded(node_id, right)
                self.visited.add(node_id)
        except Malformed as error:
            self.visited.add(node_id)
            self._report(row.eclass, "refuted", f"is malformed: {error}", node_id)
        except Unreadable:
            return
        except LimitError as error:
            self._report(row.eclass, "unknown", f"cannot be read: {error}", node_id)

    def _check_division(self, node_id: str, dividend: Expr, divisor: Expr) -> None:
        self.visited.add(node_id)
        if divisor is not const(0) and exact_quotient(dividend, divisor) is not None:
            return
        claim = _Claim(node("%", dividend, divisor), "==", const(0), "remainder and 0")
        self._settle(
            self.graph.nodes[node_id].eclass, (node_id,), f"`{self.reader.formula(node_id)}`", [claim]
        )

    def _check_injectivity(self, node_id: str, layouts: Sequence[Layout]) -> None:
        for layout in layouts:
            self.visited.add(node_id)
            verdict = layout.is_injective(assume=self.reader.facts, work=self.work)
            if verdict.status != "proved":
                text = "two coordinates share an address" if verdict.status == "refuted" else verdict.method
                subject = f"`{brief(layout, 200)}` is recorded as injective: {text}"
                class_id = self.graph.nodes[node_id].eclass
                self.problems.append(Problem(class_id, verdict.status, subject, (node_id,)))

    def _check_recorded(self, node_id: str, right: Meaning | str) -> None:
        """Compare the class of a row with the value, or the other class, that its keys give."""
        class_id, reader = self.graph.nodes[node_id].eclass, self.reader
        if isinstance(right, str) and not self.members[right]:
            # Tensors, buffers and element types have no values here, so they are told apart by class.
            text = (
                f"is `{reader.class_formula(right)}`, and is recorded as `{reader.class_formula(class_id)}`"
            )
            self._report(class_id, "refuted", text, node_id)
            return
        meaning = reader.class_meaning(right) if isinstance(right, str) else right
        recorded = reader.class_meaning(class_id)
        if meaning == recorded:
            return
        if isinstance(meaning.value, int):
            shown = (
                f"`{reader.class_formula(class_id)}`, of another sort"
                if meaning.value == recorded.value
                else brief(recorded.value)
            )
            text = f"is {meaning.value}, and is recorded as {shown}"
            self._report(class_id, "refuted", text, node_id)
        else:
            subject = f"`{reader.formula(node_id)}` and its recorded value `{reader.class_formula(class_id)}`"
            self._compare(class_id, (node_id,), subject, meaning, recorded)


def _under_mask(
    masks: tuple[Expr, Expr],
    pairs: Sequence[tuple[Expr, Expr]],
    subject: str,
    facts: Sequence[Expr],
    coords: Sequence[Var],
) -> Iterator[_Claim]:
    """The masks agree, and so does each pair at the elements."""
    yield _Claim(masks[0], "==", masks[1], "masks", facts, coords)
    inside = [*facts, *(mask for mask in dict.fromkeys(masks) if mask is not const(1))]
    for left, right in pairs if const(0) not in masks else ():
        yield _Claim(left, "==", right, subject, inside, coords)


def _pairwise(first: Sequence[Expr], second: Sequence[Expr], subject: str) -> Iterator[_Claim]:
    if len(first) != len(second):
        raise Malformed(f"one has {len(first)} {subject}, and the other {len(second)}")
    for left, right in zip(first, second, strict=True):
        yield _Claim(left, "==", right, subject)


def _urgency(problem: Problem) -> tuple[bool, bool, int]:
    """Counterexamples come first, and of those the simplest, which tends to be the cause of the rest."""
    return problem.status != "refuted", problem.witness is None, len(problem.witness or ())
