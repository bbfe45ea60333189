import numpy as np
import pytest

from nanoprop.memory import TooLargeError
from nanoprop.tables import encoding as steps
from nanoprop.tables.encoding import Encoding, Features

NAN = np.nan


def encoded(group, values):
    return Encoding((group,)).apply([np.array(values)])


@pytest.mark.parametrize(
    ("step", "values", "expected"),
    [
        (steps.Fill((7.0,)), [1, NAN], [1, 7]),
        (steps.Flag(), [0, NAN], [0, 1]),
        (steps.Equals((2.0,)), [2, 3, NAN], [1, 0, 0]),
        (steps.Lookup((5.0, 6.0)), [0, 1, 9, -9, NAN], [5, 6, 6, 5, 5]),
        (steps.Affine((1e9,), (4.0,)), [1e9 + 0.25, 1e9 - 0.5], [1, -2]),
        (steps.Clip((0.0,), (1.0,)), [-1, 0.5, 2], [0, 0.5, 1]),
        (steps.SoftClip((3.0,)), [0, 4, -1e300, np.inf], [0, 2.4, -3, 3]),
        (steps.Sine(), [0.25, 1e12 + 0.75], [1, -1]),
        (steps.Log(), [np.e], [1]),
    ],
)
def test_each_step(step, values, expected):
    np.testing.assert_allclose(encoded(Features((0,), (step,)), values)[:, 0], expected, 1e-6)


@pytest.mark.parametrize(
    ("group", "values", "expected"),
    [
        (steps.one_hot([(0, 1), (0, -1)]), [1, -1, 0], [[1, 0], [0, 1], [0, 0]]),
        (steps.ramps([(0, 1, 0, 2), (0, 1, 2, 6)]), [3, -5, NAN], [[1, 0.25], [0, 0], [0.5, 0]]),
        (steps.seasons([(0, 8)]), [0, 2, 12, NAN], [[0, 1], [1, 0], [0, -1], [0, 0]]),
        (steps.embedding(0, [[1, 2], [3, 4]], first_code=-1), [0, -1], [[3, 4], [1, 2]]),
    ],
)
def test_ready_made_groups(group, values, expected):
    np.testing.assert_allclose(encoded(group, values), expected, atol=1e-7)


def test_many_blocks_and_chosen_rows_of_any_dtype():
    n = 100_001
    columns = [np.arange(n, dtype=np.int32), np.ones(n, np.uint8)]
    encoding = Encoding((Features((1,), (steps.Affine((2.0,), (1.0,)),)), Features((0,))))
    expected = np.column_stack([-np.ones(n), np.arange(n)]).astype(np.float32)
    np.testing.assert_array_equal(encoding.apply(columns), expected, strict=True)
    rows = np.arange(n)[::-1]
    np.testing.assert_array_equal(encoding.apply(np.array(columns), rows), expected[rows])


@pytest.mark.parametrize("step", [steps.Fill((1.0, 2.0)), steps.Fill((NAN,)), steps.Lookup(())])
def test_constants_must_fit_the_features(step):
    with pytest.raises(ValueError, match="finite constant per feature"):
        Features((0,), (step,))


def test_a_matrix_too_large_for_memory_is_refused():
    with pytest.raises(TooLargeError, match="matrix"):
        Encoding((Features((0,) * 1000),)).apply([np.broadcast_to(0.0, 10**12)])
