import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from tests.cages import random_cage, random_edits


def both_ways(cage, level, data, attribute=None):
    """The result with leaps and with steps alone, on any device, and whether there was a leap."""
    leaping, stepping = sl.Refiner(cage, level), sl.Refiner(cage, level)
    leaping.leaps, stepping.leaps = True, False
    expected = stepping(data, attribute=attribute)
    with sl.profile() as profile:
        result = leaping(data, np.full_like(expected, np.nan), attribute=attribute)
    assert_array_equal(leaping(data, attribute=attribute), result)
    return result, expected, "leap_tiles" in profile.totals()


@pytest.mark.parametrize("seed", range(30))
def test_a_leap_gives_what_its_steps_give(seed):
    cage, attribute = random_cage(seed), [None, "uv"][seed % 6 == 0]
    result, expected, leapt = both_ways(cage, 6 + seed // 5 % 2, cage.values(attribute), attribute)
    assert leapt or cage.channel(attribute).structure.linear
    assert_allclose(result, expected, atol=1e-14)


@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_a_leap_starts_after_a_sharpness_edit_and_stops_at_a_value_edit(seed):
    cage = random_cage(seed)
    edits = [edit for edit in random_edits(cage, seed) if edit.level <= 1]
    moves = np.random.default_rng(seed).random(cage.subdivide(1).points.shape)
    cage = cage.replace(edits=[*edits, sl.Edit(1, range(len(moves)), moves), sl.Edit(7, [3], [1, 2, 3])])
    result, expected, leapt = both_ways(cage, 8, cage.points)
    assert leapt
    assert_allclose(result, expected, atol=1e-14)


@pytest.mark.parametrize(("sides", "leaps"), [(64, True), (65, False)])
def test_frames_leap_where_every_ring_fits_a_work_group(sides, leaps):
    cage = sl.shapes.cone(sides)
    result, expected, leapt = both_ways(cage, 6, np.stack([cage.points, -2 * cage.points]))
    assert leapt == leaps
    assert_allclose(result, expected, atol=1e-14)


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize(("seed", "level"), [(0, 3), (1, 2), (1, 6), (2, 5), (5, 4), (6, 9), (10, 6)])
def test_linear_data_is_the_same_in_one_launch_as_step_by_step(device, monkeypatch, kind, seed, level):
    cage = random_cage(seed)
    first = int(not cage.layout.structure.gridded)  # the level that a leap starts from, here with every point moved
    moves = np.random.default_rng(seed).random(cage.subdivide(first).points.shape)
    edit = sl.Edit(first, range(len(moves)), moves, attribute="x")
    cage = cage.replace(attributes={"x": sl.Varying(cage.points)}, edits=[edit])
    stepping = sl.Refiner(cage, level)
    stepping.leaps = False
    expected = stepping(cage.points, attribute="x")
    monkeypatch.setattr(device, "kind", kind)
    refiner, result = sl.Refiner(cage, level), np.full_like(expected, np.nan)
    with sl.profile() as profile:
        refiner(cage.points, result, attribute="x")
    assert "interpolate" in profile.totals()
    assert_allclose(result, expected, atol=1e-14)


@pytest.mark.parametrize(("seed", "width"), [(0, 3), (1, 3), (3, 3), (5, 7), (8, 3)])
def test_steps_shaped_for_a_gpu_give_the_same_on_any_device(device, monkeypatch, seed, width):
    data = np.random.default_rng(seed).random((len(random_cage(seed).points), width))
    expected = sl.Refiner(random_cage(seed), 6)(data)
    monkeypatch.setattr(device, "kind", "gpu")
    refiner = sl.Refiner(random_cage(seed), 6)
    refiner.leaps = False
    assert_allclose(refiner(data, np.full_like(expected, np.nan)), expected, atol=1e-14)
