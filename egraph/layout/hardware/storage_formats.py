"""Blocked and bit-packed storage formats."""

import math
import re
import string

from ...errors import ArgumentError, ArgumentTypeError, ParseError
from ...expr.extents import Extent, exact_quotient, is_multiple, normalize, weighted_sum
from ...expr.nodes import quote
from ...simplifier.claims import equal, require
from ..dtypes import width
from ..layout import Layout
from ..shapes import OneOrMany, Shape, as_shape, check_rank, row_major_strides, show
from .cute_reading import Mode, layout_of_modes, offset_in_modes
from .swizzle import as_integer

_BLOCK = r"([1-9][0-9]{0,17})([a-z])"
_KNOWN_AXES = ("ncdhw", "goidhw")
_WORD_BITS = 32


def blocked(
    shape: OneOrMany, tag: str, *, axes: str | None = None, bits: int | None = None, dtype: object = None
) -> Layout:
    """A blocked format by its oneDNN tag. An axis that is no multiple of its block is padded.

    `shape` is in logical order, which `axes` spells out where the letters are not those of "ncdhw", of
    "goidhw" or the first of the alphabet.

    >>> blocked((2, 20, 3, 3), "nChw16c", dtype="f32").bit_offset((1, 17, 0, 0)) // 32
    433
    """
    extents, bits = as_shape(shape), width(bits, dtype)
    outer, blocks = _read_tag(tag)
    logical = _logical_order(outer, axes, tag)
    if len(logical) != len(extents):
        raise ArgumentError(f"{tag!r} has {len(logical)} axes, but the shape is {show(extents)}")
    whole = {letter: math.prod(size for name, size in blocks if name == letter) for letter in outer}
    grid = [(letter, _covering(extents[logical.index(letter)], whole[letter])) for letter in outer]
    stored = [*grid, *blocks]
    strides = row_major_strides(tuple(extent for _, extent in stored))
    fastest_first = list(zip(stored, strides, strict=True))[::-1]
    modes = [[(size, step) for (name, size), step in fastest_first if name == letter] for letter in logical]
    if not blocks:
        return layout_of_modes(modes, bits)
    return Layout.from_offset(extents, lambda *coord: offset_in_modes(modes, coord, 0), bits=bits)


def _read_tag(tag: object) -> tuple[str, list[tuple[str, int]]]:
    """The letters of the outer axes, and the inner blocks, both outermost first."""
    if not isinstance(tag, str):
        raise ArgumentTypeError(f'a format tag is text such as "nChw16c", got {quote(tag)}')
    found = re.fullmatch(rf"([A-Za-z]+)((?:{_BLOCK})*)", tag)
    if found is None:
        raise ParseError(
            f"cannot read the format tag {quote(tag)}: write a letter for each axis and then "
            'the blocks, as in "nChw16c" or "OIhw8i8o"'
        )
    outer = found[1].lower()
    blocks = [(letter, int(size)) for size, letter in re.findall(_BLOCK, found[2])]
    check_rank(len(outer) + len(blocks))
    if len(set(outer)) < len(outer):
        raise ParseError(f"the format tag {quote(tag)} names an axis twice")
    capitals, cut = {letter.lower() for letter in found[1] if letter.isupper()}, dict(blocks).keys()
    if not cut <= capitals or (cut != capitals and not found[1].isupper()):
        raise ParseError(
            f"the capitals of the format tag {quote(tag)} do not match its blocks: "
            'each blocked axis is a capital, as in "nChw16c"'
        )
    return outer, blocks


