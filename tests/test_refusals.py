"""What docs/operators.md calls an error is refused, naming the argument at fault."""

import numpy as np
import pytest

import poolhouse
from poolhouse_service import Local
from tests import reference
from tests.checks import assert_matches

IMAGE = np.ones((2, 3, 4, 4), np.float32)
BYTES = IMAGE.astype(np.uint8)
POOLED = np.ones((1, 1, 1, 2), np.float32)
BOX = [0, 0, 0, 2, 2]
REGIONS = {"boxes": np.array([BOX], np.float32), "output_size": 2}
VALID = {
    "max_pool": {"input": IMAGE, "kernel_size": 2},
    "avg_pool": {"input": IMAGE, "kernel_size": 2},
    "l2_pool": {"input": IMAGE, "kernel_size": 2},
    "lp_pool": {"input": IMAGE, "kernel_size": 2, "p": 2},
    "adaptive_max_pool": {"input": IMAGE, "output_size": 2},
    "adaptive_avg_pool": {"input": IMAGE, "output_size": 2},
    "max_unpool": {"input": POOLED, "indices": np.array([[[[0, 2]]]]), "kernel_size": 2},
    "roi_pool": {"input": IMAGE, **REGIONS},
    "roi_align": {"input": IMAGE, **REGIONS},
    "multiscale_roi_align": {"inputs": [IMAGE, IMAGE], "spatial_scales": [1 / 4, 1 / 8], **REGIONS},
}
SLIDING = ("max_pool", "avg_pool", "l2_pool", "lp_pool")
ADAPTIVE = ("adaptive_max_pool", "adaptive_avg_pool")
ONE_MAP = ("roi_pool", "roi_align")
BOXED = (*ONE_MAP, "multiscale_roi_align")
ONE_INPUT = (*SLIDING, *ADAPTIVE, *ONE_MAP)
REQUANTIZING = ("max_pool", "avg_pool", *ADAPTIVE, "roi_pool")
NOT_POSITIVE = [0, -1, np.nan, np.inf]

# Methods, an argument, and values of it that spoil an otherwise valid request.
BAD_VALUES = [
    (SLIDING, "kernel_size", [0, -1, (2, 0), 2.5, 5, (2, 5), (), (1, 1, 1, 1), 2**31, 2**32 + 2, 2**64 + 2]),
    (SLIDING, "stride", [0, -1, (1, 0), 1.5, (1, 1, 1), 2**31, 2**32 + 1]),
    (SLIDING, "dilation", [0, -1, (1, 1, 1), 2**31, 2**32 + 1]),
    (SLIDING, "padding", [-1, [0, [0, -1]], 2, [[0, 2], 0], "full", (1, 1, 1, 1), [[0, 0, 0], 0]]),
    (SLIDING, "padding", [2**31 - 1, 2**32]),
    (["avg_pool"], "divisor_override", [0, -2, 1.5, 2**40 + 1]),
    (["avg_pool"], "rounding", ["floor"]),
    (["lp_pool"], "p", NOT_POSITIVE),
    (ADAPTIVE + BOXED, "output_size", [0, -1, (2, 0), 1.5, (1, 1, 1, 1)]),
    (VALID, "layout", ["CHWN"]),
    (ONE_INPUT, "input", [IMAGE.astype(dtype) for dtype in ("bool", "complex64", "uint64")]),
    (ONE_INPUT, "input", [IMAGE[:, :, :0], IMAGE[..., :0]]),
    (["avg_pool", "adaptive_avg_pool"], "input", [IMAGE.astype("int32"), IMAGE.astype("int64")]),
    (["l2_pool", "lp_pool", "roi_align"], "input", [BYTES, IMAGE.astype("int16")]),
    (ONE_MAP, "input", [IMAGE[0], IMAGE[None]]),
    (ONE_MAP, "spatial_scale", NOT_POSITIVE),
    (BOXED, "boxes", [np.zeros((1, 6)), np.zeros(5), np.zeros((1, 3))]),
    (BOXED, "box_format", ["cxcywh"]),
    (["roi_pool"], "convention", ["caffe2"]),
    (["multiscale_roi_align"], "spatial_scales", [[1 / 8, 1 / 4], [1 / 4, 1 / 16], [0.3, 0.15], [1, 0]]),
    (["multiscale_roi_align"], "canonical_scale", NOT_POSITIVE),
    (["multiscale_roi_align"], "inputs", [[IMAGE, x] for x in (IMAGE[:1], IMAGE[:, :1], IMAGE.astype("f2"))]),
    (["max_unpool"], "indices", [POOLED, POOLED.astype("int16"), np.zeros((1, 1, 2, 1), np.int64)]),
    (["max_unpool"], "padding", ["same", -1]),
    (["max_unpool"], "output_size", [(0, 4), (2, 1, 2, 4), (1, 2, 2, 4), (1, 1, 1, 2, 4)]),
    (["max_unpool"], "index_scope", ["batch"]),
]


