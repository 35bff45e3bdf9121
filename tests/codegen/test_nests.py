"""Emitted loop nests, run as Python and as C under the sanitizers."""

import shutil
import subprocess

import pytest
from helpers.nests import visits


def recording_body(nest, target):
    """It records the first loops, and then each index, with its mask before it."""
    values = [first.name for first in nest.original]
    for name in nest.indices:
        values += [
            f"{name}_valid",
            f"{name}_valid ? {name} : 0" if target == "c" else f"{name}_valid * {name}",
        ]
    return "\n".join(f"record({value});" for value in values)


def expected_records(nest, point):
    records = []
    for firsts, indices in visits(nest, point):
        records += firsts
        for index in indices.values():
            records += [0, 0] if index == "padding" else [1, index]
    return records


def run_python(code, point):
    records = []
    exec(code, {**point, "record": records.append})
    return records


def run_c(folder, programs, compiler="gcc"):
    """The records of each (code, points, bits). Tables are on the heap, where a stray read is caught."""
    if shutil.which(compiler) is None:
        pytest.skip(f"needs {compiler}")
    source = ["#include <stdint.h>", "#include <stdio.h>", "#include <stdlib.h>"]
    source.append("""
        static void record(long long value) { printf("%lld ", value); }
        static long long next_(void) { long long x; if (scanf("%lld", &x) != 1) exit(0); return x; }
        int32_t *row_(void) {
            long long length = next_();
            int32_t *row = (int32_t *)malloc(length * sizeof(int32_t));
            for (int at = 0; at < length; at++) row[at] = next_();
            return row;
        }""")
    numbers = []
    for number, (code, points, bits) in enumerate(programs):
        reads = "".join(
            f"const int32_t *{name} = row_(); (void){name};"
            if isinstance(value, list)
            else f"const int{bits}_t {name} = next_(); (void){name};"
            for name, value in points[0].items()
        )
        source.append(f"static void f{number}_(void) {{ {reads}\n{code}\n}}")
        for point in points:
            numbers.append(number)
            for value in point.values():
                numbers += [len(value), *value] if isinstance(value, list) else [value]
    source.append(f"""
        static void (*all_[])(void) = {{{", ".join(f"f{k}_" for k in range(len(programs)))}}};
        int main(void) {{ for (;;) {{ all_[next_()](); puts(""); }} }}""")
    path = folder / ("nests.c" if compiler == "gcc" else "nests.cpp")
    path.write_text("\n".join(source))
    flags = ["-fsanitize=undefined,address", "-fno-sanitize-recover=all", "-Wall", "-Wextra", "-Werror"]
    built = subprocess.run([compiler, *flags, path, "-o", folder / "nests"], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr[:3000]
    given, options = " ".join(map(str, numbers)), {"ASAN_OPTIONS": "detect_leaks=0"}
    ran = subprocess.run([folder / "nests"], input=given, capture_output=True, text=True, env=options)
    assert ran.returncode == 0, ran.stderr
    lines = iter(ran.stdout.splitlines())
    return [[list(map(int, next(lines).split())) for _ in points] for _, points, _ in programs]
