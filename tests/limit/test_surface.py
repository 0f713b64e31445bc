import copy
import pickle
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.limit import polynomials
from subdivlab.limit.surface import topology_of
from subdivlab.limit.table import cache
from tests.cages import random_cage, random_edits, random_samples

CAGE = sl.shapes.cylinder(5, creases={(0, 1): 1.5, (5, 6): 10}, holes=[2])
NAMES = ("points", "du", "dv", "duu", "duv", "dvv")


@pytest.fixture(scope="module")
def surface():
    return sl.LimitSurface(CAGE)


def test_only_what_is_wanted_is_computed(surface):
    face, uv = random_samples(surface, 20)
    everything = surface.evaluate(face, uv, 2)
    assert surface.evaluate(face, uv, 0).du is None
    assert surface.evaluate(face, uv, 1).mean_curvature is None
    some = surface.evaluate(face, uv, only=["dv", "normals"])
    assert list(some.arrays) == ["dv", "normals"]
    assert_allclose([some.dv, some.normals], [everything.dv, everything.normals], rtol=0, atol=1e-14)


def test_normals_are_of_the_samples_as_they_were_given(surface):
    face, uv = random_samples(surface, 20)
    at = surface.evaluate(face, uv)
    expected = np.cross(at.du, at.dv)
    face[:], uv[:], at.du[:] = 0, 0, 0
    assert_allclose(at.normals, expected / np.linalg.norm(expected, axis=1, keepdims=True), rtol=0, atol=1e-14)


def test_results_go_into_interleaved_buffers(surface, device):
    face, uv = random_samples(surface, 50)
    at = surface.evaluate(face, uv)
    expected = np.hstack([at.points, np.zeros((50, 1)), at.du, at.dv])
    host, on_device = np.zeros((50, 10)), device.array(np.zeros((50, 10)))
    surface.evaluate(face, uv, out=(host[:, :3], host[:, 4:7], host[:, 7:]))
    first = surface.evaluate(
        device.array(face), device.array(uv), out={"points": on_device[:, :3], "du": on_device[:, 4:7]}
    )
    assert isinstance(first.dv, cla.Array)
    expected_on_device = np.hstack([expected[:, :7], np.zeros((50, 3))])
    assert_array_equal(host, expected)
    assert_array_equal(on_device.get(), expected_on_device)
    assert surface.evaluate(0, uv, out=at).points is at.points


def test_samples_in_holes_are_nan(surface):
    at = surface.evaluate([1, 2], [0.5, 0.5], 2)
    for array in (at.points, at.dvv, at.normals, at.principal_curvatures):
        assert np.isnan(array).all(axis=1).tolist() == [False, True]
    assert surface.find(2, [0.5, 0.5]) == -1


@pytest.mark.parametrize(
    ("face", "uv"), [(15, [0, 0]), (-2, [0, 0]), (2**32, [0, 0]), (0, [1.01, 0]), (0, [0, -1e-9]), (0, [np.nan, 0])]
)
def test_coordinates_out_of_range_are_refused_on_the_host_and_nan_on_a_device(surface, device, face, uv):
    face, uv = np.array([0, face]), np.array([[0.5, 0.5], uv], float)
    with pytest.raises(sl.MeshError, match="Sample 1 "):
        surface.evaluate(face, uv)
    assert np.isnan(surface.evaluate(device.array(face), device.array(uv)).points.get()[:, 0]).tolist() == [False, True]


def test_a_triangles_coordinates_add_up_to_at_most_one():
    surface = sl.LimitSurface(sl.shapes.octahedron(scheme="loop"))
    u = np.linspace(0, 1, 1001, dtype=np.float32)
    assert np.isfinite(surface.evaluate(0, np.stack([u, 1 - u], axis=1)).points).all()
    with pytest.raises(sl.MeshError, match=r"u \+ v"):
        surface.evaluate(0, [0.6, 0.6])


