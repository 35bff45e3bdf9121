"""Files of cases: JSON objects one to a line, or spread over lines, or in one array."""

import contextlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.nodes import Expr, brief
from ..expr.operators import MAX_BITS
from ..expr.typography import hint
from .arguments import declare_both, read_expression, read_facts
from .files import UNDECODABLE

_GAP = re.compile(r"[\s,\ufeff]*")  # Files joined by `cat` have a byte order mark in the middle.
_REST_OF_LINE = re.compile(r".*")
_ARRAY = re.compile(r"\[\s*[{\]]")
_END_OF_ENTRY = re.compile(r"\s*[,\]]")
_CONTINUATION = re.compile(r"\n+([ \t]*)([^\s{]).*")
_FIRST_WINDOW = 4096
_DEEPEST_ID = 50  # It is printed again, and may be pickled, both by recursion.


class Case(NamedTuple):
    line: int
    fields: Mapping[str, Any]
    fault: str | None = None
    """Why there are no fields."""

    def in_dialect(self, default: str | None) -> "Case":
        """Its own "dialect" comes before the command's."""
        return self if default is None else self._replace(fields={"dialect": default, **self.fields})

    def domain(self) -> tuple[dict[str, Expr], list[Expr]]:
        """The variables of "vars" and the tables of "tables", by name, and the facts of "assume"."""
        ranges, tables = map(self.fields.get, ("vars", "tables"))
        if not isinstance(tables, dict | None):
            raise ArgumentTypeError(
                '"tables" maps names to entries or lengths, such as {"p": [0, 2, 1]}; '
                f"got {show_json(tables)}"
            )
        if not isinstance(ranges, dict | None):
            raise ArgumentTypeError(
                f'"vars" maps names to ranges, such as {{"i": 8}}; got {show_json(ranges)}'
            )
        names = declare_both(ranges or {}, tables or {})
        return names, self.facts(names)

    def facts(self, names: dict[str, Expr]) -> list[Expr]:
        facts = self.fields.get("assume")
        facts = [] if facts is None else [facts] if isinstance(facts, str) else facts
        if not (isinstance(facts, list) and all(isinstance(fact, str) for fact in facts)):
            raise ArgumentTypeError(
                f'"assume" lists facts as text, such as ["i < 4"]; got {show_json(facts)}'
            )
        return read_facts(facts, names, '"assume"', self.fields.get("dialect"))

    def expr(self, key: str, names: dict[str, Expr], facts: Sequence[Expr] = ()) -> Expr:
        if key not in self.fields:
            raise ArgumentError(f'the case has no "{key}"; its keys are {show_json(list(self.fields))}')
        text = self.fields[key]
        if type(text) not in (str, int):
            raise ArgumentTypeError(f'"{key}" is an expression as text, got {show_json(text)}')
        return read_expression(str(text), names, f'"{key}"', self.fields.get("dialect"), facts)


def read_cases(text: str) -> Iterator[Case]:
    """The cases in order. What cannot be read is one case with a fault, and reading resumes after it."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_without_repeats, parse_constant=_refuse, parse_float=_finite
    )
    line, start, end = 1, 0, 0
    in_array = has_fault = False
    while (at := _past(_GAP, text, end)) < len(text):
        line, start = line + text.count("\n", start, at), at
        if text[start] == "]" if in_array else _ARRAY.match(text, start):
            in_array, end = not in_array, start + 1
            continue
        try:
            if text[start] != "{":
                found = brief(text[start : _past(_REST_OF_LINE, text, start)])
                raise ValueError(
                    f'expected a JSON object such as {{"expr": ...}}, got {found}' + hint(text[start])
                )
            fields, end = _decode(decoder, text, start)
            if UNDECODABLE in text[start:end]:
                raise ValueError("some bytes are not text: save the file as UTF-8")
            if _nesting(fields.get("id")) > _DEEPEST_ID:
                raise RecursionError
        except (ValueError, RecursionError) as error:
            indent = start - text.rfind("\n", 0, start) - 1
            end, has_fault = _past_fault(text, start, indent, in_array), True
            yield Case(line, {}, _explain(error, line, indent))
        else:
            yield Case(line, fields)
    if in_array and not has_fault:  # A fault may have hidden the bracket.
        yield Case(text.rstrip().count("\n") + 1, {}, "the array has no closing ]: the file may be cut off")


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    """One object and its end. An error counts the lines of all the text it is given, so it gets little."""
    size = _FIRST_WINDOW
    while True:
        try:
            fields, length = decoder.raw_decode(text[start : start + size])
            return fields, start + length
        except json.JSONDecodeError as error:
            may_be_cut = error.pos > size // 2 or error.msg.startswith("Unterminated")
            if not may_be_cut or start + size >= len(text):
                raise
        size *= 4


def _past_fault(text: str, start: int, indent: int, in_array: bool) -> int:
    """Where a case that was refused ends: with its brackets if they are sound, else by its indentation."""
    is_object = text[start] == "{"
    if is_object or in_array:
        with contextlib.suppress(ValueError, RecursionError):
            end = _decode(json.JSONDecoder(parse_int=str), text, start)[1]
            if is_object or _END_OF_ENTRY.match(text, end):
                return end
    end = _past(_REST_OF_LINE, text, start)
    if not is_object:
        return end
    while (more := _CONTINUATION.match(text, end)) and (len(more[1]) > indent or more[2] in '"}'):
        end = more.end()
    return end


def _nesting(value: object) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        level = [item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer)]
        depth += 1
    return depth


def _past(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _explain(error: Exception, line: int, indent: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        place = f"line {line + error.lineno - 1}, column {error.colno + indent * (error.lineno == 1)}"
        return f"not JSON: {error.msg.removesuffix(' at')} at {place}{_mend(error)}"
    if "set_int_max_str_digits" in str(error):
        return f"an integer is past the limit of {MAX_BITS:,} bits"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _mend(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if found == "\n" and "control" in error.msg:
        return "; a string cannot span lines: close it, and end a binding with `;`"
    if re.fullmatch("[^0-9]0[0-9]", error.doc[error.pos - 2 : error.pos + 1]):
        return "; write the number without its leading zero"
    return hint(found)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) != value:
            raise ValueError(
                f"{show_json(key)} is given twice, as {show_json(fields[key])} and {show_json(value)}"
            )
    return fields


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON; write null for no bound")


def _finite(number: str) -> float:
    if math.isinf(value := float(number)):
        raise ValueError(f"the number {brief(number)} is too large; write null for no bound")
    return value


def show_json(value: object) -> str:
    return brief(json.dumps(value))
