import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.mesh.mesh import channel_of, layout_of
from subdivlab.refine import fused as fused_module
from subdivlab.refine.refiner import stepwise_refiner
from tests.cages import random_cage, random_edits
from tests.twins import twin


def both_ways(cage, level, data, attribute=None):
    """The result with fused levels and with steps alone, on any device, and whether smooth levels were fused."""
    fusing = sl.Refiner(cage, level, device=twin(sl.device(), fuses_smooth_levels=True))
    expected = stepwise_refiner(cage, level, None)(data, attribute=attribute)
    with sl.profile() as profile:
        result = fusing(data, np.full_like(expected, np.nan), attribute=attribute)
    assert_array_equal(fusing(data, attribute=attribute), result)
    return result, expected, "follow_rings" in profile.totals()


@pytest.mark.parametrize("seed", range(30))
def test_fused_levels_give_what_their_steps_give(seed):
    cage, attribute = random_cage(seed), [None, "uv"][seed % 6 == 0]
    result, expected, fused = both_ways(cage, 6 + seed // 5 % 2, cage.values(attribute), attribute)
    assert fused or channel_of(cage, attribute).structure.linear
    assert_allclose(result, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_small_grids_that_are_fused_whole_give_what_their_steps_give(seed):
    cage = random_cage(seed)
    structure = layout_of(cage).structure
    steps = [2, 3, 4][seed // 5 % 3]
    points = cage.points.astype(np.float32 if steps == 4 else np.float64)  # registers hold no more
    result, expected, fused = both_ways(cage, steps + (not structure.gridded), points)
    assert fused or structure.linear
    assert_allclose(result, expected, rtol=0, atol=16 * np.finfo(points.dtype).eps * np.abs(points).max())


@pytest.mark.parametrize("width", [1, 4])
def test_whole_grids_fill_several_work_groups_and_keep_an_unused_vertex(width):
    torus = sl.shapes.torus(11, 7)
    cage = sl.Mesh(
        np.vstack([torus.points, [9, 9, 9]]), torus.faces, creases=dict.fromkeys(map(tuple, torus.edges[::3]), 1.5)
    )
    frames = np.random.default_rng(0).random((2, len(cage.points), width))
    result, expected, fused = both_ways(cage, 3, frames)
    assert fused
    assert_allclose(result, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_fused_levels_start_after_a_sharpness_edit_and_stop_at_a_value_edit(seed):
    cage = random_cage(seed)
    edits = [edit for edit in random_edits(cage, seed) if edit.level <= 1]
    moves = np.random.default_rng(seed).random(cage.subdivide(1).points.shape)
    cage = cage.replace(edits=[*edits, sl.Edit(1, range(len(moves)), moves), sl.Edit(7, [3], [1, 2, 3])])
    result, expected, fused = both_ways(cage, 8, cage.points)
    assert fused
    assert_allclose(result, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize(("sides", "fuses"), [(64, True), (65, False)])
def test_frames_are_fused_where_every_ring_fits_a_work_group(sides, fuses):
    cage = sl.shapes.cone(sides)
    result, expected, fused = both_ways(cage, 6, np.stack([cage.points, -2 * cage.points]))
    assert fused == fuses
    assert_allclose(result, expected, rtol=0, atol=1e-14)


def test_a_block_kernel_does_not_build_if_python_allows_too_little_local_memory(device, monkeypatch):
    monkeypatch.setattr(fused_module, "_local_rows", lambda side: side)
    cube = sl.shapes.cube()
    with pytest.raises(sl.DeviceError, match="arrays_fit_in_the_room_that_python_allows"):
        sl.Refiner(cube, 6, device=twin(device, fuses_smooth_levels=True))(cube.points)


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize(("seed", "level"), [(0, 3), (1, 2), (1, 6), (2, 5), (5, 4), (6, 9), (10, 6)])
def test_linear_data_is_the_same_in_one_launch_as_step_by_step(device, kind, seed, level):
    cage = random_cage(seed)
    first = int(not layout_of(cage).structure.gridded)  # the level that fusing starts from, here with every point moved
    moves = np.random.default_rng(seed).random(cage.subdivide(first).points.shape)
    edit = sl.Edit(first, range(len(moves)), moves, attribute="x")
    cage = cage.replace(attributes={"x": sl.Varying(cage.points)}, edits=[edit])
    expected = stepwise_refiner(cage, level, device)(cage.points, attribute="x")
    refiner, result = sl.Refiner(cage, level, device=twin(device, kind)), np.full_like(expected, np.nan)
    with sl.profile() as profile:
        refiner(cage.points, result, attribute="x")
    assert "interpolate" in profile.totals()
    assert_allclose(result, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("cage", "level", "width"),
    [(random_cage(0), 3, 3), (random_cage(1), 6, 3), (random_cage(2), 6, 3), (sl.shapes.cube(), 5, 7)],
)
def test_linear_data_goes_back_the_same_in_one_pass_as_step_by_step(device, kind, cage, level, width):
    edits = [sl.Edit(each, [each], np.ones((1, width)), op="set", attribute="x") for each in (0, level)]
    cage = cage.replace(attributes={"x": sl.Varying(np.zeros((len(cage.points), width)))}, edits=edits)
    refiner = sl.Refiner(cage, level, device=twin(device, kind, fuses_linear_transpose=True, linear_run=8))
    frames = np.random.default_rng(0).normal(size=(2, refiner.vertex_count, width))
    with sl.profile() as profile:
        result = refiner.transposed(frames, attribute="x")
    assert "share_out" in profile.totals()
    assert_allclose(result, stepwise_refiner(cage, level, device).transposed(frames, attribute="x"), rtol=0, atol=1e-11)


@pytest.mark.parametrize(("seed", "width"), [(0, 3), (1, 3), (3, 3), (5, 7), (8, 3)])
def test_steps_shaped_for_a_gpu_give_the_same_on_any_device(device, seed, width):
    data = np.random.default_rng(seed).random((len(random_cage(seed).points), width))
    expected = sl.Refiner(random_cage(seed), 6)(data)
    refiner = stepwise_refiner(random_cage(seed), 6, twin(device, "gpu"))
    assert_allclose(refiner(data, np.full_like(expected, np.nan)), expected, rtol=0, atol=1e-14)
