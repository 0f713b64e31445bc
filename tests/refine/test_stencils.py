from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.mesh.mesh import channel_of
from subdivlab.refine import regions
from tests.cages import random_cage, random_edits

RANDOM = np.random.default_rng(0)
MATRIX = sparse.random_array((40, 300), density=0.3, rng=RANDOM, format="coo")


@pytest.mark.parametrize("seed", range(15))
def test_stencils_and_their_constant_equal_refining(seed):
    cage = random_cage(seed)
    attribute = "uv" if seed % 4 == 3 else None
    edits = random_edits(cage, seed, attribute) if seed % 2 else []
    refiner = sl.Refiner(cage.replace(edits=edits), level=seed % 3 + seed % 2)
    table = refiner.stencils(attribute)
    data = RANDOM.random(cage.values(attribute).shape)
    assert_allclose(table @ data + table.constant, refiner(data, attribute=attribute), rtol=0, atol=1e-14)


def test_stencils_hold_the_b_spline_masks_and_no_zeros():
    matrix = sl.Refiner(sl.shapes.torus(6, 5), 1).stencils().to_scipy()
    assert sorted(matrix[[0]].data * 64) == [1] * 4 + [6] * 4 + [36]
    assert matrix.nnz == 30 * 9 + 60 * 6 + 30 * 4


def test_stencils_at_high_valence_take_several_rounds_of_probes():
    refiner = sl.Refiner(sl.shapes.cone(70), 2)
    assert_allclose(refiner.stencils() @ refiner.cage.points, refiner(refiner.cage.points), rtol=0, atol=1e-14)


def test_setting_only_some_components_has_no_single_table():
    with pytest.raises(sl.MeshError, match="only some components"):
        sl.Refiner(sl.shapes.cube(edits=[sl.Edit(1, [3], [0.5], "set", 2)]), 2).stencils()


@pytest.mark.parametrize("shape", [(300,), (300, 3), (2, 300, 7)])
def test_a_users_matrix_and_its_transpose_apply_as_in_scipy(shape):
    table, data = sl.StencilTable(MATRIX), RANDOM.random(shape)
    result = table @ data
    assert_allclose(result, MATRIX.toarray() @ data)
    assert_allclose(table.T @ result, MATRIX.toarray().T @ result)
    assert_array_equal(table[5:9].to_scipy().toarray(), MATRIX.toarray()[5:9])
    assert (table @ data.astype(np.float32)).dtype == np.float32


def test_a_range_of_rows_goes_from_and_into_one_interleaved_buffer(device):
    data = RANDOM.random((340, 8))
    buffer = device.array(data)
    sl.StencilTable(MATRIX).apply(buffer[:300, 1:4], out=buffer[310:330, 4:7], rows=slice(10, 30))
    data[310:330, 4:7] = (MATRIX @ data[:300, 1:4])[10:30]
    assert_allclose(buffer.get(), data)


def test_a_broken_matrix_and_data_of_the_wrong_length_are_refused():
    broken = sparse.csr_array(np.eye(3))
    broken.indices[1] = 3
    with pytest.raises(sl.MeshError, match="not valid"):
        sl.StencilTable(broken)
    with pytest.raises(sl.MeshError, match=r"\(\.\.\., 300, width\)"):
        sl.StencilTable(MATRIX) @ np.zeros((299, 3))
    assert_array_equal(sl.StencilTable(np.zeros((2, 3))) @ np.ones(3), [0, 0])


def test_without_edits_the_constant_fits_data_of_any_shape():
    table = sl.Refiner(sl.shapes.cube(), 1).stencils()
    assert_allclose(table @ np.ones(8) + table.constant, np.ones(26), strict=True)


@pytest.mark.parametrize("group", [1, 32])
def test_each_vertex_gets_the_lowest_colour_that_its_regions_have_free(device, monkeypatch, group):
    runtime = runtime_of(device)
    monkeypatch.setattr(runtime, "tuning", replace(runtime.tuning, colouring_group=group))
    monkeypatch.setattr(regions, "_ROUNDS_IN_A_LAUNCH", 50)
    cage = sl.model.join([sl.shapes.torus(7, 5), sl.shapes.cone(70)])
    found = regions.coloured_regions(runtime, channel_of(cage))
    starts, members, colours = map(device.read, found[:3])
    assert found.colour_count == 71
    all_regions = np.split(members, starts[1:-1])
    for vertex, colour in enumerate(colours):
        nearby = np.concatenate([region for region in all_regions if vertex in region])
        assert colour == min(set(range(100)) - set(colours[nearby[nearby < vertex]]))


@pytest.mark.parametrize("seed", range(5))
def test_the_transposes_for_small_grids_and_for_inner_rows_equal_the_transposed_stencils(device, monkeypatch, seed):
    runtime = runtime_of(device)
    monkeypatch.setattr(runtime, "tuning", replace(runtime.tuning, points_for_sized_transpose=0))
    refiner = sl.Refiner(random_cage(seed), 5)
    fine = RANDOM.normal(size=(refiner.vertex_count, 3))
    assert_allclose(refiner.transposed(fine), refiner.stencils().to_scipy().T @ fine, atol=1e-11)