def test_new_points_reuse_the_table_and_leave_the_old_surface_alone(surface, device, monkeypatch):
    face, uv = random_samples(surface, 50)
    before = surface.evaluate(face, uv).points
    monkeypatch.setattr(cache, "build_table", None)
    for points in (2 * CAGE.points, device.array(2 * CAGE.points)):
        moved = surface.replace(points=points)
        assert_array_equal(moved.evaluate(face, uv).points, 2 * before)
        assert_array_equal(moved.cage.points, 2 * CAGE.points)
    assert_array_equal(surface.evaluate(face, uv).points, before)


def test_attributes_of_any_width_follow_their_own_rule():
    wide = np.hstack([CAGE.points, -CAGE.points])
    attributes = {"wide": wide.reshape(-1, 2, 3), "x": CAGE.points[:, 0], "flat": sl.Varying(CAGE.points)}
    surface = sl.LimitSurface(CAGE.replace(attributes=attributes))
    face, uv = random_samples(surface, 100)
    at = surface.evaluate(face, uv)
    assert_allclose(
        surface.evaluate(face, uv, attribute="wide").du, np.stack([at.du, -at.du], axis=1), rtol=0, atol=1e-14
    )
    assert_allclose(surface.evaluate(face, uv, attribute="x").points, at.points[:, 0], rtol=0, atol=1e-14)
    weights = np.array([0.75 * 0.5, 0.25 * 0.5, 0.25 * 0.5, 0.75 * 0.5])
    assert_allclose(surface.evaluate(0, [0.25, 0.5], attribute="flat").points, weights @ CAGE.points[CAGE.faces[0]])


@pytest.mark.parametrize("seed", range(5))
def test_patches_tile_the_faces_and_are_found_where_they_lie(seed):
    surface = sl.LimitSurface(random_cage(seed).replace(holes=[], boundary="edge-only"))
    rows = surface.patches
    assert_allclose(np.bincount(rows.face, rows.size**2), np.ones(surface.face_count))
    assert_array_equal(np.abs(rows.size), 0.5**rows.depth)
    assert_array_equal(surface.find(rows.face, rows.origin + rows.size[:, None] / 3), np.arange(len(rows)))


def test_control_points_are_those_of_the_b_spline(surface):
    rows, middle = surface.patches, np.array([1, 23, 23, 1]) / 48
    for patch in np.flatnonzero(rows.kind != "irregular")[::7]:
        point = surface.evaluate(rows.face[patch], rows.origin[patch] + rows.size[patch] / 2).points
        assert_allclose(np.kron(middle, middle) @ surface.control_points(patch), point, rtol=0, atol=1e-14)
    cube = sl.LimitSurface(sl.shapes.cube())
    assert cube.control_points(cube.find(0, [0, 0])).shape == (2 * 3 + 8, 3)
    assert_allclose(cube.control_points(cube.find(0, [0, 0]))[0], [-5 / 9] * 3)


def test_patches_that_are_not_stored_give_the_same_surface(surface, monkeypatch):
    face, uv = random_samples(surface, 200)
    monkeypatch.setattr(polynomials, "_STORED_SHARE", 0)
    assert_allclose(sl.LimitSurface(CAGE).evaluate(face, uv).du, surface.evaluate(face, uv).du, rtol=0, atol=1e-14)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_gpu_shape_of_the_kernels_gives_the_same_surface(device, seed):
    other = sl.device(cl.CommandQueue(device.context))
    other.kind = "cpu" if device.kind == "gpu" else "gpu"
    surface = sl.LimitSurface(random_cage(seed))
    face, uv = random_samples(surface, 999)
    found = sl.LimitSurface(surface.cage, device=other).evaluate(face, uv**4)
    assert_allclose(found.du, surface.evaluate(face, uv**4).du, rtol=0, atol=1e-12)


def test_a_device_without_float64_computes_in_float32(surface, device):
    single = sl.device(cl.CommandQueue(device.context))
    single.limits = replace(single.limits, float64=False)
    face, uv = random_samples(surface, 200)
    at = sl.LimitSurface(CAGE, device=single).evaluate(face, uv)
    assert at.points.dtype == CAGE.subdivide(1, device=single).points.dtype == np.float32
    assert_allclose(at.normals, surface.evaluate(face, uv).normals, atol=1e-4)


