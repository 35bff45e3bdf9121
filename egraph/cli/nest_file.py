"""A loop nest as a file: one case, with "loops" and "indices" in place of "expr"."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from ..dump.domains import write_range
from ..errors import ArgumentError, ArgumentTypeError, RestrideError
from ..expr.functions import check_name
from ..expr.nodes import Expr, Var, variable
from ..expr.parsing import list_mentions
from ..loops.nest import LoopNest
from .cases import Case, read_cases, show_json
from .files import read_text

_KEYS = ("id", "vars", "tables", "assume", "loops", "indices", "valid", "original", "dialect")
_EXAMPLES = {
    "vars": '{"i": 8}',
    "indices": '{"src": "i * 2"}',
    "valid": '{"src": "i < 5"}',
    "original": '{"t": {"range": 8, "value": "o * 4 + i"}}',
}


def read_nest(
    path: str, assume: Sequence[str] = (), dialect: str | None = None
) -> tuple[LoopNest, Mapping[str, Any]]:
    """The nest, with these facts after its own, and the file's fields."""
    source = "standard input" if path == "-" else path
    cases = list(itertools.islice(read_cases(read_text(path)), 2))
    try:
        if fault := next((case.fault for case in cases if case.fault), None):
            raise ArgumentError(fault)
        if len(cases) != 1:
            found = f"another starts on line {cases[1].line}" if cases else "it is empty"
            raise ArgumentError(f"a file holds one nest, but {found}")
        return _read_case(cases[0].in_dialect(dialect), assume), cases[0].fields
    except RestrideError as error:
        raise type(error)(f"{source}: {error}") from None


def write_nest(nest: LoopNest, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The file of a nest that was made from the one with these fields."""
    sizes = {name: spec for name, spec in (fields.get("vars") or {}).items() if name not in fields["loops"]}
    is_own = list(nest.original.items()) == [(loop, loop) for loop in nest.loops]
    original = {k.name: {"range": write_range(k), "value": str(v)} for k, v in nest.original.items()}
    written = {
        "id": fields.get("id"),
        "vars": sizes | {loop.name: write_range(loop) for loop in nest.loops},
        "tables": fields.get("tables"),
        "assume": [*map(str, nest.facts)] or None,
        "loops": [loop.name for loop in nest.loops],
        "indices": {name: str(index) for name, index in nest.indices.items()},
        "valid": {name: str(mask) for name, mask in nest.valid.items()} or None,
        "original": None if is_own else original,
    }
    return {key: value for key, value in written.items() if value is not None}


def _read_case(case: Case, assume: Sequence[str]) -> LoopNest:
    fields = case.fields
    # A misspelt "valid" would otherwise drop the masks.
    if unknown := [key for key in fields if key not in _KEYS]:
        raise ArgumentError(f"a nest has no key {show_json(unknown[0])}; its keys are {', '.join(_KEYS)}")
    if missing := [key for key in ("loops", "indices") if fields.get(key) is None]:
        raise ArgumentError(f'the nest has no "{missing[0]}"; its keys are {show_json(list(fields))}')
    order = fields["loops"]
    if not (isinstance(order, list) and all(isinstance(name, str) for name in order)):
        raise ArgumentTypeError(
            f'"loops" lists names, outermost first, such as ["i"]; got {show_json(order)}'
        )
    ranges, indices, valid, original = (_read_mapping(fields, key) for key in _EXAMPLES)
    if absent := [name for name in order if name not in ranges]:
        raise ArgumentError(f'the loop {show_json(absent[0])} has no range in "vars"')
    sizes = {name: spec for name, spec in ranges.items() if name not in order}
    for name, spec in sizes.items():
        if read := [word for word in list_mentions(spec) if word in order]:
            raise ArgumentError(f'the range of {name} depends on the loop {read[0]}: list it in "loops" too')
    outside, _ = Case(case.line, {"vars": sizes, "tables": fields.get("tables")}).domain()
    loops = _declare_loops({name: ranges[name] for name in order}, outside)
    names: dict[str, Expr] = {**outside, **loops}
    for name, entry in original.items():
        if not (isinstance(entry, dict) and entry.keys() == {"range", "value"}):
            raise ArgumentTypeError(
                f'"original" is like {_EXAMPLES["original"]}; {name} is {show_json(entry)}'
            )
    firsts = _declare_loops({name: entry["range"] for name, entry in original.items()}, outside)
    known = {**firsts, **names}
    dialect = fields.get("dialect")
    facts = [*case.facts(known), *Case(0, {"assume": list(assume)}).in_dialect(dialect).facts(known)]

    def read_formula(holder: Mapping[str, Any], key: str, masks: Sequence[Expr] = ()) -> Expr:
        return Case(0, {key: holder[key]}).in_dialect(dialect).expr(key, names, [*facts, *masks])

    masks = {name: read_formula(valid, name) for name in valid}
    return LoopNest(
        [loops[name] for name in order],
        {name: read_formula(indices, name, [masks[name]] if name in masks else []) for name in indices},
        valid=masks,
        original={firsts[k]: read_formula(entry, "value") for k, entry in original.items()} or None,
        assume=facts or None,
    )


def _read_mapping(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := fields.get(key), dict | None):
        raise ArgumentTypeError(f'"{key}" is an object such as {_EXAMPLES[key]}; got {show_json(found)}')
    return found or {}


def _declare_loops(ranges: Mapping[str, Any], outside: Mapping[str, Expr]) -> dict[str, Var]:
    """Unlike another variable, a loop may have a range that is plainly empty."""
    loops: dict[str, Var] = {}
    for name, spec in ranges.items():
        if name in outside:
            raise ArgumentError(f"{name} names both a loop and a size or a table: rename one of them")
        ends = spec if isinstance(spec, list) else [0, spec]
        if len(ends) != 2 or None in ends:
            raise ArgumentError(
                f"the loop {name} needs a stop or a pair [start, stop], got {show_json(spec)}"
            )
        if later := [word for word in list_mentions(spec) if word in ranges and word not in loops]:
            raise ArgumentError(
                f"the range of {name} uses {later[0]}, which is no loop outside it: got {show_json(spec)}"
            )
        low, high = (Case(0, {name: end}).expr(name, {**outside, **loops}) for end in ends)
        loops[name] = variable(check_name(name), low, high)
    return loops
