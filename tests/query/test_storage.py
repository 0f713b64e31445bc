"""Rays and nearest points are exact whatever a surface stores for them (query/cells.py)."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.limit.surface import topology_of
from subdivlab.query.cells import choose_storage
from tests.cages import SHARPNESS, across_bands, creased_sheet, random_samples

ORIGIN = np.array([0.01, 0.02, -0.03])  # inside all the closed cages
UP = np.array([0, 0, 1])
SHAPES = [sl.shapes.cube, sl.shapes.icosahedron, lambda: sl.shapes.cylinder(5), lambda: sl.shapes.cone(40)]

# What each kind of storage has: rings, pieces and cells.
STORAGES = {
    "all": (True, True, True),
    "no rings": (False, True, True),
    "only cells": (False, False, True),
    "only boxes": (False, False, False),
}


@cache
def own_device(device):
    """Its tuning may be changed."""
    return sl.Device(cl.CommandQueue(device.context))


def make_room_for(storage, surfaces):
    """Lower the device's allowance for queries until these surfaces get that kind of storage."""
    runtime = runtime_of(surfaces[0].device)
    tables = [topology_of(surface).table(None) for surface in surfaces]
    real = np.result_type(*(surface.device.real(surface.cage.points.dtype) for surface in surfaces))
    for allowance in np.geomspace(1e8, 1e3, 500):
        runtime.tuning = replace(runtime.tuning, most_query_bytes=allowance, spare_cells=500)
        chosen = choose_storage(tables, real, quartic=any(table.sides == 3 for table in tables))
        if (chosen.rings > 0, chosen.has_pieces, chosen.has_cells) == STORAGES[storage]:
            return
    raise AssertionError(f"No allowance gives the storage {storage!r}.")


def closed_cage(seed, scheme, dtype):
    random = np.random.default_rng(seed)
    cage = SHAPES[seed % len(SHAPES)]()
    cage = cage.triangulated() if scheme == "loop" else cage
    choices = SHARPNESS if scheme == "loop" else [*SHARPNESS, 6, 9.9]
    creases = {(a, b): float(random.choice(choices)) for a, b in cage.edges.tolist() if random.random() < 0.25}
    corners = {int(random.integers(len(cage.points))): float(random.choice(choices))}
    points = cage.points + random.uniform(-0.1, 0.1, cage.points.shape)
    return cage.replace(points=points.astype(dtype), scheme=scheme, creases=creases, corners=corners)


def hard_places(surface, count):
    """Points of a surface at the corners and on the sides of its patches, and ever nearer to those."""
    random = np.random.default_rng(0)
    patches = surface.patches
    irregular = np.flatnonzero(patches.kind == "irregular")
    chosen = random.integers(len(patches), size=count)
    if len(irregular):
        chosen[::2] = random.choice(irregular, len(chosen[::2]))
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[: 3 if surface.cage.scheme == "loop" else 4]
    start, first, second = corners[random.integers(len(corners), size=(3, count))]
    steps = 0.5 ** random.integers(1, 30, (2, count, 1)) * (random.random((2, count, 1)) < 0.7)
    steps[0, ::3] = random.integers(9, size=steps[0, ::3].shape) / 16  # where cells and bands meet
    within = start + steps[0] * (first - start) + steps[1] * (second - start)
    return surface.evaluate(patches.face[chosen], patches.origin[chosen] + patches.size[chosen, None] * within).points


def tolerance_of(surface):
    return 3e-5 if surface.device.real(surface.cage.points.dtype) == np.float32 else 1e-8


def assert_no_leak(scene, number, shift, tolerance, count=600):
    surface = scene.surfaces[number]
    hits = scene.raycast(ORIGIN + shift, hard_places(surface, count) - ORIGIN)
    assert (hits.instance == number).all()
    assert hits.t.max() < 1 + 10 * tolerance  # it is less where the surface hides the aim
    assert_allclose(surface.evaluate(hits.face, hits.uv).points + shift, hits.points, rtol=0, atol=tolerance)


def assert_nothing_is_nearer(surface, count=120):
    places = hard_places(surface, count)
    dense = np.vstack([places, surface.evaluate(*random_samples(surface, 5000)).points])
    points = places + np.random.default_rng(0).normal(size=places.shape) * np.geomspace(1e-9, 1, count)[:, None]
    near, tolerance = surface.closest(points), tolerance_of(surface)
    assert (near.distance <= KDTree(dense).query(points)[0] + tolerance).all()
    on_surface = surface.evaluate(near.face, near.uv).points
    assert_allclose(np.linalg.norm(on_surface - points, axis=1), near.distance, rtol=0, atol=tolerance)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
def test_no_ray_leaks_and_no_sample_is_nearer(device, scheme, dtype, storage):
    for seed in range(len(SHAPES)):
        surface = sl.LimitSurface(closed_cage(seed, scheme, dtype), device=own_device(device))
        make_room_for(storage, [surface])
        assert_no_leak(sl.Scene([sl.Instance(surface)]), 0, 0, tolerance_of(surface))
        assert_nothing_is_nearer(surface)


@pytest.mark.parametrize("storage", STORAGES)
def test_no_ray_leaks_from_a_scene_that_mixes_schemes_and_types_nor_after_refits(device, storage):
    kinds = [("catmull-clark", "f4"), ("loop", "f8"), ("bilinear", "f4"), ("catmull-clark", "f8"), ("loop", "f4")]
    cages = [closed_cage(4 + number, *kind) for number, kind in enumerate(kinds)]
    surfaces = [sl.LimitSurface(cage, device=own_device(device)) for cage in cages]
    make_room_for(storage, surfaces)
    transforms = np.tile(np.eye(4), (len(cages), 1, 1))
    transforms[:, 0, 3] = 8 * np.arange(len(cages))
    scene = sl.Scene.from_arrays(surfaces, transforms, surface=np.arange(len(cages)))

    turned = scene.refit(
        [each.replace(points=each.cage.points[:, [1, 2, 0]] * np.float32([2, 1, 0.5])) for each in surfaces]
    )
    narrowed = turned.refit([each.replace(points=each.cage.points.astype("f4")) for each in surfaces])
    for each in scene, turned, narrowed:
        for number, transform in enumerate(transforms):
            assert_no_leak(each, number, transform[:3, 3], tolerance=3e-5, count=300)


@pytest.mark.parametrize("storage", ["all", "only cells", "only boxes"])
@pytest.mark.parametrize("sharpness", [0.3, 1, 3.25, 9.9])
def test_each_band_of_a_single_crease_patch_is_found(device, sharpness, storage):
    for side in range(4):
        cage, middle = creased_sheet(sharpness, side)
        surface = sl.LimitSurface(cage, device=own_device(device))
        make_room_for(storage, [surface])
        uv = across_bands(side)
        at = surface.evaluate(middle, uv)
        hits = sl.Scene([sl.Instance(surface)]).raycast(at.points + 2 * UP, -UP)
        for found in hits, surface.closest(at.points + 1e-6 * at.normals):
            assert (found.face == middle).all()
            assert_allclose(found.uv, uv, rtol=0, atol=1e-8)
            assert_allclose(found.normals, at.normals, rtol=0, atol=1e-5)


def test_queries_that_cannot_fit_are_refused(device):
    small = sl.Device(cl.CommandQueue(device.context))
    surface = sl.LimitSurface(sl.shapes.torus(40, 40), device=small)
    runtime_of(small).limits = replace(small.limits, memory=10_000)
    with pytest.raises(sl.TooLargeError, match="Queries on 1,600 patches"):
        surface.closest([0, 0, 0])
