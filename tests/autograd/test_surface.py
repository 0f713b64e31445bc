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


def test_a_tensor_must_have_a_row_for_each_vertex(torch, plain):
    with pytest.raises(sl.MeshError, match=r"must have shape \(8, 3\), or be a stack of such frames, not \(2, 9, 3\)"):
        plain.replace(points=torch.zeros(2, 9, 3))
    with pytest.raises(sl.MeshError, match="one row for each vertex: 8, not 9"):
        plain.replace(attributes={"heat": torch.zeros(9)})


def test_a_surface_follows_the_tensors_of_its_attributes(torch):
    uv = sl.FaceVarying(np.zeros((24, 2)), np.arange(24), "none")
    plain = sl.LimitSurface(sl.shapes.cube(attributes={"uv": uv, "kept": np.arange(8.0)}))
    values = torch.rand(24, 2, dtype=torch.float64)
    surface = plain.replace(attributes={"uv": values, "heat": np.ones(8)}).replace(points=2 * plain.cage.points)
    own_values, own_surface = copy.deepcopy((values, surface))
    values += 1
    for each, expected in (surface, values), (own_surface, own_values), (pickle.loads(pickle.dumps(surface)), values):
        cage = each.cage
        assert_array_equal(cage.values("uv"), expected)
        assert_array_equal(cage.points, 2 * plain.cage.points)
        assert (cage.attributes["uv"].linear, list(cage.attributes)) == ("none", ["uv", "kept", "heat"])
        found = each.evaluate(*SAMPLE, attribute="uv").du
        assert_array_equal(found, sl.LimitSurface(cage).evaluate(*SAMPLE, attribute="uv").du)
    assert isinstance(surface.evaluate(*SAMPLE, attribute="kept").points, float)


def test_tensors_of_samples_give_tensors(torch):
    plain = sl.LimitSurface(sl.shapes.cone(4, attributes={"part": sl.PerFace(np.arange(5))}))
    face, uv = torch.tensor([[0, -1, 12]]), torch.tensor([0.25, 0.5], requires_grad=True)
    arrays = face.numpy(), uv.detach().numpy()
    for use in (
        lambda face, uv: plain.evaluate(face, uv).normals,
        lambda face, uv: plain.evaluate(face, uv, attribute="part").points,
        lambda face, uv: plain.cage_faces(face),
        plain.find,
    ):
        assert_array_equal(use(face, uv).detach().numpy(), use(*arrays), strict=True)


def test_samples_out_of_range_are_refused(torch, plain):
    surface = plain.replace(points=torch.tensor(plain.cage.points))
    for face, uv, message in (
        (6, [0, 0], "on face 6"),
        (0, [0, 2], "has uv"),
        (0.5, [0, 0], "integers"),
        (0, [0], "shape"),
    ):
        with pytest.raises(sl.MeshError, match=message):
            surface.evaluate(torch.tensor(face), torch.tensor(uv))
