import numpy as np
import pytest
from numpy.testing import assert_array_equal

from subdivlab.mesh.matching import clusters, distinct


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 3), (50,), (50_000, 3), (20_000, 2, 2)])
def test_distinct_rows_are_those_that_a_dictionary_finds(shape, dtype):
    rows = np.random.default_rng(0).integers(0, 30, shape).astype(dtype)
    seen = {}
    expected = [seen.setdefault(row.tobytes(), len(seen)) for row in rows]
    first, places = distinct(np.asfortranarray(rows))
    assert_array_equal(places, expected)
    assert_array_equal(first, np.unique(expected, return_index=True)[1])


def test_zeros_of_either_sign_are_equal_and_integers_that_round_alike_are_not():
    assert distinct(np.array([0.0, 1, -0.0]))[1].tolist() == [0, 1, 0]
    assert distinct(np.array([2**60, 2**60 + 1, 2**60, 2**60 + 1]))[1].tolist() == [0, 1, 0, 1]


def test_clusters_follow_chains_and_are_led_by_their_first_points():
    points = np.outer([5, 5, 0.2, 9, 0, 0.1, 9.1, 0], [1, 0, 0])
    first, places = clusters(points, 0.11)
    assert (first.tolist(), places.tolist()) == ([0, 2, 3], [0, 0, 1, 2, 1, 1, 2, 1])