def _logical_order(letters: str, axes: object, tag: str) -> str:
    if axes is None:
        for known in (string.ascii_lowercase[: len(letters)], *_KNOWN_AXES):
            if set(letters) <= set(known):
                return "".join(sorted(letters, key=known.index))
        raise ArgumentError(
            f"cannot tell the logical order of the axes of {tag!r}: pass its letters in the shape's order, "
            f"such as axes={letters!r}"
        )
    if not isinstance(axes, str):
        raise ArgumentTypeError(f'axes is text such as "nchw", got {quote(axes)}')
    if sorted(axes.lower()) != sorted(letters):
        raise ArgumentError(f"axes={quote(axes)} must hold each letter of {letters!r} once")
    return axes.lower()


def _covering(extent: Extent, block: int) -> Extent:
    """How many blocks hold the extent."""
    if (quotient := exact_quotient(extent, block)) is not None:
        return quotient
    return extent // block if is_multiple(extent, block) else normalize(extent + block - 1) // block


def packed(
    shape: OneOrMany, *, bits: int | None = None, dtype: object = None, row_alignment_bits: int = 1
) -> Layout:
    """Row-major elements in one stream of bits, each row starting on a multiple of `row_alignment_bits`.

    >>> fp6 = packed((2, 5), dtype="f6e2m3", row_alignment_bits=8)
    >>> fp6.bit_offset((0, 1)), fp6.bit_offset((1, 0))
    (6, 32)
    """
    extents, bits = as_shape(shape), width(bits, dtype)
    alignment = as_integer(row_alignment_bits, "row_alignment_bits")
    if alignment < 1:
        raise ArgumentError(f"row_alignment_bits must be at least 1, got {alignment}")
    if len(extents) < 2 or is_multiple(extents[-1] * bits, alignment):
        return Layout.row_major(extents, bits=bits)
    pitch = _covering(normalize(extents[-1] * bits), alignment) * alignment
    steps = (*row_major_strides((*extents[:-1], pitch))[:-1], bits)
    return Layout.from_bit_offset(
        extents, lambda *coord: weighted_sum(zip(coord, steps, strict=True)), bits=bits
    )


def gptq(shape: OneOrMany, *, bits: int = 4) -> Layout:
    """GPTQ's `qweight` for weights of shape `(in_features, out_features)`: words run down the inputs.

    >>> weights = gptq((16, 4))
    >>> [weights.bit_offset(coord) for coord in [(1, 0), (0, 1), (8, 0)]]
    [4, 32, 128]
    """
    bits = as_integer(bits, "bits")
    if bits not in (2, 4, 8):
        cause = " (its 3-bit format splits elements between words that are not adjacent)" if bits == 3 else ""
        raise ArgumentError(f"a GPTQ layout has bits=2, 4 or 8, got {bits}{cause}")
    per_word = _WORD_BITS // bits
    return blocked(_weights(shape, 0, per_word), f"Ab{per_word}a", bits=bits)


def awq(shape: OneOrMany) -> Layout:
    """AutoAWQ's 4-bit GEMM `qweight` for weights of shape `(in_features, out_features)`.

    A word holds eight outputs of one input: from its low end, the even ones and then the odd ones.

    >>> [awq((2, 8)).bit_offset((0, column)) // 4 for column in range(8)]
    [0, 4, 1, 5, 2, 6, 3, 7]
    """
    extents = inputs, outputs = _weights(shape, 1, 8)
    modes: list[Mode] = [[(inputs, outputs)], [(2, 4), (4, 1), (_covering(outputs, 8), 8)]]
    return Layout.from_offset(extents, lambda *coord: offset_in_modes(modes, coord, 0), bits=4)


def _weights(shape: OneOrMany, axis: int, per_word: int) -> Shape:
    extents = as_shape(shape)
    if len(extents) != 2:
        raise ArgumentError(f"the shape of the weights is (in_features, out_features), got {show(extents)}")
    require(
        is_multiple(extents[axis], per_word) or equal(extents[axis] % per_word, 0),
        ArgumentError,
        lambda: (
            f"axis {axis} of {show(extents)} does not fill whole {_WORD_BITS}-bit words: "
            f"make it a multiple of {per_word}"
        ),
    )
    return extents
