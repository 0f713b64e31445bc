import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial import KDTree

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


def test_separate_clusters_are_whole_and_led_by_their_first_points():
    random = np.random.default_rng(0)
    cluster = random.integers(300, size=5000)
    points = random.uniform(0, 1000, (300, 3))[cluster] + random.uniform(0, 0.057, (5000, 3))
    for found, expected in zip(clusters(points, 0.1), distinct(cluster), strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e6), (2.0**-600, 0), (2.0**600, 0)])
@pytest.mark.parametrize(
    "points",
    [np.outer(np.arange(5000), [0.03, 0, 0]), np.random.default_rng(0).normal(0, 0.1, (5000, 3))],
    ids=["chain", "cloud"],
)
def test_every_point_is_near_its_leader_and_no_two_leaders_are_near(points, scale, offset):
    points = points + offset
    first, places = clusters(points * scale, 0.1 * scale)
    assert np.linalg.norm(points[first[places]] - points, axis=1).max() <= 0.1
    assert not KDTree(points[first]).query_pairs(0.1)
    assert_array_equal(clusters(points * scale, 0.1 * scale)[1], places)


def test_points_exactly_a_tolerance_apart_are_near():
    assert clusters(np.array([[3.0, 0, 0], [3.5, 0, 0], [4.25, 0, 0]]), 0.5)[1].tolist() == [0, 0, 1]
