"""einops patterns, against the einops package and for every size."""

import itertools
import math
import warnings

import numpy as np
import pytest
from helpers.sizes import sampled

import restride as rs

NAMES = ("a", "b", "h2", "self", "pattern", "repeats", "axis", "höhe", "幅", "x_y", "if")
PIECES = (
    *NAMES[:3],
    "(",
    ")",
    "(",
    ")",
    " ",
    " ",
    "->",
    "...",
    ".",
    "1",
    "01",
    "2",
    "0",
    "_",
    "-",
    "\t",
    "²",
    "٣",
)


def addresses(layout):
    coords = itertools.product(*map(range, layout.shape))
    return np.array([layout.bit_offset(coord) for coord in coords], int).reshape(layout.shape)


def grouped(rng, axes, *, is_left):
    """The axes in groups, with some ways to write a unit axis between them."""
    groups, rest = [], list(axes)
    while rest or rng.random() < 0.15:
        group = [rest.pop(0) for _ in range(min(len(rest), rng.choice((0, 1, 1, 1, 2, 2, 3))))]
        groups += [[axis] for axis in group] if is_left and "..." in group else [group]
    return groups


def written(rng, groups, *, is_left):
    def one(group):
        if len(group) == 1 and (rng.random() < 0.8 or (is_left and group == ["..."])):
            return group[0]
        return rng.choice(("1", "()")) if not group else f"({' '.join(group + ['1'] * (rng.random() < 0.1))})"

    return " ".join(map(one, groups))


def random_call(rng):
    """A valid (verb, shape, pattern, sizes)."""
    verb = rng.choice(("rearrange", "repeat"))
    names = rng.sample(NAMES, 7)
    extents = {name: rng.choice((1, 2, 2, 3)) for name in names}
    old = names[: rng.randrange(5)] + ["..."] * (rng.random() < 0.4)
    added = rng.sample([*names[5:], "2", "2", "3"], rng.randrange(3)) if verb == "repeat" else []
    left = grouped(rng, rng.sample(old, len(old)), is_left=True)
    right = grouped(rng, rng.sample(old + added, len(old + added)), is_left=False)
    shape, sizes = [], {name: extents[name] for name in added if name in extents}
    for group in left:
        if group == ["..."]:
            shape += [rng.choice((0, 1, 2, 2, 3, 3)) for _ in range(rng.randrange(3))]
        else:
            shape.append(math.prod(extents[name] for name in group))
            given = rng.sample(group, max(len(group) - (rng.random() < 0.8), 0))
            sizes |= {name: extents[name] for name in given}
    pattern = f"{written(rng, left, is_left=True)} -> {written(rng, right, is_left=False)}"
    return verb, tuple(shape), pattern, sizes


def damaged(rng, verb, shape, pattern, sizes):
    match rng.randrange(8):
        case 0:
            verb = "rearrange" if verb == "repeat" else "repeat"
        case 1:
            shape = rng.choice((shape[1:], (*shape, 1), tuple(extent + 1 for extent in shape)))
        case 2:
            sizes = dict(list(sizes.items())[1:])
        case 3:
            sizes = sizes | {rng.choice([*sizes, *NAMES[:2]]): rng.randrange(4)}
        case _:
            place = rng.randrange(len(pattern) + 1)
            pattern = pattern[:place] + rng.choice(("", *PIECES)) + pattern[place + rng.randrange(2) :]
    return verb, shape, pattern, sizes


def agrees_with_einops(verb, shape, pattern, sizes):
    """Whether both accept the call. It is an error if only one does, or if the results differ."""
    from einops import EinopsError
    from einops._backends import get_backend
    from einops.einops import _apply_recipe, _prepare_transformation_recipe

    layout = rs.Layout.column_major(shape, bits=1)
    source = addresses(layout)
    try:
        with warnings.catch_warnings(action="ignore"):
            # The public functions do just this, but cannot be given a size that is named `pattern`.
            recipe = _prepare_transformation_recipe(pattern, verb, tuple(sizes), len(shape))
            expected = _apply_recipe(get_backend(source), recipe, source, verb, tuple(sizes.items()))
    except (EinopsError, ValueError, ZeroDivisionError):
        with pytest.raises(rs.ArgumentError):
            getattr(layout, verb)(pattern, **sizes)
        return False
    found = addresses(getattr(layout, verb)(pattern, **sizes))
    assert (found.shape, found.tolist()) == (expected.shape, expected.tolist()), (shape, pattern, sizes)
    return True


def test_valid_patterns_give_what_einops_gives(rng):
    pytest.importorskip("einops")
    assert all([agrees_with_einops(*random_call(rng)) for _ in range(sampled(300))])


def test_damaged_patterns_are_refused_where_einops_refuses_them(rng):
    pytest.importorskip("einops")
    accepted = [agrees_with_einops(*damaged(rng, *random_call(rng))) for _ in range(700)]
    assert 50 < sum(accepted) < 350


