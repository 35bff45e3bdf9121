"""The value `rs.LoopNest`."""

import pickle

import numpy as np
import pytest
from helpers.brute_force import variables_of
from helpers.nests import random_nest, visits

import restride as rs

i, j, n = rs.var("i", 4), rs.var("j", 6), rs.size("n")


def test_a_nest_is_an_immutable_value():
    nest = rs.LoopNest([i, j], {"src": i * 6 + j, "dst": "j"}, valid={"src": j})
    same = rs.LoopNest((i, j), {"dst": j, "src": i * 6 + j}, valid={"src": rs.ne(j, 0)})
    assert nest == same and hash(nest) == hash(same)
    assert nest != rs.LoopNest([j, i], nest.indices, valid=nest.valid)
    assert nest.original[i] is nest.original["i"] is i
    with pytest.raises(AttributeError, match="immutable"):
        nest.loops = ()
    with pytest.raises(TypeError):
        nest.indices["src"] = i


@pytest.mark.parametrize("seed", range(6))
def test_nests_read_back_from_pickles_and_from_their_repr(seed):
    for nest in (random_nest(seed), random_nest(seed).split()):
        parts = [*nest.loops, *nest.indices.values(), *nest.valid.values(), *nest.original]
        firsts = {*nest.loops, *nest.original}
        names = {v.name: v for v in variables_of(*parts, ops=("var", "table")) if v not in firsts}
        functions = ["LoopNest", "var", "minimum", "maximum", "where", "cdiv", "tdiv", "trem", "eq", "ne"]
        names |= {
            name: getattr(rs, name) for name in (*functions, "logical_and", "logical_or", "logical_not")
        }
        assert pickle.loads(pickle.dumps(nest)) == nest
        assert eval(repr(nest), names) == nest


def test_a_loop_with_a_dotted_name_reads_back():
    lane = rs.var("lane.x", 12)
    k = rs.var("k", lane + 1)
    nest = rs.LoopNest([lane, k], {"a": lane % 4 + k}, valid={"a": lane > 1}, assume=[lane + k < 30])
    names = {name: getattr(rs, name) for name in rs.__all__}
    assert eval(repr(nest), names) == nest and eval(repr(nest.split()), names) == nest.split()


def test_a_nest_over_layouts_reads_what_numpy_does():
    array = np.arange(1, 13).reshape(3, 4)
    padded = rs.Layout.row_major((3, 4), bits=32).T.pad(((1, 0), (0, 2)))
    nest = rs.LoopNest.over({"src": padded, "c0": rs.IndexMap.identity((5, 5)).T})
    assert list(nest.valid) == ["src"] and "c0" not in [loop.name for loop in nest.loops]
    out = np.full(25, -1)
    for _, at in visits(nest, {}):
        out[at["c0"]] = 0 if at["src"] == "padding" else array.flat[at["src"]]
    assert np.array_equal(out.reshape(5, 5).T, np.pad(array.T, ((1, 0), (0, 2))))


def test_a_bit_offset_counts_in_elements():
    whole = rs.Layout.from_bit_offset((4,), lambda k: k * 8, bits=4)
    assert [at["a"] for _, at in visits(rs.LoopNest.over({"a": whole}), {})] == [0, 2, 4, 6]
    with pytest.raises(rs.ArgumentError, match="whole number of its 4-bit elements"):
        rs.LoopNest.over({"a": rs.Layout.from_bit_offset((4,), lambda k: k * 6, bits=4)})


def test_facts_settle_shapes_and_are_kept():
    a, b = rs.IndexMap.identity((n,)), rs.IndexMap.identity((rs.size("m"),))
    with pytest.raises(rs.ArgumentError, match="shapes must agree"):
        rs.LoopNest.over({"a": a, "b": b})
    assert str(rs.LoopNest.over({"a": a, "b": b}, assume="n == m").split().facts) == "(n == m,)"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rs.LoopNest(i, {}), "a list of variables"),
        (lambda: rs.LoopNest([i + 1], {}), "a loop is a variable"),
        (lambda: rs.LoopNest([n], {}), "a first and a last value"),
        (lambda: rs.LoopNest([rs.size("k", max=8, multiple_of=2)], {}), "counts by 1"),
        (lambda: rs.LoopNest([i, i], {}), "listed twice"),
        (lambda: rs.LoopNest([rs.var("k", i), i], {}), "outermost first"),
        (lambda: rs.LoopNest([i], {"a": rs.var("k", i)}), "make it a loop too"),
        (lambda: rs.LoopNest([i], {"a": rs.table("k", i + 1, values=4)[0]}), "k depends on the loop i"),
        (lambda: rs.LoopNest([i], {"a": rs.var("i", 5)}), "two ranges"),
        (lambda: rs.LoopNest([i], [i]), "must be a mapping"),
        (lambda: rs.LoopNest([i], {"a b": i}), "cannot name"),
        (lambda: rs.LoopNest([i], {"a": i}, valid={"b": i > 0}), "none of the indices"),
        (lambda: rs.LoopNest([i], {"a": i + n}, assume="n < 0"), "n < 0"),
        (lambda: rs.LoopNest.over({}), "at least one layout"),
        (lambda: rs.LoopNest.over({"a": i}), "a layout or an index map"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(rs.RestrideError, match=message):
        make()