def refusal(pool, method, *fields, **changes):
    """The error for a valid request with these changes, which must blame one of `fields`."""
    error = assert_matches(pool, method, **VALID[method] | changes)
    assert isinstance(error, poolhouse.InvalidRequest), f"{method} accepted {changes}"
    assert error.field in fields, f"{method} with {changes} blamed {error.field}: {error}"
    assert error.field in str(error)
    return error


@pytest.mark.parametrize("method", VALID)
def test_the_requests_that_these_tests_spoil_are_valid(method):
    assert getattr(reference, method)(**VALID[method]).size


@pytest.mark.parametrize(
    ("method", "field", "values"),
    [pytest.param(m, field, values, id=f"{m}-{field}") for methods, field, values in BAD_VALUES for m in methods],
)
def test_a_bad_value_is_refused_by_name(pool, method, field, values):
    for value in values:
        refusal(pool, method, field, **{field: value})


@pytest.mark.parametrize(("method", "field"), [("max_pool", "kernel_size"), ("adaptive_avg_pool", "output_size")])
@pytest.mark.parametrize("x", [IMAGE[0], IMAGE[0, 0]], ids=["rank 3", "rank 2"])
def test_a_bare_integer_on_a_low_rank_shows_both_spellings(pool, method, field, x):
    message = str(refusal(pool, method, field, input=x))
    assert "(2, 2)" in message
    assert "(2,)" in message


@pytest.mark.parametrize("shape", [(4,), (4, 4), (1, 1, 1, 4, 4)])
def test_a_rank_that_does_not_suit_the_window(pool, shape):
    refusal(pool, "max_pool", "input", "kernel_size", input=np.ones(shape, np.float32), kernel_size=(2, 2))


@pytest.mark.parametrize("dilation", [4, 2**31 - 1])
def test_a_dilated_window_that_does_not_fit(pool, dilation):
    refusal(pool, "max_pool", "kernel_size", "dilation", dilation=dilation)


def test_a_window_in_the_middle_whose_taps_straddle_the_input(pool):
    window = {"kernel_size": [2], "stride": [1], "dilation": [3], "padding": 3}
    refusal(pool, "max_pool", "padding", input=np.ones((1, 1, 2), np.float32), **window)


def test_a_window_of_too_many_taps(pool):
    refusal(pool, "avg_pool", "kernel_size", kernel_size=(2**20, 2**20 + 1), padding="same")


def test_an_unknown_index_scope(pool):
    refusal(pool, "max_pool", "index_scope", return_indices=True, index_scope="batch")


@pytest.mark.parametrize(("index_scope", "shape"), [("plane", (0, 1, 70000, 70000)), ("image", (0, 5000, 1000, 1000))])
def test_a_scope_too_large_for_32_bits(pool, index_scope, shape):
    request = {"input": np.ones(shape, np.float32), "return_indices": True, "index_scope": index_scope}
    refusal(pool, "adaptive_max_pool", "index_scope", "return_indices", **request)


