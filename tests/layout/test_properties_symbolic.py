"""Properties over symbolic sizes, integer widths, and inverses."""

import itertools
import math

import numpy as np
import pytest
from helpers.brute_force import all_points
from helpers.expressions import random_expr, random_variables
from helpers.sizes import sampled, thinned
from helpers.view_chains import addresses, brute_dense, brute_strides, concrete, random_chain, symbolic_view

import restride as rs
from restride import IndexMap, Layout
from restride.expr.walk import evaluate
from restride.layout.properties.solving import solve_for_coordinates
from restride.layout.properties.sums import Sums
from restride.simplifier.domain import Domain

n, m = rs.size("n"), rs.size("m")


def test_symbolic_verdicts_hold_at_each_size(rng):
    small = [rs.size(name, max=4) for name in "nm"]
    for _ in range(sampled(12)):
        layout = Layout.row_major((small[0], 3, small[1]), bits=4)
        for _ in range(rng.randint(1, 3)):
            name, *arguments = symbolic_view(rng, layout.shape, small[1])
            layout = getattr(layout, name)(*arguments)
        other = Layout.strided((small[1],), (5,), bits=6, offset=rng.randint(0, 30))
        points = [{"n": a, "m": b} for a in range(1, 5) for b in range(1, 5)]
        arrays = [(point, array) for point in points if (array := addresses(layout, point)).size]
        assert bool(layout.is_injective()) == all(len(np.unique(a)) == a.size for _, a in arrays)
        gaps = [np.subtract.outer(a, addresses(other, point)) for point, a in arrays]
        assert bool(layout.overlaps(other)) == any(((gap > -4) & (gap < 6)).any() for gap in gaps)
        assert bool(layout.can_view(-1)) == all(brute_strides(a.ravel(), 4) is not None for _, a in arrays)
        if (order := layout.dense_order()) is not None:
            assert all(brute_dense(a.transpose(order), 4, "C") for _, a in arrays)


def test_slices_of_a_symbolic_buffer():
    qkv = Layout.row_major((n, 3 * m), dtype="f16")
    q, k = qkv[:, :m], qkv[:, m : 2 * m]
    assert not q.overlaps(k)
    assert not qkv[::2].overlaps(qkv[1::2])
    assert not qkv[:, :1].overlaps(Layout.strided((n,), (6 * m,), bits=8, offset=2))
    assert k.T.is_injective()
    assert k.T.reshape(-1).roll(m).is_injective()
    assert k.span() == (m * 16, rs.simplify(48 * m * n - 16 * m))
    assert qkv.T.reshape(-1).roll(1).span()[1].evaluate({"n": 3, "m": 5}) == 720
    assert (k.blocking_axes(-1), k.blocking_axes(-1, assume=["n == 1"])) == (((0, 1),), ())


def test_overlap_at_any_size_counts():
    head, far = Layout.row_major((n,), bits=8), Layout.strided((), (), bits=8, offset=10**9)
    assert head.overlaps(far).witness["c0"] == 10**9
    assert not head.overlaps(far, assume=[n <= 10**9])


def test_a_symbolic_stride():
    s = rs.var("s", None, None)
    rows = Layout.strided((n, 8), (s, 1), bits=8)
    assert abs(rows.is_injective().witness["s"]) < 8
    assert rows.is_injective(assume=[s >= 8])
    assert rows.dense_order(assume=[rs.eq(s, 8)]) == (0, 1)
    assert [end.evaluate({"n": 3, "s": -10}) for end in rows.span()] == [-160, 64]
    assert (rows.alignment(), rows.alignment(assume=["s % 16 == 0"])) == (8, 128)


def test_symbolic_density_and_vectors():
    x = Layout.row_major((n, 3, rs.size("k", multiple_of=8)), bits=16)
    assert x.permute((2, 0, 1)).dense_order() == (1, 2, 0)
    assert x[:, :2].is_dense().witness["n"] > 1
    assert (x.vector_length(), x.alignment(), x.vector_length(0)) == (8, 128, 1)


