"""Tensors and arguments in the forms that users really hold them."""

import numpy as np
import pytest

import poolhouse
from tests import reference
from tests.checks import assert_identical, assert_matches, random_boxes, random_quantized, random_tensor
from tests.reference.tensors import DTYPES

IMAGE = random_tensor((2, 3, 8, 10))
BOXES = np.array([[0, 1, 2, 6, 7], [1, 0, 0, 9, 5], [1, 3, 3, 4, 4]])


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def backwards(array):
    return np.flip(np.flip(array).copy())


def channels_last_in_memory(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


# Each keeps the values and changes how they are stored.
every_storage = pytest.mark.parametrize(
    "stored", [big_endian, read_only, unaligned, strided, backwards, np.asfortranarray, channels_last_in_memory]
)


@pytest.fixture(params=["pool", "client"])
def either(request):
    return request.getfixturevalue(request.param)


@every_storage
def test_any_storage_of_the_input(either, stored):
    assert_matches(either, "max_pool", input=stored(IMAGE), kernel_size=2, return_indices=True)


@every_storage
def test_any_storage_of_quantized_values(either, stored):
    x = poolhouse.Quantized(stored(random_tensor(IMAGE.shape, "int16")), 0.25, -300)
    assert_matches(either, "avg_pool", input=x, kernel_size=2)


@every_storage
def test_any_storage_of_indices_and_boxes(either, stored):
    y, indices = reference.max_pool(IMAGE, 2, return_indices=True)
    assert_matches(either, "max_unpool", input=stored(y), indices=stored(indices), kernel_size=2)
    assert_matches(either, "roi_pool", input=IMAGE, boxes=stored(random_boxes(9, 2, 8, 10)), output_size=2)


@every_storage
def test_any_storage_of_a_resident_tensor(either, stored):
    with either.put(stored(IMAGE)) as resident:
        assert_identical(either.get(resident), IMAGE)
        assert_identical(either.max_pool(resident, 2), reference.max_pool(IMAGE, 2))


@pytest.mark.parametrize(
    "view",
    [IMAGE[1:, ::2, 1:7, 3:], IMAGE.transpose(1, 0, 3, 2), np.broadcast_to(IMAGE[:1, :, :1], IMAGE.shape)],
    ids=["sliced", "transposed", "broadcast"],
)
def test_views(either, view):
    assert_matches(either, "max_pool", input=view, kernel_size=2, return_indices=True)


def test_a_memory_mapped_file(either, tmp_path):
    np.save(tmp_path / "image.npy", IMAGE)
    assert_matches(either, "max_pool", input=np.load(tmp_path / "image.npy", mmap_mode="r"), kernel_size=2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_comes_back_as_itself(either, dtype):
    assert_matches(either, "max_pool", input=random_tensor(IMAGE.shape, dtype, specials=True), kernel_size=2)


@pytest.mark.parametrize(("last", "dtype"), [(4, np.int64), (4.5, np.float64)])
def test_nested_lists_are_typed_as_numpy_would(either, last, dtype):
    assert_identical(either.max_pool([[[[1, 2], [3, last]]]], 2), np.full((1, 1, 1, 1), last, dtype))


@pytest.mark.parametrize("x", [[[[[1, 2], [3]]]], [[[["a", "b"]]]], None, "image.png"], ids=repr)
def test_what_is_not_a_tensor_is_refused(either, x):
    with pytest.raises(poolhouse.InvalidRequest) as refusal:
        either.max_pool(x, 2)
    assert refusal.value.field == "input"


@pytest.mark.parametrize("two", [np.int64(2), np.uint8(2), 2.0, [2, 2], (np.int32(2), 2), np.array([2, 2])], ids=repr)
def test_any_spelling_of_a_size(either, two):
    assert_identical(either.max_pool(IMAGE, two, two), reference.max_pool(IMAGE, 2))
    assert_identical(either.roi_pool(IMAGE, BOXES, two), reference.roi_pool(IMAGE, BOXES, 2))


def test_numpy_values_as_other_arguments(either):
    padding = np.array([[0, 1], [1, 0]])
    assert_matches(either, "max_pool", input=IMAGE, kernel_size=2, padding=padding, ceil_mode=np.True_)
    assert_matches(either, "roi_pool", input=IMAGE, boxes=BOXES, output_size=2, spatial_scale=np.float32(0.5))
    x = poolhouse.Quantized(random_quantized(IMAGE.shape).values, np.float32(0.5), np.uint8(200))
    assert_matches(either, "avg_pool", input=x, kernel_size=2, output_zero_point=np.int64(3))


@pytest.mark.parametrize(
    "boxes",
    [pytest.param(BOXES.astype(t), id=t) for t in (*DTYPES, "uint32", "uint64")]
    + [
        pytest.param(BOXES.tolist(), id="nested list"),
        pytest.param([BOXES[:1, 1:], BOXES[1:, 1:].astype(np.float32)], id="an array per image"),
    ],
)
def test_any_spelling_of_boxes(either, boxes):
    assert_identical(either.roi_pool(IMAGE, boxes, 2), reference.roi_pool(IMAGE, BOXES, 2))


def test_an_image_without_boxes_keeps_its_number(either):
    per_image = [np.zeros((0, 4)), BOXES[1:, 1:]]
    assert_identical(either.roi_pool(IMAGE, per_image, 2), reference.roi_pool(IMAGE, BOXES[1:], 2))


def test_results_are_writable_and_outlive_later_calls(either):
    x = IMAGE.copy()
    results = either.max_pool(x, 2, return_indices=True)
    either.max_pool(-x, 2, return_indices=True)
    for result, expected in zip(results, reference.max_pool(IMAGE, 2, return_indices=True), strict=True):
        assert_identical(result, expected)
        result[...] = 0
    assert_identical(x, IMAGE)


def test_a_resident_tensor_does_not_follow_the_array_it_came_from(either):
    x = IMAGE.copy()
    with either.put(x) as resident:
        x[...] = 0
        assert_identical(either.get(resident), IMAGE)
