"""Element types: their names, their spellings elsewhere and their widths."""

from typing import NamedTuple

from ..errors import ArgumentError, ArgumentTypeError
from ..expr.nodes import Const, as_expr, quote


class DType(NamedTuple):
    name: str
    """The name in dumps."""
    bits: int
    spellings: tuple[str, ...]
    """Lower-case names: the short one, then those of NumPy and PyTorch."""


DTYPES = (
    DType("F64", 64, ("f64", "float64", "fp64", "double")),
    DType("F32", 32, ("f32", "float32", "fp32", "single")),
    DType("TF32", 19, ("tf32", "tfloat32")),
    DType("F16", 16, ("f16", "float16", "fp16", "half")),
    DType("Bf16", 16, ("bf16", "bfloat16")),
    DType("F8E4M3FN", 8, ("f8e4m3fn", "float8_e4m3fn")),
    DType("F8E4M3FNUZ", 8, ("f8e4m3fnuz", "float8_e4m3fnuz")),
    DType("F8E5M2", 8, ("f8e5m2", "float8_e5m2")),
    DType("F8E5M2FNUZ", 8, ("f8e5m2fnuz", "float8_e5m2fnuz")),
    DType("F8UE8M0", 8, ("f8ue8m0", "float8_e8m0fnu")),
    DType("F6E2M3", 6, ("f6e2m3", "float6_e2m3fn")),
    DType("F6E3M2", 6, ("f6e3m2", "float6_e3m2fn")),
    DType("F4E2M1", 4, ("f4e2m1", "float4_e2m1fn")),
    DType("Int64", 64, ("i64", "int64", "long")),
    DType("UInt64", 64, ("u64", "uint64")),
    DType("Int", 32, ("i32", "int32")),
    DType("I16", 16, ("i16", "int16", "short")),
    DType("U16", 16, ("u16", "uint16")),
    DType("I8", 8, ("i8", "int8")),
    DType("U8", 8, ("u8", "uint8")),
    DType("I4", 4, ("i4", "int4")),
    DType("U4", 4, ("u4", "uint4")),
    DType("Bool8", 8, ("bool8", "bool", "bool_")),
    DType("Bool", 1, ("bool1",)),
)

# Only the capital tells the 1-bit `Bool` from NumPy's `bool`, so exact names are looked up first.
_BY_NAME = {dtype.name: dtype for dtype in DTYPES}
_BY_SPELLING = {spelling: dtype for dtype in DTYPES for spelling in dtype.spellings}
_PYTHON_TYPES = {bool: "bool", int: "int64", float: "float64"}
_ADVICE = {
    "int": "NumPy and PyTorch give it different widths, so write 'i32' or 'i64'",
    "float": "NumPy and PyTorch give it different widths, so write 'f32' or 'f64'",
    "float4_e2m1fn_x2": "it packs two values, so use bits=8 for the pairs or 'f4e2m1' for the values",
}


def as_dtype(value: object) -> DType:
    """The element type that a name, a NumPy dtype or scalar type, or a PyTorch dtype stands for."""
    if isinstance(value, DType):
        return value
    name = _name_of(value)
    spelling = name.lower().removeprefix("torch.").removeprefix("numpy.").removeprefix("np.")
    if found := _BY_NAME.get(name) or _BY_SPELLING.get(spelling):
        return found
    known = ", ".join(dtype.spellings[0] for dtype in DTYPES)
    advice = _ADVICE.get(spelling, f"give the width as bits=, or use one of {known}")
    raise ArgumentError(f"unknown dtype {quote(name)}: {advice}")


def _name_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, type):
        return _PYTHON_TYPES.get(value, value.__name__)
    if any(kind.__name__ in ("dtype", "DType") for kind in type(value).__mro__):
        return str(getattr(value, "name", value))
    raise ArgumentTypeError(
        f"a dtype is a name such as 'f16', or a NumPy or PyTorch dtype; got {quote(value)}. "
        "A width goes in bits="
    )


def width(bits: object, dtype: object) -> int:
    """The width in bits, from a `bits=` and a `dtype=` argument of which one may be None."""
    if bits is None:
        if dtype is None:
            raise ArgumentTypeError("a layout needs the width of its elements: pass bits=16 or dtype='f16'")
        return as_dtype(dtype).bits
    try:
        literal = as_expr(bits)
    except ArgumentTypeError:
        literal = None
    if not isinstance(literal, Const):
        raise ArgumentTypeError(f"bits must be an integer, got {quote(bits)}; a type goes in dtype=")
    if literal.value < 1:
        raise ArgumentError(f"bits must be at least 1, got {literal}")
    if dtype is not None and (named := as_dtype(dtype)).bits != literal.value:
        raise ArgumentError(f"bits={literal} disagrees with {named.name}, which has {named.bits}: pass one")
    return literal.value
