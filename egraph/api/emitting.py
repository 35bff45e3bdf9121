"""Index arithmetic as source code in Python, NumPy, C and Triton."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from ..codegen import text
from ..codegen.hazards import require_32_bits
from ..codegen.lookups import define_table, find_tables, write_entries
from ..codegen.names import choose_names, generate_names, is_usable, make_unused
from ..codegen.outputs import Output, lower
from ..codegen.targets import C32, Target, get_target
from ..errors import ArgumentError, ArgumentTypeError
from ..expr.functions import eq
from ..expr.nodes import Expr, ExprLike, as_expr, brief, const, quote
from ..expr.parsing import Ranges, as_expression
from ..expr.walk import names_in, tables, variables
from ..interop.arrays import is_array
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS, NEVER
from ..layout.values import formula_of, masks_of, named_sizes
from ..prover.satisfiability import has_no_point, require_satisfiable
from ..simplifier.arguments import Facts, SymPy, check_facts, check_satisfiable_facts
from ..simplifier.claims import require, simplify_extent
from ..simplifier.domain import is_always_empty
from .reading import ValueLike, read_arguments, read_value

Several: TypeAlias = "Sequence[ExprLike | SymPy | str] | Mapping[str, ExprLike | SymPy | str]"
_Question: TypeAlias = tuple[list[Output], Sequence[Expr], list[str]]
"""What to emit, the facts, and the name of every variable that the caller's code may have."""


class Source(str):
    """Emitted text, which also says what its names are."""

    renamed: dict[str, str]
    """The new name of each variable whose own the target cannot take."""
    results: tuple[str, ...]
    """The names that statements give their results. A mask comes last."""
    tables: dict[str, tuple[int, ...] | None]
    """The tables that the caller must supply, by their names in the code, with their entries if known."""


def emit(
    value: ValueLike | Several,
    target: str,
    *,
    statements: bool = False,
    vars: Ranges | None = None,
    assume: Facts = (),
    index_bits: int | None = None,
) -> Source:
    """Code for the value as it is written, for the target "python", "numpy", "c" or "triton".

    A layout gives its offset in elements and an index map its entries, both over their `coords`, and a padded
    one gives its mask too. A list of expressions, or a dict of them by name, is emitted together. With
    `statements`, shared subexpressions get names. With `index_bits=32`, C computes in `int32_t`, once every
    value is proved to fit. The result is a str with more attributes: `renamed` maps each variable that the
    target cannot name to its new name, `results` names the last statements, and `tables` has the tables that
    the code reads but does not define.

    >>> print(emit("i // 3 + k // 3", "c", vars={"i": 100, "k": (None, None)}))
    i / 3 + (k / 3 - (int64_t)(k % 3 < 0))
    >>> print(emit("(i + 1) // 3 * ((i + 1) % 5)", "triton", statements=True, vars={"i": 100}))
    t0 = i + 1
    result = t0 // 3 * (t0 % 5)
    >>> print(emit({"row": "i // 3"}, "c", statements=True, vars={"i": 100}, index_bits=32))
    const int32_t row = i / 3;
    """
    language = get_target(target, index_bits)
    if not isinstance(statements, bool):
        raise ArgumentTypeError(f"statements is True or False, got {quote(statements)}")
    if isinstance(value, Mapping) and not statements:
        raise ArgumentError("only statements can name their results: pass statements=True, or a list")
    is_several = isinstance(value, list | tuple | Mapping)
    outputs, facts, declared = (_read_several if is_several else _read_one)(value, vars, assume)
    is_tuple, is_padded = is_several or isinstance(value, IndexMap), any(out.is_mask for out in outputs)
    results = _check_results(list(value), declared, language) if isinstance(value, Mapping) else []
    renamed = choose_names(declared, language, results)
    whole = [output.whole for output in outputs]
    known = {table.name: write_entries(table, language) for table in tables(whole) if not statements}
    inlined = {name: entries for name, entries in known.items() if entries}
    terms = lower(outputs, facts, renamed | inlined, language)
    needed = {renamed.get(t.name, t.name): t for t in find_tables(terms) if t.name not in inlined}
    if statements:
        taken = {*declared, *renamed.values(), *results}
        results = results or _name_results(len(terms) - is_padded, is_tuple, is_padded, taken)
        lines = text.write_statements(terms, results, generate_names("t", taken), language)
        defined = {name: line for name in needed if (line := define_table(needed[name], name, language))}
        code = "\n".join([*defined.values(), *[line.text for line in lines]])
        terms, needed = [line.term for line in lines], {n: t for n, t in needed.items() if n not in defined}
    else:
        parts = text.write_expressions(terms, language)
        mask = [parts.pop()] if is_padded else []
        code = _write_tuple(parts, language) if is_tuple else parts[0]
        code = _write_tuple([code, *mask], language) if is_padded else code
    if language is C32:
        require_32_bits(terms, whole, facts)
    source = Source(code)
    source.renamed, source.results = renamed, tuple(results)
    source.tables = {name: table.entries for name, table in needed.items()}
    return source


