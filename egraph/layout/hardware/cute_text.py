"""The layouts that CuTe prints, in C++, in its Python DSL and in MLIR, and those of its Python ports."""

import re
from collections import Counter
from collections.abc import Mapping

from ...errors import ArgumentError, ParseError
from ...expr.extents import Extent, is_multiple
from ...expr.functions import eq, size
from ...expr.nodes import brief, quote
from ...expr.typography import hint
from ...simplifier.claims import require
from ..shapes import as_extent, as_extents
from .cute_stages import (
    Mixing,
    Offset,
    Pointer,
    Scaled,
    Stage,
    Token,
    check_length,
    list_places,
    pair_sides,
)
from .swizzle import Swizzle, check_swizzle

_INTEGER = r"_?(-?[0-9]{1,100})"
_DYNAMIC = r"\?(?:\{(?:i[0-9]{1,3}[ ,]{0,2})?(?:div=([1-9][0-9]{0,99}))?\})?"
_LEAF = re.compile(rf"(?:{_INTEGER}|{_DYNAMIC})((?:@[0-9]{{1,3}}){{0,32}})")
_WORD = re.compile(r"[(),]|(?:\{[^{}]{0,120}\}|[^\s(),])+")
_SWIZZLE = re.compile(
    rf"(?:Swizzle|Sw|SW|S)\s*[<(_]\s*{_INTEGER}\s*[,_]\s*{_INTEGER}\s*[,_]\s*{_INTEGER}\s*[>)]?"
)
_POINTER = re.compile(r"(?:[a-z]mem_)?(?:sub)?ptr\[([0-9]{1,4})b\](?:\((?:unset|0x([0-9a-f]{1,16}))\))?")
_MEMORY = r"[a-z]{1,2}([1-9][0-9]{0,3})(?:E\w+)?, ?\w+(?:, ?align<([1-9][0-9]{0,9})>)?(?:, ?(S<[-0-9, ]+>))?"
_IN_MEMORY = [
    re.compile(rf'!cute\.memref<{_MEMORY}, ?"([^"]*)">'),
    re.compile(rf"tensor<ptr<{_MEMORY}> o (.*)>"),
]
_WRAPPER = re.compile(r'(?:[!#]cute\.(?:layout|composed_layout|coord_tensor)|tensor)?<(.*)>|(".*")')
_CPP_LAYOUT = re.compile(r"Layout ?< ?(Shape.*?), ?(Stride.*)>")
_CPP_BASIS = re.compile(rf"(?:{_INTEGER} ?\* ?)?E ?<([0-9, ]{{1,160}})>(?:\{{\}})?")
_EXAMPLE = "write it as in `(8,(4,2)):(4,(1,32))` or `Sw<3,3,3> o _0 o (8,64):(64,1)`"


def read_text(text: str, dynamic: object) -> list[Stage]:
    """`dynamic` holds the values of the `?`, in order or by name."""
    reader = _Reader(text, dynamic)
    stages = reader.read()
    reader.check_all_used()
    return stages


def _respell(text: str) -> str:
    """C++'s types and bases as CuTe prints them, without MLIR's alias or the colon before printed values."""
    text = re.sub(r"^[!#]\w+ ?= ?|cute::|:$", "", text)
    text = _CPP_BASIS.sub(lambda e: "@".join([e[1] or "1", *re.findall(r"\d+", e[2])[::-1]]), text)
    if text.endswith(">") and (found := _CPP_LAYOUT.fullmatch(text)):
        numbers = re.sub(r"Int ?< ?(-?[0-9]+) ?>", r"\1", ":".join(found.groups()))
        return re.sub(r"(Shape|Stride) ?<", "(", numbers).replace(">", ")")
    return text