@pytest.mark.parametrize("method", REQUANTIZING)
def test_bad_requantizing(pool, method):
    for scale in NOT_POSITIVE:
        refusal(pool, method, "output_scale", input=BYTES, output_scale=scale)
    for zero_point in (-1, 256, 1.5):
        refusal(pool, method, "output_zero_point", input=BYTES, output_zero_point=zero_point)
    for x in (IMAGE, IMAGE.astype(np.int32)):
        refusal(pool, method, "output_scale", "input", input=x, output_scale=0.5)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"),
    [("uint8", scale, 0) for scale in NOT_POSITIVE]
    + [("uint8", 1, -1), ("uint8", 1, 256), ("int8", 1, 128), ("float32", 1, 0), ("int32", 1, 0)],
)
def test_bad_quantization(pool, dtype, scale, zero_point):
    with pytest.raises(poolhouse.InvalidRequest, match=r"scale|zero_point|quantiz"):
        pool.max_pool(poolhouse.Quantized(IMAGE.astype(dtype), scale, zero_point), 2)


@pytest.mark.parametrize(
    ("index", "dtype"),
    [(8, "uint32"), (2**32 - 1, "uint32"), (-1, "int32"), (-1, "int64"), (2**32 + 3, "int64"), (3 - 2**32, "int64")],
)
@pytest.mark.parametrize("output_size", [None, (2, 4)])
def test_an_index_outside_its_scope_whether_sent_or_resident(pool, index, dtype, output_size):
    indices = np.array([[[[0, index]]]], dtype)
    refusal(pool, "max_unpool", "indices", indices=indices, output_size=output_size)
    with pool.put(indices) as resident, pytest.raises(poolhouse.InvalidRequest) as raised:
        pool.max_unpool(POOLED, resident, 2, output_size=output_size)
    assert raised.value.field == "indices"
    assert_matches(pool, "max_unpool", **VALID["max_unpool"])  # the fault must not outlive its request


@pytest.mark.parametrize(
    ("index_scope", "shape", "indices"),
    [("plane", (1, 1, 1, 2), [2, 3]), ("image", (1, 2, 1, 1), [4, 0]), ("tensor", (2, 1, 1, 1), [0, 3])],
    ids=["another window", "another channel", "another image"],
)
def test_an_index_outside_its_window_asks_for_output_size(pool, index_scope, shape, indices):
    x, indices = POOLED.reshape(shape), np.reshape(indices, shape)
    error = refusal(pool, "max_unpool", "indices", input=x, indices=indices, index_scope=index_scope)
    assert "output_size" in str(error)
    with pool.put(indices) as resident, pytest.raises(poolhouse.InvalidRequest, match="output_size"):
        pool.max_unpool(x, resident, 2, index_scope=index_scope)


@pytest.mark.parametrize("method", BOXED)
@pytest.mark.parametrize(
    ("column", "value"),
    [(0, image) for image in (-1, 2, 0.5, np.nan, 2**32)]
    + [(1, np.nan), (2, -np.inf), (3, np.inf), (4, 2**30), (1, -(2**30)), (3, 1e300)],
)
def test_a_bad_box_is_refused_by_row(pool, method, column, value):
    boxes = np.array([BOX] * 50, np.float64)
    boxes[37, column] = value
    assert "37" in str(refusal(pool, method, "boxes", boxes=boxes))


@pytest.mark.parametrize("method", ONE_MAP)
def test_coordinates_are_judged_after_scaling(pool, method):
    refusal(pool, method, "boxes", spatial_scale=2.0**24)
    far = {"boxes": np.array([[0, 0, 0, 2**30, 2**30]]), "spatial_scale": 2.0**-29}
    assert assert_matches(pool, method, **VALID[method] | far).shape == (1, 3, 2, 2)


@pytest.mark.parametrize("changes", [{"spatial_scales": [1 / 4]}, {"inputs": [], "spatial_scales": []}], ids=str)
def test_a_pyramid_needs_one_scale_for_each_map(pool, changes):
    refusal(pool, "multiscale_roi_align", "inputs", "spatial_scales", **changes)


def test_an_empty_result_whose_shape_no_array_can_have(pool):
    with pytest.raises(poolhouse.TooLarge, match="no array can have its shape"):
        pool.adaptive_avg_pool(np.zeros((0, 8, 1, 1, 1), np.float32), 2**31 - 1)


@pytest.mark.parametrize("setting", [{"devcie": "cpu"}, {"max_programs": 0}])
def test_a_wrong_setting_of_local(setting):
    with pytest.raises(poolhouse.InvalidRequest) as refusal:
        Local(**setting)
    assert {refusal.value.field} == setting.keys()
