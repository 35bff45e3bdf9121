"""Index arithmetic as source code in Python, NumPy, C and Triton."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

from ..codegen import text
from ..codegen.bodies import Body
from ..codegen.hazards import require_32_bits
from ..codegen.lookups import define_table, find_tables, write_entries
from ..codegen.names import choose_names, generate_names, is_usable, list_owners, make_unused
from ..codegen.nests import NestWriter, enclose
from ..codegen.outputs import Output, lower
from ..codegen.targets import C32, Target, get_target
from ..codegen.unrolling import Run
from ..errors import ArgumentError, ArgumentTypeError, LimitError
from ..expr.functions import eq
from ..expr.nodes import Expr, ExprLike, as_expr, brief, const, quote, variable
from ..expr.parsing import Ranges, as_expression
from ..expr.walk import names_in, tables, variables
from ..interop.arrays import is_array, layout_if_array
from ..layout.index_map import IndexMap
from ..layout.layout import Layout
from ..layout.masks import ALWAYS, NEVER
from ..layout.values import formula_of, masks_of, named_sizes
from ..loops.nest import LoopNest, parts_of_nest, with_facts
from ..prover.satisfiability import has_no_point, require_satisfiable
from ..simplifier.arguments import Facts, SymPy, check_facts, check_satisfiable_facts
from ..simplifier.claims import require, simplify_extent
from ..simplifier.domain import is_always_empty
from .reading import ValueLike, read_arguments, read_dialect, read_value

Several: TypeAlias = "Sequence[ExprLike | SymPy | str] | Mapping[str, ExprLike | SymPy | str]"
_Question: TypeAlias = tuple[list[Output], Sequence[Expr], list[str]]
"""What to emit, the facts, and the name of every variable that the caller's code may have."""

_MOST_PYTHON_LOOPS = 20


class Source(str):
    """Emitted text, which also says what its names are."""

    renamed: dict[str, str]
    """The new name of each variable whose own the target cannot take."""
    results: tuple[str, ...]
    """The names that statements give their results. A mask comes last."""
    tables: Mapping[str, tuple[int, ...] | None] = MappingProxyType({})  # Older pickles have none.
    """The tables that the caller must supply, by their names in the code, with their entries if known."""


def emit(
    value: ValueLike | Several | LoopNest,
    target: str,
    *,
    statements: bool = False,
    vars: Ranges | None = None,
    dialect: str | None = None,
    assume: Facts = (),
    index_bits: int | None = None,
    body: str | None = None,
) -> Source:
    """Code for the value as it is written, for the target "python", "numpy", "c" or "triton".

    A layout gives its offset in elements and an index map its entries, both over their `coords`, and a padded
    one gives its mask too. A list of expressions, or a dict of them by name, is emitted together. With
    `statements`, shared subexpressions get names. With `index_bits=32`, C computes in `int32_t`, once every
    value is proved to fit. The result is a str with more attributes: `renamed` maps each variable that the
    target cannot name to its new name, `results` names the last statements, and `tables` has the tables that
    the code reads but does not define.

    A loop nest gives its loops in C or Python, around `body`, which reads each index under its name and
    each mask as `NAME_valid`. The targets "mlir" and "xla" give a map, as `IndexMap.parse` reads it.

    >>> print(emit("i // 3 + k // 3", "c", vars={"i": 100, "k": (None, None)}))
    i / 3 + (k / 3 - (int64_t)(k % 3 < 0))
    >>> print(emit("(i + 1) // 3 * ((i + 1) % 5)", "triton", statements=True, vars={"i": 100}))
    t0 = i + 1
    result = t0 // 3 * (t0 % 5)
    >>> print(emit({"row": "i // 3"}, "c", statements=True, vars={"i": 100}, index_bits=32))
    const int32_t row = i / 3;
    >>> import restride as rs
    >>> i, j = rs.var("i", 4), rs.var("j", 6)
    >>> print(emit(rs.LoopNest([i, j], {"src": i * 8 + j}), "python", body="out.append(data[src])"))
    for i in range(4):
        t0 = i * 8
        for j in range(6):
            src = t0 + j
            out.append(data[src])
    """
    (value,), assume = read_dialect([value], vars, assume, dialect, with_coords=True)
    if target in ("mlir", "xla"):
        if statements or index_bits is not None or body is not None or isinstance(value, LoopNest | Mapping):
            raise ArgumentError(f"{target!r} is one map: it has no statements, loops, body or index_bits")
        return _emit_affine(value, target, vars, assume)
    language = get_target(target, index_bits)
    if not isinstance(statements, bool):
        raise ArgumentTypeError(f"statements is True or False, got {quote(statements)}")
    if isinstance(value, LoopNest):
        if vars is not None:
            raise ArgumentError("a loop nest declares its own variables: leave vars out")
        has_facts = not isinstance(assume, tuple) or assume
        return _emit_nest(with_facts(value, assume) if has_facts else value, language, body)
    if body is not None:
        raise ArgumentError("only a loop nest has a body: make one with rs.LoopNest")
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
        taken = list_owners([*declared, *renamed.values(), *results])
        results = results or _name_results(len(terms) - is_padded, is_tuple, is_padded, taken)
        lines, values, terms = text.write_temporaries(terms, generate_names("t", taken), language)
        lines += [text.write_assignment(*pair, language) for pair in zip(results, values, strict=True)]
        defined = {name: line for name in needed if (line := define_table(needed[name], name, language))}
        code = "\n".join([*defined.values(), *lines])
        needed = {name: table for name, table in needed.items() if name not in defined}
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


