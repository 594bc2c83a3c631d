"""The server's region operators against torchvision's."""

import pytest

from tests.peers.torchvision_comparisons import (
    PYRAMID_OPTIONS,
    SAMPLINGS,
    assert_multiscale_agrees,
    assert_roi_align_agrees,
    assert_roi_pool_agrees,
)


def test_roi_pool_is_bit_exact(client):
    assert_roi_pool_agrees(client)


@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_roi_align(client, sampling):
    assert_roi_align_agrees(client, **sampling)


@pytest.mark.parametrize("options", PYRAMID_OPTIONS, ids=str)
def test_multiscale_roi_align(client, options):
    assert_multiscale_agrees(client, **options)
