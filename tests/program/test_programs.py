"""Writing programs, and what their plans compute."""

import pickle
import random
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from helpers.files import ROOT
from helpers.plans import RANDOM, moving, numbers, planned, result
from helpers.programs import random_case
from helpers.sizes import sampled, seeded_cases, thinned

import restride as rs
from restride.program.plans import kernels


def check_buffers(plan):
    """Follow what each buffer holds: nothing is read before it is written, or after it is freed."""
    live = {n for n, buffer in enumerate(plan.buffers) if buffer.role in ("input", "constant")}
    for step in plan.steps:
        target = step.output.buffer
        assert {tensor.buffer for tensor in step.inputs} <= live
        if step.kind == "view":
            assert (target, step.bytes_moved) == (step.inputs[0].buffer, 0)
            continue
        assert target not in live and step.output.layout.is_injective()
        if plan.buffers[target].role == "temporary":
            first, end = step.output.layout.span()
            assert first == 0 and end <= plan.buffers[target].size * 8
        assert set(step.frees) <= {tensor.buffer for tensor in step.inputs}
        live = (live | {target}) - set(step.frees)
    assert live == {n for n, buffer in enumerate(plan.buffers) if buffer.role != "temporary"}


@pytest.mark.parametrize("first", range(0, seeded_cases(50), 10))
def test_random_programs_match_numpy(first):
    for seed in range(first, first + 10):
        case = random_case(random.Random(seed), 4)
        plan = case.program.plan()
        case.check(plan)
        check_buffers(plan)
        assert rs.Plan.from_json(plan.to_json()) == plan


def test_the_optimal_extractor_is_right_and_no_dearer():
    for seed in range(400, 400 + sampled(3)):
        case = random_case(random.Random(seed))
        greedy, optimal = (case.program.plan(launch_bytes=0, method=name) for name in ("greedy", "optimal"))
        case.check(optimal)
        assert optimal.bytes_moved <= greedy.bytes_moved


@pytest.mark.parametrize("name", thinned(["gated_mlp", "grouped_attention", "swin_block"]))
def test_an_example_matches_numpy_and_beats_both_baselines(name):
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / f"{name}.py"], text=True)
    figures = re.findall(r"(?m)^bytes moved: ([\d,]+);|([\d,]+) bytes moved$", printed)
    ours, *baselines = (int("".join(pair).replace(",", "")) for pair in figures)
    assert len(baselines) == 2 and ours <= min(baselines)
    assert "matches NumPy" in printed and not re.search(r"\d  (copy|materialize) ", printed)


def test_the_linear_layer_reads_its_inputs_in_place():
    p = rs.Program()
    x, w = p.input("x", (1024, 768), "f16"), p.input("wt", (1024, 768), "f16")
    p.output("y", (x.cast("f32") @ w.T.cast("f32")).cast("f16") + p.input("b", (1024,), "f16"))
    plan = p.plan()
    assert (moving(plan), plan.temporary_bytes) == (["matmul", "elementwise"], 2 * 2**20)
    (product,) = [step for step in plan.steps if step.kind == "matmul"]
    assert [plan.buffers[tensor.buffer].name for tensor in product.inputs] == ["wt", "x"]
    x, w, b = numbers((1024, 768), "f2"), numbers((1024, 768), "f2"), numbers(1024, "f2")
    expected = (x.astype("f4") @ w.T.astype("f4")).astype("f2") + b
    assert np.array_equal(plan.run({"x": x, "wt": w, "b": b})["y"], expected)


