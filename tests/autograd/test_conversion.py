"""Tensors where no gradient can go."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import subdivlab as sl


def test_gradients_are_never_dropped_in_silence(torch):
    cage = sl.shapes.cube()
    points = torch.tensor(cage.points, requires_grad=True)
    with pytest.raises(sl.MeshError, match="cannot reach points"):
        cage.replace(points=points)
    with pytest.raises(sl.MeshError, match="cannot reach uv"):
        sl.LimitSurface(cage).stencils(0, torch.rand(2, requires_grad=True))
    with pytest.raises(sl.MeshError, match="cannot reach uv"):
        sl.LimitSurface(cage).evaluate(0, list(torch.rand(2, requires_grad=True)))


def test_a_tangent_on_a_constant_is_refused(torch):
    cage = sl.shapes.cube()
    surface, uv = sl.LimitSurface(cage).replace(points=torch.tensor(cage.points)), torch.tensor([0.2, 0.3])
    for use in lambda x: surface.stencils(0, x), lambda x: cage.replace(corners={0: x[0]}):
        with pytest.raises(sl.MeshError, match="cannot reach"):
            torch.func.jvp(use, (uv,), (uv,))
    gradient = torch.func.grad(lambda x: surface.replace(points=x).evaluate(0, uv).normals[0])
    assert gradient(torch.tensor(cage.points)).any()


def test_a_batch_cannot_be_a_constant(torch):
    cage = sl.shapes.cube()
    with pytest.raises(sl.MeshError, match="same throughout a batch"):
        torch.vmap(lambda x: cage.replace(points=x))(torch.rand(2, 8, 3))


def test_constants_may_be_tensors_of_any_real_type_or_lists_of_them(torch):
    cube, two = sl.shapes.cube(), torch.tensor(2, dtype=torch.bfloat16)
    points = list(torch.tensor(cube.points, dtype=torch.bfloat16))
    cage = cube.replace(points=points, creases={(0, 1): two}, corners={3: two.half()})
    assert_array_equal(cage.points, cube.points)
    assert (cage.creases, cage.corners) == ({(0, 1): 2}, {3: 2})
    assert cube.creased(two, two).creases == cube.creased(2, 2).creases
    assert len(cube.welded(two / 100).points) == 8
    instance = sl.Instance(sl.LimitSurface(cube), torch.eye(4, dtype=torch.bfloat16))
    assert_array_equal(instance.transform, np.eye(4))


def test_device_calls_convert_tensors_and_refuse_those_with_gradients(torch, device):
    def filled(value):
        array = device.empty((1, 2))
        device.fill(array, value)
        return array.get()[0]

    def as_sorted_values(values):
        return sl.bitonic_sort([1, 2], values)[1]

    for use in lambda values: device.array(values).get(), filled, as_sorted_values:
        assert_array_equal(use(torch.tensor([3, 5], dtype=torch.bfloat16)), [3, 5])
        with pytest.raises(sl.MeshError, match="cannot reach"):
            use(torch.ones(2, requires_grad=True))