def test_coordinates_do_not_capture_the_other_layouts_sizes():
    c0 = rs.size("c0", max=3)
    a, b = Layout.row_major((9,), bits=8)[4:], Layout.row_major((c0,), bits=8)
    assert not a.overlaps(b)
    assert not b.overlaps(a)


def test_fits_against_evaluation(rng):
    for _ in range(sampled(60)):
        expr, bits = random_expr(rng, random_variables(rng)), rng.randint(3, 8)
        fitting = []
        for point in all_points([expr]):
            read = {}
            try:
                evaluate(expr, point, read)
            except rs.UndefinedError:
                break
            fitting.append(all(-(2 ** (bits - 1)) <= value < 2 ** (bits - 1) for value in read.values()))
        else:
            assert not fitting or bool(rs.fits(expr, bits)) == all(fitting), (expr, bits)


def test_fits_reads_constant_parts_of_text_as_written(rng):
    for text, bits in [
        ("65536*65536//4096 + i", 34),
        ("t = 1 << 40; i + (t >> 38)", 42),
        ("4294967296 - 4294967295", 34),
        ("min(i, 4294967296, 0) + max(-4294967297, 0)", 34),
        ("where(i < 8, i, 65536*65536 // 4096) + (0 and 1 << 40)", 5),
        ("where(i < 7, i, 65536*65536 // 4096)", 34),
        ("i + -2147483648", 32),
        ("-(-2147483648) - 1", 33),
    ]:
        statuses = [rs.fits(text, width, vars={"i": 8}).status for width in (bits - 1, bits)]
        assert statuses == ["refuted", "proved"], text
    for _ in range(40):
        a, b, c = (rng.randint(1, 40) for _ in range(3))
        first, second = rng.choice(["*", "+", "-", "<<"]), rng.choice(["//", "%", ">>", "&"])
        inner = eval(f"{a} {first} {b}")
        outer = eval(f"{inner} {second} {c}")
        fitting = all(-64 <= value < 64 for value in (inner, outer, outer + 3))
        assert bool(rs.fits(f"(({a} {first} {b}) {second} {c}) + i", 7, vars={"i": 4})) == fitting


def test_fits_at_the_boundary():
    assert rs.fits(Layout.row_major((2**16, 2**15), bits=16))
    assert not rs.fits(Layout.row_major((2**16 + 1, 2**15), bits=16))
    assert not rs.fits(Layout.from_bit_offset((2**28,), lambda i: i * 16, bits=16))
    assert rs.fits("where(i < 1024, i * i, 0)", vars={"i": 2**30})
    rows = Layout.row_major((n, 768), bits=16)
    assert not rs.fits(rows)
    assert rs.fits(rows, assume=["n * 768 <= 2147483648"])
    flat = IndexMap.identity((2**20, 2**20)).T.reshape((2**20, 2**20))
    assert rs.fits(flat)
    assert not rs.fits(flat.reshape(-1))
    assert rs.fits(flat.reshape(-1), 41)


def assert_inverts(index_map):
    back = index_map.inverse()
    assert (back.shape, back.source) == (index_map.source, index_map.shape)
    assert all(back(index_map(coord)) == coord for coord in np.ndindex(index_map.shape))


def test_random_chains_are_inverted_exactly_when_they_are_bijections(rng):
    inverted = 0
    for _ in range(sampled(120)):
        shape = tuple(rng.choice((2, 3, 4)) for _ in range(rng.randint(1, 3)))
        count = np.arange(math.prod(shape))
        chain, array = random_chain(rng, IndexMap.identity(shape), count.reshape(shape), rng.randint(1, 4))
        if np.array_equal(np.sort(array, axis=None), count):
            assert_inverts(chain)
            inverted += 1
        else:
            with pytest.raises(rs.ArgumentError, match="no inverse"):
                chain.inverse()
    assert inverted > sampled(20)


