"""The points of a tessellation have gradients."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from tests.autograd.checks import CAGES, check_derivatives, jittered

HEIGHTS = sl.Texture(np.random.default_rng(0).random((2, 2)), scale=0.1)
VECTORS = sl.Texture(np.random.default_rng(0).random((2, 2, 3)), scale=0.1)
DISPLACEMENTS = {
    "none": None,
    "heights": HEIGHTS,
    "vectors": VECTORS,
    "function of heights": lambda points, normals: 0.1 * points[:, 0] ** 2,
    "function of vectors": lambda points, normals: 0.1 * points * normals,
}


def textured(cage):
    return sl.LimitSurface(cage.replace(attributes={"uv": cage.points[:, :2] / 4 + 0.5}))


@pytest.mark.parametrize("displacement", DISPLACEMENTS.values(), ids=DISPLACEMENTS)
@pytest.mark.parametrize("cage", [CAGES["creased"], lambda: jittered(sl.shapes.cylinder(5, holes=[0]))])
def test_a_uniform_tessellation_is_the_plain_one_and_passes_gradcheck(torch, cage, displacement):
    surface = textured(cage())
    plain = surface.tessellate(1, displacement=displacement)

    def mesh_of(points):
        return surface.replace(points=points).tessellate(1, displacement=displacement)

    mesh = mesh_of(torch.tensor(surface.cage.points))
    assert_allclose(mesh.points, plain.points, rtol=0, atol=1e-14)
    assert_array_equal(mesh.faces, plain.faces)
    check_derivatives(torch, lambda points: mesh_of(points).points, surface.cage.points, second=False)


@pytest.mark.parametrize("displacement", [None, HEIGHTS, DISPLACEMENTS["function of heights"]])
@pytest.mark.parametrize("name", ["creased", "loop"])
def test_the_vertices_of_an_adaptive_tessellation_move_with_the_surface(torch, name, displacement):
    surface = textured(CAGES[name]())
    points = torch.tensor(surface.cage.points, requires_grad=True)
    mesh = surface.replace(points=points).tessellate(max_edge=0.4, displacement=displacement)
    plain = surface.tessellate(max_edge=0.4, displacement=displacement)
    assert_allclose(mesh.points.detach(), plain.points, rtol=0, atol=1e-12)
    assert_array_equal(mesh.faces, plain.faces)

    # Turning the cage a little about x turns every vertex with it, displaced or not.
    weights = np.random.default_rng(0).normal(size=plain.points.shape)
    (gradient,) = torch.autograd.grad(mesh.points, points, torch.tensor(weights))
    turned = (gradient.numpy() * np.cross([1, 0, 0], surface.cage.points)).sum()
    assert turned == pytest.approx((weights * np.cross([1, 0, 0], plain.points)).sum(), rel=1e-9)


def test_gradients_reach_the_parameters_of_a_displacement(torch):
    surface = sl.LimitSurface(CAGES["loop"]())
    followed = surface.replace(points=torch.tensor(surface.cage.points))

    def function(weights):
        return followed.tessellate(1, displacement=lambda points, normals: points @ weights).points

    check_derivatives(torch, function, [0.1, 0.2, 0.3], second=False)


def test_a_stack_has_one_set_of_faces(torch):
    surface = sl.LimitSurface(CAGES["n-gons"]())
    stack = torch.tensor(np.stack([surface.cage.points, 2 * surface.cage.points]))
    assert_allclose(surface.replace(points=stack).tessellate(2).points[1], 2 * surface.tessellate(2).points)


def test_the_plain_mesh_is_that_of_the_moment_and_can_be_saved(torch):
    surface = sl.LimitSurface(sl.shapes.cube())
    points, heat = torch.tensor(surface.cage.points, requires_grad=True), torch.ones(8)
    mesh = surface.replace(points=points, attributes={"heat": heat}).tessellate(1)
    with torch.no_grad():
        points *= 2
        heat *= 2
    assert_array_equal(mesh.detach().points, surface.tessellate(1).points)
    assert_allclose(pickle.loads(pickle.dumps(mesh)).attributes["heat"], 1, rtol=1e-6)
    file = io.BytesIO()
    sl.save(file, mesh, format="ply")
    assert_array_equal(sl.load(io.BytesIO(file.getvalue()), format="ply").points, mesh.detach().points)
