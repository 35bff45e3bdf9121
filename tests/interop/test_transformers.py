"""Functions of the `transformers` package, traced as they are."""

from types import SimpleNamespace

import pytest
from helpers.traced_chains import check_against_running

import restride as rs

torch = pytest.importorskip("torch")
swin = pytest.importorskip("transformers.models.swin.modeling_swin")
llama = pytest.importorskip("transformers.models.llama.modeling_llama")
vit_mae = pytest.importorskip("transformers.models.vit_mae.modeling_vit_mae")
loading = pytest.importorskip("transformers.core_model_loading")

b, c, h, w, k = map(rs.size, "bchwk")
POINTS = [dict(zip("bchwk", sizes, strict=True)) for sizes in ([1] * 5, [2, 1, 3, 2, 2], [1, 2, 1, 2, 3])]


def trace(function, shape, **options):
    return rs.trace(function, shape, library="torch", **options)


def check(function, shape):
    """`function(x, k)` agrees with its trace at symbolic sizes, and with one at static sizes."""
    symbolic = trace(lambda x: function(x, k), shape)
    for point in POINTS:

        def at_the_point(x, point=point):
            return function(x, point["k"])

        static = [extent if isinstance(extent, int) else extent.evaluate(point) for extent in shape]
        for m in symbolic, trace(at_the_point, static):
            check_against_running(m, at_the_point, point, lambda array: torch.from_numpy(array).float())


def test_window_partition():
    check(swin.window_partition, (b, h * k, w * k, c))


def test_window_reverse():
    check(lambda x, side: swin.window_reverse(x, side, 2 * side, 3 * side), (b * 6, k, k, c))


def test_a_padded_and_shifted_window():
    def function(x, side):
        layer = SimpleNamespace(window_size=side + 1, shift_size=(side + 1) // 2)
        padded, _ = swin.SwinLayer.maybe_pad(layer, x, *x.shape[1:3])
        return swin.window_partition(swin.SwinLayer.cyclic_shift(layer, padded), layer.window_size)

    check(lambda x, side: function(x, 2), (b, h, w, c))
    check(function, (b, h * (k + 1), w * (k + 1), c))


def test_repeat_kv():
    check(lambda x, times: llama.repeat_kv(x, times + 1), (b, h, w, c))
    with pytest.raises(rs.TraceError, match=r'modeling_llama.py, line \d+: `k == 1`.*assume="k != 1"'):
        trace(lambda x: llama.repeat_kv(x, k), (b, h, w, c))


def test_patchify():
    def patchify(x, side):
        model = SimpleNamespace(config=SimpleNamespace(patch_size=side, num_channels=3))
        return vit_mae.ViTMAEForPreTraining.patchify(model, x)

    check(patchify, (b, 3, h * k, h * k))


def test_the_permutation_of_queries_and_keys():
    def permute(x, heads, inverse=False):
        config = SimpleNamespace(num_attention_heads=heads)
        return loading.PermuteForRope(inverse=inverse)._permute_for_rope(x, config)

    shape = (k * h * 2, c)
    check(permute, shape)
    rs.testing.assert_equivalent(
        trace(lambda x: permute(permute(x, k), k, True), shape), rs.IndexMap.identity(shape)
    )


@pytest.mark.parametrize("side", [7, k])
def test_the_windows_go_back_at_every_size_and_a_swap_is_caught(side):
    shape = (b, h * side, w * side, c)

    def round_trip(x, between=lambda windows: windows):
        return swin.window_reverse(between(swin.window_partition(x, side)), side, h * side, w * side)

    assert rs.equivalent(trace(round_trip, shape), rs.IndexMap.identity(shape)).status == "proved"
    swapped = trace(lambda x: round_trip(x, lambda windows: windows.transpose(1, 2).contiguous()), shape)
    verdict = rs.equivalent(swapped, rs.IndexMap.identity(shape))
    assert verdict.status == "refuted"
    assert max(verdict.witness.values()) <= 3


@pytest.mark.parametrize("side", [8, k])
def test_padded_windows_go_back_at_every_size(side):
    vitdet = pytest.importorskip("transformers.models.vitdet.modeling_vitdet")

    def round_trip(x):
        windows, padded = vitdet.window_partition(x, side)
        return vitdet.window_unpartition(windows, side, padded, x.shape[1:3])

    rs.testing.assert_equivalent(trace(round_trip, (b, h, w, c)), rs.IndexMap.identity((b, h, w, c)))


def test_pixel_shuffles_that_compute_sizes_in_floats():
    idefics = pytest.importorskip("transformers.models.idefics3.modeling_idefics3").Idefics3Connector
    internvl = pytest.importorskip("transformers.models.internvl.modeling_internvl").InternVLModel
    check(lambda x, _: idefics.pixel_shuffle(None, x), (b, 4 * h * h, c))
    check(lambda x, _: internvl.pixel_shuffle(None, x), (b, 2 * h, 2 * h, c))
