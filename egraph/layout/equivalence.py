"""Are two expressions, two index maps or two layouts the same function?"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..errors import ContradictionError, InternalError, UndefinedError
from ..expr.definedness import definedness
from ..expr.functions import eq, logical_and, logical_or, ne
from ..expr.intervals import intervals, may_be_undefined
from ..expr.nodes import Const, Expr, Var, as_expr, brief, const
from ..expr.walk import evaluate, postorder, substitute
from ..prover.entries import fill_entries, list_room, unknown_tables
from ..prover.verdict import Verdict
from ..simplifier.claims import nonempty
from ..simplifier.domain import Domain
from .index_map import IndexMap
from .layout import FORMULA_FORMS, Layout, address
from .masks import ALWAYS, NEVER
from .shapes import Shape, coordinates, is_empty
from .values import Value, extents_of, parts_of, valid_at

_METHODS = ("arithmetic", "e-graph", "enumeration", "z3")
"""A proof of several parts is named after the last of these that any part needed."""
_WORK_FOR_SIZES = 10_000


def decide_equivalence(a: Value, b: Value, domain: Domain) -> Verdict:
    """For two values of one kind. The domain has all their variables, other than the coordinates."""
    parts = [part for side in (a, b) for part in ([side] if isinstance(side, Expr) else parts_of(side))]
    verdict = _compare(a, b, domain.assuming(list_room(unknown_tables(parts))))
    if verdict.status == "proved" and domain.facts:
        # The proof had more work than the first look at the facts, and may rest on their contradiction.
        emptiness = domain.decide(const(0))
        if emptiness.status == "proved":
            listed = brief(", ".join(f"`{brief(fact)}`" for fact in domain.facts), 400)
            raise ContradictionError(f"the facts {listed} contradict each other or the ranges: drop one")
    return verdict


def _compare(a: Value, b: Value, domain: Domain) -> Verdict:
    if isinstance(a, Expr) or isinstance(b, Expr):
        return combine_verdicts(decide_agreement(as_expr(a), as_expr(b), domain))
    if len(a.shape) != len(b.shape):
        return _anywhere(domain, "rank", a, b)
    if isinstance(a, Layout) and isinstance(b, Layout) and a.bits != b.bits:
        return _anywhere(domain, "width", a, b)
    if isinstance(a, IndexMap) and isinstance(b, IndexMap) and len(a.source) != len(b.source):
        return _anywhere(domain, "source", a, b)
    frame = combine_verdicts(_frames(domain, a, b))
    if frame.status == "refuted" or is_empty(a.shape) or is_empty(b.shape):
        return frame
    # Even if the shapes were not proved equal, a coordinate of both can refute.
    facts, coords = nonempty(a.shape), coordinates(a.shape, domain.sizes)
    if frame.status == "unknown":
        facts += [eq(first, second) for first, second in zip(a.shape, b.shape, strict=True)]
    inside = combine_verdicts([frame, combine_verdicts(_contents(domain.assuming(facts), a, b, coords))])
    if (point := inside._point) is None:
        return inside
    reading = [*domain.sizes, *domain.facts, *facts, *_list_extents(a, b)]
    reading += [part for side in (a, b) for part in (valid_at(side, coords), *read_at(side, coords))]
    point = fill_entries({var.name: 0 for var in coords} | point, reading)
    first, second = (
        (value_at(valid_at(side, coords), point), values_at(side, coords, point)) for side in (a, b)
    )
    if first == second:
        raise InternalError(f"the two sides agree at the witness {brief(point)}: this is a fault in restride")
    return Verdict("refuted", point, inside.method)._shrinking(
        lambda: [*domain.facts, *facts, _difference(a, b, coords)], reading, coords
    )


def _difference(a: Value, b: Value, coords: Sequence[Var]) -> Expr:
    """Non-zero where the masks differ, or any entry does or has a value on one side only."""
    ways = []
    for left, right in zip(read_at(a, coords), read_at(b, coords), strict=True):
        has_left, has_right = definedness(left), definedness(right)
        ways.append(logical_or(ne(has_left, has_right), logical_and(has_left, ne(left, right))))
    first, second = valid_at(a, coords), valid_at(b, coords)
    return logical_or(ne(first, second), logical_and(first, logical_or(0, *ways)))


def combine_verdicts(verdicts: Iterable[Verdict]) -> Verdict:
    """The first refutation, else the first "unknown", else a proof."""
    found = [Verdict("proved", None, _METHODS[0])]
    for verdict in verdicts:
        if verdict.status == "refuted":
            return verdict
        found.append(verdict)
    unknown = [verdict for verdict in found if verdict.status == "unknown"]
    return unknown[0] if unknown else max(found, key=lambda verdict: _METHODS.index(verdict.method))


def decide_agreement(a: Expr, b: Expr, domain: Domain, coords: Sequence[Expr] = ()) -> Iterator[Verdict]:
    """The verdicts that together say that both are defined at the same points, and equal there."""
    if a is b:
        return
    yield domain.decide(eq(a, b), coords)
    if _may_be_undefined([a, b]) and (first := definedness(a)) is not (second := definedness(b)):
        yield domain.decide(eq(first, second), [*coords, a, b])


def _may_be_undefined(roots: Sequence[Expr]) -> bool:
    ranges = intervals(roots)
    return any(may_be_undefined(expr, ranges) for expr in postorder(roots))


def _anywhere(domain: Domain, difference: str, *sides: Layout | IndexMap) -> Verdict:
    """A difference that no size changes. Any sizes show it."""
    found = domain._replace(work=max(domain.work, _WORK_FOR_SIZES)).decide(const(0), _list_extents(*sides))
    return Verdict("refuted", found.witness or {}, difference)


def _list_extents(*sides: Layout | IndexMap) -> list[Expr]:
    """The symbolic ones. A witness has the entries of tables that they read, so that its shapes are known."""
    return [extent for side in sides for extent in extents_of(side) if not isinstance(extent, Const)]


def _frames(domain: Domain, a: Layout | IndexMap, b: Layout | IndexMap) -> Iterator[Verdict]:
    """Whether the shapes agree, and the sources of index maps."""
    shapes = {"shape": (a.shape, b.shape)}
    if isinstance(a, IndexMap) and isinstance(b, IndexMap):
        shapes["source"] = a.source, b.source
    for name, (first, second) in shapes.items():
        for extents in zip(first, second, strict=True):
            if isinstance(extents[0], int) and isinstance(extents[1], int) and extents[0] != extents[1]:
                verdict = _anywhere(domain, name, a, b)
            else:
                left, right = map(as_expr, extents)
                verdict = combine_verdicts(decide_agreement(left, right, domain, _list_extents(a, b)))
            if (point := verdict.witness) is not None:
                lone = _lone_coordinate(first, second, domain, point) if name == "shape" else {}
                verdict = Verdict("refuted", lone | point, name)
            yield verdict


def _lone_coordinate(a: Shape, b: Shape, domain: Domain, point: Mapping[str, int]) -> dict[str, int]:
    """A coordinate that only one of the shapes has at these sizes, if there is one."""
    if len(point) < len(domain.sizes):
        return {}
    first, second = ([value_at(as_expr(extent), point) or 0 for extent in shape] for shape in (a, b))
    names = [var.name for var in coordinates(a, domain.sizes)]
    for own, other in ((first, second), (second, first)):
        longer = [axis for axis in range(len(names)) if own[axis] > other[axis]]
        if longer and all(own):
            return dict.fromkeys(names, 0) | {names[longer[0]]: other[longer[0]]}
    return {}


def _contents(
    domain: Domain, a: Layout | IndexMap, b: Layout | IndexMap, coords: Sequence[Var]
) -> Iterator[Verdict]:
    """Whether two values of one shape give the same for each coordinate."""
    masks = valid_at(a, coords), valid_at(b, coords)
    if masks != (ALWAYS, ALWAYS):
        yield from decide_agreement(*masks, domain, coords)
        if NEVER in masks:
            return
        domain = domain.assuming(dict.fromkeys(mask for mask in masks if mask is not ALWAYS))
    if isinstance(a, Layout) and isinstance(b, Layout) and {a.form, b.form}.isdisjoint(FORMULA_FORMS):
        first, second = ([as_expr(part) for part in _start_and_strides(side)] for side in (a, b))
        if not (any(part.args for part in (*first, *second)) and _may_be_undefined([*first, *second])):
            yield from _strided_contents(domain, first, second, coords)
            return
    for left, right in zip(read_at(a, coords), read_at(b, coords), strict=True):
        yield from decide_agreement(left, right, domain, coords)


def _start_and_strides(layout: Layout) -> Shape:
    assert layout.offset is not None and layout.strides is not None
    return layout.offset, *layout.strides


def _strided_contents(
    domain: Domain, a: Sequence[Expr], b: Sequence[Expr], coords: Sequence[Var]
) -> Iterator[Verdict]:
    """Linear addresses agree if they do at the origin and one step along each axis, however long it is."""
    for coord, left, right in zip((None, *coords), a, b, strict=True):
        extent = None if coord is None else coord.high
        if left is right or extent is const(1):
            continue
        verdict = Verdict("refuted", {}, "arithmetic")
        if domain.sizes or left.args or right.args:
            facts = [] if extent is None else [extent > 1]
            if coord is not None and a[0] is not b[0]:  # Unequal starts could make up for unequal strides.
                facts.append(eq(a[0], b[0]))
            verdict = domain.assuming(facts).decide(eq(left, right))
        if (point := verdict._point) is not None and coord is not None:
            verdict = Verdict("refuted", {coord.name: 1} | point, verdict.method)
        yield verdict


def read_at(side: Value, coords: Sequence[Expr]) -> list[Expr]:
    """What a value gives for a coordinate: itself, its entries, or its address in bits."""
    if isinstance(side, Layout):
        return [as_expr(address(side, coords))]
    if isinstance(side, IndexMap):
        return substitute(side.entries, dict(zip(side.coords, coords, strict=True)))
    return [side]


def values_at(side: Value, coords: Sequence[Var], point: Mapping[str, int]) -> list[int | None]:
    """What one side gives at a witness: its value, its entries, or its address in bits.

    In padding it gives no values at all.
    """
    if value_at(valid_at(side, coords), point) == 0:
        return []
    return [value_at(expr, point) for expr in read_at(side, coords)]


def value_at(expr: Expr, point: Mapping[str, int]) -> int | None:
    """None where the expression is undefined."""
    try:
        return evaluate(expr, point)
    except UndefinedError:
        return None
