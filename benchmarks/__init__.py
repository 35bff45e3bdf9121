"""The benchmarks. Run `python -m benchmarks --help` in the checkout; docs/benchmarks.md has the method.

A benchmark is a module with `run(settings) -> Result`. List it in `NAMES`, and give it a pair of markers in
docs/benchmarks.md.
"""

NAMES = (
    "instructions",
    "corpus",
    "loops",
    "kernels",
    "stream",
    "startup",
    "chains",
    "memory",
    "properties",
    "swizzles",
    "tracing",
    "extraction",
    "growth",
    "planning",
    "inductor",
)
