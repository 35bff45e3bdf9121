"""Matrices of bits, and the formulas that are such, against brute force."""

import pytest
from helpers.brute_force import all_points, brute_value
from helpers.sizes import sampled

import restride as rs
from restride import IndexMap, Layout
from restride.expr.gf2 import BitMatrix, find_bit_matrix, split_bits


def test_elimination_against_every_argument(rng):
    for _ in range(sampled(150)):
        width = rng.randint(0, 5)
        matrix = BitMatrix(tuple(rng.randrange(32) for _ in range(width)), rng.randrange(32))
        values = [matrix(x) for x in range(1 << width)]
        assert len(set(values)) << len(matrix.find_kernel()) == len(values)
        assert all(matrix(step) == matrix.constant for step in matrix.find_kernel())
        assert {value for value in range(32) if matrix.solve(value) is not None} == set(values)
        assert all(
            matrix(matrix.solve(value)) == matrix(matrix.invert(5)(value)) == value for value in values
        )
        written = matrix.write(rs.var("x", 32))
        assert [brute_value(written, {"x": x}) for x in range(1 << width)] == values


def test_a_matrix_that_is_found_is_the_formula(rng):
    def mixed(parts):
        a, b, k = rng.choice(parts), rng.choice(parts), rng.choice((-8, -3, -1, 1, 2, 3, 4, 5, 7, 8))
        bits = [a ^ b, a ^ b, a & k, a | k, a & b, a | b, a ^ -1, a >> k % 3, a << k % 4, rs.ne(a & 2, 0) * k]
        sums = [
            a + b,
            a * 8 + b,
            k - a,
            a - b,
            -a,
            a * k,
            a * (b & 1),
            a // k,
            a % k,
            rs.tdiv(a, 2),
            rs.trem(a, 4),
        ]
        return rng.choice([*bits, *sums, rs.where(b & 1, a, a ^ k), rs.where(b, a, k), rs.eq(a % 2, b & 1)])

    found = 0
    for _ in range(sampled(600)):
        coords = [rs.var("i", rng.choice((1, 2, 4, 5))), rs.var("j", rng.choice((2, 3, 8)))]
        parts = list(coords)
        for _ in range(rng.randint(1, 4)):
            parts.append(mixed(parts[-3:]))
        if (matrix := find_bit_matrix(parts[-1], coords)) is not None:
            found += 1
            values = {tuple(split_bits(x, coords)): matrix(x) for x in range(1 << len(matrix.columns))}
            for point in all_points(coords):
                assert values[point["i"], point["j"]] == brute_value(parts[-1], point), parts[-1]
    assert found > sampled(200)


def scramble(x):
    for count in (1, 7, 13):
        x ^= x >> count
        x ^= (x << count + 2) % 2**40
    return x


def test_huge_xors_need_no_search():
    mixed = IndexMap.from_function((2**20, 2**20), lambda r, k: scramble(r * 2**20 + k) % 2**40, source=2**40)
    assert mixed.is_bijective(work=0) == rs.Verdict("proved", None, "elimination")
    for back in (mixed.inverse(work=0), mixed.left_inverse(work=0)):
        assert back(mixed(123_456, 987_654)) == (123_456, 987_654)
    placed = Layout.from_offset(2**40, lambda x: scramble(x) * 3 + 11, bits=8)
    assert placed.is_injective(work=0).method == "elimination"
    lossy = Layout.from_offset(2**40, lambda x: scramble(scramble(x) & ~(1 << 17)), bits=8)
    point = lossy.is_injective(work=0).witness
    assert lossy.bit_offset(point["c0"]) == lossy.bit_offset(point["c0'"])


@pytest.mark.parametrize(("bit", "status"), [(1, "refuted"), (0, "proved")])
def test_huge_xors_overlap_by_elimination(bit, status):
    a = Layout.from_offset(2**39, lambda x: scramble(x * 2), bits=8)
    b = Layout.from_offset(2**30, lambda x: scramble(x * 512 + 6 + bit), bits=8)
    verdict = a.overlaps(b, work=0)
    assert (verdict.status, verdict.method) == (status, "elimination")
