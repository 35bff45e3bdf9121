"""Random chains of NumPy's rearrangements: the trace against running them."""

import functools
import itertools
import random

import numpy as np
import pytest
from helpers.sizes import FULL
from helpers.traced_chains import NUMPY_STEPS, check_against_running, random_chain, sizes_and_shapes

import restride as rs


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
def test_a_wide_reflection_is_that_of_the_installed_numpy(mode):
    for extent, widths in itertools.product((1, 2, 3), [(1, 8), (8, 1), (8, 8), (1, 3)]):
        function = functools.partial(np.pad, pad_width=widths, mode=mode)
        try:
            check_against_running(rs.trace(function, (extent,)), function)
        except rs.TraceError:
            assert np.__version__.startswith("1.") and widths != (8, 8)


def test_static_chains_agree_with_running():
    for seed in range(1000 if FULL else 120):
        rng = random.Random(seed)
        shape = [rng.choice([1, 2, 2, 3, 4, 6]) for _ in range(rng.randint(1, 3))]
        chain = random_chain(rng, [shape], NUMPY_STEPS, {"np": np}, length=rng.randint(1, 4))
        try:
            check_against_running(rs.trace(chain, shape), chain)
        except Exception as error:
            if "before NumPy 2" in str(error):
                continue
            error.add_note(f"seed {seed}, shape {shape}:\n{chain.__doc__}")
            raise


def test_symbolic_chains_agree_at_several_sizes_or_are_refused():
    count, traced = 150 if FULL else 25, 0
    for seed in range(count):
        rng = random.Random(seed)
        shape, points, shapes = sizes_and_shapes(rng)
        chain = random_chain(rng, shapes, NUMPY_STEPS, {"np": np}, length=rng.randint(1, 3))
        try:
            m = rs.trace(chain, shape)
        except rs.TraceError:
            continue
        traced += 1
        for point in points:
            try:
                check_against_running(m, chain, point)
            except Exception as error:
                error.add_note(f"seed {seed}, shape {shape} at {point}:\n{chain.__doc__}")
                raise
    assert traced >= count * 0.8
