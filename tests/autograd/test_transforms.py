"""Every differentiable call works under `torch.func`, and on device arrays as it does on NumPy ones."""

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.compute.selection import on_host
from tests.autograd.checks import CAGES

CAGE = CAGES["creased"]().replace(edits=[sl.Edit(1, [20], [0.1])])
FACE = np.array([0, 3, -1])
SAMPLES = np.array([[0.2, 0.3, 0.1], [0.6, 0.1, -0.2], [0.4, 0.9, 0.3]])


@pytest.fixture(scope="module")
def calls(torch):
    """Functions of the cage's points and of three rows, which serve as `uv`, queries or rays."""
    surface, refiner = sl.LimitSurface(CAGE), sl.Refiner(CAGE, 2)
    stencils = surface.stencils(FACE[:2], SAMPLES[:2, :2], 2)

    def joined(results, *names):
        columns = [getattr(results, name).flatten() for name in names]
        return torch.cat(columns).nan_to_num(0, 0, 0)

    def evaluate(points, rows):
        at = surface.replace(points=points).evaluate(FACE, rows[:, :2], 2)
        return joined(at, "points", "normals", "mean_curvature")

    def attribute(points, rows):
        return joined(surface.replace(attributes={"a": points[:, 0]}).evaluate(FACE, rows[:, :2], attribute="a"), "du")

    def closest(points, rows):
        return joined(surface.replace(points=points).closest(rows, signed=True), "distance", "points", "normals", "uv")

    def raycast(points, rows):
        transforms = torch.eye(3, 4, device=points.device) + torch.nn.functional.pad(points[:3] / 9, (0, 1))
        scene = sl.Scene.from_arrays(surface.replace(points=points), transforms[None])
        return joined(scene.raycast([0, 0, 3], rows - rows.new_tensor([0, 0, 3])), "t", "points", "normals", "uv")

    def one_ray(moved):
        return sl.Scene([sl.Instance(moved)]).raycast([0.1, 0.2, 3], [0, 0, -1])

    return {
        "refiner": lambda points, rows: refiner(points) * rows[0],
        "one column": lambda points, rows: refiner.transposed(refiner(points[:, 0])) * rows[0, 0],
        "table": lambda points, rows: stencils.du @ points[:, 0] * rows[0, 0],
        "stencils": lambda points, rows: joined(stencils.evaluate(points + rows[0]), "du", "normals", "mean_curvature"),
        "evaluate": evaluate,
        "attribute": attribute,
        "closest": closest,
        "raycast": raycast,
        "one point": lambda points, rows: surface.replace(points=points).closest(rows[0]).distance[None],
        "one ray": lambda points, rows: one_ray(surface.replace(points=points)).t * rows[0],
        "volume": lambda points, rows: surface.replace(points=points + rows[0] * points**2 / 9).volume()[None],
        "tessellate": lambda points, rows: surface.replace(points=points).tessellate(1).points * rows[0],
    }


NAMES = ["refiner", "one column", "table", "stencils", "evaluate", "attribute", "closest", "raycast", "tessellate"]


@pytest.fixture
def inputs(torch):
    return torch.tensor(CAGE.points), torch.tensor(SAMPLES)


def ordinary_gradients(torch, function, *inputs):
    leaves = [each.clone().requires_grad_() for each in inputs]
    return torch.autograd.grad(function(*leaves).sin().sum(), leaves)


@pytest.mark.parametrize("name", [*NAMES, "volume"])
@pytest.mark.parametrize("axes", [(0, None), (None, 0), (1, 2)])
def test_vmap_is_a_loop(torch, calls, inputs, name, axes):
    function = calls[name]
    members = [inputs, [each if axis is None else 0.9 * each for each, axis in zip(inputs, axes, strict=True)]]
    batch = [
        each[0] if axis is None else torch.stack(each, axis)
        for each, axis in zip(zip(*members, strict=True), axes, strict=True)
    ]
    torch.testing.assert_close(torch.vmap(function, axes)(*batch), torch.stack([function(*each) for each in members]))

    gradients = torch.vmap(torch.func.grad(lambda *x: function(*x).sin().sum(), (0, 1)), axes)(*batch)
    for number, member in enumerate(members):
        torch.testing.assert_close([each[number] for each in gradients], ordinary_gradients(torch, function, *member))

    # A gradient of a whole batch is the sum of its members'.
    of_batch = ordinary_gradients(torch, torch.vmap(function, axes), *batch)
    for found, each, axis in zip(of_batch, gradients, axes, strict=True):
        torch.testing.assert_close(found, each.sum(0) if axis is None else each.movedim(0, axis))


@pytest.mark.parametrize("name", [*NAMES, "volume"])
def test_tangents_pass_through_a_batch(torch, calls, inputs, name):
    batch = tuple(torch.stack([each, 0.9 * each]) for each in inputs)
    tangents = tuple(each.sin() for each in batch)
    expected = torch.vmap(lambda *x: torch.func.jvp(calls[name], x[:2], x[2:]))(*batch, *tangents)
    torch.testing.assert_close(torch.func.jvp(torch.vmap(calls[name]), batch, tangents), expected)


@pytest.mark.parametrize("name", NAMES)
def test_jacobians_and_hessians_are_those_of_ordinary_autograd(torch, calls, inputs, name):
    function = calls[name]
    expected = torch.autograd.functional.jacobian(function, inputs)
    for transform in torch.func.jacrev, torch.func.jacfwd:
        torch.testing.assert_close(transform(function, (0, 1))(*inputs), expected)

    def loss(rows):
        return function(inputs[0] * rows[0, 1].cos(), rows).sin().sum()

    expected = torch.autograd.functional.hessian(loss, inputs[1])
    for hessian in torch.func.hessian(loss), torch.func.jacfwd(torch.func.jacfwd(loss)):
        torch.testing.assert_close(hessian(inputs[1]), expected)


@pytest.mark.parametrize("name", [*NAMES, "one point", "one ray"])
def test_device_arrays_give_the_same_and_are_not_downloaded(torch, device, calls, inputs, name, monkeypatch):
    from subdivlab.autograd import crossing

    downloads = []

    def on_device_arrays(function, tensors, _):
        """As for CUDA tensors, whose arrays are overwritten after the call."""
        arrays = [None if tensor is None else device.array(tensor.numpy(force=True)) for tensor in tensors]
        with sl.profile() as profile:
            results = function(*arrays)
        downloads.extend(event.bytes for event in profile.events if event.name == "download")
        returned = [torch.from_numpy(on_host(result)) for result in results]
        for array in arrays:
            if array is not None and array.size:
                device.fill(array.reshape(-1), -1)
        return returned

    expected = calls[name](*inputs), ordinary_gradients(torch, calls[name], *inputs)
    monkeypatch.setattr(crossing, "on_arrays", on_device_arrays)
    torch.testing.assert_close((calls[name](*inputs), ordinary_gradients(torch, calls[name], *inputs)), expected)
    assert max(downloads, default=0) <= 8  # a count


@pytest.mark.parametrize("name", [*NAMES, "one point", "one ray", "volume"])
def test_cuda_tensors_give_what_those_on_the_host_do(torch, calls, inputs, name):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    on_gpu = [each.cuda() for each in inputs]
    found = [calls[name](*on_gpu), *ordinary_gradients(torch, calls[name], *on_gpu)]
    assert all(each.is_cuda for each in found)
    expected = [calls[name](*inputs), *ordinary_gradients(torch, calls[name], *inputs)]
    torch.testing.assert_close(found, expected, check_device=False)