def test_tessellating_puts_the_refined_mesh_on_the_limit(surface):
    mesh, (face, uv) = surface.tessellate(2), surface.face_coordinates(2)
    assert_array_equal(mesh.faces, CAGE.subdivide(2).faces)
    assert_allclose(mesh.points[mesh.faces], surface.evaluate(face[:, None], uv).points, rtol=0, atol=1e-14)
    normals = mesh.normals()
    expected = surface.evaluate(face[:, None], uv).normals.reshape(-1, 3)
    assert_allclose(normals.values[normals.indices], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
def test_samples_are_even_by_area(scheme):
    sheet = sl.shapes.grid(4)
    sheet = (sheet.triangulated() if scheme == "loop" else sheet).replace(points=sheet.points**3, scheme=scheme)
    surface = sl.LimitSurface(sheet.replace(corners={0: 10, 4: 10, 20: 10, 24: 10}))
    x, y, _ = surface.evaluate(*surface.sample(64_000)).points.T
    assert_allclose(np.histogram2d(x, y, 4, [[-1, 1]] * 2)[0], 4000, rtol=0.02)
    assert_array_equal(surface.sample(5, seed=3)[1], surface.sample(5, seed=3)[1])


@pytest.mark.parametrize("seed", range(10))
def test_stencils_and_their_constants_equal_evaluating(seed):
    cage, attribute = random_cage(seed), [None, "uv"][seed % 4 == 3]
    surface = sl.LimitSurface(cage.replace(edits=random_edits(cage, seed, attribute) * (seed % 2)))
    face, uv = random_samples(surface, 3000 if seed % 3 else 30)
    uv[:5] = 0
    stencils, expected = (
        surface.stencils(face, uv, 2, attribute=attribute),
        surface.evaluate(face, uv, 2, attribute=attribute),
    )
    together = stencils.evaluate(cage.values(attribute), rows=slice(2, None))
    for name in NAMES:
        part = getattr(stencils, name)
        assert_allclose(part @ cage.values(attribute) + part.constant, getattr(expected, name), rtol=0, atol=1e-9)
        assert_allclose(getattr(together, name), getattr(expected, name)[2:], rtol=0, atol=1e-9)


def test_stencils_reach_a_vertex_of_high_valence(device):
    cone = sl.shapes.cone(50)
    surface = sl.LimitSurface(cone)
    face, uv = np.arange(surface.face_count), np.full((surface.face_count, 2), 1e-3)
    stencils = surface.stencils(device.array(face), device.array(uv))
    assert_allclose(stencils.dv @ cone.points, surface.evaluate(face, uv).dv, rtol=0, atol=1e-11)
    assert stencils.duu is None


def test_a_surface_its_samples_and_its_stencils_pickle(device):
    cage = sl.shapes.cube(creases={(0, 1): 1.5})
    surface = sl.LimitSurface(cage).replace(points=device.array(2 * cage.points))
    face, uv = random_samples(surface, 9)
    at = surface.evaluate(face, uv, derivatives=2)
    other, samples, stencils = pickle.loads(pickle.dumps((surface, at, surface.stencils(face, uv))))
    assert "device" not in vars(topology_of(other))  # none is chosen until it is used
    assert_array_equal(other.replace(points=2 * cage.points).evaluate(face, uv, derivatives=2).duv, at.duv)
    assert_array_equal(other.evaluate(face, uv, derivatives=2).du, at.du)
    assert_array_equal(samples.mean_curvature, at.mean_curvature)
    assert_allclose(stencils.dv @ other.cage.points, at.dv, rtol=0, atol=1e-13)


def test_copies_keep_their_device_and_samples_on_it_pickle(device):
    context = cl.Context([device.handle])
    other, cube = sl.device(cl.CommandQueue(context)), sl.shapes.cube()
    surface, refiner = sl.LimitSurface(cube, device=other), sl.Refiner(cube, 1, device=other)
    for each in surface, refiner, refiner.stencils(), sl.Scene([sl.Instance(surface)]):
        assert copy.copy(each).device is copy.deepcopy(each).device is other
    at = surface.evaluate(other.array([1, 2]), other.array([0.5, 0.25]))
    assert_array_equal(pickle.loads(pickle.dumps(at)).normals, at.normals.get())
