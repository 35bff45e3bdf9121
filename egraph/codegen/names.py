"""Names that the target accepts, for variables and temporaries."""

import itertools
import keyword
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..expr.dialects import CUDA_UNSIGNED
from .targets import Target

# C23, C++23 and GNU keywords, CUDA's built-in variables, and macros that compilers or usual headers define.
_C_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit decltype default delete do
    double dynamic_cast enum explicit export extern false float friend goto inline int long mutable namespace
    new noexcept not_eq nullptr operator or_eq private protected public register reinterpret_cast requires
    restrict short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t
    xor xor_eq blockDim blockIdx gridDim threadIdx warpSize i386 linux unix EOF NULL errno stderr stdin stdout
"""
_RESERVED = {
    "python": {"__builtins__", "__debug__", "max", "min"},
    "numpy": {"__builtins__", "__debug__", "np"},
    "triton": {"__builtins__", "__debug__", "tl", "triton"},
    "c": set(_C_WORDS.split()),
}
_C_RESERVED_FORMS = re.compile(
    r"_[A-Z].*|.*__.*|u?int\w*_t|(U?INT\w*|PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|WINT)_(MIN|MAX|WIDTH|C)"
)


def is_usable(name: str, target: Target) -> bool:
    if target.is_c and (not name.isascii() or _C_RESERVED_FORMS.fullmatch(name)):
        return False
    return name.isidentifier() and not keyword.iskeyword(name) and name not in _RESERVED[target.name]


def is_member(name: str, target: Target) -> bool:
    """Whether it is a dotted name that code can read, though not declare."""
    owner, *members = name.split(".")
    is_built_in = target.is_c and CUDA_UNSIGNED.fullmatch(name) is not None
    return is_built_in or (bool(members) and all(is_usable(part, target) for part in (owner, *members)))


def list_owners(names: Iterable[str]) -> set[str]:
    """The names, and what stands before the dot in each. A temporary may hide neither."""
    return {part for name in names for part in (name, name.partition(".")[0])}


def choose_names(
    names: Sequence[str], target: Target, reserved: Collection[str] = (), owned: Collection[str] = ()
) -> dict[str, str]:
    """A new name for each one that the target cannot take. It differs from all the others, and `reserved`.

    The code itself declares the `owned` ones, so they cannot be members.
    """
    taken, renamed = list_owners([*names, *reserved]), {}
    members = {name for name in names if name not in owned and is_member(name, target)}
    for name in sorted(name for name in names if not (is_usable(name, target) or name in members)):
        stem = re.sub(r"[^A-Za-z0-9_]", lambda match: f"u{ord(match[0]):04x}", name.replace(".", "_"))
        stem = re.sub(r"_+", "_", stem).strip("_")
        stem = stem if stem[:1].isalpha() else f"v{stem}"
        renamed[name] = make_unused(f"{stem}_", taken)
        taken.add(renamed[name])
    return renamed


def make_unused(wanted: str, taken: Collection[str]) -> str:
    return wanted if wanted not in taken else next(generate_names(f"{wanted.rstrip('_')}_", taken))


def generate_names(prefix: str, taken: Collection[str]) -> Iterator[str]:
    return (name for number in itertools.count() if (name := f"{prefix}{number}") not in taken)
