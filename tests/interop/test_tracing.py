"""`rs.trace` on NumPy: real functions, symbolic sizes and refusals."""

import collections
import contextlib
import functools
import math
import numbers
import threading

import numpy as np
import pytest
from helpers.sizes import FULL
from helpers.traced_chains import check_against_running
from numpy import asarray

import restride as rs

b, h, w, c, n, ws = map(rs.size, ("b", "h", "w", "c", "n", "ws"))


def window_partition(x, size):
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // size, size, width // size, size, channels)
    return np.ascontiguousarray(x.transpose(0, 1, 3, 2, 4, 5)).reshape(-1, size, size, channels)


def window_reverse(windows, size, height, width, axes=(0, 1, 3, 2, 4, 5)):
    batch = int(windows.shape[0] / (height * width / size / size))
    x = windows.reshape(batch, height // size, width // size, size, size, -1)
    return x.transpose(axes).reshape(batch, height, width, -1)


def shifted_windows(x):
    spare = [(0, -extent % 3) for extent in x.shape[1:3]]
    return window_partition(np.roll(np.pad(x, [(0, 0), *spare, (0, 0)]), (-1, -1), (1, 2)), 3)


def im2col(x):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    return windows[:, ::2, ::2].transpose(0, 3, 4, 1, 2).reshape(len(x) * 9, -1)


@pytest.mark.parametrize("size", [7, ws])
def test_a_window_round_trip_is_proved_for_all_sizes(size):
    def round_trip(x, **options):
        return window_reverse(window_partition(x, size), size, *x.shape[1:3], **options)

    shape = (b, h * size, w * size, c)
    rs.testing.assert_equivalent(rs.trace(round_trip, shape), rs.IndexMap.identity(shape))
    swapped = rs.trace(functools.partial(round_trip, axes=(0, 2, 3, 1, 4, 5)), shape)
    assert rs.equivalent(swapped, rs.IndexMap.identity(shape)).status == "refuted"


@pytest.mark.parametrize(("function", "shape"), [(im2col, (c, h, w)), (shifted_windows, (1, h, w, c))])
def test_padded_functions_agree_with_running(function, shape):
    m = rs.trace(function, shape)
    for point in ({"c": 1, "h": 1, "w": 1}, {"c": 2, "h": 4, "w": 3}, {"c": 1, "h": 2, "w": 5}):
        check_against_running(m, function, point)
    check_against_running(rs.trace(function, (2, 4, 5, 2)[: len(shape)]), function)


@pytest.mark.parametrize("size", [7, 8, ws] if FULL else [8])
@pytest.mark.parametrize("spare", [lambda n, k: (k - n % k) % k, lambda n, k: -n % k][: 1 + FULL])
def test_a_padded_and_shifted_round_trip_is_proved_for_all_sizes(spare, size):
    def round_trip(x, back=1):
        _, height, width, _ = x.shape
        x = np.pad(x, [(0, 0), (0, spare(height, size)), (0, spare(width, size)), (0, 0)])
        x = window_reverse(window_partition(np.roll(x, -1, (1, 2)), size), size, *x.shape[1:3])
        return np.roll(x, back, (1, 2))[:, :height, :width]

    whole = rs.IndexMap.identity((b, h, w, c))
    rs.testing.assert_equivalent(rs.trace(round_trip, whole.shape), whole)
    if FULL and size == 7:
        wrong = rs.trace(lambda x: round_trip(x, 2), whole.shape)
        assert rs.equivalent(wrong, whole).status == "refuted"


@pytest.mark.parametrize(
    "text",
    [
        *("x[np.arange(len(x))[::-1]]", "x[(np.arange(len(x)) + 1) % len(x), np.arange(1, 2)]"),
        *(
            "x[np.arange(2) + np.arange(len(x))[:, None] - 1]",
            "x[-1 - np.arange(start=0, stop=2 * len(x)) // 2]",
        ),
        *(
            "x.take(np.arange(-1, len(x) + 1).clip(0, len(x) - 1), 0)",
            "x[np.abs(1 - np.arange(len(x))) // 2]",
        ),
        *("np.take_along_axis(x, np.arange(len(x))[:, None] % 3, 1)", "x[np.arange(len(x))[-1], [0, 1]]"),
        *(
            "x.flat[1::2]",
            "np.insert(x, -1, 0, 1)",
            "np.insert(x, 1, x[0], 0)",
            "np.insert(x, 2, x.T[:2], 1)",
        ),
        *("x[np.minimum(np.arange(len(x)) ^ 1, len(x) - 1)]", "x[np.ix_(np.arange(len(x))[::-1], [2, 0])]"),
        *("x.flat[np.tile([2, 0], len(x)) + np.repeat(np.arange(2), repeats=len(x))[0]]",),
        *("x.take(np.arange(3) * len(x) + np.arange(len(x))[:, None])", "x[: int(np.sqrt(len(x) ** 2)) - 1]"),
        *("np.insert(x, len(x), [0, 0])", "np.broadcast_arrays(x[:, :1], x[0])[0]", "np.append(x, 0)"),
        *("np.vstack([np.zeros(3, int), x, np.array([0, 0, 0])])", "x[: len(x) - len(x) % 2].reshape(-1, 6)"),
    ],
)
def test_idioms_agree_with_running(text):
    function = eval(f"lambda x: {text}", {"np": np})
    m = rs.trace(function, (n, 3))
    for value in (1, 2, 5):
        check_against_running(m, function, {"n": value})


class Model:
    def __init__(self, size):
        self.size = size

    def halve(self, x):
        return x[: int(len(x) / 2) + isinstance(self.size, int)]


@pytest.mark.parametrize(
    "text",
    [
        *("isinstance(k, int)", "isinstance(k + 1, numbers.Integral)", "np.isscalar(k)", "(k > 0) is True"),
        *(
            "type(k) is type(len(x)) is int",
            "isinstance(k / 2, float)",
            "type(x) is np.ndarray",
            "int(k * 1.5)",
        ),
        *("len(model.halve(x))", "model.halve == model.halve", "round(k) + math.floor(k)", "len([k][0:1])"),
    ],
)
def test_a_size_that_is_closed_over_acts_as_an_int(text):
    def given(k):
        names = {"np": np, "numbers": numbers, "math": math}
        source = f"lambda x: np.broadcast_to(x[0], 1 + ({text}))"
        values = {"k": k, "model": Model(k)}
        return eval(source, names | values), eval(f"lambda k, model: {source}", names)(**values)

    for function in given(ws):
        m = rs.trace(function, (n,))
        for value in (1, 3):
            check_against_running(m, given(value)[0], {"n": 4, "ws": value})


def test_no_element_is_allocated():
    m = rs.trace(shifted_windows, (10**6, 10**6, 10**6, 96))
    assert m(0, 0, 0, 5) == (0, 1, 1, 5)


@pytest.mark.parametrize(
    "size",
    [
        lambda n: n * 7 // 7,
        lambda n: int(n / 3),
        lambda n: int(float(n) * 0.5),
        lambda n: int((1 - n) / 2) + n,
        lambda n: math.ceil(n / 3),
        lambda n: int(np.ceil(n / 3)),
        lambda n: math.floor((n + 1) / 2),
        lambda n: math.prod((n, 2)) + int(np.prod((n, n))),
        lambda n: n**2 % 5,
        lambda n: int((4 * n * n) ** 0.5) + int(n % 1.5 * 2) + (n % 0.5 == 0),
        lambda n: n + -n % 3 + (n + 5 - n % 2),
        lambda n: sum(divmod(n, 4)),
        lambda n: (n >> 1) + (n & 3) + (n << 1),
        lambda n: abs(3 - n) + np.int64(2) * n,
        lambda n: np.minimum(n, 3) + max(n, 0) + min(n + 1, n),
        lambda n: 1 + (n == 0) + (n >= 1) + bool(n) + (n / 2 < n) + isinstance(n, int),
    ],
)
def test_sizes_compute_as_integers_do(size):
    def function(x):
        return np.broadcast_to(x[0], size(x.shape[0]))

    m = rs.trace(function, (n,))
    for value in range(1, 8):
        check_against_running(m, function, {"n": value})


def test_shapes_come_out_as_written():
    even = rs.size("even", multiple_of=2)
    assert rs.trace(lambda x: x.reshape(len(x) // 7, 7), (h * 7,)).shape == (h, 7)
    assert [m.shape for m in rs.trace(lambda x: np.split(x, 2), (h * 2,))] == [(h,), (h,)]
    check_against_running(
        rs.trace(lambda x: x.reshape(-1, 2).T, (even,)), lambda x: x.reshape(-1, 2).T, {"even": 6}
    )


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x.shape[0] > 1 else x[::-1], 'assume="n > 1"'),
        (lambda x: x if x.shape == (1,) else x[::-1], 'assume="n != 1"'),
        (lambda x: x if x.shape[0] % 4 else x[::-1], "multiple_of=4"),
        (lambda x: x[: min(x.shape[0], 8)], 'assume="n > 8"'),
        (lambda x: x.squeeze(), 'assume="n != 1"'),
        (lambda x: np.split(x, 2), "multiple_of=2"),
        (lambda x: x if ws == 1 else x[::-1], 'assume="ws != 1"'),
        (lambda x: x if ws * 2 != x.shape[0] else x[::-1], "assume="),
        (lambda x: x if ws in (1, 2) else x[::-1], "ws == 1"),
        (lambda x: x if ws > 1 else x[::-1], 'assume="ws > 1"'),
        (lambda x: x if ws in {1, 2} else x[::-1], "a key"),
        (lambda x: {1: x}.get(x.shape[0], x[::-1]), "a key"),
        (lambda x: [x[i] for i in range(x.shape[0])], "`n` as a Python int"),
        (lambda x: list(x), "`n` as a Python int"),
        (lambda x: x[: int(x.shape[0] * 0.1)], "rounded"),
        (lambda x: x[: int(x.shape[0] / 49 * 49)], "multiple_of=49"),
        (lambda x: x[: 4 // (ws - 1)], "a division"),
        (lambda x: x[: int((2 * len(x) ** 2) ** 0.5)], "root of a square"),
        (lambda x: x[np.arange(len(x)) + 1], "out of range"),
        (lambda x: x[np.arange(len(x), dtype=np.int8)], "int64"),
        (lambda x: x[np.arange(len(x)).__iadd__(0)], "write"),
        (lambda x: x[np.arange(len(x)).astype(x.dtype)], "int64"),
        (lambda x: x.astype(np.arange(len(x)).astype(int).dtype), "a cast"),
        (lambda x: x + np.arange(len(x)), "elements' values"),
        (lambda x: np.arange(len(x)), "result"),
        (lambda x: x[1], "when n = 1"),
    ],
)
def test_a_branch_on_a_size_is_refused(function, advice):
    with pytest.raises(rs.TraceError, match=r"test_tracing\.py, line") as caught:
        rs.trace(function, (n,))
    assert advice in str(caught.value)


def test_facts_settle_branches_and_reach_the_views():
    def function(x):
        assert x.shape[0] % 2 == 0
        return x.reshape(2, -1)[:, 1] if x.shape[0] > 2 else x

    check_against_running(rs.trace(function, (n,), assume=["n > 2", "n % 2 == 0"]), function, {"n": 6})
    assert len(rs.trace(list, (n,), assume="n == 3")) == 3
    assert rs.trace(lambda x: x if ws == 1 else x[None], (n,), assume="ws != 1").shape == (1, n)
    with pytest.raises(rs.ContradictionError):
        rs.trace(function, (n,), assume="n < 1")
    with pytest.raises(rs.OutOfRangeError):
        rs.IndexMap.identity((n,))[1]


def test_a_size_that_may_be_zero():
    k = rs.size("k", min=0)

    def function(x):
        return np.pad(np.roll(np.tile(x, (2, 1)), 1), 1).astype(x.dtype).ravel("F")

    for value in range(3):
        check_against_running(rs.trace(function, (k, 2)), function, {"k": value})
    for refused in (
        lambda x: x.reshape(len(x), -1),
        lambda x: np.pad(x, 1, "edge"),
        lambda x: x[: 4 // len(x)],
    ):
        with pytest.raises(rs.TraceError, match="k = 0"):
            rs.trace(refused, (k, 2))


STATE = np.zeros((2, 3))


def write(x):
    x[0] = 0


def fill(x):
    np.zeros((2, 3))[:] = x
    return x


def swallow(x):
    with contextlib.suppress(Exception):
        x = x * 2
    return x


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: x + 1, "`+`"),
        (lambda x: np.ones(3) * x, "multiply"),
        (lambda x: x.sum(), "sum"),
        (lambda x: np.sort(x), "numpy.sort"),
        (lambda x: x.astype(np.int8), "int8"),
        (lambda x: np.asarray(x, np.int8), "int8"),
        (lambda x: x if x.dtype == np.float32 else x.T, "dtype"),
        (lambda x: x.view(np.int8), "view"),
        (lambda x: x.ravel("K"), "memory"),
        (lambda x: x.reshape(6, order="A"), "memory"),
        (lambda x: x.strides, "strides"),
        (lambda x: np.lib.stride_tricks.as_strided(x, (2,), (8,)), "as_strided"),
        (lambda x: np.concatenate([x, np.ones((1, 3))]), "second array"),
        (lambda x: np.concatenate([x, STATE[:1]]), "second array"),
        (lambda x: np.empty_like(x), "write"),
        (lambda x: np.empty(x.shape, x.dtype), "write"),
        (lambda x: np.concatenate([x, np.empty((0, 3))]), "second array"),
        (lambda x: np.pad(x, 1, constant_values=7), "must be 0"),
        (lambda x: np.pad(x, 1, "mean"), "mean"),
        (lambda x: np.einsum("ij->i", x), "sums"),
        (lambda x: np.take(x, [0], out=np.zeros(1)), "write"),
        (lambda x: x[x], "indexing"),
        (lambda x: x[[2]], "out of range"),
        (lambda x: asarray(x), "np.asarray"),
        (lambda x: np.ones(3), "result"),
        (write, "write"),
        (fill, "real array"),
        (swallow, "`*`"),
    ],
)
def test_what_does_not_rearrange_is_refused(function, named):
    with pytest.raises(rs.TraceError) as caught:
        rs.trace(function, (2, 3))
    first = function.__code__.co_firstlineno
    assert named in str(caught.value)
    assert named == "result" or any(f"{__file__}, line {first + k}:" in str(caught.value) for k in range(3))