b, s, h, d, c, p, q, rows, cols = map(rs.size, ("b", "s", "h", "d", "c", "p", "q", "rows", "cols"))
high, wide = (rs.size(name, multiple_of=16) for name in ("high", "wide"))
WINDOWS = "b (h p) (w q) c -> (b h w) (p q) c"
SHUFFLE = "b (c p q) h w -> b c (h p) (w q)"
PATCHES = "b c (h p) (w q) -> b (h w) (p q c)"
ROUND_TRIPS = [
    ((b, s, h * d), "b s (h d) -> b h s d", {"h": h}, {}),
    ((b, s, wide), "b s (h d) -> (b h) s d", {"h": 8}, {"h": 8}),
    ((b, s, 3 * h * d), "... s (k h d) -> k ... h (s d)", {"h": h, "k": 3}, {"d": d}),
    ((b, rows * p, cols * q, c), WINDOWS, {"p": p, "q": q}, {"p": p, "h": rows, "w": cols}),
    ((b, high, wide, c), WINDOWS, {"p": 8, "q": 8}, {"p": 8, "b": b, "w": wide // 8}),
    ((b, c * p * p, rows, cols), SHUFFLE, {"p": p, "q": p}, {"p": p, "q": p}),
    ((b, wide, rows, cols), SHUFFLE, {"p": 2, "q": 2}, {"p": 2, "q": 2}),
    ((b, c, rows * p, cols * q), PATCHES, {"p": p, "q": q}, {"p": p, "q": q, "h": rows}),
    ((b, 3, high, wide), PATCHES, {"p": 16, "q": 16}, {"p": 16, "q": 16, "h": high // 16}),
]


@pytest.mark.parametrize(("shape", "there", "sizes", "sizes_back"), ROUND_TRIPS)
def test_one_call_proves_a_round_trip_for_every_size(shape, there, sizes, sizes_back):
    back = "->".join(there.split("->")[::-1])
    for start in (rs.Layout.row_major(shape, bits=16), rs.IndexMap.identity(shape)):
        assert rs.equivalent(start.rearrange(there, **sizes).rearrange(back, **sizes_back), start)


def test_a_wrong_way_back_is_refuted():
    start = rs.Layout.row_major((b, c * p * p, rows, cols), bits=16)
    wrong = start.rearrange(SHUFFLE, p=p, q=p).rearrange("b c (h p) (w q) -> b (c q p) h w", p=p, q=p)
    assert rs.equivalent(wrong, start).witness["p"] > 1


def test_symbolic_results_are_written_plainly():
    start = rs.Layout.row_major((s, wide), bits=16)
    assert start.rearrange("s (h d) -> h s d", h=4).rearrange("h s d -> s (h d)").shape == (s, wide)
    assert start.repeat("s w -> s g w", g=h).strides == (wide, 0, 1)
    assert rs.equivalent(start.repeat("s w -> (s g) w", g=h), start.repeat(h, 0))


def test_a_size_may_have_the_name_of_a_coordinate():
    c0 = rs.size("c0")
    start = rs.Layout.row_major((4,), bits=8)
    assert rs.equivalent(start.repeat("a -> a r", r=c0), start[:, None].broadcast_to((4, c0)))


@pytest.mark.parametrize(
    ("pattern", "sizes", "error", "cause"),
    [
        ("a b", {}, rs.ParseError, "one `->`"),
        ("a b -> a", {}, rs.ParseError, "`b` is only on the left"),
        ("a -> a", {}, rs.ArgumentError, "for rank 1, but the rank is 2"),
        ("a (b c) -> a b c", {}, rs.ArgumentError, "leaves 2 sizes open"),
        ("a (b c) -> a b c", {"b": 4}, rs.ArgumentError, "6 of `(b c)` is no multiple of 4"),
        ("(a c) b -> a b c", {"c": 2}, rs.ArgumentError, "when s = 1"),
        ("a (b c) -> a b c", {"b": -1}, rs.ArgumentError, "b=-1 is negative"),
        ("a (b c) -> a b c", {"b": 2.0}, rs.ArgumentTypeError, "the size of `b`"),
        ("a (b c) -> a b c", {"b": True}, rs.ArgumentTypeError, "the size of `b`"),
        ("a b -> b a", {"c": 2}, rs.ArgumentError, "names no axis"),
        ("a b -> b a " + "9" * 5000, {}, rs.LimitError, "digits"),
        ("a b -> b a" + " ()" * 5000, {}, rs.LimitError, "axes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_error_names_the_cause_the_pattern_and_the_shape(pattern, sizes, error, cause):
    with pytest.raises(error) as caught:
        rs.Layout.row_major((s, 6), bits=8).rearrange(pattern, **sizes)
    assert all(part in str(caught.value) for part in (cause, pattern[:20], "(s, 6)"))


def test_repeat_keeps_numpys_arguments():
    start = rs.Layout.row_major((2, 3), bits=8)
    assert start.repeat(2, 1) == start.repeat(2, axis=1) == start.repeat(axis=1, repeats=2)
    assert start.repeat(repeats=2).shape == start.repeat(2, None).shape == (12,)
    for args, named in [
        ((), {}),
        ((2, 0, 1), {}),
        ((2,), {"repeats": 2}),
        ((2,), {"g": 2}),
        (("a -> a", 0), {}),
    ]:
        with pytest.raises(rs.ArgumentTypeError):
            start.repeat(*args, **named)
    with pytest.raises(rs.ArgumentTypeError, match="a pattern is text"):
        start.rearrange((1, 0))


def test_an_axis_of_extent_one_leaves_no_term_behind():
    shuffled = rs.IndexMap.identity((4, 2)).rearrange("(c i j) w -> c i (w j)", i=2, j=2)
    _, i, place = shuffled.coords
    assert shuffled.entries == (i * 2 + place % 2, place // 2)
