"""Index arithmetic as source code in Python, NumPy, C and Triton."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..codegen import text
from ..codegen.lowering import lower
from ..codegen.names import choose_names, generate_names, make_unused
from ..codegen.ranges import find_ranges, require_64_bits
from ..codegen.targets import C, get_target
from ..errors import ArgumentError, ArgumentTypeError
from ..expr.functions import eq
from ..expr.nodes import Expr, as_expr, const, quote
from ..expr.parsing import Ranges
from ..expr.walk import variables
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.values import Value, formula_of, named_sizes
from ..prover.satisfiability import require_satisfiable
from ..simplifier.arguments import Facts, check_facts
from ..simplifier.claims import require, simplify_extent
from ..simplifier.domain import is_always_empty
from .reading import ValueLike, read_value


class Source(str):
    """Emitted text, which also says what its names are."""

    renamed: dict[str, str]
    """The new name of each variable whose own the target cannot take."""
    results: tuple[str, ...]
    """The names that statements give their results."""


def emit(
    value: ValueLike, target: str, *, statements: bool = False, vars: Ranges | None = None, assume: Facts = ()
) -> Source:
    """Code for the value as it is written, for the target "python", "numpy", "c" or "triton".

    A layout gives its offset in elements and an index map its entries, both over their `coords`. With
    `statements`, shared subexpressions get names. The result is a str with two more attributes: `renamed`
    maps each variable that the target cannot name to its new name, and `results` names the last statements.

    >>> print(emit("i // 3 + k // 3", "c", vars={"i": 100, "k": (None, None)}))
    i / 3 + (k / 3 - (int64_t)(k % 3 < 0))
    >>> print(emit("(i + 1) // 3 * ((i + 1) % 5)", "triton", statements=True, vars={"i": 100}))
    t0 = i + 1
    result = t0 // 3 * (t0 % 5)
    """
    language = get_target(target)
    if not isinstance(statements, bool):
        raise ArgumentTypeError(f"statements is True or False, got {quote(statements)}")
    roots, facts, declared = _question(*read_value(value, vars, assume))
    ranges = find_ranges(roots, facts)
    if language.is_bounded:
        require_64_bits(roots, facts, ranges, language)
    renamed = choose_names(declared, language)
    terms = lower(roots, ranges, renamed, language)
    is_map, results = isinstance(value, IndexMap), []
    if statements:
        taken = {*declared, *renamed.values()}
        results = [make_unused(f"result{axis if is_map else ''}", taken) for axis in range(len(terms))]
        code = "\n".join(text.write_statements(terms, results, generate_names("t", taken), language))
    else:
        code = ", ".join(text.write_expressions(terms, language))
        if is_map:
            code = f"{{{code}}}" if language is C else f"({code}{',' * (len(terms) == 1)})"
    source = Source(code)
    source.renamed, source.results = renamed, tuple(results)
    return source


def _question(
    value: Value, names: Mapping[str, Expr], assume: Facts
) -> tuple[Sequence[Expr], Sequence[Expr], list[str]]:
    """The expressions to emit, the facts, and the name of every variable that the caller's code may have."""
    if isinstance(value, Layout | IndexMap):
        formula = formula_of(value)
        # Unlike a question's, these facts may be about the coordinates, whose names the code shows.
        roots, others = list(formula.exprs), [*formula.coords, *formula.free]
    else:
        roots, others = [value], []
    facts = check_facts(assume, [*roots, *others], {**named_sizes(value), **names})
    declared = list(dict.fromkeys([*names, *[var.name for var in variables([*roots, *others, *facts])]]))
    if isinstance(value, Layout | IndexMap):
        about_sizes = [fact for fact in facts if set(formula.coords).isdisjoint(variables([fact]))]
        if is_always_empty(value.shape, about_sizes):
            require_satisfiable(about_sizes, formula.free)
            return [const(0)] * len(roots), (), declared
    if facts:
        require_satisfiable(facts, roots)
    if isinstance(value, Layout) and value.form == "bit_offset":
        roots = [_in_elements(roots[0], value.bits, facts)]
    return roots, facts, declared


def _in_elements(bit_offset: Expr, bits: int, facts: Sequence[Expr]) -> Expr:
    require(
        eq(bit_offset % bits, 0),
        ArgumentError,
        lambda: (
            "for an address in bits emit layout.bit_offset(layout.coords): this layout has no offset in "
            f"elements, since one starts at a bit that is not a multiple of {bits}"
        ),
        facts,
    )
    return as_expr(simplify_extent(bit_offset // bits, facts))