@pytest.mark.parametrize("spread", [lambda a, x: np.broadcast_to(a, x.shape), np.broadcast_arrays])
def test_a_write_to_a_constant_is_not_lost_on_its_symbolic_view(spread):
    def function(x):
        constant = np.zeros(1, int)
        view = spread(constant, x)
        constant[0] = -1
        return view if isinstance(view, tuple) else x[view]

    with pytest.raises(rs.TraceError, match="follows a write"):
        rs.trace(function, (n,))


def test_an_array_of_another_trace_is_refused():
    with pytest.raises(rs.TraceError, match="second array"):
        rs.trace(lambda x: rs.trace(lambda y: np.stack([x, y]), (3,)), (3,))


def test_results_keep_their_structure():
    Pair = collections.namedtuple("Pair", "rows size")
    found = rs.trace(lambda x: {"a": Pair(list(x.T), x.shape[0]), "b": (x, None)}, (n, 2))
    whole = rs.IndexMap.identity((n, 2))
    assert found == {"a": ([whole[:, 0], whole[:, 1]], n), "b": (whole, None)}
    assert found["a"].size is n


def test_tables_of_two_traces_do_not_collide():
    first, second = (rs.trace(lambda x, i=i: x[i], (5,)) for i in ([3, 0, 4, 1, 1], [3, 0, 4, 2, 1]))
    assert rs.equivalent(first, second).status == "refuted"


