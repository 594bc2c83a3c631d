"""The Open Inference Protocol, through Triton's own client."""

import numpy as np
import pytest
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import poolhouse
from poolhouse.operators import OPERATORS
from tests import reference
from tests.callers.samples import INDICES, POOLED
from tests.checks import assert_identical, random_boxes, random_tensor
from tests.servers import running_server

X = random_tensor((2, 3, 8, 10))
REGIONS = {"input": X, "boxes": random_boxes(6, 2, 8, 10)}
# For each model: its tensors, its parameters, and the same parameters as Python takes them.
CALLS = {
    "max_pool": (
        {"input": X},
        {"kernel_size": "3,2", "padding": "[[0,1],1]", "ceil_mode": True},
        {"kernel_size": (3, 2), "padding": [[0, 1], 1]},
    ),
    "avg_pool": ({"input": X}, {"kernel_size": 3, "padding": "same"}, {}),
    "l2_pool": ({"input": X[0]}, {"kernel_size": "2,"}, {"kernel_size": (2,)}),
    "lp_pool": ({"input": X}, {"p": 1.5, "kernel_size": "2"}, {"kernel_size": 2}),
    "adaptive_max_pool": ({"input": X}, {"output_size": "None,3"}, {"output_size": (None, 3)}),
    "adaptive_avg_pool": ({"input": X}, {"output_size": 1, "layout": "NHWC"}, {}),
    "max_unpool": ({"input": POOLED, "indices": INDICES.astype(np.int64)}, {"kernel_size": 2}, {}),
    "roi_pool": (REGIONS, {"output_size": 2}, {}),
    "roi_align": (REGIONS, {"output_size": 2, "spatial_scale": 0.5, "aligned": "true"}, {"aligned": True}),
}


@pytest.fixture(scope="module")
def triton(server):
    with InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def inputs(binary=True, **tensors):
    return [
        InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, binary)
        for name, array in tensors.items()
    ]


def max_pool(triton, x=X, binary=True, parameters=None, **options):
    return triton.infer(
        "max_pool", inputs(binary, input=x), parameters={"kernel_size": 2} | (parameters or {}), **options
    )


def test_health_and_metadata(triton):
    assert triton.is_server_live()
    assert triton.is_server_ready()
    assert triton.is_model_ready("roi_align", "1")
    assert not triton.is_model_ready("roi_align", "2")
    assert not triton.is_model_ready("softmax")
    assert "binary_tensor_data" in triton.get_server_metadata()["extensions"]
    index = triton.get_model_repository_index()
    assert {model["name"]: model["state"] for model in index} == dict.fromkeys(OPERATORS, "READY")


@pytest.mark.parametrize(
    ("model", "names"),
    [("max_pool", "input output indices"), ("max_unpool", "input indices output"), ("roi_pool", "input boxes output")],
)
def test_model_metadata(triton, model, names):
    metadata = triton.get_model_metadata(model)
    assert [tensor["name"] for tensor in metadata["inputs"] + metadata["outputs"]] == names.split()


@pytest.mark.parametrize("binary", [True, False], ids=["binary", "JSON"])
@pytest.mark.parametrize("model", CALLS)
def test_each_model_answers_as_its_method(triton, client, model, binary):
    tensors, parameters, in_python = CALLS[model]
    outputs = [InferRequestedOutput("output", binary)]
    result = triton.infer(model, inputs(binary, **tensors), outputs=outputs, parameters=parameters)
    assert ("data" in result.get_output("output")) != binary
    assert_identical(result.as_numpy("output"), getattr(client, model)(**tensors, **parameters | in_python))


def test_a_pyramid_is_ordered_by_its_names(triton, client):
    coarse, boxes = X[..., ::2, ::2], REGIONS["boxes"]
    arguments = {"output_size": 2, "canonical_scale": 4, "canonical_level": 1}
    given = inputs(input_1=coarse, boxes=boxes, input_0=X)
    result = triton.infer("multiscale_roi_align", given, parameters=arguments | {"spatial_scales": "1,0.5"})
    expected = client.multiscale_roi_align([X, coarse], boxes, spatial_scales=[1, 0.5], **arguments)
    assert_identical(result.as_numpy("output"), expected)


