"""Refinement against OpenSubdiv, whose faces come in the same order as ours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import subdivlab as sl
from tests import record_oracle
from tests.cages import corner_values, random_cage


@pytest.mark.slow
def test_every_shared_shape_matches_at_levels_1_to_4(shared, oracle):
    paths = [*(shared / "meshes" / "opensubdiv").glob("*.obj"), *(shared / "meshes").glob("*control*.obj")]
    assert len(paths) > 90
    for path in paths:
        cage = sl.load(path).replace(edits=[])
        for level in range(1, 5):
            found, expected = corner_values(cage.subdivide(level)), oracle.refine(cage, level)
            assert found.shape == expected.shape, path.name
            assert np.abs(found - expected).max() < 2e-7 * np.abs(expected).max(), (path.name, level)


def test_spot_matches_its_authors_second_level(shared):
    fine = sl.load(shared / "meshes" / "spot_control_mesh.obj").subdivide(2)
    expected = sl.load(shared / "meshes" / "spot_quadrangulated.obj")
    distance, match = KDTree(expected.points).query(fine.points)
    assert distance.max() < 2e-5
    assert sorted(np.sort(match[fine.faces]).tolist()) == sorted(np.sort(expected.faces).tolist())


@pytest.mark.parametrize("first_seed", range(0, 400, 50))
def test_random_cages_match_in_one_go_and_in_two(oracle, first_seed):
    for seed in range(first_seed, first_seed + 50):
        cage = random_cage(seed)
        expected = oracle.refine(cage, 4)
        for first in (4, seed % 4):
            found = corner_values(cage.subdivide(first).subdivide(4 - first))
            assert_allclose(found, expected, atol=5e-7, err_msg=f"seed {seed}, first step {first}")


@pytest.mark.parametrize("number", range(record_oracle.COUNT))
def test_small_cages_match_stored_results(number):
    cage, expected, *_ = record_oracle.stored(number)
    assert_allclose(corner_values(cage.subdivide(record_oracle.LEVEL)), expected, atol=5e-7)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("faces", [[[0, 1, 2], [0, 2, 3]], [[0, 1, 2, 3]]])
def test_levels_deeper_than_one_block_match(oracle, scheme, faces):
    cage = sl.Mesh(np.random.default_rng(0).random((4, 3)), faces)
    cage = (cage.triangulated() if scheme == "loop" else cage).replace(scheme=scheme)
    level = 10
    fine = cage.subdivide(level)
    assert np.abs(fine.points[fine.faces[::7]] - oracle.refine(cage, level)[::7, :, :3]).max() < 1e-12


def test_chaikin_blends_by_the_unclamped_sharpness_where_a_child_turns_smooth(oracle):
    cage = sl.shapes.cube(creases={(0, 1): 1.2, (1, 2): 0.1}, creasing="chaikin")
    fine = cage.subdivide(1)
    assert_allclose(corner_values(fine), oracle.refine(cage, 1), atol=1e-7)
    assert np.abs(fine.points - [0, -1.05, -1.05]).sum(axis=1).min() < 1e-12


@pytest.mark.parametrize("sides", [30, 360, 5000])
def test_valence_has_no_cap(oracle, sides):
    cone = sl.shapes.cone(sides)
    assert_allclose(corner_values(cone.subdivide(2)), oracle.refine(cone, 2), rtol=0, atol=1e-12)
    single = cone.replace(points=cone.points.astype(np.float32)).subdivide(2)
    assert_allclose(single.points, cone.subdivide(2).points, atol=1e-5)
