"""Repeated calls on CUDA tensors are launched by CUDA. Without an NVIDIA GPU, these tests are skipped."""

import gc
import weakref

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from tests.cages import random_cage, random_edits

CAGE = sl.shapes.cube(creases={(0, 1): 2.5})
LONG_SLEEP = 500_000_000  # GPU cycles


def passes(torch, function, tensor):
    """The result, and the gradient of a weighted sum of it."""
    tensor = tensor.detach().requires_grad_()
    result = function(tensor)
    weights = torch.arange(result.numel(), device=result.device).reshape(result.shape) % 7
    return result.detach(), *torch.autograd.grad(result, tensor, weights.to(result.dtype))


def replayed(torch, function, tensor):
    """`passes` for the third time. The first goes through the bridge, and the second makes the replay."""
    return [passes(torch, function, tensor) for _ in range(3)][-1]


def assert_same_bits(found, expected):
    for each, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(each.cpu(), other.cpu())


@pytest.mark.parametrize("seed", range(12))
def test_a_replay_gives_the_host_s_bits_and_leaves_opencl_idle(torch, gpu, device, seed):
    cage = random_cage(seed)
    if seed % 3 == 0:
        cage = cage.replace(edits=random_edits(cage, seed))
    refiner = sl.Refiner(cage, seed % 7)
    shape = [(len(cage.points), 3), (2, len(cage.points), 3), (2, 2, len(cage.points), 3)][seed % 3]
    data = torch.tensor(np.random.default_rng(seed).random(shape, [np.float32, np.float64][seed % 2]))
    expected = passes(torch, refiner, data)
    replayed(torch, refiner, data.to(gpu))
    stream = runtime_of(device).stream
    last_launch = stream.last_launch
    assert_same_bits(passes(torch, refiner, data.to(gpu)), expected)
    assert stream.last_launch is last_launch


@pytest.mark.parametrize("columns", [(), (3,), (40,)])
@pytest.mark.parametrize("kind", ["refiner", "attribute", "stencils", "limit"])
def test_tables_and_attributes_are_replayed_for_any_width(torch, gpu, kind, columns):
    cage = CAGE.replace(attributes={"uv": sl.FaceVarying(np.zeros((5, 2)), np.arange(24) % 5)})
    refiner = sl.Refiner(cage, 3)
    surface = sl.LimitSurface(cage)
    function = {
        "refiner": refiner,
        "attribute": lambda data: refiner(data, attribute="uv"),
        "stencils": refiner.stencils()[10:300].apply,
        "limit": surface.stencils(*surface.sample(2000)).apply,
    }[kind]
    data = torch.rand(5 if kind == "attribute" else 8, *columns)
    assert_same_bits(replayed(torch, function, data.to(gpu)), passes(torch, function, data))


def test_a_replay_takes_tensors_of_any_layout(torch, gpu):
    refiner = sl.Refiner(CAGE, 2)
    wide = torch.rand(9, 8, device=gpu)
    zeros = torch._efficientzerotensor((8, 3), device=gpu)
    negated = torch._neg_view(wide[:8, :3].contiguous())
    shifted = wide.flatten()[1:25].reshape(8, 3)
    for tensor in [wide[1:, :3], wide[:3].T, wide[0, :3].expand(8, 3), zeros, negated, shifted] * 2:
        values = torch.empty(8, 3).copy_(tensor).numpy()
        np.testing.assert_array_equal(refiner(tensor).cpu(), refiner(values))


def test_more_frames_than_cuda_launches_go_through_the_bridge(torch, gpu):
    refiner = sl.Refiner(CAGE, 1)
    frames = torch.rand(70_000, 8, 1)
    assert_same_bits(replayed(torch, refiner, frames.to(gpu)), passes(torch, refiner, frames))


def test_a_replay_does_not_wait_and_keeps_its_tables_for_its_stream(torch, gpu):
    refiner = sl.Refiner(CAGE, 4)
    wanted = torch.tensor(CAGE.points, device=gpu)
    expected, _ = replayed(torch, refiner, wanted)
    points = torch.zeros_like(wanted)
    torch.full((128,), -1, dtype=torch.int32, device=gpu)  # loading a kernel for the first time may wait
    torch.cuda.synchronize()
    stream = torch.cuda.Stream(gpu)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(LONG_SLEEP)
        points.copy_(wanted)
        result = refiner(points)
    assert not stream.query()
    dropped = weakref.ref(refiner)
    del refiner
    overwritten = [torch.full((128,), -1, dtype=torch.int32, device=gpu) for _ in range(100)]
    stream.synchronize()
    assert torch.equal(result, expected)
    assert all((each == -1).all() for each in overwritten)
    gc.collect()
    assert dropped() is None


def test_a_training_step_can_be_captured_in_a_cuda_graph(torch, gpu):
    refiner = sl.Refiner(CAGE, 4)
    points = torch.tensor(CAGE.points, device=gpu)
    replayed(torch, refiner, points)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = passes(torch, refiner, points)
    points *= 3
    graph.replay()
    assert_same_bits(found, passes(torch, refiner, points.cpu()))


@pytest.mark.parametrize("change", [{"%envreg6": "%ntid.y"}, {"%envreg7": "1"}, {"%envreg0": "nonsense"}])
def test_kernels_that_cuda_would_run_otherwise_stay_with_opencl(torch, gpu, device, monkeypatch, change):
    from subdivlab.autograd.cuda import kernels

    assert kernels.runs_as_in_opencl(runtime_of(device), gpu)
    monkeypatch.setattr(kernels, "_IN_CUDA", kernels._IN_CUDA | change)
    monkeypatch.setattr(kernels, "_module", kernels._module.__wrapped__)
    assert not kernels.runs_as_in_opencl(runtime_of(device), gpu)
