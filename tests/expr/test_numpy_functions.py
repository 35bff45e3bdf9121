"""A NumPy function on one of our values does the right thing or raises TypeError."""

import numpy as np
import pytest
from helpers.view_chains import addresses

import restride as rs
from restride.layout.layout import build_layout

n = rs.size("n")
LAYOUT = rs.Layout.strided((3, 1, 3), (7, 1, 2), bits=8, offset=5)
MORE = [(), (1,), (0, 2), ((2, 0, 1),), ((9,),), ((2, 3, 2, 3),), (1, 2, 0)]
FUNCTIONS = {
    f"{module.__name__}.{name}": function
    for module in (np, np.linalg, np.fft)
    for name in module.__all__
    if isinstance(function := getattr(module, name), np.ufunc | type(np.flip))
    and not name.startswith(("save", "apply_"))  # These take a path or a function first.
}
FUNCTIONS |= {f.__name__: f for f in (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)}


def answers(value, extras=MORE):
    """Each call that does not raise TypeError."""
    for name, function in FUNCTIONS.items():
        for more in extras:
            if isinstance(function, np.ufunc) and function.nin != 1 + len(more):
                continue
            try:
                yield name, function, more, function(value, *more)
            except TypeError:
                pass
            except (ValueError, IndexError):  # NumPy's own, or a view's, about the other arguments.
                assert more or name in ("numpy.diff", "numpy.where"), name


def test_on_a_layout_each_function_agrees_with_numpy_on_its_addresses():
    array, viewed = addresses(LAYOUT), set()
    for name, function, more, found in answers(LAYOUT):
        if isinstance(found, rs.Layout):
            mask = addresses(build_layout("bit_offset", found.shape, 1, [found.valid], found.coords))
            assert np.array_equal(addresses(found) * mask, function(array, *more)), (name, more)
            viewed.add(name)
        elif "equal" in name:
            assert np.all(found == (name == "numpy.not_equal")), (name, more)
        else:
            assert found == function(array, *more), (name, more)
    assert len(viewed) >= 10


def test_index_maps_and_tensors_take_the_same_functions():
    x = rs.Program().input("x", LAYOUT.shape, "i8")
    identity = rs.IndexMap.from_function(LAYOUT.shape, lambda *coord: coord, source=LAYOUT.shape)

    def viewed(value):
        return np.transpose(np.roll(np.flip(value, axis=0), 1, 2), (2, 0, 1))

    assert viewed(x).shape == viewed(LAYOUT).shape
    assert np.array_equal(addresses(LAYOUT.apply(viewed(identity))), viewed(addresses(LAYOUT)))
    taken = {name for name, *_ in answers(LAYOUT, [()])}
    assert taken == {name for name, *_ in answers(x, [()])} == {name for name, *_ in answers(identity, [()])}


@pytest.mark.parametrize(
    ("value", "plain"), [(n + 1, 6), (rs.Verdict("proved"), True), (rs.Verdict("refuted"), False)]
)
def test_on_a_scalar_each_function_agrees_with_numpy_on_its_value(value, plain):
    def numbers(result):
        if isinstance(result, tuple | list | np.ndarray):
            return [x for item in (result.flat if hasattr(result, "flat") else result) for x in numbers(item)]
        if isinstance(result, rs.Verdict):
            return [bool(result)]
        return [result.evaluate({"n": 5}) if isinstance(result, rs.Expr) else result]

    for name, function, more, found in answers(value, [(), (2,), (2, 3), ([2, 3],)]):
        assert numbers(found) == numbers(function(plain, *more)), (name, more)


def test_other_values_are_refused():
    program = rs.Program()
    program.output("y", program.input("x", (2,), "f32"))
    for value in (program, program.plan(), rs.EGraph()):
        assert not list(answers(value, [()]))


def test_what_has_a_meaning_is_taken():
    assert np.int64(3) * n == 3 * n and np.prod((n, 4)) == n * 4
    assert np.dot((n, 2), (3, 4)).evaluate({"n": 5}) == 23
    assert np.where([True, False], rs.parse("2"), 0).tolist() == [2, 0]
    assert np.all([rs.Verdict("proved"), rs.Verdict("proved")]) and not np.any(rs.Verdict("refuted"))
    with pytest.raises(rs.Undecided):
        np.all(rs.Verdict("unknown"))
    stored = np.array([LAYOUT, LAYOUT.T], dtype=object)
    assert stored[0] is LAYOUT and (stored == LAYOUT).tolist() == [True, False]
    assert np.array_equal(LAYOUT, LAYOUT[:]) and not np.array_equal(LAYOUT, LAYOUT.T)
    np.testing.assert_equal(LAYOUT, LAYOUT)
    with pytest.raises(TypeError, match="with these arguments"):
        np.reshape(LAYOUT, 9, order="F")


def test_a_layout_may_be_an_element_of_an_array_of_objects():
    both = np.where([True, False], LAYOUT, LAYOUT.T)
    assert np.append(both, LAYOUT).tolist() == [LAYOUT, LAYOUT.T, LAYOUT]
    assert np.full(2, LAYOUT, dtype=object).tolist() == [LAYOUT, LAYOUT]
