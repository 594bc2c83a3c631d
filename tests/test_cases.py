"""Small inputs with known answers, through a real server and through the reference."""

import json
from pathlib import Path

import numpy as np
import pytest

import poolhouse
from tests import reference
from tests.checks import unwrap

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]


def cases_with(key):
    return [pytest.param(case, id=case["why"]) for case in CASES if key in case]


def decode(value):
    if not isinstance(value, dict):
        return value
    numbers = [float(number) if isinstance(number, str) else number for number in value["data"]]
    array = np.array(numbers, value["dtype"]).reshape(value["shape"])
    return poolhouse.Quantized(array, value["scale"], value["zero_point"]) if "scale" in value else array


def run(pool, case):
    return getattr(pool, case["method"])(**{name: decode(value) for name, value in case["args"].items()})


def assert_known_answer(pool, case):
    result = run(pool, case)
    results = {"output": result[0], "indices": result[1]} if "indices" in case else {"output": result}
    for name, tensor in results.items():
        actual, quantization = unwrap(tensor)
        expected, expected_quantization = unwrap(decode(case[name]))
        assert quantization == expected_quantization
        np.testing.assert_allclose(actual, expected, rtol=1e-5, strict=True)


@pytest.mark.parametrize("case", cases_with("output"))
def test_the_server_gives_the_known_answer(client, case):
    assert_known_answer(client, case)


@pytest.mark.parametrize("case", cases_with("error"))
def test_the_server_names_the_argument_at_fault(client, case):
    with pytest.raises(poolhouse.InvalidRequest, match=case["error"]) as refusal:
        run(client, case)
    assert refusal.value.field == case["error"]


@pytest.mark.parametrize("case", cases_with("output"))
def test_the_reference_gives_the_known_answer(case):
    assert_known_answer(reference, case)


@pytest.mark.parametrize("case", cases_with("error"))
def test_the_reference_refuses(case):
    with pytest.raises(ValueError, match=r"\w"):
        run(reference, case)
