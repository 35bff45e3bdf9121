"""Are two expressions, two index maps or two layouts the same function?"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..errors import ArgumentTypeError, ContradictionError, InternalError, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import eq
from ..expr.intervals import intervals, may_be_undefined
from ..expr.nodes import Expr, ExprLike, Var, as_expr, brief, const, quote
from ..expr.parsing import Ranges, as_expression, declare
from ..expr.walk import evaluate, postorder, substitute, variables
from ..interop.arrays import Array, layouts_if_arrays
from ..prover.satisfiability import require_satisfiable
from ..prover.verdict import Verdict
from ..simplifier.arguments import Facts, SymPy, check_facts, without_sympy
from ..simplifier.claims import nonempty
from ..simplifier.deciding import check_work, decide
from .index_map import IndexMap
from .layout import Layout, address
from .shapes import Shape, coordinates, is_empty
from .values import named_sizes

Comparable: TypeAlias = "Layout | Array | IndexMap | ExprLike | SymPy | str"
Side: TypeAlias = Layout | IndexMap | Expr

_METHODS = ("arithmetic", "e-graph", "enumeration", "z3")
"""A proof of several parts is named after the last of these that any part needed."""
_WORK_FOR_SIZES = 10_000


class Comparison(NamedTuple):
    """Two checked values of one kind, and the domain on which they are compared."""

    a: Side
    b: Side
    free: Sequence[Var]
    """Every variable of the question, other than the coordinates."""
    facts: Sequence[Expr]

    @property
    def coords(self) -> tuple[Var, ...]:
        return () if isinstance(self.a, Expr) else coordinates(self.a.shape, self.free)


def equivalent(
    a: Comparable,
    b: Comparable,
    *,
    vars: Ranges | None = None,
    assume: Facts = (),
    work: int | None = None,
) -> Verdict:
    """Whether two expressions, two index maps or two layouts agree at every point and for every size.

    Layouts agree in shape, width and each coordinate's bit address; index maps in shape, source and entries.
    A point at which only one side is defined refutes. `vars` gives the ranges for text, as in `parse`, and
    `assume` lists conditions that hold. The verdict is "unknown" if a search needs more than `work` steps.
    An array stands for its `Layout.of`, so it counts from its own first element.

    >>> equivalent("(i*8 + j) // 8", "i", vars={"i": 4, "j": 8}).status
    'proved'
    >>> rows = Layout.row_major((2, 3), bits=16)
    >>> equivalent(rows, Layout.column_major((2, 3), bits=16)).witness
    {'c1': 1, 'c0': 0}
    """
    return decide_equivalence(check_comparison(a, b, vars, assume), work)


def check_comparison(a: Comparable, b: Comparable, ranges: Ranges | None, assume: Facts) -> Comparison:
    """The arguments of `equivalent`, checked. Text may also name the variables of the other side."""
    (a, b), ranges, assume = without_sympy(layouts_if_arrays(a, b), ranges, assume)
    if _kind(a) != _kind(b):
        raise ArgumentTypeError(
            f"cannot compare {_kind(a)}, {brief(a)}, with {_kind(b)}, {brief(b)}: give two of one kind"
        )
    declared = list(declare(ranges).values())
    built = [part for side in (a, b) if not isinstance(side, str) for part in _free_parts(side)]
    names = {var.name: var for var in variables([*declared, *built])}
    first, second = (
        side if isinstance(side, Layout | IndexMap) else as_expression(side, names) for side in (a, b)
    )
    facts = check_facts(assume, (), named_sizes(a, b) | names)
    free = variables([*names.values(), *facts])
    require_satisfiable(facts, free)
    return Comparison(first, second, free, facts)


def _kind(side: object) -> str:
    if isinstance(side, Layout | IndexMap):
        return "a layout" if isinstance(side, Layout) else "an index map"
    if not (isinstance(side, Expr | str) or hasattr(side, "__index__")):
        raise ArgumentTypeError(
            "only expressions, index maps, layouts and arrays can be compared, "
            f"got the {type(side).__name__} {quote(side)}"
        )
    return "an expression"


def _free_parts(side: Layout | IndexMap | ExprLike) -> list[Expr]:
    if not isinstance(side, Layout | IndexMap):
        return [as_expr(side)]
    extents = (*side.shape, *side.source) if isinstance(side, IndexMap) else side.shape
    body = side.entries if isinstance(side, IndexMap) else side.exprs
    bound = set(side.coords) if isinstance(side, IndexMap) or not _is_strided(side) else set()
    read = [part for part in postorder(body) if isinstance(part, Var) and part not in bound]
    return [*[extent for extent in extents if isinstance(extent, Expr)], *read]


def decide_equivalence(question: Comparison, work: int | None) -> Verdict:
    work = check_work(work)
    verdict = _compare(question, work)
    if verdict.status == "proved" and question.facts:
        # The proof had more work than the first look at the facts, and may rest on their contradiction.
        emptiness = decide(const(0), question.facts, work=work, over=question.free)
        if emptiness.status == "proved":
            listed = brief(", ".join(f"`{brief(fact)}`" for fact in question.facts), 400)
            raise ContradictionError(f"the facts {listed} contradict each other or the ranges: drop one")
    return verdict


def _compare(question: Comparison, work: int) -> Verdict:
    a, b = question.a, question.b
    if isinstance(a, Expr) or isinstance(b, Expr):
        return _all(_agreement(as_expr(a), as_expr(b), question.facts, question.free, work))
    if len(a.shape) != len(b.shape):
        return _anywhere(question, "rank", work)
    if isinstance(a, Layout) and isinstance(b, Layout) and a.bits != b.bits:
        return _anywhere(question, "width", work)
    if isinstance(a, IndexMap) and isinstance(b, IndexMap) and len(a.source) != len(b.source):
        return _anywhere(question, "source", work)
    frame = _all(_frames(question, a, b, work))
    if frame.status == "refuted" or is_empty(a.shape) or is_empty(b.shape):
        return frame
    # Even if the shapes were not proved equal, a coordinate of both can refute.
    facts = [*question.facts, *nonempty(a.shape)]
    if frame.status == "unknown":
        facts += [eq(first, second) for first, second in zip(a.shape, b.shape, strict=True)]
    inside = _all([frame, _all(_contents(question._replace(facts=facts), a, b, work))])
    if (point := inside.witness) is None:
        return inside
    point = {var.name: 0 for var in question.coords} | point
    if values_at(a, question, point) == values_at(b, question, point):
        raise InternalError(f"the two sides agree at the witness {brief(point)}: this is a fault in restride")
    return Verdict("refuted", point, inside.method)


def _all(verdicts: Iterable[Verdict]) -> Verdict:
    """The first refutation, else the first "unknown", else a proof."""
    found = [Verdict("proved", None, _METHODS[0])]
    for verdict in verdicts:
        if verdict.status == "refuted":
            return verdict
        found.append(verdict)
    unknown = [verdict for verdict in found if verdict.status == "unknown"]
    return unknown[0] if unknown else max(found, key=lambda verdict: _METHODS.index(verdict.method))


def _agreement(a: Expr, b: Expr, facts: Sequence[Expr], over: Sequence[Var], work: int) -> Iterator[Verdict]:
    """The verdicts that together say that both are defined at the same points, and equal there."""
    if a is b:
        return
    yield decide(eq(a, b), facts, work=work, over=over)
    if _may_be_undefined([a, b]) and (first := definedness(a)) is not (second := definedness(b)):
        yield decide(eq(first, second), facts, work=work, over=over)


def _may_be_undefined(roots: Sequence[Expr]) -> bool:
    ranges = intervals(roots)
    return any(may_be_undefined(expr, ranges) for expr in postorder(roots))


def _anywhere(question: Comparison, difference: str, work: int) -> Verdict:
    """A difference that no size changes. Any sizes show it."""
    found = decide(const(0), question.facts, work=max(work, _WORK_FOR_SIZES), over=question.free)
    return Verdict("refuted", found.witness or {}, difference)


def _frames(question: Comparison, a: Layout | IndexMap, b: Layout | IndexMap, work: int) -> Iterator[Verdict]:
    """Whether the shapes agree, and the sources of index maps."""
    shapes = {"shape": (a.shape, b.shape)}
    if isinstance(a, IndexMap) and isinstance(b, IndexMap):
        shapes["source"] = a.source, b.source
    for name, (first, second) in shapes.items():
        for extents in zip(first, second, strict=True):
            if isinstance(extents[0], int) and isinstance(extents[1], int) and extents[0] != extents[1]:
                verdict = _anywhere(question, name, work)
            else:
                left, right = map(as_expr, extents)
                verdict = _all(_agreement(left, right, question.facts, question.free, work))
            if (point := verdict.witness) is not None:
                lone = _lone_coordinate(first, second, question, point) if name == "shape" else {}
                verdict = Verdict("refuted", lone | point, name)
            yield verdict


def _lone_coordinate(a: Shape, b: Shape, question: Comparison, point: Mapping[str, int]) -> dict[str, int]:
    """A coordinate that only one of the shapes has at these sizes, if there is one."""
    if len(point) < len(question.free):
        return {}
    first, second = ([value_at(as_expr(extent), point) or 0 for extent in shape] for shape in (a, b))
    names = [var.name for var in question.coords]
    for own, other in ((first, second), (second, first)):
        longer = [axis for axis in range(len(names)) if own[axis] > other[axis]]
        if longer and all(own):
            return dict.fromkeys(names, 0) | {names[longer[0]]: other[longer[0]]}
    return {}


def _contents(
    question: Comparison, a: Layout | IndexMap, b: Layout | IndexMap, work: int
) -> Iterator[Verdict]:
    """Whether two values of one shape give the same for each coordinate."""
    coords = question.coords
    if isinstance(a, Layout) and isinstance(b, Layout) and _is_strided(a) and _is_strided(b):
        first, second = ([as_expr(part) for part in _start_and_strides(side)] for side in (a, b))
        if not (question.free and _may_be_undefined([*first, *second])):
            yield from _strided_contents(question, first, second, work)
            return
    for left, right in zip(_at(a, coords), _at(b, coords), strict=True):
        yield from _agreement(left, right, question.facts, [*question.free, *coords], work)


def _is_strided(layout: Layout) -> bool:
    return layout.form in ("row_major", "column_major", "strided")


def _start_and_strides(layout: Layout) -> Shape:
    assert layout.offset is not None and layout.strides is not None
    return layout.offset, *layout.strides


def _strided_contents(
    question: Comparison, a: Sequence[Expr], b: Sequence[Expr], work: int
) -> Iterator[Verdict]:
    """Linear addresses agree if they do at the origin and one step along each axis, however long it is."""
    for coord, left, right in zip((None, *question.coords), a, b, strict=True):
        extent = None if coord is None else coord.high
        if left is right or extent is const(1):
            continue
        verdict = Verdict("refuted", {}, "arithmetic")
        if question.free:
            facts = [*question.facts, *([] if extent is None else [extent > 1])]
            if coord is not None and a[0] is not b[0]:  # Unequal starts could make up for unequal strides.
                facts.append(eq(a[0], b[0]))
            verdict = decide(eq(left, right), facts, work=work, over=question.free)
        if (point := verdict.witness) is not None and coord is not None:
            verdict = Verdict("refuted", {coord.name: 1} | point, verdict.method)
        yield verdict


def _at(side: Side, coords: Sequence[Expr]) -> list[Expr]:
    """What a value gives for a coordinate: itself, its entries, or its address in bits."""
    if isinstance(side, Layout):
        return [as_expr(address(side, coords))]
    if isinstance(side, IndexMap):
        return substitute(side.entries, dict(zip(side.coords, coords, strict=True)))
    return [side]


def values_at(side: Side, question: Comparison, point: Mapping[str, int]) -> list[int | None]:
    """What one side gives at a witness: its value, its entries, or its address in bits."""
    return [value_at(expr, point) for expr in _at(side, question.coords)]


def value_at(expr: Expr, point: Mapping[str, int]) -> int | None:
    """None where the expression is undefined."""
    try:
        return evaluate(expr, point)
    except UndefinedError:
        return None
