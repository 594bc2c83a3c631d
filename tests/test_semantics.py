"""The promises of docs/operators.md about results, each tried where libraries tend to break it.

Tests share a few windows on purpose: each new window, type or layout costs a compile.
"""

import itertools

import numpy as np
import pytest

import poolhouse
from tests import reference
from tests.checks import assert_identical, assert_matches, random_boxes, random_quantized, random_tensor

OVERLAPPING = {"kernel_size": 3, "stride": 2}
HUGE = 2**31 - 1
both_layouts = pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
all_scopes = pytest.mark.parametrize("index_scope", ["plane", "image", "tensor"])


def arranged(planes, layout):
    return np.ascontiguousarray(np.moveaxis(planes, 1, -1)) if layout == "NHWC" else planes


def every_window_of(values, size=2):
    """One float32 channel for each way to fill a square window from `values`."""
    return np.array(list(itertools.product(values, repeat=size * size)), np.float32).reshape(1, -1, size, size)


class TestMax:
    @pytest.mark.parametrize(
        ("dtype", "lowest"),
        [("float32", -np.inf), ("float16", -65504), ("int8", -128), ("int32", -(2**31)), ("int64", -(2**63))],
    )
    def test_padding_loses_even_to_the_lowest_value(self, pool, dtype, lowest):
        x = np.full((1, 2, 5, 6), lowest, dtype)
        assert_matches(pool, "max_pool", input=x, **OVERLAPPING, padding=2, return_indices=True)

    @both_layouts
    @pytest.mark.parametrize("return_indices", [False, True])
    def test_nans_infinities_zeros_and_ties_in_every_position(self, pool, layout, return_indices):
        x = arranged(every_window_of([np.nan, np.inf, -np.inf, -1, 0.0, -0.0]), layout)
        assert_matches(pool, "max_pool", input=x, kernel_size=2, layout=layout, return_indices=return_indices)

    def test_the_first_of_equal_maxima_wins_in_every_pattern(self, pool):
        assert_matches(pool, "max_pool", input=every_window_of([0, 1], 3), **OVERLAPPING, return_indices=True)

    @pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
    def test_ties_and_nans_far_apart_in_a_global_window(self, pool, dtype):
        x = np.minimum(random_tensor((1, 3, 150, 170)), 1)
        x[0, 1, [3, 77, 140], [160, 5, 9]] = np.nan
        x[0, 2] = -np.inf
        assert_matches(pool, "adaptive_max_pool", input=x.astype(dtype), output_size=1, return_indices=True)

    def test_int64_keeps_bits_that_float64_lacks(self, pool):
        x = 2**62 + random_tensor((1, 2, 7, 7), "int8").astype(np.int64)
        assert_matches(pool, "max_pool", input=x, **OVERLAPPING, return_indices=True)

    @both_layouts
    @all_scopes
    def test_indices_count_within_their_scope_and_skip_padding(self, pool, layout, index_scope):
        x = arranged(random_tensor((2, 5, 7, 9)), layout)
        indexing = {"return_indices": True, "index_scope": index_scope}
        assert_matches(pool, "max_pool", input=x, kernel_size=2, padding=1, layout=layout, **indexing)

    def test_indices_stay_exact_past_float32s_whole_numbers(self, pool):
        x = np.zeros((1, 1, 4100, 4100), np.float32)
        x[..., -1, -1] = 1
        _, indices = pool.adaptive_max_pool(x, 1, return_indices=True)
        assert indices.item() == x.size - 1