@pytest.mark.parametrize(
    "function",
    [
        lambda r, k: (r, k ^ r),
        lambda r, k: (r, (k // 4 ^ r % 4) * 4 + k % 4),
        lambda r, k: divmod((r * 16 + k) ^ ((r * 16 + k) & 0x60) >> 3, 16),
        lambda r, k: divmod((r << 4 | k) ^ (r // 2 % 2) << 3, 16),
        lambda r, k: divmod((r * 16 + k) ^ (r * 16 + k) >> 1, 16),
        lambda r, k: (r, (k + 3 * r) % 16),
        lambda r, k: ((r + k // 2) % 8, k * 5 % 16),
    ],
)
def test_swizzles_and_skews_are_inverted(function):
    assert_inverts(IndexMap.from_function((8, 16), function, source=(8, 16)))


def test_symbolic_and_huge_inverses():
    back = IndexMap.identity((n, m)).roll(2, 1).T.reshape(-1).flip(0).inverse()
    places = np.roll(np.arange(15).reshape(3, 5), 2, 1).T.ravel()[::-1].argsort()
    for r, k in itertools.product(range(3), range(5)):
        assert back.entries[0].evaluate({"n": 3, "m": 5, "c1": r, "c0": k}) == places[r * 5 + k]
    shape = (3 * 2**12, 5 * 2**12, 7 * 2**12)
    chain = IndexMap.identity(shape).T.reshape(shape).roll(77).T.reshape(shape)
    assert chain.inverse()(chain(5, 6000, 7)) == (5, 6000, 7)


def test_an_inverse_without_a_closed_form_is_refused():
    with pytest.raises(rs.Undecided, match="no closed form"):
        IndexMap.from_function((11,), lambda i: i * i * i % 11, source=(11,)).inverse()


def test_whatever_is_recovered_is_the_coordinate(rng):
    """The steps behind "inversion", on expressions that are mostly not injective."""

    def mixed(parts):
        a, b, k = rng.choice(parts), rng.choice(parts), rng.choice((2, 3, 4, 4, 6, 8))
        digits = [a % k * 16 + a // k, a // k * 8 + a % k, (a + b) % k, a * k + b, b - a * k, a * 3 % k + 1]
        return rng.choice([*digits, *digits, a ^ b, a >> 1, a & 6, a << 2 | b, a ^ a >> 2, a ^ b % 2 * 4])

    found = 0
    for _ in range(sampled(700)):
        coords = [rs.var(name, rng.randint(2, 8)) for name in "ij"]
        parts = list(coords)
        for _ in range(rng.randint(1, 4)):
            parts.append(mixed(parts[-3:]))
        roots = rng.sample(parts[-3:], 2)
        sums = Sums(roots, coords, Domain((), (), 0))
        given = [rs.var(name, None, None) for name in "xy"]
        back = solve_for_coordinates(
            sums, [(sums.of[root], var) for root, var in zip(roots, given, strict=True)], coords
        )
        if back is not None:
            found += 1
            for point in all_points(coords):
                seen = dict(zip("xy", (root.evaluate(point) for root in roots), strict=True))
                assert [(entry + given[0] * 0).evaluate(seen) for entry in back] == [
                    point["i"],
                    point["j"],
                ], roots
    assert found > sampled(50)


@pytest.mark.parametrize(
    ("text", "fits"),
    [("-2147483648 + i", True), ("a = 2147483648; -a + i", False), ("-(2147483648) + i", False)],
)
def test_only_a_sign_that_touches_a_literal_is_part_of_it(text, fits):
    assert bool(rs.fits(text, vars={"i": 8})) == fits


def test_a_simplified_roll_still_has_its_inverse():
    rolled = rs.simplify(IndexMap.identity((10**9, 28)).roll((3, -5), (0, 1)))
    assert rolled.inverse()(rolled(1, 26)) == (1, 26)


def grouped_order(rows, columns, group, *, from_pid=False):
    """The order in which Triton's matrix product launches its tiles, in its two spellings."""

    def tile_of(pid):
        first = pid // (group * columns) * group
        height, inside = rs.minimum(rows - first, group), pid % (group * columns)
        return first + (pid if from_pid else inside) % height, inside // height

    return IndexMap.from_function(rows * columns, tile_of, source=(rows, columns))


@pytest.mark.parametrize("from_pid", [False, True])
def test_the_grouped_launch_order_is_a_bijection(from_pid):
    order = grouped_order(n, m, 8, from_pid=from_pid)
    assert order.is_bijective()
    back = order.inverse().entries[0]
    for pid in range(11 * 3):
        row, column = (entry.evaluate({"n": 11, "m": 3, "c0": pid}) for entry in order.entries)
        assert back.evaluate({"n": 11, "m": 3, "c1": row, "c0": column}) == pid


def pasted_order(rows, columns, group, height="min(rows - first, group)", inside="pid % (group * columns)"):
    sizes = {"rows": rows, "columns": columns, "group": group}
    text = f"first = pid // (group * columns) * group; height = {height}; "
    ranges = dict.fromkeys(["pid", *sizes], (0, None))
    tile = [
        rs.parse(text + entry, vars=ranges, dialect="triton")
        for entry in (f"first + {inside} % height", "pid % (group * columns) // height")
    ]
    return IndexMap.from_function(
        rows * columns,
        lambda pid: [entry.subs({"pid": pid, **sizes}) for entry in tile],
        source=(rows, columns),
    )


@pytest.mark.parametrize(
    "height", thinned(["min(rows - first, group)", "rows - first if rows - first < group else group"])
)
def test_the_launch_order_is_a_bijection_as_triton_writes_it(height):
    assert pasted_order(n, m, rs.size("g"), height).is_bijective()


def test_a_launch_order_that_is_wrong_at_few_sizes_is_refuted():
    order = pasted_order(n, m, rs.size("g"), inside="pid % group")
    point = order.is_injective(work=400_000).witness
    first, second = ([e.evaluate(point | {"c0": point[c]}) for e in order.entries] for c in ("c0", "c0'"))
    assert first == second and point["c0"] != point["c0'"]


def test_a_grid_may_be_a_count_of_tiles():
    rows, columns = rs.cdiv(n, 128), rs.cdiv(m, 64)
    assert grouped_order(rows, columns, 8).shape == (rows * columns,)
    tiles = rs.tdiv(m + 63, 64)  # As tl.cdiv is read.
    by_rows = IndexMap.from_function(
        n * tiles, lambda p: (rs.tdiv(p, tiles), rs.trem(p, tiles)), source=(n, tiles)
    )
    assert by_rows.inverse().entries[0].evaluate({"n": 4, "m": 130, "c1": 2, "c0": 1}) == 7
    # This holds for every count of tiles but 1,000, so standing in for the count must not prove it.
    pid = rs.var("pid", rows * columns)
    assert rs.equivalent(rs.eq(rows, 1000) * (pid // columns), 0, work=0).status == "unknown"


def test_truncating_division_floors_only_where_nothing_is_negative():
    def scales(r, k):
        tile = rs.tdiv(r, 128) * rs.tdiv(m + 3, 4) + rs.tdiv(k, 4)
        return tile * 512 + rs.trem(r, 32) * 16 + rs.tdiv(rs.trem(r, 128), 32) * 4 + rs.trem(k, 4)

    pasted = Layout.from_offset((n, m), scales, bits=1)
    assert pasted.is_injective()
    assert concrete(pasted.span(), {"n": 256, "m": 8}) == (0, 2048)
    for start, status in ((0, "proved"), (1, "refuted")):  # tdiv gives 0 at both -1 and 1.
        halves = Layout.from_offset(n, lambda i, start=start: rs.tdiv(2 * i - start, 2), bits=1)
        assert halves.is_injective().status == status


def test_bounded_sizes_are_all_tried():
    side = rs.size("n", max=32)
    for wrong, status in ((0, "proved"), (29, "refuted")):
        triangle = IndexMap.from_function(
            (side, side),
            lambda i, j, wrong=wrong: i * (i + 1) // 2 + j - rs.eq(side * i, wrong * 28 + 2000 * (not wrong)),
            source=side * side,
            valid=lambda i, j: j <= i,
        )
        assert triangle.is_injective().status == status


def test_a_hint_is_checked():
    def pid_of(row, column):
        first = row // 8 * 8
        return first * m + column * rs.minimum(n - first, 8) + row - first

    order = grouped_order(n, m, 8)
    assert order.is_bijective(inverse=pid_of).method == "hint"
    assert order.is_injective(inverse=lambda row, column: row * m + column).method == "inversion"
    back = IndexMap.identity((n, m)).T
    assert IndexMap.identity((m, n)).T.is_bijective(inverse=back).method == "hint"
    halves = IndexMap.from_function(8, lambda i: i // 2, source=4)
    for wrong in (lambda k: k * 2, lambda k: k // (k - k), IndexMap.identity(8)[::2]):
        assert not halves.is_injective(inverse=wrong)
    for bad in (lambda k: halves.coords[0], lambda k: (k, k), lambda k: k + n, IndexMap.identity((2, 2))):
        with pytest.raises(rs.ArgumentError, match="inverse="):
            halves.is_injective(inverse=bad)


def test_a_left_inverse_without_a_closed_form_is_a_table():
    cubes = IndexMap.from_function(11, lambda i: i * i * i % 11 * 2, source=22)
    assert rs.equivalent(cubes.left_inverse().apply(cubes), IndexMap.identity(11))
    assert not cubes.is_bijective()


@pytest.mark.parametrize("limits", thinned([(None, None), (4096, 512)]))
def test_the_span_of_block_scales(limits):
    rows, columns = rs.size("M", max=limits[0]), rs.size("K", max=limits[1])

    def offset(r, k, width):
        return r // 128 * ((width + 3) // 4 * 512) + k // 4 * 512 + r % 32 * 16 + r % 128 // 32 * 4 + k % 4

    first, last = Layout.from_offset((rows, columns), lambda r, k: offset(r, k, columns), bits=8).span()
    assert first == 0
    for a, b in itertools.product((1, 2, 31, 32, 33, 64, 70, 127, 128, 129, 161, 300), (1, 3, 4, 5, 10)):
        assert last.evaluate({"M": a, "K": b}) == offset(*np.indices((a, b)), b).max() * 8 + 8


def test_the_span_of_any_weighted_digits(rng):
    for _ in range(sampled(9)):
        low, high = rng.choice((2, 3)), rng.choice((2, 4))
        weights, start, sign = (
            [rng.randint(-9, 9) for _ in range(4)],
            rng.choice((0, 0, 5)),
            rng.choice((1, 1, -1)),
        )

        def offset(i, low=low, high=high, weights=weights, start=start, sign=sign):
            x = i * sign + start
            return sum(
                w * d for w, d in zip(weights, (x % low, x // low % high, x // (low * high), i), strict=True)
            )

        ends = Layout.from_offset(n, offset, bits=1).span()
        for size in range(1, 30):
            values = offset(np.arange(size))
            assert concrete(ends, {"n": size}) == (values.min(), values.max() + 1), (
                low,
                high,
                weights,
                start,
                sign,
            )


def test_a_bound_is_advised_only_where_there_is_none():
    for size, is_advised in ((n, True), (rs.size("n", max=4096), False)):
        with pytest.raises(rs.Undecided) as caught:
            Layout.from_offset(size, lambda i: i * i % 1009, bits=8).span(work=1000)
        assert ("max=" in str(caught.value)) == is_advised
