"""Gradients of limit evaluation reach `uv`, attributes and stacks of frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.refine.stencils import StencilTable
from tests.autograd.checks import CAGES, check_derivatives, jittered
from tests.cages import random_samples

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("name", CAGES)
@pytest.mark.parametrize("results", [("points", "du", "dv", "normals"), ("duv", "mean_curvature")])
def test_gradients_reach_the_points_and_uv(torch, name, results):
    surface = sl.LimitSurface(CAGES[name]())
    face, uv = random_samples(surface, 12, margin=0.02)

    def function(points, uv):
        return tuple(surface.replace(points=points).evaluate(face, uv, only=results).arrays.values())

    check_derivatives(torch, function, surface.cage.points, uv)


@pytest.mark.parametrize("scheme", ["catmull-clark", "bilinear"])
def test_gradients_reach_uv_on_a_plain_surface_and_on_a_plain_stack(torch, scheme):
    surface = sl.LimitSurface(jittered(sl.shapes.cone(40, scheme=scheme)))
    face, uv = random_samples(surface, 6, margin=0.02)
    for each in surface, surface.replace(points=[surface.cage.points, 2 * surface.cage.points]):
        check_derivatives(torch, lambda uv, each=each: each.evaluate(face[:, None], uv).normals, uv[:2])


def test_a_stack_of_frames_has_the_results_of_arrays_and_gradients(torch):
    surface = sl.LimitSurface(CAGES["creased"]())
    stack = surface.cage.points + RANDOM.normal(size=(2, 3, 8, 3)) / 20
    face, uv = random_samples(surface, 4, margin=0.02)

    def function(stack, uv):
        at = surface.replace(points=stack).evaluate(face.reshape(2, 2), uv, 2)
        return at.points, at.normals, at.principal_curvatures

    uv = uv.reshape(2, 2, 2)
    for found, expected in zip(function(torch.tensor(stack), uv), function(stack, uv), strict=True):
        assert_array_equal(found.numpy(), expected, strict=True)
    check_derivatives(torch, function, stack, uv, second=False)


@pytest.mark.parametrize("name", ["new", "matrix", "varying", "seamed", "per_face"])
def test_gradients_reach_the_values_of_every_kind_of_attribute(torch, name):
    cage = CAGES["n-gons"]()
    vertices, corners = len(cage.points), cage.polygons.corners
    attributes = {
        "matrix": RANDOM.random((vertices, 2, 3)),
        "varying": sl.Varying(RANDOM.random(vertices)),
        "seamed": sl.FaceVarying(RANDOM.random((vertices + 1, 2)), np.r_[vertices, corners[1:] % 7]),
        "per_face": sl.PerFace(RANDOM.random((len(cage.faces), 3))),
    }
    cage = cage.replace(attributes=attributes, edits=[sl.Edit(1, [3], [[1, 2]], "set", 0, "seamed")])
    surface = sl.LimitSurface(cage)
    values = RANDOM.random(cage.values(name).shape if name in attributes else (vertices, 5))
    face, uv = random_samples(surface, 12, margin=0.02)

    def function(values, uv):
        at = surface.replace(attributes={name: values}).evaluate(face, uv, attribute=name)
        return at.points, at.dv

    for found, expected in zip(function(torch.tensor(values), uv), function(values, uv), strict=True):
        assert_array_equal(found.numpy(), expected, strict=True)
    check_derivatives(torch, function, values, uv)


def test_misses_and_holes_pass_no_gradient_to_anything(torch):
    surface = sl.LimitSurface(sl.shapes.cube(holes=[1]))
    points = torch.tensor(surface.cage.points, requires_grad=True)
    uv = torch.tensor([[0.3, 0.4], [0.3, 0.4], [np.nan, np.nan]], requires_grad=True)
    at = surface.replace(points=points).evaluate([0, 1, -1], uv, 2)
    loss = at.points.square().sum() + at.normals[:, 0].square().sum() + at.mean_curvature.square().sum()
    of_points, of_uv = torch.autograd.grad(loss, [points, uv])
    assert of_points.isfinite().all()
    assert of_uv[0].all()
    assert_array_equal(of_uv[1:], 0)


def test_new_samples_build_no_stencils(torch, monkeypatch):
    surface = sl.LimitSurface(CAGES["creased"]())
    face, uv = random_samples(surface, 50)
    expected = surface.stencils(face, uv).T @ np.ones((50, 3))
    monkeypatch.setattr(StencilTable, "apply", None)
    points = torch.tensor(surface.cage.points, requires_grad=True)
    with sl.profile() as profile:
        surface.replace(points=points).evaluate(face, uv, 0).points.sum().backward()
    assert not any("prob" in name or "weigh" in name for name in profile.totals())
    assert_allclose(points.grad, expected, rtol=1e-12)


def test_the_backward_pass_uses_the_samples_as_they_were(torch):
    surface = sl.LimitSurface(sl.shapes.cube())
    points = torch.tensor(surface.cage.points, requires_grad=True)
    face, uv = torch.tensor([0, 1]), np.full((2, 2), 0.25)
    expected = surface.stencils(face, uv).T @ np.ones((2, 3))
    loss = surface.replace(points=points).evaluate(face, uv).points.sum()
    face += 1
    uv *= 2
    assert_allclose(torch.autograd.grad(loss, points)[0], expected)


def test_no_samples_give_a_gradient_of_zero(torch):
    surface = sl.LimitSurface(sl.shapes.cube())
    points, uv = torch.tensor(surface.cage.points, requires_grad=True), torch.zeros(0, 2, requires_grad=True)
    at = surface.replace(points=points).evaluate(0, uv, 2)
    (at.points.sum() + at.normals.sum() + at.mean_curvature.sum()).backward()
    assert_array_equal(points.grad, np.zeros((8, 3)))
