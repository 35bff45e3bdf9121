"""restride inside torch.compile: real models against eager mode, and single indices against brute force."""

import importlib
import itertools
import math
import threading
import types
from fractions import Fraction

import pytest
import sympy
from helpers.files import ROOT

import restride as rs

torch = pytest.importorskip("torch")

from torch._inductor import config, sizevars  # noqa: E402
from torch._inductor.utils import fresh_cache, run_and_get_code  # noqa: E402
from torch._inductor.virtualized import V  # noqa: E402
from torch.utils._sympy.functions import FloorDiv, Identity, ModularIndexing  # noqa: E402

x, y, s = sympy.symbols("x0 x1 s0", integer=True, nonnegative=True)
REDUNDANT = ModularIndexing(x, 1, 6) + 6 * FloorDiv(x, 6)


@pytest.fixture(autouse=True)
def _one_compiler_and_no_graph_caches():
    torch._dynamo.reset()
    with config.patch(compile_threads=1, fx_graph_cache=False), torch.no_grad():
        yield


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.{name}")


def through_inductor(index, loops, kernel=None):
    """What Inductor's code generation would print for an index, without its own simplification."""
    sizes = sizevars.SizeVarAllocator()
    sizes.simplify_with_ranges = lambda index, _: index
    inner = types.SimpleNamespace(load=lambda _, index: index)
    with V.set_graph_handler(types.SimpleNamespace(sizevars=sizes)), V.set_kernel_handler(kernel or object()):
        return sizevars.SimplifyIndexing(inner, loops).load("buffer", index)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", ["attention", "windowed attention", "pixel shuffle"])
def test_a_model_matches_eager_mode(load, name, dynamic):
    models = load("models")
    torch.manual_seed(0)
    model = models.MODELS[name][0]()
    compiled = torch.compile(model, fullgraph=True)
    with rs.experimental.inductor() as counts, torch._dynamo.config.patch(error_on_recompile=True):
        for scale in (2, 3) if dynamic else (2,):
            given = models.example(name, scale, dynamic=dynamic)
            torch.testing.assert_close(compiled(given), model(given), atol=1e-5, rtol=1e-4)
    assert counts.kept and not counts.unsupported
    assert counts.rewritten or (name, dynamic) == ("attention", True)  # There no safe form is cheaper.


def test_the_caches_keep_results_with_and_without_apart(load):
    def shuffled(image):
        return torch.pixel_shuffle(torch.pixel_shuffle(image, 2), 3) + torch.arange(30.0)

    def kernel():
        result, (source,) = run_and_get_code(torch.compile(shuffled), image)
        assert torch.equal(result, shuffled(image))
        return load("inductor").index_cost(source)

    image = torch.randn(2, 72, 4, 5)
    with fresh_cache(), config.patch(fx_graph_cache=True):
        own = kernel()
        with rs.experimental.inductor() as first:
            ours = kernel()
        assert kernel() == own > ours
        with rs.experimental.inductor() as second:
            assert kernel() == ours
    assert first.rewritten and second == rs.experimental.IndexCounts()


def test_everything_is_restored_after_nesting_and_an_error():
    before = sizevars.SimplifyIndexing.__init__, torch.compiler.config.cache_key_tag
    with pytest.raises(KeyError), rs.experimental.inductor() as outer:
        with rs.experimental.inductor() as inner:
            assert through_inductor(REDUNDANT, {x: 50}) == x
        assert through_inductor(REDUNDANT, {x: 50}) == x
        raise KeyError
    assert (outer.rewritten, inner.rewritten) == (2, 1)
    assert (sizevars.SimplifyIndexing.__init__, torch.compiler.config.cache_key_tag) == before
    assert through_inductor(REDUNDANT, {x: 50}) == REDUNDANT


def test_a_block_holds_for_its_own_thread():
    seen = []

    def other():
        seen.append((through_inductor(REDUNDANT, {x: 50}), torch.compiler.config.cache_key_tag))
        with rs.experimental.inductor():
            seen.append(through_inductor(REDUNDANT, {x: 50}))

    tag = torch.compiler.config.cache_key_tag
    with rs.experimental.inductor() as counts:
        thread = threading.Thread(target=other)
        thread.start()
        thread.join()
        assert through_inductor(REDUNDANT, {x: 50}) == x
    assert seen == [(REDUNDANT, tag), x] and counts.rewritten == 1


def test_an_unsupported_index_is_left_to_inductor():
    odd = REDUNDANT + sympy.floor(sympy.sqrt(x))
    with rs.experimental.inductor() as counts:
        assert through_inductor(odd, {x: 50}) is odd
    assert counts == rs.experimental.IndexCounts(unsupported=1)


