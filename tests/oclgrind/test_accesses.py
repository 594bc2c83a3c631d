"""No walk reads or writes out of bounds, or races. Oclgrind reports either on standard error."""

import numpy as np
import pytest

from poolhouse_service.engine import execution
from poolhouse_service.launches import kernel_sources
from tests.checks import assert_matches, random_boxes, random_tensor
from tests.kernels import cases
from tests.kernels.forcing import force_variant, kernels_run

# Under one vector, one past a vector, and aligned. The seeds choose stray and well-behaved indices.
SIZES = [(1, (2, 3, 3), 1), (2, (3, 5, 17), 2), (1, (2, 4, 32), 3)]


@pytest.fixture(autouse=True)
def no_reports(capfd):
    yield
    assert capfd.readouterr().err[:2000] == ""


@pytest.mark.parametrize("case", cases.ALL, ids=str)
def test_awkward_shapes(simulator, case):
    force_variant(simulator, 0)
    for batch, spatial, seed in SIZES:
        assert_matches(simulator, case.method, **case.call(batch, spatial, seed))


@pytest.mark.parametrize("case", cases.TUNED[::3], ids=str)
def test_other_variants(simulator, case):
    force_variant(simulator, 1 + cases.TUNED.index(case))
    assert_matches(simulator, case.method, **case.call(*SIZES[1]))


def test_a_window_cut_into_parts(simulator):
    assert_matches(simulator, "adaptive_avg_pool", input=random_tensor((1, 1, 181, 183)), output_size=1)
    assert kernels_run(simulator) == ["pool_cells", "join"]


def test_wide_rows_unpooled_in_one_pass(simulator):
    assert_matches(simulator, "max_unpool", **cases.UNPOOLING[0].call(1, (3, 133), 1))
    assert kernels_run(simulator) == ["place"]


def test_a_turned_map(simulator):
    force_variant(simulator, 0)
    x, boxes = random_tensor((2, 20, 7, 9)), random_boxes(5, 2, 7, 9)
    assert_matches(simulator, "roi_pool", input=x, boxes=boxes, output_size=(3, 2))
    assert kernels_run(simulator) == ["transpose", "pool_regions"]


def test_an_overrun_of_one_element_is_reported(simulator, monkeypatch, capfd):
    stage_inputs = execution.stage_inputs

    def stage_short(task, device, *others, **named):
        return stage_inputs(task, device, *others, **named) | {"input0": device.allocate(task.inputs[0][0].nbytes - 4)}

    monkeypatch.setattr(execution, "stage_inputs", stage_short)
    simulator.max_pool(np.zeros((1, 1, 4, 4), np.float32), 3, 2, 1)
    assert "Invalid read" in capfd.readouterr().err


def test_a_race_is_reported(simulator, monkeypatch, capfd):
    force_variant(simulator, 0)
    monkeypatch.setitem(
        kernel_sources(),
        "scatter",
        kernel_sources()["scatter"].replace("winners[i] = 0", "*winners = get_global_id(0)"),
    )
    x = np.zeros((1, 1, 200, 100), np.int16)
    simulator.max_unpool(x, np.zeros(x.shape, np.int32), 1, output_size=x.shape)
    assert "data race" in capfd.readouterr().err
