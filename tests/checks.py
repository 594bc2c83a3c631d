"""Hold a pool to the reference on seeded data, within exactly the tolerances of docs/operators.md."""

import numpy as np
import pytest

import poolhouse
from tests import reference
from tests.reference.tensors import FLOATS, round_to

SUM_TOLERANCE = 1e-5
ALIGN_TOLERANCE = 1e-4
TIE_MARGIN_BY_ITEMSIZE = {1: 1e-3, 2: 0.05}


def unwrap(tensor):
    """A tensor's array, and its (scale, zero_point) or None."""
    if isinstance(tensor, poolhouse.Quantized):
        return tensor.values, (tensor.scale, tensor.zero_point)
    return tensor, None


def assert_between(actual, low, high):
    """Every element lies within its bounds, or is NaN where they are."""
    assert isinstance(actual, np.ndarray), f"got a {type(actual)}"
    assert (actual.dtype, actual.shape) == (low.dtype, low.shape), (
        f"got {actual.dtype} {actual.shape}, expected {low.dtype} {low.shape}"
    )
    with np.errstate(invalid="ignore"):
        wrong = ~(((low <= actual) & (actual <= high)) | (np.isnan(actual) & np.isnan(low)))
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{wrong.sum()} of {wrong.size} elements are wrong; "
            f"at {first}, {actual[first]} is not in [{low[first]}, {high[first]}]"
        )


def assert_identical(actual, expected):
    """The same type, shape, quantization and values, down to the sign of zero. NaN equals NaN."""
    (actual, quantization), (expected, expected_quantization) = unwrap(actual), unwrap(expected)
    assert quantization == expected_quantization, f"{quantization} is not {expected_quantization}"
    assert_between(actual, expected, expected)
    zeros = expected == 0
    assert np.array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros])), "a zero has the wrong sign"


def assert_rounds_from(actual, exact, error, dtype):
    """Each element is some value within `error` of `exact`, rounded once to `dtype`."""
    assert_between(actual, round_to(dtype, exact - error), round_to(dtype, exact + error))


def allowed_error(method, exact):
    """How far from the exact answer a value may be before it is rounded; None if it must be exact."""
    if exact.requantized:
        return TIE_MARGIN_BY_ITEMSIZE[exact.dtype.itemsize]
    if exact.magnitude is None:
        return None
    if method.endswith("roi_align"):
        assert np.isfinite(exact.magnitude).all(), "roi_align's tolerance is defined only for finite maps"
        return ALIGN_TOLERANCE * exact.magnitude
    return np.where(np.isfinite(exact.values), SUM_TOLERANCE * exact.magnitude, 0)


def assert_matches(pool, method, **arguments):
    """`pool` answers or refuses as the reference does. Returns its result, or its error."""
    try:
        exact = getattr(reference, method).exact(**arguments)
    except ValueError:
        with pytest.raises(poolhouse.InvalidRequest) as refusal:
            getattr(pool, method)(**arguments)
        return refusal.value

    output = result = getattr(pool, method)(**arguments)
    expected = exact.rounded()
    if exact.indices is not None:
        (output, indices), (expected, expected_indices) = result, expected
        assert_identical(indices, expected_indices)

    error = allowed_error(method, exact)
    if error is None:
        assert_identical(output, expected)
    else:
        values, quantization = unwrap(output)
        assert quantization == exact.quantization, f"{quantization} is not {exact.quantization}"
        assert_rounds_from(values, exact.values, error, exact.dtype)
    return result


def random_tensor(shape, dtype="float32", seed=0, *, specials=False):
    """Values of both signs, a third of them from a handful so that maxima tie.

    Integers span their whole type. `specials` sprinkles floats with NaN, ±inf and ±0.0.
    """
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.name in FLOATS:
        values = rng.normal(scale=3, size=shape)
        repeated = [-4.0, 0.0, 2.5, 6.0]
    else:
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = rng.integers(lowest, highest, size=shape, endpoint=True)
        repeated = [lowest, 0, highest - 1, highest]
    values = np.where(rng.random(shape) < 1 / 3, rng.choice(repeated, shape), values)
    if specials and dtype.name in FLOATS:
        special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
        values = np.where(rng.random(shape) < 0.1, special, values)
    return values.astype(dtype)


def random_quantized(shape, dtype="uint8", seed=0):
    """A random tensor with a random scale and zero point."""
    rng = np.random.default_rng([seed, 1])
    scale = float(np.float32(rng.uniform(0.01, 2)))
    zero_point = int(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, endpoint=True))
    return poolhouse.Quantized(random_tensor(shape, dtype, seed), scale, zero_point)


def random_boxes(count, images, height, width, spatial_scale=1.0, seed=0):
    """float32 [count, 5] boxes for a map of this size.

    Some overhang the map or miss it, have no size, are inside out, or have corners at .5 once scaled.
    """
    rng = np.random.default_rng(seed)
    extent = np.array([width, height])

    def one_in(n):
        return rng.integers(n, size=(count, 1)) == 0

    near = rng.uniform(-0.2, 0.9, (count, 2)) * extent + one_in(10) * rng.choice([-2, 2], (count, 2)) * extent
    size = rng.uniform(0, 0.9, (count, 2)) * extent
    size *= np.where(one_in(5), rng.choice([0, -0.5, 0.01, 1], (count, 2)), 1)
    corners = np.hstack([near, near + size])
    corners = np.where(one_in(3), np.round(corners * 2) / 2, corners)
    return np.hstack([rng.integers(images, size=(count, 1)), corners / spatial_scale]).astype(np.float32)
