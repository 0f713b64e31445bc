"""Tolerances follow a model's extent, never its place."""

from dataclasses import replace

import numpy as np
import pytest

import subdivlab as sl

WHALE = sl.shapes.whale()
FAR = np.array([1e6 + 0.3, -2e6 + 0.01, 3e5])


def single(cage):
    return cage.replace(points=cage.points.astype("f4"))


def samples_of(cage, count=500):
    surface = sl.LimitSurface(cage.replace(points=cage.points.astype("f8")))
    return surface.evaluate(*surface.sample(count))


@pytest.mark.parametrize("way", ["instance", "device", "refit"])
@pytest.mark.parametrize("scale", [1e-2, 1, 30])
def test_a_far_float32_instance_is_hit_accurately_by_float64_rays(device, way, scale):
    surface, at, transform = sl.LimitSurface(single(WHALE)), samples_of(WHALE), np.eye(4)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    transform[:3] = np.c_[scale * turn, FAR]
    scene = {
        "instance": lambda: sl.Scene([sl.Instance(surface, transform)]),
        "device": lambda: sl.Scene.from_arrays(surface, device.array(transform[None])),
        "refit": lambda: sl.Scene([sl.Instance(surface)]).refit(transforms=transform[None]),
    }[way]()
    origins = scale * (at.points + 0.01 * at.normals) @ turn.T + FAR
    hits = scene.raycast(origins, -scale * at.normals @ turn.T)
    assert np.quantile(np.abs(hits.t - 0.01), 0.99) < 1e-5


def test_float32_rays_meet_a_far_instance_where_its_float64_transform_puts_it():
    transform = np.eye(4)
    transform[2, 3] = 1e6 + 0.3
    scene = sl.Scene([sl.Instance(sl.LimitSurface(single(sl.shapes.cube(scheme="bilinear"))), transform)])
    assert scene.raycast(np.float32([0, 0, 1e6 + 5]), [0, 0, -1]).t == pytest.approx(3.7, abs=1e-5)


def test_rays_from_afar_find_the_nearer_instance_and_keep_to_their_range():
    surface, at = sl.LimitSurface(single(sl.shapes.cube())), samples_of(sl.shapes.cube())
    scene = sl.Scene([sl.Instance(surface, np.diag([0.99, 0.99, 0.99, 1])), sl.Instance(surface)])
    origins = at.points + 1e7 * at.normals
    hits = scene.raycast(origins, -at.normals)
    assert (hits.instance == 1).all()
    assert (hits.t == 1e7).all()
    np.testing.assert_allclose(hits.points, at.points, rtol=0, atol=1e-5)
    assert (scene.raycast(origins, -at.normals, t_max=1e7 - 1e-3).instance == -1).all()
    assert (scene.raycast(origins, -at.normals, t_min=1e7 + 1e-3).instance == 0).all()


@pytest.mark.parametrize("cage", [sl.shapes.cube(), sl.shapes.icosahedron(scheme="loop")], ids=["quads", "loop"])
def test_a_far_float32_cage_answers_float64_queries_accurately(cage):
    cage = single(cage.replace(points=cage.points + FAR / 100))
    surface, at = sl.LimitSurface(cage), samples_of(cage)
    for height in 1e-3, -1e-3:
        near = surface.closest(at.points + height * at.normals, signed=True)
        np.testing.assert_allclose(near.distance, height, rtol=0, atol=1e-5)
        np.testing.assert_allclose(near.points, at.points, rtol=2e-7)
    hits = sl.Scene([sl.Instance(surface)]).raycast(at.points + 0.01 * at.normals, -at.normals)
    np.testing.assert_allclose(hits.t, 0.01, rtol=0, atol=1e-5)


def test_a_device_without_float64_leaks_no_ray_and_finds_signs_away_from_the_origin(device):
    narrow = type(device)(device.handle)
    narrow.limits = replace(narrow.limits, float64=False)
    cage, centre = sl.shapes.cube(), np.array([100, -30, 5])
    surface = sl.LimitSurface(cage.replace(points=cage.points + centre), device=narrow)
    aims = sl.LimitSurface(cage).tessellate(4).points
    np.testing.assert_allclose(sl.Scene([sl.Instance(surface)]).raycast(centre, aims).t, 1, rtol=0, atol=1e-3)
    assert (surface.closest(centre + 0.99 * aims, signed=True).distance < 0).all()
    assert (surface.closest(centre + 1.01 * aims, signed=True).distance > 0).all()
