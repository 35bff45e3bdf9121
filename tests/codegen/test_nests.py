"""Emitted loop nests, run as Python and as C under the sanitizers."""

import functools
import re
import shutil
import subprocess

import pytest
from helpers.nests import random_nest, sample_sizes, visits
from helpers.sizes import seeded_cases

import restride as rs
from restride.codegen.unrolling import MAX_COPIES


def recording_body(nest, target):
    """It records the first loops, and then each index, with its mask before it."""
    values = [first.name for first in nest.original]
    for name in nest.indices:
        values += [
            f"{name}_valid",
            f"{name}_valid ? {name} : 0" if target == "c" else f"{name}_valid * {name}",
        ]
    return "\n".join(f"record({value});" for value in values)


def expected_records(nest, point):
    records = []
    for firsts, indices in visits(nest, point):
        records += firsts
        for index in indices.values():
            records += [0, 0] if index == "padding" else [1, index]
    return records


def run_python(code, point):
    records = []
    exec(code, {**point, "record": records.append})
    return records


def run_c(folder, programs, compiler="gcc"):
    """The records of each (code, points, bits). Tables are on the heap, where a stray read is caught."""
    if shutil.which(compiler) is None:
        pytest.skip(f"needs {compiler}")
    source = ["#include <stdint.h>", "#include <stdio.h>", "#include <stdlib.h>"]
    source.append("""
        static void record(long long value) { printf("%lld ", value); }
        static long long next_(void) { long long x; if (scanf("%lld", &x) != 1) exit(0); return x; }
        int32_t *row_(void) {
            long long length = next_();
            int32_t *row = (int32_t *)malloc(length * sizeof(int32_t));
            for (int at = 0; at < length; at++) row[at] = next_();
            return row;
        }""")
    numbers = []
    for number, (code, points, bits) in enumerate(programs):
        reads = "".join(
            f"const int32_t *{name} = row_(); (void){name};"
            if isinstance(value, list)
            else f"const int{bits}_t {name} = next_(); (void){name};"
            for name, value in points[0].items()
        )
        source.append(f"static void f{number}_(void) {{ {reads}\n{code}\n}}")
        for point in points:
            numbers.append(number)
            for value in point.values():
                numbers += [len(value), *value] if isinstance(value, list) else [value]
    source.append(f"""
        static void (*all_[])(void) = {{{", ".join(f"f{k}_" for k in range(len(programs)))}}};
        int main(void) {{ for (;;) {{ all_[next_()](); puts(""); }} }}""")
    path = folder / ("nests.c" if compiler == "gcc" else "nests.cpp")
    path.write_text("\n".join(source))
    flags = ["-fsanitize=undefined,address", "-fno-sanitize-recover=all", "-Wall", "-Wextra", "-Werror"]
    built = subprocess.run([compiler, *flags, path, "-o", folder / "nests"], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr[:3000]
    given, options = " ".join(map(str, numbers)), {"ASAN_OPTIONS": "detect_leaks=0"}
    ran = subprocess.run([folder / "nests"], input=given, capture_output=True, text=True, env=options)
    assert ran.returncode == 0, ran.stderr
    lines = iter(ran.stdout.splitlines())
    return [[list(map(int, next(lines).split())) for _ in points] for _, points, _ in programs]


N, M, Z = rs.size("n"), rs.size("m"), rs.size("z", min=0)
ROWS = rs.table("rows", Z, values=9)


@functools.cache
def cases():
    """(first nest, a form of it, points, records at each)."""
    found = []
    for seed in range(seeded_cases(24)):
        nest = random_nest(seed)
        points = sample_sizes(nest, seed, 3)
        wanted = [expected_records(nest, point) for point in points]
        found += [(nest, form, points, wanted) for form in (nest, rs.simplify(nest.split()))]
    return found


def check(folder, nests, compiler="gcc"):
    """Each (nest, points, bits) as Python and as C, against brute force."""
    programs, wanted = [], []
    for nest, points, bits in nests:
        wanted.append([expected_records(nest, point) for point in points])
        code = rs.emit(nest, "python", body=recording_body(nest, "python"))
        assert [run_python(code, point) for point in points] == wanted[-1], code
        programs.append((rs.emit(nest, "c", body=recording_body(nest, "c"), index_bits=bits), points, bits))
    assert run_c(folder, programs, compiler) == wanted


def test_random_nests_in_python():
    for nest, form, points, wanted in cases():
        code = rs.emit(form, "python", body=recording_body(nest, "python"))
        assert [run_python(code, point) for point in points] == wanted, f"{nest}\n{code}"


def test_random_nests_in_c(tmp_path):
    programs = []
    for number, (nest, form, points, _) in enumerate(cases()):
        bits = 32 if number % 4 in (0, 3) else 64
        programs.append((rs.emit(form, "c", body=recording_body(nest, "c"), index_bits=bits), points, bits))
    assert run_c(tmp_path, programs) == [wanted for *_, wanted in cases()]


def test_nothing_harmful_leaves_an_empty_loop_or_a_mask(tmp_path):
    i, j, k = rs.var("i", 3), rs.var("j", Z), rs.var("k", 2)
    triangle, page = rs.var("j", i), rs.var("k", ROWS[0])
    small = [{"z": 0, "n": 2, "rows": []}, {"z": 2, "n": 5, "rows": [3, 1]}]
    piece = rs.var("p", 2)
    part = rs.var("j", 0, rs.where(rs.eq(piece, 0), Z, 2))
    nests = [
        (rs.LoopNest([i, j, k], {"a": (N + i) // Z + ROWS[0] + (N << Z - 1) + j + k}), small, 64),
        (rs.LoopNest([i, triangle], {"a": N // i + triangle}), small, 64),
        (rs.LoopNest([i, j, page], {"a": ROWS[0] + page}), small, 64),
        (rs.LoopNest([i, k], {"a": N // Z + ROWS[0] + k}, valid={"a": i < Z}), small, 64),
        (rs.LoopNest([i, k], {"a": rs.where(k < Z, N // Z, 7) + i}), small, 64),
        (rs.LoopNest([rs.var("i", rs.where(Z > 0, N // Z, 0)), j], {"a": N // Z + j}), small, 64),
        (rs.LoopNest([i, j], {"a": N * N + j}), [{"z": 0, "n": 2**40}, {"z": 1, "n": 9}], 64),
        (rs.LoopNest([i, piece, part], {"a": rs.where(rs.eq(piece, 0), N // Z, i) + part}), small, 64),
        (rs.LoopNest([i, rs.var("j", i, 0), k], {"a": N // Z}), small, 64),
        (rs.LoopNest([], {"a": N + 1}), small, 64),
        (rs.LoopNest([i], {}), small, 32),
    ]
    n, z = rs.size("n", max=2**20), rs.size("z", min=0, max=1)
    j = rs.var("j", z)
    narrow = rs.LoopNest([i, j], {"a": n * n + j}, assume=[n * z < 1000])
    check(tmp_path, [*nests, (narrow, [{"n": 2**20, "z": 0}, {"n": 9, "z": 1}], 32)], "g++")


def test_temporaries_stand_as_far_out_as_is_safe():
    i, j, k = rs.var("i", M), rs.var("j", Z), rs.var("k", 4)
    nest = rs.LoopNest([i, j, k], {"a": N % 3 + N // Z + i * 5 + j * 7 + k * 2})
    assert rs.emit(nest, "python").splitlines() == [
        "t0 = n % 3",
        "if z > 0:",
        "    t1 = t0 + n // z",
        "    for i in range(m):",
        "        t2 = t1 + i * 5",
        "        for j in range(z):",
        "            t3 = t2 + j * 7",
        "            for k in range(4):",
        "                a = t3 + k * 2",
        "                pass",
    ]


def test_32_bits_cover_counters_and_name_the_point():
    i, j = rs.var("i", 2**16), rs.var("j", 2**16)
    with pytest.raises(rs.LimitError, match=r"overflows int32_t at i = \d+"):
        rs.emit(rs.LoopNest([i, j], {"a": i * 2**16 + j}), "c", index_bits=32)
    for end in (2**31, N, rs.size("n", max=2**31 - 1) + 1):  # The counter's last increment reaches the end.
        with pytest.raises(rs.LimitError, match="overflows int32_t"):
            rs.emit(rs.LoopNest([rs.var("i", end)], {"a": 0}), "c", index_bits=32)
    i, j = rs.var("i", N), rs.var("j", M)
    code = rs.emit(rs.LoopNest([i, j], {"a": i * M + j}), "c", index_bits=32, assume=[N * M < 2**31])
    assert "int64_t" not in code


def pieces(count):
    """Loops over [0, 4), each in two pieces."""
    loops = []
    for k in range(count):
        piece = rs.var(f"p{k}", 2)
        loops += [piece, rs.var(f"i{k}", piece * 3, rs.where(rs.eq(piece, 0), 3, 4))]
    return rs.LoopNest(loops, {"a": sum(rs.where(rs.eq(loop, 0), 5, 9) for loop in loops[::2]) + loops[-1]})


def test_pieces_are_unrolled_within_the_bound(tmp_path):
    code = rs.emit(pieces(2), "c", body="record(a);")
    assert (code.count("record"), "?" in code, "p0" in code) == (4, False, False)
    assert MAX_COPIES // 2 < rs.emit(pieces(6), "c", body="record(a);").count("record") <= MAX_COPIES
    t = rs.var("t", N)
    tail = rs.LoopNest([t], {"a": t // 4 * 9 + t % 4}).split()
    assert rs.emit(tail, "c", body="record(a);").count("< 4;") == 1
    once = ["static int calls; record(calls++);", "if (a >= 0) goto end;\nrecord(a);\nend: record(7);"]
    points = [{"n": 9}]
    programs = [(rs.emit(nest, "c", body=body), points, 64) for nest in (pieces(1), tail) for body in once]
    assert run_c(tmp_path, programs) == [[[0, 1, 2, 3]], [[7] * 4], [list(range(9))], [[7] * 9]]


def test_the_body_is_the_users_text(tmp_path):
    t = rs.var("t", 6)
    nest = rs.LoopNest([t], {"a": t % 2 * 10 + t // 2, "unread": t}).split()
    python = '''
        # {a} %s
        if t % 3 == 1:
            continue

        record("""{}
          x""".format(a))
    '''
    wanted = [0, 1, 11, 12]
    assert run_python(rs.emit(nest, "python", body=python), {}) == [f"{a}\n          x" for a in wanted]
    c = 'if (t % 3 == 1) {\n\tcontinue;\n}\nrecord(a + sizeof "x\\\ny"); // unread }'
    bodies = [c, "int t = 1; record(t);", "", None]
    programs = [(rs.emit(nest, "c", body=body), [{}], 64) for body in bodies]
    programs.append((rs.emit(rs.LoopNest([], {}), "c", body="continue;"), [{}], 64))
    assert run_c(tmp_path, programs, "g++") == [[[a + 3 for a in wanted]], [[1] * 6], [[]], [[]], [[]]]


def test_its_own_names_give_way_to_the_body():
    t, size = rs.var("t", 6), rs.size("range")
    nest = rs.LoopNest([t], {"t0": t % 2 * size + t // 2 * 5}).split()
    own = set(re.findall(r"\bt\w+", rs.emit(nest, "python"))) - {"t0"}
    assert len(own) > 2
    code = rs.emit(nest, "python", body=f"record((t0, {' + '.join(own)}))")
    records = run_python(code, {**dict.fromkeys(own, 1), code.renamed["range"]: 100})
    assert records == [(t % 2 * 100 + t // 2 * 5, len(own)) for t in range(6)]
    keyword = rs.var("int", 2)
    assert "int_ < 2" in rs.emit(rs.LoopNest([keyword], {"a": keyword}), "c", body="int x = a; use(x);")


@pytest.mark.parametrize(
    ("indices", "target", "options", "cause"),
    [
        ({"a": "i"}, "triton", {}, "'c' or 'python'"),
        ({"a": "i"}, "c", {"body": ["x;"]}, "body is the text"),
        ({"a": "i"}, "c", {"vars": {"i": 4}}, "leave vars out"),
        ({"a": "i", "i": "i"}, "c", {}, "both a result and a variable"),
        ({"a": "i", "int": "i"}, "c", {}, "cannot name"),
        ({"a": "i", "range": "i"}, "python", {}, "cannot name"),
        ({"a": "i", "a_valid": "i"}, "c", {}, "both an index and the mask"),
    ],
)
def test_bad_arguments(indices, target, options, cause):
    with pytest.raises(rs.RestrideError, match=cause):
        rs.emit(rs.LoopNest([rs.var("i", 4)], indices, valid={"a": "i > 0"}), target, **options)


def test_what_python_would_not_compile():
    assert rs.emit(pieces(1), "python", body="global total\ntotal += a").count("global") == 1
    with pytest.raises(rs.LimitError, match="at most 20 loops"):
        rs.emit(rs.LoopNest([rs.var(f"i{k}", 2) for k in range(21)], {}), "python")


def test_only_a_nest_has_a_body():
    with pytest.raises(rs.ArgumentError, match="only a loop nest"):
        rs.emit(N, "c", body="")


def test_a_division_by_a_size_is_made_in_32_bits_only_where_it_fits(tmp_path):
    d, i = rs.size("d", max=99), rs.var("i", -5, 6)
    small = rs.LoopNest([i], {"a": (i // d << 30) * 8 + i % d})
    large = rs.LoopNest([i], {"a": (i << 30) // d})
    assert "(int32_t)d" in rs.emit(small, "c") and "int32_t" not in rs.emit(large, "c")
    check(tmp_path, [(nest, [{"d": 1}, {"d": 3}], 64) for nest in (small, large)])


def test_a_division_by_a_constant_is_made_in_32_bits_only_where_it_fits(tmp_path):
    i, j = rs.var("i", 2**31 - 3, 2**31), rs.var("j", -(2**31), 3 - 2**31)
    small = rs.LoopNest([i, j], {"a": i // 7 * 2**20 + i % 7, "b": j // 7 * 2**20 + j % 7})
    large = rs.LoopNest([i, j], {"a": (i + 1) // 7, "b": (j - 1) % 7})
    assert "(int32_t)i / 7" in rs.emit(small, "c") and "int32_t" not in rs.emit(large, "c")
    check(tmp_path, [(nest, [{}], 64) for nest in (small, large)])


def test_a_strided_loop_runs_in_strips_unless_the_body_may_leave_it(tmp_path):
    def make(low, high, stride):
        i, j = rs.var("i", 2), rs.var("j", low, high)
        return rs.LoopNest([i, j], {"a": i + (j - low) * stride, "b": i - j})

    stripped = [make(0, 49, 5), make(-9, 23, -128), make(2**31 - 25, 2**31 - 1, 24)]
    plain = [make(0, 25, 24), make(0, 16, 24), make(0, 24, 4), make(0, 24, 129), make(0, 264, 64)]
    assert all("+=" in rs.emit(nest, "c") for nest in stripped)
    assert not any("+=" in rs.emit(nest, "c") for nest in plain)
    assert "+=" not in rs.emit(stripped[0], "c", body="if (a > 9) break;")
    check(tmp_path, [(nest, [{}], bits) for nest in stripped for bits in (32, 64)])


@pytest.mark.parametrize("name", ["min", "max", "range"])
def test_a_python_body_may_have_its_own_built_in_names(name):
    i, j = rs.var("i", 2), rs.var("j", 3)
    nest = rs.LoopNest([i, j], {"src": rs.minimum(i, j) * 10 + rs.maximum(i, j)})
    names = {"out": []}
    exec(rs.emit(nest, "python", body=f"{name} = src\nout.append({name})"), names)
    assert names["out"] == [0, 1, 2, 1, 11, 12]


def test_a_loop_with_a_dotted_name_is_renamed_unless_the_body_reads_it():
    x = rs.var("thread.x", 6)
    nest = rs.LoopNest([x], {"src": x % 2 * 3 + x // 2})
    for each in (nest, nest.split()):
        names = {"out": []}
        exec(rs.emit(each, "python", body="out.append(src)"), names)
        assert names["out"] == [0, 3, 1, 4, 2, 5]
        with pytest.raises(rs.ArgumentError, match=r"the body reads thread\.x"):
            rs.emit(each, "c", body="out[thread.x] = src;")
