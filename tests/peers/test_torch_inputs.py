"""Torch tensors go in as users hold them, and torch tensors come back."""

import pytest
import torch
from torch.nn import functional
from torchvision import ops

import poolhouse
from tests.checks import random_boxes, random_tensor

NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_CUDA)])
def x(request):
    return torch.from_numpy(random_tensor((2, 3, 8, 10))).to(request.param)


def assert_same(actual, expected):
    """Equal values, in tensors of the same type on the same device."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def assert_max_pool_agrees(client, x):
    results = client.max_pool(x, 2, return_indices=True)
    assert_same(results, functional.max_pool2d(x, 2, return_indices=True))
    return results


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_floats_keep_their_type_and_device_with_int64_indices(client, x, dtype):
    _, indices = assert_max_pool_agrees(client, x.to(dtype))
    assert indices.dtype == torch.int64


def test_integers_keep_their_type(client, x):
    whole = x.to(torch.int8)
    assert_same(client.max_pool(whole, 2), functional.max_pool2d(whole.float(), 2).to(torch.int8))


@pytest.mark.parametrize(
    "view",
    [lambda x: x[1:, ::2, 1:, 2:], lambda x: x.transpose(2, 3), lambda x: x[:1, :, :1].expand(2, 3, 8, 10)],
    ids=["sliced", "transposed", "expanded"],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_views(client, x, view, dtype):
    assert_max_pool_agrees(client, view(x.to(dtype)))


def test_channels_last_comes_back_channels_last(client, x):
    x = x.contiguous(memory_format=torch.channels_last)
    y, indices = assert_max_pool_agrees(client, x)
    restored = client.max_unpool(y, indices, 2)
    assert_same(restored, functional.max_unpool2d(y, indices, 2))
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert restored.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("index_scope", ["plane", "image", "tensor"])
def test_memory_format_changes_no_index(client, x, index_scope):
    indexing = {"return_indices": True, "index_scope": index_scope}
    repacked = x.contiguous(memory_format=torch.channels_last)
    y, indices = client.max_pool(x, 2, **indexing)
    assert_same(client.max_pool(repacked, 2, **indexing), (y, indices))
    restored = client.max_unpool(y.contiguous(memory_format=torch.channels_last), indices, 2, index_scope=index_scope)
    assert_same(restored, functional.max_unpool2d(*functional.max_pool2d(x, 2, return_indices=True), 2))


def test_a_channels_last_tensor_may_be_one_volume_without_a_batch_axis(client, x):
    x = x.contiguous(memory_format=torch.channels_last)
    assert_same(client.max_pool(x, (2, 2, 2)), functional.max_pool3d(x.contiguous(), 2))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_torch_size_as_an_argument(client, x, memory_format):
    x = x[..., :7, :9].contiguous(memory_format=memory_format)
    y, indices = client.max_pool(x, torch.Size([2, 2]), return_indices=True)
    expected = functional.max_unpool2d(y, indices, 2, output_size=x.shape)
    assert_same(client.max_unpool(y, indices, 2, output_size=x.shape), expected)
    assert_same(client.max_unpool(y, indices, 2, output_size=x.shape[2:]), expected)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_boxes_as_one_tensor_or_one_per_image(client, x, memory_format):
    table = torch.from_numpy(random_boxes(12, 2, 8, 10))
    table = table[table[:, 0].argsort()]
    expected = ops.roi_pool(x.cpu(), table, 3).to(x.device)
    x, table = x.contiguous(memory_format=memory_format), table.to(x.device)
    assert_same(client.roi_pool(x, table, 3), expected)
    assert_same(client.roi_pool(x, [table[table[:, 0] == image, 1:] for image in range(2)], 3), expected)


def test_an_empty_batch(client, x):
    assert_max_pool_agrees(client, x[:0])


def test_a_tensor_that_needs_a_gradient_is_refused(client, x):
    with pytest.raises(poolhouse.InvalidRequest, match="grad") as refusal:
        client.max_pool(x.requires_grad_(), 2)
    assert refusal.value.field == "input"


@pytest.mark.parametrize("without_gradients", [torch.no_grad, torch.inference_mode])
def test_it_is_accepted_while_gradients_are_off(client, x, without_gradients):
    x.requires_grad_()
    with without_gradients():
        y, _ = assert_max_pool_agrees(client, x)
    assert not y.requires_grad


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_resident_torch_tensor_gives_numpy(client, x, memory_format):
    with client.put(x.contiguous(memory_format=memory_format)) as resident:
        assert tuple(resident.shape) == x.shape
        assert_same(torch.from_numpy(client.max_pool(resident, 2)), functional.max_pool2d(x, 2).cpu())