def _emit_nest(nest: LoopNest, target: Target, written: str | None) -> Source:
    if not target.is_lazy:
        raise ArgumentError(
            f"a loop nest is emitted as 'c' or 'python': for {target.title}, emit dict(nest.indices) with "
            "statements=True"
        )
    if not isinstance(written, str | None):
        raise ArgumentTypeError(f"body is the text of the statements inside the loops, got {quote(written)}")
    if not target.is_c and len(nest.loops) > _MOST_PYTHON_LOOPS:
        raise LimitError(
            f"Python nests at most {_MOST_PYTHON_LOOPS} loops, and this has {len(nest.loops)}: emit 'c'"
        )
    body = Body(("/* body */" if target.is_c else "") if written is None else written, target)
    if members := [first.name for first in nest.original if body.reads_member(first.name)]:
        raise ArgumentError(
            f"the body reads {members[0]}, which a loop cannot declare: give the loop a name without a dot"
        )
    declared = list(names_in(parts_of_nest(nest)))
    # The body means the same before and after a split, so it cannot see the loops that a split made.
    hidden = {loop.name for loop in nest.loops if nest.original.get(loop) is not loop}
    visible = {*declared} - hidden | {first.name for first in nest.original}
    outputs = {name: Output(index, nest.valid.get(name, ALWAYS)) for name, index in nest.indices.items()}
    for name in nest.indices:
        mask = f"{name}_valid"
        if name in nest.valid and mask in nest.indices:
            raise ArgumentError(f"{mask} names both an index and the mask of {name}: rename one of them")
        if name in nest.valid or (mask in body.words and mask not in {*visible, *nest.indices}):
            outputs[mask] = Output(nest.valid.get(name, ALWAYS), is_mask=True)
    # Python's loops call `range`. Outside a nest, that is a name like any other.
    needed_name = () if target.is_c else ("range",)
    if not outputs.keys().isdisjoint(needed_name):
        raise ArgumentError("'range' cannot name an index in Python: choose another name")
    results = _check_results(list(outputs), visible, target)
    firsts = [
        first.name for first in nest.original if first.name in body.words and first.name not in needed_name
    ]
    firsts = [name for name in firsts if is_usable(name, target)]
    outputs |= {name: Output(nest.original[name]) for name in firsts}
    taken = list_owners([*declared, *visible, *outputs, *body.words, "range"])
    renamed = choose_names(declared, target, taken, owned=[loop.name for loop in nest.loops])
    for name in declared:
        if (name in hidden and name in {*body.words, *outputs}) or name in needed_name:
            renamed.setdefault(name, make_unused(name, {*taken, *renamed.values()}))
    taken.update(renamed.values())
    if target.is_c:
        hideable = {*firsts} - ({*declared} - hidden)
        unread = [name for name in outputs if name not in body.reads or name in hideable]
        # In a block of its own, the body may declare a name that a loop has.
        lines = enclose("", body.lines, target) if firsts else body.lines
        body.lines = [*[f"(void){name};" for name in unread], *lines]
    # One visit is still a loop, for the body's `continue`.
    loops = nest.loops or (variable(make_unused("once", taken), const(0), const(1)),)
    at_visits = [fact for fact in nest.facts if not set(loops).isdisjoint(variables([fact]))]
    facts = [fact for fact in nest.facts if fact not in at_visits]
    run = Run(loops, list(outputs.values()), at_visits)
    aliases = {name: make_unused(name, taken) for name in body.rebound}
    writer = NestWriter(list(outputs), body, facts, renamed, aliases, generate_names("t", taken), target)
    lines = writer.write(run)
    needed = {renamed.get(table.name, table.name): table for table in writer.tables}
    defined = {name: line for name in needed if (line := define_table(needed[name], name, target))}
    imports = [f"from builtins import {name} as {aliases[name]}" for name in sorted(writer.aliased)]
    lines = [*imports, *defined.values(), *lines]
    if target.is_c and any(line.startswith(("const ", "static ")) for line in lines):
        lines = enclose("", lines, target)
    source = Source("\n".join(lines))
    source.renamed, source.results = renamed, tuple(results)
    source.tables = {name: table.entries for name, table in needed.items() if name not in defined}
    return source


def _emit_affine(value: Any, target: str, ranges: Ranges | None, assume: Facts) -> Source:
    from ..interop.affine.writing import write_map

    is_several = isinstance(value, list | tuple)
    given = value if is_several else layout_if_array(value)
    outputs, facts, _ = (_read_several if is_several else _read_one)(given, ranges, assume)
    entries = [output.expr for output in outputs if not output.is_mask]
    valid = next((output.expr for output in outputs if output.is_mask), ALWAYS)
    coords = formula_of(given).coords if isinstance(given, Layout | IndexMap) else ()
    code, renamed = write_map(coords, entries, valid, facts, target)
    source = Source(code)
    source.renamed, source.results, source.tables = renamed, (), {}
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
        if name in list_owners(declared):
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