class _Reader:
    def __init__(self, text: str, dynamic: object) -> None:
        self.text = text
        self.by_name = dynamic if isinstance(dynamic, Mapping) else {}
        is_listed = dynamic is not None and not isinstance(dynamic, Mapping)
        self.in_order = as_extents(dynamic, "dynamic=") if is_listed else None
        self.names: list[str] = []
        self.counts: Counter[str] = Counter()
        self.stages: list[Stage] = []

    def read(self) -> list[Stage]:
        body = self._unwrap(_respell(" ".join(self.text.split())))
        # No word of the notation has the letter that stands for composition.
        parts = re.sub(r">_(?=[a-z]mem_)", ">o", body).split("o")
        check_length(parts)
        if ":" not in body or not (":" in parts[-1] or _SWIZZLE.search(parts[-1])):
            raise self._unreadable("it has no `shape:stride` at its end")
        if surplus := body.count("(") - body.count(")"):
            raise self._unreadable(f"a `{')' if surplus > 0 else '('}` is missing")
        for part in parts:
            self._read_part(part.strip())
        return self.stages

    def check_all_used(self) -> None:
        names = brief(", ".join(self.names), 200) or "none"
        if self.in_order is not None and len(self.in_order) != len(self.names):
            raise ArgumentError(f"dynamic= has {len(self.in_order)} values, and the text's `?` are: {names}")
        for name in self.by_name:
            if name not in self.names:
                raise ArgumentError(f"dynamic= names {quote(name)}, and the text's `?` are: {names}")

    def _unwrap(self, text: str) -> str:
        for pattern in _IN_MEMORY:
            if found := pattern.fullmatch(text):
                bits, alignment = int(found[1]), int(found[2] or 1)
                if found[3]:
                    self._read_part(found[3])
                self.stages.append(Pointer(bits))
                if alignment % self._find_period():  # What the swizzle does depends on where this starts.
                    step = 1 if alignment * 8 % bits else alignment * 8 // bits
                    self.stages.append(Offset([Scaled(self._take("offset", step))]))
                return found[4]
        if found := _WRAPPER.fullmatch(text):
            return re.sub(r'" ?, ?"', " o ", found[1] or found[2] or "").strip('" ')
        return text

    def _find_period(self) -> int:
        """After how many bytes the swizzle repeats that the last pointer has, if it has one."""
        if len(self.stages) < 2 or not isinstance(before := self.stages[-2], Mixing):
            return 1
        mix: Swizzle = before.swizzle
        return 1 << mix.width + mix.base + abs(mix.shift) if mix.width else 1

    def _read_part(self, part: str) -> None:
        shape, colon, stride = part.partition(":")
        if colon:
            # tensor-layouts puts parentheses around what it composes, which changes nothing.
            shape = shape.removeprefix("(" * (shape.count("(") - shape.count(")")))
            stride = stride.removesuffix(")" * (stride.count(")") - stride.count("(")))
            self.stages.append(pair_sides(self._tokens(shape, "shape"), self._tokens(stride, "stride")))
        elif found := _SWIZZLE.fullmatch(part.strip("()")):
            mix = check_swizzle(*map(int, found.groups()))
            self.stages.append(Mixing(mix, part if re.match(r"S ?<", part) and mix.width else ""))
        elif found := _POINTER.fullmatch(part):
            self.stages.append(Pointer(bits := int(found[1])))
            if start := int(found[2] or "0", 16) % self._find_period() * 8:
                if not bits or start % bits:
                    raise self._unreadable(f"`{part}` points into an element")
                self.stages.append(Offset([Scaled(start // bits)]))
        elif re.match(r"ArithTuple|[-_0-9?({]", part):
            plain = part[1:-1] if part[0] + part[-1] == "{}" else part.removeprefix("ArithTuple")
            _, places = list_places(self._tokens(plain, "offset"))
            self.stages.append(Offset([Scaled(term.value, path) for path, term in places]))
        else:
            raise self._unreadable(f"`{brief(part)}` is neither a swizzle, an offset nor a layout")

    def _tokens(self, side: str, role: str) -> list[Token]:
        tokens: list[Token] = []
        depth, previous = 0, ","
        for word in (found[0] for found in _WORD.finditer(side)):
            leaf = _LEAF.fullmatch(word)
            if leaf or word == "(":
                fits = previous in ("(", ",") and not (leaf and leaf[3] and role != "stride")
            else:
                fits = depth > 0 and (word == ")" or (word == "," and previous not in ("(", ",")))
            if not fits:
                fault = "is a fraction, which has no integer address," if "/" in word else "is out of place"
                raise self._unreadable(f"`{brief(word)}` {fault} in `{brief(side.strip())}`")
            depth += (word == "(") - (word == ")")
            if leaf:
                value = int(leaf[1]) if leaf[1] else self._take(role, int(leaf[2] or 1))
                tokens.append(Scaled(value, tuple(map(int, leaf[3].split("@")[:0:-1]))))
            elif word != ",":
                tokens.append(word)
            check_length(tokens)
            previous = word
        if depth or not tokens:
            raise self._unreadable("a `)` is missing" if depth else f"its {role} is empty")
        return tokens

    def _take(self, role: str, divisor: int) -> Extent:
        """The value of the next `?`."""
        name = f"{role}{self.counts[role]}"
        self.counts[role] += 1
        self.names.append(name)
        if name in self.by_name:
            value = as_extent(self.by_name[name], f"the value of {name}")
        elif self.in_order is not None and len(self.names) <= len(self.in_order):
            value = self.in_order[len(self.names) - 1]
        else:
            return size(name, min=int(role == "shape"), multiple_of=divisor)
        require(
            is_multiple(value, divisor) or (not isinstance(value, int) and eq(value % divisor, 0)),
            ArgumentError,
            lambda: f"the text says that {name} is a multiple of {divisor}, and `{brief(value)}` is not",
        )
        return value

    def _unreadable(self, cause: str) -> ParseError:
        return ParseError(
            f"cannot read `{brief(self.text)}` as a CuTe layout, as {cause}: {_EXAMPLE}{hint(self.text)}"
        )
