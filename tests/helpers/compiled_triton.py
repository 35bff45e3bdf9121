"""Triton's own compiler, with no GPU: the LLVM IR that it makes of a kernel is evaluated for one warp."""

import operator
import re
import runpy

import numpy as np

LANES = 128
_TYPED = re.compile(r"\bi(\d+)>? (?:[a-z]+ )*?(%[\w.]+|-?\d+|true|false|poison|undef)")


def compiled(folder, bodies, arguments, constexprs=None):
    """LLVM IR that stores each body's `result` in a row. A body has `lane_`, and arguments that are int32.

    The arguments are marked as multiples of 16, as a launch does when they are.
    """
    import triton
    from triton.backends.compiler import GPUTarget

    constexprs = constexprs or {}
    names = [*arguments, *(f"{name}: tl.constexpr" for name in constexprs)]
    lines = [f"lane_ = tl.arange(0, {LANES})"]
    for row, body in enumerate(bodies):
        lines += [*body.splitlines(), f"tl.store(out_ + {row * LANES} + lane_, result)"]
    head = f"import triton, triton.language as tl\n@triton.jit\ndef kernel(out_, {', '.join(names)}):"
    path = folder / f"kernel{len(list(folder.iterdir()))}.py"
    path.write_text("\n    ".join([head, *lines]))
    source = triton.compiler.ASTSource(
        runpy.run_path(path)["kernel"],
        {"out_": "*i64", **dict.fromkeys(arguments, "i32"), **dict.fromkeys(constexprs, "constexpr")},
        constexprs,
        {(at,): [["tt.divisibility", 16]] for at in range(1 + len(arguments))},
    )
    # For this GPU, LLVM makes no vector arithmetic.
    return triton.compile(source, target=GPUTarget("cuda", 80, 32), options={"num_warps": 1}).asm["llir"]


def _truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_SIGNED = {
    **{name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{f"s{name}": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    **dict.fromkeys(("sext", "trunc", "freeze", "bitcast"), lambda a: a),
    "eq": operator.eq,
    "ne": operator.ne,
    "sdiv": _truncated,
    "srem": lambda a, b: a - b * _truncated(a, b),
    "shl": operator.lshift,
    "ashr": operator.rshift,
    "smin": min,
    "smax": max,
    "abs": lambda a, _: abs(a),
    "select": lambda condition, a, b: a if condition else b,
}
_UNSIGNED = {
    **{f"u{name}": _SIGNED[f"s{name}"] for name in ("lt", "le", "gt", "ge", "div", "rem", "min", "max")},
    "lshr": operator.rshift,
    "zext": lambda a: a,
}


def evaluated(ir, arguments):
    """The rows that straight-line IR stores. Each value is an array with an entry for each thread."""
    values = {f"%{at}": value for at, value in enumerate([0, *arguments])}
    values |= {"true": -1, "false": 0, "poison": 0, "undef": 0}
    memory = {}

    def read(word):
        return np.broadcast_to(np.asarray(values[word] if word in values else int(word), object), 32)

    for line in ir.split("\ndefine ")[1].split("\n}")[0].splitlines()[1:]:
        name, _, text = re.sub(r", !.*| #\d+", "", line).strip().rpartition(" = ")
        pointer = re.search(r"ptr addrspace\(1\) (?:[a-z]+ )*(%[\w.]+)", text)
        if "st.global" in text:
            stored = [word for bits, word in _TYPED.findall(text.split('"(')[1]) if bits == "64"]
            for at, word in enumerate(stored):
                memory.update(zip(read(pointer[1]) // 8 + at, read(word), strict=True))
        elif text.startswith("getelementptr"):
            values[name] = read(pointer[1]) + read(text.split()[-1]) * (1 if " i8," in text else 8)
        elif "sreg.tid.x" in text:
            values[name] = np.arange(32).astype(object)
        elif text != "ret void":
            values[name] = _instruction(text, read)
    return np.array([memory[at] for at in range(len(memory))]).reshape(-1, LANES).tolist()


def _instruction(text, read):
    called = re.search(r"@llvm\.(\w+)\.i\d+\((.*)\)", text)
    words = (called[2] if called else text).split(" to ")[0].replace(",", "").split()
    op = called[1] if called else next(word for word in words if word in _SIGNED or word in _UNSIGNED)
    operands = [read(word) for word in words if re.fullmatch(r"%[\w.]+|-?\d+|true|false|poison|undef", word)]
    widths = [int(bits) for bits in re.findall(r"\bi(\d+)\b", text)]
    if op in _UNSIGNED:
        operands = [operand % (1 << widths[0]) for operand in operands]
    half = 1 << (1 if text.startswith("icmp") else widths[0 if called else -1]) - 1
    return (np.frompyfunc(_UNSIGNED.get(op) or _SIGNED[op], len(operands), 1)(*operands) + half) % (
        2 * half
    ) - half
