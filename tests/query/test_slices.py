"""Long queries run in slices."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.tuning import SliceTuning, tuning_for
from subdivlab.query import order, slices


def use_tuning(monkeypatch, least_timed=64, **others):
    runtime = runtime_of(sl.device())
    slicing = {
        "point_slices": SliceTuning(least_timed, untimed=64, run_length=16),
        "ray_slices": SliceTuning(least_timed, untimed=64, run_length=64),
    }
    monkeypatch.setattr(runtime, "tuning", replace(runtime.tuning, **slicing, **others))


def answers(surface, scene, points, directions):
    results = scene.raycast(points, directions), surface.closest(points, signed=True)
    return [array for result in results for array in vars(result).values()]


@pytest.fixture(scope="module")
def queries():
    surface = sl.LimitSurface(sl.shapes.torus())
    return surface, sl.Scene([sl.Instance(surface)]), *np.random.default_rng(0).normal(size=(2, 1003, 3))


def test_no_result_depends_on_the_split(device, monkeypatch, queries):
    use_tuning(monkeypatch, least_timed=10**6)
    whole = answers(*queries)
    use_tuning(monkeypatch, least_timed=64, query_batch=400, least_cells_to_sort_rays=0, least_cells_to_sort_points=0)
    monkeypatch.setattr(order, "SORTED", range(300, 500))
    on_device = answers(*queries[:2], *map(device.array, queries[2:]))
    for wanted, timed, untimed in zip(whole, answers(*queries), on_device, strict=True):
        np.testing.assert_array_equal(timed, wanted)
        np.testing.assert_array_equal(untimed.get(), wanted)


def test_split_queries_of_device_arrays_never_wait_and_can_be_recorded(device, monkeypatch, queries):
    surface, scene, points, directions = queries
    wanted = answers(*queries)
    use_tuning(monkeypatch, query_batch=400)
    origins, directions = device.array(np.zeros_like(points) + 9), device.array(directions)
    with monkeypatch.context() as patch, device.record() as steps:
        patch.setattr(Runtime, "synchronize", None)
        results = answers(surface, scene, origins, directions)
    origins.set(points)
    steps.replay()
    for result, array in zip(results, wanted, strict=True):
        np.testing.assert_array_equal(result.get(), array)


@pytest.mark.parametrize(
    ("kind", "query", "units", "slow"),
    [("cpu", "point", 2, 0.01), ("cpu", "ray", 2, 5e-4), ("gpu", "point", 100, 3e-6)],
)
@pytest.mark.parametrize("costly", [np.s_[:0], np.s_[:], np.s_[-2000:], np.s_[50_000:55_000]], ids=str)
def test_launches_are_short_and_few_wherever_the_costly_queries_are(monkeypatch, kind, query, units, slow, costly):
    """On a simulated device, whose clock advances by the cost of the queries that it is given."""
    count = 1 << (16 if kind == "cpu" else 20)
    costs, taken, seconds = np.full(count, slow / 10_000), np.zeros(count, int), []
    costs[costly] = slow

    def launch(items, slice, order):
        offset, _, run, first, stride = np.frombuffer(slice, slices.SLICE)[0]
        queries = offset + (first + stride * np.arange(items // run))[:, None] * run + np.arange(run)
        taken[queries] += 1
        seconds.append(costs[queries].sum())
        clock[0] += seconds[-1]

    clock = [0.0]
    monkeypatch.setattr(slices, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    tuning, limits = tuning_for(kind), SimpleNamespace(compute_units=units)
    runtime = SimpleNamespace(tuning=tuning, limits=limits, synchronize=lambda: None)
    launcher = SimpleNamespace(run=launch, group=tuning.query_group)
    kernels = [slices.QueryKernel(launcher, {}, getattr(tuning, f"{query}_slices"))]
    slices.run_queries(runtime, len(costs), kernels, lambda batch: None, wait=True)
    assert (taken == 1).all()
    assert max(seconds) < 1
    assert len(seconds) < 30 + 3 * costs.sum() / slices.LAUNCH_SECONDS


def test_a_thousand_rays_take_few_launches(queries):
    _, scene, points, directions = queries
    with sl.profile() as timings:
        scene.raycast(points, directions)
    assert 1 <= [event.name for event in timings.events].count("cast_rays") <= 2


def test_an_interrupt_leaves_the_rest_undone(device, monkeypatch, queries):
    surface, _, points, _ = queries
    use_tuning(monkeypatch, least_timed=64)
    synchronize = Runtime.synchronize

    def interrupt(self):
        monkeypatch.setattr(Runtime, "synchronize", synchronize)
        raise KeyboardInterrupt

    monkeypatch.setattr(Runtime, "synchronize", interrupt)
    with sl.profile() as timings, pytest.raises(KeyboardInterrupt):
        surface.closest(np.tile(points, (device.limits.compute_units, 1)), signed=True)
    names = [event.name for event in timings.events]
    assert names.count("find_closest") == 1
    assert "sign_distances" not in names
