"""Planning and running a program of one output, in a line each."""

import numpy as np

import restride as rs

RANDOM = np.random.default_rng(0)


def numbers(shape, dtype="f4"):
    return RANDOM.integers(-8, 9, shape).astype(dtype)


def planned(build, *shapes, dtype="f32", layouts=(), out=None, **options):
    program, layouts = rs.Program(), dict(enumerate(layouts))
    inputs = [program.input(f"x{n}", shape, dtype, layout=layouts.get(n)) for n, shape in enumerate(shapes)]
    program.output("y", build(*inputs), layout=out)
    return program.plan(**options)


def result(plan, *arrays, **options):
    return plan.run({f"x{n}": array for n, array in enumerate(arrays)}, **options)["y"]


def moving(plan):
    return [step.kind for step in plan.steps if step.kind != "view"]