@pytest.mark.parametrize("version", ["2.13.0+cpu", "2.14.1"])
def test_a_supported_version_is_admitted(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    with rs.experimental.inductor():
        assert through_inductor(REDUNDANT, {x: 50}) == x


def test_an_untested_version_is_named(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.130.0")
    with pytest.raises(rs.RestrideError, match=r"2\.130\.0.*allow_untested"), rs.experimental.inductor():
        pass
    with rs.experimental.inductor(allow_untested=True):
        assert through_inductor(REDUNDANT, {x: 50}) == x


def test_a_remainder_of_what_may_be_negative_stays_as_it_is():
    shifted = ModularIndexing(x - 3, 1, 6)
    with rs.experimental.inductor():
        assert through_inductor(shifted + 6 * FloorDiv(x - 3, 6), {x: 50}).has(shifted)
        assert through_inductor(y * Identity(x - 3) + REDUNDANT, {x: 50, y: 4}) == y * Identity(x - 3) + x


def test_no_new_remainder_gets_a_dividend_that_may_be_negative():
    from torch.utils._sympy.functions import PythonMod

    index = PythonMod(x + 6 * y - 3, 6)
    with rs.experimental.inductor():
        assert through_inductor(index, {x: 50, y: 4}).atoms(PythonMod) <= {index}


def test_a_cheaper_form_that_would_overflow_is_refused():
    def transposed(rows):
        return rows * ModularIndexing(x, 1, 1000) + FloorDiv(x, 1000)

    with rs.experimental.inductor():
        assert not through_inductor(transposed(500), {x: 500 * 1000}).has(ModularIndexing)
        assert through_inductor(transposed(500_000), {x: 500_000 * 1000}) == transposed(500_000)
        assert through_inductor(transposed(500), {x: 1000 * s}) == transposed(500)


def test_a_stride_that_the_vectoriser_sees_is_not_hidden():
    index, loops = FloorDiv(FloorDiv(x, 48) + y, 3), {x: 960, y: 40}
    vectorised = types.SimpleNamespace(tiling_idx=0, itervars=[x], tiling_factor=16)
    with rs.experimental.inductor():
        assert through_inductor(index, loops) == FloorDiv(x + 48 * y, 144)
        assert through_inductor(index, loops, vectorised) is index
        assert through_inductor(REDUNDANT, loops, vectorised) == x


def test_random_indices_keep_their_values_under_the_division_of_c(rng):
    def value(term, point):
        args = [value(arg, point) for arg in term.args]
        if isinstance(term, FloorDiv | ModularIndexing):
            quotient = math.trunc(Fraction(args[0], args[1]))
            return int(math.fmod(quotient, args[2])) if args[2:] else args[0] // args[1]
        return sum(args) if term.is_Add else math.prod(args) if term.is_Mul else int(point.get(term, term))

    with rs.experimental.inductor() as counts:
        for _ in range(40):
            index = 6 * x + y + rng.choice((0, 0, 5, -2))
            for columns in rng.sample((2, 3, 4, 6, 12, 18), 2):
                index = ModularIndexing(index, 1, columns) * (72 // columns) + FloorDiv(index, columns)
            result = through_inductor(index, {x: 12, y: 6})
            for point in ({x: row, y: column} for row, column in itertools.product(range(12), range(6))):
                assert value(result, point) == value(index, point), (index, result)
    assert counts.rewritten > 10 and not counts.unsupported


def test_a_triton_kernel_gives_the_ranges_of_its_own_variables():
    kernel = types.SimpleNamespace(range_tree_nodes={}, var_ranges=lambda: {x: 6, y: 4})
    with rs.experimental.inductor():
        assert through_inductor(FloorDiv(x + 6 * y, 12), {x + 6 * y: 24}, kernel) == FloorDiv(y, 2)
        assert through_inductor(ModularIndexing(x, 1, 7) + y, {x + 6 * y: 24}, kernel) == x + y


def test_the_benchmark_prices_the_addresses_in_a_kernel(load):
    source = """
    auto tmp0 = in_ptr0[static_cast<int64_t>(3L*x0 + (static_cast<int64_t>(x1) % static_cast<int64_t>(7L)))];
    tmp0.store(out_ptr0 + static_cast<int64_t>(c10::div_floor_integer(x0, ks0)), static_cast<int64_t>(8));
    """
    assert load("inductor").index_cost(source) == (2 + 1 + 6) + 20