class TestWindows:
    PADDINGS = (0, 1, 2, [[0, 2], [1, 0]], [1, [2, 0]], "valid", "same", "same_lower")

    @pytest.mark.parametrize("padding", PADDINGS, ids=str)
    @pytest.mark.parametrize("method", ["max_pool", "avg_pool", "l2_pool"])
    def test_every_small_size_with_and_without_ceil_mode(self, pool, method, padding):
        for height, ceil_mode in itertools.product(range(1, 9), [False, True]):
            x = random_tensor((1, 2, height, 9 - height), seed=height)
            assert_matches(pool, method, input=x, **OVERLAPPING, padding=padding, ceil_mode=ceil_mode)

    @pytest.mark.parametrize("padding", PADDINGS, ids=str)
    @pytest.mark.parametrize(
        "divisor", [{"count_include_pad": True}, {"count_include_pad": False}, {"divisor_override": 5}], ids=str
    )
    def test_divisors_leave_out_the_ceil_overhang(self, pool, padding, divisor):
        x = random_tensor((1, 2, 6, 7))
        assert_matches(pool, "avg_pool", input=x, **OVERLAPPING, padding=padding, ceil_mode=True, **divisor)

    @pytest.mark.parametrize(
        ("method", "extra"), [("max_pool", {"return_indices": True}), ("avg_pool", {}), ("lp_pool", {"p": 3})]
    )
    def test_dilated_taps_beside_padding(self, pool, method, extra):
        window = {"kernel_size": [3], "stride": [2], "dilation": [3]}
        paddings = [0, 1, 4, 6, [[5, 0]], [[0, 5]], "same", "same_lower"]
        for length, padding, ceil_mode in itertools.product([1, 2, 5, 8, 13], paddings, [False, True]):
            x = random_tensor((2, 2, length), seed=length)
            assert_matches(pool, method, input=x, **window, padding=padding, ceil_mode=ceil_mode, **extra)

    @pytest.mark.parametrize("padding", [0, "same", "same_lower"])
    def test_a_stride_longer_than_the_window(self, pool, padding):
        for length in range(2, 12):
            x = random_tensor((1, 2, length))
            assert_matches(pool, "avg_pool", input=x, kernel_size=[2], stride=[4], padding=padding, ceil_mode=True)

    @both_layouts
    def test_three_axes_that_all_differ(self, pool, layout):
        x = arranged(random_tensor((2, 3, 6, 7, 8), specials=True), layout)
        window = {"kernel_size": (2, 3, 2), "stride": (1, 2, 3), "dilation": (2, 1, 1), "padding": (1, 0, (0, 1))}
        assert_matches(pool, "max_pool", input=x, **window, layout=layout, return_indices=True)

    @pytest.mark.parametrize("output_size", [1, 3, (5, 2), (None, 4), (None, None), (11, 23)], ids=str)
    @pytest.mark.parametrize(
        ("method", "extra"), [("adaptive_max_pool", {"return_indices": True}), ("adaptive_avg_pool", {})]
    )
    def test_adaptive_cells(self, pool, method, extra, output_size):
        assert_matches(pool, method, input=random_tensor((2, 3, 7, 10)), output_size=output_size, **extra)

    def test_adaptive_edges_whose_products_pass_32_bits(self, pool):
        x = np.arange(70001, dtype=np.float32).reshape(1, 1, 1, -1)
        _, indices = pool.adaptive_max_pool(x, (1, 69997), return_indices=True)
        assert np.array_equal(indices.ravel(), (np.arange(1, 69998) * 70001 - 1) // 69997)

    @pytest.mark.parametrize(
        "window",
        [
            {"kernel_size": [2], "stride": [HUGE], "ceil_mode": True},
            {"kernel_size": [2], "stride": [1], "dilation": [HUGE], "padding": [[HUGE, 0]]},
            {"kernel_size": [HUGE], "stride": [1], "padding": "same"},
            {"kernel_size": [HUGE], "stride": [1], "padding": [[HUGE - 1, 0]]},
            {"kernel_size": [HUGE], "stride": [HUGE], "padding": HUGE - 2},
        ],
        ids=str,
    )
    def test_huge_arguments_neither_overflow_nor_visit_the_padding(self, pool, window):
        output = assert_matches(pool, "avg_pool", input=random_tensor((1, 2, 5)), **window)
        assert output.shape[:2] == (1, 2)

    @pytest.mark.parametrize("dtype", ["float32", "uint8"])
    def test_the_largest_divisor(self, pool, dtype):
        x = random_tensor((1, 2, 4, 4), dtype)
        assert assert_matches(pool, "avg_pool", input=x, kernel_size=2, divisor_override=2**40).size == 8


class TestShapes:
    @both_layouts
    @all_scopes
    def test_the_batch_axis_may_be_left_out(self, pool, layout, index_scope):
        image = arranged(random_tensor((1, 3, 6, 8)), layout)[0]
        shared = {"kernel_size": (2, 2), "layout": layout, "index_scope": index_scope}
        y, indices = assert_matches(pool, "max_pool", input=image, return_indices=True, **shared)
        assert assert_matches(pool, "max_unpool", input=y, indices=indices, **shared).shape == image.shape

    @pytest.mark.parametrize("layout", ["nchw", "nhwc", "Nhwc"])
    def test_layout_takes_any_letter_case(self, pool, layout):
        assert_matches(pool, "max_pool", input=random_tensor((1, 4, 6, 8)), kernel_size=2, layout=layout)

    @both_layouts
    @pytest.mark.parametrize("shape", [(0, 3, 4, 6), (2, 0, 4, 6)], ids=["no images", "no channels"])
    def test_empty_tensors_give_empty_outputs(self, pool, layout, shape):
        x = arranged(np.zeros(shape, np.float32), layout)
        boxes = np.zeros((shape[0], 5))
        for method, arguments in {
            "max_pool": {"kernel_size": 2, "return_indices": True},
            "avg_pool": {"kernel_size": 2},
            "l2_pool": {"kernel_size": 2},
            "lp_pool": {"kernel_size": 2, "p": 3},
            "adaptive_max_pool": {"output_size": 3},
            "adaptive_avg_pool": {"output_size": 1},
            "max_unpool": {"kernel_size": 2, "indices": x.astype(np.int64)},
            "roi_pool": {"boxes": boxes, "output_size": 2},
            "roi_align": {"boxes": boxes, "output_size": 2},
        }.items():
            result = assert_matches(pool, method, input=x, layout=layout, **arguments)
            assert not isinstance(result, Exception)

    @pytest.mark.parametrize("boxes", [np.zeros((0, 5)), [np.zeros((0, 4))] * 2], ids=["table", "lists"])
    def test_no_boxes_give_no_crops(self, pool, boxes):
        x = random_tensor((2, 3, 4, 4))
        assert pool.roi_pool(x, boxes, (2, 5)).shape == (0, 3, 2, 5)
        assert pool.roi_align(x, boxes, (2, 5)).shape == (0, 3, 2, 5)
        assert pool.multiscale_roi_align([x, x], boxes, (2, 5), [1, 0.5]).shape == (0, 3, 2, 5)


class TestFloatSums:
    @pytest.mark.parametrize(("shape", "layout"), [((1, 1, 4096, 4096), "NCHW"), ((1, 2048, 2048, 2), "NHWC")])
    def test_a_huge_global_average_does_not_drift(self, pool, shape, layout):
        x = np.full(shape, 1.1, np.float32)  # equal terms make rounding errors pile up, not cancel
        assert_matches(pool, "adaptive_avg_pool", input=x, output_size=1, layout=layout)

    @pytest.mark.parametrize(("method", "extra"), [("avg_pool", {}), ("l2_pool", {}), ("lp_pool", {"p": 3})])
    def test_long_sliding_windows_do_not_drift(self, pool, method, extra):
        x = np.full((1, 1, 300_002), 1.1, np.float32)
        x[..., 2] = 3
        assert_matches(pool, method, input=x, kernel_size=[300_000], stride=[1], **extra)

    @pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
    @pytest.mark.parametrize("method", ["avg_pool", "l2_pool"])
    def test_half_types_accumulate_wider_and_round_once(self, pool, method, dtype):
        x = np.random.default_rng(0).uniform(30000, 65000, (1, 4, 15, 15)).astype(dtype)
        assert_matches(pool, method, input=x, **OVERLAPPING)

    def test_float64_is_not_narrowed(self, pool):
        assert_matches(pool, "avg_pool", input=random_tensor((1, 2, 6, 6), "float64") * 1e200, kernel_size=2)

    @pytest.mark.parametrize(("method", "extra"), [("avg_pool", {}), ("l2_pool", {}), ("lp_pool", {"p": 3})])
    def test_nan_and_infinity_stay_in_their_own_windows(self, pool, method, extra):
        x = random_tensor((2, 3, 21, 37), specials=True)
        assert_matches(pool, method, input=x, **OVERLAPPING, padding=1, **extra)

    def test_a_large_value_leaves_no_trace_in_later_windows(self, pool):
        x = random_tensor((1, 1, 21, 37))
        x[..., 4, 4] = 1e30
        assert_matches(pool, "avg_pool", input=x, **OVERLAPPING)


class TestLp:
    @pytest.mark.parametrize("p", [0.25, 1, 2, 3, 20, 1000, 1e6])
    @pytest.mark.parametrize("magnitude", [1e-30, 1, 1e30])
    def test_powers_neither_overflow_nor_vanish(self, pool, p, magnitude):
        x = random_tensor((1, 3, 9, 9)) * np.float32(magnitude)
        assert_matches(pool, "lp_pool", input=x, p=p, **OVERLAPPING, padding=1)

    @pytest.mark.parametrize("p", [0.05, 0.5, 2, 50])
    def test_zeros_and_wide_ranges_within_one_window(self, pool, p):
        x = np.pad(every_window_of([0, 1e-30, -1, 1e20]), [(0, 0), (0, 0), (0, 1), (1, 0)])
        assert_matches(pool, "lp_pool", input=x, p=p, **OVERLAPPING)

    @pytest.mark.parametrize("p", [0.5, 2, 7.5, 100])
    def test_ramps_where_every_tap_is_a_new_peak(self, pool, p):
        ramp = np.linspace(1, 2, 300_000)
        x = np.array([[ramp, ramp[::-1], np.geomspace(1e-20, 1e20, ramp.size)]], np.float32)
        assert_matches(pool, "lp_pool", input=x, p=p, kernel_size=[ramp.size], stride=[1])


class TestIntegers:
    @pytest.mark.parametrize("rounding", ["nearest", "acl"])
    @pytest.mark.parametrize("dtype", ["uint8", "int8"])
    def test_every_sum_of_four_rounds_as_documented(self, pool, dtype, rounding):
        sums = np.arange(4 * np.iinfo(dtype).min, 4 * np.iinfo(dtype).max + 1)
        x = ((sums[:, None] + np.arange(4)) // 4).astype(dtype).reshape(1, -1, 2, 2)
        for tensor in (x, poolhouse.Quantized(x, 0.5, 101)):
            assert_matches(pool, "avg_pool", input=tensor, kernel_size=2, rounding=rounding)

    @pytest.mark.parametrize("divisor_override", [None, 1, 7])
    @pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
    def test_padding_is_a_real_zero_and_results_saturate(self, pool, dtype, divisor_override):
        x = random_quantized((2, 3, 7, 9), dtype)
        assert_matches(pool, "avg_pool", input=x, kernel_size=2, padding=1, divisor_override=divisor_override)

    @pytest.mark.parametrize(("dtype", "side"), [("uint8", 4200), ("uint16", 600), ("int16", 600)])
    def test_sums_past_32_bits_are_exact_to_the_last_unit(self, pool, dtype, side):
        top = np.iinfo(dtype).max
        x = np.full((1, 1, side, side), top, dtype)
        x[..., ::2] -= 1
        assert pool.adaptive_avg_pool(x, 1).item() == top  # exactly on the tie
        x[..., -1, -1] -= 1
        assert pool.adaptive_avg_pool(x, 1).item() == top - 1

    @pytest.mark.parametrize(
        "output",
        [{"output_scale": 0.11}, {"output_zero_point": 3}, {"output_scale": 2.7, "output_zero_point": 90}],
        ids=str,
    )
    @pytest.mark.parametrize(
        ("method", "dtype", "extra"),
        [
            ("max_pool", "int8", {"kernel_size": 2}),
            ("avg_pool", "uint8", {"kernel_size": 2, "padding": 1}),
            ("avg_pool", "int8", {"kernel_size": 2, "padding": 1, "rounding": "acl"}),
            ("adaptive_avg_pool", "uint16", {"output_size": 4}),
            ("roi_pool", "uint8", {"output_size": 3, "boxes": random_boxes(20, 2, 9, 11)}),
        ],
    )
    def test_requantizing(self, pool, method, dtype, extra, output):
        plain = random_tensor((2, 5, 9, 11), dtype)
        for x in (plain, random_quantized(plain.shape, dtype)):
            assert isinstance(assert_matches(pool, method, input=x, **extra, **output), poolhouse.Quantized)

    @pytest.mark.parametrize("output_scale", [1e-30, 1e30])
    def test_extreme_scales_saturate_or_collapse(self, pool, output_scale):
        x = random_quantized((1, 3, 8, 8))
        assert_matches(pool, "avg_pool", input=x, kernel_size=2, output_scale=output_scale)

    def test_repeating_the_input_quantization_keeps_ties_away_from_zero(self, pool):
        x = poolhouse.Quantized(np.array([[[[2, 3], [2, 3]]]], np.uint8), 0.1, 7)
        assert pool.avg_pool(x, 2, output_scale=0.1, output_zero_point=7).values.item() == 3

    def test_channel_counts_around_vector_widths(self, pool):
        for channels in (1, 2, 3, 4, 7, 15, 16, 17, 33):
            x = random_quantized((2, 5, 6, channels), seed=channels)
            assert_matches(pool, "avg_pool", input=x, kernel_size=2, layout="NHWC", output_scale=0.7)


class TestUnpooling:
    @both_layouts
    @all_scopes
    def test_it_undoes_overlapping_padded_pooling(self, pool, layout, index_scope):
        x = arranged(random_tensor((2, 3, 7, 9)), layout)
        shared = {**OVERLAPPING, "padding": 1, "layout": layout, "index_scope": index_scope}
        y, indices = reference.max_pool(x, return_indices=True, **shared)
        for output_size in (None, (7, 9), x.shape):
            restored = assert_matches(pool, "max_unpool", input=y, indices=indices, output_size=output_size, **shared)
            assert restored.shape == x.shape

    @both_layouts
    @pytest.mark.parametrize(("index_scope", "cells"), [("plane", 6), ("image", 18), ("tensor", 36)])
    def test_the_last_of_many_writers_wins_anywhere_in_the_scope(self, pool, layout, index_scope, cells):
        x = arranged(random_tensor((2, 3, 30, 40)), layout)
        indices = np.random.default_rng(0).integers(cells, size=x.shape, dtype=np.uint32)
        shared = {"kernel_size": 2, "output_size": (2, 3), "layout": layout, "index_scope": index_scope}
        assert assert_matches(pool, "max_unpool", input=x, indices=indices, **shared).size == 36

    @pytest.mark.parametrize("index_dtype", ["uint32", "int32", "int64"])
    def test_untouched_cells_hold_the_zero_point(self, pool, index_dtype):
        y, indices = reference.max_pool(random_quantized((2, 3, 6, 8)), 2, return_indices=True)
        assert_matches(pool, "max_unpool", input=y, indices=indices.astype(index_dtype), kernel_size=2)

    def test_resident_results_feed_it(self, pool):
        x = random_tensor((2, 3, 7, 9), specials=True)
        y, indices = pool.max_pool(x, 2, return_indices=True, keep=True)
        with y, indices:
            restored = pool.max_unpool(y, indices, 2, output_size=x.shape)
        expected = reference.max_unpool(*reference.max_pool(x, 2, return_indices=True), 2, output_size=x.shape)
        assert_identical(restored, expected)


class TestRegions:
    FEATURES = random_tensor((2, 3, 13, 17))

    @both_layouts
    @pytest.mark.parametrize("box_format", ["xyxy", "xywh"])
    @pytest.mark.parametrize("convention", ["torchvision", "acl"])
    def test_roi_pool_on_awkward_boxes(self, pool, layout, convention, box_format):
        x = arranged(random_tensor((2, 3, 13, 17), specials=True), layout)
        options = {"layout": layout, "convention": convention, "box_format": box_format, "output_size": (3, 7)}
        for scale in (1, 1 / 16, 0.3):
            boxes = random_boxes(60, 2, 13, 17, scale)
            assert_matches(pool, "roi_pool", input=x, boxes=boxes, spatial_scale=scale, **options)

    @pytest.mark.parametrize("convention", ["torchvision", "acl"])
    def test_bin_edges_need_a_correctly_rounded_division(self, pool, convention):
        ramp = np.arange(130, dtype=np.float32)
        x = np.array([ramp, -ramp]).reshape(1, 2, 1, -1)  # the maxima reveal both edges of each bin
        boxes = np.array([[0, 0, 0, width, 0] for width in range(128)])
        for bins in (3, 7, 11, 14, 25):
            assert_matches(pool, "roi_pool", input=x, boxes=boxes, output_size=(1, bins), convention=convention)

    def test_corners_at_and_just_below_a_half(self, pool):
        halves = np.array([-1.5, -0.5, 0.5, 1.5, 2.5], np.float32)
        corners = np.concatenate([halves, np.nextafter(halves, np.float32(0))])
        boxes = np.array([[0, near, near, far + 4, far + 4] for near in corners for far in corners], np.float32)
        assert_matches(pool, "roi_pool", input=self.FEATURES, boxes=boxes, output_size=4)

    def test_float64_maps_keep_their_boxes_in_float64(self, pool):
        x = np.arange(4.0).reshape(1, 1, 1, 4)
        boxes = np.array([[0, 0, 0, 1.5 - 1e-12, 0]])
        assert pool.roi_pool(x, boxes, 1).item() == 1
        assert pool.roi_pool(x.astype(np.float32), boxes, 1).item() == 2

    def test_empty_bins_hold_the_zero_point(self, pool):
        x = random_quantized((1, 3, 4, 4))
        assert np.all(pool.roi_pool(x, np.array([[0, 9, 9, 12, 12]]), 2).values == x.zero_point)

    @both_layouts
    @pytest.mark.parametrize("aligned", [False, True])
    @pytest.mark.parametrize("sampling_ratio", [-1, 0, 2, 3])
    def test_roi_align_on_awkward_boxes(self, pool, layout, aligned, sampling_ratio):
        options = {"layout": layout, "aligned": aligned, "sampling_ratio": sampling_ratio, "output_size": (3, 7)}
        x = arranged(self.FEATURES, layout)
        for scale, box_format in [(1, "xyxy"), (0.3, "xyxy"), (0.25, "xywh")]:
            boxes = {"boxes": random_boxes(60, 2, 13, 17, scale), "box_format": box_format}
            assert_matches(pool, "roi_align", input=x, **boxes, spatial_scale=scale, **options)

    def test_samples_on_and_just_past_the_border(self, pool):
        points = [-1.0001, -1, -0.5, 0, 12, 12.5, 13, 13.0001, 16, 17, 17.0001]
        boxes = np.array([[1, x, y, x, y] for x in points for y in points]) + np.array([0, 0.5, 0.5, 0.5, 0.5])
        options = {"output_size": 1, "sampling_ratio": 1, "aligned": True}
        assert_matches(pool, "roi_align", input=self.FEATURES, boxes=boxes, **options)

    @pytest.mark.parametrize("method", ["roi_pool", "roi_align"])
    def test_boxes_far_larger_than_the_map_finish(self, pool, method):
        boxes = np.array([[0, -1e6, -1e6, 1e6, 1e6], [1, 2, 3, 2**24, 9], [1, -30, -40, 50, 60]])
        crops = assert_matches(pool, method, input=self.FEATURES, boxes=boxes, output_size=7)
        assert crops.shape == (3, 3, 7, 7)

    def test_one_bin_of_a_million_samples_does_not_drift(self, pool):
        x = np.full((1, 1, 1000, 1000), 1.1, np.float32)
        assert_matches(pool, "roi_align", input=x, boxes=np.array([[0, 0, 0, 999, 999]]), output_size=1)

    def test_a_nan_stays_in_the_boxes_that_sample_it(self, pool):
        x = np.ones((1, 1, 12, 12), np.float32)
        x[..., 1, 1] = np.nan
        near, far = pool.roi_align(x, np.array([[0, 0, 0, 3, 3], [0, 6, 6, 10, 10]]), 1).ravel()
        assert np.isnan(near)
        assert far == pytest.approx(1, abs=1e-4)


class TestPyramids:
    SCALES = (1 / 4, 1 / 8, 1 / 16, 1 / 32)

    @pytest.mark.parametrize(
        ("canonical", "level_by_size"),
        [
            ({}, {(448, 448): 5, (1, 1): 2, (224, 224): 4, (223, 223): 3, (112, 112): 3, (111, 111): 2}),
            ({}, {(447, 447): 4, (1000, 1000): 5, (448, 112): 4, (0, 500): 2, (-500, 500): 2}),
            ({"canonical_scale": 56, "canonical_level": 3}, {(56, 56): 3, (55, 55): 2, (112, 112): 4}),
        ],
    )
    def test_each_box_reads_the_level_for_its_size(self, pool, canonical, level_by_size):
        maps = [np.full((1, 1, 2048 >> level, 2048 >> level), level, np.float32) for level in (2, 3, 4, 5)]
        boxes = np.array([[0, 600, 600, 600 + width, 600 + height] for width, height in level_by_size])
        crops = pool.multiscale_roi_align(maps, boxes, 1, self.SCALES, **canonical)
        assert crops.ravel().tolist() == pytest.approx(list(level_by_size.values()), rel=1e-4)

    @both_layouts
    @pytest.mark.parametrize("scales", [SCALES, SCALES[1:3], SCALES[:1]], ids=len)
    def test_crops_keep_the_order_of_the_boxes(self, pool, layout, scales):
        maps = [arranged(random_tensor((2, 3, int(640 * s), int(800 * s))), layout) for s in scales]
        boxes = random_boxes(80, 2, 640, 800)
        options = {"output_size": 7, "sampling_ratio": 2, "layout": layout}
        assert_matches(pool, "multiscale_roi_align", inputs=maps, boxes=boxes, spatial_scales=scales, **options)


def test_the_same_request_returns_the_same_bits(pool):
    x = random_tensor((2, 3, 301, 257))
    first = pool.adaptive_avg_pool(x, 1)
    for _ in range(20):
        assert_identical(pool.adaptive_avg_pool(x, 1), first)
