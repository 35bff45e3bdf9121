"""The questions that end in a verdict, about values of any kind."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.dialects import get_dialect
from ..expr.functions import where
from ..expr.nodes import Expr, Table, Var, brief, quote
from ..expr.parsing import Ranges, declare, read_unfolded
from ..expr.translating import translate
from ..expr.walk import names_in, postorder, variables
from ..interop.arrays import Array, is_array, layouts_if_arrays
from ..layout.equivalence import decide_equivalence
from ..layout.index_map import IndexMap
from ..layout.layout import Layout, live_sizes
from ..layout.masks import ALWAYS
from ..layout.properties.placement import check_domain
from ..layout.properties.widths import decide_fit
from ..layout.values import Value, formula_of, named_sizes, parts_of
from ..loops.nest import LoopNest
from ..prover.satisfiability import require_satisfiable
from ..prover.verdict import Verdict
from ..simplifier.arguments import Facts, check_facts, check_satisfiable_facts
from ..simplifier.deciding import check_work
from ..simplifier.domain import Domain
from .reading import ValueLike, as_value, read_arguments, read_dialect, read_value

if TYPE_CHECKING:
    from ..loops.walking import Comparison

_WIDEST = 256


def equivalent(
    a: ValueLike | LoopNest,
    b: ValueLike | LoopNest,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    work: int | None = None,
) -> Verdict:
    """Whether two expressions, index maps, layouts or loop nests agree at every point and for every size.

    Layouts agree in shape, width and each coordinate's bit address; index maps in shape, source and entries.
    With padding, the masks agree, and addresses or entries count only where there is an element.
    Loop nests make the same visits in the same order.
    A point at which only one side is defined refutes. `vars` and `dialect` are for text, as in `parse`, and
    `assume` lists conditions that hold. The verdict is "unknown" if a search needs more than `work` steps.
    An array stands for its `Layout.of`, so it counts from its own first element.

    >>> equivalent("(i*8 + j) // 8", "i", vars={"i": 4, "j": 8}).status
    'proved'
    >>> rows = Layout.row_major((2, 3), bits=16)
    >>> equivalent(rows, Layout.column_major((2, 3), bits=16)).witness
    {'c1': 1, 'c0': 0}
    """
    (a, b), assume = read_dialect([a, b], vars, assume, dialect)
    if (nests := compare_if_nests(a, b, vars, assume, work)) is not None:
        return nests.verdict
    return decide_equivalence(*read_pair(a, b, vars, assume, work))


def compare_if_nests(
    a: object, b: object, ranges: Ranges | None, assume: Facts, work: int | None
) -> Comparison | None:
    if not (isinstance(a, LoopNest) and isinstance(b, LoopNest)):
        return None
    from ..loops.equivalence import compare_nests

    return compare_nests(a, b, assume, work, declare(ranges))


def read_pair(
    a: Any, b: Any, ranges: Ranges | None, assume: Facts, work: int | None
) -> tuple[Value, Value, Domain]:
    """The arguments of `equivalent`, checked. Text may also name the variables of the other side."""
    sides, declared, assume = read_arguments(layouts_if_arrays(a, b), ranges, assume)
    kinds = [_kind(side) for side in sides]
    if kinds[0] != kinds[1]:
        raise ArgumentTypeError(
            f"cannot compare {kinds[0]}, {brief(sides[0])}, with {kinds[1]}, {brief(sides[1])}: "
            "give two of one kind"
        )
    built = [var for side in sides if not isinstance(side, str) for var in _find_sizes(as_value(side, {}))]
    names = names_in([*declared.values(), *built])
    first, second = (as_value(side, names) for side in sides)
    facts = check_facts(assume, (), named_sizes(*sides) | names)
    free = variables([*names.values(), *facts])
    require_satisfiable(facts, list(names.values()))
    return first, second, Domain(free, facts, check_work(work))


def _find_sizes(value: Value) -> list[Expr]:
    """`sizes_of` refuses a huge formula, but two that are identical are equal without any search."""
    if isinstance(value, Expr):
        return [value]
    coords = set(value.coords)
    return [
        part for part in postorder(parts_of(value)) if isinstance(part, Var | Table) and part not in coords
    ]


def _kind(side: object) -> str:
    if isinstance(side, LoopNest):
        return "a loop nest"
    if isinstance(side, Layout | IndexMap):
        return "a layout" if isinstance(side, Layout) else "an index map"
    if not (isinstance(side, Expr | str) or hasattr(side, "__index__")):
        advice = "; for a function, compare rs.trace(function, shape)" if callable(side) else ""
        raise ArgumentTypeError(
            "only expressions, index maps, layouts, arrays and loop nests can be compared, "
            f"got the {type(side).__name__} {quote(side)}{advice}"
        )
    return "an expression"


def fits(
    value: ValueLike,
    bits: int = 32,
    *,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    work: int | None = None,
) -> Verdict:
    """Whether every value that is computed on the way, as written, fits a signed integer of this width.

    For a layout these are its coordinates and the parts of its offset, in the unit of its form. A mask
    counts at every coordinate, and what it guards only at the elements.

    >>> fits("i * j // 4", vars={"i": 2**16, "j": 2**16}).witness
    {'i': 32769, 'j': 65535}
    >>> fits("i // 4 * j", vars={"i": 2**16, "j": 2**16}).status
    'proved'
    """
    if isinstance(bits, bool) or not hasattr(bits, "__index__"):
        raise ArgumentTypeError(f"bits is a width, so an integer such as 32; got {quote(bits)}")
    if not 1 <= bits <= _WIDEST:
        raise ArgumentError(f"bits is a width from 1 to {_WIDEST}, such as 32; got {brief(bits)}")
    (given,), assume = read_dialect([value], vars, assume, dialect)
    given, names, assume = read_value(given, vars, assume)
    if isinstance(given, Expr):
        facts = check_satisfiable_facts(assume, [given], names)
        domain = Domain(variables([given, *facts]), facts, check_work(work))
        if isinstance(value, str) and dialect is not None:
            root, _, literals = translate(value, names_in(facts) | names, get_dialect(dialect), folds=False)
        else:
            root, literals = read_unfolded(value, names) if isinstance(value, str) else (given, {})
        return decide_fit([root], int(bits), domain, literals=literals)
    formula = formula_of(given)
    domain = check_domain(
        live_sizes(given) if isinstance(given, Layout) else formula.free, [given], assume, work
    )
    formula = formula.apart_from(domain.sizes)
    roots = formula.exprs
    if formula.valid is not ALWAYS:
        roots = (formula.valid, *(where(formula.valid, root, 0) for root in roots))
    return decide_fit(roots, int(bits), domain, formula.coords)


def overlaps(a: Layout | Array, b: Layout | Array, *, assume: Facts = (), work: int | None = None) -> Verdict:
    """Whether some bit belongs to an element of both layouts, at any size. The widths may differ.

    A proof's witness has the sizes, a coordinate of `a`, and one of `b` under primed names. Two arrays
    are compared at their real addresses.

    >>> import restride as rs
    >>> x = rs.Layout.row_major((6, 10), bits=4)
    >>> overlaps(x[:, :4], x[:, 4:]).status, overlaps(x[1], x[:, 3]).witness
    ('refuted', {'c0': 3, "c0'": 1})
    """
    # Late, as the other questions do without them.
    from ..interop.arrays.reading import read_in_one_buffer
    from ..layout.properties.collisions import decide_overlap

    for value in (a, b):
        if not (isinstance(value, Layout) or is_array(value)):
            raise ArgumentTypeError(
                f"overlaps takes two layouts or arrays, got the {type(value).__name__} {quote(value)}"
            )
    if not (isinstance(a, Layout) and isinstance(b, Layout)):
        check_work(work)
        found = read_in_one_buffer(a, b)
        if isinstance(found, str):
            return Verdict("unknown", None, found)
        if found is None:
            return Verdict("refuted", None, "arithmetic")
        a, b = found
    return decide_overlap(a, b, assume, work)
