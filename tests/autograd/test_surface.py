"""A surface whose points are a tensor is a LimitSurface like any other."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import subdivlab as sl
from tests.cages import random_samples

SAMPLE = 0, [0.3, 0.4]


@pytest.fixture(scope="module")
def plain():
    return sl.LimitSurface(sl.shapes.cube())


def test_every_method_follows_the_tensor(torch, plain):
    points = torch.tensor(plain.cage.points)
    surface = plain.replace(points=points)
    assert type(surface) is sl.LimitSurface
    for use in (
        lambda each: each.cage.points,
        lambda each: each.control_points(0),
        lambda each: each.tessellate(1).points,
        lambda each: each.sample(5)[1],
        lambda each: each.closest([3, 0, 0]).distance,
    ):
        points[0] *= 2
        assert_array_equal(use(surface), use(plain.replace(points=points.numpy())))


def test_a_detached_surface_stays_as_it_was(torch, plain):
    points = torch.tensor(2 * plain.cage.points)
    surface = plain.replace(points=points)
    detached = surface.detach()
    assert surface.detach() is detached.detach() is detached  # so that instances share it
    points += 1
    assert_array_equal(detached.cage.points, 2 * plain.cage.points)


def test_a_scene_says_to_detach(torch, plain):
    surface = plain.replace(points=torch.tensor(plain.cage.points))
    for use in sl.Instance, lambda each: sl.Scene.from_arrays(each, torch.eye(4)[None]):
        with pytest.raises(TypeError, match=r"\.detach\(\)"):
            use(surface)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_the_copy_of_a_model_follows_its_own_parameter(torch, plain, duplicate):
    points = torch.nn.Parameter(torch.tensor(plain.cage.points))
    own_points, surface = duplicate((points, plain.replace(points=points)))
    with torch.no_grad():
        own_points *= 2
    found = surface.evaluate(*SAMPLE).points
    assert_array_equal(found.detach(), 2 * plain.evaluate(*SAMPLE).points)
    found.sum().backward()
    assert own_points.grad.any()
    assert points.grad is None


def test_gradients_reach_the_cage_through_a_vertex_of_high_valence(torch):
    cage = sl.shapes.cone(300)
    plain = sl.LimitSurface(cage)
    face, uv = random_samples(plain, 50)
    points = torch.tensor(cage.points, requires_grad=True)
    plain.replace(points=points).evaluate(face, uv**3).du.square().sum().backward()
    # The derivative is linear in the points, so the loss changes by twice its product with that of the change.
    change = np.random.default_rng(0).normal(size=cage.points.shape)
    du, du_of_change = plain.replace(points=[cage.points, change]).evaluate(face, uv**3).du
    assert (points.grad.numpy() * change).sum() == pytest.approx(2 * (du * du_of_change).sum(), rel=1e-9)


def test_a_tensor_must_be_one_frame(torch, plain):
    with pytest.raises(sl.MeshError, match=r"must have shape \(8, 3\), not \(2, 8, 3\)"):
        plain.replace(points=torch.zeros(2, 8, 3))
