"""Several results, padding, lookups and 32 bits: code that must be harmless wherever it is evaluated."""

import functools
import random
import subprocess
import sys

import numpy as np
import pytest
from helpers.brute_force import brute_value
from helpers.compiled_triton import compiled
from helpers.emitted import STAND_IN, Lane, Pointer, edge_cases, run_c
from helpers.expressions import random_expr
from helpers.sizes import STEP, sampled

import restride as rs
from restride.expr.walk import evaluate

pytestmark = pytest.mark.filterwarnings("error")
PAGES, ORDER = rs.table("pages", 5, values=(-3, 2**20)), rs.table("order", [2, 0, -1, 3])
ENTRIES = [2**20 - 1, 0, -3, 1, 4]
ARRAYS = {"pages": ENTRIES, "order": list(ORDER.entries)}
POINTS = [{"c1": c1, "c0": c0} for c1 in range(3) for c0 in range(8)]


def random_layout(rng):
    """Its offset and its mask are defined only when they are read lazily."""

    def look_up(coords):
        table, index = rng.choice((PAGES, ORDER)), random_expr(rng, coords, 1)
        return table[index], rs.logical_and(index >= 0, index < table.length)

    def offset(*coords):
        (inner, is_inside), (outer, outer_is_inside) = look_up(coords), look_up(coords)
        branch = rs.where(is_inside, random_expr(rng, [inner, inner * 4096, *coords], 2), coords[0])
        divisor = random_expr(rng, coords, 1)
        found, mask = rng.choice(
            [
                (random_expr(rng, [branch, outer, *coords], 2) + outer, outer_is_inside),
                (outer * 4096 + branch, rs.logical_and(outer_is_inside, outer > 0)),
                ((coords[1] - 2) // divisor + branch, divisor > 0),
                (
                    (coords[1] - 3) // 3 * 5 + (coords[0] << coords[1] - 3),
                    coords[1] >= 3,
                ),
                (random_expr(rng, coords, 2) + (coords[1] - 2) % 5, coords[1] >= 2),
            ]
        )
        return found, mask

    coords = rs.var("c1", 3), rs.var("c0", 8)
    found, mask = offset(*coords)
    at = [lambda c1, c0, e=e: e.subs({"c1": c1, "c0": c0}) for e in (found, mask)]
    return rs.Layout.from_offset((3, 8), at[0], bits=8, valid=at[1])


@functools.cache
def cases():
    """(layout, at each point its offset or None in padding)."""
    rng, found = random.Random(5), []
    while len(found) < sampled(9):
        try:
            layout = random_layout(rng)
            points = [{**point, "pages": ENTRIES} for point in POINTS]
            values = [layout.exprs[0].evaluate(p) if layout.valid.evaluate(p) else None for p in points]
            rs.emit(layout, "c")
        except (rs.RestrideError, AttributeError):  # It is undefined somewhere, too wide or constant.
            continue
        if None in values:
            found.append((layout, values))
    return found


def lines(layout, target, statements, **options):
    code = rs.emit(layout, target, statements=statements, **options)
    if statements:
        assert code.results == ("result_if_valid", "valid")
        return code, code.tables
    if target == "c":
        pair = f"const int64_t pair[] = {code}, result_if_valid = pair[0], valid = pair[1];"
        return pair, code.tables
    return f"result_if_valid, valid = {code}", code.tables


def masked(scope):
    offset, valid = (getattr(scope[name], "value", scope[name]) for name in ("result_if_valid", "valid"))
    return offset if valid else None


class Strict(list):
    def __getitem__(self, index):
        assert index >= 0
        return super().__getitem__(index)


@pytest.mark.parametrize("statements", [False, True])
@pytest.mark.parametrize("target", ["python", "numpy", "triton"])
def test_padding_and_lookups_match_evaluation(target, statements):
    for layout, values in cases():
        text, tables = lines(layout, target, statements)
        code, found = compile(text, "", "exec"), []
        if target == "numpy":
            scope = {name: np.array(ARRAYS[name], np.int32) for name in tables}
            scope |= {name: np.array([point[name] for point in POINTS]) for name in ("c1", "c0")}
            exec(code, scope := {**scope, "np": np})
            offsets, valid = (np.broadcast_to(scope[name], 24) for name in ("result_if_valid", "valid"))
            assert valid.dtype == bool
            assert not offsets[~valid].any()
            found = np.where(valid, offsets, None).tolist()
        for point in POINTS * (target != "numpy"):
            scope = {name: (Strict if target == "python" else Pointer)(ARRAYS[name]) for name in tables}
            scope |= {name: at if target == "python" else Lane(at, 32) for name, at in point.items()}
            exec(code, scope := {**scope, "tl": STAND_IN})
            found.append(masked(scope))
        assert found == values, f"{layout}\n{text}"


@pytest.mark.parametrize("bits", [32, 64])
def test_padding_and_lookups_in_c(bits, tmp_path):
    programs, wanted = [], []
    for number, (layout, values) in enumerate(cases()):
        try:
            text, tables = lines(layout, "c", number % 3 > 0, index_bits=bits)
        except rs.LimitError:
            assert not rs.fits(rs.where(layout.valid, layout.exprs[0], 0), 32)
            continue
        points = [{**point, **{name: ARRAYS[name] for name in tables}} for point in POINTS]
        programs.append((f"{text}\nconst int64_t result = valid ? result_if_valid : INT64_MIN;", points))
        wanted.append([-(2**63) if value is None else value for value in values])
    assert len(programs) > len(cases()) // 3
    assert run_c(tmp_path, programs, bits=bits) == wanted


def test_padding_and_lookups_in_triton_itself(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    pytest.importorskip("torch")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    source = ["import torch, triton, triton.language as tl"]
    source += [f"{name} = torch.tensor({row}, dtype=torch.int32)" for name, row in ARRAYS.items()]
    for layout, values in cases():
        body = lines(layout, "triton", True)[0].splitlines()
        body = ["c0 = tl.arange(0, 8)", "c1 = tl.program_id(0) + c0 * 0", *body]
        source += [
            "@triton.jit\ndef kernel(out, pages, order):",
            *[f"    {line}" for line in [*body, "tl.store(out + c1 * 8 + c0, result_if_valid, mask=valid)"]],
            "kernel[(3,)](out := torch.full((24,), -77), pages, order)",
            f"assert out.tolist() == {[-77 if value is None else value for value in values]}",
        ]
    (tmp_path / "kernels.py").write_text("\n".join(source))
    done = subprocess.run([sys.executable, tmp_path / "kernels.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_triton_compiles_lookups_that_mix_scalars_and_blocks(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    head = "pages = out_\norder = out_\nc0 = lane_"
    bodies = [lines(layout, "triton", True)[0] for layout, _ in cases()[:3]]
    bodies = [f"{head}\n{body}\nresult = tl.where(valid, result_if_valid, -1)" for body in bodies]
    bodies.append(
        f"result = {rs.emit(rs.where(rs.var('lane_', 128) < 9, PAGES[rs.var('c1', 3)], 0), 'triton')}"
    )
    assert "ld.global" in compiled(tmp_path, bodies, ["c1"])


def test_32_bits_are_right_at_the_ends_of_the_type_or_else_refused(tmp_path):
    programs, wanted, refused = [], [], 0
    for number, (expr, _, points) in enumerate(edge_cases(7 * STEP)):
        if any(var.name == "y" and var.low is var.high is None for var in expr.variables):
            continue  # Deciding a division by any int32 takes seconds.
        narrow = {
            var.name: (-(2**31) if var.low is None else var.low, 2**31 if var.high is None else var.high)
            for var in expr.variables
        }
        expr = rs.parse(str(expr), vars=narrow)
        points = [{name: min(max(at, -(2**31)), 2**31 - 1) for name, at in point.items()} for point in points]
        try:
            code = rs.emit(expr, "c", statements=number % 2 == 0, index_bits=32)
        except rs.LimitError:
            refused += 1
            continue
        points = [point for point in points if is_defined(expr, point)]
        if points:
            assert "64" not in code.replace("2147483647", "").replace("2147483648", "")
            programs.append((code if code.results else f"const int32_t result = {code};", points))
            wanted.append([brute_value(expr, point) for point in points])
    assert min(len(programs), refused) > 8
    assert run_c(tmp_path, programs, bits=32) == wanted


def is_defined(expr, point):
    try:
        evaluate(expr, point)
    except rs.RestrideError:
        return False
    return True


@pytest.mark.parametrize(
    ("text", "ranges", "cause"),
    [
        ("i * i // 3", {"i": 2**16}, r"`i \* i` is \d+, which overflows int32_t at i = "),
        ("n % 8", {"n": (1, None)}, "`n` is "),
        ("where(i, n % 8, 0)", {"i": 1, "n": 2**32}, "`n` is "),
        ("x // y", {"x": (-(2**31), 0), "y": (-2, 0)}, "at x = -2147483648, y = -1"),
        ("a << k", {"a": (-1, 1), "k": 40}, "`a << k` is "),
        ("p[i]", {"i": 4, "p": {"length": 4}}, r"at .*p\[0\] = "),
        ("(i == i) * 2000000000 * 2 // 4", {"i": 4}, "holds 4000000000"),
    ],
)
def test_what_32_bits_cannot_hold_is_refused(text, ranges, cause):
    with pytest.raises(rs.LimitError, match=cause):
        rs.emit(text, "c", vars=ranges, index_bits=32)


def test_facts_and_masks_prove_32_bits():
    ranges = {"n": (1, None), "m": (1, None), "i": "n", "j": "m"}
    assert rs.emit("i*m + j", "c", vars=ranges, assume="n*m < 2147483648", index_bits=32) == "i * m + j"
    wide = rs.Layout.strided((2,), (2**30,), bits=8).pad(((0, 5),))
    assert rs.emit(wide, "c", index_bits=32) == "{c0 < 2 ? c0 * 1073741824 : 0, c0 < 2}"
    assert rs.emit(wide, "c") == "{c0 * 1073741824, c0 < 2}"


def test_a_padded_map_is_divided_under_its_mask():
    flat = rs.IndexMap.identity((4, rs.size("n"))).reshape(-1).pad(((1, 0),))
    assert rs.emit(flat, "c") == "{{(c0 - 1) / n, (c0 - 1) % n}, c0 >= 1}"
    assert rs.emit(flat, "c", statements=True).results == ("result0_if_valid", "result1_if_valid", "valid")


def test_a_table_that_may_be_empty_is_not_read():
    n, i = rs.size("n", min=0), rs.var("i", 3)
    code = rs.emit(rs.where(i < n, rs.table("p", n)[i], 7), "numpy")
    assert eval(code, {"np": np, "n": 0, "i": np.arange(3), "p": np.zeros(0, np.int32)}).tolist() == [7] * 3


def test_tables_are_renamed_and_defined():
    expr = rs.table("int", [3, 1])[rs.var("i", 2)] + rs.table("t0", 2)[0]
    code = rs.emit(expr, "c")
    assert (code.renamed, code.tables) == ({"int": "int_"}, {"int_": (3, 1), "t0": None})
    code = rs.emit(expr * expr, "c", statements=True)
    assert code.startswith("static const int32_t int_[2] = {3, 1};\nconst int64_t t1 = ")
    assert code.tables == {"t0": None}


def test_several_expressions_share_work():
    ranges = {"i": 9, "k": 3}
    exprs = {"t0": "(i + 1) // 2", "b": "where(k, (i + 1) % k, 5)"}
    for target in ("python", "numpy", "c", "triton"):
        code = rs.emit(exprs, target, statements=True, vars=ranges)
        assert (code.count("i + 1"), code.results) == (1, ("t0", "b"))
    exec(rs.emit(exprs, "python", statements=True, vars=ranges), scope := {"i": 6, "k": 0})
    assert (scope["t0"], scope["b"]) == (3, 5)
    assert eval(rs.emit(list(exprs.values()), "python", vars=ranges), {"i": 6, "k": 2}) == (3, 1)


@pytest.mark.parametrize(
    ("value", "target", "options", "cause"),
    [
        ({"a": "i"}, "c", {}, "statements=True"),
        ({"i": "i"}, "c", {"statements": True}, "both a result and a variable"),
        ({"int": "i"}, "c", {"statements": True}, "cannot name"),
        ({"a; b": "i"}, "python", {"statements": True}, "cannot name"),
        ([rs.Layout.row_major((2,), bits=8)], "c", {}, "emit it alone"),
        ("i", "triton", {"index_bits": 32}, "does not go with"),
        ("i", "c", {"index_bits": 16}, "32 for int32_t"),
    ],
)
def test_bad_arguments(value, target, options, cause):
    with pytest.raises(rs.RestrideError, match=cause):
        rs.emit(value, target, vars={"i": 4}, **options)
