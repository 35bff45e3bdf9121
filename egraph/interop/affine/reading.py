"""Reading MLIR's `affine_map` and XLA's indexing maps, which add a domain to the same notation."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import ArgumentError, ArgumentTypeError, OutOfRangeError, ParseError
from ...expr.dialects import AFFINE
from ...expr.extents import Extent, normalize, plain
from ...expr.functions import eq, logical_and, size, var
from ...expr.nodes import Expr, ExprLike, as_expr, brief, quote
from ...expr.parsing import check_text
from ...expr.translating import translate
from ...expr.typography import hint
from ...expr.walk import names_in
from ...layout.index_map import IndexMap
from ...layout.masks import NEVER, intersect, settle
from ...layout.shapes import OneOrMany, Shape, as_shape, coordinates, is_empty, show
from ...prover.satisfiability import has_no_point
from ...simplifier import arithmetic

_WRAPPER = re.compile(r"(?:#[\w$.]+ ?= ?)?(?:(?:affine_map|#xla(?:_gpu)?\.indexing_map) ?<(.*)>|(.*))")
_MAP = re.compile(
    r"\((?P<dims>[^()]*)\) ?(?:\[(?P<ranges>[^\]]*)\] ?)?(?:\{(?P<runtime>[^}]*)\} ?)?-> ?"
    r"\((?P<results>[^:\[]*)\) ?(?:,? ?domain ?:(?P<domain>.*?)(?:,? ?is_simplified ?: ?\w+)?)?"
)
_CONSTRAINT = re.compile(r"([^,\[\]]+?) in ?\[ ?(-?\d{1,20}) ?, ?(-?\d{1,20}) ?\] ?,?")
_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


class _Parts(NamedTuple):
    dims: list[str]
    symbols: list[str]
    results: list[str]
    domain: list[tuple[str, int, int]] | None
    """Expressions with their inclusive limits. MLIR has none."""


def read_map(
    text: str, shape: OneOrMany | None, source: OneOrMany | None, symbols: Mapping[str, ExprLike] | None
) -> IndexMap:
    parts = _split_map(check_text(text))
    limits = {term: (low, high) for term, low, high in reversed(parts.domain or [])}
    if parts.domain is not None and (missing := [n for n in parts.dims + parts.symbols if n not in limits]):
        raise ParseError(f"the domain gives no range for {brief(', '.join(missing))}")
    extents = _find_shape(parts.dims, limits, shape)
    read = None if source is None else as_shape(source, "the source")
    sizes = names_in([as_expr(extent) for extent in (*extents, *(read or ()))])
    bound = _bind_symbols(parts.symbols, limits, sizes, {} if symbols is None else symbols)

    def evaluate(term: str, coords: Sequence[Expr]) -> Expr:
        return translate(term, bound | dict(zip(parts.dims, coords, strict=True)), AFFINE).expr

    def entries(*coords: Expr) -> list[Expr]:
        return [evaluate(term, coords) for term in parts.results]

    def valid(*coords: Expr) -> Expr:
        conditions = [_between(evaluate(term, coords), low, high) for term, low, high in parts.domain or []]
        return intersect(settle([intersect(conditions)], ()))

    if read is None:
        coords = coordinates(extents, list(bound.values()))
        read = _find_source(entries(*coords), NEVER if is_empty(extents) else valid(*coords))
    try:
        return IndexMap.from_function(extents, entries, source=read, valid=valid if parts.domain else None)
    except OutOfRangeError as error:
        if not bound or parts.domain:
            raise
        raise OutOfRangeError(f"{error}; a symbol is any size, unless symbols= says what it is") from None


def _split_map(text: str) -> _Parts:
    # MLIR's files cut XLA's text into several quoted strings.
    plain_text = " ".join(re.sub(r'//.*|"', " ", text).split())
    if plain_text in ("KNOWN EMPTY", "UNDEFINED"):
        raise ParseError(f"XLA prints {plain_text} in place of a map, and that says nothing of its axes")
    wrapped = _WRAPPER.fullmatch(plain_text)
    if not (wrapped and (match := _MAP.fullmatch((wrapped[1] or wrapped[2] or "").strip()))):
        raise ParseError(
            "expected a map such as `affine_map<(d0)[s0] -> (d0 + s0)>` or "
            f"`(d0) -> (d0 mod 4), domain: d0 in [0, 7]`, got `{brief(plain_text)}`{hint(text)}"
        )
    dims, ranges, runtime, results = (
        [item.strip() for item in match[key].split(",")] if (match[key] or "").strip() else []
        for key in ("dims", "ranges", "runtime", "results")
    )
    seen: set[str] = set()
    for name in [*dims, *ranges, *runtime]:
        if not _NAME.fullmatch(name) or name in AFFINE.grammar.binary or name in seen:
            raise ParseError(f"{quote(name)} cannot name a dimension or a symbol, or names two of them")
        seen.add(name)
    return _Parts(
        dims, ranges + runtime, results, None if match["domain"] is None else _split_domain(match["domain"])
    )


def _split_domain(text: str) -> list[tuple[str, int, int]]:
    domain, at = [], 0
    while at < len(text):
        if not (match := _CONSTRAINT.match(text, at)):
            raise ParseError(f"expected a range such as `d0 in [0, 7]`, got `{brief(text[at:].strip())}`")
        domain.append((match[1].strip(), int(match[2]), int(match[3])))
        at = match.end()
    return domain


def _find_shape(dims: Sequence[str], limits: Mapping[str, tuple[int, int]], given: OneOrMany | None) -> Shape:
    if dims and not limits:
        if given is None:
            raise ArgumentError(f"an affine map has no domain: give shape=, with its {len(dims)} extents")
        least = [0] * len(dims)
    else:
        if negative := [name for name in dims if limits[name][0] < 0]:
            raise ArgumentError(
                f"{negative[0]} starts at {limits[negative[0]][0]}, and a coordinate starts at 0"
            )
        least = [max(limits[name][1] + 1, 0) for name in dims]
    shape = as_shape(least if given is None else given)
    if len(shape) != len(dims):
        raise ArgumentError(
            f"the map has {len(dims)} dimensions, and the shape {show(shape)} has {len(shape)}"
        )
    if any(isinstance(extent, int) and extent < needed for extent, needed in zip(shape, least, strict=True)):
        raise ArgumentError(f"the shape {show(shape)} does not hold the domain, which needs {show(least)}")
    return shape


def _bind_symbols(
    names: Sequence[str],
    limits: Mapping[str, tuple[int, int]],
    sizes: Mapping[str, Expr],
    given: Mapping[str, ExprLike],
) -> dict[str, Expr]:
    if not isinstance(given, Mapping):
        raise ArgumentTypeError(f"symbols maps names to values, such as {{'s0': 4}}; got {quote(given)}")
    if unknown := [name for name in given if name not in names]:
        raise ArgumentError(f"the map has no symbol {quote(unknown[0])}: it has {', '.join(names) or 'none'}")

    def bind(name: str) -> Expr:
        if name in given or name in sizes:
            return as_expr(given[name] if name in given else sizes[name])
        if name not in limits:
            return size(name)
        low, high = limits[name]
        return var(name, low, max(low, high) + 1)  # If it is empty, the mask says so.

    return {name: bind(name) for name in names}


def _between(value: Expr, low: int, high: int) -> Expr:
    return eq(value, low) if low == high else logical_and(value >= low, value <= high)


def _find_source(entries: Sequence[Expr], valid: Expr) -> Shape:
    if valid is NEVER or has_no_point([valid], valid.variables):
        return (0,) * len(entries)
    extents: list[Extent] = []
    for entry in entries:
        if (high := arithmetic.find_bounds(entry, [valid] if valid.args else [])[1]) is None:
            raise ArgumentError(f"the entry `{brief(entry)}` has no known bound: give source=")
        extent = normalize(plain(high) + 1)
        extents.append(max(extent, 0) if isinstance(extent, int) else extent)
    return tuple(extents)
