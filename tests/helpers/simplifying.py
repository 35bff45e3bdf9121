"""What the tests of the simplifier share."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

import restride as rs
from helpers.brute_force import all_points, brute_value, first_difference, variables_of
from helpers.files import ROOT

cost = rs.CostModel()


def checked(expr, facts=(), **options):
    """The simplified expression, compared with the input at every point. None if no point is defined."""
    try:
        result = rs.simplify(expr, assume=facts, **options)
    except (rs.ContradictionError, rs.UndefinedError):
        assert defined_points(expr, facts) == [], f"refused {described(expr, facts)}"
        return None
    point = first_difference(expr, result, facts)
    assert point is None, f"{described(expr, facts)} became {result}, which differs at {point}"
    price = options.get("cost", cost)
    assert price(result) <= price(expr), f"{described(expr, facts)} became the dearer {result}"
    return result


def defined_points(expr, facts=()):
    return [point for point in all_points([expr], facts) if brute_value(expr, point) is not None]


def described(expr, facts=()):
    ranges = {v.name: (v.low, v.high, v.multiple_of) for v in variables_of(expr, *facts)}
    return f"{expr} with (low, high, step) {ranges} and facts {list(facts)}"


def intermediates(expr, point):
    """The value of each part that is read at a point where the expression is defined."""
    values, waiting = {}, [expr]
    while waiting:
        if (part := waiting.pop()) not in values:
            values[part] = brute_value(part, point)
            read = part.args
            if part.op == "where":
                read = (read[0], read[1] if brute_value(read[0], point) else read[2])
            elif part.op in ("and", "or") and bool(brute_value(read[0], point)) == (part.op == "or"):
                read = read[:1]
            waiting += read
    return list(values.values())


def width(expr, points):
    """The bits of the narrowest signed integer that holds every intermediate at these points."""
    return max(max(v, ~v).bit_length() + 1 for point in points for v in intermediates(expr, point))


def transposes(steps, *, name="t"):
    """An index below 720 after so many transposes, each of a different matrix than the last."""
    index = rs.var(name, 720)
    for step in range(steps):
        columns = (6, 16, 45, 10, 9, 48, 5)[step % 7]
        index = index % columns * (720 // columns) + index // columns
    return index


def run_python(code, *arguments, **environment):
    """What a fresh interpreter prints. It must end by itself, with nothing on standard error."""
    process = subprocess.Popen(
        [sys.executable, "-c", code, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=ROOT / "tests",
        env={**os.environ, **environment},
        start_new_session=True,
    )
    try:
        printed, errors = process.communicate(timeout=60)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # Its workers too.
        pytest.fail(f"it hung, after printing {process.communicate()}")
    assert (process.returncode, errors) == (0, ""), errors
    return printed
