"""A whole process that imports restride and simplifies once, against one that only imports sympy."""

import statistics
import subprocess
import sys
import tempfile
import time

from .harness import Figure, Result, Settings, Table, progress

_RUNS = 21
_PROGRAMS = {
    "restride": "import restride as rs; rs.simplify('(i*768 + j) // 768', vars={'i': 1024, 'j': 768})",
    "sympy": "import sympy",
    "Python alone": "pass",
}


def run(settings: Settings) -> Result:
    times: dict[str, list[float]] = {name: [] for name in _PROGRAMS}
    with tempfile.TemporaryDirectory() as folder:
        for _ in progress(range(1 + max(3, _RUNS // settings.every)), "starting"):
            for name, program in _PROGRAMS.items():
                start = time.perf_counter()
                subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
                times[name].append((time.perf_counter() - start) * 1000)
    # The first run of each only fills the caches of bytecode and of the disk.
    medians = {name: statistics.median(ms[1:]) for name, ms in times.items()}
    ratio = medians["restride"] / medians["sympy"]
    return Result(
        [Figure("Start-up against importing sympy", f"{ratio:.3f}", "below 1", ratio < 1)],
        [Table(["Process", "Median wall ms"], [[name, f"{ms:.0f}"] for name, ms in medians.items()])],
    )