@pytest.mark.parametrize(
    ("build", "kinds"),
    [
        (lambda a: a.T.T.exp(), ["elementwise"]),
        (lambda a: a.T.reshape(-1).roll(3)[::2].sum(), ["reduce"]),
        (lambda a: a.exp().T.reshape(32, 128), ["elementwise"]),  # It is written to suit the output.
        (lambda a: a.T @ a[::2].T.T.repeat(2, 0)[::-1], ["copy", "matmul"]),
        (lambda a: (a @ a).T, ["matmul"]),
        (lambda a: (a[:, None] * a.T).sum(2), ["matmul"]),
        (lambda a: (a[:, :, None] * a).swapaxes(1, 2).sum(2), ["matmul"]),
        (lambda a: (a.reshape(64, 1, 8, 8) * a.reshape(64, 8, 8)).sum((2, 3)), ["matmul"]),
        (lambda a: a @ a + a[0], ["matmul"]),
        (lambda a: a @ a + a[:, 0], ["copy", "matmul"]),  # A bias must be packed.
        (lambda a: a.exp()[:8], ["elementwise", "copy"]),
        (lambda a: a, ["copy"]),
        (lambda a: a.T, ["copy"]),
    ],
)
def test_data_moves_only_where_it_must(build, kinds):
    assert [kind.replace("materialize", "copy") for kind in moving(planned(build, (64, 64)))] == kinds


def test_one_value_may_fill_several_outputs_and_be_read_on():
    p = rs.Program()
    y = p.input("x", (3, 4), "f32") * 2
    p.output("a", y)
    p.output("b", y)
    p.output("c", y.T, layout=rs.Layout.column_major((4, 3), bits=32))
    p.output("x", y + 1)
    plan, x = p.plan(), numbers((3, 4))
    check_buffers(plan)
    assert (sorted(moving(plan)), plan.temporary_bytes) == (["copy", "copy", "elementwise", "elementwise"], 0)
    found = plan.run({"x": x})
    assert all(map(np.array_equal, found.values(), (2 * x, 2 * x, 2 * x.T, 2 * x + 1)))


@pytest.mark.parametrize(
    "outputs", [lambda h, w: (h @ w, h), lambda h, w: (h.T @ h, h), lambda h, w: (h.exp(), h.T)]
)
def test_a_product_that_is_an_output_is_read_there(outputs):
    p = rs.Program()
    x, w = (p.input(name, (512, 512), "f32") for name in "xw")
    for name, tensor in zip("yz", outputs(x @ w, w), strict=True):
        p.output(name, tensor)
    plan = p.plan()
    assert (plan.launches, plan.temporary_bytes) == (2, 0)


def test_temporaries_are_reused():
    def chain(a):
        for _ in range(10):
            a = a.sqrt()
        return a

    assert planned(chain, (100,)).temporary_bytes == 2 * 400


def test_a_long_chain_of_views_is_free():
    def turned(a):
        for _ in range(7):
            a = a.T.reshape(4, 6)
        return a + 1

    plan, x = planned(turned, (4, 6)), numbers((4, 6))
    assert moving(plan) == ["elementwise"] and np.array_equal(result(plan, x), turned(x))


