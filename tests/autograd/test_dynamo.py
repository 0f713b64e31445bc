"""Calls inside `torch.compile`, and the guard that keeps its tracer out of them."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pytest

import subdivlab as sl

pytestmark = pytest.mark.slow


def test_first_uses_work_inside_a_compiled_function(torch):
    cage = sl.shapes.cube()

    def step(points, uv):
        refiner, surface = sl.Refiner(cage, 1), sl.LimitSurface(cage)
        loss = refiner.transposed(refiner(points)).sum() + refiner(cage.points).sum()
        loss = loss + surface.replace(points=points).evaluate([0, 1], uv).normals.sum()
        loss = loss + surface.stencils([0, 1], uv).evaluate(points).normals.sum()
        moved = surface.replace(points=points)
        loss = loss + moved.closest([2, 0.1, 0.2]).distance + moved.tessellate(1).points[0, 0]
        loss = loss + sl.Scene([sl.Instance(moved)]).raycast([2, 0.1, 0.2], [-1, 0, 0]).t
        loss.backward()
        return points.grad

    found = [
        function(torch.tensor(cage.points, requires_grad=True), np.array([0.2, 0.3]))
        for function in (torch.compile(step, backend="eager"), step)
    ]
    torch.testing.assert_close(*found)


def test_functions_and_devices_are_not_traced(torch):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def step():
        device, file = sl.device(), io.BytesIO()
        sl.save(file, sl.shapes.torus(), format="obj")
        cage = sl.interpolate(sl.load(io.BytesIO(file.getvalue()), format="obj"))
        assert len(next(iter(cage.tiles(1, 8))).faces) <= 8
        array = device.array(cage.points)
        device.fill(array, 2, count=1)
        return sl.bitonic_sort(sl.StencilTable(averages) @ device.read(array))

    averages = np.full((2, 32), 1 / 32)
    np.testing.assert_array_equal(torch.compile(step, backend=backend)(), step())
    assert graphs == []  # The tracer would have made graphs of our NumPy code.


def test_the_guard_works_without_dynamos_private_function(torch, monkeypatch):
    import torch._dynamo

    from subdivlab.autograd.dynamo import untraced_caller

    monkeypatch.delattr(torch._dynamo.eval_frame, "skip_code")
    call = untraced_caller((lambda: None).__code__)
    assert torch.compile(lambda: call(torch.compiler.is_compiling, (), {}), backend="eager")() is False


@pytest.mark.parametrize("function", [sl.load, sl.fit, sl.device, sl.shapes.cube])
def test_guarded_functions_can_be_sent_to_other_processes(function):
    assert pickle.loads(pickle.dumps(function)) is function


def test_subdivlab_never_imports_torch_itself():
    program = "import sys, subdivlab as sl; sl.LimitSurface, sl.fit, sl.shapes.cube(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
