"""CuTe's nested shape:stride layouts, from tuples or from the text that CuTe prints."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

from ...errors import ArgumentError, ArgumentTypeError, LimitError, ParseError, warn
from ...expr.extents import Extent, is_literal, product, weighted_sum
from ...expr.nodes import brief, quote
from ...expr.typography import hint
from ..dtypes import width
from ..layout import Layout, build_layout, offset_formula
from ..shapes import MAX_RANK, as_extent, as_shape, check_rank, is_empty
from .swizzle import Unit, apply_swizzle

Mode: TypeAlias = Sequence[tuple[Extent, Extent]]
"""The (extent, stride) pairs that one axis is split into, the fastest first."""

_Token: TypeAlias = "str | Extent"
"""A parenthesis or a leaf. Nesting is kept flat, so that no depth recurses."""

_MAX_TOKENS = 8 * MAX_RANK
_INTEGER = r"_?(-?[0-9]{1,100})"
_SWIZZLE = re.compile(rf"(?:Swizzle|Sw|S)\s*<\s*{_INTEGER}\s*,\s*{_INTEGER}\s*,\s*{_INTEGER}\s*>")
_POINTER = re.compile(r"smem_ptr\[([0-9]{1,4})b\](?:\(unset\))?")
_EXAMPLE = "write it as in `(8,(4,2)):(4,(1,32))` or `Sw<3,3,3> o _0 o (8,64):(64,1)`"


def from_cute(
    shape: object,
    stride: object = None,
    *,
    bits: int | None = None,
    dtype: object = None,
    unit: Literal["bytes", "elements"] | None = None,
) -> Layout:
    """A CuTe layout, given as a nested shape and stride, or as the text that CuTe prints.

    Each top-level mode becomes an axis. Within a mode, and without a stride, the first entry varies fastest.
    `unit` is what the text's swizzles count: "elements" by default, and "bytes" for text from the Python DSL.

    >>> from_cute("S<3,4,3> o 0 o 512:1", dtype="f16", unit="bytes")
    Layout.from_offset((512,), lambda c0: c0 ^ ((c0 & 448) >> 3), bits=16)
    >>> from_cute("(_4,_8):(_8,_1)", bits=16)
    Layout.strided((4, 8), (8, 1), bits=16)
    >>> from_cute(((2, 4),), ((4, 1),), bits=16)
    Layout.from_offset((8,), lambda c0: c0 % 2 * 4 + c0 // 2, bits=16)
    """
    if unit is not None and not (isinstance(unit, str) and unit in ("bytes", "elements")):
        error = ArgumentError if isinstance(unit, str) else ArgumentTypeError
        raise error(f'unit is "bytes" or "elements", got {quote(unit)}')
    if isinstance(shape, str):
        if stride is not None:
            raise ArgumentTypeError(
                "CuTe text holds its own stride: pass the text alone, with bits= or dtype="
            )
        return _parse(shape, bits, dtype, unit)
    strides = None if stride is None else _flatten(stride, "the stride")
    return layout_of_modes(_modes(_flatten(shape, "the shape"), strides), width(bits, dtype))


def layout_of_modes(modes: Sequence[Mode], bits: int) -> Layout:
    shape = tuple(product(extent for extent, _ in mode) for mode in modes)
    if all(len(mode) == 1 for mode in modes):
        return Layout.strided(shape, [mode[0][1] for mode in modes], bits=bits)
    if is_empty(shape):
        return Layout.row_major(shape, bits=bits)
    return Layout.from_offset(shape, lambda *coord: offset_in_modes(modes, coord, 0), bits=bits)


def offset_in_modes(modes: Sequence[Mode], coord: Sequence[Extent], start: Extent) -> Extent:
    terms: list[tuple[Extent, Extent]] = []
    for mode, rest in zip(modes, coord, strict=True):
        parts = [part for part in mode if not is_literal(part[0], 1)]
        for extent, stride in parts[:-1]:
            terms.append((rest % extent, stride))
            rest //= extent
        terms += [(rest, stride) for _, stride in parts[-1:]]
    return weighted_sum(terms, start)


def _modes(shape: list[_Token], stride: list[_Token] | None) -> list[Mode]:
    extents = as_shape([token for token in shape if not isinstance(token, str)])
    if stride is None:
        strides = iter([product(extents[:place]) for place in range(len(extents))])
    elif _skeleton(shape) == _skeleton(stride):
        strides = (token for token in stride if not isinstance(token, str))
    else:
        raise ArgumentError(
            f"the shape {_text(shape)} and the stride {_text(stride)} are nested differently: "
            "give one stride for each extent"
        )
    modes: list[list[tuple[Extent, Extent]]] = []
    depth = 0
    for token in shape[1:-1] if len(shape) > 1 else shape:
        if depth == 0:
            modes.append([])
        if isinstance(token, str):
            depth += 1 if token == "(" else -1
        else:
            modes[-1].append((token, next(strides)))
    check_rank(len(modes))
    return [*modes]


def _skeleton(tokens: list[_Token]) -> list[str]:
    return [token if isinstance(token, str) else "" for token in tokens]


def _text(tokens: list[_Token]) -> str:
    return brief(",".join(map(str, tokens)).replace("(,", "(").replace(",)", ")"))


def _flatten(nested: object, role: str) -> list[_Token]:
    close = object()
    tokens: list[_Token] = []
    pending = [nested]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list):
            tokens.append("(")
            pending += [close, *reversed(item)]
        else:
            tokens.append(")" if item is close else as_extent(item, f"each entry of {role}"))
        _check_length(tokens)
    return tokens


def _check_length(items: Sequence[object]) -> None:
    if len(items) > _MAX_TOKENS:
        raise LimitError(f"a CuTe layout of more than {_MAX_TOKENS:,} numbers and brackets is past the limit")


def _parse(text: str, bits: int | None, dtype: object, unit: Unit | None) -> Layout:
    # No word of the notation has the letter that stands for composition.
    *outer, inner = parts = [part.strip() for part in text.split("o")]
    _check_length(parts)
    shape, colon, stride = inner.partition(":")
    if not colon:
        raise _unreadable(text, "it has no `shape:stride` at its end")
    modes = _modes(_tokens(shape, text), _tokens(stride, text))
    pointers = [int(found[1]) for part in outer if (found := _POINTER.fullmatch(part))]
    bits = width(pointers[0] if pointers and bits is None and dtype is None else bits, dtype)
    if wrong := [named for named in pointers if named != bits]:
        raise ArgumentError(f"the text is for elements of {wrong[0]} bits, not {bits}: pass no width")
    if pointers and unit == "elements":
        raise ArgumentError("a swizzle of an smem_ptr counts bytes, not elements: pass no unit")

    layout = layout_of_modes(modes, bits)
    known, doubtful = unit, None
    for part in reversed(outer):
        if found := _SWIZZLE.fullmatch(part):
            layout = apply_swizzle(
                layout, int(found[1]), int(found[2]), int(found[3]), unit=known or "elements"
            )
            if known is None and not part.startswith("Sw") and int(found[1]) and bits != 8:
                doubtful = part
            known = unit
        elif found := re.fullmatch(_INTEGER, part):
            layout = _shift(layout, int(found[1]))
        elif _POINTER.fullmatch(part):  # The swizzle to its left acts on a pointer.
            known = "bytes"
        else:
            raise _unreadable(text, f"`{brief(part)}` is neither a swizzle nor an offset")
    if doubtful:
        warn(
            f"`{brief(doubtful)}` is read as a swizzle of elements, but CuTe's Python DSL prints swizzles of "
            'bytes that way: pass unit="bytes" or unit="elements"'
        )
    return layout


def _shift(layout: Layout, elements: int) -> Layout:
    if not elements:
        return layout
    if layout.form == "strided":
        start, *strides = layout.exprs
        return build_layout("strided", layout.shape, layout.bits, (start + elements, *strides))
    formula = offset_formula(layout)
    if layout.form == "bit_offset":
        moved = formula.exprs[0] + elements * layout.bits
        return build_layout("bit_offset", layout.shape, layout.bits, [moved], formula.coords)
    return build_layout("element_offset", layout.shape, layout.bits, [formula.exprs[0] + elements])


def _tokens(side: str, text: str) -> list[_Token]:
    tokens: list[_Token] = []
    depth, previous = 0, ","
    for word in _words(side):
        number = re.fullmatch(_INTEGER, word)
        if number or word == "(":
            fits = previous in ("(", ",")
        else:
            fits = depth > 0 and (word == ")" or (word == "," and previous not in ("(", ",")))
        if not fits:
            raise _unreadable(text, f"`{brief(word)}` is out of place in `{brief(side.strip())}`")
        depth += (word == "(") - (word == ")")
        if word != ",":
            tokens.append(int(number[1]) if number else word)
            _check_length(tokens)
        previous = word
    if depth or not tokens:
        raise _unreadable(text, "a `)` is missing" if depth else "a side of the `:` is empty")
    return tokens


def _words(side: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r"[(),]|[^\s(),]+", side))


def _unreadable(text: str, cause: str) -> ParseError:
    return ParseError(f"cannot read `{brief(text)}` as a CuTe layout, as {cause}: {_EXAMPLE}{hint(text)}")
