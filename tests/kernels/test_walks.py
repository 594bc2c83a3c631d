"""Every walk against the reference, on drawn sizes and data, from poisoned outputs."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from poolhouse_service.jobs import PoolJob
from poolhouse_service.tuner import use_knobs
from tests.checks import assert_matches, random_boxes, random_tensor, unwrap
from tests.kernels import cases
from tests.kernels.forcing import force_variant, kernels_run

# Multiples of 16 reach the aligned walks, and the others their edges.
WIDTHS = st.integers(1, 70) | st.sampled_from([16, 32, 64])
SIZES = st.tuples(st.integers(1, 4), st.integers(1, 20), WIDTHS)


@pytest.mark.parametrize("case", cases.ALL, ids=str)
@settings(max_examples=12)
@given(batch=st.integers(1, 3), spatial=SIZES, seed=st.integers(0, 999))
@example(batch=2, spatial=(2, 8, 32), seed=1)
@example(batch=3, spatial=(3, 7, 7), seed=2)
def test_matches_the_reference(posing, case, batch, spatial, seed):
    force_variant(posing, 0)
    assert_matches(posing, case.method, **case.call(batch, spatial, seed))


@pytest.mark.parametrize("case", cases.TUNED, ids=str)
def test_tuning_changes_no_bit(device, case):
    def bits(call):
        results = getattr(device, case.method)(**call)
        return [np.asarray(unwrap(each)[0]).tobytes() for each in (results if type(results) is tuple else [results])]

    calls = [case.call(2, spatial, seed) for spatial, seed in [((3, 21, 64), 1), ((4, 10, 37), 3), ((2, 9, 11), 4)]]
    expected = [bits(call) for call in calls]
    force_variant(device, 1 + cases.TUNED.index(case))
    assert [bits(call) for call in calls] == expected


@pytest.mark.parametrize("method", ["adaptive_avg_pool", "adaptive_max_pool"])
@pytest.mark.parametrize("shape", [(1, 2, 301, 517), (1, 301, 517, 4)])
def test_one_huge_plane_is_shared_out(device, method, shape):
    more = {"return_indices": True} if "max" in method else {}
    layout = "NCHW" if shape[1] == 2 else "NHWC"
    assert_matches(device, method, input=random_tensor(shape), output_size=1, layout=layout, **more)
    assert kernels_run(device) == ["pool_cells", "join"]


@pytest.mark.parametrize("width", [128, 133])
def test_wide_rows_are_unpooled_in_one_pass(device, width):
    assert_matches(device, "max_unpool", **cases.UNPOOLING[0].call(2, (5, width), 1))
    assert kernels_run(device) == ["place"]


def test_rows_wider_than_a_strip(device):
    x = random_tensor((1, 5, 300, 24), "bfloat16")
    assert_matches(device, "max_pool", input=x, kernel_size=3, stride=2, ceil_mode=True, layout="NHWC")
    x = random_tensor((1, 2, 9, 5003), "float16")
    assert_matches(device, "max_pool", input=x, kernel_size=5, stride=1, padding=2)


@pytest.mark.parametrize("method", ["roi_pool", "roi_align"])
def test_a_map_is_turned_only_when_that_pays(device, method):
    use_knobs(device, {})
    x, boxes = random_tensor((2, 20, 61, 67)), random_boxes(3, 2, 61, 67)
    few = assert_matches(device, method, input=x, boxes=boxes, output_size=(3, 2))
    assert kernels_run(device) == ["pool_regions"]

    def query(features, repeats):
        result = getattr(device, method)(features, np.tile(boxes, (repeats, 1)), (3, 2))
        np.testing.assert_array_equal(result, np.tile(few, (repeats, 1, 1, 1)))
        return "transpose" in kernels_run(device)

    assert query(x, 3000)
    with device.put(x) as resident:
        assert [query(resident, 1) for _ in range(3)] == [False, True, False]
    with device.put(x) as resident:
        assert [query(resident, 3000) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("case", cases.ALL, ids=str)
def test_a_new_size_compiles_nothing(device, case):
    lookups = device.engine.fleet.members[0].device.programs.lookups
    getattr(device, case.method)(**case.call(1, (3, 32, 64), 3))
    before = lookups["compiled"] + lookups["disk"]
    for batch, spatial in [(2, (4, 31, 45)), (5, (2, 33, 40)), (1, (3, 48, 96))]:
        getattr(device, case.method)(**case.call(batch, spatial, 3))
    assert lookups["compiled"] + lookups["disk"] == before


@settings(max_examples=300)
@given(
    axes=st.lists(
        st.tuples(*[st.integers(least, most) for least, most in [(1, 5), (0, 2), (1, 3), (1, 3), (0, 1), (0, 1)]]),
        min_size=1,
        max_size=3,
    ),
    method=st.sampled_from(["max_pool", "avg_pool"]),
    ceil_mode=st.booleans(),
)
@example(axes=[(4, 0, 4, 2, 0, 0)] * 2, method="max_pool", ceil_mode=True)
@example(axes=[(4, 0, 4, 2, 0, 0)] * 2, method="avg_pool", ceil_mode=True)
def test_windows_about_as_large_as_the_image(pool, axes, method, ceil_mode):
    """Only some of them are global pooling."""
    lengths, spare, stride, dilation, before, after = zip(*axes, strict=True)
    window = {"kernel_size": [max(n - less, 1) for n, less in zip(lengths, spare, strict=True)], "stride": stride}
    window |= {"dilation": dilation, "padding": list(zip(before, after, strict=True)), "ceil_mode": ceil_mode}
    x = random_tensor((1, 2, *lengths))
    with mock.patch.object(PoolJob, "has_small_window", False):  # or each window would be compiled
        assert_matches(pool, method, input=x, **window)


@pytest.mark.parametrize(
    ("shape", "padding", "size"), [((1, 1, 1, 2), 12000, (4, 4)), ((1, 3000, 1, 2), 0, (1, 3000))], ids=str
)
def test_unpooling_walks_no_more_than_its_tensors(device, shape, padding, size):
    given = {"input": random_tensor(shape), "indices": np.zeros(shape, np.int64), "layout": "NHWC"}
    assert_matches(device, "max_unpool", **given, kernel_size=8, stride=1, padding=padding, output_size=size)
    assert "place" not in kernels_run(device)
