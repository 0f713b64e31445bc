"""Instances against scenes of transformed cages, and scenes that never change."""

import copy
import pickle

import numpy as np
import pytest

import subdivlab as sl

LINEAR_PARTS = {
    "turned": [[0.36, 0.48, -0.8], [-0.8, 0.6, 0], [0.48, 0.64, 0.6]],
    "sheared": [[1, 0.7, 0], [0, 2, -0.4], [0, 0, 0.5]],
    "mirrored": [[0.2, 1, 0], [1.5, 0, 0.3], [0, -0.4, 1]],
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-8)])
@pytest.mark.parametrize("name", LINEAR_PARTS)
def test_an_instance_is_hit_as_its_transformed_cage_is(name, dtype, tolerance):
    cage = sl.shapes.torus()
    cage = cage.replace(points=(cage.points + np.array([4, 0, -3])).astype(dtype))
    linear, transform = np.array(LINEAR_PARTS[name]), np.eye(4)
    transform[:3] = np.c_[linear, [1, -2, 3]]
    moved = cage.replace(points=(cage.points @ linear.T + transform[:3, 3]).astype(dtype))
    random = np.random.default_rng(0)
    origins = (moved.points.mean(axis=0) + 4 * random.normal(size=(1000, 3))).astype(dtype)
    directions = (moved.points.mean(axis=0) + random.normal(size=(1000, 3)) / 2 - origins).astype(dtype)

    hits = sl.Scene([sl.Instance(sl.LimitSurface(cage), transform)]).raycast(origins, directions)
    wanted = sl.Scene([sl.Instance(sl.LimitSurface(moved))]).raycast(origins, directions)
    assert (wanted.face >= 0).sum() > 200
    np.testing.assert_array_equal(hits.face, wanted.face)
    for field in "t", "uv", "points":
        np.testing.assert_allclose(getattr(hits, field), getattr(wanted, field), rtol=0, atol=tolerance)
    outward = wanted.normals * np.sign(np.linalg.det(linear))  # mirroring a cage turns it inside out
    np.testing.assert_allclose(hits.normals, outward, rtol=0, atol=tolerance)


def test_scenes_instances_and_results_cannot_be_changed():
    surface = sl.LimitSurface(sl.shapes.cube())
    instance = sl.Instance(surface)
    scene = sl.Scene([instance])
    owners = {"surfaces": scene, "device": scene, "raycast": scene, "transform": instance}
    owners |= {"t": scene.raycast([0, 0, 5], [0, 0, -1]), "distance": surface.closest([0, 0, 5])}
    for name, owner in owners.items():
        with pytest.raises(AttributeError):
            setattr(owner, name, None)
        with pytest.raises(AttributeError):
            delattr(owner, name)
    assert copy.deepcopy(scene) is scene
    for each in instance, copy.deepcopy(instance), pickle.loads(pickle.dumps(instance)):
        assert not each.transform.flags.writeable


def test_a_scene_keeps_its_own_copy_of_host_arrays():
    surfaces = [sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))]
    arrays = {"ids": np.int32([7]), "masks": np.int32([1]), "indices": np.array([0]), "count": np.array(1)}
    arrays["transforms"] = np.eye(4)[None].copy()
    scene = sl.Scene.from_arrays(surfaces, **arrays)
    surfaces.clear()
    for array in arrays.values():
        array[...] = 0
    hits = scene.refit().raycast([0, 0, 5], [0, 0, -1])
    assert (hits.t, hits.id) == (pytest.approx(4), 7)