def _write_tuple(parts: Sequence[str], target: Target) -> str:
    listed = ", ".join(parts)
    return f"{{{listed}}}" if target.is_c else f"({listed}{',' * (len(parts) == 1)})"


def _name_results(count: int, is_tuple: bool, is_padded: bool, taken: Collection[str]) -> list[str]:
    """A padded value has no `result`, so that code which knows nothing of its mask cannot use it."""
    wanted = [f"result{axis if is_tuple else ''}{'_if_valid' * is_padded}" for axis in range(count)]
    return [make_unused(name, taken) for name in [*wanted, *["valid"] * is_padded]]


def _check_results(names: list[Any], declared: Collection[str], target: Target) -> list[str]:
    for name in names:
        if not (isinstance(name, str) and is_usable(name, target)):
            raise ArgumentError(f"{quote(name)} cannot name a result in {target.title}: choose another name")
        if name in declared:
            raise ArgumentError(f"{name} names both a result and a variable: rename one of them")
    return names


def _read_several(values: Any, ranges: Ranges | None, assume: Facts) -> _Question:
    listed = list(values.values() if isinstance(values, Mapping) else values)
    for value in listed:
        if isinstance(value, Layout | IndexMap) or is_array(value):
            raise ArgumentTypeError(
                f"only expressions are emitted together, got {brief(value)}: emit it alone"
            )
    read, names, assume = read_arguments(listed, ranges, assume)
    names = names_in([as_expr(value) for value in read if not isinstance(value, str)]) | names
    roots = [as_expression(value, names) for value in read]
    facts = check_satisfiable_facts(assume, roots, names)
    return list(map(Output, roots)), facts, _list_names(names, [*roots, *facts])


def _read_one(given: Any, ranges: Ranges | None, assume: Facts) -> _Question:
    value, names, assume = read_value(given, ranges, assume)
    if isinstance(value, Expr):
        return _read_several([value], names, assume)
    formula = formula_of(value)
    roots, masks = list(formula.exprs), [formula.valid][: len(masks_of(value))]
    # Unlike a question's, these facts may be about the coordinates, whose names the code shows.
    parts = [*roots, *masks, *formula.coords, *formula.free]
    facts = check_facts(assume, parts, {**named_sizes(value), **names})
    declared = _list_names(names, [*parts, *facts])
    about_sizes = [fact for fact in facts if set(formula.coords).isdisjoint(variables([fact]))]
    is_empty = is_always_empty(value.shape, about_sizes)
    if is_empty:
        require_satisfiable(about_sizes, formula.free)
    elif facts:
        require_satisfiable(facts, [*roots, *masks])
    if is_empty or (masks and has_no_point([*facts, *masks], variables([*facts, *masks]))):
        roots, masks, facts = [const(0)] * len(roots), [NEVER] * len(masks), ()
    elif isinstance(value, Layout) and value.form == "bit_offset":
        roots = [_in_elements(roots[0], value.bits, [*facts, *masks])]
    outputs = [Output(root, masks[0] if masks else ALWAYS) for root in roots]
    return [*outputs, *[Output(mask, is_mask=True) for mask in masks]], facts, declared


def _list_names(names: Mapping[str, Expr], exprs: Sequence[Expr]) -> list[str]:
    return list(dict.fromkeys([*names, *names_in(exprs)]))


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
