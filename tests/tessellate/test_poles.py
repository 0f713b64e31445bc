import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl
from tests.tessellate.measuring import as_trimesh, assert_faces_out, assert_within, at_corners, edge_lengths


def spindle(sectors, turn=0, scheme="catmull-clark"):
    """Two cones base to base. Each face lists its cone's tip twice, and the first two are joined into a pentagon."""
    angles = 2 * np.pi * np.arange(sectors) / sectors
    points = np.r_[np.c_[np.cos(angles), np.sin(angles), 0 * angles], [[0, 0, 1], [0, 0, -1]]]
    top, bottom = sectors, sectors + 1
    faces = [[0, 1, 2, top, top]]
    faces += [[k, (k + 1) % sectors, top, top] for k in range(2, sectors)]
    faces += [[(k + 1) % sectors, k, bottom, bottom] for k in range(sectors)]
    corner_count = 4 * len(faces) + 1
    uv = sl.FaceVarying(np.random.default_rng(0).random((corner_count, 2)), np.arange(corner_count))
    return sl.Mesh(points, [face[turn:] + face[:turn] for face in faces], scheme=scheme, attributes={"uv": uv})


@pytest.mark.parametrize("scheme", ["catmull-clark", "bilinear"])
@pytest.mark.parametrize("turn", range(4))
def test_a_vertex_that_a_face_lists_twice_is_one_vertex_of_a_closed_mesh(scheme, turn):
    surface = sl.LimitSurface(spindle(7, turn, scheme))
    for tolerance in 1, 1e-3:
        mesh = surface.tessellate(tolerance=tolerance)
        assert as_trimesh(mesh).is_watertight
        assert as_trimesh(mesh).euler_number == 2
        assert len(np.unique(mesh.points.round(9), axis=0)) == len(mesh.points)
        assert_faces_out(mesh, surface)
    assert_within(mesh, surface, tolerance)


def test_corners_at_a_pole_have_the_values_of_their_own_ptex_coordinates():
    surface = sl.LimitSurface(spindle(5))
    mesh = surface.tessellate(max_edge=0.1)
    assert edge_lengths(mesh).max() <= 0.1
    corners = mesh.values("ptex_face")[:, None], at_corners(mesh.attributes["ptex_uv"])
    assert_allclose(mesh.points[mesh.faces], surface.evaluate(*corners).points, rtol=0, atol=1e-9)
    expected = surface.evaluate(*corners, attribute="uv").points
    assert_allclose(at_corners(mesh.attributes["uv"]), expected, rtol=0, atol=1e-9)