def test_asking_for_indices_is_enough(triton):
    outputs = [InferRequestedOutput("indices"), InferRequestedOutput("output", binary_data=False)]
    result = max_pool(triton, outputs=outputs, request_id="mine", model_version="1", priority=1, timeout=10**6)
    assert result.get_response()["id"] == "mine"
    for name, expected in zip(("output", "indices"), reference.max_pool(X, 2, return_indices=True), strict=True):
        assert_identical(result.as_numpy(name), expected)


@pytest.mark.parametrize("dtype", ["float16", "int8", "int64"])
def test_other_types(triton, dtype):
    x = random_tensor(X.shape, dtype)
    assert_identical(max_pool(triton, x).as_numpy("output"), reference.max_pool(x, 2))


def test_nan_and_infinity_in_json(triton):
    x = random_tensor(X.shape, specials=True)
    result = max_pool(triton, x, binary=False, outputs=[InferRequestedOutput("output", binary_data=False)])
    assert_identical(result.as_numpy("output"), reference.max_pool(x, 2))


def test_a_tensor_that_follows_an_odd_number_of_bytes(triton):
    y, indices = POOLED.astype(np.uint8)[..., :1, :1], INDICES[..., :1, :1] - 2
    result = triton.infer("max_unpool", inputs(input=y, indices=indices), parameters={"kernel_size": 2})
    assert_identical(result.as_numpy("output"), reference.max_unpool(y, indices, 2))


def test_quantization(triton):
    x = random_tensor(X.shape, "int8")
    result = max_pool(triton, x, parameters={"scale": 0.5, "zero_point": -3})
    told = result.get_output("output")["parameters"]
    actual = poolhouse.Quantized(result.as_numpy("output"), told["scale"], told["zero_point"])
    assert_identical(actual, reference.max_pool(poolhouse.Quantized(x, 0.5, -3), 2))


@pytest.mark.parametrize("binary", [True, False], ids=["binary", "JSON"])
@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_compression(triton, coding, binary):
    result = max_pool(triton, X, binary, request_compression_algorithm=coding, response_compression_algorithm=coding)
    assert_identical(result.as_numpy("output"), reference.max_pool(X, 2))


@pytest.mark.parametrize(
    ("model", "tensors", "parameters", "status", "complaint"),
    [
        ("softmax", {"input": X}, {}, "404", "softmax"),
        ("max_pool", {"input": X}, {}, "400", "kernel_size"),
        ("max_pool", {"input": X}, {"kernel_size": 0}, "400", "kernel_size"),
        ("max_pool", {"input": X}, {"kernel_size": 2, "keep": True}, "400", "keep"),
        ("max_pool", {"image": X}, {"kernel_size": 2}, "400", "image"),
        ("max_pool", {"input": X > 0}, {"kernel_size": 2}, "400", "BOOL"),
        ("roi_pool", {"input": X}, {"output_size": 2}, "400", "boxes"),
    ],
)
def test_errors_have_the_protocols_shape(triton, model, tensors, parameters, status, complaint):
    with pytest.raises(InferenceServerException, match=complaint) as caught:
        triton.infer(model, inputs(**tensors), parameters=parameters)
    assert caught.value.status() == status


def test_keys_and_the_limit_on_inflated_bodies():
    def key():  # tritonclient adds to the headers that it is given
        return {"Authorization": "Bearer key"}

    with (
        running_server(api_key="key", max_body_bytes=100_000) as server,
        InferenceServerClient(f"127.0.0.1:{server.port}") as triton,
    ):
        with pytest.raises(InferenceServerException, match=r"\[401\]"):
            max_pool(triton)
        with pytest.raises(InferenceServerException, match=r"\[413\].*max_body_bytes"):
            max_pool(
                triton, np.zeros((1, 1, 999, 999), np.float32), headers=key(), request_compression_algorithm="gzip"
            )
        assert_identical(max_pool(triton, headers=key()).as_numpy("output"), reference.max_pool(X, 2))
