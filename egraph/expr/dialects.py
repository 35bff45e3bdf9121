"""What differs between the languages that the parser reads. semantics.py gives it its meaning."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..errors import ArgumentError
from .nodes import quote
from .parsing import NOTATION, UNARY, WORD, Grammar


class IntType(NamedTuple):
    bits: int
    """0 for Python's integers, which have no limit, and 1 for a mask."""
    is_unsigned: bool = False
    may_be_wider: bool = False
    """The text does not show a variable's type, so it may have 32 bits or 64."""
    origin: str = ""
    """What made it unsigned, for errors."""


PLAIN, BOOL, MASK = IntType(0), IntType(0, True), IntType(1, True)
INT, LONG, UNSEEN = IntType(32), IntType(64), IntType(32, may_be_wider=True)


class Dialect(NamedTuple):
    name: str
    title: str
    token: str
    """A pattern. Its named groups are tokens that say more than their grammar: see `_Translator.note`."""
    grammar: Grammar
    operators: Mapping[str, str]
    """What a token or a function is, where it is not the notation's operator of that name."""
    variable: IntType = PLAIN
    literal: IntType = PLAIN
    flag: IntType = BOOL
    """The types of a variable, of a small literal, and of a comparison of variables."""
    types: Mapping[str, IntType] = {}
    """Those that a cast may name."""


_NUMBER = r"[0-9][\w.']*|\.[0-9]\w*"
_SYMBOLS = r"(?:[-+*/%&|^]|<<|>>)=|\*\*|<<|>>|[<>=!]=|&&|\|\||\S"
_UNARY = {"-": ("neg", UNARY), "~": ("~", UNARY)}
_UPDATES = {
    f"{op}=": f"{op}= changes a variable: bind the new value to a new name"
    for op in (*"+-*/%&|^", "<<", ">>")
}
_SLASH = "/ gives a float; only integers are allowed: use //"
_PAIR = "a statement has one value, and no pair: for divmod, write q = a // b; r = a % b"

_C_TYPES = {
    **dict.fromkeys(["int", "signed"], INT),
    **dict.fromkeys(["long", "long long", "ptrdiff_t", "intptr_t", "ssize_t"], LONG),
    **dict.fromkeys(["unsigned", "uint"], IntType(32, True)),
    **dict.fromkeys(["unsigned long", "unsigned long long", "size_t", "uintptr_t"], IntType(64, True)),
    **{f"{u}int{bits}_t": IntType(bits, bool(u)) for u in ("", "u") for bits in (8, 16, 32, 64)},
    "short": IntType(16),
    "unsigned short": IntType(16, True),
    "char": IntType(7, True),  # Its sign depends on the platform.
    "signed char": IntType(8),
    "unsigned char": IntType(8, True),
    "bool": MASK,
}
_C_WORD = "|".join(
    {*" ".join(_C_TYPES).split(), "const", "constexpr", "static", "auto", "float", "double", "__half"}
)
_C_TYPE = rf"(?:std::)?(?:{_C_WORD})\b(?:\s+(?:std::)?(?:{_C_WORD})\b){{0,6}}"
_C_RANKS = ("? ||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_C_CALLS = {
    **{f"{space}{op}": op for space in ("", "::", "std::", "cute::") for op in ("min", "max")},
    **dict.fromkeys(["abs", "labs", "llabs", "std::abs"], "abs"),
    **dict.fromkeys(["cute::ceil_div", "cutlass::ceil_div", "at::ceil_div"], "ceil_div"),
}
C = Dialect(
    "c",
    "C",
    r"(?P<comment>//.*|/\*[\s\S]*?(?:\*/|\Z)|\\\n)"
    rf"|\(\s*(?P<cast>{_C_TYPE})\s*\)|static_cast\s*<\s*(?P<call>[\w:\s]+?)\s*>"
    rf"|(?P<constructor>{_C_TYPE})(?=\s*\()|(?P<declaration>{_C_TYPE})(?=\s+\w+\s*=)"
    rf"|{_NUMBER}|(?:::(?=m(?:in|ax)\b))?{WORD}(?:(?:\.|::){WORD})*|\+\+|--|->|{_SYMBOLS}",
    Grammar(
        binary={token: rank for rank, row in enumerate(_C_RANKS, 1) for token in row.split()},
        prefixes={**_UNARY, "!": ("not", UNARY)},
        functions={name: (1 if op == "abs" else 2, False) for name, op in _C_CALLS.items()},
        advice={
            "++": "++ changes a variable, which an expression here cannot do",
            "--": "-- changes a variable, which an expression here cannot do",
            **_UPDATES,
            "->": "-> cannot be part of a name: write a dot, as in params.stride",
            "sizeof": "sizeof is not read: write the number",
            **{
                name: f"{name} is defined differently by different programs: write it out, as (a + b - 1) / b"
                for name in ("ceil_div", "cdiv", "CEIL_DIV", "div_up", "divUp", "DIVUP")
            },
            **{token: NOTATION.advice[token] for token in "[="},
        },
        conditional=("?", ":"),
        chains=False,
    ),
    {"/": "tdiv", "%": "trem", "?": "where", **_C_CALLS},
    variable=UNSEEN,
    literal=INT,
    flag=INT,
    types=_C_TYPES,
)
C_SPELLINGS = {"and": "&&", "or": "||", "not": "!", "xor": "^", "true": "1", "false": "0"}
CUDA_UNSIGNED = re.compile(r"(threadIdx|blockIdx|blockDim|gridDim)\.[xyz]")

