"""Area, volume and centroid of a surface whose points are a tensor."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl
from tests.integrals import CUBE, SPECIAL, bumpy
from tests.twins import twin

CAGES = {name: SPECIAL[name] for name in ["semi-sharp", "spike", "loop", "hole", "bilinear n-gons"]}
CAGES["high valence"] = bumpy(SPECIAL["high valence"])
CAGES["edits"] = CUBE.replace(edits=[sl.Edit(1, [3], [[0.1, 0.2, 0]]), sl.Edit(1, [6], [[0.7]], op="set", offset=1)])
CAGES["inside out, with a cavity"] = sl.model.join(
    [sl.Mesh(CUBE.points, CUBE.faces[:, ::-1]), CUBE.replace(points=CUBE.points / 3 + 0.1)]
)


def measures(surface, is_closed=True):
    return (surface.area(), surface.centroid(), *([surface.volume()] if is_closed else []))


@pytest.mark.parametrize("name", CAGES)
def test_values_are_those_of_arrays_and_gradients_match_differences(torch, name):
    cage = CAGES[name]
    plain = sl.LimitSurface(cage)
    points = torch.tensor(cage.points, requires_grad=True)

    def function(points):
        return measures(plain.replace(points=points), cage.is_closed)

    for tensor, expected in zip(function(points), measures(plain, cage.is_closed), strict=True):
        assert_allclose(tensor.detach(), expected, rtol=1e-8, atol=1e-8)
    assert torch.autograd.gradcheck(function, [points], fast_mode=True, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("name", ["loop", "hole", "edits"])
def test_second_derivatives_match_differences_of_the_gradients(torch, name):
    cage = CAGES[name]
    plain = sl.LimitSurface(cage)
    points = torch.tensor(cage.points, requires_grad=True)
    assert torch.autograd.gradgradcheck(
        lambda points: measures(plain.replace(points=points), cage.is_closed), [points], fast_mode=True, atol=1e-5
    )


def test_values_and_gradients_store_no_samples(torch):
    plain = sl.LimitSurface(SPECIAL["dart"])
    points = torch.tensor(plain.cage.points, requires_grad=True)
    with sl.profile() as profile:
        sum(each.sum() for each in measures(plain.replace(points=points))).backward()
    kernels = {event.name for event in profile.events}
    assert "integrate_gradients" in kernels
    assert "list_nodes" not in kernels


def test_the_gradient_is_of_the_points_that_were_measured(torch):
    points = torch.tensor(CUBE.points, requires_grad=True)
    volume = sl.LimitSurface(CUBE).replace(points=points).volume()
    points.data *= 2
    volume.backward()
    assert (points.grad.numpy() * CUBE.points).sum() == pytest.approx(3 * volume.item())  # by Euler's theorem


def test_an_empty_stack_gives_empty_tensors(torch):
    stack = torch.zeros(0, 8, 3, requires_grad=True)
    found = measures(sl.LimitSurface(CUBE).replace(points=stack))
    assert [each.shape for each in found] == [(0,), (0, 3), (0,)]
    assert all(each.requires_grad for each in found)


def test_the_gradient_of_the_area_is_the_stiffness_matrix_times_the_points(torch):
    plain = sl.LimitSurface(SPECIAL["dart"])
    points = torch.tensor(plain.cage.points, requires_grad=True)
    plain.replace(points=points).area().backward()
    assert_allclose(points.grad, plain.stiffness_matrix() @ plain.cage.points, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-10, 1, 1e10])
def test_float32_stays_float32_at_any_scale(torch, scale):
    plain = sl.LimitSurface(SPECIAL["spike"])
    points = torch.tensor(scale * plain.cage.points, dtype=torch.float32, requires_grad=True)
    area, centroid, volume = measures(plain.replace(points=points))
    assert area.dtype == centroid.dtype == volume.dtype == torch.float32
    assert_allclose([area.item() / scale**2, volume.item() / scale**3], [plain.area(), plain.volume()], rtol=1e-5)
    (gradient,) = torch.autograd.grad(volume, points)
    assert (gradient * points).sum().item() == pytest.approx(3 * volume.item(), rel=1e-4, abs=0)  # by Euler's theorem


@pytest.mark.parametrize("name", ["loop", "high valence"])
def test_a_gpus_tuning_with_no_float64_gives_the_same_gradients(torch, device, name):
    narrow = twin.__wrapped__(device, "gpu")
    narrow.limits = replace(narrow.limits, float64=False)

    def jacobians(device):
        plain = sl.LimitSurface(CAGES[name], device=device)
        return torch.func.jacrev(lambda points: measures(plain.replace(points=points)))(torch.tensor(plain.cage.points))

    torch.testing.assert_close(jacobians(narrow), jacobians(device), rtol=0, atol=1e-4)


def test_a_collapsed_face_leaves_the_gradient_finite(torch):
    box = sl.shapes.cube(scheme="bilinear")
    points = torch.tensor(np.where(box.points[:, 2:] > 0, [0, 0, 1], box.points), requires_grad=True)
    sl.LimitSurface(box).replace(points=points).area().backward()
    assert points.grad.isfinite().all()


def test_an_open_surface_has_no_volume(torch):
    plain = sl.LimitSurface(SPECIAL["hole"])
    with pytest.raises(sl.MeshError, match="closed"):
        plain.replace(points=torch.tensor(plain.cage.points)).volume()


def test_a_stack_or_a_batch_gives_each_frames_measures_and_derivatives(torch):
    plain = sl.LimitSurface(SPECIAL["semi-sharp"])
    stack = torch.tensor(np.stack([plain.cage.points, plain.cage.points * [1, 2, 3]]))

    def of_stack(points):
        return measures(plain.replace(points=points))

    for tensor, expected in zip(of_stack(stack), of_stack(stack.numpy()), strict=True):
        assert_allclose(tensor, expected, rtol=1e-8, atol=1e-8)
    found, expected = (torch.func.jvp(each, (stack,), (stack**2,)) for each in (torch.vmap(of_stack), of_stack))
    torch.testing.assert_close(found, expected)
