"""Misses, per-face data, reused results, and stencils beside the surface."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.compute.selection import on_host

CUBE = sl.shapes.cube(edits=[sl.Edit(1, [20, 21], [0, 0, 0.3])])
FACE, UV = np.array([0, 1, -1, 3, 5]), np.array([[0.5, 0.4], [0, 0], [np.nan, 7], [0.1, 0.9], [0.6, 0.5]])
RESULTS = "points", "du", "dvv", "normals", "mean_curvature", "principal_curvatures"


@pytest.fixture(scope="module")
def surface():
    return sl.LimitSurface(CUBE)


def test_a_miss_is_nan_and_other_bad_samples_are_refused(surface, device):
    at = surface.evaluate(FACE, UV, 2)
    for name in RESULTS:
        assert_array_equal(np.isnan(getattr(at, name)).reshape(5, -1).all(axis=1), FACE == -1)
    assert_array_equal(surface.find(device.array(FACE), UV).get() == -1, FACE == -1)
    with pytest.raises(sl.MeshError, match="Sample 1 "):
        surface.evaluate([-1, 0], [np.nan, 0])


def test_ptex_faces_lead_to_the_listed_faces_of_the_cage(device):
    cone = sl.LimitSurface(sl.shapes.cone(4))
    face = np.array([[0, 5], [12, -1]])
    assert cone.cage_faces(face).tolist() == [[0, 1], [4, -1]]
    assert cone.cage_faces(device.array(face).T).get().tolist() == [[0, 4], [1, -1]]
    assert cone.cage_faces(12) == 4
    with pytest.raises(sl.MeshError, match="face 13"):
        cone.cage_faces(13)
    fine = sl.shapes.cube(holes=[0]).subdivide(1)
    assert_array_equal(sl.LimitSurface(fine).cage_faces(np.arange(20)), np.arange(20))


def test_per_face_values_keep_their_type_and_mark_misses_and_holes(device):
    values = {"label": 10 * np.arange(5), "name": list("abcde"), "frame": np.arange(20.0).reshape(5, 2, 2)}
    cage = sl.shapes.cone(4).replace(holes=[0], attributes={name: sl.PerFace(each) for name, each in values.items()})
    surface, face, uv = sl.LimitSurface(cage), np.array([12, -1, 0, 4]), [0.5, 0.5]
    for faces in face, device.array(face):
        at = surface.evaluate(faces, uv, attribute="label")
        assert on_host(at.points).tolist() == [40, -1, -1, 10]
        assert_array_equal(on_host(at.du), [0, np.nan, np.nan, 0])
        at = surface.evaluate(faces, uv, attribute="name")
        assert (at.points.tolist(), at.du) == (["e", "", "", "b"], None)
        out = device.empty((4, 2, 2), float)
        surface.evaluate(faces, uv, attribute="frame", only="points", out=out)
        assert_array_equal(out.get()[:, 0, 1], [17, np.nan, np.nan, 5])
    assert surface.evaluate(12, uv, attribute="label").points == 40
    assert surface.evaluate(device.array(np.array(12)), uv, attribute="label").points.get() == 40


def test_reused_samples_show_only_the_latest_results(surface):
    at = surface.evaluate(np.zeros(5, int), [0.5, 0.5], 2)
    before = at.normals
    assert surface.evaluate(FACE, UV, out=at) is at
    assert at.normals is not before
    assert_array_equal(at.normals, surface.evaluate(FACE, UV).normals)
    assert at.duu is at.mean_curvature is None
    surface.stencils(FACE[::-1], UV[::-1]).evaluate(CUBE.points, out=at)
    assert_allclose(at.normals, surface.evaluate(FACE, UV).normals[::-1], rtol=0, atol=1e-12)
    surface.evaluate(FACE, UV, only="points", out=at)
    assert at.du is at.normals is None


@pytest.mark.parametrize("where", ["host", "device"])
def test_stencils_evaluate_as_the_surface_does(surface, device, where):
    collapsed = CUBE.points[[0, 0, 0, 0, 4, 5, 6, 7]]
    frames = np.stack([CUBE.points, collapsed])
    data = frames.copy() if where == "host" else device.array(frames)
    stencils = pickle.loads(pickle.dumps(surface.stencils(FACE, UV, 2)))
    stacked, single = stencils.evaluate(data, rows=slice(1, None)), stencils.evaluate(data[0])
    data.fill(0)
    for name in RESULTS:
        expected = [getattr(surface.replace(points=points).evaluate(FACE, UV, 2), name) for points in frames]
        assert_allclose(on_host(getattr(stacked, name)), np.array(expected)[:, 1:], rtol=1e-9, atol=1e-9)
        assert_allclose(on_host(getattr(single, name)), expected[0], rtol=0, atol=1e-9)


def test_only_data_of_the_stencils_own_width_gets_constants():
    values = np.arange(32.0).reshape(8, 2, 2)
    edits = [sl.Edit(1, [20, 21], [1, 2, 3, 4], attribute="frame")]
    surface = sl.LimitSurface(sl.shapes.cube(attributes={"frame": values}, edits=edits))
    stencils = surface.stencils(FACE, UV, attribute="frame")
    assert_allclose(stencils.evaluate(values).du, surface.evaluate(FACE, UV, attribute="frame").du, rtol=0, atol=1e-12)
    other = stencils.evaluate(CUBE.points)
    assert_allclose(other.points, stencils @ CUBE.points, rtol=0, atol=1e-12)
    assert other.normals is None


def test_tessellating_keeps_the_cages_own_du():
    fine = sl.LimitSurface(sl.shapes.cube(attributes={"du": np.ones(8)})).tessellate(1)
    for mesh in fine, sl.LimitSurface(fine).tessellate(1):
        assert_allclose(mesh.attributes["du"], 1)
        assert mesh.attributes["dv"].shape == mesh.points.shape


def test_surfaces_and_stencils_cannot_be_changed(surface):
    made = surface, surface.patches, surface.stencils(FACE, UV), surface.stencils(FACE, UV).du
    for objects in made, pickle.loads(pickle.dumps(made)):
        for each in objects:
            for name in "device", "T", "du", "face":
                with pytest.raises(AttributeError):
                    setattr(each, name, None)
        limit, patches, stencils, table = objects
        for array in *limit.coordinates(1), patches.face, stencils.constant, stencils[1:].dv.constant, table.constant:
            assert not array.flags.writeable


@pytest.mark.parametrize(("extent", "height"), [(1, 1e30), (1e-30, 1), (1e-30, 1e30)])
def test_a_meshs_normals_do_not_depend_on_its_place(extent, height):
    grid = sl.shapes.grid(2)
    points = (grid.points[:, [2, 0, 1]] * extent + [height, 0, 0]).astype(np.float32)
    assert_allclose(grid.replace(points=points).normals().values[:, 0], 1)