@pytest.mark.parametrize(("dtype", "kind"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_rounding_changes_only_when_it_is_relaxed(dtype, kind):
    a, b, c = (RANDOM.standard_normal(shape).astype(kind) for shape in ((32, 2), (2, 32), (32,)))
    exact = a.astype("f4") @ b.astype("f4")
    for build, strict, relaxed in [
        (lambda a, b, c: a @ b + c, exact.astype(kind) + c, exact + c.astype("f4")),
        (lambda a, b, c: (a[..., None] * b).sum(1), (a[..., None] * b).astype("f4").sum(1), exact),
    ]:
        assert not np.array_equal(strict.astype(kind), relaxed.astype(kind))
        for relax, expected in ((False, strict), (True, relaxed)):
            plan = planned(build, a.shape, b.shape, c.shape, dtype=dtype, relax_rounding=relax)
            assert np.array_equal(result(plan, a, b, c), expected.astype(kind))
            assert (moving(plan) == ["matmul"]) == relax


def test_relaxed_rounding_adds_no_rounding():
    p = rs.Program()
    x = p.input("x", (32, 32), "f32")
    half = x.cast("f16")
    p.output("half", half)
    p.output("narrow", half @ half)
    p.output("wide", x @ x)
    p.output("back", half.T.cast("f32"))
    p.output("product", (half @ half)[1:].cast("f32"))
    x = numbers((32, 32)) + np.float32(2**-12)
    found, half = p.plan(relax_rounding=True).run({"x": x}), x.astype("f2").astype("f4")
    np.testing.assert_allclose(found["wide"], x @ x, rtol=0, atol=5e-4)
    np.testing.assert_allclose(found["product"], (half @ half)[1:], rtol=0, atol=5e-4)
    assert np.array_equal(found["back"], x.T)


def test_a_value_that_is_its_own_permutation_has_few_layouts():
    def turned(a):
        ones = a[0, 0].broadcast_to((3, 3, 3, 3))
        return ones.permute((1, 2, 3, 0)).reshape(9, 9).roll(1, 0) @ a + ones.swapaxes(0, 1).reshape(9, 9)

    p, egraph, x = rs.Program(), rs.EGraph(), numbers((9, 9))
    p.output("y", turned(p.input("x0", (9, 9), "f32")))
    egraph.add(p)
    assert egraph.saturate().stop_reason == "saturated"
    assert np.array_equal(result(p.plan(), x), np.tile(x[0, 0] * (x.sum(0) + 1), (9, 1)))


def test_a_cast_does_not_go_round_views_that_cancel():
    def products(a, b):
        return (a[:, None] * b).sum(0) @ a

    a, b = numbers(2, "f2"), numbers((1, 2), "f2")
    assert result(planned(products, 2, (1, 2), dtype="f16", relax_rounding=True), a, b) == products(a, b)


def test_a_spelled_product_may_have_no_rows():
    plan = planned(lambda a, b: (a[1:, :, None] * b).sum(1), (rs.size("n"), 3), (3, 4))
    assert (moving(plan), plan.launches) == (["matmul"], 1)
    for x, w in ((numbers((n, 3)), numbers((3, 4))) for n in (1, 4)):
        assert np.array_equal(result(plan, x, w), x[1:] @ w)


def test_a_narrow_sum_rounds_once():
    ones = np.ones((3000, 2, 2), "f2")  # Counting in f16 stops at 2048.
    assert result(planned(lambda a: a.sum((0, 2)), ones.shape, dtype="f16"), ones).tolist() == [6000, 6000]


def test_one_plan_serves_every_size():
    b, n = rs.size("b", max=9), rs.size("n", multiple_of=4)

    def attend(x, w):
        q = (x @ w).reshape((x.shape[0], x.shape[1], 2, 4)).swapaxes(1, 2)
        scores = (q @ q.swapaxes(2, 3))[:, :, 1:]
        return scores.reshape((x.shape[0], 2, x.shape[1] - 1, x.shape[1] // 4, 4)).sum(3) / x.shape[1]

    plan = planned(attend, (b, n, 8), (8, 8))
    assert "copy" not in moving(plan) and isinstance(plan.temporary_bytes, rs.Expr)
    for shape in ((1, 4, 8), (3, 12, 8)):
        x, w = numbers(shape), numbers((8, 8))
        np.testing.assert_allclose(result(rs.Plan.from_json(plan.to_json()), x, w), attend(x, w), rtol=1e-6)
    for shape, message in (
        ((1, 6, 8), "n = 6 is outside"),
        ((10, 4, 8), "b = 10"),
        ((1, 4, 7), r"\(1, 4, 7\)"),
    ):
        with pytest.raises(rs.ArgumentError, match=message):
            result(plan, numbers(shape), w)


def test_a_size_is_an_operand_on_either_side():
    plan, x = (
        planned(lambda a: (n := a.shape[0]) * a + (n - a) + (n + a) / n + n / a, (rs.size("n"),)),
        np.ones(2, "f4"),
    )
    assert result(plan, x).tolist() == [6.5, 6.5]


def test_a_size_that_no_shape_settles_is_given():
    pitched = rs.Layout.strided((2, 3), (rs.size("pitch", min=3), 1), bits=32)
    plan, x = planned(lambda a: a @ a.T, (2, 3), layouts=[pitched]), numbers((2, 3))
    assert moving(plan) == ["matmul"] and np.array_equal(result(plan, x, sizes={"pitch": 5}), x @ x.T)
    with pytest.raises(rs.ArgumentError, match="do not settle pitch"):
        result(plan, x)


@pytest.mark.parametrize("n", [1, 2, 5])
def test_an_axis_may_be_empty_at_some_sizes(n):
    def products(a):
        return a[1:].T @ a[1:] + (a[1:, :, None] * a[1:, None]).sum(0) + (a[1:] @ a.T).sum()

    x = numbers((n, 3))
    assert np.array_equal(result(planned(products, (rs.size("n"), 3)), x), products(x))


@pytest.mark.parametrize(("dtype", "kind"), [("i4", ml_dtypes.int4), ("f8e5m2", ml_dtypes.float8_e5m2)])
def test_a_storage_type_is_viewed_and_cast(dtype, kind):
    plan, x = planned(lambda a: a.T[::-1].cast("f32") * 2, (3, 5), dtype=dtype), numbers((3, 5)) // 2
    assert np.array_equal(result(plan, x.astype(kind)), x.T[::-1] * 2)
    assert np.array_equal(result(plan, x), x.T[::-1] * 2)
    with pytest.raises(rs.ArgumentError, match="with values that"):
        result(plan, x + 0.01)


def test_constants_keep_their_signs_and_meet_numpy_scalars():
    plan = planned(lambda a: np.float32(1) / (a * -0.0) + (a * 0.0).maximum(float("-inf")), (1,))
    assert result(plan, np.ones(1, "f4")).tolist() == [float("-inf")]


def test_a_new_kernel_is_one_entry():
    fused = kernels.Kernel(
        "square-root-of-sum",
        "elementwise",
        "LayoutTensorOpRootOfSum",
        "(= out (LogicalSqrt (LogicalAdd a b)))",
        {"a": "(= {l} (RightMajorContiguousElementLayoutLit shape width))", "b": kernels.ANY},
        lambda np, a, b: np.sqrt(a + b),
    )
    kernels.KERNELS.append(fused)
    try:
        plan, x = planned(lambda a: (a + a.T).sqrt(), (8, 8)), numbers((8, 8)) + 8
        assert [step.kernel for step in plan.steps] == ["view", fused.name]
        assert np.array_equal(result(plan, x), np.sqrt(x + x.T))
        assert len(moving(planned(lambda a: (a[::-1] + a.T).sqrt(), (8, 8)))) == 2
    finally:
        kernels.KERNELS.remove(fused)


def test_programs_tensors_and_plans_are_pickled():
    p = rs.Program()
    y = p.input("x", (rs.size("n"), 2), "f32")
    for _ in range(3000):
        y = y + y
    assert pickle.loads(pickle.dumps(y)).shape == y.shape and len({y, y, y + y}) == 2
    plan = planned(lambda a: a.T @ a, (rs.size("n"), 2))
    assert pickle.loads(pickle.dumps(plan)) == plan and hash(plan) == hash(rs.Plan.from_json(plan.to_json()))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda p, a: a + p.input("b", (5, 3), "f32"), ["add", "(4, 3)", "(5, 3)"]),
        (lambda p, a: a * p.input("b", (2, 3), "f16"), ["f32 (4, 3)", "f16 (2, 3)", "cast"]),
        (lambda p, a: a @ p.input("b", (4, 3), "f32"), ["(4, 3) and f32 (4, 3)", "3 and 4 differ"]),
        (lambda p, a: a @ p.input("b", (3, 7), "f16"), ["f32 (4, 3)", "f16 (3, 7)"]),
        (lambda p, a: a.broadcast_to(2, 4, 3) @ p.input("b", (5, 3, 1), "f32"), ["(2, 4, 3)", "(5, 3, 1)"]),
        (lambda p, a: a - p.input("b", (rs.size("n"), 3), "f32"), ["(4, 3)", "(n, 3)", "when n ="]),
        (lambda p, a: a @ 2, ["(4, 3)", "()"]),
        (lambda p, a: a + np.ones(3), ["ndarray", "input"]),
        (lambda p, a: np.ones(3) + a, ["ndarray", "input"]),
        (lambda p, a: a + rs.Program().input("a", (4, 3), "f32"), ["different programs"]),
        (lambda p, a: a.cast("i32") / a.cast("i32"), ["divide", "i32 (4, 3)"]),
        (lambda p, a: a.cast("u8") + 256, ["256", "u8"]),
        (lambda p, a: a.cast("i32") * 0.5, ["0.5", "i32"]),
        (lambda p, a: a.cast("f8e5m2").sum(), ["f8e5m2"]),
        (lambda p, a: a.sum(2), ["axis 2"]),
        (lambda p, a: a[:0].max(0), ["no element"]),
        (lambda p, a: a.max(a), ["maximum"]),
        (lambda p, a: bool(a), ["no value"]),
        (lambda p, a: p.input("a", (1,), "f32"), ["already has an input"]),
        (lambda p, a: p.input("b", (4,), "f32", layout=rs.Layout.row_major((5,), bits=32)), ["(4,)", "(5,)"]),
        (lambda p, a: p.input("b", (4,), "f32", layout=rs.Layout.row_major((4,), bits=16)), ["32", "16"]),
        (
            lambda p, a: p.input("b", 4, "u8", layout=rs.Layout.from_offset(4, lambda i: 8 // i, bits=8)),
            ["address"],
        ),
        (
            lambda p, a: (p.input("b", rs.size("n"), "f32"), p.input("c", rs.size("n", max=4), "f32")),
            ["two ranges"],
        ),
        (lambda p, a: p.output("y", a, layout=rs.Layout.strided((4, 3), (2, 1), bits=32)), ["not injective"]),
        (lambda p, a: p.output(a, "y"), ["comes first"]),
        (lambda p, a: p.plan(), ["no output"]),
        (lambda p, a: (p.output("y", a), p.plan(method="tree")), ["greedy"]),
        (lambda p, a: (p.output("y", a), p.plan(sizes={"n": 1})), ["no size 'n'"]),
    ],
)
def test_a_mistake_is_reported_where_it_is_written(build, words):
    program = rs.Program()
    with pytest.raises(rs.RestrideError) as caught:
        build(program, program.input("a", (4, 3), "f32"))
    assert isinstance(caught.value, ValueError | TypeError)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, r"inputs are \('x0',\)"),
        ({"x0": np.zeros((2, 3), "f4"), "z": 1}, "was given"),
        ({"x0": np.zeros((2, 3))}, r"f32 \(2, 3\), and was given float64"),
        ({"x0": np.zeros((3, 2), "f4")}, r"was given \(3, 2\)"),
        ({"x0": np.zeros(6, "f4")}, r"\(6,\)"),
        ({"x0": "text"}, "cannot read"),
        ({"x0": np.eye(2, 3, dtype="f4")}, "shares memory"),
        ([1], "maps the names"),
    ],
)
def test_a_run_refuses_wrong_inputs(inputs, message):
    plan = planned(lambda a: a + 1, (2, 3), layouts=[rs.Layout.strided((2, 3), (0, 1), bits=32)])
    with pytest.raises(rs.RestrideError, match=message):
        plan.run(inputs)


def test_a_run_changes_no_integer_to_make_it_fit():
    plan = planned(lambda a: a + a.shape[0], (rs.size("n"),), dtype="i8")
    assert result(plan, [1, 2]).tolist() == [3, 4]
    for array, message in (([1.5], "does not have"), (np.ones(128, "i1"), "128 is no value of i8")):
        with pytest.raises(rs.RestrideError, match=message):
            result(plan, array)


def test_an_e_graph_holds_a_program_as_it_stood():
    p, egraph = rs.Program(), rs.EGraph()
    p.output("y", y := p.input("x", (2,), "f32").exp())
    root, before = egraph.add(p), p.plan()
    for _ in range(20_000):
        y = y.exp()
    p.output("z", y)
    assert egraph.extract(root) == before
    egraph.add(p)
    for refused in (p.plan, egraph.saturate):
        with pytest.raises(rs.LimitError, match="20,002 operations"):
            refused()


def test_a_run_refuses_a_buffer_past_its_limit():
    plan = planned(lambda a: a + 1, (2,), layouts=[rs.Layout.strided((2,), (2**40,), bits=32)])
    with pytest.raises(rs.LimitError):
        result(plan, numbers(2))