_METHOD = r"\.(?:to|cast|astype)\s*\((?=\s*[\w.]+\s*\))"
_AXIS = r"\s*(?::|None)\s*"
_INTEGERS = r"(?:\s*-?\d+\s*,)++(?:\s*-?\d+)?\s*"
_PYTHON_TOKEN = (
    r"(?P<comment>#.*|\\\n)|(?P<newline>\n)"
    rf"|{_METHOD}\s*(?P<method>[\w.]+)\s*\)|\[(?P<axes>{_AXIS}(?:,{_AXIS})*)\]"
    rf"|(?P<entries>\({_INTEGERS}\)(?=\s*\[)|\[{_INTEGERS}\]|np\.array\(\[(?:{_INTEGERS}|-?\d+)\]\))"
    r"|np\.append\(\s*(?P<extended>[\w.]+)\s*,\s*\[0\]\s*\)"
    r"|tl\.(?P<grid>(?:program_id|num_programs)\(\s*(?:axis\s*=\s*)?[012]\s*\))"
    r"|(?P<constexpr>:\s*tl\.constexpr\b)|(?P<keyword>mask|other)\s*=(?!=)"
    rf"|{_NUMBER}|{WORD}(?:(?!{_METHOD})\.{WORD})*|//|{_SYMBOLS}"
)
_BUILT_IN = {"min": (2, True), "max": (2, True), "abs": (1, False), "triton.cdiv": (2, False)}
_PYTHON_GRAMMAR = Grammar(
    binary={**NOTATION.binary, "if": 1, "**": UNARY + 1},
    prefixes=NOTATION.prefixes,
    functions={**NOTATION.functions, **_BUILT_IN, "int": (1, False), "bool": (1, False)},
    advice={**NOTATION.advice, **_UPDATES, "/": _SLASH, "divmod": _PAIR},
    conditional=("if", "else"),
)
PYTHON = Dialect("python", "Python", _PYTHON_TOKEN, _PYTHON_GRAMMAR, {})


def _list_calls(module: str) -> dict[str, tuple[int, bool]]:
    arities = {"where": 3, "minimum": 2, "maximum": 2, "abs": 1}
    return {f"{module}.{name}": (arity, False) for name, arity in arities.items()}


NUMPY = Dialect(
    "numpy",
    "NumPy",
    _PYTHON_TOKEN,
    _PYTHON_GRAMMAR._replace(functions={**_PYTHON_GRAMMAR.functions, **_list_calls("np")}),
    {"np.where": "where", "np.minimum": "min", "np.maximum": "max", "np.abs": "abs"},
    variable=LONG,
    flag=MASK,
    types={"np.int64": LONG, "int": LONG, "np.int32": INT, "bool": MASK},
)

_OLDER = {"tl.math.min": "tl.minimum", "tl.math.max": "tl.maximum"}
_HINTS = ("tl.multiple_of", "tl.max_contiguous", "tl.max_constancy")
TRITON = Dialect(
    "triton",
    "Triton",
    _PYTHON_TOKEN,
    _PYTHON_GRAMMAR._replace(
        functions={
            **_BUILT_IN,
            **_list_calls("tl"),
            **dict.fromkeys([*_HINTS, *_OLDER, "tl.cdiv", "tl.cast"], (2, False)),
            "tl.load": (1, True),
        },
        advice={
            **_PYTHON_GRAMMAR.advice,
            "tl.arange": "tl.arange is a whole axis: put a variable with that range in its place",
        },
    ),
    {
        **{"//": "tdiv", "%": "trem", "tl.abs": "abs", "tl.cdiv": "ceil_div"},
        **dict.fromkeys(_HINTS, "hint"),
        **_OLDER,
    },
    variable=UNSEEN,
    flag=MASK,
    types={
        **{f"tl.{u}int{bits}": IntType(bits, bool(u)) for u in ("", "u") for bits in (32, 64)},
        "tl.int1": MASK,
    },
)

AFFINE = Dialect(
    "mlir",
    "MLIR",
    rf"{_NUMBER}|[A-Za-z_][\w$.]*|\S",
    Grammar(
        binary={"+": 1, "-": 1, "*": 2, "floordiv": 2, "floorDiv": 2, "ceildiv": 2, "mod": 2},
        prefixes={"-": _UNARY["-"]},
        functions={},
        advice={"/": "an affine expression divides with floordiv or ceildiv", "%": "% is written mod"},
    ),
    {"floordiv": "//", "floorDiv": "//", "ceildiv": "cdiv", "mod": "%"},
)
"""The expressions inside MLIR's and XLA's maps."""

DIALECTS = {dialect.name: dialect for dialect in (C, TRITON, PYTHON, NUMPY)}


def get_dialect(name: object) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise ArgumentError(
            f"the dialect is one of {', '.join(map(repr, DIALECTS))} (CUDA and C++ take 'c', and "
            f"IndexMap.parse reads MLIR and XLA); got {quote(name)}"
        )
    return DIALECTS[name]


def find_type(spelling: str, dialect: Dialect) -> IntType | None:
    """The integer type of that name, in any order of C's words."""
    words = [w for w in spelling.replace("std::", "").split() if w not in ("const", "constexpr", "static")]
    for needless in ("int", "signed"):
        if len(words) > 1 and needless in words and "char" not in words:
            words.remove(needless)
    found = dialect.types.get(" ".join(sorted(words, key=lambda word: "signed" not in word)))
    return found._replace(origin=" ".join(words)) if found and found.bits > 1 and found.is_unsigned else found
