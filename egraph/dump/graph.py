"""The e-graph as users see it: add values, saturate, extract, and dump."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, overload

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.cost import DEFAULT_COST, Cost
from ..expr.foreign import is_sympy
from ..expr.nodes import Expr, ExprLike, Table, Var, as_expr, brief, quote
from ..expr.numpy_functions import NotAnArray
from ..expr.walk import names_in, tables, variables
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.simplifying import simplify_value
from ..layout.values import Value, body_of, named_sizes, parts_of, sizes_of
from ..loops.nest import LoopNest
from ..prover.satisfiability import require_satisfiable
from ..simplifier.arguments import Facts, SymPy, check_facts, check_options, list_facts
from ..simplifier.outcome import UNTRACED, Options, Report, RewriteStep, sum_reports
from .extracting import Extractor, keeps_width
from .history import recover_history
from .members import Members
from .nests import list_leaves, price_nest, record_nest, write_nest
from .recording import Recorder
from .rewriting import FalseRules, UserRules
from .roots import describe_result
from .rule import UserRule, check_rules
from .saturation import saturate
from .script import Script, Term
from .serializing import Serialized, as_json
from .writing import write_value

if TYPE_CHECKING:
    from ..interop.arrays import Array
    from ..program.listing import Listing
    from ..program.plans.plan import Plan
    from ..program.program import Program

V = TypeVar("V", Expr, IndexMap, Layout, LoopNest, "Program")


class Root(NamedTuple, Generic[V]):
    """A value in an e-graph, as `EGraph.add` returns it."""

    value: V
    name: str | None


class _Answer(NamedTuple):
    value: Value
    effort: float
    steps: Sequence[RewriteStep] = ()
    reached: Value | None = None
    """Where the steps end. Extraction may go further."""


class EGraph(NotAnArray):
    """Expressions, index maps, layouts, loop nests and programs, each in a class with what was found equal.

    The facts in `assume` hold for the whole graph. Text among them may name the variables of any value that
    is added before the graph is first saturated or dumped. `rules` lists rules of your own, from `rs.rule`.
    `index_bits` is as for `rs.simplify`.

    >>> import restride as rs
    >>> g = rs.EGraph()
    >>> root = g.add(rs.Layout.from_bit_offset((4, 6), lambda r, k: k * 64 + r * 16, bits=16), name="w")
    >>> g.saturate().stop_reason
    'saturated'
    >>> g.extract(root)
    Layout.column_major((4, 6), bits=16)
    >>> "LeftMajorContiguousElementLayoutLit" in g.to_json()
    True
    """

    def __init__(
        self, *, assume: Facts = (), rules: Iterable[UserRule] = (), index_bits: int | None = None
    ) -> None:
        self._index_bits = check_options(index_bits=index_bits).index_bits
        self._assume = list_facts(assume)
        # Text and SymPy have to wait for their variables. The other facts are checked now.
        built = check_facts([f for f in self._assume if not (isinstance(f, str) or is_sympy(f))])
        self._variables = {var.name: var for var in variables(built)}
        self._tables = {table.name: table for table in tables(built)}
        self._nameable: dict[str, Expr] = {}
        """The sizes that the roots were built from, which a fact may name even if views dropped them."""
        self._script = Script()
        self._given_rules = check_rules(rules)
        self._rules = UserRules(self._script, self._given_rules) if self._given_rules else None
        self._roots: list[tuple[Term | Listing, str | None]] = []
        self._added: list[Value | LoopNest | Listing] = []
        self._saturations: list[tuple[int, float]] = []
        """For each `saturate`, how many values had been added, and its effort."""
        self._names: dict[str, Value | LoopNest | Listing] = {}
        self._programs: dict[Listing, Term] = {}
        """The root of each program in the latest dump."""
        self._as_added: list[tuple[object, Listing]] = []
        """What `add` returned for each program, and how it stood then: it may have grown since."""
        self._answers: dict[Value, _Answer] = {}
        self._nests: dict[LoopNest, tuple[LoopNest, float]] = {}
        """The result for each nest, and the effort that found it."""
        self._findings: Recorder | None = None
        self._effort: float = 0
        self._dump: Serialized | None = None
        self._members: Members | None = None

    @overload
    def add(self, value: Layout | Array, *, name: str | None = None) -> Root[Layout]: ...
    @overload
    def add(self, value: Program, *, name: str | None = None) -> Root[Program]: ...
    @overload
    def add(self, value: LoopNest, *, name: str | None = None) -> Root[LoopNest]: ...
    @overload
    def add(self, value: IndexMap, *, name: str | None = None) -> Root[IndexMap]: ...
    @overload
    def add(self, value: ExprLike | SymPy, *, name: str | None = None) -> Root[Expr]: ...

    def add(self, value: object, *, name: str | None = None) -> object:
        """Put a value in the graph, as written. In a dump it is a root, and `name` may be any string.

        >>> import restride as rs
        >>> rs.EGraph().add(rs.var("i", 8) // 8, name="row")
        Root(value=i // 8, name='row')
        """
        added = _as_value(value, self._variables.values())
        self._insert(added, name)
        root = Root(added if isinstance(added, Value) else value, name)  # type: ignore[type-var]
        if not isinstance(added, Value | LoopNest):
            self._as_added.append((root, added))
        return root

    def _insert(self, added: Value | LoopNest | Listing, name: str | None) -> None:
        if not isinstance(name, str | None):
            raise ArgumentTypeError(f"name is a string, got the {type(name).__name__} {quote(name)}")
        if name is not None and self._names.get(name, added) != added:
            raise ArgumentError(
                f"the name {quote(name)} is taken by `{brief(self._names[name])}`: choose another"
            )
        free, looked_up = _list_declared(added)
        leaves: list[Var | Table] = [*free, *looked_up]
        earlier = [self._variables.get(leaf.name, self._tables.get(leaf.name, leaf)) for leaf in leaves]
        variables([*earlier, *leaves])  # This refuses one name with two meanings.
        if isinstance(added, LoopNest):
            with self._script.all_or_nothing():
                self._roots.append((write_nest(self._script, added), name))
            self._nests.setdefault(added, (added, 0))
        elif not isinstance(added, Value):
            self._roots.append((added, name))
        else:
            with self._script.all_or_nothing():
                self._roots.append((write_value(self._script, added), name))
            self._answers.setdefault(added, _Answer(added, 0))
        self._added.append(added)
        self._variables.update((var.name, var) for var in free)
        self._tables.update((table.name, table) for table in looked_up)
        self._nameable.update(named_sizes(added))
        if name is not None:
            self._names[name] = added
        self._dump = None

    def saturate(self, *, effort: float = 1) -> Report:
        """Run the arithmetic rules on each value, and the layout, tensor and kernel rules on them all.

        `effort` scales every work budget. The report covers all the work that the graph holds.

        >>> import restride as rs
        >>> g = rs.EGraph()
        >>> root = g.add(rs.Layout.strided((4, 6), (6, 1), bits=8))
        >>> g.saturate().matches["strided-to-row-major"] > 0
        True
        """
        with self._dropping_false_rules():
            return self._saturate(effort)

    def _saturate(self, effort: float) -> Report:
        options = check_options(effort=effort, index_bits=self._index_bits)
        facts = self._facts()
        self._findings = findings = self._findings or Recorder(self._script, facts)
        self._dump = None
        for value, known in self._answers.items():
            if known.effort < options.effort:
                steps: list[RewriteStep] = []
                found = _simplify_root(value, findings, options._replace(on_steps=steps.extend))
                new, old = body_of(found), body_of(known.value)
                is_worse = known.effort and DEFAULT_COST(*new) > DEFAULT_COST(*old)
                answer = known if is_worse else _Answer(found, 0, steps, found)
                self._answers[value] = answer._replace(effort=options.effort)
        for nest, (best, spent) in self._nests.items():
            if spent < options.effort:
                result = record_nest(nest, findings, options)
                self._nests[nest] = min([result, *[best] * bool(spent)], key=price_nest), options.effort
        self._saturations.append((len(self._added), options.effort))
        self._effort = max(self._effort, options.effort)
        rewritten = self._apply_user_rules(findings, options)
        self._dump, report = self._run_rules()
        return sum_reports([report, *rewritten, *findings.reports])._replace(nodes=report.nodes)

    @overload
    def extract(self, root: Root[Program] | Program, *, cost: None = None) -> Plan: ...
    @overload
    def extract(self, root: Root[V], *, cost: Cost | None = None) -> V: ...
    @overload
    def extract(self, root: LoopNest, *, cost: Cost | None = None) -> LoopNest: ...
    @overload
    def extract(self, root: Value | str, *, cost: Cost | None = None) -> Value: ...

    def extract(self, root: object, *, cost: Cost | None = None) -> object:
        """The cheapest value found equal to a root, which may also be given by its name or its value.

        It is read from the root's class, and is never dearer than `rs.simplify` with the same `cost`. Until
        `saturate` has run on it, it is the value as it was added. For a program it is its plan.

        >>> import restride as rs
        >>> g = rs.EGraph()
        >>> root = g.add((rs.var("i", 4) * 8 + rs.var("j", 8)) // 8)
        >>> _ = g.saturate()
        >>> g.extract(root)
        i
        """
        options = check_options(cost=cost, index_bits=self._index_bits)
        value = self._look_up(root)
        if isinstance(value, LoopNest):
            return self._extract_nest(value, options)
        if not isinstance(value, Value):
            if cost is not None:
                raise ArgumentError(
                    "cost prices index arithmetic: for a program, see the options of its plan"
                )
            from ..program.planner.planning import make_plan

            return make_plan(value)
        answer = self._answers[value]
        findings, known = self._findings, [answer.value]
        if findings is None or not answer.effort:
            return value
        if options.cost != DEFAULT_COST:  # What the simplifier selects under this cost joins the class.
            written = len(self._script.commands)
            known.insert(0, _simplify_root(value, findings, options._replace(effort=answer.effort)))
            if len(self._script.commands) > written:
                self._dump = None
        dump = self._refresh_dump()
        if self._members is None or self._members.dump is not dump:
            self._members = Members(dump)
        extractor = Extractor(self._members, self._script, options, is_exact=findings.is_exact)
        return extractor.extract(value, known, _facts_for(value, findings))

    def _extract_nest(self, nest: LoopNest, options: Options) -> LoopNest:
        """A part's price depends on its loop, which a class does not know. So the simplifier chooses."""
        best, effort = self._nests[nest]
        if self._findings is None or not effort or options.cost == DEFAULT_COST:
            return best
        self._dump = None
        return record_nest(nest, self._findings, options._replace(effort=effort))

    def to_json(self) -> str:
        """The whole e-graph in egraph-serialize's JSON form, which docs/reference/dumps.md describes.

        >>> import json, restride as rs
        >>> g = rs.EGraph()
        >>> root = g.add(rs.var("i", 8) + 1)
        >>> json.loads(g.to_json())["restride"]["vars"]
        {'i': 8}
        """
        facts = self._findings.everywhere.facts if self._findings else self._facts()
        dump = self._refresh_dump()
        roots = [
            (root if isinstance(root, Term) else self._programs[root], name) for root, name in self._roots
        ]
        described = {value: self._describe(value) for value in dict.fromkeys(self._added)}
        results = [described[value][0] for value in self._added]
        steps = [described[value][1] for value in self._added]
        return as_json(dump, roots, list(self._variables.values()), facts, results, steps, self._added)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "arguments": {"assume": self._assume, "rules": self._given_rules, "index_bits": self._index_bits},
            "added": [(value, name) for value, (_, name) in zip(self._added, self._roots, strict=True)],
            "saturations": self._saturations,
            "programs": self._as_added,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Do it all again, in the same order."""
        state = state if "added" in state else recover_history(state)
        EGraph.__init__(self, **state["arguments"])
        for count, effort in [*state["saturations"], (len(state["added"]), 0)]:
            for value, name in state["added"][len(self._added) : count]:
                self._insert(value, name)
            if effort:
                self._saturate(effort)
        self._as_added = list(state["programs"])

    def __repr__(self) -> str:
        return f"<EGraph of {len(self._roots)} root{'' if len(self._roots) == 1 else 's'}>"

    def _repr_svg_(self) -> str | None:
        from ..viewer.notebook import render_svg

        return render_svg(self)

    def _repr_html_(self) -> str | None:
        from ..viewer.notebook import render_html

        return render_html(self)

    def _describe(
        self,
        value: Value | LoopNest | Listing,
    ) -> tuple[tuple[str, str, float, float], Sequence[RewriteStep]]:
        if isinstance(value, Value):
            result, (_, _, steps, reached) = self.extract(value), self._answers[value]
            if isinstance(result, Expr) and isinstance(reached, Expr) and reached is not result:
                steps = [*steps, RewriteStep(reached, result, UNTRACED)]
            return describe_result(value, result), steps
        if isinstance(value, LoopNest):
            best = self._nests[value][0]
            return (str(value), str(best), price_nest(value), price_nest(best)), ()
        from ..program.planner.planning import describe_plan

        seen = self._saturations[-1][0] if self._saturations else 0
        return describe_plan(value, is_planned=value in self._added[:seen]), ()

    def _apply_user_rules(self, findings: Recorder, options: Options) -> list[Report]:
        if self._rules is None or not options.effort:
            return []
        best, report = self._rules.apply(
            {value: (answer.value, answer.steps) for value, answer in self._answers.items()},
            list(self._variables.values()),
            findings.everywhere,
            lambda value, asked: _simplify_root(value, findings, asked),
            options,
        )
        for value, (form, steps) in best.items():
            old = self._answers[value]
            if form != old.value and keeps_width(
                value, form, _facts_for(value, findings), options.index_bits
            ):
                self._answers[value] = _Answer(form, old.effort, steps, form)
        return [report]

    @contextlib.contextmanager
    def _dropping_false_rules(self) -> Iterator[None]:
        """A union cannot be undone, so the graph is made again without the rules behind a false one."""
        try:
            yield
        except FalseRules as error:
            state, errors = self.__getstate__(), [error]
            while True:
                arguments = state["arguments"]
                arguments["rules"] = [rule for rule in arguments["rules"] if rule not in errors[-1].rules]
                try:
                    self.__setstate__(state)
                    break
                except FalseRules as another:
                    errors.append(another)
            causes = "; ".join(map(str, errors))
            raise ArgumentError(f"{causes}. The e-graph has dropped each rule named here") from None

    def _refresh_dump(self) -> Serialized:
        if self._dump is None:
            with self._dropping_false_rules():
                self._dump, _ = self._run_rules()
        return self._dump

    def _run_rules(self) -> tuple[Serialized, Report]:
        programs = dict.fromkeys(root for root, _ in self._roots if not isinstance(root, Term))
        blaming = self._rules.blaming() if self._rules else contextlib.nullcontext()
        if not programs:
            with blaming:
                return saturate(self._script, self._effort)
        from ..program.planner.saturating import TensorRules

        lowering = TensorRules(self._script.copy())  # Its answers belong to one run of the rules.
        self._programs = {listing: lowering.add(listing).root for listing in programs}
        with blaming:
            return saturate(lowering.script, self._effort, lowering)

    def _facts(self) -> tuple[Expr, ...]:
        declared = list(self._variables.values())
        facts = check_facts(self._assume, [*declared, *self._tables.values()], self._nameable)
        require_satisfiable(facts, declared)
        return facts

    def _look_up(self, root: object) -> Value | LoopNest | Listing:
        if isinstance(root, str):
            if root not in self._names:
                names = brief(", ".join(map(repr, self._names))) or "none"
                raise ArgumentError(f"no root is named {quote(root)} (the names are: {names})")
            return self._names[root]
        for returned, listing in self._as_added:
            if returned is root:
                return listing
        value = _as_value(root.value if isinstance(root, Root) else root, self._variables.values())
        if (
            value not in self._answers
            and value not in self._nests
            and all(value != root for root, _ in self._roots)
        ):
            raise ArgumentError(f"`{brief(value)}` is not in this e-graph: pass what its `add` returned")
        return value


def _as_value(value: object, known: Iterable[Var]) -> Value | LoopNest | Listing:
    from ..interop.arrays import layout_if_array
    from ..program.program import Program

    if isinstance(value, Program):
        return value._listing()
    if is_sympy(value):
        from ..interop.sympy.asking import convert_terms

        (value,), _ = convert_terms([value], None, known)
    value = layout_if_array(value)
    if isinstance(value, Layout | IndexMap | LoopNest):
        return value
    if isinstance(value, bool) or hasattr(value, "__index__") or isinstance(value, Expr):
        return as_expr(value)
    advice = "; read text with rs.parse(text, vars=...)" if isinstance(value, str) else ""
    raise ArgumentTypeError(
        "an e-graph holds expressions, index maps, layouts, loop nests and programs, "
        f"got the {type(value).__name__} {quote(value)}{advice}"
    )


def _list_declared(added: Value | LoopNest | Listing) -> tuple[Sequence[Var], Sequence[Table]]:
    if isinstance(added, LoopNest):
        leaves = list_leaves(added)
        return [leaf for leaf in leaves if isinstance(leaf, Var)], tables(leaves)
    return (sizes_of(added), tables(parts_of(added))) if isinstance(added, Value) else (added.sizes(), [])


def _facts_for(value: Value, findings: Recorder) -> list[Expr]:
    """A variable of a fact is never a coordinate, whatever its name."""
    bound = set() if isinstance(value, Expr) else {coord.name for coord in value.coords}
    return [fact for fact in findings.everywhere.facts if bound.isdisjoint(names_in([fact]))]


def _simplify_root(value: Value, findings: Recorder, options: Options) -> Value:
    """The answer to the value's own question, which is written into the graph as a start for extraction."""
    if isinstance(value, Expr):
        return findings.about_expr(value, options)
    result, report = simplify_value(value, _facts_for(value, findings), options)
    findings.reports.append(report)
    findings.about_value(value, result, options._replace(on_steps=None))  # Only its own question has steps.
    return result
