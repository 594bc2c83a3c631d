"""The server against the samples that PyTorch tests its own pooling functions with."""

import pytest

from tests.peers.torch_samples import (
    NOT_OFFERED,
    OFFERED,
    POOLING_OPERATORS,
    POSITIONAL_ARGUMENTS,
    assert_samples_agree,
)


@pytest.mark.parametrize("operator", OFFERED)
def test_every_float32_sample(client, operator):
    assert_samples_agree(client, operator)


def test_every_pooling_function_is_run_or_set_aside_with_a_reason():
    offered = {f"nn.functional.{method}{axes}d" for method in POSITIONAL_ARGUMENTS for axes in (1, 2, 3)}
    assert {operator.name for operator in POOLING_OPERATORS} == offered | NOT_OFFERED.keys()
