"""Long chains of reshapes and permutations."""

import math
import random

import numpy as np
import pytest
from helpers.sizes import sampled

import restride as rs
from restride.api.simplifying import simplify_with_report

FACTORS = (2, 2, 2, 3, 3, 4, 5, 7)
SIZE = math.prod(FACTORS)


def shuffles(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        rank, factors = rng.randint(2, 4), rng.sample(FACTORS, len(FACTORS))
        yield tuple(math.prod(factors[axis::rank]) for axis in range(rank)), rng.sample(range(rank), rank)


@pytest.mark.parametrize("count", [2, 4, 10])
@pytest.mark.parametrize("seed", range(sampled(4)))
def test_a_chain_that_is_undone_cancels(seed, count):
    layout, undo = rs.Layout.row_major((SIZE,), bits=1), []
    for shape, order in shuffles(seed, count):
        undo.append((layout.shape, [order.index(axis) for axis in range(len(order))]))
        layout = layout.reshape(shape).permute(order)
    for shape, order in reversed(undo):
        layout = layout.permute(order).reshape(shape)
    (coord,) = layout.coords
    assert rs.simplify(layout.bit_offset((coord,))) == coord


def test_a_long_chain_gets_cheaper_within_the_budget():
    layout, array = rs.Layout.row_major((SIZE,), bits=1), np.arange(SIZE)
    for shape, order in shuffles(0, 40):
        layout, array = layout.reshape(shape).permute(order), array.reshape(shape).transpose(order)
    t = rs.var("t", SIZE)
    offset = layout.reshape((SIZE,)).bit_offset((t,))
    result, report = simplify_with_report(offset)
    assert report.stop_reason == simplify_with_report(result)[1].stop_reason == "saturated"
    assert rs.CostModel()(result) < 0.9 * rs.CostModel()(offset)
    assert [result.evaluate({"t": k}) for k in range(0, SIZE, 997)] == list(array.ravel()[::997])
