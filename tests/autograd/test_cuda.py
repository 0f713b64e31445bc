"""CUDA tensors reach kernels through shared memory. Without an NVIDIA GPU, these tests are skipped."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.compute.device import runtime_of

CAGE = sl.shapes.cube(creases={(0, 1): 2.5})
LONG_SLEEP = 200_000_000  # GPU cycles


def bytes_moved(profile):
    return sum(event.bytes for event in profile.events if event.kind == "transfer")


def value_and_gradient(torch, function, values, place):
    tensor = torch.tensor(values, device=place, requires_grad=True)
    result = function(tensor)
    weights = torch.linspace(0, 1, result.numel(), dtype=result.dtype).reshape(result.shape)
    (gradient,) = torch.autograd.grad(result, tensor, weights.to(place))
    assert result.device == gradient.device == tensor.device
    return result.detach().cpu(), gradient.cpu()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["refiner", "stencils", "frames"])
def test_cuda_tensors_give_the_host_s_bits_and_nothing_is_transferred(torch, gpu, kind, dtype):
    refiner = sl.Refiner(CAGE, 5)
    function = refiner.stencils().apply if kind == "stencils" else refiner
    values = (np.stack([CAGE.points, 2 * CAGE.points]) if kind == "frames" else CAGE.points).astype(dtype)
    expected = value_and_gradient(torch, function, values, "cpu")
    value_and_gradient(torch, function, values, gpu)
    with sl.profile() as profile:
        found = value_and_gradient(torch, function, values, gpu)
    assert all(map(torch.equal, found, expected))
    assert bytes_moved(profile) == 0


def test_the_host_path_gives_the_same_where_a_driver_cannot_share(torch, gpu, crossing, monkeypatch):
    refiner = sl.Refiner(CAGE, 4)
    shared = value_and_gradient(torch, refiner, CAGE.points, gpu)
    monkeypatch.setattr(crossing, "bridge_to", lambda runtime: None)
    assert all(map(torch.equal, value_and_gradient(torch, refiner, CAGE.points, gpu), shared))


def test_a_device_that_is_no_nvidia_gpu_has_no_bridge(device, crossing):
    if "NVIDIA" in device.driver:
        pytest.skip("the chosen device is one")
    assert crossing.bridge_to(runtime_of(device)) is None


def test_a_result_outlives_later_calls_and_the_release_of_the_blocks(torch, gpu, device):
    refiner = sl.Refiner(CAGE, 6)
    points = torch.tensor(CAGE.points, device=gpu)
    results = [refiner(scale * points) for scale in (1, 2, 4)]
    device.release()
    gc.collect()
    sl.Refiner(CAGE, 7)(points)
    for scale, result in zip((1, 2, 4), results, strict=True):
        np.testing.assert_array_equal(result.cpu(), refiner(scale * CAGE.points))


def test_a_call_waits_for_the_current_stream(torch, gpu):
    refiner = sl.Refiner(CAGE, 3)
    wanted = torch.tensor(CAGE.points, device=gpu)
    points = torch.zeros_like(wanted)
    refiner(points)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream(gpu)):
        torch.cuda._sleep(LONG_SLEEP)
        points.copy_(wanted)
        result = refiner(points).cpu()
    np.testing.assert_array_equal(result, refiner(CAGE.points))


def test_threads_on_their_own_streams_do_not_mix_their_results(torch, gpu):
    refiner = sl.Refiner(CAGE, 7)
    expected = torch.tensor(refiner(CAGE.points), device=gpu)
    torch.cuda.synchronize()

    def is_right(power):
        with torch.cuda.stream(torch.cuda.Stream(gpu)):
            points = 2**power * torch.tensor(CAGE.points, device=gpu)
            return all(torch.equal(refiner(points), 2**power * expected) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(4)))


def test_tensors_of_any_layout_and_type_cross(torch, gpu, device, crossing):
    grid = torch.arange(24, device=gpu).reshape(4, 6)
    tensors = [grid.T, grid[1:, ::2].float(), grid[0, 0], grid[:0], grid > 5, grid[0].expand(3, 6), grid.bfloat16()]
    returned = crossing.on_arrays(lambda *arrays: arrays, [*tensors, grid.cpu()], device)
    assert [each.tolist() for each in returned] == [each.tolist() for each in [*tensors, grid]]
    assert {each.device for each in returned} == {gpu}
    (columns,) = crossing.on_arrays(lambda array: [array[:, 1:3]], [grid.float()], device)
    assert columns.tolist() == grid[:, 1:3].tolist()


def test_blocks_that_were_made_in_inference_mode_serve_training(torch, gpu, device):
    refiner = sl.Refiner(CAGE, 2)
    device.release()
    with torch.inference_mode():
        inferred = refiner(torch.tensor(CAGE.points, device=gpu)).cpu()
    trained, _ = value_and_gradient(torch, refiner, CAGE.points, gpu)
    assert torch.equal(trained, inferred)


def test_an_error_leaves_the_bridge_usable(torch, gpu):
    refiner = sl.Refiner(CAGE, 2)
    with pytest.raises(sl.MeshError, match="shape"):
        refiner(torch.zeros(7, 3, device=gpu))
    np.testing.assert_array_equal(refiner(torch.tensor(CAGE.points, device=gpu)).cpu(), refiner(CAGE.points))


def test_growing_results_leave_no_blocks_or_descriptors_behind(torch, gpu, device, crossing):
    def cross(megabytes):
        crossing.on_arrays(lambda array: [array], [torch.zeros(megabytes * 2**18, device=gpu)], device)

    device.release()
    cross(1)
    descriptors = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    for megabytes in range(1, 200, 5):
        cross(megabytes)
    assert len(crossing.bridge_to(runtime_of(device))._idle) == 2
    assert len(os.listdir("/proc/self/fd")) == descriptors  # noqa: PTH208


@pytest.mark.parametrize("name", ["area", "volume", "centroid"])
def test_integrals_leave_the_points_and_their_gradient_on_the_gpu(torch, gpu, name):
    cage = sl.shapes.torus(100, 60)
    surface = sl.LimitSurface(cage)

    def measure(points):
        return getattr(surface.replace(points=points), name)()

    expected = value_and_gradient(torch, measure, cage.points, "cpu")
    with sl.profile() as profile:
        found = value_and_gradient(torch, measure, cage.points, gpu)
    assert all(map(torch.equal, found, expected))
    assert bytes_moved(profile) < cage.points.nbytes / 4