def test_other_threads_and_later_calls_see_no_change():
    seen, before = [], (np.asarray, np.zeros, dict(vars(rs.Expr)))

    other = threading.Thread(target=lambda: seen.extend([n == 1, np.asarray([1]), np.zeros(1), n in {n}]))

    def function(x):
        other.start()
        other.join()
        return x

    rs.trace(function, (n,))
    assert seen == [False, 1, 0, True]
    assert before == (np.asarray, np.zeros, dict(vars(rs.Expr)))


calls = 0


def test_a_function_keeps_its_own_names():
    def count():
        global calls
        calls += 1

    def function(x):
        before = calls
        count()
        assert calls == before + 1 and type(int("3")) is int and int.from_bytes(b"\1") == len([0])
        return x

    rs.trace(function, (n,))


def test_einops():
    einops = pytest.importorskip("einops")

    def function(x):
        heads = einops.rearrange(x, "t (h d) -> h t d", h=2)
        shared = einops.repeat(heads, "h t d -> (h g) t d", g=3)
        packed, shapes = einops.pack([shared, einops.einsum(heads, "h t d -> d t h")[..., :2].T], "* t d")
        return np.concatenate(einops.unpack(packed, shapes, "* t d")[::-1])

    m = rs.trace(function, (n, 4))
    for value in (1, 3):
        check_against_running(m, function, {"n": value})
    assert rs.trace(lambda x: einops.rearrange(x, "(h s) -> s h", s=ws), (h * ws,)).shape == (ws, h)
    with pytest.raises(rs.TraceError, match="sum"):
        rs.trace(lambda x: einops.reduce(x, "a b -> a", "sum"), (2, 3))


@pytest.mark.parametrize(
    "call", ["permute(1, 0, 2)", "view(3, 2)", "view(-1)", "transpose(1, 2)", "flatten(1)"]
)
def test_pytorch_code_that_gets_an_array_is_told_of_the_library(call):
    with pytest.raises((AttributeError, TypeError, rs.TraceError)) as caught:
        rs.trace(eval(f"lambda x: x.{call}"), (2, 3, 1))
    assert 'library="torch"' in caught.value.__notes__[0]


def test_a_name_for_a_size_and_an_untraced_function_are_told_the_missing_step():
    with pytest.raises(rs.ArgumentTypeError, match=r"rs\.size\('b'\)"):
        rs.trace(np.transpose, ("b", 3))
    with pytest.raises(rs.ArgumentTypeError, match=r"rs\.trace\(function, shape\)"):
        rs.testing.assert_equivalent(np.transpose, np.flip)
